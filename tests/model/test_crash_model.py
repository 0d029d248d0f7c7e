# SPDX-License-Identifier: BSD-3-Clause
"""The crash model passes on the real code, and catches bugs planted in a copy of it."""

import re
import shutil

import pytest

from product import FULL, ROOT, TEST_PROGRAMS, run

LOST = "reported durable is lost"
APM, CHANNEL, ALONE = "method/apm.c", "channel/channel.c", "channel/alone.h"
RESPONDER, DISK = "channel/responder.c", "base/disk.c"
CACHED = ["adr", "ddio"]
# For the model: each method, on the kind of target that asks the most of it.
WORDS = {"apm": ["apm", "adr"], "gpspm": ["gpspm", *CACHED]}
WORDS |= {"hw": WORDS["apm"], "sw": WORDS["gpspm"]}
WORDS |= {"disk": ["disk", "gpspm", "plain"], "disk log": ["disk", "tail"]}
WORDS |= {"send": ["send", "adr", "plain"]}
# The model's records are short, so this makes send split them. It is no bug.
SMALL_PARTS = ("method/send.c", "PART_BYTES = 8192", "PART_BYTES = 64")

# name: method, file, the right code, the wrong code
BUGS = {
    "APM drops its flush": (
        "apm",
        APM,
        "if (rb_channel_stage(channel, RB_OP_FLUSH",
        "if (0 && rb_channel_stage(channel, RB_OP_FLUSH",
    ),
    "GPSPM drops a flush": ("gpspm", RESPONDER, "i = 0; i < request", "i = 1; i < request"),
    "APM flushes one byte short": ("apm", APM, "bytes - offset)", "bytes - offset - 1)"),
    "GPSPM flushes one byte short": ("gpspm", RESPONDER, "[i].bytes)", "[i].bytes - 1)"),
    "a lone write's flush starts a byte late": (
        "apm",
        ALONE,
        "rb_channel_flush_start(channel, offset)",
        "rb_channel_flush_start(channel, offset + 1)",
    ),
    "a lone write completes when it is posted": (
        "apm",
        ALONE,
        "return rb_channel_finish_alone(channel, count);",
        "return 0;",
    ),
    "only the first write of a batch is marked dirty": (
        "gpspm",
        CHANNEL,
        "channel->plan.flush != RB_FLUSH_NONE &&",
        "!channel->dirty_count &&",
    ),
    "an immediate stands for a longer range": (
        "gpspm",
        CHANNEL,
        "last->bytes != channel->dirty->bytes",
        "0",
    ),
    "the answer comes before the persist": (
        "gpspm",
        RESPONDER,
        "drain(responder) || answer(responder)",
        "answer(responder) || drain(responder)",
    ),
    "a batch is flushed as if contiguous": (
        "gpspm",
        CHANNEL,
        "if (channel->dirty_count && channel->dirty_as_one) {",
        "if (channel->dirty_count) { struct rb_range *all = channel->dirty;"
        "all->bytes = RB_MIN(all->bytes + bytes, rb_channel_size_bytes(channel) - all->offset);"
        "return true;",
    ),
}

TORN = "a torn record"

