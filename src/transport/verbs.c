/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs.h"

#include <stdio.h>

#define RNR_WAIT_640_US 12 /* a code of the InfiniBand specification; 0 stands for 655 ms */
#define BACKLOG 16	   /* so that strangers leave room for the client */
#define MOST_RETRIES 7	   /* for "receiver not ready", this means forever */

static int next_event(struct rb_verbs_link *link, struct rb_private_data *data)
{
	return rb_next_event(&link->base, link->events, data);
}

/* The type of service is part of the route, so it is set before anything else. */
static int create_id(struct rb_verbs_link *link, struct rdma_event_channel *events,
		     struct rdma_cm_id **id)
{
	uint8_t tos = link->base.endpoint->tos;

	if (!events || rdma_create_id(events, id, NULL, RDMA_PS_TCP))
		return rb_fail_call(&link->base, "make a connection", errno);
	if (link->base.endpoint->has_tos &&
	    rdma_set_option(*id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, sizeof(tos)))
		return rb_fail_call(&link->base, "set the type of service", errno);
	return 0;
}

static int resolve(struct rb_verbs_link *link)
{
	if (create_id(link, link->events, &link->id))
		return -1;
	if (rdma_resolve_addr(link->id, link->address->ai_src_addr, link->address->ai_dst_addr,
			      RB_RESOLVE_TIMEOUT_MS))
		return rb_fail_address(&link->base, false, errno);
	if (next_event(link, NULL) != RDMA_CM_EVENT_ADDR_RESOLVED ||
	    rdma_resolve_route(link->id, RB_RESOLVE_TIMEOUT_MS) ||
	    next_event(link, NULL) != RDMA_CM_EVENT_ROUTE_RESOLVED)
		return rb_fail_address(&link->base, false, EHOSTUNREACH);
	return 0;
}

static int bind_listener(struct rb_verbs_link *link)
{
	link->listener_events = rdma_create_event_channel();
	if (create_id(link, link->listener_events, &link->listener))
		return -1;
	if (rdma_bind_addr(link->listener, link->address->ai_src_addr))
		return errno == EADDRINUSE ? rb_fail_listen(&link->base, errno)
					   : rb_fail_address(&link->base, true, errno);
	return link->listener->verbs ? 0 : rb_fail_address(&link->base, true, ENODEV);
}

static int link_open(struct rb_link *base, bool is_server)
{
	struct rb_verbs_link *link = rb_verbs(base);
	struct rdma_addrinfo hints = {.ai_flags = is_server ? RAI_PASSIVE : 0,
				      .ai_port_space = RDMA_PS_TCP};
	char port[8];

	if (rb_require_device(base))
		return -1;
	snprintf(port, sizeof(port), "%u", base->endpoint->port);
	if (rdma_getaddrinfo(base->endpoint->address, port, &hints, &link->address))
		return rb_fail_address(base, is_server, EHOSTUNREACH);
	link->events = rdma_create_event_channel();
	if (!link->events)
		return rb_fail_call(base, "open the connection manager", errno);
	if (is_server ? bind_listener(link) : resolve(link))
		return -1;
	struct ibv_context *device = (is_server ? link->listener : link->id)->verbs;

	if (rb_verbs_open_domains(link, device))
		return -1;
#ifdef RB_HAVE_IBV_FLUSH
	/* A target allows it always, because librpma 1.3 uses it without asking. */
	link->has_flush =
		(is_server || base->endpoint->native_flush) && rb_device_has_flush(device);
#endif
	return 0;
}

static void hang_up(struct rb_verbs_link *link)
{
	if (link->qp)
		rdma_disconnect(link->id);
	rb_verbs_destroy_queues(link);
	if (link->id)
		rdma_destroy_id(link->id);
	link->id = NULL;
}

static void drop_turned_away(struct rb_verbs_link *link)
{
	if (!link->turned_away)
		return;
	if (link->turned_away->qp) {
		rdma_disconnect(link->turned_away);
		rdma_destroy_qp(link->turned_away);
	}
	rdma_destroy_id(link->turned_away);
	link->turned_away = NULL;
}

static void link_hang_up(struct rb_link *base)
{
	drop_turned_away(rb_verbs(base));
	hang_up(rb_verbs(base));
}

static void link_stop_listening(struct rb_link *base)
{
	struct rb_verbs_link *link = rb_verbs(base);

	drop_turned_away(link);
	if (link->listener)
		rdma_destroy_id(link->listener);
	link->listener = NULL;
}

static void link_close(struct rb_link *base)
{
	struct rb_verbs_link *link = rb_verbs(base);

	link_hang_up(base);
	for (int area = 0; area < RB_AREAS; area++)
		if (link->areas[area])
			ibv_dereg_mr(link->areas[area]);
	rb_verbs_close_domains(link);
	link_stop_listening(base);
	if (link->listener_events)
		rdma_destroy_event_channel(link->listener_events);
	if (link->events)
		rdma_destroy_event_channel(link->events);
	if (link->address)
		rdma_freeaddrinfo(link->address);
}

