/* SPDX-License-Identifier: GPL-2.0-only */
/* The client engines: io_u to and from the core's client. */
#include "arrivals.h"
#include "targets.h"

#define DEFAULT_WAIT_US UINT64_C(30000000)

_Static_assert((int)DDIR_READ == (int)RB_READ && (int)DDIR_WRITE == (int)RB_WRITE,
	       "fio and the core number reads and writes alike");

struct job;

typedef enum fio_q_status queue_function(struct thread_data *td, struct io_u *io_u,
					 struct job *job);

struct job {
	queue_function *queue; /* the shortest that does all that the job's options ask */
	struct thread_data *td;
	struct rb_client *client;
	/* fio's own count leaves out verify's reads, and starts again after the ramp. */
	uint64_t ios;
	unsigned queued_count;
	bool appends;
	char *buffers;
	size_t buffers_bytes;
	struct rb_arrivals arrivals;
	struct rb_streams mix;
	struct rb_targets targets;
	struct rb_sampler sampler;
	struct io_u *queued[RB_MAX_DEPTH];
	void *events[RB_MAX_DEPTH];
};

static queue_function *choose_queue(struct thread_data *td, const struct job *job);

static int fail(struct thread_data *td)
{
	const struct job *job = td->io_ops_data;

	/* A broken connection stays broken, whatever continue_on_error says. */
	fio_mark_td_terminate(td);
	return rb_engine_fail(td, rb_client_error(job->client));
}

static int check_options(struct thread_data *td)
{
	const struct rb_options *options = td->eo;
	const struct thread_options *o = &td->o;

	if (!rb_can_see_ramp())
		return rb_engine_refuse(td, "this fio has neither in_ramp_time() nor "
					    "in_ramp_period(); use a fio from 3.33 to 3.42");
	if (td_trim(td))
		return rb_engine_refuse(td, "remote memory has no trim; use another readwrite");
	if (options->flush == RB_FLUSH_NONE &&
	    (o->fsync_blocks || o->fdatasync_blocks || o->end_fsync || o->fsync_on_close))
		return rb_engine_refuse(td, "flush=none makes nothing durable, not even at an "
					    "fsync; use flush=fsync");
	if (o->verify && options->serverip && strchr(options->serverip, ','))
		return rb_engine_refuse(td,
					"a job with several targets only writes; remove verify, "
					"or give serverip one address");
	if ((options->backlog || options->catch_up_bytes_per_s) && !options->quorum)
		return rb_engine_refuse(td,
					"backlog and catch_up_rate are for a job that can go on "
					"without a target; set quorum, or remove them");
	if (options->force_open && !options->continue_log)
		return rb_engine_refuse(
			td,
			"force_open is for a log that goes on; set continue_log=1, or remove it");
	if (options->split_bytes && options->split_bytes < 4096)
		return rb_engine_refuse(td, "split is under 4 KiB; raise it, or set it to 0");
	return rb_engine_one_file(td);
}

static int check_log_options(struct thread_data *td)
{
	const struct thread_options *o = &td->o;

	if (td_read(td) || o->verify)
		return rb_engine_refuse(td,
					"a log is only appended to; set readwrite=write, and in "
					"place of verify run rpmabench verify");
	if (o->start_offset || o->start_offset_percent || o->offset_increment ||
	    o->offset_increment_percent)
		return rb_engine_refuse(td, "a log takes the server's whole range; move offset and "
					    "offset_increment to the server's job");
	return 0;
}

static int continue_log(struct thread_data *td, struct rb_client *client)
{
	uint64_t start_ns = rb_now_ns();

	if (rb_client_open_log(client, NULL, NULL))
		return fail(td);
	uint64_t opening_ns = rb_now_ns() - start_ns;

	rb_engine_tell("@sample open %" PRIu64 "\n", opening_ns);
	rb_engine_say(td, "the log goes on after record %" PRIu64 "; opening it took %.3g s",
		      rb_client_log_records(client), (double)opening_ns / 1e9);
	return 0;
}

/* Checks first, since starting a log ends the one that was there. */
static int start_log(struct thread_data *td, struct rb_client *client)
{
	const struct rb_options *options = td->eo;
	uint64_t region_bytes = rb_client_size_bytes(client);
	uint64_t largest_bytes = rb_log_segment_bytes(region_bytes);

	if (td->o.min_bs[DDIR_WRITE] < RB_RECORD_HEADER_BYTES ||
	    td->o.max_bs[DDIR_WRITE] > largest_bytes)
		return rb_engine_refuse(td,
					"a log in the server's %" PRIu64
					" bytes takes records of %d to %" PRIu64
					" bytes; change the block size, or raise the server's size",
					region_bytes, RB_RECORD_HEADER_BYTES, largest_bytes);
	if (options->continue_log)
		return continue_log(td, client);
	return rb_client_start_log(client) ? fail(td) : 0;
}

