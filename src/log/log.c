/* SPDX-License-Identifier: BSD-3-Clause */
#include "log.h"

#include "../channel/alone.h"
#include "trailer.h"

static struct rb_tail next_tail(const struct rb_log *log)
{
	uint64_t slot = log->commit == RB_COMMIT_ROTATING
				? rb_channel_next_flush(log->channel) % RB_TAIL_SLOTS
				: 0;

	return (struct rb_tail){log->tail_offset - slot * RB_TAIL_STRIDE, rb_log_position(log)};
}

static int commit(struct rb_channel *channel)
{
	const struct rb_log *log = rb_channel_persist_context(channel);
	struct rb_tail tail = next_tail(log);

	return RB_UNLIKELY(!tail.value) ? log->method->persist(channel)
					: log->method->commit(channel, tail);
}

void rb_log_resume(struct rb_log *log, struct rb_channel *channel,
		   const struct rb_client_config *config, uint64_t position)
{
	uint64_t region_bytes = rb_channel_size_bytes(channel);
	uint64_t segment_bytes = rb_log_segment_bytes(region_bytes);
	/* A position on a border is the end of the segment before, and an empty log has none. */
	uint64_t end = position ? (position - 1) % (RB_LOG_SEGMENTS * segment_bytes) + 1 : 0;

	*log = (struct rb_log){
		.channel = channel,
		.method = rb_method_of(config->endpoint.method),
		.commit = config->commit,
		.segment_bytes = segment_bytes,
		.tail_offset = rb_tail_offset(region_bytes, 0),
		.end = end,
		.segment_end = rb_round_up(end, segment_bytes),
		.lap_start = position - end,
	};
	if (rb_has_tail(log->commit))
		rb_channel_persist_by(channel, commit, log);
}

/* The label goes first and comes back last, so a cut leaves the old log, none, or the new one. */
int rb_log_start(struct rb_log *log, struct rb_channel *channel,
		 const struct rb_client_config *config, uint32_t id)
{
	struct rb_trailer trailer = rb_trailer_of(config, id, RB_FIRST_EPOCH);

	if (rb_trailer_prepare(channel, config) || rb_trailer_store(channel, RB_LABEL_AT, 0) ||
	    rb_trailer_store_tails(channel, RB_TAIL_SLOTS, 0) ||
	    rb_trailer_write(channel, &trailer))
		return -1;
	rb_log_resume(log, channel, config, 0);
	return 0;
}

uint64_t rb_log_durable_position(const struct rb_log *log, uint64_t unanswered_bytes)
{
	uint64_t segment_end = log->lap_start + log->segment_end;

	if (log->end + log->segment_bytes >= log->segment_end + unanswered_bytes)
		return rb_log_position(log) - unanswered_bytes;
	return segment_end - RB_MIN(2 * log->segment_bytes, segment_end);
}

bool rb_log_has_room(const struct rb_log *log, uint64_t bytes)
{
	return log->end + bytes <= log->segment_end ||
	       rb_channel_has_flushed(log->channel, log->opening_flush);
}

/*
 * Recovery relies on this: writes reach at most one segment past the newest durable record. The log
 * moves on only after the record's first parts, if it has several, as their flushes are commits.
 */
static RB_OUT_OF_LINE int64_t enter_next_segment(struct rb_log *log, uint64_t local, uint64_t bytes)
{
	uint64_t start = log->segment_end % (RB_LOG_SEGMENTS * log->segment_bytes);

	if (rb_channel_await_flush(log->channel, log->opening_flush))
		return -1;
	int64_t lead_bytes = rb_channel_write_lead(log->channel, local, start, bytes);

	log->lap_start += log->segment_end - start;
	log->end = start;
	log->segment_end = start + log->segment_bytes;
	log->opening_flush = rb_channel_next_flush(log->channel);
	return lead_bytes;
}

int rb_log_append(struct rb_log *log, uint64_t local, uint64_t bytes, void *context)
{
	struct rb_channel *channel = log->channel;

	/* Later, the tail of that flush would cover this record, which is not written yet. */
	if (RB_UNLIKELY(rb_channel_dirty_is_full(channel)) && rb_channel_flush(channel))
		return -1;
	int64_t lead_bytes = RB_UNLIKELY(log->end + bytes > log->segment_end)
				     ? enter_next_segment(log, local, bytes)
				     : rb_channel_write_lead(channel, local, log->end, bytes);

	if (RB_UNLIKELY(lead_bytes < 0))
		return -1;
	uint64_t rest_bytes = bytes - (uint64_t)lead_bytes;

	log->end += bytes;
	return rb_channel_write(channel, local + (uint64_t)lead_bytes, log->end - rest_bytes,
				rest_bytes, context);
}

int rb_log_append_alone(struct rb_log *log, uint64_t local, uint64_t bytes)
{
	struct rb_range record = {log->end, bytes};

	log->end += bytes;
	if (log->commit != RB_COMMIT_CHECKSUM)
		return log->method->commit_alone(log->channel, local, record, next_tail(log));
	rb_channel_number_flush(log->channel);
	return rb_channel_write_alone(log->channel, local, record.offset, bytes);
}
