/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The crash model of logs and quorums: seeded workloads on one to three simulated targets, of which
 * some stall or die, with a power cut of all at every step.
 *
 * Usage: crash_logs STATES [FIRST_SEED [WORD...]]
 *
 * It runs until it has cut at that many steps that had changed what is durable. The words are those
 * of sim.h, and plain, tail, rotating or checksum.
 */
#include "crash_logs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_DEPTH 128
#define BUFFER_BYTES (SIM_BUFFER_BYTES / MAX_DEPTH)

static struct {
	const struct workload *workload;
	struct rb_client_config config;
	unsigned quorum, dead;
	unsigned numbers[MAX_DEPTH]; /* of each buffer's I/O; 0 for a free buffer */
	unsigned in_flight;
	bool executes_alone;
} run;

static uint64_t crash_points, states;

void fail(const char *what)
{
	printf("%s: seed %" PRIu64 ", %s, commit %d, flush mode %d, depth %u, quorum %u of %u\n",
	       what, sim.config.seed, rb_method_of(run.config.endpoint.method)->name,
	       run.config.commit, run.config.flush, run.config.depth, run.quorum,
	       sim.config.targets);
	exit(1);
}

void check(int result)
{
	if (result < 0)
		fail(sim_failure());
}

static void check_promises(void)
{
	if (run.workload->fewest_copies() < run.quorum)
		fail("a write that was reported durable is lost");
}

/* Promises change only at a completion, where they are checked too. */
static void cut_power(void)
{
	crash_points++;
	for (unsigned i = 0; i < sim.config.targets; i++) {
		struct sim_target *target = &sim.targets[i];

		if (target->has_changed) {
			target->has_changed = false;
			states++;
			run.workload->inspect(i);
			check_promises();
		}
	}
}

/* Now and then one target stalls, and later goes on. */
static void after_step(void)
{
	cut_power();
	if (sim.config.targets - run.dead > 1 && !sim_random(500)) {
		struct sim_target *target = &sim.targets[sim_random(sim.config.targets)];
		bool stalls = !target->is_stalled;

		for (unsigned i = 0; i < sim.config.targets; i++)
			sim.targets[i].is_stalled = false;
		target->is_stalled = stalls;
	}
}

static void kill_a_spare_target(void)
{
	struct sim_target *target = &sim.targets[sim_random(sim.config.targets)];

	if (target->is_dead || sim.config.targets - run.dead == run.quorum)
		return;
	target->is_dead = true;
	run.dead++;
	for (unsigned i = 0; i < sim.config.targets; i++)
		sim.targets[i].is_stalled = false;
}

void issue(enum rb_io io, void *buffer, uint64_t offset, uint64_t bytes)
{
	if (run.executes_alone)
		check(rb_client_execute(sim.client, io, buffer, offset, bytes));
	else if (run.config.commit != RB_NO_LOG)
		check(rb_client_append(sim.client, buffer, bytes, buffer));
	else
		check(rb_client_queue(sim.client, io, buffer, offset, bytes, buffer));
}

static void execute(void)
{
	run.executes_alone = true;
	run.workload->complete(run.workload->queue(sim.buffers, BUFFER_BYTES));
	run.executes_alone = false;
	memset(sim.buffers, 0xff, BUFFER_BYTES);
	check_promises();
}

static void queue(void)
{
	unsigned buffer = 0;

	while (run.numbers[buffer])
		buffer++;
	run.numbers[buffer] =
		run.workload->queue(&sim.buffers[buffer * BUFFER_BYTES], BUFFER_BYTES);
	run.in_flight++;
}

static void reap(unsigned min)
{
	void *done[MAX_DEPTH];
	int count = rb_client_reap(sim.client, done, min, RB_MAX(min, 1 + sim_random(64)));

	check(count);
	for (int i = 0; i < count; i++) {
		unsigned *number =
			&run.numbers[(size_t)((char *)done[i] - sim.buffers) / BUFFER_BYTES];

		if (!*number)
			fail("an I/O completed twice");
		run.workload->complete(*number);
		memset(done[i], 0xff, BUFFER_BYTES); /* the buffer is ours again */
		*number = 0;
		run.in_flight--;
	}
	if (count)
		check_promises();
}

