"""The targets of `build fourier` and `build riesz`, and the Riesz basis for Python."""

from collections.abc import Sequence
from fractions import Fraction

from relucli.compiler.fourier.riesz import RieszSum, fourier_to_riesz, riesz_to_fourier
from relucli.compiler.fourier.riesz_basis import (
    BasisFunction,
    lattice_count,
    riesz_basis,
    riesz_gram,
)
from relucli.core.claim.domain import Domain
from relucli.core.claim.parse import input_names
from relucli.core.expression.fourier import FourierSum
from relucli.core.expression.node import Expr, call, const, linear, var
from relucli.errors import BadInput
from relucli.formats.files import Source
from relucli.formats.fourier_file import read_fourier
from relucli.kernel import UNIT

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


def fourier_targets(source: Source | FourierSum) -> tuple[list[Expr], Domain]:
    f = source if isinstance(source, FourierSum) else read_fourier(source)
    domain = _cube(f.inputs)
    return [f.node(domain.names)], domain


def riesz_targets(kind: str, k: str | int | Sequence[int]) -> tuple[list[Expr], Domain]:
    """C(t) = 1 − 2·triangle(t) or S(t) = C(t + ¾), at t = k·x."""
    if isinstance(k, str):
        try:
            k = [int(entry) for entry in k.replace("−", "-").split(",")]
        except ValueError:
            raise BadInput(f"--k must be whole numbers, such as 3,-1,2, not {k!r}") from None
    function = BasisFunction(kind, tuple(k) if hasattr(k, "__iter__") else (k,))
    domain = _cube(len(function.k))
    if not any(function.k):
        return [const(not function.sine)], domain
    t = linear(zip(function.k, map(var, domain.names), strict=True), Fraction(3, 4) * function.sine)
    return [1 - 2 * call("triangle", t)], domain


def _cube(inputs: int) -> Domain:
    return Domain(input_names(inputs), (UNIT,) * inputs)