# name: mode, what the model says, file, the right code, the wrong code
LOG_BUGS = {
    "no fence": ("hw", TORN, APM, "RB_OP_FENCED_WORD", "RB_OP_WORD"),
    "a fence after a native flush": (
        "hw",
        TORN,
        "channel/setup.c",
        "if (needs_fence)\n\t\tendpoint->native_flush = false;",
        "needs_fence &= !endpoint->native_flush;",
    ),
    "a fence on a device that drops it": (
        "hw",
        TORN,
        "channel/setup.c",
        "!channel->link->has_fence",
        "false",
    ),
    "the fence in software lets go one read early": (
        "hw",
        TORN,
        "transport/fence.c",
        "fence->done < fence->reads_end",
        "fence->done + 4 < fence->reads_end",
    ),
    "the NIC gets the tail before its data": (
        "hw",
        TORN,
        APM,
        "records.bytes, RB_OP_FLUSH",
        "0, RB_OP_PROBE",
    ),
    "the CPU stores the tail before its data": (
        "sw",
        TORN,
        RESPONDER,
        "if (drain(responder))",
        "if (0)",
    ),
    "no second flush by the NIC": ("hw", LOST, APM, "RB_WORD_BYTES, RB_OP_FLUSH", "0, RB_OP_PROBE"),
    "a lone append completes when it is posted": (
        "hw",
        LOST,
        ALONE,
        "return rb_channel_finish_alone(channel, polled);",
        "return 0;",
    ),
    "no second flush by the CPU": (
        "sw",
        LOST,
        RESPONDER,
        "return flush(responder, tail",
        "return 0 && flush(responder, tail",
    ),
    "a disk's answer comes before its sync": (
        "disk",
        LOST,
        RESPONDER,
        "drain(responder) || answer(responder)",
        "answer(responder) || drain(responder)",
    ),
    "a tail shares its records' sync": (
        "disk log",
        TORN,
        RESPONDER,
        "if (drain(responder))",
        "if (0)",
    ),
    "a disk is written, and not synced": ("disk", LOST, DISK, "fdatasync(disk->config.fd)", "0"),
    "a range's last block is not written": (
        "disk",
        LOST,
        DISK,
        "rb_round_up(offset + bytes, block_bytes)",
        "RB_MAX((offset + bytes) / block_bytes, offset / block_bytes + 1) * block_bytes",
    ),
    "send answers before its drain": (
        "send",
        LOST,
        RESPONDER,
        "drain(responder) || answer(responder)",
        "answer(responder) || drain(responder)",
    ),
    "one round trip without eADR": (
        "hw",
        TORN,
        APM,
        "rb_channel_server(channel)->has_eadr",
        "true",
    ),
    "a quorum counted one short": (
        "sw",
        LOST,
        "group/group.h",
        "== group->quorum",
        "== RB_MAX(group->quorum - 1, 1)",
    ),
    "a stale record taken for new after a wrap": (
        "sw",
        "a record out of turn",
        "log/recover.c",
        "record->sequence == sequence",
        "true",
    ),
    "a record is taken without its checksum": (
        "sw",
        TORN,
        "log/recover.c",
        "return check == rb_checksum(",
        "return true || rb_checksum(",
    ),
}

OPEN, SURVEY, DIAL = "log/open.c", "log/survey.c", "group/dial.c"
LOSS = "reported durable|had been replaced|the wrong number|caught up lacks"
PERSIST = "rb_channel_persist_range(channel, (struct rb_range){0, survey->region_bytes})"
ERASE = "|| erase_stale(survey, channel, position))"
NO_CONFIRMING = (DIAL, "heard >= group->quorum", "true")

