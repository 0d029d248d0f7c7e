/* SPDX-License-Identifier: BSD-3-Clause */
/* The verbs transport's fast path: work requests filled in once, and one doorbell for a batch. */
#include "verbs.h"

/* Here a flush is a small read, which the target's NIC serves only after all earlier writes. */
static const enum ibv_wr_opcode opcodes[RB_OPS] = {
	[RB_OP_READ] = IBV_WR_RDMA_READ,
	[RB_OP_WRITE] = IBV_WR_RDMA_WRITE,
	[RB_OP_WRITE_IMMEDIATE] = IBV_WR_RDMA_WRITE_WITH_IMM,
	[RB_OP_FLUSH] = IBV_WR_RDMA_READ,
	[RB_OP_SEND] = IBV_WR_SEND,
	[RB_OP_PROBE] = IBV_WR_RDMA_WRITE,
	[RB_OP_WORD] = IBV_WR_RDMA_WRITE,
	[RB_OP_FENCED_WORD] = IBV_WR_RDMA_WRITE,
};

void rb_verbs_fill_forms(struct rb_verbs_link *link)
{
	for (enum rb_op op = 0; op < RB_OPS; op++) {
		const struct ibv_mr *mr =
			link->areas[op < RB_OP_FLUSH ? RB_AREA_DATA : RB_AREA_MESSAGES];
		struct rb_verbs_form *form = &link->forms[op];

		*form = (struct rb_verbs_form){
			.request = {.sg_list = &form->piece,
				    .num_sge = op != RB_OP_PROBE,
				    .opcode = opcodes[op],
				    .wr.rdma.rkey =
					    op == RB_OP_PROBE ? RB_PROBE_KEY : link->remote.key},
			.piece.lkey = mr ? mr->lkey : 0,
			.local_base = mr ? (uintptr_t)mr->addr : 0,
			.flags = op == RB_OP_FENCED_WORD ? IBV_SEND_FENCE : 0,
		};
	}
	for (unsigned i = 0; i < link->chain_length; i++)
		link->chain[i] = (struct ibv_send_wr){.next = &link->chain[i + 1],
						      .sg_list = &link->pieces[i],
						      .wr.rdma.rkey = link->remote.key};
}

static inline bool can_go_inline(enum rb_op op)
{
	return op != RB_OP_READ && op != RB_OP_FLUSH;
}

static inline void fill(const struct rb_verbs_link *link, const struct rb_verbs_form *form,
			const struct rb_work *work, struct ibv_send_wr *request,
			struct ibv_sge *piece)
{
	piece->addr = form->local_base + work->local;
	piece->length = work->op == RB_OP_FLUSH ? RB_MIN_REGION_BYTES : (uint32_t)work->bytes;
	request->wr_id = work->id;
	request->send_flags =
		form->flags | (work->id ? IBV_SEND_SIGNALED : 0) |
		(work->bytes <= link->inline_bytes && can_go_inline(work->op) ? IBV_SEND_INLINE
									      : 0);
	request->wr.rdma.remote_addr = link->remote.address + work->remote;
}

static RB_OUT_OF_LINE int fail_post(struct rb_link *base, int code)
{
	return rb_fail_call(base, "post work", code < 0 ? errno : code);
}

static int post_chain(struct rb_verbs_link *link, const struct rb_work *work, unsigned count)
{
	struct ibv_send_wr *request = link->chain, *last = &link->chain[count - 1];

	for (struct ibv_sge *piece = link->pieces; request <= last; request++, piece++, work++) {
		const struct rb_verbs_form *form = &link->forms[work->op];

		fill(link, form, work, request, piece);
		piece->lkey = form->piece.lkey;
		request->num_sge = form->request.num_sge;
		request->opcode = form->request.opcode;
		request->imm_data = htobe32(work->immediate);
	}
	last->next = NULL;
	int code = ibv_post_send(link->qp, link->chain, &link->refused);

	last->next = last + 1;
	return code;
}

#ifdef RB_HAVE_IBV_FLUSH
/* RDMA FLUSH exists only in the newer posting interface. */
static int post_with_native_flush(struct rb_verbs_link *link, const struct rb_work *work,
				  unsigned count)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(link->qp);
	uint8_t placement = link->remote.usage & RB_USAGE_FLUSH_PERSISTENT ? IBV_FLUSH_PERSISTENT
									   : IBV_FLUSH_GLOBAL;

	ibv_wr_start(qp);
	for (; count; count--, work++) {
		uint64_t remote = link->remote.address + work->remote;
		const struct rb_verbs_form *form = &link->forms[work->op];

		qp->wr_id = work->id;
		qp->wr_flags = work->id ? IBV_SEND_SIGNALED : 0;
		if (work->op == RB_OP_FLUSH) {
			ibv_wr_flush(qp, link->remote.key, remote, work->bytes, placement,
				     IBV_FLUSH_RANGE);
			continue;
		}
		if (work->op == RB_OP_READ)
			ibv_wr_rdma_read(qp, link->remote.key, remote);
		else if (work->op == RB_OP_WRITE || work->op == RB_OP_WORD)
			ibv_wr_rdma_write(qp, link->remote.key, remote);
		else if (work->op == RB_OP_SEND)
			ibv_wr_send(qp);
		else
			break;
		ibv_wr_set_sge(qp, form->piece.lkey, form->local_base + work->local,
			       (uint32_t)work->bytes);
	}
	if (!count)
		return ibv_wr_complete(qp);
	ibv_wr_abort(qp);
	return EOPNOTSUPP;
}
#endif

