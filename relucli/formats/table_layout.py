"""How a table is laid out, judged from its first lines: delimiter, titles, header, columns."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass

from relucli.errors import BadInput

SPACES = " "  # as a delimiter, any run of white space
DELIMITERS = (";", "\t", ",", SPACES)  # a comma may be a decimal mark, so it is tried late

NUMBER = re.compile(r"[-+−]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][-+−]?[0-9]+)?")
_MEANT_AS_NUMBER = re.compile(
    r"[-+−－$€£(]?[.,]?\d.*|[-+]?(nan|inf|infinity)|#?n/?a|null|#.*[!?]", re.I
)
_NO_CELLS = re.compile(r'[\s,;"]*|\s*#(\s.*)?')


@dataclass(frozen=True)
class Line:
    number: int
    text: str

    @property
    def skipped(self) -> bool:
        """Whether all cells are empty, or it is a comment: "# " and anything."""
        return _NO_CELLS.fullmatch(self.text) is not None

    def cells(self, delimiter: str) -> list[str]:
        """Its cells, less any empty ones at the end."""
        text = " ".join(self.text.split()) if delimiter == SPACES else self.text
        try:
            [cells] = csv.reader([text], delimiter=delimiter, skipinitialspace=True)
        except csv.Error as error:
            raise BadInput(f"row {self.number} cannot be split into cells: {error}") from None
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        return cells


@dataclass(frozen=True)
class Header:
    """The columns of a table."""

    count: int
    names: tuple[str, ...] | None = None

    def index(self, name: str) -> int | None:
        """The column with this name; letter case counts only where it tells two apart."""
        for key in (str, str.casefold):
            found = [i for i, own in enumerate(self.names or ()) if key(own) == key(name)]
            if len(found) > 1:
                raise BadInput(f"columns {found[0] + 1} and {found[1] + 1} are both named {name!r}")
            if found:
                return found[0]
        return None

    def find(self, column: str | int, option: str) -> int:
        """The column that a user gave by its name, or by its number from 1."""
        text = str(column).strip()
        if (index := self.index(text)) is not None:
            return index
        if re.fullmatch(r"[0-9]{1,9}", text) and 1 <= int(text) <= self.count:
            return int(text) - 1
        named = f"one of {', '.join(map(shown, self.names[:12]))}, or " if self.names else ""
        raise BadInput(
            f"{option} {shown(text)} is not a column; give {named}a number from 1 to {self.count}"
        )

    def describe(self, index: int) -> str:
        name = self.names[index] if self.names else ""
        return f"column {index + 1}" + (f" ({shown(name)})" if name else "")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header: Header
    margin: int  # empty columns on the left
    first_row: int  # the number of the line at which the data start


def shown(text: str) -> str:
    """A user's text, short and harmless, for a message."""
    return repr(text if len(text) <= 40 else text[:40] + "...")


def data_delimiter(line: Line) -> str | None:
    """The delimiter that makes a row of data of this line, if any does."""
    if line.skipped:
        return None
    line = Line(line.number, line.text.strip(" "))
    splits = {delimiter: line.cells(delimiter) for delimiter in DELIMITERS}
    for delimiter, cells in splits.items():
        numbers = sum(map(_is_number, cells))
        padding = delimiter == "\t" and any(cell.endswith(",") for cell in cells)
        if numbers == sum(map(bool, cells)) and delimiter in line.text and not padding:
            return delimiter
    for delimiter, cells in splits.items():
        if sum(map(_is_number, cells[:2] if delimiter == SPACES else cells)) >= 2:
            return delimiter  # with text in some columns
    return "," if _is_number(line.text.strip().strip('"')) else None


def find_layout(above: Sequence[Line], first: Line, delimiter: str) -> Layout:
    """The layout of a table whose first row of numbers is `first`.

    The line above it is the header if it has a cell for each column, and lines above that are
    titles. A line that may be a damaged row is never taken for either.
    """
    cells = first.cells(delimiter)
    text = [line for line in above if not line.skipped]
    if len(cells) == 1 and text:
        delimiter = _delimiter_of_short_row(text[-1], delimiter)
    damaged = [line for line in text if _may_be_data(line, delimiter, len(cells), line is text[-1])]
    if damaged:
        first, text = damaged[0], text[: text.index(damaged[0])]
    names = _names(text, above, delimiter, len(cells))
    if names and (rival := _rival_header(text, delimiter, len(names))):
        raise BadInput(
            f"rows {rival.number} and {text[-1].number} both look like a header: the second "
            f"begins with {shown(names[0])}, which is not a number; "
            'remove one, or put "# " in front of it'
        )
    count = max(len(cells), len(names))
    if names and len(names) < count:
        raise BadInput(
            f"the header in row {text[-1].number} has {len(names)} cells, but row {first.number} "
            f"has {count}; name every column, and separate decimal commas with semicolons"
        )
    margin = next(i for i in range(count) if any(row[i] for row in (cells, names) if i < len(row)))
    return Layout(
        delimiter, Header(count - margin, tuple(names[margin:]) or None), margin, first.number
    )


def _is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None


def _delimiter_of_short_row(header: Line, delimiter: str) -> str:
    """A lone number has no delimiter; it may still be a short row under a wider header."""
    return next((each for each in (";", "\t") if len(header.cells(each)) > 1), delimiter)


def _may_be_data(line: Line, delimiter: str, count: int, is_last: bool) -> bool:
    cells = line.cells(delimiter)
    first = next(filter(None, cells), "")
    if len(cells) != count:
        return _is_number(first) and delimiter != SPACES
    words = first.split() if count == 1 else cells
    return bool(_MEANT_AS_NUMBER.fullmatch(first)) or (is_last and any(map(_is_number, words)))


def _names(text: Sequence[Line], above: Sequence[Line], delimiter: str, count: int) -> list[str]:
    """The header's cells; none if the last line of text is a title."""
    if not text:  # numpy.savetxt writes its header as a comment
        comment = Line(0, above[-1].text.partition("#")[2] if above else "")
        cells = [] if comment.skipped else comment.cells(delimiter)
        return cells if len(cells) == count and not any(map(_is_number, cells)) else []
    line = Line(text[-1].number, text[-1].text.removeprefix("#"))
    cells = line.cells(delimiter)
    if len(cells) == count or (delimiter != SPACES and sum(map(bool, cells)) > 1):
        return cells
    aligned = re.split(r"\s{2,}|\t|\s*[,;]\s*", line.text.strip())
    return aligned if len(aligned) == count and all(aligned) else []


def _rival_header(text: Sequence[Line], delimiter: str, count: int) -> Line | None:
    """A line in the same paragraph as the last that is as much like a header."""
    for distance, line in enumerate(reversed(text[:-1]), 1):
        if line.number + distance != text[-1].number:
            break
        cells = line.cells(delimiter)
        prose = (
            any(map(_is_number, cells))
            or delimiter == SPACES
            or (", " in line.text and ", " not in text[-1].text)
            or (count == 1 and " " in line.text.strip())
        )
        if len(cells) == count and all(cells[-2:]) and not prose:
            return line
    return None
