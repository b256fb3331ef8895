"""How a text table is laid out, judged from its lines down to the first row of data.

    Calibration, run 2      titles
    T,R                     the header, with a cell for each column
    °C,kΩ                   a row of units
    -20,105.38              the first row of data, which also shows the delimiter

All but the last are optional. No later line has a say, so the first row can be answered at once.
A line that looks like data is never taken for a title or a header: it is left to be read as a row,
and refused by cell.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from relucli.errors import BadInput
from relucli.formats.tables.header import HeaderSearch, is_units, names_in
from relucli.formats.tables.lines import SPACES, LineQueue, Record, bad_quotes, is_blank
from relucli.formats.tables.numbers import is_like_number, is_number
from relucli.formats.tables.types import Header, Pick, excerpt

DELIMITERS = (";", "\t", ",", SPACES)  # a comma may be a decimal mark, so it is tried late
MAX_TITLE_LINES = 1000


@dataclass(frozen=True)
class TableLayout:
    delimiter: str
    header: Header
    first_row: int  # the number of the line at which the data start
    margin: int = 0  # columns on the left that are no part of the table: empty, or row names
    has_row_names: bool = False


def find_layout(lines: LineQueue, pick: Pick) -> TableLayout | None:
    """The layout, or None for a file with no cells. `lines` is left at the first row of data."""
    records: list[Record] = []
    layout = None
    mixed: list[tuple[int, str]] = []  # records with both text and numbers, and their delimiters
    for record in _records(lines):
        delimiters = _delimiters_of(record, records)
        for delimiter in delimiters:
            if all(map(is_number, filter(None, record.cells(delimiter)))):
                layout = _layout_from(records, record, delimiter, pick)
                break
        else:
            layout = _layout_among_text(records, record, delimiters, pick)
            mixed += [(len(records), delimiter) for delimiter in delimiters[:1]]
        records.append(record)
        if layout:
            break
    if not layout and mixed:  # take the likeliest row, so that the refusal names its cell
        at, delimiter = next((each for each in mixed if each[1] != SPACES), mixed[-1])
        layout = _layout_from(records[:at], records[at], delimiter, pick)
    if layout:
        rows = (record for record in records if record.number >= layout.first_row)
        lines.put_back([line for record in rows for line in record.text.split("\n")])
    elif written := [record for record in records if not record.is_blank]:
        example = written[min(1, len(written) - 1)]
        raise BadInput(
            f"found no row of numbers up to row {lines.number - 1} (row {example.number} is "
            f"{excerpt(example.text)}); write plain numbers between commas, semicolons, tabs or "
            "spaces"
        )
    elif lines.wait():
        raise BadInput(f"its first {MAX_TITLE_LINES:,} rows are empty or comments; remove some")
    return layout


def _records(lines: LineQueue) -> Iterator[Record]:
    for text in lines:
        number = lines.number - 1
        while not is_blank(text) and _has_open_quote(text):
            if lines.number > number + MAX_TITLE_LINES or not lines.wait():
                raise bad_quotes(number)
            text += "\n" + next(lines)
        yield Record(number, text)
        if lines.number > MAX_TITLE_LINES + 1:
            return


def _has_open_quote(text: str) -> bool:
    before = "[,;\t]" if re.search("[,;\t]", text) else " "
    return text.count('"') % 2 == 1 and re.search(f'(^|{before}) *"', text) is not None


def _delimiters_of(record: Record, above: Sequence[Record]) -> list[str]:
    """The delimiters that would give this record a cell like a number, the likeliest first."""
    if record.is_blank:
        return []
    text = record.text.strip(" ")
    previous = next((each for each in reversed(above) if not each.is_blank), Record(0, ""))
    found = []
    for delimiter in DELIMITERS:
        cells, headings = record.cells(delimiter), previous.cells(delimiter)
        is_padding = delimiter == "\t" and any(cell.endswith(",") for cell in cells)
        if is_padding or not any(map(is_like_number, cells)):
            continue
        is_short_row = delimiter in ";\t" and len(cells) == 1 and is_number(cells[0])
        if (
            len(headings) > 1
            and delimiter != SPACES
            and (len(cells) == len(headings) or is_short_row)
        ):
            return [delimiter]
        if delimiter in text:
            found.append(delimiter)
    return found or [","] * any(map(is_like_number, record.cells(",")))


def _layout_among_text(
    above: Sequence[Record], row: Record, delimiters: Sequence[str], pick: Pick
) -> TableLayout | None:
    """A record with some text is a row of data if it has a number in every column that is used."""
    layouts = []
    for delimiter in delimiters:
        cells = row.cells(delimiter)
        if not any(map(is_number, cells)):
            continue
        with suppress(BadInput):
            layout = _layout_from(above, row, delimiter, pick)
            places = [layout.margin + index for index in pick(layout.header)]
            if all(place < len(cells) and is_number(cells[place]) for place in places):
                layouts.append(layout)
    return min(layouts, key=lambda layout: not layout.header.names, default=None)


def _layout_from(above: Sequence[Record], row: Record, delimiter: str, pick: Pick) -> TableLayout:
    """The layout of a table in which `row` is data, and so perhaps are the last records above."""
    cells = row.cells(delimiter)
    text = [record for record in above if not record.is_blank]
    start = _start_of_data(text, delimiter, len(cells))
    first = [*text, row][start].number
    if start and _has_row_names(text[start - 1], row, delimiter):
        header = Header(len(cells) - 1, tuple(text[start - 1].cells(delimiter)))
        return TableLayout(delimiter, header, first, margin=1, has_row_names=True)
    preamble = [record for record in above if record.number < first]
    header, margin = HeaderSearch(row, delimiter, pick).find(preamble)
    return TableLayout(delimiter, header, first, margin)


def _start_of_data(text: Sequence[Record], delimiter: str, count: int) -> int:
    """The index of the first of these records that is a row of data, though a faulty one."""
    start = len(text)
    for index in reversed(range(len(text))):
        cells = text[index].cells(delimiter)
        first = next(filter(None, cells), "")
        is_last = index == start - 1
        words = first.split() if count == 1 else cells
        if index and is_units(text[index], delimiter):
            continue
        if len(cells) == count:
            is_data = is_like_number(first) or (is_last and any(map(is_number, words)))
        elif delimiter == SPACES:
            is_data = 2 * sum(map(is_like_number, cells)) > len(cells)
        else:
            is_data = is_number(first)
        if is_last and index and len(cells) != count and not is_data:
            # Under a header, a line of another length is a row too; but a title has any length.
            is_under_header = len(text[index - 1].cells(delimiter)) >= max(count, 2)
            is_header = len(names_in(text[index], delimiter, count)) >= count
            has_number = any(map(is_number, cells))
            is_data = is_under_header and (has_number or not (is_header or delimiter == SPACES))
        if is_data:
            start = index
    return start


def _has_row_names(header: Record, row: Record, delimiter: str) -> bool:
    """R's write.table quotes its names, and puts no heading over the names of the rows."""
    names, cells = header.cells(delimiter), row.cells(delimiter)
    return (
        len(names) == len(cells) - 1
        and header.text == delimiter.join(f'"{name}"' for name in names)
        and row.text.startswith('"')
        and row.text.count('"') < 2 * len(cells)
    )
