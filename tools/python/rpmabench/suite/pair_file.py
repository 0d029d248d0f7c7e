# SPDX-License-Identifier: BSD-3-Clause
"""Reads a pair file, or describes the virtual pair."""

import ipaddress
import os
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rpmabench.drivers import driver_of
from rpmabench.model.finding import OVERRIDABLE, Check
from rpmabench.model.media import DEVICES, Memory
from rpmabench.model.pair import EXEC, LOCAL, DdioRule, Hooks, Host, Pair, Target
from rpmabench.model.plan import own_command
from rpmabench.model.point import MAX_TARGETS
from rpmabench.model.setting import read_flag
from rpmabench.model.suite import Suite
from rpmabench.suite import old_config
from rpmabench.util import inputs, user_files
from rpmabench.util.inputs import InputError

VIRTUAL = "virtual"
HOOK_KEYS = ["before_point", "after_point"]
HOST_KEYS = ["ssh", "exec", "address", "rpmabench", "numa_node", "bios"]
TARGET_KEYS = [*HOST_KEYS, *DEVICES, *HOOK_KEYS, "max_size", "memory_node", "ddio", "eadr"]
TARGET_KEYS += ["power_cycle"]
PAIR_KEYS = ["label", "ssh_config", *HOOK_KEYS, "tos", "ignore", "target", "initiator"]
# Pair files that were saved for 0.2 may ignore a check by its name of then.
RENAMED_CHECKS = {"perftest": Check.PROGRAMS}
MAX_INITIATORS = 16
MAX_BIOS_SETTINGS = 100
# tools/lab/lab.sh gives its guests these names and addresses.
LAB_TARGETS = {"target": "192.0.2.1", "target2": "192.0.2.4", "target3": "192.0.2.5"}
LAB_MEMORY = {Memory.DEVDAX: "/dev/dax0.0", Memory.FSDAX: "/mnt/pmem", Memory.DISK: "/mnt/disk"}
LAB_INITIATORS = {"initiator": "192.0.2.2", "initiator2": "192.0.2.3"}


@dataclass(frozen=True)
class Table:
    """A table of the file, with the words that lead a message to its keys."""

    items: dict[str, Any]
    prefix: str

    def text(self, key: str) -> str:
        return inputs.text(self.items.get(key, ""), self.prefix + key)

    def whole(self, key: str, most: int) -> int | None:
        if key not in self.items:
            return None
        return inputs.whole(self.items[key], self.prefix + key, 0, most)

    def flag(self, key: str) -> bool:
        return read_flag(self.items.get(key, False), self.prefix + key)

    def bios(self) -> dict[str, str]:
        where = f"{self.prefix}bios"
        settings = user_files.table(self.items.get("bios", {}), where)
        if len(settings) > MAX_BIOS_SETTINGS:
            raise InputError(f"{where}: is over the limit of {MAX_BIOS_SETTINGS} settings")
        words = {True: "on", False: "off"}
        return {
            name: words[value] if isinstance(value, bool) else inputs.text(value, f"{where}.{name}")
            for name, value in settings.items()
        }

    def hooks(self) -> Hooks:
        return Hooks(self.text("before_point"), self.text("after_point"))


def numbered(role: str, number: int) -> str:
    return f"{role}{number}" if number > 1 else role


def host_tables(
    items: list[object], role: str, most: int, keys: list[str], path: Path
) -> Iterator[tuple[str, Table]]:
    if not 1 <= len(items) <= most:
        raise InputError(f"{path}: needs 1 to {most} {role}s")
    for number, item in enumerate(items, 1):
        name = numbered(role, number)
        yield name, Table(user_files.table(item, f"{path}: {name}", keys), f"{path}: {name}.")


def read_way(table: Table) -> tuple[str, str]:
    """A host's ssh and exec."""
    ssh, command = table.text("ssh").strip(), table.text("exec").strip()
    if "exec" in table.items:
        if "ssh" in table.items or len(command.splitlines()) != 1:
            raise InputError(
                f'{table.prefix}exec: give one line, such as "kubectl exec -i pod --", and no ssh'
            )
        return EXEC, command
    if len(ssh.split()) != 1 or ssh.startswith("-") or ssh == EXEC:
        raise InputError(
            f'{table.prefix}ssh: give one ssh destination, such as "me@host", or "local"'
        )
    return LOCAL if ssh.lower() == LOCAL else ssh, ""


def read_host(name: str, table: Table, needs_address: bool) -> Host:
    (ssh, command), address = read_way(table), table.text("address").strip()
    if address or needs_address:
        try:
            address = str(ipaddress.ip_address(address))
        except ValueError:
            raise InputError(
                f"{table.prefix}address: '{address}' is not an IP address; "
                "give the host's address on the RDMA link"
            ) from None
    return Host(
        name=name,
        ssh=ssh,
        exec=command,
        address=address,
        rpmabench=table.text("rpmabench"),
        numa_node=table.whole("numa_node", 1023),
        bios=table.bios(),
    )


