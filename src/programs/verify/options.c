/* SPDX-License-Identifier: BSD-3-Clause */
#include "options.h"

#include <stdlib.h>
#include <string.h>

/* A cut counts only once each writer has given its target up. */
#define PEER_TIMEOUT_US 10000000

static _Noreturn void refuse(const char *key, const char *value)
{
	errx(1, "cannot use %s=%s; see rpmabench verify --help", key, value);
}

static uint64_t number(const char *key, const char *value, uint64_t most)
{
	char *end;
	uint64_t result = strtoull(value, &end, 10);

	if (end == value || *end || result > most)
		refuse(key, value);
	return result;
}

/* The place of the value among the names, which end with NULL. */
static unsigned choice(const char *key, const char *value, const char *const *names)
{
	for (unsigned i = 0; names[i]; i++)
		if (strcmp(names[i], value) == 0)
			return i;
	refuse(key, value);
}

#define CHOICE(...) choice(key, value, (const char *const[]){__VA_ARGS__, NULL})

#define METHOD_WORDS(name, word, number, mode) {#word, RB_##name, false}, {#mode, RB_##name, true},

/* A method's own word asks for plain writes, unless a commit is given. Its mode asks for a log. */
static void take_method(struct options *options, const char *key, const char *value)
{
	static const struct {
		const char *word;
		enum rb_method method;
		bool appends;
	} words[] = {RB_METHODS(METHOD_WORDS)};

	for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++) {
		if (strcmp(words[i].word, value) == 0) {
			options->client.endpoint.method = words[i].method;
			options->appends = words[i].appends;
			return;
		}
	}
	refuse(key, value);
}

static void take(struct options *options, const char *key, const char *value)
{
	struct rb_client_config *client = &options->client;
	struct rb_endpoint *endpoint = &client->endpoint;
	struct rb_error error = {0};

	if (strcmp(key, "method") == 0) {
		take_method(options, key, value);
	} else if (strcmp(key, "commit") == 0) {
		client->commit = RB_COMMIT_TAIL + CHOICE("tail", "rotating", "checksum");
	} else if (strcmp(key, "quorum") == 0) {
		client->quorum = (unsigned)number(key, value, RB_MAX_TARGETS);
	} else if (strcmp(key, "flush") == 0) {
		client->flush = CHOICE("batch", "none") ? RB_FLUSH_NONE : RB_FLUSH_BATCH;
	} else if (strcmp(key, "transport") == 0) {
		endpoint->transport = rb_transport_find(*value ? value : NULL, &error);
	} else if (strcmp(key, "tos") == 0) {
		endpoint->has_tos = true;
		endpoint->tos = (uint8_t)number(key, value, UINT8_MAX);
	} else if (strcmp(key, "address") == 0) {
		endpoint->address = value;
	} else if (strcmp(key, "port") == 0) {
		endpoint->port = (unsigned)number(key, value, UINT16_MAX);
	} else if (strcmp(key, "token") == 0) {
		endpoint->token = number(key, value, UINT64_MAX);
	} else if (strcmp(key, "split") == 0) {
		client->split_bytes = number(key, value, RB_MAX_IO_BYTES);
	} else if (strcmp(key, "overwrite") == 0) {
		client->overwrite = number(key, value, 1);
	} else if (strcmp(key, "log") == 0) {
		options->log_path = value;
	} else if (strcmp(key, "action") == 0) {
		options->writes = CHOICE("check", "write");
	} else {
		refuse(key, value);
	}
	if (error.code)
		errx(1, "%s", error.text);
}

struct options parse_options(int count, char **words)
{
	struct rb_error error = {0};
	struct options options = {
		.client.is_benchmark = true,
		.client.endpoint = {.transport = rb_transport_find(NULL, &error),
				    .peer_timeout_us = PEER_TIMEOUT_US,
				    .native_flush = true},
	};

	for (int i = 0; i < count; i++) {
		char *value = words[i];
		const char *key = strsep(&value, "=");

		take(&options, key, value ? value : "");
	}
	if (!options.client.endpoint.method || !options.log_path)
		errx(1, "this is a part of rpmabench verify; see rpmabench verify --help");
	options.appends |= options.client.commit != RB_NO_LOG;
	if (options.appends && options.client.commit == RB_NO_LOG)
		options.client.commit = RB_COMMIT_TAIL;
	return options;
}
