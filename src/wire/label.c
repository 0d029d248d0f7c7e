/* SPDX-License-Identifier: BSD-3-Clause */
#include "label.h"

#include "bytes.h"

#define MAGIC 0x474f4cU /* "LOG" */

/* The label's fourth byte. The first format left its upper six bits 0. */
enum { COMMIT_BITS = 3, BY_BENCHMARK = 4, IS_COPYING = 8, FORMAT_SHIFT = 4 };

uint64_t rb_label_encode(struct rb_label label)
{
	uint64_t kind = label.format << FORMAT_SHIFT | label.commit |
			(label.by_benchmark ? BY_BENCHMARK : 0) |
			(label.is_copying ? IS_COPYING : 0);

	return (uint64_t)label.id << 32 | kind << 24 | MAGIC;
}

struct rb_label rb_label_decode(uint64_t word)
{
	uint8_t kind = (uint8_t)(word >> 24);
	unsigned format = kind >> FORMAT_SHIFT;

	if ((word & 0xffffff) != MAGIC || !(kind & COMMIT_BITS) ||
	    (format < RB_SECOND_LOG_FORMAT && kind > COMMIT_BITS))
		return (struct rb_label){0};
	return (struct rb_label){
		.format = format ? format : RB_FIRST_LOG_FORMAT,
		.commit = kind & COMMIT_BITS,
		.id = (uint32_t)(word >> 32),
		.by_benchmark = kind & BY_BENCHMARK,
		.is_copying = kind & IS_COPYING,
	};
}

struct rb_label rb_label_of(const void *region, uint64_t region_bytes)
{
	if (region_bytes < RB_TRAILER_BYTES)
		return (struct rb_label){0};
	return rb_label_decode(
		rb_get((const uint8_t *)region + rb_trailer_offset(region_bytes), RB_WORD_BYTES));
}
