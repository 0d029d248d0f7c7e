/* SPDX-License-Identifier: BSD-3-Clause */
/* A channel's fast path: no allocation, no system call, and constant work for each I/O. */
#include "channel.h"

#include "../wire/bytes.h"

/*
 * A fetch is made of reads of one packet at the largest MTU. Soft-RoCE can break a connection when
 * it retries a read of several packets, and a fetch goes to a target that the quorum needs.
 */
#define FETCH_READ_BYTES UINT64_C(4096)

/*
 * Work completes in the order it was posted, so one completion speaks for all before it. Its id
 * carries the counters as they stood when it was staged. A counter moves only after its work is
 * staged, so it never speaks for later work.
 */
struct milestone {
	uint16_t work, sent_ios, flushes;
};

/* The top part keeps an id from being 0, which asks for no completion. */
static uint64_t id_of(struct milestone at)
{
	return UINT64_C(1) << 48 | (uint64_t)at.flushes << 32 | (uint64_t)at.sent_ios << 16 |
	       at.work;
}

static struct milestone milestone_of(uint64_t id)
{
	return (struct milestone){(uint16_t)id, (uint16_t)(id >> 16), (uint16_t)(id >> 32)};
}

static uint64_t id_now(const struct rb_channel *channel)
{
	return id_of((struct milestone){channel->send_taken, channel->sent.queued,
					(uint16_t)channel->flushes_sent});
}

static void signal_last(struct rb_channel *channel)
{
	channel->staged[channel->staged_count - 1].id = id_now(channel);
	channel->send_signalled = channel->send_taken;
	channel->must_signal = false;
}

static bool signal_is_due(const struct rb_channel *channel)
{
	return (uint16_t)(channel->send_taken - channel->send_signalled) >= RB_SIGNAL_INTERVAL;
}

static int post(struct rb_channel *channel)
{
	unsigned count = channel->staged_count;

	if (!count)
		return 0;
	if (channel->must_signal || signal_is_due(channel))
		signal_last(channel);
	channel->staged_count = 0;
	return channel->link->post(channel->link, channel->staged, count);
}

/* The target serves requests in order, so an answer speaks for all earlier ones too. */
static RB_OUT_OF_LINE RB_FLAT int take_answer(struct rb_channel *channel,
					      const struct rb_completion *completion)
{
	uint64_t number;

	if (rb_answer_decode(channel->messages + completion->id, completion->bytes, &number,
			     &channel->error))
		return -1;
	if (RB_UNLIKELY(number <= channel->flushes_done || number > channel->flushes_sent))
		return rb_channel_fail_answer(channel, number);
	channel->flushes_done = number;
	return channel->link->transport->post_receive(channel->link, completion->id,
						      RB_ANSWER_SLOT_BYTES);
}

/* Returns how many good completions there were. Those before a failure still count. */
static inline int poll_once(struct rb_channel *channel)
{
	struct rb_completion *completions = channel->completions;
	int count = channel->link->poll(channel->link, completions);
	uint64_t flushes_before = channel->flushes_done;

	for (int i = 0; i < count; i++) {
		if (RB_UNLIKELY(completions[i].failure)) {
			channel->link->transport->fail(channel->link, completions[i].failure);
			count = i ? i : -1;
			break;
		}
		if (completions[i].kind >= RB_RECEIVED) {
			if (take_answer(channel, &completions[i]))
				return -1;
			continue;
		}
		struct milestone reached = milestone_of(completions[i].id);

		channel->send_done = reached.work;
		channel->sent.done = reached.sent_ios;
		if (!channel->plan.takes_answers)
			channel->flushes_done +=
				(uint16_t)(reached.flushes - channel->flushes_done);
	}
	if (channel->flushes_done != flushes_before)
		channel->durable.done = channel->covers[channel->flushes_done % RB_MAX_SLOTS];
	return count;
}

int rb_channel_poll(struct rb_channel *channel)
{
	int count = poll_once(channel);

	if (count)
		channel->waiting_since_us = 0;
	return count;
}

static RB_OUT_OF_LINE RB_FLAT int poll_out_of_line(struct rb_channel *channel)
{
	return rb_channel_poll(channel);
}

