/* SPDX-License-Identifier: BSD-3-Clause */
/* Work, completions, and the peer's half of docs/protocol.md, written apart from the core. */
#include "nic.h"

#include <math.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

#define OLD_REQUEST_BYTES 27
#define ANSWER_BYTES 9
#define PLAYED_RANGE_BYTES (UINT64_C(1) << 20)
#define TOP_BIT (UINT64_C(1) << 63)
#define OLD_SLOTS 64
#define NOISE_SPAN_NS 50000000

static void put(uint8_t *out, uint64_t value, size_t bytes)
{
	memcpy(out, &value, bytes);
}

static uint64_t get(const uint8_t *in)
{
	uint64_t value;

	memcpy(&value, in, sizeof(value));
	return value;
}

static void put_field(uint8_t *out, unsigned number, uint64_t value)
{
	out[0] = (uint8_t)(number << 3 | 1);
	put(out + 1, value, 8);
}

/* An old client names no method, and takes any server for one of its own. */
size_t nic_welcome(struct nic_qp *qp, const struct rdma_conn_param *hello, uint8_t *out)
{
	const uint8_t *in = hello->private_data;
	bool has_hello = hello->private_data_len >= 10;
	bool is_apm = has_hello && in[5] == 1;

	qp->extended = has_hello && !nic.old_server;
	put(out, is_apm ? 0 : qp->extended ? (uint64_t)(in[6] | in[7] << 8) : OLD_SLOTS, 2);
	out[2] = 1;
	out[3] = 21;
	put(out + 4, UINT64_C(1) << 40, 8);
	put(out + 12, nic.region_bytes, 8);
	put(out + 20, NIC_KEY, 4);
	out[24] = 0x01 | 0x08 | 0x20; /* read, write, persistent flush */
	if (!qp->extended)
		return 28;
	memcpy(out + 28, in, 6);
	out[34] = (is_apm ? 0 : 4) | 16; /* takes commits; has the client's token */
	out[34] |= nic.eadr ? 32 : 0;
	return 35;
}

/* Under callgrind, the count runs from the first work to the goodbye. */
static void start_counting(struct nic_qp *qp)
{
	qp->first_work_ns = nic_now_ns();
	CALLGRIND_START_INSTRUMENTATION;
}

void nic_stop_counting(void)
{
	CALLGRIND_STOP_INSTRUMENTATION;
}

static uint64_t after_any_stall(const struct nic_qp *qp, uint64_t due_ns)
{
	uint64_t first_stall_ns = qp->first_work_ns + nic.stall_at_ns;

	if (!nic.stall_ns || due_ns < first_stall_ns)
		return due_ns;
	uint64_t into_ns = (due_ns - first_stall_ns) % nic.stall_every_ns;

	return into_ns < nic.stall_ns ? due_ns - into_ns + nic.stall_ns : due_ns;
}

/* From 0 to 1, and the same for the same number. */
static double scrambled(uint64_t number)
{
	unsigned seed = (unsigned)(number * 2654435761U);

	return (double)rand_r(&seed) / RAND_MAX;
}

static uint64_t latency_ns(const struct nic_qp *qp, uint64_t now_ns)
{
	if (!nic.warm_up_ns && !nic.noise_pct)
		return nic.latency_ns;
	double halvings = (double)(now_ns - qp->first_work_ns) / (double)nic.warm_up_ns;
	double chance = scrambled(now_ns) + scrambled(now_ns / NOISE_SPAN_NS);
	double excess = exp2(-halvings) + chance * (double)nic.noise_pct / 100;

	return (uint64_t)((double)nic.latency_ns * (1 + excess));
}

static uint64_t arrival_time(struct nic_qp *qp)
{
	uint64_t now_ns = nic_now_ns();
	uint64_t due_ns = MAX(now_ns, MAX(qp->sent_ns, qp->held_ns)) + latency_ns(qp, now_ns);

	if (!qp->is_odd)
		return after_any_stall(qp, due_ns);
	if (!qp->is_mortal || qp->posted <= nic.odd_life)
		return due_ns + nic.odd_delay_ns;
	nic_lose_server(qp);
	return NIC_NEVER;
}

/* A read past the card's limit waits for the oldest one, and all later work waits behind it. */
static uint64_t due_time(struct nic_qp *qp, enum ibv_wr_opcode opcode)
{
	if (!nic.latency_ns)
		return 0;
	if (opcode != IBV_WR_RDMA_READ || !nic.provider->max_reads)
		return arrival_time(qp);
	uint64_t *oldest_ns = &qp->reads_due_ns[qp->reads++ % nic.provider->max_reads];

	qp->held_ns = MAX(qp->held_ns, *oldest_ns);
	qp->read_due_ns = *oldest_ns = arrival_time(qp);
	return *oldest_ns;
}

static void complete(struct nic_qp *qp, struct nic_completion completion)
{
	struct nic_cq *cq = qp->cq;

	if (cq->made - cq->polled == (unsigned)cq->base.cqe)
		nic_abort("the completion queue overflowed");
	cq->ring[cq->made++ % NIC_RING] = completion;
}

