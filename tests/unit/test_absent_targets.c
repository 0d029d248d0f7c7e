/* SPDX-License-Identifier: BSD-3-Clause */
/* Another writer was at work while a target was away. */
#include "../model/sim.h"
#include "unit.h"

#define REGION_BYTES 8192
#define RECORD_BYTES 128

static struct rb_client_config start_three_targets(enum rb_commit commit)
{
	struct rb_client_config client = {
		.endpoint = {.method = RB_APM, .connect_timeout_us = 1},
		.depth = 4,
		.commit = commit,
		.quorum = 2,
		.retry_us = 100,
		.tolerates_missing = true,
	};
	struct sim_config hosts = {.targets = 3, .region_bytes = REGION_BYTES, .real_bytes = true};
	struct rb_error error = {0};

	sim_seed(1);
	assert_int_equal(sim_start(&hosts, client, &error), 0);
	return client;
}

static int stop(void **state)
{
	(void)state;
	sim_stop();
	return 0;
}

static void write_at(uint64_t offset)
{
	assert_int_equal(rb_client_execute(sim.client, RB_WRITE, sim.buffers, offset, RECORD_BYTES),
			 0);
	assert_int_equal(rb_client_catch_up(sim.client), 0);
}

static void connect_without(unsigned absent, struct rb_client_config client)
{
	struct rb_error error = {0};

	sim_delete_client();
	for (unsigned i = 0; i < sim.config.targets; i++) {
		sim_disconnect(i);
		sim.targets[i].is_dead = i == absent;
	}
	assert_int_equal(sim_new_client(client, &error), 0);
}

static void an_old_log_is_not_opened_while_a_missing_target_may_hold_a_newer_one(void **state)
{
	struct rb_client_config client = start_three_targets(RB_COMMIT_TAIL);

	(void)state;
	assert_int_equal(rb_client_start_log(sim.client), 0);
	write_at(0);
	client.overwrite = true;
	connect_without(0, client);
	assert_int_equal(rb_client_start_log(sim.client), 0);
	write_at(0);
	connect_without(2, client);
	assert_int_equal(rb_client_open_log(sim.client, NULL, NULL), -1);
	assert_int_equal(rb_client_error(sim.client)->code, EEXIST);
}

static void a_target_that_served_another_client_meanwhile_is_copied_whole(void **state)
{
	struct sim_target *returning = &sim.targets[2];

	(void)state;
	start_three_targets(RB_NO_LOG);
	memset(sim.buffers, 'a', RECORD_BYTES);
	write_at(0);
	sim_disconnect(2);
	write_at(REGION_BYTES - RECORD_BYTES);
	assert_int_equal(rb_client_targets_lost(sim.client), 1);
	/* What that client leaves behind. */
	returning->server->visit++;
	sim_erase(2);
	returning->is_dead = false;
	while (rb_client_targets_lost(sim.client)) {
		sim_step();
		assert_true(rb_client_await(sim.client, 0) >= 0);
	}
	assert_int_equal((uint8_t)returning->durable[0], 'a');
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(
			an_old_log_is_not_opened_while_a_missing_target_may_hold_a_newer_one, stop),
		cmocka_unit_test_teardown(
			a_target_that_served_another_client_meanwhile_is_copied_whole, stop),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
