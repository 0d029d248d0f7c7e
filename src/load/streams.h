/* SPDX-License-Identifier: BSD-3-Clause */
/* A workload of weighted streams, as an endless series of I/Os. */
#ifndef RB_STREAMS_H
#define RB_STREAMS_H

#include "../rpmabench.h"

#define RB_MAX_STREAMS 64

struct rb_stream {
	bool sequential, write;
	uint64_t bytes;
	uint64_t weight;
	uint64_t next_offset;
};

struct rb_streams {
	struct rb_stream streams[RB_MAX_STREAMS];
	unsigned count;
	uint64_t largest_bytes;
	uint64_t region_bytes;
	uint64_t total_weight;
	uint64_t phase;
	uint64_t random;
};

/* Reads "rnd/8192/r/65:seq/512/w/35": pattern, bytes, direction and weight of each stream. */
int rb_streams_parse(struct rb_streams *mix, const char *text, struct rb_error *error);

/* The region must hold the largest I/O. */
void rb_streams_start(struct rb_streams *mix, uint64_t region_bytes, uint64_t seed);

const struct rb_stream *rb_streams_next(struct rb_streams *mix, uint64_t *offset);

#endif
