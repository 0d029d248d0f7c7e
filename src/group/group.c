/* SPDX-License-Identifier: BSD-3-Clause */
/* A group's fast path: the backlog, the copies and the quorum. */
#include "group.h"

#include <string.h>

#define FROM_ALL UINT64_MAX /* as the I/Os that are wanted: hear every member */

static bool has_room(const struct rb_member *member, const struct rb_group_io *io)
{
	return rb_group_can_give(member, io->bytes) &&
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

	for (; member->given < RB_MIN(group->submitted, member->limit); member->given++) {
		const struct rb_group_io *io = rb_group_io_at(group, member->given);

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

	if (posted > 0)
		member->given++;
	return posted < 0 ? -1 : 0;
}

int rb_group_submit(struct rb_group *group)
{
	const struct rb_group_io *newest = rb_group_io_at(group, group->queued - 1);
	bool is_short = group->writes_by_nic && !group->away && newest->io == RB_WRITE;
	int failed = 0;

	if (RB_UNLIKELY(group->error.code))
		return -1;
	group->submitted = group->queued;
	for (struct rb_member **member = group->connected; *member; member++)
		failed |= is_short ? give_newest(group, *member, newest) : give(group, *member);
	return RB_UNLIKELY(failed) ? rb_group_lose_failed(group) : 0;
}

static inline void count_answers(struct rb_group *group, struct rb_member *member)
{
	for (; member->answered != member->given; member->answered++) {
		struct rb_group_io *io = rb_group_io_at(group, member->answered);

		if (!rb_channel_take(member->channel, io->io))
			break;
		if (member->state == RB_TARGET_LIVE)
			rb_group_count_answer(group, io);
	}
}

/* Moves the return of absent members on. Returns as poll_members() does. */
static RB_OUT_OF_LINE int tend(struct rb_group *group)
{
	bool has_moved = rb_group_tend_lost(group);

	if (group->error.code)
		return rb_group_lose_failed(group);
	while (rb_group_tend_joining(group)) {
		if (rb_group_lose_failed(group))
			return -1;
		has_moved = true;
	}
	return has_moved;
}

/* It has been given everything, and has room for the next write too. */
static bool can_wait(const struct rb_group *group, const struct rb_member *member)
{
	return !group->away && member->given == group->submitted &&
	       member->given - member->answered < RB_SPARE_FLUSHES;
}

/*
 * Takes in what has completed, without waiting. Returns 1 if there was anything, and else 0. Once
 * the wanted I/Os are complete, the caller is not kept for members that can wait.
 */
static inline int poll_members(struct rb_group *group, uint64_t wanted)
{
	int heard = 0, failed = 0;

	for (struct rb_member **each = group->connected; *each; each++) {
		struct rb_member *member = *each;
		uint64_t answered = member->answered;

		if (group->completed >= wanted && can_wait(group, member))
			continue;
		heard |= rb_channel_poll(member->channel);
		count_answers(group, member);
		heard |= member->answered != answered; /* a sync may need no completion */
		if (RB_UNLIKELY(member->given != group->submitted) &&
		    !rb_channel_error(member->channel)->code)
			give(group, member);
		failed |= rb_channel_error(member->channel)->code;
	}
	if (RB_UNLIKELY(failed))
		return rb_group_lose_failed(group) ? -1 : 1;
	int moved = RB_UNLIKELY(group->away) ? tend(group) : 0;

	return moved ? moved : heard != 0;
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
	uint64_t retired = group->queued;

	for (struct rb_member **member = group->connected; *member; member++)
		retired = RB_MIN(retired, (*member)->answered);
	return group->retired = retired;
}

static int give_up_joiners_if_stopped(struct rb_group *group)
{
	struct rb_member *joiner = rb_group_joiner(group);

	if (!joiner || !rb_check_stop(&group->config.endpoint, rb_channel_error(joiner->channel)))
		return 0;
	return rb_group_lose_failed(group);
}

int rb_group_catch_up(struct rb_group *group)
{
	struct rb_patience patience = {0};

	/* Even with nothing to wait for, a lost member is dialled. */
	if (rb_group_submit(group) || poll_members(group, FROM_ALL) < 0)
		return -1;
	while (retire(group) < group->queued || rb_group_is_returning(group))
		if (step(group, FROM_ALL, &patience) || give_up_joiners_if_stopped(group))
			return -1;
	/* A member outside the quorum that confirmed a return may still owe its read. */
	for (struct rb_member **member = group->connected; *member; member++)
		rb_channel_settle((*member)->channel);
	return rb_group_lose_failed(group);
}

int rb_group_drain(struct rb_group *group)
{
	if (group->error.code)
		return -1;
	rb_group_stop_taking_back(group);
	return rb_group_catch_up(group);
}

/* Retires the oldest I/O. It waits only for a quorum: whoever else lacks that I/O is set aside. */
static RB_OUT_OF_LINE int retire_oldest(struct rb_group *group)
{
	struct rb_patience patience = {0};
	uint64_t number = group->retired + 1;

	if (retire(group) < number && (rb_group_submit(group) || poll_members(group, FROM_ALL) < 0))
		return -1;
	while (retire(group) < number) {
		if (rb_group_set_aside(group, number))
			return -1;
		if (retire(group) < number && step(group, FROM_ALL, &patience))
			return -1;
	}
	return 0;
}

/* Returns whether a member that is being hung up on is what limits the ring. */
static bool keep_copies(struct rb_group *group)
{
	uint64_t needed_from = retire(group) == group->queued
				       ? rb_copies_next(&group->copies)
				       : rb_group_io_at(group, group->retired)->copy_start;
	uint64_t pinned_from = needed_from;

	for (unsigned i = 0; i < group->count; i++)
		if (group->members[i].absence.doing == RB_HANGING_UP)
			pinned_from = RB_MIN(pinned_from, group->members[i].absence.pinned_from);
	rb_copies_keep(&group->copies, needed_from, pinned_from);
	return needed_from - pinned_from > group->copies.bytes / 2;
}

static RB_OUT_OF_LINE int make_room_for_copy(struct rb_group *group, uint64_t bytes)
{
	rb_copies_wrap_for(&group->copies, bytes);
	for (;;) {
		bool is_pinned = keep_copies(group);

		if (rb_copies_fit(&group->copies, bytes))
			return 0;
		if (is_pinned)
			rb_group_finish_hanging_up(group);
		else if (retire_oldest(group))
			return -1;
	}
}

static RB_OUT_OF_LINE int refuse_parts(struct rb_group *group, uint64_t bytes)
{
	return RB_FAIL(&group->error, EINVAL,
		       "a write of %" PRIu64
		       " bytes has more parts than a connection holds, and would "
		       "wait for a target outside the quorum; write at most %" PRIu64
		       " bytes, or raise split if it is set",
		       bytes, group->longest_write_bytes);
}

int rb_group_queue(struct rb_group *group, enum rb_io io, uint64_t local, uint64_t offset,
		   uint64_t bytes, void *context)
{
	struct rb_copies *copies = &group->copies;
	uint64_t copy_start = 0;

	if (RB_UNLIKELY(group->queued - group->retired == group->config.backlog) &&
	    retire_oldest(group))
		return -1;
	if (copies->base) {
		const char *buffer = group->buffers.base + local;

		if (RB_UNLIKELY(bytes > group->longest_write_bytes))
			return refuse_parts(group, bytes);
		if (RB_UNLIKELY(!rb_copies_fit(copies, bytes)) && make_room_for_copy(group, bytes))
			return -1;
		copy_start = rb_copies_next(copies);
		local = rb_copies_take(copies, bytes);
		memcpy(copies->base + local, buffer, bytes);
	}
	struct rb_group_io *entry = rb_group_io_at(group, group->queued++);

	*entry = (struct rb_group_io){io, 0, local, offset, bytes, context, copy_start};
	if (RB_UNLIKELY(group->away))
		rb_group_note_missed(group, entry);
	return 0;
}

static inline int take(struct rb_group *group, uint64_t end, void **contexts, unsigned max)
{
	unsigned count = (unsigned)RB_MIN(end - group->reaped, max);

	for (unsigned i = 0; i < count; i++)
		contexts[i] = rb_group_io_at(group, group->reaped++)->context;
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
		if (heard < 0)
			return -1;
		if (ready)
			return ready;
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
