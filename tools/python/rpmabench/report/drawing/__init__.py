# SPDX-License-Identifier: BSD-3-Clause
"""The drawings. No other part of the report knows matplotlib."""
