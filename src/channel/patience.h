/* SPDX-License-Identifier: BSD-3-Clause */
/* When a waiter polls, when it looks whether its servers live, and when it sleeps. */
#ifndef RB_PATIENCE_H
#define RB_PATIENCE_H

#include "../base/base.h"

/* The clock is read only after this many empty polls. */
#define RB_POLLS_PER_CLOCK_READ 256

/* One wait for a completion. It starts as zeros. */
struct rb_patience {
	unsigned polls_left;
	bool has_spun;
	uint64_t start_us;
};

enum rb_pause { RB_POLL_ON, RB_CHECK, RB_CHECK_AND_SLEEP };

/* What to do once polls_left has run out. A waiter polls for spin_us, and then sleeps. */
enum rb_pause rb_patience_renew(struct rb_patience *patience, uint64_t spin_us);

/* A wait that ends on time. start_ns is 0 at first. */
struct rb_timed_wait {
	uint64_t timeout_ns, spin_us, start_ns;
};

enum { RB_TIME_IS_UP = -1 };

/*
 * After an empty poll: how many ms to sleep, which may be 0, or RB_TIME_IS_UP. With I/O in flight,
 * it sets *waiting_since_us if that is 0.
 */
int rb_timed_wait_next(struct rb_timed_wait *wait, bool in_flight, uint64_t *waiting_since_us);

#endif
