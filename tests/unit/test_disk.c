/* SPDX-License-Identifier: BSD-3-Clause */
/* A disk's medium on a real file, which is read back apart from it. */
#include "base/medium.h"
#include "unit.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define START_BYTES 8192
#define REGION_BYTES (6 << 20) /* more than is written in one go */

static char path[32];
static int fd;
static struct rb_region *region;
static struct rb_error error;

static int start(void **state)
{
	struct rb_region_config config = {path, START_BYTES, REGION_BYTES, .may_be_disk = true};

	(void)state;
	strcpy(path, "/var/tmp/disk-XXXXXX");
	fd = mkstemp(path);
	region = rb_region_new(&config, &error);
	return !region || region->memory != RB_DISK;
}

static int stop(void **state)
{
	(void)state;
	rb_region_delete(region);
	close(fd);
	return unlink(path);
}

static int change(uint64_t offset, uint64_t bytes, int value)
{
	memset(region->base + offset, value, bytes);
	return region->medium->flush(region, offset, bytes, &error);
}

static void drain_and_compare(void)
{
	static char found[REGION_BYTES];

	assert_int_equal(region->medium->drain(region, &error), 0);
	assert_int_equal(pread(fd, found, REGION_BYTES, START_BYTES), REGION_BYTES);
	assert_true(memcmp(found, region->base, REGION_BYTES) == 0);
}

static void all_that_was_flushed_is_on_the_disk_after_a_drain(void **state)
{
	static const unsigned counts[] = {1, 2, 300, 5000};
	uint64_t draws = 0;

	(void)state;
	for (size_t round = 0; round < sizeof(counts) / sizeof(*counts); round++) {
		for (unsigned i = 0; i < counts[round]; i++) {
			uint64_t bytes = 1 + rb_mix64(draws++) % 2000;
			uint64_t offset = rb_mix64(draws++) % (REGION_BYTES - bytes + 1);

			assert_int_equal(change(offset, bytes, (int)(draws % 255) + 1), 0);
		}
		drain_and_compare();
	}
	assert_int_equal(change(0, REGION_BYTES, 7), 0);
	drain_and_compare();
}

/* The limit on a file's size stands in for a disk that is full. */
static void fail_with(unsigned writes)
{
	struct rlimit before;

	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &before);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, before.rlim_max});
	for (uint64_t i = 0; i < writes; i++)
		change((2 - i) << 20, 100, 1);
	int result = region->medium->drain(region, &error);

	setrlimit(RLIMIT_FSIZE, &before);
	assert_true(result == -1 && error.code == EFBIG);
	assert_int_equal(change(0, 100, 1), -1);
	assert_int_equal(region->medium->drain(region, &error), -1);
}

static void a_failed_write_is_final(void **state)
{
	(void)state;
	fail_with(1);
}

static void so_is_one_of_several(void **state)
{
	(void)state;
	fail_with(3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(all_that_was_flushed_is_on_the_disk_after_a_drain,
						start, stop),
		cmocka_unit_test_setup_teardown(a_failed_write_is_final, start, stop),
		cmocka_unit_test_setup_teardown(so_is_one_of_several, start, stop),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
