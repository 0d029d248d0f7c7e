/* SPDX-License-Identifier: BSD-3-Clause */
#include "region/region.h"
#include "unit.h"

#include <libpmem.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void dram_is_resident_before_the_run(void **state)
{
	struct rb_error error = {0};
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	struct rb_region *region =
		rb_region_new(&(struct rb_region_config){.size_bytes = 64 * page}, &error);
	unsigned char resident[64];

	(void)state;
	assert_non_null(region);
	assert_int_equal(mincore(region->base, 64 * page, resident), 0);
	for (size_t i = 0; i < 64; i++)
		assert_true(resident[i] & 1);
	rb_region_delete(region);
}

static void dram_is_persisted_like_pmem(void **state)
{
	struct rb_error error = {0};
	struct rb_region *region =
		rb_region_new(&(struct rb_region_config){.size_bytes = 4096}, &error);

	(void)state;
	assert_true(region && region->flush == pmem_flush && region->drain == pmem_drain);
	rb_region_delete(region);
}

static void more_dram_than_is_free_is_refused(void **state)
{
	struct rb_error error = {0};

	(void)state;
	assert_null(rb_region_new(&(struct rb_region_config){.size_bytes = 1ULL << 46}, &error));
	assert_says(&error, "is free");
}

static void a_file_off_dax_is_refused_and_left_as_it_was(void **state)
{
	char path[] = "/dev/shm/region-XXXXXX";
	int fd = mkstemp(path);
	struct rb_region_config config = {.path = path, .size_bytes = 1 << 20};
	struct rb_error error = {0};

	(void)state;
	assert_int_equal(write(fd, "mine", 4), 4);
	assert_null(rb_region_new(&config, &error));
	assert_says(&error, "not on a DAX file system");
	assert_int_equal(lseek(fd, 0, SEEK_END), 4);
	close(fd);
	assert_int_equal(unlink(path), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(dram_is_resident_before_the_run),
		cmocka_unit_test(dram_is_persisted_like_pmem),
		cmocka_unit_test(more_dram_than_is_free_is_refused),
		cmocka_unit_test(a_file_off_dax_is_refused_and_left_as_it_was),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
