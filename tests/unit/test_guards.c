/* SPDX-License-Identifier: BSD-3-Clause */
/* Small guards whose loss the crash model would not notice. */
#include "../model/sim.h"
#include "load/schedule.h"
#include "log/format.h"
#include "unit.h"

#define REGION_BYTES 8192
#define RECORD_BYTES 100

static void start(enum rb_method method, enum rb_commit commit)
{
	struct rb_client_config client = {.depth = 16, .commit = commit};
	struct sim_config hosts = {.region_bytes = REGION_BYTES, .real_bytes = true};
	struct rb_error error = {0};

	client.endpoint.method = method;
	client.endpoint.peer_timeout_us = 500000;
	sim_seed(1);
	assert_int_equal(sim_start(&hosts, client, &error), 0);
}

static int stop(void **state)
{
	(void)state;
	sim_stop();
	return 0;
}

static void no_range_in_a_request_grows_past_the_largest_io(void **state)
{
	(void)state;
	start(RB_GPSPM, RB_NO_LOG);
	/* A copy, since the simulated region is too small for this to be posted. */
	static struct rb_channel channel;

	channel = sim.client->channel;
	assert_int_equal(rb_channel_write(&channel, 0, 0, RB_MAX_IO_BYTES, NULL), 0);
	assert_int_equal(rb_channel_write(&channel, 0, RB_MAX_IO_BYTES, 8, NULL), 0);
	assert_int_equal(channel.dirty_count, 2);
}

static void reads_do_not_starve_writes_when_one_is_reaped_at_a_time(void **state)
{
	static char read, write;
	void *first, *second;

	(void)state;
	start(RB_APM, RB_NO_LOG);
	for (int i = 0; i < 4; i++) {
		assert_int_equal(rb_client_queue(sim.client, RB_READ, sim.buffers, 0, 8, &read), 0);
		assert_int_equal(rb_client_queue(sim.client, RB_WRITE, sim.buffers, 8, 8, &write),
				 0);
	}
	assert_int_equal(rb_client_submit(sim.client), 0);
	assert_int_equal(rb_client_reap(sim.client, &first, 8, 1), 1);
	assert_int_equal(rb_client_reap(sim.client, &second, 1, 1), 1);
	assert_ptr_not_equal(first, second);
}

static void an_answer_to_a_flush_not_yet_sent_completes_nothing(void **state)
{
	uint8_t answer[RB_ANSWER_SLOT_BYTES];
	void *done;

	(void)state;
	start(RB_GPSPM, RB_NO_LOG);
	sim.targets->is_stalled = true;
	assert_int_equal(rb_client_queue(sim.client, RB_WRITE, sim.buffers, 0, 8, NULL), 0);
	assert_int_equal(rb_client_submit(sim.client), 0);
	sim_inject_to_client(answer, rb_answer_encode(answer, 2));
	assert_int_equal(rb_client_reap(sim.client, &done, 1, 1), -1);
	assert_int_equal(rb_client_error(sim.client)->code, EPROTO);
}

static void an_unknown_kind_of_io_is_no_sync(void **state)
{
	(void)state;
	start(RB_APM, RB_NO_LOG);
	assert_int_equal(rb_client_execute(sim.client, RB_SYNC + 1, sim.buffers, 0, 8), -1);
	assert_int_equal(rb_client_error(sim.client)->code, EINVAL);
}

static int fail_to_flush(const struct rb_region *region, uint64_t offset, uint64_t bytes,
			 struct rb_error *error)
{
	(void)region, (void)offset, (void)bytes;
	return RB_FAIL(error, EIO, "the medium failed");
}

static int fail_to_drain(const struct rb_region *region, struct rb_error *error)
{
	return fail_to_flush(region, 0, 0, error);
}

static void a_write_that_the_medium_fails_never_completes(void **state)
{
	for (int turn = 0; turn < 2; turn++) {
		start(RB_GPSPM, RB_NO_LOG);
		struct rb_medium *medium = &sim.targets->server->responder.plan.medium;

		if (turn)
			medium->drain = fail_to_drain;
		else
			medium->flush = fail_to_flush;
		assert_int_equal(rb_client_execute(sim.client, RB_WRITE, sim.buffers, 0, 8), -1);
		assert_string_equal(sim_failure(), "the medium failed");
		stop(state);
	}
}

static void a_client_is_told_why_the_disk_failed(void **state)
{
	uint8_t answer[RB_ANSWER_SLOT_BYTES];

	(void)state;
	start(RB_GPSPM, RB_NO_LOG);
	sim.targets->is_stalled = true;
	sim_inject_to_client(answer, rb_answer_encode(answer, RB_FAILURE_CONTEXT | ENOSPC));
	assert_int_equal(rb_client_execute(sim.client, RB_WRITE, sim.buffers, 0, 8), -1);
	assert_int_equal(rb_client_error(sim.client)->code, ENOSPC);
	assert_says(rb_client_error(sim.client), "No space left");
}

static void count(void *context, const struct rb_record *record)
{
	(void)record;
	++*(unsigned *)context;
}

static void a_record_of_another_log_is_damage(void **state)
{
	static uint8_t image[REGION_BYTES];
	struct rb_error error = {0};
	unsigned records = 0;

	(void)state;
	start(RB_GPSPM, RB_COMMIT_TAIL);
	assert_int_equal(rb_client_start_log(sim.client), 0);
	for (int i = 0; i < 3; i++)
		assert_int_equal(
			rb_client_execute(sim.client, RB_WRITE, sim.buffers, 0, RECORD_BYTES), 0);
	for (size_t at = 0; at < REGION_BYTES; at++)
		image[at] = (uint8_t)sim.targets->durable[at];
	image[RECORD_BYTES + offsetof(struct rb_record_header, check)] ^= 1;
	assert_int_equal(rb_log_recover(image, REGION_BYTES, count, &records, &error), -1);
	assert_int_equal(error.code, EBADMSG);
	assert_int_equal(records, 1);
}

static void arrivals_keep_a_rate_whose_gap_is_no_whole_nanosecond(void **state)
{
	struct rb_schedule schedule = rb_schedule_new(3e6, RB_UNIFORM, 1);

	(void)state;
	rb_schedule_start(&schedule, 0);
	uint64_t first_ns = schedule.due_ns;

	for (int i = 0; i < 3000; i++)
		rb_schedule_advance(&schedule);
	assert_in_range(schedule.due_ns - first_ns, 999999, 1000001);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(no_range_in_a_request_grows_past_the_largest_io, stop),
		cmocka_unit_test_teardown(reads_do_not_starve_writes_when_one_is_reaped_at_a_time,
					  stop),
		cmocka_unit_test_teardown(an_answer_to_a_flush_not_yet_sent_completes_nothing,
					  stop),
		cmocka_unit_test_teardown(an_unknown_kind_of_io_is_no_sync, stop),
		cmocka_unit_test_teardown(a_write_that_the_medium_fails_never_completes, stop),
		cmocka_unit_test_teardown(a_client_is_told_why_the_disk_failed, stop),
		cmocka_unit_test_teardown(a_record_of_another_log_is_damage, stop),
		cmocka_unit_test(arrivals_keep_a_rate_whose_gap_is_no_whole_nanosecond),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
