# SPDX-License-Identifier: BSD-3-Clause
"""Text that is published in the place of a private value."""

from typing import TypeVar

T = TypeVar("T")


class Hidden(str):
    """It knows the value that it stands for, so that a change can be told."""

    value: str

    @staticmethod
    def of(value: str, shown: str) -> str:
        if shown == value:
            return value
        hidden = Hidden(shown)
        hidden.value = value
        return hidden


def revealed(value: T) -> T | str:
    return value.value if isinstance(value, Hidden) else value
