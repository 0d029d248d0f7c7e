/* SPDX-License-Identifier: BSD-3-Clause */
/* The target's end of one connection: slots for requests, and a send ring for answers. */
#ifndef RB_RESPONDER_H
#define RB_RESPONDER_H

#include "../transport/link.h"

#define RB_SERVER_SEND_SIZE 128

struct rb_responder {
	struct rb_link *link;
	const struct rb_region *region;
	struct rb_hello terms;

	/* The message area: an answer for each place in the send queue, then the slots. */
	uint8_t *messages;
	size_t slot_bytes; /* in whole cache lines */
	uint64_t send_done, send_signalled, send_taken;

	/* Contexts of requests that are served and wait for their answers. */
	uint64_t owed[RB_MAX_SLOTS];
	unsigned owed_first, owed_count;

	uint64_t last_context;
	bool takes_commits;
	bool said_goodbye;
	struct rb_range ranges[RB_MAX_RANGES];
	struct rb_error error;
};

/* Does what a request asks. Its ranges lie in the region. A tail's value is 0 if there is none. */
typedef void rb_serve_request(const struct rb_region *region, const struct rb_request *request,
			      struct rb_tail tail);

/* Posts the receives for a client with these terms. */
int rb_responder_open(struct rb_responder *responder);
/* Forgets the client and any failure. The link goes on listening. */
void rb_responder_hang_up(struct rb_responder *responder);
/* Frees the link too. */
void rb_responder_close(struct rb_responder *responder);

/*
 * Takes in what has arrived, without waiting, and returns how many completions there were. Each
 * request is served, and is then owed an answer. With no serve, only a goodbye is in order.
 */
int rb_responder_poll(struct rb_responder *responder, rb_serve_request *serve);

/* Sends the answers that are owed, as far as there is room. */
int rb_responder_answer(struct rb_responder *responder);

/* Sends an empty write, which the client's NIC acknowledges if it is alive. */
int rb_responder_probe(struct rb_responder *responder);

/* Whether the client's NIC still has to acknowledge something. */
static inline bool rb_responder_expects_news(const struct rb_responder *responder)
{
	return responder->send_done != responder->send_signalled;
}

#endif
