/* SPDX-License-Identifier: BSD-3-Clause */
/* What the clients do in the crash model of failover. */
#include "failover.h"

#include <stdio.h>
#include <string.h>

#define IOS_OF_A_LONG_LIFE 512
#define IOS_OF_A_LAP 192 /* enough to wrap most logs */
#define IOS_OF_A_BRIEF_LIFE 6
#define LONG_WAIT_NS 4000000
#define UNTOUCHED 0x5a

void target_changed(void *context, unsigned index, enum rb_target_state state)
{
	(void)context;
	if (run.sleeper_is_awake) {
		if (run.sleeper_is_superseded && state != RB_TARGET_LOST &&
		    sim.targets[index].was_dialled)
			fail("a client has changed a target after another took its log");
		return;
	}
	total.set_aside += state == RB_TARGET_LOST && sim.targets[index].is_stalled;
	if (state == RB_TARGET_LIVE) {
		total.returns++;
		note_whole(index);
	}
	run.hosts[index].state = state;
}

/* A lost target is dialled in a thread of its own, though not here. */
void before_sleep(unsigned target)
{
	if (run.is_writing && run.config.quorum < sim.config.targets &&
	    run.hosts[target].state != RB_TARGET_LOST)
		fail("a write waits for a target that the quorum does not need");
}

static bool queue(void)
{
	unsigned buffer = 0;

	while (run.numbers[buffer])
		buffer++;
	run.numbers[buffer] = run.ledger->queue(&sim.buffers[(size_t)buffer * BUFFER_BYTES]);
	run.in_flight++;
	return run.numbers[buffer];
}

static bool reap(unsigned min)
{
	void *done[MAX_DEPTH];
	int count = rb_client_reap(sim.client, done, min, MAX_DEPTH);

	for (int i = 0; i < count; i++) {
		unsigned *number = &run.numbers[((char *)done[i] - sim.buffers) / BUFFER_BYTES];

		if (!*number)
			fail("an I/O completed twice");
		run.ledger->complete(*number);
		memset(done[i], 0xff, BUFFER_BYTES); /* the buffer is ours again */
		*number = 0;
		run.in_flight--;
	}
	run.ledger->check();
	return count >= 0;
}

static bool write_batches(unsigned left)
{
	while (left) {
		for (unsigned batch = 1 + sim_random(run.config.depth);
		     batch && left && run.in_flight < run.config.depth; batch--, left--)
			if (!queue())
				return false;
		if (rb_client_submit(sim.client))
			return false;
		for (unsigned steps = sim_random(8); steps; steps--)
			sim_step();
		if (!sim_random(4) && rb_client_await(sim.client, 0) < 0)
			return false;
		if (!reap(run.in_flight == run.config.depth || sim_random(2)))
			return false;
	}
	return true;
}

/* Returns false once the client has failed. It leaves I/Os in flight. */
static bool write_some(unsigned count)
{
	run.is_writing = true;
	bool works = write_batches(count);

	run.is_writing = false;
	return works;
}

static bool reap_all(void)
{
	while (run.in_flight)
		if (!reap(1))
			return false;
	return true;
}

/* What is in flight when a client dies reaches some targets, and some only in part. */
static bool write_a_last_burst(void)
{
	if (run.config.quorum < sim.config.targets && sim_random(2))
		stall_all_but_one();
	if (sim_random(2))
		stop_servers();
	while (run.in_flight < run.config.depth)
		if (!queue())
			return false;
	if (rb_client_submit(sim.client))
		return false;
	for (unsigned steps = sim_random((20U << sim_random(4)) * sim.config.targets); steps;
	     steps--)
		sim_step();
	return true;
}

/* As the manual shows it: each target is read into a buffer of the caller's, which must stay so. */
static bool read_targets_and_wait(void)
{
	static char buffer[1 << 20];

	if (!reap_all() || rb_client_catch_up(sim.client))
		return false;
	for (unsigned i = 0; i < sim.config.targets; i++) {
		struct rb_client *target = rb_client_target(sim.client, i);

		if (target && !rb_client_attach(target, buffer, sizeof(buffer)))
			rb_client_execute(target, RB_READ, buffer, 0, RB_WORD_BYTES);
	}
	memset(buffer, UNTOUCHED, sizeof(buffer));
	for (unsigned waits = sim_random(3000); waits; waits--) {
		sim_step();
		if (rb_client_await(sim.client, 0) < 0)
			return false;
	}
	if (*buffer != UNTOUCHED || memcmp(buffer, buffer + 1, sizeof(buffer) - 1) != 0)
		fail("the client wrote to the caller's buffer");
	return rb_client_attach(sim.client, sim.buffers, sizeof(sim.buffers)) == 0;
}

