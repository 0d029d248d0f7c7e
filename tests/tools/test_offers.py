# SPDX-License-Identifier: BSD-3-Clause
"""What a host could bring to a pair."""

import os

import pytest

from made_up_host import ADDRESS, MadeUpHost
from rpmabench.model.offers import Offers

pytestmark = pytest.mark.slow


def test_links_folders_and_devices(tmp_path):
    host = MadeUpHost(tmp_path)
    host.connectx()
    host.stack("eno1")
    host.write("sys/class/net/ens1", speed=100000)
    host.program("mstconfig", f"touch {tmp_path}/asked")
    host.program(
        "ip",
        f'case "$*" in *scope*) echo "2: eno1    inet 198.51.100.7/24 scope global eno1" ;; esac\n'
        f'echo "7: ens1    inet {ADDRESS}/25 scope global ens1"',
    )
    for folder in ("nvme", "nvme again", "pmem"):
        host.write(f"mnt/{folder}")
    host.program(
        "findmnt",
        f"""case "$*" in
        *TARGET*) printf '%s\\n' / /boot/efi {tmp_path}/mnt/* ;;
        *SOURCE,*/pmem) echo /dev/pmem0 rw,dax=always ;;
        *SOURCE,*/nvme*) echo "/dev/nvme0n1[/$$] rw" ;;
        *SOURCE,*) echo /dev/sda2 rw ;;
        */pmem) echo 259:0 4096 rw,dax=always xfs /dev/pmem0 ;;
        *) echo 259:1 8192 rw btrfs /dev/made-up ;;
        esac""",
    )
    host.program(
        "lsblk",
        """case "$*" in
        *NAME,TYPE) printf '%s disk\\n' /dev/made-up-system /dev/made-up-spare ;;
        *system) printf '\\n/\\n' ;;
        *) echo ;;
        esac""",
    )
    host.write("dev", **{"dax0.0": ""})
    offers = Offers.of(host.facts(address="", offers=1))
    (offered,) = offers.links
    link = offered.link
    assert (str(offered.network), link.device) == (f"{ADDRESS}/25", "mlx5_0")
    assert (link.is_active, link.speed_mbit_s) == (True, 100000)
    assert not (tmp_path / "asked").exists()
    assert [(place.kind, place.path.rpartition("/")[2]) for place in offers.places] == [
        *(("disk", "nvme"), ("fsdax", "pmem"), ("disk", "tmp")),
        *(("devdax", "dax0.0"), ("block", "made-up-spare")),
    ]
    assert (offers.places[0].memory.file_system, offers.places[1].memory.size_bytes) == (
        "btrfs",
        4096,
    )


def test_the_real_findmnt_offers_only_folders_that_can_be_written(tmp_path):
    host = MadeUpHost(tmp_path)
    host.program("lsblk", "")
    for place in Offers.of(host.facts(address="", offers=1)).places:
        assert os.access(place.path, os.W_OK)
        assert place.memory.size_bytes
