# SPDX-License-Identifier: BSD-3-Clause
"""What limits a point: its ceilings, which of them it is at, and what to try."""

from rpmabench.limits.judge import Judge, judges_of
from rpmabench.limits.judgement import Ceiling, Judgement, Limit, changed

__all__ = ["Ceiling", "Judge", "Judgement", "Limit", "changed", "judges_of"]
