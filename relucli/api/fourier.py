"""The targets of `build fourier`, `build sobolev` and `build riesz`, and the Riesz basis."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from relucli.api.targets import read_expressions
from relucli.compiler.fourier.lattice import lattice_count
from relucli.compiler.fourier.riesz import RieszSum, fourier_to_riesz, riesz_to_fourier
from relucli.compiler.fourier.riesz_basis import BasisFunction, riesz_basis, riesz_gram
from relucli.compiler.fourier.riesz_theorem import require_smoothness
from relucli.compiler.fourier.truncation import (
    Truncation,
    from_decay,
    from_function,
    from_sum,
    model_function,
)
from relucli.compiler.request import Periodic, Sobolev
from relucli.compiler.target import Target
from relucli.core.claim.domain import Domain
from relucli.core.claim.parse import input_names, make_domain
from relucli.core.expression.fourier import FourierSum
from relucli.core.expression.node import call, const, linear, var
from relucli.errors import BadInput, about
from relucli.formats.files import Source
from relucli.formats.fourier_file import MAX_INPUTS, read_fourier
from relucli.kernel import UNIT
from relucli.options import ClaimOptions, Options

__all__ = [
    "BasisFunction",
    "FourierSum",
    "RieszSum",
    "fourier_to_riesz",
    "lattice_count",
    "read_fourier",
    "riesz_basis",
    "riesz_gram",
    "riesz_to_fourier",
]


def read_fourier_target(
    source: Source | FourierSum | None = None,
    expr: str = "",
    radius: float | None = None,
    inputs: Sequence[str] = (),
) -> Target:
    if source is None and radius is None:
        target = replace(read_expressions([expr], inputs), default_range="0:1")
        return replace(target, kind=Periodic(), claim_options=ClaimOptions(norm="l2"))
    series, cube = _given_series(source, expr, radius, inputs)
    return _sum_target(series.f, cube, Periodic({} if radius is None else series.facts()))


def read_sobolev_target(
    source: Source | FourierSum | None = None,
    s: float | None = None,
    d: int | None = None,
    radius: float | None = None,
    seed: int | None = None,
    expr: str | None = None,
    decay: str | None = None,
    inputs: Sequence[str] = (),
) -> Target:
    """A truncated Fourier series: that of the model function, unless another is given."""
    if s is None:
        raise BadInput("`build sobolev` needs the smoothness, as in --s 0.75 --d 2")
    require_smoothness(s)
    if d is not None and d > MAX_INPUTS:
        raise BadInput(f"--d can be at most {MAX_INPUTS}, not {d}")
    if decay is not None and (source is not None or expr is not None):
        raise BadInput("a file, --expr and --decay each give the function; keep one")
    is_given = source is not None or expr is not None
    if is_given:
        series, cube = _given_series(source, expr or "", radius, inputs, s)
        if d not in (None, len(cube.names)):
            raise BadInput(f"--d is {d}, but the function has {len(cube.names)} input(s); omit it")
    elif decay is None:
        cube, series = _cube(d or 1), model_function(s, d or 1, radius, seed or 0)
    else:
        with about("--decay"):
            (formula,) = read_expressions([decay], ["k"]).expressions
        cube, series = _cube(d or 1), from_decay(formula, d or 1, radius, seed)
    target = _sum_target(series.f, cube, Sobolev(series.facts(), has_random_signs=not is_given))
    return replace(target, options=Options(s=s))


def _given_series(
    source: Source | FourierSum | None,
    expr: str,
    radius: float | None,
    inputs: Sequence[str],
    s: float | None = None,
) -> tuple[Truncation, Domain]:
    """From a file, or else from an expression."""
    if source is not None:
        f = source if isinstance(source, FourierSum) else read_fourier(source)
        return from_sum(f, radius, s), _cube(f.inputs)
    target = read_expressions([expr], inputs)
    cube = make_domain([*(f"{name}=0:1" for name in inputs), "0:1"], target.variables)
    return from_function(target.expressions[0], cube, radius), cube


def _sum_target(f: FourierSum, cube: Domain, kind: Periodic) -> Target:
    return Target(
        (f.node(cube.names),),
        domain=cube,
        has_values_outside=False,
        kind=kind,
        claim_options=ClaimOptions(norm="l2"),
    )


def read_riesz_target(kind: str = "C", k: str | int | Sequence[int] | None = None) -> Target:
    """C(t) = 1 − 2·triangle(t) or S(t) = C(t + ¾), at t = k·x."""
    if k is None:
        raise BadInput("`build riesz` needs a frequency vector, as in --k 3,-1,2")
    if isinstance(k, str):
        try:
            k = [int(entry) for entry in k.replace("−", "-").split(",")]
        except ValueError:
            raise BadInput(f"--k must be whole numbers, such as 3,-1,2, not {k!r}") from None
    function = BasisFunction(kind, tuple(k) if hasattr(k, "__iter__") else (k,))
    cube = _cube(len(function.k))
    t = linear(zip(function.k, map(var, cube.names), strict=True), Fraction(3, 4) * function.sine)
    wave = 1 - 2 * call("triangle", t) if any(function.k) else const(not function.sine)
    return Target((wave,), domain=cube, options=Options(method="riesz"))


def _cube(inputs: int) -> Domain:
    return Domain(input_names(inputs), (UNIT,) * inputs)
