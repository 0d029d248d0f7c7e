/* SPDX-License-Identifier: GPL-2.0-only */
#include "glue.h"

#include <stdarg.h>
#include <stdlib.h>

/* log_err() copies its text into --output, which must stay JSON; but only it reaches a client. */
static void print(const char *line)
{
	if (is_backend)
		log_err("%s", line);
	else
		fputs(line, stderr);
}

void rb_engine_say(struct thread_data *td, const char *format, ...)
{
	char text[640], line[704];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	snprintf(line, sizeof(line), "%s: %s\n", td->io_ops->name, text);
	print(line);
}

void rb_engine_tell(const char *format, ...)
{
	char line[RB_MARK_BYTES];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	if (rb_marks_wanted())
		print(line);
}

int rb_engine_fail(struct thread_data *td, const struct rb_error *error)
{
	if (!td->error)
		rb_engine_say(td, "%s", error->text);
	td_verror(td, error->code, td->io_ops->name);
	return 1;
}

int rb_engine_refuse(struct thread_data *td, const char *format, ...)
{
	struct rb_error error = {.code = EINVAL};
	va_list args;

	va_start(args, format);
	vsnprintf(error.text, sizeof(error.text), format, args);
	va_end(args);
	return rb_engine_fail(td, &error);
}

bool rb_engine_is_sibling(const struct thread_data *td, const struct thread_data *other)
{
	return other != td && other->groupid == td->groupid &&
	       strcmp(other->o.ioengine, td->o.ioengine) == 0;
}

bool rb_engine_stopped(struct thread_data *td)
{
	struct thread_data *other;

	RB_FOR_EACH_JOB (other, i)
		if (other->error && !other->io_ops_init && rb_engine_is_sibling(td, other))
			return true;
	return td->terminate;
}

bool rb_engine_is_paced_by_fio(const struct thread_data *td)
{
	const struct thread_options *o = &td->o;

	return o->rate[DDIR_READ] || o->rate[DDIR_WRITE] || o->rate_iops[DDIR_READ] ||
	       o->rate_iops[DDIR_WRITE] || o->thinktime || (o->read_iolog_file && !o->no_stall);
}

static bool turns_overwrite_off(const struct flist_head *written)
{
	const struct flist_head *entry;

	flist_for_each(entry, written)
	{
		const struct print_option *option = flist_entry(entry, struct print_option, list);

		if (strcmp(option->name, "overwrite") == 0 && option->value &&
		    !strtol(option->value, NULL, 0))
			return true;
	}
	return false;
}

/*
 * overwrite is fio's own option, and fio turns it on for any job that reads, as a server's does by
 * default. So the options count as they were written, and any overwrite=0 among them wins.
 */
bool rb_engine_may_overwrite(struct thread_data *td)
{
	return fio_option_is_set(&td->o, overwrite) && !turns_overwrite_off(&td->opt_list) &&
	       !turns_overwrite_off(&get_global_options()->opt_list);
}

static bool stop(void *td)
{
	return rb_engine_stopped(td);
}

static void notice(void *td, const char *text)
{
	rb_engine_say(td, "%s", text);
}

/* `rpmabench run` gives its token this way, so that job files stay as they were written. */
static uint64_t token_of_the_run(void)
{
	const char *text = getenv("RPMABENCH_TOKEN");

	return text ? strtoull(text, NULL, 10) : 0;
}

int rb_engine_endpoint(struct thread_data *td, enum rb_method method, uint64_t default_wait_us,
		       struct rb_endpoint *endpoint)
{
	const struct rb_options *options = td->eo;
	struct rb_error error = {0};

	if (options->tos < -1 || options->tos > UINT8_MAX)
		return rb_engine_refuse(td, "tos is %lld; set it from 0 to 255", options->tos);
	*endpoint = (struct rb_endpoint){
		.transport = rb_transport_find(options->transport, &error),
		.method = method,
		.address = options->serverip,
		.port = options->port ? options->port + td->thread_number - 1 : 0,
		.connect_timeout_us = options->connect_timeout_us < 0
					      ? default_wait_us
					      : (uint64_t)options->connect_timeout_us,
		.peer_timeout_us = options->peer_timeout_us,
		.spin_us = options->spin_us,
		.native_flush = options->native_flush,
		.stop = stop,
		.notice = notice,
		.context = td,
		.has_tos = options->tos >= 0,
		.tos = (uint8_t)options->tos,
		.token = options->token ? options->token : token_of_the_run(),
	};
	return endpoint->transport ? 0 : rb_engine_fail(td, &error);
}

int rb_engine_one_file(struct thread_data *td)
{
	if (td->o.read_iolog_file)
		return 0;
	if (td->o.nr_files > 1)
		return rb_engine_refuse(td, "a job has one region; use numjobs in place of nrfiles "
					    "or several names in filename");
	/* fio gives no file to a clone whose file name is taken. */
	if (!td->files_index)
		add_file(td, td->o.filename ? td->o.filename : td->o.name, 0, 0);
	td->o.nr_files = td->o.open_files = 1;
	return 0;
}

int rb_engine_size_files(struct thread_data *td, uint64_t size_bytes)
{
	const struct rb_options *options = td->eo;

	if (!options->serverip)
		return rb_engine_refuse(td,
					"serverip is not set; set it to the target's address on "
					"the RDMA link");
	if (!td->io_ops_data)
		return rb_engine_refuse(td, "this engine needs create_serialize=0; remove "
					    "create_serialize=1 from the job");
	for (unsigned i = 0; i < td->files_index; i++) {
		td->files[i]->real_file_size = size_bytes;
		fio_file_set_size_known(td->files[i]);
	}
	return 0;
}

int rb_engine_no_file_op(struct thread_data *td, struct fio_file *file)
{
	(void)td;
	(void)file;
	return 0;
}
