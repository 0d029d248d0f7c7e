/* SPDX-License-Identifier: BSD-3-Clause */
#include "programs/mem/window.h"
#include "unit.h"

#define LINE(count, times, bytes) ((struct timeline){count, times, bytes})

/* Alone it moves 100 a second; beside the other, from 2 s to 6 s, only 10. */
static double early_times[] = {0, 2, 6, 8}, early_bytes[] = {0, 200, 240, 440};
/* Slow in its first second, then 30 a second. */
static double late_times[] = {2, 3, 6}, late_bytes[] = {0, 1, 91};

static void only_the_time_when_all_run_counts(void **state)
{
	struct timeline lines[] = {LINE(4, early_times, early_bytes),
				   LINE(3, late_times, late_bytes)};
	struct window window;

	(void)state;
	assert_true(find_window(lines, 2, 1, &window));
	assert_true(window.start_s == 3 && window.end_s == 6);
	assert_float_equal(rate_in(&lines[0], window), 10, 1e-6);
	assert_float_equal(rate_in(&lines[1], window), 30, 1e-6);
	assert_float_equal(rate_in(&lines[0], (struct window){1, 3}), 55, 1e-6);
}

static void no_overlap_is_no_window(void **state)
{
	struct timeline lines[] = {LINE(2, early_times, early_bytes),
				   LINE(3, late_times, late_bytes)};
	struct window window;

	(void)state;
	assert_false(find_window(lines, 2, 0, &window));
	assert_false(find_window(&lines[1], 1, 4, &window));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_time_when_all_run_counts),
		cmocka_unit_test(no_overlap_is_no_window),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
