/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One I/O with nothing else under way, as latency is measured. Its work is done before the call
 * returns, so it leaves no trace in the send queue's counters or the lanes.
 */
#ifndef RB_ALONE_H
#define RB_ALONE_H

#include "channel.h"

/* Then the next completion can only be that of the next work. */
static inline bool rb_channel_is_quiet(const struct rb_channel *channel)
{
	return !channel->error.code && channel->send_done == channel->send_taken &&
	       rb_channel_is_idle(channel);
}

/* The rest of rb_channel_finish_alone(), after a poll that gave count completions. */
int rb_channel_await_alone(struct rb_channel *channel, int count);

static inline bool rb_channel_alone_is_done(const struct rb_channel *channel, int count)
{
	return count == 1 && !channel->completions->failure &&
	       channel->completions->id == RB_ALONE_ID;
}

/* Waits for the work that was posted with RB_ALONE_ID. */
static inline int rb_channel_finish_alone(struct rb_channel *channel)
{
	int count = channel->link->poll(channel->link, channel->completions);

	return RB_UNLIKELY(!rb_channel_alone_is_done(channel, count))
		       ? rb_channel_await_alone(channel, count)
		       : 0;
}

/* The flush completes before the call returns, or the channel fails for good. */
static inline void rb_channel_count_flush(struct rb_channel *channel)
{
	channel->flushes_done = ++channel->flushes_sent;
}

static inline int rb_channel_read_alone(struct rb_channel *channel, uint64_t local, uint64_t offset,
					uint64_t bytes)
{
	if (channel->link->transport->post_read(channel->link, local, offset, bytes))
		return -1;
	return rb_channel_finish_alone(channel);
}

/* A write and the NIC's flush. */
static inline int rb_channel_write_alone(struct rb_channel *channel, uint64_t local,
					 uint64_t offset, uint64_t bytes)
{
	rb_channel_count_flush(channel);
	if (channel->link->transport->post_flushed_write(channel->link, local, offset, bytes,
							 rb_channel_flush_start(channel, offset),
							 RB_ALONE_ID))
		return -1;
	return rb_channel_finish_alone(channel);
}

#endif
