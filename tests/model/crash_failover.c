/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The crash model of failover. Targets stall, lose their connection, their power or their memory,
 * are swapped for used spares, and return. Clients die, also while they open a log, or sleep and
 * wake after another has opened it. They start new logs, and name other targets and quorums. Each
 * step that changes what is durable is checked as a crash point.
 *
 * Usage: crash_failover POINTS [FIRST_SEED [WORD...]]
 *
 * The words are those of sim.h, and plain or log.
 */
#include "failover.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_CLIENTS 32
#define STEP_NS 1000

struct run run;
struct totals total;

/* In place of the core's, so that a seed repeats. */
uint64_t rb_now_ns(void)
{
	return (total.steps + ++total.clock_readings) * STEP_NS;
}

void fail(const char *what)
{
	printf("%s: seed %" PRIu64 ", %s, commit %d, depth %u, backlog %u, quorum %u of %u\n", what,
	       sim.config.seed, rb_method_of(run.config.endpoint.method)->name, run.config.commit,
	       run.config.depth, run.config.backlog, run.config.quorum, sim.config.targets);
	exit(1);
}

/* The linker sends each call of free() here. Its names are its own. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
void __real_free(void *memory);
void __wrap_free(void *memory);

void __wrap_free(void *memory)
{
	if (memory)
		sim_require_unused(memory);
	__real_free(memory);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static void start(uint64_t seed)
{
	static const unsigned depths[] = {1, 2, 4, 8, MAX_DEPTH};
	static const char *const ledgers[] = {"plain", "log", "log", "log"};
	struct sim_config hosts = {.seed = seed,
				   .real_bytes = true,
				   .after_step = after_step,
				   .before_sleep = before_sleep};
	struct rb_error error;

	sim_seed(seed);
	memset(&run, 0, sizeof(run));
	bool is_log = SIM_CHOOSE(ledgers) > 0;

	run.ledger = is_log ? &log_ledger : &word_ledger;
	run.has_long_lives = !is_log || !sim_random(6);
	run.has_calm_hosts = !run.has_long_lives && !sim_random(3);
	hosts.targets = sim_random(2) ? 3 : 1 + sim_random(SIM_TARGETS);
	hosts.fails_work = sim_random(2);
	hosts.never_evicts = sim_random(2);
	hosts.native_flush = sim_random(2);
	hosts.drops_fences = !sim_random(3);
	hosts.immediates = sim_random(2);
	run.config = (struct rb_client_config){
		.endpoint = {.method = sim_choose_method(&hosts), .connect_timeout_us = 1},
		.tolerates_missing = true,
		.target_changed = target_changed,
	};
	run.config.quorum = sim_random(3) ? hosts.targets / 2 + 1 : 1 + sim_random(hosts.targets);
	run.copies = run.config.quorum;
	run.config.endpoint.peer_timeout_us = sim_random(4) ? 0 : 2000 + sim_random(4000);
	run.config.flush_reads_elsewhere = sim_random(2);
	run.config.retry_us = 100 + sim_random(2000);
	run.config.catch_up_bytes_per_s = sim_random(4) ? 0 : 1000000 + sim_random(9000000);
	run.config.flush = sim_random(4) ? RB_FLUSH_BATCH : RB_FLUSH_EACH;
	run.config.depth = depths[sim_random(sizeof(depths) / sizeof(*depths))];
	run.config.backlog = run.config.depth + sim_random(sim_random(4) ? 12 : 200);
	run.ledger->configure(&run.config, &hosts);
	if (sim_start_targets(&hosts, run.config.endpoint, &error))
		fail(error.text);
}

static void run_workload(uint64_t seed)
{
	unsigned cuts_in_a_row = 0;

	start(seed);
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

	sim_take_words(argv);
	while (total.crash_points < wanted)
		run_workload(seed++);
	printf("%" PRIu64 " crash points in %" PRIu64 " workloads, no loss\n", total.crash_points,
	       seed - first);
	printf("openings: %" PRIu64 " done, %" PRIu64 " refused, %" PRIu64 " cut, %" PRIu64
	       " cut once more, %" PRIu64 " with a new quorum\n",
	       total.openings, total.refusals, total.cut_openings, total.cut_again,
	       total.new_quorums);
	printf("clients: %" PRIu64 " started a log, %" PRIu64 " named other terms, %" PRIu64
	       " woke too late, %" PRIu64 " timed out\n",
	       total.new_logs, total.strangers, total.sleepers, total.timeouts);
	printf("targets: %" PRIu64 " set aside, %" PRIu64 " returned, %" PRIu64
	       " with no memory, %" PRIu64 " used spares\n",
	       total.set_aside, total.returns, total.refills, total.spares);
	return 0;
}
