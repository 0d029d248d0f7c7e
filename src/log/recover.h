/* SPDX-License-Identifier: BSD-3-Clause */
/* Recovery that also says where the log ends, so that a writer can go on. */
#ifndef RB_RECOVER_H
#define RB_RECOVER_H

#include "../base/base.h"

/* A plain value: the end of a log. */
struct rb_cursor {
	uint32_t id;
	uint64_t epoch;	   /* of the writer: it grows with each opening */
	uint64_t number;   /* of the newest record, or 0 */
	uint64_t position; /* after that record, as if the log never wrapped */
};

/* Says that a log's format is too new, and returns -1. */
int rb_log_fail_format(unsigned format, struct rb_error *error);

/* As rb_log_recover(). visit may be NULL. Sets the cursor's number and position. */
int rb_log_read(const void *region, uint64_t region_bytes, rb_record_visitor *visit, void *context,
		struct rb_cursor *end, struct rb_error *error);

#endif
