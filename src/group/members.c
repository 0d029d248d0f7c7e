/* SPDX-License-Identifier: BSD-3-Clause */
/* Losing a member. Hanging up can take long, so it is an errand. */
#include "group.h"

static void list_members(struct rb_group *group)
{
	struct rb_member **connected = group->connected;

	group->away = 0;
	for (struct rb_member *each = group->members; each < group->members + group->count;
	     each++) {
		group->away += each->state != RB_TARGET_LIVE;
		if (each->state != RB_TARGET_LOST)
			*connected++ = each;
	}
	*connected = NULL;
}

void rb_group_set_state(struct rb_member *member, enum rb_target_state state)
{
	const struct rb_client_config *config = &member->group->config;

	member->state = state;
	list_members(member->group);
	if (config->target_changed)
		config->target_changed(config->endpoint.context,
				       (unsigned)rb_group_index_of(member), state);
}

bool rb_group_start_fetch(struct rb_member *member, uint64_t local, struct rb_range range)
{
	struct rb_buffers sources = rb_group_sources(member->group);
	struct rb_channel *channel = member->channel;

	if (!rb_channel_can_fetch(channel, range.bytes))
		return false;
	/* The caller may have read this target into buffers of its own, by rb_client_target(). */
	if (rb_channel_buffers(channel).base != sources.base && rb_channel_attach(channel, sources))
		return false;
	return rb_channel_start_fetch(channel, local, range.offset, range.bytes) == 0;
}

void rb_group_start_errand(struct rb_member *member, enum rb_member_errand kind,
			   void (*run)(void *))
{
	member->absence.doing = kind;
	rb_errand_start(&member->absence.errand, run, member,
			member->group->config.endpoint.transport->never_blocks);
}

/* A channel that has failed says no goodbye. */
static void hang_up(void *member)
{
	rb_channel_close(((struct rb_member *)member)->channel);
}

static void recall(struct rb_member *member)
{
	rb_errand_finish(&member->absence.errand);
	member->absence.doing = RB_NO_ERRAND;
	/* A goodbye would end a server that the group still wants back. */
	if (member->group->takes_back)
		rb_set_error(rb_channel_error(member->channel), ECANCELED,
			     "its return was called off");
	rb_channel_close(member->channel);
}

void rb_group_finish_hanging_up(struct rb_group *group)
{
	for (unsigned i = 0; i < group->count; i++)
		if (group->members[i].absence.doing == RB_HANGING_UP)
			recall(&group->members[i]);
}

void rb_group_recall(struct rb_group *group)
{
	for (unsigned i = 0; i < group->count; i++)
		if (group->members[i].absence.doing != RB_NO_ERRAND)
			recall(&group->members[i]);
}

/* After a failure, no member is waited for, and the NICs stop fetching from the buffers at once. */
void rb_group_hang_up_on_all(struct rb_group *group)
{
	rb_group_recall(group);
	for (unsigned i = 0; i < group->count; i++) {
		struct rb_channel *channel = group->members[i].channel;

		if (group->error.code && (group->away || rb_channel_expects_news(channel)))
			rb_set_error(rb_channel_error(channel), group->error.code, "%s",
				     group->error.text);
		rb_channel_close(channel);
	}
	*group->connected = NULL;
}

void rb_group_note_missed(struct rb_group *group, const struct rb_group_io *io)
{
	if (group->config.commit != RB_NO_LOG)
		return;
	for (struct rb_member *each = group->members; each < group->members + group->count; each++)
		if (each->state == RB_TARGET_LOST)
			rb_missed_add(&each->absence.missed, io->offset, io->bytes);
}

static void note_unanswered(struct rb_member *member)
{
	struct rb_group *group = member->group;
	struct rb_absence *absence = &member->absence;
	uint64_t sent_bytes = 0;

	absence->pinned_from = member->answered == group->queued
				       ? rb_copies_next(&group->copies)
				       : rb_group_io_at(group, member->answered)->copy_start;
	for (uint64_t number = member->answered; number < group->queued; number++) {
		const struct rb_group_io *io = rb_group_io_at(group, number);

		if (group->config.commit == RB_NO_LOG)
			rb_missed_add(&absence->missed, io->offset, io->bytes);
		else if (number < member->given)
			sent_bytes += io->bytes;
	}
	if (member->log.channel)
		absence->log_position = rb_log_durable_position(&member->log, sent_bytes);
}

static void leave_transfer(struct rb_member *member)
{
	struct rb_transfer *transfer = &member->group->transfer;

	if (transfer->step == RB_FETCHING) {
		if (member == transfer->source)
			transfer->step = RB_IDLE;
		if (member == transfer->joiner)
			transfer->joiner = NULL;
	} else if (member == transfer->joiner ||
		   (transfer->step == RB_SETTLING && member == transfer->source)) {
		transfer->step = RB_IDLE;
	}
}

void rb_group_stop_taking_back(struct rb_group *group)
{
	group->takes_back = false;
	rb_group_recall(group);
	for (struct rb_member *each = group->members; each < group->members + group->count;
	     each++) {
		if (each->state != RB_TARGET_JOINING)
			continue;
		rb_add_counters(&each->earlier, rb_channel_counters(each->channel));
		leave_transfer(each);
		rb_channel_close(each->channel);
		each->state = RB_TARGET_LOST;
		list_members(group);
	}
}

static void lose(struct rb_member *member)
{
	struct rb_group *group = member->group;
	const struct rb_error *cause = rb_channel_error(member->channel);

	rb_add_counters(&member->earlier, rb_channel_counters(member->channel));
	leave_transfer(member);
	rb_group_set_state(member, RB_TARGET_LOST);
	group->losses++;
	unsigned left = group->count - group->away;

	if (left < group->quorum) {
		rb_set_error(&group->error, cause->code,
			     "%u of %u targets are left, and the quorum is %u: %s", left,
			     group->count, group->quorum, cause->text);
		return;
	}
	rb_notice(&group->config.endpoint, "going on with %u of %u targets: %s", left, group->count,
		  cause->text);
	note_unanswered(member);
	rb_group_start_errand(member, RB_HANGING_UP, hang_up);
}

RB_OUT_OF_LINE int rb_group_lose_failed(struct rb_group *group)
{
	for (struct rb_member *each = group->members; each < group->members + group->count; each++)
		if (!group->error.code && each->state != RB_TARGET_LOST &&
		    rb_channel_error(each->channel)->code)
			lose(each);
	if (!group->error.code)
		return 0;
	rb_group_hang_up_on_all(group);
	return -1;
}

int rb_group_set_aside(struct rb_group *group, uint64_t number)
{
	unsigned ahead = 0;

	/* A lost member's answers count for an I/O, so a complete one may still need a laggard. */
	for (struct rb_member **member = group->connected; *member; member++)
		ahead += (*member)->state == RB_TARGET_LIVE && (*member)->answered >= number;
	if (ahead < group->quorum)
		return 0;
	for (struct rb_member **member = group->connected; *member; member++)
		if ((*member)->answered < number)
			rb_set_error(rb_channel_error((*member)->channel), ETIMEDOUT,
				     "the server on %s port %u fell %" PRIu64
				     " I/Os behind, and is set aside",
				     (*member)->address, group->config.endpoint.port,
				     group->queued - (*member)->answered);
	return rb_group_lose_failed(group);
}