def read_target(name: str, table: Table, needs_link: bool) -> Target:
    host = read_host(name, table, needs_address=needs_link)
    memory: dict[Memory, str] = {kind: table.text(kind) for kind in DEVICES if kind in table.items}
    for kind, path in memory.items():
        if not path.startswith("/") or "\n" in path:
            raise InputError(f"{table.prefix}{kind}: '{path}' must be an absolute path")
    ddio = inputs.choose(table.items.get("ddio", DdioRule.UNKNOWN), DdioRule, f"{table.prefix}ddio")
    size = table.items.get("max_size")
    return Target(
        **vars(host),
        memory=memory,
        max_size_bytes=0 if size is None else inputs.size_bytes(size, f"{table.prefix}max_size"),
        memory_node=table.whole("memory_node", 1023),
        ddio=DdioRule(ddio),
        declares_eadr=table.flag("eadr"),
        power_cycle=table.text("power_cycle"),
        hooks=table.hooks(),
    )


def read_targets(items: list[object], path: Path, needs_link: bool) -> tuple[Target, ...]:
    tables = host_tables(items, "target", MAX_TARGETS, TARGET_KEYS, path)
    targets = tuple(read_target(name, table, needs_link) for name, table in tables)
    if len({target.address for target in targets}) < len(targets):
        raise InputError(f"{path}: two targets have one address; give each its own")
    return targets


def read_initiators(items: list[object], path: Path) -> tuple[Host, ...]:
    tables = host_tables(items, "initiator", MAX_INITIATORS, HOST_KEYS, path)
    return tuple(read_host(name, table, needs_address=False) for name, table in tables)


def read_ssh_config(top: Table, path: Path) -> str:
    if "ssh_config" not in top.items:
        return ""
    config = path.parent / Path(top.text("ssh_config")).expanduser()
    if not config.exists():
        raise InputError(f"{path}: ssh_config: there is no file {config}")
    return str(config.resolve())


def read_ignored(names: object, where: str) -> tuple[str, ...]:
    given = (RENAMED_CHECKS.get(str(name).lower(), name) for name in user_files.as_list(names))
    return tuple(inputs.choose(name, OVERRIDABLE, where) for name in given)


def read(path: Path, needs_link: bool = True) -> Pair:
    """Without needs_link, a target with no address is enough."""
    old_config.refuse(path)
    top = Table(user_files.read_toml(path, PAIR_KEYS), f"{path}: ")
    initiators = user_files.as_list(top.items.get("initiator", {}))
    is_alone = not needs_link and "initiator" not in top.items
    return Pair(
        label=top.text("label") or path.stem,
        targets=read_targets(user_files.as_list(top.items.get("target", {})), path, needs_link),
        initiators=() if is_alone else read_initiators(initiators, path),
        ssh_config=read_ssh_config(top, path),
        hooks=top.hooks(),
        tos=top.whole("tos", 255),
        ignore=read_ignored(top.items.get("ignore", []), f"{path}: ignore"),
    )


def lab_folder() -> Path:
    """It has a file for each feature of the lab, while that is up."""
    return Path(os.environ["RPMABENCH_LAB_DIR"])


def virtual(wanted_targets: int = 1) -> Pair:
    """A lab that is up has the targets that it has. One that is not will get those wanted."""
    lab, command = lab_folder(), own_command()
    target_count = min(wanted_targets, len(LAB_TARGETS))
    if lab.exists():
        target_count = int((lab / "targets").read_text()) if (lab / "targets").exists() else 1
    initiator_count = 2 if (lab / "two-initiators").exists() else 1
    targets = tuple(
        Target(
            name=name,
            ssh=name,
            address=address,
            rpmabench=command,
            memory=LAB_MEMORY,
            max_size_bytes=384 << 20,
            power_cycle=f"{shlex.quote(command)} lab cut {name} && {shlex.quote(command)} lab up",
        )
        for name, address in list(LAB_TARGETS.items())[:target_count]
    )
    initiators = tuple(
        Host(name=name, ssh=name, address=address, rpmabench=command)
        for name, address in list(LAB_INITIATORS.items())[:initiator_count]
    )
    return Pair(
        label="virtual pair",
        targets=targets,
        initiators=initiators,
        ssh_config=str(lab / "ssh_config"),
        virtual=True,
    )


def lab_features(pair: Pair) -> list[str]:
    """What a lab must be booted with, to be this pair."""
    return [f"targets={len(pair.targets)}"] if len(pair.targets) > 1 else []


def uses_the_link(suite: Suite) -> bool:
    return any(driver_of(point).needs_link for point in suite.points.values())


def load(name: str, wanted_targets: int = 1, needs_link: bool = True) -> Pair:
    if name == VIRTUAL:
        return virtual(wanted_targets)
    if name == LOCAL and not Path(name).is_file():
        if needs_link:
            raise InputError("--pair local is one host, and this needs two; name a pair file")
        return Pair(label="this host", targets=(Target(name="target", ssh=LOCAL),), initiators=())
    if not Path(name).is_file():
        raise InputError(f"--pair: there is no file {name}; name a pair file, or 'virtual'")
    return read(Path(name), needs_link)
