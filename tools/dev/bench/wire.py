# SPDX-License-Identifier: BSD-3-Clause
"""The engine's wire latency against bare loops of post and poll, on the NIC of known latency.

Each transport is held to a loop on the same library. The last column shows what librpma's own
calls add, which lie between the engine and the doorbell.
"""

import itertools
import statistics

from bench.harness import LATENCY_NS, TRANSPORTS, Bench, Table, engine, ratio_text

TOLERANCE = 0.015
BARE_IOS = 20_000
ENGINE_IOS = 100_000
TITLES = {"read": "read", "write": "APM write"}
NIC = {"LATENCY_NS": LATENCY_NS}


def bare_median_ns(bench: Bench, transport: str, direction: str) -> float:
    done = bench.on_nic([bench.build / f"tests/bare_{transport}", direction, BARE_IOS], NIC)
    return statistics.median(int(line) for line in done.stdout.split())


def engine_median_ns(bench: Bench, transport: str, direction: str) -> float:
    job = engine("apm_client", transport=transport, rw=f"rand{direction}", number_ios=ENGINE_IOS)
    flags = dict.fromkeys(("sync", "disable_clat", "lat_percentiles", "counters"), 1)
    return bench.fio({**job, **flags}, NIC).said("wire")["p50_ns"]


def table(bench: Bench) -> Table:
    heading = f"median ns on a NIC of {LATENCY_NS} (95% interval)"
    yield [heading, "bare loop", "engine", "ratio", "to the loop on verbs"]
    for direction, title in TITLES.items():
        bare: dict[str, list[float]] = {transport: [] for transport in TRANSPORTS}
        ours: dict[str, list[float]] = {transport: [] for transport in TRANSPORTS}
        for _, transport in itertools.product(range(bench.rounds), TRANSPORTS):
            bare[transport].append(bare_median_ns(bench, transport, direction))
            ours[transport].append(engine_median_ns(bench, transport, direction))
        for transport, own in ours.items():
            bare_ns, own_ns = map(statistics.geometric_mean, (bare[transport], own))
            what = f"the wire latency of the {title} on {transport}"
            ratio = ratio_text(own, bare[transport], 3)
            ratio += bench.judge(what, abs(own_ns / bare_ns - 1), TOLERANCE)
            to_verbs = ratio_text(own, bare["verbs"], 3)
            yield [f"{title}, {transport}", f"{bare_ns:.0f}", f"{own_ns:.0f}", ratio, to_verbs]
