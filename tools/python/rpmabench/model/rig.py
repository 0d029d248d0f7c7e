# SPDX-License-Identifier: BSD-3-Clause
"""A pair together with its hosts' facts: all that a driver knows of where a point will run."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from rpmabench.model.facts import HostFacts
from rpmabench.model.pair import DdioRule, Host, Pair, Target

OWN_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
MOST_TOKEN = (1 << 63) - 1


def new_token() -> int:
    return 1 + secrets.randbelow(MOST_TOKEN)


@dataclass(frozen=True)
class Rig:
    pair: Pair
    facts: Mapping[str, HostFacts]
    # The suite reproduces a published study, so its tools run as they did there.
    as_published: bool = False
    # The engines' option of that name, by which this run's clients and servers know each other.
    token: int = field(default_factory=new_token)

    @property
    def emulated(self) -> bool:
        return self.pair.virtual or any(host.link.is_software for host in self.facts.values())

    def with_first_targets(self, count: int) -> "Rig":
        return replace(self, pair=replace(self.pair, targets=self.pair.targets[:count]))

    def of(self, host: Host) -> HostFacts:
        return self.facts[host.name]

    def machine_of(self, host: Host) -> str:
        """Hosts that share a kernel are one machine, whatever their names and roles."""
        return self.of(host).boot_id or host.name

    def goes_down_with(self, target: Target, needed: Sequence[Host]) -> str:
        """Why the target's power must not be cut while these hosts are needed. Empty if it may."""
        machines = {"this machine": OWN_BOOT_ID.read_text().strip()}
        machines |= {f"the {host.name}": self.machine_of(host) for host in needed if host != target}
        for name, machine in machines.items():
            if machine == self.machine_of(target):
                return f"to cut the {target.name}'s power would also cut {name}"
        return ""

    def numa_node(self, host: Host) -> int | None:
        """Where a side's threads and buffers are pinned: as the pair file says, or at the NIC."""
        if not self.of(host).software.has_numactl:
            return None
        if host.numa_node is not None:
            return host.numa_node
        nic = self.of(host).link.numa_node
        return nic if nic is not None and self.of(host).can_pin_to(nic) else None

    def ddio_device(self, target: Target) -> str:
        """The device whose root port we may switch, if any."""
        return self.of(target).link.device if target.ddio is DdioRule.SWITCH else ""
