/* SPDX-License-Identifier: BSD-3-Clause */
/* A disk as a medium: a flush notes a range of the region, and a drain writes all such and syncs.
 */
#ifndef RB_DISK_H
#define RB_DISK_H

#include "medium.h"

struct rb_disk_config {
	int fd;
	uint64_t offset_bytes; /* of the region, on the disk */
	uint64_t block_bytes; /* a power of two: the least that can be written, and is never torn */
	bool in_parallel;     /* scattered ranges go to the disk together, by Linux's AIO */
};

/* Makes the disk the region's medium. On success it owns the descriptor. */
int rb_disk_attach(struct rb_region *region, struct rb_disk_config config, struct rb_error *error);
void rb_disk_detach(struct rb_region *region);

#endif
