"""`norm`: the F1 norm of a target, and the number of neurons that it implies."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import ROUND_FLOOR, ROUND_HALF_EVEN, Context
from typing import Any

import numpy as np

from relucli.api.describe import TARGET_CHARACTERS, Report
from relucli.api.targets import read_target
from relucli.core.claim.domain import Domain
from relucli.core.claim.parse import (
    DomainLike,
    Number,
    domain_for_inputs,
    inputs_of,
    make_domain,
    natural_order,
    tolerance,
)
from relucli.core.expression.fourier import FourierSum
from relucli.core.expression.node import Expr
from relucli.core.expression.text import to_text
from relucli.errors import BadInput, Undecided
from relucli.formats.files import STANDARD, Source, name_of
from relucli.learning.norms import (
    LOWER,
    Figure,
    expression_figures,
    fourier_figures,
    network_figures,
)

DEFAULT_EPS = "0.01"


def norm(
    *target: Source,
    radius: Number | None = None,
    eps: Number | None = None,
    domain: DomainLike = None,
    s: float | None = None,
    **parameters: Any,
) -> Report:
    """Figures for the F1 norm on the ball ‖x‖ <= radius. The arguments are those of `relucli norm`.

    The target is one as for `build`, with its `parameters`, or a one-hidden-layer model.

    >>> norm("x^2", radius=3)["f1_norm"]
    12.0
    """
    error = float(tolerance(DEFAULT_EPS if eps is None else eps))
    if radius is not None and domain is not None:
        raise BadInput("--radius and --domain both set the ball; give one")
    given = {key: value for key, value in parameters.items() if value not in (None, ())}
    if len(target) == 1 and _is_model(target[0]):
        if given or s is not None:
            raise BadInput(f"--{min(given, default='s')} does not go with a model")
        text, reach, figures = _of_model(target[0], radius, domain)
    else:
        given |= {} if domain is None else {"domain": domain}
        text, reach, figures = _of_function(target, given, radius, s)
    described = {figure.name: _described(figure, reach, error) for figure in figures}
    report = {"status": "estimated", "target": text, "radius": reach, "eps": error}
    return (
        report | {name: each["value"] for name, each in described.items()} | {"figures": described}
    )


def _is_model(word: Source) -> bool:
    if isinstance(word, str | os.PathLike):
        return word == STANDARD or os.fspath(word).lower().endswith(".onnx")
    return not isinstance(word, Expr)


def _of_model(
    source: Source, radius: Number | None, domain: DomainLike
) -> tuple[str, float, list[Figure]]:
    from relucli.api.estimate import read_shallow

    model = read_shallow(source, "norm")
    box = model.claim.domain if model.claim else None
    if domain is not None:
        box = domain_for_inputs(domain, inputs_of(model))
    reach = _radius(radius, box)
    return name_of(source), reach, network_figures(model.network, reach)


def _of_function(
    words: Sequence[Any], given: dict[str, Any], radius: Number | None, s: float | None
) -> tuple[str, float, list[Figure]]:
    if len(words) == 1 and str(words[0]).lower().endswith((".csv", ".tsv")):
        words = ["fourier", *words]
    request = read_target(words, given)
    targets = request["targets"]
    f, *others = targets.values() if isinstance(targets, dict) else targets
    if others:
        raise BadInput("`norm` takes a target with one output; ask for each in turn")
    names = natural_order(f.variables) or ["x"]
    reach = _radius(radius, make_domain(request["domain"], names) if "domain" in request else None)
    if isinstance(f.value, FourierSum):
        figures = fourier_figures(f.value, reach, s)
    elif s is not None:
        raise BadInput("--s goes with a Fourier file: relucli norm fourier FILE --s S")
    else:
        with _advice_on_radius():
            figures = expression_figures(f, names, reach)
    return to_text(f, TARGET_CHARACTERS), reach, figures


@contextmanager
def _advice_on_radius() -> Iterator[None]:
    """Complaints about a target advise on --domain and --eps, which here do not help."""
    try:
        yield
    except (BadInput, Undecided) as error:
        cause, _, advice = str(error).rpartition("; ")
        if "--domain" in advice:
            advice = "the ball is about 0, so try a smaller --radius, or shift the variable"
            raise type(error)(f"{cause}; {advice}") from None
        raise


def _radius(given: Number | None, box: Domain | None) -> float:
    """As given; else that of the smallest ball about 0 that holds the box; else 1."""
    if given is not None:
        try:
            return float(tolerance(given, "--radius"))
        except BadInput as error:
            raise BadInput(str(error).replace("--radius 1e-3", "--radius 1")) from None
    return float(np.linalg.norm(np.abs(box.nearest).max(axis=0))) if box else 1.0


def _described(figure: Figure, radius: float, eps: float) -> Report:
    """With the m = 4R²‖f‖²/ε² neurons that suffice, for any law of the inputs on the ball."""
    digits = 1 - math.floor(math.log10(figure.accuracy or 1e-2))
    rounding = ROUND_FLOOR if figure.kind == LOWER else ROUND_HALF_EVEN
    value = float(Context(digits, rounding).create_decimal(figure.value))
    ratio = 2 * radius * value / eps
    known = figure.kind != LOWER and ratio < 1e150
    neurons = math.ceil(round(ratio**2, 6)) if known else None
    return {"value": value, "kind": figure.kind, "accuracy": figure.accuracy, "neurons": neurons}
