/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Prints the log that a librpma_aof_server (mode=sw) holds, and appends a record for each further
 * argument. A new record is printed once it is durable. Kill the program at any time: the next one
 * goes on with the next number. With several addresses, as A,B,C, a majority must have each record.
 *
 *   cc durable_log.c $(pkg-config --cflags --libs rpmabench) && ./a.out 192.0.2.1 one two
 */
#include <errno.h>
#include <inttypes.h>
#include <rpmabench.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print(void *context, const struct rb_record *record)
{
	(void)context;
	printf("%" PRIu64 ": %.*s\n", record->sequence, (int)record->bytes,
	       (const char *)record->data);
}

/* Changes nothing, and so reads a log with any way to commit, but only from one target. */
static int only_read(struct rb_client *client, char *copy, struct rb_error *error)
{
	uint64_t bytes = rb_client_size_bytes(client);

	if (rb_client_attach(client, copy, bytes) ||
	    rb_client_execute(client, RB_READ, copy, 0, bytes))
		return -1;
	return rb_log_recover(copy, bytes, print, NULL, error) && error->code != ENOENT ? -1 : 0;
}

static int go_on(struct rb_client *client, int count, char **texts)
{
	static char record[256];
	char *data = record + RB_RECORD_HEADER_BYTES;
	void *done;

	if (rb_client_attach(client, record, sizeof(record)) ||
	    rb_client_open_log(client, print, NULL))
		return -1;
	for (int i = 0; i < count; i++) {
		snprintf(data, sizeof(record) - RB_RECORD_HEADER_BYTES, "%s", texts[i]);
		if (rb_client_append(client, record, RB_RECORD_HEADER_BYTES + strlen(data), NULL) ||
		    rb_client_submit(client) || rb_client_reap(client, &done, 1, 1) != 1)
			return -1;
		printf("%" PRIu64 ": %s (new)\n", rb_client_log_records(client), data);
		fflush(stdout);
	}
	return 0;
}

static unsigned majority_of(const char *addresses)
{
	unsigned targets = 1;

	for (; *addresses; addresses++)
		targets += *addresses == ',';
	return targets / 2 + 1;
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		fprintf(stderr, "usage: %s ADDRESS[,ADDRESS...] [TEXT...]\n", argv[0]);
		return 2;
	}
	struct rb_error error;
	struct rb_client_config config = {
		.endpoint = {.transport = rb_transport_find(NULL, &error),
			     .method = RB_GPSPM,
			     .address = argv[1],
			     .port = RB_DEFAULT_PORT,
			     .connect_timeout_us = 30000000,
			     .peer_timeout_us = 30000000},
		.depth = 1,
		.commit = RB_COMMIT_TAIL,
		.quorum = majority_of(argv[1]),
		.tolerates_missing = true,
	};
	struct rb_client *client = rb_client_new(&config, &error);

	if (!client) {
		fprintf(stderr, "%s\n", error.text);
		return 1;
	}
	bool opens = argc > 2 || rb_client_targets(client) > 1;
	char *copy = opens ? NULL : malloc(rb_client_size_bytes(client));
	bool failed = opens ? go_on(client, argc - 2, argv + 2)
			    : !copy || only_read(client, copy, &error);
	const struct rb_error *cause =
		rb_client_error(client)->code ? rb_client_error(client) : &error;

	if (failed)
		fprintf(stderr, "%s\n", cause->code ? cause->text : "out of memory");
	rb_client_delete(client);
	free(copy);
	return failed;
}
