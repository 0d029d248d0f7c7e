/* SPDX-License-Identifier: BSD-3-Clause */
/* The second half of an opening: it makes the replicas agree with the best. */
#include "survey.h"

#include <stdlib.h>
#include <string.h>

#define PIECE_BYTES (UINT64_C(1) << 20)

/* Makes a range durable as it is in the image, or as zeros if there is no image. */
static int store(const struct rb_survey *survey, struct rb_channel *channel, const uint8_t *image,
		 struct rb_range range)
{
	for (uint64_t done = 0; done < range.bytes; done += survey->piece.bytes) {
		uint64_t bytes = RB_MIN(survey->piece.bytes, range.bytes - done);

		if (image)
			memcpy(survey->piece.base, image + range.offset + done, bytes);
		else
			memset(survey->piece.base, 0, bytes);
		if (rb_channel_start_store(channel, 0, range.offset + done, bytes) ||
		    rb_channel_settle(channel))
			return -1;
	}
	return 0;
}

/*
 * With no tail, a whole record beyond a torn one would come back to life once a new record took the
 * torn one's place. The last writer got at most to the end of the next segment, so that much is
 * erased.
 */
static int erase_stale(const struct rb_survey *survey, struct rb_channel *channel,
		       uint64_t position)
{
	uint64_t segment_bytes = rb_log_segment_bytes(survey->region_bytes);
	uint64_t lap_bytes = RB_LOG_SEGMENTS * segment_bytes;
	uint64_t next = RB_MAX(rb_round_up(position, segment_bytes), segment_bytes);

	if (rb_has_tail(survey->opening->config->commit))
		return 0;
	if (store(survey, channel, NULL, (struct rb_range){position % lap_bytes, next - position}))
		return -1;
	return store(survey, channel, NULL, (struct rb_range){next % lap_bytes, segment_bytes});
}

/* The records that a replica lacks. They go to it a segment at a time, as from a writer. */
struct extension {
	const struct rb_survey *survey;
	const struct rb_replica *replica;
	uint64_t start, end; /* the positions of those that are not stored yet */
};

static int commit_extension(struct extension *extension)
{
	const struct rb_survey *survey = extension->survey;
	struct rb_channel *channel = extension->replica->channel;
	uint64_t lap_bytes = RB_LOG_SEGMENTS * rb_log_segment_bytes(survey->region_bytes);
	struct rb_range records = {extension->start % lap_bytes, extension->end - extension->start};

	if (rb_channel_error(channel)->code || store(survey, channel, survey->image, records))
		return -1;
	if (!rb_has_tail(survey->opening->config->commit))
		return 0;
	return rb_trailer_store_tails(channel, 1, extension->end);
}

/* A failure stays with the channel, and shows at the last commit. */
static void extend_by(void *context, const struct rb_record *record)
{
	struct extension *extension = context;
	const struct rb_survey *survey = extension->survey;
	uint64_t segment_bytes = rb_log_segment_bytes(survey->region_bytes);
	const uint8_t *header = (const uint8_t *)record->data - RB_RECORD_HEADER_BYTES;

	if (record->sequence <= extension->replica->end.number)
		return;
	if ((uint64_t)(header - survey->image) % segment_bytes == 0) {
		commit_extension(extension);
		extension->start = extension->end = rb_round_up(extension->end, segment_bytes);
	}
	extension->end += RB_RECORD_HEADER_BYTES + record->bytes;
}

/* Replicas of one epoch had one writer, so the shorter is a prefix of the longer. */
static bool can_keep(const struct rb_replica *replica, const struct rb_replica *best)
{
	if (!replica->is_whole)
		return false;
	if (replica->end.epoch != best->end.epoch)
		return replica->digest == best->digest &&
		       replica->end.position == best->end.position;
	return replica->end.number + 1 >= best->first;
}

/* The replica stays whole all the way, and so goes on answering for its records. */
static int keep_replica(const struct rb_survey *survey, const struct rb_replica *replica,
			struct rb_trailer trailer)
{
	struct rb_channel *channel = replica->channel;
	uint64_t position = replica->end.position;
	struct extension extension = {survey, replica, position, position};

	trailer.epoch = replica->end.epoch;
	/* What was read may still be in the target's cache, if its client died before a flush. */
	if (rb_channel_persist_range(channel, (struct rb_range){0, survey->region_bytes}) ||
	    rb_trailer_write(channel, &trailer) || erase_stale(survey, channel, position))
		return -1;
	if (replica->end.number == rb_survey_best(survey)->end.number)
		return 0;
	if (rb_log_read(survey->image, survey->region_bytes, extend_by, &extension,
			&(struct rb_cursor){0}, survey->opening->error))
		return -1;
	return commit_extension(&extension);
}

