/* SPDX-License-Identifier: BSD-3-Clause */
/* A method is a way to make a remote write durable. One table has all of it, for both ends. */
#ifndef RB_METHOD_H
#define RB_METHOD_H

#include "../channel/channel.h"
#include "../channel/responder.h"

#define RB_SPARE_FLUSHES 4 /* so that a target just outside the quorum gets each write at once */

struct rb_persistency {
	const char *name;
	const char *engine; /* fio's, less "_client" or "_server" */
	const char *mode;   /* as a log's engines call it */

	/* The initiator. */

	/* Picks how dirty ranges are kept, and prepares for answers. */
	int (*start)(struct rb_channel *channel);
	/* Fails unless this server can make writes durable, and a log's tail if there is one. */
	int (*check_server)(struct rb_channel *channel, enum rb_commit commit);
	rb_persist *persist;
	/* Takes a message from the server. NULL if a flush's own completion proves durability. */
	rb_take_answer *take_answer;
	/* As persist, and makes a tail durable too, but never before the dirty ranges. */
	int (*commit)(struct rb_channel *channel, struct rb_tail tail);
	/* On a quiet channel: a write and its commit, as channel/alone.h has it. May be NULL. */
	int (*commit_alone)(struct rb_channel *channel, uint64_t local, struct rb_range record,
			    struct rb_tail tail);
	/* The NIC's flush is all that a write needs, and a commit needs a fence. */
	bool flushes_by_nic;
	bool splits_writes; /* a long write gains from being persisted in parts */

	/* The target. */

	/* What the region's descriptor allows. */
	uint8_t (*usage)(const struct rb_region *region);
	/* Serves what has arrived, without waiting. Returns how many completions there were. */
	int (*serve)(struct rb_responder *responder);
	/* Otherwise it has no slots, and an old peer takes the disconnect as the goodbye. */
	bool takes_requests;
};

extern const struct rb_persistency rb_apm, rb_gpspm;

/* NULL for a number that is no method's. */
const struct rb_persistency *rb_method_of(enum rb_method method);

static inline bool rb_has_tail(enum rb_commit commit)
{
	return commit == RB_COMMIT_TAIL || commit == RB_COMMIT_ROTATING;
}

/*
 * Opens and connects a channel of the size that the configuration needs. One that may lag, because
 * a quorum need not wait for it, gets room for RB_MAX_DEPTH I/Os.
 */
int rb_method_connect(struct rb_channel *channel, const struct rb_client_config *config,
		      bool may_lag);

/* Fails if the channel's server cannot serve reads or writes as the configuration asks. */
int rb_method_require(struct rb_channel *channel, const struct rb_client_config *config,
		      enum rb_io io);

/* Whether a write and the NIC's flush are all that this configuration asks of a plain write. */
bool rb_method_writes_by_nic(const struct rb_client_config *config);

#endif
