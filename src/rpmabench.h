/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Durable remote writes over RDMA: the core's public interface.
 *
 * A call that can fail returns -1 or NULL, and describes the failure in a struct rb_error.
 * A call that takes one clears it first, so it needs no zeroing and can be used again.
 * The core never prints or exits. An object belongs to one thread at a time.
 */
#ifndef RPMABENCH_H
#define RPMABENCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RB_DEFAULT_PORT 7204
#define RB_MAX_DEPTH 1024
#define RB_MAX_TARGETS 8
#define RB_MAX_BACKLOG 8192
#define RB_MAX_ALLOWED 64
#define RB_SIGNATURE_BYTES 32
#define RB_LOG_SIGNATURE "rpmabench-log"
#define RB_MAX_IO_BYTES (UINT64_C(1) << 30)

struct rb_error {
	int code;	/* an errno value; 0 while nothing has failed */
	char text[512]; /* what failed, on what, and what to do */
};

/*
 * The ways to make a remote write durable. Each has a name for enum rb_method, a
 * word for its engines and its table, a number on the wire, and a mode by which a log asks for it.
 */
/* clang-format off */
#define RB_METHODS(METHOD) \
	METHOD(APM, apm, 1, hw) \
	METHOD(GPSPM, gpspm, 2, sw) \
	METHOD(SEND, send, 3, send) \
	/* the end */
/* clang-format on */

#define RB_METHOD_NUMBER(name, word, number, mode) RB_##name = (number),
enum rb_method { RB_METHODS(RB_METHOD_NUMBER) }; /* RB_APM, RB_GPSPM, RB_SEND */

/* Whether the target's CPU makes writes durable. Only such a method can use a disk. */
bool rb_method_uses_cpu(enum rb_method method);

struct rb_transport;

/*
 * "librpma", "verbs", or NULL for the default. Fails if the build lacks that transport.
 * The default is librpma. It is verbs if librpma is not built or does not work on the card, if a
 * type of service is set, and for a server on File System DAX.
 */
const struct rb_transport *rb_transport_find(const char *name, struct rb_error *error);

/* What both ends of a connection need to know. */
struct rb_endpoint {
	const struct rb_transport *transport;
	enum rb_method method;
	/*
	 * The target's address. A client may give several, as "A,B,C". The text is not copied, so
	 * it must outlive the client or server.
	 */
	const char *address;
	unsigned port;
	uint64_t connect_timeout_us; /* how long to wait for the other end; 0 is forever */
	uint64_t peer_timeout_us;    /* how long the other end may be silent; 0 is forever */
	uint64_t spin_us;	     /* how long to poll before sleeping */
	bool native_flush;	     /* let the verbs transport use RDMA FLUSH */

	/* Optional. stop() ends a wait for a connection, and a server's run, with ECANCELED. */
	bool (*stop)(void *context);
	void (*notice)(void *context, const char *text);
	void *context;

	/* The IP type of service, by which a RoCE network picks the traffic class. Needs verbs. */
	bool has_tos;
	uint8_t tos;

	/* A client and a server work together only if they have the same token. 0 is none. */
	uint64_t token;
};

/* Regions: the memory that a target exposes. */

/* The region of a disk is a copy of its range in DRAM, which only a server writes back. */
enum rb_memory { RB_DRAM, RB_DEVICE_DAX, RB_FS_DAX, RB_DISK };

/* With eADR, the CPU's caches survive a power cut. That is read from the hardware, or declared. */
enum rb_eadr { RB_NO_EADR, RB_EADR_READ, RB_EADR_DECLARED };

struct rb_medium;

struct rb_region {
	enum rb_memory memory;
	char *base;
	uint64_t size_bytes;
	/* A range is durable once flush() has seen it and a later drain() has returned. */
	void (*flush)(const void *address, size_t bytes);
	void (*drain)(void);
	void *mapping;
	size_t mapping_bytes;
	/* Where in the device or file a log ends that is not the region's own, but may overlap it.
	 */
	uint64_t other_log_end;
	/* Optional: a copy that needs no flush(), only a drain(). */
	void (*copy)(void *to, const void *from, size_t bytes);
	enum rb_eadr eadr;
	struct rb_medium *medium; /* NULL for memory */
};

