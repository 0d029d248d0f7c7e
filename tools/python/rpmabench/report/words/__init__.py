# SPDX-License-Identifier: BSD-3-Clause
"""What the numbers say, as sentences and tables of plain text."""
