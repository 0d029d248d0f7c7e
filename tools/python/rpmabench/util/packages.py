# SPDX-License-Identifier: BSD-3-Clause
"""Finds the packages that drawing, statistics and traces need. All else needs none."""

import fcntl
import hashlib
import os
import subprocess
import sys
from collections.abc import Collection
from importlib import metadata
from pathlib import Path

from rpmabench.util.inputs import CheckFailed
from rpmabench.util.places import HOME

REQUIREMENTS = HOME / "tools" / "requirements.txt"


def has_packages(names: Collection[str]) -> bool:
    """Whether this Python has them, in the versions that the requirements allow."""
    try:
        from packaging.requirements import Requirement
        from packaging.version import InvalidVersion
    except ImportError:
        return False  # packaging is itself one of the requirements
    lines = (line.partition("#")[0].strip() for line in REQUIREMENTS.read_text().splitlines())
    allowed = {each.name: each.specifier for each in map(Requirement, filter(None, lines))}
    try:
        return all(allowed[n].contains(metadata.version(n), prereleases=True) for n in names)
    except (metadata.PackageNotFoundError, InvalidVersion):
        return False


def environment_with(requirements: Path) -> Path:
    """The Python of a cached virtual environment that has them."""
    cache = Path(os.environ["RPMABENCH_CACHE"])
    venv = cache / "python"
    python = venv / "bin" / "python"
    stamp = venv / f".has-{hashlib.sha256(requirements.read_bytes()).hexdigest()[:10]}"
    if stamp.exists() and python.exists():
        return python
    print(f"Installing Python packages (once, into {venv})", file=sys.stderr)
    cache.mkdir(parents=True, exist_ok=True)
    pip = [str(python), "-m", "pip", "install", "-q", "--no-compile", "--disable-pip-version-check"]
    # An older wheel is better than a newer source, which needs a compiler and Python's headers.
    pip.append("--prefer-binary")
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    steps = [
        (
            [sys.executable, "-m", "venv", str(venv)],
            f"cannot make a virtual environment; on Debian or Ubuntu, install python{version}-venv",
        ),
        (
            [*pip, "-r", str(requirements)],
            f"cannot install the packages of {requirements}; install them yourself, "
            "and name that Python in RPMABENCH_PYTHON",
        ),
    ]
    with (cache / "python.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for command, failure in steps:
            done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sys.stderr, check=False)
            if done.returncode:
                raise CheckFailed(failure)
        stamp.touch()
    return python


def require(*names: str) -> None:
    """Starts this command again in our own environment, unless this Python has the packages."""
    if os.environ.get("RPMABENCH_PYTHON") or has_packages(names):
        return
    python = str(environment_with(REQUIREMENTS))
    variables = os.environ | {"RPMABENCH_PYTHON": python}
    if variables.pop("PYTHONDONTWRITEBYTECODE", None):
        # Compiling the packages at every start takes seconds. Nothing is written beside a source.
        variables["PYTHONPYCACHEPREFIX"] = str(Path(variables["RPMABENCH_CACHE"]) / "bytecode")
    os.execve(python, [python, *sys.orig_argv[1:]], variables)


if __name__ == "__main__":
    try:
        pythons = {environment_with(Path(name)) for name in sys.argv[1:]}
    except CheckFailed as error:
        sys.exit(f"rpmabench: {error}")
    print(*pythons)
