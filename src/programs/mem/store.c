/* SPDX-License-Identifier: BSD-3-Clause */
/* Sequential write bandwidth by store method, and the same as a load beside remote writes. */
#include "base/mark.h"
#include "mem.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#define CHUNK_BYTES ((size_t)2 << 20)
#define LOAD_INTERVAL_US 100000

struct job {
	const struct store_method *method;
	char *base;
	size_t share_bytes;
	double time_s;
	unsigned threads;
	double rates[MAX_THREADS];
	atomic_uint_fast64_t written_bytes;
};

static atomic_bool stopped;

static void store(const struct worker *worker)
{
	struct job *job = worker->shared;
	char *base = job->base + worker->index * job->share_bytes;
	size_t at = 0, last = 0, bytes = 0, total = 0;
	int value = 1;

	memset(base, 0, job->share_bytes);
	pthread_barrier_wait(worker->barrier);
	double start_s = now_s(), elapsed_s;

	do {
		if (at == job->share_bytes) {
			at = 0;
			value = value % 255 + 1;
		}
		bytes = RB_MIN(CHUNK_BYTES, job->share_bytes - at);
		job->method->fill(base + at, value, bytes);
		last = at;
		at += bytes;
		total += bytes;
		atomic_fetch_add_explicit(&job->written_bytes, bytes, memory_order_relaxed);
		elapsed_s = now_s() - start_s;
	} while (elapsed_s < job->time_s && !stopped);
	job->rates[worker->index] = (double)total / elapsed_s;
	if (base[last] != (char)value || memcmp(base + last, base + last + 1, bytes - 1) != 0)
		errx(1, "%s stored wrong bytes; the memory may be faulty", job->method->name);
}

static double measure(struct job *job, const int *cpus)
{
	double sum = 0;

	run_team(job->threads, cpus, store, job);
	for (unsigned i = 0; i < job->threads; i++)
		sum += job->rates[i];
	return sum / 1e9;
}

static void sweep(const struct options *options, struct job *job, const struct rb_region *region,
		  bool remote, json_t *rows)
{
	for (job->threads = 0; (job->threads = next_threads(options, job->threads));) {
		json_t *row = json_pack("{ss ss si sb}", "method", job->method->name, "node",
					remote ? "remote" : "local", "threads", job->threads,
					"durable", job->method->durable);
		json_t *cause = why_unusable(job->method);

		if (!cause && remote && machine.other_node < 0)
			cause = json_string("there is no second NUMA node");
		if (!add_row(rows, row, cause, job->threads,
			     remote ? machine.other_cpu_count : machine.cpu_count))
			return;
		job->share_bytes = share_bytes(region->size_bytes, job->threads);
		json_object_set_new(
			row, "store_gb_s",
			json_real(measure(job, remote ? machine.other_cpus : machine.cpus)));
	}
}

void run_store(const struct options *options, json_t *rows)
{
	struct rb_region *region = memory_new(
		options, options->size_bytes ? options->size_bytes : past_cache_bytes(), false);
	static struct job job;

	job.base = region->base;
	job.time_s = options->time_s;
	for (int remote = 0; remote < 2; remote++)
		for (job.method = store_methods; job.method->name; job.method++)
			if (selected(options->method, job.method->name) &&
			    selected(options->node, remote ? "remote" : "local"))
				sweep(options, &job, region, remote, rows);
	memory_finish(region);
}

static void stop(int signal_number)
{
	(void)signal_number;
	stopped = true;
}

static void *run_writers(void *job)
{
	measure(job, machine.cpus);
	return NULL;
}

void run_load(const struct options *options, json_t *rows)
{
	struct rb_region *region = memory_new(options, options->size_bytes, false);
	static struct job job = {.time_s = 1e9};
	json_t *timeline = json_array();
	pthread_t writers;

	job.threads = RB_MAX(options->threads, 1);
	if (job.threads > machine.cpu_count)
		errx(1, "%u threads are over the node's CPU count, %u; lower them", job.threads,
		     machine.cpu_count);
	/* libpmem's way to write PMem, or the same stores without libpmem. */
	job.method = first_usable((const char *[]){"pmem_memset_nodrain", "sse2-nt", NULL});
	job.base = region->base;
	job.share_bytes = share_bytes(region->size_bytes, job.threads);
	signal(SIGTERM, stop);
	signal(SIGINT, stop);
	if (pthread_create(&writers, NULL, run_writers, &job))
		errx(1, "cannot start a thread");
	while (!job.written_bytes && !stopped)
		usleep(1000);
	fputs("rpmabench mem: listening for the signal to stop\n", stderr);
	rb_mark_ready();
	while (!stopped) {
		uint64_t before = job.written_bytes;
		double start_s = now_s();

		usleep(LOAD_INTERVAL_US);
		double rate = (double)(job.written_bytes - before) / (now_s() - start_s);

		json_array_append_new(timeline, json_real(rate / 1e9));
	}
	pthread_join(writers, NULL);
	json_array_append_new(rows,
			      json_pack("{ss si sf so}", "method", job.method->name, "threads",
					job.threads, "interval_s", RB_SECONDS(LOAD_INTERVAL_US),
					"timeline_gb_s", timeline));
	memory_finish(region);
}
