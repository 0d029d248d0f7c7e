# SPDX-License-Identifier: BSD-3-Clause
"""The parts of the report import one way."""

import re

from product import ROOT

REPORT = ROOT / "tools/python/rpmabench/report"
PARTS = ["units", "data", "words", "drawing", "section", "page"]
IMPORT = re.compile(r"^from rpmabench\.report(?:\.(\w+)| import (.+))", re.MULTILINE)


def test_each_part_imports_only_those_before_it():
    for file in set(REPORT.rglob("*.py")) - {REPORT / "__init__.py"}:
        own, text = file.relative_to(REPORT).parts[0].removesuffix(".py"), file.read_text()
        used = {name for found in IMPORT.findall(text) for name in "".join(found).split(", ")}
        assert used <= set(PARTS[: PARTS.index(own) + 1]), file
        assert own == "drawing" or "matplotlib" not in text, file
