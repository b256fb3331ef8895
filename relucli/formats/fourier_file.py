"""Coefficient files: a table with the columns k1..kd, cos and sin."""

import re

import numpy as np

from relucli.core.expression.fourier import MAX_FREQUENCY, FourierSum
from relucli.errors import BadInput, about
from relucli.formats.files import Source, name_of
from relucli.formats.tables.read import read_table
from relucli.formats.tables.types import Header

MAX_TERMS = 200_000
MAX_INPUTS = 1000
_COLUMNS = "the header must name the columns k1, ..., kd, cos and sin"
_FREQUENCY = re.compile(r"k[_ ]?([0-9]{0,9})", re.IGNORECASE)


def read_fourier(source: Source) -> FourierSum:
    """Σ cos·cos(2πk·x) + sin·sin(2πk·x) over the rows, with the coefficients rounded to float64.

    >>> read_fourier(b"k1,cos,sin\\n2,1,0\\n-2,0.5,3\\n").arrays
    {'k': array([[2]]), 'cos': array([1.5]), 'sin': array([-3.])}
    """
    table = read_table(source, _pick)
    k, (cos, sin) = table.rows[:, :-2], table.rows[:, -2:].T
    with about(name_of(source)):
        if len(k) > MAX_TERMS:
            raise BadInput(f"it has over {MAX_TERMS:,} rows; leave out the smallest terms")
        for row, column in np.argwhere((k != np.rint(k)) | (np.abs(k) > MAX_FREQUENCY))[:1]:
            raise BadInput(
                f"row {table.lines[row]}, k{column + 1} is {k[row, column]:.15g}; a frequency must "
                f"be a whole number of size at most {MAX_FREQUENCY}"
            )
        return FourierSum(k, cos, sin)


def _pick(header: Header) -> list[int]:
    """The columns k1..kd, cos, sin, which may stand in any order and among others."""
    if header.names is None:
        raise BadInput(f"it has no header; {_COLUMNS}")
    axes: dict[int, int] = {}
    for column, name in enumerate(header.names):
        if match := _FREQUENCY.fullmatch(name):
            if axes.setdefault(int(match[1] or 1), column) != column:
                raise BadInput(f"{header.describe(column)} repeats a frequency column; {_COLUMNS}")
        elif name[:1] in ("k", "K"):  # left unread, it could hide a frequency
            raise BadInput(f"{header.describe(column)} looks like a frequency column; {_COLUMNS}")
    if len(axes) > MAX_INPUTS:
        raise BadInput(f"it has {len(axes):,} frequency columns; the limit is {MAX_INPUTS:,}")
    wanted = {f"k{axis}": axes.get(axis) for axis in range(1, max(len(axes), 1) + 1)}
    wanted |= {name: header.index(name) for name in ("cos", "sin")}
    if missing := [name for name, column in wanted.items() if column is None]:
        raise BadInput(f"it has no column {missing[0]}; {_COLUMNS}")
    return [column for column in wanted.values() if column is not None]
