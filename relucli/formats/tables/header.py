"""Which of the lines above a table's data is its header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, zip_longest

from relucli.errors import BadInput
from relucli.formats.tables.lines import SPACES, Record
from relucli.formats.tables.numbers import is_number
from relucli.formats.tables.types import Header, Pick, excerpt

_SYMBOL = (
    "([pnuµμmcdhkMG]?(m|s|g|A|K|V|W|J|N|Pa|Hz|F|H|T|C|S|L|l|Ω|Ω|[Oo]hms?|mol|bar|rad|eV|Wh|Ah|Nm)"
    "|h|min|sec|deg[CF]?|°[CF]?|rpm|psi|atm|dBm?|ppm|ft|in|lb|mph|%)"
    r"(\^?-?\d|[²³])?"
)
_IN_BRACKETS = r"[(\[](?!\W*\d[\d.,]*[)\]]).*[)\]]"  # but not a number, as accountants write -20
_NO_UNIT = "-–—"
_UNIT = re.compile(rf"[{_NO_UNIT}]?|{_IN_BRACKETS}|(1/)?{_SYMBOL}([/*·. ]{_SYMBOL})*")


def is_units(record: Record, delimiter: str) -> bool:
    """Whether each cell is a unit's symbol, words in brackets, a dash or empty."""
    cells = record.cells(delimiter)
    may_be_missing_value = len(cells) == 1 and cells[0] in _NO_UNIT
    return all(map(_UNIT.fullmatch, cells)) and not may_be_missing_value


def names_in(record: Record, delimiter: str, count: int) -> list[str]:
    """The record's cells if it can be the header of `count` columns, or else none."""
    record = Record(record.number, record.text.removeprefix("#"))
    cells = record.cells(delimiter)
    if len(cells) == count or (delimiter != SPACES and sum(map(bool, cells)) > 1):
        return cells
    # A name of several words ends at a wider gap or, between spaces, after its unit in brackets.
    for gap in (r"\s{2,}|\t|\s*[,;]\s*", r"\s+(?![\s(\[])")[: 2 if delimiter == SPACES else 1]:
        names = re.split(gap, record.text.strip())
        if len(names) == count and all(names):
            return names
    return []


@dataclass(frozen=True)
class HeaderSearch:
    """Finds the header of a table from a row of its data, and from the columns that are wanted."""

    row: Record
    delimiter: str
    pick: Pick

    def find(self, above: Sequence[Record]) -> tuple[Header, int]:
        """The header among the records above the data, and how many empty columns precede it."""
        text = [record for record in above if not record.is_blank]
        while len(text) > 1 and is_units(text[-1], self.delimiter) and not self._names(text[-1]):
            text.pop()
        if text and self._names(text[-1]):
            record = self._choose(text)
            if len(self._names(record)) < len(self._cells):
                raise self._too_few_names(record)
            return self._header(self._names(record))
        if text and self._may_lack_a_heading(text[-1]):
            raise self._too_few_names(text[-1])
        # numpy.savetxt writes its header as a comment.
        comments = [Record(each.number, each.text.partition("#")[2]) for each in above[-2:]]
        if comments and not is_units(comments[-1], self.delimiter):
            comments = comments[-1:]
        for comment in comments:
            names = self._names(comment)
            fits = len(names) == len(self._cells) and not any(map(is_number, names))
            if fits and self._columns(comment):
                return self._header(names)
        return self._header([], title="\n".join(record.text for record in above[-2:]))

    @cached_property
    def _cells(self) -> list[str]:
        return self.row.cells(self.delimiter)

    def _names(self, record: Record) -> list[str]:
        return names_in(record, self.delimiter, len(self._cells))

    def _header(self, names: Sequence[str], title: str = "") -> tuple[Header, int]:
        columns = list(zip_longest(self._cells, names))
        margin = next(index for index, column in enumerate(columns) if any(column))
        return Header(len(columns) - margin, tuple(names[margin:]) or None, title), margin

    def _columns(self, record: Record) -> list[int] | None:
        """The columns that would be read if this record were the header."""
        try:
            return list(self.pick(self._header(self._names(record))[0]))
        except BadInput:
            return None

    def _choose(self, text: Sequence[Record]) -> Record:
        """The last record, or the one above it if the last holds units. It must have no rival."""
        *titles, header = text
        if titles and is_units(header, self.delimiter):
            upper = titles[-1]
            fits = len(self._names(upper)) >= len(self._cells) and not self._is_prose(upper, header)
            if fits and (self._columns(upper) or not self._columns(header)):
                header = titles.pop()
        for upper, lower in reversed(list(pairwise([*titles, header]))):
            if upper.next_number != lower.number:
                break  # an empty row or a comment sets titles apart
            if self._is_rival(upper, header):
                raise BadInput(
                    f"rows {upper.number} and {header.number} both look like a header: the second "
                    f"begins with {excerpt(self._names(header)[0])}, which is not a number; "
                    'remove one, or put "# " in front of it'
                )
        return header

    def _is_rival(self, upper: Record, header: Record) -> bool:
        """Whether `upper` may be the header, and `header` a row of units or of faulty data."""
        cells = upper.cells(self.delimiter)
        if len(cells) != len(self._cells) or not all(cells[-2:]) or any(map(is_number, cells)):
            return False
        if not (columns := self._columns(upper)):
            return False
        if self.delimiter != SPACES and not self._is_prose(upper, header):
            return True
        # Words that fit the columns by chance are a title, unless they would reorder the columns.
        usual = self._columns(header)
        return not usual or columns not in (usual, sorted(columns))

    def _is_prose(self, record: Record, header: Record) -> bool:
        if len(self._cells) == 1:
            return " " in re.sub(r"\s*[(\[].*", "", record.text.strip())
        return ", " in record.text and ", " not in header.text

    def _may_lack_a_heading(self, record: Record) -> bool:
        """R and pandas print the names or numbers of the rows under no heading."""
        first, count = self._cells[0], len(self._cells)
        return (
            self.delimiter == SPACES
            and len(record.cells(SPACES)) == count - 1 > 1
            and (first in ("0", "1") or not is_number(first))
        )

    def _too_few_names(self, header: Record) -> BadInput:
        return BadInput(
            f"the header in row {header.number} has {len(header.cells(self.delimiter))} cells, but "
            f"row {self.row.number} has {len(self._cells)}; name every column, separate decimal "
            'commas with semicolons, or put "# " in front of a title'
        )
