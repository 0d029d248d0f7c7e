/* SPDX-License-Identifier: BSD-3-Clause */
#include "patience.h"

#include "../transport/link.h"

/* A sleep can end this late, so the last of a timed wait is spent polling. */
#define WAKE_MARGIN_NS UINT64_C(2000000)
#define NS_PER_MS UINT64_C(1000000)

enum rb_pause rb_patience_renew(struct rb_patience *patience, uint64_t spin_us)
{
	patience->polls_left = RB_POLLS_PER_CLOCK_READ;
	if (spin_us && !patience->has_spun) {
		patience->has_spun = true;
		return RB_POLL_ON;
	}
	if (!patience->start_us)
		patience->start_us = rb_now_us();
	if (spin_us && !rb_expired(patience->start_us, spin_us))
		return RB_CHECK;
	patience->polls_left = 0;
	return RB_CHECK_AND_SLEEP;
}

int rb_timed_wait_next(struct rb_timed_wait *wait, bool in_flight, uint64_t *waiting_since_us)
{
	if (!wait->timeout_ns)
		return RB_TIME_IS_UP;
	uint64_t now_ns = rb_now_ns(), now_us = now_ns / 1000;

	if (!wait->start_ns)
		wait->start_ns = now_ns;
	if (now_ns - wait->start_ns >= wait->timeout_ns)
		return RB_TIME_IS_UP;
	if (in_flight && !*waiting_since_us)
		*waiting_since_us = now_us;
	uint64_t left_ns = wait->timeout_ns - (now_ns - wait->start_ns);
	bool spins = in_flight && now_us - *waiting_since_us < wait->spin_us;

	if (spins || left_ns < WAKE_MARGIN_NS)
		return 0;
	return (int)RB_MIN((left_ns - WAKE_MARGIN_NS) / NS_PER_MS, RB_WAIT_SLICE_MS);
}