static uint8_t *receive(struct nic_qp *qp, uint32_t bytes, uint64_t due_ns)
{
	if (qp->receives_used == qp->receives_posted)
		nic_abort("a message found no receive");
	const struct nic_receive *slot = &qp->receives[qp->receives_used++ % NIC_RING];

	complete(qp, (struct nic_completion){due_ns, slot->id, IBV_WC_RECV, bytes, 0});
	return slot->buffer;
}

unsigned nic_syncs;

int fdatasync(int fd)
{
	errno = EIO;
	return ++nic_syncs == nic.failing_sync ? -1 : (int)syscall(SYS_fdatasync, fd);
}

static void send_one_request(struct nic_qp *qp, uint64_t bytes)
{
	uint64_t offset = qp->requests_sent * bytes % PLAYED_RANGE_BYTES;
	uint64_t due_ns = due_time(qp, IBV_WR_SEND), data_bytes = qp->sends_data ? bytes : 0;

	qp->last_context = ++qp->requests_sent;
	if (!qp->extended) {
		uint8_t *out = receive(qp, OLD_REQUEST_BYTES, due_ns);

		put_field(out, 1, offset);
		put_field(out + 9, 2, bytes);
		put_field(out + 18, 3, qp->last_context);
		return;
	}
	uint64_t count = data_bytes ? TOP_BIT | (16 + data_bytes) : bytes > 0;
	const uint64_t words[] = {qp->last_context, count, offset, bytes};

	memcpy(receive(qp, bytes ? sizeof(words) + data_bytes : 16, due_ns), words, sizeof(words));
}

/* The played client: requests that go round the first MiB, and then the goodbye. */
void nic_send_request(struct nic_qp *qp)
{
	qp->request_is_held = false;
	if (qp->requests_sent == nic.in_hand)
		start_counting(qp);
	if (qp->requests_sent < nic.requests) {
		for (uint64_t i = 0; i < nic.in_hand; i++)
			send_one_request(qp, nic.request_bytes);
		return;
	}
	qp->last_answer_ns = nic_now_ns();
	send_one_request(qp, 0);
	nic_stop_counting();
	nic_hang_up(qp);
}

static void answer(struct nic_qp *qp, uint64_t context, uint64_t due_ns)
{
	qp->last_context = context;
	put_field(receive(qp, ANSWER_BYTES, due_ns), 1, context);
}

static void take_message(struct nic_qp *qp, const struct ibv_sge *piece, uint64_t due_ns)
{
	const uint8_t *in = (const uint8_t *)piece->addr; /* NOLINT(performance-no-int-to-ptr) */

	if (qp->plays_client) {
		if (get(in + 1) & TOP_BIT) {
			nic_hang_up(qp);
			return;
		}
		if (piece->length != ANSWER_BYTES || get(in + 1) != qp->last_context)
			nic_abort("the server answered another request");
		qp->answered = qp->last_context;
		qp->request_is_held = true;
		if (!nic.must_sleep)
			nic_send_request(qp);
	} else if (qp->extended && get(in + 8)) {
		answer(qp, get(in), due_ns);
	} else if (!qp->extended && get(in + 10)) {
		answer(qp, get(in + 19), due_ns);
	}
}

static enum ibv_wc_opcode completion_opcode(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_RDMA_READ ? IBV_WC_RDMA_READ
	       : opcode == IBV_WR_SEND	  ? IBV_WC_SEND
					  : IBV_WC_RDMA_WRITE;
}

static int check(struct nic_qp *qp, const struct ibv_send_wr *work)
{
	if (qp->posted - qp->retired == qp->cap.max_send_wr)
		return ENOMEM;
	if ((unsigned)work->num_sge > qp->cap.max_send_sge)
		return EINVAL;
	if (work->send_flags & IBV_SEND_INLINE && work->num_sge) {
		qp->inline_sends++;
		/* Only a tail has a fence. It waits for the last read, where reads are modelled. */
		if (work->send_flags & IBV_SEND_FENCE) {
			qp->fences++;
			qp->held_ns = MAX(qp->held_ns, qp->read_due_ns);
		}
		if (work->opcode == IBV_WR_RDMA_READ ||
		    work->sg_list->length > qp->cap.max_inline_data)
			return EINVAL;
	}
	return work->opcode == IBV_WR_RDMA_WRITE_WITH_IMM && nic.provider->iwarp ? EINVAL : 0;
}

