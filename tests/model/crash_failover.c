/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The crash model of failover. Targets stall, lose their connection, their power or their memory,
 * and return. The client dies, or all power is cut, also while a log is being opened, and the next
 * client opens it again. Each step that changes what is durable is checked as a crash point.
 *
 * Usage: crash_failover POINTS [FIRST_SEED [log|plain]]
 */
#include "failover.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_DEPTH 16
#define MOST_CLIENTS 16
#define MOST_IOS_OF_A_CLIENT (MAX_IOS / 4) /* if it has a long life */
#define STEP_NS 1000
/* Far more than any opening or catching up needs. */
#define STEPS_UNTIL_STUCK 5000000

struct host {
	enum rb_target_state state; /* as the client last reported it */
	uint64_t back_at;	    /* the step at which its fault ends; 0 without one */
	bool is_refilling;
};

static struct {
	const struct ledger *ledger;
	struct rb_client_config config;
	struct host hosts[SIM_TARGETS];
	bool has_long_lives;  /* few clients, in which targets come and go; or else many brief ones
			       */
	unsigned fault_every; /* in steps, on average; 0 while the hosts are left alone */
	uint64_t dies_at;     /* the step at which this client ends; 0 for never */
	uint64_t stuck_at;
	bool has_died, may_fail, is_open;
	unsigned numbers[MAX_DEPTH]; /* of each buffer's I/O; 0 for a free buffer */
	unsigned in_flight;
} run;

static struct {
	uint64_t steps, crash_points, openings, cut_openings, cut_again, refusals;
	uint64_t set_aside, returns, refills;
} total;

/* In place of the core's, so that a seed repeats. */
uint64_t rb_now_ns(void)
{
	static uint64_t readings;

	return (total.steps + ++readings) * STEP_NS;
}

void fail(const char *what)
{
	printf("%s: seed %" PRIu64 ", %s, commit %d, depth %u, backlog %u, quorum %u of %u\n", what,
	       sim.config.seed, rb_method_of(run.config.endpoint.method)->name, run.config.commit,
	       run.config.depth, run.config.backlog, run.config.quorum, sim.config.targets);
	exit(1);
}

bool is_refilling(unsigned target)
{
	return run.hosts[target].is_refilling;
}

static void check_what_is_durable(void)
{
	for (unsigned i = 0; i < sim.config.targets; i++) {
		if (!sim.targets[i].has_changed)
			continue;
		sim.targets[i].has_changed = false;
		total.crash_points++;
		run.ledger->inspect(i);
		run.ledger->check(run.config.quorum);
	}
}

static void target_changed(void *context, unsigned index, enum rb_target_state state)
{
	struct host *host = &run.hosts[index];

	(void)context;
	total.set_aside += state == RB_TARGET_LOST && sim.targets[index].is_stalled;
	if (state == RB_TARGET_LIVE && !host->back_at) {
		total.returns += run.is_open;
		total.refills += host->is_refilling;
		host->is_refilling = false;
	}
	host->state = state;
}

static void mend(unsigned target)
{
	sim.targets[target].is_stalled = sim.targets[target].is_dead = false;
	run.hosts[target].back_at = 0;
}

static unsigned healthy_targets(void)
{
	unsigned count = 0;

	for (unsigned i = 0; i < sim.config.targets; i++)
		count += !run.hosts[i].back_at && !run.hosts[i].is_refilling &&
			 run.hosts[i].state == RB_TARGET_LIVE;
	return count;
}

/* Most faults leave a quorum, so that targets get to return. */
static void plant_a_fault(void)
{
	unsigned target = sim_random(sim.config.targets), healthy = healthy_targets();
	struct host *host = &run.hosts[target];
	bool is_spare = healthy > run.config.quorum || host->state != RB_TARGET_LIVE;
	unsigned kind = is_spare || !sim_random(8) ? sim_random(6) : 0;

	if (host->back_at)
		return;
	host->back_at = total.steps + 1 + sim_random(sim_random(3) ? 6000 : 300);
	run.may_fail |= kind > 1;
	if (kind <= 1) {
		sim.targets[target].is_stalled = true;
		return;
	}
	if (kind == 2)
		sim_disconnect(target);
	else
		sim_cut_power(target);
	if (kind == 3 && run.is_open && run.config.quorum > 1 && healthy == sim.config.targets) {
		host->is_refilling = true;
		sim_erase(target);
	}
}

