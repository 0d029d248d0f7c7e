"""A pair on this machine, with made-up facts and stand-ins for the tools. All else is real.

A stand-in server is ready at once. A stand-in client prints what the real tool once printed.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

from product import FORMAT_1, RPMABENCH, TEST_PROGRAMS, rpmabench
from rpmabench import drivers
from rpmabench.model.plan import PROTOCOL

VERSION = rpmabench("--version").stdout.split()[1]
FACTS = {
    "rpmabench": VERSION,
    "protocol": str(PROTOCOL),
    "engines_ok": "yes",
    "fio": "fio-3.33",
    "libibverbs": "1.14.44.0",
    "cpu": "Xeon Gold 6252",
    "cpu_vendor": "intel",
    "cores_per_socket": "24",
    "uid": "0",
    "privileged": "yes",
    "interface": "eth9",
    "local_address": "127.0.0.1",
    "device": "mlx5_9",
    "port": "1",
    "transport": "roce",
    "link_state": "4: ACTIVE",
    "link_rate": "100 Gb/sec (4X EDR)",
    "driver": "mlx5",
    "write_ordering": "per_region",
    "adaptive_routing": "off",
    "hypervisor": "none",
    "virtual_machine": "no",
    "ddio": "unknown",
    "ddio_tph": "off",
    **{f"has.{program}": "yes" for program in drivers.PROGRAMS},
    "on_demand_paging": "yes",
    "devdax.persistence_domain": "memory_controller",
    "fsdax.persistence_domain": "memory_controller",
    "devdax.bus": "nfit",
    "fsdax.bus": "nfit",
}


def real_output(pattern, file="client.out"):
    return next(FORMAT_1.glob(f"result/points/{pattern}/1/{file}"))


WRITES = real_output("apm-pmem-randwrite-4k-1x1-sync-*")
# More marks than any test's server has jobs.
SERVING = "yes @ready | head -n 256 >&2"
FIO = f"""case $* in
*server*.fio*) {SERVING} ;;
*) cat {WRITES} ;;
esac"""


def on_the_nic(nic):
    settings = " ".join(f"NIC_{key.upper()}={value}" for key, value in nic.items())
    return f"LD_PRELOAD={TEST_PROGRAMS}/libnic.so:$LD_PRELOAD {settings}"


def write_facts(machine, facts):
    """Each folder is a machine of its own."""
    known = FACTS | {"boot_id": str(machine)} | facts
    (machine / "facts").write_text("".join(f"{k}\t{v}\n" for k, v in known.items() if v))


class StandInPair:
    def __init__(self, folder, target="", top="", **facts):
        self.folder = Path(folder)
        self.file = self.folder / "pair.toml"
        self.out = self.folder / "out"
        (self.folder / "bin").mkdir()
        self.tool("fio", FIO)
        self.set_facts(**facts)
        (self.folder / "environment").touch()
        self.write_launcher(self.folder)
        self.write(target, top)

    def write_launcher(self, machine):
        self.script(
            machine / "launcher",
            f'if [ "$2" = facts ]; then exec cat {machine}/facts; fi\n'
            f"source {self.folder}/environment\n"
            f'PATH={self.folder}/bin:$PATH RPMABENCH_LOCKS={machine} exec {RPMABENCH} "$@"',
        )

    @staticmethod
    def script(path, text):
        path.write_text(f"#!/bin/bash\n{text}\n")
        path.chmod(0o755)

    def tool(self, name, text):
        self.script(self.folder / "bin" / name, text)

    def set_facts(self, **facts):
        write_facts(self.folder, facts)

    def use_real_programs(self, **nic):
        """The real fio and engines take the stand-in's place, on the simulated NIC."""
        (self.folder / "bin/fio").unlink()
        (self.folder / "environment").write_text(f"export {on_the_nic(nic)}\n")

    def use_real_client(self, **nic):
        """Only the client is real. The simulated NIC plays its server."""
        real = f'{on_the_nic(nic)} exec {shutil.which("fio")} "$@"'
        self.tool("fio", f"case $* in *server*.fio*) {SERVING}; exit 0 ;; esac\n{real}")

    def use_ssh(self, login=""):
        """Reaches each host by an ssh that runs `login` first. Returns the environment for that."""
        self.file.write_text(self.file.read_text().replace('"local"', '"stand-in"'))
        self.tool("ssh", f'{login}\nexec sh -c "${{!#}}"')
        return os.environ | {"PATH": f"{self.folder}/bin:{os.environ['PATH']}"}

    def write(self, target="", top="", initiators=1):
        host = f'ssh = "local"\nrpmabench = "{self.folder}/launcher"'
        clients = f"[initiator]\n{host}\n"
        if initiators > 1:
            addresses = [f"127.0.0.{number + 2}" for number in range(initiators)]
            clients = "".join(f'[[initiator]]\n{host}\naddress = "{a}"\n' for a in addresses)
        self.file.write_text(
            f'{top}\n{clients}[target]\n{host}\naddress = "127.0.0.1"\n'
            f'devdax = "/dev/dax9.9"\n{target}\n'
        )

    def arguments(self, *more):
        return ["run", *map(str, more), "--pair", str(self.file), "--out", str(self.out)]

    def run(self, *more, **options):
        return rpmabench(*self.arguments(*more), **options)

    def start(self, *more, **environment):
        return subprocess.Popen(
            [RPMABENCH, *self.arguments(*more)],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            env=os.environ | environment,
        )

    def rows(self):
        return json.loads(rpmabench("export", self.out, "--json").stdout)


class ThreeTargets(StandInPair):
    def __init__(self, folder, ddio=("off", "off", "off")):
        super().__init__(folder)
        text = f'[initiator]\nssh = "local"\nrpmabench = "{self.folder}/launcher"\n'
        for number, state in enumerate(ddio, 1):
            own = self.folder / f"host{number}"
            own.mkdir()
            write_facts(own, {"ddio": state})
            self.write_launcher(own)
            text += (
                f'[[target]]\nssh = "local"\nrpmabench = "{own}/launcher"\n'
                f'address = "127.0.0.{number}"\ndevdax = "/dev/dax9.{number}"\n'
            )
        self.file.write_text(text)

    def job_file(self, name):
        (path,) = self.out.glob(f"points/*/1/{name}.fio")
        return path.read_text().splitlines()
