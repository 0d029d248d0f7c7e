/* SPDX-License-Identifier: BSD-3-Clause */
/* librdmacm: every address resolves, every connect is welcomed, and every listener gets a client.
 */
#include "nic.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#define SILENCE_BLOCKS_US 200000

/* Events are pointers in a pipe. */
struct channel {
	struct rdma_event_channel base;
	int write_fd;
};

struct id {
	struct rdma_cm_id base;
	struct id *listener, *unaccepted;
	const char *later_clients; /* a listener's */
	bool was_reset, is_disconnected;
	int tos;
};

struct event {
	struct rdma_cm_event base;
	uint8_t data[196];
};

static struct event *new_event(struct rdma_cm_id *id, enum rdma_cm_event_type type)
{
	struct event *event = calloc(1, sizeof(*event));

	if (!event)
		nic_abort("out of memory");
	event->base.id = id;
	event->base.event = type;
	return event;
}

/* An id with no channel is synchronous, and its calls return when they are done. */
static int deliver(struct event *event)
{
	const struct channel *channel = (struct channel *)event->base.id->channel;
	void *pointer = event;

	if (!channel)
		free(event);
	else if (write(channel->write_fd, &pointer, sizeof(pointer)) < 0)
		nic_abort("cannot queue an event");
	return 0; /* NOLINT(clang-analyzer-unix.Malloc): the pipe holds it */
}

struct rdma_event_channel *rdma_create_event_channel(void)
{
	struct channel *channel = malloc(sizeof(*channel));
	int ends[2];

	if (!channel || pipe2(ends, O_CLOEXEC))
		nic_abort("cannot make an event channel");
	*channel = (struct channel){{ends[0]}, ends[1]};
	return &channel->base;
}

void rdma_destroy_event_channel(struct rdma_event_channel *channel)
{
	struct rdma_cm_event *unread;

	close(((struct channel *)channel)->write_fd);
	while (rdma_get_cm_event(channel, &unread) == 0)
		rdma_ack_cm_event(unread);
	close(channel->fd);
	free(channel);
}

int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event)
{
	return read(channel->fd, event, sizeof(void *)) > 0 ? 0 : -1;
}

int rdma_ack_cm_event(struct rdma_cm_event *event)
{
	free(event);
	return 0;
}

int rdma_getaddrinfo(const char *node, const char *service, const struct rdma_addrinfo *hints,
		     struct rdma_addrinfo **result)
{
	struct {
		struct rdma_addrinfo base;
		struct sockaddr_in address;
	} *found = calloc(1, sizeof(*found));

	(void)service, (void)hints;
	if (!found)
		nic_abort("out of memory");
	inet_pton(AF_INET, node, &found->address.sin_addr);
	found->base.ai_dst_addr = (struct sockaddr *)&found->address;
	*result = &found->base;
	return 0;
}

void rdma_freeaddrinfo(struct rdma_addrinfo *result)
{
	free(result);
}

int rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **result, void *context,
		   enum rdma_port_space space)
{
	struct id *id = malloc(sizeof(*id));

	if (!id)
		nic_abort("out of memory");
	*id = (struct id){.base = {.channel = channel, .context = context, .ps = space}, .tos = -1};
	*result = &id->base;
	return 0;
}

static int send_next_client(struct id *listener);

/* As in the kernel, an id's unread events go with it. */
static void drop_events_of(const struct rdma_cm_id *id)
{
	struct rdma_cm_event *event;
	int bytes = 0;

	if (id->channel)
		ioctl(id->channel->fd, FIONREAD, &bytes);
	for (; bytes && !rdma_get_cm_event(id->channel, &event); bytes -= (int)sizeof(void *))
		if (event->id == id)
			rdma_ack_cm_event(event);
		else
			deliver((struct event *)event);
}

int rdma_destroy_id(struct rdma_cm_id *base)
{
	struct id *id = (struct id *)base;

	drop_events_of(base);
	if (id->unaccepted) {
		id->unaccepted->was_reset = nic.provider->listener_resets;
		id->unaccepted->listener = NULL;
	}
	struct id *listener = id->listener;

	free(id);
	if (!listener)
		return 0;
	listener->unaccepted = NULL;
	return send_next_client(listener);
}

