# SPDX-License-Identifier: BSD-3-Clause
"""RoCE is slow to recover from a lost packet, so it is meant for a priority with flow control."""

from rpmabench.model.facts import LinkFacts
from rpmabench.model.finding import Check, Finding, Level, judge

# A ToS is a DSCP and then two bits for congestion.
DSCP_SHIFT = 2
# A card that trusts the DSCP takes, by default, the top three bits of the ToS as the priority.
PRIORITY_SHIFT = 5
# The kernel's own priority for each value of the ToS's bits 3 and 4 (rt_tos2priority).
KERNEL_PRIORITIES = (0, 2, 6, 4)
USUAL_TOS = 106
SET_TOS = (
    f"set tos in the pair file to the network's lossless class, such as {USUAL_TOS} for priority 3"
)


def tos_in_use(link: LinkFacts, asked: int | None) -> int:
    return next(tos for tos in (link.forced_tos, asked, link.default_tos, 0) if tos is not None)


def priority_of(link: LinkFacts, tos: int) -> int | None:
    """A card goes by the DSCP only if it has a table for that. If not, RDMA CM picks: by the
    VLAN's map, or else 0."""
    if link.dscp_priorities:
        return link.dscp_priorities.get(tos >> DSCP_SHIFT)
    if link.vlan_priorities or link.dscp_priorities is not None:
        return link.vlan_priorities.get(KERNEL_PRIORITIES[(tos >> 3) & 3], 0)
    # NVIDIA's recipe, which forces a ToS, also has the card trust it.
    return None if link.forced_tos is None else tos >> PRIORITY_SHIFT


def remedy(link: LinkFacts, tos: int) -> str:
    """All steps that are left to give this ToS, or else the usual one, a lossless priority."""
    steps = []
    if not link.pfc:
        steps.append("turn PFC on at the switch, and: dcb pfc set dev PORT prio-pfc 3:on")
    lossless = link.pfc or (USUAL_TOS >> PRIORITY_SHIFT,)
    if tos >> PRIORITY_SHIFT not in lossless:
        priority = lossless[-1]
        tos = USUAL_TOS if priority == USUAL_TOS >> PRIORITY_SHIFT else priority << PRIORITY_SHIFT
        if link.forced_tos is None:
            steps.append(f"set tos = {tos} in the pair file")
        else:
            path = f"/sys/class/infiniband/{link.device}/tc/{link.port}/traffic_class"
            steps.append(f"echo {tos} >{path}")
    if priority_of(link, tos) not in lossless:
        entry = f"{tos >> DSCP_SHIFT}:{tos >> PRIORITY_SHIFT}"
        steps.append(f"dcb app replace dev PORT dscp-prio {entry}")
    return f"{'; '.join(steps)} (PORT is the card's own interface; the switch must agree)"


def finding(link: LinkFacts, asked: int | None) -> Finding:
    tos = tos_in_use(link, asked)
    text = f"ToS {tos}" if link.forced_tos is None else f"ToS {tos}, which the driver forces,"
    if link.pfc is None:
        text = f"ToS {tos}; priority flow control (PFC) cannot be read"
        fix = "install iproute2's dcb; of a virtual function, ask its host" if tos else SET_TOS
        # Software RDMA has no card whose priorities could be read.
        return judge(link.is_software and tos > 0, Level.WARNING, Check.LOSSLESS, text, fix)
    priority = priority_of(link, tos)
    text += " has no known priority" if priority is None else f" has priority {priority}"
    text += f"; priorities with flow control: {', '.join(map(str, link.pfc)) or 'none'}"
    return judge(priority in link.pfc, Level.WARNING, Check.LOSSLESS, text, remedy(link, tos))
