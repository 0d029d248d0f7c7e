/* SPDX-License-Identifier: BSD-3-Clause */
/* Threads that copy to or from NVM, beside threads that copy DRAM to DRAM. */
#include "mem.h"
#include "window.h"

#include <string.h>

#define CHUNK_BYTES ((size_t)1 << 20)
#define MOST_SAMPLES 256
#define INTERVALS 20
#define WARM_UP_SHARE 0.25

struct job {
	char *const *nvm; /* a piece for each thread */
	char *dram;
	size_t buffer_bytes; /* each thread has two on each memory */
	bool from_nvm, to_nvm;
	unsigned nvm_threads;
	double time_s;
	struct timeline lines[MAX_THREADS];
	double samples[MAX_THREADS][2][MOST_SAMPLES];
};

/* Bytes count once read and once written, as in STREAM's copy. */
static void copy(const struct worker *worker)
{
	struct job *job = worker->shared;
	bool nvm = worker->index < job->nvm_threads;
	size_t size = job->buffer_bytes, at = 0;
	char *own_nvm = job->nvm[worker->index], *own_dram = job->dram + 2 * size * worker->index;
	char *from = nvm && job->from_nvm ? own_nvm : own_dram;
	char *to = (nvm && job->to_nvm ? own_nvm : own_dram) + size;
	struct timeline *line = &job->lines[worker->index];
	stream_kernel *kernel = stream_kernels(false)[COPY];
	double length_s = job->time_s * (1 + WARM_UP_SHARE), moved = 0;

	*line = (struct timeline){0, job->samples[worker->index][0],
				  job->samples[worker->index][1]};
	memset(from, (int)worker->index % 100 + 1, size);
	memset(to, 0, size);
	pthread_barrier_wait(worker->barrier);
	for (double start_s = now_s(); line->count < MOST_SAMPLES; at = at == size ? 0 : at) {
		double time_s = now_s();
		size_t bytes = RB_MIN(CHUNK_BYTES, size - at);

		if (time_s - start_s >= length_s * (double)line->count / (MOST_SAMPLES - 1)) {
			line->times_s[line->count] = time_s;
			line->bytes[line->count++] = moved;
			if (time_s - start_s >= length_s)
				break;
		}
		kernel((double *)(to + at), (double *)(from + at), NULL, 0, bytes / sizeof(double));
		at += bytes;
		moved += 2 * (double)bytes;
	}
	if (memcmp(to, from, (size_t)RB_MIN(moved / 2, (double)size)) != 0)
		errx(1, "a copy is wrong; the memory may be faulty");
}

static json_t *over_time(const struct timeline *line, struct window window)
{
	double step_s = (window.end_s - window.start_s) / INTERVALS;
	json_t *rates = json_array();

	for (int i = 0; i < INTERVALS; i++) {
		struct window part = {window.start_s + i * step_s,
				      window.start_s + (i + 1) * step_s};

		json_array_append_new(rates, json_real(rate_in(line, part) / 1e9));
	}
	return rates;
}

static double measure(struct job *job, unsigned threads, json_t *row)
{
	json_t *lines[2] = {json_array(), json_array()};
	double sums[2] = {0, 0};
	struct window window;

	run_team(threads, machine.cpus, copy, job);
	if (!find_window(job->lines, threads, job->time_s * WARM_UP_SHARE, &window))
		errx(1, "the threads never all ran at once; raise --time");
	for (unsigned i = 0; i < threads; i++) {
		sums[i < job->nvm_threads] += rate_in(&job->lines[i], window) / 1e9;
		json_array_append_new(lines[i < job->nvm_threads],
				      over_time(&job->lines[i], window));
	}
	json_object_update_new(row,
			       json_pack("{sf sf sf s{sf so so}}", "dram_gb_s", sums[0], "nvm_gb_s",
					 sums[1], "sum_gb_s", sums[0] + sums[1], "timeline",
					 "interval_s", (window.end_s - window.start_s) / INTERVALS,
					 "dram_gb_s", lines[0], "nvm_gb_s", lines[1]));
	return sums[0] + sums[1];
}

void run_contend(const struct options *options, json_t *rows)
{
	static const char *const kinds[] = {"nvm-nvm", "nvm-dram", "dram-nvm"};
	static struct job job;
	unsigned threads =
		options->threads ? options->threads : RB_MIN(RB_MAX(machine.cpu_count, 2), 16);
	uint64_t bytes = options->size_bytes ? options->size_bytes : 2 * past_cache_bytes();

	if (options->nvm_threads > (int)threads)
		errx(2, "--nvm-threads is over the %u threads; lower it", threads);
	job.buffer_bytes = share_bytes(bytes, 2 * threads);
	/* DRAM first: to find that it is short costs nothing. */
	struct rb_region *dram = memory_new(options, bytes, true);
	static struct arena nvm;

	nvm = arena_new(options, 2 * job.buffer_bytes, threads);
	job.nvm = nvm.pieces;
	job.dram = dram->base;
	job.time_s = options->time_s;
	for (int kind = 0; kind < 3; kind++) {
		bool sweeps = options->nvm_threads < 0;
		unsigned last = sweeps ? threads : (unsigned)options->nvm_threads;
		double dram_alone = 0;

		job.from_nvm = kind != 2;
		job.to_nvm = kind != 1;
		for (job.nvm_threads = sweeps ? 0 : last;
		     job.nvm_threads <= last && selected(options->copy, kinds[kind]);
		     job.nvm_threads++) {
			json_t *row = json_pack("{ss si si}", "copy", kinds[kind], "threads",
						threads, "nvm_threads", job.nvm_threads);

			if (!add_row(rows, row, NULL, threads, machine.cpu_count))
				break;
			double sum = measure(&job, threads, row);

			if (!job.nvm_threads)
				dram_alone = sum;
			else if (sweeps)
				json_object_set_new(row, "beats_dram_alone",
						    json_boolean(sum > dram_alone));
		}
	}
	rb_region_delete(dram);
	arena_finish(options, &nvm);
}
