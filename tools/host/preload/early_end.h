/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Ends the ramp of fio's jobs once they have settled, and the jobs once their figures are steady.
 * It only lowers their ramp_time and runtime, so fio itself ends both, as it always does.
 *
 * RPMABENCH_EARLY_END turns it on, as TICK_MS,MOST_MS,LEAST_RAMP_MS,LEAST_IOS. MOST_MS is for the
 * ramp and the measurement together. It prints the facts ramp_ms, settled and steady.
 */
#ifndef EARLY_END_H
#define EARLY_END_H

#include "settling.h"

/* Call it often until fio has its first sample. All times are on one clock. */
void early_end_ramping(uint64_t now_ms);

/* Call it from then on. Returns when it is next due, which may be UINT64_MAX. */
uint64_t early_end_measuring(uint64_t now_ms, const struct latencies *so_far);

#endif
