/* SPDX-License-Identifier: BSD-3-Clause */
/* rpmabench-locate ADDRESS: prints the RDMA device, port and GID of one of this host's addresses.
 */
#include "transport/locate.h"

#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
	struct rb_location location;

	if (argc != 2) {
		fputs("Usage: rpmabench-locate ADDRESS\n", stderr);
		return 2;
	}
	int code = rb_locate(argv[1], &location);

	if (code) {
		fprintf(stderr, "rpmabench: no RDMA port has %s: %s\n", argv[1], strerror(code));
		return 1;
	}
	/* The GID is spelled as in sysfs. */
	printf("%s %u", location.device, location.port);
	for (size_t i = 0; i < sizeof(location.gid); i += 2)
		printf("%c%02x%02x", i ? ':' : ' ', location.gid[i], location.gid[i + 1]);
	putchar('\n');
	return 0;
}
