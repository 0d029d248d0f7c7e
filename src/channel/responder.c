/* SPDX-License-Identifier: BSD-3-Clause */
#include "responder.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

enum {
	ANSWER_STRIDE = RB_CACHE_LINE_BYTES,
	ANSWER_AREA_BYTES = RB_SERVER_SEND_SIZE * ANSWER_STRIDE,
	SIGNAL_INTERVAL = RB_SERVER_SEND_SIZE / 4,
};

int rb_responder_open(struct rb_responder *responder)
{
	responder->slot_bytes =
		rb_round_up(rb_slot_bytes(responder->terms.max_ranges) + responder->plan.data_bytes,
			    RB_CACHE_LINE_BYTES);
	size_t bytes = ANSWER_AREA_BYTES + responder->terms.slots * responder->slot_bytes;
	uint8_t *earlier = responder->messages;

	responder->messages = rb_allocate_aligned(bytes, &responder->error);
	bool failed = !responder->messages ||
		      responder->link->transport->attach(responder->link, RB_AREA_MESSAGES,
							 responder->messages, bytes);

	free(earlier);
	if (failed)
		return -1;
	for (size_t at = ANSWER_AREA_BYTES; at < bytes; at += responder->slot_bytes)
		if (responder->link->transport->post_receive(responder->link, at,
							     responder->slot_bytes))
			return -1;
	return 0;
}

void rb_responder_hang_up(struct rb_responder *responder)
{
	responder->link->transport->hang_up(responder->link);
	responder->link->closed = false;
	*responder = (struct rb_responder){
		.link = responder->link, .plan = responder->plan, .messages = responder->messages};
}

void rb_responder_close(struct rb_responder *responder)
{
	rb_link_delete(responder->link);
	free(responder->messages);
}

static bool has_room(const struct rb_responder *responder)
{
	return responder->send_taken - responder->send_done < RB_SERVER_SEND_SIZE;
}

int rb_responder_probe(struct rb_responder *responder)
{
	if (!has_room(responder))
		return 0;
	responder->send_signalled = ++responder->send_taken;
	return responder->link->post(
		responder->link, &(struct rb_work){.id = responder->send_taken, .op = RB_OP_PROBE},
		1);
}

int rb_responder_read(struct rb_responder *responder, const struct rb_completion *completion,
		      struct rb_request *request, struct rb_tail *tail)
{
	uint64_t size_bytes = responder->plan.region->size_bytes;

	if (completion->kind == RB_RECEIVED_IMMEDIATE)
		return rb_immediate_decode(be32toh(completion->immediate_big_endian),
					   completion->bytes, &responder->terms, size_bytes,
					   request, &responder->error);
	const uint8_t *message = responder->messages + completion->id;

	if (responder->plan.takes_commits &&
	    rb_is_commit(message, completion->bytes, &responder->terms))
		return rb_commit_decode(message, completion->bytes, &responder->terms, size_bytes,
					request, tail, &responder->error);
	if (rb_request_decode(message, completion->bytes, &responder->terms, size_bytes, request,
			      &responder->error))
		return -1;
	if (RB_UNLIKELY(!request->count))
		responder->said_goodbye = true;
	return 0;
}

/* Sends the answers that are owed, as far as there is room. */
static int answer(struct rb_responder *responder)
{
	for (; responder->owed_count && has_room(responder); responder->owed_count--) {
		size_t at = responder->send_taken++ % RB_SERVER_SEND_SIZE * ANSWER_STRIDE;
		uint64_t context = responder->owed[responder->owed_first++ % RB_MAX_SLOTS];
		struct rb_work work = {
			.local = at,
			.bytes = rb_answer_encode(responder->messages + at, context),
			.op = RB_OP_SEND,
		};

		if (responder->send_taken - responder->send_signalled >= SIGNAL_INTERVAL)
			work.id = responder->send_signalled = responder->send_taken;
		if (responder->link->post(responder->link, &work, 1))
			return -1;
	}
	return 0;
}

/* In place of all answers, the client is told the cause. */
static RB_OUT_OF_LINE int fail_medium(struct rb_responder *responder)
{
	responder->medium_has_failed = true;
	responder->owed_count = responder->terms.version ? 1 : 0;
	responder->owed[responder->owed_first % RB_MAX_SLOTS] =
		RB_FAILURE_CONTEXT | (unsigned)responder->error.code;
	answer(responder);
	return -1;
}

static int flush(struct rb_responder *responder, uint64_t offset, uint64_t bytes)
{
	const struct rb_region *region = responder->plan.region;

	if (RB_UNLIKELY(responder->plan.medium.flush))
		return responder->plan.medium.flush(region, offset, bytes, &responder->error)
			       ? fail_medium(responder)
			       : 0;
	region->flush(region->base + offset, bytes);
	return 0;
}

