/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The initiator's part of `rpmabench verify`.
 *
 * Usage: rpmabench-verify method=apm|gpspm|send|hw|sw [commit=tail|rotating|checksum]
 * [flush=batch|none] [transport=NAME] [tos=N] address=A[,B,C] [quorum=K] port=N [split=BYTES]
 * log=PATH [token=N] [overwrite=1] action=write|check
 *
 * If the ledger at PATH has entries, reads the regions back, compares them with it, and prints one
 * line of JSON. To "write", it then writes records and notes each acknowledgement until the quorum
 * is gone.
 */
#include "base/mark.h"
#include "verify.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#define READ_BYTES (DEPTH * RECORD_BYTES)
#define MAX_IMAGE_BYTES (MAX_PLACES * RECORD_BYTES)

static uint8_t buffers[DEPTH][RECORD_BYTES] __attribute__((aligned(4096)));

static struct image read_back(struct rb_client *target)
{
	struct image image = {.bytes = RB_MIN(rb_client_size_bytes(target), MAX_IMAGE_BYTES)};

	image.data = malloc(image.bytes);
	if (!image.data)
		errx(1, "out of memory");
	if (rb_client_attach(target, buffers, sizeof(buffers)))
		errx(1, "%s", rb_client_error(target)->text);
	for (uint64_t at = 0; at < image.bytes; at += READ_BYTES) {
		uint64_t bytes = RB_MIN(READ_BYTES, image.bytes - at);

		if (rb_client_execute(target, RB_READ, buffers, at, bytes))
			errx(1, "%s", rb_client_error(target)->text);
		memcpy(image.data + at, buffers, bytes);
	}
	return image;
}

static void check(struct trial *trial, const struct workload *workload)
{
	for (unsigned i = 0; i < trial->targets; i++)
		trial->images[i] = read_back(rb_client_target(trial->client, i));
	struct findings found = workload->check(trial);

	printf("{\"acknowledged\": %" PRIu64 ", \"checked\": %" PRIu64 ", \"lost\": %" PRIu64
	       ", \"torn\": %" PRIu64 ", \"cut_short\": %" PRIu64 "}\n",
	       trial->ledger->acknowledged, found.checked, found.lost, found.torn, found.cut_short);
	fflush(stdout);
	for (unsigned i = 0; i < trial->targets; i++)
		free(trial->images[i].data);
}

/* Returns when the quorum is gone, which is the power cut. */
static void write_records(struct trial *trial, const struct workload *workload)
{
	struct rb_client *client = trial->client;
	struct ledger *ledger = trial->ledger;
	bool in_flight[DEPTH] = {false}, announced = false;

	memset(ledger, 0, sizeof(*ledger));
	if (getrandom(&ledger->run, sizeof(ledger->run), 0) < 0)
		errx(1, "cannot get a random number");
	if (rb_client_attach(client, buffers, sizeof(buffers)))
		errx(1, "%s", rb_client_error(client)->text);
	for (uint64_t warm_up = workload->start(trial);;) {
		void *done[DEPTH];

		for (unsigned i = 0; i < DEPTH; i++)
			in_flight[i] = in_flight[i] || workload->issue(trial, i);
		int count = rb_client_submit(client) ? -1 : rb_client_reap(client, done, 1, DEPTH);

		if (count < 0 && !announced)
			errx(1, "%s", rb_client_error(client)->text);
		if (count < 0)
			return;
		for (int i = 0; i < count; i++) {
			unsigned buffer = (unsigned)((uint8_t(*)[RECORD_BYTES])done[i] - buffers);

			if (workload->acknowledge)
				workload->acknowledge(trial, buffer);
			in_flight[buffer] = false;
			ledger->acknowledged++;
		}
		if (!announced && ledger->acknowledged >= warm_up) {
			fputs("rpmabench-verify: listening for the cut\n", stderr);
			rb_mark_ready();
			announced = true;
		}
	}
}

static struct ledger *open_ledger(const char *path)
{
	int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);

	if (fd < 0 || ftruncate(fd, sizeof(struct ledger)))
		errx(1, "cannot make the log; check that /tmp is writable");
	void *ledger = mmap(NULL, sizeof(struct ledger), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (ledger == MAP_FAILED)
		errx(1, "cannot map the log");
	close(fd);
	return ledger;
}

/* The check of a log reads all of it, and counts on one size of segment. */
static void check_log_sizes(const struct trial *trial)
{
	for (unsigned i = 0; i < trial->targets; i++) {
		uint64_t bytes = rb_client_size_bytes(rb_client_target(trial->client, i));

		if (bytes != rb_client_size_bytes(trial->client) || bytes > MAX_IMAGE_BYTES)
			errx(1, "a log's servers need one size, of 512 MiB or less");
	}
}

static void mark_target(void *context, unsigned index, enum rb_target_state state)
{
	static const char *const names[] = {[RB_TARGET_LOST] = "lost",
					    [RB_TARGET_JOINING] = "joining",
					    [RB_TARGET_LIVE] = "live"};

	(void)context;
	if (rb_marks_wanted())
		fprintf(stderr, "@target %u %s\n", index, names[state]);
}

int main(int argc, char **argv)
{
	struct options options = parse_options(argc - 1, argv + 1);
	const struct workload *workload = options.appends ? &appends : &plain_writes;
	struct trial trial = {.ledger = open_ledger(options.log_path), .buffers = buffers};
	struct rb_error error = {0};

	options.client.depth = DEPTH;
	options.client.target_changed = mark_target;
	trial.client = rb_client_new(&options.client, &error);
	if (!trial.client)
		errx(1, "%s", error.text);
	trial.targets = rb_client_targets(trial.client);
	trial.quorum = options.client.quorum ? options.client.quorum : trial.targets;
	if (options.appends)
		check_log_sizes(&trial);
	if (trial.ledger->acknowledged)
		check(&trial, workload);
	if (options.writes)
		write_records(&trial, workload);
	else
		unlink(options.log_path);
	rb_client_delete(trial.client);
	return 0;
}