/* Nothing more of it reaches a target. Each target that keeps its power keeps its cache. */
static void kill_client(void)
{
	unsigned cut_in_two = sim_random(3);

	run.has_died = run.may_fail = true;
	for (unsigned i = 0; i < sim.config.targets; i++) {
		if (sim_random(2) < cut_in_two)
			sim_cut_power(i);
		else
			sim_disconnect(i);
		sim.targets[i].is_stalled = false;
	}
}

static void after_step(void)
{
	if (++total.steps > run.stuck_at)
		fail("the client is stuck");
	check_what_is_durable();
	if (run.has_died)
		return;
	for (unsigned i = 0; i < sim.config.targets; i++)
		if (run.hosts[i].back_at && total.steps >= run.hosts[i].back_at)
			mend(i);
	if (run.dies_at && total.steps >= run.dies_at)
		kill_client();
	else if (run.fault_every && !sim_random(run.fault_every))
		plant_a_fault();
	check_what_is_durable();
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
	run.ledger->check(run.config.quorum);
	return count >= 0;
}

/* Returns false once the client has failed. It leaves I/Os in flight. */
static bool write_some(unsigned left)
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

/* What is in flight when a client dies reaches some targets, and some only in part. */
static bool write_a_last_burst(void)
{
	while (run.in_flight < run.config.depth)
		if (!queue())
			return false;
	if (rb_client_submit(sim.client))
		return false;
	for (unsigned steps = sim_random(40 * sim.config.targets); steps; steps--)
		sim_step();
	return true;
}

/* With all faults over, each target must come back, and then hold everything. */
static bool bring_all_back(void)
{
	run.fault_every = 0;
	run.dies_at = 0;
	if (run.has_died)
		return false;
	for (unsigned i = 0; i < sim.config.targets; i++)
		mend(i);
	/* A client learns of a broken connection only by using it. */
	do {
		if (!write_some(1))
			return false;
		while (run.in_flight)
			if (!reap(1))
				return false;
		while (rb_client_targets_lost(sim.client)) {
			sim_step();
			if (rb_client_await(sim.client, 0) < 0)
				return false;
		}
		if (rb_client_catch_up(sim.client))
			return false;
	} while (rb_client_targets_lost(sim.client));
	run.ledger->check_whole(sim.config.targets);
	return true;
}

/* Some targets may be away as it starts, and the last client finds all. */
static void prepare_hosts(bool is_last)
{
	unsigned away = 0, absentee = sim_random(sim.config.targets + 1);

	for (unsigned i = 0; i < sim.config.targets; i++) {
		mend(i);
		run.hosts[i].state = RB_TARGET_LIVE;
		if (is_last || (i != absentee && sim_random(12)))
			continue;
		sim.targets[i].is_dead = true;
		run.hosts[i].state = RB_TARGET_LOST;
		run.hosts[i].back_at = total.steps + 1 + sim_random(30000);
		away++;
	}
	memset(run.numbers, 0, sizeof(run.numbers));
	run.in_flight = 0;
	run.has_died = run.is_open = false;
	run.may_fail = away > 0;
	run.stuck_at = total.steps + STEPS_UNTIL_STUCK;
}

static bool open_ledger(void)
{
	struct rb_error error;

	if (sim_new_client(run.config, &error)) {
		if (!run.may_fail)
			fail(error.text);
		return false;
	}
	run.is_open = !run.ledger->open || run.ledger->open() == 0;
	total.openings += run.is_open && run.ledger->open;
	total.refusals += rb_client_error(sim.client)->code == EAGAIN;
	if (run.is_open)
		run.ledger->check(run.config.quorum);
	return run.is_open;
}

