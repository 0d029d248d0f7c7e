/* SPDX-License-Identifier: BSD-3-Clause */
/* A timer that interrupts the system calls of one thread, so that they need no timeout. */
#ifndef RB_TICKER_H
#define RB_TICKER_H

#include <stdbool.h>
#include <time.h>

struct rb_ticker {
	bool runs;
	timer_t timer;
};

/* For the calling thread. It takes over the signal for good. Without a timer, runs stays false. */
struct rb_ticker rb_ticker_start(int signal_number, int period_ms);
void rb_ticker_stop(struct rb_ticker *ticker);

#endif
