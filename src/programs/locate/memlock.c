/* SPDX-License-Identifier: BSD-3-Clause */
/* rpmabench-memlock: prints how many KiB a job of this user can register, or "unlimited". */
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

int main(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_MEMLOCK, &limit)) {
		perror("rpmabench: cannot read the memlock limit");
		return 1;
	}
	/*
	 * mlock and registration waive the limit by one rule, which neither the uid nor the
	 * capability bits of a container show. So try it with no allowance at all.
	 */
	limit.rlim_cur = 0;
	if (limit.rlim_max == RLIM_INFINITY ||
	    (!setrlimit(RLIMIT_MEMLOCK, &limit) && !mlock(&limit, sizeof(limit))))
		puts("unlimited");
	else
		printf("%llu\n", (unsigned long long)limit.rlim_max / 1024);
	return 0;
}
