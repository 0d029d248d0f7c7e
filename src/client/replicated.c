/* SPDX-License-Identifier: BSD-3-Clause */
/* A client of several targets, with plain writes or with a log. */
#include "client.h"

static int require(struct rb_client *client, enum rb_io io)
{
	if (io == RB_READ)
		return RB_FAIL(client->error, ENOTSUP,
			       "a job with several targets only writes; to read or verify, give "
			       "serverip one address");
	if (rb_group_require_writes(client->group))
		return -1;
	client->limit_bytes[io] = client->size_bytes;
	return 0;
}

static int attach(struct rb_client *client, struct rb_buffers buffers)
{
	return rb_group_catch_up(client->group) ? -1 : rb_group_attach(client->group, buffers);
}

static int start_log(struct rb_client *client, uint32_t id)
{
	return rb_group_catch_up(client->group) ? -1 : rb_group_start_log(client->group, id);
}

static int open_log(struct rb_client *client, rb_record_visitor *visit, void *context,
		    struct rb_cursor *end)
{
	return rb_group_catch_up(client->group)
		       ? -1
		       : rb_group_open_log(client->group, visit, context, end);
}

static inline int check_and_queue(struct rb_client *client, enum rb_io io, void *buffer,
				  uint64_t offset, uint64_t bytes, void *context)
{
	struct rb_group *group = client->group;
	uint64_t local = rb_local_of(group->buffers, buffer);

	if (RB_UNLIKELY(io >= RB_SYNC)) {
		if (io != RB_SYNC)
			return rb_client_fail_io(client, io);
		local = offset = bytes = 0;
	} else if (client->config.commit != RB_NO_LOG && io == RB_WRITE) {
		if (rb_client_stamp(client, group->buffers, buffer, bytes))
			return -1;
	} else if (rb_client_check_range(client, io, offset, bytes) ||
		   rb_client_check_buffer(client, group->buffers, buffer, bytes)) {
		return -1;
	}
	return rb_group_queue(group, io, local, offset, bytes, context);
}

static RB_FLAT int queue(struct rb_client *client, enum rb_io io, void *buffer, uint64_t offset,
			 uint64_t bytes, void *context)
{
	const struct rb_group *group = client->group;

	if (RB_UNLIKELY(group->error.code || rb_group_in_flight(group) == client->config.depth))
		return rb_client_fail_depth(client);
	return check_and_queue(client, io, buffer, offset, bytes, context);
}

static RB_FLAT int execute(struct rb_client *client, enum rb_io io, void *buffer, uint64_t offset,
			   uint64_t bytes)
{
	struct rb_group *group = client->group;
	void *context;

	if (RB_UNLIKELY(group->error.code || rb_group_in_flight(group)))
		return rb_client_fail_not_alone(client);
	if (check_and_queue(client, io, buffer, offset, bytes, NULL) || rb_group_submit(group))
		return -1;
	return rb_group_reap(group, &context, 1, 1) < 0 ? -1 : 0;
}

int rb_client_drain(struct rb_client *client)
{
	return client->group ? rb_group_drain(client->group) : rb_client_catch_up(client);
}

const struct rb_client_kind rb_group_client = {
	.require = require,
	.attach = attach,
	.start_log = start_log,
	.open_log = open_log,
	.queue = queue,
	.execute = execute,
};
