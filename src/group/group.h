/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Replication. A group keeps a backlog of numbered I/Os. Each member takes them at its own pace and
 * answers them in order, so two numbers say where it stands. An I/O completes when a quorum of live
 * members has answered it. A call that fails returns -1 and sets group->error.
 */
#ifndef RB_GROUP_H
#define RB_GROUP_H

#include "../base/errand.h"
#include "../log/log.h"
#include "../log/trailer.h"
#include "copies.h"
#include "missed.h"

#define RB_NO_LIMIT UINT64_MAX

struct rb_group_io {
	enum rb_io io;
	unsigned answers;
	uint64_t local, offset, bytes;
	void *context;
	uint64_t copy_start; /* its place in the ring of copies */
};

/* The stages of a lost member. In all but RB_CONFIRMING, its channel belongs to an errand's thread.
 */
enum rb_member_errand { RB_NO_ERRAND, RB_HANGING_UP, RB_DIALLING, RB_CONFIRMING, RB_MARKING };

/* What it takes to bring a member back. */
struct rb_absence {
	enum rb_member_errand doing;
	struct rb_errand errand;
	uint64_t pinned_from; /* while hanging up: the oldest copy that its NIC may fetch */
	uint64_t retry_at_us;
	int noticed_code; /* of the last failure to dial that the user was told */

	bool asked[RB_MAX_TARGETS], heard[RB_MAX_TARGETS]; /* while confirming: by each member */
	struct rb_trailer found;			   /* of a log, as dialling read it */
	uint64_t visit;		/* of its last connection, as the server counted */
	uint64_t log_position;	/* all of its log before this was durable */
	bool has_kept_its_data; /* what dialling found */
	struct rb_missed missed;

	uint64_t must_answer; /* while joining: the copies so far hold writes up to this I/O */
	unsigned labels_left; /* then, a log's label is stored so many times */
};

struct rb_member {
	enum rb_target_state state;
	struct rb_channel *channel;
	uint64_t answered, given; /* how far into the backlog it is */
	uint64_t limit;		  /* while joining: it is given no I/O from this one on */
	struct rb_log log;
	struct rb_group *group;
	const char *address;
	struct rb_counters earlier; /* of its past connections */
	struct rb_absence absence;
};

/* One piece on its way from a live member to a joining one. */
struct rb_transfer {
	enum { RB_IDLE, RB_SETTLING, RB_FETCHING, RB_FETCHED, RB_STORING } step;
	struct rb_member *source, *joiner; /* the joiner is NULL if it was lost meanwhile */
	struct rb_range piece;
	bool is_label;
	uint64_t flush;		/* that the step waits for: the source's, and later the joiner's */
	uint64_t not_before_ns; /* the next one, by the rate */
};

struct rb_group {
	struct rb_client_config config; /* with its defaults filled in */
	char *addresses;
	unsigned count, quorum;
	unsigned away;	 /* members that are not live */
	uint64_t losses; /* so far */
	bool writes_by_nic, sizes_differ;
	bool takes_back;	      /* lost members are dialled */
	uint64_t size_bytes;	      /* the smallest target's */
	uint64_t longest_write_bytes; /* that a member takes with no wait for its target */
	uint64_t waiting_since_us, looked_at_us;
	struct rb_buffers buffers;
	struct rb_copies copies;
	struct rb_cursor log; /* its id and epoch; the epoch is 0 until there is one */
	struct rb_transfer transfer;
	struct rb_member *connected[RB_MAX_TARGETS + 1]; /* live or joining; ended by NULL */
	struct rb_member members[RB_MAX_TARGETS];

	/* An I/O passes these counters from left to right. */
	uint64_t queued, submitted, completed, reaped;
	uint64_t retired; /* every connected member has answered all before this; it may lag */
	struct rb_group_io backlog[RB_MAX_BACKLOG];
	struct rb_error error;
};

/* setup.c. A group starts as zeros. */

/* Connects to each target of the list, on the caller's channels, which must outlive the group. */
int rb_group_connect(struct rb_group *group, const struct rb_client_config *config,
		     struct rb_channel *const channels[RB_MAX_TARGETS]);
