/* SPDX-License-Identifier: BSD-3-Clause */
/* A log is segments of records, and then a trailer. See docs/logs.md. */
#ifndef RB_LOG_FORMAT_H
#define RB_LOG_FORMAT_H

#include "../wire/label.h"

/* Little-endian, at the start of a record. */
struct rb_record_header {
	uint64_t sequence;
	uint32_t bytes; /* of the whole record */
	uint32_t check; /* the checksum; in a log with a tail, the log's id */
};

_Static_assert(sizeof(struct rb_record_header) == RB_RECORD_HEADER_BYTES, "a header has no gap");

#endif
