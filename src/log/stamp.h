/* SPDX-License-Identifier: BSD-3-Clause */
/* A record's header. It is the same on every target, wherever the record comes to lie. */
#ifndef RB_STAMP_H
#define RB_STAMP_H

#include "../base/base.h"

/* A plain value: all that the next record's header depends on. It is zeros until a log starts. */
struct rb_stamp {
	enum rb_commit commit;
	uint32_t id;
	uint64_t records;
	uint64_t largest_bytes;
};

int rb_new_log_id(uint32_t *id, struct rb_error *error);

static inline bool rb_stamp_takes(const struct rb_stamp *stamp, uint64_t bytes)
{
	return bytes >= RB_RECORD_HEADER_BYTES && bytes <= stamp->largest_bytes;
}

/* Says why rb_stamp_takes() does not, and returns -1. */
int rb_stamp_refuse(const struct rb_stamp *stamp, uint64_t bytes, struct rb_error *error);

/* Numbers the record, and writes its header. */
void rb_stamp_record(struct rb_stamp *stamp, void *record, uint64_t bytes);

#endif
