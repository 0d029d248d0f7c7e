/* SPDX-License-Identifier: BSD-3-Clause */
/* The transport on libibverbs and librdmacm. verbs.c connects, and the other files serve it. */
#ifndef RB_VERBS_H
#define RB_VERBS_H

#include "rdma.h"

/* A work request of one kind, filled in but for what differs each time. */
struct rb_verbs_form {
	struct ibv_send_wr request;
	struct ibv_sge piece;
	uint64_t local_base;
	unsigned flags;
};

struct rb_verbs_link {
	struct rb_link base;
	struct rdma_addrinfo *address;
	struct rdma_event_channel *events, *listener_events;
	struct rdma_cm_id *listener;
	struct rdma_cm_id *id;
	struct rdma_cm_id *turned_away; /* kept until the next, so that it can read its welcome */
	struct ibv_pd *pd;
	struct ibv_td *thread_domain;
	struct ibv_pd *lock_free_pd; /* pd within the thread domain, where the provider has them */
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	unsigned unacknowledged_events;
	struct ibv_mr *areas[RB_AREAS];
	struct rb_descriptor remote;
	unsigned inline_bytes;
	bool has_flush; /* this end can do RDMA FLUSH, and may */
	struct rb_verbs_form forms[RB_OPS];
	struct ibv_send_wr *chain, *refused;
	struct ibv_sge *pieces;
	unsigned chain_length;
};

static inline struct rb_verbs_link *rb_verbs(struct rb_link *base)
{
	return (struct rb_verbs_link *)base;
}

/* verbs_queues.c */
int rb_verbs_open_domains(struct rb_verbs_link *link, struct ibv_context *device);
void rb_verbs_close_domains(struct rb_verbs_link *link);
int rb_verbs_create_queues(struct rb_verbs_link *link, struct rb_queue_sizes sizes);
void rb_verbs_destroy_queues(struct rb_verbs_link *link);

/* verbs_io.c. Fill the forms again whenever the queues, an area or the remote region change. */
void rb_verbs_fill_forms(struct rb_verbs_link *link);
int rb_verbs_read_alone(struct rb_link *base, uint64_t local, uint64_t remote, uint64_t bytes);
int rb_verbs_write_alone(struct rb_link *base, uint64_t local, uint64_t remote, uint64_t bytes,
			 uint64_t flush_start);
int rb_verbs_post_flushed_write(struct rb_link *base, uint64_t local, uint64_t remote,
				uint64_t bytes, uint64_t flush_start, uint64_t id);
int rb_verbs_post(struct rb_link *base, const struct rb_work *work, unsigned count);
int rb_verbs_post_receive(struct rb_link *base, uint64_t offset, size_t bytes);
int rb_verbs_poll(struct rb_link *base, struct rb_completion *completions);
int rb_verbs_wait(struct rb_link *base, int timeout_ms);

#endif