/* librpma migrates an id after it has accepted, so the event of that moves with it. */
int rdma_migrate_id(struct rdma_cm_id *id, struct rdma_event_channel *channel)
{
	struct rdma_event_channel *old = id->channel;
	struct rdma_cm_event *event;

	id->channel = channel;
	if (!old)
		return 0;
	int flags = fcntl(old->fd, F_GETFL);

	fcntl(old->fd, F_SETFL, flags | O_NONBLOCK);
	while (rdma_get_cm_event(old, &event) == 0)
		deliver((struct event *)event);
	return fcntl(old->fd, F_SETFL, flags);
}

/* The route carries the type of service, so a later setting changes nothing. */
int rdma_set_option(struct rdma_cm_id *id, int level, int name, void *value, size_t bytes)
{
	if (level == RDMA_OPTION_ID && name == RDMA_OPTION_ID_ACK_TIMEOUT && bytes == 1) {
		if (nic.report)
			fprintf(stderr, "nic: ack timeout %u\n", *(uint8_t *)value);
		return 0;
	}
	if (level != RDMA_OPTION_ID || name != RDMA_OPTION_ID_TOS || bytes != 1) {
		errno = EINVAL;
		return -1;
	}
	if (!id->route.num_paths)
		((struct id *)id)->tos = *(uint8_t *)value;
	return 0;
}

int rdma_bind_addr(struct rdma_cm_id *id, struct sockaddr *address)
{
	(void)address;
	id->verbs = nic_device();
	return 0;
}

int rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *from, struct sockaddr *to,
		      int timeout_ms)
{
	(void)timeout_ms;
	id->route.addr.dst_sin = *(struct sockaddr_in *)to;
	rdma_bind_addr(id, from);
	return deliver(new_event(id, RDMA_CM_EVENT_ADDR_RESOLVED));
}

int rdma_resolve_route(struct rdma_cm_id *id, int timeout_ms)
{
	(void)timeout_ms;
	id->route.num_paths = 1;
	return deliver(new_event(id, RDMA_CM_EVENT_ROUTE_RESOLVED));
}

/* When the odd server was lost, or 0. No thread's simulated clock is this one. */
static _Atomic uint64_t lost_at_ns;

static uint64_t real_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_BOOTTIME, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void nic_lose_server(struct nic_qp *qp)
{
	if (qp->is_lost)
		return;
	qp->is_lost = true;
	lost_at_ns = real_ns();
	if (nic.odd_hangs_up)
		nic_hang_up(qp);
}

static bool is_odd(const struct rdma_cm_id *id)
{
	uint32_t address = ntohl(id->route.addr.dst_sin.sin_addr.s_addr);

	return nic.odd_server && address == INADDR_LOOPBACK - 1 + nic.odd_server;
}

static int fail_to_connect(struct rdma_cm_id *id)
{
	if (nic.odd_hangs_up)
		return deliver(new_event(id, RDMA_CM_EVENT_REJECTED));
	usleep(SILENCE_BLOCKS_US);
	return deliver(new_event(id, RDMA_CM_EVENT_UNREACHABLE));
}

static struct nic_qp *establish(struct rdma_cm_id *id)
{
	struct nic_qp *qp = (struct nic_qp *)id->qp;

	qp->tos = ((struct id *)id)->tos;
	qp->is_odd = is_odd(id);
	qp->is_mortal = !lost_at_ns;
	nic_adopt_thread();
	return qp;
}

int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *hello)
{
	if (is_odd(id) && lost_at_ns && real_ns() - lost_at_ns < nic.odd_away_ns)
		return fail_to_connect(id);
	struct event *event = new_event(id, RDMA_CM_EVENT_ESTABLISHED);
	size_t bytes = nic_welcome(establish(id), hello, event->data);

	event->base.param.conn.private_data = event->data;
	event->base.param.conn.private_data_len =
		(uint8_t)(nic.provider->iwarp ? bytes : sizeof(event->data));
	return deliver(event);
}