# name: ledger, what the model says, and each change as (file, the right code, the wrong code)
FAILOVER_BUGS = {
    "no epoch": ("log", LOSS, (SURVEY, "one.epoch != other.epoch", "false")),
    "records past a torn one are not erased": (
        "log",
        LOSS,
        (OPEN, "if (rb_has_tail(survey->opening->config->commit))", "if (survey)"),
    ),
    "an opening trusts too few replicas": ("log", LOSS, (SURVEY, "- quorum + 1;", "- quorum;")),
    "an opening asks for too many replicas": (
        "log",
        "refused although",
        (SURVEY, "whole >= needed", "whole > needed"),
    ),
    "an opening leaves what it read in the cache": ("log", LOSS, (OPEN, PERSIST, "0")),
    "an opening erases before it persists": (
        "log",
        LOSS,
        (OPEN, PERSIST, "0"),
        (OPEN, ERASE, f"{ERASE[:-1]} || {PERSIST})"),
    ),
    "an old log or a spare's wins a tie": (
        "log",
        LOSS,
        (SURVEY, "== most ||", "+ opening->targets - opening->present >= opening->quorum ||"),
        (SURVEY, "most < witnesses_needed(survey)", "false"),
    ),
    "a log is opened on some of its targets": (
        "log",
        f"{LOSS}|refused although",
        (SURVEY, "shape.targets != opening->targets", "false"),
    ),
    "a log is opened with another quorum": (
        "log",
        LOSS,
        (SURVEY, "shape.quorum != opening->quorum", "false"),
        (SURVEY, "RB_MIN(quorum, trailer->shape.quorum)", "quorum"),
    ),
    "a replica that trails is replaced": (
        "log",
        LOSS,
        (OPEN, "replica->end.number + 1 >= best->first", "replica->end.number == best->end.number"),
    ),
    "a client wakes after another has opened its log": (
        "log",
        f"{LOSS}|another took its log",
        NO_CONFIRMING,
        (DIAL, "found->epoch > group->log.epoch", "false"),
    ),
    "a client that wakes looks only at the epoch": (
        "log",
        f"{LOSS}|another took its log",
        NO_CONFIRMING,
    ),
    "a return reads into the caller's buffer": (
        "plain",
        f"caller's buffer|{LOSS}|nobody wrote",
        ("group/members.c", ".base != sources.base", ".base == NULL"),
    ),
    "an opening frees what a read may still fill": (
        "log",
        "freed under the NIC",
        (OPEN, "rb_channel_close(channel);", ""),
    ),
    "a write has more parts than a connection holds": (
        "plain",
        "quorum does not need",
        ("group/group.c", "bytes > group->longest_write_bytes", "false"),
    ),
    "a write is given to a full send queue": (
        "plain",
        "quorum does not need",
        ("group/group.h", "!rb_channel_expects_news(", "rb_channel_is_idle("),
    ),
    "catching up never dials": (
        "plain",
        "the client is stuck",
        (
            "group/group.c",
            "(rb_group_submit(group) || poll_members(group, FROM_ALL) < 0)\n\t\treturn -1;\n"
            "\twhile (retire(group) < group->queued",
            "(rb_group_submit(group)) return -1; while (retire(group) < group->queued",
        ),
    ),
    "a returning target is counted too early": (
        "log",
        LOSS,
        ("group/group.c", "if (member->state == RB_TARGET_LIVE)", ""),
    ),
    "a target is whole before it has the records that its copied tail names": (
        "log",
        f"{TORN}|the log is damaged",
        ("group/rejoin.c", "joiner->answered < joiner->absence.must_answer", "false"),
    ),
    "a copy is read before the writes that it must hold have been placed": (
        "plain",
        LOSS,
        ("group/rejoin.c", "transfer->flush = rb_channel_next_flush(channel) - 1;\n\t}", "}"),
    ),
    "a copy lands on a newer write": (
        "plain",
        LOSS,
        ("group/rejoin.c", "joiner->limit = RB_MAX(source->given, joiner->given);", ""),
    ),
}

MODEL = ROOT / "tests/model"
PROGRAMS = {
    "crash": ["crash", "clock"],
    "crash_logs": ["appends", "crash_logs", "plain_writes", "clock"],
    "crash_failover": ["crash_failover", "clients", "faults", "log_ledger", "word_ledger"],
}
# What reaches the host's memory or an RDMA library; the model stands in for it.
UNNEEDED = [
    "load/*",
    "region/*",
    "transport/librpma.c",
    "transport/locate.c",
    "transport/rdma.c",
    "transport/verbs*",
]


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """A copy of the core and the model, compiled once. Make knows what each header reaches."""
    folder = tmp_path_factory.mktemp("tree")
    shutil.copytree(ROOT / "src", folder, dirs_exist_ok=True)
    shutil.copytree(MODEL, folder / "model")
    sources = [file.relative_to(folder) for file in folder.glob("*/*.c")]
    objects = [file.with_suffix(".o") for file in sources if not any(map(file.match, UNNEEDED))]
    rules = ["CFLAGS = -O1 -MMD -D_GNU_SOURCE -I.", "-include */*.d"]
    rules.append("crash_failover: LDFLAGS = -Wl,--wrap=free")
    for program in PROGRAMS:
        others = {part for parts in PROGRAMS.values() for part in parts} - set(PROGRAMS[program])
        own = " ".join(str(file) for file in objects if file.stem not in others)
        rules.append(f"{program}: {own}\n\t$(CC) $(LDFLAGS) $^ -o $@")
    (folder / "Makefile").write_text("\n".join(rules) + "\n")
    run("make", "-j2", *PROGRAMS, cwd=folder, timeout=300)
    return folder


