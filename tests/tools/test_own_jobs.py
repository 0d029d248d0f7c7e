# SPDX-License-Identifier: BSD-3-Clause
"""A job file of the user's is read as fio reads it, and touches only what the pair file names."""

import json
from pathlib import Path

import pytest

from product import FORMAT_1, rpmabench, run
from rpmabench.drivers.fio import jobfile, own_job
from rpmabench.hosts import steps
from rpmabench.model.facts import HostFacts
from rpmabench.model.rig import Rig
from rpmabench.suite import pair_file, suite_file
from rpmabench.util.inputs import InputError
from stand_in import FACTS, FIO, WRITES, StandInPair

HEAD = "[global]\nioengine=librpma_apm_client\nserverip=${serverip}\nthread\nsize=8m\n"
SHAPE = "bs=128k\r\niodepth=16"


def planned(tmp_path, text, initiators=1, **settings):
    """The job files, on a pair with /dev/dax0.0, /mnt/pmem and a block device."""
    (tmp_path / "job.fio").write_text(text)
    choices = suite_file.Choices(settings=settings)
    (point,) = suite_file.from_job_files(str(tmp_path / "job.fio"), choices).points.values()
    pair = pair_file.load(str(FORMAT_1 / "pair.toml"))
    if initiators > 1:
        stand_ins = StandInPair(tmp_path)
        stand_ins.write(initiators=initiators)
        pair = pair_file.load(str(stand_ins.file))
    facts = HostFacts.of(FACTS | {"has.nvme_rdma": "yes", "has.nvmet_rdma": "yes"})
    rig = Rig(pair, {host.name: facts for host in pair.hosts})
    sides = steps.Planner(rig, Path("unfinished"), 1).prepare("p", point).step.sides
    return {name: text for side in sides for name, text in side.files.items()}


@pytest.mark.slow
@pytest.mark.parametrize("more", [[], ["--set", "method=direct"]], ids=["apm", "direct"])
def test_a_job_for_a_local_disk_is_refused_before_it_writes(tmp_path, more):
    pair, disk = StandInPair(tmp_path), tmp_path / "disk"
    (tmp_path / "bin/fio").unlink()
    disk.write_text("somebody's data")
    job = tmp_path / "fill.fio"
    job.write_text(f"[fill]\nioengine=psync\nrw=write\nbs=8k\nsize=64k\nfilename={disk}\n")
    error = pair.run("--client", job, *more, status=2).stderr
    assert str(disk) in error
    assert "filename=${filename}" in error
    assert disk.read_text() == "somebody's data"


@pytest.mark.parametrize(
    "text",
    [
        "[a]\nrw=write\nfilename=/dev/nvme0n1\n",
        "[a]\nioengine=libaio\nrw=read\nfilename=${filename}\n",
        "[a]\nioengine=null\nrw=write\n",
        f"{HEAD}[a]\nrw=write\n[beside]\nioengine=libaio\nrw=write\ndirectory=/home\n",
    ],
)
def test_on_the_initiator_only_our_engines_do_io(tmp_path, text):
    with pytest.raises(InputError, match="--set method=direct or nvmeof"):
        planned(tmp_path, text)


@pytest.mark.parametrize("method", ["direct", "nvmeof"])
@pytest.mark.parametrize(
    "lines",
    [
        "filename=/dev/nvme9n1",
        "filename=${filename}:/dev/nvme9n1",
        "filename=/mnt/pmem/../../etc/passwd",
        "filename=${filename}\ndirectory=/home",
        "filename=${filename}\nread_iolog=/home/trace",
        "filename=${filename}\nopendir=/home",
        "filename_format=/home/$jobnum",
        "filename=${filename}\n[b]\nfilename=/dev/nvme9n1\nrw=read",
        "",
    ],
)
def test_a_baseline_keeps_to_the_points_memory(tmp_path, method, lines):
    head = "[global]\nioengine=${ioengine}\nrw=write\n[a]\n"
    assert planned(tmp_path, head + "filename=${filename}", method=method, memory="fsdax")
    with pytest.raises(InputError, match="not the fsdax that the pair file names"):
        planned(tmp_path, head + lines, method=method, memory="fsdax")


@pytest.mark.parametrize("name", ["shapes/one.inc", "{folder}/shapes/one.inc"])
def test_an_included_file_goes_to_the_host_and_into_the_result(tmp_path, name):
    (tmp_path / "shapes").mkdir()
    (tmp_path / "shapes/one.inc").write_text("include two.inc ; the rest\nruntime=1")
    (tmp_path / "shapes/two.inc").write_text(SHAPE)
    text = f"{HEAD}[writes]\nrw=write\ninclude {name.format(folder=tmp_path)}\ntime_based\n"
    (job,) = jobfile.parse(planned(tmp_path, text)["client.fio"])
    shape = [job.text(option) for option in ("bs", "iodepth", "runtime", "time_based")]
    assert shape == ["128k", "16", "1", "1"]
    assert not any(option.startswith("include") for option in job.options)


