# SPDX-License-Identifier: BSD-3-Clause
"""Runs as the custom JSON of github-action-benchmark, which takes one direction in a file."""

import statistics
from typing import NotRequired, TypedDict

from rpmabench.history import tracked
from rpmabench.model.measurement import Run
from rpmabench.model.metrics import METRICS


class Entry(TypedDict):
    name: str
    unit: str
    value: float
    range: NotRequired[str]
    extra: str


def entries_of(run: Run, higher_is_better: bool, prefix: str = "") -> list[Entry]:
    """The action follows an entry by its name, so that holds nothing of one night."""
    measured = tracked.samples_of(run)
    names = tracked.distinct_names(measured)
    tags = [f"{key}={value}" for key, value in run.about.tags.items()]
    caveats, entries = tracked.caveats_of(run), []
    for subject, samples in measured.items():
        metric = METRICS[subject.metric]
        if not samples or metric.higher_is_better != higher_is_better:
            continue
        name = f"{prefix}{names[subject]}: {metric.title}"
        notes = [caveat.value for caveat in caveats.get(subject.point_id, [])]
        entry = Entry(
            name=f"{name} (emulated)" if run.emulated else name,
            unit=metric.unit or metric.title,
            value=statistics.fmean(samples),
            extra="\n".join([f"repeats: {len(samples)}", *notes, *tags]),
        )
        if len(samples) > 1:
            entry["range"] = f"± {statistics.stdev(samples):.3g}"
        entries.append(entry)
    return entries
