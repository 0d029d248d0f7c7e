# SPDX-License-Identifier: BSD-3-Clause
"""Runs the cmocka programs, and the fuzzer for a moment."""

import pytest

from product import FULL, ROOT, TEST_PROGRAMS, run


@pytest.mark.parametrize("name", sorted(p.stem for p in (ROOT / "tests/unit").glob("test_*.c")))
def test_unit(name):
    assert "PASSED" in run(TEST_PROGRAMS / name).stderr


@pytest.mark.slow
def test_the_wire_decoders_survive_fuzzing(tmp_path):
    sources = [
        ROOT / name
        for name in (
            "tests/unit/fuzz_wire.c",
            "src/wire/wire.c",
            "src/wire/old.c",
            "src/base/base.c",
            "src/base/clock.c",
        )
    ]
    sanitizers = ["-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
    fuzzer = tmp_path / "fuzz"
    run("clang", "-O1", "-D_GNU_SOURCE", f"-I{ROOT}/src", *sanitizers, *sources, "-o", fuzzer)
    runs = 50_000_000 if FULL else 1_000_000
    done = run(fuzzer, "-seed=1", f"-runs={runs}", "-max_len=128", cwd=tmp_path, timeout=1200)
    assert f"Done {runs} runs" in done.stderr


@pytest.mark.slow
def test_arm_gets_the_same_checksums_from_its_crc_instruction(tmp_path):
    sources = [ROOT / "tests/unit/print_checksums.c", ROOT / "src/base/checksum.c"]
    program, executed = tmp_path / "arm", tmp_path / "executed"
    flags = ["-O2", "-D_GNU_SOURCE", "-static", f"-I{ROOT}/src"]
    run("aarch64-linux-gnu-gcc", *flags, *sources, "-o", program)
    on_arm = run("qemu-aarch64", "-d", "in_asm", "-D", executed, program).stdout
    assert on_arm == run(TEST_PROGRAMS / "print_checksums").stdout
    assert "crc32cx" in executed.read_text()


def test_the_header_works_from_cxx(tmp_path):
    source = tmp_path / "main.cpp"
    source.write_text("#include <rpmabench.h>\nint main() { return rb_log_segment_bytes(0); }\n")
    flags = ["-std=c++11", "-Wall", "-Wextra", "-Werror", "-pedantic", f"-I{ROOT}/src"]
    library = TEST_PROGRAMS.parent / "src/librpmabench.a"
    run("clang++", *flags, source, library, "-o", tmp_path / "main")
    run(tmp_path / "main")
