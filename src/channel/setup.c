/* SPDX-License-Identifier: BSD-3-Clause */
/* A channel outside the fast path: open a link, connect, say goodbye. */
#include "../transport/fence.h"
#include "../wire/old.h"
#include "channel.h"

#include <stdlib.h>
#include <time.h>

#define RETRY_PAUSE_US 100000
#define NOTICE_AFTER_US 2000000
#define CARRIED_HEADER_BYTES 48 /* a request's head, one range and a tail */

/* A fence waits for a read, but need not wait for a native flush, so its user has none. */
int rb_channel_open(struct rb_channel *channel, const struct rb_endpoint *wanted, bool needs_fence)
{
	struct rb_endpoint *endpoint = &channel->endpoint;

	*endpoint = *wanted;
	if (needs_fence)
		endpoint->native_flush = false;
	channel->link = rb_link_new(endpoint, false, &channel->error);
	if (channel->link && needs_fence && channel->link->native_flush) {
		if (!endpoint->transport->fallback)
			return RB_FAIL(&channel->error, ENOTSUP,
				       "%s always uses RDMA FLUSH on this device, and a log's tail "
				       "could overtake that; use transport=verbs, or name none",
				       endpoint->transport->name);
		rb_link_delete(channel->link);
		endpoint->transport = endpoint->transport->fallback;
		channel->link = rb_link_new(endpoint, false, &channel->error);
	}
	if (!channel->link)
		return -1;
	return needs_fence && !channel->link->has_fence ? rb_link_add_fence(channel->link) : 0;
}

static int make_rings(struct rb_channel *channel)
{
	const struct rb_channel_plan *plan = &channel->plan;
	struct rb_link *link = channel->link;
	struct rb_error *error = &channel->error;

	link->alone = channel->completions;
	link->header_bytes = plan->data_bytes ? CARRIED_HEADER_BYTES : 0;
	link->alone_polls = channel->endpoint.spin_us ? RB_POLLS_PER_CLOCK_READ : 0;
	channel->slot_bytes =
		rb_round_up(rb_slot_bytes(plan->ranges) + plan->data_bytes, RB_CACHE_LINE_BYTES);
	channel->slots = (unsigned)RB_MIN(RB_MIN(plan->flushes, link->max_work),
					  RB_MAX_SLOT_AREA_BYTES / channel->slot_bytes);
	channel->send_size = (uint16_t)RB_MIN(
		RB_MIN(plan->work + 2 * RB_SIGNAL_INTERVAL, RB_MAX_WORK), link->max_work);
	size_t message_bytes = channel->slots * (channel->slot_bytes + RB_ANSWER_SLOT_BYTES);

	channel->staged = rb_allocate(channel->send_size * sizeof(*channel->staged), error);
	channel->dirty = rb_allocate(plan->dirty_limit * sizeof(*channel->dirty), error);
	channel->messages = rb_allocate_aligned(message_bytes, error);
	if (error->code)
		return -1;
	return link->transport->attach(link, RB_AREA_MESSAGES, channel->messages, message_bytes);
}

static int dial(struct rb_channel *channel, struct rb_private_data *welcome)
{
	const struct rb_endpoint *endpoint = &channel->endpoint;
	const struct rb_hello terms = {
		.version = RB_WIRE_VERSION,
		.method = endpoint->method,
		.slots = channel->slots,
		.max_ranges = channel->plan.ranges,
		.knows_busy = true,
		.may_return = channel->plan.may_return,
		.spares_logs = channel->plan.spares_logs,
		.token = endpoint->token,
	};
	struct rb_queue_sizes sizes = {channel->send_size, channel->slots};
	struct rb_link *link = channel->link;
	struct rb_private_data hello;
	uint64_t start_us = rb_now_us();
	bool noticed = false;
	int connected;

	hello.size = rb_hello_encode(hello.bytes, &terms);
	while (!(connected = link->transport->connect(link, sizes, &hello, welcome))) {
		if (rb_check_stop(endpoint, &channel->error))
			return -1;
		if (endpoint->connect_timeout_us &&
		    rb_now_us() - start_us + RETRY_PAUSE_US > endpoint->connect_timeout_us)
			return RB_FAIL(
				&channel->error, ECONNREFUSED,
				"no server listened on %s port %u within %g s; start it with "
				"the same serverip, port and numjobs, or raise connect_timeout",
				endpoint->address, endpoint->port,
				RB_SECONDS(endpoint->connect_timeout_us));
		if (!noticed && rb_expired(start_us, NOTICE_AFTER_US)) {
			rb_notice(endpoint, "waiting for a server on %s port %u", endpoint->address,
				  endpoint->port);
			noticed = true;
		}
		nanosleep(&(struct timespec){0, RETRY_PAUSE_US * 1000L}, NULL);
	}
	return connected < 0 ? -1 : 0;
}

