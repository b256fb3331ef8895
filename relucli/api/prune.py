"""`prune`: a smaller one-hidden-layer network that stays close to a given one."""

import numpy as np

from relucli.api.columns import Columns, input_columns
from relucli.api.describe import Report
from relucli.api.estimate import (
    box_around,
    read_shallow,
    require_within,
    run_network,
    worst_rms,
)
from relucli.api.result import Result, store
from relucli.arrays import Floats
from relucli.compiler.draft import Built
from relucli.core.claim.claim import Claim, Model
from relucli.core.claim.domain import Domain
from relucli.core.claim.parse import (
    DomainLike,
    Number,
    inputs_of,
    model_domain,
    tolerance,
)
from relucli.core.network import Layer, Network
from relucli.errors import BadInput
from relucli.formats.files import Place, Source, is_standard, name_of, writes
from relucli.formats.tables.read import read_table
from relucli.formats.tables.types import Header
from relucli.learning.points import FEWEST_ROWS, Points
from relucli.learning.prune import MOST_KEPT, prune_network
from relucli.learning.rows import rms
from relucli.learning.sampling import MOST_DRAWS, sample_network
from relucli.learning.shallow import outputs_of
from relucli.options import DTYPES, require_choice, require_count

METHODS = ("auto", "sample")
USUAL_NEURONS = 64  # sets the number of training points when only --eps is known


@writes("onnx")
def prune(
    model: Source,
    *,
    neurons: int | None = None,
    eps: Number | None = None,
    domain: DomainLike = None,
    data: Source | None = None,
    x: Columns = None,
    method: str = "auto",
    dtype: str = "auto",
    seed: int = 0,
    output: Place | None = None,
) -> Result:
    """Shrink a model to `neurons`, or to an RMS error `eps`. See `relucli prune --help`.

    The error is measured at points that played no part, and is not proved.
    """
    _check_options(neurons, eps, method, dtype, seed)
    limit = None if eps is None else tolerance(eps)
    if domain is not None and data is not None:
        raise BadInput("--domain and --data both say where the model is used; give one")
    if x and data is None:
        raise BadInput("--x picks columns of --data; give that too")
    if is_standard(model) and is_standard(data):
        raise BadInput("the model and --data cannot both be standard input; name a file for one")
    source = read_shallow(model, "prune")
    layers = tuple(Layer(layer.weight, layer.bias) for layer in source.network.layers)
    original = Network(layers)
    dtype = source.network.dtype if dtype == "auto" else dtype

    rng = np.random.default_rng(seed)
    box, points, facts = _points(source, domain, data, x, neurons or USUAL_NEURONS, rng)
    if not np.abs(truth := outputs_of(original, points.test)).max() < np.finfo(dtype).max:
        raise BadInput(f"the model overflows {dtype} on these inputs; check --domain or --data")

    def test_error(network: Network) -> float:
        return worst_rms(run_network(network, points.test) - truth)

    if method == "sample" and original.hidden:
        sample = sample_network(original, points, neurons, limit, rng)
        small = sample.network
        facts |= {"expected_error": sample.expected_error, "draws": sample.draws}
    else:
        small = prune_network(original, points, neurons, limit, dtype, test_error)
    small = small.astype(dtype)

    misses = run_network(small, points.test) - truth
    if limit is not None:
        require_within(worst_rms(misses), limit, small)
        facts["eps"] = float(limit)
    facts |= {"norm": "l2", "observed_error": worst_rms(misses)}
    if small.outputs > 1:
        facts["output_errors"] = [rms(column) for column in misses.T]
    facts |= {
        "largest_error": float(np.abs(misses).max()),
        "test_points": len(misses),
        "original_neurons": original.neurons,
        "seed": seed,
    }
    claim = Claim(box, method="sample" if method == "sample" else "prune", estimated=True)
    return store(Built(small, claim, facts=facts), output)


def _check_options(
    neurons: int | None, eps: Number | None, method: str, dtype: str, seed: int
) -> None:
    require_choice("--method", method, METHODS)
    require_choice("--dtype", dtype, DTYPES)
    require_count("--seed", seed, 0)
    if (neurons is None) == (eps is None):
        raise BadInput(
            "give either --neurons M, the size to keep, or --eps E, the RMS error allowed"
        )
    if neurons is not None:
        require_count("--neurons", neurons, 1)
        if neurons > (most := MOST_DRAWS if method == "sample" else MOST_KEPT):
            raise BadInput(f"--neurons is at most {most:,} with --method {method}")


def _points(
    model: Model,
    domain: DomainLike,
    data: Source | None,
    x: Columns,
    neurons: int,
    rng: np.random.Generator,
) -> tuple[Domain, Points, Report]:
    """Where the model is used: at the rows of `data`, in `domain`, or in the domain it stores."""
    if data is not None:
        rows, columns = _read_inputs(data, x, model)
        around = box_around(rows, inputs_of(model.claim, model.network.inputs))
        return around, Points.among(rows, neurons, rng), {"columns": columns}
    if not (box := model_domain(model.claim, model.network.inputs, domain)):
        raise BadInput(
            "the model does not say where it is used; give --domain, as in --domain -1:1, or "
            "--data with rows of inputs"
        )
    return box, Points.in_box(box, neurons, rng), {}


def _read_inputs(data: Source, x: Columns, model: Model) -> tuple[Floats, list[str]]:
    """The input columns as `eval` finds them, except that a column for each output may follow."""
    count = model.network.inputs

    def pick(header: Header) -> list[int]:
        try:
            return input_columns(header, count, model.claim, x)
        except BadInput:
            if x or header.count != count + model.network.outputs:
                raise
        inputs = Header(count, header.names_at(range(count)), header.title)
        return input_columns(inputs, count, model.claim)

    table = read_table(data, pick)
    if len(table.rows) < FEWEST_ROWS:
        raise BadInput(
            f"{name_of(data)} has {len(table.rows)} row(s), and pruning needs at least "
            f"{FEWEST_ROWS} to hold some back; add rows, or give --domain instead"
        )
    return table.rows, list(table.names or map(str, range(1, count + 1)))