def test_our_reading_of_includes_and_globals_is_fios(tmp_path):
    (tmp_path / "shape.inc").write_text(SHAPE)
    job = tmp_path / "job.fio"
    job.write_text("[globals]\nioengine=null\nsize=1m\n[a]\nbs=4k\ninclude shape.inc\niodepth=2\n")
    (theirs,) = json.loads(run("fio", "--output-format=json", job).stdout)["jobs"]
    (ours,) = jobfile.parse(own_job.read(job))
    assert theirs["read"]["total_ios"] == ours.size_bytes("size") // ours.size_bytes("bs") == 8
    assert theirs["job options"]["iodepth"] == ours.text("iodepth") == "2"


@pytest.mark.parametrize(
    ("included", "cause"),
    [(None, "this machine lacks"), ("include shape.inc", "a loop"), ("[b]", "no section")],
)
def test_a_wrong_include_is_named(tmp_path, included, cause):
    if included:
        (tmp_path / "shape.inc").write_text(included)
    with pytest.raises(InputError, match=cause):
        planned(tmp_path, f"{HEAD}[a]\ninclude shape.inc\n")


@pytest.mark.slow
def test_a_stored_job_with_an_include_has_no_shape_that_it_cannot_know(tmp_path):
    pair = StandInPair(tmp_path)
    (tmp_path / "shape.inc").write_text(SHAPE)
    (tmp_path / "job.fio").write_text(f"{HEAD}[a]\nrw=write\ninclude shape.inc\n")
    pair.run("--client", tmp_path / "job.fio")
    assert [(row["block_size_bytes"], row["iodepth"]) for row in pair.rows()] == [(131072, 16)]
    (stored,) = pair.out.glob("points/*/1/client.fio")
    stored.write_text(f"{HEAD}[a]\nrw=write\ninclude /etc/shape.inc\n")
    assert not {"block_size_bytes", "iodepth"} & pair.rows()[0].keys()


def ports_of(text):
    """As docs/engines.md has it: job N uses port + N - 1."""
    threads = [job for job in jobfile.parse(text) for _ in range(job.whole("numjobs", 1))]
    ours = [(n, job) for n, job in enumerate(threads) if job.engine.startswith("librpma_")]
    return [job.whole("port", 7204) + n for n, job in ours]


@pytest.mark.parametrize("initiators", [1, 2])
@pytest.mark.parametrize(
    ("sections", "count"),
    [
        ("[fill]\nrw=write\n[read]\nstonewall\nrw=read\n", 2),
        ("[a]\nnumjobs=3\nport=9000\n", 3),
        ("[a]\n[load]\nioengine=cpuio\ncpuload=50\nnumjobs=2\n[b]\nnumjobs=2\n", 3),
    ],
)
def test_each_thread_of_each_section_has_a_server(tmp_path, sections, count, initiators):
    files = planned(tmp_path, HEAD + sections, initiators)
    clients = [text for name, text in files.items() if name.startswith("client")]
    wanted = sorted(port for text in clients for port in ports_of(text))
    assert wanted == ports_of(files["server.fio"])
    assert len(wanted) == count * initiators


def test_an_engine_of_fios_own_gets_none_of_our_options(tmp_path):
    text = f"{HEAD}[a]\nrw=write\n[b]\nrw=write\n[load]\nioengine=cpuio\ncpuload=50\n"
    text = text.replace("serverip=${serverip}\n", "")
    client = planned(tmp_path, text, flush="each")["client.fio"]
    assert [job.text("flush") for job in jobfile.parse(client)] == ["each", "each", ""]
    assert rpmabench("fio", "--parse-only", "-", input=client).stderr == ""


@pytest.mark.slow
def test_a_load_on_the_cpu_is_no_part_of_the_figures(tmp_path):
    pair = StandInPair(tmp_path)
    load = "[load]\nioengine=cpuio\ncpuload=5\ntime_based\nruntime=200ms\n"
    (tmp_path / "job.fio").write_text(f"{HEAD}[a]\nrw=write\n{load}")
    (tmp_path / "real.fio").write_text(f"[a]\nioengine=null\nrw=write\nsize=40m\n{load}")
    output = run("fio", "--output-format=json+", tmp_path / "real.fio").stdout
    (tmp_path / "output").write_text(output)
    pair.tool("fio", FIO.replace(str(WRITES), str(tmp_path / "output")))
    pair.run("--client", tmp_path / "job.fio")
    assert [(row["ios"], row.get("read_ios")) for row in pair.rows()] == [(10240, None)]


@pytest.mark.slow
def test_direct_access_needs_no_address_and_no_initiator(tmp_path):
    pair = StandInPair(tmp_path)
    host = f'ssh = "local"\nrpmabench = "{tmp_path}/launcher"'
    pair.file.write_text(f'[target]\n{host}\ndevdax = "/dev/dax9.9"\n')
    pair.run("--sweep", "bs=4k", "--set", "method=direct")
    assert [row["state"] for row in pair.rows()] == ["done"]
