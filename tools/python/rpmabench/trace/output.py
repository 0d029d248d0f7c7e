# SPDX-License-Identifier: BSD-3-Clause
"""What `trace` prints: a table, JSON, a workload file or a replay file."""

import json
from collections.abc import Sequence

import tomli_w

from rpmabench.trace import mixes
from rpmabench.trace.mixes import Counts, Reduced, Totals
from rpmabench.trace.request import Request, note
from rpmabench.trace.tally import Summary
from rpmabench.util.inputs import FORMAT, InputError
from rpmabench.util.table import text_table
from rpmabench.util.user_files import MAX_FILE_BYTES


def listed(counts: Counts, threshold_pct: float | None) -> Counts:
    return mixes.largest(counts, mixes.MAJOR_PCT if threshold_pct is None else threshold_pct).mix


def share_of_bytes(part: Counts, counts: Counts) -> float:
    return Totals.of(part).size_bytes / Totals.of(counts).size_bytes


def streams_table(counts: Counts, threshold_pct: float | None) -> str:
    mix = listed(counts, threshold_pct)
    ios, total = mix.total(), counts.total()
    rows = [[stream.name, f"{count:,}", f"{count / ios:.1%}"] for stream, count in mix.items()]
    table = text_table([["stream", "I/Os", "share"], *rows], right_aligned=(1, 2))
    return (
        f"{table}\n{len(mix)} of {len(counts)} streams hold {ios / total:.0%} of {total:,} I/Os, "
        f"and {percent(share_of_bytes(mix, counts))} of their bytes"
    )


def streams_json(counts: Counts, threshold_pct: float | None) -> str:
    mix = listed(counts, threshold_pct)
    ios, total = mix.total(), counts.total()
    rows = [{"stream": s.name, "ios": n, "share_pct": n / ios * 100} for s, n in mix.items()]
    about = {
        "ios": total,
        "all_streams": len(counts),
        "kept_pct": ios / total * 100,
        "kept_bytes_pct": share_of_bytes(mix, counts) * 100,
    }
    return json.dumps(about | {"streams": rows}, indent=1)


def percent(share: float) -> str:
    return f"{share * 100:.3g}%"


def coverage(steps: Sequence[tuple[Counts, Reduced]], is_merged: bool) -> list[str]:
    """Sentences on how well the mixes stand for the capture."""
    whole = sum((Totals.of(counts) for counts, _ in steps), Totals())
    exact = sum((Totals.of(reduced.exact) for _, reduced in steps), Totals())
    played = sum(
        (Totals.played(reduced.mix, counts.total()) for counts, reduced in steps), Totals()
    )
    rest = ""
    if exact.ios < whole.ios:
        rest = "; the rest are " + ("merged with like sizes" if is_merged else "left out")
    return [
        f"{percent(exact.ios / whole.ios)} of the capture's {whole.ios:,} I/Os, with "
        f"{percent(exact.size_bytes / whole.size_bytes)} of its bytes, keep their own stream{rest}",
        f"the mean size is {played.mean_bytes:,.0f} bytes (captured: {whole.mean_bytes:,.0f}), and "
        f"{percent(played.read_share)} are reads (captured: {percent(whole.read_share)})",
    ]


def toml_file(name: str, content: dict[str, object], sentences: list[str]) -> str:
    """The coverage goes to the user, and stays with the file as a comment."""
    for sentence in sentences:
        note(sentence)
    # A file's name need not be UTF-8, and TOML must be.
    document = {"format": FORMAT, "name": name.encode(errors="replace").decode(), **content}
    text = "".join(f"# {sentence}\n" for sentence in sentences) + tomli_w.dumps(document)
    if len(text.encode()) > MAX_FILE_BYTES:
        raise InputError("the replay would be over the limit of 16 MiB; raise --step")
    return text


def workload_toml(name: str, counts: Counts, threshold_pct: float | None) -> str:
    reduced = mixes.reduce(counts, threshold_pct)
    total = reduced.mix.total()
    shares = {s.name: float(f"{count / total * 100:.4g}") for s, count in reduced.mix.items()}
    return toml_file(
        name, {"streams": shares}, coverage([(counts, reduced)], threshold_pct is None)
    )


def replay_toml(name: str, summary: Summary, request: Request, threshold_pct: float | None) -> str:
    order = sorted(summary.counts)
    if idle := order[-1] - order[0] + 1 - len(order):
        note(f"{idle} steps had no I/O, and are left out")
    steps = {step: mixes.reduce(summary.counts[step], threshold_pct) for step in order}
    tables = [
        {"depth": summary.depths[step], "streams": {s.name: n for s, n in reduced.mix.items()}}
        for step, reduced in steps.items()
    ]
    pairs = [(summary.counts[step], reduced) for step, reduced in steps.items()]
    content: dict[str, object] = {"step_time": f"{request.step_s:.12g}s", "step": tables}
    return toml_file(name, content, coverage(pairs, threshold_pct is None))
