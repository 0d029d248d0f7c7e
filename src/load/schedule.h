/* SPDX-License-Identifier: BSD-3-Clause */
/* When each I/O of an offered load arrives, whatever the target does with those before it. */
#ifndef RB_SCHEDULE_H
#define RB_SCHEDULE_H

#include "../rpmabench.h"

enum rb_spacing { RB_UNIFORM, RB_POISSON };

struct rb_schedule {
	uint64_t due_ns;    /* of the next arrival, on the caller's clock */
	double fraction_ns; /* what due_ns leaves out, so that no rounding adds up */
	double mean_gap_ns;
	enum rb_spacing spacing;
	uint64_t random;
};

/* Reads arrivals a second, as in "2500", "0.5", "200k" or "1.5M". 0 stands for no schedule. */
int rb_schedule_parse_rate(const char *text, double *per_second, struct rb_error *error);

/* The seed gives Poisson arrivals their gaps, and uniform ones their phase. */
struct rb_schedule rb_schedule_new(double per_second, enum rb_spacing spacing, uint64_t seed);

/* Forgets any arrivals that are overdue, and draws the first one after now_ns. */
void rb_schedule_start(struct rb_schedule *schedule, uint64_t now_ns);

void rb_schedule_advance(struct rb_schedule *schedule);

/* How many arrivals are overdue at now_ns; for Poisson ones, how many are expected to be. */
uint64_t rb_schedule_backlog(const struct rb_schedule *schedule, uint64_t now_ns);

#endif
