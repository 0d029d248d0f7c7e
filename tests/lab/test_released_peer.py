# SPDX-License-Identifier: BSD-3-Clause
"""The engines of release 0.2 work with today's, in both roles. They come from git's history."""

import os
import tempfile
from pathlib import Path

import pytest
from guests import OURS, finish

from product import ROOT, run, shell_function

RELEASE = "d09160e2d106b80f00997e525a10ca2b71ba2534"
VERIFY = {"verify": "crc32c", "verify_fatal": 1}
DEEP = {"iodepth": 16, "iodepth_batch_submit": 8}
# What the client does, and what both ends are told.
JOBS = {
    "apm": ("apm", VERIFY | DEEP, {}),
    "gpspm": ("gpspm", VERIFY | DEEP, {}),
    "gpspm-alone": ("gpspm", VERIFY | {"sync": 1}, {}),
    "log-hw": ("aof", {"rw": "write", "commit": "tail"} | DEEP, {"mode": "hw"}),
    "log-sw": ("aof", {"rw": "write", "commit": "rotating"} | DEEP, {"mode": "sw"}),
}


@pytest.fixture(scope="module")
def released_fio():
    """The guests see the checkout, but have their own /tmp."""
    found = run("git", "cat-file", "-e", RELEASE, cwd=ROOT, status=None)
    assert not found.returncode, "this needs the history; run: git fetch --unshallow"
    tree = shell_function("fio-source", "fio_configured", "system")
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as name:
        folder = Path(name)
        folder.chmod(0o755)
        run("git", "archive", "-o", folder / "source.tar", RELEASE, "--", ":!tests", cwd=ROOT)
        run("tar", "-xf", "source.tar", cwd=folder)
        run("cmake", "-B", "build", f"-DFIO_TREE={tree}", "-DCMAKE_BUILD_TYPE=None", cwd=folder)
        run("cmake", "--build", "build", f"-j{os.cpu_count()}", "--target", "engines", cwd=folder)
        fio = [folder / "build/bin/rpmabench", "fio"]
        assert "allow" not in run(*fio, "--enghelp=librpma_apm_server").stdout
        yield fio


@pytest.mark.default_cases(
    "client-apm-librpma", "client-log-sw-librpma", "server-gpspm-librpma", "server-log-hw-verbs"
)
@pytest.mark.parametrize("transport", ["librpma", "verbs"])
@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("released", ["client", "server"])
def test_the_release_as_a_peer(lab, released_fio, released, job, transport):
    method, work, both = JOBS[job]
    fio = {"client": OURS, "server": OURS} | {released: released_fio}
    server = lab.server(method, fio=fio["server"], transport=transport, busy_wait_polling=0, **both)
    client = lab.client(
        method, fio=fio["client"], transport=transport, io_size="256k", **work, **both
    )
    done = finish(client, server)
    assert done["write"]["total_ios"] == 64
    assert done["read"]["total_ios"] == (64 if "verify" in work else 0)
