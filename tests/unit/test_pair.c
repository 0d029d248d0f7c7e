/* SPDX-License-Identifier: BSD-3-Clause */
/* The client and the server, on the simulated transport. */
#include "../model/sim.h"
#include "unit.h"

static void start(enum rb_method method, struct sim_config config)
{
	struct rb_client_config client = {.depth = 16};
	struct rb_error error = {0};

	client.endpoint.method = method;
	client.endpoint.peer_timeout_us = 500000;
	sim_seed(1);
	assert_int_equal(sim_start(&config, client, &error), 0);
}

static int stop(void **state)
{
	(void)state;
	sim_stop();
	return 0;
}

static int queue_write(uint64_t offset, uint64_t bytes)
{
	return rb_client_queue(sim.client, RB_WRITE, sim.buffers, offset, bytes, &sim);
}

static int write_batch(uint64_t stride)
{
	void *done[16];

	for (uint64_t i = 0; i < 16; i++)
		assert_int_equal(queue_write(i * stride, 8), 0);
	assert_int_equal(rb_client_submit(sim.client), 0);
	return rb_client_reap(sim.client, done, 16, 16);
}

static void a_scattered_batch_takes_one_flush(void **state)
{
	for (enum rb_method method = RB_APM; method <= RB_GPSPM; method++) {
		start(method, (struct sim_config){0});
		assert_int_equal(write_batch(32), 16);
		assert_int_equal(rb_client_counters(sim.client).work_requests, 17);
		stop(state);
	}
}

static void neighbouring_ranges_merge(void **state)
{
	(void)state;
	start(RB_GPSPM, (struct sim_config){0});
	assert_int_equal(write_batch(8), 16);
	assert_int_equal(sim.cpu_flushes, 1);
}

static void counters_wrap(void **state)
{
	for (enum rb_method method = RB_APM; method <= RB_GPSPM; method++) {
		start(method, (struct sim_config){0});
		for (int i = 0; i < 70000; i++) {
			void *done = NULL;

			assert_int_equal(queue_write(0, 8) | rb_client_submit(sim.client), 0);
			assert_int_equal(rb_client_reap(sim.client, &done, 1, 1), 1);
		}
		stop(state);
	}
}

static void an_io_outside_the_region_is_refused(void **state)
{
	const struct rb_range bad[] = {{505, 8}, {UINT64_MAX, 2}, {0, 0}};

	for (size_t i = 0; i < 3; i++) {
		start(RB_APM, (struct sim_config){0});
		assert_int_equal(queue_write(bad[i].offset, bad[i].bytes), -1);
		assert_says(rb_client_error(sim.client), "outside the server's 512 bytes");
		stop(state);
	}
}

static void apm_reads_but_does_not_write_without_direct_write(void **state)
{
	(void)state;
	start(RB_APM, (struct sim_config){.no_direct_write = true});
	assert_int_equal(rb_client_require(sim.client, RB_READ), 0);
	assert_int_equal(queue_write(0, 8), -1);
	assert_says(rb_client_error(sim.client), "would not be durable");
}

static void silence_ends_the_wait_and_hands_the_ios_back(void **state)
{
	void *contexts[32];

	(void)state;
	start(RB_GPSPM, (struct sim_config){0});
	sim.targets->is_stalled = true;
	assert_int_equal(write_batch(32), -1);
	assert_int_equal(rb_client_error(sim.client)->code, ETIMEDOUT);
	assert_int_equal(rb_client_abandon(sim.client, contexts, 32), 16);
}

static void an_old_server_keeps_a_slot_free_unless_it_has_one(void **state)
{
	const unsigned slots[] = {1, 2, 8}, requests[] = {1, 1, 7};

	for (size_t i = 0; i < 3; i++) {
		uint64_t offset = 0;

		start(RB_GPSPM, (struct sim_config){.old_protocol = true, .old_slots = slots[i]});
		sim.targets->is_stalled = true;
		while (!queue_write(offset, 8) && !rb_client_submit(sim.client))
			offset += 32;
		assert_int_equal(rb_client_error(sim.client)->code, ETIMEDOUT);
		assert_int_equal(sim.client->channel.flushes_sent, requests[i]);
		stop(state);
	}
}

