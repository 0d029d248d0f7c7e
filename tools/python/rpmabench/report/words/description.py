# SPDX-License-Identifier: BSD-3-Clause
"""Says in plain words what a figure measured. It reads what ran, and never the plan."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from rpmabench.drivers import driver_of
from rpmabench.model import workload
from rpmabench.model.facts import UNKNOWN_HOST
from rpmabench.model.measurement import Measurement
from rpmabench.model.media import is_ram
from rpmabench.model.point import SETTINGS, Point
from rpmabench.model.suite import FigureKind
from rpmabench.report import units
from rpmabench.report.data.figure import Figure, Measured, words_of
from rpmabench.report.units import listed
from rpmabench.report.words import which

T = TypeVar("T")

# More values than this are given as a range.
MOST_LISTED = 3
# fio options that the sentence has in words, or that change nothing in it.
WORDED_OPTIONS = ("sync", "rwmixread", "rwmixwrite", "arrival", "job", "engine")
OTHER_SETTINGS = (Point.transport, Point.split, Point.native_flush, Point.huge_pages)


def distinct(values: Iterable[T | None]) -> list[T]:
    return [value for value in dict.fromkeys(values) if value is not None]


def span(values: Iterable[int | None], text: Callable[[int], str] = "{:,}".format) -> str:
    found = sorted(distinct(values))
    if len(found) > MOST_LISTED:
        return f"{text(found[0])} to {text(found[-1])}"
    return listed(list(map(text, found)), "or")


def span_of(values: Iterable[int | None], thing: str) -> str:
    text = span(values)
    return text and f"{text} {thing}{'' if text == '1' else 's'}"


def is_memory_test(m: Measurement) -> bool:
    """It is a test of the target's memory, and does no I/O."""
    driver = driver_of(m.ran)
    return not driver.needs_link and not driver.takes_fio_options


def memory_name(m: Measurement) -> str | None:
    if only := driver_of(m.ran).memory:
        return only.record.title
    kind = m.ran.known(Point.memory)
    if m.conditions and not is_ram(kind):
        if m.conditions.memory_kind is None:
            return "the memory that the job file names"
        kind = m.conditions.memory_kind
    return kind.record.title if kind else None


def workload_name(point: Point) -> str:
    if point.replay:
        return f"a replay of “{point.replay}”"
    if len(workload.streams_of(point.streams or "")) == 1:
        return f"single streams of the workload “{point.workload}”"
    return f"the workload “{point.workload}”"


def read_share(measurements: Sequence[Measurement]) -> str:
    """As counted. Empty unless each of them both read and wrote."""
    if not all({"read_ios", "write_ios"} <= m.values.keys() for m in measurements):
        return ""
    reads, ios = (sum(m.values[key] for m in measurements) for key in ("read_ios", "ios"))
    return f", {reads / ios:.0%} reads"


def work(measurements: Sequence[Measurement]) -> str:
    """The workloads or patterns, with their sizes."""
    points, parts = [m.ran for m in measurements], []
    if mixed := [point for point in points if point.streams]:
        streams = [s for point in mixed for s in workload.streams_of(point.streams or "")]
        sizes = span((stream.size_bytes for stream in streams), units.size)
        workloads = distinct(map(workload_name, mixed))
        share = read_share([m for m in measurements if m.ran.streams]) if len(workloads) < 2 else ""
        parts.append(f"{listed(workloads)} (I/Os of {sizes}{share})")
    if plain := [point for point in points if not point.streams]:
        names = distinct(words_of(m).work for m in measurements if not m.ran.streams)
        # "Random reads" says all that a baseline's "reads" would.
        names = [n for n in names if not any(other.endswith(f" {n}") for other in names)]
        sizes = span((point.known(Point.block_size_bytes) for point in plain), units.size)
        sized = [point for point in plain if driver_of(point).declares(Point.block_size_bytes.name)]
        if any(Point.block_size_bytes not in point for point in sized):
            sizes = f"{sizes} or mixed sizes" if sizes else "mixed sizes"
        joint = ", in blocks of" if any("%" in name for name in names) else " of"
        parts.append(f"{listed(names)}{joint} {sizes}" if sizes else listed(names))
    return listed(parts)


def ways(measurements: Sequence[Measurement]) -> str:
    names = distinct(words_of(m).way or None for m in measurements)
    names = [n for n in names if n not in [f"the {other} engine" for other in names]]
    text = f"by {listed(names)}" if names else ""
    if commits := distinct(m.ran.known(Point.commit) for m in measurements):
        text += f" (committed by {listed([commit.words for commit in commits], 'or')})"
    return text


def shape(points: Sequence[Point], initiators: Iterable[int]) -> str:
    threads = span_of((point.known(Point.threads) for point in points), "thread")
    depths = span(point.known(Point.iodepth) for point in points)
    text = f"with {threads or 'jobs that run in turn'}"
    if (hosts := span_of(initiators, "initiator")) != "1 initiator":
        text += f" on each of {hosts}"
    text += f" at depth {depths}" if depths else " at differing depths"
    if any(point.batch > 1 for point in points):
        most = "up to " if any(point.offered_iops for point in points) else ""
        batches = [point.batch for point in points]
        text += f", in batches of {most}{max(batches) if most else span(batches)}"
    return text


def replication(points: Sequence[Point]) -> Iterator[str]:
    if any(point.targets > 1 for point in points):
        quorums = [point.quorum or point.targets for point in points]
        answering = span(quorums) if any(point.quorum for point in points) else "all"
        targets = span_of((point.targets for point in points), "target")
        yield f"to {targets}, of which {answering} must answer"


