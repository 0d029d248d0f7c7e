# SPDX-License-Identifier: BSD-3-Clause
"""The sizing question. It is asked of results, and so is no part of any point."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal

from rpmabench.model.metrics import PERCENTILES, percentile_name
from rpmabench.model.terms import Worded
from rpmabench.util import inputs
from rpmabench.util.document import Node
from rpmabench.util.inputs import InputError

# As users write them.
BUDGET, NEED, PERCENTILE = KEYS = ("budget", "need", "percentile")
DEFAULT_PERCENTILE = 99
MAX_IOPS = 10**9
RATE_UNITS = {"": 1, "k": 10**3, "m": 10**6}
# The micro sign, and the Greek letter that looks like it.
LATENCY_UNITS_NS = {"ns": 1, "us": 10**3, "\u00b5s": 10**3, "\u03bcs": 10**3, "ms": 10**6}
LATENCY_UNITS_NS |= {"s": 10**9}


def rate_of(text: str) -> Decimal | None:
    """I/Os a second, as the engines read them: k is 1,000 and M is 1,000,000."""
    match = re.fullmatch(inputs.NUMBER + "([km]?)", text.strip().lower())
    return Decimal(match[1]) * RATE_UNITS[match[2]] if match else None


def read_rate(value: object, where: str) -> int:
    rate = rate_of(inputs.text(value, where))
    if rate is None or not 1 <= rate <= MAX_IOPS or rate != int(rate):
        raise InputError(
            f"{where}: '{value}' is not a whole number of I/Os a second from 1 to 1000M; "
            "write it as 2500, 200k or 1.5M"
        )
    return int(rate)


def read_budget_us(value: object, where: str) -> float:
    units = "|".join(LATENCY_UNITS_NS)
    match = re.fullmatch(f"{inputs.NUMBER}({units})", inputs.text(value, where).strip().lower())
    budget_ns = Decimal(match[1]) * LATENCY_UNITS_NS[match[2]] if match else 0
    if not 1 <= budget_ns <= 3600 * 10**9:
        raise InputError(
            f"{where}: '{value}' is not a latency from 1ns to 3600s; write it as 20us or 1.5ms"
        )
    return float(budget_ns / 1000)


def read_percentile(value: object, where: str) -> float:
    known = {f"{percent:g}": percent for percent in PERCENTILES}
    text = inputs.text(value, where).strip().lower().removeprefix("p").removesuffix("%")
    if (percent := known.get(text.removesuffix(".0"))) is None:
        raise InputError(f"{where}: '{value}' is not recorded; use one of: {', '.join(known)}")
    return percent


def rate_text(iops: float) -> str:
    """As a user would write it."""
    unit = "M" if iops >= 10**6 else "k" if iops >= 10**4 else ""
    return f"{iops / RATE_UNITS[unit.lower()]:.7g}{unit}"


class Preference(Worded):
    """Which of the configurations that meet a need is the best."""

    CORES = "cores", "the fewest cores"
    LATENCY = "latency", "the lowest latency"
    HEADROOM = "headroom", "the most headroom"


@dataclass(frozen=True)
class Question:
    """None is what was not given."""

    budget_us: float | None = None
    need_iops: int | None = None
    percentile: float | None = None
    # Only `advise` asks these.
    prefer: Preference | None = None
    survive: int | None = None

    @property
    def is_asked(self) -> bool:
        return self != Question()

    @property
    def percent(self) -> float:
        return self.percentile or DEFAULT_PERCENTILE

    @property
    def metric(self) -> str:
        return percentile_name("lat", self.percent)

    def over(self, other: "Question") -> "Question":
        """This question, with the other's parts where it has none."""
        return replace(other, **{key: value for key, value in vars(self).items() if value})

    @staticmethod
    def read(written: Mapping[str, object], prefix: str) -> "Question":
        """Takes its own keys from what a user wrote. An error names the key after the prefix."""
        given = {key.strip().lower(): value for key, value in written.items() if value is not None}
        return Question(
            read_budget_us(given[BUDGET], prefix + BUDGET) if BUDGET in given else None,
            read_rate(given[NEED], prefix + NEED) if NEED in given else None,
            read_percentile(given[PERCENTILE], prefix + PERCENTILE)
            if PERCENTILE in given
            else None,
        )

    def to_json(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if value is not None}

    @staticmethod
    def from_json(stored: Node) -> "Question":
        percentile = stored.measured("percentile")
        if percentile and percentile not in PERCENTILES:
            raise stored["percentile"].wrong("a percentile that this rpmabench records")
        need_iops = stored["need_iops"].whole() if stored.measured("need_iops") else None
        prefer = stored["prefer"].member(Preference) if "prefer" in stored else None
        survive = stored["survive"].whole() if "survive" in stored else None
        return Question(stored.measured("budget_us"), need_iops, percentile, prefer, survive)
