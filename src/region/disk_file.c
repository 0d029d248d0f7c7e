/* SPDX-License-Identifier: BSD-3-Clause */
/* Prepares a block device or a file to back a region, and reads the region from it. */
#include "../base/disk.h"
#include "region.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define USUAL_BLOCK_BYTES 4096 /* where the kernel does not tell */

static uint64_t block_bytes_of(int fd)
{
	int bytes;

	if (ioctl(fd, BLKSSZGET, &bytes) == 0)
		return (uint64_t)bytes;
#ifdef STATX_DIOALIGN
	struct statx status;

	if (statx(fd, "", AT_EMPTY_PATH, STATX_DIOALIGN, &status) == 0 &&
	    status.stx_mask & STATX_DIOALIGN && status.stx_dio_offset_align)
		return status.stx_dio_offset_align;
#endif
	return USUAL_BLOCK_BYTES;
}

/* O_EXCL fails on a device that is mounted. The lock keeps our own jobs from failing each other. */
static int check_device(const struct rb_region_config *config, int fd, struct rb_error *error)
{
	uint64_t size_bytes = (uint64_t)lseek(fd, 0, SEEK_END);
	uint64_t end = config->offset_bytes + config->size_bytes;

	flock(fd, LOCK_EX);
	int alone = open(config->path, O_RDONLY | O_EXCL | O_CLOEXEC);

	if (alone < 0)
		rb_set_error(error, errno,
			     "cannot have %s to ourselves: %m; unmount it, or name a file",
			     config->path);
	else
		close(alone);
	flock(fd, LOCK_UN);
	return alone < 0 ? -1 : rb_check_fits(config->path, size_bytes, end, error);
}

/* Between the region, from start on, and the disk. What lies past a file's end stays zeros. */
static int transfer(const struct rb_region *region, const struct rb_disk_config *disk,
		    uint64_t start, bool writes)
{
	for (uint64_t at = start; at < region->size_bytes; at += RB_MAX_IO_BYTES) {
		size_t bytes = RB_MIN(RB_MAX_IO_BYTES, region->size_bytes - at);
		off_t place = (off_t)(disk->offset_bytes + at);

		errno = ENOSPC;
		if (writes ? pwrite(disk->fd, region->base + at, bytes, place) != (ssize_t)bytes
			   : pread(disk->fd, region->base + at, bytes, place) < 0)
			return -1;
	}
	return 0;
}

/* The sync of a block that was never written would also commit the file system's own records. */
static int fill_holes(const struct rb_region *region, const struct rb_disk_config *disk)
{
	off_t hole = lseek(disk->fd, (off_t)disk->offset_bytes, SEEK_HOLE);
	uint64_t start = hole < 0 ? 0 : (uint64_t)hole - disk->offset_bytes;

	return transfer(region, disk, start - start % disk->block_bytes, true);
}

int rb_region_load_disk(struct rb_region *region, const struct rb_region_config *config, int fd,
			bool is_device, struct rb_error *error)
{
	struct rb_disk_config disk = {fd, config->offset_bytes, block_bytes_of(fd), true};

	if (config->offset_bytes % disk.block_bytes || config->size_bytes % disk.block_bytes)
		return RB_FAIL(error, EINVAL,
			       "%s is a disk with blocks of %" PRIu64
			       " bytes; make offset and size multiples of that",
			       config->path, disk.block_bytes);
	if (is_device && check_device(config, fd, error))
		return -1;
	/* A file system that refuses this, as tmpfs may, has only its page cache. */
	fcntl(fd, F_SETFL, O_DIRECT);
	if (transfer(region, &disk, 0, false) || (!is_device && fill_holes(region, &disk)) ||
	    fsync(fd))
		return RB_FAIL(
			error, errno,
			"cannot prepare %.0f MiB of %s: %m; lower size or numjobs, free space, or see dmesg",
			RB_MIB(config->size_bytes), config->path);
	return rb_disk_attach(region, disk, error);
}
