/* SPDX-License-Identifier: BSD-3-Clause */
/* The part of a contention run that counts: after the warm-up, while all threads run. */
#ifndef RB_WINDOW_H
#define RB_WINDOW_H

#include <stdbool.h>
#include <stddef.h>

/* A thread's progress: by times_s[i] it had moved bytes[i]. Times rise. */
struct timeline {
	size_t count;
	double *times_s, *bytes;
};

struct window {
	double start_s, end_s;
};

/* False if no time is left. The warm-up begins when the last thread starts. */
bool find_window(const struct timeline *lines, size_t count, double warm_up_s,
		 struct window *window);

/* Bytes a second, taking progress between samples as even. */
double rate_in(const struct timeline *line, struct window window);

#endif
