# SPDX-License-Identifier: BSD-3-Clause
"""The commands as a whole: their help, their manual, and the shell tests."""

import re

import pytest

from product import ROOT, rpmabench, run

COMMANDS = re.findall(r"(?m)^  (\w+)   +\w", rpmabench("--help").stdout)


@pytest.mark.slow
def test_ddio():
    assert "1..4" in run("bats", "--tap", ROOT / "tests/tools/ddio.bats", timeout=60).stdout


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_has_help_and_is_in_the_manual(command):
    assert "Example:" in rpmabench(command, "--help").stdout
    assert f"rpmabench {command}" in (ROOT / "README.md").read_text()
    assert f"\n.SS {command}\n" in (ROOT / "docs/rpmabench.1").read_text()


def test_the_help_lists_every_command():
    scripts = {path.name for path in (ROOT / "tools/commands").iterdir()} - {"host"}
    modules = (ROOT / "tools/python/rpmabench/cli").glob("*.py")
    python = {path.stem for path in modules if "\ndef parser(" in path.read_text()}
    assert set(COMMANDS) == scripts | python | {"mem"}


def test_every_engine_option_is_in_the_manual():
    options = re.findall(r"(?m)^(\w+) *:", rpmabench("fio", "--enghelp=librpma_apm_client").stdout)
    manual = (ROOT / "docs/engines.md").read_text()
    assert "serverip" in options
    assert [option for option in options if f"| `{option}` |" not in manual] == []


def test_links_in_the_docs_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
