/* SPDX-License-Identifier: BSD-3-Clause */
/* A group's fast path: the backlog, the copies and the quorum. */
#include "group.h"

#include <string.h>

#define FROM_ALL UINT64_MAX /* as the I/Os that are wanted: hear every member */

static struct rb_group_io *io_at(struct rb_group *group, uint64_t number)
{
	return &group->backlog[number % RB_BACKLOG];
}

static bool has_room(const struct rb_member *member, const struct rb_group_io *io)
{
	if (rb_channel_is_idle(member->channel))
		return true;
	return rb_channel_has_room(member->channel, io->bytes) &&
	       (!member->log.channel || rb_log_has_room(&member->log, io->bytes));
}

static int queue_on(struct rb_member *member, const struct rb_group_io *io)
{
	if (io->io == RB_SYNC)
		return rb_channel_sync(member->channel, NULL);
	if (member->log.channel)
		return rb_log_append(&member->log, io->local, io->bytes, NULL);
	return rb_channel_write(member->channel, io->local, io->offset, io->bytes, NULL);
}

/* Never waits for the target. One that is behind gets all that it missed as one batch. */
static RB_OUT_OF_LINE RB_FLAT int give(struct rb_group *group, struct rb_member *member)
{
	uint64_t before = member->given;

	for (; member->given != group->submitted; member->given++) {
		const struct rb_group_io *io = io_at(group, member->given);

		if (!has_room(member, io))
			break;
		if (queue_on(member, io))
			return -1;
	}
	return member->given == before ? 0 : rb_channel_submit(member->channel);
}

/* A member that lacks only this write gets it by the short way, if it has room. */
static inline int give_newest(struct rb_group *group, struct rb_member *member,
			      const struct rb_group_io *io)
{
	if (RB_UNLIKELY(member->given + 1 != group->submitted))
		return give(group, member);
	int posted = rb_channel_write_now(member->channel, io->local, io->offset, io->bytes);

	member->given += posted > 0;
	return posted < 0 ? -1 : 0;
}

int rb_group_submit(struct rb_group *group)
{
	const struct rb_group_io *newest = io_at(group, group->queued - 1);
	bool is_short = group->writes_by_nic && newest->io == RB_WRITE;
	int failed = 0;

	if (RB_UNLIKELY(group->error.code))
		return -1;
	group->submitted = group->queued;
	for (struct rb_member **member = group->live; *member; member++)
		failed |= is_short ? give_newest(group, *member, newest) : give(group, *member);
	return RB_UNLIKELY(failed) ? rb_group_lose_failed(group) : 0;
}

/* An answer stands even if the member is lost later. Answers in order complete I/Os in order. */
static inline void count_answers(struct rb_group *group, struct rb_member *member)
{
	for (; member->answered != member->given; member->answered++) {
		struct rb_group_io *io = io_at(group, member->answered);

		if (!rb_channel_take(member->channel, io->io))
			break;
		if (++io->answers == group->quorum)
			group->completed++;
	}
}

/* It has been given everything, and has room for the next write too. */
static bool can_wait(const struct rb_group *group, const struct rb_member *member)
{
	return member->given == group->submitted &&
	       member->given - member->answered < RB_SPARE_FLUSHES;
}

/*
 * Takes in what has completed, without waiting. Returns 1 if there was anything, and else 0. Once
 * the wanted I/Os are complete, the caller is not kept for members that can wait.
 */
static inline int poll_members(struct rb_group *group, uint64_t wanted)
{
	int heard = 0, failed = 0;

	for (struct rb_member **each = group->live; *each; each++) {
		struct rb_member *member = *each;
		uint64_t answered = member->answered;

		if (group->completed >= wanted && can_wait(group, member))
			continue;
		heard |= rb_channel_poll(member->channel);
		count_answers(group, member);
		heard |= member->answered != answered; /* a sync may need no completion */
		if (RB_UNLIKELY(member->given != group->submitted) && !member->channel->error.code)
			give(group, member);
		failed |= member->channel->error.code;
	}
	if (RB_UNLIKELY(failed))
		return rb_group_lose_failed(group) ? -1 : 1;
	return heard != 0;
}

/* One step of a wait. The caller looks at its own condition after each, as a loss may meet it. */
static inline int step(struct rb_group *group, uint64_t wanted, struct rb_patience *patience)
{
	int heard = poll_members(group, wanted);

	if (heard) {
		*patience = (struct rb_patience){0};
		return heard < 0 ? -1 : 0;
	}
	return patience->polls_left-- ? 0 : rb_group_pause(group, patience);
}

