/* SPDX-License-Identifier: GPL-2.0-only */
/* arrival_rate=: holds each I/O of a job until it is due, and has fio time it from then. */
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

/* Waits at most so long for an I/O. Returns whether fio should ask for completions, or -1. */
typedef int rb_await_io(struct thread_data *td, uint64_t timeout_ns);

/* Completes other I/Os until this one is due, and then sets its start time. */
enum rb_turn rb_arrivals_await(struct thread_data *td, struct rb_arrivals *arrivals,
			       rb_await_io *await_io, struct io_u *io_u);

/* Adds the I/Os that were due when the job ended, and never issued, to fio's lat and slat. */
void rb_arrivals_report(struct thread_data *td, const struct rb_arrivals *arrivals);

#endif