/* Returns whether it died while it was opening. */
static bool run_client(bool is_last)
{
	unsigned faults = 200U << sim_random(5);
	bool is_undisturbed = is_last && run.ledger->open;

	prepare_hosts(is_last);
	run.fault_every = is_last || sim_random(4) ? 0 : 4 * faults;
	run.dies_at = 0;
	/* An opening takes hundreds of steps, or thousands if it copies a log. */
	if (!is_last && !run.has_long_lives && sim_random(2))
		run.dies_at = total.steps + 1 + sim_random(256U << sim_random(7));
	bool works = open_ledger();

	if (works) {
		run.fault_every = is_undisturbed ? 0 : faults;
		works = write_some(sim_random(run.has_long_lives ? MOST_IOS_OF_A_CLIENT : 6));
	}
	if (works && (is_last || !sim_random(8)))
		works = bring_all_back();
	if (works && sim_random(4))
		works = write_a_last_burst();
	if (!works && !run.may_fail)
		fail(sim_failure());
	bool died_opening = run.has_died && !run.is_open;

	if (!run.has_died)
		kill_client();
	check_what_is_durable();
	sim_delete_client();
	return died_opening;
}

static void start(uint64_t seed, const char *only)
{
	static const unsigned depths[] = {1, 2, 4, 8, MAX_DEPTH};
	struct sim_config hosts = {.seed = seed, .real_bytes = true, .after_step = after_step};
	struct rb_error error;

	sim_seed(seed);
	memset(&run, 0, sizeof(run));
	bool is_log = sim_random(4);

	if (*only)
		is_log = strcmp(only, "log") == 0;
	run.ledger = is_log ? &log_ledger : &word_ledger;
	run.has_long_lives = !is_log || !sim_random(4);
	hosts.targets =
		run.has_long_lives || sim_random(3) ? SIM_TARGETS : 1 + sim_random(SIM_TARGETS);
	hosts.ddio = sim_random(2);
	hosts.never_evicts = sim_random(2);
	hosts.native_flush = sim_random(2);
	hosts.drops_fences = !sim_random(3);
	hosts.immediates = sim_random(2);
	run.config = (struct rb_client_config){
		.endpoint = {.method = hosts.ddio ? RB_GPSPM : RB_APM, .connect_timeout_us = 1},
		.tolerates_missing = true,
		.target_changed = target_changed,
	};
	run.config.quorum = sim_random(3) ? hosts.targets / 2 + 1 : 1 + sim_random(hosts.targets);
	run.config.retry_us = 100 + sim_random(2000);
	run.config.catch_up_bytes_per_s = sim_random(4) ? 0 : 1000000 + sim_random(9000000);
	run.config.flush = sim_random(4) ? RB_FLUSH_BATCH : RB_FLUSH_EACH;
	run.config.depth = depths[sim_random(sizeof(depths) / sizeof(*depths))];
	run.config.backlog = run.config.depth + sim_random(sim_random(4) ? 12 : 200);
	run.ledger->configure(&run.config, &hosts);
	if (sim_start_targets(&hosts, run.config.endpoint, &error))
		fail(error.text);
}

static void run_workload(uint64_t seed, const char *only)
{
	unsigned cuts_in_a_row = 0;

	start(seed, only);
	unsigned clients = run.has_long_lives ? 3 : 2 + sim_random(MOST_CLIENTS - 1);

	for (unsigned left = run.ledger->open ? clients : 1; left; left--) {
		cuts_in_a_row = run_client(left == 1) ? cuts_in_a_row + 1 : 0;
		total.cut_openings += cuts_in_a_row > 0;
		total.cut_again += cuts_in_a_row > 1;
	}
	sim_stop();
}

int main(int argc, char **argv)
{
	uint64_t wanted = argc > 1 ? strtoull(argv[1], NULL, 10) : 10000;
	uint64_t first = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
	uint64_t seed = first;

	while (total.crash_points < wanted)
		run_workload(seed++, argc > 3 ? argv[3] : "");
	printf("%" PRIu64 " crash points in %" PRIu64 " workloads, no loss\n", total.crash_points,
	       seed - first);
	printf("openings: %" PRIu64 " done, %" PRIu64 " refused, %" PRIu64 " cut, %" PRIu64
	       " cut once more\n",
	       total.openings, total.refusals, total.cut_openings, total.cut_again);
	printf("targets: %" PRIu64 " set aside, %" PRIu64 " returned, %" PRIu64 " with no memory\n",
	       total.set_aside, total.returns, total.refills);
	return 0;
}
