/* SPDX-License-Identifier: BSD-3-Clause */
/* A medium is what a region lies on. No other code asks which one it has. */
#ifndef RB_MEDIUM_H
#define RB_MEDIUM_H

#include "base.h"

struct rb_medium {
	bool is_persistent;
	bool pages_on_demand; /* its pages cannot be pinned, so the NIC must take page faults */
	bool needs_cpu;	      /* no flush by the NIC reaches it, and each drain takes long */
	/*
	 * A range of the region is durable once flush() has seen it and a later drain() has
	 * returned. Each returns -1 and sets the error if it fails, and nothing is durable then.
	 * Memory leaves both out, as the region's own two serve, and cannot fail.
	 */
	int (*flush)(const struct rb_region *region, uint64_t offset, uint64_t bytes,
		     struct rb_error *error);
	int (*drain)(const struct rb_region *region, struct rb_error *error);
};

const struct rb_medium *rb_medium_of(const struct rb_region *region);

#endif
