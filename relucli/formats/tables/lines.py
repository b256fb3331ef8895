"""The lines of a text table as they arrive, and their cells by RFC 4180."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from relucli.errors import BadInput
from relucli.formats.files import BLOCK_BYTES

MAX_LINE_CHARACTERS = 1 << 24
SPACES = " "  # as a delimiter, any run of spaces and tabs

_NO_CELLS = re.compile(r'(?:[\s,;]|"")*|\s*#(\s.*)?')
_BLANKS = re.compile(r"[ \t]+")


class LineQueue:
    """Lines without their ends. It waits for the stream only when it has no whole line left."""

    def __init__(self, stream: io.BufferedReader) -> None:
        self._blocks = _blocks_of_lines(stream)
        self._lines: list[str] = []
        self._taken = 0
        self.number = 1  # of the next line

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        if not self.wait():
            raise StopIteration
        self.skip(1)
        return self._lines[self._taken - 1]

    def wait(self) -> int:
        """How many lines are ready; 0 only at the end of the stream."""
        if self._taken == len(self._lines):
            self._lines, self._taken = next(self._blocks, []), 0
        return len(self._lines) - self._taken

    def peek(self) -> list[str]:
        """The lines that are ready, which stay in the queue."""
        return self._lines[self._taken :]

    def skip(self, count: int) -> None:
        self._taken += count
        self.number += count

    def put_back(self, lines: list[str]) -> None:
        self._lines, self._taken = lines + self.peek(), 0
        self.number -= len(lines)


def _blocks_of_lines(stream: io.BufferedReader) -> Iterator[list[str]]:
    utf8 = codecs.getincrementaldecoder("utf-8-sig")(errors="replace")
    decoder = io.IncrementalNewlineDecoder(utf8, translate=True)
    unfinished = ""
    while data := stream.read1(BLOCK_BYTES):
        if b"\0" in data:
            raise BadInput(
                "it is not UTF-8 text (is it UTF-16, or a workbook?); save it as CSV UTF-8"
            )
        lines = (unfinished + decoder.decode(data)).split("\n")
        unfinished = lines.pop()
        if lines:
            yield lines
        if len(unfinished) > MAX_LINE_CHARACTERS:
            raise BadInput(f"it has a line of over {MAX_LINE_CHARACTERS:,} characters")
    if last := unfinished + decoder.decode(b"", final=True):
        yield [last.removesuffix("\n")]


def is_blank(line: str) -> bool:
    """Whether all cells are empty, or the line is a comment: "# " and anything."""
    return _NO_CELLS.fullmatch(line) is not None


def split_row(lines: Iterable[str], delimiter: str, strict: bool = True) -> list[str]:
    """The cells of one row, less any empty ones at its end. Raises csv.Error.

    It takes more than one of the lines only if a quoted cell holds a line break.

    >>> split_row(['1, "see', '5,7" ,,', "2,4"], ",")
    ['1', 'see 5,7']
    """

    def without_padding(line: str) -> str:
        if delimiter == SPACES:
            return _BLANKS.sub(" ", line).strip() + "\n"
        if '" ' in line:
            line = re.sub(f'" +(?={delimiter}|$)', '"', line)
        return line + "\n"

    reader = csv.reader(
        map(without_padding, lines), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    cells = [cell.strip().replace("\n", " ") for cell in next(reader, [])]
    while cells and not cells[-1]:
        cells.pop()
    return cells


@dataclass(frozen=True)
class Record:
    """A line, or several that a quoted cell joins."""

    number: int
    text: str

    def cells(self, delimiter: str) -> list[str]:
        try:
            return split_row(self.text.split("\n"), delimiter, strict=False)
        except csv.Error:  # a cell is too long, as when the delimiter is another
            return [self.text]

    @property
    def is_blank(self) -> bool:
        return is_blank(self.text)

    @property
    def next_number(self) -> int:
        return self.number + self.text.count("\n") + 1


def bad_quotes(row: int) -> BadInput:
    return BadInput(
        f"row {row} has a quote that does not close at the end of a cell, or a cell of over "
        f'{csv.field_size_limit():,} characters; write a quote inside a quoted cell as ""'
    )
