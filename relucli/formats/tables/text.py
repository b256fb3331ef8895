"""The rows of a text table, as they arrive.

Rows are split by the csv module and checked cell by cell. As a shortcut, a block of lines with no
quotes, comments or empty rows goes to numpy whole; if numpy refuses it, it takes the usual way.
Both round correctly.
"""

import csv
import io
from collections.abc import Iterator
from itertools import chain

import numpy as np

from relucli.arrays import Floats
from relucli.errors import BadInput
from relucli.formats.tables.layout import TableLayout, find_layout
from relucli.formats.tables.lines import SPACES, LineQueue, bad_quotes, is_blank, split_row
from relucli.formats.tables.numbers import OTHER_MARK, DecimalMark, parse_number
from relucli.formats.tables.types import Pick, Table, excerpt

MARK_LOOKAHEAD = 10_000  # rows after a cell such as "1.500" that may still show the decimal mark


def read_text(stream: io.BufferedReader, pick: Pick) -> Iterator[Table]:
    lines = LineQueue(stream)
    if layout := find_layout(lines, pick):
        yield from _RowReader(lines, layout, pick).read()


class _RowReader:
    def __init__(self, lines: LineQueue, layout: TableLayout, pick: Pick) -> None:
        self.lines, self.layout, header = lines, layout, layout.header
        self.columns = list(pick(header))
        if header.names and "" in header.names and len(set(self.columns)) == header.count:
            raise BadInput(
                f"column {header.names.index('') + 1} has no name in the header; "
                "name it, or remove it if it only numbers the rows"
            )
        self.names = header.names_at(self.columns)
        self.decimal = DecimalMark(layout.delimiter)
        self.pending: list[tuple[int, list[str]]] = []  # each row's number and picked cells

    def read(self) -> Iterator[Table]:
        while ready := self.lines.wait():
            first = self.lines.number
            if (rows := self._parse_block()) is not None:
                self.lines.skip(ready)
                yield Table(self.names, rows, np.arange(first, first + ready))
                continue
            try:
                self._split_rows(until=first + ready)
            except BadInput:
                yield from self._deliver()
                raise
            yield from self._deliver()
        if self.decimal.ambiguous:
            raise self._ambiguity(*self.decimal.ambiguous)

    def _parse_block(self) -> Floats | None:
        """The lines that are ready, if each is a plain row and the decimal mark is not in doubt."""
        layout, mark, lines = self.layout, self.decimal.mark, self.lines.peek()
        text = "\n".join(lines)
        if layout.margin or self.pending or '"' in text or "#" in text or not text.strip():
            return None
        if layout.delimiter == SPACES and not text.isascii():  # numpy splits at no-break spaces
            return None
        if mark == ",":
            if layout.delimiter == "," or OTHER_MARK[mark] in text:
                return None
            lines = text.replace(",", ".").split("\n")
        picked = set(self.columns)
        fields = [(f"c{i}", "f8" if i in picked else "U1") for i in range(layout.header.count)]
        delimiter = None if layout.delimiter == SPACES else layout.delimiter
        try:
            records = np.loadtxt(lines, fields, comments=None, delimiter=delimiter, ndmin=1)
        except ValueError:
            return None
        rows = np.column_stack([records[f"c{index}"] for index in self.columns])
        if len(rows) < len(lines) or not np.isfinite(rows).all():
            return None
        return rows if self.decimal.observe_block(text, len(self.columns)) else None

    def _split_rows(self, until: int) -> None:
        """Add the rows that begin before line `until` to those pending.

        It stops early once it learns the decimal mark, so that the rest may go to numpy.
        """
        decimal = self.decimal
        while (number := self.lines.number) < until:
            if is_blank(line := next(self.lines)):
                continue
            try:
                cells = split_row(chain([line], self.lines), self.layout.delimiter)
            except csv.Error:
                raise bad_quotes(number) from None
            self.pending.append((number, picked := self._pick_cells(number, cells)))
            if decimal.mark:
                continue
            decimal.observe(number, picked)
            if (
                not decimal.mark
                and number > (decimal.first_row_with_mark or number) + MARK_LOOKAHEAD
            ):
                if decimal.ambiguous:
                    raise self._ambiguity(*decimal.ambiguous)
                decimal.mark = "."
            if decimal.mark:
                return

    def _pick_cells(self, number: int, cells: list[str]) -> list[str]:
        layout, count = self.layout, self.layout.header.count
        if any(cells[: layout.margin]) and not layout.has_row_names:
            raise BadInput(
                f"row {layout.first_row}, column 1 is empty, though row {number} has a value there"
            )
        cells = cells[layout.margin :]
        if len(cells) > count:
            other = "the table" if number == layout.first_row else f"row {layout.first_row}"
            raise BadInput(
                f"row {number} has {len(cells)} cells, but {other} has {count} (its "
                f"column {count + 1} is empty); give every row the same columns"
            )
        if len(cells) < count and layout.delimiter == SPACES:  # any of the cells may be missing
            raise BadInput(
                f"row {number} has {len(cells)} of the table's {count} cells; fill in the rest"
            )
        cells += [""] * (count - len(cells))
        return [cells[index] for index in self.columns]

    def _deliver(self) -> Iterator[Table]:
        """The pending rows, up to the first that is faulty, or ambiguous so far."""
        ambiguous = self.decimal.ambiguous
        rows, fault = [], None
        try:
            for number, cells in self.pending:
                if ambiguous and number >= ambiguous[0]:
                    break
                rows.append(self._parse_row(number, cells))
        except BadInput as error:
            fault = error
        numbers = [number for number, _ in self.pending[: len(rows)]]
        del self.pending[: len(rows)]
        if rows:
            yield Table(self.names, np.array(rows), np.array(numbers))
        if fault:
            raise fault

    def _parse_row(self, number: int, cells: list[str]) -> list[float]:
        values: list[float] = []
        try:
            for cell in cells:
                values.append(parse_number(cell, self.decimal.mark))
        except ValueError as error:
            raise BadInput(f"{self._place(number, len(values))} {error}") from None
        return values

    def _ambiguity(self, number: int, column: int, cell: str) -> BadInput:
        mark = "comma" if "," in cell else "point"
        return BadInput(
            f"{self._place(number, column)} is {excerpt(cell)}, which is ambiguous: its {mark} may "
            f"mark decimals or thousands; write {cell}0 or {cell[:-4]}{cell[-3:]}"
        )

    def _place(self, number: int, column: int) -> str:
        return f"row {number}, {self.layout.header.describe(self.columns[column])}"
