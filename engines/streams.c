/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * streams=: lets a workload choose each I/O in place of fio. The librpma clients take the option
 * themselves; the engine rpmabench_streams adds it, and arrival_rate, to any other.
 */
#include "arrivals.h"

#include "verify.h"

int rb_engine_read_streams(struct thread_data *td, struct rb_streams *mix)
{
	const struct rb_options *options = td->eo;
	struct rb_error error = {0};

	if (rb_streams_parse(mix, options->streams ? options->streams : "", &error))
		return rb_engine_fail(td, &error);
	if (mix->largest_bytes > td_max_bs(td) || td->o.verify != VERIFY_NONE ||
	    td->o.read_iolog_file)
		return rb_engine_refuse(td, "with streams, set blocksize to the largest stream's, "
					    "and use neither verify nor read_iolog");
	for (unsigned i = 0; i < mix->count; i++)
		if (mix->streams[i].write ? !td_write(td) : !td_read(td))
			return rb_engine_refuse(td, "readwrite lacks a direction that streams has; "
						    "set readwrite=randrw");
	return 0;
}

void rb_engine_choose_io(struct thread_data *td, struct rb_streams *mix, struct io_u *io_u)
{
	uint64_t offset;

	if (!ddir_rw(io_u->ddir))
		return;
	if (!mix->region_bytes)
		rb_streams_start(mix, io_u->file->io_size, td->thread_number);
	const struct rb_stream *stream = rb_streams_next(mix, &offset);

	io_u->ddir = io_u->acct_ddir = stream->write ? DDIR_WRITE : DDIR_READ;
	io_u->offset = io_u->file->file_offset + offset;
	io_u->buflen = io_u->xfer_buflen = stream->bytes;
}

/* A job's own copy of the other engine, with our prep() in front. It lasts until fio exits. */
struct wrapped {
	struct ioengine_ops ops;
	const struct ioengine_ops *inner;
	struct rb_streams mix;
	struct rb_arrivals arrivals;
};

static int prep(struct thread_data *td, struct io_u *io_u)
{
	struct wrapped *wrapped = (struct wrapped *)td->io_ops;

	rb_engine_choose_io(td, &wrapped->mix, io_u);
	return wrapped->inner->prep ? wrapped->inner->prep(td, io_u) : 0;
}

/* As our own client does, it polls while I/O is in flight, and through the last 2 ms. */
static int await_io(struct thread_data *td, uint64_t timeout_ns)
{
	const uint64_t margin_ns = 2000000;

	if (!td->io_u_in_flight && timeout_ns > margin_ns)
		usleep((useconds_t)((timeout_ns - margin_ns) / 1000));
	return td->io_u_in_flight > 0;
}

static enum fio_q_status queue_when_due(struct thread_data *td, struct io_u *io_u)
{
	struct wrapped *wrapped = (struct wrapped *)td->io_ops;

	if (!ddir_rw(io_u->ddir))
		return wrapped->inner->queue(td, io_u);
	if (rb_arrivals_await(td, &wrapped->arrivals, await_io, io_u) != RB_TURN_DUE) {
		fio_mark_td_terminate(td);
		return FIO_Q_BUSY;
	}
	/* fio took a synchronous engine's issue time before the wait. */
	if (td_ioengine_flagged(td, FIO_SYNCIO))
		fio_gettime(&io_u->issue_time, NULL);
	return wrapped->inner->queue(td, io_u);
}

static void cleanup(struct thread_data *td)
{
	const struct wrapped *wrapped = (struct wrapped *)td->io_ops;

	rb_arrivals_report(td, &wrapped->arrivals);
	if (wrapped->inner->cleanup)
		wrapped->inner->cleanup(td);
}

/* fio calls this before it starts the job, so the job runs as the other engine from the start. */
static int setup(struct thread_data *td)
{
	const struct rb_options *options = td->eo;
	struct fio_file *file;
	struct rb_streams mix = {0};
	struct rb_arrivals arrivals = {0};
	unsigned i;

	if (!options->streams_engine || !td->o.create_serialize)
		return rb_engine_refuse(td, "set streams_engine, and leave create_serialize=1");
	if (rb_arrivals_init(td, &arrivals) ||
	    ((options->streams || !arrivals.on) && rb_engine_read_streams(td, &mix)))
		return 1;
	free(td->o.ioengine);
	td->o.ioengine = strdup(options->streams_engine);
	struct wrapped *wrapped = ioengine_load(td) ? NULL : malloc(sizeof(*wrapped));

	if (!wrapped)
		exit(1); /* fio has said why, and cannot go on with a job that has no engine */
	*wrapped = (struct wrapped){*td->io_ops, td->io_ops, mix, arrivals};
	if (mix.count)
		wrapped->ops.prep = prep;
	if (arrivals.on) {
		wrapped->ops.queue = queue_when_due;
		wrapped->ops.cleanup = cleanup;
	}
	td->io_ops = &wrapped->ops;
	if (td->io_ops->setup)
		return td->io_ops->setup(td);
	for_each_file (td, file, i) {
		if (td_io_get_file_size(td, file) && td->error != ENOENT)
			return 1;
		td->error = 0; /* fio makes a file that is missing */
	}
	return 0;
}

static enum fio_q_status queue(struct thread_data *td, struct io_u *io_u)
{
	io_u->error = EINVAL;
	rb_engine_refuse(td, "streams_engine did not take over; leave create_serialize=1");
	return FIO_Q_COMPLETED;
}

RB_ENGINE(rpmabench_streams, RB_COMMON_OPS, .flags = FIO_SYNCIO, .setup = setup, .queue = queue)
