/* SPDX-License-Identifier: BSD-3-Clause */
/* A group sleeps on all its links at once, and does not wait for a server that has gone. */
#include "group.h"

#include <poll.h>

#define JOINING_SLICE_MS \
	1 /* no completion tells of an errand's end, or of the next piece's turn \
	   */

static int check_members(struct rb_group *group)
{
	for (struct rb_member **member = group->connected; *member; member++)
		rb_channel_check_silence((*member)->channel);
	return rb_group_lose_failed(group);
}

static int sleep_on_links(struct rb_group *group, int timeout_ms)
{
	struct pollfd fds[2 * RB_MAX_TARGETS];
	nfds_t count = 0;

	for (struct rb_member **member = group->connected; *member; member++) {
		struct rb_wakers wakers;

		if (!rb_channel_wakers((*member)->channel, &wakers))
			continue;
		fds[count++] = (struct pollfd){.fd = wakers.completions_fd, .events = POLLIN};
		fds[count++] = (struct pollfd){.fd = wakers.connection_fd, .events = POLLIN};
	}
	if (count && poll(fds, count, timeout_ms) <= 0)
		return 0;
	for (struct rb_member **member = group->connected; *member; member++)
		rb_channel_sleep((*member)->channel, 0);
	return rb_group_lose_failed(group);
}

int rb_group_doze(struct rb_group *group, int timeout_ms)
{
	uint64_t losses = group->losses;

	if (rb_group_is_returning(group))
		timeout_ms = RB_MIN(timeout_ms, JOINING_SLICE_MS);
	if (check_members(group))
		return -1;
	/* Losing a member can make room, which is what the caller may be waiting for. */
	return group->losses == losses ? sleep_on_links(group, timeout_ms) : 0;
}

/* Only a sleep notices a disconnect, so a group that polls takes one of no length now and then. */
static int check_while_polling(struct rb_group *group)
{
	if (!rb_expired(group->looked_at_us, RB_WAIT_SLICE_MS * UINT64_C(1000)))
		return check_members(group);
	group->looked_at_us = rb_now_us();
	return rb_group_doze(group, 0);
}

RB_OUT_OF_LINE int rb_group_pause(struct rb_group *group, struct rb_patience *patience)
{
	switch (rb_patience_renew(patience, group->config.endpoint.spin_us)) {
	case RB_POLL_ON:
		return 0;
	case RB_CHECK:
		return check_while_polling(group);
	default:
		return rb_group_doze(group, RB_WAIT_SLICE_MS);
	}
}