static int prep(struct thread_data *td, struct io_u *io_u)
{
	struct job *job = td->io_ops_data;

	if (job->mix.count)
		rb_engine_choose_io(td, &job->mix, io_u);
	return 0;
}

static void target_changed(void *context, unsigned index, enum rb_target_state state)
{
	struct thread_data *td = context;
	struct job *job = td->io_ops_data;

	rb_targets_note_change(td, &job->targets, index, state);
}

static int init(struct thread_data *td, enum rb_method method, enum rb_commit way)
{
	const struct rb_options *options = td->eo;
	struct rb_client_config config = {
		.flush = options->flush,
		.depth = td->o.iodepth,
		.batch = td->o.iodepth_batch,
		.split_bytes = options->split_bytes,
		.commit = way,
		.flush_reads_elsewhere = options->flush_reads_elsewhere,
		.quorum = options->quorum,
		.backlog = options->backlog,
		.catch_up_bytes_per_s = options->catch_up_bytes_per_s,
		.target_changed = target_changed,
		.tolerates_missing = options->continue_log,
		.force_open = options->force_open,
		.is_benchmark = true,
		.overwrite = rb_engine_may_overwrite(td),
	};
	struct rb_error error = {0};
	struct job *job;

	if (options->continue_log && way == RB_NO_LOG)
		return rb_engine_refuse(td,
					"only librpma_aof_client takes continue_log; remove it");
	if (check_options(td) || rb_engine_endpoint(td, method, DEFAULT_WAIT_US, &config.endpoint))
		return 1;
	/* fio would leave a state file in the working folder after every verifying job. */
	if (!fio_option_is_set(&td->o, verify_state_save))
		td->o.verify_state_save = 0;
	/* Otherwise a block of 4 KiB would span two pages. fio adds this to the start of a page. */
	if (!td->o.mem_align)
		td->o.mem_align = (unsigned)page_size;
	td->io_ops_data = job = calloc(1, sizeof(*job));
	if (!job)
		return rb_engine_refuse(td, "out of memory; lower numjobs");
	if (rb_arrivals_init(td, &job->arrivals) ||
	    (options->streams && rb_engine_read_streams(td, &job->mix)))
		return 1;
	/* A run with no streams is spared the call. */
	if (options->streams)
		td->io_ops->prep = prep;
	rb_sampler_init(&job->sampler, td);
	job->td = td;
	job->appends = way != RB_NO_LOG;
	job->client = rb_client_new(&config, &error);
	if (!job->client)
		return rb_engine_fail(td, &error);
	rb_targets_init(td, &job->targets, rb_client_targets(job->client));
	job->queue = choose_queue(td, job);
	rb_engine_tell("@fact transport %s\n", rb_client_transport_name(job->client));
	if (rb_client_ack_timeout_ns(job->client))
		rb_engine_tell("@fact ack_timeout_us %.0f\n",
			       (double)rb_client_ack_timeout_ns(job->client) / 1000);
	if ((td_write(td) && rb_client_require(job->client, RB_WRITE)) ||
	    (td_read(td) && !td->o.read_iolog_file && rb_client_require(job->client, RB_READ)))
		return fail(td);
	return 0;
}

static int init_aof(struct thread_data *td)
{
	const struct rb_options *options = td->eo;

	return check_log_options(td) ||
	       init(td, options->mode, options->commit ? options->commit : RB_COMMIT_TAIL);
}

static int setup(struct thread_data *td)
{
	const struct job *job = td->io_ops_data;
	uint64_t region_bytes = job ? rb_client_size_bytes(job->client) : 0;

	return rb_engine_size_files(td, region_bytes) ||
	       rb_engine_check_client_range(td, region_bytes);
}

static int attach(struct thread_data *td)
{
	struct job *job = td->io_ops_data;

	job->buffers = td->orig_buffer;
	job->buffers_bytes = td->orig_buffer_size;
	return rb_client_attach(job->client, job->buffers, job->buffers_bytes);
}

/* Jobs start together, so that none is measured while others still connect. */
static int post_init(struct thread_data *td)
{
	const struct job *job = td->io_ops_data;
	struct thread_data *other;

	if (attach(td))
		return fail(td);
	if (job->appends && start_log(td, job->client))
		return 1;
	RB_FOR_EACH_JOB (other, i)
		while (rb_engine_is_sibling(td, other) && !other->io_ops_init &&
		       other->runstate >= TD_INITIALIZED && other->runstate < TD_EXITED &&
		       !rb_engine_stopped(td))
			usleep(20000);
	if (rb_engine_stopped(td))
		fio_mark_td_terminate(td);
	return 0;
}

/* The clock starts before the doorbell, so latency includes posting. The NIC works during the rest.
 */
