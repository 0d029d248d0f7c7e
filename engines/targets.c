/* SPDX-License-Identifier: GPL-2.0-only */
#include "targets.h"

/* The clock is read for each commit, which costs an I/O up to 3%, so only on request. */
void rb_targets_init(struct thread_data *td, struct rb_targets *targets, unsigned count)
{
	const struct rb_options *options = td->eo;

	targets->times_pauses = count > 1 && options->counters;
}

static uint64_t measured_ms(struct thread_data *td)
{
	if (td->runstate < TD_RAMP || rb_in_ramp(td))
		return 0;
	return utime_since_now(&td->epoch) / 1000;
}

void rb_targets_note_change(struct thread_data *td, struct rb_targets *targets, unsigned index,
			    enum rb_target_state state)
{
	static const char *const names[] = {
		[RB_TARGET_LOST] = "lost",
		[RB_TARGET_JOINING] = "joining",
		[RB_TARGET_LIVE] = "live",
	};

	/* A return that fails is no second loss. */
	if (state == RB_TARGET_LOST && !targets->is_away[index]) {
		targets->losses++;
		targets->was_lost[index] = true;
	}
	targets->is_away[index] = state != RB_TARGET_LIVE;
	rb_engine_tell("@sample member %" PRIu64 " %u %s\n", measured_ms(td), index + 1,
		       names[state]);
}

/* Only the part of a pause that lies after the ramp counts. */
void rb_targets_note_commit(struct thread_data *td, struct rb_targets *targets)
{
	uint64_t now_ns = rb_fio_now_ns(), since_ns = targets->last_commit_ns;

	targets->last_commit_ns = now_ns;
	if (now_ns - since_ns <= targets->longest_pause_ns || rb_in_ramp(td))
		return;
	since_ns = RB_MAX(since_ns, rb_ns_of(&td->epoch));
	targets->longest_pause_ns = RB_MAX(targets->longest_pause_ns, now_ns - since_ns);
}

/*
 * fio prints a description that it finds at the end, but does not see the memory of a job that is
 * a process. The old text is not freed, as fio may be printing it for --status-interval.
 */
static void describe_losses(struct thread_data *td, const struct rb_targets *targets,
			    unsigned count)
{
	const char *old = td->o.description;
	char lost[4 * RB_MAX_TARGETS] = "", *text;

	for (unsigned i = 0; i < count; i++)
		if (targets->was_lost[i])
			sprintf(lost + strlen(lost), "%s%u", *lost ? ", " : "", i + 1);
	if (td->o.use_thread && asprintf(&text, "rpmabench: lost target %s of %u%s%s", lost, count,
					 old ? "; " : "", old ? old : "") >= 0)
		td->o.description = text;
}

static void report_pause(struct thread_data *td, uint64_t pause_ns)
{
	rb_engine_tell("@sample pause %" PRIu64 "\n", pause_ns);
	rb_engine_say(td, "commits {\"longest_pause_ns\": %" PRIu64 "}", pause_ns);
}

void rb_targets_report(struct thread_data *td, const struct rb_targets *targets, unsigned count)
{
	unsigned ever_lost = 0;

	if (count < 2)
		return;
	if (targets->longest_pause_ns)
		report_pause(td, targets->longest_pause_ns);
	/* A loss is an error that the job outlived. fio prints their count with this option on. */
	td->o.continue_on_error |= ERROR_TYPE_WRITE;
	td->total_err_count += targets->losses;
	if (!targets->losses)
		return;
	for (unsigned i = 0; i < count; i++)
		ever_lost += targets->was_lost[i];
	rb_engine_tell("@fact targets_lost %u\n", ever_lost);
	describe_losses(td, targets, count);
}
