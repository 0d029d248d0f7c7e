# SPDX-License-Identifier: BSD-3-Clause
"""A run from its survey to its last word."""

import fcntl
import math
import os
import shlex
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from rpmabench.hosts import shell
from rpmabench.model.measurement import About, Skip
from rpmabench.model.pair import Pair
from rpmabench.model.terms import Ddio
from rpmabench.plan import agenda, alternatives, progress, resume
from rpmabench.plan.agenda import Agenda, Repeats
from rpmabench.plan.budget import Budget, Deadline, deadline_of
from rpmabench.plan.fitted import Fitted
from rpmabench.plan.following import Following
from rpmabench.plan.sitting import Sitting, Tally
from rpmabench.plan.station import Station
from rpmabench.plan.until import UntilNarrow
from rpmabench.results import run_file
from rpmabench.suite import pair_file
from rpmabench.util.inputs import CheckFailed

# A run that was just killed may still hold its folder.
LOCK_PATIENCE_S = 3
MOST_NAMED = 10


def lock_folder(out: Path) -> None:
    """For as long as this process lives."""
    out.mkdir(parents=True, exist_ok=True)
    descriptor, deadline = os.open(out, os.O_RDONLY), time.monotonic() + LOCK_PATIENCE_S
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise CheckFailed(
                    f"another run is writing to {out}; wait for it, or choose another --out"
                ) from None
            time.sleep(0.1)


@dataclass(frozen=True)
class Terms:
    """How this command measures. The folder does not keep them."""

    grace_s: float
    keeps_label: bool
    until_pct: float | None
    limit_s: float | None


def say(text: str) -> None:
    print(text, file=sys.stderr)


def listing(lines: Iterable[str]) -> str:
    return "".join(f"\n  {line}" for line in list(dict.fromkeys(lines))[:MOST_NAMED])


def say_skipped(tally: Tally) -> None:
    for (_, cause), count in tally.skipped.most_common(MOST_NAMED):
        say(f"Skipped {count}: {cause}")
    for skip, state in ((Skip.NEEDS_DDIO_OFF, Ddio.OFF), (Skip.NEEDS_DDIO_ON, Ddio.ON)):
        if any(reason is skip for reason, _ in tally.skipped):
            say(
                f"For the points that need DDIO {state}: turn it {state} in the target's BIOS, "
                f'reboot, set ddio = "{state}" in the pair file, and run the same command again.'
            )


def say_widths(until: UntilNarrow, was_out_of_time: bool) -> None:
    wanted, widths = f"±{until.wanted_pct:g}%", until.still_too_wide()
    if not widths:
        say(f"Each point that was measured is within {wanted}.")
        return
    lines = [
        f"{f'±{width:.1f}%' if math.isfinite(width) else 'too few repeats'}  {name}"
        for name, width in sorted(widths.items(), key=lambda item: -item[1])
    ]
    end = "--max-time" if was_out_of_time else f"{until.most_repeats} repeats"
    say(f"After {end}, {len(widths)} points are not within {wanted}:{listing(lines)}")
    if until.most_repeats < run_file.MAX_REPEATS or was_out_of_time:
        say("To go on, run the same command again with a --max-time.")


def say_shortened(fitted: Fitted) -> None:
    if not (shortened := fitted.shortened.values()):
        return
    lacks = {
        "had not settled": sum(not own.has_settled for own in shortened),
        "had too few I/Os for a percentile": sum(not own.has_its_tails for own in shortened),
    }
    of_those = "".join(f"; {count} {lack}" for lack, count in lacks.items() if count)
    say(f"{len(shortened)} points were shortened to fit into --max-time{of_those}.")
    say("The same command again measures the neediest of them for longer.")


def sum_up(following: Following, expand: alternatives.Expand) -> None:
    (sitting,) = following.sittings
    tally, about = sitting.tally, sitting.about
    say_skipped(tally)
    if tally.failed:
        names = (progress.label_of(about.suite.points[name]) for name in tally.failed)
        raise CheckFailed(
            f"{len(tally.failed)} points failed; "
            f"run the same command again to retry them{listing(names)}"
        )
    planned = (turn for turn in following.left_undone if not turn.again)
    if any(turn.repeat <= about.repeats_of(turn.point) for turn in planned):
        raise CheckFailed(
            "--max-time was over before each point had run; run the same command again to go on"
        )
    if not tally.done:
        advice = alternatives.advice(expand, sitting.station.rig, bool(sitting.prepared))
        raise CheckFailed(f"nothing was measured: this pair can run none of the points. {advice}")
    if isinstance(following.agenda, UntilNarrow):
        say_widths(following.agenda, bool(following.left_undone))
    if isinstance(following.agenda, Fitted):
        say_shortened(following.agenda)
    how = "Done" if following.has_measured else "Done before; nothing was left to measure"
    then = f"Next: rpmabench report {shlex.quote(str(sitting.out))}"
    say(f"{how}. {'Writing the report' if about.suite.writes_report else then}")


def agenda_of(about: About, terms: Terms, deadline: Deadline) -> Agenda:
    if isinstance(deadline, Budget):
        return Fitted(about, deadline)
    if terms.until_pct is None:
        return Repeats(about)
    return UntilNarrow(about, terms.until_pct, agenda.most_repeats(terms.limit_s))


def measure(out: Path, wanted: About, pair: Pair, terms: Terms) -> Following:
    deadline = deadline_of(terms.limit_s, terms.until_pct is not None, pair)
    resume.earlier_run(out, wanted.suite, pair)
    lock_folder(out)
    with shell.started(pair_file.lab_features(pair)) as runner:
        station = Station(runner, pair, out, pair_file.uses_the_link(wanted.suite), terms.grace_s)
        sitting = Sitting(out, wanted, station, terms.grace_s, terms.keeps_label)
        following = Following(agenda_of(sitting.about, terms, deadline), [sitting], deadline)
        following.run()
    return following
