/* SPDX-License-Identifier: BSD-3-Clause */
#include "../model/sim.h"
#include "unit.h"

static const struct rb_hello old_terms = {.max_ranges = 1};

static void old_messages_have_the_protobuf_bytes(void **state)
{
	const uint8_t expected[27] = {0x09, 0x02, 0x01, [9] = 0x11, 0x03, [18] = 0x19, 0x04};
	struct rb_request request = {4, 1, &(struct rb_range){0x102, 3}};
	uint8_t bytes[64];

	(void)state;
	assert_int_equal(rb_request_encode(bytes, 0, &request), 27);
	assert_memory_equal(bytes, expected, 27);
	assert_int_equal(rb_answer_encode(bytes, 0x102), 9);
	assert_memory_equal(bytes, expected, 9);
}

static void old_fields_come_in_any_order_and_once_each(void **state)
{
	uint8_t bytes[27] = {0x19, 7, [9] = 0x11, 3, [18] = 0x09, 5};
	struct rb_range range;
	struct rb_request request = {.ranges = &range};
	struct rb_error error = {0};

	(void)state;
	assert_int_equal(rb_request_decode(bytes, 27, &old_terms, 8, &request, &error), 0);
	assert_true(request.context == 7 && range.offset == 5 && range.bytes == 3);
	bytes[0] = 0x09;
	assert_int_equal(rb_request_decode(bytes, 27, &old_terms, 8, &request, &error), -1);
}

static void requests_round_trip_and_no_prefix_decodes(void **state)
{
	const struct rb_hello terms = {.version = 1, .max_ranges = 31};
	struct rb_range sent[31], got[31];
	uint8_t bytes[512];

	(void)state;
	sim_seed(1);
	for (int round = 0; round < 500; round++) {
		struct rb_request in = {sim_random(1 << 30), sim_random(32), sent};
		struct rb_request out = {.ranges = got};
		struct rb_error error = {0};

		for (unsigned i = 0; i < in.count; i++)
			sent[i] = (struct rb_range){sim_random(1000), 1 + sim_random(1000)};
		size_t size = rb_request_encode(bytes, 1, &in);

		assert_int_equal(rb_request_decode(bytes, size, &terms, 2000, &out, &error), 0);
		assert_true(out.context == in.context && out.count == in.count);
		assert_memory_equal(got, sent, in.count * sizeof(*sent));
		size = sim_random((unsigned)size);
		assert_int_equal(rb_request_decode(bytes, size, &terms, 2000, &out, &error), -1);
	}
}

static void a_padded_old_welcome_has_no_extension(void **state)
{
	struct rb_welcome in = {.slots = 2, .region = {4096, 100, 7, RB_USAGE_WRITE}}, out;
	struct rb_error error = {0};
	uint8_t bytes[196] = {0};

	(void)state;
	assert_int_equal(rb_welcome_encode(bytes, &in), 28);
	assert_int_equal(rb_welcome_decode(bytes, sizeof(bytes), &out, &error), 0);
	assert_true(!out.version && out.method == RB_GPSPM && out.region.key == 7);
	bytes[3] = 200;
	assert_int_equal(rb_welcome_decode(bytes, sizeof(bytes), &out, &error), -1);
}

static void a_welcome_names_its_method_whatever_its_slots(void **state)
{
	struct rb_welcome in = {1, .method = 3, .slots = 2, .region = {4096, 100, 7, 0}}, out;
	struct rb_error error = {0};
	uint8_t bytes[RB_WELCOME_BYTES];

	(void)state;
	assert_int_equal(rb_welcome_decode(bytes, rb_welcome_encode(bytes, &in), &out, &error), 0);
	assert_int_equal(out.method, 3);
}

static void a_newer_hello_gets_our_version_and_a_greedy_one_is_refused(void **state)
{
	struct rb_error error = {0};
	struct rb_hello out;
	uint8_t bytes[RB_HELLO_BYTES];

	(void)state;
	rb_hello_encode(bytes, &(struct rb_hello){9, RB_GPSPM, 4, .max_ranges = 31});
	assert_int_equal(rb_hello_decode(bytes, sizeof(bytes), &out, &error), 0);
	assert_int_equal(out.version, RB_WIRE_VERSION);
	/* The first release sent 10 bytes, and iWARP does not pad them. */
	rb_hello_encode(bytes, &(struct rb_hello){1, RB_GPSPM, 4, 31, true, .token = 7});
	assert_int_equal(rb_hello_peek(bytes, sizeof(bytes)).token, 7);
	/* Release 0.3 sent 11. */
	out = rb_hello_peek(bytes, 11);
	assert_true(out.knows_busy && !out.token);
	assert_int_equal(rb_hello_decode(bytes, 10, &out, &error), 0);
	assert_true(out.version == 1 && !out.knows_busy);
	rb_hello_encode(bytes, &(struct rb_hello){1, RB_GPSPM, 1024, .max_ranges = 1024});
	assert_int_equal(rb_hello_decode(bytes, sizeof(bytes), &out, &error), -1);
}

static void an_immediate_reaches_the_end_of_any_region_and_no_further(void **state)
{
	const struct rb_hello terms = {RB_WIRE_VERSION, RB_GPSPM, 1, .max_ranges = 1};
	struct rb_range range;
	struct rb_request request = {.ranges = &range};
	struct rb_error error = {0};

	(void)state;
	for (uint64_t size = 4096; size < UINT64_C(1) << 50; size += size / 2) {
		unsigned shift = rb_immediate_shift(size);
		uint64_t last = (size - 1) >> shift << shift;
		uint32_t immediate = (uint32_t)(last >> shift);

		assert_int_equal(
			rb_immediate_decode(immediate, size - last, &terms, size, &request, &error),
			0);
		assert_true(request.count == 1 && range.offset == last);
		assert_int_equal(rb_immediate_decode(immediate, size - last + 1, &terms, size,
						     &request, &error),
				 -1);
	}
	assert_int_equal(rb_immediate_decode(0, 8, &(struct rb_hello){0}, 4096, &request, &error),
			 -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(old_messages_have_the_protobuf_bytes),
		cmocka_unit_test(old_fields_come_in_any_order_and_once_each),
		cmocka_unit_test(requests_round_trip_and_no_prefix_decodes),
		cmocka_unit_test(a_padded_old_welcome_has_no_extension),
		cmocka_unit_test(a_welcome_names_its_method_whatever_its_slots),
		cmocka_unit_test(a_newer_hello_gets_our_version_and_a_greedy_one_is_refused),
		cmocka_unit_test(an_immediate_reaches_the_end_of_any_region_and_no_further),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