int rb_group_require_writes(struct rb_group *group);
/* The next four need a group that has caught up. Closing closes the channels too. */
int rb_group_attach(struct rb_group *group, struct rb_buffers buffers);
int rb_group_start_log(struct rb_group *group, uint32_t id);
/* As rb_log_open(), and then the members go on from the log's end. */
int rb_group_open_log(struct rb_group *group, rb_record_visitor *visit, void *context,
		      struct rb_cursor *end);
void rb_group_close(struct rb_group *group);
struct rb_counters rb_group_counters(const struct rb_group *group);

/* Fails if a quorum is more than the targets. */
int rb_check_quorum(unsigned quorum, unsigned targets, struct rb_error *error);

/* members.c: losing a member. It calls no other file here. */

void rb_group_set_state(struct rb_member *member, enum rb_target_state state);
/* Hangs up on each member whose channel has failed. Fails if that leaves no quorum. */
int rb_group_lose_failed(struct rb_group *group);
/* Loses the members that have not answered all I/Os before this one, if the quorum has. */
int rb_group_set_aside(struct rb_group *group, uint64_t number);
/* Marks a plain write as missed by each lost member. */
void rb_group_note_missed(struct rb_group *group, const struct rb_group_io *io);
void rb_group_start_errand(struct rb_member *member, enum rb_member_errand kind,
			   void (*run)(void *));
/* Waits for the errands that hang up. */
void rb_group_finish_hanging_up(struct rb_group *group);
/* Ends all errands, and drops the connections that they have made. */
void rb_group_recall(struct rb_group *group);
/* For good: says goodbye to the members that are on their way back, which is no loss. */
void rb_group_stop_taking_back(struct rb_group *group);
/* Starts a read from a live member into the group's own memory, unless that would have to wait. */
bool rb_group_start_fetch(struct rb_member *member, uint64_t local, struct rb_range range);
void rb_group_hang_up_on_all(struct rb_group *group);

/* rejoin.c: bringing a member up to date. */

/* The member has a new connection. */
void rb_group_begin_join(struct rb_member *member);
/* Takes the next step, without waiting. Returns whether there was one. A channel may fail. */
bool rb_group_tend_joining(struct rb_group *group);
/* The first member that is joining, or NULL. */
struct rb_member *rb_group_joiner(struct rb_group *group);

/* dial.c: reaching a lost member again. */

/* Ends and starts errands, without waiting. Returns whether a member has begun to join. The group
 * fails if another client has taken the log. */
bool rb_group_tend_lost(struct rb_group *group);

/* Whether a member has been reached, and is not live yet. */
bool rb_group_is_returning(struct rb_group *group);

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
int rb_group_drain(struct rb_group *group);

static inline size_t rb_group_index_of(const struct rb_member *member)
{
	return (size_t)(member - member->group->members);
}

static inline unsigned rb_group_in_flight(const struct rb_group *group)
{
	return (unsigned)(group->queued - group->reaped);
}

static inline struct rb_group_io *rb_group_io_at(struct rb_group *group, uint64_t number)
{
	return &group->backlog[number % RB_MAX_BACKLOG];
}

/* Whether a write of so many bytes needs no wait for the member, or else no wait would help. */
static inline bool rb_group_can_give(const struct rb_member *member, uint64_t bytes)
{
	return !rb_channel_expects_news(member->channel) ||
	       rb_channel_has_room(member->channel, bytes);
}

/* An answer stands even if its member is lost later. Answers in order complete I/Os in order. */
static inline void rb_group_count_answer(struct rb_group *group, struct rb_group_io *io)
{
	if (++io->answers == group->quorum)
		group->completed++;
}

/* What the members have attached: the ring of copies, a piece, and a line for each member. */

static inline uint64_t rb_group_piece_local(const struct rb_group *group)
{
	return group->copies.bytes;
}

static inline uint64_t rb_group_line_local(const struct rb_group *group, size_t index)
{
	return rb_group_piece_local(group) + RB_MAX_PIECE_BYTES + index * RB_CACHE_LINE_BYTES;
}

static inline struct rb_buffers rb_group_sources(const struct rb_group *group)
{
	return (struct rb_buffers){group->copies.base, rb_group_line_local(group, RB_MAX_TARGETS)};
}

#endif
