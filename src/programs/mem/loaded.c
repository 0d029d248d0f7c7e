/* SPDX-License-Identifier: BSD-3-Clause */
/* The latency of a load against the bandwidth that other threads draw from the same memory. */
#include "chase.h"
#include "mem.h"

#include <string.h>

/* Short enough that a throttled thread is a steady load, and long enough to be timed. */
#define BURST_BYTES ((size_t)16 << 10)
#define LONGEST_BURST_NS UINT64_C(200000)

struct job {
	char *chased, *traffic;
	size_t chased_bytes, share_bytes;
	void *place;
	/* NULL if the traffic is reads. */
	const struct store_method *store;
	int traffic_pct;
	double time_s;
	json_t *row;
	atomic_bool stopped;
	/* Each on lines of its own, or the counting would be traffic too. */
	struct {
		_Alignas(128) atomic_uint_fast64_t bytes;
	} moved[MAX_THREADS];
};

/* One load brings in a whole line. */
static void read_lines(const char *from, size_t bytes)
{
#pragma GCC unroll 8
	for (size_t at = 0; at < bytes; at += 64)
		(void)*(const volatile uint64_t *)(from + at);
}

static void make_traffic(struct job *job, unsigned index)
{
	char *base = job->traffic + index * job->share_bytes;
	uint64_t moved = 0, resume_ns = 0;
	size_t at = 0;

	while (!atomic_load_explicit(&job->stopped, memory_order_relaxed)) {
		uint64_t start_ns = job->traffic_pct < 100 ? rb_now_ns() : 0;
		size_t bytes = RB_MIN(BURST_BYTES, job->share_bytes - at);

		if (!job->traffic_pct || start_ns < resume_ns)
			continue;
		if (job->store)
			job->store->fill(base + at, 1, bytes);
		else
			read_lines(base + at, bytes);
		at = (at + bytes) % job->share_bytes;
		moved += bytes;
		atomic_store_explicit(&job->moved[index].bytes, moved, memory_order_relaxed);
		if (job->traffic_pct < 100) {
			/* A burst in which the thread lost its CPU must not earn a long pause. */
			uint64_t end_ns = rb_now_ns(),
				 busy_ns = RB_MIN(end_ns - start_ns, LONGEST_BURST_NS);

			resume_ns = end_ns + busy_ns * (uint64_t)(100 - job->traffic_pct) /
						     (uint64_t)job->traffic_pct;
		}
	}
}

static double moved_bytes(struct job *job, unsigned threads)
{
	uint64_t sum = 0;

	for (unsigned i = 0; i < threads; i++)
		sum += job->moved[i].bytes;
	return (double)sum;
}

/* The first thread chases, and the others make traffic. */
static void work(const struct worker *worker)
{
	struct job *job = worker->shared;
	unsigned others = worker->count - 1;

	if (worker->index)
		job->moved[worker->index - 1].bytes = 0;
	pthread_barrier_wait(worker->barrier);
	if (worker->index) {
		make_traffic(job, worker->index - 1);
		return;
	}
	double before = moved_bytes(job, others), start_s = now_s();

	json_object_set_new(job->row, "traffic_gb_s",
			    json_real(0)); /* its place among the columns */
	chase_measure(&job->place, job->time_s, job->row);
	double rate = (moved_bytes(job, others) - before) / (now_s() - start_s);

	job->stopped = true;
	json_object_set_new(job->row, "traffic_gb_s", json_real(rate / 1e9));
}

static void touch(const struct worker *worker)
{
	struct job *job = worker->shared;

	if (worker->index)
		memset(job->traffic + (worker->index - 1) * job->share_bytes, 1, job->share_bytes);
	else
		job->place = chase_start(job->chased, job->chased_bytes);
}

/* The chase has a core to itself: a busy hyper-thread beside it would slow it by itself. */
static unsigned choose_cpus(int *cpus)
{
	unsigned count = 0;

	for (unsigned i = 0; i < machine.cpu_count; i++)
		if (!i || core_of_cpu(machine.cpus[i]) != core_of_cpu(machine.cpus[0]))
			cpus[count++] = machine.cpus[i];
	return count;
}

void run_loaded_latency(const struct options *options, json_t *rows)
{
	static const char *const kinds[] = {"read", "write"};
	static const char *const stores[] = {"avx512-nt", "avx2-nt", "sse2-nt", NULL};
	static const int sweep_pct[] = {0, 5, 10, 20, 40, 60, 80, 100};
	static int cpus[MAX_THREADS];
	static struct job job;
	unsigned free_cpus = choose_cpus(cpus) - 1;
	unsigned threads = options->threads ? options->threads : RB_MAX(machine.core_count - 1, 1);
	uint64_t bytes = options->size_bytes ? options->size_bytes : 4 * past_cache_bytes();
	bool sweeps = options->traffic_pct < 0;

	if (threads > free_cpus) {
		json_t *cause = json_sprintf(
			"%u threads of traffic are over the %u CPUs beside the chase's core",
			threads, free_cpus);

		json_array_append_new(rows, json_pack("{so}", "skipped", cause));
		return;
	}
	struct rb_region *region = memory_new(options, bytes, false);

	job.chased = region->base;
	job.chased_bytes = share_bytes(bytes, 2);
	job.traffic = job.chased + job.chased_bytes;
	job.share_bytes = share_bytes(job.chased_bytes, threads);
	job.time_s = options->time_s;
	run_team(1 + threads, cpus, touch, &job);
	for (int writes = 0; writes < 2; writes++) {
		size_t steps = sweeps ? sizeof(sweep_pct) / sizeof(sweep_pct[0]) : 1;

		job.store = writes ? first_usable(stores) : NULL;
		for (size_t i = 0; i < steps && selected(options->traffic, kinds[writes]); i++) {
			job.traffic_pct = sweeps ? sweep_pct[i] : options->traffic_pct;
			job.row = json_pack("{ss si si}", "traffic", kinds[writes], "threads",
					    threads, "traffic_pct", job.traffic_pct);
			job.stopped = false;
			run_team(1 + threads, cpus, work, &job);
			json_array_append_new(rows, job.row);
		}
	}
	memory_finish(region);
}
