# SPDX-License-Identifier: BSD-3-Clause
"""What `trace` writes by default has the capture's mean size and read share, and says so."""

import random
import re
from collections import Counter

import pytest

from product import FULL, rpmabench
from rpmabench.model import workload
from rpmabench.model.workload import Stream
from rpmabench.trace import output


def mean_and_reads(weights):
    """Of pairs of a stream and its weight."""
    total = sum(weight for _, weight in weights)
    mean_bytes = sum(stream.size_bytes * weight for stream, weight in weights) / total
    return mean_bytes, sum(weight for stream, weight in weights if not stream.write) / total


def played(mix):
    """From the option that the engines get, whose weights are rounded."""
    return mean_and_reads(workload.mix_of(workload.engine_option(mix)).items())


def random_capture(rng):
    """A few common streams, and a tail of up to 400 rare ones that can hold most of the bytes."""
    unit, reads = rng.choice([1, 512, 4096]), rng.choice([0, 0.01, 0.3, 1])
    counts = Counter()
    for number, most_ios, octaves in (
        (rng.randint(0, 55), 10 ** rng.randint(1, 8), rng.randint(1, 8)),
        (rng.randint(1, 400), 10 ** rng.randint(0, 4), rng.randint(1, 18)),
    ):
        for _ in range(number):
            size = unit * int(2 ** rng.uniform(0, octaves))
            stream = Stream(rng.random() < 0.3, size, rng.random() >= reads)
            counts[stream] += rng.randint(1, most_ios)
    return counts


def test_any_capture_keeps_its_mean_size_and_read_share(tmp_path):
    for seed in range(2000 if FULL else 100):
        counts = random_capture(random.Random(seed))
        path = tmp_path / f"{seed}.toml"
        path.write_text(output.workload_toml("w", counts, None))
        mix = workload.load_workload(path)[1]
        (mean_bytes, reads), (right_bytes, right_reads) = (
            played(mix),
            mean_and_reads(counts.items()),
        )
        assert mean_bytes == pytest.approx(right_bytes, rel=0.1), seed
        # Each pattern of reads has at least one part in 10,000.
        assert reads == pytest.approx(right_reads, rel=0.1, abs=3e-4), seed
        assert {s for s, count in counts.items() if count >= counts.total() / 50} <= set(mix)
        if all(stream.size_bytes % 512 == 0 for stream in counts):
            assert all(stream.size_bytes % 512 == 0 for stream in mix)


@pytest.fixture
def wide(tmp_path):
    """A quarter are writes of 4 KiB, and the rest are spread up to 1 MiB. It lasts 3 s."""
    rng = random.Random(1)
    ios = [
        Stream(False, 4096, True)
        if n % 4 == 0
        else Stream(False, 4096 * rng.randint(1, 256), rng.random() < 0.4)
        for n in range(6000)
    ]
    rows = [
        f"{n / 2000:.4f},{'RW'[io.write]},{n << 21},{io.size_bytes}\n" for n, io in enumerate(ios)
    ]
    (tmp_path / "wide.csv").write_text("time,op,offset,size\n" + "".join(rows))
    return tmp_path / "wide.csv", ios


def test_a_workload_of_spread_sizes_is_like_its_capture_and_says_so(wide, tmp_path):
    path, ios = wide
    right = mean_and_reads(Counter(ios).items())
    done = rpmabench("trace", "workload", path)
    (tmp_path / "w.toml").write_text(done.stdout)
    assert played(workload.load_workload(tmp_path / "w.toml")[1]) == pytest.approx(right, rel=0.02)
    for text in (done.stdout, done.stderr):
        assert re.search(r"25\.\d% of the capture's 6,000 I/Os, with 0\.\d+% of its bytes", text)
        assert f"(captured: {right[0]:,.0f})" in text


def test_each_step_of_a_replay_is_like_its_second(wide, tmp_path):
    path, ios = wide
    done = rpmabench("trace", "replay", path, "--depth=1")
    (tmp_path / "r.toml").write_text(done.stdout)
    steps = workload.load_replay(tmp_path / "r.toml").steps
    for start, step in zip(range(0, 6000, 2000), steps, strict=True):
        right = mean_and_reads(Counter(ios[start : start + 2000]).items())
        assert played(step.mix) == pytest.approx(right, rel=0.02)
    assert "of the capture's 6,000 I/Os" in done.stderr


def test_a_threshold_leaves_streams_out_and_says_what_that_does(wide):
    done = rpmabench("trace", "workload", wide[0], "--threshold=2")
    assert done.stdout.endswith('[streams]\n"RND 4K W" = 100.0\n')
    assert "the rest are left out" in done.stderr
    assert "the mean size is 4,096 bytes" in done.stderr