/* The clock is read only for work that completes or is answered, as only that has a due time. */
int nic_post_send(struct ibv_qp *base, struct ibv_send_wr *work, struct ibv_send_wr **refused)
{
	struct nic_qp *qp = (struct nic_qp *)base;

	if (!qp->doorbells++ && !qp->plays_client)
		start_counting(qp);
	qp->chains += work->next != NULL;
	for (; work; work = work->next) {
		enum ibv_wr_opcode opcode = work->opcode;
		bool signalled = work->send_flags & IBV_SEND_SIGNALED;
		int code = check(qp, work);

		if (code) {
			*refused = work;
			return code;
		}
		qp->posted++;
		if (opcode <= IBV_WR_RDMA_WRITE_WITH_IMM && work->num_sge)
			qp->data_address_bits |= work->sg_list->addr;
		if (opcode == IBV_WR_RDMA_WRITE && !signalled)
			continue;
		uint64_t due_ns = due_time(qp, opcode);

		if (signalled)
			complete(qp,
				 (struct nic_completion){due_ns, work->wr_id,
							 completion_opcode(opcode), 0, qp->posted});
		if (opcode == IBV_WR_SEND)
			take_message(qp, work->sg_list, due_ns);
		else if (opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
			answer(qp, qp->last_context + 1, due_ns);
	}
	return 0;
}

/* Threads with simulated clocks share no time, so each of those has a link to itself. */
static void occupy_link(struct nic_qp *qp, uint64_t bytes)
{
	static _Atomic uint64_t shared_free_ns;
	static _Thread_local _Atomic uint64_t own_free_ns;
	static _Thread_local uint64_t remainder;
	_Atomic uint64_t *free_ns = nic.clock_step_ns ? &own_free_ns : &shared_free_ns;
	uint64_t now_ns = nic_now_ns(), was_ns = *free_ns;
	uint64_t millibits = bytes * 8000 + remainder;

	remainder = millibits % nic.mbit_per_s;
	do
		qp->sent_ns = MAX(now_ns, was_ns) + millibits / nic.mbit_per_s;
	while (!atomic_compare_exchange_weak(free_ns, &was_ns, qp->sent_ns));
}

/* A log's tail is the only write of 8 bytes. It is early if it can pass a read before it. */
static void inspect_tagged(struct nic_qp *qp, const struct ibv_send_wr *work, uint64_t bytes,
			   unsigned number)
{
	bool is_fenced = work->send_flags & IBV_SEND_FENCE && !nic.provider->drops_fence;

	if (nic.provider->fails_key_0 && !work->wr.rdma.rkey)
		nic_abort("this card fails a message with STag 0");
	if (qp->plays_client) {
		qp->probes++;
		if (nic.idle_client)
			nic_hang_up(qp);
	} else if (work->opcode == IBV_WR_RDMA_READ) {
		qp->last_read = number;
		qp->read_address_bits |= (uint32_t)work->wr.rdma.remote_addr;
	} else if (bytes == sizeof(uint64_t)) {
		qp->tails++;
		qp->early_tails += qp->last_read > qp->retired && !is_fenced;
	}
}

int nic_inspect_and_post(struct ibv_qp *base, struct ibv_send_wr *work,
			 struct ibv_send_wr **refused)
{
	struct nic_qp *qp = (struct nic_qp *)base;
	const struct ibv_send_wr *each = work;
	unsigned number = qp->posted;
	uint64_t all_bytes = 0;

	do {
		uint64_t bytes = each->num_sge ? each->sg_list->length : 0;

		all_bytes += bytes;
		number++;
		if (each->opcode != IBV_WR_SEND)
			inspect_tagged(qp, each, bytes, number);
	} while ((each = each->next));
	if (nic.mbit_per_s)
		occupy_link(qp, all_bytes);
	return nic_post_send(base, work, refused);
}

int nic_post_recv(struct ibv_qp *base, struct ibv_recv_wr *work, struct ibv_recv_wr **refused)
{
	struct nic_qp *qp = (struct nic_qp *)base;

	for (; work; work = work->next) {
		uint64_t address = work->sg_list->addr;

		if (qp->receives_posted - qp->receives_used == qp->cap.max_recv_wr) {
			*refused = work;
			return ENOMEM;
		}
		qp->slot_address_bits |= address;
		qp->receives[qp->receives_posted++ % NIC_RING] = (struct nic_receive){
			work->wr_id, (uint8_t *)address}; /* NOLINT(performance-no-int-to-ptr) */
	}
	return 0;
}

int nic_poll_cq(struct ibv_cq *base, int most, struct ibv_wc *out)
{
	struct nic_cq *cq = (struct nic_cq *)base;
	uint64_t now_ns = nic.latency_ns && cq->polled != cq->made ? nic_now_ns() : 0;
	int count = 0;

	for (; count < most && cq->polled != cq->made; count++, cq->polled++) {
		const struct nic_completion *next = &cq->ring[cq->polled % NIC_RING];

		if (next->due_ns > now_ns)
			break;
		out[count].wr_id = next->id;
		out[count].status = IBV_WC_SUCCESS;
		out[count].opcode = next->opcode;
		out[count].byte_len = next->bytes;
		out[count].wc_flags = 0;
		if (next->opcode != IBV_WC_RECV)
			cq->qp->retired = next->retires;
	}
	return count;
}
