/* SPDX-License-Identifier: BSD-3-Clause */
/* The logs that each release wrote are opened and continued, and a cut at any step keeps them. */
#include "../model/sim.h"
#include "unit.h"

#include <stdio.h>

#define REGION_BYTES 8192
#define RECORD_BYTES 32
#define LAST_WRITTEN 300
#define SEEDS 10

static const char *const names[] = {[RB_COMMIT_TAIL] = "tail",
				    [RB_COMMIT_ROTATING] = "rotating",
				    [RB_COMMIT_CHECKSUM] = "checksum"};

struct seen {
	uint64_t first, last;
};

struct release {
	const char *version;
	uint64_t first_kept;
};

static const struct release *release;
static unsigned states_checked;

/* The release's records begin with their own number, and so do the new ones. */
static void visit(void *context, const struct rb_record *record)
{
	struct seen *seen = context;
	char start[RECORD_BYTES];
	int bytes = snprintf(start, sizeof(start), "record-%" PRIu64 "-", record->sequence);

	assert_memory_equal(record->data, start, bytes);
	if (seen->first)
		assert_int_equal(record->sequence, seen->last + 1);
	else
		seen->first = record->sequence;
	seen->last = record->sequence;
}

static struct seen after_a_cut(void)
{
	const uint8_t *image = sim_durable_image(0);
	struct rb_error error;
	struct seen seen = {0};

	assert_int_equal(rb_log_recover(image, REGION_BYTES, visit, &seen, &error), 0);
	return seen;
}

static void check_each_new_state(void)
{
	if (!sim.targets->has_changed)
		return;
	struct seen seen = after_a_cut();

	sim.targets->has_changed = false;
	states_checked++;
	assert_int_equal(seen.first, release->first_kept);
	assert_int_equal(seen.last, LAST_WRITTEN);
}

static void load(enum rb_commit commit)
{
	uint8_t image[REGION_BYTES];
	char path[4096];

	snprintf(path, sizeof(path), "%s/release-%s/logs/%s.region", TEST_DATA, release->version,
		 names[commit]);
	FILE *file = fopen(path, "rb");

	assert_non_null(file);
	assert_int_equal(fread(image, 1, sizeof(image), file), REGION_BYTES);
	fclose(file);
	sim_fill(0, image);
}

static void open_and_append(enum rb_method method, enum rb_commit commit)
{
	struct rb_client_config client = {.endpoint.method = method, .depth = 1, .commit = commit};
	struct sim_config hosts = {.region_bytes = REGION_BYTES,
				   .real_bytes = true,
				   .ddio = method == RB_GPSPM,
				   .after_step = check_each_new_state};
	struct rb_error error = {0};
	struct seen shown = {0};

	assert_int_equal(sim_start_targets(&hosts, client.endpoint, &error), 0);
	load(commit);
	assert_int_equal(sim_new_client(client, &error), 0);
	states_checked = 0;
	assert_int_equal(rb_client_open_log(sim.client, visit, &shown), 0);
	assert_int_not_equal(states_checked, 0);
	assert_int_equal(shown.first, release->first_kept);
	assert_int_equal(shown.last, LAST_WRITTEN);

	sim.config.after_step = NULL;
	snprintf(sim.buffers + RB_RECORD_HEADER_BYTES, RECORD_BYTES, "record-%d-",
		 LAST_WRITTEN + 1);
	assert_int_equal(rb_client_execute(sim.client, RB_WRITE, sim.buffers, 0, RECORD_BYTES), 0);
	assert_int_equal(after_a_cut().last, LAST_WRITTEN + 1);
	sim_stop();
}

static void a_released_log_goes_on(void **state)
{
	release = *state;
	for (unsigned seed = 1; seed <= SEEDS; seed++) {
		sim_seed(seed);
		for (enum rb_commit commit = RB_COMMIT_TAIL; commit <= RB_COMMIT_CHECKSUM; commit++)
			open_and_append(seed % 2 ? RB_APM : RB_GPSPM, commit);
	}
}

int main(void)
{
	struct release format_1 = {"0.2", 234}, format_2 = {"0.3", 231};
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate(a_released_log_goes_on, &format_1),
		cmocka_unit_test_prestate(a_released_log_goes_on, &format_2),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
