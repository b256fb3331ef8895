"""Tables of numbers, in and out. Every command that reads rows reads them here.

Each kind of source has one function, which shows a `Header` to the caller's `Pick` and yields the
picked columns as `Table`s. `stream_table` chooses among those functions.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from relucli import progress
from relucli.arrays import Flags, Floats
from relucli.errors import BadInput, about
from relucli.formats.files import Source, is_source, name_of, reading
from relucli.formats.tables.text import read_text
from relucli.formats.tables.types import Header, Pick, Table

MAX_CELLS = 100_000_000  # of a table that is held whole
_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])

TableSource = Source | ArrayLike


def table_name(source: TableSource) -> str:
    """What to call a table in a message."""
    return name_of(source) if is_source(source) else "the array given"


def every_column(header: Header) -> Sequence[int]:
    return range(header.count)


def stream_table(source: TableSource, pick: Pick = every_column) -> Iterator[Table]:
    """A table in parts, each as soon as it has arrived. Rows before a faulty one are delivered."""
    if is_source(source):
        with reading(source) as stream, about(table_name(source)):
            yield from read_text(stream, pick)
    else:
        with about(table_name(source)):
            yield from _read_array(source, pick)


def read_table(source: TableSource, pick: Pick = every_column) -> Table:
    """A whole table, with at least one row."""
    parts, cells = [], 0
    for part in stream_table(source, pick):
        parts.append(part)
        cells += part.rows.size
        progress.announce(f"reading row {part.lines[-1]:,}")
        if cells > MAX_CELLS:
            raise BadInput(f"{table_name(source)} has over {MAX_CELLS:,} numbers; thin it out")
    if not parts:
        raise BadInput(f"{table_name(source)} is empty: it has no rows of numbers")
    rows = np.concatenate([part.rows for part in parts])
    return Table(parts[0].names, rows, np.concatenate([part.lines for part in parts]))


def _read_array(source: object, pick: Pick) -> Iterator[Table]:
    """An array [rows, columns], or a data frame, whose column labels are its header."""
    labels = tuple(getattr(source, "columns", ()))
    names = tuple(map(str, labels)) if any(isinstance(label, str) for label in labels) else None
    try:
        cells: np.ndarray = np.ma.asarray(source)
    except (TypeError, ValueError) as error:
        raise BadInput(f"it is not an array of numbers: {error}") from None
    if cells.ndim != 2:
        raise BadInput(f"it has shape {list(cells.shape)}, not [rows, columns]")
    if cells.dtype.kind in "cmM":  # numpy would drop an imaginary part, and count a date's ticks
        raise BadInput(f"it holds {cells.dtype}, not real numbers")
    header = Header(cells.shape[1], names)
    columns = list(pick(header))
    try:
        rows = np.asarray(np.ma.filled(cells[:, columns].astype(np.float64), np.nan))
    except (TypeError, ValueError, OverflowError) as error:
        raise BadInput(f"it is not an array of numbers: {error}") from None
    for row, column in np.argwhere(~np.isfinite(rows))[:1]:
        raise BadInput(f"row {row + 1}, {header.describe(columns[column])} is not a finite number")
    if len(rows):
        yield Table(header.names_at(columns), rows, np.arange(1, len(rows) + 1))


def format_rows(rows: Floats) -> bytes:
    r"""Comma-separated lines, from which each number reads back exactly.

    >>> format_rows(np.array([[2.0, 0.1], [0.1 + 0.2, -1e-7]]))
    b'2,0.1\n0.30000000000000004,-1e-07\n'
    """
    values = np.asarray(rows, np.float64).ravel()
    formats = np.where(_has_15_digits(values), b"%.15g,", b"%.17g,").reshape(rows.shape)
    formats.view("S1")[:, -1] = b"\n"
    return formats.tobytes() % tuple(values.tolist())


@np.errstate(all="ignore")
def _has_15_digits(values: Floats) -> Flags:
    """Where 15 digits surely give the value back. Always 17 do; `repr` would take twice as long.

    A whole number up to 1e15 and a power of ten up to 1e22 are floats, so their quotient is rounded
    exactly as the decimal would be.
    """
    scale = _POWERS_OF_TEN[
        np.fmin(np.fmax(14 - np.floor(np.log10(np.abs(values))), 0), 22).astype(int)
    ]
    digits = np.rint(values * scale)
    return (digits / scale == values) & (np.abs(digits) <= 1e15)


def format_header(names: Sequence[str]) -> bytes:
    """A line of identifiers, which need no quotes."""
    return ",".join(names).encode() + b"\n"
