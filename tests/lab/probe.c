/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What fio cannot do to a server of ours, for the lab tests.
 *
 * Usage: probe ACTION TRANSPORT apm|gpspm ADDRESS [COUNT]
 *   garbage, outside   send a malformed request, or one that names memory outside the region
 *   overreach          write just past the region, and exit 0 if the target's NIC refuses
 *   guard              serve one client, of the addresses in place of COUNT, and print who came
 *   serve, dial        make and close COUNT connections, and print what the process holds
 */
#include "transport/link.h"

#include <dirent.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct rb_endpoint endpoint = {.port = RB_DEFAULT_PORT, .peer_timeout_us = 20000000};
static struct rb_error error;
static uint8_t memory[4096];

static void check(bool good)
{
	if (good)
		return;
	fprintf(stderr, "probe: %s\n", error.text);
	exit(1);
}

static int misbehave(const char *action)
{
	const struct rb_transport *transport = endpoint.transport;
	struct rb_link *link = rb_link_new(&endpoint, false, &error);
	struct rb_private_data hello, data;
	struct rb_completion completions[RB_POLL_BATCH];
	struct rb_welcome welcome;
	int count;

	hello.size = rb_hello_encode(hello.bytes,
				     &(struct rb_hello){1, endpoint.method, 1, .max_ranges = 1});
	check(link && transport->connect(link, (struct rb_queue_sizes){4, 1}, &hello, &data) == 1 &&
	      !rb_welcome_decode(data.bytes, data.size, &welcome, &error) &&
	      !transport->use_region(link, &welcome) &&
	      !transport->attach(link, RB_AREA_DATA, memory, sizeof(memory)) &&
	      !transport->attach(link, RB_AREA_MESSAGES, memory, sizeof(memory)));
	struct rb_range past = {welcome.region.size_bytes, 64};
	struct rb_work work = {.id = 1, .remote = past.offset, .bytes = 64, .op = RB_OP_SEND};

	memset(memory, 0xee, sizeof(memory));
	if (strcmp(action, "outside") == 0)
		work.bytes = rb_request_encode(memory, 1, &(struct rb_request){1, 1, &past});
	else if (strcmp(action, "overreach") == 0)
		work.op = RB_OP_WRITE;
	check(!transport->post(link, &work, 1));
	while (!(count = transport->poll(link, completions)) && !link->closed)
		transport->wait(link, RB_WAIT_SLICE_MS);
	if (count > 0 && completions->failure)
		count = transport->fail(link, completions->failure);
	rb_link_delete(link);
	return work.op == RB_OP_WRITE && !(count < 0 && error.code == EACCES);
}

static void print_visitor(void *context, const char *address, bool admitted)
{
	(void)context;
	dprintf(STDERR_FILENO, "%s %s\n", admitted ? "client" : "stranger", address);
}

static void serve(const char *allow)
{
	struct rb_region *region =
		rb_region_new(&(struct rb_region_config){.size_bytes = 4096}, &error);
	struct rb_server_config config = {
		.endpoint = endpoint, .region = region, .allow = allow, .visited = print_visitor};
	struct rb_server *server = region ? rb_server_new(&config, &error) : NULL;

	check(server && !rb_server_run(server, &error));
	rb_server_delete(server);
	rb_region_delete(region);
}

static void serve_once(void)
{
	serve(NULL);
}

static void dial_once(void)
{
	struct rb_client *client =
		rb_client_new(&(struct rb_client_config){.endpoint = endpoint, .depth = 4}, &error);
	void *done;

	check(client);
	check(!rb_client_attach(client, memory, sizeof(memory)) &&
	      !rb_client_queue(client, RB_WRITE, memory, 0, 64, NULL) &&
	      !rb_client_submit(client) && rb_client_reap(client, &done, 1, 1) == 1);
	rb_client_delete(client);
}

static void print_holdings(void)
{
	size_t heap_bytes = mallinfo2().uordblks;
	DIR *folder = opendir("/proc/self/fd");
	int descriptors = 0;

	while (folder && readdir(folder))
		descriptors++;
	if (folder)
		closedir(folder);
	dprintf(STDOUT_FILENO, "%zu %d\n", heap_bytes, descriptors);
}

int main(int argc, char **argv)
{
	check(argc >= 5);
	endpoint.transport = rb_transport_find(argv[2], &error);
	endpoint.method = strcmp(argv[3], "apm") == 0 ? RB_APM : RB_GPSPM;
	endpoint.address = argv[4];
	if (argc == 5)
		return misbehave(argv[1]);
	if (strcmp(argv[1], "guard") == 0) {
		serve(argv[5]);
		return 0;
	}
	for (unsigned long i = strtoul(argv[5], NULL, 10); i; i--) {
		endpoint.port++; /* the last one may still be closing */
		(strcmp(argv[1], "serve") == 0 ? serve_once : dial_once)();
		print_holdings();
	}
	dprintf(STDERR_FILENO, "finished\n");
	pause(); /* the test looks at what the kernel holds for us */
	return 0;
}
