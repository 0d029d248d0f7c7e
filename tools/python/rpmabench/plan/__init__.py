# SPDX-License-Identifier: BSD-3-Clause
"""What is to be measured next, and the loop that asks it."""
