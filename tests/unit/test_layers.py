# SPDX-License-Identifier: BSD-3-Clause
"""Each folder of the core uses only those beneath it, and no includes form a circle."""

import graphlib
import re

from product import ROOT

SRC = ROOT / "src"
LAYERS = ["base", "wire", "transport", "channel", "method", "log", "group", "client"]
# What each folder may use besides itself and rpmabench.h. A server knows no log and no group.
MAY_USE = {name: set(LAYERS[:place]) for place, name in enumerate(LAYERS)} | {
    "server": set(LAYERS[: LAYERS.index("log")]),
    "load": {"base"},
    "region": {"base", "wire"},
    "programs": {"base", "transport", "region"},
}
RDMA_HEADER = re.compile(r"#include <(librpma\.h|infiniband/|rdma/)")
FILES = sorted(SRC.rglob("*.[ch]"))


def folder_of(file):
    return file.relative_to(SRC).parts[0]


def includes(file):
    for name in re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE):
        beside = file.parent / name
        yield (beside if beside.exists() else SRC / name).resolve(strict=True)


def test_a_folder_includes_only_those_beneath_it():
    upward = [
        (file, header)
        for file in FILES
        for header in includes(file)
        if folder_of(header) not in {"rpmabench.h", folder_of(file), *MAY_USE[folder_of(file)]}
    ]
    assert upward == []


def test_no_includes_form_a_circle():
    order = graphlib.TopologicalSorter({file: includes(file) for file in FILES}).static_order()
    assert sorted(order) == FILES


def test_only_the_transports_know_the_rdma_libraries():
    users = {folder_of(file) for file in FILES if RDMA_HEADER.search(file.read_text())}
    assert users == {"transport"}


def test_no_layer_calls_the_public_client_or_server():
    """Every layer sees their declarations in rpmabench.h, so the includes would not show it."""
    call = re.compile(r"\brb_(client|server)_\w+\(.*[;,]$", re.MULTILINE)
    callers = {folder_of(file) for file in FILES if call.search(file.read_text())}
    assert callers == {"rpmabench.h", "client", "server", "programs"}
