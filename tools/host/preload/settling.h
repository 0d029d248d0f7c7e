/* SPDX-License-Identifier: BSD-3-Clause */
/* When a warm-up is over, and when a measurement may end. Time comes in equal ticks. */
#ifndef SETTLING_H
#define SETTLING_H

#include <stdbool.h>
#include <stdint.h>

/* Of a latency histogram. The first 16 are 4 ns wide, and each further 16 cover one doubling. */
#define LATENCY_SLOTS 464
/* plan/budget.py gives no point more. */
#define MOST_TICKS 256

struct latencies {
	uint64_t counts[LATENCY_SLOTS];
};

/* Whether the rates of the ticks so far have had no trend for the later half of them. */
bool has_settled(const double rates[], unsigned ticks);

/*
 * Whether the mean is known to 1%, and the p99 to 5%. so_far[N] counts all I/Os of the first N
 * ticks, and so has ticks + 1 members.
 */
bool is_steady(const struct latencies so_far[], unsigned ticks);

/* Whether the mean latencies of the two halves differ by more than 1%, and than their noise. */
bool has_drifted(const struct latencies so_far[], unsigned ticks);

#endif
