# SPDX-License-Identifier: BSD-3-Clause
"""Values are compared as logarithms, so that a change is a ratio."""

import math

from rpmabench.model.metrics import METRICS

# Keeps a percentage finite, whatever a file holds.
LARGEST_LOG_RATIO = 30


def percent(log_ratio: float) -> float:
    return math.expm1(min(max(log_ratio, -LARGEST_LOG_RATIO), LARGEST_LOG_RATIO)) * 100


def of_percent(change_pct: float) -> float:
    return math.log1p(change_pct / 100)


def log_of(metric: str, value: float) -> float:
    """A count that may be 0 is compared as one more."""
    return math.log1p(value) if METRICS[metric].may_be_zero else math.log(value)


def value_of(metric: str, logarithm: float) -> float:
    return max(math.expm1(logarithm), 0) if METRICS[metric].may_be_zero else math.exp(logarithm)


def has_log(metric: str, value: float) -> bool:
    return math.isfinite(value) and (value >= 0 if METRICS[metric].may_be_zero else value > 0)
