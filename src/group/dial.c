/* SPDX-License-Identifier: BSD-3-Clause */
/* Dialling a lost member again. That can take long, so it is an errand. */
#include "../log/trailer.h"
#include "group.h"

#include <string.h>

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
	    rb_trailer_read(channel, rb_group_line_local(member->group, rb_group_index_of(member)),
			    &found))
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
				rb_group_start_errand(each, RB_DIALLING, dial);
		} else if (rb_errand_is_done(&each->absence.errand)) {
			one_joins |= end_errand(each);
		}
	}
	return one_joins;
}
