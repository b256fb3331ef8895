"""`embed`: a network as a term of the caller's own highspy or Pyomo model."""

import math
import os
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import lru_cache
from numbers import Real
from typing import Any

from relucli.api.subject import input_names_of
from relucli.api.term import prove_band, require_inside, term_of
from relucli.core.claim.domain import Domain
from relucli.core.claim.parse import name_list, tolerance
from relucli.core.expression.interval import Interval
from relucli.errors import BadInput, about
from relucli.formats.files import Source, is_path, name_of
from relucli.formats.milp.encode import encode
from relucli.formats.milp.highs import HighsModel
from relucli.formats.milp.program import Milp
from relucli.formats.milp.pyomo import PyomoModel
from relucli.formats.onnx.load import load, read_source
from relucli.formats.onnx.read import ModelFile, read_file
from relucli.options import Number, require_flag

Host = HighsModel | PyomoModel
HOSTS: dict[tuple[str, str], type[Host]] = {
    ("highspy", "Highs"): HighsModel,
    ("pyomo", "BlockData"): PyomoModel,
}
FILES_KEPT, ENCODINGS_KEPT = 64, 256


def embed(
    network: Source, model: Any, inputs: Any, band: bool = False, *, eps: Number | None = None
) -> list[Any]:
    """Add the network to `model`, on the variables `inputs`, and return its output variables.

    `model` is a `highspy.Highs`, or a Pyomo model or block. `inputs` has a variable or a number for
    each input, in order or by name; the variables need bounds within the network's domain. With
    `band`, the outputs may lie anywhere within the proved error, so that the solver's bound holds
    for the true function. `eps` is how far the solver's outputs may be from the network's.
    """
    require_flag("band", band)
    host = _host(model)
    with about(name_of(network)):
        content = load(read_source(network), network).SerializeToString()
    file = _read(content, os.fspath(network) if is_path(network) else None)
    names = input_names_of(file)
    given = _inputs(host, inputs, names)
    box = tuple((each, each) if isinstance(each, float) else host.bounds(each) for each in given)
    milp = _encode(file, box, bool(band), None if eps is None else tolerance(eps, "eps"))
    return host.add(milp, given)


def _host(model: Any) -> Host:
    """Told by the names of its classes, so that neither library is imported for the other."""
    for kind in type(model).__mro__:
        if host := HOSTS.get((kind.__module__.partition(".")[0], kind.__name__)):
            return host(model)
    raise BadInput(
        f"embed takes a highspy.Highs or a Pyomo ConcreteModel, not {type(model).__name__}; "
        "for other solvers, export an LP file"
    )


@lru_cache(FILES_KEPT)
def _read(content: bytes, path: str | None) -> ModelFile:
    """The content is the key, since a file may have changed. A path gives messages its name."""
    return read_file(path or content)


def _inputs(host: Host, inputs: Any, names: tuple[str, ...]) -> list[Any]:
    inputs = host.members(inputs)
    if isinstance(inputs, Mapping):
        if set(inputs) != set(names):
            raise BadInput(
                f"a dict of inputs must have the keys {name_list(names)}; or give a list"
            )
        inputs = [inputs[name] for name in names]
    is_one = host.is_variable(inputs) or isinstance(inputs, str) or not isinstance(inputs, Iterable)
    given = [inputs] if is_one else list(inputs)
    if len(given) != len(names):
        raise BadInput(
            f"the network has {len(names)} input(s), {name_list(names)}, but {len(given)} are given"
        )
    for name, each in zip(names, given, strict=True):
        if not (host.is_variable(each) or isinstance(each, Real)):
            raise BadInput(
                f"input {name} is neither a variable of this model nor a number; for an "
                "expression, add a variable with bounds and a constraint that equates them"
            )
    return [each if host.is_variable(each) else float(each) for each in given]


_band = lru_cache(FILES_KEPT)(prove_band)


@lru_cache(ENCODINGS_KEPT)
def _encode(
    file: ModelFile, bounds: tuple[tuple[float, float], ...], band: bool, eps: Fraction | None
) -> Milp:
    names = input_names_of(file)
    for name, (lo, hi) in zip(names, bounds, strict=True):
        if not -math.inf < lo <= hi < math.inf:
            raise BadInput(
                f"input {name} has the bounds [{lo}, {hi}]; give its variable finite ones, "
                "within the network's domain"
            )
    ends = _with_some_length(bounds, file)
    box = Domain(names, tuple(Interval.between(Fraction(lo), Fraction(hi)) for lo, hi in ends))
    require_inside(file, box, "narrow the variable's bounds, or build on a wider domain")
    file.check_on(box)
    milp = encode(term_of(file, box, eps, _band(file) if band else None), "eps=")
    for name, (lo, hi), column in zip(names, bounds, milp.columns, strict=False):
        if math.isinf(column.low):
            raise BadInput(
                f"input {name} has the bounds [{lo}, {hi}], which a solver takes for one point; "
                "measure it in a smaller unit, in the model and in the target"
            )
    return milp


def _with_some_length(
    bounds: tuple[tuple[float, float], ...], file: ModelFile
) -> list[tuple[float, float]]:
    """A domain is never a single point, so one input gets a few floats on the inner side."""
    ends = list(bounds)
    if all(lo == hi for lo, hi in ends):
        stored = file.claim.domain if file.claim else None
        index = next(k for k in range(len(ends)) if not (stored and stored.spans[k].is_point))
        value = ends[index][0]
        step = abs(value) * 2.0**-50 + 2.0**-300
        is_at_top = stored and value + step > stored.spans[index].inner[1]
        ends[index] = (value - step, value) if is_at_top else (value, value + step)
    return ends
