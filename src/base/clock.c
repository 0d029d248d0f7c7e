/* SPDX-License-Identifier: BSD-3-Clause */
/* The core's only clock. It is alone in this file, so that a test can put its own in place. */
#include "base.h"

#include <time.h>

uint64_t rb_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}