/* With all faults over, each target must come back, and then hold everything. */
static bool bring_all_back(void)
{
	bool only_catches_up = sim_random(2);

	run.fault_every = 0;
	run.dies_at = run.fault_at = 0;
	if (run.has_died)
		return false;
	for (unsigned i = 0; i < sim.config.targets; i++)
		mend(i);
	/* A client learns of a broken connection only by using it. */
	do {
		bool works = write_some(1);

		run.is_finishing = true;
		works = works && write_some(1) && reap_all();
		run.is_finishing = false;
		for (unsigned waits = 1; works && rb_client_targets_lost(sim.client); waits++) {
			/* Only a wait that is long enough to sleep notices a disconnect. */
			uint64_t timeout_ns = waits % 10000 ? 0 : LONG_WAIT_NS;

			sim_step();
			works = only_catches_up ? rb_client_catch_up(sim.client) == 0
						: rb_client_await(sim.client, timeout_ns) >= 0;
		}
		if (!works || rb_client_catch_up(sim.client))
			return false;
	} while (rb_client_targets_lost(sim.client));
	run.ledger->check_whole();
	return true;
}

/* It only waits, as an idle program does, and then ends. Its dials take targets from others. */
static void wake_sleeper(void)
{
	run.sleeper_is_awake = run.may_fail = true;
	for (unsigned i = 0; i < sim.config.targets; i++)
		sim.targets[i].was_dialled = false;
	for (unsigned waits = sim_random(2000); waits && rb_client_await(run.sleeper, 0) >= 0;
	     waits--)
		sim_step();
	rb_client_delete(run.sleeper);
	run.sleeper = NULL;
	run.sleeper_is_awake = false;
	total.sleepers += run.sleeper_is_superseded;
}

static bool is_refusal(int code)
{
	return code == EAGAIN || code == EEXIST || code == EBADMSG || code == ENOENT ||
	       code == EINVAL;
}

/* Returns whether the log is open. A refusal must change nothing, and have a cause. */
static bool take_up_log(bool starts, bool has_own_terms)
{
	uint64_t writes = sim.writes, faults = total.faults;

	if ((starts ? run.ledger->start() : run.ledger->open()) == 0) {
		run.sleeper_is_superseded = true;
		return true;
	}
	int code = rb_client_error(sim.client)->code;

	if (!is_refusal(code))
		return false;
	total.refusals++;
	run.may_fail = true;
	if (sim.writes != writes)
		fail("an opening that was refused has changed a target");
	if (starts || !has_own_terms || run.has_died || total.faults != faults)
		return false;
	if (run.ledger->is_openable())
		fail("an opening is refused although enough whole replicas answer");
	run.must_start = !rb_client_targets_lost(sim.client);
	return false;
}

static bool connect_client(struct rb_client_config config)
{
	struct rb_error error;

	memset(run.numbers, 0, sizeof(run.numbers));
	run.in_flight = 0;
	run.is_open = false;
	if (sim_new_client(config, &error) == 0)
		return true;
	if (!run.may_fail)
		fail(error.text);
	return false;
}

/* Someone opens the log with some of its targets, or with another quorum while some are down. */
static void run_stranger(void)
{
	struct rb_client_config config = run.config;
	unsigned first = sim_random(sim.config.targets), next = (first + 1) % sim.config.targets;
	char list[8];

	prepare_hosts(false);
	config.target_changed = NULL;
	if (sim_random(2)) {
		bool names_two = sim.config.targets > 2 && sim_random(2);

		snprintf(list, sizeof(list), names_two ? "%u,%u" : "%u", first, next);
		config.endpoint.address = list;
		config.quorum = 0;
	} else {
		config.quorum = run.config.quorum % sim.config.targets + 1;
		for (unsigned i = 0; i < RB_MAX(sim.config.targets - config.quorum, 1); i++)
			sim.targets[(next + i) % sim.config.targets].is_dead = true;
		run.may_fail = true;
	}
	/* On targets with no log it would start one, as anybody may. */
	if (connect_client(config) &&
	    rb_label_of(sim_visible_image(first), sim.config.region_bytes).format) {
		take_up_log(false, false);
		total.strangers++;
	}
	kill_client();
	sim_delete_client();
}

