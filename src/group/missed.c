/* SPDX-License-Identifier: BSD-3-Clause */
#include "missed.h"

#include <stdlib.h>

#define WORD_BITS 64
#define FEWEST_PIECES 16

static uint64_t count_words(const struct rb_missed *missed)
{
	return missed->size_bytes / missed->piece_bytes / WORD_BITS + 1;
}

int rb_missed_init(struct rb_missed *missed, uint64_t size_bytes, struct rb_error *error)
{
	uint64_t share = rb_round_up(size_bytes / FEWEST_PIECES + 1, RB_CACHE_LINE_BYTES);

	*missed = (struct rb_missed){.size_bytes = size_bytes,
				     .piece_bytes = RB_MIN(share, RB_MAX_PIECE_BYTES)};
	missed->words = rb_allocate(count_words(missed) * sizeof(uint64_t), error);
	return missed->words ? 0 : -1;
}

void rb_missed_free(struct rb_missed *missed)
{
	free(missed->words);
}

void rb_missed_add(struct rb_missed *missed, uint64_t offset, uint64_t bytes)
{
	if (!bytes)
		return;
	uint64_t piece = offset / missed->piece_bytes;
	uint64_t end = (offset + bytes - 1) / missed->piece_bytes + 1;

	missed->first_word = RB_MIN(missed->first_word, piece / WORD_BITS);
	while (piece < end) {
		uint64_t count = RB_MIN(end - piece, WORD_BITS - piece % WORD_BITS);
		uint64_t bits = UINT64_MAX >> (WORD_BITS - count);

		missed->words[piece / WORD_BITS] |= bits << piece % WORD_BITS;
		piece += count;
	}
}

struct rb_range rb_missed_first(struct rb_missed *missed)
{
	for (uint64_t words = count_words(missed); missed->first_word < words;
	     missed->first_word++) {
		uint64_t word = missed->words[missed->first_word];

		if (!word)
			continue;
		uint64_t piece = missed->first_word * WORD_BITS + (unsigned)__builtin_ctzll(word);
		uint64_t offset = piece * missed->piece_bytes;

		return (struct rb_range){offset,
					 RB_MIN(missed->piece_bytes, missed->size_bytes - offset)};
	}
	return (struct rb_range){0, 0};
}

void rb_missed_remove(struct rb_missed *missed, struct rb_range piece)
{
	uint64_t number = piece.offset / missed->piece_bytes;

	missed->words[number / WORD_BITS] &= ~(UINT64_C(1) << number % WORD_BITS);
}
