/* SPDX-License-Identifier: BSD-3-Clause */
#include "open.h"

#include "trailer.h"

#include <stdlib.h>
#include <string.h>

#define PIECE_BYTES (UINT64_C(1) << 20)

struct replica {
	struct rb_channel *channel;
	struct rb_buffers callers_buffers;
	struct rb_trailer trailer;
	bool is_valid; /* it holds the chosen log, whole */
	struct rb_cursor end;
};

struct work {
	const struct rb_opening *opening;
	struct replica
		replicas[RB_MAX_TARGETS]; /* once they are read, from the worst to the best */
	unsigned count;
	uint64_t region_bytes;
	struct rb_buffers piece; /* attached to every channel */
	uint8_t *image, *spare;	 /* of the best replica, and of the one that is being read */
	uint32_t id;
};

static int fetch_image(const struct work *work, struct rb_channel *channel, uint8_t *image)
{
	for (uint64_t at = 0; at < work->region_bytes; at += work->piece.bytes) {
		uint64_t bytes = RB_MIN(work->piece.bytes, work->region_bytes - at);

		if (rb_channel_start_fetch(channel, 0, at, bytes) || rb_channel_settle(channel))
			return -1;
		memcpy(image + at, work->piece.base, bytes);
	}
	return 0;
}

static int store_image(const struct work *work, struct rb_channel *channel, struct rb_range range)
{
	for (uint64_t done = 0; done < range.bytes; done += work->piece.bytes) {
		uint64_t bytes = RB_MIN(work->piece.bytes, range.bytes - done);

		memcpy(work->piece.base, work->image + range.offset + done, bytes);
		if (rb_channel_start_store(channel, 0, range.offset + done, bytes) ||
		    rb_channel_settle(channel))
			return -1;
	}
	return 0;
}

static int read_trailer(const struct work *work, struct replica *replica)
{
	const struct rb_client_config *config = work->opening->config;
	struct rb_channel *channel = replica->channel;

	if (rb_channel_size_bytes(channel) != work->region_bytes)
		return RB_FAIL(
			work->opening->error, EINVAL,
			"a log can be opened only on ranges of one size; give the server on %s "
			"the same size as the others",
			channel->endpoint.address);
	if (rb_trailer_prepare(channel, config) || rb_method_require(channel, config, RB_READ) ||
	    rb_channel_attach(channel, work->piece) ||
	    rb_trailer_read(channel, 0, &replica->trailer))
		return -1;
	if (replica->trailer.label.format > RB_LOG_FORMAT)
		return rb_log_fail_format(replica->trailer.label.format, work->opening->error);
	return 0;
}

static bool bears(const struct replica *replica, uint32_t id)
{
	return replica->trailer.label.format && replica->trailer.label.id == id;
}

static unsigned count_bearers(const struct work *work, uint32_t id)
{
	unsigned count = 0;

	for (unsigned i = 0; i < work->count; i++)
		count += bears(&work->replicas[i], id);
	return count;
}

/*
 * A target that was away while a new log was started still has the one before. Takes the id that
 * most replicas bear, unless another could have had a quorum too. Returns 0 if there is no label.
 */
static int choose_log(struct work *work)
{
	const struct rb_opening *opening = work->opening;
	unsigned absent = opening->targets - opening->present, most = 0;

	for (unsigned i = 0; i < work->count; i++) {
		uint32_t id = work->replicas[i].trailer.label.id;

		if (count_bearers(work, id) > most) {
			most = count_bearers(work, id);
			work->id = id;
		}
	}
	for (unsigned i = 0; i < work->count; i++) {
		const struct rb_label *label = &work->replicas[i].trailer.label;

		if (!label->format)
			continue;
		if (label->id != work->id &&
		    count_bearers(work, label->id) + absent >= opening->quorum)
			return RB_FAIL(
				opening->error, EEXIST,
				"the targets hold different logs, and either could be the "
				"newer; bring all targets up, or name only those of one log");
		if (label->id == work->id && label->commit != opening->config->commit)
			return RB_FAIL(opening->error, EINVAL,
				       "the log was written with another way to commit; open it "
				       "with commit=%s",
				       label->commit == RB_COMMIT_TAIL	     ? "tail"
				       : label->commit == RB_COMMIT_ROTATING ? "rotating"
									     : "checksum");
	}
	if (!most && absent)
		return RB_FAIL(opening->error, ENOENT,
			       "no target that answers holds a log, but a missing one might; bring "
			       "all targets up, or start a new log");
	return most != 0;
}

