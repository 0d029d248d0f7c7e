/* SPDX-License-Identifier: BSD-3-Clause */
/* What a program tells the runner, in the marked lines of docs/architecture.md. */
#ifndef RB_MARK_H
#define RB_MARK_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

/* Only the runner, which sets the variable, is told. */
static inline bool rb_marks_wanted(void)
{
	return getenv("RPMABENCH_MARKS");
}

/* The next side of the point may start. */
static inline void rb_mark_ready(void)
{
	if (rb_marks_wanted())
		fputs("@ready\n", stderr);
}

#endif
