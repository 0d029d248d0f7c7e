# SPDX-License-Identifier: BSD-3-Clause
"""A pair that was found fit, and the shell that reaches it."""

from pathlib import Path

from rpmabench.doctor import examine
from rpmabench.hosts import survey
from rpmabench.hosts.power import CUT_LIMIT_S, Cutter
from rpmabench.hosts.shell import Shell
from rpmabench.model.finding import Level
from rpmabench.model.pair import Pair
from rpmabench.model.rig import Rig

UNFINISHED = "unfinished"


class Station:
    def __init__(
        self, shell: Shell, pair: Pair, out: Path, needs_link: bool, grace_s: float = CUT_LIMIT_S
    ) -> None:
        """grace_s is how late a power cut may come."""
        self.shell, self.pair, self.needs_link = shell, pair, needs_link
        self.grace_s = grace_s
        # Where a point is while it runs.
        self.folder = out / UNFINISHED
        self.survey()

    def survey(self) -> None:
        """Asks the hosts for their facts, and raises if they are not fit to measure."""
        hosts = survey.take(self.shell, self.pair)
        self.findings = examine.examine(self.pair, hosts)
        examine.require_fit(self.findings, self.needs_link)
        self.rig = Rig(self.pair, hosts.facts)
        self.cutter = Cutter(self.shell, self.rig, examine.obstacles_in_words, self.grace_s)

    def overridden(self) -> tuple[str, ...]:
        found = examine.at_level(self.findings, Level.OVERRIDDEN)
        return tuple(examine.in_words(*item) for item in found)
