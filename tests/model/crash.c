/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The crash model: seeded random workloads on the simulated pair, with a power cut at every step.
 *
 * Usage: crash POINTS [FIRST_SEED [WORD...]]
 *
 * sim.h lists the words. A read must find each earlier write here, so placement is in order.
 * A method that copies its data would not move the tags, and is left to crash_logs.
 */
#include "sim.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_IO_BYTES (SIM_BUFFER_BYTES / RB_MAX_DEPTH)

struct io {
	enum rb_io kind;
	unsigned offset, bytes;
	/* For a write, its version. For a read or a sync, the version of the write before it. */
	unsigned version;
	bool in_flight;
};

static struct {
	struct rb_client_config config;
	struct io ios[RB_MAX_DEPTH];
	struct io *free_ios[RB_MAX_DEPTH];
	unsigned free_count;
	struct io writes[1 << 14];
	unsigned versions, synced, next_offset;
	unsigned promised[SIM_REGION_BYTES]; /* the newest version reported durable */
} run;

static uint64_t crash_points;

/* Names both the write and the place that it meant, so a byte in the wrong place shows. */
static uint32_t tag(unsigned version, unsigned at)
{
	return version * SIM_REGION_BYTES + at;
}

static bool holds(uint32_t value, unsigned version, unsigned at)
{
	return !version || (value % SIM_REGION_BYTES == at && value / SIM_REGION_BYTES >= version);
}

static void fail(const char *what, unsigned at)
{
	printf("%s at byte %u: seed %" PRIu64 ", %s, flush mode %d, depth %u, batch %u\n", what, at,
	       sim.config.seed, rb_method_of(run.config.endpoint.method)->name, run.config.flush,
	       run.config.depth, run.config.batch);
	exit(1);
}

static void cut_power(void)
{
	crash_points++;
	for (unsigned at = 0; at < SIM_REGION_BYTES; at++)
		if (!holds(sim.targets->durable[at], run.promised[at], at))
			fail("a write that was reported durable is lost", at);
}

static void promise(const struct io *write)
{
	for (unsigned at = write->offset; at < write->offset + write->bytes; at++)
		run.promised[at] = RB_MAX(run.promised[at], write->version);
}

static uint32_t *tags_of(const struct io *io)
{
	return &sim.buffer_tags[(size_t)(io - run.ios) * MAX_IO_BYTES];
}

static void check_read(const struct io *read)
{
	for (unsigned i = 0, at = read->offset; i < read->bytes; i++, at++) {
		unsigned version = read->version;

		while (version && at - run.writes[version].offset >= run.writes[version].bytes)
			version--;
		if (!holds(tags_of(read)[i], version, at))
			fail("a read missed an earlier write", at);
	}
}

static void completed(struct io *io)
{
	enum rb_flush mode = run.config.flush;

	if (!io->in_flight)
		fail("an I/O completed twice", io->offset);
	if (io->kind == RB_READ)
		check_read(io);
	if (io->kind == RB_WRITE && (mode == RB_FLUSH_BATCH || mode == RB_FLUSH_EACH))
		promise(io);
	while (io->kind == RB_SYNC && mode != RB_FLUSH_NONE && run.synced < io->version)
		promise(&run.writes[++run.synced]);
	memset(tags_of(io), 0, MAX_IO_BYTES * sizeof(uint32_t)); /* the buffer is ours again */
	io->in_flight = false;
	run.free_ios[run.free_count++] = io;
}

static void check(int result)
{
	if (result < 0)
		fail(sim_failure(), 0);
}

static struct io *draw_io(unsigned sequential_in_ten, unsigned longest)
{
	struct io *io = run.free_ios[--run.free_count];
	unsigned draw = sim_random(10);

	io->kind = draw < 7 ? RB_WRITE : draw < 9 ? RB_READ : RB_SYNC;
	io->bytes = 1 + sim_random(longest);
	io->offset =
		sim_random(10) < sequential_in_ten ? run.next_offset : sim_random(SIM_REGION_BYTES);
	/* Else a write would seldom begin just where the last one did. */
	if (!sim_random(10))
		io->offset = run.writes[run.versions].offset;
	io->bytes = RB_MIN(io->bytes, SIM_REGION_BYTES - io->offset);
	io->version = io->kind == RB_WRITE ? ++run.versions : run.versions;
	io->in_flight = true;
	if (io->kind == RB_WRITE) {
		run.next_offset = (io->offset + io->bytes) % SIM_REGION_BYTES;
		run.writes[io->version] = *io;
		for (unsigned i = 0; i < io->bytes; i++)
			tags_of(io)[i] = tag(io->version, io->offset + i);
	}
	return io;
}

