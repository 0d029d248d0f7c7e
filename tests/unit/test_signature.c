/* SPDX-License-Identifier: BSD-3-Clause */
/* Data that is not ours, made by the programs that make it in the field. */
#include "../model/sim.h"
#include "region/region.h"
#include "unit.h"

#include <libpmemobj.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define IMAGE_BYTES (16 << 20)
#define UNIT_BYTES (2 << 20)

static char path[32];
static int fd;

static int make_image(void **state)
{
	(void)state;
	snprintf(path, sizeof(path), "/dev/shm/signature-XXXXXX");
	fd = mkstemp(path);
	return ftruncate(fd, IMAGE_BYTES);
}

static int remove_image(void **state)
{
	(void)state;
	close(fd);
	return unlink(path);
}

static void put(off_t offset, const void *data, size_t bytes)
{
	assert_int_equal(pwrite(fd, data, bytes, offset), bytes);
}

static void fill_with_noise(uint64_t seed)
{
	static uint64_t words[32768];

	for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++)
		words[i] = rb_mix64(seed << 32 | i);
	put(0, words, sizeof(words));
}

static void format(char *program)
{
	int status;
	pid_t child;

	assert_int_equal(
		posix_spawn(&child, program, NULL, NULL, (char *[]){program, path, NULL}, environ),
		0);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

/* As a file, and in the way of a Device DAX. */
static void assert_holds(const char *expected)
{
	char name[RB_SIGNATURE_BYTES], mapped[RB_SIGNATURE_BYTES] = "";
	struct rb_error error;

	assert_int_equal(rb_find_signature(path, name, &error), 0);
	assert_string_equal(name, expected);
	assert_int_equal(rb_examine_mapped(fd, IMAGE_BYTES, UNIT_BYTES, mapped), 0);
	assert_string_equal(mapped, expected);
}

static void a_file_system_is_found_and_refused(void **state)
{
	struct rb_region_config config = {
		.path = path, .offset_bytes = 8 << 20, .size_bytes = 4096};
	struct rb_error error = {0};

	(void)state;
	assert_holds("");
	fill_with_noise(1);
	format("/sbin/mkfs.ext4");
	assert_holds("ext4");
	assert_null(rb_region_new(&config, &error));
	assert_int_equal(error.code, EEXIST);
	config.overwrite = true;
	assert_null(rb_region_new(&config, &error));
	assert_says(&error, "not on a DAX file system");
	assert_holds("ext4");
}

static void swap_is_found(void **state)
{
	(void)state;
	fill_with_noise(1);
	format("/sbin/mkswap");
	assert_holds("swap");
}

static void a_partition_table_is_found(void **state)
{
	static const uint8_t linux_partition[16] = {[4] = 0x83, [9] = 8, [13] = 8};

	(void)state;
	put(446, linux_partition, sizeof(linux_partition));
	put(510, "\x55\xaa", 2);
	assert_holds("dos");
}

/* Version 0.90 of Linux's RAID keeps its superblock in the last 64 KiB. */
static void a_signature_at_the_end_is_found(void **state)
{
	const uint32_t superblock[] = {0xa92b4efc, 0, 90, [8] = 8192};

	(void)state;
	put(IMAGE_BYTES - 65536, superblock, sizeof(superblock));
	assert_holds("linux_raid_member");
}

static void make_pool(const char *layout)
{
	assert_int_equal(ftruncate(fd, 0) | ftruncate(fd, IMAGE_BYTES), 0);
	PMEMobjpool *pool = pmemobj_create(path, layout, 0, 0600);

	assert_non_null(pool);
	pmemobj_close(pool);
}

static void a_pool_is_found_unless_it_is_ours(void **state)
{
	(void)state;
	make_pool("accounts");
	assert_holds("pmemobj");
	make_pool("rpmabench-stream");
	assert_holds("");
}

static void noise_that_spells_a_magic_number_is_ours(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < 20; seed++) {
		fill_with_noise(seed);
		put(510, "\x55\xaa", 2);
		put(1080, "\x53\xef", 2);
		assert_holds("");
	}
}