def loads(measurements: Sequence[Measurement]) -> Iterator[str]:
    points = [m.ran for m in measurements]
    if rates := span(round(m.values.get("offered_iops", 0)) or None for m in measurements):
        is_random = all(point.values.get("arrival") == "poisson" for point in points)
        yield f"offered at {rates} a second{' with Poisson arrivals' if is_random else ''}"
    if loaded := [point for point in points if point.cpu_load_pct]:
        whose = "the target's CPUs"
        if any(point.targets > 1 for point in loaded):
            busy = span_of((point.busy_targets or point.targets for point in loaded), "target")
            whose = f"the CPUs of {busy}"
        yield f"with {whose} loaded to {span((p.cpu_load_pct for p in points), '{}%'.format)}"
    if any(point.local_threads for point in points):
        writers = span_of((point.local_threads for point in points), "local writer")
        yield f"beside {writers} on the target"


def other_options(points: Sequence[Point]) -> Iterator[str]:
    """Those that every point has alike. One that differs is in the names of the lines."""
    others = [setting.name for setting in OTHER_SETTINGS]
    for key, value in points[0].values.items() if points else ():
        is_own = key in others or (key not in SETTINGS and key not in WORDED_OPTIONS)
        if is_own and all(point.values.get(key) == value for point in points):
            yield f"{key}={value}"


def on_memory(measurements: Sequence[Measurement]) -> Iterator[str]:
    if names := distinct(map(memory_name, measurements)):
        yield f"on {listed(names, 'or')}"


def remote_sentence(measurements: Sequence[Measurement]) -> str:
    points = [m.ran for m in measurements]
    parts = [work(measurements), ways(measurements), *on_memory(measurements), *replication(points)]
    parts += [shape(points, (len(m.initiators) or 1 for m in measurements)), *loads(measurements)]
    if options := list(other_options([p for p in points if driver_of(p).takes_fio_options])):
        parts.append(f"with {listed(options)}")
    text = ", ".join(filter(None, parts))
    return f"{text[0].upper()}{text[1:]}."


def local_sentence(measurements: Sequence[Measurement]) -> str:
    points = [m.ran for m in measurements]
    tests = listed(distinct(words_of(m).work for m in measurements))
    parts = [f"The target's own {tests}"]
    if methods := distinct(words_of(m).way or None for m in measurements):
        many = len(methods) > MOST_LISTED
        parts.append(f"by {len(methods)} methods" if many else f"by {listed(methods)}")
    threads = f"with {span_of((point.threads for point in points), 'thread')}"
    if contending := distinct(point.known(Point.nvm_threads) for point in points):
        memory = listed(distinct(map(memory_name, measurements)), "or")
        parts += [threads, f"of which {span(contending)} use {memory} as NVM and the rest DRAM"]
    else:
        parts += [*on_memory(measurements), threads]
    return ", ".join(parts) + "."


def sentence(figure: Figure) -> str:
    """Points with no network get a sentence of their own."""
    done = [m for item in figure.measured() for m in item.run.done(item.point)]
    remote, local = ([m for m in done if is_memory_test(m) is wanted] for wanted in (False, True))
    found = [remote_sentence(remote)] if remote else []
    found += [local_sentence(local)] if local else []
    found += distinct(words_of(m).note or None for m in done)
    return " ".join(found) or "None of this figure's points was measured."


def memory_note(figure: Figure) -> str:
    """Empty if all used the same, or if the memory is what the figure is about."""
    users = which.by_value(figure, memory_name)
    is_of_paths = figure.spec.kind is FigureKind.ALTERNATIVES
    if len(users) < 2 or figure.spec.axis == Point.memory.name or is_of_paths:
        return ""
    parts = [f"{names} on {memory}" for memory, names in users.items()]
    return f"The lines used different memory: {'; '.join(parts)}."


def disk_note(item: Measured) -> str | None:
    """Of the first target. None for another medium."""
    m, about = item.first, item.run.about
    kind = m.conditions.memory_kind if m.conditions else None
    if not kind or not kind.record.is_drive or not about.pair:
        return None
    disk = about.hosts.get(about.pair.target.name, UNKNOWN_HOST).memory(kind)
    text = f"The disk's model is {disk.model or 'not known'}"
    text += f", and its write cache is {disk.write_cache or 'not known'}."
    return f"{text} Its file system is {disk.file_system}." if disk.file_system else text


def reads_note(m: Measurement) -> str | None:
    if m.ran.memory.record.is_drive and m.ran.method.record.has_engines and "read_ios" in m.values:
        return "Reads by rpmabench's engines come from the target's DRAM, and not from the disk."
    return None


def time_note(figure: Figure) -> str:
    """Empty unless --max-time shortened a point."""
    items = figure.measured()
    short = [
        (item, m) for item in items for m in item.repeats if m.conditions and m.conditions.allowed_s
    ]
    if not short:
        return ""
    times_s = sorted(m.ran.runtime_s for _, m in short)
    ran = " to ".join(distinct(f"{units.rounded(s, 2):g} s" for s in (times_s[0], times_s[-1])))
    asked = listed(
        distinct(f"{item.run.points[item.point].runtime_s:g} s" for item, _ in short), "or"
    )
    count = len({(item.line.name, item.x) for item, _ in short})
    who = (
        "each point was"
        if count == len(items)
        else f"{count} of the {len(items)} points {'was' if count == 1 else 'were'}"
    )
    return f"To fit --max-time, {who} measured for {ran}, in place of {asked}."


def notes(figure: Figure) -> list[str]:
    items = figure.measured()
    of_disks = distinct([*map(disk_note, items), *(reads_note(item.first) for item in items)])
    return list(filter(None, [memory_note(figure), *of_disks, figure.spec.note, time_note(figure)]))
