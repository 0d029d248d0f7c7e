# SPDX-License-Identifier: BSD-3-Clause
"""`rpmabench verify`."""

import argparse
import json
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from rpmabench.cli import parsing
from rpmabench.cli.options import add_pair_options, pair_of
from rpmabench.doctor import examine
from rpmabench.hosts import shell
from rpmabench.hosts.power import CUT_LIMIT_S, Cutter, LabPower
from rpmabench.model.durability import DdioState
from rpmabench.model.facts import Domain
from rpmabench.model.media import DAX, DEVICES, Memory, Place
from rpmabench.model.methods import ENGINE_METHODS, AppendMode, Method
from rpmabench.model.pair import DdioRule, Host, Pair
from rpmabench.model.rig import Rig
from rpmabench.model.terms import Ddio, Polling, Transport
from rpmabench.plan.station import Station
from rpmabench.suite import pair_file
from rpmabench.util import inputs
from rpmabench.util.inputs import CheckFailed, InputError
from rpmabench.util.table import text_table
from rpmabench.verify import cases, verdict
from rpmabench.verify.cases import Phase
from rpmabench.verify.cuts import Trial
from rpmabench.verify.lost_hosts import LostHosts
from rpmabench.verify.rounds import Tuning
from rpmabench.verify.verdict import COUNTS, Proof, Result

NO_PAGING = "File System DAX needs on-demand paging, which a target lacks"


@dataclass(frozen=True)
class Request:
    methods: Sequence[Method]
    modes: Sequence[AppendMode]
    quorum: int | None
    with_controls: bool
    cuts: int
    tuning: Tuning
    boot_limit_s: float


@dataclass(frozen=True)
class Tested:
    results: Sequence[Result]
    emulated: bool
    notes: Sequence[str] = ()


def words(members: Iterable[StrEnum]) -> list[str]:
    return [member.value for member in members]


def parser() -> argparse.ArgumentParser:
    description = (
        "Writes self-checking records, CUTS THE TARGETS' POWER, and reads them back.\n"
        "The cut is the pair file's power_cycle command, or else a prompt. It overwrites\n"
        "up to the first 32 MiB of each target's Device DAX, or its block device if asked."
    )
    made = parsing.command_parser("verify", description, "--pair lab.toml --cuts 5 --control")
    add_pair_options(made)
    add = made.add_argument
    add("--cuts", default="1", metavar="N", help="how many power cuts for each case (default: 1)")
    add("--control", action="store_true", help="add cases that must lose data")
    method_help = "only this method, or several; aof is appends to a log"
    add(
        "--method", action="append", choices=words(ENGINE_METHODS), type=str.lower, help=method_help
    )
    add("--mode", choices=words(AppendMode), type=str.lower, help="for aof, only this mode")
    memory_help = (
        "this memory (default: the PMem, or else the disk); "
        "dram cuts one target fewer than the quorum, and reads the rest"
    )
    add("--memory", choices=words([*DEVICES, Memory.DRAM]), type=str.lower, help=memory_help)
    add("--quorum", metavar="K", help="with several targets (default: more than half)")
    add("--transport", choices=words(Transport), type=str.lower, help="the engines' transport")
    add("--split", metavar="SIZE", help="the GPSPM client's split option")
    add("--polling", choices=words(Polling), default="0", help="its server's polling")
    add("--boot-timeout", default="15min", metavar="TIME", help="how long a target may take")
    add("--json", action="store_true", help="print JSON in place of the table")
    return made


def memory_kinds(options: argparse.Namespace, pair: Pair) -> list[Memory]:
    shared = [kind for kind in DEVICES if all(kind in target.memory for target in pair.targets)]
    choices = [[options.memory]] if options.memory else [list(DAX), [Memory.DISK]]
    for wanted in choices:
        if kinds := [kind for kind in shared if kind in wanted]:
            return kinds
    lacking = options.memory or "the same one of devdax, fsdax and disk"
    raise InputError(
        f"{options.pair}: does not give each target {lacking}; "
        "for copies in several targets' DRAM, give --memory dram"
    )


