/* SPDX-License-Identifier: BSD-3-Clause */
#include "base.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void rb_set_error(struct rb_error *error, int code, const char *format, ...)
{
	va_list args;

	if (error->code)
		return;
	error->code = code ? code : EIO;
	va_start(args, format);
	vsnprintf(error->text, sizeof(error->text), format, args);
	va_end(args);
}

void rb_notice(const struct rb_endpoint *endpoint, const char *format, ...)
{
	char text[512];
	va_list args;

	if (!endpoint->notice)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	endpoint->notice(endpoint->context, text);
}

int rb_check_stop(const struct rb_endpoint *endpoint, struct rb_error *error)
{
	if (endpoint->stop && endpoint->stop(endpoint->context))
		return RB_FAIL(error, ECANCELED, "interrupted on %s port %u", endpoint->address,
			       endpoint->port);
	return 0;
}

static void *checked(void *memory, size_t bytes, struct rb_error *error)
{
	if (!memory)
		rb_set_error(error, ENOMEM, "cannot allocate %zu bytes; free some memory", bytes);
	return memory;
}

void *rb_allocate(size_t bytes, struct rb_error *error)
{
	return checked(calloc(1, bytes), bytes, error);
}

void *rb_allocate_aligned(size_t bytes, struct rb_error *error)
{
	const size_t page_bytes = 4096;
	void *memory = aligned_alloc(page_bytes, rb_round_up(bytes, page_bytes));

	return checked(memory ? memset(memory, 0, bytes) : NULL, bytes, error);
}

char *rb_copy_text(const char *text, struct rb_error *error)
{
	return checked(strdup(text), strlen(text) + 1, error);
}

char *rb_next_item(char **rest)
{
	char *item = strsep(rest, ",");

	item += strspn(item, " \t");
	for (char *end = item + strlen(item); end > item && strchr(" \t", end[-1]);)
		*--end = '\0';
	return item;
}

uint64_t rb_now_us(void)
{
	return rb_now_ns() / 1000;
}

bool rb_expired(uint64_t start_us, uint64_t limit_us)
{
	return limit_us && rb_now_us() - start_us >= limit_us;
}

int64_t rb_read_number(const char *path, const char *prefix, int64_t otherwise)
{
	FILE *file = fopen(path, "re");
	bool found = false;
	char line[128];

	if (!file)
		return otherwise;
	while (!found && fgets(line, sizeof(line), file))
		found = strncmp(line, prefix, strlen(prefix)) == 0;
	fclose(file);
	return found ? strtoll(line + strlen(prefix), NULL, 10) : otherwise;
}
