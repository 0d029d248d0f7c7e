# SPDX-License-Identifier: BSD-3-Clause
"""For each metric, the change that matters, in percent."""

import re
from collections.abc import Iterable

from rpmabench.model.metrics import METRICS
from rpmabench.util import inputs
from rpmabench.util.inputs import InputError

STEADY_PCT, NOISY_PCT = 5.0, 20.0


def usual_pct(metric: str) -> float:
    return NOISY_PCT if METRICS[metric].noisy else STEADY_PCT


def read(items: Iterable[str] = ()) -> dict[str, float]:
    """Takes the values of --threshold. One for a metric holds over one for all, in any order."""
    for_all, own = {name: usual_pct(name) for name in METRICS}, {}
    for item in items:
        name, _, value = item.rpartition("=")
        if not (percent := re.fullmatch(r"(\d+(?:\.\d+)?)%?", value.strip())):
            raise InputError(f"--threshold: '{item}' is not PERCENT or METRIC=PERCENT")
        if name:
            own[inputs.choose(name, METRICS, "--threshold")] = float(percent[1])
        else:
            for_all = dict.fromkeys(METRICS, float(percent[1]))
    return for_all | own