static void *buffer_of(const struct io *io)
{
	return &sim.buffers[tags_of(io) - sim.buffer_tags];
}

static void queue(struct io *io)
{
	check(rb_client_queue(sim.client, io->kind, buffer_of(io), io->offset, io->bytes, io));
}

static void execute(struct io *io)
{
	check(rb_client_execute(sim.client, io->kind, buffer_of(io), io->offset, io->bytes));
	completed(io);
	cut_power();
}

static void reap(unsigned min)
{
	void *done[RB_MAX_DEPTH];
	int count = rb_client_reap(sim.client, done, min, RB_MAX(min, 1 + sim_random(64)));

	check(count);
	for (int i = 0; i < count; i++)
		completed(done[i]);
	cut_power();
}

static void start(uint64_t seed)
{
	static const unsigned depths[] = {1, 1, 2, 3, 8, 8, 32, 32, 100, RB_MAX_DEPTH};
	struct rb_error error = {0};

	sim_seed(seed);
	memset(&run, 0, sizeof(run));
	struct sim_config config = {.seed = seed, .after_step = cut_power};

	do
		run.config.endpoint.method = sim_choose_method(&config);
	while (sim_carries_data(&run.config));
	run.config.flush_reads_elsewhere = sim_random(2);
	config.is_out_of_order = false;
	run.config.endpoint.peer_timeout_us = 20000000;
	run.config.flush = (enum rb_flush)(sim_random(2) ? RB_FLUSH_BATCH : sim_random(4));
	run.config.depth = depths[sim_random(sizeof(depths) / sizeof(*depths))];
	run.config.batch = 1 + sim_random(run.config.depth);
	run.config.split_bytes = sim_random(3) ? 0 : 4 + sim_random(60);
	config.native_flush = sim_random(2);
	config.immediates = sim_random(2);
	config.old_protocol = !sim_random(4);
	config.max_work = sim_random(4) ? 0 : RB_SERVER_SEND_SIZE + sim_random(400);
	config.old_slots = 1 + sim_random(2 * run.config.depth);
	if (sim_start(&config, run.config, &error))
		fail(error.text, 0);
	while (run.free_count < run.config.depth) {
		run.free_ios[run.free_count] = &run.ios[run.free_count];
		run.free_count++;
	}
}

static void run_workload(uint64_t seed)
{
	start(seed);
	unsigned sequential_in_ten = sim_random(3) * 5;
	unsigned longest = sim_random(2) ? 8 : MAX_IO_BYTES;

	for (unsigned left = 60 + 2 * run.config.depth; left;) {
		if (run.free_count == run.config.depth && sim_random(2)) {
			execute(draw_io(sequential_in_ten, longest));
			left--;
			continue;
		}
		/* Batches also run past the size that was announced. */
		unsigned batch =
			1 + sim_random(sim_random(4) ? run.config.batch : run.config.depth);

		for (; batch && left && run.free_count; batch--, left--)
			queue(draw_io(sequential_in_ten, longest));
		check(rb_client_submit(sim.client));
		for (unsigned steps = sim_random(8); steps; steps--)
			sim_step();
		if (!sim_random(4))
			check(rb_client_await(sim.client, 0));
		reap(run.free_count ? sim_random(2) : 1 + sim_random(run.config.depth));
	}
	while (run.free_count < run.config.depth)
		reap(1);
	sim_stop();
}

int main(int argc, char **argv)
{
	uint64_t wanted = argc > 1 ? strtoull(argv[1], NULL, 10) : 100000;
	uint64_t first = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
	uint64_t seed = first;

	sim_take_words(argv);
	while (crash_points < wanted)
		run_workload(seed++);
	printf("%" PRIu64 " crash points in %" PRIu64 " workloads, no loss\n", crash_points,
	       seed - first);
	return 0;
}
