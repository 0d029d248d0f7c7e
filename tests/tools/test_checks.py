"""The project's own checks can fail, and the demo shows what it has when a point does not run."""

import shutil
import sys

import pytest

from product import ROOT, run
from stand_in import FIO, StandInPair


def test_a_mistyped_field_fails_the_type_check(tmp_path):
    (tmp_path / "typo.py").write_text(
        "from rpmabench.model.rig import Rig\nfrom rpmabench.model.point import Point\n\n\n"
        "def use(point: Point, rig: Rig) -> None:\n"
        "    print(point.iodepth + 1, point.iodeph)\n"
        "    print(rig.pair.target.address, rig.pair.target.adress)\n"
        "    print(rig.facts['target'].link.mtu, rig.facts['target'].link.mut)\n"
        "    print(point.method + 1)\n"
    )
    found = run(sys.executable, "-m", "mypy", tmp_path / "typo.py", status=1, cwd=ROOT).stdout
    assert "Found 4 errors" in found
    assert all(f'has no attribute "{name}"' in found for name in ("iodeph", "adress", "mut"))


def test_the_linters_check_the_paths_that_they_are_given(tmp_path):
    script = 'source "$0/tools/lib/common.sh"; source "$0/tools/dev/lint.sh"; lint python "$1"'
    run("git", "init", "-q", tmp_path)
    for folder, line in (("good", 'echo "$1"'), ("bad", "echo $1"), ("empty", None)):
        (tmp_path / folder).mkdir()
        if line:
            (tmp_path / folder / "script").write_text(f"#!/bin/bash\n{line}\n")
    for folder, status in (("good", 0), ("bad", 1), ("empty", 2)):
        run("bash", "-ec", script, ROOT, folder, cwd=tmp_path, status=status)


@pytest.mark.slow
def test_the_demo_ends_with_its_table_and_report_when_a_point_fails(tmp_path):
    """The real script, whose build is a stand-in that sends its run to a pair of stand-ins."""
    pair = StandInPair(tmp_path, **{"has.ib_read_lat": ""})
    pair.tool("fio", f"if grep -qs randread client.fio; then echo broken >&2; exit 1; fi\n{FIO}")
    root = tmp_path / "root"
    shutil.copytree(ROOT / "tools", root / "tools")
    (root / "build/bin").mkdir(parents=True)
    pair.script(root / "tools/build", "true")
    pair.script(
        root / "build/bin/rpmabench",
        f'[[ $1 != run ]] || set -- "$@" --pair {pair.file}\nexec {ROOT}/build/bin/rpmabench "$@"',
    )
    lines = run(root / "tools/demo", status=1).stdout.splitlines()
    assert lines[3].split() == ["read", "4096", "failed", "failed"]
    assert lines[4].split() == ["APM", "4096", "5121", "6.2"]
    assert "read (apm pmem randread 4K 1x1 sync=1): failed: client: broken" in lines
    assert lines[-1].startswith(f"Report: {root}/build/demo-")
