/* SPDX-License-Identifier: GPL-2.0-only */
#include "arrivals.h"

#define NS_PER_S UINT64_C(1000000000)
#define SLICE_NS (NS_PER_S / 10) /* how soon a waiting job sees that fio is ending it */
#define MOST_STEPS 100000	 /* in which a backlog is added to fio's statistics */

static uint64_t end_ns(struct thread_data *td)
{
	if (!td->o.timeout || rb_in_ramp(td))
		return UINT64_MAX;
	return rb_ns_of(&td->epoch) + td->o.timeout * 1000;
}

int rb_arrivals_init(struct thread_data *td, struct rb_arrivals *arrivals)
{
	const struct rb_options *options = td->eo;
	struct thread_options *o = &td->o;
	struct rb_error error = {0};
	double per_second = 0;

	if (options->arrival_rate &&
	    rb_schedule_parse_rate(options->arrival_rate, &per_second, &error))
		return rb_engine_fail(td, &error);
	if (!options->arrival_rate && options->arrival != RB_UNIFORM)
		return rb_engine_refuse(td, "arrival needs a rate; set arrival_rate");
	if (per_second == 0)
		return 0;
	if (rb_engine_is_paced_by_fio(td) || o->latency_target)
		return rb_engine_refuse(td,
					"arrival_rate alone sets the pace; remove rate, rate_iops, "
					"thinktime and latency_target, and give read_iolog "
					"replay_no_stall=1");
	o->iodepth_batch_complete_min = 1;
	o->iodepth_batch_complete_max = o->iodepth_low = o->iodepth;
	arrivals->on = true;
	arrivals->schedule = rb_schedule_new(per_second, options->arrival,
					     td->rand_seeds[FIO_RAND_POISSON_OFF] ^
						     (uint64_t)td->thread_number << 48);
	return 0;
}

/* fio times a completion when it takes it, and makes room in its logs only between I/Os. */
static int complete_ready(struct thread_data *td)
{
	int count = io_u_queued_complete(td, 0);

	if (td->flags & TD_F_REGROW_LOGS)
		regrow_logs(td);
	return count < 0 ? -1 : 0;
}

/* What the ramp left undone is not held against the run. */
static void follow_epoch(struct thread_data *td, struct rb_arrivals *arrivals)
{
	uint64_t epoch_ns = rb_ns_of(&td->epoch);

	if (arrivals->epoch_ns == epoch_ns)
		return;
	arrivals->epoch_ns = epoch_ns;
	if (arrivals->schedule.due_ns < epoch_ns)
		rb_schedule_start(&arrivals->schedule, epoch_ns);
}

enum rb_turn rb_arrivals_await(struct thread_data *td, struct rb_arrivals *arrivals,
			       rb_await_io *await_io, struct io_u *io_u)
{
	struct rb_schedule *schedule = &arrivals->schedule;
	uint64_t wait_ns;

	do {
		follow_epoch(td, arrivals);
		uint64_t now = rb_fio_now_ns(), end = end_ns(td);

		wait_ns = 0;
		if (now < schedule->due_ns) {
			/* What was due together goes out together, and waits for no later I/O. */
			td_io_commit(td);
			if (td->terminate || now >= end)
				return RB_TURN_JOB_OVER;
			wait_ns = min(min(schedule->due_ns, end) - now, SLICE_NS);
		}
		/* A job that is behind polls too, so that no completion waits for a full queue. */
		int ready = wait_ns || td->io_u_in_flight ? await_io(td, wait_ns) : 0;

		if (ready < 0 || (ready && complete_ready(td)))
			return RB_TURN_FAILED;
	} while (wait_ns || arrivals->epoch_ns != rb_ns_of(&td->epoch));
	io_u->start_time.tv_sec = (time_t)(schedule->due_ns / NS_PER_S);
	io_u->start_time.tv_nsec = (long)(schedule->due_ns % NS_PER_S);
	rb_schedule_advance(schedule);
	return RB_TURN_DUE;
}

/* fio's own call takes one sample, and there may be billions. This is Welford's step for many. */
static void add_samples(struct thread_data *td, enum fio_lat kind, enum fio_ddir ddir, uint64_t ns,
			uint64_t count)
{
	struct thread_stat *ts = &td->ts;
	struct io_stat *stat = kind == FIO_LAT ? &ts->lat_stat[ddir] : &ts->slat_stat[ddir];
	double delta = (double)ns - stat->mean.u.f;

	if (!count || (kind == FIO_LAT ? td->o.disable_lat : td->o.disable_slat))
		return;
	stat->samples += count;
	stat->min_val = min(stat->min_val, ns);
	stat->max_val = max(stat->max_val, ns);
	stat->mean.u.f += delta * (double)count / (double)stat->samples;
	stat->S.u.f += delta * (double)count * ((double)ns - stat->mean.u.f);
	if (kind == FIO_LAT ? ts->lat_percentiles : ts->slat_percentiles)
		ts->io_u_plat[kind][ddir][min(rb_bucket_of(ns, FIO_IO_U_PLAT_BITS),
					      (unsigned)FIO_IO_U_PLAT_NR - 1)] += count;
}

/*
 * Each I/O that was never issued has waited from its time until now, and would have taken longer
 * still. They are taken as evenly spaced, and as reads in the share that the issued ones were.
 */
static void count_backlog(struct thread_data *td, const struct rb_schedule *schedule,
			  uint64_t backlog)
{
	uint64_t longest_ns = rb_fio_now_ns() - schedule->due_ns, reads = 0;
	uint64_t step = 1 + backlog / MOST_STEPS;
	uint64_t issued = td->io_issues[DDIR_READ] + td->io_issues[DDIR_WRITE];
	double read_share =
		issued ? (double)td->io_issues[DDIR_READ] / (double)issued : !td_write(td);

	for (uint64_t done = 0; done < backlog; done += step) {
		uint64_t count = min(step, backlog - done);
		uint64_t due_reads = (uint64_t)(read_share * (double)(done + count));
		uint64_t more_reads = min(due_reads - reads, count);
		uint64_t later_ns = (uint64_t)((double)done * schedule->mean_gap_ns);
		uint64_t ns = longest_ns - min(later_ns, longest_ns);

		add_samples(td, FIO_LAT, DDIR_READ, ns, more_reads);
		add_samples(td, FIO_LAT, DDIR_WRITE, ns, count - more_reads);
		add_samples(td, FIO_SLAT, DDIR_READ, ns, more_reads);
		add_samples(td, FIO_SLAT, DDIR_WRITE, ns, count - more_reads);
		reads += more_reads;
	}
}

void rb_arrivals_report(struct thread_data *td, const struct rb_arrivals *arrivals)
{
	uint64_t end = end_ns(td);

	/* A signal or a steady state ends a job before its time. */
	if (td->terminate && !td->error && !rb_in_ramp(td))
		end = min(end, rb_ns_of(&td->terminate_time));
	if (!arrivals->epoch_ns || rb_fio_now_ns() < end)
		return;
	uint64_t backlog = rb_schedule_backlog(&arrivals->schedule, end);
	uint64_t behind_ns = end - arrivals->schedule.due_ns;

	count_backlog(td, &arrivals->schedule, backlog);
	rb_engine_tell("@fact arrival_backlog %" PRIu64 "\n", backlog);
	if (backlog > td->o.iodepth && behind_ns > (end - arrivals->epoch_ns) / 100)
		rb_engine_say(td,
			      "the job ended %.3g s behind arrival_rate; %" PRIu64
			      " I/Os were never issued, "
			      "and count in lat with their wait so far",
			      (double)behind_ns / 1e9, backlog);
}
