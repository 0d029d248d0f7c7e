/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Preloaded into a server that cannot choose its clients, such as perftest's. A request to connect
 * from an address that RPMABENCH_ALLOW does not list is rejected here, and the server never sees
 * it.
 */
#include "base/allow_list.h"

#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include <rdma/rdma_cma.h>

/* A list that cannot be read ends the server, as it does the engines'. */
static bool admits(const struct sockaddr *peer)
{
	const char *listed = getenv("RPMABENCH_ALLOW");
	struct rb_server_config config = {.allow = listed ? listed : ""};
	struct rb_allow_list hosts;
	struct rb_error error = {0};

	if (rb_allow_list_init(&hosts, &config, &error))
		errx(1, "%s", error.text);
	if (rb_allow_list_admits(&hosts, peer))
		return true;
	fprintf(stderr, "@stranger %s\n", hosts.latest);
	return false;
}

static void turn_away(struct rdma_cm_event *request)
{
	struct rdma_cm_id *id = request->id;

	rdma_reject(id, NULL, 0);
	rdma_ack_cm_event(request);
	rdma_destroy_id(id);
}

int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event)
{
	__typeof__(rdma_get_cm_event) *next_event = dlsym(RTLD_NEXT, "rdma_get_cm_event");
	int status;

	while (!(status = next_event(channel, event)) &&
	       (*event)->event == RDMA_CM_EVENT_CONNECT_REQUEST &&
	       !admits(rdma_get_peer_addr((*event)->id)))
		turn_away(*event);
	return status;
}
