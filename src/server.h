/* SPDX-License-Identifier: BSD-3-Clause */
/* The inside of the server. rb_server_run() is accept, then steps with waits between them. */
#ifndef RB_SERVER_H
#define RB_SERVER_H

#include "transport/link.h"

#define RB_SERVER_SEND_SIZE 128

struct rb_server {
	struct rb_link *link;
	const struct rb_transport *transport;
	struct rb_server_config config;
	struct rb_gate gate;
	struct rb_descriptor region;
	struct rb_hello terms;
	struct rb_private_data busy; /* the welcome for later clients */

	/* The message area: an answer for each place in the send queue, then the slots. */
	uint8_t *messages;
	size_t slot_bytes; /* in whole cache lines */
	uint64_t send_done, send_signalled, send_taken;

	/* Contexts of requests that are durable and wait for room in the send queue. */
	uint64_t owed[RB_MAX_SLOTS];
	unsigned owed_first, owed_count;

	uint64_t last_context;
	bool takes_commits;
	bool said_goodbye;
	struct rb_range ranges[RB_MAX_RANGES];
	struct rb_error error;
};

int rb_server_accept(struct rb_server *server);

/* Serves what has arrived, without waiting. Returns how many completions there were. */
int rb_server_step(struct rb_server *server);

/* Posts the receives for a new client. */
int rb_server_open_slots(struct rb_server *server);

/* Sends an empty write, which the client's NIC acknowledges if it is alive. */
int rb_server_probe(struct rb_server *server);

#endif
