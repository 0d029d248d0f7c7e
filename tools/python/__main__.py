# SPDX-License-Identifier: BSD-3-Clause
"""Runs one command, and turns what it raises into an exit status."""

import gc
import importlib
import signal
import sys
import traceback

from rpmabench.util.inputs import CheckFailed, InputError


def main() -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # Plans and results are many small records with no cycles, which the collector walks in vain.
    gc.set_threshold(100_000)
    try:
        command = importlib.import_module(f"rpmabench.cli.{sys.argv[1]}")
        return int(command.main(sys.argv[2:]))
    except CheckFailed as error:
        print(f"rpmabench: {error}", file=sys.stderr)
        return 1
    except InputError as error:
        print(f"rpmabench: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        print(f"rpmabench: {error.filename or 'I/O'}: {error.strerror or error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 1
    except Exception:
        # Python's own status would be 1, which a gate takes for a regression.
        traceback.print_exc()
        print("rpmabench: this is a fault in rpmabench; please report it", file=sys.stderr)
        return 2


sys.exit(main())
