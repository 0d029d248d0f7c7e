/* SPDX-License-Identifier: BSD-3-Clause */
#include "trailer.h"

#include "../wire/bytes.h"

#include <string.h>

#define QUORUM_SHIFT 32

struct rb_trailer rb_trailer_of(const struct rb_client_config *config, uint32_t id, uint64_t epoch)
{
	unsigned targets = 1;

	for (const char *at = config->endpoint.address; (at = strchr(at, ',')); at++)
		targets++;
	return (struct rb_trailer){
		.label = {RB_LOG_FORMAT, config->commit, id, config->is_benchmark, false},
		.epoch = epoch,
		.promise = epoch,
		.shape = {targets, config->quorum ? config->quorum : targets},
	};
}

static uint64_t start_of(const struct rb_channel *channel)
{
	return rb_trailer_offset(rb_channel_size_bytes(channel));
}

int rb_trailer_prepare(struct rb_channel *channel, const struct rb_client_config *config)
{
	if (rb_channel_server(channel)->region.address % RB_WORD_BYTES ||
	    !rb_log_segment_bytes(rb_channel_size_bytes(channel)))
		return RB_FAIL(
			rb_channel_error(channel), EINVAL,
			"the range on %s port %u cannot hold a log; give the server an offset "
			"that is a multiple of 8, and a size of 6 KiB or more",
			rb_channel_endpoint(channel)->address, rb_channel_endpoint(channel)->port);
	rb_channel_persist_by(channel, rb_method_of(config->endpoint.method)->persist, NULL);
	return rb_method_require(channel, config, RB_WRITE) ? -1 : rb_channel_settle(channel);
}

int rb_trailer_read(struct rb_channel *channel, uint64_t local, struct rb_trailer *trailer)
{
	const uint8_t *head = (const uint8_t *)rb_channel_buffers(channel).base + local;

	if (rb_channel_start_fetch(channel, local, start_of(channel), RB_TRAILER_HEAD_BYTES) ||
	    rb_channel_settle(channel))
		return -1;
	*trailer = (struct rb_trailer){.label = rb_label_decode(rb_get(head, RB_WORD_BYTES)),
				       .held = RB_UNKNOWN_RECORDS};
	if (trailer->label.format > RB_FIRST_LOG_FORMAT) {
		trailer->epoch = rb_get(head + RB_EPOCH_AT, RB_WORD_BYTES);
		trailer->promise = rb_get(head + RB_PROMISE_AT, RB_WORD_BYTES);
	}
	if (trailer->label.format > RB_SECOND_LOG_FORMAT) {
		uint64_t shape = rb_get(head + RB_SHAPE_AT, RB_WORD_BYTES);

		trailer->held = rb_get(head + RB_HELD_AT, RB_WORD_BYTES);
		trailer->shape = (struct rb_shape){(uint32_t)shape, shape >> QUORUM_SHIFT};
	}
	return 0;
}

int rb_trailer_store(struct rb_channel *channel, unsigned at, uint64_t value)
{
	return rb_channel_store_words(channel, start_of(channel) + at, 1, 0, value);
}

int rb_trailer_write(struct rb_channel *channel, const struct rb_trailer *trailer)
{
	uint64_t shape = (uint64_t)trailer->shape.quorum << QUORUM_SHIFT | trailer->shape.targets;

	if (rb_trailer_store(channel, RB_PROMISE_AT, trailer->promise) ||
	    rb_trailer_store(channel, RB_HELD_AT, trailer->held) ||
	    rb_trailer_store(channel, RB_EPOCH_AT, trailer->epoch) ||
	    rb_trailer_store(channel, RB_SHAPE_AT, shape))
		return -1;
	return rb_trailer_store(channel, RB_LABEL_AT, rb_label_encode(trailer->label));
}

int rb_trailer_store_tails(struct rb_channel *channel, uint64_t count, uint64_t tail)
{
	uint64_t first = rb_tail_offset(rb_channel_size_bytes(channel), count - 1);

	return rb_channel_store_words(channel, first, count, RB_TAIL_STRIDE, tail);
}