static int link_attach(struct rb_link *base, enum rb_area area, void *memory, size_t bytes)
{
	struct rb_verbs_link *link = rb_verbs(base);
	unsigned access = IBV_ACCESS_LOCAL_WRITE;

	/* iWARP answers a read with a write. */
	if (link->pd->context->device->transport_type == IBV_TRANSPORT_IWARP)
		access |= IBV_ACCESS_REMOTE_WRITE;
	if (link->areas[area])
		ibv_dereg_mr(link->areas[area]);
	link->areas[area] = ibv_reg_mr(link->pd, memory, bytes, access);
	if (!link->areas[area])
		return rb_fail_register(base, bytes, false, errno);
	rb_verbs_fill_forms(link);
	return 0;
}

/* Never with relaxed ordering: a flush by read relies on following every earlier write. */
static int link_expose(struct rb_link *base, const struct rb_region *region,
		       struct rb_descriptor *descriptor)
{
	struct rb_verbs_link *link = rb_verbs(base);
	bool on_demand = rb_medium_of(region)->pages_on_demand;
	unsigned access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ |
			  (descriptor->usage & RB_USAGE_WRITE ? IBV_ACCESS_REMOTE_WRITE : 0) |
			  (on_demand ? IBV_ACCESS_ON_DEMAND : 0);
	struct ibv_mr *mr = NULL;

#ifdef RB_HAVE_IBV_FLUSH
	if (link->has_flush && descriptor->usage & RB_USAGE_FLUSH_PERSISTENT)
		mr = ibv_reg_mr(link->pd, region->base, region->size_bytes,
				access | IBV_ACCESS_FLUSH_PERSISTENT);
	else if (link->has_flush && descriptor->usage & RB_USAGE_FLUSH_VISIBLE)
		mr = ibv_reg_mr(link->pd, region->base, region->size_bytes,
				access | IBV_ACCESS_FLUSH_GLOBAL);
#endif
	base->native_flush = mr;
	if (!mr)
		mr = ibv_reg_mr(link->pd, region->base, region->size_bytes, access);
	if (!mr)
		return rb_fail_register(base, region->size_bytes, on_demand,
					on_demand && errno == EINVAL ? EOPNOTSUPP : errno);
	link->areas[RB_AREA_DATA] = mr;
	for (uint64_t at = 0; on_demand && at < region->size_bytes; at += RB_MAX_IO_BYTES) {
		struct ibv_sge part = {(uintptr_t)region->base + at,
				       (uint32_t)RB_MIN(RB_MAX_IO_BYTES, region->size_bytes - at),
				       mr->lkey};

		if (ibv_advise_mr(link->pd, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE,
				  IBV_ADVISE_MR_FLAG_FLUSH, &part, 1)) {
			rb_notice_no_prefetch(base);
			break;
		}
	}
	descriptor->address = (uintptr_t)region->base;
	descriptor->size_bytes = region->size_bytes;
	descriptor->key = mr->rkey;
	return 0;
}

static int link_listen(struct rb_link *base)
{
	return rdma_listen(rb_verbs(base)->listener, BACKLOG) ? rb_fail_listen(base, errno) : 0;
}

static struct rdma_conn_param parameters(const struct rb_private_data *data)
{
	return (struct rdma_conn_param){
		.private_data = data->bytes,
		.private_data_len = (uint8_t)data->size,
		.responder_resources = RDMA_MAX_RESP_RES,
		.initiator_depth = RDMA_MAX_INIT_DEPTH,
		.flow_control = 1,
		.retry_count = MOST_RETRIES,
		.rnr_retry_count = MOST_RETRIES,
	};
}

/* Takes an event of the listener. Returns the id of a client that asks to connect, or NULL. */
static struct rdma_cm_id *next_client(struct rb_verbs_link *link, struct rb_private_data *hello)
{
	struct rdma_cm_event *event;
	struct rdma_cm_id *id = NULL;

	if (rdma_get_cm_event(link->listener_events, &event)) {
		rb_fail_call(&link->base, "listen", ENETDOWN);
		return NULL;
	}
	if (event->event == RDMA_CM_EVENT_DEVICE_REMOVAL)
		rb_fail_call(&link->base, "listen", ENODEV);
	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
		id = event->id;
		rb_copy_private_data(hello, event->param.conn.private_data,
				     event->param.conn.private_data_len);
	}
	rdma_ack_cm_event(event);
	return id;
}

/* The listener stays: on iWARP, irdma resets what is not yet accepted when its listener goes. */
static int link_next_request(struct rb_link *base, struct rb_queue_sizes sizes,
			     struct rb_private_data *hello)
{
	struct rb_verbs_link *link = rb_verbs(base);

