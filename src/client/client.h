/* SPDX-License-Identifier: BSD-3-Clause */
/* The inside of a client: it checks each I/O, and hands it to a channel, a log or a group. */
#ifndef RB_CLIENT_H
#define RB_CLIENT_H

#include "../group/group.h"

/* What differs between the kinds of client. Each is the public call of the same name. */
struct rb_client_kind {
	int (*require)(struct rb_client *client, enum rb_io io);
	int (*attach)(struct rb_client *client, struct rb_buffers buffers);
	int (*start_log)(struct rb_client *client, uint32_t id);
	/* Returns what rb_log_open() does. */
	int (*open_log)(struct rb_client *client, rb_record_visitor *visit, void *context,
			struct rb_cursor *end);
	int (*queue)(struct rb_client *client, enum rb_io io, void *buffer, uint64_t offset,
		     uint64_t bytes, void *context);
	int (*execute)(struct rb_client *client, enum rb_io io, void *buffer, uint64_t offset,
		       uint64_t bytes);
};

/* single.c has the first two, and replicated.c the third. */
extern const struct rb_client_kind rb_plain_client, rb_log_client, rb_group_client;

struct rb_client {
	struct rb_channel channel; /* with a group, it is never opened */
	const struct rb_client_kind *kind;
	struct rb_group *group;	   /* only with several targets */
	struct rb_client *targets; /* then one for each, whose channel the group uses */
	struct rb_error *error;	   /* the channel's or the group's */
	const char *transport_name;
	uint64_t ack_timeout_ns;
	struct rb_client_config config;
	uint64_t size_bytes;

	/* Each is 0 until that kind of I/O is approved. A log and a group open no short way. */
	uint64_t limit_bytes[RB_SYNC];	     /* where an I/O may end */
	uint64_t alone_limit_bytes[RB_SYNC]; /* the same, if one completion ends such an I/O */

	struct rb_stamp stamp;
	struct rb_log log; /* of a client of one target */
};

static inline uint64_t rb_local_of(struct rb_buffers buffers, const void *buffer)
{
	return (uintptr_t)buffer - (uintptr_t)buffers.base;
}

/* The checks of an I/O. checks.c has what they do when something is amiss. */

int rb_client_fail_depth(struct rb_client *client);
int rb_client_fail_not_alone(struct rb_client *client);
int rb_client_fail_buffer(struct rb_client *client);
int rb_client_fail_io(struct rb_client *client, enum rb_io io);
/* Fails if the range is bad, or this kind of I/O cannot be approved. */
int rb_client_approve(struct rb_client *client, enum rb_io io, uint64_t offset, uint64_t bytes);

static inline int rb_client_check_range(struct rb_client *client, enum rb_io io, uint64_t offset,
					uint64_t bytes)
{
	if (RB_UNLIKELY(bytes > RB_MAX_IO_BYTES ||
			!rb_range_fits(offset, bytes, client->limit_bytes[io])))
		return rb_client_approve(client, io, offset, bytes);
	return 0;
}

static inline int rb_client_check_buffer(struct rb_client *client, struct rb_buffers buffers,
					 const void *buffer, uint64_t bytes)
{
	if (RB_UNLIKELY(!rb_range_fits(rb_local_of(buffers, buffer), bytes, buffers.bytes)))
		return rb_client_fail_buffer(client);
	return 0;
}

/* Checks a record, and writes its header. */
static inline int rb_client_stamp(struct rb_client *client, struct rb_buffers buffers, void *record,
				  uint64_t bytes)
{
	if (RB_UNLIKELY(!rb_stamp_takes(&client->stamp, bytes)))
		return rb_stamp_refuse(&client->stamp, bytes, client->error);
	if (rb_client_check_buffer(client, buffers, record, bytes))
		return -1;
	rb_stamp_record(&client->stamp, record, bytes);
	return 0;
}

#endif
