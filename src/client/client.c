/* SPDX-License-Identifier: BSD-3-Clause */
/* The public calls for I/O. */
#include "client.h"

#include "../channel/alone.h"

int rb_client_queue(struct rb_client *client, enum rb_io io, void *buffer, uint64_t offset,
		    uint64_t bytes, void *context)
{
	return client->kind->queue(client, io, buffer, offset, bytes, context);
}

int rb_client_append(struct rb_client *client, void *record, uint64_t bytes, void *context)
{
	if (client->config.commit == RB_NO_LOG)
		return rb_stamp_refuse(&client->stamp, bytes, client->error);
	return client->kind->queue(client, RB_WRITE, record, 0, bytes, context);
}

int rb_client_execute(struct rb_client *client, enum rb_io io, void *buffer, uint64_t offset,
		      uint64_t bytes)
{
	struct rb_channel *channel = &client->channel;
	uint64_t local = rb_local_of(channel->buffers, buffer);

	if (RB_UNLIKELY(io >= RB_SYNC || bytes > RB_MAX_IO_BYTES ||
			!rb_range_fits(offset, bytes, client->alone_limit_bytes[io]) ||
			!rb_range_fits(local, bytes, channel->buffers.bytes) ||
			!rb_channel_is_quiet(channel)))
		return client->kind->execute(client, io, buffer, offset, bytes);
	if (io == RB_READ)
		return rb_channel_read_alone(channel, local, offset, bytes);
	rb_channel_number_flush(channel);
	return rb_channel_write_alone(channel, local, offset, bytes);
}

/* Out of line, so that a caller who inlines the channel's path does not get these too. */
static RB_OUT_OF_LINE RB_FLAT int submit_to_group(struct rb_group *group)
{
	return rb_group_submit(group);
}

static RB_OUT_OF_LINE RB_FLAT int reap_from_group(struct rb_group *group, void **contexts,
						  unsigned min, unsigned max)
{
	return rb_group_reap(group, contexts, min, max);
}

int rb_client_submit(struct rb_client *client)
{
	if (RB_UNLIKELY(client->group))
		return submit_to_group(client->group);
	return rb_channel_submit(&client->channel);
}

int rb_client_reap(struct rb_client *client, void **contexts, unsigned min, unsigned max)
{
	if (RB_UNLIKELY(client->group))
		return reap_from_group(client->group, contexts, min, max);
	return rb_channel_reap(&client->channel, contexts, min, max);
}

int rb_client_await(struct rb_client *client, uint64_t timeout_ns)
{
	return client->group ? rb_group_await(client->group, timeout_ns)
			     : rb_channel_await(&client->channel, timeout_ns);
}

int rb_client_abandon(struct rb_client *client, void **contexts, unsigned max)
{
	return client->group ? rb_group_abandon(client->group, contexts, max)
			     : rb_channel_abandon(&client->channel, contexts, max);
}

int rb_client_catch_up(struct rb_client *client)
{
	if (client->group)
		return rb_group_catch_up(client->group);
	return client->error->code ? -1 : 0;
}
