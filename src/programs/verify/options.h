/* SPDX-License-Identifier: BSD-3-Clause */
/* The KEY=VALUE arguments of rpmabench-verify. */
#ifndef VERIFY_OPTIONS_H
#define VERIFY_OPTIONS_H

#include "base/base.h"

#include <err.h>

struct options {
	struct rb_client_config client;
	const char *log_path;
	bool appends; /* to a log, in place of plain writes */
	bool writes;
};

/* Exits on anything that it does not know. */
struct options parse_options(int count, char **words);

#endif
