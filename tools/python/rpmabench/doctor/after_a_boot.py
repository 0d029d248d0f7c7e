# SPDX-License-Identifier: BSD-3-Clause
"""What hosts that have just booted still lack."""

from rpmabench.doctor import examine
from rpmabench.hosts.survey import Survey
from rpmabench.model.pair import Pair


def obstacles(pair: Pair, hosts: Survey) -> list[str]:
    fatal = examine.obstacles(examine.examine(pair, hosts))
    return [f"{examine.in_words(host, found)}\n    fix: {found.fix}" for host, found in fatal]
