/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The initiator's end of one connection: the send ring, the dirty ranges, the flush counters and
 * the lanes. A channel trusts its caller's ranges, and leaves it to a method how to persist them.
 * A call that fails returns -1 and sets channel->error, and the channel is then of no more use.
 */
#ifndef RB_CHANNEL_H
#define RB_CHANNEL_H

#include "../transport/link.h"
#include "patience.h"

/* Work leaves the send queue only when a later request completes, so some must ask to. */
#define RB_SIGNAL_INTERVAL 32
#define RB_MOST_WORK_FOR_A_WRITE 4 /* the data, a flush, a tail and a flush */
#define RB_ANSWER_SLOT_BYTES RB_CACHE_LINE_BYTES

/* I/Os that complete in the order they were queued. The counters wrap together. */
struct rb_lane {
	uint16_t reaped, done, queued;
	void *contexts[RB_MAX_DEPTH];
};

/* The memory that holds all I/O buffers. Work names a buffer by its offset there, as "local". */
struct rb_buffers {
	char *base;
	size_t bytes;
};

struct rb_channel;

/* Stages work that makes the dirty ranges durable, as flush number flushes_sent + 1. */
typedef int rb_persist(struct rb_channel *channel);
/* Puts a write into the next flush's request, by rb_channel_carry(). */
typedef int rb_stage_write(struct rb_channel *channel, const void *data, uint64_t offset,
			   uint64_t bytes);

/* All that is settled before a channel connects. */
struct rb_channel_plan {
	enum rb_flush flush;
	uint64_t split_bytes;	     /* a longer write is persisted in parts */
	unsigned flushes;	     /* the most that are under way at once, if the device allows */
	unsigned work;		     /* the same for work requests */
	unsigned ranges;	     /* what a request has room for */
	unsigned dirty_limit;	     /* how many of them a flush takes */
	size_t data_bytes;	     /* what a slot holds besides a request */
	rb_stage_write *stage_write; /* NULL for an RDMA write */
	rb_persist *persist;
	bool flush_reads_elsewhere;
	bool takes_answers;	      /* otherwise a flush's own completion proves durability */
	bool may_return, spares_logs; /* for the hello */
};

struct rb_channel {
	struct rb_link *link; /* NULL when closed */
	struct rb_channel_plan plan;
	void *persist_context; /* for whoever has put a persist of its own into the plan */
	struct rb_endpoint endpoint;
	struct rb_welcome server;
	struct rb_buffers buffers;
	struct rb_counters final_counters; /* as they stood when it closed */
	uint64_t waiting_since_us; /* when a wait began that nothing has ended since, or 0 */
	unsigned in_flight;
	bool heeds_stop;
	bool is_stirred; /* an I/O was queued since the channel was last seen to be quiet */

	/* The send queue. Staged work counts as taken, and goes out at the next post. */
	struct rb_work *staged;
	unsigned staged_count;
	uint16_t send_size, send_done, send_signalled, send_taken;
	bool must_signal;
	uint16_t fetch_end; /* send_taken after the last fetch */

	/* What the next flush has to cover. */
	struct rb_range *dirty;
	unsigned dirty_count;
	size_t carried_bytes; /* of data that its request holds */
	bool dirty_as_one;    /* keep one range around all writes, holes included */

	/* Flush N completes the durable lane up to covers[N % RB_MAX_SLOTS]. */
	uint64_t flushes_done, flushes_sent;
	unsigned slots;
	uint64_t last_flush_start; /* the highest offset that a flush may read */
	uint16_t covers[RB_MAX_SLOTS];

	/* The message area: a request for each slot, then an answer for each slot. */
	uint8_t *messages;
	size_t slot_bytes;

	struct rb_completion completions[RB_POLL_BATCH];

	struct rb_lane sent;	/* complete when their own work has */
	struct rb_lane durable; /* complete when a flush has */
	struct rb_error error;
};

/* setup.c. A channel starts as zeros. It is opened, connected and closed, in that order. */

/* With needs_fence, RB_OP_FENCED_WORD may be staged, whether or not the device has a fence. */
int rb_channel_open(struct rb_channel *channel, const struct rb_endpoint *endpoint,
		    bool needs_fence);
/* Keeps trying while nothing listens. Sets channel->server. */
int rb_channel_connect(struct rb_channel *channel, const struct rb_channel_plan *plan);
/* With no buffers, no I/O may follow. */
int rb_channel_attach(struct rb_channel *channel, struct rb_buffers buffers);
/* Says goodbye, unless the channel has failed. It may be called at any stage, and again. */
void rb_channel_close(struct rb_channel *channel);
struct rb_counters rb_channel_counters(const struct rb_channel *channel);

