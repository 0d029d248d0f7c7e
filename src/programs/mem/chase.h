/* SPDX-License-Identifier: BSD-3-Clause */
/* A pointer chase: each load gives the address of the next, so no two overlap. */
#ifndef RB_CHASE_H
#define RB_CHASE_H

#include <jansson.h>
#include <stddef.h>

/*
 * Links all cache lines of the memory into one cycle in random order, which no prefetcher can
 * follow, and fills the caches from it. Returns a place in the cycle.
 */
void *chase_start(char *base, size_t bytes);

/* Follows the cycle for this long. Adds latency_ns to the row, and the tail if it can be timed. */
void chase_measure(void **place, double time_s, json_t *row);

/* Repeats the work that is timed. */
typedef void timed_work(void *context, size_t repeats);

/*
 * The mean time of one repeat in each of many slices of the time, and then their median:
 * the few slices in which another task had the CPU do not count.
 */
double usual_ns(timed_work *work, void *context, size_t repeats, double time_s);

#endif
