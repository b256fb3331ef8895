"""`eval`: run a file in onnxruntime on rows of inputs."""

import os
from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from relucli.api.columns import identifier, input_columns
from relucli.api.subject import input_names_of, output_names_of
from relucli.arrays import Floats
from relucli.core.claim.domain import Domain
from relucli.errors import BadInput
from relucli.formats.files import STANDARD, Place, Source, name_of, require_writable, writing
from relucli.formats.onnx.read import ModelFile, read_file
from relucli.formats.table import Table, format_header, format_rows, stream_table
from relucli.progress import announce


def eval(model: Source, rows: ArrayLike | Source, *, extrapolate: bool = False) -> Floats:
    """Outputs [N, outputs] for an array [N, inputs], or for a table in a file.

    For a model of one input a flat list will do. A row outside the file's domain raises BadInput,
    unless `extrapolate` is set.
    """
    file = read_file(model)
    parts = _results(file, rows, extrapolate)
    return np.concatenate([np.empty((0, file.graph.outputs)), *parts])


def eval_stream(
    model: Source,
    rows: Source = STANDARD,
    *,
    extrapolate: bool = False,
    header: bool = False,
    output: Place = STANDARD,
) -> None:
    """Write a line of outputs for each row of a table, as the rows arrive, in constant memory."""
    if model == rows == STANDARD:
        raise BadInput("the model and the rows cannot both come from standard input; name a file")
    require_writable(output, binary=False)
    file = read_file(model)
    with writing(output, binary=False) as stream:
        if header:
            stream.write(format_header([identifier(name) for name in output_names_of(file)]))
        count = 0
        for outputs in _results(file, rows, extrapolate):
            stream.write(format_rows(outputs))
            stream.flush()
            count += len(outputs)
            if stream.seekable():  # else the rows may share a terminal with the progress line
                announce(f"{count:,} rows")


def _results(file: ModelFile, rows: ArrayLike | Source, extrapolate: bool) -> Iterator[Floats]:
    """Outputs in parts. Those of the rows before a refused one are delivered."""
    claim = None if extrapolate else file.claim
    domain = claim.domain if claim and not claim.clamp else None
    if isinstance(rows, str | bytes | os.PathLike):
        names = input_names_of(file)
        place, tables = f"{name_of(rows)}: ", stream_table(rows, partial(input_columns, names))
    else:
        place, tables = "", iter([_array(rows, file.graph.inputs)])
    for table in tables:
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
        raise BadInput(f"{place}row {table.lines[index]}: {reason}")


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


def _array(rows: object, inputs: int) -> Table:
    try:
        numbers = np.asarray(rows, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise BadInput(f"the rows are not an array of numbers: {error}") from None
    if numbers.ndim < 2 and (inputs == 1 or numbers.size in (0, inputs)):
        numbers = numbers.reshape(-1, inputs)
    if numbers.shape[1:] != (inputs,):
        raise BadInput(f"the rows have shape {list(numbers.shape)}; the model takes [N, {inputs}]")
    if len(faulty := np.argwhere(~np.isfinite(numbers))):
        raise BadInput(f"row {faulty[0, 0] + 1}, column {faulty[0, 1] + 1} is not a finite number")
    return Table(None, numbers, np.arange(1, len(numbers) + 1))
