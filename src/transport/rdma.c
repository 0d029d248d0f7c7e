/* SPDX-License-Identifier: BSD-3-Clause */
#include "rdma.h"

#include <poll.h>
#include <string.h>
#include <strings.h>
#include <sys/resource.h>

/* 4.096 us << 14 is 67 ms, which perftest asks for. On RoCE, RDMA CM's own is 0.5 s or more. */
#define ACK_TIMEOUT_SHIFT 14
#define ACK_TIMEOUT_UNIT_NS UINT64_C(4096)
#define SOFT_ROCE_VENDOR 0xffffff

#define SAME_PLACE(ours, theirs) \
	(offsetof(struct rb_completion, ours) == offsetof(struct ibv_wc, theirs))

_Static_assert(sizeof(struct rb_completion) == sizeof(struct ibv_wc) && SAME_PLACE(id, wr_id) &&
		       SAME_PLACE(failure, status) && SAME_PLACE(kind, opcode) &&
		       SAME_PLACE(bytes, byte_len) && SAME_PLACE(immediate_big_endian, imm_data) &&
		       (int)RB_RECEIVED == (int)IBV_WC_RECV &&
		       (int)RB_RECEIVED_IMMEDIATE == (int)IBV_WC_RECV_RDMA_WITH_IMM,
	       "a completion must be laid out as struct ibv_wc");

const struct rb_transport *rb_transport_find(const char *name, struct rb_error *error)
{
	rb_clear_error(error);
#ifdef RB_HAVE_LIBRPMA
	static const struct rb_transport either = {
		.name = "default",
		.preferred = &rb_librpma_transport,
		.fallback = &rb_verbs_transport,
	};

	if (!name)
		return &either;
	if (strcasecmp(name, "librpma") == 0)
		return &rb_librpma_transport;
#endif
	if (!name || strcasecmp(name, "verbs") == 0)
		return &rb_verbs_transport;
	rb_set_error(error, ENOTSUP, "this build has no transport '%s'; use transport=verbs", name);
	return NULL;
}

int rb_readable(int first, int second, int timeout_ms)
{
	struct pollfd fds[] = {{.fd = first, .events = POLLIN}, {.fd = second, .events = POLLIN}};

	if (poll(fds, 2, timeout_ms) <= 0)
		return 0;
	return (fds[0].revents ? RB_FIRST_READY : 0) | (fds[1].revents ? RB_SECOND_READY : 0);
}

bool rb_await_channel(struct rb_link *link, int channel_fd, int connection_fd, int timeout_ms)
{
	int ready = rb_readable(channel_fd, connection_fd, timeout_ms);

	if (ready & RB_SECOND_READY)
		link->closed = true;
	return ready & RB_FIRST_READY;
}

static int await_event(struct rb_link *link, int fd)
{
	const struct rb_endpoint *endpoint = link->endpoint;
	uint64_t start_us = rb_now_us();

	while (!rb_readable(fd, -1, RB_WAIT_SLICE_MS)) {
		if (rb_check_stop(endpoint, link->error))
			return -1;
		if (rb_expired(start_us, endpoint->peer_timeout_us))
			return RB_FAIL(
				link->error, ETIMEDOUT,
				"the handshake on %s port %u got no answer in %g s; check "
				"that both hosts have RDMA on this link, or raise peer_timeout",
				endpoint->address, endpoint->port,
				RB_SECONDS(endpoint->peer_timeout_us));
	}
	return 0;
}

static int fail_refused(struct rb_link *link, struct rdma_cm_id *id)
{
	char own[INET6_ADDRSTRLEN];

	rb_address_text(rdma_get_local_addr(id), own);
	return RB_FAIL(link->error, EACCES,
		       "the server on %s port %u does not allow this host, %s; check serverip and "
		       "port, or add the address to the server's allow",
		       link->endpoint->address, link->endpoint->port, own);
}

int rb_next_event(struct rb_link *link, struct rdma_event_channel *events,
		  struct rb_private_data *data)
{
	struct rdma_cm_event *event;
	struct rb_private_data said;

	if (await_event(link, events->fd))
		return -1;
	if (rdma_get_cm_event(events, &event))
		return rb_fail_call(link, "read a connection event", errno);
	int type = event->status == -ECONNREFUSED ? RDMA_CM_EVENT_REJECTED : (int)event->event;

