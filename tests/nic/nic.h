/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A NIC of known latency. Under LD_PRELOAD it stands in for libibverbs and librdmacm, plays the
 * other end of each connection, moves no data, and completes work a set time after its doorbell.
 * Stock fio then runs at native speed, and what it reports above that time is the tool's own.
 *
 * Settings come from the environment:
 *   NIC_PROVIDER        whose limits and refusals apply (providers.c); mlx5 by default
 *   NIC_LATENCY_NS      from a doorbell to its completion, or from an answer to the next request
 *   NIC_STALL_AT_NS, NIC_STALL_NS   nothing completes for a while, this long after the first work
 *   NIC_STALL_EVERY_NS  that stall comes again with this period
 *   NIC_WARM_UP_NS      the latency starts twice as long, and that excess halves in each such time
 *   NIC_NOISE_PCT       it is up to this much longer, by chance: for each I/O, and for each 50 ms
 *   NIC_MBIT_PER_S      the payload that the link carries, for all threads; needs a latency
 *   NIC_CLOCK_STEP_NS   a job's thread gets a simulated clock, which each reading moves this far
 *   NIC_REGION_BYTES    the size of the server that it plays; 1 GiB by default
 *   NIC_OLD_SERVER      1: that server speaks only the old protocol
 *   NIC_ODD_SERVER      N: the server at 127.0.0.N differs, by these four:
 *   NIC_ODD_DELAY_NS    its latency is this much longer
 *   NIC_ODD_LIFE        it falls silent after this many work requests; needs a latency. While it
 *                       is silent, a call that connects or disconnects blocks for 0.2 s
 *   NIC_ODD_HANGS_UP    1: it disconnects in place of falling silent, and refuses connections
 *   NIC_ODD_AWAY_NS     after this long in real time, it takes connections again, and stays well
 *   NIC_CLIENTS         the addresses, A,B,C, of the clients that it plays; the next connects
 *                       when one is rejected or done with. 127.0.0.1 by default
 *   NIC_IDLE_CLIENT     1: an APM client stays until the server has probed it; needs NIC_REPORT
 *   NIC_REQUESTS        how many flush requests the client that it plays sends
 *   NIC_REQUEST_BYTES   the length of each one's range, 4 KiB by default; they follow each other
 *   NIC_IN_HAND         how many of them it sends at once; 1 by default
 *   NIC_FAILING_SYNC    N: the process's Nth fdatasync() fails
 *   NIC_EADR            1: the server that it plays has eADR
 *   NIC_MUST_SLEEP      1: each of them comes only once the server sleeps
 *   NIC_LIBRPMA_1_3     1: librpma asks for send operations in its queue pair, as 1.3 does
 *   NIC_REPORT          1: each queue pair prints "nic {...}", what it saw, when it ends
 */
#ifndef NIC_H
#define NIC_H

#include <errno.h>
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define NIC_RING 8192U
#define NIC_KEY 0x1100U /* of every region, on both ends */
#define NIC_MOST_READS 16U
#define NIC_NEVER UINT64_MAX

struct nic_provider {
	const char *name;
	uint32_t vendor_id;
	bool iwarp;
	bool drops_fence;     /* on an RDMA WRITE, and without an error */
	bool fails_key_0;     /* the peer's card does, even for an empty message */
	bool send_operations; /* create_qp_ex with IBV_QP_INIT_ATTR_SEND_OPS_FLAGS */
	bool thread_domains;
	bool listener_resets; /* destroying a listener resets what it has not accepted yet */
	unsigned max_inline_bytes, max_sge, max_work;
	unsigned max_reads; /* in flight on one connection; 0 if no limit is modelled */
};

struct nic_settings {
	const struct nic_provider *provider;
	uint64_t latency_ns, stall_at_ns, stall_ns, clock_step_ns, region_bytes, requests;
	uint64_t stall_every_ns, mbit_per_s, warm_up_ns, noise_pct;
	uint64_t odd_server, odd_delay_ns, odd_life, odd_away_ns;
	uint64_t request_bytes, in_hand, failing_sync;
	bool eadr;
	const char *clients;
	bool idle_client, odd_hangs_up, old_server, must_sleep, librpma_1_3, report;
};

extern struct nic_settings nic;

struct nic_completion {
	uint64_t due_ns, id;
	enum ibv_wc_opcode opcode;
	uint32_t bytes;
	unsigned retires; /* the count of send work that has left the queue once this is polled */
};

struct nic_cq {
	struct ibv_cq_ex base;
	struct nic_qp *qp;
	bool single_threaded;
	unsigned made, polled;
	struct nic_completion ring[NIC_RING];
};

struct nic_receive {
	uint64_t id;
	uint8_t *buffer;
};

struct nic_qp {
	struct ibv_qp base;
	struct ibv_qp_cap cap;
	struct nic_cq *cq;
	bool in_thread_domain, plays_client, is_odd, is_mortal, is_lost, extended, request_is_held;
	bool sends_data; /* the client that it plays has the method send */
	uint64_t answered, last_answer_ns, read_due_ns, read_address_bits;
	int tos, min_rnr_timer;
	uint64_t first_work_ns, last_context, requests_sent;
	unsigned posted, retired, doorbells, chains, inline_sends, fences, sleeps;
	unsigned last_read, tails, early_tails, probes; /* last_read is a value of posted */
	uint64_t sent_ns; /* when the link will have carried all that was posted */
	uint64_t held_ns; /* until when the limit on reads holds back the send queue */
	uint64_t reads, reads_due_ns[NIC_MOST_READS];
	uint64_t data_address_bits, slot_address_bits; /* all the addresses, or-ed */
	unsigned receives_posted, receives_used;
	struct nic_receive receives[NIC_RING];
};

struct nic_channel {
	struct ibv_comp_channel base;
	struct nic_cq *cq;
};

/* A user of the NIC broke a rule of verbs. */
_Noreturn void nic_abort(const char *rule);

struct ibv_context *nic_device(void);

int nic_post_send(struct ibv_qp *base, struct ibv_send_wr *work, struct ibv_send_wr **refused);
/* The same, after the checks and the bandwidth that a count of instructions should not pay for. */
int nic_inspect_and_post(struct ibv_qp *base, struct ibv_send_wr *work,
			 struct ibv_send_wr **refused);
int nic_post_recv(struct ibv_qp *base, struct ibv_recv_wr *work, struct ibv_recv_wr **refused);
int nic_poll_cq(struct ibv_cq *base, int most, struct ibv_wc *out);
void nic_send_request(struct nic_qp *qp);
void nic_stop_counting(void);
extern unsigned nic_syncs;

/* What the played peer says in the handshake, and when it hangs up. */
size_t nic_welcome(struct nic_qp *qp, const struct rdma_conn_param *hello, uint8_t *out);
void nic_hang_up(struct nic_qp *qp);
void nic_lose_server(struct nic_qp *qp);

uint64_t nic_now_ns(void);

/* The calling thread has made a connection, and so is a job's. */
void nic_adopt_thread(void);
/* Whose completion channel a descriptor is; NULL once that queue is destroyed. */
void nic_set_queue_of(int fd, struct nic_cq *cq);
extern _Thread_local unsigned nic_poll_calls;

#endif
