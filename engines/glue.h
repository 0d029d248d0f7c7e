/* SPDX-License-Identifier: GPL-2.0-only */
/* What the client and server engines share: options, messages, and fio's idea of a file. */
#ifndef RB_GLUE_H
#define RB_GLUE_H

#include "fio_compat.h"

#include "core.h"

struct rb_options {
	struct thread_data *td;
	char *serverip;
	char *allow;
	char *transport;
	char *streams;
	char *streams_engine;
	char *arrival_rate;
	unsigned arrival;
	unsigned port;
	unsigned direct_write_to_pmem;
	unsigned polling;
	unsigned flush;
	unsigned mode; /* an enum rb_method */
	unsigned commit;
	unsigned quorum;
	unsigned backlog;
	unsigned continue_log, force_open;
	unsigned clients;
	unsigned spin_us;
	unsigned native_flush;
	unsigned huge_pages;
	unsigned eadr;
	unsigned flush_reads_elsewhere;
	unsigned counters;
	unsigned long long token;
	unsigned long long split_bytes;
	unsigned long long catch_up_bytes_per_s;
	long long connect_timeout_us; /* negative if not set */
	unsigned long long peer_timeout_us;
	long long tos;	       /* -1 if not set */
	long long memory_node; /* the same */
};

/* One table for all the engines, so that [global] options carry over between them. */
extern struct fio_option rb_option_table[];

static inline uint64_t rb_ns_of(const struct timespec *time)
{
	return (uint64_t)time->tv_sec * 1000000000 + (uint64_t)time->tv_nsec;
}

/* fio's own clock, by which it keeps a job's epoch and times each I/O. */
static inline uint64_t rb_fio_now_ns(void)
{
	struct timespec now;

	fio_gettime(&now, NULL);
	return rb_ns_of(&now);
}

__attribute__((format(printf, 2, 3))) void rb_engine_say(struct thread_data *td, const char *format,
							 ...);

#define RB_MARK_BYTES 1024

/* Tells the runner, if there is one, in a marked line. That ends with its newline. */
__attribute__((format(printf, 1, 2))) void rb_engine_tell(const char *format, ...);

/* Both report the job's first failure, and return 1 as fio's callbacks do. */
int rb_engine_fail(struct thread_data *td, const struct rb_error *error);
__attribute__((cold, format(printf, 2, 3))) int rb_engine_refuse(struct thread_data *td,
								 const char *format, ...);

int rb_engine_endpoint(struct thread_data *td, enum rb_method method, uint64_t default_wait_us,
		       struct rb_endpoint *endpoint);

/* Whether another job is of the same group and engine. */
bool rb_engine_is_sibling(const struct thread_data *td, const struct thread_data *other);

/* Whether fio is ending the job, or a sibling could not start. */
bool rb_engine_stopped(struct thread_data *td);

/* Whether the job's options make fio pause between its I/Os. */
bool rb_engine_is_paced_by_fio(const struct thread_data *td);

/* Whether the job was given overwrite=1. */
bool rb_engine_may_overwrite(struct thread_data *td);

/* Gives the job one file, which stands for the region and never touches a disk. */
int rb_engine_one_file(struct thread_data *td);
int rb_engine_size_files(struct thread_data *td, uint64_t size_bytes);
int rb_engine_no_file_op(struct thread_data *td, struct fio_file *file);

/* A server's offset and offset_increment, in bytes. */
uint64_t rb_engine_asked_offset(const struct thread_data *td);

/* Finds where a server's range starts in its device or file, and refuses an overlap. */
int rb_engine_place_server(struct thread_data *td, const char *path, uint64_t *offset_bytes);

/* rb_region_new() on a NUMA node, and the check once it is registered. -1 stands for any node. */
struct rb_region *rb_engine_region_on_node(const struct rb_region_config *config, long long node,
					   struct rb_error *error);
int rb_engine_check_node(struct thread_data *td, const struct rb_region *region, long long node);

/* Refuses a client whose offset, size or largest block does not fit the server's range. */
int rb_engine_check_client_range(struct thread_data *td, uint64_t region_bytes);

int rb_engine_read_streams(struct thread_data *td, struct rb_streams *mix);
void rb_engine_choose_io(struct thread_data *td, struct rb_streams *mix, struct io_u *io_u);

#define RB_COMMON_OPS \
	.version = FIO_IOOPS_VERSION, .open_file = rb_engine_no_file_op, \
	.close_file = rb_engine_no_file_op, .invalidate = rb_engine_no_file_op, \
	.unlink_file = rb_engine_no_file_op, .options = rb_option_table, \
	.option_struct_size = sizeof(struct rb_options)

#define RB_COMMON_FLAGS (FIO_DISKLESSIO | FIO_NODISKUTIL | FIO_NOEXTEND | FIO_NO_OFFLOAD)

#endif
