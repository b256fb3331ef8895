"""`eval`: run a file in onnxruntime on rows of inputs."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from relucli.api.columns import Columns, input_columns
from relucli.api.subject import output_names_of
from relucli.arrays import Floats
from relucli.core.claim.domain import Domain
from relucli.errors import BadInput
from relucli.formats.files import STANDARD, Place, Source, is_source, is_standard, writes, writing
from relucli.formats.onnx.read import ModelFile, read_file
from relucli.formats.tables.read import (
    TableSource,
    format_header,
    format_rows,
    stream_table,
    table_name,
)
from relucli.formats.tables.types import identifier
from relucli.options import require_flag
from relucli.progress import announce


def eval(
    model: Source, rows: TableSource, *, x: Columns = None, extrapolate: bool = False
) -> Floats:
    """Outputs [N, outputs] for an array [N, inputs], or for a table in a file.

    For a model of one input a flat list will do. A row outside the file's domain raises BadInput,
    unless `extrapolate` is set. `x` picks the inputs' columns, by name or by number from 1.
    """
    require_flag("--extrapolate", extrapolate)
    return outputs_of_file(read_file(model), rows, x, extrapolate)


def outputs_of_file(file: ModelFile, rows: TableSource, x: Columns, extrapolate: bool) -> Floats:
    parts = _results(file, rows, x, extrapolate)
    return np.concatenate([np.empty((0, file.graph.outputs)), *parts])


@writes("csv", "tsv")
def eval_stream(
    model: Source,
    rows: TableSource = STANDARD,
    *,
    x: Columns = None,
    extrapolate: bool = False,
    header: bool = False,
    output: Place = STANDARD,
) -> None:
    """Write a line of outputs for each row of a table, as the rows arrive, in constant memory."""
    if is_standard(model) and is_standard(rows):
        raise BadInput("the model and the rows cannot both come from standard input; name a file")
    require_flag("--extrapolate", extrapolate)
    require_flag("--header", header)
    file = read_file(model)
    with writing(output, binary=False) as stream:
        if header:
            stream.write(format_header([identifier(name) for name in output_names_of(file)]))
        count = 0
        for outputs in _results(file, rows, x, extrapolate):
            stream.write(format_rows(outputs))
            stream.flush()
            count += len(outputs)
            if stream.seekable():  # else the rows may share a terminal with the progress line
                announce(f"{count:,} rows")


def _results(file: ModelFile, rows: TableSource, x: Columns, extrapolate: bool) -> Iterator[Floats]:
    """Outputs in parts. Those of the rows before a refused one are delivered."""
    claim = None if extrapolate else file.claim
    domain = claim.domain if claim and not claim.clamp else None
    pick = partial(input_columns, inputs=file.graph.inputs, claim=file.claim, x=x)
    for table in stream_table(rows if is_source(rows) else _as_rows(rows, file.graph.inputs), pick):
        outputs = file.run(table.rows)
        refused = ~np.isfinite(outputs).all(axis=1)
        if domain:
            refused |= _outside(table.rows, domain).any(axis=1)
        if not refused.any():
            yield outputs
            continue
        index = int(refused.argmax())
        yield outputs[:index]
        reason = _refusal(table.rows[index], domain, file.graph.dtype)
        raise BadInput(f"{table_name(rows)}: row {table.lines[index]}: {reason}")


def _outside(rows: Floats, domain: Domain) -> np.ndarray:
    lo, hi = domain.outer
    return (rows < lo) | (rows > hi)


def _refusal(row: Floats, domain: Domain | None, dtype: str) -> str:
    if domain is None or not _outside(row, domain).any():
        return f"the model has no finite output there in {dtype}"
    column = int(_outside(row, domain).argmax())
    lo, hi = domain.nearest[:, column].tolist()
    return (
        f"{domain.names[column]} = {float(row[column])!r} is outside the domain [{lo!r}, {hi!r}], "
        "where nothing is promised; add --extrapolate to run it anyway"
    )


def _as_rows(array: TableSource, inputs: int) -> TableSource:
    """A flat list is a column for a model of one input, and a row for a model of several."""
    with suppress(TypeError, ValueError):  # the table reader says what is wrong
        cells = np.asanyarray(array)
        if cells.ndim < 2 and (inputs == 1 or cells.size in (0, inputs)):
            return cells.reshape(-1, inputs)
    return array