/* channel.c: I/Os. Each of the first three waits for room if it must. */

int rb_channel_read(struct rb_channel *channel, uint64_t local, uint64_t offset, uint64_t bytes,
		    void *context);
int rb_channel_write(struct rb_channel *channel, uint64_t local, uint64_t offset, uint64_t bytes,
		     void *context);
/* The slow side of rb_channel_write_lead(). */
int64_t rb_channel_write_parts(struct rb_channel *channel, uint64_t local, uint64_t offset,
			       uint64_t bytes);
int rb_channel_sync(struct rb_channel *channel, void *context);
int rb_channel_submit(struct rb_channel *channel);
int rb_channel_reap(struct rb_channel *channel, void **contexts, unsigned min, unsigned max);
int rb_channel_await(struct rb_channel *channel, uint64_t timeout_ns);
int rb_channel_abandon(struct rb_channel *channel, void **contexts, unsigned max);

/* Whether an I/O can be queued and submitted with no wait for an earlier one. */
bool rb_channel_has_room(const struct rb_channel *channel, uint64_t bytes);

/*
 * A batch of one write, by a shorter way: where the NIC's flush makes writes durable, and all that
 * was queued is submitted. Returns 1 if it is posted, and 0 if there is no room. It has no context.
 */
int rb_channel_write_now(struct rb_channel *channel, uint64_t local, uint64_t offset,
			 uint64_t bytes);

/* Takes in what has completed, without waiting. Returns how many completions there were. */
int rb_channel_poll(struct rb_channel *channel);

/* Takes the oldest I/O of this kind off its lane, if that is complete. */
bool rb_channel_take(struct rb_channel *channel, enum rb_io io);

/*
 * channel.c: a read and a durable write that are no I/Os, and so join no lane. All that was queued
 * must be submitted. Each is posted at once. The store is done with the flush that it stages.
 */

int rb_channel_start_fetch(struct rb_channel *channel, uint64_t local, uint64_t offset,
			   uint64_t bytes);
int rb_channel_start_store(struct rb_channel *channel, uint64_t local, uint64_t offset,
			   uint64_t bytes);
/* Whether the server allows a fetch, and it would not wait for room. */
bool rb_channel_can_fetch(const struct rb_channel *channel, uint64_t bytes);

static inline bool rb_channel_has_fetched(const struct rb_channel *channel)
{
	return (int16_t)(channel->send_done - channel->fetch_end) >= 0;
}

/* channel.c: for those who persist. */

int rb_channel_stage(struct rb_channel *channel, enum rb_op op, uint64_t local, uint64_t remote,
		     uint64_t bytes);
/*
 * Returns room for so many bytes in the next flush's request, after its head and what it carries
 * already, or NULL. They stand for the range, which is at most split_bytes long.
 */
uint8_t *rb_channel_carry(struct rb_channel *channel, struct rb_range range, size_t bytes);
/* That request, and how many bytes it carries. */
uint8_t *rb_channel_carried(struct rb_channel *channel, size_t *bytes);
/* Stages its first bytes as a send. */
int rb_channel_stage_carried(struct rb_channel *channel, size_t bytes);
/* If the last staged write is all that is dirty, makes it its own request, where both ends can. */
bool rb_channel_make_immediate(struct rb_channel *channel);
/* Stages a request that names the dirty ranges, and a tail if given. With none, it is a goodbye. */
int rb_channel_stage_request(struct rb_channel *channel, const struct rb_tail *tail);
/* Keeps a word for the next flush's work to send, and returns its place in the message area. */
uint64_t rb_channel_keep_word(struct rb_channel *channel, uint64_t value);
/* Makes count words durable, stride bytes apart, and waits for that. No write may be dirty. */
int rb_channel_store_words(struct rb_channel *channel, uint64_t offset, uint64_t count,
			   uint64_t stride, uint64_t value);
/* Makes a range durable, and waits for that. No write may be dirty. */
int rb_channel_persist_range(struct rb_channel *channel, struct rb_range range);
/* Stages a flush of the dirty ranges. */
int rb_channel_flush(struct rb_channel *channel);
/* Waits until the flush of this number is done. The next flush is staged first, if it is that. */
int rb_channel_await_flush(struct rb_channel *channel, uint64_t number);
/* Posts what is staged, and waits until all work and all flushes are done. */
int rb_channel_settle(struct rb_channel *channel);

/* wait.c */

/* Fails if the server has gone, or has been silent for too long. 0 stands for no silence. */
int rb_channel_check(struct rb_channel *channel, uint64_t silent_since_us);
/* The same, with the silence counted from the first such call since the last completion. */
int rb_channel_check_silence(struct rb_channel *channel);
/* Does what the patience asks once its polls are used up: it checks, and may sleep. */
int rb_channel_pause(struct rb_channel *channel, struct rb_patience *patience);

