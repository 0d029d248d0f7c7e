# SPDX-License-Identifier: BSD-3-Clause
"""Says in a few words what some points have in common, such as "all GPSPM random writes"."""

from collections.abc import Collection, Mapping

from rpmabench.drivers import driver_of
from rpmabench.model.measurement import Run
from rpmabench.model.point import Point
from rpmabench.util import inputs

# A point's traits in words, by what each is about.
Traits = Mapping[str, str]
NAME, WORK, SIZE = "the name", "the work", "the size"
# Their words are above.
NAMED = {setting.name for setting in (Point.tool, Point.method, Point.readwrite, Point.round)}
NAMED.add(Point.block_size_bytes.name)
# Longer values, such as a job file's text, describe nothing.
LONGEST_VALUE = 24


def traits_of(run: Run, point_id: str) -> Traits:
    point = run.points[point_id]
    words = driver_of(point).words(point, next((m.values for m in run.done(point_id)), {}))
    traits = {NAME: words.name, WORK: words.work if words.work.endswith("s") else ""}
    if size_bytes := point.known(Point.block_size_bytes):
        traits[SIZE] = f"of {inputs.size_text(size_bytes)}"
    for key, value in point.values.items():
        if key not in NAMED and len(str(value)) <= LONGEST_VALUE:
            traits[key] = f"{key}={value}"
    return {about: text for about, text in traits.items() if text}


def having(traits: Traits, points: Mapping[str, Traits]) -> set[str]:
    return {name for name, own in points.items() if traits.items() <= own.items()}


def phrase(traits: Traits) -> str:
    settings = ", ".join(text for about, text in traits.items() if about not in (NAME, WORK, SIZE))
    words = [traits.get(NAME), traits.get(WORK, "points"), traits.get(SIZE)]
    return " ".join(filter(None, [*words, settings and f"with {settings}"]))


def described(some: Collection[str], points: Mapping[str, Traits]) -> str:
    if len(some) == 1:
        return min(some)
    if len(some) == len(points):
        return f"all {len(points)} points"
    first, *others = (points[name] for name in sorted(some))
    shared = {key: text for key, text in first.items() if all(o.get(key) == text for o in others)}
    alike = having(shared, points)
    # A trait stays only if other points would match without it. The work is the phrase's noun.
    for about in reversed(list(shared)):
        fewer = {key: text for key, text in shared.items() if key != about}
        if about != WORK and having(fewer, points) == alike:
            shared = fewer
    if len(alike) == len(some):
        return f"all {phrase(shared)}"
    return f"{len(some)} of the {len(alike)} {phrase(shared)}"