	rb_copy_private_data(&said, event->param.conn.private_data,
			     event->param.conn.private_data_len);
	enum rb_refusal reason = rb_refusal_decode(said.bytes, said.size);

	if (type == RDMA_CM_EVENT_REJECTED && reason == RB_HOST_NOT_ALLOWED)
		type = fail_refused(link, event->id);
	else if (type == RDMA_CM_EVENT_REJECTED && reason == RB_OTHER_TOKEN)
		type = rb_fail_token(link);
	rdma_ack_cm_event(event);
	if (data)
		*data = said;
	return type;
}

static enum rb_refusal judge(struct rb_link *link, struct rdma_cm_id *id,
			     const struct rb_private_data *hello)
{
	const struct rb_endpoint *endpoint = link->endpoint;

	if (!rb_allow_list_admits(link->allow_list, rdma_get_peer_addr(id)))
		return RB_HOST_NOT_ALLOWED;
	if (rb_hello_peek(hello->bytes, hello->size).token == endpoint->token)
		return RB_NO_REFUSAL;
	/* Only once, as an older client tries again and again. */
	if (!link->has_met_other_token)
		rb_notice(endpoint,
			  "turned %s away from port %u, as its token is not this server's",
			  link->allow_list->latest, endpoint->port);
	link->has_met_other_token = true;
	return RB_OTHER_TOKEN;
}

bool rb_reject_stranger(struct rb_link *link, struct rdma_cm_id *id,
			const struct rb_private_data *hello)
{
	enum rb_refusal reason = judge(link, id, hello);
	uint8_t refusal[RB_REFUSAL_BYTES];

	if (reason == RB_NO_REFUSAL)
		return false;
	rdma_reject(id, refusal, (uint8_t)rb_refusal_encode(refusal, reason));
	return true;
}

void rb_set_ack_timeout(struct rb_link *link, struct rdma_cm_id *id)
{
	uint8_t shift = ACK_TIMEOUT_SHIFT;

	if (link->ack_timeout_ns &&
	    rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &shift, sizeof(shift)))
		link->ack_timeout_ns = 0;
}

int rb_fail_completion(struct rb_link *link, uint32_t status)
{
	bool access = status == IBV_WC_REM_ACCESS_ERR || status == IBV_WC_REM_INV_REQ_ERR;

	return RB_FAIL(
		link->error, access ? EACCES : ECONNRESET,
		"the connection on %s port %u broke: %s; %s", link->endpoint->address,
		link->endpoint->port, ibv_wc_status_str(status),
		access ? "check that both ends use the same method, and see the peer's dmesg"
		       : "check that the peer still runs, the link is up and the MTUs match");
}

/* Chelsio's provider, for one, drops the fence of a write without a word. */
static bool passes_fence_on(uint32_t vendor_id)
{
	static const uint32_t vendors[] = {
		0x02c9,	  /* mlx4 and mlx5, by Mellanox's IEEE number */
		0x15b3,	  /* the same, by its PCI number */
		0x8086,	  /* irdma */
		0x14e4,	  /* bnxt_re */
		0x1077,	  /* qedr */
		0x626d74, /* Soft-iWARP */
		SOFT_ROCE_VENDOR,
	};

	for (size_t i = 0; i < sizeof(vendors) / sizeof(*vendors); i++)
		if (vendors[i] == vendor_id)
			return true;
	return false;
}

int rb_read_limits(struct rb_link *link, struct ibv_context *device)
{
	struct ibv_device_attr attributes;
	int code = ibv_query_device(device, &attributes);

	if (code)
		return rb_fail_call(link, "read the RDMA device's limits", code);
	link->max_work = (unsigned)RB_MIN(attributes.max_qp_wr, attributes.max_cqe / 2);
	link->has_fence = passes_fence_on(attributes.vendor_id);
	/* iWARP leaves this to TCP. Soft-RoCE's answers wait for a CPU, which can take longer. */
	if (device->device->transport_type == IBV_TRANSPORT_IB &&
	    attributes.vendor_id != SOFT_ROCE_VENDOR)
		link->ack_timeout_ns = ACK_TIMEOUT_UNIT_NS << ACK_TIMEOUT_SHIFT;
	return 0;
}

