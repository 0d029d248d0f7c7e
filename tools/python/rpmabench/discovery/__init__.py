# SPDX-License-Identifier: BSD-3-Clause
"""Makes a pair file of what hosts offer, for `init`."""
