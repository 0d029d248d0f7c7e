# SPDX-License-Identifier: BSD-3-Clause
"""A method and a medium are each one record, and other code asks that record."""

import ast
from dataclasses import replace
from itertools import product

import pytest

from product import ROOT
from rpmabench.model import durability
from rpmabench.model.durability import DdioState, Durability, Promise, Writes
from rpmabench.model.facts import HostFacts
from rpmabench.model.media import Memory
from rpmabench.model.methods import AppendMode, Method
from rpmabench.model.terms import Ddio, Source
from stand_in import FACTS

PACKAGE = ROOT / "tools/python/rpmabench"
KINDS = {kind.__name__ for kind in (Method, AppendMode, Memory)}
WORDS = {member.value for kind in (Method, AppendMode, Memory) for member in kind}


def established(method):
    """The kinds of target on which it is, of all that a survey tells apart."""
    found = []
    domains, states = ["memory_controller", "cpu_cache"], [*Ddio, None]
    for memory, domain, state in product(Memory, domains, states):
        host = HostFacts.of(FACTS | {f"{memory}.persistence_domain": domain})
        ddio = DdioState(state, state and Source.READ)
        verdict = durability.assess(Writes(Promise.BATCH, method, memory), ddio, host, False)
        if verdict.durability is Durability.ESTABLISHED:
            found.append((memory, domain, state))
    return found


@pytest.mark.parametrize("method", [m for m in Method if not m.record.appends])
def test_a_method_whose_record_has_no_needs_is_established_nowhere(method, monkeypatch):
    assert established(method)
    monkeypatch.setattr(method, "record", replace(method.record, needs=None))
    assert established(method) == []


def is_a_name(node):
    match node:
        case ast.Attribute(value=ast.Name(id=kind)):
            return kind in KINDS
        case ast.Constant(value=word):
            return word in WORDS
        case ast.Tuple(elts=parts) | ast.List(elts=parts) | ast.Set(elts=parts):
            return any(map(is_a_name, parts))
    return False


def compares_by_name(node):
    match node:
        case ast.Compare(left=left, comparators=others):
            return any(map(is_a_name, [left, *others]))
        case ast.MatchValue(value=value):
            return is_a_name(value)
    return False


@pytest.mark.slow
def test_only_the_records_and_drivers_compare_a_method_or_medium_by_name():
    """And the migration, which knows what an old version wrote of one medium."""
    for question in ("kind is Memory.DRAM", "m in (Method.APM, other)", "point.mode == 'hw'"):
        assert compares_by_name(ast.parse(question, mode="eval").body)
    comparing = {
        str(path.relative_to(PACKAGE))
        for path in PACKAGE.rglob("*.py")
        if "drivers" not in path.relative_to(PACKAGE).parts
        and any(map(compares_by_name, ast.walk(ast.parse(path.read_text()))))
    }
    assert comparing == {"model/media.py", "results/migration.py"}
