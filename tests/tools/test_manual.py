# SPDX-License-Identifier: BSD-3-Clause
"""Each command that the manual shows is run, with stand-ins for the files that it names.

test_ci_recipes.py runs the recipes, and the lab's test_first_run.py the first run with real hosts.
"""

import gzip
import importlib
import itertools
import re
import shlex
import shutil
from pathlib import Path

import pytest

from product import FORMAT_1, RELEASE_0_2, ROOT, rpmabench
from stand_in import StandInPair

DATA = ROOT / "tests/data"
RESULT = RELEASE_0_2 / "latency-log"
# What a word that names a file is given to find there.
FILES = {
    r".*server.*\.fio": DATA / "old-jobs/apm-server.fio",
    r".*\.fio": DATA / "old-jobs/apm-client-lat.fio",
    r"workload=(.*\.toml)": FORMAT_1 / "workload.toml",
    r"replay=(.*\.toml)": FORMAT_1 / "replay.toml",
}


def shown_lines(page):
    """Those of sh blocks, and those after the prompt in console blocks."""
    text = re.sub(r"\\\n\s*", "", page.read_text())
    for kind, block in re.findall(r"(?ms)^```(sh|console)\n(.*?)^```", text):
        yield from block.splitlines() if kind == "sh" else re.findall(r"(?m)^\$ (.*)", block)
    if page.name == "README.md":
        yield from re.findall(r"\| `(rpmabench [^`]*)`", text)


def arguments_in(line):
    """The words after `rpmabench`, up to the end of that command."""
    line = re.sub(r"\$\(.*?\)'?", "substituted", line).replace("~/", "")
    found = re.search(r"(?:^|\s)rpmabench (.*?)(?: [|&;>#]|$)", line)
    return tuple(shlex.split(found[1])) if found else ()


SHOWN = dict.fromkeys(
    arguments
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for line in shown_lines(page)
    if (arguments := arguments_in(line))
)
# The manual shows these to show their refusal.
REFUSED = {("run", "--sweep", "memory_node=0,2", "--dry-run")}


def parsed(arguments):
    parser = importlib.import_module(f"rpmabench.cli.{arguments[0]}").parser()
    return parser.parse_args(arguments[1:])


def give_files(arguments):
    for before, word in itertools.pairwise(arguments):
        if before.endswith("-pair") and word.endswith(".toml"):
            shutil.copy(RELEASE_0_2 / "three-targets.toml", word)
        for pattern, source in FILES.items():
            if found := re.fullmatch(pattern, word):
                shutil.copy(source, found[found.re.groups])
                break


def give_result(folder, day=1):
    shutil.copytree(RESULT, folder, dirs_exist_ok=True)
    run_file = folder / "run.json"
    run_file.write_text(
        re.sub(r'("start": ")[\d-]+', rf"\g<1>2026-03-{day:02}", run_file.read_text())
    )


def plan(arguments):
    give_files(arguments)
    status = 2 if arguments in REFUSED else 0
    done = rpmabench(*arguments, "--dry-run", status=status)
    assert status or "points" in done.stdout


def trial(arguments):
    """A stand-in prints the same for every point, so the verdict does not matter here."""
    options = parsed(arguments)
    pair = StandInPair(Path.cwd())
    for name in {options.pair, options.a_pair, options.b_pair} - {None, "virtual", "pair.toml"}:
        shutil.copy(pair.file, name)
    shared = [] if options.a_pair else ["--pair", pair.file]
    done = rpmabench(*arguments, *shared, "--max-time", "1s", status=None)
    assert (options.out / "b/run.json").exists(), done.stderr


def read_results(arguments):
    options = vars(parsed(arguments))
    named = [*options.get("folders", []), *options.get("base", []), options.get("new")]
    for folder in filter(None, named):
        if folder.name == "nights":
            for day in range(1, 9):
                give_result(folder / f"night-{day}", day)
        else:
            give_result(folder, 28)
    # The stand-in result has no published values.
    assert rpmabench(*(word for word in arguments if word != "--reference")).stdout


def examine(arguments):
    pair = StandInPair(Path.cwd())
    pair.file.rename(parsed(arguments).pair)
    assert "engines" in rpmabench(*arguments, status=None).stdout


def trace(arguments):
    capture = (DATA / "captures/blk-remap.txt").read_bytes()
    Path("capture.gz").write_bytes(gzip.compress(re.sub(rb"\[\w+\]", b"[mysqld]", capture)))
    Path("tests").symlink_to(ROOT / "tests")
    assert rpmabench(*arguments).stdout


def fio(arguments):
    Path("job.fio").write_text("[job]\nioengine=librpma_apm_client\nserverip=127.0.0.1\n")
    assert not rpmabench(*arguments, "--parse-only").stderr


def mem(arguments):
    """It reads its options in order, and so refuses a wrong one before it comes to the help."""
    assert "Example:" in rpmabench(*arguments, "--help").stdout


def engines(arguments):
    tree = Path(arguments[-1])
    (tree / "engines").mkdir(parents=True)
    (tree / "ioengines.h").write_text("#define FIO_IOOPS_VERSION 31\n")
    (tree / "Makefile").write_text("OBJS := $(SOURCE:.c=.o)\n")
    assert "Would" in rpmabench(*arguments, "--dry-run").stdout


def lab(arguments):
    """The lab's own tests boot it."""
    usage = rpmabench("lab", "--help").stdout.partition("\n\n")[0]
    own = arguments[: arguments.index("--")] if "--" in arguments else arguments
    assert f"rpmabench lab {own[1]}" in usage
    assert {word for word in own if word.startswith("--")} <= set(re.findall(r"--[\w-]+", usage))


def needs_real_hosts(arguments):
    """The lab's tests run these. Here a wrong option raises SystemExit."""
    assert vars(parsed(arguments))


WAYS = {
    "run": plan,
    "ab": trial,
    **dict.fromkeys(["report", "export", "compare", "history"], read_results),
    **dict.fromkeys(["advise", "deploy", "init", "verify"], needs_real_hosts),
    **{"doctor": examine, "trace": trace, "fio": fio, "mem": mem, "engines": engines, "lab": lab},
}


def test_the_manual_shows_every_command():
    assert {arguments[0] for arguments in SHOWN} == set(WAYS)


@pytest.mark.slow
@pytest.mark.parametrize("arguments", SHOWN, ids=" ".join)
def test_a_command_of_the_manual_works(arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    WAYS[arguments[0]](arguments)
