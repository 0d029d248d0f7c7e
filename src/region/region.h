/* SPDX-License-Identifier: BSD-3-Clause */
/* Mapping a region, and what its device or file holds. The memory benchmarks use this too. */
#ifndef RB_REGION_H
#define RB_REGION_H

#include "../base/base.h"

#include <sys/types.h>

/*
 * Maps, and leaves the pages untouched. If is_pmem is given, a file that is not on DAX is
 * accepted, and *is_pmem says whether the region is persistent memory.
 */
struct rb_region *rb_region_map(const struct rb_region_config *config, bool *is_pmem,
				struct rb_error *error);

/* A Device DAX is mapped in whole units. Any other device has a size of 0. */
struct rb_dax_shape {
	uint64_t size_bytes, unit_bytes;
};

struct rb_dax_shape rb_dax_shape(dev_t device);

/* Fails with EEXIST if rb_find_signature() finds anything but a log. */
int rb_refuse_signature(const char *path, struct rb_error *error);

/* Finds the signature of what can only be mapped, from a copy of its two ends. Sets errno. */
int rb_examine_mapped(int device, uint64_t size_bytes, uint64_t unit,
		      char name[RB_SIGNATURE_BYTES]);

/* Fails with ENOSPC if a range ends past a device's end. */
int rb_check_fits(const char *path, uint64_t size_bytes, uint64_t end, struct rb_error *error);

/* disk_file.c: for a region of DRAM. On success the region owns the descriptor. */
int rb_region_load_disk(struct rb_region *region, const struct rb_region_config *config, int fd,
			bool is_device, struct rb_error *error);

/* logs.c */

#define RB_NO_TRAILER UINT64_MAX

/*
 * Finds the trailer of an application's log that starts at or after from, or gives RB_NO_TRAILER.
 * It tries every place in the first thorough_bytes of data, and fewer after that. Sets errno.
 */
int rb_find_log(int fd, uint64_t from, uint64_t thorough_bytes, uint64_t *trailer);

/* Fails if DRAM of this size would not fit in the memory that is free now. */
int rb_check_free_memory(uint64_t bytes, struct rb_error *error);

#endif
