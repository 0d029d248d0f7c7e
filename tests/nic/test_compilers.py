# SPDX-License-Identifier: BSD-3-Clause
"""Other compilers build all of the product with no warning, and its engines then work."""

import os

import pytest
from on_nic import fio

from product import ROOT, run, shell_function

LEAST = ["-DWITH_LIBRPMA=OFF", "-DWITH_PMDK=OFF"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("gcc", "options"),
    [("8", LEAST), ("newest", []), (None, [])],
    ids=["gcc-8-without-pmdk", "newest-gcc", "clang"],
)
def test_it_builds_links_and_runs(tmp_path, gcc, options):
    compiler = shell_function("old-systems", "other_gcc", gcc) if gcc else "clang"
    tree = shell_function("fio-source", "fio_configured", "system")
    chosen = [f"-DCMAKE_C_COMPILER={compiler}", f"-DFIO_TREE={tree}", "-DWITH_WERROR=ON"]
    no_debug_info = ["-DCMAKE_BUILD_TYPE=None", "-DCMAKE_C_FLAGS=-O2"]
    run("cmake", "-S", ROOT, "-B", tmp_path, *chosen, *no_debug_info, *options)
    run("cmake", "--build", tmp_path, f"-j{os.cpu_count()}", timeout=600)
    lib = tmp_path / "lib/rpmabench"
    run(lib / "rpmabench-mem", "--help")
    log = {"rw": "write", "commit": "checksum", "number_ios": 100}
    assert fio("librpma_aof_client", log, {}, False, lib=lib).job["write"]["total_ios"] == 100
    memory = {"filename": "malloc", "size": "1m"}
    served = fio("librpma_gpspm_server", memory, {"requests": 100}, False, lib=lib)
    assert served.seen["work_requests"] == 100
    if options == LEAST:
        assert "libpmem" not in run("ldd", *lib.glob("rpmabench-*")).stdout
