"""What the verbs share whose results are measured and not proved."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from relucli.arrays import Floats
from relucli.core.claim.claim import Model
from relucli.core.claim.domain import Domain
from relucli.core.claim.parse import LARGEST, SMALLEST
from relucli.core.expression.interval import Interval
from relucli.core.network import Network
from relucli.errors import BadInput, Unmet
from relucli.formats.files import Source, name_of
from relucli.formats.onnx.read import read_model
from relucli.formats.onnx.runtime import run
from relucli.formats.onnx.write import serialize
from relucli.learning.rows import rms
from relucli.learning.shallow import outputs_of

HARMLESS = 0.05  # rounding of this share of an RMS error adds about 0.1% to it
MARGIN = 0.1  # of a column's range, on each side; of its size, if it is constant
ROUNDING_ROWS = 2048


def read_shallow(source: Source, verb: str) -> Model:
    """A ReLU model of any origin with at most one hidden layer."""
    model = read_model(source)
    if model.network.depth > 1:
        raise BadInput(
            f"{name_of(source)} has {model.network.depth} hidden layers, and `{verb}` takes one; "
            "`relucli build --method shallow` and `relucli fit` make such networks"
        )
    return model


def run_network(network: Network, rows: Floats) -> Floats:
    """The outputs as onnxruntime computes them, in the network's dtype."""
    return run(serialize(Model(network)), rows)


def worst_rms(misses: Floats) -> float:
    """The RMS of the column in which it is largest."""
    return max(map(rms, misses.T))


@np.errstate(all="ignore")
def in_dtype(network: Network, dtype: str, rows: Floats, error: float) -> Network:
    """For "auto", float32 if its rounding at the rows is harmless beside an RMS `error`."""
    if dtype == "float64":
        return network.astype(dtype)
    narrow, rows = network.astype("float32"), rows[:: 1 + len(rows) // ROUNDING_ROWS]
    rounding = worst_rms(run_network(narrow, rows) - outputs_of(network, rows))
    if dtype == "auto":
        return narrow if rounding <= HARMLESS * error else network
    if not np.isfinite(rounding):
        raise BadInput("these numbers overflow in float32; use --dtype float64")
    return narrow


def require_within(error: float, eps: Fraction, network: Network) -> None:
    if not error <= eps:
        wider = " or use --dtype float64" * (network.dtype == "float32")
        raise Unmet(
            f"{network.neurons:,} neurons leave an RMS error of {error:.3g} in {network.dtype}; "
            f"try --eps {2 * error:.1g}{wider}"
        )


def require_moderate_data(rows: Floats) -> None:
    if not np.abs(rows).max() <= LARGEST / 2:
        raise BadInput(f"the data have numbers beyond {LARGEST / 2:g}; rescale them")


def box_around(rows: Floats, names: Sequence[str]) -> Domain:
    """A domain that holds the rows, with a margin for fresh rows from the same source."""
    require_moderate_data(rows)
    lo, hi = rows.min(axis=0), rows.max(axis=0)
    margin = MARGIN * np.where(hi - lo < SMALLEST, np.maximum(np.abs(lo), 1), hi - lo)
    spans = map(Interval.between, (lo - margin).tolist(), (hi + margin).tolist())
    return Domain(tuple(names), tuple(spans))
