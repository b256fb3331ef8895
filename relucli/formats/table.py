"""Tables of numbers, in and out. Every command that reads rows reads them here.

pyarrow parses runs of regular lines. A run that it refuses is gone through line by line, to skip
empty rows and comments, or to name the cell at fault. Both round correctly.
"""

import codecs
import io
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow
from pyarrow import csv

from relucli import progress
from relucli.arrays import Floats, Ints
from relucli.errors import BadInput
from relucli.formats.files import BLOCK_BYTES, Source, about, name_of, reading
from relucli.formats.table_layout import (
    NUMBER,
    SPACES,
    Header,
    Layout,
    Line,
    data_delimiter,
    find_layout,
    shown,
)

MAX_LINE_CHARACTERS = 1 << 24
MAX_TITLE_LINES = 1000
MAX_CELLS = 100_000_000  # of a table that is held whole

Pick = Callable[[Header], Sequence[int]]  # chooses columns; the others may hold anything

_MAY_BE_THOUSANDS = re.compile(r"[-+−]?[1-9][0-9]{0,2},[0-9]{3}")


@dataclass(frozen=True, eq=False)
class Table:
    names: tuple[str, ...] | None  # as the header spells them, if there is one
    rows: Floats  # all finite
    lines: Ints  # where each row stands in the file, counted from 1


def read_table(source: Source, pick: Pick | None = None) -> Table:
    """A whole table, with at least one row."""
    parts, cells = [], 0
    for part in stream_table(source, pick):
        parts.append(part)
        cells += part.rows.size
        progress.announce(f"reading row {part.lines[-1]:,}")
        if cells > MAX_CELLS:
            raise BadInput(f"{name_of(source)} has over {MAX_CELLS:,} numbers; thin it out")
    if not parts:
        raise BadInput(f"{name_of(source)} is empty: it has no rows of numbers")
    rows = np.concatenate([part.rows for part in parts])
    return Table(parts[0].names, rows, np.concatenate([part.lines for part in parts]))


def stream_table(source: Source, pick: Pick | None = None) -> Iterator[Table]:
    """A table in parts, each as soon as it has arrived. Rows before a faulty one are delivered."""
    with reading(source) as stream, about(name_of(source)):
        blocks = _blocks(stream)
        if start := _start(blocks):
            layout, text = start
            body = _Body(layout, pick)
            for block in chain([text], blocks):
                yield from body.read(block)


def format_rows(rows: Floats) -> bytes:
    """Comma-separated lines, each number with the fewest digits that give it back."""
    columns = {str(index): _arrow_column(column) for index, column in enumerate(rows.T)}
    text = pyarrow.BufferOutputStream()
    csv.write_csv(pyarrow.table(columns), text, csv.WriteOptions(include_header=False))
    return text.getvalue().to_pybytes()


def format_header(names: Sequence[str]) -> bytes:
    """A line of identifiers, which need no quotes."""
    return ",".join(names).encode() + b"\n"


# These two share buffers directly: pyarrow's own conversions import pandas where it is installed.
def _arrow_column(column: Floats) -> pyarrow.Array:
    buffer = pyarrow.py_buffer(np.ascontiguousarray(column, np.float64))
    return pyarrow.Array.from_buffers(pyarrow.float64(), len(column), [None, buffer])


def _numpy_column(column: pyarrow.ChunkedArray) -> Floats:
    return np.concatenate([np.from_dlpack(chunk) for chunk in column.chunks])


def _blocks(stream: io.BufferedReader) -> Iterator[str]:
    """Runs of whole lines, each ending in a line feed. It never waits for more than one line."""
    decoder = io.IncrementalNewlineDecoder(
        codecs.getincrementaldecoder("utf-8-sig")("replace"), True
    )
    pending = ""
    while data := stream.read1(BLOCK_BYTES):
        if b"\0" in data:
            raise BadInput(
                "it is not UTF-8 text (is it UTF-16, or a workbook?); save it as CSV UTF-8"
            )
        whole, end, rest = decoder.decode(data).rpartition("\n")
        if end:
            yield pending + whole + end
        pending = rest if end else pending + rest
        if len(pending) > MAX_LINE_CHARACTERS:
            raise BadInput(f"it has a line of over {MAX_LINE_CHARACTERS:,} characters")
    if last := pending + decoder.decode(b"", final=True):
        yield last.removesuffix("\n") + "\n"


def _start(blocks: Iterator[str]) -> tuple[Layout, str] | None:
    """The layout, and the text read so far from the first row of data on."""
    above: list[Line] = []
    for block in blocks:
        lines = io.StringIO(block)
        for text in lines:
            line = Line(len(above) + 1, text.removesuffix("\n"))
            if delimiter := data_delimiter(line):
                layout = find_layout(above, line, delimiter)
                damaged = "".join(each.text + "\n" for each in above[layout.first_row - 1 :])
                return layout, damaged + text + lines.read()
            above.append(line)
            if len(above) > MAX_TITLE_LINES:
                raise _no_numbers(above)
    if not all(line.skipped for line in above):
        raise _no_numbers(above)
    return None


