# SPDX-License-Identifier: BSD-3-Clause
"""Where the product's own files are."""

from pathlib import Path

HOME = Path(__file__).resolve().parents[3]
JOBS = HOME / "jobs"
