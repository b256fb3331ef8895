"""The targets of `build fourier` and `build riesz`, and the Riesz basis for Python."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from relucli.api.targets import read_expressions
from relucli.compiler.fourier.riesz import RieszSum, fourier_to_riesz, riesz_to_fourier
from relucli.compiler.fourier.riesz_basis import (
    BasisFunction,
    lattice_count,
    riesz_basis,
    riesz_gram,
)
from relucli.compiler.request import Periodic
from relucli.compiler.target import Target
from relucli.core.claim.domain import Domain
from relucli.core.claim.parse import input_names
from relucli.core.expression.fourier import FourierSum
from relucli.core.expression.node import call, const, linear, var
from relucli.errors import BadInput
from relucli.formats.files import Source
from relucli.formats.fourier_file import read_fourier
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
    source: Source | FourierSum | None = None, expr: str = "", inputs: Sequence[str] = ()
) -> Target:
    if source is None:
        target = replace(read_expressions([expr], inputs), default_range="0:1")
    else:
        f = source if isinstance(source, FourierSum) else read_fourier(source)
        cube = _cube(f.inputs)
        target = Target((f.node(cube.names),), domain=cube, has_values_outside=False)
    return replace(target, kind=Periodic(), claim_options=ClaimOptions(norm="l2"))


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
    return Target((wave,), domain=cube, has_values_outside=False, options=Options(method="riesz"))


def _cube(inputs: int) -> Domain:
    return Domain(input_names(inputs), (UNIT,) * inputs)
