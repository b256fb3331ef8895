"""A function as a signed measure μ on neurons, and the networks that are drawn from it.

Draw m neurons φ from |μ|/‖μ‖, each with output weight ±‖μ‖/m. Their sum is f on average, and in
L² for any law of the inputs (Maurey's argument; Barron 1993)

    E error² = (‖μ‖·∫‖φ‖²d|μ| − ‖f‖²)/m <= 4R²‖μ‖²/m.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relucli.arrays import Floats, Ints
from relucli.core.claim.domain import Domain
from relucli.core.expression.fourier import FourierSum
from relucli.core.expression.node import Expr, var
from relucli.core.expression.text import to_text
from relucli.core.network import Layer, Network
from relucli.errors import BadInput
from relucli.learning.interpolation import cells_for, interpolate_expression, ray_spline
from relucli.learning.ridge_sum import Summand, split_summands
from relucli.learning.rows import batches, rms
from relucli.learning.shallow import shallow_network
from relucli.learning.spline import LinearSpline
from relucli.progress import announce

MOST_ATOMS = 2**23
STRATA = 2048  # neurons at even quantiles of |μ|, which stand for it in the expected error
REACH_SHARE = 1 - 2.0**-40  # keeps a ridge's range within the domain in spite of rounding


@dataclass(frozen=True)
class Measure:
    """f(x) = offset + Σ_i weight[:, i]·σ(sign[i]·r + shift[i]) with r = ridges(x)[ridge[i]].

    Atom i is drawn with probability probability[i].
    """

    ridges: Layer
    ridge: Ints
    sign: Floats
    shift: Floats
    weight: Floats  # a row for each output
    offset: Floats
    probability: Floats

    @classmethod
    def of_splines(cls, ridges: Layer, splines: Sequence[LinearSpline]) -> Measure:
        """Σ splines[k](ridges(x)[k]), drawn in proportion to |μ|."""
        sign, shift, weight = map(np.concatenate, zip(*(s.atoms for s in splines), strict=True))
        ridge = np.repeat(np.arange(len(splines)), [len(s.knots) + 2 for s in splines])
        return cls(ridges, ridge, sign, shift, weight[None], np.zeros(1), _shares(np.abs(weight)))

    @classmethod
    def of_network(cls, network: Network, rows: Floats) -> Measure:
        """A network's own neurons, drawn in proportion to |a|·‖φ‖, which is the best such law."""
        hidden, output = network.layers
        probability = _shares(
            np.linalg.norm(output.weight, axis=0) * np.sqrt(_mean_squares(hidden, rows))
        )
        each = np.arange(hidden.size)
        return cls(
            hidden, each, np.ones(len(each)), 0.0 * each, output.weight, output.bias, probability
        )

    @property
    def mass(self) -> float:
        return float(np.abs(self.weight).sum())

    def draw(self, count: int, rng: np.random.Generator) -> Network:
        """The mean of `count` independent draws. A neuron drawn twice is stored once."""
        if not self.probability.any():
            return self._network(np.arange(0), np.zeros(0))
        times = rng.multinomial(count, self.probability)
        atoms = np.flatnonzero(times * self.probability)
        return self._network(atoms, times[atoms] / count)

    def _network(self, atoms: Ints, shares: Floats) -> Network:
        return shallow_network(self._hidden(atoms), self._output(atoms, shares))

    def _hidden(self, atoms: Ints) -> Layer:
        ridge, sign = self.ridge[atoms], self.sign[atoms]
        bias = sign * self.ridges.bias[ridge] + self.shift[atoms]
        return Layer(sign[:, None] * self.ridges.weight[ridge], bias)

    def _output(self, atoms: Ints, shares: Floats) -> Layer:
        return Layer(self.weight[:, atoms] * (shares / self.probability[atoms]), self.offset)

    def single_error(self, rows: Floats, values: Floats) -> float:
        """The RMS error of one draw, for the worst output; m draws have 1/√m of it.

        `values` are f at the rows, which stand for the law of the inputs.
        """
        atoms = np.flatnonzero(self.probability)
        shares = self.probability[atoms]
        if len(atoms) > STRATA:
            atoms = atoms[np.searchsorted(np.cumsum(shares), (np.arange(STRATA) + 0.5) / STRATA)]
            shares = np.full(STRATA, 1 / STRATA)
        hidden, outer = self._hidden(atoms), self._output(atoms, np.ones(len(atoms))).weight
        size = rms(outer) or 1.0
        mean = (((values - self.offset) / size) ** 2).mean(axis=0)
        variance = (outer / size) ** 2 @ (shares * _mean_squares(hidden, rows)) - mean
        return size * float(np.sqrt(max(variance.max(), 0)))


def _mean_squares(hidden: Layer, rows: Floats) -> Floats:
    """‖φ‖² of each neuron."""
    parts = batches(len(rows), hidden.size)
    sums = ((np.maximum(hidden(rows[part]), 0) ** 2).sum(axis=0) for part in parts)
    return sum(sums, np.zeros(hidden.size)) / len(rows)


def _shares(sizes: Floats) -> Floats:
    return sizes / (sizes.sum() or 1)


def target_measure(f: Expr, domain: Domain) -> Measure:
    """The explicit measure of a Fourier sum or a sum of ridges.

    Each ridge is measured from the middle of the domain, in units in which it runs from −1 to 1.
    So R = 1, and nothing depends on the inputs' units.
    """
    lo, hi = domain.inner
    centre, half = (lo + hi) / 2, (hi - lo) / 2
    if isinstance(f.value, FourierSum) and f.args == tuple(map(var, domain.names)) and f.value.rays:
        directions = np.array([ray.direction for ray in f.value.rays], dtype=float)
        reach = np.abs(directions) @ half
        splines = _ray_splines(f.value, directions @ centre, reach)
    else:
        summands = split_summands(f, domain.names)
        directions = np.array([summand.basis[0] for summand in summands])
        reach = REACH_SHARE * np.abs(directions) @ half
        splines = [
            _summand_spline(summand, centre, r) for summand, r in zip(summands, reach, strict=True)
        ]
    weight = directions / reach[:, None]
    return Measure.of_splines(Layer(weight, -weight @ centre), splines)


def _ray_splines(f: FourierSum, starts: Floats, reach: Floats) -> list[LinearSpline]:
    cells = [cells_for(ray, r) for ray, r in zip(f.rays, reach, strict=True)]
    if sum(cells) > MOST_ATOMS:
        raise BadInput(
            f"--method sample would need {sum(cells):,} candidate neurons for these frequencies, "
            f"and the limit is {MOST_ATOMS:,}; use --method auto"
        )
    means = np.eye(1, len(cells))[0] * f.mean
    return list(map(ray_spline, f.rays, means, starts, reach, cells))


def _summand_spline(summand: Summand, centre: Floats, reach: float) -> LinearSpline:
    text = to_text(summand.expr, 60)
    if len(summand.basis) > 1:
        raise BadInput(
            f"--method sample needs a sum of ridges g(w·x), but {text} varies in "
            f"{len(summand.basis)} directions; use --method auto"
        )
    announce(f"tracing {text}")
    with summand.naming_in_errors():
        interpolation = interpolate_expression(summand.along(centre, reach * summand.basis), 1.0)
    if not interpolation.has_converged:
        raise BadInput(
            f"--method sample needs a finite F1 norm, but that of {text} grows with every "
            "refinement, as it does at an infinite slope; use --method auto"
        )
    return interpolation.spline
