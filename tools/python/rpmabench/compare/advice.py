# SPDX-License-Identifier: BSD-3-Clause
"""What the gate could not see, and the command that can."""

import shlex
from collections.abc import Sequence

from rpmabench.compare.outcome import Advice
from rpmabench.compare.row import Comparison, Verdict
from rpmabench.model.measurement import Run

PAIR = "--pair="
# A point is too noisy to guard if a slowdown of so many thresholds would pass.
GUARDED_THRESHOLDS = 3


def pair_file_of(run: Run) -> str | None:
    return next((w.removeprefix(PAIR) for w in run.about.command if w.startswith(PAIR)), None)


def ab_command(base: Run, new: Run) -> str:
    suite = [word for word in new.about.command[2:] if not word.startswith(PAIR)]
    a_pair, b_pair = pair_file_of(base), pair_file_of(new)
    if not a_pair or not b_pair or a_pair == b_pair:
        a_pair, b_pair = "BASE.toml", "NEW.toml"
    sides = ["--a-pair", a_pair, "--b-pair", b_pair]
    return shlex.join(["rpmabench", "ab", *suite, *sides, "--out", "trial"])


def note_unguarded(rows: Sequence[Comparison]) -> None:
    """Once for each point, unless an inconclusive row of it says so."""
    said = {row.point for row in rows if row.verdict is Verdict.INCONCLUSIVE}
    for row in rows:
        is_noisy = (row.visible_pct or 0) > GUARDED_THRESHOLDS * row.threshold_pct
        if is_noisy and row.verdict is Verdict.OK and row.point not in said:
            said.add(row.point)
            row.caveats.append(f"too noisy to guard: up to {row.visible_pct:,.0f}% would pass")


def of_one_pair(rows: Sequence[Comparison]) -> list[Advice]:
    if not (sizes := [row.visible_pct for row in rows if row.visible_pct]):
        return []
    return [Advice(f"These two runs can show no slowdown under {min(sizes):,.0f}%")]


def for_rows(rows: Sequence[Comparison], base: Run, new: Run) -> list[Advice]:
    """A row with no estimate lacks I/Os or rungs, which its own note says."""
    if not any(r.verdict is Verdict.INCONCLUSIVE and r.change_pct is not None for r in rows):
        return []
    if not new.about.command or new.about.is_advice:
        return [Advice("To settle the inconclusive rows, run both sides again, in turn")]
    words = "To settle the inconclusive rows, measure in turn, with a pair file for each build"
    return [Advice(words, ab_command(base, new))]
