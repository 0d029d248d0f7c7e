# SPDX-License-Identifier: BSD-3-Clause
"""What order costs a log, and what replicas, a quorum and a slow target do to latency."""

from collections.abc import Iterator, Sequence

from rpmabench.model.measurement import Run
from rpmabench.model.point import AnySetting, Point
from rpmabench.report import units
from rpmabench.report.data.figure import USUAL_SIZE_BYTES, Figure, Measured, marked

MIDDLE_AND_TAIL = {"median": "lat_p50_us", "p99": "lat_p99_us"}
# By the axis of a figure.
REPLICA_QUESTIONS = {
    Point.targets.name: "What do replicas cost?",
    Point.quorum.name: "What does a quorum save?",
    Point.cpu_load_pct.name: "What does a slow target do?",
}


def apart_from(item: Measured, *settings: AnySetting) -> tuple[int, str]:
    """Equal for points of one run that differ in these settings alone."""
    point = item.first.ran
    # --max-time gives each point its own times.
    for setting in (*settings, Point.runtime_s, Point.ramp_time_s):
        point = point.without(setting)
    return id(item.run), point.digest()


def plain_write(append: Measured, items: Sequence[Measured]) -> Measured | None:
    """The durable write that an append is built on, with all else equal."""
    own = (Point.method, Point.mode, Point.commit)
    return next(
        (
            item
            for item in items
            if item.first.ran.known(Point.method) is append.first.ran.persistency
            and apart_from(item, *own) == apart_from(append, *own)
        ),
        None,
    )


def order_costs(figure: Figure, items: Sequence[Measured]) -> Iterator[str]:
    """Latency at depth 1, and else the rate. At 4 KiB, or else at the last x."""
    x = USUAL_SIZE_BYTES if USUAL_SIZE_BYTES in figure.xs else figure.xs[-1]
    groups: dict[int, tuple[Measured, list[Measured]]] = {}
    for item in items:
        is_append = item.x == x and item.first.ran.method.record.appends
        if is_append and item.first.ran.targets == 1 and (base := plain_write(item, items)):
            groups.setdefault(id(base), (base, []))[1].append(item)
    for base, appends in groups.values():
        metric = "lat_mean_us" if base.first.ran.iodepth == 1 else "iops"
        values = [item.mean(metric) or 0 for item in (base, *appends)]
        if not all(values):
            continue
        texts = [units.latency(v) if metric != "iops" else f"{v:,.0f} IOPS" for v in values]
        parts = [
            f"with {item.first.ran.commit.words} {text} ({value / values[0]:.2f} times)"
            for item, text, value in zip(appends, texts[1:], values[1:], strict=True)
        ]
        verb = "reaches" if metric == "iops" else "takes"
        text = f"At {figure.place(x)}, {base.line.name} {verb} {texts[0]}. "
        text += f"An append {verb}, {'; '.join(parts)}"
        yield marked(text, [m for item in (base, *appends) for m in item.repeats]) + "."


def change(before: Measured, after: Measured) -> str:
    """Of the median and the tail. A percentile with too few I/Os is not quoted."""
    parts, repeats = [], [*before.repeats, *after.repeats]
    for name, metric in MIDDLE_AND_TAIL.items():
        old_us, new_us = before.mean(metric), after.mean(metric)
        if old_us and new_us and all(m.has_enough_ios(metric) for m in repeats):
            times = f"{new_us / old_us:.2f} times"
            parts.append(f"{name} {units.latency(old_us)} → {units.latency(new_us)} ({times})")
        else:
            parts.append(f"too few I/Os for the {name}")
    return marked(", ".join(parts), repeats)


def replica_changes(figure: Figure, items: Sequence[Measured]) -> Iterator[str]:
    """What changes along the axis, and what that does to each line."""
    axis = figure.spec.axis
    if axis not in REPLICA_QUESTIONS:
        return
    for line in figure.lines:
        own = [item for item in items if item.line is line]
        own.sort(key=lambda item: figure.xs.index(item.x))
        if len(own) < 2 or own[-1].first.ran.targets == 1:
            continue
        first, last = own[0], own[-1]
        low, high = first.first.ran, last.first.ran
        if axis == Point.targets.name:
            what = f"from {low.targets} to {high.targets} targets"
        elif axis == Point.quorum.name:
            # Against the largest quorum that is smaller, which for three targets is a majority.
            first, last = last, own[-2]
            answers = [item.first.ran.quorum or high.targets for item in (first, last)]
            what = f"from {answers[0]} to {answers[1]} of {high.targets} answers"
        else:
            busy = f"{high.busy_targets or high.targets} of {high.targets} targets"
            what = f"from {low.cpu_load_pct}% to {high.cpu_load_pct}% load on {busy}"
        yield f"{line.name}, {what}: {change(first, last)}."


def verdicts(figure: Figure) -> list[str]:
    items = figure.measured()
    if not items:
        return []
    return [*order_costs(figure, items), *replica_changes(figure, items)]


def answers(run: Run, figures: Sequence[Figure]) -> list[tuple[str, str]]:
    """From the figures with one I/O at a time. Replicas are shown by their first series."""
    found: dict[str, list[str]] = {}
    for figure in figures:
        items = [item for item in figure.measured() if item.run is run]
        if not items or any(item.first.ran.iodepth > 1 for item in items):
            continue
        if costs := list(order_costs(figure, items)):
            found.setdefault("What does order cost?", []).extend(costs)
        first_series = [item for item in items if item.line.family == items[0].line.family]
        if changes := list(replica_changes(figure, first_series)):
            found.setdefault(REPLICA_QUESTIONS[figure.spec.axis], changes)
    return [(question, "\n".join(texts)) for question, texts in found.items()]