/* Fails, and says why, for an answer that is to no outstanding flush. */
int rb_channel_fail_answer(struct rb_channel *channel, uint64_t context);
/* Sleeps until a completion or a disconnect, at most timeout_ms. */
int rb_channel_sleep(struct rb_channel *channel, int timeout_ms);
/* For sleeping on several channels. Returns false if the transport has nothing to sleep on. */
bool rb_channel_wakers(const struct rb_channel *channel, struct rb_wakers *wakers);

/* While this is on, the endpoint's stop() ends any wait, and not only that for a connection. */
static inline void rb_channel_heed_stop(struct rb_channel *channel, bool heeds)
{
	channel->heeds_stop = heeds;
}

/* Call after each empty poll. */
static inline int rb_channel_bear_with(struct rb_channel *channel, struct rb_patience *patience)
{
	return patience->polls_left-- ? 0 : rb_channel_pause(channel, patience);
}

/*
 * Stages and flushes all parts but the last of a write that must be split. Returns how many bytes
 * those are, or -1. rb_channel_write() does this too, so only call it to act between the two.
 */
static inline int64_t rb_channel_write_lead(struct rb_channel *channel, uint64_t local,
					    uint64_t offset, uint64_t bytes)
{
	return RB_UNLIKELY(bytes > channel->plan.split_bytes)
		       ? rb_channel_write_parts(channel, local, offset, bytes)
		       : 0;
}

static inline void rb_add_counters(struct rb_counters *sum, struct rb_counters more)
{
	sum->work_requests += more.work_requests;
	sum->doorbells += more.doorbells;
	sum->flushes += more.flushes;
}

/* Setting it fails the channel. */
static inline struct rb_error *rb_channel_error(struct rb_channel *channel)
{
	return &channel->error;
}

static inline const struct rb_endpoint *rb_channel_endpoint(const struct rb_channel *channel)
{
	return &channel->endpoint;
}

static inline const struct rb_welcome *rb_channel_server(const struct rb_channel *channel)
{
	return &channel->server;
}

static inline struct rb_buffers rb_channel_buffers(const struct rb_channel *channel)
{
	return channel->buffers;
}

static inline uint64_t rb_channel_size_bytes(const struct rb_channel *channel)
{
	return channel->server.region.size_bytes;
}

/* A flush by read fetches 8 bytes from its start. It names all from there to the write's end. */
static inline uint64_t rb_channel_flush_start(const struct rb_channel *channel, uint64_t offset)
{
	return RB_MIN(offset, channel->last_flush_start);
}

/* Changes how later flushes are made. */
static inline void rb_channel_persist_by(struct rb_channel *channel, rb_persist *persist,
					 void *context)
{
	channel->plan.persist = persist;
	channel->persist_context = context;
}

static inline void *rb_channel_persist_context(const struct rb_channel *channel)
{
	return channel->persist_context;
}

/* Flushes are numbered from 1. */
static inline uint64_t rb_channel_next_flush(const struct rb_channel *channel)
{
	return channel->flushes_sent + 1;
}

static inline bool rb_channel_has_flushed(const struct rb_channel *channel, uint64_t number)
{
	return channel->flushes_done >= number;
}

/* The request that names the dirty ranges. Its context is the next flush's number. */
static inline struct rb_request rb_channel_dirty(const struct rb_channel *channel)
{
	return (struct rb_request){rb_channel_next_flush(channel), channel->dirty_count,
				   channel->dirty};
}

/* How many flushes may be under way at once. */
static inline unsigned rb_channel_slots(const struct rb_channel *channel)
{
	return channel->slots;
}

/* Then the next write may begin with a flush. A request has room for two parts. */
static inline bool rb_channel_dirty_is_full(const struct rb_channel *channel)
{
	return channel->dirty_count == channel->plan.dirty_limit ||
	       channel->carried_bytes > channel->plan.split_bytes;
}

static inline bool rb_channel_is_idle(const struct rb_channel *channel)
{
	return !channel->in_flight && channel->flushes_done == channel->flushes_sent;
}

/* Whether anything is still to come from the target. If not, to wait would make no room. */
static inline bool rb_channel_expects_news(const struct rb_channel *channel)
{
	return !rb_channel_is_idle(channel) || channel->send_done != channel->send_signalled;
}

/* How many I/Os can be reaped. */
static inline unsigned rb_channel_ready(const struct rb_channel *channel)
{
	return (uint16_t)(channel->sent.done - channel->sent.reaped) +
	       (uint16_t)(channel->durable.done - channel->durable.reaped);
}

#endif