static void set_peer(struct rdma_cm_id *id, const char *text)
{
	struct rdma_addr *ends = &id->route.addr;

	if (inet_pton(AF_INET, text, &ends->dst_sin.sin_addr))
		ends->dst_sin.sin_family = AF_INET;
	else if (inet_pton(AF_INET6, text, &ends->dst_sin6.sin6_addr))
		ends->dst_sin6.sin6_family = AF_INET6;
	else
		nic_abort("NIC_CLIENTS is not a list of addresses");
}

/* After its address in NIC_CLIENTS, a client may have "/gone", or "/" and its hello in hex. */
static struct event *new_request(struct id *client, const char *kind)
{
	struct event *event = new_event(&client->base, RDMA_CM_EVENT_CONNECT_REQUEST);
	struct rdma_conn_param *hello = &event->base.param.conn;

	client->was_reset = strcmp(kind, "gone") == 0;
	hello->private_data = event->data;
	for (; !client->was_reset && kind[0] && kind[1]; kind += 2)
		event->data[hello->private_data_len++] =
			(uint8_t)strtoul((char[]){kind[0], kind[1], 0}, NULL, 16);
	return event;
}

static int send_next_client(struct id *listener)
{
	char address[128], *kind = address;
	size_t length = strcspn(listener->later_clients, ",");
	struct rdma_cm_id *client;

	if (!length)
		return 0;
	snprintf(address, sizeof(address), "%.*s", (int)length, listener->later_clients);
	listener->later_clients += length + (listener->later_clients[length] == ',');
	rdma_create_id(listener->base.channel, &client, NULL, listener->base.ps);
	client->verbs = listener->base.verbs;
	set_peer(client, strsep(&kind, "/"));
	listener->unaccepted = (struct id *)client;
	listener->unaccepted->listener = listener;
	listener->unaccepted->tos = listener->tos;
	return deliver(new_request((struct id *)client, kind ? kind : ""));
}

int rdma_listen(struct rdma_cm_id *base, int backlog)
{
	struct id *listener = (struct id *)base;

	(void)backlog;
	listener->later_clients = nic.clients;
	return send_next_client(listener);
}

int rdma_accept(struct rdma_cm_id *base, struct rdma_conn_param *welcome)
{
	struct id *id = (struct id *)base;
	const uint8_t *slots = welcome->private_data;

	if (id->was_reset) {
		errno = ECONNRESET;
		return -1;
	}
	struct nic_qp *qp = establish(base);

	qp->plays_client = true;
	qp->extended = welcome->private_data_len > 28;
	qp->sends_data = qp->extended && slots[33] == 3;
	deliver(new_event(base, RDMA_CM_EVENT_ESTABLISHED));
	/* An APM server has no slots, and sees nothing of its client but the end. */
	if (slots[0] || slots[1])
		nic_send_request(qp);
	else if (!nic.idle_client)
		nic_hang_up(qp);
	return 0;
}

int rdma_reject(struct rdma_cm_id *base, const void *data, uint8_t bytes)
{
	struct id *id = (struct id *)base, *listener = id->listener;

	(void)data, (void)bytes;
	if (!listener)
		return 0;
	id->listener = listener->unaccepted = NULL;
	return send_next_client(listener);
}

void nic_hang_up(struct nic_qp *qp)
{
	struct id *id = qp->base.qp_context;

	if (!id->is_disconnected)
		deliver(new_event(&id->base, RDMA_CM_EVENT_DISCONNECTED));
	id->is_disconnected = true;
}

int rdma_disconnect(struct rdma_cm_id *id)
{
	struct nic_qp *qp = (struct nic_qp *)id->qp;

	nic_stop_counting();
	if (qp->is_lost && !nic.odd_hangs_up)
		usleep(SILENCE_BLOCKS_US);
	nic_hang_up(qp);
	return 0;
}
