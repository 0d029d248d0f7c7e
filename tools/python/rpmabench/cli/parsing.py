# SPDX-License-Identifier: BSD-3-Clause
"""What the command lines of all commands share."""

import argparse
from collections.abc import Iterable

from rpmabench.util.inputs import InputError


def command_parser(name: str, description: str, example: str) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(
        prog=f"rpmabench {name}",
        description=description,
        epilog=f"Example:\n  rpmabench {name} {example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )


def assignments(items: Iterable[str], flag: str) -> dict[str, str]:
    found = {}
    for item in items:
        key, equals, value = item.partition("=")
        if not equals:
            raise InputError(f"{flag}: '{item}' is not KEY=VALUE")
        found[key] = value
    return found
