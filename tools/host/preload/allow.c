/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Preloaded into a server that cannot choose its clients, such as perftest's. A request to connect
 * from an address that RPMABENCH_ALLOW does not list is rejected here, and the server never sees
 * it.
 */
#include <dlfcn.h>
#include <netdb.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rdma/rdma_cma.h>

/* An IPv4 address is in its IPv6 form, as a listener of both families sees it. */
static struct in6_addr as_ipv6(const struct sockaddr *address)
{
	struct in6_addr both = {0};

	if (address->sa_family == AF_INET6)
		return ((const struct sockaddr_in6 *)address)->sin6_addr;
	if (address->sa_family == AF_INET) {
		both.s6_addr16[5] = 0xffff;
		both.s6_addr32[3] = ((const struct sockaddr_in *)address)->sin_addr.s_addr;
	}
	return both;
}

static bool is_named(const struct sockaddr *peer, const char *name)
{
	struct in6_addr wanted = as_ipv6(peer);
	struct addrinfo *found;
	bool same = false;

	if (getaddrinfo(name, NULL, NULL, &found))
		return false;
	for (const struct addrinfo *each = found; each && !same; each = each->ai_next) {
		struct in6_addr address = as_ipv6(each->ai_addr);

		same = IN6_ARE_ADDR_EQUAL(&address, &wanted);
	}
	freeaddrinfo(found);
	return same;
}

static bool is_allowed(const struct sockaddr *peer)
{
	const char *listed = getenv("RPMABENCH_ALLOW");
	char *names = listed ? strdup(listed) : NULL, *rest = names;
	bool allowed = false;

	while (rest && !allowed)
		allowed = is_named(peer, strsep(&rest, ","));
	free(names);
	return allowed;
}

static void turn_away(struct rdma_cm_event *request)
{
	struct rdma_cm_id *id = request->id;
	char name[NI_MAXHOST];

	if (getnameinfo(rdma_get_peer_addr(id), sizeof(struct sockaddr_storage), name, sizeof(name),
			NULL, 0, NI_NUMERICHOST))
		snprintf(name, sizeof(name), "unknown");
	fprintf(stderr, "@stranger %s\n", name);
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
	       !is_allowed(rdma_get_peer_addr((*event)->id)))
		turn_away(*event);
	return status;
}
