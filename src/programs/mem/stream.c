/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Copy, scale, add and triad by STREAM's rules: each array is four times the last caches, bytes are
 * counted once for each array named, the best pass after the first counts, and results are checked.
 */
#include "mem.h"

#include <math.h>

#define SCALAR 3.0
/* Arrays a power of two apart fight for the same cache sets and memory banks. */
#define GAP_BYTES ((size_t)66880)
#define MOST_PASSES 200 /* values grow 15-fold in a pass, and must stay finite */

struct job {
	stream_kernel *const *kernels;
	double *arrays[3];
	size_t share; /* elements for each thread */
	double time_s;
	bool more;
	double best_s[KERNELS];
};

static void work(const struct worker *worker)
{
	struct job *job = worker->shared;
	size_t count = job->share, first = worker->index * count;
	double *a = job->arrays[0] + first, *b = job->arrays[1] + first,
	       *c = job->arrays[2] + first;
	double *const operands[KERNELS][3] = {{c, a, a}, {b, c, c}, {c, a, b}, {a, b, c}};
	double right_a = 1, right_b = 2, right_c = 0;

	for (size_t i = 0; i < count; i++)
		a[i] = right_a, b[i] = right_b, c[i] = right_c;
	double begin_s = now_s();

	for (int pass = 0; job->more; pass++) {
		for (int k = 0; k < KERNELS; k++) {
			/* Read before the barrier, so that no thread has a head start. */
			double start_s = now_s();

			pthread_barrier_wait(worker->barrier);
			job->kernels[k](operands[k][0], operands[k][1], operands[k][2], SCALAR,
					count);
			pthread_barrier_wait(worker->barrier);
			if (!worker->index && pass)
				job->best_s[k] =
					fmin(job->best_s[k], fmax(now_s() - start_s, 1e-6));
		}
		right_b = SCALAR * right_a;
		right_c = right_a + right_b;
		right_a = right_b + SCALAR * right_c;
		if (!worker->index)
			job->more =
				pass < 2 || (pass < MOST_PASSES && now_s() - begin_s < job->time_s);
		pthread_barrier_wait(worker->barrier);
	}
	for (size_t i = 0; i < count; i++)
		if (!(fabs(a[i] / right_a - 1) + fabs(b[i] / right_b - 1) +
			      fabs(c[i] / right_c - 1) <
		      1e-12))
			errx(1, "STREAM's results are wrong; the memory may be faulty");
}

static void sweep(const struct options *options, struct job *job, size_t array_bytes,
		  bool streaming, json_t *rows)
{
	static const char *const names[] = {"copy_gb_s", "scale_gb_s", "add_gb_s", "triad_gb_s"};

	job->kernels = stream_kernels(streaming);
	for (unsigned threads = 0; (threads = next_threads(options, threads));) {
		json_t *row = json_pack("{ss si si sb}", "stores",
					streaming ? "non-temporal" : "ordinary", "threads", threads,
					"cores", RB_MIN(threads, machine.core_count),
					"by_stream_rules", array_bytes >= 4 * machine.cache_bytes);
		json_t *cause = job->kernels ? NULL : json_string("the CPU lacks x86 instructions");

		if (!add_row(rows, row, cause, threads, machine.cpu_count))
			return;
		job->share = share_bytes(array_bytes, threads) / sizeof(double);
		job->more = true;
		for (int k = 0; k < KERNELS; k++)
			job->best_s[k] = INFINITY;
		run_team(threads, machine.cpus, work, job);
		for (int k = 0; k < KERNELS; k++) {
			double bytes =
				(double)(job->share * threads * sizeof(double)) * (k < ADD ? 2 : 3);

			json_object_set_new(row, names[k], json_real(bytes / job->best_s[k] / 1e9));
		}
	}
}

void run_stream(const struct options *options, json_t *rows)
{
	size_t bytes =
		options->size_bytes ? options->size_bytes : 3 * (past_cache_bytes() + GAP_BYTES);
	size_t array_bytes = share_bytes(bytes - RB_MIN(bytes, 3 * GAP_BYTES), 3);
	struct arena arena = arena_new(options, array_bytes + GAP_BYTES, 3);
	struct job job = {.time_s = options->time_s};

	for (size_t i = 0; i < 3; i++)
		job.arrays[i] = (double *)arena.pieces[i];
	for (int streaming = 0; streaming < 2; streaming++)
		if (selected(options->stores, streaming ? "non-temporal" : "ordinary"))
			sweep(options, &job, array_bytes, streaming, rows);
	arena_finish(options, &arena);
}