/* A later epoch wins over more records: those were never acknowledged, and have been replaced. */
static bool is_better(const struct replica *one, const struct replica *other)
{
	if (!one->is_valid || !other->is_valid)
		return one->is_valid;
	if (one->end.epoch != other->end.epoch)
		return one->end.epoch > other->end.epoch;
	return one->end.number > other->end.number;
}

static int compare(const void *one, const void *other)
{
	return is_better(one, other) - is_better(other, one);
}

/* Returns how many are valid. */
static int read_replicas(struct work *work)
{
	const struct replica *best = NULL;
	int valid = 0;

	for (struct replica *each = work->replicas; each < work->replicas + work->count; each++) {
		struct rb_error damage = {0};

		if (!bears(each, work->id) || each->trailer.label.is_copying)
			continue;
		if (fetch_image(work, each->channel, work->spare))
			return -1;
		each->end = (struct rb_cursor){.id = work->id, .epoch = each->trailer.epoch};
		each->is_valid = !rb_log_read(work->spare, work->region_bytes, NULL, NULL,
					      &each->end, &damage);
		valid += each->is_valid;
		if (!best || is_better(each, best)) {
			uint8_t *image = work->spare;

			work->spare = work->image;
			work->image = image;
			best = each;
		}
	}
	qsort(work->replicas, work->count, sizeof(*work->replicas), compare);
	return valid;
}

/* At most targets - quorum valid replicas lack an acknowledged record, so one more has them all. */
static int check_witnesses(const struct rb_opening *opening, unsigned valid)
{
	unsigned needed = opening->targets - opening->quorum + 1;

	if (valid < needed && opening->present < opening->targets)
		return RB_FAIL(
			opening->error, EAGAIN,
			"%u of %u targets answer with a whole log, and with a quorum of %u it "
			"takes %u to be sure of every record; bring another target up",
			valid, opening->targets, opening->quorum, needed);
	if (!valid)
		return RB_FAIL(opening->error, EBADMSG,
			       "the log is damaged on every target; check that they make writes "
			       "durable, with rpmabench verify");
	return 0;
}

/*
 * Takes an epoch that no other opening has used or will. A quorum knows it before any replica bears
 * it, so the next opening meets it even if this one is cut short.
 */
static int promise(const struct work *work, uint64_t *epoch)
{
	*epoch = 1;
	for (unsigned i = 0; i < work->count; i++)
		if (bears(&work->replicas[i], work->id))
			*epoch = RB_MAX(*epoch, work->replicas[i].trailer.promise + 1);
	for (const struct replica *each = work->replicas; each < work->replicas + work->count;
	     each++) {
		struct rb_label label = each->trailer.label;

		if (rb_trailer_store(each->channel, RB_PROMISE_AT, *epoch))
			return -1;
		if (!bears(each, work->id) || label.format == RB_LOG_FORMAT)
			continue;
		label.format = RB_LOG_FORMAT;
		if (rb_trailer_store(each->channel, RB_EPOCH_AT, 0) ||
		    rb_trailer_store(each->channel, RB_LABEL_AT, rb_label_encode(label)))
			return -1;
	}
	return 0;
}

/*
 * With no tail, a whole record beyond a torn one would come back to life once a new record took the
 * torn one's place. The last writer got at most to the end of the next segment, so that much is
 * erased.
 */
static void list_stale(const struct work *work, uint64_t position, struct rb_range stale[2])
{
	uint64_t segment_bytes = rb_log_segment_bytes(work->region_bytes);
	uint64_t lap_bytes = RB_LOG_SEGMENTS * segment_bytes;
	uint64_t next = RB_MAX(rb_round_up(position, segment_bytes), segment_bytes);

	if (work->opening->config->commit != RB_COMMIT_CHECKSUM)
		return;
	stale[0] = (struct rb_range){position % lap_bytes, next - position};
	stale[1] = (struct rb_range){next % lap_bytes, segment_bytes};
}