	if (!rb_readable(link->listener_events->fd, -1, RB_WAIT_SLICE_MS))
		return 0;
	link->id = next_client(link, hello);
	if (!link->id)
		return base->error->code ? -1 : 0;
	if (rb_reject_stranger(base, link->id, hello)) {
		hang_up(link);
		return 0;
	}
	if (rdma_migrate_id(link->id, link->events))
		return rb_fail_call(base, "accept", errno);
	return rb_verbs_create_queues(link, sizes) ? -1 : 1;
}

/* InfiniBand and RoCE, as opposed to iWARP. */
static bool is_infiniband(const struct rb_verbs_link *link)
{
	return link->pd->context->device->transport_type == IBV_TRANSPORT_IB;
}

/* A NIC that meets a page fault says "receiver not ready", and names the wait before a retry. */
static void shorten_retry_wait(struct rb_verbs_link *link)
{
	struct ibv_qp_attr attributes = {.min_rnr_timer = RNR_WAIT_640_US};

	if (is_infiniband(link) && ibv_modify_qp(link->qp, &attributes, IBV_QP_MIN_RNR_TIMER))
		rb_notice(link->base.endpoint,
			  "the RDMA device keeps its wait after \"receiver not ready\", so a page "
			  "fault on File System DAX may stall the client for 655 ms");
}

static int link_accept(struct rb_link *base, const struct rb_private_data *welcome)
{
	struct rb_verbs_link *link = rb_verbs(base);
	struct rdma_conn_param mine = parameters(welcome);

	rb_set_ack_timeout(base, link->id);
	if (rdma_accept(link->id, &mine))
		return rb_fail_call(base, "accept", errno);
	shorten_retry_wait(link);
	if (next_event(link, NULL) != RDMA_CM_EVENT_ESTABLISHED)
		return rb_fail_call(base, "accept", ECONNABORTED);
	/* A target posts no flush, and takes the plain path for its answers. */
	base->native_flush = false;
	return 0;
}

/* The queue pair carries no work, and has no right to the region, which is in another domain. */
static void link_turn_away(struct rb_link *base, const struct rb_private_data *busy)
{
	struct rb_verbs_link *link = rb_verbs(base);
	struct rdma_conn_param mine = parameters(busy);
	struct rb_private_data hello;

	while (!base->error->code && rb_readable(link->listener_events->fd, -1, 0)) {
		struct rdma_cm_id *id = next_client(link, &hello);
		struct ibv_qp_init_attr smallest = {.cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};

		if (!id)
			continue;
		if (rb_reject_stranger(base, id, &hello)) {
			rdma_destroy_id(id);
			return;
		}
		drop_turned_away(link);
		link->turned_away = id;
		if (!rb_hello_peek(hello.bytes, hello.size).knows_busy ||
		    rdma_create_qp(id, NULL, &smallest) || rdma_accept(id, &mine)) {
			rdma_reject(id, NULL, 0);
			drop_turned_away(link);
		}
		return;
	}
}

static int link_connect(struct rb_link *base, struct rb_queue_sizes sizes,
			const struct rb_private_data *hello, struct rb_private_data *welcome)
{
	struct rb_verbs_link *link = rb_verbs(base);
	struct rdma_conn_param mine = parameters(hello);

	if ((!link->id && resolve(link)) || rb_verbs_create_queues(link, sizes))
		return -1;
	rb_set_ack_timeout(base, link->id);
	bool failed = rdma_connect(link->id, &mine);

	/* Soft-iWARP makes its TCP connection within the call, and so is refused there. */
	if (failed && errno != ECONNREFUSED)
		return rb_fail_call(base, "connect", errno);
	switch (failed ? RDMA_CM_EVENT_REJECTED : next_event(link, welcome)) {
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
	struct rb_verbs_link *link = rb_verbs(base);

	link->remote = welcome->region;
	base->native_flush =
		link->has_flush && welcome->native_flush && welcome->region.usage & RB_USAGE_FLUSH;
	/* iWARP need not have them. */
	base->immediates = is_infiniband(link);
	rb_verbs_fill_forms(link);
	return 0;
}

static struct rb_wakers link_wakers(struct rb_link *base)
{
	return (struct rb_wakers){rb_verbs(base)->channel->fd, rb_verbs(base)->events->fd};
}

const struct rb_transport rb_verbs_transport = {
	.name = "verbs",
	.link_bytes = sizeof(struct rb_verbs_link),
	.open = link_open,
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
	.post = rb_verbs_post,
	.read_alone = rb_verbs_read_alone,
	.write_alone = rb_verbs_write_alone,
	.post_flushed_write = rb_verbs_post_flushed_write,
	.post_receive = rb_verbs_post_receive,
	.poll = rb_verbs_poll,
	.fail = rb_fail_completion,
	.wait = rb_verbs_wait,
	.wakers = link_wakers,
};
