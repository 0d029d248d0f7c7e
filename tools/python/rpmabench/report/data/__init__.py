# SPDX-License-Identifier: BSD-3-Clause
"""A figure's numbers, worked out from the runs."""
