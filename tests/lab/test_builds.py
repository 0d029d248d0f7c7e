# SPDX-License-Identifier: BSD-3-Clause
"""Other versions of fio and librpma, and the installed product."""

import json
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from guests import finish

from product import LIB, ROOT, rpmabench, run, shell_function

JOBS = f"-j{os.cpu_count()}"
# Newer releases have no librpma engines of their own to leave out.
WITHOUT_OLD_ENGINES = ["CONFIG_LIBRPMA_APM=", "CONFIG_LIBRPMA_GPSPM="]


@pytest.fixture
def folder():
    """The guests see the checkout, but have their own /tmp."""
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as name:
        Path(name).chmod(0o755)
        yield Path(name)


def write_and_verify(lab, fio, **options):
    """With a rate and a runtime, the client asks fio about its ramp too."""
    job = {"verify": "crc32c", "size": "512k", "iodepth": 8, "iodepth_batch_submit": 4}
    job |= {"arrival_rate": "10k", "runtime": 600}
    method = options.pop("method", "gpspm")
    server = lab.server(method, fio=fio, **options)
    assert finish(lab.client(method, fio=fio, **job, **options), server)["read"]["total_ios"] == 128


def configure(folder, *options, source=ROOT):
    run("cmake", "-S", source, "-B", folder, *options)
    run("cmake", "--build", folder, JOBS, timeout=600)


def copy_of_fio(suite, folder):
    source = shell_function("fio-source", "fio_source", suite)
    return shutil.copytree(source, folder / "fio", symlinks=True)


def make(tree, *variables):
    (tree / "fio").unlink(missing_ok=True)
    made = run("make", JOBS, "fio", "EXTFLAGS=-g0", *variables, cwd=tree, timeout=600)
    assert "rpmabench" not in made.stderr
    return tree / "fio"


def build_in(tree):
    rpmabench("engines", "install", tree)
    run("./configure", "--disable-native", "--disable-optimizations", cwd=tree)
    return make(tree)


def rename_as_3_42_does(tree):
    """The header keeps its time, so that make compiles only the files that use the names."""
    header_ns = (tree / "fio_time.h").stat().st_mtime_ns
    for path in tree.glob("*.[ch]"):
        text = path.read_bytes()
        renamed = re.sub(rb"\b(in_ramp_|ramp_)time((_over)?\()", rb"\1period\2", text)
        if renamed != text:
            path.write_bytes(renamed)
    os.utime(tree / "fio_time.h", ns=(header_ns, header_ns))


def check_plugin(lab, tree, folder):
    rpmabench("engines", "uninstall", tree)
    fio = make(tree, *WITHOUT_OLD_ENGINES)
    assert "librpma" not in run(fio, "--enghelp").stdout
    options = [f"-DFIO_TREE={tree}", "-DWITH_LIBRPMA=OFF", "-DCMAKE_BUILD_TYPE=None"]
    run("cmake", "-S", ROOT, "-B", folder, *options)
    run("cmake", "--build", folder, JOBS, "--target", "engines")
    write_and_verify(lab, ["env", f"LD_LIBRARY_PATH={folder}/lib/rpmabench", fio], method="apm")
    wrong = ["env", f"LD_LIBRARY_PATH={LIB}", fio, "--name=x", "--ioengine=librpma_apm_client"]
    if run(fio, "--version").stdout != run("fio", "--version").stdout:
        assert "the engines were built for fio-" in run(*wrong, status=1).stderr


def test_built_into_the_oldest_fio(lab, folder):
    """All other tests load the plugin into the system's fio, which on Debian 12 is this one."""
    tree = copy_of_fio("bookworm", folder)
    makefile = (tree / "Makefile").read_bytes()
    for _ in range(2):
        rpmabench("engines", "install", tree)
    rpmabench("engines", "uninstall", tree)
    rpmabench("engines", "install", tree, "--dry-run")
    assert (tree / "Makefile").read_bytes() == makefile
    assert not (tree / "engines/rpmabench").exists()

    fio = build_in(tree)
    assert run(fio, "--version").stdout == "fio-3.33\n"
    write_and_verify(lab, [fio])


def test_the_newest_fio_before_and_after_the_renames_of_3_42(lab, folder):
    tree = copy_of_fio("sid", folder)
    write_and_verify(lab, [build_in(tree)])
    rename_as_3_42_does(tree)
    fio = make(tree)
    defined = run("nm", "--defined-only", "--just-symbols", fio).stdout.split()
    assert [name for name in defined if name.startswith("in_ramp_")] == ["in_ramp_period"]
    write_and_verify(lab, [fio])
    check_plugin(lab, tree, folder / "plugin")


