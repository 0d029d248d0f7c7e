# SPDX-License-Identifier: BSD-3-Clause
"""The facts that need a real kernel. tests/tools/test_facts.py has those of hardware."""

import json

import pytest
from guests import finish
from health import other_lab
from network import VLAN_INTERFACE, captured_tos, crowded_vlan, facts_of

from product import RPMABENCH, rpmabench

MAKE_POOL = (
    "import ctypes; library = ctypes.CDLL('libpmemobj.so.1'); "
    "assert library.pmemobj_create(b'/dev/dax0.0', b'mine', ctypes.c_size_t(0), 0o600)"
)
CLEAR = "fio --name=x --thread --ioengine=dev-dax --filename=/dev/dax0.0 --size=2m --bs=2m"
CLEAR += " --rw=write --zero_buffers"
# A Device DAX can only be mapped.
MAP = "import hashlib, mmap, os; dax = mmap.mmap(os.open('/dev/dax0.0', os.O_RDWR), 2 << 20)"


def on_the_device(lab, statement):
    return lab.sh("target", f'/usr/bin/python3 -SI -c "{MAP}; {statement}"')


@pytest.mark.default_cases("refused")
@pytest.mark.parametrize("then_ignored", [False, True], ids=["refused", "ignored"])
def test_a_file_system_on_the_device_dax_stays(lab, tmp_path, then_ignored):
    digest = "print(hashlib.md5(dax).hexdigest())"
    lab.sh("target", "mkfs.ext4 -q /tmp/image 2M")
    on_the_device(lab, "dax.write(open('/tmp/image', 'rb').read())")
    before = on_the_device(lab, digest)
    run = ["run", "--sweep", "rw=write", "--quick", "--set", "size=2M", "--set", "method=gpspm"]
    try:
        refusal = rpmabench(*run, "--out", tmp_path / "refused", status=2).stderr
        assert "/dev/dax0.0 holds data of the kind ext4" in refusal
        assert on_the_device(lab, digest) == before
        if then_ignored:
            rpmabench(*run, "--out", tmp_path / "allowed", "--ignore", "pool")
            assert on_the_device(lab, digest) != before
            assert "devdax.holds" not in facts_of(lab, "target", devdax="/dev/dax0.0")
    finally:
        on_the_device(lab, "dax.write(bytes(2 << 20))")


@pytest.mark.full
def test_a_vlan_past_gid_16_and_its_default_tos(lab):
    folder = "/sys/kernel/config/rdma_cm/rxe0"
    set_tos = f"mkdir {folder}; echo %d >{folder}/ports/1/default_roce_tos; rmdir {folder}"
    lab.sh("initiator", set_tos % 104)
    try:
        with crowded_vlan(lab) as address:
            facts = facts_of(lab, "initiator", address)
            listed = lab.sh("initiator", "ibv_devinfo -v")
            with captured_tos(lab) as seen:
                server = lab.server("gpspm", serverip=address)
                finish(lab.client("gpspm", serverip=address, size="256k"), server)
    finally:
        lab.sh("initiator", set_tos % 0)
    expected = {
        "located_by": "rdma_cm",
        "interface": VLAN_INTERFACE,
        "device": "rxe0",
        "port": "1",
        "driver": "rxe",
        "transport": "roce",
        "software_rdma": "yes",
        "gid": "0000:0000:0000:0000:0000:ffff:c633:6402",
        "default_tos": "104",
        "has.nvme_rdma": "yes",
    }
    assert {key: facts.get(key) for key in expected} == expected
    assert int(facts["gid_index"]) > 16
    assert f"GID[{facts['gid_index']:>3}]:\t\t::ffff:198.51.100.2," in listed
    assert {tos & 0xFC for tos in seen} == {104}


@pytest.mark.full
def test_a_pool_and_a_ram_disk_are_named(lab):
    lab.sh("target", f'{CLEAR}; /usr/bin/python3 -SI -c "{MAKE_POOL}"')
    lab.sh("target", "modprobe brd rd_nr=1 rd_size=4096")
    try:
        facts = facts_of(lab, "target", devdax="/dev/dax0.0", fsdax="/mnt/pmem", block="/dev/ram0")
    finally:
        lab.sh("target", "modprobe -r brd")
    assert (facts["located_by"], facts["device"], facts["driver"]) == ("rdma_cm", "rxe0", "rxe")
    assert facts["devdax.holds"] == "pmemobj"
    assert (facts["devdax.bus"], facts["fsdax.bus"]) == ("nfit", "nfit")
    assert facts["block.volatile"] == "yes"
    stream = "mem stream --pool --overwrite --path /dev/dax0.0 --size 1M --time 0.01"
    lab.sh("target", f"{RPMABENCH} {stream}")
    assert lab.sh("target", "rpmabench-pool /dev/dax0.0") == ""


@pytest.mark.full
def test_mem_puts_its_pages_on_the_node_that_was_asked_for():
    """The CPUs are those of node 0, so node 1 is as a node without any."""
    store = f"{RPMABENCH} mem store --json --size 8M --time 0.02 --method memset"
    with other_lab("--numa") as lab:
        for command, node in (
            (store, 0),
            (f"{store} --memory-node 1", 1),
            (f"numactl --membind=1 {store}", 1),
        ):
            result = json.loads(lab.sh("target", f"taskset -c 0,1 {command}"))
            assert (result["numa_node"], result["cpu_node"]) == (node, 0)
            assert result["page_share_by_node"] == {str(node): 1}


@pytest.mark.full
def test_a_real_kernels_modules_and_warnings(lab):
    facts = facts_of(lab, "target")
    assert (facts["hypervisor"], facts["virtual_machine"]) == ("qemu", "yes")
    assert (facts["memlock_kib"], facts["kernel_log_readable"]) == ("unlimited", "yes")
    assert len(facts["module.rdma_rxe.build"]) == 16
    assert int(facts["max_qp_init_rd_atom"]) > 0
    # Level 4 is a warning, and 6 only a notice of what happened.
    say = "echo '<4>{0} a warning' >/dev/kmsg; echo '<6>{0} a notice' >/dev/kmsg"
    lab.sh("target", say.format("before"))
    job = f'{RPMABENCH} host job side=client -- sh -c "{say.format("during")}"'
    said = lab.sh("target", f"(echo @end; yes '') | {job} 2>&1 | grep '^@sample kernel'")
    assert [line.partition("] ")[2] for line in said.splitlines()] == ["during a warning"]
