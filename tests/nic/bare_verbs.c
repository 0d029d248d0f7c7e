/* SPDX-License-Identifier: BSD-3-Clause */
/* The bare loop on libibverbs. The simulated NIC needs no connection and no registered memory. */
#include "bare_loop.h"

#include <rdma/rdma_cma.h>

#define FLUSH_BYTES 8

static struct ibv_qp *qp;
static struct ibv_cq *cq;

void bare_connect(void)
{
	struct rdma_cm_id *id;

	if (rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP) || rdma_bind_addr(id, NULL))
		err(1, "cannot open the NIC");
	cq = ibv_create_cq(id->verbs, 16, NULL, NULL, 0);
	struct ibv_qp_init_attr_ex attributes = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = {.max_send_wr = 16, .max_send_sge = 1},
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = ibv_alloc_pd(id->verbs),
	};

	if (rdma_create_qp_ex(id, &attributes))
		err(1, "cannot make a queue pair");
	qp = id->qp;
}

void bare_io(bool writes)
{
	static struct ibv_sge block = {.length = BLOCK_BYTES}, fetched;
	static struct ibv_send_wr write = {
		.sg_list = &block, .num_sge = 1, .opcode = IBV_WR_RDMA_WRITE};
	static struct ibv_send_wr read = {.sg_list = &fetched,
					  .num_sge = 1,
					  .opcode = IBV_WR_RDMA_READ,
					  .send_flags = IBV_SEND_SIGNALED};
	struct ibv_send_wr *refused;
	struct ibv_wc completion;

	fetched.length = writes ? FLUSH_BYTES : BLOCK_BYTES;
	if ((writes && ibv_post_send(qp, &write, &refused)) || ibv_post_send(qp, &read, &refused))
		errx(1, "the NIC refused a request");
	while (!ibv_poll_cq(cq, 1, &completion))
		continue;
}
