# SPDX-License-Identifier: BSD-3-Clause
"""The crash model passes on the real code, and catches bugs planted in a copy of it."""

import pytest

from product import FULL, ROOT, TEST_PROGRAMS, run

LOST = "reported durable is lost"

# name: method, file, the right code, the wrong code
BUGS = {
    "APM drops its flush": ("apm", "apm.c", "if (rb_client_stage(", "if (0 && rb_client_stage("),
    "GPSPM drops a flush": ("gpspm", "gpspm_target.c", "i = 0; i < request", "i = 1; i < request"),
    "APM flushes one byte short": ("apm", "apm.c", "bytes - offset)", "bytes - offset - 1)"),
    "GPSPM flushes one byte short": ("gpspm", "gpspm_target.c", "[i].bytes)", "[i].bytes - 1)"),
    "a lone write's flush starts a byte late": (
        "apm",
        "client_alone.c",
        "rb_client_flush_start(client, offset)",
        "rb_client_flush_start(client, offset + 1)",
    ),
    "a lone write completes when it is posted": (
        "apm",
        "client_alone.c",
        "}\n\treturn finish(client);",
        "} return io == RB_WRITE ? 0 : finish(client);",
    ),
    "the short way into a batch marks nothing dirty": (
        "gpspm",
        "client.c",
        "!note_dirty(client, offset, bytes)))",
        "!client->dirty_count))",
    ),
    "an immediate stands for a longer range": (
        "gpspm",
        "gpspm.c",
        "last->bytes != client->dirty->bytes",
        "0",
    ),
    "the answer comes before the persist": (
        "gpspm",
        "gpspm_target.c",
        "server->config.region->drain();",
        "answer(server); server->config.region->drain();",
    ),
    "a batch is flushed as if contiguous": (
        "gpspm",
        "client.c",
        "if (client->dirty_count && client->dirty_as_one) {",
        "if (client->dirty_count) { struct rb_range *all = client->dirty;"
        "all->bytes = RB_MIN(all->bytes + bytes, client->server.region.size_bytes - all->offset);"
        "return true;",
    ),
}

TORN = "a torn record"

# name: mode, what the model says, file, the right code, the wrong code
LOG_BUGS = {
    "no fence": ("hw", TORN, "log.c", "RB_OP_FENCED_WORD", "RB_OP_WORD"),
    "a fence after a native flush": (
        "hw",
        TORN,
        "client_setup.c",
        "needs_fence = writes_a_tail_itself(&client->config)",
        "needs_fence = false",
    ),
    "the NIC gets the tail before its data": (
        "hw",
        TORN,
        "log.c",
        "records.bytes, RB_OP_FLUSH",
        "0, RB_OP_PROBE",
    ),
    "the CPU stores the tail before its data": (
        "sw",
        TORN,
        "gpspm_target.c",
        "\tregion->drain();",
        "",
    ),
    "no second flush by the NIC": (
        "hw",
        LOST,
        "log.c",
        "RB_WORD_BYTES, RB_OP_FLUSH",
        "0, RB_OP_PROBE",
    ),
    "a lone append completes when it is posted": (
        "hw",
        LOST,
        "client_alone.c",
        "count_flush(client);\n\treturn finish(client);",
        "count_flush(client); return 0;",
    ),
    "no second flush by the CPU": (
        "sw",
        LOST,
        "gpspm_target.c",
        "region->flush(word, sizeof(*word));",
        "",
    ),
    "a quorum counted one short": (
        "sw",
        LOST,
        "replicas.c",
        ">= replicas->quorum",
        ">= replicas->quorum - 1",
    ),
    "a stale record taken for new after a wrap": (
        "sw",
        "a record out of turn",
        "log_recover.c",
        "record->sequence == sequence",
        "true",
    ),
    "a record is taken without its checksum": (
        "sw",
        TORN,
        "log_recover.c",
        "return check == rb_checksum(",
        "return true || rb_checksum(",
    ),
}

MODEL = ROOT / "tests/model"
PROGRAMS = {"crash": ["crash"], "crash_logs": ["appends", "crash_logs", "plain_writes"]}
CC = ["cc", "-D_GNU_SOURCE", f"-I{ROOT}/src"]


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    """The core and the model, compiled once."""
    folder = tmp_path_factory.mktemp("objects")
    unneeded = {"region.c", "schedule.c", "signature.c"}
    core = [file for file in (ROOT / "src").glob("*.c") if file.name not in unneeded]
    run(*CC, "-O1", "-c", *core, ROOT / "src/transport/link.c", *MODEL.glob("*.c"), cwd=folder)
    return folder


def with_a_bug(objects, folder, program, name, right, wrong):
    text = (ROOT / "src" / name).read_text()
    assert text.count(right) == 1
    planted = folder / name
    planted.write_text(text.replace(right, wrong))
    others = {part for other, parts in PROGRAMS.items() if other != program for part in parts}
    kept = [file for file in objects.glob("*.o") if file.stem not in {planted.stem, *others}]
    run(*CC, planted, *kept, "-o", folder / program)
    return folder / program


def test_no_durable_write_is_lost():
    points = 50_000_000 if FULL else 1_000_000
    assert "no loss" in run(TEST_PROGRAMS / "crash", points, timeout=3000).stdout


def test_no_append_and_no_write_to_a_quorum_is_lost():
    states = 1_000_000 if FULL else 30_000
    assert "no loss" in run(TEST_PROGRAMS / "crash_logs", states, timeout=3000).stdout


def test_apm_with_ddio_on_is_caught():
    assert LOST in run(TEST_PROGRAMS / "crash", 100_000, 1, "apm-with-ddio", status=1).stdout


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_caught(objects, tmp_path, bug):
    method, *change = BUGS[bug]
    crash = with_a_bug(objects, tmp_path, "crash", *change)
    assert LOST in run(crash, 1_000_000, 1, method, status=1).stdout


@pytest.mark.parametrize("bug", LOG_BUGS)
def test_a_bug_planted_in_logs_or_quorums_is_caught(objects, tmp_path, bug):
    mode, said, *change = LOG_BUGS[bug]
    crash = with_a_bug(objects, tmp_path, "crash_logs", *change)
    assert said in run(crash, 100_000, 1, mode, status=1).stdout
