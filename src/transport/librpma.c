/* SPDX-License-Identifier: BSD-3-Clause */
/* The transport on librpma, which rings the doorbell for each work request. */
#include "rdma.h"

#include <librpma.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

struct link {
	struct rb_link base;
	char port[8];
	struct ibv_context *device;
	struct rpma_peer *peer;
	struct rpma_ep *listener;
	struct rpma_conn_req *request;
	struct rpma_conn *connection;
	struct rdma_cm_id *client;     /* a server's connection, which librpma owns */
	struct rpma_conn *turned_away; /* kept until the next, so that it can read its welcome */
	struct rpma_cq *cq;
	struct rpma_mr_local *areas[RB_AREAS];
	const char *messages;
	struct rpma_mr_remote *remote;
	enum rpma_flush_type flush_type;
	int listener_fd, event_fd, cq_fd;
};

/* librpma returns no errno, and its clean-up overwrites it. It is right when librpma logs. */
static _Thread_local int logged_errno;

static void keep_errno(enum rpma_log_level level, const char *file, int line, const char *function,
		       const char *format, ...)
{
	(void)level, (void)file, (void)line, (void)function, (void)format;
	if (!logged_errno)
		logged_errno = errno;
}

static void silence_librpma(void)
{
	rpma_log_set_function(keep_errno);
	rpma_log_set_threshold(RPMA_LOG_THRESHOLD, RPMA_LOG_LEVEL_ERROR);
}

static int cause(void)
{
	int code = logged_errno ? logged_errno : errno;

	logged_errno = 0;
	return code;
}

static struct link *own(struct rb_link *base)
{
	return (struct link *)base;
}

/* The context of librpma's calls is a pointer, and comes back as a 64-bit id. */
static const void *as_context(uint64_t id)
{
	_Static_assert(sizeof(void *) == sizeof(id), "the librpma transport needs a 64-bit host");
	return (const void *)(uintptr_t)id; /* NOLINT(performance-no-int-to-ptr) */
}

/*
 * librpma has no call that tells who asks to connect. Its last two releases, 1.2 and 1.3, which are
 * the two that we build with, both begin a request like this.
 */
static struct rdma_cm_id *id_of(const struct rpma_conn_req *request)
{
	struct {
		int is_passive;
		struct rdma_cm_id *id;
	} start;

	memcpy(&start, request, sizeof(start));
	return start.id;
}

static int link_open(struct rb_link *base, bool is_server)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct link *link = own(base);

	pthread_once(&once, silence_librpma);
	logged_errno = 0;
	snprintf(link->port, sizeof(link->port), "%u", base->endpoint->port);
	if (base->endpoint->has_tos)
		return RB_FAIL(
			base->error, ENOTSUP,
			"librpma cannot set a type of service; with tos, use transport=verbs "
			"or name no transport");
	if (rb_require_device(base))
		return -1;
	if (rpma_utils_get_ibv_context(base->endpoint->address,
				       is_server ? RPMA_UTIL_IBV_CONTEXT_LOCAL
						 : RPMA_UTIL_IBV_CONTEXT_REMOTE,
				       &link->device) ||
	    !link->device)
		return rb_fail_address(base, is_server, cause());
	if (rpma_peer_new(link->device, &link->peer))
		return rb_fail_call(base, "open the RDMA device", cause());
#ifdef RB_LIBRPMA_HAS_NATIVE_FLUSH
	base->native_flush = rb_device_has_flush(link->device);
#endif
	return rb_read_limits(base, link->device);
}

/*
 * librpma 1.3 needs a provider with create_qp_ex. A request that is never sent makes its queue pair
 * all the same, so a server can ask too. Any other failure shows again when connecting.
 */
static bool link_suits_device(struct rb_link *base)
{
	struct link *link = own(base);
	bool refused = rpma_conn_req_new(link->peer, base->endpoint->address, link->port, NULL,
					 &link->request) &&
		       cause() == EOPNOTSUPP;

	rpma_conn_req_delete(&link->request);
	logged_errno = 0;
	return !refused;
}

static int fail_queues(struct rb_link *base, int code)
{
	if (code != EOPNOTSUPP)
		return rb_fail_queues(base, code);
	return RB_FAIL(base->error, code,
		       "librpma cannot make its queue pair on this device; use transport=verbs, or "
		       "name no transport");
}

static void disconnect(struct rpma_conn **connection)
{
	if (*connection)
		rpma_conn_disconnect(*connection);
	rpma_conn_delete(connection);
}

