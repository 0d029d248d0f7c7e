/* SPDX-License-Identifier: BSD-3-Clause */
/* A group outside the fast path: the list of targets, and what is asked of all of them. */
#include "../log/open.h"
#include "group.h"

#include <stdlib.h>
#include <string.h>

#define LAG_BYTES_FOR_AN_IO UINT64_C(2048)
#define DEFAULT_RETRY_US 100000

int rb_check_quorum(unsigned quorum, unsigned targets, struct rb_error *error)
{
	if (quorum > targets)
		return RB_FAIL(
			error, EINVAL,
			"quorum is %u, and serverip names %u; lower it, or list more targets "
			"as in serverip=A,B,C",
			quorum, targets);
	return 0;
}

/* Returns how many there are, or 0 on failure. */
static unsigned split_addresses(struct rb_group *group, const char **addresses)
{
	const char *list = group->config.endpoint.address;
	unsigned count = 0;

	group->addresses = rb_copy_text(list, &group->error);
	for (char *rest = group->addresses; rest && !group->error.code;) {
		const char *address = rb_next_item(&rest);

		if (!*address || count == RB_MAX_TARGETS) {
			rb_set_error(&group->error, EINVAL,
				     "serverip is '%s'; give up to %d addresses, with one comma "
				     "between each two",
				     list, RB_MAX_TARGETS);
			break;
		}
		for (unsigned i = 0; i < count; i++)
			if (strcmp(addresses[i], address) == 0)
				rb_set_error(&group->error, EINVAL,
					     "serverip has %s twice; name each target once",
					     address);
		addresses[count++] = address;
	}
	return group->error.code ? 0 : count;
}

/* Any other failure is a mistake in the set-up, which should not pass unseen. */
static bool means_missing(int code)
{
	return code == ECONNREFUSED || code == EHOSTUNREACH || code == ETIMEDOUT || code == EBUSY;
}

/* An idle channel takes any write, and waits for its target if the parts do not all have room. */
static uint64_t longest_write(const struct rb_channel *channel)
{
	uint64_t bytes = 0;

	for (uint64_t more = RB_MAX_IO_BYTES; more; more /= 2)
		if (rb_channel_has_room(channel, bytes + more))
			bytes += more;
	return bytes;
}

static int connect_member(struct rb_group *group, struct rb_member *member)
{
	struct rb_client_config own = group->config;
	struct rb_channel *channel = member->channel;
	const struct rb_error *failure = rb_channel_error(channel);

	own.endpoint.address = member->address;
	/* A server waits for the return of a client that has a quorum. */
	own.quorum = group->takes_back ? group->quorum : 0;
	if (rb_method_connect(channel, &own, true) == 0) {
		uint64_t size_bytes = rb_channel_size_bytes(channel);

		group->sizes_differ |= group->size_bytes && group->size_bytes != size_bytes;
		group->size_bytes =
			group->size_bytes ? RB_MIN(group->size_bytes, size_bytes) : size_bytes;
		group->longest_write_bytes =
			RB_MIN(group->longest_write_bytes, longest_write(channel));
		member->absence.visit = rb_channel_server(channel)->visit;
		return 0;
	}
	if (!own.tolerates_missing || !means_missing(failure->code) ||
	    group->count - group->away == group->quorum)
		return RB_FAIL(&group->error, failure->code, "%s", failure->text);
	rb_channel_close(channel);
	rb_group_set_state(member, RB_TARGET_LOST);
	rb_notice(&own.endpoint, "starting without %s: %s", member->address, failure->text);
	return 0;
}

/* A log's trailer is never copied. */
static int make_maps(struct rb_group *group)
{
	uint64_t bytes = group->config.commit == RB_NO_LOG
				 ? group->size_bytes
				 : RB_LOG_SEGMENTS * rb_log_segment_bytes(group->size_bytes);

	for (unsigned i = 0; group->quorum < group->count && i < group->count; i++)
		if (rb_missed_init(&group->members[i].absence.missed, bytes, &group->error))
			return -1;
	return 0;
}

int rb_group_connect(struct rb_group *group, const struct rb_client_config *config,
		     struct rb_channel *const channels[RB_MAX_TARGETS])
{
	const char *addresses[RB_MAX_TARGETS];

	group->config = *config;
	group->config.backlog =
		config->backlog ? RB_MAX(config->backlog, config->depth) : RB_MAX_BACKLOG;
	group->config.retry_us = config->retry_us ? config->retry_us : DEFAULT_RETRY_US;
	unsigned count = split_addresses(group, addresses);

