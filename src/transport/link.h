/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The seam to RDMA. A link is one device, one listener and one reliable connection. A call that
 * returns an int fails with -1, and sets *link->error; its comment gives the usual codes. Any call
 * that reaches a library can also fail with that library's errno. Other calls cannot fail.
 */
#ifndef RB_LINK_H
#define RB_LINK_H

#include "../base/allow_list.h"
#include "../base/medium.h"
#include "../wire/wire.h"

#define RB_POLL_BATCH 32
#define RB_MAX_WORK \
	4160U /* the longest send queue: 4 requests for each of 1,024 I/Os, and 64 more */
#define RB_ALONE_ID INT32_MAX /* never a receive's, which is an offset in the message area */

enum rb_op {
	RB_OP_READ,
	RB_OP_WRITE,
	RB_OP_WRITE_IMMEDIATE, /* also takes a receive at the peer, which learns its length */
	RB_OP_FLUSH,
	RB_OP_SEND,
	RB_OP_PROBE,	   /* an empty write, which a live peer's NIC acknowledges */
	RB_OP_WORD,	   /* writes 8 aligned bytes */
	RB_OP_FENCED_WORD, /* the same, but only after all earlier reads are done */
	RB_OPS,
};

/* Reads and writes use the data area. All other work uses the message area. */
enum rb_area { RB_AREA_DATA, RB_AREA_MESSAGES, RB_AREAS };

struct rb_work {
	uint64_t id; /* 0 asks for no completion */
	uint64_t local;
	uint64_t remote;
	uint64_t bytes;
	enum rb_op op;
	uint32_t immediate;
};

enum { RB_WORK_DONE = 0, RB_RECEIVED = 128, RB_RECEIVED_IMMEDIATE = 129 };

/* Laid out as verbs' struct ibv_wc, so that a provider fills it in with no copy between. */
struct rb_completion {
	uint64_t id;	  /* for a receive, its offset in the message area */
	uint32_t failure; /* 0, or a code for the transport's fail(); then nothing else counts */
	uint32_t kind;	  /* a code under RB_RECEIVED is work of our own */
	uint32_t unused;
	uint32_t bytes;
	uint32_t immediate_big_endian;
	uint32_t more_unused[5];
};

struct rb_private_data {
	size_t size;
	uint8_t bytes[256];
};

struct rb_queue_sizes {
	unsigned send;
	unsigned receive;
};

/* What a sleep waits on. */
struct rb_wakers {
	int completions_fd, connection_fd;
};

struct rb_link {
	/* The transport's two, unless a fence in software stands between. */
	int (*post)(struct rb_link *link, const struct rb_work *work, unsigned count);
	int (*poll)(struct rb_link *link, struct rb_completion *completions);
	struct rb_fence *fence;
	/* An initiator sets these before any I/O. */
	struct rb_completion *alone;
	unsigned alone_polls;
	unsigned header_bytes; /* what a message adds to the data that it carries */
	const struct rb_transport
		*transport; /* the one in use, where the endpoint leaves a choice */
	const struct rb_endpoint *endpoint;
	struct rb_error *error;
	struct rb_allow_list *allow_list;  /* a server's, which it sets before it listens */
	uint64_t lone_requests;		   /* each had a doorbell of its own */
	uint64_t chains, chained_requests; /* a chain had one */
	unsigned max_work;		   /* the most that the device takes in one queue */
	uint64_t ack_timeout_ns;	   /* 0 where it is left to the system */
	bool has_met_other_token;
	bool native_flush; /* a flush covers only its range; otherwise, every earlier write */
	bool has_fence;	   /* the device is known to hold RB_OP_FENCED_WORD back */
	bool immediates;   /* RB_OP_WRITE_IMMEDIATE may be posted */
	bool closed;	   /* the peer has disconnected */
};

struct rb_transport {
	const char *name;
	/* The default transport is only a choice between these two. */
	const struct rb_transport *preferred, *fallback;
	bool never_blocks; /* a simulation, whose connections are made and ended with no thread */
	size_t link_bytes; /* of the transport's own struct, which begins with a struct rb_link */

	/*
	 * Finds the device that has the endpoint's address, or reaches it, and sets the link's
	 * limits. ENODEV: the host has none. EADDRNOTAVAIL, EHOSTUNREACH: none fits the address.
	 */
	int (*open)(struct rb_link *link, bool is_server);
	/* Of a preferred transport: false if it cannot make a queue pair on this device. */
	bool (*suits_device)(struct rb_link *link);
	/* Disconnects, and frees whatever was set up, also after a failure. */
	void (*close)(struct rb_link *link);
	/* Registers an area, in place of the one before. ENOMEM, EPERM: the memlock limit. */
	int (*attach)(struct rb_link *link, enum rb_area area, void *base, size_t bytes);

	/* A target's calls. */

