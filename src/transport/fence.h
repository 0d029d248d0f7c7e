/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A fence in software, for a device that is not known to have one. RB_OP_FENCED_WORD, and all work
 * after it, is held back here until each earlier read has completed. Polling lets it go.
 */
#ifndef RB_FENCE_H
#define RB_FENCE_H

#include "link.h"

/* Takes over the link's post and poll, for as long as the link lives. */
int rb_link_add_fence(struct rb_link *link);

#endif
