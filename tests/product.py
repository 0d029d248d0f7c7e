# SPDX-License-Identifier: BSD-3-Clause
"""Where the built product is, and how tests call it."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RPMABENCH = str(ROOT / "build/bin/rpmabench")
LIB = ROOT / "build/lib/rpmabench"
TEST_PROGRAMS = ROOT / "build/tests"
FORMAT_1 = ROOT / "tests/data/format-1"
RELEASE_0_2 = ROOT / "tests/data/release-0.2"

# tools/check --full: whole matrices and long soaks, where the default takes a sample.
FULL = os.environ.get("RPMABENCH_FULL") == "1"


def run(*command, status=0, timeout=300, **options):
    done = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
        **({} if "input" in options else {"stdin": subprocess.DEVNULL}),
        **options,
    )
    assert status is None or done.returncode == status, done.stdout[-3000:] + done.stderr[-6000:]
    return done


def rpmabench(*arguments, **options):
    return run(RPMABENCH, *arguments, **options)


def shell_function(library, *call):
    """Calls a function of the product's shell, and returns what it prints."""
    script = f'source tools/lib/common.sh; source tools/dev/{library}.sh; "$@"'
    return run("bash", "-c", script, "-", *call, cwd=ROOT, timeout=600).stdout