static int expect_answers(struct rb_channel *channel)
{
	size_t answers = channel->slots * channel->slot_bytes;
	struct rb_link *link = channel->link;

	if (!channel->server.version) {
		channel->plan.dirty_limit = 1;
		channel->slots = RB_MIN(channel->slots, rb_old_usable_slots(channel->server.slots));
	}
	channel->slots = RB_MIN(channel->slots, channel->server.slots);
	for (size_t slot = 0; slot < channel->slots; slot++)
		if (link->transport->post_receive(link, answers + slot * RB_ANSWER_SLOT_BYTES,
						  RB_ANSWER_SLOT_BYTES))
			return -1;
	return 0;
}

int rb_channel_connect(struct rb_channel *channel, const struct rb_channel_plan *plan)
{
	struct rb_private_data welcome;

	channel->plan = *plan;
	if (make_rings(channel) || dial(channel, &welcome) ||
	    rb_welcome_decode(welcome.bytes, welcome.size, &channel->server, &channel->error))
		return -1;
	/* A server that knows of no tokens welcomes anyone. */
	if (channel->endpoint.token && !channel->server.has_token)
		return rb_fail_token(channel->link);
	if (channel->server.busy)
		return RB_FAIL(
			&channel->error, EBUSY,
			"the server on %s port %u is busy with another client; give each client "
			"a server job and a port of its own",
			channel->endpoint.address, channel->endpoint.port);
	if (channel->link->transport->use_region(channel->link, &channel->server))
		return -1;
	/* A flush by read follows every earlier write. Any other costs by the byte that it names.
	 */
	channel->dirty_as_one =
		plan->stage_write || (!plan->takes_answers && !channel->link->native_flush);
	if (!plan->flush_reads_elsewhere)
		channel->last_flush_start = rb_channel_size_bytes(channel) - RB_MIN_REGION_BYTES;
	return plan->takes_answers ? expect_answers(channel) : 0;
}

int rb_channel_attach(struct rb_channel *channel, struct rb_buffers buffers)
{
	struct rb_link *link = channel->link;

	if (buffers.bytes &&
	    link->transport->attach(link, RB_AREA_DATA, buffers.base, buffers.bytes))
		return -1;
	channel->buffers = buffers;
	return 0;
}

static void say_goodbye(struct rb_channel *channel)
{
	if (channel->error.code || rb_channel_settle(channel))
		return;
	if (!channel->server.version && !channel->plan.takes_answers)
		return;
	channel->dirty_count = 0;
	if (rb_channel_stage_request(channel, NULL) == 0)
		rb_channel_settle(channel);
}

void rb_channel_close(struct rb_channel *channel)
{
	if (!channel->link)
		return;
	channel->final_counters = rb_channel_counters(channel);
	say_goodbye(channel);
	rb_link_delete(channel->link);
	channel->link = NULL;
	free(channel->messages);
	free(channel->dirty);
	free(channel->staged);
}

struct rb_counters rb_channel_counters(const struct rb_channel *channel)
{
	const struct rb_link *link = channel->link;

	if (!link)
		return channel->final_counters;
	return (struct rb_counters){
		.work_requests = link->lone_requests + link->chained_requests,
		.doorbells = link->lone_requests + link->chains,
		.flushes = channel->flushes_sent,
	};
}
