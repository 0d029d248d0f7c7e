# SPDX-License-Identifier: BSD-3-Clause
"""All that a comparison found, as the gate, `ab` and the report show it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rpmabench.compare.row import FAILING, STRICTLY_FAILING, Comparison, Verdict
from rpmabench.results.differences import Difference


class Advice(NamedTuple):
    """What the rows leave open, or what would settle it."""

    words: str
    command: str = ""

    def __str__(self) -> str:
        return f"{self.words}: {self.command}" if self.command else f"{self.words}."


@dataclass(frozen=True, kw_only=True)
class Outcome:
    rows: Sequence[Comparison]
    differences: Sequence[Difference]
    # Which runs, in words.
    subject: str
    emulated: bool
    # A standing or inconclusive row fails too.
    strict: bool = False
    advice: Sequence[Advice] = ()
    # The one that made it.
    command: str = "compare"

    @property
    def worst_first(self) -> list[Comparison]:
        order: list[Verdict | None] = list(Verdict)
        return sorted(self.rows, key=lambda row: order.index(row.verdict))

    def fails(self, row: Comparison) -> bool:
        return row.verdict in FAILING or (self.strict and row.verdict in STRICTLY_FAILING)

    @property
    def has_failed(self) -> bool:
        return any(map(self.fails, self.rows))

    @property
    def is_open(self) -> bool:
        return any(row.verdict is Verdict.INCONCLUSIVE for row in self.rows)

    @property
    def exit_status(self) -> int:
        return 1 if self.has_failed else 0

    @property
    def verdict(self) -> str:
        if self.has_failed:
            return "fail"
        return "inconclusive" if self.is_open else "pass"

    @property
    def tally(self) -> str:
        counts = Counter(row.verdict for row in self.worst_first)
        return ", ".join(f"{count} {verdict}" for verdict, count in counts.items())

    @property
    def summary(self) -> str:
        subject = f"{self.subject} (emulated)" if self.emulated else self.subject
        return f"{self.verdict.upper()}: {subject}: {self.tally}"
