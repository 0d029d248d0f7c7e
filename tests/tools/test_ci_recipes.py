# SPDX-License-Identifier: BSD-3-Clause
"""The manual's recipes measure the commit that they tag, and publish on a bad night too."""

import importlib
import os
import re
import shlex

import pytest
import yaml

from product import ROOT, run

GITHUB, GITLAB, ACTION = map(
    yaml.safe_load, re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text())
)
ALSO_AFTER_A_FAILURE = "${{ !cancelled() }}"
STEPS = GITHUB["jobs"]["measure"]["steps"]
# It records its arguments, and fails where FAILING says.
STAND_IN = """#!/bin/bash
echo "${0##*/} ${*@Q}" >>"$HOME/calls"
[[ ${1:-${0##*/}} != "$FAILING" ]]
"""


def github_script():
    """As the runner goes through the steps."""
    lines = ["status=0"]
    for step in (step for step in STEPS if "run" in step):
        condition = "true" if step.get("if") == ALSO_AFTER_A_FAILURE else "((status == 0))"
        command = f'(set -a; source "$GITHUB_ENV"; bash -ec {shlex.quote(step["run"])})'
        lines.append(f"if {condition}; then {command} || status=1; fi")
    return "\n".join([*lines, "exit $status"])


SCRIPTS = {"github": github_script(), "gitlab": "\n".join(["set -e", *GITLAB["measure"]["script"]])}


def calls_of(system, folder, failing=""):
    for name in ("tools/build", "build/bin/rpmabench", "install-driver"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(STAND_IN)
        (folder / name).chmod(0o755)
    (folder / "variables").touch()
    (folder / "site").mkdir()
    variables = {"HOME": str(folder), "PATH": os.defpath, "FAILING": failing}
    variables |= {"GITHUB_SHA": "abc", "CI_COMMIT_SHA": "abc", "GITHUB_STEP_SUMMARY": "summary"}
    variables["GITHUB_ENV"] = str(folder / "variables")
    run("bash", "-c", SCRIPTS[system], cwd=folder, env=variables, status=1 if failing else 0)
    return [shlex.split(line) for line in (folder / "calls").read_text().splitlines()]


@pytest.mark.parametrize("system", SCRIPTS)
def test_the_tagged_commit_is_built_and_deployed_and_judged_by_the_nights(system, tmp_path):
    build, driver, *calls = calls_of(system, tmp_path)
    options = {
        name: importlib.import_module(f"rpmabench.cli.{name}").parser().parse_args(arguments)
        for _, name, *arguments in calls
    }
    assert (build, driver) == (["build"], ["install-driver"])
    assert list(options) == ["deploy", "run", "compare", "report", "history"]
    assert options["report"].out == options["history"].out.parent / options["run"].out.name
    assert options["run"].tag == ["commit=abc"]
    assert options["deploy"].pair == options["run"].pair
    assert options["compare"].new == options["run"].out
    assert options["compare"].base == options["history"].folders == [options["run"].out.parent]


@pytest.mark.parametrize("failing", ["build", "install-driver", "deploy"])
@pytest.mark.parametrize("system", SCRIPTS)
def test_an_older_build_is_never_measured_under_the_new_tag(system, failing, tmp_path):
    assert ["rpmabench", "run"] not in [call[:2] for call in calls_of(system, tmp_path, failing)]


@pytest.mark.parametrize("failing", ["run", "compare", "history"])
@pytest.mark.parametrize("system", SCRIPTS)
def test_the_pages_are_written_on_a_bad_night(system, failing, tmp_path):
    assert [call[1] for call in calls_of(system, tmp_path, failing)[-2:]] == ["report", "history"]


def test_the_steps_after_the_gate_run_when_it_fails():
    assert STEPS[0]["uses"].startswith("actions/checkout@")
    for step in [STEPS[-1], GITHUB["jobs"]["publish"], *ACTION]:
        assert step["if"] == ALSO_AFTER_A_FAILURE


def test_gitlab_publishes_from_a_runner_that_exists():
    assert GITLAB["pages"]["tags"] == GITLAB["measure"]["tags"]
    assert GITLAB["pages"]["rules"][0]["when"] == GITLAB["measure"]["artifacts"]["when"] == "always"
