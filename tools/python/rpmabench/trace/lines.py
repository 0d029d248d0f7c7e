# SPDX-License-Identifier: BSD-3-Clause
"""Lines and their words as columns, so that no Python runs for each line."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rpmabench.trace.records import Flags, Ints, Strings
from rpmabench.util.inputs import InputError


def cut(data: bytes, offsets: Ints) -> Strings:
    """The pieces between the offsets, without a copy."""
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def matching(column: Strings, pattern: str) -> Flags:
    if not len(column):  # saves compiling the pattern
        return np.zeros(0, dtype=np.bool_)
    found = pc.match_substring_regex(column, pattern, ignore_case=True)
    flags: Flags = found.to_numpy(zero_copy_only=False)
    return flags


@dataclass(frozen=True)
class Lines:
    """Some lines of a block. Each ends with a newline, and knows its number in the file."""

    path: Path
    data: bytes  # the whole block
    offsets: Ints  # where each line of the block starts, and where the last one ends
    first_number: int
    chosen: Ints  # which of the block's lines these are

    @classmethod
    def of(cls, text: str, path: Path, first_number: int) -> Self:
        data = (text if text.endswith("\n") else text + "\n").encode()
        ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1
        return cls(path, data, np.r_[0, ends], first_number, np.arange(len(ends)))

    def __len__(self) -> int:
        return len(self.chosen)

    def where(self, keep: Flags | Ints | slice) -> "Lines":
        return Lines(self.path, self.data, self.offsets, self.first_number, self.chosen[keep])

    def text(self) -> Strings:
        block = cut(self.data, self.offsets)
        return block if len(self) == len(block) else block.take(self.chosen)

    def mistake(self, index: int, cause: str) -> InputError:
        line = self.text()[index].as_py().strip()
        number = self.first_number + self.chosen[index]
        return InputError(
            f"{self.path}: line {number} is not an I/O, as {cause}: {line[:100]!r}; "
            "mend or remove it"
        )

    def refuse(self, wrong: Flags, cause: str) -> None:
        """Raises the mistake of the first wrong line, if there is one."""
        if wrong.any():
            raise self.mistake(int(wrong.argmax()), cause)


@dataclass(frozen=True)
class Words:
    """Lines split at white space. Positions count from 0, or from -1 at the end of a line."""

    lines: Lines
    edges: Ints  # the start and the end of each word of the block
    first: Ints  # each line's first word
    count: Ints

    @classmethod
    def of(cls, lines: Lines) -> Self:
        # One more word at the end, which is then made empty, stands for any that a line lacks.
        in_word = np.zeros(len(lines.data) + 3, dtype=np.bool_)
        np.greater(np.frombuffer(lines.data, np.uint8), ord(" "), out=in_word[1:-2])
        in_word[-2] = True
        edges = np.flatnonzero(in_word[1:] != in_word[:-1])
        firsts = np.searchsorted(edges, lines.offsets) // 2
        edges[-2:] = len(lines.data) - 1
        return cls(lines, edges, firsts[lines.chosen], np.diff(firsts)[lines.chosen])

    def where(self, keep: Flags) -> "Words":
        if keep.all():
            return self
        kept = np.flatnonzero(keep)
        return Words(self.lines.where(kept), self.edges, self.first[kept], self.count[kept])

    def edge_of(self, position: int) -> Ints:
        if position < 0:
            word, exists = self.first + self.count + position, self.count >= -position
        else:
            word, exists = self.first + position, self.count > position
        return np.where(exists, 2 * word, len(self.edges) - 2)

    def word(self, position: int) -> Strings:
        return pc.take(cut(self.lines.data, self.edges), self.edge_of(position), boundscheck=False)

    def letter(self, position: int, index: int = 0) -> NDArray[np.uint8]:
        """A byte of a word. The one after its last is white space."""
        data = np.frombuffer(self.lines.data, np.uint8)
        return data.take(self.edges.take(self.edge_of(position)) + index, mode="clip")

    def phrase(self, first: int, last: int) -> Strings:
        """From one word to another, with the spaces between. Empty if they are crossed."""
        start = self.edges[self.edge_of(first)]
        end = np.maximum(start, self.edges[self.edge_of(last) + 1])
        offsets = np.r_[np.column_stack([start, end]).ravel(), len(self.lines.data)]
        return cut(self.lines.data, offsets).take(np.arange(len(start)) * 2)
