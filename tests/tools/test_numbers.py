"""Each published number, from real output, against a value worked out apart from the code."""

import json

import numpy as np
import pytest

from product import FORMAT_1, ROOT, rpmabench
from rpmabench.model.metrics import METRICS
from rpmabench.results import counters, samples
from stand_in import real_output


@pytest.fixture(scope="module")
def row():
    rows = json.loads(rpmabench("export", FORMAT_1 / "result", "--json").stdout)
    return lambda start: next(row for row in rows if row["point"].startswith(start))


def raw_job(pattern):
    return json.loads(real_output(pattern).read_text())["jobs"][0]


def test_target_cpu(row):
    """From 252.23 s to 254.78 s, user rose by 12 ticks of 10 ms, system by 62 and softirq by 23."""
    assert row("apm-pmem-randwrite-4k-1x1-sync")["target_cpu_pct"] == pytest.approx(
        100 * 0.97 / 2.55
    )


def test_one_direction_has_fios_own_figures(row):
    found, raw = row("apm-pmem-randwrite-4k-1x1-sync"), raw_job("apm-*-sync-*")["write"]
    assert found["ios"] == found["write_ios"] == 574
    assert found["iops"] == pytest.approx(574 / (raw["runtime"] / 1000), rel=1e-3)
    assert found["bw_gbit_s"] == pytest.approx(found["iops"] * 4096 * 8 / 1e9, rel=2e-3)
    # One I/O at a time: the latency is the time between two, less fio's own.
    assert found["lat_mean_us"] == pytest.approx(1e6 / found["iops"], rel=0.05)
    assert found["lat_p99_us"] * 1000 == pytest.approx(raw["lat_ns"]["percentile"]["99.000000"])
    assert found["lat_max_us"] * 1000 == pytest.approx(raw["lat_ns"]["max"])
    assert [key for key in found if key.startswith(("read_", "clat_"))] == []


def test_a_mix_has_pooled_figures_and_those_of_each_direction(row):
    found, raw = row("gpspm-pmem-randrw"), raw_job("gpspm-pmem-randrw-*")
    every_io_us = []
    for way in ("read", "write"):
        latency = raw[way]["lat_ns"]
        assert found[f"{way}_lat_mean_us"] * 1000 == pytest.approx(latency["mean"])
        assert found[f"{way}_lat_p99_us"] * 1000 == pytest.approx(
            latency["percentile"]["99.000000"]
        )
        assert found[f"{way}_iops"] == raw[way]["iops"]
        assert found[f"{way}_bw_gbit_s"] == pytest.approx(raw[way]["bw_bytes"] / 125e6)
        every_io_us += [int(ns) / 1000 for ns, n in latency["bins"].items() for _ in range(n)]
    assert found["lat_mean_us"] == pytest.approx(np.mean(every_io_us), rel=0.01)
    for percent in (50, 99, 99.9):
        expected = np.percentile(every_io_us, percent, method="inverted_cdf")
        assert found[f"lat_p{percent}_us"] == pytest.approx(expected)
    assert found["lat_max_us"] == max(raw[way]["lat_ns"]["max"] for way in ("read", "write")) / 1000
    assert found["read_ios"] / found["ios"] == pytest.approx(0.7, abs=0.05)


def test_perftest(row):
    latency, bandwidth = row("ib-read-lat"), row("ib-read-bw")
    expected = {"ios": 300, "lat_mean_us": 4989, "lat_p99_us": 13378.29}
    assert "lat_max_us" not in latency
    assert {key: latency[key] for key in expected} == expected
    # It printed 0.018651 Gb/s and 0.000569 Mpps, for 150 iterations on each of two queue pairs.
    assert (bandwidth["ios"], bandwidth["iops"], bandwidth["read_iops"]) == (300, 569, 569)
    assert bandwidth["bw_gbit_s"] == pytest.approx(0.018651, rel=1e-3)
    assert row("ib-write-bw")["write_iops"] == pytest.approx(276)


def test_counters_of_a_run_that_lost_a_packet(row):
    found = row("apm-dram")
    assert (found["retransmits"], found["rdma_errors"], found["packets"]) == (1, 0, 585)


