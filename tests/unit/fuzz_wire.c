/* SPDX-License-Identifier: BSD-3-Clause */
/* libFuzzer target: no input may crash a decoder, or get a range outside the region past one. */
#include "wire/wire.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct rb_error error = {0};
	struct rb_welcome welcome;
	struct rb_hello terms;
	uint64_t context;

	rb_hello_decode(data, size, &terms, &error);
	rb_welcome_decode(data, size, &welcome, &error);
	rb_answer_decode(data, size, &context, &error);
	for (terms.version = 0; terms.version <= RB_WIRE_VERSION; terms.version++) {
		struct rb_range ranges[4];
		struct rb_request request = {.ranges = ranges};
		struct rb_tail tail = {0};

		terms.max_ranges = 4;
		if (rb_is_commit(data, size, &terms)
			    ? rb_commit_decode(data, size, &terms, 4096, &request, &tail, &error)
			    : rb_request_decode(data, size, &terms, 4096, &request, &error))
			continue;
		if (tail.offset % 8 || tail.offset >= 4096)
			abort();
		for (unsigned i = 0; i < request.count; i++)
			if ((__uint128_t)ranges[i].offset + ranges[i].bytes > 4096)
				abort();
	}
	return 0;
}
