"""The functions of the Riesz basis in a ball of frequencies: their list and their Gram matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.fourier.lattice import half_ball
from relucli.compiler.fourier.riesz import RieszSum, Spectrum
from relucli.core.expression.fourier import MAX_FREQUENCY
from relucli.errors import BadInput
from relucli.options import require_choice


@dataclass(frozen=True)
class BasisFunction:
    """C(k·x) or S(k·x). The constant 1 is C with k = 0."""

    kind: str
    k: tuple[int, ...]

    def __post_init__(self) -> None:
        require_choice("--kind", self.kind, ("C", "S"))
        if not len(self.k) or not all(
            isinstance(entry, Integral) and abs(entry) <= MAX_FREQUENCY for entry in self.k
        ):
            raise BadInput(
                f"--k must be whole numbers of size at most {MAX_FREQUENCY}, such as 3,-1,2"
            )
        object.__setattr__(self, "k", tuple(map(int, self.k)))

    @property
    def sine(self) -> bool:
        return self.kind == "S"

    @property
    def as_sum(self) -> RieszSum:
        return RieszSum([self.k], [not self.sine], [self.sine])

    def __call__(self, *columns: Any) -> Floats:
        return self.as_sum(*columns)


def riesz_basis(radius: float, inputs: int) -> list[BasisFunction]:
    """The N(R, d) basis functions with ‖k‖₂ <= R: the constant, then C and S for each k, by length.

    >>> [(each.kind, each.k) for each in riesz_basis(1, 2)]
    [('C', (0, 0)), ('C', (0, 1)), ('S', (0, 1)), ('C', (1, 0)), ('S', (1, 0))]
    """
    k = half_ball(radius, inputs).tolist()
    waves = [BasisFunction(kind, row) for row in k for kind in "CS"]
    return [BasisFunction("C", (0,) * inputs), *waves]


def riesz_gram(functions: Sequence[BasisFunction]) -> Floats:
    """The matrix of inner products over [0,1]ᵈ. Without the constant its spectrum is in [2/9, 1/2].

    ⟨C_k, C_l⟩ = 1/(3p²q²) if k = p·e and l = q·e with p and q odd and coprime, and 0 otherwise.
    For S it is χ(p)χ(q) times that.

    >>> (27 * riesz_gram([BasisFunction("S", (k,)) for k in (1, 2, 3)])).round(9).tolist()
    [[9.0, 0.0, -1.0], [0.0, 9.0, 0.0], [-1.0, 0.0, 9.0]]
    """
    if len({len(each.k) for each in functions}) > 1:
        raise BadInput("the basis functions must all have the same number of inputs")
    spectra = [Spectrum(g.k, g.c, g.s) for g in (each.as_sum for each in functions)]
    constants = [spectrum.constant for spectrum in spectra]
    gram = np.outer(constants, constants)
    chains: dict[tuple[bytes, bool], list[tuple[int, int, int]]] = {}
    for row, spectrum in enumerate(spectra):
        for (chain, part), sign in spectrum.values.items():
            name = spectrum.bases[chain].tobytes(), spectrum.sines[chain]
            chains.setdefault(name, []).append((row, part, int(sign)))
    for members in chains.values():
        rows, parts, signs = np.array(members).T
        p = parts / np.gcd.outer(parts, parts)
        gram[np.ix_(rows, rows)] = np.outer(signs, signs) / (3 * (p * p.T) ** 2)
    return gram
