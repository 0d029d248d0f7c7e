# SPDX-License-Identifier: BSD-3-Clause
"""Talks to the shell, and through it to the hosts: surveys, steps, faults and power."""
