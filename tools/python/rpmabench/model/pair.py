# SPDX-License-Identifier: BSD-3-Clause
"""A pair: its targets and initiators, and how to reach them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from rpmabench.model import fingerprint
from rpmabench.model.media import DAX, Memory
from rpmabench.model.terms import Ddio
from rpmabench.util.document import Node

LOCAL = "local"
# In the place of an ssh destination, for a host that a command of the user's reaches.
EXEC = "exec"
REGION_FILE = "rpmabench.region"


class DdioRule(StrEnum):
    """What the pair file says of DDIO."""

    UNKNOWN = "unknown"
    ON = "on"
    OFF = "off"
    SWITCH = "switch"

    @property
    def declared(self) -> Ddio | None:
        return {DdioRule.ON: Ddio.ON, DdioRule.OFF: Ddio.OFF}.get(self)


@dataclass(frozen=True)
class Hooks:
    """Shell commands that run around each point. A result has only their fingerprints."""

    before_point: str = ""
    after_point: str = ""

    def fingerprints(self) -> dict[str, str]:
        return {name: fingerprint.of(command) for name, command in vars(self).items()}


@dataclass(frozen=True, kw_only=True)
class Host:
    name: str
    ssh: str
    # Such as "kubectl exec -i pod --". It may hold a secret, and is never stored.
    exec: str = ""
    address: str = ""
    rpmabench: str = ""
    numa_node: int | None = None
    # Settings that only the BIOS knows, as the user declares them.
    bios: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Target(Host):
    memory: Mapping[Memory, str] = field(default_factory=dict)
    max_size_bytes: int = 0
    # The NUMA node for a region of DRAM, which may be CXL memory with no CPU.
    memory_node: int | None = None
    ddio: DdioRule = DdioRule.UNKNOWN
    # The user declares that its CPU's caches outlive a power cut.
    declares_eadr: bool = False
    # It is no part of a measurement, and is never stored.
    power_cycle: str = ""
    hooks: Hooks = Hooks()

    def path_of(self, kind: Memory) -> str:
        """The device or file that a point writes to; empty for DRAM."""
        path = self.memory.get(kind, "")
        return f"{path.rstrip('/')}/{REGION_FILE}" if path and kind.record.is_folder else path


@dataclass(frozen=True, kw_only=True)
class Pair:
    label: str
    targets: tuple[Target, ...]
    # There may be none, if no point uses the link.
    initiators: tuple[Host, ...]
    ssh_config: str = ""
    hooks: Hooks = Hooks()
    tos: int | None = None
    # The checks of doctor whose fatal findings the user overrides.
    ignore: tuple[str, ...] = ()
    virtual: bool = False
    # The command line lets a point's fault run a target's power_cycle. No file can say so.
    may_cut_power: bool = False

    @property
    def target(self) -> Target:
        return self.targets[0]

    @property
    def initiator(self) -> Host:
        return self.initiators[0]

    @property
    def hosts(self) -> tuple[Host, ...]:
        return (*self.targets, *self.initiators)

    @property
    def has_pmem(self) -> bool:
        return any(kind in self.target.memory for kind in DAX)

    def to_json(self) -> dict[str, object]:
        """Format 1 knew one target, and has its fields at the top."""
        hosts = {host.name: host_to_json(host) for host in self.hosts}
        for target in self.targets[1:]:
            hosts[target.name] |= target_to_json(target)
        document = {"label": self.label, "hosts": hosts, **target_to_json(self.target)}
        document |= {
            "ssh_config": self.ssh_config,
            **self.hooks.fingerprints(),
            "virtual": self.virtual,
        }
        return document | {"tos": self.tos}

    @staticmethod
    def from_json(stored: Node) -> "Pair":
        hosts = stored.get("hosts", {})
        targets = [target_from_json("target", hosts.get("target", {}), stored)]
        initiators = []
        for name, host in hosts.items():
            if "memory" in host:
                targets.append(target_from_json(name, host, host))
            elif name != "target":
                initiators.append(host_from_json(name, host))
        return Pair(
            label=stored.get("label", "").text(),
            targets=tuple(targets),
            initiators=tuple(initiators),
            ssh_config=stored.get("ssh_config", "").text(),
            hooks=hooks_from_json(stored),
            tos=stored["tos"].whole() if "tos" in stored else None,
            virtual=stored.get("virtual", False).flag(),
        )


def host_to_json(host: Host) -> dict[str, object]:
    return {
        "ssh": host.ssh,
        "address": host.address,
        "rpmabench": host.rpmabench,
        "numa_node": host.numa_node,
        "bios": dict(host.bios),
    }


def target_to_json(target: Target) -> dict[str, object]:
    return {
        "memory": dict(target.memory),
        "max_size_bytes": target.max_size_bytes,
        "memory_node": target.memory_node,
        "ddio": target.ddio,
        "eadr": target.declares_eadr,
        "target_hooks": target.hooks.fingerprints(),
    }


def hooks_from_json(stored: Node) -> Hooks:
    return Hooks(stored.get("before_point", "").text(), stored.get("after_point", "").text())


def host_from_json(name: str, stored: Node) -> Host:
    return Host(
        name=name,
        ssh=stored.get("ssh", "").text(),
        address=stored.get("address", "").text(),
        rpmabench=stored.get("rpmabench", "").text(),
        numa_node=stored["numa_node"].whole() if "numa_node" in stored else None,
        bios=stored.get("bios", {}).texts(),
    )


def target_from_json(name: str, host: Node, own: Node) -> Target:
    memory = own.get("memory", {})
    return Target(
        **vars(host_from_json(name, host)),
        memory={Node(kind, memory.place).member(Memory): p.text() for kind, p in memory.items()},
        max_size_bytes=own.get("max_size_bytes", 0).whole(),
        memory_node=own["memory_node"].whole() if "memory_node" in own else None,
        ddio=own.get("ddio", DdioRule.UNKNOWN).member(DdioRule),
        declares_eadr=own.get("eadr", False).flag(),
        hooks=hooks_from_json(own.get("target_hooks", {})),
    )
