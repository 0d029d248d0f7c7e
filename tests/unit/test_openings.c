/* SPDX-License-Identifier: BSD-3-Clause */
/* Openings and returns that the crash model does not reach, or too seldom. */
#include "../model/sim.h"
#include "unit.h"
#include "wire/bytes.h"

#define REGION_BYTES 8192
#define RECORD_BYTES 64

enum { A, B, C, TARGETS };

static struct rb_client_config config;
static unsigned losses;

static void count_loss(void *context, unsigned index, enum rb_target_state state)
{
	(void)context, (void)index;
	losses += state == RB_TARGET_LOST;
}

static void append(unsigned records)
{
	while (records--)
		assert_int_equal(
			rb_client_execute(sim.client, RB_WRITE, sim.buffers, 0, RECORD_BYTES), 0);
	assert_int_equal(rb_client_catch_up(sim.client), 0);
}

/* A and B get 20 records, and C is down after the third. */
static int write_log(void **state)
{
	struct sim_config hosts = {
		.targets = TARGETS, .region_bytes = REGION_BYTES, .real_bytes = true};

	(void)state;
	config = (struct rb_client_config){
		.endpoint = {.method = RB_APM, .connect_timeout_us = 1},
		.depth = 1,
		.commit = RB_COMMIT_TAIL,
		.quorum = 2,
		.retry_us = 1,
		.tolerates_missing = true,
		.target_changed = count_loss,
	};
	losses = 0;
	sim_seed(1);
	assert_int_equal(sim_start(&hosts, config, &(struct rb_error){0}), 0);
	assert_int_equal(rb_client_start_log(sim.client), 0);
	append(3);
	sim_disconnect(C);
	append(17);
	return 0;
}

static int stop(void **state)
{
	(void)state;
	sim_stop();
	return 0;
}

static void connect_anew(void)
{
	sim_delete_client();
	assert_int_equal(sim_new_client(config, &(struct rb_error){0}), 0);
}

static void assert_opens_at(uint64_t records)
{
	connect_anew();
	assert_int_equal(rb_client_open_log(sim.client, NULL, NULL), 0);
	assert_int_equal(rb_client_log_records(sim.client), records);
}

static void assert_refused(int code, const char *cause)
{
	uint64_t writes = sim.writes;

	connect_anew();
	assert_int_equal(rb_client_open_log(sim.client, NULL, NULL), -1);
	assert_int_equal(rb_client_error(sim.client)->code, code);
	assert_says(rb_client_error(sim.client), cause);
	assert_int_equal(sim.writes, writes);
}

static void other_targets_are_taken_only_by_force(void **state)
{
	(void)state;
	config.endpoint.address = "0,1";
	assert_refused(EINVAL, "written to 3 targets, and serverip names 2");
	config.force_open = true;
	assert_opens_at(20);
	config.force_open = false;
	assert_opens_at(20);
}

static void force_needs_every_target(void **state)
{
	(void)state;
	config.force_open = true;
	assert_refused(EAGAIN, "force_open needs all 3 targets");
}

static void the_quorum_changes_only_with_every_target(void **state)
{
	(void)state;
	config.quorum = 1;
	assert_refused(EINVAL, "written with a quorum of 2");
	sim.targets[C].is_dead = false;
	assert_opens_at(20);
}

/* A has lost its memory, and B is as an opening of this format leaves it when it is cut. */
static void refuse_to_overwrite_a_half_copy(unsigned format)
{
	uint8_t image[REGION_BYTES];
	uint8_t *trailer = image + rb_trailer_offset(REGION_BYTES);

	sim_delete_client();
	memcpy(image, sim_durable_image(B), sizeof(image));
	struct rb_label label = rb_label_of(image, REGION_BYTES);

	label.format = format;
	label.is_copying = true;
	rb_put(trailer + RB_LABEL_AT, rb_label_encode(label), RB_WORD_BYTES);
	rb_put(trailer + RB_HELD_AT, format == RB_LOG_FORMAT ? 20 : 0, RB_WORD_BYTES);
	sim_fill(B, image);
	sim_erase(A);
	sim.targets[C].is_dead = false;
	assert_refused(EBADMSG, "may have had records after 3");
	config.force_open = true;
	assert_opens_at(3);
}

static void a_stale_replica_does_not_overwrite_one_that_held_more(void **state)
{
	(void)state;
	refuse_to_overwrite_a_half_copy(RB_LOG_FORMAT);
}

static void nor_one_of_format_2_which_does_not_say_what_it_held(void **state)
{
	(void)state;
	refuse_to_overwrite_a_half_copy(RB_SECOND_LOG_FORMAT);
}

static void a_new_log_leaves_no_quorum_to_the_old_one(void **state)
{
	(void)state;
	config.quorum = 1;
	connect_anew();
	assert_int_equal(rb_client_start_log(sim.client), -1);
	assert_int_equal(rb_client_error(sim.client)->code, EAGAIN);
}

static void a_later_epoch_ends_the_old_client(void **state)
{
	struct rb_client *old = sim.client;

	(void)state;
	sim.client = NULL;
	sim.targets[C].is_dead = false;
	assert_opens_at(20);
	sim_delete_client();
	for (int waits = 0; waits < 100000 && rb_client_await(old, 0) >= 0; waits++)
		sim_step();
	assert_int_equal(rb_client_error(old)->code, ESTALE);
	rb_client_delete(old);
}

static void the_end_waits_for_no_return_and_counts_none_as_a_loss(void **state)
{
	(void)state;
	sim.targets[C].is_dead = false;
	while (rb_client_target_state(sim.client, C) != RB_TARGET_JOINING)
		assert_int_equal(rb_client_await(sim.client, 0), 0);
	sim_delete_client();
	assert_true(rb_label_of(sim_durable_image(C), REGION_BYTES).is_copying);
	assert_int_equal(losses, 1);
	for (int steps = 0; steps < 10000; steps++)
		sim_step();
	assert_true(sim.targets[C].server->responder.said_goodbye);
}

#define WITH_A_LOG(test) cmocka_unit_test_setup_teardown(test, write_log, stop)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_A_LOG(other_targets_are_taken_only_by_force),
		WITH_A_LOG(force_needs_every_target),
		WITH_A_LOG(the_quorum_changes_only_with_every_target),
		WITH_A_LOG(a_stale_replica_does_not_overwrite_one_that_held_more),
		WITH_A_LOG(nor_one_of_format_2_which_does_not_say_what_it_held),
		WITH_A_LOG(a_new_log_leaves_no_quorum_to_the_old_one),
		WITH_A_LOG(a_later_epoch_ends_the_old_client),
		WITH_A_LOG(the_end_waits_for_no_return_and_counts_none_as_a_loss),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
