/* SPDX-License-Identifier: BSD-3-Clause */
#include "medium.h"

const struct rb_medium *rb_medium_of(const struct rb_region *region)
{
	static const struct rb_medium media[] = {
		[RB_DRAM] = {.is_persistent = false},
		[RB_DEVICE_DAX] = {.is_persistent = true},
		[RB_FS_DAX] = {.is_persistent = true, .pages_on_demand = true},
	};

	return region->medium ? region->medium : &media[region->memory];
}
