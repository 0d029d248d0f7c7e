/* SPDX-License-Identifier: BSD-3-Clause */
/* Logs and lists of targets: what the crash model does not reach. */
#include "../model/sim.h"
#include "base/checksum.h"
#include "log/format.h"
#include "unit.h"

#define REGION_BYTES 8192
#define RECORD_BYTES 100

static uint8_t image[REGION_BYTES];

static int start(enum rb_commit commit, struct sim_config hosts, const char *address,
		 struct rb_error *error)
{
	struct rb_client_config client = {.depth = 1, .commit = commit};

	client.endpoint.method = RB_GPSPM;
	client.endpoint.address = address;
	hosts.real_bytes = true;
	hosts.region_bytes = hosts.region_bytes ? hosts.region_bytes : REGION_BYTES;
	sim_seed(1);
	return sim_start(&hosts, client, error);
}

static int stop(void **state)
{
	(void)state;
	sim_stop();
	return 0;
}

static void write_log(enum rb_commit commit, unsigned records)
{
	struct rb_error error = {0};

	assert_int_equal(start(commit, (struct sim_config){0}, NULL, &error), 0);
	assert_int_equal(rb_client_start_log(sim.client), 0);
	for (unsigned i = 0; i < records; i++)
		assert_int_equal(
			rb_client_execute(sim.client, RB_WRITE, sim.buffers, 0, RECORD_BYTES), 0);
	memcpy(image, sim_durable_image(0), REGION_BYTES);
	sim_stop();
}

static void count(void *context, const struct rb_record *record)
{
	const uint8_t *data = record->data;

	assert_true(data >= image && data + record->bytes <= image + REGION_BYTES);
	++*(unsigned *)context;
}

/* Returns how many records there were, or the error's code as a negative number. */
static int recover(uint64_t bytes)
{
	struct rb_error error = {0};
	unsigned records = 0;

	return rb_log_recover(image, bytes, count, &records, &error) ? -error.code : (int)records;
}

static void the_tail_is_the_last_word_and_counts_bytes(void **state)
{
	uint64_t tail;

	(void)state;
	write_log(RB_COMMIT_TAIL, 3);
	memcpy(&tail, image + REGION_BYTES - sizeof(tail), sizeof(tail));
	assert_int_equal(tail, 3 * RECORD_BYTES);
	assert_int_equal(recover(REGION_BYTES), 3);
}

static void a_rotating_tail_uses_all_its_slots(void **state)
{
	(void)state;
	write_log(RB_COMMIT_ROTATING, RB_TAIL_SLOTS);
	for (uint64_t slot = 0; slot < RB_TAIL_SLOTS; slot++)
		assert_memory_not_equal(image + REGION_BYTES - 8 - 256 * slot, &(uint64_t){0}, 8);
}

static void damage_is_told_from_an_end_and_from_no_log(void **state)
{
	(void)state;
	write_log(RB_COMMIT_TAIL, 3);
	assert_int_equal(recover(REGION_BYTES - 8), -ENOENT);
	assert_int_equal(recover(100), -ENOENT);
	image[RECORD_BYTES] ^= 1;
	assert_int_equal(recover(REGION_BYTES), -EBADMSG);
	write_log(RB_COMMIT_CHECKSUM, 3);
	image[3 * RECORD_BYTES - 1] ^= 1;
	assert_int_equal(recover(REGION_BYTES), 2);
}

static void recovery_stays_inside_any_damaged_region(void **state)
{
	(void)state;
	for (enum rb_commit commit = RB_COMMIT_TAIL; commit <= RB_COMMIT_CHECKSUM; commit++) {
		uint8_t whole[REGION_BYTES];

		write_log(commit, 70);
		memcpy(whole, image, sizeof(whole));
		for (size_t at = 0; at < REGION_BYTES; at += 4) {
			memset(image + at, sim_random(2) ? 0xff : (int)sim_random(256),
			       RB_MIN(8, REGION_BYTES - at));
			assert_true(recover(REGION_BYTES) <= 70);
			memcpy(image, whole, sizeof(whole));
		}
	}
}

static void the_checksum_is_the_same_on_any_cpu_and_covers_each_byte(void **state)
{
	(void)state;
	sim_seed(1);
	for (size_t at = 0; at < REGION_BYTES; at++)
		image[at] = (uint8_t)sim_random(256);
	for (size_t bytes = 1; bytes < 2200; bytes++) {
		uint32_t sum = rb_checksum(7, bytes, image + 1, bytes);

		assert_int_equal(sum, rb_checksum_portable(7, bytes, image + 1, bytes));
		assert_int_not_equal(sum, rb_checksum(8, bytes, image + 1, bytes));
		assert_int_not_equal(sum, rb_checksum(7, bytes + 1, image + 1, bytes));
		image[1 + sim_random((unsigned)bytes)] ^= 1U << sim_random(8);
		assert_int_not_equal(sum, rb_checksum(7, bytes, image + 1, bytes));
	}
}

