/* SPDX-License-Identifier: BSD-3-Clause */
#include "log.h"

#include "../channel/alone.h"
#include "format.h"

static struct rb_tail next_tail(const struct rb_log *log)
{
	uint64_t slot = log->commit == RB_COMMIT_ROTATING
				? rb_channel_next_flush(log->channel) % RB_TAIL_SLOTS
				: 0;

	return (struct rb_tail){log->tail_offset - slot * RB_TAIL_STRIDE,
				log->lap_start + log->end};
}

static int commit(struct rb_channel *channel)
{
	const struct rb_log *log = channel->persist_context;

	return log->method->commit(channel, next_tail(log));
}

/* The label goes first and comes back last, so a cut leaves the old log, none, or the new one. */
static int write_trailer(const struct rb_log *log, uint32_t id)
{
	struct rb_channel *channel = log->channel;
	uint64_t label = rb_label_offset(rb_channel_size_bytes(channel));
	uint64_t tails = rb_tail_offset(rb_channel_size_bytes(channel), RB_TAIL_SLOTS - 1);

	if (rb_channel_settle(channel) || rb_channel_store_words(channel, label, 1, 0, 0) ||
	    rb_channel_store_words(channel, tails, RB_TAIL_SLOTS, RB_TAIL_STRIDE, 0))
		return -1;
	return rb_channel_store_words(channel, label, 1, 0, rb_label(log->commit, id));
}

int rb_log_start(struct rb_log *log, struct rb_channel *channel,
		 const struct rb_client_config *config, uint32_t id)
{
	uint64_t region_bytes = rb_channel_size_bytes(channel);
	uint64_t segment_bytes = rb_log_segment_bytes(region_bytes);

	if (channel->server.region.address % RB_WORD_BYTES || !segment_bytes)
		return RB_FAIL(
			&channel->error, EINVAL,
			"the range on %s port %u cannot hold a log; give the server an offset "
			"that is a multiple of 8, and a size of 6 KiB or more",
			channel->endpoint.address, channel->endpoint.port);
	*log = (struct rb_log){
		.channel = channel,
		.method = rb_method_of(config->endpoint.method),
		.commit = config->commit,
		.segment_bytes = segment_bytes,
		.segment_end = segment_bytes,
		.tail_offset = rb_tail_offset(region_bytes, 0),
	};
	rb_channel_persist_by(channel, log->method->persist, NULL);
	if (rb_method_require(channel, config, RB_WRITE) || write_trailer(log, id))
		return -1;
	log->opening_flush = rb_channel_next_flush(channel);
	if (rb_has_tail(log->commit))
		rb_channel_persist_by(channel, commit, log);
	return 0;
}

bool rb_log_has_room(const struct rb_log *log, uint64_t bytes)
{
	return log->end + bytes <= log->segment_end ||
	       rb_channel_has_flushed(log->channel, log->opening_flush);
}

/* Recovery relies on this: writes reach at most one segment past the newest durable record. */
static RB_OUT_OF_LINE int enter_next_segment(struct rb_log *log)
{
	if (rb_channel_await_flush(log->channel, log->opening_flush))
		return -1;
	log->end = log->segment_end;
	if (log->end == RB_LOG_SEGMENTS * log->segment_bytes) {
		log->lap_start += log->end;
		log->end = 0;
	}
	log->segment_end = log->end + log->segment_bytes;
	log->opening_flush = rb_channel_next_flush(log->channel);
	return 0;
}

int rb_log_append(struct rb_log *log, uint64_t local, uint64_t bytes, void *context)
{
	struct rb_channel *channel = log->channel;

	/* Later, the tail of that flush would cover this record, which is not written yet. */
	if (RB_UNLIKELY(rb_channel_dirty_is_full(channel)) && rb_channel_flush(channel))
		return -1;
	if (RB_UNLIKELY(log->end + bytes > log->segment_end) && enter_next_segment(log))
		return -1;
	log->end += bytes;
	return rb_channel_write(channel, local, log->end - bytes, bytes, context);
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
