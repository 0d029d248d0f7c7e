/* SPDX-License-Identifier: BSD-3-Clause */
/* How a log lies in a region: segments of records, then a trailer. See docs/logs.md. */
#ifndef RB_LOG_FORMAT_H
#define RB_LOG_FORMAT_H

#include "../base/base.h"

#define RB_TAIL_SLOTS UINT64_C(16)
#define RB_TAIL_STRIDE UINT64_C(256) /* Optane's unit of writing */
#define RB_TRAILER_BYTES (RB_TAIL_SLOTS * RB_TAIL_STRIDE)
#define RB_LABEL_MAGIC UINT64_C(0x474f4c)

/* Little-endian, at the start of a record. */
struct rb_record_header {
	uint64_t sequence;
	uint32_t bytes; /* of the whole record */
	uint32_t check; /* the checksum; in a log with a tail, the log's id */
};

_Static_assert(sizeof(struct rb_record_header) == RB_RECORD_HEADER_BYTES, "a header has no gap");

static inline uint64_t rb_tail_offset(uint64_t region_bytes, uint64_t slot)
{
	return (region_bytes / RB_WORD_BYTES - 1) * RB_WORD_BYTES - slot * RB_TAIL_STRIDE;
}

/* The trailer's first word. */
static inline uint64_t rb_label_offset(uint64_t region_bytes)
{
	return region_bytes / RB_WORD_BYTES * RB_WORD_BYTES - RB_TRAILER_BYTES;
}

static inline uint64_t rb_label(enum rb_commit commit, uint32_t log_id)
{
	return (uint64_t)log_id << 32 | (uint64_t)commit << 24 | RB_LABEL_MAGIC;
}

#endif
