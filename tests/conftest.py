# SPDX-License-Identifier: BSD-3-Clause
import os
import sys
from pathlib import Path

import pytest

from product import FULL, ROOT

os.environ.setdefault("RPMABENCH_BIN", str(ROOT / "build/bin"))
# The tests start Python hundreds of times, so it must not compile every module anew each time.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
os.environ.setdefault("RPMABENCH_PYTHON", sys.executable)
# The key of the fingerprints in results is kept there, and not in the home of whoever tests.
os.environ["XDG_STATE_HOME"] = str(ROOT / "build/state")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out the lab and the slow tests")


def pytest_ignore_collect(collection_path, config):
    if config.getoption("quick") and collection_path == ROOT / "tests/lab":
        return True
    return None


def runs_by_default(item):
    if item.get_closest_marker("full"):
        return False
    cases = item.get_closest_marker("default_cases")
    return cases is None or item.callspec.id in cases.args


def check_default_cases(items):
    """A renamed case must not drop out of the default run unseen."""
    found = {(item.function, item.callspec.id) for item in items if hasattr(item, "callspec")}
    for item in items:
        for mark in item.iter_markers("default_cases"):
            if unknown := [case for case in mark.args if (item.function, case) not in found]:
                raise pytest.UsageError(f"{item.originalname} has no case {unknown[0]}")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """The longest tests and cases run with --full, or when the command line names their ids."""
    named_files = {Path(word.partition("::")[0]).resolve() for word in config.args if "::" in word}
    others = [item for item in items if item.path not in named_files]
    check_default_cases(others)
    left_out = [] if FULL else [item for item in others if not runs_by_default(item)]
    if config.getoption("quick"):
        slow = [item for item in others if item.get_closest_marker("slow")]
        left_out += [item for item in slow if item not in left_out]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    """A test that CI cannot run must not pass unseen."""
    if hasattr(config, "workerinput"):
        return
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    count = {key: len(stats.get(key, [])) for key in ("passed", "failed", "error", "skipped")}
    failed = count["failed"] + count["error"]
    print(f"{count['passed']} passed, {failed} failed, {count['skipped']} skipped")


def pytest_sessionfinish(session):
    stats = session.config.pluginmanager.get_plugin("terminalreporter").stats
    if os.environ.get("CI") and stats.get("skipped"):
        session.exitstatus = 1
