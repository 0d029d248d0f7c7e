# SPDX-License-Identifier: BSD-3-Clause
"""Whether a run may go on in a folder, and what its run.json then says."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from rpmabench.model import fingerprint
from rpmabench.model.facts import BUILD_FACTS, HostFacts
from rpmabench.model.measurement import About, State
from rpmabench.model.pair import DdioRule, Hooks, Pair
from rpmabench.model.suite import Suite
from rpmabench.results import differences, folder, run_file
from rpmabench.util.inputs import InputError

# A change in one of these facts would mix two set-ups in one result. Any other is recorded.
MUST_STAY = (
    *("cpu", "cpus_online", "nic", "firmware", "link_rate", "mtu", "kernel"),
    *("rpmabench", "fio", "perftest", "librpma", "libibverbs", "librdmacm", "libpmem"),
    *BUILD_FACTS,
)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def version() -> str:
    return os.environ["RPMABENCH_VERSION"]


def new_run(
    label: str,
    suite: Suite,
    pair: Pair,
    command: tuple[str, ...],
    tags: Mapping[str, str],
    repeats: int = 1,
) -> About:
    """All that is known of it before the hosts are asked."""
    return About(
        label=label,
        suite=suite,
        repeats=repeats,
        version=version(),
        command=command,
        start=now(),
        pair=pair,
        tags=tags,
    )


def identity(pair: Pair) -> object:
    """What makes it the same pair, but for its hooks. The BIOS may change, for DDIO's sake."""
    if pair.virtual:
        return [host.name for host in pair.hosts]  # whichever lab and build serve it
    targets = tuple(
        replace(target, ddio=DdioRule.UNKNOWN, exec="", power_cycle="", hooks=Hooks(), bios={})
        for target in pair.targets
    )
    initiators = tuple(replace(host, exec="", bios={}) for host in pair.initiators)
    return Pair(label="", targets=targets, initiators=initiators, tos=pair.tos)


def hook_fingerprints(pair: Pair) -> list[str]:
    places = (pair.hooks, *(target.hooks for target in pair.targets))
    return [item for hooks in places for item in hooks.fingerprints().values()]


def is_same_pair(earlier: Pair | None, pair: Pair) -> bool:
    """Hooks that another controller recorded cannot be checked, and resumed_with says so."""
    if earlier is None or identity(earlier) != identity(pair):
        return False
    hooks = zip(hook_fingerprints(earlier), hook_fingerprints(pair), strict=True)
    return all(then == own or fingerprint.have_other_keys(then, own) for then, own in hooks)


def work_of(suite: Suite) -> object:
    """Its titles, its notes and the names of its series may be reworded."""
    figures = [replace(figure, title="", note="", series=()) for figure in suite.figures]
    lines = [{tuple(line.points.items()) for line in figure.series} for figure in suite.figures]
    return figures, lines, suite.points


def stored_run(out: Path) -> About | None:
    """None for a folder that is new or empty."""
    if (out / run_file.NAME).exists():
        return run_file.read(out)
    if out.exists() and any(path.name != run_file.DRAFT for path in out.iterdir()):
        raise InputError(f"{out} holds other files; give --out a new or empty folder")
    return None


def other_work(earlier: About, suite: Suite, pair: Pair) -> str | None:
    """What the earlier run had another of, if anything."""
    if work_of(earlier.suite.as_planned()) != work_of(suite):
        return "suite"
    return None if is_same_pair(earlier.pair, pair) else "pair"


def earlier_run(out: Path, suite: Suite, pair: Pair) -> About | None:
    earlier = stored_run(out)
    if earlier and (what := other_work(earlier, suite, pair)):
        raise InputError(
            f"{out} was started with another {what}; give a new --out, or resume with: "
            f"{shlex.join([*earlier.command, '--out', str(out)])}"
        )
    return earlier


def holds_a_measurement(out: Path, about: About) -> bool:
    """A damaged one counts, as it may yet be restored."""
    return any(
        folder.read_measurement(out, about, point, repeat).state in (State.DONE, State.UNREADABLE)
        for repeat in range(1, about.repeats + 1)
        for point in about.suite.points
    )


def check_hosts(
    out: Path, earlier: Mapping[str, HostFacts], fresh: Mapping[str, HostFacts]
) -> None:
    for name, host in earlier.items():
        for key in MUST_STAY:
            before, after = (
                own.recorded.get(key, differences.ABSENT) for own in (host, fresh[name])
            )
            if before != after:
                raise InputError(
                    f"the {name}'s {key} has changed since {out} was started, from {before} to "
                    f"{after}; a folder holds one build on one set-up, so give a new --out"
                )


def check_tags(out: Path, earlier: About, fresh: About) -> None:
    """A tag speaks for every point of its folder, so none can come after the first point."""
    for name, value in fresh.tags.items():
        if earlier.tags.get(name) != value:
            has = f"{name}={earlier.tags[name]}" if name in earlier.tags else f"no tag '{name}'"
            raise InputError(
                f"{out} was measured with {has}, and cannot take {name}={value}; "
                "give a new --out, or leave out that --tag to resume"
            )


def with_added_points(fresh: Suite, earlier: Suite) -> Suite:
    if not earlier.added:
        return fresh
    points = {**earlier.points, **fresh.points}
    return replace(fresh, figures=earlier.figures, points=points, added=earlier.added)


def resumed(out: Path, earlier: About, fresh: About) -> About:
    """The earlier run, with what this command adds. One that measured nothing starts afresh."""
    if not holds_a_measurement(out, earlier):
        return replace(fresh, tags={**earlier.tags, **fresh.tags})
    check_tags(out, earlier, fresh)
    check_hosts(out, earlier.hosts, fresh.hosts)
    before_set_up, after_set_up = (
        differences.pair_set_up(about.pair) | differences.host_set_up(about.hosts)
        for about in (earlier, fresh)
    )
    changes = map(str, differences.between(before_set_up, after_set_up))
    repeats = max(earlier.repeats, fresh.repeats)
    counts = {point: max(count, fresh.repeats) for point, count in earlier.fewer_repeats.items()}
    return replace(
        earlier,
        label=fresh.label,
        suite=with_added_points(fresh.suite, earlier.suite),
        end="",
        repeats=repeats,
        fewer_repeats={point: count for point, count in counts.items() if count < repeats},
        overridden=tuple(dict.fromkeys([*earlier.overridden, *fresh.overridden])),
        resumed_with=tuple(dict.fromkeys([*earlier.resumed_with, *changes])),
    )