	/*
	 * Registers the region for descriptor->usage, and fills in the rest of the descriptor.
	 * Fails as attach() does, or with EOPNOTSUPP if the device cannot page on demand and must.
	 */
	int (*expose)(struct rb_link *link, const struct rb_region *region,
		      struct rb_descriptor *descriptor);
	/* Takes the endpoint's port. EADDRINUSE, which open() may give already: another has it. */
	int (*listen)(struct rb_link *link);
	/*
	 * Waits one slice. Returns 1 for a request to connect, after which receives can be posted,
	 * and 0 for none. It rejects a host that is not allowed, and another token, as turn_away()
	 * does too. ENETDOWN, ENODEV: the listener is gone. ENOMEM, EPERM, EOPNOTSUPP: no queue
	 * pair can be made. After any other failure, hang up and go on.
	 */
	int (*next_request)(struct rb_link *link, struct rb_queue_sizes sizes,
			    struct rb_private_data *hello);
	/*
	 * Sends the welcome, and waits for the connection. ECONNABORTED, ETIMEDOUT: the client has
	 * gone, so hang up and go on. ECANCELED: stop() said so.
	 */
	int (*accept)(struct rb_link *link, const struct rb_private_data *welcome);
	/* Never waits. Gives this welcome to a later client that knows it, and rejects others. */
	void (*turn_away)(struct rb_link *link, const struct rb_private_data *busy);
	/* Ends the connection or the request for one, so that next_request() may take another. */
	void (*hang_up)(struct rb_link *link);
	/* Frees the port, and keeps the connection. */
	void (*stop_listening)(struct rb_link *link);

	/* An initiator's calls. */

	/*
	 * One attempt. Returns 1 when connected, and 0 if nothing listens yet. EACCES: the server
	 * refuses this host or token. EHOSTUNREACH, ETIMEDOUT: no answer. ECANCELED: by stop().
	 */
	int (*connect)(struct rb_link *link, struct rb_queue_sizes sizes,
		       const struct rb_private_data *hello, struct rb_private_data *welcome);
	/* Aims all work at the welcome's region, and settles native_flush and immediates. EPROTO.
	 */
	int (*use_region)(struct rb_link *link, const struct rb_welcome *welcome);

	/*
	 * I/O. The caller keeps within the sizes of the queues. Once one of these has failed, it is
	 * unknown what work has started, and the connection is of no more use.
	 */

	/* Starts work in order. EOPNOTSUPP: the link has no such operation. */
	int (*post)(struct rb_link *link, const struct rb_work *work, unsigned count);
	/* As post(), of a write and a flush from flush_start to the write's end. The id is not 0.
	 */
	int (*post_flushed_write)(struct rb_link *link, uint64_t local, uint64_t remote,
				  uint64_t bytes, uint64_t flush_start, uint64_t id);
	/*
	 * Short cuts for a lone I/O: a read, or a flushed write, as RB_ALONE_ID. They then
	 * poll for one completion, into link->alone, and may do so link->alone_polls more times.
	 * They return what the last poll does.
	 */
	int (*read_alone)(struct rb_link *link, uint64_t local, uint64_t remote, uint64_t bytes);
	int (*write_alone)(struct rb_link *link, uint64_t local, uint64_t remote, uint64_t bytes,
			   uint64_t flush_start);
	/*
	 * Optional, and only for a link with no fence in software. As write_alone(), but the flush
	 * is followed by a fenced word, and that word's flush is the work with RB_ALONE_ID.
	 */
	int (*commit_alone)(struct rb_link *link, uint64_t local, struct rb_range record,
			    uint64_t word_local, uint64_t word_remote);
	/* Offers a part of the message area for one message. Its offset is the completion's id. */
	int (*post_receive)(struct rb_link *link, uint64_t offset, size_t bytes);
	/*
	 * Never waits. Returns up to RB_POLL_BATCH completions. Work that failed is no failure of
	 * this call, but a completion to give to fail().
	 */
	int (*poll)(struct rb_link *link, struct rb_completion *completions);
	/* Always fails. EACCES: the peer's NIC refused the work. ECONNRESET: any other cause. */
	int (*fail)(struct rb_link *link, uint32_t failure);
	/*
	 * Sleeps until a completion or a disconnect, at most timeout_ms. Returns 1 if a completion
	 * may have come, and otherwise 0. A disconnect is no failure, but sets link->closed.
	 */
	int (*wait)(struct rb_link *link, int timeout_ms);
	/* Optional, for sleeping on several links. Once either can be read, call wait(). */
	struct rb_wakers (*wakers)(struct rb_link *link);
};

/* How long any sleep may last, so that limits and stop() are noticed. */
#define RB_WAIT_SLICE_MS 100

/* A timeout: only a completion or a signal ends the sleep, which saves a system call. */
#define RB_UNTIL_SIGNAL (-1)

/* Opens the endpoint's transport, or the best that suits. NULL on failure. It keeps both pointers.
 */
struct rb_link *rb_link_new(const struct rb_endpoint *endpoint, bool is_server,
			    struct rb_error *error);
void rb_link_delete(struct rb_link *link);

/* Fails with EACCES: the server's token is not this client's. */
int rb_fail_token(struct rb_link *link);

/* The transport's wait(), for a caller who polls next anyway. */
static inline int rb_link_sleep(struct rb_link *link, int timeout_ms)
{
	return link->transport->wait(link, timeout_ms) < 0 ? -1 : 0;
}

#endif
