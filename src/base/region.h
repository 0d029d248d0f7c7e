/* SPDX-License-Identifier: BSD-3-Clause */
#include "../region/region.h"
