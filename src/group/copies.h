/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * If the quorum is less than all targets, the caller may reuse a buffer before the slowest target
 * has received it. So the targets are sent copies, from this ring. A place counts bytes as if the
 * ring never wrapped.
 */
#ifndef RB_COPIES_H
#define RB_COPIES_H

#include "../base/base.h"

struct rb_copies {
	char *base;
	uint64_t bytes;		   /* a multiple of a cache line */
	uint64_t lap_start, taken; /* taken counts from the start of this lap */
	uint64_t limit;		   /* the place that no copy may pass */
};

static inline uint64_t rb_copies_next(const struct rb_copies *copies)
{
	return copies->lap_start + copies->taken;
}

static inline bool rb_copies_fit(const struct rb_copies *copies, uint64_t bytes)
{
	return copies->taken + bytes <= copies->bytes &&
	       rb_copies_next(copies) + bytes <= copies->limit;
}

/* A copy is never split, so one that would pass the ring's end begins the next lap. */
static inline void rb_copies_wrap_for(struct rb_copies *copies, uint64_t bytes)
{
	if (copies->taken + bytes > copies->bytes) {
		copies->lap_start += copies->bytes;
		copies->taken = 0;
	}
}

/*
 * Connected targets need the copies from needed_from on, and may lag by half the ring. The other
 * half covers the time that it takes to hang up on one, whose NIC may still fetch from pinned_from.
 */
static inline void rb_copies_keep(struct rb_copies *copies, uint64_t needed_from,
				  uint64_t pinned_from)
{
	copies->limit = RB_MIN(needed_from + copies->bytes / 2, pinned_from + copies->bytes);
}

/* Returns the offset in the ring of a copy that fits. */
static inline uint64_t rb_copies_take(struct rb_copies *copies, uint64_t bytes)
{
	uint64_t offset = copies->taken;

	copies->taken += rb_round_up(bytes, RB_CACHE_LINE_BYTES);
	return offset;
}

#endif
