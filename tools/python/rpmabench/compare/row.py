# SPDX-License-Identifier: BSD-3-Clause
"""One row of the gate: a metric of a point, or a point that could not be compared."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from rpmabench.model.metrics import METRICS, number
from rpmabench.stats import outliers, ratios


class Verdict(StrEnum):
    """In the order in which rows are shown."""

    REGRESSION = "regression"
    MISSING = "missing"
    FAILED = "failed"
    # A regression of earlier nights that is still there.
    STANDING = "standing"
    INCONCLUSIVE = "inconclusive"
    # Surely worse, and surely by less than the threshold.
    MINOR = "minor"
    IMPROVEMENT = "improvement"
    OK = "ok"


FAILING = (Verdict.REGRESSION, Verdict.MISSING, Verdict.FAILED)
STRICTLY_FAILING = (Verdict.STANDING, Verdict.INCONCLUSIVE)


@dataclass
class Comparison:
    point: str
    metric: str = ""
    threshold_pct: float = 0
    # One value for each repeat. Where the base is a folder of runs, one for each night.
    base: list[float] = field(default_factory=list)
    new: list[float] = field(default_factory=list)
    # None until it is judged.
    verdict: Verdict | None = None
    detail: str = ""
    # The level of each side, without its odd values. The change is from one to the other.
    base_value: float | None = None
    new_value: float | None = None
    change_pct: float | None = None
    low_pct: float | None = None
    high_pct: float | None = None
    # The least change for the worse that the gate could have told from noise.
    visible_pct: float | None = None
    # The first night of what is wrong, if that was before NEW.
    since: str | None = None
    # What a reader of the values must know, whatever the verdict.
    caveats: list[str] = field(default_factory=list)
    # Point.group() of its point. A capacity has none.
    group: str = ""

    @property
    def sign(self) -> int:
        """A change times this is positive if it is for the worse."""
        return -1 if METRICS[self.metric].higher_is_better else 1

    @property
    def worse_pct(self) -> float:
        assert self.change_pct is not None
        return self.sign * self.change_pct

    @property
    def worse_range_pct(self) -> tuple[float, float]:
        """By how much it is worse at least, and at most."""
        assert self.low_pct is not None
        assert self.high_pct is not None
        least, most = sorted((self.sign * self.low_pct, self.sign * self.high_pct))
        return least, most

    @property
    def is_surely_better(self) -> bool:
        return self.low_pct is not None and self.worse_range_pct[1] < 0

    @property
    def threshold(self) -> float:
        """As a difference of logarithms, in the direction of the worse."""
        return self.sign * ratios.of_percent(max(self.sign * self.threshold_pct, -100 + 1e-9))

    def logs(self, values: Iterable[float]) -> list[float]:
        return [ratios.log_of(self.metric, value) for value in values]

    def usual_logs(
        self, side: str, own: Sequence[float], peers: Sequence[float] = ()
    ) -> list[float]:
        """Of one side's repeats, less the odd ones, which it names in its caveats."""
        odd = outliers.among_repeats(self.logs(own), self.logs(peers))
        for index in odd:
            value = number(own[index])
            self.caveats.append(f"{side}'s repeat {index + 1} is odd at {value}, and is left out")
        return outliers.without(self.logs(own), odd)

    def estimate(self, base_log: float, new_log: float, margin: float | None = None) -> None:
        """Takes both levels as logarithms, and half the width of their difference's interval."""
        self.base_value = ratios.value_of(self.metric, base_log)
        self.new_value = ratios.value_of(self.metric, new_log)
        change = new_log - base_log
        self.change_pct = ratios.percent(change)
        if margin is not None:
            self.low_pct = ratios.percent(change - margin)
            self.high_pct = ratios.percent(change + margin)

    def decide(self, is_sure: bool) -> None:
        """Gives an estimated row its verdict. is_sure says that its change is not luck."""
        if self.worse_pct > self.threshold_pct:
            self.verdict = Verdict.REGRESSION if is_sure else Verdict.INCONCLUSIVE
        elif is_sure and self.worse_pct > 0:
            self.verdict = Verdict.MINOR
        elif self.worse_pct < -self.threshold_pct and self.is_surely_better:
            self.verdict = Verdict.IMPROVEMENT
        else:
            self.verdict = Verdict.OK

    def judge_by_bar(self, bar: float) -> None:
        """bar is the least difference of logarithms that is not luck."""
        self.visible_pct = abs(ratios.percent(self.sign * bar))
        self.decide(self.worse_pct > self.visible_pct)
        if self.verdict is Verdict.INCONCLUSIVE:
            self.detail = f"noise could hide up to {self.visible_pct:,.0f}%"
