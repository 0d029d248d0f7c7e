# SPDX-License-Identifier: BSD-3-Clause
"""The hosts' facts in words and in groups, as a published report discloses its set-up."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from rpmabench.model.facts import Lines, pcie_of
from rpmabench.model.measurement import About
from rpmabench.model.media import DEVICES, Memory
from rpmabench.report import units

MITIGATION = "mitigation."
FABRICS = {"ib": "InfiniBand", "roce": "RoCE", "iwarp": "iWARP"}
DOMAINS = {"cpu_cache": "eADR", "memory_controller": "ADR"}
LIBRARIES = ("librpma", "libibverbs", "librdmacm", "libpmem")


@dataclass
class Facts:
    """One host's facts. It notes which were put into words, so that the rest can be listed."""

    recorded: Mapping[str, str]
    worded: set[str] = field(default_factory=set)

    def say(self, key: str, form: str = "{}") -> str:
        """Empty if the host did not tell."""
        self.worded.add(key)
        return form.format(self.recorded[key]) if self.recorded.get(key) else ""

    def choose(self, key: str, words: Mapping[str, str]) -> str:
        return words.get(self.say(key), self.say(key))

    def gib(self, key: str, unit_bytes: int = 1) -> str:
        value = self.say(key)
        if not value.isdecimal():
            return value
        return f"{units.digits(int(value) * unit_bytes / (1 << 30))} GiB"


class Row(NamedTuple):
    name: str
    # For each host.
    values: list[str]


class SetUp(NamedTuple):
    hosts: list[str]
    groups: dict[str, list[Row]]
    # The facts that the groups leave out, by their keys.
    rest: list[Row]


def joined(*parts: str, joint: str = ", ") -> str:
    return joint.join(filter(None, parts))


def turbo(facts: Facts) -> str:
    by_intel = facts.choose("turbo_disabled", {"0": "on", "1": "off"})
    return facts.choose("turbo_boost", {"0": "off", "1": "on"}) or by_intel


def mitigations(facts: Facts) -> str:
    """The kernel's own words for each are among the rest."""
    states = [value for key, value in facts.recorded.items() if key.startswith(MITIGATION)]
    names = {"Mitigation": "mitigated", "Vulnerable": "open", "Not affected": "not affected"}
    counts = {name: sum(start in state for state in states) for start, name in names.items()}
    return joined(*(f"{count} {name}" for name, count in counts.items() if count))


def name_of(kind: Memory) -> str:
    name = kind.record.title.removeprefix("a ")
    return name[0].upper() + name[1:]


def device(kind: Memory) -> Callable[[Facts], str]:
    def words(facts: Facts) -> str:
        size = facts.gib(f"{kind}.size_bytes")
        return joined(
            facts.say(f"{kind}.model"),
            facts.say(f"{kind}.file_system"),
            facts.say(f"{kind}.write_cache", "cache: {}").replace("_", " "),
            facts.choose(f"{kind}.fua", {"1": "FUA", "0": "no FUA"}),
            f"{size} free" if size and kind.record.is_folder else size,
            facts.say(f"{kind}.interleaved_dimms", "modules: {}"),
            facts.choose(f"{kind}.persistence_domain", DOMAINS),
            facts.choose(f"{kind}.volatile", {"yes": "volatile", "no": ""}),
            facts.say(f"{kind}.numa_node", "NUMA node {}"),
        )

    return words


def memory_cache(facts: Facts) -> str:
    size = facts.gib("memory_side_cache_bytes")
    return size and f"{size}, so what is called DRAM is slower memory behind it, as in Memory Mode"


def modules(facts: Facts) -> str:
    """Their parameters are among the rest."""
    names = dict.fromkeys(key.split(".")[1] for key in facts.recorded if key.startswith("module."))
    builds = (
        joined(
            name,
            facts.say(f"module.{name}.version"),
            facts.say(f"module.{name}.build", "(build {})"),
            joint=" ",
        )
        for name in names
    )
    return joined(*builds)


def pcie(facts: Facts) -> str:
    if pcie_of(Lines(facts.recorded)) is None:
        return ""

    def link(prefix: str) -> str:
        speed, width = f"pcie.{prefix}speed_gt_s", f"pcie.{prefix}width"
        return joined(facts.say(speed, "{} GT/s"), facts.say(width, "x{}"), joint=" ")

    now, possible, narrowest = link(""), link("max_"), link("narrowest_")
    return joined(
        now,
        f"the card can do {possible}" if possible not in ("", now) else "",
        f"a bridge above it has {narrowest}" if narrowest not in ("", now) else "",
        facts.say("pcie.max_payload_bytes", "payloads of {} B"),
        facts.say("pcie.max_read_request_bytes", "read requests of {} B"),
    )


