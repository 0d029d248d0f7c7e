/* SPDX-License-Identifier: GPL-2.0-only */
/* The server engines: a job that exposes a region and does no I/O. */
#include "glue.h"

#include <signal.h>

#define DEFAULT_WAIT_US UINT64_C(3600000000)

struct job {
	struct rb_region *region;
	struct rb_server *server;
};

static bool out_of_time(struct thread_data *td)
{
	return td->o.timeout && utime_since_now(&td->epoch) >= td->o.timeout;
}

static bool stop(void *td)
{
	return rb_engine_stopped(td) || out_of_time(td);
}

static void visited(void *context, const char *address, bool admitted)
{
	struct thread_data *td = context;
	const struct rb_options *options = td->eo;
	unsigned port = options->port + td->thread_number - 1;

	if (admitted) {
		rb_engine_say(td, "%s connected to port %u", address, port);
		return;
	}
	rb_engine_say(td, "turned %s away from port %u, as allow does not name it", address, port);
	rb_engine_tell("@stranger %s\n", address);
}

static int choose_memory(struct thread_data *td, struct rb_region_config *config)
{
	struct thread_options *o = &td->o;

	if (!o->filename && !td->files_index)
		return rb_engine_refuse(td,
					"two jobs have one file; put $jobnum in filename_format");
	if (!o->filename && !o->directory && !fio_option_is_set(o, filename_format))
		return rb_engine_refuse(td,
					"filename is not set; use malloc for DRAM, /dev/daxX.Y, "
					"a file, or a block device");
	if (!o->size || o->size_percent)
		return rb_engine_refuse(td, "size is not set; set it to the bytes for each job");
	if (o->start_offset_percent || o->offset_increment_percent)
		return rb_engine_refuse(td, "a server's offset and offset_increment cannot be "
					    "percentages; give them in bytes");
	if (o->size < td_min_bs(td))
		return rb_engine_refuse(td, "size is under one block; raise it, or take blocksize "
					    "out of the server's job");
	if (rb_engine_one_file(td))
		return 1;
	config->size_bytes = o->size;
	if (o->filename && strcmp(o->filename, "malloc") == 0)
		return 0;
	config->overwrite = rb_engine_may_overwrite(td);
	config->path = td->files[0]->file_name;
	return rb_engine_place_server(td, config->path, &config->offset_bytes);
}

static int init(struct thread_data *td, enum rb_method method)
{
	const struct rb_options *options = td->eo;
	struct rb_region_config memory = {
		.huge_pages = options->huge_pages,
		.may_be_disk = rb_method_uses_cpu(method),
		.declares_eadr = options->eadr,
	};
	struct rb_server_config config = {
		.direct_write_to_pmem = options->direct_write_to_pmem,
		.polling = options->polling,
		.slots = td->o.iodepth,
		.wake_signal = SIGRTMIN, /* which fio does not use */
		.allow = options->allow,
		.visited = visited,
		.keeps_serving = options->clients == 0,
		.overwrite = rb_engine_may_overwrite(td),
	};
	struct rb_error error = {0};
	struct job *job;

	if (options->clients > 1)
		return rb_engine_refuse(td, "clients is %u; set it to 1, or to 0 for any number",
					options->clients);
	if (choose_memory(td, &memory) ||
	    rb_engine_endpoint(td, method, DEFAULT_WAIT_US, &config.endpoint))
		return 1;
	config.endpoint.stop = stop;
	td->o.iodepth = 1; /* here it meant slots, and fio would remark on it */
	td->io_ops_data = job = calloc(1, sizeof(*job));
	if (!job)
		return rb_engine_refuse(td, "out of memory; lower numjobs");
	config.region = job->region =
		rb_engine_region_on_node(&memory, options->memory_node, &error);
	if (job->region)
		job->server = rb_server_new(&config, &error);
	if (!job->server)
		return rb_engine_fail(td, &error);
	if (rb_engine_check_node(td, job->region, options->memory_node))
		return 1;
	rb_engine_tell("@fact transport %s\n", rb_server_transport_name(job->server));
	if (job->region->eadr)
		rb_engine_tell("@fact eadr %s\n",
			       job->region->eadr == RB_EADR_READ ? "read" : "declared");
	if (job->region->medium) {
		rb_engine_tell("@fact medium disk\n");
		rb_engine_say(td, "%s is not DAX, and is served as a disk", memory.path);
	}
	rb_engine_say(td, "listening on %s port %u", config.endpoint.address, config.endpoint.port);
	rb_mark_ready();
	return 0;
}

/* The client lays out the log, so its server is that of the mode's method. */
static int init_aof(struct thread_data *td)
{
	const struct rb_options *options = td->eo;

	return init(td, options->mode);
}

/* fio calls queue() only if a block fits after the offset. */
static int setup(struct thread_data *td)
{
	return rb_engine_size_files(td, rb_engine_asked_offset(td) + td->o.size);
}

static void mark_waiting(const struct thread_data *td, const struct rb_server *server)
{
	uint64_t wait_ns, total_ns;

	if (!rb_server_times(server, &wait_ns, &total_ns))
		return;
	rb_engine_tell("@sample wire job=%u wait_ns=%" PRIu64 " total_ns=%" PRIu64 "\n",
		       td->thread_number, wait_ns, total_ns);
}

/* The whole job happens in the first call. FIO_Q_BUSY keeps the io_u out of the statistics. */
static enum fio_q_status queue(struct thread_data *td, struct io_u *io_u)
{
	const struct rb_options *options = td->eo;
	const struct job *job = td->io_ops_data;
	struct rb_error error = {0};

	(void)io_u;
	if (rb_server_run(job->server, &error)) {
		if (error.code == ECANCELED && out_of_time(td))
			rb_engine_say(td, "the server's runtime is over");
		else if (error.code == ECANCELED && options->clients == 0)
			rb_engine_say(td, "the server was stopped");
		else
			rb_engine_fail(td, &error);
	}
	mark_waiting(td, job->server);
	td->done = 1;
	return FIO_Q_BUSY;
}

static void cleanup(struct thread_data *td)
{
	struct job *job = td->io_ops_data;

	if (!job)
		return;
	rb_server_delete(job->server);
	rb_region_delete(job->region);
	free(job);
	td->io_ops_data = NULL;
}

#define SERVER_OPS \
	RB_COMMON_OPS, .flags = RB_COMMON_FLAGS | FIO_SYNCIO, .setup = setup, .queue = queue, \
		       .cleanup = cleanup

#define SERVER(method, word, number, mode) \
	static int init_##word(struct thread_data *td) \
	{ \
		return init(td, RB_##method); \
	} \
	RB_ENGINE(librpma_##word##_server, .init = init_##word, SERVER_OPS)

RB_METHODS(SERVER)
RB_ENGINE(librpma_aof_server, .init = init_aof, SERVER_OPS)
