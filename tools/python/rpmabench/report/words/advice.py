# SPDX-License-Identifier: BSD-3-Clause
"""The recommendation of `advise`, as the terminal and the top of the page give it."""

from collections.abc import Iterator, Sequence

from rpmabench.limits import Judge, Limit
from rpmabench.model.measurement import Caveat, Measurement, Run
from rpmabench.model.sizing import Preference, Question
from rpmabench.model.suite import Series
from rpmabench.report import units
from rpmabench.report.data.figure import BEST_FEW, SERIES, Figure, method_name, settings_of
from rpmabench.report.words import promises, sizing
from rpmabench.report.words.tables import NOTHING, Listing, Opening
from rpmabench.results import choice
from rpmabench.results.capacity import Outcome
from rpmabench.results.choice import Entry
from rpmabench.results.gathering import differing


def name_of(entry: Entry) -> str:
    return f"{entry.ladder.series.family} ({entry.ladder.series.variant})"


def latency_of(m: Measurement, question: Question) -> str:
    is_known = question.metric in m.values and m.has_enough_ios(question.metric)
    return units.latency(m.values[question.metric]) if is_known else "not known"


def headroom_of(entry: Entry) -> str:
    """Only the last two are taken to their limit."""
    if entry.ladder.limit is None and entry.capacity_iops == entry.rung.offered_iops:
        return NOTHING
    headroom_pct = 100 * (entry.capacity_iops / entry.rung.offered_iops - 1)
    return f"{'' if entry.ladder.limit else '≥ '}{headroom_pct:,.0f}%"


def shortfall_of(entry: Entry) -> str:
    if entry.rung.outcome is Outcome.MISSED:
        return f"only {min(entry.rung.samples('iops')):,.0f} a second"
    return "too slow" if entry.rung.outcome is Outcome.OVER_BUDGET else entry.rung.outcome.value


def figures_of(entry: Entry, question: Question) -> str:
    latency = sizing.latency_text(entry.rung, question)
    text = f"Its p{question.percent:g} is {'not known' if latency == NOTHING else latency}."
    if entry.cores is not None:
        text += f" It takes {entry.cores:.2f} cores on all hosts."
    if entry.meets and headroom_of(entry) != NOTHING:
        text += f" It carried {entry.capacity_iops:,} a second: a headroom of {headroom_of(entry)}."
    return text


def durability_of(entry: Entry) -> str:
    first = entry.rung.repeats[0]
    if not (verdict := first.verdict):
        return "It only reads."
    cause = f": {verdict.doubt.value}" if verdict.doubt else ""
    sentences = [promises.availability(first), promises.copies(first)]
    return " ".join([f"{verdict.durability.capitalize()}{cause}.", *filter(None, sentences)])


def done_in(run: Run, figure_id: str, like: Series | None = None) -> list[Measurement]:
    lines = [line for own in run.about.suite.figures if own.id == figure_id for line in own.series]
    if like:
        lines = [
            line for line in lines if (line.family, line.variant) == (like.family, like.variant)
        ]
    return [m for line in lines for name in line.points.values() for m in run.done(name)]


def loss_of(run: Run, winner: Entry, question: Question) -> str:
    for m in done_in(run, choice.LOSS, winner.ladder.series):
        if "longest_pause_us" in m.values:
            return (
                f"Commits paused for {units.latency(m.values['longest_pause_us'])} at most. Over "
                f"that try, p{question.percent:g} was {latency_of(m, question)}."
            )
    return "That was not measured."


def without_rdma(m: Measurement, question: Question) -> str:
    is_local = m.ran.method.record.is_local
    name = "the target's own disk" if is_local else method_name(m.ran)
    if Caveat.MISSED_RATE in m.caveats:
        return f"{name} delivers only {m.values['iops']:,.0f} a second"
    return f"{name} has a p{question.percent:g} of {latency_of(m, question)}"


def what_limits(run: Run, entry: Entry) -> str:
    judgement = Judge(run).of_point(entry.ladder.series.points[entry.rung.offered_iops])
    if judgement and judgement.limited_by is not Limit.UNKNOWN:
        advice = f" To change that, {judgement.advice}." if judgement.advice else ""
        return f"Its limit is {judgement.limited_by.words}.{advice}"
    if service_us := entry.rung.mean(f"c{entry.ladder.question.metric}"):
        return f"It is at no ceiling. With no wait in the queue, it is {units.latency(service_us)}."
    return "It is at no ceiling that is known."


def answers_of(run: Run, ranking: Sequence[Entry], question: Question) -> Iterator[tuple[str, str]]:
    asked = f"What carries {question.need_iops:,} a second {sizing.within(question)}"
    first = ranking[0]
    if not first.meets:
        yield f"{asked}?", f"None of the {len(ranking)} configurations that were tried."
        nearest = f"{name_of(first)}: {shortfall_of(first)}. {figures_of(first, question)}"
        yield "What comes nearest?", f"{nearest} {what_limits(run, first)}"
    else:
        aim = (question.prefer or Preference.CORES).words
        yield f"{asked}, with {aim}?", f"{name_of(first)}. {figures_of(first, question)}"
        for second in (entry for entry in ranking[1:2] if entry.meets):
            yield "And the runner-up?", f"{name_of(second)}. {figures_of(second, question)}"
        yield "Is it durable?", durability_of(first)
        if question.survive:
            yield "What does the loss of a target cost?", loss_of(run, first, question)
    if others := done_in(run, choice.WITHOUT_RDMA):
        size = units.size(others[0].ran.block_size_bytes)
        results = ", and ".join(without_rdma(m, question) for m in others)
        yield "And without RDMA?", f"With one copy and blocks of {size}, {results}."


def table_of(ranking: Sequence[Entry], question: Question) -> Listing:
    settings = [settings_of(entry.ladder.series) for entry in ranking]
    keys = [key for key in differing(settings) if key != SERIES]
    columns = {
        "method": [entry.ladder.series.family for entry in ranking],
        **{key: [own.get(key, NOTHING) for own in settings] for key in keys},
        f"p{question.percent:g}": [sizing.latency_text(entry.rung, question) for entry in ranking],
        "cores": [NOTHING if entry.cores is None else f"{entry.cores:.2f}" for entry in ranking],
        "headroom": [headroom_of(e) if e.meets else shortfall_of(e) for e in ranking],
        "tries": [str(len(entry.rung.repeats)) for entry in ranking],
    }
    columns = {title: cells for title, cells in columns.items() if set(cells) != {NOTHING}}
    rows = list(map(list, zip(*columns.values(), strict=True)))
    note = "A latency is that of the worst try."
    if "headroom" in columns:
        note += " Only the best few had their headroom measured."
    return Listing("What was tried, the best first", list(columns), rows, note, shown=BEST_FEW)


def openings(run: Run, _: Sequence[Figure], question: Question) -> Iterator[Opening]:
    if question.prefer and (ranking := choice.finally_ranked(run, question)):
        yield Opening(list(answers_of(run, ranking, question)), table_of(ranking, question))