static RB_OUT_OF_LINE RB_FLAT int submit_queued(struct thread_data *td, struct job *job)
{
	unsigned count = job->queued_count;
	bool is_timed = fio_fill_issue_time(td);

	job->queued_count = 0;
	if (is_timed)
		fio_gettime(&td->last_issue, NULL);
	/* A failure comes back from getevents(), with the I/Os that it hit. */
	if (rb_sampler_is_due(&job->sampler, count))
		rb_sampler_submit(&job->sampler, job->client, job->queued, count);
	else
		rb_client_submit(job->client);
	for (unsigned i = 0; is_timed && i < count; i++) {
		job->queued[i]->issue_time = td->last_issue;
		io_u_queued(td, job->queued[i]);
	}
	io_u_mark_submit(td, count);
	return 0;
}

static int commit(struct thread_data *td)
{
	struct job *job = td->io_ops_data;

	return job->queued_count ? submit_queued(td, job) : 0;
}

static RB_OUT_OF_LINE int abandon(struct thread_data *td, struct job *job, unsigned max)
{
	int count = rb_client_abandon(job->client, job->events, max);

	fail(td);
	for (int i = 0; i < count; i++)
		((struct io_u *)job->events[i])->error = rb_client_error(job->client)->code;
	return count;
}

static RB_OUT_OF_LINE int reap_and_time(struct thread_data *td, struct job *job, unsigned min,
					unsigned max)
{
	int count = job->sampler.is_active
			    ? rb_sampler_reap(&job->sampler, job->client, job->events, min, max)
			    : rb_client_reap(job->client, job->events, min, max);

	if (count > 0 && job->targets.times_pauses)
		rb_targets_note_commit(td, &job->targets);
	return count;
}

static RB_FLAT int getevents(struct thread_data *td, unsigned min, unsigned max,
			     const struct timespec *timeout)
{
	struct job *job = td->io_ops_data;
	int count = RB_UNLIKELY(job->sampler.is_active || job->targets.times_pauses)
			    ? reap_and_time(td, job, min, max)
			    : rb_client_reap(job->client, job->events, min, max);

	(void)timeout; /* fio passes only "none", with min > 0, and "zero", with min == 0 */
	return count >= 0 ? count : abandon(td, job, max);
}

static struct io_u *event(struct thread_data *td, int index)
{
	return ((struct job *)td->io_ops_data)->events[index];
}

static __attribute__((cold, noinline)) enum fio_q_status fail_io(struct thread_data *td,
								 struct io_u *io_u)
{
	const struct job *job = td->io_ops_data;

	fail(td);
	io_u->error = rb_client_error(job->client)->code;
	return FIO_Q_COMPLETED;
}

static int await_io(struct thread_data *td, uint64_t timeout_ns)
{
	struct job *job = td->io_ops_data;

	return rb_sampler_await(&job->sampler, job->client, timeout_ns);
}

static RB_OUT_OF_LINE enum fio_q_status queue_any(struct thread_data *td, struct io_u *io_u,
						  struct job *job)
{
	enum rb_io io = io_u->ddir <= DDIR_WRITE ? (enum rb_io)io_u->ddir : RB_SYNC;

	if (io_u->ddir == DDIR_TRIM) {
		rb_engine_refuse(td, "remote memory has no trim; remove trims from the workload");
		io_u->error = EINVAL;
		return FIO_Q_COMPLETED;
	}
	if (job->arrivals.on && io != RB_SYNC) {
		enum rb_turn turn = rb_arrivals_await(td, &job->arrivals, await_io, io_u);

		if (turn == RB_TURN_FAILED && rb_client_error(job->client)->code)
			return fail_io(td, io_u);
		if (turn != RB_TURN_DUE) {
			fio_mark_td_terminate(td);
			return FIO_Q_BUSY;
		}
	}
	/* fio moves its buffers when a chunk of an iolog holds a larger block. */
	if (((job->buffers != td->orig_buffer || job->buffers_bytes != td->orig_buffer_size) &&
	     attach(td)) ||
	    rb_client_queue(job->client, io, io_u->xfer_buf, io_u->offset, io_u->xfer_buflen, io_u))
		return fail_io(td, io_u);
	job->ios += io != RB_SYNC;
	job->queued[job->queued_count++] = io_u;
	if (!td->o.sync_io)
		return FIO_Q_QUEUED;
	commit(td);
	io_u_mark_complete(td, (unsigned)getevents(td, 1, 1, NULL));
	return FIO_Q_COMPLETED;
}

/* The short paths keep only the job across their calls, which spares them saving registers. */
static __attribute__((cold, noinline)) enum fio_q_status fail_newest(struct job *job)
{
	job->ios--;
	return fail_io(job->td, job->queued[job->queued_count]);
}

