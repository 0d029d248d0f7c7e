/* SPDX-License-Identifier: BSD-3-Clause */
/* A server's life: expose a region, accept one client, and wait between its requests. */
#include "server.h"

#include "ticker.h"

#include <stdlib.h>

#define STEPS_PER_CLOCK_READ 256
#define CHORES_EVERY_US (RB_WAIT_SLICE_MS * UINT64_C(1000) / 2)
#define LINGER_US 1000000

static uint8_t usage_of(const struct rb_server_config *config)
{
	uint8_t usage = RB_USAGE_READ | RB_USAGE_WRITE;

	if (config->endpoint.method == RB_GPSPM)
		return usage;
	return usage | (config->region->memory == RB_DRAM ? RB_USAGE_FLUSH_VISIBLE
							  : RB_USAGE_FLUSH_PERSISTENT);
}

struct rb_server *rb_server_new(const struct rb_server_config *config, struct rb_error *error)
{
	const struct rb_transport *transport = config->endpoint.transport;
	struct rb_server *server = rb_allocate(sizeof(*server), error);

	if (!server)
		return NULL;
	server->config = *config;
	server->takes_commits = config->endpoint.method == RB_GPSPM &&
				(uintptr_t)config->region->base % sizeof(uint64_t) == 0;
	server->region.usage = usage_of(config);
	/* Only verbs can shorten the stall that a page fault in the NIC costs the client. */
	if (config->region->memory == RB_FS_DAX && transport && transport->fallback)
		server->config.endpoint.transport = transport->fallback;
	if (rb_gate_init(&server->gate, config, &server->error) == 0)
		server->link = rb_link_new(&server->config.endpoint, true, &server->error);
	if (server->link)
		server->link->gate = &server->gate;
	server->transport = server->link ? server->link->transport : NULL;
	if (!server->link ||
	    server->transport->expose(server->link, config->region, &server->region) ||
	    server->transport->listen(server->link)) {
		*error = server->error;
		rb_server_delete(server);
		return NULL;
	}
	return server;
}

void rb_server_delete(struct rb_server *server)
{
	if (!server)
		return;
	rb_link_delete(server->link);
	free(server->messages);
	free(server);
}

const char *rb_server_transport_name(const struct rb_server *server)
{
	return server->transport->name;
}

static unsigned most_slots(const struct rb_server *server)
{
	if (server->config.endpoint.method == RB_APM)
		return 1; /* for the goodbye */
	return RB_MIN(RB_MAX_SLOTS, server->link->max_work);
}

static int await_client(struct rb_server *server)
{
	const struct rb_endpoint *endpoint = &server->config.endpoint;
	struct rb_queue_sizes sizes = {RB_SERVER_SEND_SIZE, most_slots(server)};
	uint64_t start_us = rb_now_us();
	struct rb_private_data hello;
	int found;

	while (!(found = server->transport->next_request(server->link, sizes, &hello))) {
		if (rb_check_stop(endpoint, &server->error))
			return -1;
		if (rb_expired(start_us, endpoint->connect_timeout_us))
			return RB_FAIL(
				&server->error, ETIMEDOUT,
				"no client came to %s port %u within %g s; start it with the "
				"same serverip, port and numjobs, or raise connect_timeout",
				endpoint->address, endpoint->port,
				RB_SECONDS(endpoint->connect_timeout_us));
	}
	if (found < 0)
		return -1;
	rb_gate_report_client(&server->gate);
	return rb_hello_decode(hello.bytes, hello.size, &server->terms, &server->error);
}

int rb_server_accept(struct rb_server *server)
{
	const struct rb_server_config *config = &server->config;
	enum rb_method method = config->endpoint.method;
	struct rb_hello *terms = &server->terms;
	struct rb_private_data data;

	if (await_client(server))
		return -1;
	terms->slots = RB_MIN(terms->version ? terms->slots : RB_MAX(config->slots, 1),
			      most_slots(server));
	struct rb_welcome welcome = {
		.version = terms->version,
		.method = method,
		.slots = method == RB_GPSPM ? terms->slots : 0,
		.direct_write_to_pmem = config->direct_write_to_pmem,
		.native_flush = server->link->native_flush,
		.region = server->region,
		.takes_commits = server->takes_commits,
	};

	/* A client of the other method is welcomed too, so that it can tell its user. */
	data.size = rb_welcome_encode(data.bytes, &welcome);
	if (rb_server_open_slots(server) || server->transport->accept(server->link, &data))
		return -1;
	welcome.version = RB_WIRE_VERSION;
	welcome.busy = true;
	welcome.region.key = 0;
	server->busy.size = rb_welcome_encode(server->busy.bytes, &welcome);
	if (terms->version && terms->method != method)
		return RB_FAIL(
			&server->error, EPROTO,
			"the client runs %s, and this server %s; use ioengine=%s_server "
			"here, or ioengine=%s_client there; for a log, give both the same mode",
			rb_method_name(terms->method), rb_method_name(method),
			rb_method_engine(terms->method), rb_method_engine(method));
	return 0;
}

