/* SPDX-License-Identifier: BSD-3-Clause */
/* A group outside the fast path: the list of targets, connecting to each, and losing one. */
#include "group.h"

#include <stdlib.h>
#include <string.h>

#define FEWEST_COPY_BYTES (UINT64_C(8) << 20)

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

int rb_group_connect(struct rb_group *group, const struct rb_client_config *config,
		     struct rb_channel *const channels[RB_MAX_TARGETS])
{
	const char *addresses[RB_MAX_TARGETS];

	group->config = *config;
	unsigned count = split_addresses(group, addresses);

	if (!count || rb_check_quorum(config->quorum, count, &group->error))
		return -1;
	group->quorum = config->quorum ? config->quorum : count;
	group->size_bytes = UINT64_MAX;
	for (unsigned i = 0; i < count; i++) {
		struct rb_client_config own = *config;
		struct rb_channel *channel = channels[i];

		own.endpoint.address = addresses[i];
		group->members[i] = (struct rb_member){.state = RB_MEMBER_LIVE, .channel = channel};
		group->live[group->count++] = &group->members[i];
		if (rb_method_connect(channel, &own, true))
			return RB_FAIL(&group->error, channel->error.code, "%s",
				       channel->error.text);
		group->size_bytes = RB_MIN(group->size_bytes, rb_channel_size_bytes(channel));
	}
	group->writes_by_nic = rb_method_writes_by_nic(config);
	return 0;
}

/* After a failure there is no goodbye, and the NIC stops fetching from the buffers at once. */
static void hang_up(const struct rb_group *group, struct rb_member *member)
{
	if (group->error.code)
		rb_set_error(&member->channel->error, group->error.code, "%s", group->error.text);
	rb_channel_close(member->channel);
	member->state = RB_MEMBER_LOST;
}

static void hang_up_on_all(struct rb_group *group)
{
	for (struct rb_member **member = group->live; *member; member++)
		hang_up(group, *member);
	*group->live = NULL;
}

static void lose(struct rb_group *group, struct rb_member *member)
{
	const struct rb_error *cause = &member->channel->error;
	unsigned left = group->count - ++group->lost;

	hang_up(group, member);
	if (left >= group->quorum)
		rb_notice(&group->config.endpoint, "going on with %u of %u targets: %s", left,
			  group->count, cause->text);
	else
		rb_set_error(&group->error, cause->code,
			     "%u of %u targets are left, and the quorum is %u: %s", left,
			     group->count, group->quorum, cause->text);
}

RB_OUT_OF_LINE int rb_group_lose_failed(struct rb_group *group)
{
	struct rb_member **kept = group->live;

	for (struct rb_member **member = group->live; *member; member++) {
		if ((*member)->channel->error.code)
			lose(group, *member);
		else
			*kept++ = *member;
	}
	*kept = NULL;
	if (!group->error.code)
		return 0;
	hang_up_on_all(group);
	return -1;
}

void rb_group_close(struct rb_group *group)
{
	hang_up_on_all(group);
	free(group->copies.ring.base);
	free(group->addresses);
}

/* A target that cannot do what the job asks is the job's mistake, and no loss to go on after. */
static int fail_as(struct rb_group *group, const struct rb_channel *channel)
{
	return RB_FAIL(&group->error, channel->error.code, "target %s: %s",
		       channel->endpoint.address, channel->error.text);
}

int rb_group_require_writes(struct rb_group *group)
{
	for (struct rb_member **member = group->live; *member; member++)
		if (rb_method_require((*member)->channel, &group->config, RB_WRITE))
			return fail_as(group, (*member)->channel);
	return 0;
}

int rb_group_attach(struct rb_group *group, struct rb_buffers buffers)
{
	struct rb_buffers sources = buffers;
	char *old_ring = group->copies.ring.base;

	if (group->quorum < group->count) {
		sources.bytes = RB_MAX(2 * rb_round_up(buffers.bytes, RB_CACHE_LINE_BYTES),
				       FEWEST_COPY_BYTES);
		sources.base = rb_allocate_aligned(sources.bytes, &group->error);
		if (!sources.base)
			return -1;
		group->copies = (struct rb_copies){.ring = sources};
	}
	for (struct rb_member **member = group->live; *member; member++)
		if (rb_channel_attach((*member)->channel, sources))
			fail_as(group, (*member)->channel);
	free(old_ring);
	group->buffers = buffers;
	return group->error.code ? -1 : 0;
}

int rb_group_start_log(struct rb_group *group, struct rb_stamp *stamp)
{
	uint64_t largest_bytes = UINT64_MAX;

	for (struct rb_member **each = group->live; *each; each++) {
		struct rb_member *member = *each;

		if (rb_log_start(&member->log, member->channel, &group->config, stamp->id))
			return fail_as(group, member->channel);
		largest_bytes = RB_MIN(largest_bytes, rb_log_largest_bytes(&member->log));
	}
	stamp->largest_bytes = largest_bytes;
	return 0;
}

struct rb_counters rb_group_counters(const struct rb_group *group)
{
	struct rb_counters sum = {0};

	for (unsigned i = 0; i < group->count; i++) {
		struct rb_counters own = rb_channel_counters(group->members[i].channel);

		sum.work_requests += own.work_requests;
		sum.doorbells += own.doorbells;
		sum.flushes += own.flushes;
	}
	return sum;
}
