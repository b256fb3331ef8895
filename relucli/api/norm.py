"""`norm`: the F1 norm of a target, and the number of neurons that it implies."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from decimal import ROUND_FLOOR, ROUND_HALF_EVEN, Context
from typing import Any

import numpy as np

from relucli.api.describe import TARGET_CHARACTERS, Report
from relucli.api.kinds import kind_parameters
from relucli.api.targets import read_target
from relucli.core.claim.domain import Domain
from relucli.core.claim.parse import (
    DomainLike,
    Number,
    model_domain,
    natural_order,
    tolerance,
)
from relucli.core.expression.fourier import FourierSum
from relucli.core.expression.text import to_text
from relucli.errors import BadInput, Undecided
from relucli.formats.files import STANDARD, Source, is_source, name_of
from relucli.learning.norms import (
    LOWER,
    Figure,
    expression_figures,
    fourier_figures,
    network_figures,
)
from relucli.options import BUILD_SETTINGS, given_keywords

DEFAULT_RMS_ERROR = "0.01"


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
    error = float(tolerance(DEFAULT_RMS_ERROR if eps is None else eps))
    if radius is not None and domain is not None:
        raise BadInput("--radius and --domain both set the ball; give one")
    given = given_keywords(parameters, kind_parameters())
    s = None if s is None else BUILD_SETTINGS["s"].read("--s", s)
    if len(target) == 1 and _is_model(target[0]):
        if given or s is not None:
            raise BadInput(f"--{min(given, default='s')} does not go with a model")
        text, ball_radius, figures = _of_model(target[0], radius, domain)
    else:
        text, ball_radius, figures = _of_function(target, given, radius, domain, s)
    described = {figure.name: _describe_figure(figure, ball_radius, error) for figure in figures}
    report = {"status": "estimated", "target": text, "radius": ball_radius, "eps": error}
    return (
        report | {name: each["value"] for name, each in described.items()} | {"figures": described}
    )


def _is_model(word: Source) -> bool:
    if isinstance(word, str | os.PathLike):
        return word == STANDARD or os.fspath(word).lower().endswith(".onnx")
    return is_source(word)


def _of_model(
    source: Source, radius: Number | None, domain: DomainLike
) -> tuple[str, float, list[Figure]]:
    from relucli.api.estimate import read_shallow

    model = read_shallow(source, "norm")
    ball_radius = _radius(radius, model_domain(model.claim, model.network.inputs, domain))
    return name_of(source), ball_radius, network_figures(model.network, ball_radius)


def _of_function(
    words: Sequence[Any],
    given: dict[str, Any],
    radius: Number | None,
    domain: DomainLike,
    s: float | None,
) -> tuple[str, float, list[Figure]]:
    if len(words) == 1 and str(words[0]).lower().endswith((".csv", ".tsv")):
        words = ["fourier", *words]
    if s is not None and words and words[0] == "sobolev":  # there --s chooses the function
        given, s = given | {"s": s}, None
    target = replace(read_target(words, given, domain), has_values_outside=True)
    f, *others = target.expressions
    if others:
        raise BadInput("`norm` takes a target with one output; ask for each in turn")
    names = natural_order(f.variables) or ["x"]
    has_box = domain is not None or target.domain
    ball_radius = _radius(radius, target.domain_for(domain) if has_box else None)
    if isinstance(f.value, FourierSum):
        figures = fourier_figures(f.value, ball_radius, s)
    elif s is not None:
        raise BadInput("--s goes with a Fourier file: relucli norm fourier FILE --s S")
    else:
        with _advice_on_radius():
            figures = expression_figures(f, names, ball_radius)
    return to_text(f, TARGET_CHARACTERS), ball_radius, figures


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


def _describe_figure(figure: Figure, radius: float, eps: float) -> Report:
    """With the m = 4R²‖f‖²/ε² neurons that suffice, for any law of the inputs on the ball."""
    digits = 1 - math.floor(math.log10(figure.accuracy or 1e-2))
    rounding = ROUND_FLOOR if figure.kind == LOWER else ROUND_HALF_EVEN
    value = float(Context(digits, rounding).create_decimal(figure.value))
    ratio = 2 * radius * value / eps
    known = figure.kind != LOWER and ratio < 1e150
    neurons = math.ceil(round(ratio**2, 6)) if known else None
    return {"value": value, "kind": figure.kind, "accuracy": figure.accuracy, "neurons": neurons}
