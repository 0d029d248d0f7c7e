/* SPDX-License-Identifier: BSD-3-Clause */
/* The target's end of one connection: slots for requests, and a send ring for answers. */
#ifndef RB_RESPONDER_H
#define RB_RESPONDER_H

#include "../transport/link.h"

#define RB_SERVER_SEND_SIZE 128

struct rb_responder;

/*
 * Reads what a completion brought as a request, whose ranges must lie in the region and are then
 * flushed. Data that came with it goes to rb_responder_place(). The tail comes as zeros, and is set
 * only for a commit.
 */
typedef int rb_read_request(struct rb_responder *responder, const struct rb_completion *completion,
			    struct rb_request *request, struct rb_tail *tail);

/* What stays from one client to the next. */
struct rb_responder_plan {
	const struct rb_region *region;
	struct rb_medium medium;
	rb_read_request *read_request; /* NULL for rb_responder_read() */
	size_t data_bytes;	       /* what a slot holds besides a request */
	bool takes_requests;	       /* otherwise only a goodbye is in order */
	bool takes_commits;
};

struct rb_responder {
	struct rb_link *link;
	struct rb_responder_plan plan;
	struct rb_hello terms;

	/* The message area: an answer for each place in the send queue, then the slots. */
	uint8_t *messages;
	size_t slot_bytes; /* in whole cache lines */
	uint64_t send_done, send_signalled, send_taken;

	/* Contexts of requests that are served and wait for their answers. */
	uint64_t owed[RB_MAX_SLOTS];
	unsigned owed_first, owed_count;

	/* Those of the requests in hand, which wait until all their records are durable. */
	struct rb_tail tails[RB_MAX_SLOTS];
	unsigned tail_count;

	uint64_t last_context;
	bool medium_has_failed;
	bool said_goodbye;
	struct rb_range ranges[RB_MAX_RANGES];
	struct rb_error error;
};

/* Posts the receives for a client with these terms. */
int rb_responder_open(struct rb_responder *responder);
/* Forgets the client and any failure. The link goes on listening. */
void rb_responder_hang_up(struct rb_responder *responder);
/* Frees the link too. */
void rb_responder_close(struct rb_responder *responder);

/*
 * Takes in what has arrived, without waiting, and returns how many completions there were. It makes
 * what each request names durable, and then answers.
 */
int rb_responder_serve(struct rb_responder *responder);

/* Reads a request, a commit, an immediate or a goodbye. */
rb_read_request rb_responder_read;

/* Puts data into the region, so that it is durable before the next answer. The range must fit. */
int rb_responder_place(struct rb_responder *responder, uint64_t offset, const void *data,
		       uint64_t bytes);

/* Sends an empty write, which the client's NIC acknowledges if it is alive. */
int rb_responder_probe(struct rb_responder *responder);

/* Whether the client's NIC still has to acknowledge something. */
static inline bool rb_responder_expects_news(const struct rb_responder *responder)
{
	return responder->send_done != responder->send_signalled;
}

#endif
