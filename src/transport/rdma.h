/* SPDX-License-Identifier: BSD-3-Clause */
/* What the librpma and verbs transports share: waits, completions, and the words for failures. */
#ifndef RB_RDMA_H
#define RB_RDMA_H

#include "link.h"

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#define RB_RESOLVE_TIMEOUT_MS 4000

/* An empty write needs no valid key, but Chelsio's cards are reported to refuse the key 0. */
#define RB_PROBE_KEY 1

extern const struct rb_transport rb_librpma_transport;
extern const struct rb_transport rb_verbs_transport;

enum { RB_FIRST_READY = 1, RB_SECOND_READY = 2 };

/* Which of two descriptors can be read. A negative descriptor is left out. */
int rb_readable(int first, int second, int timeout_ms);

/* Whether the completion channel has an event. One on the connection's own channel closes the link.
 */
bool rb_await_channel(struct rb_link *link, int channel_fd, int connection_fd, int timeout_ms);

/*
 * Waits for the connection manager's next event during set-up, within the peer timeout, and returns
 * its type. A server's refusal of this client is a failure. Any other counts as a rejection.
 */
int rb_next_event(struct rb_link *link, struct rdma_event_channel *events,
		  struct rb_private_data *data);

/* Rejects a request to connect, and says why, unless its host is allowed and its token is ours. */
bool rb_reject_stranger(struct rb_link *link, struct rdma_cm_id *id,
			const struct rb_private_data *hello);

/* Call before connecting or accepting. A kernel that cannot set it keeps its own. */
void rb_set_ack_timeout(struct rb_link *link, struct rdma_cm_id *id);

static inline struct ibv_wc *rb_as_wc(struct rb_completion *completions)
{
	return (struct ibv_wc *)completions;
}

/* Sets link->max_work, link->has_fence and link->ack_timeout_ns. */
int rb_read_limits(struct rb_link *link, struct ibv_context *device);

/* A server on File System DAX could not have its pages mapped into the NIC ahead of the run. */
void rb_notice_no_prefetch(struct rb_link *link);

void rb_copy_private_data(struct rb_private_data *to, const void *from, size_t bytes);

bool rb_device_has_flush(struct ibv_context *device);

int rb_require_device(struct rb_link *link);
int rb_fail_address(struct rb_link *link, bool is_server, int code);
int rb_fail_listen(struct rb_link *link, int code);
int rb_fail_register(struct rb_link *link, size_t bytes, bool on_demand, int code);
int rb_fail_queues(struct rb_link *link, int code);
int rb_fail_completion(struct rb_link *link, uint32_t status);
__attribute__((cold)) int rb_fail_call(struct rb_link *link, const char *action, int code);

#endif
