/* SPDX-License-Identifier: BSD-3-Clause */
/* The core's two calls to a disk. A model has no other use for them, and so has its own. */
#include "sim.h"

#include <unistd.h>

ssize_t pwrite(int fd, const void *data, size_t bytes, off_t offset)
{
	(void)fd, (void)data;
	sim_write_to_drive((struct rb_range){(uint64_t)offset, bytes});
	return (ssize_t)bytes;
}

int fdatasync(int fd)
{
	(void)fd;
	sim_sync_drive();
	return 0;
}
