# SPDX-License-Identifier: BSD-3-Clause
"""The commands that would settle inconclusive rows.

None of them adds repeats to a result that exists. The hosts have only one of the two builds by
now, and its repeats in the other's folder would hide the very change that is in question.
"""

import shlex
from collections.abc import Sequence

from rpmabench.compare.outcome import Advice
from rpmabench.compare.row import Comparison, Verdict
from rpmabench.model.measurement import Run
from rpmabench.results import run_file

PAIR = "--pair="


def pair_file_of(run: Run) -> str | None:
    return next((w.removeprefix(PAIR) for w in run.about.command if w.startswith(PAIR)), None)


def ab_command(base: Run, new: Run) -> str:
    suite = [word for word in new.about.command[2:] if not word.startswith(PAIR)]
    a_pair, b_pair = pair_file_of(base), pair_file_of(new)
    if not a_pair or not b_pair or a_pair == b_pair:
        a_pair, b_pair = "BASE.toml", "NEW.toml"
    sides = ["--a-pair", a_pair, "--b-pair", b_pair]
    return shlex.join(["rpmabench", "ab", *suite, *sides, "--out", "trial"])


def again_command(new: Run, repeats: int) -> str:
    folder = new.folder.absolute().name + "-again"
    more = ["--repeat", str(min(repeats, run_file.MAX_REPEATS)), "--out", folder]
    return shlex.join([*new.about.command, *more])


def for_rows(rows: Sequence[Comparison], base: Run, new: Run) -> list[Advice]:
    """A row with no estimate lacks I/Os or rungs, which its own note says."""
    unsure = [r for r in rows if r.verdict is Verdict.INCONCLUSIVE and r.change_pct is not None]
    if not unsure:
        return []
    if not new.about.command:
        return [Advice("To settle the inconclusive rows, run both sides again, in turn")]
    needs = [row.repeats_needed or 0 for row in unsure]
    if all(0 < needed <= len(row.base) for row, needed in zip(unsure, needs, strict=True)):
        words = "To measure NEW again with enough repeats, while its build is on the hosts"
        return [Advice(words, again_command(new, max(needs)))]
    words = "To settle the inconclusive rows, measure in turn, with a pair file for each build"
    return [Advice(words, ab_command(base, new))]
