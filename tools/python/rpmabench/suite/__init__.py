# SPDX-License-Identifier: BSD-3-Clause
"""Reads what a user asks for: suites, settings and pair files."""