static int post_any(struct rb_verbs_link *link, const struct rb_work *work, unsigned count)
{
#ifdef RB_HAVE_IBV_FLUSH
	if (link->base.native_flush)
		return post_with_native_flush(link, work, count);
#endif
	return post_chain(link, work, count);
}

static RB_OUT_OF_LINE int post_together(struct rb_link *base, const struct rb_work *work,
					unsigned count)
{
	int code = post_any(rb_verbs(base), work, count);

	base->chained_requests += count;
	base->chains++;
	return code ? fail_post(base, code) : 0;
}

static inline __attribute__((always_inline)) int post_alone(struct rb_link *base,
							    const struct rb_work *work)
{
	struct rb_verbs_link *link = rb_verbs(base);
	struct rb_verbs_form *form = &link->forms[work->op];

#ifdef RB_HAVE_IBV_FLUSH
	if (RB_UNLIKELY(base->native_flush))
		return post_together(base, work, 1);
#endif
	base->lone_requests++;
	fill(link, form, work, &form->request, &form->piece);
	if (work->op == RB_OP_WRITE_IMMEDIATE)
		form->request.imm_data = htobe32(work->immediate);
	int code = ibv_post_send(link->qp, &form->request, &link->refused);

	return RB_UNLIKELY(code) ? fail_post(base, code) : 0;
}

int rb_verbs_post_flushed_write(struct rb_link *base, uint64_t local, uint64_t remote,
				uint64_t bytes, uint64_t flush_start, uint64_t id)
{
	uint64_t flush_bytes = remote + bytes - flush_start;

	RB_ASSUME(id);
	if (post_alone(base, &(struct rb_work){0, local, remote, bytes, RB_OP_WRITE, 0}))
		return -1;
	return post_alone(base, &(struct rb_work){id, 0, flush_start, flush_bytes, RB_OP_FLUSH, 0});
}

/*
 * mlx5 copies a request straight to the card (BlueFlame) only if it is posted alone; the card must
 * fetch a chain. So a lone write and what persists it go out one by one, for the sake of latency.
 */
int rb_verbs_post(struct rb_link *base, const struct rb_work *work, unsigned count)
{
	if (count == 1)
		return post_alone(base, work);
	if (count > 2 || (work[1].op != RB_OP_FLUSH && work[1].op != RB_OP_SEND))
		return post_together(base, work, count);
	return post_alone(base, work) ? -1 : post_alone(base, work + 1);
}

int rb_verbs_post_receive(struct rb_link *base, uint64_t offset, size_t bytes)
{
	struct rb_verbs_link *link = rb_verbs(base);
	const struct ibv_mr *mr = link->areas[RB_AREA_MESSAGES];
	struct ibv_sge piece = {(uintptr_t)mr->addr + offset, (uint32_t)bytes, mr->lkey};
	struct ibv_recv_wr request = {.wr_id = offset, .sg_list = &piece, .num_sge = 1};
	struct ibv_recv_wr *refused;
	int code = ibv_post_recv(link->qp, &request, &refused);

	return code ? rb_fail_call(base, "post a receive", code) : 0;
}

static inline int poll_for(struct rb_link *base, int most, struct rb_completion *completions)
{
	int count = ibv_poll_cq(rb_verbs(base)->cq, most, rb_as_wc(completions));

	return RB_UNLIKELY(count < 0) ? rb_fail_call(base, "poll completions", EIO) : count;
}

int rb_verbs_poll(struct rb_link *base, struct rb_completion *completions)
{
	return poll_for(base, RB_POLL_BATCH, completions);
}

static inline int poll_for_one(struct rb_link *base)
{
	int count = poll_for(base, 1, base->alone);

	for (unsigned left = base->alone_polls; !count && left; left--)
		count = poll_for(base, 1, base->alone);
	return count;
}

int rb_verbs_read_alone(struct rb_link *base, uint64_t local, uint64_t remote, uint64_t bytes)
{
	if (post_alone(base, &(struct rb_work){RB_ALONE_ID, local, remote, bytes, RB_OP_READ, 0}))
		return -1;
	return poll_for_one(base);
}

RB_FLAT int rb_verbs_write_alone(struct rb_link *base, uint64_t local, uint64_t remote,
				 uint64_t bytes, uint64_t flush_start)
{
	if (rb_verbs_post_flushed_write(base, local, remote, bytes, flush_start, RB_ALONE_ID))
		return -1;
	return poll_for_one(base);
}

/* The queue is always armed or has an event waiting, so no completion is slept through. */
int rb_verbs_wait(struct rb_link *base, int timeout_ms)
{
	struct rb_verbs_link *link = rb_verbs(base);
	struct ibv_cq *cq;
	void *context;

	if (timeout_ms != RB_UNTIL_SIGNAL &&
	    !rb_await_channel(base, link->channel->fd, link->events->fd, timeout_ms))
		return 0;
	if (ibv_get_cq_event(link->channel, &cq, &context))
		return errno == EINTR ? 0 : rb_fail_call(base, "wait for completions", errno);
	link->unacknowledged_events++; /* acknowledging takes a lock, and can wait for the end */
	return ibv_req_notify_cq(cq, 0) ? rb_fail_call(base, "wait for completions", EIO) : 1;
}
