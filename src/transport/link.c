/* SPDX-License-Identifier: BSD-3-Clause */
#include "link.h"

#include <stdlib.h>
#include <string.h>

static int check(const struct rb_endpoint *endpoint, struct rb_error *error)
{
	if (!endpoint->transport)
		return RB_FAIL(error, EINVAL, "the endpoint needs a transport");
	if (!endpoint->address || !*endpoint->address)
		return RB_FAIL(
			error, EINVAL,
			"serverip is not set; set it to the target's address on the RDMA link");
	if (strchr(endpoint->address, ','))
		return RB_FAIL(error, EINVAL,
			       "serverip is %s, but only a client takes a list; give each server "
			       "its own target's address",
			       endpoint->address);
	if (!endpoint->port || endpoint->port > UINT16_MAX)
		return RB_FAIL(
			error, EINVAL,
			"there is no port %u; keep port, and port + numjobs - 1, from 1 to 65535",
			endpoint->port);
	return 0;
}

static struct rb_link *open_link(const struct rb_transport *transport,
				 const struct rb_endpoint *endpoint, bool is_server,
				 struct rb_error *error)
{
	struct rb_link *link = rb_allocate(transport->link_bytes, error);

	if (!link)
		return NULL;
	link->transport = transport;
	link->post = transport->post;
	link->poll = transport->poll;
	link->endpoint = endpoint;
	link->error = error;
	if (transport->open(link, is_server)) {
		rb_link_delete(link);
		return NULL;
	}
	return link;
}

struct rb_link *rb_link_new(const struct rb_endpoint *endpoint, bool is_server,
			    struct rb_error *error)
{
	const struct rb_transport *transport = endpoint->transport;

	if (error->code || check(endpoint, error))
		return NULL;
	if (!transport->preferred)
		return open_link(transport, endpoint, is_server, error);
	if (!endpoint->has_tos) {
		struct rb_link *link = open_link(transport->preferred, endpoint, is_server, error);

		if (!link || link->transport->suits_device(link))
			return link;
		rb_link_delete(link);
		rb_notice(endpoint,
			  "%s cannot make its queue pair on this device; using transport=%s",
			  transport->preferred->name, transport->fallback->name);
	}
	return open_link(transport->fallback, endpoint, is_server, error);
}

void rb_link_delete(struct rb_link *link)
{
	if (!link)
		return;
	link->transport->close(link);
	free(link->fence);
	free(link);
}

int rb_fail_token(struct rb_link *link)
{
	return RB_FAIL(link->error, EACCES,
		       "the server on %s port %u belongs to another run, as its token is not this "
		       "client's; use another port, or give both the same token",
		       link->endpoint->address, link->endpoint->port);
}
