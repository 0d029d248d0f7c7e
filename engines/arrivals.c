/* SPDX-License-Identifier: GPL-2.0-only */
#include "arrivals.h"

#define NS_PER_S UINT64_C(1000000000)
#define SLICE_NS (NS_PER_S / 10) /* how soon a waiting job sees that fio is ending it */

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
			       struct rb_client *client, struct rb_sampler *sampler,
			       struct io_u *io_u)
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
		int ready = wait_ns || td->io_u_in_flight
				    ? rb_sampler_await(sampler, client, wait_ns)
				    : 0;

		if (ready < 0 || (ready && complete_ready(td)))
			return RB_TURN_FAILED;
	} while (wait_ns || arrivals->epoch_ns != rb_ns_of(&td->epoch));
	io_u->start_time.tv_sec = (time_t)(schedule->due_ns / NS_PER_S);
	io_u->start_time.tv_nsec = (long)(schedule->due_ns % NS_PER_S);
	rb_schedule_advance(schedule);
	return RB_TURN_DUE;
}

void rb_arrivals_report(struct thread_data *td, const struct rb_arrivals *arrivals)
{
	uint64_t end = end_ns(td);
	char text[24];

	if (!arrivals->epoch_ns || rb_fio_now_ns() < end)
		return;
	uint64_t backlog = rb_schedule_backlog(&arrivals->schedule, end);

	snprintf(text, sizeof(text), "%" PRIu64, backlog);
	rb_engine_mark_fact("arrival_backlog", text);
	if (backlog > td->o.iodepth && end - arrivals->schedule.due_ns > td->o.timeout * 1000 / 100)
		rb_engine_say(
			td,
			"the job ended %.3g s behind arrival_rate; %s I/Os were never issued, and "
			"their wait is in no statistic",
			(double)(end - arrivals->schedule.due_ns) / 1e9, text);
}
