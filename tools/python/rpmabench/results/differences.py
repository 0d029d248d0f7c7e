# SPDX-License-Identifier: BSD-3-Clause
"""Everything that two runs recorded differently about their set-up."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from rpmabench.model import fingerprint
from rpmabench.model.facts import BUILD_FACTS, HostFacts
from rpmabench.model.hidden import Hidden, revealed
from rpmabench.model.measurement import Run
from rpmabench.model.pair import Pair
from rpmabench.results import state_file

# These explain a change most often, and are listed first.
USUAL_SUSPECTS = (*BUILD_FACTS, "kernel", "firmware", "mtu", "ddio", "link_rate")
# Free space comes and goes, and is no part of the set-up.
PASSING_FACTS = ("fsdax.size_bytes",)
PASSING_CIRCUMSTANCES = ("allowed_s", "start_unix_s", "end_unix_s", "retries", "durability_cause")
# The end of the name of a note that is an outcome, from whichever side.
OUTCOMES = ("arrival_backlog",)
TROUBLE_COUNTERS = ("retransmits", "rdma_errors")
ABSENT = "not recorded"


class Difference(NamedTuple):
    what: str
    before: str
    after: str

    def __str__(self) -> str:
        if fingerprint.have_other_keys(self.before, self.after):
            return f"{self.what}: cannot be compared, as the controllers' keys differ"
        before, after = (fingerprint.FORM.sub("a command", v) for v in (self.before, self.after))
        return f"{self.what}: changed" if before == after else f"{self.what}: {before} -> {after}"


def between(before: Mapping[str, str], after: Mapping[str, str]) -> list[Difference]:
    found = (
        Difference(key, before.get(key, ABSENT), after.get(key, ABSENT))
        for key in {**before, **after}
    )
    return [item for item in found if revealed(item.before) != revealed(item.after)]


def host_set_up(hosts: Mapping[str, HostFacts]) -> dict[str, str]:
    facts = [
        (key not in USUAL_SUSPECTS, f"{name} {key}", value)
        for name, host in hosts.items()
        for key, value in host.recorded.items()
        if key not in PASSING_FACTS
    ]
    return {what: value for _, what, value in sorted(facts, key=lambda fact: fact[0])}


def pair_set_up(pair: Pair | None) -> dict[str, str]:
    """What the pair file says of the hosts, and not how to reach them."""
    if pair is None:
        return {}
    found: dict[str, object] = {"ToS": pair.tos, **pair.hooks.fingerprints()}
    for host in pair.hosts:
        found |= {f"{host.name} address": host.address, f"{host.name} NUMA node": host.numa_node}
        found |= {f"{host.name} BIOS {name}": value for name, value in host.bios.items()}
    for target in pair.targets:
        own: dict[str, object] = {kind.value: path for kind, path in target.memory.items()}
        own |= target.hooks.fingerprints()
        own["memory_node"] = target.memory_node
        own["max_size"] = target.max_size_bytes or None
        found |= {f"{target.name} {key}": value for key, value in own.items()}
        found["DDIO" if target is pair.target else f"{target.name} DDIO"] = target.ddio
    given = {what: value for what, value in found.items() if value not in (None, "")}
    return {
        f"{what} in the pair file": value if isinstance(value, Hidden) else str(value)
        for what, value in given.items()
    }


def set_up(run: Run) -> dict[str, str]:
    about = run.about
    own = {"rpmabench on the controller": about.version, "overridden": "; ".join(about.overridden)}
    own |= {f"tag {name}": value for name, value in about.tags.items()}
    found = pair_set_up(about.pair) | host_set_up(about.hosts) | own
    return {what: value for what, value in found.items() if value}


def while_measuring(run: Run, points: set[str]) -> dict[str, str]:
    """What held during these points, and the trouble that the NICs counted."""
    seen: dict[str, set[str]] = defaultdict(set)
    counted: dict[str, float] = defaultdict(float)
    for measurement in (m for point in points for m in run.done(point)):
        for key, value in state_file.circumstances(measurement).items():
            if key not in PASSING_CIRCUMSTANCES and not key.endswith(OUTCOMES):
                seen[key].add(str(value))
        for name in measurement.values.keys() & TROUBLE_COUNTERS:
            counted[name] += measurement.values[name]
    found = {f"{key} of the points": ", ".join(sorted(seen[key])) for key in sorted(seen)}
    return found | {f"{name} in all": f"{counted[name]:,.0f}" for name in sorted(counted)}


def of_runs(base: Run, new: Run) -> list[Difference]:
    shared = {point for point in base.points if base.done(point) and new.done(point)}
    before, after = (set_up(run) | while_measuring(run, shared) for run in (base, new))
    return between(before, after)
