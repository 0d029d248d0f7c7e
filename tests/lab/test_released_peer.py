# SPDX-License-Identifier: BSD-3-Clause
"""Each release's engines work with today's, in both roles. They come from git's history."""

import os
import tempfile
from pathlib import Path

import pytest
from guests import OURS, finish

from product import ROOT, run, shell_function

RELEASES = {
    "0.2": "d09160e2d106b80f00997e525a10ca2b71ba2534",
    "0.3": "3abcceee1259bc2c9b3d28b877efdf958e7bd1ff",
}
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


@pytest.fixture(scope="module", params=RELEASES)
def released_fio(request):
    """The guests see the checkout, but have their own /tmp."""
    commit = RELEASES[request.param]
    found = run("git", "cat-file", "-e", commit, cwd=ROOT, status=None)
    assert not found.returncode, "this needs the history; run: git fetch --unshallow"
    tree = shell_function("fio-source", "fio_configured", "system")
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as name:
        folder = Path(name)
        folder.chmod(0o755)
        run("git", "archive", "-o", folder / "source.tar", commit, "--", ":!tests", cwd=ROOT)
        run("tar", "-xf", "source.tar", cwd=folder)
        run("cmake", "-B", "build", f"-DFIO_TREE={tree}", "-DCMAKE_BUILD_TYPE=None", cwd=folder)
        run("cmake", "--build", "build", f"-j{os.cpu_count()}", "--target", "engines", cwd=folder)
        fio = [folder / "build/bin/rpmabench", "fio"]
        assert "token" not in run(*fio, "--enghelp=librpma_apm_server").stdout
        yield fio


@pytest.mark.default_cases(
    "0.3-client-apm-librpma",
    "0.3-client-log-sw-librpma",
    "0.3-server-gpspm-librpma",
    "0.3-server-log-hw-verbs",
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


@pytest.mark.default_cases("0.3")
def test_a_client_with_a_token_leaves_a_released_server_at_once(lab, released_fio):
    server = lab.server("apm", fio=released_fio)
    lab.client("apm", token=7).fails("belongs to another run")
    server.fails("went away")
