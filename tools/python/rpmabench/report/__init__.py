# SPDX-License-Identifier: BSD-3-Clause
"""`rpmabench report`. Each part imports only those before it here.

`units.py` and `data/` hold a figure's numbers, `words/` says them in sentences and tables,
`drawing/` draws them, and `section.py` and `page.py` put all that together.
"""
