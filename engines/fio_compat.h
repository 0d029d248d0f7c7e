/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * fio's headers, and every difference between fio's versions and between plugin and built-in.
 *
 * fio promises nothing about its insides. These are all the functions and variables that we take
 * from it, and a test holds the plugin to this list:
 *
 *   jobs:     segments thread_number fio_mark_td_terminate in_ramp_time in_ramp_period
 *   options:  fio_options __fio_option_is_set get_global_options
 *   files:    add_file get_start_offset td_io_get_file_size page_size
 *   I/Os:     io_u_queued io_u_queued_complete io_u_mark_submit io_u_mark_complete td_io_commit
 *   time:     fio_gettime utime_since_now regrow_logs
 *   the rest: fio_version_string ioengine_load is_backend log_err
 */
#ifndef RB_FIO_COMPAT_H
#define RB_FIO_COMPAT_H

#include "fio.h"
#include "optgroup.h"

#if FIO_IOOPS_VERSION < 31
#error "the engines need fio 3.33 or later"
#endif

/* fio 3.38 dropped FIO_OPT_G_LIBRPMA; every version has this group. */
#define RB_OPTION_GROUP FIO_OPT_G_RDMA

/* for_each_td() changed its form in 3.35; the function under it did not. */
/* NOLINTBEGIN(bugprone-macro-parentheses): it declares index */
#define RB_FOR_EACH_JOB(other, index) \
	for (unsigned index = 0; (index) < thread_number && ((other) = tnumber_to_td(index)); \
	     (index)++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* fio 3.42 renamed the first to the second. Being weak, the one that fio lacks is NULL. */
/* NOLINTBEGIN(readability-redundant-declaration) */
__attribute__((weak)) bool in_ramp_time(struct thread_data *);
__attribute__((weak)) bool in_ramp_period(struct thread_data *);
/* NOLINTEND(readability-redundant-declaration) */

static inline bool rb_can_see_ramp(void)
{
	return in_ramp_period || in_ramp_time;
}

static inline bool rb_in_ramp(struct thread_data *td)
{
	return in_ramp_period ? in_ramp_period(td) : in_ramp_time(td);
}

/* What io_u_mark_submit() and io_u_mark_complete() do for one I/O, without the two calls. */
static inline void rb_mark_one_submitted_and_completed(struct thread_data *td)
{
	td->ts.io_u_submit[1]++;
	td->ts.total_submit++;
	td->ts.io_u_complete[1]++;
	td->ts.total_complete++;
}

#ifdef RB_PLUGIN
/* Says why, if the running fio lays out its structs differently from our headers. */
bool rb_plugin_fits(void);

/* fio finds an engine by its symbol, and refuses one whose version is not its own. */
#define RB_ENGINE(ops, ...) \
	__attribute__((visibility("default"))) struct ioengine_ops ops = {.name = #ops, \
									  __VA_ARGS__}; \
	static void fio_init register_##ops(void) \
	{ \
		if (!rb_plugin_fits()) \
			(ops).version = 0; \
	}
#else
#define RB_ENGINE(ops, ...) \
	static struct ioengine_ops ops = {.name = #ops, __VA_ARGS__}; \
	static void fio_init register_##ops(void) \
	{ \
		register_ioengine(&(ops)); \
	} \
	static void fio_exit unregister_##ops(void) \
	{ \
		unregister_ioengine(&(ops)); \
	}
#endif

#endif
