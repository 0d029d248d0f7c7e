/* SPDX-License-Identifier: BSD-3-Clause */
/* A server's run: serve one client, and wait between its requests. */
#include "server.h"

#include "../base/ticker.h"

#define STEPS_PER_CLOCK_READ 255 /* on average */
#define FEWEST_TIMED_WORKS 16
#define CHORES_EVERY_US (RB_WAIT_SLICE_MS * UINT64_C(1000) / 2)
#define LINGER_US 1000000

/*
 * An idle client sends nothing, and an APM client's I/O is invisible here, so silence is no
 * fault. After a quarter of the limit a probe goes out, and its completion ends the silence.
 */
static int check_client(struct rb_server *server, uint64_t heard_us)
{
	const struct rb_endpoint *endpoint = &server->config.endpoint;

	if (rb_expired(heard_us, endpoint->peer_timeout_us / 4) &&
	    !rb_responder_expects_news(&server->responder))
		return rb_responder_probe(&server->responder);
	if (rb_expired(heard_us, endpoint->peer_timeout_us))
		return RB_FAIL(
			&server->responder.error, ETIMEDOUT,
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
static RB_OUT_OF_LINE int look_around(struct rb_server *server, struct watch *watch)
{
	struct rb_link *link = server->responder.link;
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
	if (rb_check_stop(endpoint, &server->responder.error))
		return -1;
	link->transport->turn_away(link, &server->busy);
	if (now_us - watch->heard_us < CHORES_EVERY_US)
		return 0;
	/* Only such a wait notices a disconnect. */
	if (rb_link_sleep(link, 0))
		return -1;
	return link->closed ? 0 : check_client(server, watch->heard_us);
}

static int note_disconnect(struct rb_server *server)
{
	const struct rb_endpoint *endpoint = &server->config.endpoint;

	if (!server->responder.terms.version && !server->responder.plan.takes_requests)
		return 0; /* an old APM client has no goodbye */
	if (server->holds_users_log && server->responder.terms.spares_logs)
		return rb_server_fail_for_log(server);
	return RB_FAIL(&server->responder.error, ECONNRESET,
		       "the client on port %u went away without finishing; see its output",
		       endpoint->port);
}

/* Random, so that no rhythm of the client's can hide from the timed steps. */
static unsigned draw_gap(struct rb_server *server)
{
	return STEPS_PER_CLOCK_READ / 2 + 1 +
	       (unsigned)(rb_mix64(server->gaps++) % STEPS_PER_CLOCK_READ);
}

/* It stands for all the steps since the last such one. */
static RB_OUT_OF_LINE int timed_step(struct rb_server *server)
{
	uint64_t start_ns = rb_now_ns();
	int count = rb_server_step(server);

	if (count <= 0)
		return count;
	server->last_work_ns = rb_now_ns();
	if (!server->timed_works++)
		server->first_work_ns = server->last_work_ns;
	else
		server->timed_work_ns += server->last_work_ns - start_ns;
	return count;
}

bool rb_server_times(const struct rb_server *server, uint64_t *wait_ns, uint64_t *total_ns)
{
	*total_ns = server->last_work_ns - server->first_work_ns;
	*wait_ns = *total_ns - RB_MIN(server->timed_work_ns * STEPS_PER_CLOCK_READ, *total_ns);
	return server->responder.plan.takes_requests && server->timed_works >= FEWEST_TIMED_WORKS;
}

static RB_FLAT int serve_until_goodbye(struct rb_server *server, struct watch watch)
{
	struct rb_link *link = server->responder.link;
	for (unsigned steps_left = STEPS_PER_CLOCK_READ;;) {
		bool reads_clock = !--steps_left;
		int count = RB_UNLIKELY(reads_clock) ? timed_step(server) : rb_server_step(server);

		if (reads_clock)
			steps_left = draw_gap(server);
		if (count < 0 || server->responder.said_goodbye)
			return count < 0 ? -1 : 0;
		if (count) {
			watch.heard = true;
			watch.sleeps = watch.polling == RB_POLL_SLEEP;
		} else if (link->closed) {
			return note_disconnect(server);
		} else if (watch.sleeps) {
			int woken = link->transport->wait(link, watch.sleep_ms);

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
	bool takes_requests = server->responder.plan.takes_requests;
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

/* The client hangs up first, once it knows that its goodbye has arrived, or that the medium has
 * failed. */
static void linger(struct rb_server *server)
{
	uint64_t start_us = rb_now_us();

	while (!server->responder.link->closed && !rb_expired(start_us, LINGER_US))
		if (rb_link_sleep(server->responder.link, RB_WAIT_SLICE_MS))
			break;
}

/* Whether the connection was lost, as opposed to ended by a mistake that would come again. */
static bool may_return(const struct rb_responder *responder)
{
	return responder->terms.may_return &&
	       (responder->error.code == ECONNRESET || responder->error.code == ETIMEDOUT);
}

static int serve_in_turn(struct rb_server *server)
{
	const struct rb_server_config *config = &server->config;
	struct rb_error *failure = &server->responder.error;

	for (bool is_first = true;; is_first = false) {
		int result = rb_server_accept(server) ? -1 : serve(server);

		if (!server->has_client)
			return config->keeps_serving && !is_first && failure->code == ETIMEDOUT
				       ? 0
				       : -1;
		server->awaits_return = !config->keeps_serving && may_return(&server->responder);
		if (failure->code == ECANCELED || server->responder.medium_has_failed ||
		    !(config->keeps_serving || server->awaits_return))
			return result;
		if (result)
			rb_notice(&config->endpoint, "waiting for %s: %s",
				  server->awaits_return ? "the client's return" : "the next client",
				  failure->text);
		else
			linger(server);
		rb_server_drop_client(server);
		if (rb_check_stop(&config->endpoint, failure))
			return -1;
	}
}

int rb_server_run(struct rb_server *server, struct rb_error *error)
{
	struct rb_link *link = server->responder.link;
	int result = serve_in_turn(server);

	rb_clear_error(error);
	/* From here on, a client waits for the next server on this port. */
	link->transport->stop_listening(link);
	if (result)
		*error = server->responder.error;
	if (server->has_client && (!result || server->responder.medium_has_failed))
		linger(server);
	return result;
}