static RB_FLAT enum fio_q_status queue_for_batch(struct thread_data *td, struct io_u *io_u,
						 struct job *job)
{
	if (fio_unlikely((unsigned)io_u->ddir > DDIR_WRITE))
		return queue_any(td, io_u, job);
	job->ios++;
	job->queued[job->queued_count] = io_u;
	if (rb_client_queue(job->client, (enum rb_io)io_u->ddir, io_u->xfer_buf, io_u->offset,
			    io_u->xfer_buflen, io_u))
		return fail_newest(job);
	job->queued_count++;
	return FIO_Q_QUEUED;
}

static RB_OUT_OF_LINE enum fio_q_status queue_alone_sampled(struct io_u *io_u, struct job *job)
{
	return rb_sampler_execute(&job->sampler, job->client, io_u) ? fail_newest(job)
								    : FIO_Q_COMPLETED;
}

/* sync=1. As with fio's own synchronous engines, there is no submission latency. */
static RB_HOT RB_FLAT enum fio_q_status queue_alone(struct thread_data *td, struct io_u *io_u,
						    struct job *job)
{
	if (fio_unlikely((unsigned)io_u->ddir > DDIR_WRITE))
		return queue_any(td, io_u, job);
	job->ios++;
	job->queued[0] = io_u;
	rb_mark_one_submitted_and_completed(td);
	if (rb_sampler_is_due(&job->sampler, 1))
		return queue_alone_sampled(io_u, job);
	if (rb_client_execute(job->client, (enum rb_io)io_u->ddir, io_u->xfer_buf, io_u->offset,
			      io_u->xfer_buflen))
		return fail_newest(job);
	return FIO_Q_COMPLETED;
}

static enum fio_q_status queue_alone_timed(struct thread_data *td, struct io_u *io_u,
					   struct job *job)
{
	fio_gettime(&io_u->issue_time, NULL);
	return queue_alone(td, io_u, job);
}

/* fio needs an I/O's issue time for clat, and for a bandwidth log of each I/O. */
static bool needs_issue_time(const struct thread_data *td)
{
	return !td->o.disable_clat || td->bw_log;
}

static enum fio_q_status queue_alone_with_pauses(struct thread_data *td, struct io_u *io_u,
						 struct job *job)
{
	enum fio_q_status status = needs_issue_time(td) ? queue_alone_timed(td, io_u, job)
							: queue_alone(td, io_u, job);

	if (!io_u->error)
		rb_targets_note_commit(td, &job->targets);
	return status;
}

static queue_function *choose_queue(struct thread_data *td, const struct job *job)
{
	if (job->arrivals.on || td->o.read_iolog_file)
		return queue_any;
	if (!td->o.sync_io)
		return queue_for_batch;
	if (job->targets.times_pauses)
		return queue_alone_with_pauses;
	return needs_issue_time(td) ? queue_alone_timed : queue_alone;
}

static RB_HOT enum fio_q_status queue(struct thread_data *td, struct io_u *io_u)
{
	struct job *job = td->io_ops_data;

	return job->queue(td, io_u, job);
}

static void cleanup(struct thread_data *td)
{
	const struct rb_options *options = td->eo;
	struct job *job = td->io_ops_data;

	if (!job)
		return;
	rb_arrivals_report(td, &job->arrivals);
	rb_sampler_report(&job->sampler);
	if (job->client) {
		/* The I/Os are done, so a target that fails only now is a loss, and no error. */
		rb_client_drain(job->client);
		rb_targets_report(td, &job->targets, rb_client_targets(job->client));
	}
	if (job->client && options->counters) {
		struct rb_counters counters = rb_client_counters(job->client);

		rb_engine_say(td,
			      "counters {\"ios\": %" PRIu64 ", \"work_requests\": %" PRIu64
			      ", \"doorbells\": %" PRIu64 ", \"flushes\": %" PRIu64 "}",
			      job->ios, counters.work_requests, counters.doorbells,
			      counters.flushes);
	}
	rb_client_delete(job->client);
	free(job);
	td->io_ops_data = NULL;
}

#define CLIENT_OPS \
	RB_COMMON_OPS, .flags = RB_COMMON_FLAGS | FIO_ASYNCIO_SETS_ISSUE_TIME, .setup = setup, \
		       .post_init = post_init, .queue = queue, .commit = commit, \
		       .getevents = getevents, .event = event, .cleanup = cleanup

#define CLIENT(method, word, number, mode) \
	static int init_##word(struct thread_data *td) \
	{ \
		return init(td, RB_##method, RB_NO_LOG); \
	} \
	RB_ENGINE(librpma_##word##_client, .init = init_##word, CLIENT_OPS)

RB_METHODS(CLIENT)
RB_ENGINE(librpma_aof_client, .init = init_aof, CLIENT_OPS)
