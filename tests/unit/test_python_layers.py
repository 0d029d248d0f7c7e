# SPDX-License-Identifier: BSD-3-Clause
"""Each Python package imports only those before it, as docs/architecture.md lists them."""

import ast

from product import ROOT

PACKAGE = ROOT / "tools/python/rpmabench"
LAYERS = [
    *("util", "model", "stats", "drivers", "results", "suite", "hosts", "doctor", "plan"),
    *("limits", "nights", "compare", "report", "history", "ab", "advise", "verify", "trace"),
    *("discovery", "cli"),
]


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("rpmabench."))


def test_no_module_lies_loose_and_each_package_has_its_place():
    assert [path.name for path in PACKAGE.glob("*.py")] == ["__init__.py"]
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(LAYERS)


def test_a_package_imports_only_those_before_it():
    upward = [
        (str(path.relative_to(PACKAGE)), other)
        for place, name in enumerate(LAYERS)
        for path in (PACKAGE / name).rglob("*.py")
        for other in imported_packages(path)
        if other in LAYERS[place + 1 :]
    ]
    assert upward == []
