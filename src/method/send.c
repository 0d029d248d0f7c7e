/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Send: the data travels in the request. The target's CPU copies it into place, past its cache, and
 * answers. See docs/protocol.md for the message.
 */
#include "../wire/bytes.h"
#include "method.h"

#define CARRIES_DATA (UINT64_C(1) << 63) /* in place of a request's count */

enum { PART_BYTES = 8192, WRITE_HEAD_BYTES = 16 };

static RB_FLAT int stage_write(struct rb_channel *channel, const void *data, uint64_t offset,
			       uint64_t bytes)
{
	uint8_t *out = rb_channel_carry(channel, (struct rb_range){offset, bytes},
					WRITE_HEAD_BYTES + bytes);

	if (!out)
		return -1;
	rb_put(out, offset, 8);
	rb_put(out + 8, bytes, 8);
	memcpy(out + WRITE_HEAD_BYTES, data, bytes);
	return 0;
}

/* A range that is dirty with no data is named by an ordinary request. */
static inline int stage_request(struct rb_channel *channel, const struct rb_tail *tail)
{
	size_t bytes;
	uint8_t *out = rb_channel_carried(channel, &bytes);

	if (RB_UNLIKELY(!bytes))
		return rb_channel_stage_request(channel, tail);
	rb_put(out, rb_channel_next_flush(channel), 8);
	rb_put(out + 8, CARRIES_DATA | bytes, 8);
	bytes += RB_REQUEST_HEAD_BYTES;
	return rb_channel_stage_carried(channel,
					bytes + (tail ? rb_tail_encode(out + bytes, *tail) : 0));
}

static RB_FLAT int persist(struct rb_channel *channel)
{
	return stage_request(channel, NULL);
}

static RB_FLAT int commit(struct rb_channel *channel, struct rb_tail tail)
{
	return stage_request(channel, &tail);
}

static int place_writes(struct rb_responder *responder, const uint8_t *in, uint64_t left)
{
	while (left > WRITE_HEAD_BYTES) {
		uint64_t offset = rb_get(in, 8), bytes = rb_get(in + 8, 8);

		if (bytes > left - WRITE_HEAD_BYTES ||
		    !rb_range_fits(offset, bytes, responder->plan.region->size_bytes))
			break;
		if (rb_responder_place(responder, offset, in + WRITE_HEAD_BYTES, bytes))
			return -1;
		in += WRITE_HEAD_BYTES + bytes;
		left -= WRITE_HEAD_BYTES + bytes;
	}
	return left ? rb_malformed(&responder->error, "write") : 0;
}

/* Out of line, so that a request with data does not pay for its registers. */
static RB_OUT_OF_LINE int read_without_data(struct rb_responder *responder,
					    const struct rb_completion *completion,
					    struct rb_request *request, struct rb_tail *tail)
{
	return rb_responder_read(responder, completion, request, tail);
}

static RB_FLAT int read_request(struct rb_responder *responder,
				const struct rb_completion *completion, struct rb_request *request,
				struct rb_tail *tail)
{
	const uint8_t *in = responder->messages + completion->id;
	uint64_t count = rb_get(in + 8, 8), end = RB_REQUEST_HEAD_BYTES + (count & ~CARRIES_DATA);

	if (RB_UNLIKELY(completion->kind != RB_RECEIVED || !(count & CARRIES_DATA)))
		return read_without_data(responder, completion, request, tail);
	if (RB_UNLIKELY(completion->bytes != end)) {
		if (completion->bytes != end + RB_TAIL_BYTES || !responder->plan.takes_commits)
			return rb_malformed(&responder->error, "request");
		if (rb_tail_decode(in + end, responder->plan.region->size_bytes, tail,
				   &responder->error))
			return -1;
	}
	request->context = rb_get(in, 8);
	return place_writes(responder, in + RB_REQUEST_HEAD_BYTES, end - RB_REQUEST_HEAD_BYTES);
}

const struct rb_persistency rb_send = {
	.name = "SEND",
	.takes_requests = true,
	.part_bytes = PART_BYTES,
	.stage_write = stage_write,
	.read_request = read_request,
	.check_server = rb_check_takes_commits,
	.persist = persist,
	.commit = commit,
};