static void link_stop_listening(struct rb_link *base)
{
	rpma_conn_req_delete(&own(base)->request);
	disconnect(&own(base)->turned_away);
	rpma_ep_shutdown(&own(base)->listener);
}

static void hang_up(struct link *link)
{
	disconnect(&link->connection);
	rpma_conn_req_delete(&link->request);
	logged_errno = 0;
}

static void link_close(struct rb_link *base)
{
	struct link *link = own(base);

	hang_up(link);
	rpma_mr_remote_delete(&link->remote);
	link_stop_listening(base);
	for (int area = 0; area < RB_AREAS; area++)
		rpma_mr_dereg(&link->areas[area]);
	rpma_peer_delete(&link->peer);
}

static int link_attach(struct rb_link *base, enum rb_area area, void *memory, size_t bytes)
{
	struct link *link = own(base);
	int usage = area == RB_AREA_DATA
			    ? RPMA_MR_USAGE_READ_DST | RPMA_MR_USAGE_WRITE_SRC
			    : RPMA_MR_USAGE_SEND | RPMA_MR_USAGE_RECV | RPMA_MR_USAGE_WRITE_SRC;

	if (area == RB_AREA_MESSAGES)
		link->messages = memory;
	rpma_mr_dereg(&link->areas[area]);
	if (rpma_mr_reg(link->peer, memory, bytes, usage, &link->areas[area]))
		return rb_fail_register(base, bytes, false, cause());
	return 0;
}

static int link_expose(struct rb_link *base, const struct rb_region *region,
		       struct rb_descriptor *descriptor)
{
	struct rpma_mr_local **mr = &own(base)->areas[RB_AREA_DATA];
	bool on_demand = rb_medium_of(region)->pages_on_demand;
	uint8_t encoded[RB_DESCRIPTOR_BYTES];
	size_t bytes;

	if (rpma_mr_reg(own(base)->peer, region->base, region->size_bytes, descriptor->usage, mr))
		return rb_fail_register(base, region->size_bytes, on_demand, cause());
	if (on_demand)
		rb_notice(
			base->endpoint,
			"librpma cannot shorten the wait after a page fault in the RDMA device, so "
			"one may stall the client for 655 ms; use transport=verbs");
	for (uint64_t at = 0; on_demand && at < region->size_bytes; at += RB_MAX_IO_BYTES)
		if (rpma_mr_advise(*mr, at, RB_MIN(RB_MAX_IO_BYTES, region->size_bytes - at),
				   IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, IBV_ADVISE_MR_FLAG_FLUSH)) {
			rb_notice_no_prefetch(base);
			break;
		}
	logged_errno = 0;
	if (rpma_mr_get_descriptor_size(*mr, &bytes) || bytes != sizeof(encoded) ||
	    rpma_mr_get_descriptor(*mr, encoded))
		return RB_FAIL(base->error, ENOTSUP,
			       "this librpma has an unknown descriptor; use transport=verbs");
	rb_descriptor_decode(encoded, descriptor);
	return 0;
}

static int link_listen(struct rb_link *base)
{
	struct link *link = own(base);

	if (rpma_ep_listen(link->peer, base->endpoint->address, link->port, &link->listener))
		return rb_fail_listen(base, cause());
	rpma_ep_get_fd(link->listener, &link->listener_fd);
	return 0;
}

static struct rpma_conn_cfg *configure(struct rb_link *base, struct rb_queue_sizes sizes)
{
	struct rpma_conn_cfg *config = NULL;

	if (rpma_conn_cfg_new(&config)) {
		rb_fail_queues(base, ENOMEM);
		return NULL;
	}
	rpma_conn_cfg_set_timeout(config, RB_RESOLVE_TIMEOUT_MS);
	rpma_conn_cfg_set_sq_size(config, sizes.send);
	rpma_conn_cfg_set_rq_size(config, sizes.receive);
	rpma_conn_cfg_set_cq_size(config, sizes.send + sizes.receive);
	return config;
}

/* Deleting a client's request rejects it, if that was not done before, and leaves its id behind. */
static void drop_request(struct link *link)
{
	struct rdma_cm_id *id = link->request ? id_of(link->request) : NULL;

	rpma_conn_req_delete(&link->request);
	if (id)
		rdma_destroy_id(id);
	logged_errno = 0;
}

static void link_hang_up(struct rb_link *base)
{
	disconnect(&own(base)->connection);
	drop_request(own(base));
}

