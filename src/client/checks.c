/* SPDX-License-Identifier: BSD-3-Clause */
/* The slow side of the checks in client.h. */
#include "client.h"

RB_OUT_OF_LINE int rb_client_fail_depth(struct rb_client *client)
{
	return RB_FAIL(client->error, EBUSY, "more I/Os were queued than the depth allows");
}

RB_OUT_OF_LINE int rb_client_fail_not_alone(struct rb_client *client)
{
	return RB_FAIL(client->error, EBUSY, "an I/O was executed with others in flight");
}

RB_OUT_OF_LINE int rb_client_fail_buffer(struct rb_client *client)
{
	return RB_FAIL(client->error, EFAULT, "a buffer lies outside the attached memory");
}

RB_OUT_OF_LINE int rb_client_fail_io(struct rb_client *client, enum rb_io io)
{
	return RB_FAIL(client->error, EINVAL, "%u is no kind of I/O", io);
}

RB_OUT_OF_LINE int rb_client_approve(struct rb_client *client, enum rb_io io, uint64_t offset,
				     uint64_t bytes)
{
	if (bytes > RB_MAX_IO_BYTES || !rb_range_fits(offset, bytes, client->size_bytes))
		return RB_FAIL(client->error, EINVAL,
			       "an I/O of %" PRIu64 " bytes at %" PRIu64
			       " is empty, over 1 GiB, or outside the server's %" PRIu64
			       " bytes; lower the client's size, offset or block size",
			       bytes, offset, client->size_bytes);
	return client->kind->require(client, io);
}
