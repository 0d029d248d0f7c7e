/* SPDX-License-Identifier: BSD-3-Clause */
/* The time to store a record at a place that is in no cache, and make it reach the memory. */
#include "chase.h"
#include "mem.h"

#include <string.h>

#define BATCH_RECORDS 64

struct job {
	const struct options *options;
	json_t *rows;
	const struct rb_region *region;
	const struct store_method *method;
	size_t record_bytes;
	uint64_t records;
	char *last;
};

static int value_of(uint64_t record)
{
	return (int)(record % 127) + 1;
}

static void persist(void *context, size_t repeats)
{
	struct job *job = context;
	uint64_t places = job->region->size_bytes / job->record_bytes;
	char *batch[BATCH_RECORDS];

	for (size_t i = 0; i < repeats; i++)
		batch[i] = (char *)job->region->base +
			   rb_mix64(job->records + i) % places * job->record_bytes;
	for (size_t i = 0; i < repeats; i++) {
		job->last = batch[i];
		job->method->fill(job->last, value_of(++job->records), job->record_bytes);
	}
}

static void measure(struct job *job)
{
	json_t *row = json_pack("{ss sI}", "method", job->method->name, "persist_bytes",
				(json_int_t)job->record_bytes);

	if (!add_row(job->rows, row, why_unusable(job->method), 1, machine.cpu_count))
		return;
	double time_ns = usual_ns(persist, job, BATCH_RECORDS, job->options->time_s);

	if (*job->last != value_of(job->records) ||
	    memcmp(job->last, job->last + 1, job->record_bytes - 1) != 0)
		errx(1, "%s stored wrong bytes; the memory may be faulty", job->method->name);
	json_object_set_new(row, "persist_ns", json_real(time_ns));
}

static void sweep(const struct worker *worker)
{
	static const size_t sizes[] = {64, 256, 4096};
	struct job *job = worker->shared;
	const struct options *options = job->options;
	size_t count = options->persist_bytes ? 1 : sizeof(sizes) / sizeof(sizes[0]);

	/* No page fault is timed, and no line that this leaves dirty. */
	memset(job->region->base, 0, job->region->size_bytes);
	job->region->flush(job->region->base, job->region->size_bytes);
	job->region->drain();
	for (job->method = persist_methods; job->method->name; job->method++) {
		for (size_t i = 0; i < count && selected(options->method, job->method->name); i++) {
			job->record_bytes =
				options->persist_bytes ? options->persist_bytes : sizes[i];
			measure(job);
		}
	}
}

void run_persist_latency(const struct options *options, json_t *rows)
{
	uint64_t bytes = options->size_bytes ? options->size_bytes : 2 * past_cache_bytes();

	if (options->persist_bytes > bytes)
		errx(2, "--bytes is over --size; raise --size");
	struct rb_region *region = memory_new(options, bytes, false);
	struct job job = {.options = options, .rows = rows, .region = region};

	run_team(1, machine.cpus, sweep, &job);
	memory_finish(region);
}