static void an_answer_to_no_request_completes_nothing(void **state)
{
	uint8_t answer[RB_ANSWER_BYTES];

	(void)state;
	start(RB_GPSPM, (struct sim_config){0});
	sim_inject_to_client(answer, rb_answer_encode(answer, 2));
	assert_int_equal(write_batch(32), -1);
	assert_says(rb_client_error(sim.client), "not outstanding");
}

static void one_bad_range_and_the_server_touches_none(void **state)
{
	struct rb_range ranges[] = {{0, 8}, {8, UINT64_MAX}};
	uint8_t bytes[64];

	(void)state;
	start(RB_GPSPM, (struct sim_config){0});
	sim_inject_to_server(bytes,
			     rb_request_encode(bytes, 1, &(struct rb_request){1, 2, ranges}));
	assert_int_equal(rb_server_step(sim.targets->server), -1);
	assert_int_equal(sim.targets->server->responder.error.code, ERANGE);
	assert_int_equal(sim.cpu_flushes, 0);
}

static void a_lone_io_is_checked_like_any_other(void **state)
{
	const struct rb_range bad[] = {{505, 8}, {UINT64_MAX, 2}, {0, 0}};

	for (size_t i = 0; i < 4; i++) {
		start(RB_APM, (struct sim_config){0});
		assert_int_equal(rb_client_execute(sim.client, RB_WRITE, sim.buffers, 0, 8), 0);
		if (i < 3) {
			assert_int_equal(rb_client_execute(sim.client, RB_WRITE, sim.buffers,
							   bad[i].offset, bad[i].bytes),
					 -1);
			assert_says(rb_client_error(sim.client), "outside the server's 512 bytes");
		} else {
			assert_int_equal(rb_client_execute(sim.client, RB_WRITE,
							   &sim.buffers[SIM_BUFFER_BYTES - 4], 0,
							   8),
					 -1);
			assert_says(rb_client_error(sim.client), "outside the attached memory");
		}
		stop(state);
	}
}

static void silence_ends_a_lone_io(void **state)
{
	(void)state;
	start(RB_APM, (struct sim_config){0});
	assert_int_equal(rb_client_require(sim.client, RB_WRITE), 0);
	sim.targets->is_stalled = true;
	assert_int_equal(rb_client_execute(sim.client, RB_WRITE, sim.buffers, 0, 8), -1);
	assert_int_equal(rb_client_error(sim.client)->code, ETIMEDOUT);
}

static void silence_ends_a_timed_wait_early(void **state)
{
	(void)state;
	start(RB_GPSPM, (struct sim_config){0});
	sim.targets->is_stalled = true;
	assert_int_equal(queue_write(0, 8) | rb_client_submit(sim.client), 0);
	assert_int_equal(rb_client_await(sim.client, UINT64_C(600000000000)), -1);
	assert_int_equal(rb_client_error(sim.client)->code, ETIMEDOUT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(a_scattered_batch_takes_one_flush, stop),
		cmocka_unit_test_teardown(neighbouring_ranges_merge, stop),
		cmocka_unit_test_teardown(counters_wrap, stop),
		cmocka_unit_test_teardown(an_io_outside_the_region_is_refused, stop),
		cmocka_unit_test_teardown(apm_reads_but_does_not_write_without_direct_write, stop),
		cmocka_unit_test_teardown(silence_ends_the_wait_and_hands_the_ios_back, stop),
		cmocka_unit_test_teardown(an_old_server_keeps_a_slot_free_unless_it_has_one, stop),
		cmocka_unit_test_teardown(an_answer_to_no_request_completes_nothing, stop),
		cmocka_unit_test_teardown(one_bad_range_and_the_server_touches_none, stop),
		cmocka_unit_test_teardown(a_lone_io_is_checked_like_any_other, stop),
		cmocka_unit_test_teardown(silence_ends_a_lone_io, stop),
		cmocka_unit_test_teardown(silence_ends_a_timed_wait_early, stop),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