def check_power(options: argparse.Namespace, pair: Pair) -> None:
    for target in pair.targets:
        if not target.power_cycle and not sys.stdin.isatty():
            raise InputError(
                f"{options.pair}: set {target.name}.power_cycle, or run this at a terminal"
            )


def quorum_of(options: argparse.Namespace, pair: Pair) -> int | None:
    count = len(pair.targets)
    if options.quorum and count == 1:
        raise InputError("--quorum needs several targets, as in: rpmabench lab up --targets 3")
    if options.quorum:
        return inputs.whole(options.quorum, "--quorum", 1, count)
    return count // 2 + 1 if count > 1 else None


def stops_in_the_cache(rig: Rig, kind: Memory) -> bool:
    """Whether APM's writes to a real target are known to, when DDIO is on wherever we can."""
    facts = rig.of(rig.pair.target)
    has_eadr = facts.memory(kind).domain is Domain.CPU_CACHE
    return not has_eadr and DdioState.of(rig.pair.target, facts, Ddio.ON).state is Ddio.ON


def row_of(result: Result) -> dict[str, object]:
    case = result.case
    kind = {"mode": case.mode, "commit": case.commit, "quorum": case.quorum}
    return {
        "method": case.method,
        "memory": case.memory,
        **{key: value for key, value in kind.items() if value},
        "flush": case.flush,
        "control": case.is_control,
        **{key: result.counts[key] for key in COUNTS},
        "proves": result.proof,
    }


def report(tested: Tested, cuts: int, as_json: bool) -> bool:
    """Returns whether the test passed."""
    results, emulated = tested.results, tested.emulated
    passed = all(result.proof is not Proof.FAULT for result in results)
    sentences = [*verdict.explanation(results), *tested.notes]
    if as_json:
        stored = {"format": inputs.FORMAT, "passed": passed, "cuts": cuts, "emulated": emulated}
        rows = list(map(row_of, results))
        print(json.dumps({**stored, "proves": " ".join(sentences), "cases": rows}, indent=1))
        return passed
    cells = [["method", "memory", "case", *COUNTS, "proves"]]
    for r in results:
        counts = [str(r.counts[key]) for key in COUNTS]
        cells.append([r.case.method, r.case.memory, r.case.variant, *counts, r.proof])
    print(text_table(cells, right_aligned=range(3, 3 + len(COUNTS))))
    outcome = "No record was lost" if passed else "FAILED: acknowledged records were lost or torn"
    beside = ", the controls aside" if any(r.case.is_control for r in results) else ""
    print(f"{outcome} in {cuts} power cuts{beside}{' (emulated)' if emulated else ''}.")
    print("\n".join(sentences))
    return passed


def request_of(options: argparse.Namespace, pair: Pair) -> Request:
    return Request(
        methods=[
            method for method in ENGINE_METHODS if method in (options.method or ENGINE_METHODS)
        ],
        modes=[mode for mode in AppendMode if options.mode in (None, mode)],
        quorum=quorum_of(options, pair),
        with_controls=options.control,
        cuts=inputs.whole(options.cuts, "--cuts", 1, 10_000),
        tuning=Tuning(
            Polling(options.polling),
            Transport(options.transport) if options.transport else None,
            inputs.size_bytes(options.split, "--split") if options.split else 0,
        ),
        boot_limit_s=inputs.seconds(options.boot_timeout, "--boot-timeout"),
    )


def cutter_of(
    runner: shell.Shell, pair: Pair, kinds: Sequence[Memory], needed: Sequence[Host], asked: Request
) -> Cutter:
    """Raises unless the pair is fit, and the needed hosts outlast the cut of any other."""
    station = Station(runner, pair, runner.work, True, min(CUT_LIMIT_S, asked.boot_limit_s))
    if any(kind.record.place is Place.DEVICE for kind in kinds):
        examine.keep_foreign_data(station.findings, [target.name for target in pair.targets])
    for target in pair.targets:
        if obstacle := station.rig.goes_down_with(target, needed):
            raise InputError(f"{obstacle}; give the {target.name} a machine of its own")
    return replace(station.cutter, boot_limit_s=asked.boot_limit_s)


