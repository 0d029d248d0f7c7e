/* SPDX-License-Identifier: GPL-2.0-only */
/* What a client of several targets reports: their losses and returns, and its longest pause. */
#ifndef RB_TARGETS_H
#define RB_TARGETS_H

#include "glue.h"

struct rb_targets {
	bool times_pauses;
	uint64_t last_commit_ns, longest_pause_ns;
	unsigned losses;
	bool was_lost[RB_MAX_TARGETS], is_away[RB_MAX_TARGETS];
};

void rb_targets_init(struct thread_data *td, struct rb_targets *targets, unsigned count);

void rb_targets_note_change(struct thread_data *td, struct rb_targets *targets, unsigned index,
			    enum rb_target_state state);

/* Call whenever I/Os have completed, if times_pauses is set. */
void rb_targets_note_commit(struct thread_data *td, struct rb_targets *targets);

/* Tells the runner, and puts the losses into fio's own output. */
void rb_targets_report(struct thread_data *td, const struct rb_targets *targets, unsigned count);

#endif
