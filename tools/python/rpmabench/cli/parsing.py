# SPDX-License-Identifier: BSD-3-Clause
"""What the command lines of all commands share."""

import argparse
import sys
import traceback
from collections.abc import Callable, Iterable

from rpmabench.util.inputs import CheckFailed, InputError


def command_parser(name: str, description: str, example: str) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(
        prog=f"rpmabench {name}",
        description=description,
        epilog=f"Example:\n  rpmabench {name} {example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )


def status_of(command: Callable[[], int], failed: int = 1, wrong: int = 2, stopped: int = 1) -> int:
    """Turns what it raises into a message and an exit status."""
    try:
        return command()
    except (CheckFailed, InputError) as error:
        print(f"rpmabench: {error}", file=sys.stderr)
        return failed if isinstance(error, CheckFailed) else wrong
    except OSError as error:
        print(f"rpmabench: {error.filename or 'I/O'}: {error.strerror or error}", file=sys.stderr)
    except SystemExit as ended:
        return wrong if ended.code else 0
    except KeyboardInterrupt:
        return stopped
    except Exception:
        # Python's own status would be 1, which a gate takes for a regression.
        traceback.print_exc()
        print("rpmabench: this is a fault in rpmabench; please report it", file=sys.stderr)
    return wrong


def assignments(items: Iterable[str], flag: str) -> dict[str, str]:
    found = {}
    for item in items:
        key, equals, value = item.partition("=")
        if not equals:
            raise InputError(f"{flag}: '{item}' is not KEY=VALUE")
        found[key] = value
    return found