/* Waits for at least one completion. */
static RB_OUT_OF_LINE RB_FLAT int progress(struct rb_channel *channel)
{
	struct rb_patience patience = {0};
	int count;

	while (!(count = poll_once(channel)))
		if (rb_channel_bear_with(channel, &patience))
			return -1;
	channel->waiting_since_us = 0;
	return count < 0 ? -1 : 0;
}

/* Posts what is staged, and waits for a completion. */
static RB_OUT_OF_LINE int advance(struct rb_channel *channel)
{
	return post(channel) ? -1 : progress(channel);
}

static unsigned send_queue_used(const struct rb_channel *channel)
{
	return (uint16_t)(channel->send_taken - channel->send_done);
}

static bool send_queue_is_full(const struct rb_channel *channel)
{
	return send_queue_used(channel) == channel->send_size;
}

static inline void append(struct rb_channel *channel, enum rb_op op, uint64_t local,
			  uint64_t remote, uint64_t bytes)
{
	channel->staged[channel->staged_count++] = (struct rb_work){0, local, remote, bytes, op, 0};
	channel->send_taken++;
}

static RB_OUT_OF_LINE int stage_after_upkeep(struct rb_channel *channel, enum rb_op op,
					     uint64_t local, uint64_t remote, uint64_t bytes)
{
	while (send_queue_is_full(channel))
		if (advance(channel))
			return -1;
	if (signal_is_due(channel))
		signal_last(channel);
	append(channel, op, local, remote, bytes);
	return 0;
}

int rb_channel_stage(struct rb_channel *channel, enum rb_op op, uint64_t local, uint64_t remote,
		     uint64_t bytes)
{
	if (RB_UNLIKELY(send_queue_is_full(channel) || signal_is_due(channel)))
		return stage_after_upkeep(channel, op, local, remote, bytes);
	append(channel, op, local, remote, bytes);
	return 0;
}

/* A slot is used again only when its flush is done, and so its request had arrived. */
static inline int await_slot(struct rb_channel *channel)
{
	while (RB_UNLIKELY(channel->flushes_sent - channel->flushes_done == channel->slots))
		if (advance(channel))
			return -1;
	return 0;
}

static size_t next_slot_at(const struct rb_channel *channel)
{
	return channel->flushes_sent % channel->slots * channel->slot_bytes;
}

uint8_t *rb_channel_carried(struct rb_channel *channel, size_t *bytes)
{
	*bytes = channel->carried_bytes;
	return channel->messages + next_slot_at(channel);
}

int rb_channel_stage_carried(struct rb_channel *channel, size_t bytes)
{
	channel->carried_bytes = 0;
	return rb_channel_stage(channel, RB_OP_SEND, next_slot_at(channel), 0, bytes);
}

int rb_channel_stage_request(struct rb_channel *channel, const struct rb_tail *tail)
{
	struct rb_request request = rb_channel_dirty(channel);
	size_t at = next_slot_at(channel);
	size_t bytes =
		tail ? rb_commit_encode(channel->messages + at, &request, *tail)
		     : rb_request_encode(channel->messages + at, channel->server.version, &request);

	return rb_channel_stage(channel, RB_OP_SEND, at, 0, bytes);
}

bool rb_channel_make_immediate(struct rb_channel *channel)
{
	if (!channel->link->immediates || !channel->server.version || channel->dirty_count != 1 ||
	    !channel->staged_count)
		return false;
	struct rb_work *last = &channel->staged[channel->staged_count - 1];
	unsigned shift = rb_immediate_shift(rb_channel_size_bytes(channel));

	if (last->op != RB_OP_WRITE || last->remote != channel->dirty->offset ||
	    last->bytes != channel->dirty->bytes || last->remote >> shift << shift != last->remote)
		return false;
	last->op = RB_OP_WRITE_IMMEDIATE;
	last->immediate = (uint32_t)(last->remote >> shift);
	return true;
}

uint64_t rb_channel_keep_word(struct rb_channel *channel, uint64_t value)
{
	uint64_t local = next_slot_at(channel) + channel->slot_bytes - RB_WORD_BYTES;

	rb_put(channel->messages + local, value, RB_WORD_BYTES);
	return local;
}

/* Every write in the durable lane is staged by now, so this flush comes after all of them. */
static int flush(struct rb_channel *channel)
{
	if (await_slot(channel) || channel->plan.persist(channel))
		return -1;
	channel->dirty_count = 0;
	channel->covers[++channel->flushes_sent % RB_MAX_SLOTS] = channel->durable.queued;
	if (!channel->plan.takes_answers)
		signal_last(channel);
	return 0;
}