static bool reject_stranger(struct link *link, struct rb_private_data *hello)
{
	struct rpma_conn_private_data data = {0};

	rpma_conn_req_get_private_data(link->request, &data);
	rb_copy_private_data(hello, data.ptr, data.len);
	return rb_reject_stranger(&link->base, id_of(link->request), hello);
}

static int link_next_request(struct rb_link *base, struct rb_queue_sizes sizes,
			     struct rb_private_data *hello)
{
	struct link *link = own(base);

	if (!rb_readable(link->listener_fd, -1, RB_WAIT_SLICE_MS))
		return 0;
	struct rpma_conn_cfg *config = configure(base, sizes);

	if (!config)
		return -1;
	int result = rpma_ep_next_conn_req(link->listener, config, &link->request);

	rpma_conn_cfg_delete(&config);
	/* librpma says "invalid" of any event but a request, such as the end of an earlier one. */
	if (result) {
		int code = cause();

		return result == RPMA_E_INVAL ? 0 : fail_queues(base, code);
	}
	if (reject_stranger(link, hello)) {
		drop_request(link);
		return 0;
	}
	link->client = id_of(link->request);
	return 1;
}

/* Uses the request up. librpma leaves a client's id behind if it cannot accept it. */
static int start_connection(struct link *link, const struct rb_private_data *mine,
			    struct rpma_conn **connection)
{
	struct rpma_conn_private_data data = {(void *)mine->bytes, (uint8_t)mine->size};
	struct rdma_cm_id *id = id_of(link->request);

	rb_set_ack_timeout(&link->base, id);
	int result = rpma_conn_req_connect(&link->request, data.len ? &data : NULL, connection);

	if (result && link->listener)
		rdma_destroy_id(id);
	return result;
}

/* Returns the event that ends the handshake. librpma would drop what a rejection says. */
static int shake_hands(struct link *link, const struct rb_private_data *mine,
		       struct rb_private_data *theirs)
{
	if (start_connection(link, mine, &link->connection)) {
		int code = cause();

		/* Soft-iWARP makes its TCP connection within the call, and so is refused there. */
		return code == ECONNREFUSED ? RDMA_CM_EVENT_REJECTED
					    : rb_fail_call(&link->base, "connect", code);
	}
	rpma_conn_get_event_fd(link->connection, &link->event_fd);
	rpma_conn_get_cq(link->connection, &link->cq);
	rpma_cq_get_fd(link->cq, &link->cq_fd);
	return rb_next_event(&link->base, &(struct rdma_event_channel){link->event_fd}, theirs);
}

static int link_accept(struct rb_link *base, const struct rb_private_data *welcome)
{
	if (shake_hands(own(base), welcome, NULL) != RDMA_CM_EVENT_ESTABLISHED)
		return rb_fail_call(base, "accept", ECONNABORTED);
	return 0;
}

static void link_turn_away(struct rb_link *base, const struct rb_private_data *busy)
{
	struct link *link = own(base);
	struct rb_private_data hello;

	if (rb_readable(link->listener_fd, -1, 0) &&
	    rpma_ep_next_conn_req(link->listener, NULL, &link->request) == 0) {
		if (!reject_stranger(link, &hello) &&
		    rb_hello_peek(hello.bytes, hello.size).knows_busy) {
			disconnect(&link->turned_away);
			start_connection(link, busy, &link->turned_away);
		}
		drop_request(link);
	}
	logged_errno = 0;
}

static int link_connect(struct rb_link *base, struct rb_queue_sizes sizes,
			const struct rb_private_data *hello, struct rb_private_data *welcome)
{
	struct link *link = own(base);
	struct rpma_conn_cfg *config = configure(base, sizes);

	if (!config)
		return -1;
	int result = rpma_conn_req_new(link->peer, base->endpoint->address, link->port, config,
				       &link->request);

	rpma_conn_cfg_delete(&config);
	if (result) {
		int code = cause();

		return code == ENOMEM || code == EOPNOTSUPP ? fail_queues(base, code)
							    : rb_fail_address(base, false, code);
	}
	switch (shake_hands(link, hello, welcome)) {
	case RDMA_CM_EVENT_ESTABLISHED:
		return 1;
	case RDMA_CM_EVENT_REJECTED:
		hang_up(link);
		return 0;
	default:
		return rb_fail_address(base, false, EHOSTUNREACH);
	}
}