static uint64_t retire(struct rb_group *group)
{
	struct rb_copies *copies = &group->copies;

	group->retired = group->queued;
	for (struct rb_member **member = group->live; *member; member++)
		group->retired = RB_MIN(group->retired, (*member)->answered);
	copies->kept_from = group->retired == group->queued
				    ? copies->lap_start + copies->taken
				    : io_at(group, group->retired)->copy_start;
	return group->retired;
}

/* Waits until every live member has answered all I/Os before this number. */
static RB_OUT_OF_LINE int await_retired(struct rb_group *group, uint64_t number)
{
	struct rb_patience patience = {0};

	if (retire(group) < number && rb_group_submit(group))
		return -1;
	while (retire(group) < number)
		if (step(group, FROM_ALL, &patience))
			return -1;
	return 0;
}

int rb_group_catch_up(struct rb_group *group)
{
	return group->error.code ? -1 : await_retired(group, group->queued);
}

static bool would_overrun(const struct rb_copies *copies, uint64_t bytes)
{
	return copies->lap_start + copies->taken + bytes - copies->kept_from > copies->ring.bytes;
}

static RB_OUT_OF_LINE int make_room_for_copy(struct rb_group *group, uint64_t bytes)
{
	struct rb_copies *copies = &group->copies;

	if (copies->taken + bytes > copies->ring.bytes) {
		copies->lap_start += copies->ring.bytes;
		copies->taken = 0;
	}
	for (retire(group); would_overrun(copies, bytes);)
		if (await_retired(group, group->retired + 1))
			return -1;
	return 0;
}

/* Points the I/O at a copy of its buffer. */
static inline int copy(struct rb_group *group, struct rb_group_io *io)
{
	struct rb_copies *copies = &group->copies;

	if (RB_UNLIKELY(copies->taken + io->bytes > copies->ring.bytes ||
			would_overrun(copies, io->bytes)) &&
	    make_room_for_copy(group, io->bytes))
		return -1;
	const char *buffer = group->buffers.base + io->local;

	io->local = copies->taken;
	io->copy_start = copies->lap_start + copies->taken;
	copies->taken += rb_round_up(io->bytes, RB_CACHE_LINE_BYTES);
	memcpy(copies->ring.base + io->local, buffer, io->bytes);
	return 0;
}

int rb_group_queue(struct rb_group *group, enum rb_io io, uint64_t local, uint64_t offset,
		   uint64_t bytes, void *context)
{
	if (RB_UNLIKELY(group->queued - group->retired == RB_BACKLOG) &&
	    await_retired(group, group->retired + 1))
		return -1;
	struct rb_group_io *entry = io_at(group, group->queued);

	*entry = (struct rb_group_io){io, 0, local, offset, bytes, context, 0};
	if (group->copies.ring.base && copy(group, entry))
		return -1;
	group->queued++;
	return 0;
}

static inline int take(struct rb_group *group, uint64_t end, void **contexts, unsigned max)
{
	unsigned count = (unsigned)RB_MIN(end - group->reaped, max);

	for (unsigned i = 0; i < count; i++)
		contexts[i] = io_at(group, group->reaped++)->context;
	return (int)count;
}

int rb_group_reap(struct rb_group *group, void **contexts, unsigned min, unsigned max)
{
	struct rb_patience patience = {0};

	if (RB_UNLIKELY(group->error.code))
		return -1;
	if (!min && group->completed == group->reaped && poll_members(group, FROM_ALL) < 0)
		return -1;
	uint64_t wanted = RB_MIN(group->reaped + min, group->queued);

	while (group->completed < wanted)
		if (step(group, wanted, &patience))
			return -1;
	return take(group, group->completed, contexts, max);
}

int rb_group_await(struct rb_group *group, uint64_t timeout_ns)
{
	struct rb_timed_wait wait = {timeout_ns, group->config.endpoint.spin_us, 0};

	for (;;) {
		int heard = group->error.code ? -1 : poll_members(group, FROM_ALL);
		int ready = (int)(group->completed - group->reaped);

		if (heard || !rb_group_in_flight(group))
			group->waiting_since_us = 0;
		if (heard < 0 || ready)
			return heard < 0 ? -1 : ready;
		int sleep_ms = rb_timed_wait_next(&wait, rb_group_in_flight(group),
						  &group->waiting_since_us);

		if (sleep_ms == RB_TIME_IS_UP)
			return 0;
		if (sleep_ms && rb_group_doze(group, sleep_ms))
			return -1;
	}
}

int rb_group_abandon(struct rb_group *group, void **contexts, unsigned max)
{
	return take(group, group->queued, contexts, max);
}
