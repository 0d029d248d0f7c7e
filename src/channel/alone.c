/* SPDX-License-Identifier: BSD-3-Clause */
#include "alone.h"

static RB_OUT_OF_LINE int fail_completion(struct rb_channel *channel)
{
	if (channel->completions->failure && !channel->error.code)
		return channel->link->transport->fail(channel->link, channel->completions->failure);
	return RB_FAIL(&channel->error, EPROTO,
		       "the server sent a message that nothing asked for; check that it is a "
		       "librpma engine");
}

RB_OUT_OF_LINE int rb_channel_await_alone(struct rb_channel *channel, int count)
{
	struct rb_patience patience = {0};

	while (!count) {
		if (rb_channel_bear_with(channel, &patience))
			return -1;
		count = channel->link->poll(channel->link, channel->completions);
	}
	return rb_channel_alone_is_done(channel, count) ? 0 : fail_completion(channel);
}