struct rb_region_config {
	const char *path; /* NULL for DRAM, a Device DAX, or a file on a DAX file system */
	uint64_t offset_bytes;
	uint64_t size_bytes;
	bool huge_pages;    /* DRAM only */
	bool overwrite;	    /* use the memory even if it holds a pool or a file system */
	bool may_be_disk;   /* the path may also be a block device, or a file without DAX */
	bool declares_eadr; /* of memory, whatever the hardware says */
};

/*
 * Names what a Device DAX or a file holds: a PMDK pool ("pmemobj"), whatever libblkid knows
 * ("ext4", "gpt"), or an application's log (RB_LOG_SIGNATURE). The name is empty if there is
 * nothing, or only what a benchmark left there.
 */
int rb_find_signature(const char *path, char name[RB_SIGNATURE_BYTES], struct rb_error *error);

/*
 * Maps and touches every page, and changes no byte. A file is made or grown as needed. Fails with
 * EEXIST if the device or file holds a signature, unless overwrite is set. A log is no failure
 * here, since its application may come for it; a server keeps benchmarks from writing to it.
 */
struct rb_region *rb_region_new(const struct rb_region_config *config, struct rb_error *error);
void rb_region_delete(struct rb_region *region);

/* The client: queue, submit, reap. */

enum rb_flush {
	RB_FLUSH_BATCH, /* a write is durable when it completes; one flush serves each submit */
	RB_FLUSH_EACH,	/* the same, with one flush for each write */
	RB_FLUSH_FSYNC, /* a write completes when sent; RB_SYNC makes earlier ones durable */
	RB_FLUSH_NONE,	/* a write completes when sent; RB_SYNC promises nothing */
};

enum rb_io { RB_READ, RB_WRITE, RB_SYNC };

/* How recovery learns where a log ends. */
enum rb_commit {
	RB_NO_LOG,
	RB_COMMIT_TAIL,	    /* from one word, made durable after the records that it covers */
	RB_COMMIT_ROTATING, /* from the largest of 16 such words, written in turn */
	RB_COMMIT_CHECKSUM, /* from the first record whose number or checksum is wrong */
};

/* Only a live target counts for the quorum. A joining one is being brought up to date. */
enum rb_target_state { RB_TARGET_LOST, RB_TARGET_JOINING, RB_TARGET_LIVE };

struct rb_client_config {
	struct rb_endpoint endpoint;
	enum rb_flush flush;
	unsigned depth;	       /* most I/Os queued and not yet reaped */
	unsigned batch;	       /* the most I/Os of one submit that share a flush; 0 means depth */
	uint64_t split_bytes;  /* GPSPM: persist longer writes in parts of this size; 0 is off */
	enum rb_commit commit; /* with a log, each write is an append, and its offset is ignored */
	unsigned quorum;       /* how many targets must answer a write; 0 is all */

	/*
	 * A client with is_benchmark marks its logs as disposable. Its writes to a range that holds
	 * an unmarked log fail with EEXIST, unless overwrite is set.
	 */
	bool is_benchmark, overwrite;

	/* The rest matters only with a quorum that is less than all targets. */

	/*
	 * The client disconnects a target that lags by this many I/Os; 0 means RB_MAX_BACKLOG. The
	 * lag is also limited in bytes: to 2 KiB for each of these I/Os, or to twice the attached
	 * buffers if that is more.
	 */
	unsigned backlog;
	/* The time between attempts to reach a lost target; 0 means 100 ms. */
	uint64_t retry_us;
	/* The highest rate at which a returning target is brought up to date; 0 is no limit. */
	uint64_t catch_up_bytes_per_s;
	/* Start without the targets that miss connect_timeout_us, if the others are a quorum. */
	bool tolerates_missing;
	/* Optional. It is called from within the client's calls, with the endpoint's context. */
	void (*target_changed)(void *context, unsigned index, enum rb_target_state state);

	/* APM, with any number of targets: a flush reads the region's first word, not what was
	 * written. */
	bool flush_reads_elsewhere;

	/*
	 * Lets rb_client_open_log() go on from the best whole replica of the targets that are
	 * named, even if the log had others, or a damaged replica may have had more. That can lose
	 * records.
	 */
	bool force_open;
};

struct rb_counters {
	uint64_t work_requests;
	uint64_t doorbells;
	uint64_t flushes;
};

