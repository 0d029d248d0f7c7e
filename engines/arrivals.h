/* SPDX-License-Identifier: GPL-2.0-only */
/* arrival_rate=: holds each I/O of a client until it is due, and has fio time it from then. */
#ifndef RB_ARRIVALS_H
#define RB_ARRIVALS_H

#include "sampler.h"

struct rb_arrivals {
	bool on;
	struct rb_schedule schedule;
	uint64_t epoch_ns; /* fio's, when the schedule started; the end of the ramp moves it */
};

/* Reads the options, and sets those of fio's that would delay the timing of a completion. */
int rb_arrivals_init(struct thread_data *td, struct rb_arrivals *arrivals);

enum rb_turn { RB_TURN_DUE, RB_TURN_JOB_OVER, RB_TURN_FAILED };

/* Completes other I/Os until this one is due, and then sets its start time. */
enum rb_turn rb_arrivals_await(struct thread_data *td, struct rb_arrivals *arrivals,
			       struct rb_client *client, struct rb_sampler *sampler,
			       struct io_u *io_u);

/* Adds the I/Os that were due when the job ended, and never issued, to fio's lat and slat. */
void rb_arrivals_report(struct thread_data *td, const struct rb_arrivals *arrivals);

#endif