def link(facts: Facts) -> str:
    fabric, gid_type = facts.choose("transport", FABRICS), facts.say("gid_type")
    speed_mbit_s, rate = facts.say("link_speed_mbit_s"), facts.say("link_rate")
    return joined(
        gid_type if fabric and fabric in gid_type else fabric,
        f"{int(speed_mbit_s) / 1000:g} Gb/s" if speed_mbit_s.isdecimal() else rate,
        facts.say("mtu", "MTU {}"),
        facts.say("rdma_mtu", "RDMA MTU {}"),
    )


GROUPS: dict[str, dict[str, Callable[[Facts], str]]] = {
    "Platform": {
        "Server": lambda f: joined(f.say("vendor"), f.say("platform"), joint=" "),
        "BIOS": lambda f: joined(f.say("bios"), f.say("bios_date", "of {}"), joint=" "),
        "CPU": lambda f: joined(
            f.say("cpu"),
            f.say("cores_per_socket", "cores in a socket: {}"),
            f.say("numa_nodes", "NUMA nodes: {}"),
            f.say("microcode", "microcode {}"),
            joint="; ",
        ),
    },
    "CPU settings": {
        "Hyper-threading": lambda f: f.choose("hyper_threading", {"notsupported": "none"}),
        "Turbo": turbo,
        "C-states": lambda f: f.say("c_states"),
        "Power policy": lambda f: joined(
            f.say("governor", "governor {}"), f.say("energy_perf_bias", "energy bias {}")
        ),
        "CPU vulnerabilities": mitigations,
        "DDIO": lambda f: f.say("ddio"),
    },
    "Memory": {
        "DRAM": lambda f: joined(f.gib("dram_kib", 1024), f.say("modules.dram"), joint="; "),
        "Memory-side cache": memory_cache,
        "PMem modules": lambda f: f.say("modules.pmem"),
        **{name_of(kind): device(kind) for kind in DEVICES},
    },
    "Network": {
        "NIC": lambda f: joined(
            f.say("nic"), f.say("driver", "driver {}"), f.say("firmware", "firmware {}")
        ),
        "Driver's modules": modules,
        "Link": link,
        "PCIe": pcie,
        "Reads in flight": lambda f: joined(
            f.say("max_qp_init_rd_atom", "a connection sends {}"),
            f.say("max_qp_rd_atom", "serves {}"),
        ),
        "Priorities with flow control": lambda f: f.say("pfc"),
    },
    "Software": {
        "System": lambda f: joined(f.say("os"), f.say("kernel", "Linux {}")),
        "Tools": lambda f: joined(
            f.say("rpmabench", "rpmabench {}"),
            f.say("fio").replace("fio-", "fio "),
            f.say("perftest", "perftest {}"),
        ),
        "Libraries": lambda f: joined(*(f.say(name, name + " {}") for name in LIBRARIES)),
    },
}


def rows_of(values_by_name: Mapping[str, list[str]]) -> list[Row]:
    return [Row(name, values) for name, values in values_by_name.items() if any(values)]


def declared(about: About) -> dict[str, list[str]]:
    """What only the BIOS knows."""
    settings = {host.name: dict(host.bios) for host in about.pair.hosts} if about.pair else {}
    for target in about.pair.targets if about.pair else ():
        settings[target.name]["DDIO"] = target.ddio.declared or ""
    names = [name for own in settings.values() for name in own]
    return {name: [settings.get(host, {}).get(name, "") for host in about.hosts] for name in names}


def of_run(about: About) -> SetUp:
    hosts = {name: Facts(facts.recorded) for name, facts in about.hosts.items()}
    groups = {
        title: rows_of({name: list(map(words, hosts.values())) for name, words in rows.items()})
        for title, rows in GROUPS.items()
    }
    groups["Declared in the pair file, and not checked"] = rows_of(declared(about))
    rest = {
        key: [other.recorded.get(key, "") for other in hosts.values()]
        for facts in hosts.values()
        for key in sorted(facts.recorded.keys() - facts.worded)
    }
    return SetUp(list(hosts), {name: rows for name, rows in groups.items() if rows}, rows_of(rest))