/* Until it is whole again, its trailer says what it held, for an opening that cannot do without. */
static int replace_replica(const struct rb_survey *survey, const struct rb_replica *replica,
			   struct rb_trailer trailer)
{
	struct rb_channel *channel = replica->channel;
	struct rb_range records = {0, RB_LOG_SEGMENTS * rb_log_segment_bytes(survey->region_bytes)};
	uint64_t position = rb_survey_best(survey)->end.position;
	struct rb_trailer copying = trailer;

	copying.label.is_copying = true;
	copying.epoch = replica->end.epoch;
	copying.held = replica->end.number;
	if (rb_trailer_bears(&replica->trailer, survey->id)
		    ? rb_trailer_write(channel, &copying)
		    : rb_trailer_store(channel, RB_LABEL_AT, 0))
		return -1;
	if (store(survey, channel, survey->image, records) ||
	    erase_stale(survey, channel, position) ||
	    rb_trailer_store_tails(channel, RB_TAIL_SLOTS, position))
		return -1;
	return rb_trailer_write(channel, &trailer);
}

static uint64_t next_epoch(const struct rb_survey *survey)
{
	uint64_t highest = 0;

	for (unsigned i = 0; i < survey->count; i++)
		if (rb_trailer_bears(&survey->replicas[i].trailer, survey->id))
			highest = RB_MAX(highest, survey->replicas[i].trailer.promise);
	return highest + 1;
}

/*
 * First every replica gets the best one's records, and the new epoch as its promise. Only then does
 * any bear that epoch, so a quorum has the records of each epoch that is ever borne, and knows it.
 */
static int bring_into_agreement(const struct rb_survey *survey, struct rb_cursor *end)
{
	const struct rb_replica *best = rb_survey_best(survey);
	struct rb_trailer ours =
		rb_trailer_of(survey->opening->config, survey->id, next_epoch(survey));
	struct rb_trailer as_best;

	ours.held = best->end.number;
	as_best = ours;
	as_best.epoch = best->end.epoch;
	if (best->trailer.shape.targets)
		as_best.shape = best->trailer.shape;
	/* The worst come first, so that none is taken out of use before all worse ones are whole.
	 */
	for (const struct rb_replica *each = survey->replicas; each <= best; each++)
		if (can_keep(each, best) ? keep_replica(survey, each, as_best)
					 : replace_replica(survey, each, as_best))
			return -1;
	for (const struct rb_replica *each = survey->replicas; each <= best; each++)
		if (rb_trailer_write(each->channel, &ours))
			return -1;
	*end = best->end;
	end->epoch = ours.epoch;
	return 0;
}

static int open_replicas(struct rb_survey *survey, struct rb_cursor *end)
{
	const struct rb_opening *opening = survey->opening;

	survey->piece.bytes = RB_MIN(PIECE_BYTES, survey->region_bytes);
	survey->piece.base = rb_allocate_aligned(survey->piece.bytes, opening->error);
	survey->image = rb_allocate(survey->region_bytes, opening->error);
	survey->spare = rb_allocate(survey->region_bytes, opening->error);
	int found = opening->error->code ? -1 : rb_survey_take(survey);

	if (found <= 0)
		return found;
	if (bring_into_agreement(survey, end))
		return -1;
	/* Only now: a record that has been shown must not be missing at the next opening. */
	if (opening->visit && rb_log_read(survey->image, survey->region_bytes, opening->visit,
					  opening->context, &(struct rb_cursor){0}, opening->error))
		return -1;
	return 1;
}

int rb_log_open(const struct rb_opening *opening, struct rb_cursor *end)
{
	struct rb_survey survey = {.opening = opening,
				   .count = opening->present,
				   .region_bytes = rb_channel_size_bytes(*opening->channels)};
	struct rb_buffers callers[RB_MAX_TARGETS] = {{0}};

	for (unsigned i = 0; i < opening->present; i++) {
		survey.replicas[i] =
			(struct rb_replica){.channel = opening->channels[i], .index = i};
		callers[i] = rb_channel_buffers(opening->channels[i]);
	}
	int result = open_replicas(&survey, end);

	for (unsigned i = 0; i < opening->present; i++) {
		struct rb_channel *channel = opening->channels[i];
		const struct rb_error *failure = rb_channel_error(channel);

		if (!failure->code && rb_channel_attach(channel, callers[i]) == 0)
			continue;
		result = RB_FAIL(opening->error, failure->code, "%s", failure->text);
		/* A read that timed out could still land in the piece. */
		rb_channel_close(channel);
	}
	free(survey.piece.base);
	free(survey.image);
	free(survey.spare);
	return result;
}
