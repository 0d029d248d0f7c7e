# SPDX-License-Identifier: BSD-3-Clause
"""The time that a point gets in a run that must end by --max-time."""

from dataclasses import dataclass

# More than any job reaches, so that it goes on for all of its time.
ENDLESS_IOS = 1 << 62


@dataclass(frozen=True)
class Allowance:
    """Both times are for the ramp and the measurement together."""

    usual_s: float
    # A tool that can tell when its figures are steady may end sooner, or go on for up to so long.
    # None holds it to the usual time.
    most_s: float | None = None
    # It does not end sooner with fewer, as its highest percentile needs them.
    least_ios: int = 0