def cut_all(pair: Pair, wanted_kinds: Sequence[Memory], asked: Request) -> Tested:
    if not cases.cases_of(asked.methods, asked.modes, wanted_kinds, asked.quorum):
        method = asked.modes[0].persistency if asked.methods[0].record.appends else asked.methods[0]
        raise InputError(f"nothing to test: {method.record.obstacle_on(wanted_kinds[0])}")
    # Only PMem has a CPU's cache before it.
    is_pmem = wanted_kinds[0].record.is_pmem
    lab = LabPower(needs_cache=is_pmem) if pair.virtual else None
    forgets = lab is not None and lab.can_forget
    # A second phase costs a real pair as many cuts again, so it is only for the controls.
    can_switch = is_pmem and all(target.ddio is DdioRule.SWITCH for target in pair.targets)
    switches = asked.with_controls and can_switch
    notes = ["The lab could have no cache that forgets."] if lab and is_pmem and not forgets else []
    features = pair_file.lab_features(pair) + (["forgetful"] if forgets else [])

    with shell.started(features) as runner:
        cutter = cutter_of(runner, pair, wanted_kinds, pair.initiators, asked)
        rig, trial = cutter.rig, Trial(cutter, asked.tuning, lab)
        can_page = all(rig.of(t).link.on_demand_paging is not False for t in pair.targets)
        kinds = [kind for kind in wanted_kinds if can_page or not kind.record.needs_paging]
        if not kinds:
            raise CheckFailed(NO_PAGING)
        if kinds != wanted_kinds:
            notes.append(f"{NO_PAGING}, and was skipped.")
        chosen = cases.cases_of(asked.methods, asked.modes, kinds, asked.quorum)
        if asked.with_controls:
            has_cache = is_pmem and (forgets or stops_in_the_cache(rig, kinds[0]))
            chosen += cases.controls_of(kinds[0], has_cache)
        results = []
        try:
            for phase in cases.phases_of(chosen, chooses_cache=forgets or switches):
                counts = trial.run(phase, asked.cuts)
                results += verdict.results_of(phase, counts, rig.emulated, pair.virtual)
            runner.release()
        finally:
            if lab:
                lab.restore()
    results.sort(key=lambda result: chosen.index(result.case))
    return Tested(results, rig.emulated, notes)


def cut_some(pair: Pair, asked: Request) -> Tested:
    if (quorum := asked.quorum or 1) < 2:
        raise InputError(
            "--memory dram: one copy in DRAM survives no cut; it needs several targets, as in "
            "'rpmabench lab up --targets 3', and a quorum of 2 or more"
        )
    chosen = cases.replicated(asked.methods, asked.modes, quorum)
    if asked.with_controls:
        chosen.append(cases.LAGGING_CONTROL)
    phase = Phase(chosen, with_cache=False)
    with shell.started(pair_file.lab_features(pair)) as runner:
        cutter = cutter_of(runner, pair, [Memory.DRAM], pair.hosts, asked)
        counts = LostHosts(cutter, asked.tuning, quorum=quorum).run(phase, asked.cuts)
    results = verdict.results_of(phase, counts, cutter.rig.emulated, pair.virtual)
    note = f"Each cut took {quorum - 1} of the {len(pair.targets)} targets."
    return Tested(results, cutter.rig.emulated, [note])


def main(arguments: list[str]) -> int:
    options = parser().parse_args(arguments)
    is_dram = bool(options.memory) and Memory(options.memory).record.is_ram
    pair = pair_of(options, len(pair_file.LAB_TARGETS) if is_dram else 1)
    kinds = [] if is_dram else memory_kinds(options, pair)
    check_power(options, pair)
    asked = request_of(options, pair)
    tested = cut_some(pair, asked) if is_dram else cut_all(pair, kinds, asked)
    return 0 if report(tested, asked.cuts, options.json) else 1
