# SPDX-License-Identifier: BSD-3-Clause
"""What any program needs: users' files and values, checked JSON, tables, pages and workers."""
