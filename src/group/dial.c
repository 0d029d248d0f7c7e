/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Reaching a lost member again. An errand dials it and looks at what it holds. The group then
 * confirms that it still has its quorum, and only then may a second errand mark the member's log.
 */
#include "group.h"

#include <string.h>

static uint64_t line_of(const struct rb_member *member)
{
	return rb_group_line_local(member->group, rb_group_index_of(member));
}

/* The label and the epoch tell whether the target still has this writer's log. */
static int examine_log(struct rb_member *member, const struct rb_client_config *config)
{
	const struct rb_cursor *log = &member->group->log;
	struct rb_trailer *found = &member->absence.found;

	if (rb_trailer_prepare(member->channel, config) ||
	    rb_trailer_read(member->channel, line_of(member), found))
		return -1;
	member->absence.has_kept_its_data = rb_trailer_bears(found, log->id) &&
					    !found->label.is_copying && found->epoch == log->epoch;
	return 0;
}

/*
 * From here on its label says that it is being copied, so that a cut leaves nothing that looks
 * whole. It answers for no record, since the live members have all that it had.
 */
static void mark_log(void *context)
{
	struct rb_member *member = context;
	const struct rb_group *group = member->group;
	const struct rb_trailer *found = &member->absence.found;
	struct rb_channel *channel = member->channel;
	struct rb_trailer copying = rb_trailer_of(&group->config, group->log.id, group->log.epoch);
	bool is_ours = rb_trailer_bears(found, group->log.id);

	copying.label.is_copying = true;
	copying.epoch = is_ours ? found->epoch : 0;
	rb_channel_heed_stop(channel, true);
	if ((!is_ours && rb_trailer_store(channel, RB_LABEL_AT, 0)) ||
	    rb_trailer_write(channel, &copying) ||
	    rb_trailer_store_tails(channel, RB_TAIL_SLOTS, 0) ||
	    rb_trailer_store(channel, RB_EPOCH_AT, group->log.epoch))
		rb_channel_close(channel);
	rb_channel_heed_stop(channel, false);
}

/*
 * Plain writes leave no mark, so only the same server, with no client in between, is known to have
 * them. With flush=fsync even that one has writes that no later flush would name.
 */
static int examine_plain(struct rb_member *member, const struct rb_client_config *config)
{
	uint64_t visit = member->absence.visit;

	member->absence.has_kept_its_data =
		visit && rb_channel_server(member->channel)->visit == visit + 1 &&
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
		return RB_FAIL(rb_channel_error(channel), EINVAL,
			       "its range has %" PRIu64 " bytes; start its server with %" PRIu64,
			       size_bytes, group->size_bytes);
	rb_channel_heed_stop(channel, true);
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
	rb_channel_heed_stop(member->channel, false);
}

/* An epoch is borne only after an opening has had the targets, so this client has lost them. */
static void check_not_superseded(struct rb_member *member)
{
	struct rb_group *group = member->group;
	const struct rb_trailer *found = &member->absence.found;

	if (rb_trailer_bears(found, group->log.id) && found->epoch > group->log.epoch)
		rb_set_error(&group->error, ESTALE,
			     "another client has opened the log, as the target %s shows; open it "
			     "again to go on",
			     member->address);
}

/* Returns whether the member joins now. */
static bool end_errand(struct rb_member *member)
{
	const struct rb_client_config *config = &member->group->config;
	const struct rb_error *failure = rb_channel_error(member->channel);
	struct rb_absence *absence = &member->absence;
	enum rb_member_errand done = absence->doing;

	rb_errand_finish(&absence->errand);
	absence->doing = RB_NO_ERRAND;
	absence->retry_at_us = rb_now_us() + config->retry_us;
	if (done == RB_HANGING_UP)
		return false;
	if (failure->code && failure->code != ECONNREFUSED &&
	    failure->code != absence->noticed_code)
		rb_notice(&config->endpoint, "the target %s cannot return yet: %s", member->address,
			  failure->text);
	absence->noticed_code = failure->code;
	if (failure->code)
		return false;
	if (done == RB_MARKING)
		return true;
	check_not_superseded(member);
	absence->doing = RB_CONFIRMING;
	memset(absence->asked, 0, sizeof(absence->asked));
	memset(absence->heard, 0, sizeof(absence->heard));
	return false;
}

/*
 * Whether a quorum of live members has answered a read since the dial. A server has one client at a
 * time, and whoever starts or opens a log takes a target of every quorum. So none has done that.
 */
static bool has_confirmed_quorum(struct rb_member *member)
{
	struct rb_group *group = member->group;
	struct rb_absence *absence = &member->absence;
	unsigned heard = 0;

	for (unsigned i = 0; i < group->count; i++) {
		struct rb_member *other = &group->members[i];

		if (other->state != RB_TARGET_LIVE)
			absence->asked[i] = false;
		else if (!absence->asked[i])
			absence->asked[i] = rb_group_start_fetch(
				other, line_of(other), (struct rb_range){0, RB_WORD_BYTES});
		else if (rb_channel_has_fetched(other->channel))
			absence->heard[i] = true;
		heard += absence->heard[i];
	}
	return heard >= group->quorum;
}

static bool may_dial(const struct rb_member *member)
{
	const struct rb_group *group = member->group;

	if (!group->takes_back || !group->copies.base ||
	    (group->config.commit != RB_NO_LOG && (!group->log.epoch || group->sizes_differ)))
		return false;
	/* Its copy of a write may be one of the quorum's, until every live member has that too. */
	for (struct rb_member *const *other = group->connected; *other; other++)
		if ((*other)->state == RB_TARGET_LIVE && (*other)->answered < member->answered)
			return false;
	return rb_now_us() >= member->absence.retry_at_us;
}

/* Returns whether the member joins now. */
static bool tend(struct rb_member *member)
{
	struct rb_absence *absence = &member->absence;

	switch (absence->doing) {
	case RB_NO_ERRAND:
		if (may_dial(member))
			rb_group_start_errand(member, RB_DIALLING, dial);
		return false;
	case RB_CONFIRMING:
		if (!has_confirmed_quorum(member))
			return false;
		if (member->group->config.commit == RB_NO_LOG)
			return true;
		rb_group_start_errand(member, RB_MARKING, mark_log);
		return false;
	default:
		return rb_errand_is_done(&absence->errand) && end_errand(member);
	}
}

bool rb_group_tend_lost(struct rb_group *group)
{
	bool one_joins = false;

	for (struct rb_member *each = group->members; each < group->members + group->count;
	     each++) {
		if (each->state != RB_TARGET_LOST || !tend(each))
			continue;
		each->absence.doing = RB_NO_ERRAND;
		rb_group_begin_join(each);
		one_joins = true;
	}
	return one_joins;
}

bool rb_group_is_returning(struct rb_group *group)
{
	for (unsigned i = 0; i < group->count; i++) {
		enum rb_member_errand doing = group->members[i].absence.doing;

		if (doing == RB_CONFIRMING || doing == RB_MARKING)
			return true;
	}
	return rb_group_joiner(group) || group->transfer.step != RB_IDLE;
}
