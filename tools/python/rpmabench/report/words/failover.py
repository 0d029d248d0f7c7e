# SPDX-License-Identifier: BSD-3-Clause
"""What the loss of a target cost, and how long a log takes to open, in sentences."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rpmabench.model.measurement import Caveat, Happening, Measurement, Run
from rpmabench.model.metrics import FAULT_PHASES
from rpmabench.model.point import Point
from rpmabench.report import units
from rpmabench.report.data.figure import Figure, Measured, marked

PAUSE, CATCH_UP, OPEN = "longest_pause_us", "catch_up_us", "log_open_us"


class Loss(NamedTuple):
    """A repeat in which something befell a target."""

    figure: Figure
    item: Measured
    repeat: Measurement

    @property
    def pause_us(self) -> float:
        return self.repeat.values.get(PAUSE, 0)


def losses(figures: Sequence[Figure]) -> list[Loss]:
    """The longest pause first."""
    items = [(figure, item) for figure in figures for item in figure.measured()]
    found = [Loss(figure, item, m) for figure, item in items for m in item.repeats if m.events]
    return sorted(found, key=lambda loss: -loss.pause_us)


def cost(figures: Sequence[Figure]) -> Iterator[str]:
    """Of the worst case, as that is what a system must be built for."""
    planned = [loss for loss in losses(figures) if loss.repeat.ran.fault and loss.pause_us]
    if not planned or not (fault := planned[0].repeat.ran.fault):
        return
    (_, item, m), pause = planned[0], units.latency(planned[0].pause_us)
    text = f"Commits paused for at most {pause}: {marked(item.line.name, [m])}, when {fault.words}."
    tails = {phase: m.values.get(f"lat_p99_{phase}_us") for phase in FAULT_PHASES}
    if known := [f"{units.latency(us)} {phase}" for phase, us in tails.items() if us]:
        text += f" There, the p99 was {units.listed(known)}."
    yield text
    if len(planned) > 1:
        shortest = units.latency(planned[-1].pause_us)
        yield f"The shortest pause of {len(planned)} faults was {shortest}."
    returning = [loss.repeat for loss in planned if Point.fault_for_s in loss.repeat.ran]
    if times_us := [own.values[CATCH_UP] for own in returning if CATCH_UP in own.values]:
        yield f"A target that returned caught up within {units.latency(max(times_us))}."
    if late := sum(map(stayed_out, returning)):
        yield f"After {late} of them, the target did not count again before the point ended."


def stayed_out(m: Measurement) -> bool:
    states = {e.target: e.kind for e in m.events if e.kind in (Happening.LOST, Happening.LIVE)}
    return Happening.LOST in states.values()


def openings(figure: Figure) -> Iterator[str]:
    """At both ends of the axis."""
    for line in figure.lines:
        own = [item for item in figure.measured() if item.line is line and item.mean(OPEN)]
        ends = [own[0], own[-1]] if len(own) > 1 else own
        parts = [f"{units.latency(end.mean(OPEN) or 0)} at {figure.place(end.x)}" for end in ends]
        if parts:
            yield f"{line.name}: {units.listed(parts)}."


def unplanned_losses(figure: Figure) -> Iterator[str]:
    for item in figure.measured():
        for m in (m for m in item.repeats if Caveat.LOST_TARGET in m.caveats):
            lost = [e for e in m.events if e.kind is Happening.LOST]
            when = units.listed([f"{event.target} at {event.time_s:.1f} s" for event in lost])
            yield (
                f"{figure.name_of(item)}, repeat {m.repeat}, lost a target that it was not meant to"
                + (f". The client set aside {when}." if when else ".")
            )


def answers(run: Run, figures: Sequence[Figure]) -> Iterator[tuple[str, str]]:
    own = [figure.of_run(run) for figure in figures]
    if costs := list(cost(own)):
        yield "What does a lost target cost?", "\n".join(costs)
    if times := [text for part in own for text in openings(part.best)]:
        yield "How long does a log take to open?", "\n".join(times)
