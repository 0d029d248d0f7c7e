# SPDX-License-Identifier: BSD-3-Clause
"""The man pages and the completion know all that the commands do."""

import importlib
import os
import re

import pytest

from product import ROOT, RPMABENCH, run

PAGES = ["rpmabench.1", "rpmabench-engines.7"]
PYTHON_COMMANDS = sorted(
    path.stem
    for path in (ROOT / "tools/python/rpmabench/cli").glob("*.py")
    if "\ndef parser(" in path.read_text()
)
COMPLETE = """source tools/completion.bash
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _rpmabench; echo "${COMPREPLY[@]}" """


def options_of(command):
    parser = importlib.import_module(f"rpmabench.cli.{command}").parser()
    return {name for action in parser._actions for name in action.option_strings} - {"-h"}


def text_of(page):
    """Without changes of font."""
    return re.sub(r"\\f[BIR]", "", (ROOT / "docs" / page).read_text()).replace("\\-", "-")


def completed(*words):
    return set(run("bash", "-c", COMPLETE, "-", RPMABENCH, *words, cwd=ROOT).stdout.split())


@pytest.mark.slow
def test_the_man_pages_are_current(tmp_path):
    run(ROOT / "tools/dev/man-pages", tmp_path, env=os.environ | {"COLUMNS": "40"})
    for page in PAGES:
        is_current = (tmp_path / page).read_text() == (ROOT / "docs" / page).read_text()
        assert is_current, f"docs/{page} is stale; run tools/dev/man-pages"


def test_the_man_page_describes_every_option():
    parts = re.split(r"(?m)^\.SS (\w+)$", text_of("rpmabench.1"))
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    for command in PYTHON_COMMANDS:
        terms = set(re.findall(r"\.TP\n(--[\w-]+)", sections[command]))
        assert terms == options_of(command) - {"--help"}, command
    assert "--forgetful gives the targets a cache" in sections["lab"]
    assert re.search(r"--nvm-threads N\s+contend: one split", sections["mem"])


def test_the_engines_page_describes_every_option():
    text = text_of("rpmabench-engines.7")
    options = re.findall(r'OPTION\("(\w+)"', (ROOT / "engines/options.c").read_text())
    assert re.findall(r"\.TP\n(\w+)=", text) == options
    assert re.search(r"flush=batch\|each\|fsync\|none\s+Client: .*\nDefault: batch\.", text)


@pytest.mark.slow
@pytest.mark.default_cases("history", "trace")
@pytest.mark.parametrize("command", PYTHON_COMMANDS)
def test_a_command_and_exactly_its_options_are_completed(command):
    assert command in completed("")
    assert completed(command, "--") == options_of(command)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("lab ", "up down status exec cut"),
        ("lab up --f", "--forgetful"),
        ("mem st", "store stream"),
        ("mem store --n", "--node --nvm-threads"),
        ("engines ", "install uninstall"),
        ("trace ", "streams workload replay"),
        ("run c", "capacity ci cpuload"),
        ("run --out c", ""),
        ("export x --format g", "github-bigger github-smaller"),
        ("verify --memory = d", "devdax disk dram"),
        ("fio --output-", "--output-format"),
    ],
)
def test_actions_and_values_are_completed(words, expected):
    assert completed(*words.split(" ")) == set(expected.split())
