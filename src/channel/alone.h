/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One I/O with nothing else under way, as latency is measured. Its work is done before the call
 * returns, so it leaves no trace in the send queue's counters or the lanes.
 */
#ifndef RB_ALONE_H
#define RB_ALONE_H

#include "channel.h"

/* Then the next completion can only be that of the next work. */
static inline bool rb_channel_is_quiet(struct rb_channel *channel)
{
	if (!RB_UNLIKELY(channel->error.code || channel->is_stirred))
		return true;
	channel->is_stirred =
		channel->send_done != channel->send_taken || !rb_channel_is_idle(channel);
	return !channel->error.code && !channel->is_stirred;
}

/* The slow side of rb_channel_finish_alone(). */
int rb_channel_await_alone(struct rb_channel *channel, int count);

static inline bool rb_channel_alone_is_done(const struct rb_channel *channel, int count)
{
	const struct rb_completion *completion = channel->completions;

	return count == 1 && completion->id == RB_ALONE_ID && !completion->failure;
}

/* Waits for the work that was posted with RB_ALONE_ID, after a first poll that gave count. */
static inline int rb_channel_finish_alone(struct rb_channel *channel, int count)
{
	if (RB_UNLIKELY(!rb_channel_alone_is_done(channel, count)))
		return rb_channel_await_alone(channel, count);
	return 0;
}

/* Gives a lone flush a number. It completes before the call returns, or the channel fails. */
static inline void rb_channel_number_flush(struct rb_channel *channel)
{
	channel->flushes_done = ++channel->flushes_sent;
}

static inline int rb_channel_read_alone(struct rb_channel *channel, uint64_t local, uint64_t offset,
					uint64_t bytes)
{
	struct rb_link *link = channel->link;

	return rb_channel_finish_alone(channel,
				       link->transport->read_alone(link, local, offset, bytes));
}

/* A write and the NIC's flush, which the caller numbers. */
static inline int rb_channel_write_alone(struct rb_channel *channel, uint64_t local,
					 uint64_t offset, uint64_t bytes)
{
	struct rb_link *link = channel->link;
	uint64_t flush_start = rb_channel_flush_start(channel, offset);
	int count = link->transport->write_alone(link, local, offset, bytes, flush_start);

	return rb_channel_finish_alone(channel, count);
}

/* Work that ends in a flush, whose id is RB_ALONE_ID. */
static inline int rb_channel_post_alone(struct rb_channel *channel, const struct rb_work *work,
					unsigned count)
{
	struct rb_link *link = channel->link;
	int polled = link->post(link, work, count) ? -1 : link->poll(link, channel->completions);

	rb_channel_number_flush(channel);
	return rb_channel_finish_alone(channel, polled);
}

static inline bool rb_channel_can_commit_alone(const struct rb_channel *channel)
{
	return channel->link->transport->commit_alone && !channel->link->fence &&
	       !channel->plan.flush_reads_elsewhere && !channel->server.has_eadr;
}

/* The transport's short cut for a write, a flush, a fenced tail and a flush. */
static inline int rb_channel_commit_alone(struct rb_channel *channel, uint64_t local,
					  struct rb_range record, struct rb_tail tail)
{
	struct rb_link *link = channel->link;
	uint64_t word = rb_channel_keep_word(channel, tail.value);

	rb_channel_number_flush(channel);
	return rb_channel_finish_alone(
		channel, link->transport->commit_alone(link, local, record, word, tail.offset));
}

#endif
