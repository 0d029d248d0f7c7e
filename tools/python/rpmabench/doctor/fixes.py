# SPDX-License-Identifier: BSD-3-Clause
"""Commands that mend a host. Each suits its package manager, and lasts past a reboot."""

import shlex
from pathlib import PurePosixPath

from rpmabench.drivers import DRIVERS
from rpmabench.model.facts import Fabric, HostFacts, PackageManager, Problem
from rpmabench.model.media import Memory

DEPLOY = "rpmabench deploy --pair FILE"


def manager_of(host: HostFacts) -> PackageManager:
    return host.software.package_manager or PackageManager.APT


def install(host: HostFacts, packages: str) -> str:
    return f"{manager_of(host).words} {packages}"


def rdma_device(host: HostFacts) -> str:
    providers = "ibverbs-providers" if manager_of(host) is PackageManager.APT else "libibverbs"
    return f"rdma link; load the card's driver, and {install(host, f'rdma-core {providers}')}"


def link_up(host: HostFacts) -> str:
    name = host.link.interface
    kept = {
        PackageManager.APT: f"'auto {name}' in /etc/network/interfaces, or its entry in netplan",
        PackageManager.DNF: f"nmcli connection modify {name} connection.autoconnect yes",
        PackageManager.ZYPPER: f"STARTMODE=auto in /etc/sysconfig/network/ifcfg-{name}",
    }
    return f"check the cable; ip link set {name} up; for each boot: {kept[manager_of(host)]}"


def mtu(host: HostFacts, size: int) -> str:
    name = host.link.interface
    kept = {
        PackageManager.APT: f"'mtu {size}' in /etc/network/interfaces, or 'mtu: {size}' in netplan",
        PackageManager.DNF: f"nmcli connection modify {name} 802-3-ethernet.mtu {size}",
        PackageManager.ZYPPER: f"MTU={size} in /etc/sysconfig/network/ifcfg-{name}",
    }
    return f"ip link set {name} mtu {size}; for each boot: {kept[manager_of(host)]}"


def roce_version_2(host: HostFacts) -> str:
    folder = f"/sys/kernel/config/rdma_cm/{host.link.device}"
    lines = f"d {folder}\\nw {folder}/ports/{host.link.port}/default_roce_mode - - - - RoCE v2\\n"
    return f"printf '{lines}' >/etc/tmpfiles.d/roce.conf; systemd-tmpfiles --create roce.conf"


def memlock(host: HostFacts) -> str:
    if host.is_root:
        return "root is limited only in a container; start that with --ulimit memlock=-1"
    return "echo '* - memlock unlimited' >/etc/security/limits.d/rdma.conf, and log in again"


def read_firmware(host: HostFacts) -> str:
    """For the first thing that keeps a ConnectX's order of writes from being known."""
    link, tool = host.link, host.link.firmware_tool
    if link.fabric is Fabric.INFINIBAND and link.forces_relaxed_ordering is not None:
        return "only the subnet manager knows of adaptive routing: ask it, and run rpmabench verify"
    if link.firmware_answers:
        return "this firmware does not list both settings: update it, or run rpmabench verify"
    if not tool:
        return install(host, "mstflint")
    if host.is_locked_down:
        return "under Secure Boot's lockdown, load a signed mstflint_access, or turn that off"
    if not host.is_privileged:
        rule = f"USER ALL=(root) NOPASSWD: {tool}, {tool.removesuffix('config')}reg"
        return f"echo {shlex.quote(rule)} >/etc/sudoers.d/rpmabench"
    return f"'{tool} -d CARD query' fails, and says why; a guest cannot ask its host's card"


def governor(host: HostFacts) -> str:
    return f"{install(host, 'tuned')}; tuned-adm profile latency-performance"


def open_udp_port(host: HostFacts, port: int) -> str:
    if host.firewall == "firewalld":
        return f"firewall-cmd --permanent --add-port={port}/udp; firewall-cmd --reload"
    if host.firewall == "ufw":
        return f"ufw allow {port}/udp"
    return f"allow UDP port {port} in the saved rules of {host.firewall}"


def programs(host: HostFacts, names: list[str]) -> str:
    packages = {
        driver.package or name for driver in DRIVERS for name in driver.programs if name in names
    }
    return install(host, " ".join(sorted(packages)))


def fio_engines(host: HostFacts, names: list[str]) -> str:
    if manager_of(host) is PackageManager.DNF and not host.software.fio_is_private:
        return install(host, " ".join(f"fio-engine-{name}" for name in names))
    return f"install the development packages of libaio and libpmem; {DEPLOY}"


def memory(kind: Memory, path: str, problem: Problem) -> str:
    quoted, name = shlex.quote(path), PurePosixPath(path).name
    if problem is Problem.HOLDS_POOL:
        return f"name another {kind}; if the data may go, give --ignore {kind}"
    if problem is Problem.SYSTEM_RAM:
        return f"daxctl reconfigure-device --mode=devdax --force {shlex.quote(name)}"
    return kind.record.setting_up.format(path=quoted, name=shlex.quote(name))