static int link_use_region(struct rb_link *base, const struct rb_welcome *welcome)
{
	struct link *link = own(base);
	struct rpma_peer_cfg *peer = NULL;
	uint8_t encoded[RB_DESCRIPTOR_BYTES];
	size_t bytes = rb_descriptor_encode(encoded, &welcome->region);
	bool failed = rpma_mr_remote_from_descriptor(encoded, bytes, &link->remote) ||
		      rpma_peer_cfg_new(&peer) ||
		      rpma_peer_cfg_set_direct_write_to_pmem(peer, welcome->direct_write_to_pmem) ||
		      rpma_conn_apply_remote_peer_cfg(link->connection, peer);

	rpma_peer_cfg_delete(&peer);
	link->flush_type = welcome->region.usage & RB_USAGE_FLUSH_PERSISTENT
				   ? RPMA_FLUSH_TYPE_PERSISTENT
				   : RPMA_FLUSH_TYPE_VISIBILITY;
	return failed ? rb_fail_call(base, "use the server's region", EPROTO) : 0;
}

/* librpma's own empty write has the key 0. */
static RB_OUT_OF_LINE int start_probe(struct link *link, uint64_t id)
{
	struct ibv_send_wr *refused, probe = {.wr_id = id,
					      .opcode = IBV_WR_RDMA_WRITE,
					      .send_flags = IBV_SEND_SIGNALED,
					      .wr.rdma.rkey = RB_PROBE_KEY};

	logged_errno = ibv_post_send(link->client->qp, &probe, &refused);
	return logged_errno;
}

static inline int start_work(struct link *link, enum rb_op op, uint64_t local, uint64_t remote,
			     uint64_t bytes, uint64_t id)
{
	int flags = id ? RPMA_F_COMPLETION_ALWAYS : RPMA_F_COMPLETION_ON_ERROR;
	const void *context = as_context(id);

	if (op == RB_OP_WRITE)
		return rpma_write(link->connection, link->remote, remote, link->areas[RB_AREA_DATA],
				  local, bytes, flags, context);
	/* The hint keeps the second most common work out of a table of jumps. */
	if (!RB_UNLIKELY(op != RB_OP_FLUSH))
		return rpma_flush(link->connection, link->remote, remote, bytes, link->flush_type,
				  flags, context);
	if (op == RB_OP_READ)
		return rpma_read(link->connection, link->areas[RB_AREA_DATA], local, link->remote,
				 remote, bytes, flags, context);
	if (op == RB_OP_SEND)
		return rpma_send(link->connection, link->areas[RB_AREA_MESSAGES], local, bytes,
				 flags, context);
	if (op == RB_OP_WORD)
		return rpma_write(link->connection, link->remote, remote,
				  link->areas[RB_AREA_MESSAGES], local, bytes, flags, context);
	if (op == RB_OP_FENCED_WORD)
		return rpma_atomic_write(link->connection, link->remote, remote,
					 link->messages + local, flags, context);
	if (op == RB_OP_PROBE)
		return start_probe(link, id);
	logged_errno = EOPNOTSUPP;
	return -1;
}

static __attribute__((cold, noinline)) int fail_post(struct rb_link *base)
{
	return rb_fail_call(base, "post work", cause());
}

static RB_OUT_OF_LINE int explain_empty_poll(struct rb_link *base, int result)
{
	return result == RPMA_E_NO_COMPLETION ? 0 : rb_fail_call(base, "poll completions", cause());
}

static inline bool start_flushed_write(struct link *link, uint64_t local, uint64_t remote,
				       uint64_t bytes, uint64_t flush_start, uint64_t id)
{
	return start_work(link, RB_OP_WRITE, local, remote, bytes, 0) ||
	       start_work(link, RB_OP_FLUSH, 0, flush_start, remote + bytes - flush_start, id);
}

static int link_post_flushed_write(struct rb_link *base, uint64_t local, uint64_t remote,
				   uint64_t bytes, uint64_t flush_start, uint64_t id)
{
	RB_ASSUME(id);
	base->lone_requests += 2;
	return start_flushed_write(own(base), local, remote, bytes, flush_start, id)
		       ? fail_post(base)
		       : 0;
}

static RB_HOT RB_OUT_OF_LINE int poll_again_for_one(struct rb_link *base, int result)
{
	for (unsigned left = base->alone_polls; left && result == RPMA_E_NO_COMPLETION; left--)
		result = rpma_cq_get_wc(own(base)->cq, 1, rb_as_wc(base->alone), NULL);
	return result ? explain_empty_poll(base, result) : 1;
}

