/* SPDX-License-Identifier: BSD-3-Clause */
/* A coarse map of the parts of a region that a target has missed. */
#ifndef RB_MISSED_H
#define RB_MISSED_H

#include "../wire/wire.h"

#define RB_MAX_PIECE_BYTES (UINT64_C(64) << 10)

struct rb_missed {
	uint64_t *words; /* a bit for each piece */
	uint64_t size_bytes, piece_bytes;
	uint64_t first_word; /* none before it has a bit set */
};

int rb_missed_init(struct rb_missed *missed, uint64_t size_bytes, struct rb_error *error);
void rb_missed_free(struct rb_missed *missed);

/* The range lies in the region. It may be empty. */
void rb_missed_add(struct rb_missed *missed, uint64_t offset, uint64_t bytes);

/* The first piece that is marked, or an empty range. */
struct rb_range rb_missed_first(struct rb_missed *missed);
void rb_missed_remove(struct rb_missed *missed, struct rb_range piece);

#endif
