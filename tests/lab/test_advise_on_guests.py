# SPDX-License-Identifier: BSD-3-Clause
"""`advise` on three guests, and then its winner's job files as a user would run them."""

import shutil

import pytest
from guests import OURS
from health import other_lab

from product import rpmabench

# Software RDMA carries a few hundred records a second.
QUESTION = ["--need=100", "--budget=1s", "--percentile=50", "--bs=200-2k", "--survive=1"]
FIXED = ["--set=size=1m", "--set=busy_wait_polling=0", "--set=memory=pmem", "--set=batch=32"]


@pytest.mark.full
def test_it_ends_in_a_recommendation_whose_job_files_run(tmp_path):
    out = tmp_path / "choice"
    with other_lab("--targets", "3") as lab:
        said = rpmabench("advise", *QUESTION, *FIXED, "--max-time=4min", "--out", out, timeout=600)
        print(said.stdout)
        assert "Commits paused for" in said.stdout
        assert "All figures are emulated." in said.stdout
        jobs = shutil.copytree(out / "jobs", lab.share / "jobs")
        hosts = {"target": "server", "target2": "server2", "target3": "server3"}
        for host, name in hosts.items():
            lab.start(host, *OURS, jobs / f"{name}.fio").await_text("listening on")
        words = [*OURS, "--output-format=json", jobs / "client.fio"]
        (job,) = lab.start("initiator", *words).succeeds(timeout=120).jobs
        assert job["write"]["total_ios"] > 500
