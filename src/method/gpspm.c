/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * GPSPM: RDMA writes, then a request. The target's CPU persists what that names, and answers.
 * A send is delivered after all earlier writes on its connection, so the target finds the data.
 */
#include "../wire/old.h"
#include "method.h"

#include <endian.h>

static int start(struct rb_channel *channel)
{
	size_t answers = channel->slots * channel->slot_bytes;
	struct rb_link *link = channel->link;

	if (!channel->server.version) {
		channel->dirty_limit = 1;
		channel->slots = RB_MIN(channel->slots, rb_old_usable_slots(channel->server.slots));
	}
	channel->slots = RB_MIN(channel->slots, channel->server.slots);
	for (size_t slot = 0; slot < channel->slots; slot++)
		if (link->transport->post_receive(link, answers + slot * RB_ANSWER_SLOT_BYTES,
						  RB_ANSWER_SLOT_BYTES))
			return -1;
	return 0;
}

static int check_server(struct rb_channel *channel, enum rb_commit commit)
{
	if (rb_has_tail(commit) && !channel->server.takes_commits)
		return RB_FAIL(
			&channel->error, ENOTSUP,
			"the server on %s port %u cannot store a log's tail; run this "
			"version's librpma_aof_server there with an offset that is a multiple "
			"of 8, or use commit=checksum",
			channel->endpoint.address, channel->endpoint.port);
	return 0;
}

/* A write that is all there is to persist is its own request, which saves a message. */
static RB_FLAT int persist(struct rb_channel *channel)
{
	unsigned shift = rb_immediate_shift(rb_channel_size_bytes(channel));

	if (!channel->link->immediates || !channel->server.version || channel->dirty_count != 1 ||
	    !channel->staged_count)
		return rb_channel_stage_request(channel, NULL);
	struct rb_work *last = &channel->staged[channel->staged_count - 1];

	if (last->op != RB_OP_WRITE || last->remote != channel->dirty->offset ||
	    last->bytes != channel->dirty->bytes || last->remote >> shift << shift != last->remote)
		return rb_channel_stage_request(channel, NULL);
	last->op = RB_OP_WRITE_IMMEDIATE;
	last->immediate = (uint32_t)(last->remote >> shift);
	return 0;
}

static RB_FLAT int commit(struct rb_channel *channel, struct rb_tail tail)
{
	return rb_channel_stage_request(channel, &tail);
}

/* The target serves requests in order, so an answer speaks for all earlier ones too. */
static RB_FLAT int take_answer(struct rb_channel *channel, const struct rb_completion *completion)
{
	uint64_t number;

	if (rb_answer_decode(channel->messages + completion->id, completion->bytes, &number,
			     &channel->error))
		return -1;
	if (number <= channel->flushes_done || number > channel->flushes_sent)
		return RB_FAIL(&channel->error, EPROTO,
			       "the server answered flush %" PRIu64 ", which is not outstanding; "
			       "check that it is a librpma engine",
			       number);
	channel->flushes_done = number;
	return channel->link->transport->post_receive(channel->link, completion->id,
						      RB_ANSWER_SLOT_BYTES);
}

static uint8_t usage(const struct rb_region *region)
{
	(void)region;
	return RB_USAGE_READ | RB_USAGE_WRITE;
}

/* The cache may evict the tail as soon as it is stored, so its records are drained first. */
static void store_tail(const struct rb_region *region, struct rb_tail tail)
{
	uint64_t *word = (uint64_t *)(region->base + tail.offset);

	region->drain();
	__atomic_store_n(word, htole64(tail.value), __ATOMIC_RELEASE);
	region->flush(word, sizeof(*word));
}

static inline void serve_request(const struct rb_region *region, const struct rb_request *request,
				 struct rb_tail tail)
{
	for (unsigned i = 0; i < request->count; i++)
		region->flush(region->base + request->ranges[i].offset, request->ranges[i].bytes);
	if (tail.value)
		store_tail(region, tail);
}

static RB_FLAT int serve(struct rb_responder *responder)
{
	int count = rb_responder_poll(responder, serve_request);

	if (count <= 0 || !responder->owed_count)
		return count;
	/* An answer promises durability, so the drain comes first. One serves all the flushes. */
	responder->region->drain();
	return rb_responder_answer(responder) ? -1 : count;
}

const struct rb_persistency rb_gpspm = {
	.name = "GPSPM",
	.engine = "librpma_gpspm",
	.mode = "sw",
	.start = start,
	.check_server = check_server,
	.persist = persist,
	.take_answer = take_answer,
	.commit = commit,
	.splits_writes = true,
	.usage = usage,
	.serve = serve,
	.takes_requests = true,
};
