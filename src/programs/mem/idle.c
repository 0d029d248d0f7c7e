/* SPDX-License-Identifier: BSD-3-Clause */
/* The latency of a load while nothing else uses the memory, by the size of the working set. */
#include "chase.h"
#include "mem.h"

struct job {
	char *base;
	uint64_t least_bytes, most_bytes;
	double time_s;
	json_t *rows;
};

/* Powers of two, and the sizes halfway between them. */
static uint64_t next_size(uint64_t bytes)
{
	return bytes & (bytes - 1) ? bytes / 3 * 4 : bytes / 2 * 3;
}

static void sweep(const struct worker *worker)
{
	const struct job *job = worker->shared;

	for (uint64_t bytes = job->least_bytes; bytes <= job->most_bytes;
	     bytes = next_size(bytes)) {
		json_t *row = json_pack("{sI}", "size_bytes", (json_int_t)bytes);
		void *place = chase_start(job->base, bytes);

		chase_measure(&place, job->time_s, row);
		json_array_append_new(job->rows, row);
	}
}

void run_idle_latency(const struct options *options, json_t *rows)
{
	struct job job = {NULL, options->size_bytes, options->size_bytes, options->time_s, rows};

	if (!options->size_bytes) {
		job.least_bytes = job.most_bytes = BLOCK_BYTES;
		while (job.most_bytes < 2 * past_cache_bytes())
			job.most_bytes = next_size(job.most_bytes);
	}
	/* In DRAM even the smallest set lies in a whole huge page, so the TLB adds no step. */
	uint64_t room = options->path ? job.most_bytes
				      : rb_round_up(job.most_bytes, HUGE_BYTES) + HUGE_BYTES;
	struct rb_region *region = memory_new(options, room, false);

	job.base = region->base;
	if (!options->path)
		job.base += -(uintptr_t)job.base % HUGE_BYTES;
	run_team(1, machine.cpus, sweep, &job);
	memory_finish(region);
}
