# SPDX-License-Identifier: BSD-3-Clause
"""Where the product's own files are."""

from pathlib import Path

HOME = Path(__file__).resolve().parents[4]
JOBS = HOME / "jobs"
