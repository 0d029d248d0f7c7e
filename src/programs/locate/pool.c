/* SPDX-License-Identifier: BSD-3-Clause */
/* rpmabench-pool PATH: prints the kind of pool or file system in a Device DAX or a file, if any. */
#include "rpmabench.h"

#include <stdio.h>

int main(int argc, char **argv)
{
	char name[RB_SIGNATURE_BYTES];
	struct rb_error error;

	if (argc < 2) {
		fputs("Usage: rpmabench-pool PATH\n", stderr);
		return 2;
	}
	if (rb_find_signature(argv[1], name, &error)) {
		fprintf(stderr, "rpmabench: %s\n", error.text);
		return 1;
	}
	if (*name)
		puts(name);
	return 0;
}
