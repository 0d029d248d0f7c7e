/* SPDX-License-Identifier: BSD-3-Clause */
/* Losing a member, and dialling it again. Both can take long, so they are errands. */
#include "../log/trailer.h"
#include "group.h"

#include <string.h>

static size_t index_of(const struct rb_member *member)
{
	return (size_t)(member - member->group->members);
}

void rb_group_set_state(struct rb_member *member, enum rb_target_state state)
{
	struct rb_group *group = member->group;
	const struct rb_client_config *config = &group->config;
	struct rb_member **connected = group->connected;

	member->state = state;
	group->away = 0;
	for (struct rb_member *each = group->members; each < group->members + group->count;
	     each++) {
		group->away += each->state != RB_TARGET_LIVE;
		if (each->state != RB_TARGET_LOST)
			*connected++ = each;
	}
	*connected = NULL;
	if (config->target_changed)
		config->target_changed(config->endpoint.context, (unsigned)index_of(member), state);
}

static void start_errand(struct rb_member *member, enum rb_member_errand kind, void (*run)(void *))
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

void rb_group_recall(struct rb_group *group, enum rb_member_errand kind)
{
	for (struct rb_member *each = group->members; each < group->members + group->count;
	     each++) {
		if (each->absence.doing != kind)
			continue;
		rb_errand_finish(&each->absence.errand);
		each->absence.doing = RB_NO_ERRAND;
		rb_channel_close(each->channel);
	}
}

/* After a failure there is no goodbye, and the NICs stop fetching from the buffers at once. */
void rb_group_hang_up_on_all(struct rb_group *group)
{
	rb_group_recall(group, RB_HANGING_UP);
	rb_group_recall(group, RB_DIALLING);
	for (struct rb_member *each = group->members; each < group->members + group->count;
	     each++) {
		if (group->error.code)
			rb_set_error(&each->channel->error, group->error.code, "%s",
				     group->error.text);
		rb_channel_close(each->channel);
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

static void lose(struct rb_member *member)
{
	struct rb_group *group = member->group;
	const struct rb_error *cause = &member->channel->error;

	rb_add_counters(&member->earlier, rb_channel_counters(member->channel));
	rb_group_leave_transfer(member);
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
	start_errand(member, RB_HANGING_UP, hang_up);
}

RB_OUT_OF_LINE int rb_group_lose_failed(struct rb_group *group)
{
	for (struct rb_member *each = group->members; each < group->members + group->count; each++)
		if (!group->error.code && each->state != RB_TARGET_LOST &&
		    each->channel->error.code)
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
			rb_set_error(&(*member)->channel->error, ETIMEDOUT,
				     "the server on %s port %u fell %" PRIu64
				     " I/Os behind, and is set aside",
				     (*member)->address, group->config.endpoint.port,
				     group->queued - (*member)->answered);
	return rb_group_lose_failed(group);
}

/*
 * The label and the epoch tell whether the target still has this writer's log. From here on its
 * label says that it is being copied, so that a cut leaves nothing that looks whole.
 */
static int examine_log(struct rb_member *member, const struct rb_client_config *config)
{
	const struct rb_cursor *log = &member->group->log;
	struct rb_channel *channel = member->channel;
	struct rb_trailer found;

	if (rb_trailer_prepare(channel, config) ||
	    rb_trailer_read(channel, rb_group_line_local(member->group, index_of(member)), &found))
		return -1;
	member->absence.has_kept_its_data =
		rb_label_encode(found.label) == rb_trailer_label(config, log->id, false) &&
		found.epoch == log->epoch;
	if (rb_trailer_store(channel, RB_LABEL_AT, rb_trailer_label(config, log->id, true)))
		return -1;
	return rb_trailer_fill(channel, log->epoch, 0);
}

/*
 * Plain writes leave no mark, so only the same server, with no client in between, is known to have
 * them. With flush=fsync even that one has writes that no later flush would name.
 */
static int examine_plain(struct rb_member *member, const struct rb_client_config *config)
{
	uint64_t visit = member->absence.visit;

	member->absence.has_kept_its_data = visit && member->channel->server.visit == visit + 1 &&
					    config->flush != RB_FLUSH_FSYNC;
	return rb_method_require(member->channel, config, RB_WRITE);
}

static int try_to_return(struct rb_member *member, const struct rb_client_config *config)
{
	const struct rb_group *group = member->group;
	struct rb_channel *channel = member->channel;
	bool is_log = config->commit != RB_NO_LOG;

	if (rb_method_connect(channel, config, true))
		return -1;
	uint64_t size_bytes = rb_channel_size_bytes(channel);

	if (size_bytes < group->size_bytes || (is_log && size_bytes != group->size_bytes))
		return RB_FAIL(&channel->error, EINVAL,
			       "its range has %" PRIu64 " bytes; start its server with %" PRIu64,
			       size_bytes, group->size_bytes);
	if (rb_channel_attach(channel, rb_group_sources(group)))
		return -1;
	return is_log ? examine_log(member, config) : examine_plain(member, config);
}

/* One attempt. Of the group it reads only what changes after rb_group_recall(). */
static void dial(void *context)
{
	struct rb_member *member = context;
	struct rb_client_config config = member->group->config;

	config.endpoint.address = member->address;
	config.endpoint.connect_timeout_us = 1;
	config.endpoint.stop = rb_errand_is_cancelled;
	config.endpoint.notice = NULL;
	config.endpoint.context = &member->absence.errand;
	memset(member->channel, 0, sizeof(*member->channel));
	if (try_to_return(member, &config))
		rb_channel_close(member->channel);
}

/* Returns whether the member joins now. */
static bool end_errand(struct rb_member *member)
{
	const struct rb_client_config *config = &member->group->config;
	const struct rb_error *failure = &member->channel->error;
	struct rb_absence *absence = &member->absence;
	bool has_dialled = absence->doing == RB_DIALLING;

	rb_errand_finish(&absence->errand);
	absence->doing = RB_NO_ERRAND;
	absence->retry_at_us = rb_now_us() + config->retry_us;
	if (!has_dialled)
		return false;
	if (failure->code && failure->code != ECONNREFUSED &&
	    failure->code != absence->noticed_code)
		rb_notice(&config->endpoint, "the target %s cannot return yet: %s", member->address,
			  failure->text);
	absence->noticed_code = failure->code;
	if (failure->code)
		return false;
	rb_group_begin_join(member);
	return true;
}

static bool may_dial(const struct rb_member *member)
{
	const struct rb_group *group = member->group;

	if (!group->copies.base || group->config.flush == RB_FLUSH_NONE ||
	    (group->config.commit != RB_NO_LOG && (!group->log.epoch || group->sizes_differ)))
		return false;
	/* Its copy of a write may be one of the quorum's, until every live member has that too. */
	for (struct rb_member *const *other = group->connected; *other; other++)
		if ((*other)->state == RB_TARGET_LIVE && (*other)->answered < member->answered)
			return false;
	return rb_now_us() >= member->absence.retry_at_us;
}

bool rb_group_tend_lost(struct rb_group *group)
{
	bool one_joins = false;

	for (struct rb_member *each = group->members; each < group->members + group->count;
	     each++) {
		if (each->state != RB_TARGET_LOST)
			continue;
		if (each->absence.doing == RB_NO_ERRAND) {
			if (may_dial(each))
				start_errand(each, RB_DIALLING, dial);
		} else if (rb_errand_is_done(&each->absence.errand)) {
			one_joins |= end_errand(each);
		}
	}
	return one_joins;
}
