# SPDX-License-Identifier: BSD-3-Clause
"""The bundle, the choice of fio, and the old shell."""

import io
import json
import os
import re
import shutil
import signal
import subprocess
import tarfile
import time

import pytest

from made_up_host import MadeUpHost
from product import LIB, ROOT, RPMABENCH, run, shell_function

BUNDLE = "source tools/lib/common.sh; source tools/runner/bundle.sh; print_bundle"


def bundle(**variables):
    environment = os.environ | {"RPMABENCH_HOME": str(ROOT)} | variables
    return subprocess.run(
        ["bash", "-ec", BUNDLE], cwd=ROOT, env=environment, capture_output=True, check=False
    )


def test_the_bundle_has_fios_source():
    with tarfile.open(fileobj=io.BytesIO(bundle().stdout)) as tar:
        names = set(tar.getnames())
    assert {"fio-source/ioengines.h", "tools/host/install.sh", "src/rpmabench.h"} <= names


@pytest.mark.parametrize(("version", "status"), [("3.28", 2), ("3.41", 0)])
def test_a_tarball_of_fio_needs_no_download(tmp_path, version, status):
    (tmp_path / "fio").mkdir()
    (tmp_path / "fio/FIO-VERSION-GEN").write_text(f"DEF_VER=fio-{version}\n")
    run("tar", "-czf", "my fio.tar.gz", "fio", cwd=tmp_path)
    done = bundle(FIO_SOURCE=f"{tmp_path}/my fio.tar.gz", RPMABENCH_CACHE=f"{tmp_path}/cache")
    assert done.returncode == status
    assert (f"DEF_VER=fio-{version}".encode() in done.stdout) == (status == 0)


def test_missing_libraries_are_named_with_the_fix(tmp_path):
    environment = os.environ | {"PKG_CONFIG_LIBDIR": str(tmp_path), "RPMABENCH_NO_INSTALL": "1"}
    error = run(ROOT / "tools/build", status=1, env=environment).stderr
    assert "lacks libibverbs" in error
    assert "apt-get install" in error


@pytest.mark.parametrize("manager", ["dnf", "zypper"])
def test_a_system_without_pmdk_still_gets_the_other_packages(tmp_path, manager):
    """A manager refuses a whole command for one name that it lacks, as RHEL 10 lacks PMDK's."""
    MadeUpHost(tmp_path).program(manager, 'case "$*" in *libpmem*) exit 1 ;; esac; echo "$@"')
    environment = os.environ | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    ask = f"source tools/host/packages.sh; host_install_command {manager}"
    command = run("bash", "-c", ask, cwd=ROOT).stdout
    assert "libpmem-devel" in command
    assert "rdma-core-devel" in run("sh", "-c", command, env=environment, status=1).stdout.split()


@pytest.mark.slow
def test_a_compiler_that_lacks_a_flag_of_gcc_8_builds(tmp_path):
    script = 'case "$*" in *-fmacro-prefix-map*) exit 1 ;; esac; exec cc "$@"'
    MadeUpHost(tmp_path).program("gcc-7", script)
    run("cmake", "-S", ROOT, "-B", tmp_path / "build", f"-DCMAKE_C_COMPILER={tmp_path}/bin/gcc-7")
    run("cmake", "--build", tmp_path / "build", "--target", "rpmabench-memlock")


@pytest.mark.parametrize("missing", ["libaio", "dev-dax", None])
def test_a_fio_that_lacks_a_local_engine_is_not_used(tmp_path, missing):
    script = f'case "$*" in *ioengine={missing}*) exit 1 ;; esac; exec {shutil.which("fio")} "$@"'
    MadeUpHost(tmp_path).program("fio", script)
    environment = os.environ | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    check = "source tools/dev/private-fio.sh; system_fio_has_local_engines"
    run("bash", "-c", check, cwd=ROOT, env=environment, status=1 if missing else 0)


def test_the_plugin_takes_from_fio_only_what_its_header_lists():
    header = (ROOT / "engines/fio_compat.h").read_text()
    listed = " ".join(re.findall(r"^ \*   [^:]+: (.*)", header, re.MULTILINE)).split()
    taken = run("nm", "-D", "--undefined-only", "--just-symbols", LIB / "rpmabench-engines.so")
    offered = run("nm", "-D", "--defined-only", "--just-symbols", shutil.which("fio"))
    unversioned = {name for name in taken.stdout.split() if "@" not in name}
    renamed = {"in_ramp_time", "in_ramp_period"}
    assert unversioned & {*offered.stdout.split(), *renamed} == set(listed)


@pytest.mark.parametrize("old", [False, True], ids=["system-bash", "bash-4.4"])
def test_an_interrupted_fio_still_prints_clean_json(tmp_path, old):
    host = MadeUpHost(tmp_path)
    host.program("env", "echo coreutils 8.30 has no --default-signal >&2; exit 125")
    if old:
        (tmp_path / "bin/bash").symlink_to(shell_function("old-systems", "old_bash"))
    started = tmp_path / "started"
    job = "[x]\nioengine=null\nsize=1m\ntime_based\nruntime=60\nrate_iops=100\nthread\n"
    (tmp_path / "job.fio").write_text(f"{job}write_iolog={started}\n")
    with (tmp_path / "job.fio").open() as stdin:
        fio = subprocess.Popen(
            [RPMABENCH, "fio", "--output-format=json", "-"],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"},
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    while not started.exists():
        assert fio.poll() is None, fio.stderr.read()
        time.sleep(0.02)
    fio.send_signal(signal.SIGINT)
    output, error = fio.communicate(timeout=20)
    assert json.loads(output)["jobs"][0]["jobname"] == "x"
    assert "terminating on signal 2" in error
    assert "wait:" not in error
