# SPDX-License-Identifier: BSD-3-Clause
"""For each metric, the change that matters, in percent."""

from collections.abc import Iterable

from rpmabench.model.metrics import METRICS
from rpmabench.util import inputs

STEADY_PCT, NOISY_PCT = 5.0, 20.0


def read(items: Iterable[str] = ()) -> dict[str, float]:
    """Takes the values of --threshold. One for a metric holds over one for all, in any order."""
    for_all = {name: NOISY_PCT if metric.noisy else STEADY_PCT for name, metric in METRICS.items()}
    own = {}
    for item in items:
        name, _, value = item.rpartition("=")
        percent = inputs.percent(value, "--threshold")
        if name:
            own[inputs.choose(name, METRICS, "--threshold")] = percent
        else:
            for_all = dict.fromkeys(METRICS, percent)
    return for_all | own
