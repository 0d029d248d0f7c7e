/* SPDX-License-Identifier: BSD-3-Clause */
/* A group's ring of copies, and its map of what a target has missed. */
#include "../model/sim.h"
#include "unit.h"

#define RING_BYTES 4096
#define COPIES 20000

static struct {
	uint64_t place, offset, bytes;
} made[COPIES];

/* A connected target needs the copies from "needed" on, and one being hung up on from "pinned". */
static void a_copy_never_covers_one_that_is_in_use(void **state)
{
	struct rb_copies copies = {.bytes = RING_BYTES};
	unsigned pinned = 0, needed = 0;

	(void)state;
	sim_seed(1);
	for (unsigned count = 0; count < COPIES; count++) {
		uint64_t bytes = 1 + sim_random(RING_BYTES / 4);

		rb_copies_wrap_for(&copies, bytes);
		made[count].place = rb_copies_next(&copies);
		while (!rb_copies_fit(&copies, bytes)) {
			if (sim_random(2))
				needed += needed < count;
			else
				pinned += pinned < needed;
			rb_copies_keep(&copies, made[needed].place, made[pinned].place);
		}
		uint64_t offset = made[count].offset = rb_copies_take(&copies, bytes);

		made[count].bytes = bytes;
		assert_true(offset + bytes <= RING_BYTES);
		for (unsigned i = pinned; i < count; i++)
			assert_true(offset + bytes <= made[i].offset ||
				    made[i].offset + made[i].bytes <= offset);
	}
}

static void the_map_gives_back_just_the_pieces_that_were_touched(void **state)
{
	enum { PIECES = 200 };
	const uint64_t size_bytes = PIECES * RB_MAX_PIECE_BYTES - 100;
	struct rb_missed missed;

	(void)state;
	sim_seed(1);
	assert_int_equal(rb_missed_init(&missed, size_bytes, &(struct rb_error){0}), 0);
	for (int round = 0; round < 300; round++) {
		uint64_t offset = sim_random((unsigned)size_bytes);
		uint64_t end = offset + 1 +
			       (sim_random((unsigned)(size_bytes - offset)) >> sim_random(12));
		uint64_t expected = offset / RB_MAX_PIECE_BYTES * RB_MAX_PIECE_BYTES;

		rb_missed_add(&missed, offset, end - offset);
		for (struct rb_range piece; (piece = rb_missed_first(&missed)).bytes;) {
			assert_int_equal(piece.offset, expected);
			expected += piece.bytes;
			rb_missed_remove(&missed, piece);
		}
		assert_int_equal(expected,
				 RB_MIN(rb_round_up(end, RB_MAX_PIECE_BYTES), size_bytes));
	}
	rb_missed_free(&missed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_copy_never_covers_one_that_is_in_use),
		cmocka_unit_test(the_map_gives_back_just_the_pieces_that_were_touched),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
