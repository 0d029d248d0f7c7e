/* SPDX-License-Identifier: BSD-3-Clause */
/* The trailer of a log, and the label that begins it. See docs/logs.md. */
#ifndef RB_LABEL_H
#define RB_LABEL_H

#include "../base/base.h"

#define RB_TAIL_SLOTS UINT64_C(16)
#define RB_TAIL_STRIDE UINT64_C(256) /* Optane's unit of writing */
#define RB_TRAILER_BYTES (RB_TAIL_SLOTS * RB_TAIL_STRIDE)

/* The first format has no flags, and no word but the label. The second ends with the promise. */
enum { RB_FIRST_LOG_FORMAT = 1, RB_SECOND_LOG_FORMAT = 2, RB_LOG_FORMAT = 3 };

/* Where the trailer's first words lie in it. */
enum {
	RB_LABEL_AT = 0,
	RB_EPOCH_AT = 8,
	RB_PROMISE_AT = 16,
	RB_HELD_AT = 24,
	RB_SHAPE_AT = 32,
	RB_TRAILER_HEAD_BYTES = 40,
};

struct rb_label {
	unsigned format; /* 0 if there is no log */
	enum rb_commit commit;
	uint32_t id;
	bool by_benchmark;
	bool is_copying; /* it is being filled from another replica, and is no log yet */
};

uint64_t rb_label_encode(struct rb_label label);
struct rb_label rb_label_decode(uint64_t word);

/* The label of a region, or of a copy of it. */
struct rb_label rb_label_of(const void *region, uint64_t region_bytes);

static inline uint64_t rb_tail_offset(uint64_t region_bytes, uint64_t slot)
{
	return (region_bytes / RB_WORD_BYTES - 1) * RB_WORD_BYTES - slot * RB_TAIL_STRIDE;
}

static inline uint64_t rb_trailer_offset(uint64_t region_bytes)
{
	return region_bytes / RB_WORD_BYTES * RB_WORD_BYTES - RB_TRAILER_BYTES;
}

#endif