#define LOG_BYTES 8192
#define MIB (INT64_C(1) << 20)
#define GIB (INT64_C(1) << 30)

/* A log as the client makes it, with its end at this byte of the image. */
static void put_log(off_t end, enum rb_commit commit, bool is_benchmark)
{
	struct rb_client_config client = {.endpoint.method = RB_GPSPM,
					  .depth = 1,
					  .commit = commit,
					  .is_benchmark = is_benchmark};
	struct sim_config hosts = {.region_bytes = LOG_BYTES, .real_bytes = true};

	assert_int_equal(sim_start(&hosts, client, &(struct rb_error){0}), 0);
	assert_int_equal(rb_client_start_log(sim.client), 0);
	assert_int_equal(rb_client_execute(sim.client, RB_WRITE, sim.buffers, 0, 100), 0);
	put(end - LOG_BYTES, sim_durable_image(0), LOG_BYTES);
	sim_stop();
}

static bool holds_log(void)
{
	char name[RB_SIGNATURE_BYTES];

	assert_int_equal(rb_find_signature(path, name, &(struct rb_error){0}), 0);
	return strcmp(name, RB_LOG_SIGNATURE) == 0;
}

static void an_applications_log_is_found_anywhere_in_a_terabyte(void **state)
{
	const off_t ends[] = {LOG_BYTES, 8 * MIB,	  MIB + 8,   MIB + 4088,
			      10000000,	 700 * GIB + 808, 1024 * GIB};

	(void)state;
	for (size_t i = 0; i < sizeof(ends) / sizeof(*ends); i++) {
		assert_int_equal(ftruncate(fd, 0) | ftruncate(fd, 1024 * GIB), 0);
		put_log(ends[i], RB_COMMIT_TAIL + i % 3, true);
		assert_false(holds_log());
		put_log(ends[i], RB_COMMIT_TAIL + i % 3, false);
		assert_true(holds_log());
		/* Its own application may have a server there. */
		assert_int_equal(rb_refuse_signature(path, &(struct rb_error){0}), 0);
	}
}

static void past_the_thorough_part_a_log_is_found_if_it_ends_on_a_page(void **state)
{
	uint64_t trailer;

	(void)state;
	put_log(3 * MIB + 12288, RB_COMMIT_TAIL, false);
	assert_int_equal(rb_find_log(fd, 1001, 0, &trailer), 0);
	assert_int_equal(trailer, 3 * MIB + LOG_BYTES);
	assert_int_equal(rb_find_log(fd, trailer + 1, MIB, &trailer), 0);
	assert_true(trailer == RB_NO_TRAILER);
}

static void noise_that_spells_a_label_is_no_log(void **state)
{
	(void)state;
	fill_with_noise(1);
	put(8192, "LOG\x01", 4);
	put(16384, "LOG\x21", 4);
	put(262144 - 16, "LOG\x21", 4); /* a word of noise follows, and then zeros */
	assert_false(holds_log());
}

#define ON_AN_IMAGE(test) cmocka_unit_test_setup_teardown(test, make_image, remove_image)

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_AN_IMAGE(a_file_system_is_found_and_refused),
		ON_AN_IMAGE(swap_is_found),
		ON_AN_IMAGE(an_applications_log_is_found_anywhere_in_a_terabyte),
		ON_AN_IMAGE(past_the_thorough_part_a_log_is_found_if_it_ends_on_a_page),
		ON_AN_IMAGE(noise_that_spells_a_label_is_no_log),
		ON_AN_IMAGE(a_partition_table_is_found),
		ON_AN_IMAGE(a_signature_at_the_end_is_found),
		ON_AN_IMAGE(a_pool_is_found_unless_it_is_ours),
		ON_AN_IMAGE(noise_that_spells_a_magic_number_is_ours),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
