# SPDX-License-Identifier: BSD-3-Clause
"""Prints the tables that were asked for. Exits 1 if a figure missed its target."""

import argparse
import sys
from pathlib import Path

from bench import ab, disk, fitting, memory, nic, pause, wire
from bench.harness import Bench
from rpmabench.util.table import markdown_table

USUAL = {
    "instructions": nic.instructions_table,
    "appends": nic.appends_table,
    "replicas": nic.replicas_table,
    "send": nic.send_table,
    "eadr": nic.eadr_table,
    "disk": disk.table,
    "latency": nic.latency_table,
    "wire": wire.table,
    "offered": nic.offered_table,
    "pause": pause.table,
}
# Each has a flag of its own, and these are its tables with their usual numbers of rounds.
OTHERS = {
    "memory": [(memory.bandwidth_table, 30), (memory.latency_table, 8)],
    "ab": [(ab.table, 40)],
    "fitting": [(fitting.table, 20)],
}
USUAL_ROUNDS = 30

parser = argparse.ArgumentParser(prog="tools/bench")
parser.add_argument("build", type=Path)
parser.add_argument("peer", type=Path)
parser.add_argument("--only", choices=USUAL, action="append")
parser.add_argument("--repeat", "--trials", "--points", type=int)
for flag, own in OTHERS.items():
    parser.add_argument(f"--{flag}", action="store_const", dest="tables", const=own)
given = parser.parse_args()
if given.repeat is not None and given.repeat < 2:
    parser.error("an interval needs --repeat 2 or more")
missed: list[str] = []
for table, rounds in given.tables or [(USUAL[name], USUAL_ROUNDS) for name in given.only or USUAL]:
    bench = Bench(given.build, given.repeat or rounds, given.peer, missed)
    print(markdown_table(list(table(bench))), end="\n\n", flush=True)
for what in missed:
    print(f"missed its target: {what}", file=sys.stderr)
sys.exit(1 if missed else 0)