def with_a_bug(tree, folder, program, *changes):
    shutil.copytree(tree, folder, dirs_exist_ok=True)
    for name, right, wrong in changes:
        text = (folder / name).read_text()
        assert text.count(right) == 1
        (folder / name).write_text(text.replace(right, wrong))
    run("make", program, cwd=folder)
    return folder / program


def test_no_durable_write_is_lost():
    points = 50_000_000 if FULL else 1_000_000
    assert "no loss" in run(TEST_PROGRAMS / "crash", points, timeout=3000).stdout


def test_no_append_and_no_write_to_a_quorum_is_lost():
    states = 1_000_000 if FULL else 30_000
    assert "no loss" in run(TEST_PROGRAMS / "crash_logs", states, timeout=3000).stdout


def test_apm_with_ddio_on_is_caught():
    assert LOST in run(TEST_PROGRAMS / "crash", 100_000, 1, "apm", *CACHED, status=1).stdout


@pytest.mark.slow
@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_caught(tree, tmp_path, bug):
    method, *change = BUGS[bug]
    crash = with_a_bug(tree, tmp_path, "crash", change)
    assert LOST in run(crash, 1_000_000, 1, *WORDS[method], status=1).stdout


@pytest.mark.slow
@pytest.mark.parametrize("bug", LOG_BUGS)
def test_a_bug_planted_in_logs_or_quorums_is_caught(tree, tmp_path, bug):
    mode, said, *change = LOG_BUGS[bug]
    crash = with_a_bug(tree, tmp_path, "crash_logs", change)
    assert said in run(crash, 100_000, 1, *WORDS[mode], status=1).stdout


@pytest.mark.slow
def test_a_record_that_send_splits_gets_no_tail_before_its_last_part(tree, tmp_path):
    crash = with_a_bug(tree, tmp_path / "right", "crash_logs", SMALL_PARTS)
    assert "no loss" in run(crash, 300_000 if FULL else 20_000, 1, "send", timeout=600).stdout
    at_once = ("log/log.c", "rb_channel_write_lead(channel, local, log->end, bytes)", "0")
    crash = with_a_bug(tree, tmp_path / "wrong", "crash_logs", SMALL_PARTS, at_once)
    assert TORN in run(crash, 100_000, 1, "send", status=1).stdout


@pytest.mark.full
def test_nothing_is_lost_as_send_splits_what_it_copies_to_a_target(tree, tmp_path):
    crash = with_a_bug(tree, tmp_path, "crash_failover", SMALL_PARTS)
    assert "no loss" in run(crash, 300_000, 1, "send", timeout=600).stdout


def test_a_share_of_failovers_loses_nothing():
    assert "no loss" in run(TEST_PROGRAMS / "crash_failover", 5_000, 1001).stdout


@pytest.mark.slow
def test_nothing_is_lost_as_targets_return_and_logs_are_opened():
    points = 2_000_000 if FULL else 80_000
    said = run(TEST_PROGRAMS / "crash_failover", points, timeout=3000).stdout
    assert "no loss" in said
    assert not re.search(r"\b0 \w", said), "some kind of event never happened"


@pytest.mark.slow
@pytest.mark.default_cases(
    "an opening asks for too many replicas",
    "a replica that trails is replaced",
    "a client wakes after another has opened its log",
    "a returning target is counted too early",
)
@pytest.mark.parametrize("bug", FAILOVER_BUGS)
def test_a_bug_planted_in_failover_is_caught(tree, tmp_path, bug):
    ledger, said, *changes = FAILOVER_BUGS[bug]
    crash = with_a_bug(tree, tmp_path, "crash_failover", *changes)
    done = run(crash, 10_000_000, 1, ledger, status=1, timeout=3000)
    assert re.search(said, done.stdout + done.stderr)