static int drain(struct rb_responder *responder)
{
	if (RB_UNLIKELY(responder->plan.medium.drain))
		return responder->plan.medium.drain(responder->plan.region, &responder->error)
			       ? fail_medium(responder)
			       : 0;
	responder->plan.region->drain();
	return 0;
}

RB_FLAT int rb_responder_place(struct rb_responder *responder, uint64_t offset, const void *data,
			       uint64_t bytes)
{
	const struct rb_region *region = responder->plan.region;

	if (region->copy)
		region->copy(region->base + offset, data, bytes);
	else
		memcpy(region->base + offset, data, bytes);
	return region->copy && !responder->plan.medium.flush ? 0 : flush(responder, offset, bytes);
}

static int store_tail(struct rb_responder *responder, struct rb_tail tail)
{
	uint64_t *word = (uint64_t *)(responder->plan.region->base + tail.offset);

	__atomic_store_n(word, htole64(tail.value), __ATOMIC_RELEASE);
	return flush(responder, tail.offset, sizeof(*word));
}

/* A tail may become durable as soon as it is stored, so its records are drained first. */
static RB_OUT_OF_LINE RB_FLAT int store_tails(struct rb_responder *responder)
{
	if (drain(responder))
		return -1;
	for (unsigned each = 0; each < responder->tail_count; each++)
		if (store_tail(responder, responder->tails[each]))
			return -1;
	responder->tail_count = 0;
	return 0;
}

static inline int take_request(struct rb_responder *responder,
			       const struct rb_completion *completion, rb_read_request *read)
{
	struct rb_request request = {.context = responder->last_context + 1,
				     .ranges = responder->ranges};
	struct rb_tail tail = {0};

	if (read(responder, completion, &request, &tail))
		return -1;
	responder->last_context = request.context;
	if (responder->said_goodbye)
		return 0;
	if (!responder->plan.takes_requests || responder->owed_count == RB_MAX_SLOTS ||
	    (tail.value && responder->tail_count == RB_MAX_SLOTS))
		return RB_FAIL(&responder->error, EPROTO,
			       "the client sent more flush requests than were agreed; check that "
			       "it is a librpma engine of the same method");
	for (unsigned i = 0; i < request.count; i++)
		if (flush(responder, request.ranges[i].offset, request.ranges[i].bytes))
			return -1;
	if (tail.value)
		responder->tails[responder->tail_count++] = tail;

	/* Our clients take the last answer for all before it; old ones need each. */
	if (!responder->terms.version || !responder->owed_count)
		responder->owed_count++;
	responder->owed[(responder->owed_first + responder->owed_count - 1) % RB_MAX_SLOTS] =
		request.context;
	return responder->link->transport->post_receive(responder->link, completion->id,
							responder->slot_bytes);
}

static inline int take_arrivals(struct rb_responder *responder, rb_read_request *read)
{
	struct rb_completion completions[RB_POLL_BATCH];
	int count = responder->link->poll(responder->link, completions);

	for (int i = 0; i < count; i++) {
		/* What follows a goodbye is the client hanging up. */
		if (RB_UNLIKELY(completions[i].failure))
			return responder->said_goodbye
				       ? i
				       : responder->link->transport->fail(responder->link,
									  completions[i].failure);
		if (completions[i].kind < RB_RECEIVED)
			responder->send_done = completions[i].id;
		else if (take_request(responder, &completions[i], read))
			return -1;
	}
	return count;
}

/* All requests in hand share one drain, where that takes long. */
static RB_OUT_OF_LINE int take_the_rest(struct rb_responder *responder, rb_read_request *read)
{
	int count;

	do
		count = take_arrivals(responder, read);
	while (count == RB_POLL_BATCH && !responder->said_goodbye);
	return count < 0 ? -1 : 0;
}

static inline int serve(struct rb_responder *responder, rb_read_request *read)
{
	int count = take_arrivals(responder, read);

	if (count <= 0 || !responder->owed_count)
		return count;
	if (RB_UNLIKELY(count == RB_POLL_BATCH) && responder->plan.medium.needs_cpu &&
	    !responder->said_goodbye && take_the_rest(responder, read))
		return -1;
	if (RB_UNLIKELY(responder->tail_count) && store_tails(responder))
		return -1;
	/* An answer promises durability, so the drain comes first. One serves all the flushes. */
	return drain(responder) || answer(responder) ? -1 : count;
}

/* Two copies, so that the usual messages are read with no call. */
RB_FLAT int rb_responder_serve(struct rb_responder *responder)
{
	return RB_UNLIKELY(responder->plan.read_request)
		       ? serve(responder, responder->plan.read_request)
		       : serve(responder, rb_responder_read);
}
