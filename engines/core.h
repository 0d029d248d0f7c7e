/* SPDX-License-Identifier: GPL-2.0-only */
/* The core's headers that the engines use. No other file here names one. */
#ifndef RB_ENGINES_CORE_H
#define RB_ENGINES_CORE_H

#include "../src/base/base.h"
#include "../src/base/mark.h"
#include "../src/load/schedule.h"
#include "../src/load/streams.h"
#include "../src/rpmabench.h"

#endif
