/* SPDX-License-Identifier: BSD-3-Clause */
/* The least that a program can do for one I/O. Each library has a file, and any failure exits. */
#ifndef BARE_LOOP_H
#define BARE_LOOP_H

#include <err.h>
#include <stdbool.h>

#define BLOCK_BYTES 4096

void bare_connect(void);

/* Posts a read, or a write and its flush, and polls until that has completed. */
void bare_io(bool writes);

#endif
