/* SPDX-License-Identifier: BSD-3-Clause */
/* The inside of the server. rb_server_run() is accept, then steps with waits between them. */
#ifndef RB_SERVER_H
#define RB_SERVER_H

#include "../method/method.h"

struct rb_server {
	struct rb_responder responder;
	struct rb_server_config config;
	struct rb_allow_list allow_list;
	struct rb_descriptor region;
	bool native_flush;
	bool has_client;
	bool holds_users_log; /* as the client was told */
	bool awaits_return;   /* of a client that it lost, and that goes on with a quorum */
	uint64_t visit;
	struct rb_private_data busy; /* the welcome for later clients */

	/* The timed steps that had work: when the first and the last ended, and the time between
 that they took. */
	uint64_t first_work_ns, last_work_ns, timed_work_ns, timed_works;
	uint64_t gaps; /* between timed steps, so far */
};

/* setup.c: waits for a client that is allowed in, and welcomes it. A bad request is dropped. */
int rb_server_accept(struct rb_server *server);
/* Fails with EEXIST: a user's log keeps this client from writing. */
int rb_server_fail_for_log(struct rb_server *server);
/* Hangs up, so that another can be accepted. */
void rb_server_drop_client(struct rb_server *server);

/* Serves what has arrived, without waiting. Returns how many completions there were. */
static inline int rb_server_step(struct rb_server *server)
{
	return rb_responder_serve(&server->responder);
}

#endif
