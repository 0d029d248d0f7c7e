/* SPDX-License-Identifier: BSD-3-Clause */
#include "disk.h"

#include <linux/aio_abi.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOST_EXTENTS 4096
#define MOST_WRITES 128
#define COPY_BYTES (UINT64_C(4) << 20)

struct extent {
	uint64_t start, end;
};

struct disk {
	struct rb_medium medium;
	struct rb_disk_config config;
	aio_context_t aio; /* 0 if writes go one by one */
	int failure;	   /* an errno. After one, the disk's data is unknown, so it stays. */
	bool needs_sync;

	struct extent extents[MOST_EXTENTS]; /* in whole blocks, and not yet written */
	unsigned extent_count;

	/* The NIC may change the region at any time, which breaks a disk that checksums its data.
	 */
	char *copy;
	uint64_t copied_bytes;
	struct iocb writes[MOST_WRITES];
	unsigned write_count;
};

/* These return an errno. A disk that takes only a part of a write is full. */

static int outcome(int64_t written, const struct iocb *write)
{
	if (written < 0)
		return (int)-written;
	return (uint64_t)written == write->aio_nbytes ? 0 : ENOSPC;
}

static int write_in_turn(struct disk *disk)
{
	const char *data = disk->copy;
	int code = 0;

	for (const struct iocb *each = disk->writes;
	     !code && each < disk->writes + disk->write_count; each++) {
		ssize_t written = pwrite(disk->config.fd, data, each->aio_nbytes, each->aio_offset);

		code = outcome(written < 0 ? -errno : written, each);
		data += each->aio_nbytes;
	}
	return code;
}

static int write_together(struct disk *disk)
{
	struct iocb *list[MOST_WRITES];
	struct io_event events[MOST_WRITES];
	long started = 0, ended = 0, count = disk->write_count;
	int code = 0;

	for (long i = 0; i < count; i++)
		list[i] = &disk->writes[i];
	while (started < count) {
		long more = syscall(SYS_io_submit, disk->aio, count - started, list + started);

		if (more < 0)
			return errno;
		started += more;
	}
	while (ended < count) {
		long more = syscall(SYS_io_getevents, disk->aio, count - ended, count - ended,
				    events + ended, NULL);

		if (more < 0 && errno != EINTR)
			return errno;
		ended += RB_MAX(more, 0);
	}
	for (long i = 0; !code && i < count; i++)
		code = outcome(events[i].res, &disk->writes[events[i].data]);
	return code;
}

static void write_copies(struct disk *disk)
{
	if (!disk->failure)
		disk->failure = disk->aio && disk->write_count > 1 ? write_together(disk)
								   : write_in_turn(disk);
	disk->write_count = 0;
	disk->copied_bytes = 0;
}

static void copy_extent(struct disk *disk, const struct rb_region *region, struct extent extent)
{
	while (extent.start < extent.end) {
		uint64_t bytes = RB_MIN(extent.end - extent.start, COPY_BYTES - disk->copied_bytes);

		disk->writes[disk->write_count] = (struct iocb){
			.aio_data = disk->write_count,
			.aio_lio_opcode = IOCB_CMD_PWRITE,
			.aio_fildes = (uint32_t)disk->config.fd,
			.aio_buf = (uintptr_t)memcpy(disk->copy + disk->copied_bytes,
						     region->base + extent.start, bytes),
			.aio_nbytes = bytes,
			.aio_offset = (int64_t)(disk->config.offset_bytes + extent.start),
		};
		disk->copied_bytes += bytes;
		extent.start += bytes;
		if (++disk->write_count == MOST_WRITES || disk->copied_bytes == COPY_BYTES)
			write_copies(disk);
	}
}

static int by_start(const void *first, const void *second)
{
	const struct extent *a = first, *b = second;

	return (a->start > b->start) - (a->start < b->start);
}

/* Extents that touch become one write. */
static void write_extents(struct disk *disk, const struct rb_region *region)
{
	const struct extent *next = disk->extents, *end = next + disk->extent_count;

	qsort(disk->extents, disk->extent_count, sizeof(*next), by_start);
	while (next < end) {
		struct extent merged = *next;

		for (; next < end && next->start <= merged.end; next++)
			merged.end = RB_MAX(merged.end, next->end);
		copy_extent(disk, region, merged);
	}
	write_copies(disk);
	disk->extent_count = 0;
}

static int check(const struct disk *disk, struct rb_error *error)
{
	if (!disk->failure)
		return 0;
	return RB_FAIL(
		error, disk->failure,
		"the disk failed a write or a sync: %s; see dmesg and df, and start the server again",
		strerror(disk->failure));
}

static int flush(const struct rb_region *region, uint64_t offset, uint64_t bytes,
		 struct rb_error *error)
{
	struct disk *disk = (struct disk *)region->medium;
	uint64_t block_bytes = disk->config.block_bytes;

	if (disk->extent_count == MOST_EXTENTS)
		write_extents(disk, region);
	disk->extents[disk->extent_count++] = (struct extent){
		offset - offset % block_bytes,
		RB_MIN(rb_round_up(offset + bytes, block_bytes), region->size_bytes),
	};
	disk->needs_sync = true;
	return check(disk, error);
}

static int drain(const struct rb_region *region, struct rb_error *error)
{
	struct disk *disk = (struct disk *)region->medium;

	write_extents(disk, region);
	if (disk->needs_sync && !disk->failure && fdatasync(disk->config.fd))
		disk->failure = errno;
	disk->needs_sync = false;
	return check(disk, error);
}

int rb_disk_attach(struct rb_region *region, struct rb_disk_config config, struct rb_error *error)
{
	struct disk *disk = rb_allocate(sizeof(*disk), error);
	char *copy =
		disk ? rb_allocate_aligned(RB_MIN(COPY_BYTES, region->size_bytes), error) : NULL;

	if (!copy) {
		free(disk);
		return -1;
	}
	disk->medium = (struct rb_medium){
		.is_persistent = true, .needs_cpu = true, .flush = flush, .drain = drain};
	disk->config = config;
	disk->copy = copy;
	if (config.in_parallel && syscall(SYS_io_setup, MOST_WRITES, &disk->aio))
		disk->aio = 0;
	region->memory = RB_DISK;
	region->medium = &disk->medium;
	return 0;
}

void rb_disk_detach(struct rb_region *region)
{
	struct disk *disk = (struct disk *)region->medium;

	if (!disk)
		return;
	if (disk->aio)
		syscall(SYS_io_destroy, disk->aio);
	close(disk->config.fd);
	free(disk->copy);
	free(disk);
	region->medium = NULL;
}
