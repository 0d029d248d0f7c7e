# SPDX-License-Identifier: BSD-3-Clause
"""Seeded noise of the kinds that published benchmark series show.

Each kind gives logarithms, in an array of nights by points.
"""

import numpy as np

# The metrics of each point of the ci suite.
CI = [("lat_mean_us", "lat_p99_us")] * 6 + [("iops",)] * 3
REPEATS, BETWEEN_REPEATS = 5, 0.005


def shifts(size):
    return lambda random, shape: size * random.standard_normal(shape)


def heavy_tails(size):
    return lambda random, shape: size * random.standard_t(3, shape)


def two_modes(share, gap):
    return lambda random, shape: np.log1p(gap) * (random.random(shape) < share)


def wander(size, memory):
    """Each night keeps a share of the last one's shift, and adds its own."""

    def made(random, shape):
        logs = size * random.standard_normal(shape)
        logs[0] /= np.sqrt(1 - memory**2) if memory < 1 else 1
        for night in range(1, len(logs)):
            logs[night] += memory * logs[night - 1]
        return logs

    return made


def shared(kind):
    """All points of a night move alike."""
    return lambda random, shape: np.broadcast_to(kind(random, (shape[0], 1)), shape)


def mixed(*kinds):
    return lambda random, shape: sum(kind(random, shape) for kind in kinds)


KINDS = {
    **{f"shifts-{pct}%": shifts(pct / 100) for pct in (1, 2, 3, 5)},
    **{f"shared-{pct}%": shared(shifts(pct / 100)) for pct in (1, 2, 3, 5)},
    "heavy-tails": heavy_tails(0.02),
    "shared-heavy-tails": shared(heavy_tails(0.02)),
    "two-modes": two_modes(0.3, 0.1),
    "two-even-modes": two_modes(0.5, 0.1),
    "a-rare-mode": two_modes(0.12, 0.25),
    "shared-two-modes": shared(two_modes(0.3, 0.1)),
    "wander": wander(0.01, 0.9),
    "random-walk": wander(0.01, 1),
    "shared-wander": shared(wander(0.01, 0.9)),
    "mixed": mixed(
        shared(shifts(0.01)), heavy_tails(0.01), two_modes(0.2, 0.08), wander(0.005, 0.9)
    ),
}


def repeats_of(random, logs, suite=CI, scatter=BETWEEN_REPEATS, repeats=REPEATS):
    """For each point and metric, an array of nights by repeats. A high logarithm is a slow one."""
    found = {}
    for point, metrics in enumerate(suite):
        own = np.broadcast_to(scatter, len(suite))[point]
        for metric in metrics:
            slowness = logs[:, point, None] + own * random.standard_normal((len(logs), repeats))
            found[str(point), metric] = 100 * np.exp(-slowness if metric == "iops" else slowness)
    return found
