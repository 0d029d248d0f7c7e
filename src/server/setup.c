/* SPDX-License-Identifier: BSD-3-Clause */
/* A server before it serves: expose a region, listen, and accept one client. */
#include "../wire/label.h"
#include "server.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#define PEER_TIMEOUTS_FOR_A_RETURN 10

/* With eADR, a store is durable in the cache. */
static int leave_in_cache(const struct rb_region *region, uint64_t offset, uint64_t bytes,
			  struct rb_error *error)
{
	(void)region, (void)offset, (void)bytes, (void)error;
	return 0;
}

static int start(struct rb_server *server)
{
	struct rb_server_config *config = &server->config;
	struct rb_responder *responder = &server->responder;
	const struct rb_transport *transport = config->endpoint.transport;
	const struct rb_persistency *method = rb_method_of(config->endpoint.method);

	if (!method)
		return RB_FAIL(&responder->error, EINVAL, "the endpoint needs a method");
	responder->plan = (struct rb_responder_plan){
		.region = config->region,
		.medium = *rb_medium_of(config->region),
		.read_request = method->read_request,
		.data_bytes = rb_method_data_bytes(method),
		.takes_requests = method->takes_requests,
		.takes_commits = method->takes_requests &&
				 (uintptr_t)config->region->base % RB_WORD_BYTES == 0,
	};
	if (responder->plan.medium.needs_cpu && !method->takes_requests)
		return RB_FAIL(
			&responder->error, ENOTSUP,
			"%s cannot serve a disk, which only the target's CPU can write; use GPSPM, send or mode=sw",
			method->name);
	if (config->region->eadr)
		responder->plan.medium.flush = leave_in_cache;
	server->region.usage = RB_USAGE_READ | (method->stage_write ? 0 : RB_USAGE_WRITE);
	if (!method->takes_requests)
		server->region.usage |= responder->plan.medium.is_persistent
						? RB_USAGE_FLUSH_PERSISTENT
						: RB_USAGE_FLUSH_VISIBLE;
	/* Only verbs can shorten the stall that a page fault in the NIC costs the client. */
	if (responder->plan.medium.pages_on_demand && transport && transport->fallback)
		config->endpoint.transport = transport->fallback;
	if (rb_allow_list_init(&server->allow_list, config, &responder->error))
		return -1;
	struct rb_link *link = rb_link_new(&config->endpoint, true, &responder->error);

	if (!link)
		return -1;
	responder->link = link;
	link->allow_list = &server->allow_list;
	if (link->transport->expose(link, config->region, &server->region))
		return -1;
	server->native_flush = link->native_flush;
	if (getrandom(&server->visit, sizeof(server->visit), 0) < 0)
		return RB_FAIL(&responder->error, errno, "cannot get a random number: %m");
	return link->transport->listen(link);
}

struct rb_server *rb_server_new(const struct rb_server_config *config, struct rb_error *error)
{
	rb_clear_error(error);
	struct rb_server *server = rb_allocate(sizeof(*server), error);

	if (!server)
		return NULL;
	server->config = *config;
	if (start(server)) {
		*error = server->responder.error;
		rb_server_delete(server);
		return NULL;
	}
	return server;
}

void rb_server_delete(struct rb_server *server)
{
	if (!server)
		return;
	rb_responder_close(&server->responder);
	free(server);
}

const char *rb_server_transport_name(const struct rb_server *server)
{
	return server->responder.link->transport->name;
}

static unsigned most_slots(const struct rb_server *server)
{
	if (!server->responder.plan.takes_requests)
		return 1; /* for the goodbye */
	return RB_MIN(RB_MAX_SLOTS, server->responder.link->max_work);
}

static bool holds_users_log(const struct rb_region *region)
{
	struct rb_label label = rb_label_of(region->base, region->size_bytes);

	return region->other_log_end || (label.format && !label.by_benchmark);
}

int rb_server_fail_for_log(struct rb_server *server)
{
	const struct rb_server_config *config = &server->config;
	char where[64] = "with the range";

	if (config->region->other_log_end)
		snprintf(where, sizeof(where), "at byte %" PRIu64 " of the device or file",
			 config->region->other_log_end);
	return RB_FAIL(
		&server->responder.error, EEXIST,
		"no job may write to the range on port %u: it holds a log that is not marked "
		"as a benchmark's, which ends %s; name other memory, or give %s overwrite=1",
		config->endpoint.port, where,
		server->responder.terms.version ? "the client" : "this server");
}

void rb_server_drop_client(struct rb_server *server)
{
	rb_responder_hang_up(&server->responder);
	server->has_client = false;
}

