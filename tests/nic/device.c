/* SPDX-License-Identifier: BSD-3-Clause */
/* libibverbs: the device, and its domains, regions and queues. */
#include "nic.h"

#include <dlfcn.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#undef ibv_reg_mr

struct domain {
	struct ibv_pd base;
	bool has_thread_domain;
};

static void *refuse(int code)
{
	errno = code;
	return NULL;
}

static void *zeroed(size_t bytes)
{
	void *memory = calloc(1, bytes);

	if (!memory)
		nic_abort("out of memory");
	return memory;
}

static int release(void *object)
{
	free(object);
	return 0;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attributes)
{
	(void)context;
	*attributes = (struct ibv_device_attr){.vendor_id = nic.provider->vendor_id,
					       .max_qp_wr = (int)nic.provider->max_work,
					       .max_sge = (int)nic.provider->max_sge,
					       .max_qp_rd_atom = (int)nic.provider->max_reads,
					       .max_qp_init_rd_atom = (int)nic.provider->max_reads,
					       .max_cqe = NIC_RING};
	return 0;
}

struct ibv_device **ibv_get_device_list(int *count)
{
	static struct ibv_device *list[2];

	list[0] = nic_device()->device;
	if (count)
		*count = 1;
	return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
	(void)list;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	struct domain *domain = zeroed(sizeof(*domain));

	domain->base.context = context;
	return &domain->base;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
	return release(pd);
}

static struct ibv_td *alloc_td(struct ibv_context *context, struct ibv_td_init_attr *attributes)
{
	(void)attributes;
	if (!nic.provider->thread_domains)
		return refuse(EOPNOTSUPP);
	struct ibv_td *td = zeroed(sizeof(*td));

	td->context = context;
	return td;
}

static int dealloc_td(struct ibv_td *td)
{
	return release(td);
}

static struct ibv_pd *alloc_parent_domain(struct ibv_context *context,
					  struct ibv_parent_domain_init_attr *attributes)
{
	struct domain *domain = (struct domain *)ibv_alloc_pd(context);

	domain->has_thread_domain = attributes->td;
	return &domain->base;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *address, size_t bytes, int access)
{
	struct ibv_mr *mr = zeroed(sizeof(*mr));

	if (access & IBV_ACCESS_RELAXED_ORDERING)
		nic_abort("with relaxed ordering, a flush by read may overtake a write");
	*mr = (struct ibv_mr){.context = pd->context, .pd = pd, .addr = address, .length = bytes};
	mr->lkey = mr->rkey = NIC_KEY;
	return mr;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *address, size_t bytes, uint64_t iova,
				unsigned access)
{
	(void)iova;
	return ibv_reg_mr(pd, address, bytes, (int)access);
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	return release(mr);
}

/*
 * The channel is always readable, so a sleeper wakes early, which verbs allows. With an idle client
 * it never is, or the server would not notice the silence.
 */
struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	struct nic_channel *channel = zeroed(sizeof(*channel));

	channel->base =
		(struct ibv_comp_channel){context, eventfd(!nic.idle_client, EFD_CLOEXEC), 0};
	return &channel->base;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
	close(channel->fd);
	return release(channel);
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int size, void *cq_context,
			     struct ibv_comp_channel *channel, int vector)
{
	(void)cq_context, (void)vector;
	if ((unsigned)size > NIC_RING)
		return refuse(EINVAL);
	struct nic_cq *cq = zeroed(sizeof(*cq));

	cq->base = (struct ibv_cq_ex){.context = context, .channel = channel, .cqe = size};
	if (channel) {
		((struct nic_channel *)channel)->cq = cq;
		nic_set_queue_of(channel->fd, cq);
	}
	return (struct ibv_cq *)cq;
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context,
				      struct ibv_cq_init_attr_ex *attributes)
{
	if (!nic.provider->thread_domains)
		return refuse(EOPNOTSUPP);
	struct nic_cq *cq = (struct nic_cq *)ibv_create_cq(context, (int)attributes->cqe, NULL,
							   attributes->channel, 0);

	if (cq && attributes->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD)
		cq->single_threaded =
			((struct domain *)attributes->parent_domain)->has_thread_domain;
	return (struct ibv_cq_ex *)cq;
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
	if (cq->comp_events_completed)
		nic_abort("destroying a queue with unacknowledged events would hang");
	if (cq->channel)
		nic_set_queue_of(cq->channel->fd, NULL);
	return release(cq);
}

static int req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
	(void)cq, (void)solicited_only;
	return 0;
}

