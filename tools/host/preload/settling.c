/* SPDX-License-Identifier: BSD-3-Clause */
#include "settling.h"

#include <math.h>

enum { LEAST_QUIET_RAMP_TICKS = 12, LEAST_NOISY_RAMP_TICKS = 20, LEAST_TICKS = 15 };
enum { SLOTS_IN_A_DOUBLING = 16, BATCHES = 5 };

/* The 97.5th percentile of Student's t, with BATCHES - 1 degrees of freedom. */
#define T_975 2.776
/* Half of the errors that docs/suites.md allows a shortened point. */
#define MEAN_MARGIN 0.01
#define P99_MARGIN 0.05

static double mean_of(const double values[], unsigned count)
{
	double sum = 0;

	for (unsigned i = 0; i < count; i++)
		sum += values[i];
	return sum / count;
}

static double variance_of(const double values[], unsigned count)
{
	double mean = mean_of(values, count), sum = 0;

	for (unsigned i = 0; i < count; i++)
		sum += pow(values[i] - mean, 2);
	return sum / (count - 1);
}

/* From the differences between neighbours, which a trend hardly changes. */
static double noise_of(const double values[], unsigned count)
{
	double sum = 0;

	for (unsigned i = 1; i < count; i++)
		sum += pow(values[i] - values[i - 1], 2);
	return sqrt(sum / (2 * (count - 1)));
}

/*
 * It compares the last quarter of the ticks with the quarter before. A quiet job has settled once
 * they are known to agree. Noise can hide a slow trend, so a noisy job must first have run longer.
 */
bool has_settled(const double rates[], unsigned ticks)
{
	unsigned quarter = ticks / 4;

	if (ticks < LEAST_QUIET_RAMP_TICKS)
		return false;
	const double *later = rates + ticks - quarter, *earlier = later - quarter;
	double level = mean_of(later, quarter), drift = fabs(level - mean_of(earlier, quarter));
	double error = noise_of(earlier, 2 * quarter) * sqrt(2.0 / quarter);

	return drift + 2 * error < MEAN_MARGIN * level ||
	       (ticks >= LEAST_NOISY_RAMP_TICKS && drift < error);
}

static double slot_start_ns(unsigned slot)
{
	int doublings = (int)(slot / SLOTS_IN_A_DOUBLING);
	unsigned step = slot % SLOTS_IN_A_DOUBLING;

	return doublings ? ldexp(SLOTS_IN_A_DOUBLING + step, doublings + 1) : 4.0 * step;
}

struct batch {
	double mean_ns, p99_ns;
};

/* The I/Os that came between two moments. With none, the mean is no number. */
static struct batch batch_between(const struct latencies *before, const struct latencies *after)
{
	double counts[LATENCY_SLOTS], ios = 0, sum_ns = 0;
	unsigned slot;

	for (slot = 0; slot < LATENCY_SLOTS; slot++) {
		counts[slot] = (double)(after->counts[slot] - before->counts[slot]);
		ios += counts[slot];
		sum_ns += counts[slot] * slot_start_ns(slot);
	}
	slot = LATENCY_SLOTS - 1;
	for (double slower = counts[slot]; slot && slower < ios / 100; slower += counts[slot])
		slot--;
	return (struct batch){sum_ns / ios, slot_start_ns(slot)};
}

static bool is_within(const double values[BATCHES], double margin)
{
	double error = sqrt(variance_of(values, BATCHES) / BATCHES);

	return T_975 * error <= margin * mean_of(values, BATCHES);
}

/* Batch means: neighbouring ticks are alike, and long batches of them much less so. */
bool is_steady(const struct latencies so_far[], unsigned ticks)
{
	double means_ns[BATCHES], p99s_ns[BATCHES];

	if (ticks < LEAST_TICKS)
		return false;
	for (unsigned i = 0; i < BATCHES; i++) {
		struct batch batch = batch_between(&so_far[ticks * i / BATCHES],
						   &so_far[ticks * (i + 1) / BATCHES]);

		means_ns[i] = batch.mean_ns;
		p99s_ns[i] = batch.p99_ns;
	}
	return is_within(means_ns, MEAN_MARGIN) && is_within(p99s_ns, P99_MARGIN);
}

bool has_drifted(const struct latencies so_far[], unsigned ticks)
{
	double means_ns[MOST_TICKS] = {0};
	unsigned half = ticks / 2;

	if (!half)
		return false;
	for (unsigned i = 0; i < 2 * half; i++)
		means_ns[i] = batch_between(&so_far[i], &so_far[i + 1]).mean_ns;
	double level = mean_of(means_ns + half, half);
	double error = noise_of(means_ns, 2 * half) * sqrt(2.0 / half);

	return fabs(level - mean_of(means_ns, half)) > fmax(MEAN_MARGIN * level, 2.5 * error);
}
