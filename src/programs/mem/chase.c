/* SPDX-License-Identifier: BSD-3-Clause */
#include "chase.h"

#include "mem.h"

#include <stdlib.h>

#define SLICES 4096
#define LEAST_SLICES 15
#define LEAST_SLICE_NS 200000.0
/* The clock is read at most about this often. */
#define LEAST_BATCH_NS 10000
#define BATCH_LOADS 512
#define MOST_SAMPLES 500000
#define CLOCK_SAMPLES 10001
/* A percentile is a fact only with this many samples beyond it. */
#define LEAST_BEYOND 10

static int by_value(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

static double median(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), by_value);
	return values[count / 2];
}

double usual_ns(timed_work *work, void *context, size_t repeats, double time_s)
{
	double means_ns[SLICES], slice_ns = RB_MAX(time_s * 1e9 / SLICES, LEAST_SLICE_NS);
	uint64_t first_ns = rb_now_ns(), now_ns = first_ns;
	size_t slices = 0, calls = 1;

	do {
		uint64_t start_ns = now_ns, done = 0;

		do {
			uint64_t before_ns = now_ns;

			for (size_t i = 0; i < calls; i++)
				work(context, repeats);
			done += calls * repeats;
			now_ns = rb_now_ns();
			if (now_ns - before_ns < LEAST_BATCH_NS)
				calls *= 2;
		} while ((double)(now_ns - start_ns) < slice_ns);
		means_ns[slices++] = (double)(now_ns - start_ns) / (double)done;
	} while (slices < LEAST_SLICES ||
		 (slices < SLICES && (double)(now_ns - first_ns) < time_s * 1e9));
	return median(means_ns, slices);
}

static void follow(void *context, size_t loads)
{
	void **place = context, *at = *place;

#pragma GCC unroll 16
	for (size_t i = 0; i < loads; i++)
		at = *(void *volatile *)at;
	*place = at;
}

void *chase_start(char *base, size_t bytes)
{
	size_t line_bytes = cache_line_bytes(machine.cpus[0]), lines = bytes / line_bytes;

	for (size_t i = 0; i < lines; i++)
		*(void **)(base + i * line_bytes) = base + i * line_bytes;
	/* Sattolo's shuffle, which leaves exactly one cycle. */
	for (size_t i = lines - 1; i > 0; i--) {
		void **own = (void **)(base + i * line_bytes), *next = *own;
		void **other = (void **)(base + rb_mix64(i) % i * line_bytes);

		*own = *other;
		*other = next;
	}
	/* Twice around; or, of a larger set, enough to push out the lines that the shuffle dirtied.
	 */
	size_t warm_lines = RB_MIN(lines, machine.cache_bytes / line_bytes);
	void *place = base;

	follow(&place, 2 * warm_lines);
	if (warm_lines == lines && place != base)
		errx(1, "the chase did not come back to its start; the memory may be faulty");
	return place;
}

/* Includes one reading of the clock. */
static double one_load_ns(void **place)
{
	wait_for_memory();
	uint64_t start_ns = rb_now_ns();

	/* The top bit of the time is 0. The CPU cannot know that, so the load waits for the clock.
	 */
	*place = *(void *volatile *)((char *)*place + (start_ns >> 63));
	wait_for_load();
	return (double)(rb_now_ns() - start_ns);
}

static double clock_cost_ns(double *samples)
{
	void *itself = &itself, *place = itself;

	for (size_t i = 0; i < CLOCK_SAMPLES; i++)
		samples[i] = one_load_ns(&place);
	return median(samples, CLOCK_SAMPLES);
}

static void add_tail(double *samples, size_t count, double clock_ns, json_t *row)
{
	static const double percents[] = {50, 99, 99.9, 99.99};

	qsort(samples, count, sizeof(*samples), by_value);
	for (size_t i = 0; i < sizeof(percents) / sizeof(percents[0]); i++) {
		size_t rank = (size_t)(percents[i] / 100 * (double)count);
		char name[32];

		snprintf(name, sizeof(name), "latency_p%g_ns", percents[i]);
		if (count - rank >= LEAST_BEYOND && samples[rank] > clock_ns)
			json_object_set_new(row, name, json_real(samples[rank] - clock_ns));
	}
}

void chase_measure(void **place, double time_s, json_t *row)
{
	static double samples[MOST_SAMPLES];
	double latency_ns = usual_ns(follow, place, BATCH_LOADS, time_s / 2);
	double clock_ns = clock_cost_ns(samples);

	json_object_set_new(row, "latency_ns", json_real(latency_ns));
	/* A load that is faster than the clock cannot be timed alone. */
	if (latency_ns < clock_ns)
		return;
	/* Untimed loads spread the samples over the whole time. */
	size_t between = (size_t)(time_s / 2 * 1e9 / latency_ns / MOST_SAMPLES), count = 0;

	for (double end_s = now_s() + time_s / 2; count < MOST_SAMPLES && now_s() < end_s;) {
		follow(place, between);
		samples[count++] = one_load_ns(place);
	}
	add_tail(samples, count, clock_ns, row);
}