struct rb_client;

/*
 * Connects, and keeps trying until a server listens or connect_timeout_us has passed. Fails with
 * EACCES if the server does not allow this host, or has another token.
 */
struct rb_client *rb_client_new(const struct rb_client_config *config, struct rb_error *error);

/* Says goodbye and disconnects. I/O that was not reaped may or may not have happened. */
void rb_client_delete(struct rb_client *client);

const char *rb_client_transport_name(const struct rb_client *client);
/* How long the NIC waits for an acknowledgement before it sends again; 0 if that was not set. */
uint64_t rb_client_ack_timeout_ns(const struct rb_client *client);
uint64_t rb_client_size_bytes(const struct rb_client *client);
struct rb_counters rb_client_counters(const struct rb_client *client);

/* Tells why a call failed. After one failure, every I/O call but rb_client_abandon() fails too. */
const struct rb_error *rb_client_error(const struct rb_client *client);

/* Fails if the server cannot serve this kind of I/O as the configuration asks. */
int rb_client_require(struct rb_client *client, enum rb_io io);

/* Registers the memory that holds all I/O buffers. Call it again only with no I/O in flight. */
int rb_client_attach(struct rb_client *client, void *buffers, size_t bytes);

/* Adds an I/O to the next submit. On failure the I/O was not taken. */
int rb_client_queue(struct rb_client *client, enum rb_io io, void *buffer, uint64_t offset,
		    uint64_t bytes, void *context);
int rb_client_submit(struct rb_client *client);

/* Waits for at least min submitted I/Os, stores up to max contexts, and returns how many. */
int rb_client_reap(struct rb_client *client, void **contexts, unsigned min, unsigned max);

/*
 * Waits up to timeout_ns for a submitted I/O, and returns how many can be reaped now. It polls
 * through the last 2 ms, so as to end on time.
 */
int rb_client_await(struct rb_client *client, uint64_t timeout_ns);

/* Queues, submits and reaps one I/O, by a shorter path. No other may be in flight. */
int rb_client_execute(struct rb_client *client, enum rb_io io, void *buffer, uint64_t offset,
		      uint64_t bytes);

/* After a failure: hands back up to max contexts of I/Os whose fate is unknown. */
int rb_client_abandon(struct rb_client *client, void **contexts, unsigned max);

/*
 * Replication. A client of several targets sends each write to all of them, and cannot read. Its
 * size is that of the smallest target. It goes on as long as a quorum is live, and calls notice()
 * for each target that it loses. It reconnects to a lost target from a thread of its own, and
 * brings it up to date during the calls for I/O, rb_client_await() among them.
 */

unsigned rb_client_targets(const struct rb_client *client);
unsigned rb_client_targets_lost(const struct rb_client *client); /* those that are not live now */
enum rb_target_state rb_client_target_state(const struct rb_client *client, unsigned index);

/*
 * Waits until every target is lost, or is live and has answered every write. It also begins to
 * dial a lost target, which a later call then brings up to date. Once stop() says so, it gives up
 * the targets that are joining.
 */
int rb_client_catch_up(struct rb_client *client);

/*
 * For the end of the I/O: waits only for the live targets. Those that are lost or joining are given
 * up for good, with no call of target_changed(). rb_client_delete() begins with this.
 */
int rb_client_drain(struct rb_client *client);

/*
 * Returns a client for reading one target, or NULL if that target is not live. It belongs to the
 * replicated client, so do not delete it. Call rb_client_catch_up() first. If you attach buffers to
 * it, attach the replicated client's buffers again before you write. A wait of the replicated
 * client may take the target's buffers back, so after one, attach yours again before you read.
 */
struct rb_client *rb_client_target(struct rb_client *client, unsigned index);

/* Logs. A log takes the whole region. It is a ring of segments, and overwrites the oldest. */

#define RB_RECORD_HEADER_BYTES 16
#define RB_LOG_SEGMENTS 8

/* The size of a segment, and so of the largest record; 0 if the region is too small for a log. */
uint64_t rb_log_segment_bytes(uint64_t region_bytes);

/*
 * Starts an empty log, in place of any that the region holds. No I/O may be in flight. Fails with
 * EAGAIN if so many targets are missing that they are a quorum.
 */
