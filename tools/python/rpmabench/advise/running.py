# SPDX-License-Identifier: BSD-3-Clause
"""A search from its survey to the winner's job files."""

import random
from collections import Counter
from dataclasses import replace
from pathlib import Path

from rpmabench.advise import figures
from rpmabench.advise.search import Search
from rpmabench.advise.space import Demands, Space
from rpmabench.hosts import shell
from rpmabench.hosts.steps import Prepared
from rpmabench.model.measurement import About
from rpmabench.model.pair import Pair
from rpmabench.plan import running
from rpmabench.plan.budget import Deadline
from rpmabench.plan.following import Following
from rpmabench.plan.sitting import Sitting
from rpmabench.plan.station import Station
from rpmabench.results import choice
from rpmabench.suite import pair_file
from rpmabench.util.inputs import CheckFailed

JOBS = "jobs"


def explain(space: Space) -> str:
    if not space.families:
        return (
            "the pair file gives the target neither PMem nor a disk; name one, or allow copies in "
            "DRAM with --volatile"
        )
    (cause, _), *_ = Counter(space.objections.values()).most_common(1)
    return f"no configuration is correct on this pair: {cause}"


def job_files(prepared: Prepared) -> dict[str, str]:
    files = (item for side in prepared.step.sides for item in side.files.items())
    return {name: text for name, text in files if name.endswith(".fio")}


def leave_job_files(search: Search, sitting: Sitting) -> None:
    """The winner's, at their whole length. An earlier winner's go, and the user's own stay."""
    folder = sitting.out / JOBS
    for name in {name for own in sitting.prepared.values() for name in job_files(own)}:
        (folder / name).unlink(missing_ok=True)
    for winner in choice.finally_ranked(search.rungs_so_far(), search.question)[:1]:
        if winner.meets:
            folder.mkdir(exist_ok=True)
            prepared = sitting.prepared[winner.ladder.series.points[search.need]]
            for name, text in job_files(prepared).items():
                (folder / name).write_text(text)


def measure(out: Path, wanted: About, pair: Pair, demands: Demands, terms: running.Terms) -> None:
    """wanted has the question, and no points yet: those follow from what the hosts have."""
    deadline = Deadline(terms.limit_s, pair)
    running.lock_folder(out)
    with shell.started(pair_file.lab_features(pair)) as runner:
        station = Station(runner, pair, out, True, terms.grace_s)
        space = Space(station.rig, demands)
        if not (starts := list(map(space.point, space.starts()))):
            raise CheckFailed(explain(space))
        wanted = replace(wanted, suite=figures.planned(starts, wanted.suite.question))
        sitting = Sitting(out, wanted, station, terms.grace_s)
        search = Search(sitting.about, space, deadline, random.Random())
        Following(search, [sitting], deadline).run()
        leave_job_files(search, sitting)
