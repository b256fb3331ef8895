"""`fit`: a one-hidden-layer network for a table of data."""

import math

import numpy as np

from relucli.api.columns import Column, Columns, find_columns
from relucli.api.estimate import box_around, in_dtype, require_moderate_data, run_network
from relucli.api.result import Result, store
from relucli.arrays import Floats
from relucli.compiler.draft import Built
from relucli.core.claim.claim import Claim
from relucli.core.claim.parse import input_names, tolerance
from relucli.errors import BadInput
from relucli.formats.files import Place, writes
from relucli.formats.tables.read import TableSource, read_table, table_name
from relucli.formats.tables.types import Header, identifier
from relucli.learning.fit import MOST_INPUTS, MOST_NEURONS, fit_network
from relucli.learning.rows import rms
from relucli.learning.shallow import outputs_of
from relucli.options import DTYPES, Number, require_choice, require_count

FEWEST_ROWS = 5  # with fewer, a fifth cannot be held back


@writes("onnx")
def fit(
    data: TableSource,
    *,
    target: Column | None = None,
    inputs: Columns = None,
    max_norm: Number | None = None,
    max_neurons: int = 128,
    validation: float = 0.2,
    dtype: str = "auto",
    seed: int = 0,
    output: Place | None = None,
) -> Result:
    """Least squares under a bound on the F1 norm. The arguments are those of `relucli fit`.

    >>> rows = "".join(f"{x},{abs(x - 3)}\\n" for x in range(10))
    >>> fit(rows.encode(), max_norm=100).report["training_error"] < 1e-6
    True
    """
    limit = None if max_norm is None else float(tolerance(max_norm, "--max-norm"))
    _check_options(limit, max_neurons, validation, dtype, seed)
    rows, targets, columns = _read(data, target, inputs)
    if validation and len(targets) < FEWEST_ROWS:
        raise BadInput(
            f"{table_name(data)} has {len(targets)} row(s), and validation needs {FEWEST_ROWS}; "
            "add rows, or give --max-norm with --validation 0"
        )
    domain = box_around(rows, _names(columns, rows.shape[1]))

    fitted = fit_network(rows, targets, limit, max_neurons, validation, seed)
    error = rms(outputs_of(fitted.network, rows)[:, 0] - targets)
    network = in_dtype(fitted.network, dtype, rows, error)
    error = rms(run_network(network, rows)[:, 0] - targets)
    facts = {
        "target": columns[-1] if columns else f"column {target}" if target else "the last column",
        "rows": len(targets),
        "training_error": error,
        "validation_error": fitted.validation_error,
        "validation_rows": fitted.validation_rows,
        "fitted_norm": fitted.norm,
        "max_norm": fitted.max_norm,
        "max_norm_chosen_by": "validation" if limit is None else "--max-norm",
        "radius": fitted.radius,
        "rademacher_bound": 4 * fitted.radius * fitted.max_norm / math.sqrt(len(targets)),
        "duality_gap": max(0.0, (error**2 - fitted.least_error**2) / 2),
        "gap_is_certificate": fitted.certified,
        "seed": seed,
    }
    if (constant := np.flatnonzero(np.ptp(rows, axis=0) == 0)).size:
        facts["constant_inputs"] = [domain.names[index] for index in constant]
    return store(Built(network, Claim(domain, method="fit", estimated=True), facts=facts), output)


def _check_options(
    limit: float | None, max_neurons: int, validation: float, dtype: str, seed: int
) -> None:
    require_choice("--dtype", dtype, DTYPES)
    require_count("--seed", seed, 0)
    require_count("--max-neurons", max_neurons, 1)
    if max_neurons > MOST_NEURONS:
        raise BadInput(f"--max-neurons is at most {MOST_NEURONS:,}, not {max_neurons:,}")
    if not (isinstance(validation, int | float) and 0 <= validation < 1):
        raise BadInput(f"--validation is a share of the rows, such as 0.2, not {validation!r}")
    if limit is None and not validation:
        raise BadInput("--validation 0 leaves nothing to choose the norm by; give --max-norm too")


def _read(
    data: TableSource, target: Column | None, inputs: Columns
) -> tuple[Floats, Floats, tuple[str, ...] | None]:
    """The input columns, the target column, and their headings with the target's last."""

    def pick(header: Header) -> list[int]:
        last = header.count - 1 if target is None else header.find(target, "--target")
        others = [index for index in range(header.count) if index != last]
        if inputs is not None:
            others = list(dict.fromkeys(find_columns(header, inputs, "--inputs")))
        if last in others:
            raise BadInput(f"{header.describe(last)} is the target, so leave it out of --inputs")
        if not 1 <= len(others) <= MOST_INPUTS:
            raise BadInput(
                f"it has {header.count:,} column(s), and `fit` needs from 1 to {MOST_INPUTS:,} "
                "inputs and a target"
            )
        return [*others, last]

    table = read_table(data, pick)
    require_moderate_data(table.rows)
    return table.rows[:, :-1], table.rows[:, -1], table.names


def _names(columns: tuple[str, ...] | None, count: int) -> tuple[str, ...]:
    names = tuple(map(identifier, (columns or ())[:count]))
    return names if len(set(names) - {""}) == count else input_names(count)