	if (!count || rb_check_quorum(config->quorum, count, &group->error))
		return -1;
	group->count = count;
	group->quorum = config->quorum ? config->quorum : count;
	group->takes_back = group->quorum < count && config->flush != RB_FLUSH_NONE;
	group->longest_write_bytes = RB_MAX_IO_BYTES;
	for (unsigned i = 0; i < count; i++) {
		group->members[i] = (struct rb_member){.state = RB_TARGET_LIVE,
						       .channel = channels[i],
						       .limit = RB_NO_LIMIT,
						       .group = group,
						       .address = addresses[i]};
		group->connected[i] = &group->members[i];
	}
	for (unsigned i = 0; i < count; i++)
		if (connect_member(group, &group->members[i]))
			return -1;
	group->writes_by_nic = rb_method_writes_by_nic(config);
	return make_maps(group);
}

void rb_group_close(struct rb_group *group)
{
	rb_group_hang_up_on_all(group);
	for (unsigned i = 0; i < group->count; i++)
		rb_missed_free(&group->members[i].absence.missed);
	free(group->copies.base);
	free(group->addresses);
}

/* A target that cannot do what the job asks is the job's mistake, and no loss to go on after. */
static int fail_as(struct rb_group *group, struct rb_channel *channel)
{
	return RB_FAIL(&group->error, rb_channel_error(channel)->code, "target %s: %s",
		       rb_channel_endpoint(channel)->address, rb_channel_error(channel)->text);
}

int rb_group_require_writes(struct rb_group *group)
{
	for (struct rb_member **member = group->connected; *member; member++)
		if (rb_method_require((*member)->channel, &group->config, RB_WRITE))
			return fail_as(group, (*member)->channel);
	return 0;
}

/* An errand uses the ring of copies and the log's id, so none may run while these change. */
int rb_group_attach(struct rb_group *group, struct rb_buffers buffers)
{
	struct rb_copies earlier = group->copies;
	struct rb_buffers sources = buffers;

	rb_group_recall(group);
	if (group->quorum < group->count) {
		uint64_t lag_bytes = RB_MAX(2 * rb_round_up(buffers.bytes, RB_CACHE_LINE_BYTES),
					    group->config.backlog * LAG_BYTES_FOR_AN_IO);

		group->copies = (struct rb_copies){.bytes = 2 * lag_bytes};
		group->copies.base =
			rb_allocate_aligned(rb_group_sources(group).bytes, &group->error);
		sources = rb_group_sources(group);
	}
	for (struct rb_member **member = group->connected; *member; member++)
		if (!group->error.code && rb_channel_attach((*member)->channel, sources))
			fail_as(group, (*member)->channel);
	free(earlier.base);
	group->buffers = buffers;
	return group->error.code ? -1 : 0;
}

int rb_group_start_log(struct rb_group *group, uint32_t id)
{
	unsigned present = group->count - group->away, needed = group->count - group->quorum + 1;

	if (present < needed)
		return RB_FAIL(&group->error, EAGAIN,
			       "%u of %u targets answer, and with a quorum of %u it takes %u to be "
			       "sure that no earlier log goes on; bring another target up",
			       present, group->count, group->quorum, needed);
	rb_group_recall(group);
	for (struct rb_member **member = group->connected; *member; member++)
		if (rb_log_start(&(*member)->log, (*member)->channel, &group->config, id))
			return fail_as(group, (*member)->channel);
	group->log = (struct rb_cursor){.id = id, .epoch = RB_FIRST_EPOCH};
	return 0;
}

int rb_group_open_log(struct rb_group *group, rb_record_visitor *visit, void *context,
		      struct rb_cursor *end)
{
	struct rb_opening opening = {.config = &group->config,
				     .targets = group->count,
				     .quorum = group->quorum,
				     .visit = visit,
				     .context = context,
				     .error = &group->error};

	rb_group_recall(group);
	for (struct rb_member **member = group->connected; *member; member++)
		opening.channels[opening.present++] = (*member)->channel;
	int found = rb_log_open(&opening, end);

	if (found <= 0)
		return found;
	for (struct rb_member **member = group->connected; *member; member++)
		rb_log_resume(&(*member)->log, (*member)->channel, &group->config, end->position);
	group->log = *end;
	return 1;
}

struct rb_counters rb_group_counters(const struct rb_group *group)
{
	struct rb_counters sum = {0};

	for (const struct rb_member *each = group->members; each < group->members + group->count;
	     each++) {
		rb_add_counters(&sum, each->earlier);
		if (each->state != RB_TARGET_LOST)
			rb_add_counters(&sum, rb_channel_counters(each->channel));
	}
	return sum;
}
