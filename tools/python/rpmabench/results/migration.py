# SPDX-License-Identifier: BSD-3-Clause
"""Brings the files of earlier releases to today's form as they load. No other code knows of them.

Each step goes by what a file holds, so it leaves a file of today as it is. The words in quotes are
those that a release wrote, and so they never change.
"""

import re

from rpmabench.model import durability, fingerprint
from rpmabench.model.facts import UNKNOWN_HOST, shared_machines
from rpmabench.model.measurement import About, Skip, State
from rpmabench.model.media import Memory
from rpmabench.model.pair import DdioRule
from rpmabench.model.terms import Ddio, Source
from rpmabench.util.document import Node

STEADY_CAUSE = "steady state was reached"
STORES_NOTE = (
    "Data is durable after the methods that flush or store non-temporally, and not after memset "
    "or avx512 alone."
)
VOLATILE_NOTE = "DRAM keeps nothing through a loss of power."
MEM_MEDIA = {"Device DAX": Memory.DEVDAX, "File System DAX": Memory.FSDAX}
# How a guest's firmware names its vendor or its platform.
HYPERVISORS = re.compile(
    "QEMU|KVM|OpenStack|KubeVirt|VMware|VirtualBox|Xen|Bochs|Parallels|BHYVE|Virtual Machine"
    r"|Apple Virtualization|Google Compute Engine|Amazon EC2 (?!.*\.metal)"
)


def fingerprint_hooks(pair: Node) -> None:
    """0.1 and 0.2 stored the text of each hook."""
    targets = [pair, *(host for _, host in pair.get("hosts", {}).items())]
    for hooks in (pair, *(target.get("target_hooks", {}) for target in targets)):
        for name in ("before_point", "after_point"):
            if name in hooks:
                hooks.table()[name] = fingerprint.of(hooks[name].text())


def drop_command_lines(stored: Node) -> None:
    """0.2 stored both of the kernel's command lines whole, if a run was resumed with another."""
    changes = []
    for item in stored.get("resumed_with", []).elements():
        what = item.text().partition(": ")[0]
        is_command_line = what.endswith(" kernel_command_line")
        changes.append(f"{what}: changed" if is_command_line else item.text())
    stored.table()["resumed_with"] = changes


def correct_stores_note(suite: Node) -> None:
    """0.1 called stores durable in the note of their figure, even if they went to DRAM."""
    for figure in suite["figures"].elements():
        if figure["note"].text() != STORES_NOTE:
            continue
        places = (p for series in figure["series"].elements() for p in series["points"].elements())
        names = [name.text() for place in places for name in place.elements()[1:]]
        if any(suite["points"][name].get("memory", "").value == Memory.DRAM for name in names):
            figure.table()["note"] = VOLATILE_NOTE


def correct_virtual_machine(host: Node) -> None:
    """0.2 did not ask, and 0.3 asked the CPU, which tells only on x86. The firmware tells too."""
    facts = host.texts()
    if "hypervisor" in facts or facts.get("virtual_machine") == "yes":
        return
    if "virtual_machine" in facts and facts.get("cpu_vendor") not in ("arm", "other"):
        return
    host.table().pop("virtual_machine", None)
    if firmware := f"{facts.get('vendor', '')} {facts.get('platform', '')}".strip():
        host.table()["virtual_machine"] = "yes" if HYPERVISORS.search(firmware) else "no"


def find_shared_machines(hosts: Node) -> None:
    """Up to 0.3, only their names tell that two hosts were one machine."""
    earlier = {name: host for name, host in hosts.items() if "hypervisor" not in host}
    names = {name: host.get("hostname", "").text() for name, host in earlier.items()}
    own = {name: text for name, text in names.items() if not text.startswith("localhost")}
    for name, first in shared_machines(own).items():
        earlier[name].table()["shared_machine"] = first


def of_run(stored: Node) -> None:
    """Changes run.json's document in place."""
    fingerprint_hooks(stored["pair"])
    drop_command_lines(stored)
    correct_stores_note(stored["suite"])
    for _, host in stored["hosts"].items():
        correct_virtual_machine(host)
    find_shared_machines(stored["hosts"])


def of_state(stored: Node, about: About) -> None:
    """Changes state.json's document in place. 0.1 had no code for a skip, nor a source for DDIO."""
    if stored["state"].value == State.SKIPPED and "skip" not in stored:
        is_steady = stored["cause"].text() == STEADY_CAUSE
        stored.table()["skip"] = Skip.STEADY if is_steady else Skip.UNAVAILABLE
    # 0.2 had TLP hints only among the facts of the run.
    if stored.get("ddio", "").value == Ddio.OFF and "ddio_hints" not in stored:
        stored.table()["ddio_hints"] = durability.any_takes_hints(about.pair, about.hosts)
    if "ddio" in stored and "ddio_source" not in stored:
        switched = about.pair is not None and about.pair.target.ddio is DdioRule.SWITCH
        was_read = switched or about.hosts.get("target", UNKNOWN_HOST).ddio is not None
        stored.table()["ddio_source"] = Source.READ if was_read else Source.DECLARED


def of_mem(stored: Node) -> None:
    """Changes the output of `mem` in place. Up to 0.3, it named its memory only in words."""
    words = stored["memory"].text()
    stored.table().setdefault("medium", MEM_MEDIA.get(words, Memory.DRAM))
    stored.table().setdefault("is_plain_file", words == "a file, not PMem")