/* What befalls a log between two of its writers. */
static void meddle_with_log(void)
{
	if (run.changes_quorum || sim.config.targets == 1)
		return;
	if (!sim_random(3))
		run_stranger();
	if (!sim_random(40) && !count_refilling() && !run.must_start) {
		run.config.quorum = 1 + sim_random(sim.config.targets);
		run.copies = RB_MIN(run.copies, run.config.quorum);
		run.changes_quorum = true;
	}
}

static bool open_ledger(void)
{
	bool starts = !run.changes_quorum && (run.must_start || !sim_random(16));

	if (!connect_client(run.config))
		return false;
	if (!run.ledger->open)
		return true;
	if (!take_up_log(starts, !run.changes_quorum))
		return false;
	total.openings += !starts;
	total.new_logs += starts;
	total.new_quorums += run.changes_quorum;
	run.must_start = run.changes_quorum = false;
	run.copies = run.config.quorum;
	for (unsigned i = 0; i < sim.config.targets; i++)
		if (run.hosts[i].state == RB_TARGET_LIVE)
			note_whole(i);
	run.ledger->check();
	return true;
}

static bool live(bool is_last)
{
	bool is_young = rb_client_log_records(sim.client) < IOS_OF_A_LAP / 4;
	unsigned most_ios = is_young && sim_random(2) ? IOS_OF_A_LAP : IOS_OF_A_BRIEF_LIFE;

	if (run.sleeper && !sim_random(4))
		wake_sleeper();
	if (!write_some(sim_random(run.has_long_lives ? IOS_OF_A_LONG_LIFE : most_ios)))
		return false;
	if (!sim_random(12) && !read_targets_and_wait())
		return false;
	return is_last || !sim_random(8) ? bring_all_back() : true;
}

/* It falls asleep, says goodbye, or dies with or without I/O in flight. */
static bool leave(bool is_last)
{
	if (run.ledger->open && !is_last && !run.sleeper && !sim_random(6)) {
		if (!reap_all())
			return false;
		run.sleeper = sim.client;
		run.sleeper_is_superseded = false;
		sim.client = NULL;
	} else if (!sim_random(6)) {
		sim_delete_client();
	} else if (sim_random(4)) {
		return write_a_last_burst();
	}
	return true;
}

bool run_client(bool is_last)
{
	unsigned faults = 200U << sim_random(5);

	bool is_calm = is_last || run.has_calm_hosts;

	if (run.ledger->open && !is_calm)
		meddle_with_log();
	bool needs_all = run.changes_quorum || run.copies == 1 || run.copies == sim.config.targets;

	prepare_hosts(!is_calm && (!needs_all || !sim_random(3)));
	run.fault_every = is_calm || sim_random(4) ? 0 : 4 * faults;
	/* An opening takes hundreds of steps, or thousands if it copies a log. */
	if (!is_last && !run.has_long_lives && !sim_random(3))
		run.dies_at = total.steps + 1 + sim_random(256U << sim_random(7));
	if (!is_calm && !sim_random(4))
		run.fault_at = total.steps + 1 + sim_random(64U << sim_random(7));
	run.is_open = open_ledger();
	if (run.is_open)
		run.fault_every = is_calm && run.ledger->open ? 0 : faults;
	bool works = run.is_open && live(is_last) && leave(is_last);
	bool timed_out = !works && sim.client && rb_client_error(sim.client)->code == ETIMEDOUT;
	bool died_opening = run.has_died && !run.is_open;

	total.timeouts += timed_out;
	if (!works && !run.may_fail && !(timed_out && run.config.endpoint.peer_timeout_us))
		fail(sim_failure());
	if (sim.client && !run.has_died)
		kill_client();
	check_what_is_durable();
	sim_delete_client();
	if (run.sleeper && (is_last || (run.sleeper_is_superseded && sim_random(2)))) {
		prepare_hosts(false);
		wake_sleeper();
	}
	return died_opening;
}