RB_OUT_OF_LINE int rb_channel_flush(struct rb_channel *channel)
{
	return flush(channel);
}

int rb_channel_await_flush(struct rb_channel *channel, uint64_t number)
{
	if (channel->flushes_sent < number && rb_channel_flush(channel))
		return -1;
	while (channel->flushes_done < number)
		if (advance(channel))
			return -1;
	return 0;
}

static inline struct rb_range around(struct rb_range range, uint64_t offset, uint64_t bytes)
{
	uint64_t start = RB_MIN(range.offset, offset);

	return (struct rb_range){start, RB_MAX(range.offset + range.bytes, offset + bytes) - start};
}

/* Adds a range to what the next flush covers, unless the list is full. */
static inline bool note_dirty(struct rb_channel *channel, uint64_t offset, uint64_t bytes)
{
	if (channel->dirty_count && channel->dirty_as_one) {
		*channel->dirty = around(*channel->dirty, offset, bytes);
		return true;
	}
	if (channel->dirty_count) {
		struct rb_range *last = &channel->dirty[channel->dirty_count - 1];

		if (offset <= last->offset + last->bytes && last->offset <= offset + bytes &&
		    last->bytes + bytes <= RB_MAX_IO_BYTES) {
			*last = around(*last, offset, bytes);
			return true;
		}
		if (channel->dirty_count == channel->plan.dirty_limit)
			return false;
	}
	channel->dirty[channel->dirty_count++] = (struct rb_range){offset, bytes};
	return true;
}

/* Call before the write is staged: a full list is flushed, and must not seem to cover it. */
static inline int mark_dirty(struct rb_channel *channel, uint64_t offset, uint64_t bytes)
{
	while (!note_dirty(channel, offset, bytes))
		if (rb_channel_flush(channel))
			return -1;
	return 0;
}

uint8_t *rb_channel_carry(struct rb_channel *channel, struct rb_range range, size_t bytes)
{
	if ((RB_UNLIKELY(rb_channel_dirty_is_full(channel)) && rb_channel_flush(channel)) ||
	    await_slot(channel))
		return NULL;
	uint8_t *room = channel->messages + next_slot_at(channel) + RB_REQUEST_HEAD_BYTES +
			channel->carried_bytes;

	note_dirty(channel, range.offset, range.bytes);
	channel->carried_bytes += bytes;
	return room;
}

static inline void join(struct rb_channel *channel, struct rb_lane *lane, void *context)
{
	lane->contexts[lane->queued++ % RB_MAX_DEPTH] = context;
	channel->in_flight++;
	channel->is_stirred = true;
}

static inline int join_sent(struct rb_channel *channel, void *context)
{
	join(channel, &channel->sent, context);
	channel->must_signal = true;
	return 0;
}

int rb_channel_read(struct rb_channel *channel, uint64_t local, uint64_t offset, uint64_t bytes,
		    void *context)
{
	if (rb_channel_stage(channel, RB_OP_READ, local, offset, bytes))
		return -1;
	return join_sent(channel, context);
}

/* The I/O is taken whatever the flush does: a failure shows at the next call. */
static int join_and_flush(struct rb_channel *channel, void *context)
{
	join(channel, &channel->durable, context);
	rb_channel_flush(channel);
	return 0;
}

static inline int stage_write(struct rb_channel *channel, uint64_t local, uint64_t offset,
			      uint64_t bytes)
{
	if (RB_UNLIKELY(channel->plan.stage_write))
		return channel->plan.stage_write(channel, channel->buffers.base + local, offset,
						 bytes);
	if (channel->plan.flush != RB_FLUSH_NONE && mark_dirty(channel, offset, bytes))
		return -1;
	return rb_channel_stage(channel, RB_OP_WRITE, local, offset, bytes);
}

RB_OUT_OF_LINE int64_t rb_channel_write_parts(struct rb_channel *channel, uint64_t local,
					      uint64_t offset, uint64_t bytes)
{
	uint64_t part = channel->plan.split_bytes, done = 0;

	for (; bytes - done > part; done += part)
		if (stage_write(channel, local + done, offset + done, part) ||
		    rb_channel_flush(channel))
			return -1;
	return (int64_t)done;
}