static void reap_all(void)
{
	while (run.in_flight)
		reap(1);
}

static void start(uint64_t seed)
{
	static const unsigned depths[] = {1, 1, 2, 3, 8, 8, 32, MAX_DEPTH};
	static const char *const commits[] = {[RB_NO_LOG] = "plain",
					      [RB_COMMIT_TAIL] = "tail",
					      [RB_COMMIT_ROTATING] = "rotating",
					      [RB_COMMIT_CHECKSUM] = "checksum"};
	struct sim_config hosts = {.seed = seed, .real_bytes = true, .after_step = after_step};
	struct rb_error error = {0};

	sim_seed(seed);
	memset(&run, 0, sizeof(run));
	run.config.endpoint.method = sim_choose_method(&hosts);
	run.config.commit = SIM_CHOOSE(commits);
	hosts.targets = 1 + sim_random(3);
	hosts.native_flush = sim_random(2);
	hosts.drops_fences = !sim_random(3);
	hosts.immediates = sim_random(2);
	hosts.max_work = sim_random(4) ? 0 : RB_SERVER_SEND_SIZE + sim_random(400);
	hosts.old_slots = 1 + sim_random(16);
	run.quorum = 1 + sim_random(hosts.targets);
	run.config.quorum = run.quorum == hosts.targets && sim_random(2) ? 0 : run.quorum;
	run.config.endpoint.peer_timeout_us = 120000000;
	run.config.depth = depths[sim_random(sizeof(depths) / sizeof(*depths))];
	run.config.batch = 1 + sim_random(run.config.depth);
	run.workload = run.config.commit == RB_NO_LOG ? &plain_writes : &appends;
	run.config.flush_reads_elsewhere = sim_random(2);
	run.workload->configure(&run.config, &hosts);
	if (sim_carries_data(&run.config))
		hosts.old_protocol = false;
	if (sim_start(&hosts, run.config, &error))
		fail(error.text);
	run.workload->start();
}

/* A long run fills the backlog of a target that is stalled or dead. */
static void run_workload(uint64_t seed)
{
	start(seed);
	for (unsigned left = sim_random(20) ? 50 + 2 * run.config.depth : 1500; left;) {
		if (!run.in_flight && sim_random(2)) {
			execute();
			left--;
			continue;
		}
		unsigned batch =
			1 + sim_random(sim_random(4) ? run.config.batch : run.config.depth);

		for (; batch && left && run.in_flight < run.config.depth; batch--, left--)
			queue();
		check(rb_client_submit(sim.client));
		for (unsigned steps = sim_random(8); steps; steps--)
			sim_step();
		if (!sim_random(4))
			check(rb_client_await(sim.client, 0));
		reap(run.in_flight < run.config.depth ? sim_random(2)
						      : 1 + sim_random(run.config.depth));
		if (!sim_random(60))
			kill_a_spare_target();
		if (!run.dead && !sim_random(100)) {
			reap_all();
			run.workload->start();
		}
	}
	reap_all();
	check(rb_client_catch_up(sim.client));
	if (run.workload->fewest_copies() < sim.config.targets - run.dead)
		fail("a target that lives has not caught up");
	if (rb_client_targets_lost(sim.client) > run.dead)
		fail("a target that lives was given up");
	sim_stop();
}

int main(int argc, char **argv)
{
	uint64_t wanted = argc > 1 ? strtoull(argv[1], NULL, 10) : 10000;
	uint64_t first = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
	uint64_t seed = first;

	sim_take_words(argv);
	while (states < wanted)
		run_workload(seed++);
	printf("%" PRIu64 " crash points, %" PRIu64 " of them after a change, in %" PRIu64
	       " workloads, no loss\n",
	       crash_points, states, seed - first);
	return 0;
}
