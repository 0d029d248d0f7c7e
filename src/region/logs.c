/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Looks for an application's log. Only its trailer says what it is, and nothing says where that
 * lies. A terabyte cannot be read for each job, so far from the start only round ends are tried.
 */
#include "../wire/bytes.h"
#include "../wire/label.h"
#include "region.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define PAGE_BYTES UINT64_C(4096)
#define SPAN_BYTES (UINT64_C(1) << 20)
#define BY_PAGE_BYTES (UINT64_C(4) << 30)   /* after the thorough part; then only spans' ends */
#define DISK_SPAN_BYTES (UINT64_C(1) << 30) /* a disk takes far longer for each try */
#define TAIL_LIMIT (UINT64_C(1) << 60)
#define EPOCH_LIMIT (UINT64_C(1) << 48)

struct source {
	int fd;
	uint64_t size_bytes;
	uint8_t *mapping; /* all of a Device DAX, which cannot be read */
	uint8_t *buffer;  /* a span and a trailer of anything else */
};

/* NULL on failure. It lasts until the next call. */
static const uint8_t *view(const struct source *source, uint64_t at, uint64_t bytes)
{
	if (source->mapping)
		return source->mapping + at;
	errno = EIO;
	return pread(source->fd, source->buffer, bytes, (off_t)at) == (ssize_t)bytes
		       ? source->buffer
		       : NULL;
}

/* A benchmark's random bytes now and then spell a label, but never the small numbers after it. */
static bool is_users_trailer(const uint8_t *trailer)
{
	struct rb_label label = rb_label_decode(rb_get(trailer + RB_LABEL_AT, RB_WORD_BYTES));
	uint64_t epoch = rb_get(trailer + RB_EPOCH_AT, RB_WORD_BYTES);

	if (!label.format || label.by_benchmark ||
	    (label.format > RB_FIRST_LOG_FORMAT && epoch >= EPOCH_LIMIT))
		return false;
	for (uint64_t slot = 0; slot < RB_TAIL_SLOTS; slot++)
		if (rb_get(trailer + rb_tail_offset(RB_TRAILER_BYTES, slot), RB_WORD_BYTES) >=
		    TAIL_LIMIT)
			return false;
	return true;
}

/* Tries the trailers that start at first, at last, and at each stride between. */
static int try_places(const struct source *source, uint64_t first, uint64_t last, uint64_t stride,
		      uint64_t *trailer)
{
	const uint8_t *bytes = view(source, first, last - first + RB_TRAILER_BYTES);

	if (!bytes)
		return -1;
	for (uint64_t at = 0; at <= last - first && *trailer == RB_NO_TRAILER; at += stride)
		if (memcmp(bytes + at, "LOG", 3) == 0 && is_users_trailer(bytes + at))
			*trailer = first + at;
	return 0;
}

/* A file's holes cost nothing. */
static uint64_t next_data(const struct source *source, uint64_t at)
{
	off_t data = source->mapping ? (off_t)at : lseek(source->fd, (off_t)at, SEEK_DATA);

	if (data >= 0)
		return (uint64_t)data;
	return errno == ENXIO ? source->size_bytes : at;
}

static int search(const struct source *source, bool is_disk, uint64_t at, uint64_t thorough_bytes,
		  uint64_t *trailer)
{
	uint64_t last = rb_trailer_offset(source->size_bytes);
	uint64_t paged_bytes = thorough_bytes + (is_disk ? 0 : BY_PAGE_BYTES);
	int result = try_places(source, last, last, RB_WORD_BYTES, trailer);

	for (uint64_t seen_bytes = 0; !result && *trailer == RB_NO_TRAILER;) {
		bool is_far = seen_bytes >= paged_bytes;
		uint64_t span_bytes = is_far && is_disk ? DISK_SPAN_BYTES : SPAN_BYTES;
		uint64_t stride = seen_bytes < thorough_bytes ? RB_WORD_BYTES : PAGE_BYTES;

		at = next_data(source, at);
		uint64_t end = rb_round_up(at + 1, span_bytes);
		uint64_t first = is_far ? end - RB_TRAILER_BYTES : rb_round_up(at, stride);

		if (first > last)
			break;
		if (first < end)
			result = try_places(source, first, RB_MIN(end - stride, last), stride,
					    trailer);
		seen_bytes += end - at;
		at = end;
	}
	return result;
}

int rb_find_log(int fd, uint64_t from, uint64_t thorough_bytes, uint64_t *trailer)
{
	struct source source = {.fd = fd};
	struct stat status;

	*trailer = RB_NO_TRAILER;
	if (fstat(fd, &status))
		return -1;
	off_t size = S_ISCHR(status.st_mode) ? (off_t)rb_dax_shape(status.st_rdev).size_bytes
					     : lseek(fd, 0, SEEK_END);

	if (size < (off_t)(from + RB_TRAILER_BYTES))
		return size < 0 ? -1 : 0;
	source.size_bytes = (uint64_t)size;
	if (S_ISCHR(status.st_mode))
		source.mapping = mmap(NULL, source.size_bytes, PROT_READ, MAP_SHARED, fd, 0);
	else
		source.buffer = malloc(SPAN_BYTES + RB_TRAILER_BYTES);
	if (source.mapping == MAP_FAILED || !(source.mapping || source.buffer))
		return -1;
	int result = search(&source, S_ISBLK(status.st_mode), from, thorough_bytes, trailer);

	if (source.mapping)
		munmap(source.mapping, source.size_bytes);
	free(source.buffer);
	return result;
}
