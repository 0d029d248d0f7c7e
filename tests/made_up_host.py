# SPDX-License-Identifier: BSD-3-Clause
"""A made-up /sys and /proc, laid out as in Linux, and the programs that would ask the kernel."""

import ipaddress
import os
import shlex

from product import rpmabench

ADDRESS = "192.0.2.1"
CPUS = {
    "cascade-lake": ("GenuineIntel", 6, 85),
    "sapphire-rapids": ("GenuineIntel", 6, 143),
    "epyc": ("AuthenticAMD", 25, 17),
}
ROOT_PORT = "sys/devices/pci0000:17/0000:17:00.0"


def gid(address):
    parsed = ipaddress.ip_address(address)
    number = int(parsed) | (0xFFFF << 32 if parsed.version == 4 else 0)
    return ":".join(f"{number >> shift & 0xFFFF:04x}" for shift in range(112, -1, -16))


class MadeUpHost:
    def __init__(self, root):
        self.root = root
        self.functions = 0
        self.cpu("cascade-lake")
        # The tree is ours, so a user who is not root needs no real sudo.
        self.program("sudo", 'shift; exec "$@"')
        for name in ("ip", "dcb", "ibv_devinfo", "lspci", "modprobe", "systemctl", "dmidecode"):
            self.program(name, "exit 1")
        self.program("modinfo", "exit 1")
        self.program("dmesg", "")
        self.program("systemd-detect-virt", "echo none; exit 1")

    def write(self, folder, **files):
        (self.root / folder).mkdir(parents=True, exist_ok=True)
        for name, value in files.items():
            (self.root / folder / name).write_text(f"{value}\n")

    def link(self, path, to):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / to).mkdir(parents=True, exist_ok=True)
        (self.root / path).symlink_to(self.root / to)

    def program(self, name, script, folder="bin"):
        self.write(folder, **{name: f"#!/bin/sh\n{script}"})
        (self.root / folder / name).chmod(0o755)

    def prints(self, name, text):
        self.program(name, f"printf '%s\\n' {shlex.quote(text)}")

    def node(self, number, cpus, gib):
        meminfo = f"Node {number} MemTotal: {gib << 20} kB"
        self.write(f"sys/devices/system/node/node{number}", cpulist=cpus, meminfo=meminfo)

    def cpu(self, name):
        vendor, family, model = CPUS[name]
        told = f"vendor_id\t: {vendor}\ncpu family\t: {family}\nmodel\t\t: {model}"
        self.write("proc", cpuinfo=f"processor\t: 0\n{told}\nmodel name\t: Made-up {name}\n")
        # The real lscpu reads this tree.
        self.write("sys/devices/system/cpu", possible=0, present=0, online=0, kernel_max=63)
        masks = {"thread_siblings": 1, "core_siblings": 1}
        self.write("sys/devices/system/cpu/cpu0/topology", core_id=0, **masks)

    def root_port(self, first, second):
        """With these values in the registers at 0x180 and 0x184."""
        self.write(ROOT_PORT, vendor="0x8086", device="0x2030", **{"class": "0x060400"})
        self.link("sys/bus/pci/devices/0000:17:00.0", ROOT_PORT)
        registers = first.to_bytes(4, "little") + second.to_bytes(4, "little")
        (self.root / ROOT_PORT / "config").write_bytes(
            (bytes(0x180) + registers).ljust(4096, b"\0")
        )

    def pcie(self, folder, current, most=None):
        """Each is GT/s and lanes."""
        for kind, (speed, width) in {"current": current, "max": most or current}.items():
            files = {f"{kind}_link_speed": f"{speed:.1f} GT/s PCIe", f"{kind}_link_width": width}
            self.write(folder, **files)

    def device_control(self, function, value):
        """A configuration space whose only capability is PCI Express, at 0x60."""
        config = bytearray(4096)
        config[0:2], config[0x06], config[0x34], config[0x60] = b"\xb3\x15", 0x10, 0x60, 0x10
        config[0x68:0x6A] = value.to_bytes(2, "little")
        self.write(function, vendor="0x15b3", device="0x1017", **{"class": "0x020000"})
        (self.root / function / "config").write_bytes(config)
        self.link(f"sys/bus/pci/devices/{function.rpartition('/')[2]}", function)

    def card(self, name, driver, interfaces, layer="Ethernet", node_type="1: CA", under=ROOT_PORT):
        """One PCI function, with a port for each interface."""
        function = f"{under}/0000:18:00.{self.functions}"
        self.functions += 1
        device = f"{function}/infiniband/{name}"
        self.write(function, vendor="0x15b3", numa_node=0)
        self.write(device, node_type=node_type)
        self.link(f"{function}/driver", f"sys/bus/pci/drivers/{driver}")
        self.link(f"{device}/device", function)
        self.link(f"sys/class/infiniband/{name}", device)
        for number, interface in enumerate(interfaces):
            self.write(f"{function}/net/{interface}", dev_port=number, mtu=4200)
            self.link(f"sys/class/net/{interface}", f"{function}/net/{interface}")
            port = f"{device}/ports/{number + 1}"
            self.write(port, link_layer=layer, state="4: ACTIVE")
            self.write(f"{port}/gids", **{"0": gid(f"fe80::{self.functions}:{number + 1}")})
        return function

    def add_gids(self, device, interface, address, port=1):
        """RoCE adds an entry of each version for the link-local address, and for the given one."""
        folder = f"sys/class/infiniband/{device}/ports/{port}"
        index = len(list((self.root / folder).glob("gid_attrs/ndevs/*")))
        for value in ("fe80::1", address):
            for version in ("IB/RoCE v1", "RoCE v2"):
                self.write(f"{folder}/gids", **{str(index): gid(value)})
                self.write(f"{folder}/gid_attrs/ndevs", **{str(index): interface})
                self.write(f"{folder}/gid_attrs/types", **{str(index): version})
                index += 1

    def connectx(self):
        """With RoCE on ens1, which has the address. Returns its PCI function."""
        function = self.card("mlx5_0", "mlx5_core", ["ens1"])
        self.add_gids("mlx5_0", "ens1", ADDRESS)
        self.network("ens1")
        return function

    def stack(self, upper, *lower):
        self.write(f"sys/class/net/{upper}", mtu=4200)
        for name in lower:
            self.link(f"sys/class/net/{upper}/lower_{name}", f"sys/class/net/{name}")

    def network(self, interface, address=ADDRESS, route=""):
        owner = shlex.quote(f"7: {interface}    inet {address}/24 scope global {interface}")
        self.program("ip", f'case $2 in route) echo "{route}" ;; *) echo {owner} ;; esac')

    def command(self, *words, **options):
        path = f"{self.root}/bin:{os.environ['PATH']}"
        environment = os.environ | {"RPMABENCH_SYSROOT": str(self.root), "PATH": path}
        return rpmabench("host", *words, env=environment, **options)

    def facts(self, **given):
        given = {"role": "target", "address": ADDRESS} | given
        done = self.command("facts", *(f"{key}={value}" for key, value in given.items()))
        assert done.stderr == ""
        lines = [line.split("\t", 1) for line in done.stdout.splitlines()]
        assert len(dict(lines)) == len(lines)
        return dict(lines)