void rb_notice_no_prefetch(struct rb_link *link)
{
	rb_notice(link->endpoint,
		  "the RDMA device did not prefetch the file's pages, so the first access to "
		  "each is slow; give the client a ramp_time that covers the range");
}

void rb_copy_private_data(struct rb_private_data *to, const void *from, size_t bytes)
{
	to->size = from ? RB_MIN(bytes, sizeof(to->bytes)) : 0;
	if (to->size)
		memcpy(to->bytes, from, to->size);
}

bool rb_device_has_flush(struct ibv_context *device)
{
	/* The kernel's IB_UVERBS_DEVICE_FLUSH_GLOBAL and _PERSISTENT, which old headers lack. */
	const uint64_t both = UINT64_C(3) << 38;
	struct ibv_device_attr_ex attributes;

	return ibv_query_device_ex(device, NULL, &attributes) == 0 &&
	       (attributes.device_cap_flags_ex & both) == both;
}

int rb_require_device(struct rb_link *link)
{
	int count = 0;
	struct ibv_device **devices = ibv_get_device_list(&count);

	if (devices)
		ibv_free_device_list(devices);
	if (!devices || !count)
		return RB_FAIL(link->error, ENODEV,
			       "this host has no RDMA device; load the card's driver and install "
			       "ibverbs-providers, or use the virtual pair: rpmabench lab up");
	return 0;
}

int rb_fail_address(struct rb_link *link, bool is_server, int code)
{
	const char *address = link->endpoint->address;

	if (is_server)
		return RB_FAIL(
			link->error, EADDRNOTAVAIL,
			"%s is not the address of an RDMA interface of this host; set serverip "
			"to one that is (see: rdma link; ip address)",
			address);
	return RB_FAIL(
		link->error, EHOSTUNREACH,
		"cannot reach %s over RDMA (%s); set serverip to the target's address on the "
		"RDMA link, and check that the link is up",
		address, strerror(code ? code : EHOSTUNREACH));
}

int rb_fail_listen(struct rb_link *link, int code)
{
	/* RDMA CM gives either code for a port that is taken. */
	if (code != EADDRINUSE && code != EADDRNOTAVAIL)
		return rb_fail_call(link, "listen", code);
	return RB_FAIL(link->error, EADDRINUSE,
		       "port %u of %s is in use; stop the other server (see: rdma resource show "
		       "cm_id), or set another port",
		       link->endpoint->port, link->endpoint->address);
}

static bool memlock_to_blame(int code, struct rlimit *limit)
{
	return (code == ENOMEM || code == EPERM || code == EAGAIN) &&
	       getrlimit(RLIMIT_MEMLOCK, limit) == 0 && limit->rlim_cur != RLIM_INFINITY;
}

int rb_fail_register(struct rb_link *link, size_t bytes, bool on_demand, int code)
{
	struct rlimit limit;

	if (memlock_to_blame(code, &limit))
		return RB_FAIL(link->error, code,
			       "cannot register %.4g MiB: memlock limit is %.4g MiB for all jobs; "
			       "raise it with ulimit -l unlimited",
			       RB_MIB(bytes), RB_MIB(limit.rlim_cur));
	if (on_demand && code == EOPNOTSUPP)
		return RB_FAIL(link->error, code,
			       "cannot register File System DAX: the RDMA device has no on-demand "
			       "paging; use Device DAX");
	return rb_fail_call(link, "register memory", code);
}

int rb_fail_queues(struct rb_link *link, int code)
{
	struct rlimit limit;

	if (memlock_to_blame(code, &limit))
		return RB_FAIL(link->error, code,
			       "cannot make a queue pair: memlock limit is %.4g MiB; raise it with "
			       "ulimit -l unlimited",
			       RB_MIB(limit.rlim_cur));
	return rb_fail_call(link, "make a queue pair", code);
}

int rb_fail_call(struct rb_link *link, const char *action, int code)
{
	return RB_FAIL(link->error, code,
		       "cannot %s on %s port %u: %s; see dmesg, and run rpmabench doctor", action,
		       link->endpoint->address, link->endpoint->port, strerror(code ? code : EIO));
}
