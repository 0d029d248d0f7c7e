/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * bare_loop read|write COUNT: the least that a program can do for a read, or for a write and the
 * read that flushes it. It prints each one's nanoseconds from the first post to the completion.
 * It uses nothing of the product's, and runs only on the simulated NIC, which checks no address.
 */
#include <err.h>
#include <infiniband/verbs.h>
#include <inttypes.h>
#include <rdma/rdma_cma.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define BLOCK_BYTES 4096
#define FLUSH_BYTES 8

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static struct ibv_qp *open_queue_pair(struct ibv_cq **cq)
{
	struct rdma_cm_id *id;

	if (!getenv("NIC_LATENCY_NS"))
		errx(2, "preload the simulated NIC, and set NIC_LATENCY_NS");
	if (rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP) || rdma_bind_addr(id, NULL))
		err(1, "cannot open the NIC");
	*cq = ibv_create_cq(id->verbs, 16, NULL, NULL, 0);
	struct ibv_qp_init_attr_ex attributes = {
		.send_cq = *cq,
		.recv_cq = *cq,
		.cap = {.max_send_wr = 16, .max_send_sge = 1},
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = ibv_alloc_pd(id->verbs),
	};

	if (rdma_create_qp_ex(id, &attributes))
		err(1, "cannot make a queue pair");
	return id->qp;
}

int main(int argc, char **argv)
{
	static char block[BLOCK_BYTES];
	size_t count = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;

	if (!count)
		errx(2, "use: bare_loop read|write COUNT");
	bool writes = strcmp(argv[1], "write") == 0;
	struct ibv_sge data = {(uintptr_t)block, BLOCK_BYTES, 0};
	struct ibv_sge fetched = {(uintptr_t)block, writes ? FLUSH_BYTES : BLOCK_BYTES, 0};
	struct ibv_send_wr write = {.sg_list = &data, .num_sge = 1, .opcode = IBV_WR_RDMA_WRITE};
	struct ibv_send_wr read = {.sg_list = &fetched,
				   .num_sge = 1,
				   .opcode = IBV_WR_RDMA_READ,
				   .send_flags = IBV_SEND_SIGNALED};
	uint64_t *latencies_ns = calloc(count, sizeof(*latencies_ns));
	struct ibv_cq *cq;
	struct ibv_qp *qp = open_queue_pair(&cq);

	if (!latencies_ns)
		err(1, "cannot keep %zu latencies", count);
	for (size_t i = 0; i < count; i++) {
		struct ibv_send_wr *refused;
		struct ibv_wc completion;
		uint64_t start_ns = now_ns();

		if ((writes && ibv_post_send(qp, &write, &refused)) ||
		    ibv_post_send(qp, &read, &refused))
			errx(1, "the NIC refused a request");
		while (!ibv_poll_cq(cq, 1, &completion))
			continue;
		latencies_ns[i] = now_ns() - start_ns;
	}
	for (size_t i = 0; i < count; i++)
		printf("%" PRIu64 "\n", latencies_ns[i]);
	free(latencies_ns);
	return 0;
}
