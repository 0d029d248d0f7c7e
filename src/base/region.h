/* SPDX-License-Identifier: BSD-3-Clause */
/* What the local memory benchmarks share with regions. */
#ifndef RB_REGION_H
#define RB_REGION_H

#include "base.h"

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

/* Fails with EEXIST if rb_find_signature() finds one. */
int rb_refuse_signature(const char *path, struct rb_error *error);

/* Finds the signature of what can only be mapped, from a copy of its two ends. Sets errno. */
int rb_examine_mapped(int device, uint64_t size_bytes, uint64_t unit,
		      char name[RB_SIGNATURE_BYTES]);

/* Fails if DRAM of this size would not fit in the memory that is free now. */
int rb_check_free_memory(uint64_t bytes, struct rb_error *error);

#endif
