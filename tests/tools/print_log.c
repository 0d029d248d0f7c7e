/* SPDX-License-Identifier: BSD-3-Clause */
/* Prints the records of the log in a copy of a region, which comes on stdin. */
#include <inttypes.h>
#include <rpmabench.h>
#include <stdio.h>

static void print(void *context, const struct rb_record *record)
{
	(void)context;
	printf("%" PRIu64 ": %.*s\n", record->sequence, (int)record->bytes,
	       (const char *)record->data);
}

int main(void)
{
	static uint64_t region[8192];
	struct rb_error error = {0};
	size_t bytes = fread(region, 1, sizeof(region), stdin);

	if (!rb_log_recover(region, bytes, print, NULL, &error))
		return 0;
	fprintf(stderr, "%s\n", error.text);
	return 1;
}
