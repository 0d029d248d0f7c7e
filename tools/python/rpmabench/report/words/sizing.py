# SPDX-License-Identifier: BSD-3-Clause
"""The answer to the sizing question, in words and as a table."""

from collections.abc import Iterator, Sequence

from rpmabench.model.durability import Doubt, Durability
from rpmabench.model.measurement import Run
from rpmabench.model.metrics import METRICS
from rpmabench.model.sizing import Question
from rpmabench.report import units
from rpmabench.report.data import ranking
from rpmabench.report.data.figure import BEST_FEW, Figure, settings_of
from rpmabench.report.words import description
from rpmabench.report.words.promises import availability
from rpmabench.report.words.tables import NOTHING, Listing, Opening
from rpmabench.results import capacity
from rpmabench.results.capacity import Ladder, Outcome, Rung
from rpmabench.results.gathering import differing


def name_of(ladder: Ladder) -> str:
    return f"{ladder.series.family} {ladder.series.variant}".strip() or (
        ladder.configuration.description
    )


def within(question: Question) -> str:
    if question.budget_us is None:
        return "with no latency budget"
    return f"with p{question.percent:g} within {units.exact_latency(question.budget_us)}"


def latency_text(rung: Rung, question: Question) -> str:
    """Of the worst repeat, as the budget holds for each."""
    worst_us = rung.worst(question.metric)
    is_sure = all(m.has_enough_ios(question.metric) for m in rung.repeats)
    return units.latency(worst_us) if worst_us and is_sure else NOTHING


def cpu_sentence(rung: Rung) -> str:
    cpu_pct = rung.mean("target_cpu_pct")
    if cpu_pct is None:
        return "The target's CPU was not measured."
    return f"That takes {cpu_pct:.0f}% of a core on the target."


def durability_sentence(rung: Rung) -> str:
    """A rate is of no use to one who needs durable writes, if these were not."""
    for verdict in (m.verdict for m in rung.repeats if m.verdict):
        if verdict.doubt and verdict.durability is Durability.NOT_DURABLE:
            return "Its writes are not durable."
        if verdict.doubt and verdict.doubt is not Doubt.EMULATED:
            return f"Its durability is not established: {verdict.doubt.value}."
    return ""


def warnings_of(rung: Rung) -> str:
    return " ".join(["", *filter(None, [durability_sentence(rung), availability(rung.repeats[0])])])


def limit_text(ladder: Ladder) -> str:
    rung, question = ladder.limit, ladder.question
    if rung is None:
        return "the ladder ends here"
    why = rung.outcome.value
    if rung.outcome is Outcome.OVER_BUDGET:
        why = f"p{question.percent:g} is {units.latency(rung.worst(question.metric) or 0)}"
    elif rung.outcome is Outcome.MISSED:
        why = f"only {min(rung.samples('iops')):,.0f} delivered"
    lower = [
        f"{other.offered_iops:,}"
        for other in ladder.rungs
        if other.outcome in (Outcome.OVER_BUDGET, Outcome.MISSED)
        and ladder.highest
        and other.offered_iops < ladder.highest.offered_iops
    ]
    also = f"; it also failed lower, at {' and '.join(lower)}" if lower else ""
    return f"at {rung.offered_iops:,}: {why}{also}"


def why_none(ladders: Sequence[Ladder], question: Question) -> str:
    rungs = [(ladder, rung) for ladder in ladders for rung in ladder.rungs]
    if over := [item for item in rungs if item[1].outcome is Outcome.OVER_BUDGET]:
        ladder, rung = min(over, key=lambda item: item[1].worst(question.metric) or 0)
        return (
            f"None: no rate meets the budget. The lowest p{question.percent:g} is "
            f"{units.latency(rung.worst(question.metric) or 0)}, by {name_of(ladder)} at "
            f"{rung.offered_iops:,} a second."
        )
    outcomes = {rung.outcome for _, rung in rungs}
    if Outcome.TOO_FEW in outcomes:
        return (
            f"Not known: p{question.percent:g} needs {METRICS[question.metric].ios_needed:,} I/Os, "
            "and no rate that was delivered has as many. Raise runtime."
        )
    if Outcome.MISSED in outcomes and Outcome.INCOMPLETE not in outcomes:
        missed = [item for item in rungs if item[1].outcome is Outcome.MISSED]
        ladder, rung = max(missed, key=lambda item: min(item[1].samples("iops")))
        return (
            f"None: even the lowest rate was not delivered. The most was "
            f"{min(rung.samples('iops')):,.0f} of {rung.offered_iops:,} a second, by "
            f"{name_of(ladder)}. Give the ladder lower rates."
        )
    return "Not known: no rate was measured in every repeat."


