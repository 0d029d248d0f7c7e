# SPDX-License-Identifier: BSD-3-Clause
"""What init makes of hosts that the lab cannot be. tests/lab/test_first_run.py has real ones."""

import tomllib

import pytest

from product import rpmabench, run
from rpmabench.discovery import links, pair_text
from rpmabench.model.offers import Offers
from rpmabench.model.pair import Host, Pair, Target
from rpmabench.suite import pair_file
from rpmabench.util.inputs import CheckFailed
from stand_in import StandInPair

TIB = str(1 << 40)


def link(where, rate=100, state="4: ACTIVE", **more):
    known = {"link_rate": f"{rate} Gb/sec", "link_state": state, "transport": "roce"}
    return {"kind": "link", "where": where, "device": "mlx5_0", "interface": "e0", **known, **more}


def place(kind, where, **facts):
    facts = {"size_bytes": TIB} | facts
    return {"kind": kind, "where": where} | {f"{kind}.{key}": v for key, v in facts.items()}


def offers(*each):
    return Offers.of({f"offer.{n}.{k}": v for n, own in enumerate(each, 1) for k, v in own.items()})


def ranked(target, initiator):
    return links.routes({"target": offers(*target).links, "initiator": offers(*initiator).links})


@pytest.mark.parametrize(
    ("worse", "why"),
    [
        (link("192.0.2.1/24", 400, "1: DOWN"), "it is up"),
        (link("203.0.113.1/24", 400), "all hosts are on its subnet"),
        (link("192.0.2.1/24", 400, software_rdma="yes"), "it has RDMA cards"),
        (link("192.0.2.1/24", 25), "it is faster"),
    ],
)
def test_of_several_links_it_says_which_it_took_and_why(worse, why):
    initiator = [link("192.0.2.2/24", 400), link("198.51.100.2/24")]
    taken, other = links.explanation(ranked([worse, link("198.51.100.1/24")], initiator))
    assert taken.startswith("Link: 198.51.100.0/24")
    assert other.endswith(f"as {why}")


def test_hosts_on_routed_subnets_are_a_pair_but_two_kinds_of_link_are_not():
    routed = ranked([link("192.0.2.1/24")], [link("198.51.100.2/24")])
    assert "a router must join them" in links.explanation(routed)[1]
    with pytest.raises(CheckFailed, match="share no kind"):
        ranked([link("192.0.2.1/24")], [link("192.0.2.2/24", transport="ib")])
    with pytest.raises(CheckFailed, match="the initiator has no RDMA port"):
        ranked([link("192.0.2.1/24")], [])


def test_the_file_names_only_folders_and_each_comment_is_a_choice(tmp_path):
    odd = '/mnt/a "b" \\ é#'
    own = {
        "target": offers(
            link("192.0.2.1/24", on_demand_paging="no"),
            *(place("devdax", "/dev/dax0.0"), place("block", "/dev/nvme1n1")),
            *(place("fsdax", "/mnt/pmem"), place("disk", "/ram", volatile="yes")),
            *(place("disk", odd), place("disk", "/var/tmp")),
        ),
        "initiator": offers(link("192.0.2.2/24"), place("disk", "/scratch")),
    }
    hosts = Pair(
        label="",
        targets=(Target(name="target", ssh="me@a"),),
        initiators=(Host(name="initiator", ssh="me@b"),),
    )
    text = pair_text.text_of(hosts, own, links.routes({k: v.links for k, v in own.items()})[0])
    (tmp_path / "pair.toml").write_text(text)
    target = pair_file.read(tmp_path / "pair.toml").target
    assert (target.address, target.memory, target.max_size_bytes) == ("192.0.2.1", {"disk": odd}, 0)
    choices = [line[2:] for line in text.splitlines() if line.startswith("# ") and " = " in line]
    assert {"devdax", "block", "fsdax", "disk"} < {key for c in choices for key in tomllib.loads(c)}


def test_init_overwrites_no_file(tmp_path):
    (tmp_path / "pair.toml").write_text("mine")
    assert "pair.toml exists" in rpmabench("init", "local", cwd=tmp_path, status=2).stderr
    assert (tmp_path / "pair.toml").read_text() == "mine"


@pytest.mark.slow
def test_each_host_builds_at_once_and_names_the_packages_that_it_lacks(tmp_path):
    """Each waits until the other has begun. Nothing is installed without --install."""
    pair = StandInPair(tmp_path)
    both = f"until [[ -e {tmp_path}/a && -e {tmp_path}/b ]]; do sleep 0.05; done"
    lacking = f"PKG_CONFIG_LIBDIR={tmp_path} HOME={tmp_path} PATH={tmp_path}:$PATH"
    pair.tool("into", f'touch {tmp_path}/$1; {both}; {lacking} exec "${{@:2}}"')
    pair.script(tmp_path / "apt-get", f'echo "$*" >>{tmp_path}/installed')
    pair.script(tmp_path / "sudo", 'exec "${@:2}"')
    options = {"env": pair.use_ssh(), "cwd": tmp_path, "status": 1, "timeout": 60}
    said = rpmabench("init", "into a", "into b", "--out=new.toml", **options).stderr
    commands = [line for line in said.splitlines() if "apt-get install gcc" in line]
    assert [line.split()[0] for line in commands] == ["target:", "initiator:"]
    assert not {"installed", "new.toml"} & {path.name for path in tmp_path.iterdir()}
    rpmabench("init", "into a", "--install", "--out=new.toml", **options)
    update, install = (tmp_path / "installed").read_text().splitlines()
    assert (update, install.split()[:3]) == ("update", ["install", "-y", "gcc"])


@pytest.mark.slow
def test_a_host_is_reached_by_its_exec_whose_text_is_not_stored(tmp_path):
    pair = StandInPair(tmp_path)
    pair.script(tmp_path / "into", f'printf hello; touch {tmp_path}/used; exec "${{@:3}}"')
    reach = f"exec = \"{tmp_path}/into --token 'hunter 2'\""
    pair.file.write_text(pair.file.read_text().replace('ssh = "local"', reach))
    pair.run("--sweep=bs=4k")
    assert "Done before" in pair.run("--sweep=bs=4k").stderr
    assert (tmp_path / "used").exists()
    assert run("grep", "-r", "hunter", pair.out, status=None).stdout == ""
