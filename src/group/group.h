/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Replication. A group keeps a backlog of numbered I/Os. Each member takes them at its own pace and
 * answers them in order, so two numbers say where it stands. An I/O completes at the quorum's last
 * answer. A call that fails returns -1 and sets group->error.
 */
#ifndef RB_GROUP_H
#define RB_GROUP_H

#include "../log/log.h"

#define RB_BACKLOG RB_MAX_DEPTH

struct rb_group_io {
	enum rb_io io;
	unsigned answers;
	uint64_t local, offset, bytes;
	void *context;
	uint64_t copy_start; /* of its copy or the next one, counted as if the ring never wrapped */
};

enum rb_member_state { RB_MEMBER_LOST, RB_MEMBER_LIVE };

struct rb_member {
	enum rb_member_state state;
	struct rb_channel *channel;
	uint64_t answered, given; /* how far into the backlog it is */
	struct rb_log log;
};

/*
 * With a quorum short of all, the caller has a buffer back before the slowest target has fetched
 * it. So the targets are sent copies, from this ring. It has twice the caller's buffers, so an
 * empty one takes any I/O.
 */
struct rb_copies {
	struct rb_buffers ring;
	uint64_t lap_start, taken; /* taken counts from the start of this lap */
	uint64_t kept_from;	   /* no copy before this is in use; it may lag behind */
};

struct rb_group {
	struct rb_client_config config;
	char *addresses;
	unsigned count, quorum, lost;
	bool writes_by_nic;
	uint64_t size_bytes; /* the smallest target's */
	uint64_t waiting_since_us;
	struct rb_buffers buffers;
	struct rb_copies copies;
	struct rb_member members[RB_MAX_TARGETS];
	struct rb_member *live[RB_MAX_TARGETS + 1]; /* ended by NULL */

	/* An I/O passes these counters from left to right. */
	uint64_t queued, submitted, completed, reaped;
	uint64_t retired; /* every live member has answered all before this; it may lag behind */
	struct rb_group_io backlog[RB_BACKLOG];
	struct rb_error error;
};

/* setup.c. A group starts as zeros. */

/* Connects to each target of the list, on the caller's channels, which must outlive the group. */
int rb_group_connect(struct rb_group *group, const struct rb_client_config *config,
		     struct rb_channel *const channels[RB_MAX_TARGETS]);
int rb_group_require_writes(struct rb_group *group);
/* The next three need a group that has caught up. Closing closes the channels too. */
int rb_group_attach(struct rb_group *group, struct rb_buffers buffers);
int rb_group_start_log(struct rb_group *group, struct rb_stamp *stamp);
void rb_group_close(struct rb_group *group);
struct rb_counters rb_group_counters(const struct rb_group *group);

/* Hangs up on each member whose channel has failed. Fails if that leaves no quorum. */
int rb_group_lose_failed(struct rb_group *group);

/* Fails if a quorum is more than the targets. */
int rb_check_quorum(unsigned quorum, unsigned targets, struct rb_error *error);

/* wait.c. Each loses the members that have gone or are silent, and may then sleep. */

int rb_group_pause(struct rb_group *group, struct rb_patience *patience);
int rb_group_doze(struct rb_group *group, int timeout_ms);

/* group.c: as the client's calls of the same names. The caller has checked the I/O. */

int rb_group_queue(struct rb_group *group, enum rb_io io, uint64_t local, uint64_t offset,
		   uint64_t bytes, void *context);
int rb_group_submit(struct rb_group *group);
int rb_group_reap(struct rb_group *group, void **contexts, unsigned min, unsigned max);
int rb_group_await(struct rb_group *group, uint64_t timeout_ns);
int rb_group_abandon(struct rb_group *group, void **contexts, unsigned max);
int rb_group_catch_up(struct rb_group *group);

static inline unsigned rb_group_in_flight(const struct rb_group *group)
{
	return (unsigned)(group->queued - group->reaped);
}

#endif