/* Here comp_events_completed counts the events that are still to be acknowledged. */
int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context)
{
	struct nic_cq *waited_cq = ((struct nic_channel *)channel)->cq;
	struct nic_qp *qp = waited_cq->qp;

	qp->sleeps++;
	if (qp->request_is_held)
		nic_send_request(qp);
	*cq = (struct ibv_cq *)waited_cq;
	*cq_context = NULL;
	(*cq)->comp_events_completed++;
	return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned count)
{
	cq->comp_events_completed -= count;
}

static bool is_in_librpma(const void *code)
{
	Dl_info place;

	return dladdr(code, &place) && strstr(place.dli_fname, "librpma.so");
}

int rdma_create_qp_ex(struct rdma_cm_id *id, struct ibv_qp_init_attr_ex *attributes)
{
	const struct nic_provider *provider = nic.provider;
	const struct ibv_qp_cap *cap = &attributes->cap;
	bool send_operations = attributes->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS ||
			       (nic.librpma_1_3 && is_in_librpma(__builtin_return_address(0)));

	if (send_operations && !provider->send_operations) {
		errno = EOPNOTSUPP;
		return -1;
	}
	if (cap->max_inline_data > provider->max_inline_bytes ||
	    cap->max_send_sge > provider->max_sge || cap->max_recv_sge > provider->max_sge ||
	    cap->max_send_wr > provider->max_work || cap->max_recv_wr > provider->max_work) {
		errno = EINVAL;
		return -1;
	}
	struct nic_qp *qp = zeroed(sizeof(*qp));

	qp->base = (struct ibv_qp){.context = id->verbs, .qp_context = id, .pd = attributes->pd};
	qp->cap = *cap;
	qp->cq = (struct nic_cq *)attributes->send_cq;
	qp->cq->qp = qp;
	qp->in_thread_domain = ((struct domain *)attributes->pd)->has_thread_domain;
	id->qp = &qp->base;
	return 0;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attributes, int mask)
{
	if (nic.provider->iwarp || mask != IBV_QP_MIN_RNR_TIMER)
		return EINVAL;
	((struct nic_qp *)qp)->min_rnr_timer = attributes->min_rnr_timer;
	return 0;
}

static uint64_t alignment(uint64_t address_bits)
{
	return address_bits & -address_bits;
}

void rdma_destroy_qp(struct rdma_cm_id *id)
{
	struct nic_qp *qp = (struct nic_qp *)id->qp;

	if (nic.report && (qp->posted || qp->plays_client))
		fprintf(stderr,
			"nic {\"work_requests\": %u, \"doorbells\": %u, \"chains\": %u, "
			"\"inline\": %u, \"requests\": %lu, \"sleeps\": %u, \"poll_calls\": %u, "
			"\"lock_free\": %d, \"tos\": %d, \"min_rnr_timer\": %d, "
			"\"data_alignment\": %lu, \"slot_alignment\": %lu, \"fences\": %u, "
			"\"tails\": %u, \"early_tails\": %u, \"probes\": %u, "
			"\"answered\": %lu, \"syncs\": %u, \"serving_ns\": %lu, \"read_address_bits\": %lu}\n",
			qp->posted, qp->doorbells, qp->chains, qp->inline_sends, qp->requests_sent,
			qp->sleeps, nic_poll_calls, qp->in_thread_domain && qp->cq->single_threaded,
			qp->tos, qp->min_rnr_timer, alignment(qp->data_address_bits),
			alignment(qp->slot_address_bits), qp->fences, qp->tails, qp->early_tails,
			qp->probes, qp->answered, nic_syncs,
			qp->last_answer_ns - MIN(qp->first_work_ns, qp->last_answer_ns),
			qp->read_address_bits);
	free(qp);
	id->qp = NULL;
}

static struct ibv_device device = {.name = "nic0"};
static struct verbs_context context = {
	.alloc_td = alloc_td,
	.dealloc_td = dealloc_td,
	.alloc_parent_domain = alloc_parent_domain,
	.create_cq_ex = create_cq_ex,
	.sz = sizeof(context),
	.context = {.device = &device,
		    .ops = {.poll_cq = nic_poll_cq,
			    .req_notify_cq = req_notify_cq,
			    .post_recv = nic_post_recv},
		    .abi_compat = __VERBS_ABI_IS_EXTENDED}, /* NOLINT(performance-no-int-to-ptr) */
};

struct ibv_context *nic_device(void)
{
	device.transport_type = nic.provider->iwarp ? IBV_TRANSPORT_IWARP : IBV_TRANSPORT_IB;
	context.context.ops.post_send =
		nic.report || nic.mbit_per_s ? nic_inspect_and_post : nic_post_send;
	return &context.context;
}