def best_text(ladders: Sequence[Ladder], question: Question) -> str:
    if not (best := capacity.best(ladders)):
        return why_none(ladders, question)
    ladder, rung = best
    text = f"{rung.offered_iops:,} I/Os a second, by {name_of(ladder)}. {cpu_sentence(rung)}"
    if ladder.limit is None:
        text = f"At least {text} That is the top of the ladder; add higher rates to find the limit."
    text += warnings_of(rung)
    if question.budget_us is None:
        text += " To set a budget: rpmabench report --budget 20us."
    return text


def headroom_sentence(ladder: Ladder, most_iops: int, need_iops: int) -> str:
    bound = "at least " if ladder.limit is None else ""
    if headroom_pct := round(100 * (most_iops / need_iops - 1)):
        return f"It carries {bound}{most_iops:,}, so the headroom is {bound}{headroom_pct}%."
    if ladder.limit is None:
        return "The ladder ends there, so its headroom is not known."
    return "It carried no higher rate of the ladder."


def need_text(ladders: Sequence[Ladder], need_iops: int) -> str:
    if found := capacity.cheapest_for(ladders, need_iops):
        ladder, rung = found
        most_iops = (ladder.highest or rung).offered_iops
        text = f"{name_of(ladder)}, measured at {rung.offered_iops:,}. {cpu_sentence(rung)}"
        return f"{text} {headroom_sentence(ladder, most_iops, need_iops)}{warnings_of(rung)}"
    if not (best := capacity.best(ladders)):
        return "None: no configuration carried any rate."
    if any(
        ladder.limit is None and ladder.rungs[-1].offered_iops < need_iops for ladder in ladders
    ):
        return "Not known: the ladder ends below that rate."
    return f"None was shown to. The most that one carries is {best[1].offered_iops:,}."


def row_of(ladder: Ladder) -> list[str]:
    if not (rung := ladder.highest):
        is_judged = ladder.limit and ladder.limit.outcome in (Outcome.MISSED, Outcome.OVER_BUDGET)
        rate = "none" if is_judged else "not known"
        return [name_of(ladder), rate, NOTHING, NOTHING, limit_text(ladder)]
    cpu_pct = rung.mean("target_cpu_pct")
    return [
        name_of(ladder),
        f"{rung.offered_iops:,}" if ladder.limit else f"≥ {rung.offered_iops:,}",
        latency_text(rung, ladder.question),
        NOTHING if cpu_pct is None else f"{cpu_pct:.0f}%",
        limit_text(ladder),
    ]


def by_setting(table: Listing, ladders: Sequence[Ladder]) -> Listing:
    """The numbers come first, and then a column for each setting in place of the long names."""
    settings = [settings_of(ladder.series) for ladder in ladders]
    keys = differing(settings)
    rows = [
        [*numbers, *(own.get(key, NOTHING) for key in keys), limit]
        for own, (_, *numbers, limit) in zip(settings, table.rows, strict=True)
    ]
    _, *titles, last = table.columns
    return table._replace(columns=[*titles, *keys, last], rows=rows, shown=BEST_FEW)


def of_ladders(ladders: Sequence[Ladder], question: Question) -> Opening:
    if is_crowded := ranking.is_crowded([ladder.series for ladder in ladders]):
        ladders = sorted(ladders, key=ranking.by_capacity)
    answers = [(f"What is the highest rate {within(question)}?", best_text(ladders, question))]
    if need_iops := question.need_iops:
        asked = f"Which is the cheapest that carries {need_iops:,} a second?"
        answers.append((asked, need_text(ladders, need_iops)))
    columns = [
        "configuration",
        "I/Os a second",
        f"p{question.percent:g}",
        "target CPU",
        "the limit",
    ]
    table = Listing(f"The highest rate {within(question)}", columns, list(map(row_of, ladders)))
    return Opening(answers, by_setting(table, ladders) if is_crowded else table)


def openings(run: Run, figures: Sequence[Figure], question: Question) -> Iterator[Opening]:
    if question.prefer:
        return  # advice.py answers for a run of `advise`
    by_id = {figure.spec.id: figure for figure in figures}
    for spec in run.about.suite.figures:
        if (ladders := capacity.ladders_of(run, spec, question)) and by_id[spec.id].measured():
            sentence = description.sentence(by_id[spec.id])
            yield of_ladders(ladders, question)._replace(sentence=sentence)