def _no_numbers(lines: Sequence[Line]) -> BadInput:
    written = [line for line in lines if not line.skipped] or lines
    line = written[min(1, len(written) - 1)]
    return BadInput(
        f"found no row of numbers up to row {len(lines)} (row {line.number} is "
        f"{shown(line.text)}); write plain numbers between commas, semicolons, tabs or spaces"
    )


class _Body:
    """Reads the rows under the header, block after block."""

    def __init__(self, layout: Layout, pick: Pick | None) -> None:
        self.layout, header = layout, layout.header
        self.picked = list(pick(header) if pick else range(header.count))
        if header.names and "" in header.names and len(set(self.picked)) == header.count:
            raise BadInput(
                f"column {header.names.index('') + 1} has no name in the header; "
                "name it, or remove it if it only numbers the rows"
            )
        self.names = tuple(header.names[i] for i in self.picked) if header.names else None
        self.next_line = layout.first_row
        self.mark = ""  # the decimal mark, once one was seen

    def read(self, block: str) -> Iterator[Table]:
        first, count = self.next_line, block.count("\n")
        self.next_line += count
        rows = self._regular(block)
        if rows is not None and len(rows) == count and np.isfinite(rows).all():
            self.mark = self.mark or ("." if "." in block else "")
            yield Table(self.names, rows, np.arange(first, self.next_line))
        else:
            texts = enumerate(block.split("\n"), first)
            yield from self._irregular([Line(number, text) for number, text in texts])

    def _regular(self, block: str) -> Floats | None:
        delimiter, margin = self.layout.delimiter, self.layout.margin
        if margin or "#" in block:
            return None
        if delimiter == SPACES and (
            "  " in block or "\t" in block or " \n" in block or block[0] == " "
        ):
            block = "\n".join(map(" ".join, map(str.split, block.split("\n"))))
        data = block.encode()
        columns = [str(index) for index in range(self.layout.header.count)]
        wanted = [columns[index] for index in self.picked]
        try:
            table = csv.read_csv(
                pyarrow.BufferReader(data),
                csv.ReadOptions(column_names=columns, use_threads=False, block_size=len(data) + 1),
                csv.ParseOptions(delimiter=delimiter),
                csv.ConvertOptions(
                    column_types=dict.fromkeys(wanted, pyarrow.float64()),
                    include_columns=list(dict.fromkeys(wanted)),
                    null_values=[],
                    decimal_point=self.mark or ".",
                ),
            )
        except pyarrow.ArrowInvalid:
            return None
        return np.array([_numpy_column(table[name]) for name in wanted]).T if len(table) else None

    def _irregular(self, lines: list[Line]) -> Iterator[Table]:
        written = [
            (line.number, line.cells(self.layout.delimiter)) for line in lines if not line.skipped
        ]
        self.mark = self.mark or self._decimal_mark([cells for _, cells in written])
        rows, fault = [], None
        try:
            for number, cells in written:
                rows.append(self._row(number, cells))
        except BadInput as error:
            fault = error
        if rows:
            numbers = [number for number, _ in written[: len(rows)]]
            yield Table(self.names, np.array(rows), np.array(numbers))
        if fault:
            raise fault

    def _decimal_mark(self, rows: list[list[str]]) -> str:
        """The first mark that cannot be a separator of thousands."""
        places = [self.layout.margin + index for index in self.picked]
        for cell in (cells[at] for cells in rows for at in places if at < len(cells)):
            if NUMBER.fullmatch(cell):
                if "." in cell:
                    return "."
                if "," in cell and (
                    self.layout.delimiter == ";" or not _MAY_BE_THOUSANDS.fullmatch(cell)
                ):
                    return ","
        return ""

    def _row(self, number: int, cells: list[str]) -> list[float]:
        header, margin, first = self.layout.header, self.layout.margin, self.layout.first_row
        if any(cells[:margin]):
            raise BadInput(f"row {first}, column 1 is empty, though row {number} has a value there")
        cells = cells[margin:]
        if len(cells) > header.count:
            raise BadInput(
                f"row {number} has {len(cells)} cells, but row {first} has {header.count} (its "
                f"column {header.count + 1} is empty); give every row the same columns"
            )
        cells += [""] * (header.count - len(cells))
        for index in self.picked:
            if fault := self._fault(cells[index]):
                raise BadInput(f"row {number}, {header.describe(index)} {fault}")
        return [_value(cells[index]) for index in self.picked]

    def _fault(self, cell: str) -> str:
        if not cell:
            return "is empty; fill it in, or remove the row"
        if not NUMBER.fullmatch(cell):
            return f"is {shown(cell)}, not a plain number; write it as in -1234.5 or 1.5e-3"
        if "," in cell and not self.mark:
            return f"is {shown(cell)}, whose comma may mark decimals or thousands; write it without"
        if {",": ".", ".": ","}.get(self.mark, "?") in cell:
            return (
                f"is {shown(cell)}, but other cells have {self.mark!r} as their decimal mark; "
                "use one mark, and nothing between thousands"
            )
        return "" if math.isfinite(_value(cell)) else f"is {shown(cell)}, too large for a float"


def _value(cell: str) -> float:
    return float(cell.replace(",", ".").replace("−", "-"))
