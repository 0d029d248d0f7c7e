/* SPDX-License-Identifier: BSD-3-Clause */
/* A method is a way to make a remote write durable. One table has all of it, for both ends. */
#ifndef RB_METHOD_H
#define RB_METHOD_H

#include "../channel/channel.h"
#include "../channel/responder.h"

#define RB_SPARE_FLUSHES 4 /* so that a target just outside the quorum gets each write at once */

/* RB_METHODS, in rpmabench.h, names each table. What is optional may be left out. */
struct rb_persistency {
	const char *name; /* for messages */
	/*
	 * The target's CPU makes what a request names durable, and answers. Otherwise the NIC's
	 * flush is all that a write needs, and a commit needs a fence.
	 */
	bool takes_requests;
	bool splits_writes; /* a long write gains from being persisted in parts */

	/* Optional, for data that travels in the request: the most in one part, and its way out and
	 * in. */
	size_t part_bytes;
	rb_stage_write *stage_write;
	rb_read_request *read_request;

	/* Fails unless this server can make writes durable, and a log's tail if there is one. */
	int (*check_server)(struct rb_channel *channel, enum rb_commit commit);
	rb_persist *persist;
	/* As persist, and makes a tail durable too, but never before the dirty ranges. */
	int (*commit)(struct rb_channel *channel, struct rb_tail tail);
	/* Optional, on a quiet channel: a write and its commit, as channel/alone.h has it. */
	int (*commit_alone)(struct rb_channel *channel, uint64_t local, struct rb_range record,
			    struct rb_tail tail);
};

/* NULL for a number that is no method's. */
const struct rb_persistency *rb_method_of(enum rb_method method);

/* For messages, and so also of a peer's method that this version lacks. */
struct rb_method_names {
	const char *name, *word, *mode;
};

struct rb_method_names rb_method_names(enum rb_method method);

/* A request takes one more part until it holds over a part's bytes. Heads fit in a slot's usual
 * room. */
static inline size_t rb_method_data_bytes(const struct rb_persistency *method)
{
	return 2 * method->part_bytes;
}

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

/* The check_server() of a method that takes requests. */
int rb_check_takes_commits(struct rb_channel *channel, enum rb_commit commit);

/* Whether a write and the NIC's flush are all that this configuration asks of a plain write. */
bool rb_method_writes_by_nic(const struct rb_client_config *config);

#endif
