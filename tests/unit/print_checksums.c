/* SPDX-License-Identifier: BSD-3-Clause */
/* Prints checksums of many lengths, so that builds for different CPUs can be compared. */
#include "base/checksum.h"

#include <stdio.h>

int main(void)
{
	static uint8_t data[4200];

	for (size_t at = 0; at < sizeof(data); at++)
		data[at] = (uint8_t)(at * at >> 3);
	for (size_t bytes = 0; bytes < sizeof(data); bytes += 7)
		printf("%08x\n", rb_checksum(0xfeedf00d, bytes << 31, data + 1, bytes));
	return 0;
}