static inline int poll_for_one(struct rb_link *base)
{
	int result = rpma_cq_get_wc(own(base)->cq, 1, rb_as_wc(base->alone), NULL);

	return RB_UNLIKELY(result) ? poll_again_for_one(base, result) : 1;
}

static RB_HOT int link_read_alone(struct rb_link *base, uint64_t local, uint64_t remote,
				  uint64_t bytes)
{
	base->lone_requests++;
	if (start_work(own(base), RB_OP_READ, local, remote, bytes, RB_ALONE_ID))
		return fail_post(base);
	return poll_for_one(base);
}

static RB_HOT int link_write_alone(struct rb_link *base, uint64_t local, uint64_t remote,
				   uint64_t bytes, uint64_t flush_start)
{
	base->lone_requests += 2;
	if (start_flushed_write(own(base), local, remote, bytes, flush_start, RB_ALONE_ID))
		return fail_post(base);
	return poll_for_one(base);
}

/* Four calls in a row cost far less than four turns of link_post()'s loop. */
static RB_FLAT int link_commit_alone(struct rb_link *base, uint64_t local, struct rb_range record,
				     uint64_t word_local, uint64_t word_remote)
{
	struct link *link = own(base);

	base->lone_requests += 4;
	if (start_flushed_write(link, local, record.offset, record.bytes, record.offset, 0) ||
	    start_work(link, RB_OP_FENCED_WORD, word_local, word_remote, RB_WORD_BYTES, 0) ||
	    start_work(link, RB_OP_FLUSH, 0, word_remote, RB_WORD_BYTES, RB_ALONE_ID))
		return fail_post(base);
	return poll_for_one(base);
}

static int link_post(struct rb_link *base, const struct rb_work *work, unsigned count)
{
	const struct rb_work *end = work + count;

	while (work != end &&
	       !start_work(own(base), work->op, work->local, work->remote, work->bytes, work->id))
		work++;
	base->lone_requests += count;
	return work == end ? 0 : fail_post(base);
}

static int link_post_receive(struct rb_link *base, uint64_t offset, size_t bytes)
{
	struct link *link = own(base);
	struct rpma_mr_local *mr = link->areas[RB_AREA_MESSAGES];

	if (link->connection
		    ? rpma_recv(link->connection, mr, offset, bytes, as_context(offset))
		    : rpma_conn_req_recv(link->request, mr, offset, bytes, as_context(offset)))
		return rb_fail_call(base, "post a receive", cause());
	return 0;
}

static int link_poll(struct rb_link *base, struct rb_completion *completions)
{
	int count;
	int result = rpma_cq_get_wc(own(base)->cq, RB_POLL_BATCH, rb_as_wc(completions), &count);

	if (!result)
		return count;
	/* A waiter comes here again and again, so it is spared a call. */
	return result == RPMA_E_NO_COMPLETION ? 0 : explain_empty_poll(base, result);
}

/* The queue is always armed or has an event waiting, so no completion is slept through. */
static int link_wait(struct rb_link *base, int timeout_ms)
{
	struct link *link = own(base);

	if (timeout_ms != RB_UNTIL_SIGNAL &&
	    !rb_await_channel(base, link->cq_fd, link->event_fd, timeout_ms))
		return 0;
	int result = rpma_cq_wait(link->cq);

	if (!result)
		return 1;
	return result == RPMA_E_NO_COMPLETION && errno == EINTR
		       ? 0
		       : rb_fail_call(base, "wait for completions", cause());
}

static struct rb_wakers link_wakers(struct rb_link *base)
{
	return (struct rb_wakers){own(base)->cq_fd, own(base)->event_fd};
}

const struct rb_transport rb_librpma_transport = {
	.name = "librpma",
	.link_bytes = sizeof(struct link),
	.open = link_open,
	.suits_device = link_suits_device,
	.close = link_close,
	.attach = link_attach,
	.expose = link_expose,
	.listen = link_listen,
	.next_request = link_next_request,
	.accept = link_accept,
	.turn_away = link_turn_away,
	.hang_up = link_hang_up,
	.stop_listening = link_stop_listening,
	.connect = link_connect,
	.use_region = link_use_region,
	.post = link_post,
	.read_alone = link_read_alone,
	.write_alone = link_write_alone,
	.commit_alone = link_commit_alone,
	.post_flushed_write = link_post_flushed_write,
	.post_receive = link_post_receive,
	.poll = link_poll,
	.fail = rb_fail_completion,
	.wait = link_wait,
	.wakers = link_wakers,
};
