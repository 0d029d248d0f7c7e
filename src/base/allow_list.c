/* SPDX-License-Identifier: BSD-3-Clause */
#include "allow_list.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define IPV4_AT 12 /* in the IPv6 form */

/* An address of another family, such as a bare GID, comes out as "::", which no list holds. */
static struct in6_addr as_ipv6(const struct sockaddr *address)
{
	struct in6_addr result = IN6ADDR_ANY_INIT;

	if (address->sa_family == AF_INET6)
		return ((const struct sockaddr_in6 *)address)->sin6_addr;
	if (address->sa_family == AF_INET) {
		memset(result.s6_addr + IPV4_AT - 2, 0xff, 2);
		memcpy(result.s6_addr + IPV4_AT, &((const struct sockaddr_in *)address)->sin_addr,
		       sizeof(struct in_addr));
	}
	return result;
}

void rb_address_text(const struct sockaddr *address, char text[INET6_ADDRSTRLEN])
{
	struct in6_addr host = as_ipv6(address);

	if (IN6_IS_ADDR_V4MAPPED(&host))
		inet_ntop(AF_INET, host.s6_addr + IPV4_AT, text, INET6_ADDRSTRLEN);
	else
		inet_ntop(AF_INET6, &host, text, INET6_ADDRSTRLEN);
}

static bool is_among(const struct in6_addr *host, const struct in6_addr *list, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		if (IN6_ARE_ADDR_EQUAL(host, &list[i]))
			return true;
	return false;
}

static int allow_address(struct rb_allow_list *hosts, const struct sockaddr *address,
			 struct rb_error *error)
{
	struct in6_addr host = as_ipv6(address);
	char text[INET6_ADDRSTRLEN];

	rb_address_text(address, text);
	if (strcmp(text, "::") == 0 || strcmp(text, "0.0.0.0") == 0)
		return RB_FAIL(error, EINVAL,
			       "allow has %s, which is no host; to let anyone in, leave allow out",
			       text);
	if (is_among(&host, hosts->allowed, hosts->allowed_count))
		return 0;
	if (hosts->allowed_count == RB_MAX_ALLOWED)
		return RB_FAIL(error, EINVAL, "allow has over %d addresses; name fewer",
			       RB_MAX_ALLOWED);
	hosts->allowed[hosts->allowed_count++] = host;
	return 0;
}

static int allow_name(struct rb_allow_list *hosts, const char *name, struct rb_error *error)
{
	const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
	struct addrinfo *found;
	int result = 0;

	if (!*name || getaddrinfo(name, NULL, &hints, &found))
		return RB_FAIL(error, EINVAL,
			       "allow has '%s', which is neither an address nor a known name; list "
			       "the clients' addresses on the RDMA link, as in allow=A,B",
			       name);
	for (const struct addrinfo *each = found; each && !result; each = each->ai_next)
		result = allow_address(hosts, each->ai_addr, error);
	freeaddrinfo(found);
	return result;
}

int rb_allow_list_init(struct rb_allow_list *hosts, const struct rb_server_config *config,
		       struct rb_error *error)
{
	*hosts = (struct rb_allow_list){.is_open = !config->allow,
					.visited = config->visited,
					.context = config->endpoint.context};
	if (hosts->is_open)
		return 0;
	char *list = rb_copy_text(config->allow, error);
	int result = list ? 0 : -1;

	for (char *rest = list; rest && !result;)
		result = allow_name(hosts, rb_next_item(&rest), error);
	free(list);
	return result;
}

bool rb_allow_list_admits(struct rb_allow_list *hosts, const struct sockaddr *peer)
{
	struct in6_addr host = as_ipv6(peer);

	rb_address_text(peer, hosts->latest);
	if (hosts->is_open || is_among(&host, hosts->allowed, hosts->allowed_count))
		return true;
	if (is_among(&host, hosts->strangers, RB_MIN(hosts->strangers_seen, RB_MAX_STRANGERS)))
		return false;
	hosts->strangers[hosts->strangers_seen++ % RB_MAX_STRANGERS] = host;
	if (hosts->visited)
		hosts->visited(hosts->context, hosts->latest, false);
	return false;
}

void rb_allow_list_report_client(const struct rb_allow_list *hosts)
{
	if (hosts->visited)
		hosts->visited(hosts->context, hosts->latest, true);
}
