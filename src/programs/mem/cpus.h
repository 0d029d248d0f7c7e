/* SPDX-License-Identifier: BSD-3-Clause */
/* What sysfs tells of CPUs: their caches, and which are hyper-threads of one core. */
#ifndef RB_CPUS_H
#define RB_CPUS_H

#include "base/base.h"

/* The sum of the last-level caches that these CPUs use, or 0 if sysfs does not have them. */
uint64_t last_caches_bytes(const int *cpus, unsigned count);
size_t cache_line_bytes(int cpu);

int core_of_cpu(int cpu);
/* Puts one CPU of each core before any second hyper-thread, and returns the number of cores. */
unsigned put_cores_first(int *cpus, unsigned count);

#endif
