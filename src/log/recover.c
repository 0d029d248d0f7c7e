/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Reads a log as a power cut left it. The writer enters a segment only once a record of the one
 * before is durable. So of the older segments, only the one after the newest can be half
 * overwritten.
 */
#include "recover.h"

#include "../base/checksum.h"
#include "format.h"

#include <endian.h>
#include <string.h>

/* A position counts bytes as if the log never wrapped. */
struct reader {
	const uint8_t *region;
	uint64_t region_bytes, segment_bytes;
	enum rb_commit commit;
	uint32_t id;
	uint64_t start, end; /* no record lies outside these positions */
};

uint64_t rb_log_segment_bytes(uint64_t region_bytes)
{
	if (region_bytes < RB_TRAILER_BYTES)
		return 0;
	return rb_trailer_offset(region_bytes) / RB_LOG_SEGMENTS / RB_TAIL_STRIDE * RB_TAIL_STRIDE;
}

static uint64_t word_at(const struct reader *reader, uint64_t offset)
{
	uint64_t word;

	memcpy(&word, reader->region + offset, sizeof(word));
	return le64toh(word);
}

/* Reads the header alone. Fails if it cannot be that of a record here. */
static bool peek(const struct reader *reader, uint64_t position, struct rb_record *record,
		 uint32_t *check)
{
	uint64_t room = reader->segment_bytes - position % reader->segment_bytes;
	const uint8_t *at = reader->region + position % (RB_LOG_SEGMENTS * reader->segment_bytes);
	struct rb_record_header header;

	if (position >= reader->end || room < sizeof(header))
		return false;
	memcpy(&header, at, sizeof(header));
	uint64_t bytes = le32toh(header.bytes);

	*record = (struct rb_record){le64toh(header.sequence), at + sizeof(header),
				     bytes - sizeof(header)};
	*check = le32toh(header.check);
	return bytes >= sizeof(header) && bytes <= RB_MIN(room, reader->end - position);
}

static bool is_whole(const struct reader *reader, const struct rb_record *record, uint32_t check)
{
	if (reader->commit != RB_COMMIT_CHECKSUM)
		return check == reader->id;
	return check == rb_checksum(reader->id, record->sequence, record->data, record->bytes);
}

static bool read_any(const struct reader *reader, uint64_t position, struct rb_record *record)
{
	uint32_t check;

	return peek(reader, position, record, &check) && is_whole(reader, record, check);
}

/* A record of an earlier lap is whole too. Its number gives it away. */
static bool read_numbered(const struct reader *reader, uint64_t position, uint64_t sequence,
			  struct rb_record *record)
{
	uint32_t check;

	return peek(reader, position, record, &check) && record->sequence == sequence &&
	       is_whole(reader, record, check);
}

static void bound_by_tail(struct reader *reader)
{
	uint64_t slots = reader->commit == RB_COMMIT_ROTATING ? RB_TAIL_SLOTS : 1;
	uint64_t kept_bytes = (RB_LOG_SEGMENTS - 1) * reader->segment_bytes;

	for (uint64_t slot = 0; slot < slots; slot++)
		reader->end = RB_MAX(reader->end,
				     word_at(reader, rb_tail_offset(reader->region_bytes, slot)));
	if (reader->end > kept_bytes)
		reader->start = rb_round_up(reader->end - kept_bytes, reader->segment_bytes);
}

/* The newest segment is the one that starts with the highest number. */
static void bound_by_checksums(struct reader *reader)
{
	uint64_t segment_bytes = reader->segment_bytes, newest = 0, highest = 0;
	struct rb_record record;

	reader->end = UINT64_MAX;
	for (uint64_t segment = 0; segment < RB_LOG_SEGMENTS; segment++) {
		if (read_any(reader, segment * segment_bytes, &record) &&
		    record.sequence > highest) {
			highest = record.sequence;
			newest = segment;
		}
	}
	reader->start = (newest + 2) * segment_bytes;
	reader->end = (newest + 1 + RB_LOG_SEGMENTS) * segment_bytes;
	/* A log that has not wrapped yet starts later. */
	while (reader->start < reader->end && !read_any(reader, reader->start, &record))
		reader->start += segment_bytes;
}

/* Returns the position after the last good record, and sets *number to that record's. */
static uint64_t scan(const struct reader *reader, rb_record_visitor *visit, void *context,
		     uint64_t *number)
{
	uint64_t position = reader->start;
	struct rb_record record;

	for (bool found = read_any(reader, position, &record); found;) {
		uint64_t sequence = record.sequence + 1;

		*number = record.sequence;
		if (visit)
			visit(context, &record);
		position += RB_RECORD_HEADER_BYTES + record.bytes;
		uint64_t next_segment = rb_round_up(position, reader->segment_bytes);

		/* There first: the unused end of a segment holds old data of any kind. */
		found = read_numbered(reader, next_segment, sequence, &record);
		if (found)
			position = next_segment;
		else
			found = read_numbered(reader, position, sequence, &record);
	}
	return position;
}

int rb_log_fail_format(unsigned format, struct rb_error *error)
{
	return RB_FAIL(
		error, ENOTSUP,
		"the log has format %u, and this version knows up to %d; use a newer rpmabench",
		format, RB_LOG_FORMAT);
}

static int check_label(struct rb_label label, uint64_t region_bytes, struct rb_error *error)
{
	if (!label.format || !rb_log_segment_bytes(region_bytes))
		return RB_FAIL(error, ENOENT,
			       "these %" PRIu64 " bytes hold no log; check the server's filename, "
			       "offset and size",
			       region_bytes);
	if (label.format > RB_LOG_FORMAT)
		return rb_log_fail_format(label.format, error);
	if (label.is_copying)
		return RB_FAIL(
			error, EINPROGRESS,
			"this replica was being copied from another target, and is not whole; "
			"recover the log from the other targets");
	return 0;
}

int rb_log_read(const void *region, uint64_t region_bytes, rb_record_visitor *visit, void *context,
		struct rb_cursor *end, struct rb_error *error)
{
	struct rb_label label = rb_label_of(region, region_bytes);
	struct reader reader = {.region = region,
				.region_bytes = region_bytes,
				.segment_bytes = rb_log_segment_bytes(region_bytes),
				.commit = label.commit,
				.id = label.id};

	if (check_label(label, region_bytes, error))
		return -1;
	end->number = 0;
	if (reader.commit == RB_COMMIT_CHECKSUM) {
		bound_by_checksums(&reader);
		end->position = scan(&reader, visit, context, &end->number);
		if (!end->number)
			end->position = 0;
		return 0;
	}
	bound_by_tail(&reader);
	end->position = scan(&reader, visit, context, &end->number);
	if (end->position != reader.end)
		return RB_FAIL(
			error, EBADMSG,
			"the log is damaged: its records end at byte %" PRIu64
			", and its tail is at %" PRIu64
			"; check that the target makes writes durable, with rpmabench verify",
			end->position, reader.end);
	return 0;
}

int rb_log_recover(const void *region, uint64_t region_bytes, rb_record_visitor *visit,
		   void *context, struct rb_error *error)
{
	rb_clear_error(error);
	return rb_log_read(region, region_bytes, visit, context, &(struct rb_cursor){0}, error);
}
