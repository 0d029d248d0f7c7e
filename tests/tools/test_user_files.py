# SPDX-License-Identifier: BSD-3-Clause
"""Text is UTF-8, JSON is what json.loads() takes, and packages are held to their versions."""

import sys

import pytest

from rpmabench.util import document, packages, user_files
from rpmabench.util.inputs import CheckFailed, InputError

TEXT = 'format = 1\nname = "café"\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_utf_8_reads_with_any_mark_and_line_end(tmp_path, encoding, newline):
    (tmp_path / "f").write_text(TEXT, encoding, newline=newline)
    assert user_files.read_toml(tmp_path / "f", ["name"])["name"] == "café"


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 2), ("utf-16", 1)])
def test_another_encoding_is_refused_with_the_line_and_the_fix(tmp_path, encoding, line):
    (tmp_path / "f").write_text(TEXT, encoding)
    with pytest.raises(InputError, match=f"line {line} is not UTF-8; save the file as UTF-8"):
        user_files.read_text(tmp_path / "f")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_json_reads_in_each_of_its_encodings(tmp_path, encoding):
    (tmp_path / "f").write_text('{"name": "café"}', encoding)
    assert document.read_json(tmp_path / "f")["name"].text() == "café"


@pytest.mark.parametrize(
    ("version", "serves"),
    [
        ("1.26.0", True),
        ("2.10.1+dfsg", True),
        ("2.4.0rc1", True),
        ("1.9.3", False),
        ("1.26.0rc1", False),
        ("3.0", False),
        ("unknown", False),
    ],
)
def test_a_package_serves_only_within_its_required_versions(monkeypatch, tmp_path, version, serves):
    (tmp_path / "requirements.txt").write_text("# a comment\nnumpy>=1.26,<3\n")
    monkeypatch.setattr(packages, "REQUIREMENTS", tmp_path / "requirements.txt")
    monkeypatch.setattr(packages.metadata, "version", lambda name: version)
    assert packages.has_packages(["numpy"]) == serves


def test_a_python_without_packaging_gets_the_private_environment(monkeypatch):
    assert packages.has_packages(["numpy"])
    monkeypatch.setitem(sys.modules, "packaging.requirements", None)
    assert not packages.has_packages(["numpy"])


def test_a_python_without_venv_is_told_the_package(monkeypatch, tmp_path):
    monkeypatch.setenv("RPMABENCH_CACHE", str(tmp_path))
    monkeypatch.setattr(sys, "executable", "false")
    with pytest.raises(CheckFailed, match=rf"install python3\.{sys.version_info.minor}-venv"):
        packages.environment_with(packages.REQUIREMENTS)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('name\u00a0= "a"', "line 1.*no-break space; type plain"),
        ("\nname = \u201ca\u201d", "line 2.*double quotation mark; type plain"),
        ('a = "\u00a0"\nname = 4k', "line 2.*text needs quotes"),
        ("name = " + "[" * 5000 + "]" * 5000, "limit of 32"),
        ("name = " + "[" * 40 + "]" * 40, "limit of 32"),
        ("name" + ".a" * 1500 + " = 1", "limit of 32"),
        ("name = " + "1" * 5000, "digits"),
    ],
    ids=["space", "quotes", "innocent space", "deep", "40 deep", "dotted", "long number"],
)
def test_a_mistake_in_toml_gets_its_own_cause(tmp_path, text, cause):
    (tmp_path / "f").write_text(text)
    with pytest.raises(InputError, match=cause):
        user_files.read_toml(tmp_path / "f", ["name"])


def test_a_no_break_space_in_quotes_is_text(tmp_path):
    (tmp_path / "f").write_text('name = "rack\u00a09"')
    assert user_files.read_toml(tmp_path / "f", ["name"])["name"] == "rack\u00a09"
