/* SPDX-License-Identifier: BSD-3-Clause */
/* The bare loop on librpma, to the old server that the simulated NIC plays. */
#include "bare_loop.h"

#include <librpma.h>

#define ADDRESS "127.0.0.1"

static struct rpma_conn *connection;
static struct rpma_cq *cq;
static struct rpma_mr_local *local;
static struct rpma_mr_remote *remote;

static void check(int code)
{
	if (code)
		errx(1, "librpma: %s", rpma_err_2str(code));
}

void bare_connect(void)
{
	static char block[BLOCK_BYTES];
	struct ibv_context *device;
	struct rpma_peer *peer;
	struct rpma_conn_req *request;
	enum rpma_conn_event event;
	struct rpma_conn_private_data welcome;
	struct rpma_peer_cfg *server;

	check(rpma_utils_get_ibv_context(ADDRESS, RPMA_UTIL_IBV_CONTEXT_REMOTE, &device));
	check(rpma_peer_new(device, &peer));
	check(rpma_mr_reg(peer, block, sizeof(block),
			  RPMA_MR_USAGE_READ_DST | RPMA_MR_USAGE_WRITE_SRC, &local));
	check(rpma_conn_req_new(peer, ADDRESS, "7204", NULL, &request));
	check(rpma_conn_req_connect(&request, NULL, &connection));
	check(rpma_conn_next_event(connection, &event));
	check(rpma_conn_get_cq(connection, &cq));
	check(rpma_conn_get_private_data(connection, &welcome));
	const uint8_t *bytes = welcome.ptr;

	check(rpma_mr_remote_from_descriptor(bytes + 4, bytes[3], &remote));
	check(rpma_peer_cfg_new(&server));
	check(rpma_peer_cfg_set_direct_write_to_pmem(server, true));
	check(rpma_conn_apply_remote_peer_cfg(connection, server));
	check(rpma_peer_cfg_delete(&server));
}

void bare_io(bool writes)
{
	struct ibv_wc completion;

	if (writes) {
		check(rpma_write(connection, remote, 0, local, 0, BLOCK_BYTES,
				 RPMA_F_COMPLETION_ON_ERROR, NULL));
		check(rpma_flush(connection, remote, 0, BLOCK_BYTES, RPMA_FLUSH_TYPE_PERSISTENT,
				 RPMA_F_COMPLETION_ALWAYS, NULL));
	} else {
		check(rpma_read(connection, local, 0, remote, 0, BLOCK_BYTES,
				RPMA_F_COMPLETION_ALWAYS, NULL));
	}
	while (rpma_cq_get_wc(cq, 1, &completion, NULL) == RPMA_E_NO_COMPLETION)
		continue;
}
