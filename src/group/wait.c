/* SPDX-License-Identifier: BSD-3-Clause */
/* A group sleeps on all its links at once, and does not wait for a server that has gone. */
#include "group.h"

#include <poll.h>

static int check_members(struct rb_group *group)
{
	for (struct rb_member **member = group->live; *member; member++)
		rb_channel_check_silence((*member)->channel);
	return rb_group_lose_failed(group);
}

static int sleep_on_links(struct rb_group *group, int timeout_ms)
{
	struct pollfd fds[2 * RB_MAX_TARGETS];
	nfds_t count = 0;

	for (struct rb_member **member = group->live; *member; member++) {
		struct rb_link *link = (*member)->channel->link;

		if (!link->transport->wakers)
			continue;
		struct rb_wakers wakers = link->transport->wakers(link);

		fds[count++] = (struct pollfd){.fd = wakers.completions_fd, .events = POLLIN};
		fds[count++] = (struct pollfd){.fd = wakers.connection_fd, .events = POLLIN};
	}
	if (count && poll(fds, count, timeout_ms) <= 0)
		return 0;
	for (struct rb_member **member = group->live; *member; member++)
		rb_link_sleep((*member)->channel->link, 0);
	return rb_group_lose_failed(group);
}

int rb_group_doze(struct rb_group *group, int timeout_ms)
{
	unsigned lost = group->lost;

	if (check_members(group))
		return -1;
	/* Losing a member can make room, which is what the caller may be waiting for. */
	return group->lost == lost ? sleep_on_links(group, timeout_ms) : 0;
}

RB_OUT_OF_LINE int rb_group_pause(struct rb_group *group, struct rb_patience *patience)
{
	switch (rb_patience_renew(patience, group->config.endpoint.spin_us)) {
	case RB_POLL_ON:
		return 0;
	case RB_CHECK:
		return check_members(group);
	default:
		return rb_group_doze(group, RB_WAIT_SLICE_MS);
	}
}