/*
 * An idle client sends nothing, and an APM client's I/O is invisible here, so silence is no
 * fault. After a quarter of the limit a probe goes out, and its completion ends the silence.
 */
static int check_client(struct rb_server *server, uint64_t heard_us)
{
	const struct rb_endpoint *endpoint = &server->config.endpoint;

	if (rb_expired(heard_us, endpoint->peer_timeout_us / 4) &&
	    server->send_done == server->send_signalled)
		return rb_server_probe(server);
	if (rb_expired(heard_us, endpoint->peer_timeout_us))
		return RB_FAIL(
			&server->error, ETIMEDOUT,
			"the client on port %u has been silent for %g s; check the initiator "
			"and the link, or raise peer_timeout",
			endpoint->port, RB_SECONDS(endpoint->peer_timeout_us));
	return 0;
}

/* What serving needs to remember between steps. */
struct watch {
	enum rb_polling polling;
	int sleep_ms;
	bool heard; /* something has completed since the clock was last read */
	bool sleeps;
	uint64_t heard_us, chores_us;
};

/* All that goes by the clock: when to fall asleep, stop(), later clients, and a silent one. */
static int look_around(struct rb_server *server, struct watch *watch)
{
	const struct rb_endpoint *endpoint = &server->config.endpoint;
	uint64_t now_us = rb_now_us();

	if (watch->heard)
		watch->heard_us = now_us;
	watch->heard = false;
	if (watch->polling == RB_POLL_ADAPTIVE)
		watch->sleeps = now_us - watch->heard_us >= endpoint->spin_us;
	if (now_us - watch->chores_us < CHORES_EVERY_US)
		return 0;
	watch->chores_us = now_us;
	if (rb_check_stop(endpoint, &server->error))
		return -1;
	server->transport->turn_away(server->link, &server->busy);
	if (now_us - watch->heard_us < CHORES_EVERY_US)
		return 0;
	/* Only such a wait notices a disconnect. */
	if (server->transport->wait(server->link, 0) < 0)
		return -1;
	return server->link->closed ? 0 : check_client(server, watch->heard_us);
}

static int note_disconnect(struct rb_server *server)
{
	const struct rb_endpoint *endpoint = &server->config.endpoint;

	if (!server->terms.version && endpoint->method == RB_APM)
		return 0; /* an old APM client has no goodbye */
	return RB_FAIL(&server->error, ECONNRESET,
		       "the client on port %u went away without finishing; see its output",
		       endpoint->port);
}

static int serve_until_goodbye(struct rb_server *server, struct watch watch)
{
	for (unsigned steps = 1;; steps++) {
		int count = rb_server_step(server);
		bool reads_clock = steps % STEPS_PER_CLOCK_READ == 0;

		if (count < 0 || server->said_goodbye)
			return count < 0 ? -1 : 0;
		if (count) {
			watch.heard = true;
			watch.sleeps = watch.polling == RB_POLL_SLEEP;
		} else if (server->link->closed) {
			return note_disconnect(server);
		} else if (watch.sleeps) {
			int woken = server->transport->wait(server->link, watch.sleep_ms);

			if (woken < 0)
				return -1;
			/* With a ticker, an idle wake-up comes soon, however busy the client is. */
			reads_clock |= !woken || watch.sleep_ms != RB_UNTIL_SIGNAL;
			watch.heard |= woken;
		}
		if (reads_clock && look_around(server, &watch))
			return -1;
	}
}

static int serve(struct rb_server *server)
{
	const struct rb_server_config *config = &server->config;
	bool takes_requests = config->endpoint.method == RB_GPSPM;
	struct watch watch = {.polling = config->polling, .heard = true};
	struct rb_ticker ticker = {0};

	if (!takes_requests || (watch.polling == RB_POLL_ADAPTIVE && !config->endpoint.spin_us))
		watch.polling = RB_POLL_SLEEP;
	if (takes_requests && watch.polling != RB_POLL_SPIN && config->wake_signal)
		ticker = rb_ticker_start(config->wake_signal, RB_WAIT_SLICE_MS);
	watch.sleeps = watch.polling == RB_POLL_SLEEP;
	watch.sleep_ms = ticker.runs ? RB_UNTIL_SIGNAL : RB_WAIT_SLICE_MS;
	int result = serve_until_goodbye(server, watch);

	rb_ticker_stop(&ticker);
	return result;
}

/* The client hangs up first, once it knows that its goodbye has arrived. */
static void linger(struct rb_server *server)
{
	uint64_t start_us = rb_now_us();

	while (!server->link->closed && !rb_expired(start_us, LINGER_US))
		if (server->transport->wait(server->link, RB_WAIT_SLICE_MS) < 0)
			break;
}

int rb_server_run(struct rb_server *server, struct rb_error *error)
{
	bool served = rb_server_accept(server) == 0 && serve(server) == 0;

	/* From here on, a client waits for the next server on this port. */
	server->transport->stop_listening(server->link);
	if (served) {
		linger(server);
		return 0;
	}
	*error = server->error;
	return -1;
}