def test_local_memory(row):
    assert (row("mem-stream")["triad_gb_s"], row("mem-stream")["by_stream_rules"]) == (
        1.71102,
        False,
    )
    # The median of the load's last ten rates, which are a tenth of a second each.
    assert row("apm-pmem-randwrite-4k-1x1-local")["store_gb_s"] == pytest.approx(
        (0.885891 + 0.807896) / 2, abs=0.05
    )


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        pytest.param(
            "rx_write_requests=9 req_cqe_flush_error=64 resp_cqe_error=64 packet_seq_err=0 "
            "out_of_buffer=0 port_rcv_packets=70",
            {"retransmits": 0, "rdma_errors": 0, "packets": 70},
            id="mlx5 at a normal teardown",
        ),
        pytest.param(
            "rx_write_requests=9 packet_seq_err=3 roce_adp_retrans=4 port_xmit_discards=2",
            {"retransmits": 7, "rdma_errors": 2},
            id="mlx5 with losses",
        ),
        pytest.param(
            "recoverable_errors=0 to_retransmits=900 dup_req=1 rx_pkts=50 rx_roce_discards=2",
            {"retransmits": 901, "rdma_errors": 2, "packets": 50},
            id="older bnxt_re",
        ),
        pytest.param(
            "recoverable_errors=0 local_ack_timeout_err=900 out_of_buffer=5 max_retry_exceeded=0",
            {"retransmits": 900, "rdma_errors": 0},
            id="newer bnxt_re",
        ),
        pytest.param(
            "ip4InDiscards=6 ip4InPkts=80 ip6InPkts=0 InSegs=80 RetransSegs=3",
            {"retransmits": 3, "rdma_errors": 6, "packets": 80},
            id="irdma with iWARP",
        ),
        pytest.param(
            "ip4InDiscards=6 ip4InPkts=80 InSegs=0 RetransSegs=0",
            {"rdma_errors": 6, "packets": 80},
            id="irdma with RoCE",
        ),
        pytest.param(
            "out_of_buffer=0 out_of_sequence=2 rp_cnp_handled=30 rp_cnp_ignored=1 np_cnp_sent=9 "
            "rx_pause_ctrl_phy=5 tx_pause_ctrl_phy=7 rx_prio3_pause=5 tx_prio3_pause=7 "
            "rx_prio3_pause_duration=900 rx_prio3_pause_transition=4",
            {"retransmits": 2, "rdma_errors": 0}
            | {"out_of_sequence": 2, "congestion_notices": 31, "pause_frames": 12},
            id="mlx5 with congestion",
        ),
        pytest.param(
            "ip4InDiscards=0 cnpHandled=4 cnpSent=8 link_xoff_rx.nic=0 "
            "rx_priority_3_xoff.nic=6 rx_priority_3_xon.nic=6",
            {"rdma_errors": 0, "congestion_notices": 4, "pause_frames": 6},
            id="irdma with congestion",
        ),
        pytest.param("ip4RetransSegs=2 ip4InSegs=9", {"retransmits": 2, "packets": 9}, id="cxgb4"),
        pytest.param("some_err=4 frames=100", {}, id="unknown"),
    ],
)
def test_each_drivers_counters(changes, expected):
    pairs = [item.split("=") for item in changes.split()]
    before = " ".join(f"{name}=10" for name, _ in pairs)
    after = " ".join(f"{name}={10 + int(change)}" for name, change in pairs)
    found = samples.counter_changes(f"before {before}\nafter {after}\n")
    assert counters.values_of([found]) == expected


def test_a_suite_can_draw_every_metric_of_the_manual(tmp_path):
    table = (ROOT / "docs/results.md").read_text().partition("| metric |")[2].partition("\n\n")[0]
    first_cells = "".join(line.split("|")[1] for line in table.splitlines()[2:])
    names = first_cells.split("`")[1::2]
    assert {"retransmits", "fairness", "lat_max_us"} <= set(names) <= METRICS.keys()
    (tmp_path / "all.toml").write_text(
        f'[axes.bs]\nvalues = ["4k"]\n[[figure]]\naxis = "bs"\nmetrics = {json.dumps(names)}\n'
    )
    rpmabench("run", tmp_path / "all.toml", "--dry-run")
