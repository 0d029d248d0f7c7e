/* SPDX-License-Identifier: BSD-3-Clause */
/* The public calls that make a client, prepare it, and tell about it. */
#include "client.h"

#include <stdlib.h>
#include <string.h>

static int check_config(const struct rb_client_config *config, struct rb_error *error)
{
	if (!config->depth || config->depth > RB_MAX_DEPTH)
		return RB_FAIL(error, EINVAL, "iodepth is %u; set it from 1 to %d", config->depth,
			       RB_MAX_DEPTH);
	if (config->backlog > RB_MAX_BACKLOG)
		return RB_FAIL(error, EINVAL, "backlog is %u; set it to at most %d",
			       config->backlog, RB_MAX_BACKLOG);
	if (config->commit != RB_NO_LOG && config->flush != RB_FLUSH_BATCH &&
	    config->flush != RB_FLUSH_EACH)
		return RB_FAIL(error, EINVAL,
			       "an append completes only when it is durable; use flush=batch or "
			       "flush=each");
	return 0;
}

static void serve_own_channel(struct rb_client *client, const struct rb_client_config *config)
{
	client->config = *config;
	client->kind = config->commit == RB_NO_LOG ? &rb_plain_client : &rb_log_client;
	client->error = &client->channel.error;
	client->size_bytes = rb_channel_size_bytes(&client->channel);
}

static void note_link(struct rb_client *client, const struct rb_link *link)
{
	client->transport_name = link->transport->name;
	client->ack_timeout_ns = link->ack_timeout_ns;
}

static int connect_to_one(struct rb_client *client, const struct rb_client_config *config)
{
	if (rb_check_quorum(config->quorum, 1, client->error) ||
	    rb_method_connect(&client->channel, config, false))
		return -1;
	serve_own_channel(client, config);
	note_link(client, client->channel.link);
	return 0;
}

static int connect_to_several(struct rb_client *client, const struct rb_client_config *config)
{
	struct rb_channel *channels[RB_MAX_TARGETS];

	client->targets = rb_allocate(RB_MAX_TARGETS * sizeof(*client->targets), client->error);
	if (client->targets)
		client->group = rb_allocate(sizeof(*client->group), client->error);
	if (!client->group)
		return -1;
	client->error = &client->group->error;
	for (unsigned i = 0; i < RB_MAX_TARGETS; i++)
		channels[i] = &client->targets[i].channel;
	if (rb_group_connect(client->group, config, channels))
		return -1;
	client->config = *config;
	client->kind = &rb_group_client;
	client->size_bytes = client->group->size_bytes;
	note_link(client, (*client->group->connected)->channel->link);
	return 0;
}

struct rb_client *rb_client_new(const struct rb_client_config *config, struct rb_error *error)
{
	bool has_list = config->endpoint.address && strchr(config->endpoint.address, ',');

	rb_clear_error(error);
	struct rb_client *client =
		check_config(config, error) ? NULL : rb_allocate(sizeof(*client), error);

	if (!client)
		return NULL;
	client->error = &client->channel.error;
	if (has_list ? connect_to_several(client, config) : connect_to_one(client, config)) {
		*error = *client->error;
		rb_client_delete(client);
		return NULL;
	}
	return client;
}

void rb_client_delete(struct rb_client *client)
{
	if (!client)
		return;
	if (client->group) {
		rb_group_drain(client->group);
		rb_group_close(client->group);
	}
	rb_channel_close(&client->channel);
	free(client->group);
	free(client->targets);
	free(client);
}

int rb_client_require(struct rb_client *client, enum rb_io io)
{
	if (client->error->code)
		return -1;
	if (io > RB_SYNC)
		return rb_client_fail_io(client, io);
	return io == RB_SYNC ? 0 : client->kind->require(client, io);
}

int rb_client_attach(struct rb_client *client, void *buffers, size_t bytes)
{
	if (client->error->code)
		return -1;
	return client->kind->attach(client, (struct rb_buffers){buffers, bytes});
}

static int check_can_log(struct rb_client *client)
{
	unsigned in_flight =
		client->group ? rb_group_in_flight(client->group) : client->channel.in_flight;

	if (client->error->code || client->config.commit == RB_NO_LOG || in_flight)
		return RB_FAIL(client->error, EINVAL,
			       "a log needs a client with a way to commit and no I/O in flight");
	return 0;
}

static void take_appends(struct rb_client *client, uint32_t id, uint64_t records)
{
	uint64_t largest_bytes = RB_MIN(rb_log_segment_bytes(client->size_bytes), RB_MAX_IO_BYTES);

	client->stamp = (struct rb_stamp){client->config.commit, id, records, largest_bytes};
}

int rb_client_start_log(struct rb_client *client)
{
	uint32_t id;

	if (check_can_log(client) || rb_new_log_id(&id, client->error) ||
	    client->kind->start_log(client, id))
		return -1;
	take_appends(client, id, 0);
	return 0;
}

int rb_client_open_log(struct rb_client *client, rb_record_visitor *visit, void *context)
{
	struct rb_cursor end;
	int found =
		check_can_log(client) ? -1 : client->kind->open_log(client, visit, context, &end);

	if (found <= 0)
		return found < 0 ? -1 : rb_client_start_log(client);
	take_appends(client, end.id, end.number);
	return 0;
}

uint64_t rb_client_log_records(const struct rb_client *client)
{
	return client->stamp.records;
}

const char *rb_client_transport_name(const struct rb_client *client)
{
	return client->transport_name;
}

uint64_t rb_client_ack_timeout_ns(const struct rb_client *client)
{
	return client->ack_timeout_ns;
}

uint64_t rb_client_size_bytes(const struct rb_client *client)
{
	return client->size_bytes;
}

struct rb_counters rb_client_counters(const struct rb_client *client)
{
	return client->group ? rb_group_counters(client->group)
			     : rb_channel_counters(&client->channel);
}

const struct rb_error *rb_client_error(const struct rb_client *client)
{
	return client->error;
}

unsigned rb_client_targets(const struct rb_client *client)
{
	return client->group ? client->group->count : 1;
}

unsigned rb_client_targets_lost(const struct rb_client *client)
{
	return client->group ? client->group->away : 0;
}

enum rb_target_state rb_client_target_state(const struct rb_client *client, unsigned index)
{
	if (index >= rb_client_targets(client))
		return RB_TARGET_LOST;
	return client->group ? client->group->members[index].state : RB_TARGET_LIVE;
}

struct rb_client *rb_client_target(struct rb_client *client, unsigned index)
{
	if (rb_client_target_state(client, index) != RB_TARGET_LIVE)
		return NULL;
	if (!client->group)
		return client;
	serve_own_channel(&client->targets[index], &client->config);
	note_link(&client->targets[index], client->targets[index].channel.link);
	return &client->targets[index];
}