static RB_OUT_OF_LINE int stage_whole(struct rb_channel *channel, uint64_t local, uint64_t offset,
				      uint64_t bytes)
{
	int64_t lead = rb_channel_write_lead(channel, local, offset, bytes);

	return lead < 0 ? -1 : stage_write(channel, local + lead, offset + lead, bytes - lead);
}

int rb_channel_write(struct rb_channel *channel, uint64_t local, uint64_t offset, uint64_t bytes,
		     void *context)
{
	if (RB_UNLIKELY(bytes > channel->plan.split_bytes)
		    ? stage_whole(channel, local, offset, bytes)
		    : stage_write(channel, local, offset, bytes))
		return -1;
	if (RB_UNLIKELY(channel->plan.flush != RB_FLUSH_BATCH))
		return channel->plan.flush == RB_FLUSH_EACH ? join_and_flush(channel, context)
							    : join_sent(channel, context);
	join(channel, &channel->durable, context);
	return 0;
}

/* With nothing dirty, the last flush already covers every earlier write. */
int rb_channel_sync(struct rb_channel *channel, void *context)
{
	if (channel->dirty_count)
		return join_and_flush(channel, context);
	join(channel, &channel->durable, context);
	if (channel->flushes_done == channel->flushes_sent)
		channel->durable.done = channel->durable.queued;
	else
		channel->covers[channel->flushes_sent % RB_MAX_SLOTS] = channel->durable.queued;
	return 0;
}

int rb_channel_write_now(struct rb_channel *channel, uint64_t local, uint64_t offset,
			 uint64_t bytes)
{
	enum { WORK = 2 };
	struct rb_link *link = channel->link;

	if (RB_UNLIKELY(channel->flushes_sent - channel->flushes_done == channel->slots ||
			channel->in_flight == RB_MAX_DEPTH ||
			send_queue_used(channel) + WORK > channel->send_size))
		return 0;
	channel->send_signalled = channel->send_taken += WORK;
	channel->in_flight++;
	channel->is_stirred = true;
	channel->covers[++channel->flushes_sent % RB_MAX_SLOTS] = ++channel->durable.queued;
	if (link->transport->post_flushed_write(link, local, offset, bytes,
						rb_channel_flush_start(channel, offset),
						id_now(channel)))
		return -1;
	return 1;
}

bool rb_channel_has_room(const struct rb_channel *channel, uint64_t bytes)
{
	uint64_t flushes_out = channel->flushes_sent - channel->flushes_done;
	uint64_t flushes = 1 + (bytes ? (bytes - 1) / channel->plan.split_bytes : 0) +
			   rb_channel_dirty_is_full(channel);
	uint64_t work = channel->dirty_count + flushes * RB_MOST_WORK_FOR_A_WRITE;

	return channel->in_flight < RB_MAX_DEPTH && flushes_out + flushes <= channel->slots &&
	       send_queue_used(channel) + work <= channel->send_size;
}

int rb_channel_submit(struct rb_channel *channel)
{
	if (RB_UNLIKELY(channel->error.code))
		return -1;
	if (channel->dirty_count && channel->plan.flush == RB_FLUSH_BATCH && flush(channel))
		return -1;
	return post(channel);
}

static inline unsigned take(struct rb_channel *channel, struct rb_lane *lane, uint16_t end,
			    void **contexts, unsigned max)
{
	unsigned count = RB_MIN((uint16_t)(end - lane->reaped), max);

	for (unsigned i = 0; i < count; i++)
		contexts[i] = lane->contexts[(lane->reaped + i) % RB_MAX_DEPTH];
	lane->reaped += count;
	channel->in_flight -= count;
	return count;
}

/* Take turns, so that neither lane starves the other when max is small. */
static RB_OUT_OF_LINE int take_from_both(struct rb_channel *channel, void **contexts, unsigned max)
{
	bool sent_first = (channel->sent.reaped + channel->durable.reaped) & 1;
	struct rb_lane *first = sent_first ? &channel->sent : &channel->durable;
	struct rb_lane *second = sent_first ? &channel->durable : &channel->sent;
	unsigned count = take(channel, first, first->done, contexts, max);

	return (int)(count + take(channel, second, second->done, contexts + count, max - count));
}

