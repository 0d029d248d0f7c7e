/* SPDX-License-Identifier: BSD-3-Clause */
/* A channel does not wait for a server that has gone. */
#include "channel.h"

#include <string.h>

int rb_channel_check(struct rb_channel *channel, uint64_t silent_since_us)
{
	const struct rb_endpoint *endpoint = &channel->endpoint;

	if (channel->heeds_stop && rb_check_stop(endpoint, &channel->error))
		return -1;
	if (channel->link->closed)
		return RB_FAIL(&channel->error, ECONNRESET,
			       "the server on %s port %u went away during the job; see its output",
			       endpoint->address, endpoint->port);
	if (silent_since_us && rb_expired(silent_since_us, endpoint->peer_timeout_us))
		return RB_FAIL(
			&channel->error, ETIMEDOUT,
			"the server on %s port %u has been silent for %g s; check the target "
			"and the link, or raise peer_timeout",
			endpoint->address, endpoint->port, RB_SECONDS(endpoint->peer_timeout_us));
	return 0;
}

int rb_channel_check_silence(struct rb_channel *channel)
{
	if (rb_channel_expects_news(channel) && !channel->waiting_since_us)
		channel->waiting_since_us = rb_now_us();
	return rb_channel_check(channel, channel->waiting_since_us);
}

RB_OUT_OF_LINE int rb_channel_fail_answer(struct rb_channel *channel, uint64_t context)
{
	int code = (uint16_t)context;

	if (context & RB_FAILURE_CONTEXT)
		return RB_FAIL(&channel->error, code,
			       "the disk of the server on %s port %u failed: %s; see its output",
			       channel->endpoint.address, channel->endpoint.port, strerror(code));
	return RB_FAIL(&channel->error, EPROTO,
		       "the server answered flush %" PRIu64
		       ", which is not outstanding; check that it is a librpma engine",
		       context);
}

int rb_channel_sleep(struct rb_channel *channel, int timeout_ms)
{
	return rb_link_sleep(channel->link, timeout_ms);
}

bool rb_channel_wakers(const struct rb_channel *channel, struct rb_wakers *wakers)
{
	if (channel->link->transport->wakers)
		*wakers = channel->link->transport->wakers(channel->link);
	return channel->link->transport->wakers;
}

RB_OUT_OF_LINE int rb_channel_pause(struct rb_channel *channel, struct rb_patience *patience)
{
	if (channel->error.code)
		return -1;
	enum rb_pause pause = rb_patience_renew(patience, channel->endpoint.spin_us);

	if (pause != RB_POLL_ON && rb_channel_check(channel, patience->start_us))
		return -1;
	return pause == RB_CHECK_AND_SLEEP ? rb_link_sleep(channel->link, RB_WAIT_SLICE_MS) : 0;
}
