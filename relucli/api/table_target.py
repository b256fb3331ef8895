"""A table of samples as a target: its rows, joined by straight lines."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np

from relucli.api.columns import Column, Columns, find_columns
from relucli.compiler.target import Target
from relucli.core.claim.domain import Domain
from relucli.core.claim.parse import make_interval, output_names
from relucli.core.expression.node import apply, const, var
from relucli.core.expression.polyline import Polyline
from relucli.errors import BadInput, about
from relucli.formats.tables.read import TableSource, read_table, table_name
from relucli.formats.tables.types import Header, Pick, Table, identifier


def read_table_target(source: TableSource, x: Column | None = None, y: Columns = ()) -> Target:
    """A polyline for each output column, on the range of the input column.

    >>> target = read_table_target(b"Temp (C),volts\\n20,1.5\\n0,1\\n")
    >>> target.names, target.domain.names, target.domain.outer.tolist()
    (('volts',), ('Temp_C',), [[0.0], [20.0]])
    """
    return _read(source, partial(_pick, x, y))


def read_table_for_model(
    source: TableSource, input: str, outputs: Sequence[str], x: Column | None, y: Columns
) -> Target:
    """The same, but by default with the columns that are named as a model's input and outputs.

    Any model without names is called y(x), so those names do not decide which column is the input.
    """
    has_names = (input, *outputs) != ("x", *output_names(len(outputs), ["x"]))

    def pick(header: Header) -> list[int]:
        taken = find_columns(header, y, "--y")
        if x is not None or not has_names:
            taken.append(_pick(x, y, header)[0])
        found = {name: header.index(name) for name in (input, *outputs)}
        named = {name: column for name, column in found.items() if column not in (None, *taken)}
        named_x = input if x is None and has_names and input in named else x
        columns = _pick(named_x, outputs if not y and set(outputs) <= set(named) else y, header)
        for name, column in zip(outputs, columns[1:], strict=False):
            if not y and named.get(name, column) != column:
                raise BadInput(
                    f"the header names only some of the model's outputs, and has {name} in "
                    "another place; pick the columns with --x and --y"
                )
        return columns

    return _read(source, pick)


def _read(source: TableSource, pick: Pick) -> Target:
    table = read_table(source, pick)
    with about(table_name(source)):
        inputs, *columns = _distinct_rows(table).T
        variable, *names = _names(table)
        ends = const(float(inputs[0])), const(float(inputs[-1]))
        domain = Domain((variable,), (make_interval(ends, "the input column's range"),))
        curves = tuple(apply(Polyline(inputs, column), var(variable)) for column in columns)
    return Target(curves, tuple(names), domain=domain, has_values_outside=False)


def _pick(x: Column | None, y: Columns, header: Header) -> list[int]:
    """The input's column, then the outputs'. The input is the column named x, or else the first."""
    if header.count < 2:
        raise BadInput("it has one column; a table needs an input and at least one output")
    outputs = list(dict.fromkeys(find_columns(header, y, "--y")))
    free = [index for index in range(header.count) if index not in outputs]
    if x is not None:
        column = header.find(x, "--x")
    else:
        named = _column_named_x(header)
        column = named if named is not None and named in free else [*free, 0][0]
    if column in outputs:
        raise BadInput(f"{header.describe(column)} is the input, so leave it out of --y")
    if header.names and not header.names[column] and x is None:
        raise BadInput("the first column has no name in the header; pick the input with --x")
    return [column, *(outputs or (index for index in free if index != column))]


def _column_named_x(header: Header) -> int | None:
    """With a unit, x is the input only beside y: in "t (s), x (m)" it is an output."""
    plain = [name.casefold() for name in header.names or ()]
    has_y = any(re.match(r"y\b", name) for name in plain)
    return header.index("x") if "x" in plain or has_y else None


def _distinct_rows(table: Table) -> np.ndarray:
    """The rows in order of the input, without exact repeats."""
    order = np.argsort(table.rows[:, 0], kind="stable")
    rows, lines = table.rows[order] + 0.0, table.lines[order]  # adding 0 turns −0 into 0
    repeats = np.flatnonzero(rows[1:, 0] == rows[:-1, 0])
    if len(clashes := np.argwhere(rows[repeats] != rows[repeats + 1])):
        at, column = repeats[clashes[0, 0]], clashes[0, 1]
        one, other = rows[at : at + 2, column].tolist()
        raise BadInput(
            f"rows {lines[at]} and {lines[at + 1]} give the input {float(rows[at, 0])!r} "
            f"two values, {one!r} and {other!r}; keep one, or use `relucli fit` for noisy data"
        )
    if len(rows) - len(repeats) < 2:
        raise BadInput("a table needs at least two rows with different inputs")
    return np.delete(rows, repeats + 1, axis=0)


def _names(table: Table) -> list[str]:
    """Identifiers for the columns: "Temp (°C)" becomes Temp_C."""
    count = table.rows.shape[1]
    plain = ["x", *output_names(count - 1, ["x"])]
    names = [
        identifier(own) or default for own, default in zip(table.names or plain, plain, strict=True)
    ]
    return names if len(set(names)) == count else plain
