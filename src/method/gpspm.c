/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * GPSPM: RDMA writes, then a request. The target's CPU persists what that names, and answers.
 * A send is delivered after all earlier writes on its connection, so the target finds the data.
 */
#include "method.h"

/* A write that is all there is to persist is its own request, which saves a message. */
static RB_FLAT int persist(struct rb_channel *channel)
{
	return rb_channel_make_immediate(channel) ? 0 : rb_channel_stage_request(channel, NULL);
}

static RB_FLAT int commit(struct rb_channel *channel, struct rb_tail tail)
{
	return rb_channel_stage_request(channel, &tail);
}

const struct rb_persistency rb_gpspm = {
	.name = "GPSPM",
	.takes_requests = true,
	.splits_writes = true,
	.check_server = rb_check_takes_commits,
	.persist = persist,
	.commit = commit,
};
