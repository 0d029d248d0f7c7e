# SPDX-License-Identifier: BSD-3-Clause
"""Where each method is correct. The crash model decides, and the records and the manual follow."""

import itertools
import re
from typing import NamedTuple

import pytest

from product import FULL, ROOT, TEST_PROGRAMS, run
from rpmabench.model import durability
from rpmabench.model.durability import DdioState, Promise, Writes
from rpmabench.model.facts import HostFacts
from rpmabench.model.media import Memory
from rpmabench.model.methods import WRITE_METHODS, Flusher
from rpmabench.model.pair import Target
from rpmabench.model.terms import Ddio
from stand_in import FACTS

WAYS = ["plain", "tail", "rotating", "checksum"]
STATES = 50_000 if FULL else 500


class Kind(NamedTuple):
    """In the manual's words."""

    domain: str
    ddio: str
    placement: str

    @property
    def words(self):
        ddio = "ddio" if self.ddio == "on" else "no-ddio"
        return [self.domain.lower(), ddio, self.placement.replace(" ", "-")]

    @property
    def facts(self):
        domain = {"ADR": "memory_controller", "eADR": "cpu_cache"}[self.domain]
        ordering = "per_region" if self.placement == "in order" else "relaxed"
        own = {"devdax.persistence_domain": domain, "ddio": self.ddio, "write_ordering": ordering}
        return HostFacts.of(FACTS | own)


KINDS = [
    Kind(*kind)
    for kind in itertools.product(["ADR", "eADR"], ["off", "on"], ["in order", "out of order"])
]
EACH_METHOD = pytest.mark.parametrize("method", WRITE_METHODS)
EACH_KIND = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: "-".join(kind.words))


def is_established(method, kind):
    ddio = DdioState.of(Target(name="target", ssh="local"), kind.facts, Ddio(kind.ddio))
    writes = Writes(Promise.BATCH, method, Memory.DEVDAX)
    return durability.assess(writes, ddio, kind.facts, emulated=False).doubt is None


def in_the_manual(method, *row):
    section = (ROOT / "docs/durability.md").read_text().partition("## Which method is correct")[2]
    lines = section.partition("\n## ")[0].splitlines()
    heading, _, *rows = (
        [cell.strip() for cell in li.split("|")[1:-1]] for li in lines if "|" in li
    )
    (column,) = [at for at, title in enumerate(heading) if title.lower().startswith(method)]
    (cells,) = [cells for cells in rows if cells[: len(row)] == list(row)]
    return cells[column]


def model(states, *words, status):
    return run(TEST_PROGRAMS / "crash_logs", states, 1, *words, status=status, timeout=3000).stdout


@EACH_METHOD
@EACH_KIND
def test_the_manual_follows_the_records(method, kind):
    assert in_the_manual(method, *kind) == ("yes" if is_established(method, kind) else "**no**")


@pytest.mark.slow
@EACH_METHOD
@EACH_KIND
def test_a_method_loses_data_just_where_it_is_not_established(method, kind):
    for way in WAYS:
        if is_established(method, kind):
            assert "no loss" in model(STATES, method, way, *kind.words, status=0)
        else:
            said = model(50_000, method, way, *kind.words, status=1)
            assert re.search("reported durable is lost|torn record|the log is gone", said)


@pytest.mark.slow
@EACH_METHOD
def test_a_disk_keeps_what_the_cpu_flushes_and_refuses_the_rest(method):
    by_cpu = method.record.flusher is Flusher.CPU
    assert in_the_manual(method, "a disk") == ("yes" if by_cpu else "refused")
    for way in WAYS:
        said = model(4 * STATES, method, way, "disk", status=0 if by_cpu else 1)
        assert ("no loss" if by_cpu else "disk") in said
