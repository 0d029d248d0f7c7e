# SPDX-License-Identifier: BSD-3-Clause
"""The NUMA node of a region in the target's RAM: by its number, or by its tier."""

from rpmabench.drivers.base import Unavailable
from rpmabench.model.media import Memory, is_ram
from rpmabench.model.pair import Target
from rpmabench.model.point import Point
from rpmabench.model.rig import Rig
from rpmabench.model.terms import Tier


def complete(point: Point) -> Point:
    """Only RAM can be placed, and a node's number goes before a tier."""
    if not point.memory.record.is_ram:
        return point.without(Point.memory_node).without(Point.tier)
    return point if point.memory_node is None else point.without(Point.tier)


def local_node(rig: Rig, target: Target) -> int:
    node, with_cpus = rig.numa_node(target), list(rig.of(target).socket_of_node)
    if node is not None:
        return node
    if len(with_cpus) != 1:
        raise Unavailable(
            f"the {target.name}'s threads are pinned to no node; install numactl there, or give "
            "it a numa_node in the pair file"
        )
    return with_cpus[0]


def other_sockets_node(rig: Rig, target: Target) -> int:
    """One socket can have several nodes."""
    sockets = rig.of(target).socket_of_node
    if len(set(sockets.values())) < 2:
        raise Unavailable(f"the {target.name} has no other socket")
    own = sockets.get(local_node(rig, target))
    return min(node for node, socket in sockets.items() if socket != own)


def node_without_cpu(rig: Rig, target: Target) -> int:
    """Of several, the pair file can choose one."""
    if not (nodes := rig.of(target).nodes_without_cpu):
        raise Unavailable(f"the {target.name} has no node without CPUs, such as CXL memory")
    return next((node for node in nodes if node == target.memory_node), nodes[0])


FINDERS = {
    Tier.LOCAL: local_node,
    Tier.OTHER_SOCKET: other_sockets_node,
    Tier.NO_CPU: node_without_cpu,
}


def region_node(point: Point, rig: Rig, target: Target) -> int | None:
    """None leaves the region with the server's threads."""
    if point.tier:
        return FINDERS[point.tier](rig, target)
    return target.memory_node if point.memory_node is None else point.memory_node


def server_options(point: Point, rig: Rig, target: Target, kind: Memory | None) -> dict[str, int]:
    node = region_node(point, rig, target) if is_ram(kind) else None
    if node is None:
        return {}
    if point.fio:
        raise Unavailable("another fio's engines cannot put a region on a node; remove memory_node")
    return {"memory_node": node}
