/* SPDX-License-Identifier: BSD-3-Clause */
#include "trailer.h"

#include "../wire/bytes.h"

static uint64_t start_of(const struct rb_channel *channel)
{
	return rb_trailer_offset(rb_channel_size_bytes(channel));
}

int rb_trailer_prepare(struct rb_channel *channel, const struct rb_client_config *config)
{
	if (channel->server.region.address % RB_WORD_BYTES ||
	    !rb_log_segment_bytes(rb_channel_size_bytes(channel)))
		return RB_FAIL(
			&channel->error, EINVAL,
			"the range on %s port %u cannot hold a log; give the server an offset "
			"that is a multiple of 8, and a size of 6 KiB or more",
			channel->endpoint.address, channel->endpoint.port);
	rb_channel_persist_by(channel, rb_method_of(config->endpoint.method)->persist, NULL);
	return rb_method_require(channel, config, RB_WRITE) ? -1 : rb_channel_settle(channel);
}

int rb_trailer_read(struct rb_channel *channel, uint64_t local, struct rb_trailer *trailer)
{
	const uint8_t *head = (const uint8_t *)channel->buffers.base + local;

	if (rb_channel_start_fetch(channel, local, start_of(channel), RB_TRAILER_HEAD_BYTES) ||
	    rb_channel_settle(channel))
		return -1;
	*trailer = (struct rb_trailer){.label = rb_label_decode(rb_get(head, RB_WORD_BYTES))};
	if (trailer->label.format > RB_FIRST_LOG_FORMAT) {
		trailer->epoch = rb_get(head + RB_EPOCH_AT, RB_WORD_BYTES);
		trailer->promise = rb_get(head + RB_PROMISE_AT, RB_WORD_BYTES);
	}
	return 0;
}

int rb_trailer_store(struct rb_channel *channel, unsigned at, uint64_t value)
{
	return rb_channel_store_words(channel, start_of(channel) + at, 1, 0, value);
}

int rb_trailer_fill(struct rb_channel *channel, uint64_t epoch, uint64_t tail)
{
	uint64_t tails = rb_tail_offset(rb_channel_size_bytes(channel), RB_TAIL_SLOTS - 1);

	if (rb_channel_store_words(channel, start_of(channel) + RB_EPOCH_AT, 2,
				   RB_PROMISE_AT - RB_EPOCH_AT, epoch))
		return -1;
	return rb_channel_store_words(channel, tails, RB_TAIL_SLOTS, RB_TAIL_STRIDE, tail);
}

uint64_t rb_trailer_label(const struct rb_client_config *config, uint32_t id, bool is_copying)
{
	return rb_label_encode((struct rb_label){RB_LOG_FORMAT, config->commit, id,
						 config->is_benchmark, is_copying});
}
