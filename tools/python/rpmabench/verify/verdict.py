# SPDX-License-Identifier: BSD-3-Clause
"""What the cuts have proved, for each case and in all."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from rpmabench.verify.cases import Case, Phase

COUNTS = ["acknowledged", "checked", "lost", "torn", "cut_short"]


class Proof(StrEnum):
    FLUSH = "the flush"
    ARRIVAL = "arrival"
    SURVIVAL = "survival"
    COPIES = "the copies"
    FAULT = "a fault"
    CUT_LOSES = "a cut loses data"
    NOTHING = "nothing"


EXPLANATIONS = {
    Proof.FLUSH: "The flush: the records survived cuts that lose what was not flushed.",
    Proof.ARRIVAL: (
        "Arrival: the emulated target had no volatile cache. The acknowledged data had reached its "
        "memory, but that does not prove that it was flushed."
    ),
    Proof.SURVIVAL: (
        "Survival: the records survived these cuts. A reset or a clean shutdown lets caches drain "
        "and proves less; --control tells whether a cut here can lose anything."
    ),
    Proof.COPIES: (
        "The copies: each acknowledged record was found on a target that kept its power. DRAM "
        "does not survive a cut of all targets."
    ),
    Proof.NOTHING: (
        "A control lost nothing, so the test proved little here. The cut may have been a reset or "
        "a clean shutdown, the platform may save its caches (eADR), DDIO may be off, or the cache "
        "may have been written back in time."
    ),
}
NO_LAG = "The control lost nothing, so no target lagged, and the test proved little here."
NO_NUMBER_OF_CUTS = "No number of cuts proves that a rare loss cannot happen."


@dataclass(frozen=True)
class Result:
    case: Case
    counts: Counter[str]
    proof: Proof


def has_lost(counts: Counter[str]) -> bool:
    return bool(counts["lost"] or counts["torn"])


def results_of(
    phase: Phase, counts: Mapping[Case, Counter[str]], emulated: bool, is_lab: bool
) -> list[Result]:
    """A cut is known to lose data if a control beside the case did, or the lab made it so."""
    controls = [has_lost(counts[case]) for case in phase.cases if case.is_control]
    lab_forgets = phase.with_cache or all(case.memory.record.is_drive for case in phase.cases)
    can_lose = any(controls) if controls else is_lab and lab_forgets

    def proof(case: Case) -> Proof:
        if case.is_control:
            return Proof.CUT_LOSES if has_lost(counts[case]) else Proof.NOTHING
        if has_lost(counts[case]):
            return Proof.FAULT
        if case.memory.record.is_ram:
            return Proof.COPIES
        if can_lose:
            return Proof.FLUSH
        return Proof.ARRIVAL if emulated and not case.memory.record.is_drive else Proof.SURVIVAL

    return [Result(case, counts[case], proof(case)) for case in phase.cases]


def explanation(results: Sequence[Result]) -> list[str]:
    proofs = {result.proof for result in results}
    is_dram = any(result.case.memory.record.is_ram for result in results)
    texts = EXPLANATIONS | ({Proof.NOTHING: NO_LAG} if is_dram else {})
    return [*(text for proof, text in texts.items() if proof in proofs), NO_NUMBER_OF_CUTS]
