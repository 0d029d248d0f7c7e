# SPDX-License-Identifier: BSD-3-Clause
"""Runs one command."""

import gc
import importlib
import signal
import sys

from rpmabench.cli.parsing import status_of

signal.signal(signal.SIGPIPE, signal.SIG_DFL)
# Plans and results are many small records with no cycles, which the collector walks in vain.
gc.set_threshold(100_000)
name, *arguments = sys.argv[1:]
sys.exit(status_of(lambda: importlib.import_module(f"rpmabench.cli.{name}").main(arguments)))