int rb_channel_reap(struct rb_channel *channel, void **contexts, unsigned min, unsigned max)
{
	if (RB_UNLIKELY(channel->error.code))
		return -1;
	if (!min && !rb_channel_ready(channel) && poll_out_of_line(channel) < 0)
		return -1;
	min = RB_MIN(min, channel->in_flight);
	while (rb_channel_ready(channel) < min)
		if (progress(channel))
			return -1;
	if (channel->sent.done != channel->sent.reaped)
		return take_from_both(channel, contexts, max);
	return (int)take(channel, &channel->durable, channel->durable.done, contexts, max);
}

bool rb_channel_take(struct rb_channel *channel, enum rb_io io)
{
	bool is_sent = io == RB_READ || (io == RB_WRITE && channel->plan.flush >= RB_FLUSH_FSYNC);
	struct rb_lane *lane = is_sent ? &channel->sent : &channel->durable;

	if (lane->reaped == lane->done)
		return false;
	lane->reaped++;
	channel->in_flight--;
	return true;
}

int rb_channel_await(struct rb_channel *channel, uint64_t timeout_ns)
{
	struct rb_timed_wait wait = {timeout_ns, channel->endpoint.spin_us, 0};

	for (;;) {
		if (channel->error.code || poll_out_of_line(channel) < 0)
			return -1;
		if (!channel->in_flight)
			channel->waiting_since_us = 0;
		if (rb_channel_ready(channel))
			return (int)rb_channel_ready(channel);
		int sleep_ms =
			rb_timed_wait_next(&wait, channel->in_flight, &channel->waiting_since_us);

		if (sleep_ms == RB_TIME_IS_UP)
			return 0;
		if (sleep_ms &&
		    (rb_channel_check_silence(channel) || rb_link_sleep(channel->link, sleep_ms)))
			return -1;
	}
}

int rb_channel_abandon(struct rb_channel *channel, void **contexts, unsigned max)
{
	unsigned count = take(channel, &channel->sent, channel->sent.queued, contexts, max);

	return (int)(count + take(channel, &channel->durable, channel->durable.queued,
				  contexts + count, max - count));
}

int rb_channel_settle(struct rb_channel *channel)
{
	if (channel->staged_count)
		signal_last(channel);
	if (post(channel))
		return -1;
	while (channel->send_done != channel->send_signalled ||
	       channel->flushes_done != channel->flushes_sent)
		if (progress(channel))
			return -1;
	return 0;
}

static int stage_word(struct rb_channel *channel, uint64_t offset, uint64_t value)
{
	if (channel->plan.stage_write)
		return channel->plan.stage_write(channel, &(uint64_t){htole64(value)}, offset,
						 RB_WORD_BYTES);
	return rb_channel_stage(channel, RB_OP_WORD, rb_channel_keep_word(channel, value), offset,
				RB_WORD_BYTES);
}

int rb_channel_persist_range(struct rb_channel *channel, struct rb_range range)
{
	*channel->dirty = range;
	channel->dirty_count = 1;
	return rb_channel_flush(channel) || rb_channel_settle(channel) ? -1 : 0;
}

int rb_channel_store_words(struct rb_channel *channel, uint64_t offset, uint64_t count,
			   uint64_t stride, uint64_t value)
{
	for (uint64_t i = 0; i < count; i++)
		if (stage_word(channel, offset + i * stride, value))
			return -1;
	return rb_channel_persist_range(
		channel, (struct rb_range){offset, (count - 1) * stride + RB_WORD_BYTES});
}

bool rb_channel_can_fetch(const struct rb_channel *channel, uint64_t bytes)
{
	return channel->server.region.usage & RB_USAGE_READ &&
	       send_queue_used(channel) + bytes / FETCH_READ_BYTES < channel->send_size;
}

int rb_channel_start_fetch(struct rb_channel *channel, uint64_t local, uint64_t offset,
			   uint64_t bytes)
{
	for (uint64_t at = 0; at < bytes; at += FETCH_READ_BYTES)
		if (rb_channel_stage(channel, RB_OP_READ, local + at, offset + at,
				     RB_MIN(FETCH_READ_BYTES, bytes - at)))
			return -1;
	channel->fetch_end = channel->send_taken;
	channel->must_signal = true;
	channel->is_stirred = true;
	return post(channel);
}

int rb_channel_start_store(struct rb_channel *channel, uint64_t local, uint64_t offset,
			   uint64_t bytes)
{
	channel->is_stirred = true;
	if (stage_whole(channel, local, offset, bytes) || rb_channel_flush(channel))
		return -1;
	return post(channel);
}