/* What was read may still be in the target's cache, if its client died before a flush. */
static int keep_replica(const struct work *work, struct rb_channel *channel,
			const struct rb_range stale[2], uint64_t epoch)
{
	if (store_image(work, channel, stale[0]) || store_image(work, channel, stale[1]) ||
	    rb_channel_persist_range(channel, (struct rb_range){0, work->region_bytes}))
		return -1;
	return rb_trailer_store(channel, RB_EPOCH_AT, epoch);
}

static int replace_replica(const struct work *work, struct rb_channel *channel,
			   struct rb_cursor end)
{
	struct rb_range records = {0, RB_LOG_SEGMENTS * rb_log_segment_bytes(work->region_bytes)};
	uint64_t copying = rb_trailer_label(work->opening->config, work->id, true);

	if (rb_trailer_store(channel, RB_LABEL_AT, copying) || store_image(work, channel, records))
		return -1;
	return rb_trailer_fill(channel, end.epoch, end.position);
}

/* The worst come first, so that a replica is taken out of use only when all worse ones are whole.
 */
static int bring_into_agreement(const struct work *work, struct rb_cursor *end)
{
	const struct replica *best = &work->replicas[work->count - 1];
	uint64_t label = rb_trailer_label(work->opening->config, work->id, false);
	struct rb_range stale[2] = {{0}};

	*end = best->end;
	if (promise(work, &end->epoch))
		return -1;
	list_stale(work, end->position, stale);
	for (int i = 0; i < 2; i++)
		memset(work->image + stale[i].offset, 0, stale[i].bytes);
	for (const struct replica *each = work->replicas; each <= best; each++) {
		struct rb_channel *channel = each->channel;

		if (is_better(best, each) ? replace_replica(work, channel, *end)
					  : keep_replica(work, channel, stale, end->epoch))
			return -1;
		if (rb_trailer_store(channel, RB_LABEL_AT, label))
			return -1;
	}
	return 0;
}

static int open_replicas(struct work *work, struct rb_cursor *end)
{
	const struct rb_opening *opening = work->opening;

	work->piece.bytes = RB_MIN(PIECE_BYTES, work->region_bytes);
	work->piece.base = rb_allocate_aligned(work->piece.bytes, opening->error);
	work->image = rb_allocate(work->region_bytes, opening->error);
	work->spare = rb_allocate(work->region_bytes, opening->error);
	if (opening->error->code)
		return -1;
	for (unsigned i = 0; i < work->count; i++)
		if (read_trailer(work, &work->replicas[i]))
			return -1;
	int found = choose_log(work);

	if (found <= 0)
		return found;
	int valid = read_replicas(work);

	if (valid < 0 || check_witnesses(opening, (unsigned)valid) ||
	    bring_into_agreement(work, end))
		return -1;
	/* Only now: a record that has been shown must not be missing at the next opening. */
	if (opening->visit && rb_log_read(work->image, work->region_bytes, opening->visit,
					  opening->context, &(struct rb_cursor){0}, opening->error))
		return -1;
	return 1;
}

int rb_log_open(const struct rb_opening *opening, struct rb_cursor *end)
{
	struct work work = {.opening = opening,
			    .count = opening->present,
			    .region_bytes = rb_channel_size_bytes(*opening->channels)};

	for (unsigned i = 0; i < work.count; i++)
		work.replicas[i] =
			(struct replica){.channel = opening->channels[i],
					 .callers_buffers = opening->channels[i]->buffers};
	int result = open_replicas(&work, end);

	for (unsigned i = 0; i < work.count; i++) {
		struct rb_channel *channel = work.replicas[i].channel;

		if (!channel->error.code)
			rb_channel_attach(channel, work.replicas[i].callers_buffers);
		if (channel->error.code)
			result = RB_FAIL(opening->error, channel->error.code, "%s",
					 channel->error.text);
	}
	free(work.piece.base);
	free(work.image);
	free(work.spare);
	return result;
}
