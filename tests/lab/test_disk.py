# SPDX-License-Identifier: BSD-3-Clause
"""The lab's disk loses what was not synced, by dd alone."""

import pytest

from product import rpmabench


@pytest.mark.full
def test_a_cut_loses_the_write_that_no_sync_followed(lab):
    def put(word, block, more=""):
        return f"yes {word} | dd of=f bs=4k count=1 seek={block} iflag=fullblock {more}"

    direct = "oflag=direct conv=notrunc"
    script = [put("old", 0), put("old", 1), "sync", put("synced", 0, f"{direct},fdatasync")]
    lab.sh("target", " && ".join(["cd /mnt/disk", *script, put("unsynced", 1, direct)]))
    rpmabench("lab", "cut", "target")
    rpmabench("lab", "up")
    words = lab.sh("target", "head -n 1 /mnt/disk/f; tail -n 1 /mnt/disk/f; rm /mnt/disk/f")
    assert words.split() == ["synced", "old"]
