/* SPDX-License-Identifier: BSD-3-Clause */
/* The verbs transport's domains and queues, as good as the provider can make them. */
#include "verbs.h"

#include <stdlib.h>

#define WANTED_INLINE_BYTES 256

/* A link belongs to one thread at a time, so its queues need none of the provider's locks. */
int rb_verbs_open_domains(struct rb_verbs_link *link, struct ibv_context *device)
{
	link->pd = ibv_alloc_pd(device);
	if (!link->pd)
		return rb_fail_call(&link->base, "open the RDMA device", errno);
	link->thread_domain = ibv_alloc_td(device, &(struct ibv_td_init_attr){0});
	if (link->thread_domain) {
		struct ibv_parent_domain_init_attr parts = {.pd = link->pd,
							    .td = link->thread_domain};

		link->lock_free_pd = ibv_alloc_parent_domain(device, &parts);
	}
	return rb_read_limits(&link->base, device);
}

void rb_verbs_close_domains(struct rb_verbs_link *link)
{
	if (link->lock_free_pd)
		ibv_dealloc_pd(link->lock_free_pd);
	if (link->thread_domain)
		ibv_dealloc_td(link->thread_domain);
	if (link->pd)
		ibv_dealloc_pd(link->pd);
}

static struct ibv_cq *create_completion_queue(struct rb_verbs_link *link, unsigned size)
{
	struct ibv_context *device = link->pd->context;
	struct ibv_cq_init_attr_ex attributes = {
		.cqe = size,
		.channel = link->channel,
		.wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_IMM,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD,
		.flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED,
		.parent_domain = link->lock_free_pd,
	};
	struct ibv_cq_ex *lock_free =
		link->lock_free_pd ? ibv_create_cq_ex(device, &attributes) : NULL;

	if (lock_free)
		return ibv_cq_ex_to_cq(lock_free);
	return ibv_create_cq(device, (int)size, NULL, link->channel, 0);
}

static int create_queue_pair(struct rb_verbs_link *link, struct rb_queue_sizes sizes,
			     unsigned inline_bytes)
{
	struct ibv_qp_init_attr_ex attributes = {
		.send_cq = link->cq,
		.recv_cq = link->cq,
		.cap = {sizes.send, sizes.receive, 1, 1, inline_bytes},
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = link->lock_free_pd ? link->lock_free_pd : link->pd,
	};

#ifdef RB_HAVE_IBV_FLUSH
	if (link->has_flush) {
		attributes.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
		attributes.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_READ |
					    IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_FLUSH;
	}
#endif
	if (rdma_create_qp_ex(link->id, &attributes))
		return -1;
	link->qp = link->id->qp;
	link->inline_bytes = RB_MIN(inline_bytes, attributes.cap.max_inline_data);
	return 0;
}

int rb_verbs_create_queues(struct rb_verbs_link *link, struct rb_queue_sizes sizes)
{
	link->chain = rb_allocate(sizes.send * sizeof(*link->chain), link->base.error);
	link->pieces = rb_allocate(sizes.send * sizeof(*link->pieces), link->base.error);
	if (!link->chain || !link->pieces)
		return -1;
	link->chain_length = sizes.send;
	link->channel = ibv_create_comp_channel(link->pd->context);
	if (link->channel)
		link->cq = create_completion_queue(link, sizes.send + sizes.receive);
	if (!link->cq || ibv_req_notify_cq(link->cq, 0))
		return rb_fail_queues(&link->base, errno);
	/* No call tells how much a device can send inline. */
	for (unsigned bytes = WANTED_INLINE_BYTES + link->base.header_bytes;
	     create_queue_pair(link, sizes, bytes);
	     bytes = bytes > WANTED_INLINE_BYTES ? WANTED_INLINE_BYTES : bytes / 2)
		if (!bytes)
			return rb_fail_queues(&link->base, errno);
	rb_verbs_fill_forms(link);
	return 0;
}

void rb_verbs_destroy_queues(struct rb_verbs_link *link)
{
	if (link->qp)
		rdma_destroy_qp(link->id);
	if (link->cq) {
		ibv_ack_cq_events(link->cq, link->unacknowledged_events);
		ibv_destroy_cq(link->cq);
	}
	if (link->channel)
		ibv_destroy_comp_channel(link->channel);
	free(link->chain);
	free(link->pieces);
	link->qp = NULL;
	link->cq = NULL;
	link->unacknowledged_events = 0;
	link->channel = NULL;
	link->chain = NULL;
	link->pieces = NULL;
	link->chain_length = 0;
}