static void an_append_needs_a_started_log_and_a_record_that_fits(void **state)
{
	static const uint64_t unfit[] = {RB_RECORD_HEADER_BYTES - 1, 513};
	struct rb_error error = {0};

	(void)state;
	assert_int_equal(start(RB_COMMIT_TAIL, (struct sim_config){0}, NULL, &error), 0);
	assert_int_equal(rb_client_append(sim.client, sim.buffers, RECORD_BYTES, NULL), -1);
	assert_says(rb_client_error(sim.client), "before the log was started");
	for (size_t i = 0; i < 2; i++) {
		sim_stop();
		assert_int_equal(start(RB_COMMIT_TAIL, (struct sim_config){0}, NULL, &error), 0);
		assert_int_equal(rb_client_start_log(sim.client), 0);
		assert_int_equal(rb_client_append(sim.client, sim.buffers, unfit[i], NULL), -1);
		assert_says(rb_client_error(sim.client), "takes 16 to 512");
	}
	sim_stop();
	assert_int_equal(
		start(RB_COMMIT_TAIL, (struct sim_config){.region_bytes = 6143}, NULL, &error), 0);
	assert_int_equal(rb_client_start_log(sim.client), -1);
	assert_says(rb_client_error(sim.client), "6 KiB or more");
}

static void the_server_stores_no_tail_outside_its_words(void **state)
{
	static const struct rb_tail bad[] = {
		{REGION_BYTES, 1}, {4, 1}, {UINT64_MAX - 7, 1}, {8, 0}};
	struct rb_request request = {1, 1, &(struct rb_range){0, 8}};
	struct rb_error error = {0};
	uint8_t message[64];

	(void)state;
	for (size_t i = 0; i < sizeof(bad) / sizeof(*bad); i++) {
		assert_int_equal(start(RB_COMMIT_TAIL, (struct sim_config){0}, NULL, &error), 0);
		sim_inject_to_server(message, rb_commit_encode(message, &request, bad[i]));
		assert_int_equal(rb_server_step(sim.targets->server), -1);
		assert_int_equal(sim.cpu_flushes, 0);
		sim.targets->server_failed = true;
		sim_stop();
	}
}

static void a_list_may_have_spaces_but_no_gap_and_no_twin(void **state)
{
	static const char *const bad[][2] = {
		{"0,,1", "one comma"},
		{"0,1,", "one comma"},
		{"0,1,0", "has 0 twice"},
		{"a,b,c,d,e,f,g,h,i", "up to 8 addresses"},
	};
	const struct sim_config hosts = {.targets = 2};

	(void)state;
	for (size_t i = 0; i < sizeof(bad) / sizeof(*bad); i++) {
		struct rb_error error = {0};

		assert_int_equal(start(RB_NO_LOG, hosts, bad[i][0], &error), -1);
		assert_says(&error, bad[i][1]);
		sim_stop();
	}
	assert_int_equal(start(RB_NO_LOG, hosts, "0 , 1", &(struct rb_error){0}), 0);
	assert_int_equal(rb_client_targets(sim.client), 2);
}

static void the_loss_of_the_quorum_hands_the_ios_back(void **state)
{
	void *context = NULL;

	(void)state;
	assert_int_equal(
		start(RB_NO_LOG, (struct sim_config){.targets = 2}, NULL, &(struct rb_error){0}),
		0);
	sim.targets[1].is_dead = true;
	assert_int_equal(rb_client_queue(sim.client, RB_WRITE, sim.buffers, 0, 8, &sim), 0);
	assert_int_equal(rb_client_submit(sim.client), 0);
	assert_int_equal(rb_client_reap(sim.client, &context, 1, 1), -1);
	assert_says(rb_client_error(sim.client), "1 of 2 targets are left, and the quorum is 2");
	assert_int_equal(rb_client_abandon(sim.client, &context, 1), 1);
	assert_ptr_equal(context, &sim);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_tail_is_the_last_word_and_counts_bytes),
		cmocka_unit_test(a_rotating_tail_uses_all_its_slots),
		cmocka_unit_test(damage_is_told_from_an_end_and_from_no_log),
		cmocka_unit_test(recovery_stays_inside_any_damaged_region),
		cmocka_unit_test(the_checksum_is_the_same_on_any_cpu_and_covers_each_byte),
		cmocka_unit_test_teardown(an_append_needs_a_started_log_and_a_record_that_fits,
					  stop),
		cmocka_unit_test(the_server_stores_no_tail_outside_its_words),
		cmocka_unit_test_teardown(a_list_may_have_spaces_but_no_gap_and_no_twin, stop),
		cmocka_unit_test_teardown(the_loss_of_the_quorum_hands_the_ios_back, stop),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