@pytest.mark.full
@pytest.mark.parametrize("suite", ["bookworm", "trixie", "sid"])
def test_built_in_and_as_a_plugin(lab, folder, suite):
    tree = copy_of_fio(suite, folder)
    write_and_verify(lab, [build_in(tree)])
    check_plugin(lab, tree, folder / "plugin")


def test_a_tree_that_is_not_fio_is_left_alone(tmp_path):
    (tmp_path / "Makefile").write_text("all:\n")
    assert "nothing was changed" in rpmabench("engines", "install", tmp_path, status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["Makefile"]


@pytest.mark.full
def test_librpma_1_3_and_native_flush(lab, folder):
    """Debian 13's C library, rdma-core and librpma are unpacked, and run by their own loader."""
    packages = "libc6 libibverbs1 libibverbs-dev ibverbs-providers librdmacm1t64 librdmacm-dev "
    packages += "librpma0 librpma-dev libnl-3-200 libnl-route-3-200"
    script = f"""source {ROOT}/tools/lib/apt.sh
        debian_source deb trixie | private_apt_init $PWD/apt
        private_apt $PWD/apt apt-get download {packages}; for p in *.deb; do dpkg -x $p .; done"""
    run("bash", "-ec", script, cwd=folder)
    lib = folder / "usr/lib/x86_64-linux-gnu"
    for file in (lib / "pkgconfig").iterdir():
        file.write_text(file.read_text().replace("=/usr", f"={folder}/usr"))
    tree = shell_function("fio-source", "fio_configured", "system")
    flags = f"-DCMAKE_C_FLAGS=-isystem {folder}/usr/include -Wl,--allow-shlib-undefined"
    options = [f"-DFIO_TREE={tree}", f"-DCMAKE_PREFIX_PATH={folder}/usr", "-DWITH_TESTS=ON"]
    configure(folder / "build", flags, *options)
    assert "NATIVE_FLUSH" in (folder / "build/compile_commands.json").read_text()
    path = f"{folder}/build/lib/rpmabench:{lib}:{lib}/libibverbs:/usr/lib/x86_64-linux-gnu"
    loader = [lib / "ld-linux-x86-64.so.2", "--library-path", path]
    for program in [*(folder / "build/tests").glob("test_*"), folder / "build/tests/crash"]:
        run(*loader, program)
    # libibverbs would otherwise find this system's provider, by its absolute path.
    fio = [*loader, "--preload", next(lib.glob("libibverbs/librxe-*")), shutil.which("fio")]
    for transport in ("librpma", "verbs"):
        write_and_verify(lab, fio, method="apm", transport=transport)
    server = lab.server("apm", fio=fio, transport="verbs")
    client = lab.client(
        "apm",
        fio=fio,
        transport="verbs",
        io_size="64k",
        counters=1,
        iodepth=16,
        iodepth_batch_submit=16,
    )
    finish(client, server)
    assert client.counters["work_requests"] > 17


def test_the_package_works_from_anywhere(lab, folder):
    run("cpack", "-B", folder, cwd=ROOT / "build")
    run("dpkg", "-x", next(folder.glob("*.deb")), folder / "root")
    prefix = folder / "root/usr"
    assert run(prefix / "bin/rpmabench", "--version", cwd="/").stdout.startswith("rpmabench 0.")
    assert "10 points" in run(prefix / "bin/rpmabench", "run", "ci", "--dry-run", cwd="/").stdout
    environment = os.environ | {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
    flags = run("pkg-config", "--cflags", "--libs", "rpmabench", env=environment).stdout.split()
    run("cc", prefix / "share/rpmabench/examples/durable_write.c", *flags, "-o", folder / "example")
    server = lab.server("gpspm", fio=[prefix / "bin/rpmabench", "fio"])
    assert "durable" in lab.start("initiator", folder / "example", "192.0.2.1").succeeds().stderr
    server.succeeds()


@pytest.mark.full
def test_two_initiators_and_two_numa_nodes(folder):
    environment = os.environ | {"RPMABENCH_LAB": f"wide-{os.getpid()}"}
    try:
        rpmabench("lab", "up", "--numa", "--two-initiators", env=environment)
        for name, sweep in (
            ("net", ["bs=4k"]),
            ("mem", ["node=local,remote", "--set", "tool=mem"]),
        ):
            rpmabench("run", "--quick", "--out", folder / name, "--sweep", *sweep, env=environment)
    finally:
        rpmabench("lab", "down", env=environment)
    net, mem = (
        json.loads(rpmabench("export", folder / n, "--json").stdout) for n in ("net", "mem")
    )
    assert 0.5 < net[0]["fairness"] <= 1
    assert [row["store_gb_s"] > 0 for row in mem] == [True, True]
    assert "Each initiator" in Path(rpmabench("report", folder / "net").stdout.strip()).read_text()
