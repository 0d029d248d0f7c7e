/* SPDX-License-Identifier: BSD-3-Clause */
/* Which hosts a server lets in. */
#ifndef RB_ALLOW_LIST_H
#define RB_ALLOW_LIST_H

#include "base.h"

#include <netinet/in.h>

#define RB_MAX_STRANGERS 64 /* after so many, the oldest is forgotten, and may be named again */

/* An IPv4 address is kept in its IPv6 form, so that both spellings are one. */
struct rb_allow_list {
	bool is_open; /* to anyone */
	struct in6_addr allowed[RB_MAX_ALLOWED], strangers[RB_MAX_STRANGERS];
	unsigned allowed_count, strangers_seen;
	char latest[INET6_ADDRSTRLEN]; /* who asked last */
	void (*visited)(void *context, const char *address, bool admitted);
	void *context;
};

/* Fails if the configuration's list is empty, too long, or has a name that is not known. */
int rb_allow_list_init(struct rb_allow_list *hosts, const struct rb_server_config *config,
		       struct rb_error *error);

/* Whether this host may connect. A stranger is reported the first time that it asks. */
bool rb_allow_list_admits(struct rb_allow_list *hosts, const struct sockaddr *peer);

/* Reports the host that asked last as the server's client. */
void rb_allow_list_report_client(const struct rb_allow_list *hosts);

void rb_address_text(const struct sockaddr *address, char text[INET6_ADDRSTRLEN]);

#endif
