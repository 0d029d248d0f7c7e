# SPDX-License-Identifier: BSD-3-Clause
"""run.json: what a run was, on which hosts."""

import json
from pathlib import Path

from rpmabench.model.facts import HostFacts
from rpmabench.model.measurement import About
from rpmabench.model.pair import Pair
from rpmabench.model.suite import Suite
from rpmabench.results import migration
from rpmabench.util import document, inputs
from rpmabench.util.document import Damaged, Node
from rpmabench.util.inputs import InputError

NAME = "run.json"
# It is written here first, and appears by one rename.
DRAFT = "run.json.new"
MAX_REPEATS = 1000


def words(stored: Node, key: str) -> tuple[str, ...]:
    return tuple(item.text() for item in stored.get(key, []).elements())


def repeats(stored: Node) -> int:
    if not 1 <= stored.whole() <= MAX_REPEATS:
        raise stored.wrong(f"from 1 to {MAX_REPEATS}")
    return stored.whole()


def from_json(stored: Node) -> About:
    return About(
        label=stored["label"].text(),
        suite=Suite.from_json(stored["suite"]),
        emulated=stored["emulated"].flag(),
        repeats=repeats(stored["repeats"]),
        fewer_repeats={name: repeats(n) for name, n in stored.get("fewer_repeats", {}).items()},
        version=stored["version"].text(),
        command=tuple(item.text() for item in stored["command"].elements()),
        start=stored["start"].text(),
        end=stored.get("end", "").text(),
        pair=Pair.from_json(stored["pair"]),
        hosts={name: HostFacts.of(facts.texts()) for name, facts in stored["hosts"].items()},
        overridden=words(stored, "overridden"),
        resumed_with=words(stored, "resumed_with"),
        tags=stored.get("tags", {}).texts(),
    )


def read(folder: Path) -> About:
    path = folder / NAME
    try:
        stored = document.read_json(path)
        inputs.check_format(stored["format"].scalar(), path)
        migration.of_run(stored)
        return from_json(stored)
    except Damaged as error:
        raise InputError(f"{path} is damaged: {error}; restore it, or run again") from error


def write(folder: Path, about: About) -> None:
    stored = {
        "format": inputs.FORMAT,
        "version": about.version,
        "label": about.label,
        "tags": about.tags,
        "command": about.command,
        "start": about.start,
        "end": about.end or None,
        "emulated": about.emulated,
        "repeats": about.repeats,
        "fewer_repeats": about.fewer_repeats,
        "overridden": about.overridden,
        "resumed_with": about.resumed_with,
        "pair": about.pair and about.pair.to_json(),
        "hosts": {name: facts.recorded for name, facts in about.hosts.items()},
        "suite": about.suite.to_json(),
    }
    (folder / DRAFT).write_text(json.dumps(stored, indent=1))
    (folder / DRAFT).replace(folder / NAME)