static int welcome_client(struct rb_server *server, const struct rb_private_data *hello)
{
	struct rb_link *link = server->responder.link;
	const struct rb_server_config *config = &server->config;
	enum rb_method method = config->endpoint.method;
	struct rb_hello *terms = &server->responder.terms;
	struct rb_private_data data;

	if (rb_hello_decode(hello->bytes, hello->size, terms, &server->responder.error))
		return -1;
	if (!terms->version && server->responder.plan.read_request)
		return RB_FAIL(
			&server->responder.error, EPROTO,
			"the client is one of fio's old engines, which have only APM and GPSPM");
	server->holds_users_log = holds_users_log(config->region);
	if (server->holds_users_log && !terms->version && !config->overwrite)
		return rb_server_fail_for_log(server);
	terms->slots = RB_MIN(terms->version ? terms->slots : RB_MAX(config->slots, 1),
			      most_slots(server));
	struct rb_welcome welcome = {
		.version = terms->version,
		.method = method,
		.slots = server->responder.plan.takes_requests ? terms->slots : 0,
		.direct_write_to_pmem = config->direct_write_to_pmem || config->region->eadr,
		.has_eadr = config->region->eadr,
		.native_flush = server->native_flush,
		.region = server->region,
		.takes_commits = server->responder.plan.takes_commits,
		.holds_users_log = server->holds_users_log,
		.has_token = config->endpoint.token,
		.visit = server->visit + 1,
	};

	/* A client of the other method is welcomed too, so that it can tell its user. */
	data.size = rb_welcome_encode(data.bytes, &welcome);
	if (rb_responder_open(&server->responder) || link->transport->accept(link, &data))
		return -1;
	server->visit++;
	welcome.version = RB_WIRE_VERSION;
	welcome.busy = true;
	welcome.region.key = 0;
	server->busy.size = rb_welcome_encode(server->busy.bytes, &welcome);
	return 0;
}

/* Any other failure is that of one request, whose client may have given up long ago. */
static bool ends_the_server(const struct rb_server *server)
{
	int code = server->responder.error.code;

	if (code == EEXIST)
		return !server->config.keeps_serving;
	return code == ECANCELED || code == ENOMEM || code == EPERM || code == EAGAIN ||
	       code == EOPNOTSUPP || code == ENODEV || code == ENETDOWN;
}

/*
 * Each turn counts as one slice of the wait at most, so that a server that was stopped for a while
 * still gives its client a chance.
 */
static int await_client(struct rb_server *server, uint64_t limit_us)
{
	struct rb_link *link = server->responder.link;
	const struct rb_endpoint *endpoint = &server->config.endpoint;
	struct rb_error *error = &server->responder.error;
	struct rb_queue_sizes sizes = {RB_SERVER_SEND_SIZE, most_slots(server)};
	int noticed_code = 0;

	for (uint64_t waited_us = 0; !limit_us || waited_us < limit_us;) {
		uint64_t start_us = rb_now_us();
		struct rb_private_data hello;
		int found = link->transport->next_request(link, sizes, &hello);

		if (found > 0 && welcome_client(server, &hello) == 0)
			return 0;
		if (found) {
			if (ends_the_server(server))
				return -1;
			if (error->code != noticed_code)
				rb_notice(endpoint, "dropped a request to connect: %s",
					  error->text);
			noticed_code = error->code;
			rb_server_drop_client(server);
		}
		if (rb_check_stop(endpoint, error))
			return -1;
		waited_us += RB_MIN(rb_now_us() - start_us, RB_WAIT_SLICE_MS * UINT64_C(1000));
	}
	if (server->awaits_return)
		return RB_FAIL(
			error, ETIMEDOUT,
			"the client on port %u did not come back within %g s; see its output",
			endpoint->port, RB_SECONDS(limit_us));
	return RB_FAIL(error, ETIMEDOUT,
		       "no client came to %s port %u within %g s; start it with the same serverip, "
		       "port and numjobs, or raise connect_timeout",
		       endpoint->address, endpoint->port, RB_SECONDS(limit_us));
}

/* A limit of 0 is none. */
static uint64_t wait_limit_us(const struct rb_server *server)
{
	uint64_t connect_us = server->config.endpoint.connect_timeout_us;
	uint64_t return_us = PEER_TIMEOUTS_FOR_A_RETURN * server->config.endpoint.peer_timeout_us;

	if (!server->awaits_return || !return_us)
		return connect_us;
	return connect_us ? RB_MIN(connect_us, return_us) : return_us;
}

int rb_server_accept(struct rb_server *server)
{
	const struct rb_hello *terms = &server->responder.terms;
	struct rb_method_names ours = rb_method_names(server->config.endpoint.method);

	if (await_client(server, wait_limit_us(server)))
		return -1;
	server->has_client = true;
	rb_allow_list_report_client(&server->allow_list);
	if (!terms->version || terms->method == server->config.endpoint.method)
		return 0;
	struct rb_method_names theirs = rb_method_names(terms->method);

	return RB_FAIL(
		&server->responder.error, EPROTO,
		"the client runs %s, and this server %s; use ioengine=librpma_%s_server here, "
		"or ioengine=librpma_%s_client there; for a log, give both the same mode",
		theirs.name, ours.name, theirs.word, ours.word);
}
