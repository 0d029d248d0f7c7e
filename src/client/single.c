/* SPDX-License-Identifier: BSD-3-Clause */
/* A client of one target, with plain writes or with a log. */
#include "../channel/alone.h"
#include "../log/open.h"
#include "client.h"

static int require(struct rb_client *client, enum rb_io io)
{
	const struct rb_client_config *config = &client->config;

	if (rb_method_require(&client->channel, config, io))
		return -1;
	if (io == RB_WRITE && config->commit != RB_NO_LOG)
		return 0;
	client->limit_bytes[io] = client->size_bytes;
	if (io == RB_READ || rb_method_writes_by_nic(config))
		client->alone_limit_bytes[io] = client->size_bytes;
	return 0;
}

static int attach(struct rb_client *client, struct rb_buffers buffers)
{
	return rb_channel_attach(&client->channel, buffers);
}

static inline int check_depth(struct rb_client *client)
{
	const struct rb_channel *channel = &client->channel;

	if (RB_UNLIKELY(channel->error.code || channel->in_flight == client->config.depth))
		return rb_client_fail_depth(client);
	return 0;
}

static RB_FLAT int queue_plain(struct rb_client *client, enum rb_io io, void *buffer,
			       uint64_t offset, uint64_t bytes, void *context)
{
	struct rb_channel *channel = &client->channel;
	uint64_t local = rb_local_of(channel->buffers, buffer);

	if (check_depth(client))
		return -1;
	if (RB_UNLIKELY(io >= RB_SYNC))
		return io == RB_SYNC ? rb_channel_sync(channel, context)
				     : rb_client_fail_io(client, io);
	if (rb_client_check_range(client, io, offset, bytes) ||
	    rb_client_check_buffer(client, channel->buffers, buffer, bytes))
		return -1;
	if (io == RB_READ)
		return rb_channel_read(channel, local, offset, bytes, context);
	return rb_channel_write(channel, local, offset, bytes, context);
}

static inline int submit_and_reap(struct rb_channel *channel)
{
	void *context;

	return rb_channel_submit(channel) || rb_channel_reap(channel, &context, 1, 1) < 0 ? -1 : 0;
}

static RB_OUT_OF_LINE RB_FLAT int execute_plain(struct rb_client *client, enum rb_io io,
						void *buffer, uint64_t offset, uint64_t bytes)
{
	if (client->channel.in_flight)
		return rb_client_fail_not_alone(client);
	if (queue_plain(client, io, buffer, offset, bytes, NULL))
		return -1;
	return submit_and_reap(&client->channel);
}

const struct rb_client_kind rb_plain_client = {
	.require = require,
	.attach = attach,
	.queue = queue_plain,
	.execute = execute_plain,
};

static int start_log(struct rb_client *client, uint32_t id)
{
	return rb_log_start(&client->log, &client->channel, &client->config, id);
}

static int open_log(struct rb_client *client, rb_record_visitor *visit, void *context,
		    struct rb_cursor *end)
{
	struct rb_opening opening = {
		.config = &client->config,
		.channels = {&client->channel},
		.present = 1,
		.targets = 1,
		.quorum = 1,
		.visit = visit,
		.context = context,
		.error = client->error,
	};
	int found = rb_log_open(&opening, end);

	if (found > 0)
		rb_log_resume(&client->log, &client->channel, &client->config, end->position);
	return found;
}

static RB_FLAT int queue_on_log(struct rb_client *client, enum rb_io io, void *buffer,
				uint64_t offset, uint64_t bytes, void *context)
{
	const struct rb_channel *channel = &client->channel;

	if (RB_UNLIKELY(io != RB_WRITE))
		return queue_plain(client, io, buffer, offset, bytes, context);
	if (check_depth(client) || rb_client_stamp(client, channel->buffers, buffer, bytes))
		return -1;
	return rb_log_append(&client->log, rb_local_of(channel->buffers, buffer), bytes, context);
}

static RB_OUT_OF_LINE RB_FLAT int append_in_steps(struct rb_client *client, uint64_t local,
						  uint64_t bytes)
{
	return rb_log_append(&client->log, local, bytes, NULL) ? -1
							       : submit_and_reap(&client->channel);
}

static RB_FLAT int execute_on_log(struct rb_client *client, enum rb_io io, void *buffer,
				  uint64_t offset, uint64_t bytes)
{
	struct rb_channel *channel = &client->channel;
	uint64_t local = rb_local_of(channel->buffers, buffer);

	if (RB_UNLIKELY(io != RB_WRITE))
		return execute_plain(client, io, buffer, offset, bytes);
	if (RB_UNLIKELY(channel->error.code || channel->in_flight))
		return rb_client_fail_not_alone(client);
	if (rb_client_stamp(client, channel->buffers, buffer, bytes))
		return -1;
	if (rb_log_goes_alone(&client->log, bytes) && rb_channel_is_quiet(channel))
		return rb_log_append_alone(&client->log, local, bytes);
	return append_in_steps(client, local, bytes);
}

const struct rb_client_kind rb_log_client = {
	.require = require,
	.attach = attach,
	.start_log = start_log,
	.open_log = open_log,
	.queue = queue_on_log,
	.execute = execute_on_log,
};
