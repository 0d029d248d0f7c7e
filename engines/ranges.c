/* SPDX-License-Identifier: GPL-2.0-only */
/* Where a job's bytes lie: a server's in its device or file, and a client's in the server's. */
#include "glue.h"

#include <libgen.h>
#include <sys/stat.h>

struct path {
	char text[PATH_MAX];
};

/* Empty for a job whose file has a name of its own making. */
static struct path path_of(const struct thread_options *o)
{
	const char *name = o->filename ? o->filename : o->filename_format;
	struct path path = {""};

	if (name && (o->filename || !strchr(name, '$')))
		snprintf(path.text, sizeof(path.text), "%s%s%s", o->directory ? o->directory : "",
			 o->directory ? "/" : "", name);
	return path;
}

static bool same_inode(const char *first, const char *second)
{
	struct stat a, b;

	if (stat(first, &a) || stat(second, &b))
		return false;
	if (S_ISCHR(a.st_mode) && S_ISCHR(b.st_mode))
		return a.st_rdev == b.st_rdev;
	return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/* However they spell it, and whether or not it exists yet. */
static bool same_file(const struct thread_options *first, const struct thread_options *second)
{
	struct path a = path_of(first), b = path_of(second);

	if (!*a.text || !*b.text)
		return false;
	if (first->filename && second->filename && strcmp(first->filename, second->filename) == 0)
		return true;
	return same_inode(a.text, b.text) || (strcmp(basename(a.text), basename(b.text)) == 0 &&
					      same_inode(dirname(a.text), dirname(b.text)));
}

static bool is_server(const struct thread_data *td)
{
	const char *name = strstr(td->o.ioengine, "librpma_");

	return name && strstr(name, "_server");
}

uint64_t rb_engine_asked_offset(const struct thread_data *td)
{
	return td->o.start_offset + td->subjob_number * td->o.offset_increment;
}

static bool asks_for_offset(struct thread_data *td)
{
	return td->o.offset_increment || fio_option_is_set(&td->o, start_offset);
}

/*
 * A job starts at its offset. With none, or with the same one as the job before it, it follows
 * that job. On Device DAX every other job leaves a gap of the first range's size, so that with
 * equal sizes job N starts at (N - 1) * size.
 */
static uint64_t start_of(struct thread_data *td, bool is_device)
{
	struct thread_data *other, *previous = NULL;
	uint64_t start = 0, end = 0, gap_bytes = 0, gaps = 0;

	RB_FOR_EACH_JOB (other, i) {
		bool takes_turn = is_device || other->groupid == td->groupid;
		bool shares = other == td || (takes_turn && same_file(&td->o, &other->o));

		if (!shares || !is_server(other)) {
			gaps += is_device || shares;
			continue;
		}
		if (!previous)
			gap_bytes = other->o.size;
		start = end + gaps * gap_bytes;
		if (asks_for_offset(other) &&
		    !(previous && asks_for_offset(previous) &&
		      rb_engine_asked_offset(previous) == rb_engine_asked_offset(other)))
			start = rb_engine_asked_offset(other);
		if (other == td)
			break;
		end = start + other->o.size;
		gaps = 0;
		previous = other;
	}
	return start;
}

int rb_engine_place_server(struct thread_data *td, const char *path, uint64_t *offset_bytes)
{
	struct stat status;
	bool is_device = stat(path, &status) == 0 && S_ISCHR(status.st_mode);
	uint64_t start = start_of(td, is_device);
	struct thread_data *other;

	RB_FOR_EACH_JOB (other, i) {
		if (other == td || other->groupid != td->groupid || !is_server(other) ||
		    !same_file(&td->o, &other->o))
			continue;
		uint64_t theirs = start_of(other, is_device);

		if (start < theirs + other->o.size && theirs < start + td->o.size)
			return rb_engine_refuse(
				td,
				"jobs %u and %u overlap in %s: %llu bytes at %" PRIu64
				", and %llu at %" PRIu64 "; change offset or size",
				td->thread_number, other->thread_number, path, td->o.size, start,
				other->o.size, theirs);
	}
	/*
	 * fio forgets the file name of a job that has ended, so such a job's range was not seen
	 * above. Asking only now leaves no moment in which it could end unnoticed.
	 */
	RB_FOR_EACH_JOB (other, i)
		if (other->groupid == td->groupid && is_server(other) && other->error &&
		    !other->o.filename)
			return rb_engine_refuse(
				td,
				"job %u has failed, so this job's place in %s is not certain; mend that job first",
				other->thread_number, path);
	*offset_bytes = start;
	return 0;
}

static uint64_t largest_block_bytes(const struct thread_data *td)
{
	const struct thread_options *o = &td->o;

	if (td_rw(td) || o->bs_is_seq_rand)
		return max(o->max_bs[DDIR_READ], o->max_bs[DDIR_WRITE]);
	return o->max_bs[td_read(td) ? DDIR_READ : DDIR_WRITE];
}

/* Left to itself, fio would do less I/O than the job asks for, or none, and report no error. */
int rb_engine_check_client_range(struct thread_data *td, uint64_t region_bytes)
{
	const struct thread_options *o = &td->o;

	/* The core checks each I/O of a log. */
	if (o->read_iolog_file)
		return 0;
	uint64_t offset = get_start_offset(td, td->files[0]);
	uint64_t end = o->file_size_low ? o->file_size_low : region_bytes;

	if (max(o->file_size_low, o->file_size_high) > region_bytes)
		return rb_engine_refuse(td,
					"filesize is over the server's %" PRIu64
					" bytes; remove it, or raise the server's size",
					region_bytes);
	if (offset >= end)
		return rb_engine_refuse(td,
					"this job's offset, %" PRIu64
					", is outside the server's %" PRIu64
					" bytes; lower offset or offset_increment, or raise the "
					"server's size",
					offset, end);
	uint64_t span = end - offset;

	if (o->size > span && !o->file_size_low)
		return rb_engine_refuse(
			td,
			"size=%llu at offset %" PRIu64 " ends outside the server's %" PRIu64
			" bytes; lower size, and use io_size for the amount of I/O, or "
			"raise the server's size",
			o->size, offset, end);
	if (o->size_percent)
		span = min(span, end * o->size_percent / 100);
	else if (o->size)
		span = min(span, (uint64_t)o->size);
	if (largest_block_bytes(td) > span)
		return rb_engine_refuse(td,
					"a block of %" PRIu64
					" bytes does not fit this job's %" PRIu64
					" bytes of the server's %" PRIu64
					"; lower the block size or offset, or raise size",
					largest_block_bytes(td), span, region_bytes);
	return 0;
}