int rb_client_start_log(struct rb_client *client);

/*
 * Queues a record, which completes once recovery would find it. Its first RB_RECORD_HEADER_BYTES
 * are the log's, and are overwritten here.
 */
int rb_client_append(struct rb_client *client, void *record, uint64_t bytes, void *context);

struct rb_record {
	uint64_t sequence; /* 1 for a log's first */
	const void *data;  /* what follows the header */
	uint64_t bytes;	   /* of the data */
};

typedef void rb_record_visitor(void *context, const struct rb_record *record);

/*
 * Visits the records of a region, or of a copy of it, from the oldest that is kept. Fails with
 * ENOENT if there is no log, with EINPROGRESS if it was being copied from another target, and with
 * ENOTSUP if it has a newer format. If the records end before the tail says they should, it visits
 * the good ones and then fails with EBADMSG.
 */
int rb_log_recover(const void *region, uint64_t region_bytes, rb_record_visitor *visit,
		   void *context, struct rb_error *error);

/*
 * In place of rb_client_start_log(): recovers the log, makes its replicas agree, visits its records
 * if visit is given, and goes on with the next number. If all targets are there and none has a log,
 * it starts one. It needs DRAM of twice the region's size. It changes nothing if it fails with:
 *   EAGAIN   too few targets answer with a whole log to be sure of every record
 *   ENOENT   no target that answers has a log, and some do not answer
 *   EEXIST   the targets hold different logs, and either could be the newer
 *   EBADMSG  every replica is damaged, or one is that may have had records which no other has
 *   EINVAL   the log has another way to commit or number of targets, or another quorum while a
 *            target is missing, or the targets differ in size
 * A client whose log another has opened since fails, with ESTALE if a target shows it that.
 */
int rb_client_open_log(struct rb_client *client, rb_record_visitor *visit, void *context);

/* The number of the newest record that was queued or recovered, or 0. */
uint64_t rb_client_log_records(const struct rb_client *client);

/* The server: one region, and one client at a time. */

enum rb_polling { RB_POLL_SLEEP, RB_POLL_SPIN, RB_POLL_ADAPTIVE };

struct rb_server_config {
	struct rb_endpoint endpoint;
	const struct rb_region *region; /* must outlive the server */
	bool direct_write_to_pmem;
	enum rb_polling polling; /* GPSPM */
	unsigned slots;		 /* GPSPM: receive slots for a client of the old protocol */
	/*
	 * Optional: a signal that the server may take over. A sleeping server then needs one system
	 * call for each request in place of two. A timer sends the signal to its thread ten times a
	 * second, so that it still notices stop() and the timeouts.
	 */
	int wake_signal;
	/*
	 * Optional: the addresses or names of the hosts that may connect, as "A,B,C". Any other is
	 * rejected, and the server goes on waiting. NULL lets anyone in.
	 */
	const char *allow;
	/*
	 * Optional: called for the client that is let in, and once for each address that is turned
	 * away, with the endpoint's context.
	 */
	void (*visited)(void *context, const char *address, bool admitted);
	/*
	 * Serve one client after another. A client's failure is then only a notice. The run ends by
	 * stop(), or in good order once no further client has come within connect_timeout_us.
	 */
	bool keeps_serving;
	/* Serve a client of the old protocol, which cannot be warned, in spite of an unmarked log.
	 */
	bool overwrite;
};

struct rb_server;

/* Registers the region and listens. */
struct rb_server *rb_server_new(const struct rb_server_config *config, struct rb_error *error);
void rb_server_delete(struct rb_server *server);

const char *rb_server_transport_name(const struct rb_server *server);

/*
 * Waits for a client and serves it, turning others away. Returns 0 once it has said goodbye. If it
 * loses a client that goes on with a quorum, it waits for that client's return: for
 * connect_timeout_us, but at most for ten times peer_timeout_us.
 */
int rb_server_run(struct rb_server *server, struct rb_error *error);

/*
 * After a run, gives the time from the first request to the last, and for how much of that the
 * server had nothing to do. Returns false if there were too few requests to estimate that, as is
 * always the case with APM.
 */
bool rb_server_times(const struct rb_server *server, uint64_t *wait_ns, uint64_t *total_ns);

#ifdef __cplusplus
}
#endif

#endif
