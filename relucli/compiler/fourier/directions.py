"""A Fourier sum by directions: each is folded, and then fitted by a one-input network.

Different directions are orthogonal, so squared L² errors add up; uniform errors simply add. Each
part gets a menu of fits, one of which is to drop it, and a knapsack spends the tolerance.
"""

import math
from bisect import bisect_left
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property, partial

import numpy as np

from relucli.arrays import Ints
from relucli.compiler.blocks.budget import Menus, Wiring, cheapest
from relucli.compiler.curve.goal import Goal
from relucli.compiler.curve.search import Candidate, search, shallow_pieces
from relucli.compiler.fourier.parts import Part, split_parts
from relucli.compiler.fourier.program import Program, half_periods
from relucli.compiler.fourier.series import left_of, negligible, power_of, sizes
from relucli.compiler.layout.triangle import Radices, cheapest_radices
from relucli.compiler.size import Objective
from relucli.core.claim.domain import Domain
from relucli.core.claim.hints import T
from relucli.core.expression.fourier import FourierSum
from relucli.core.expression.node import Expr, apply
from relucli.core.expression.polyline import Polyline
from relucli.errors import Shortfall
from relucli.guess.break_points import break_points
from relucli.kernel import UNIT_ROUNDOFF
from relucli.options import Options
from relucli.progress import announce

TRIMMED = 1 / 8  # of the tolerance: the weakest terms go first, as they hide periods and symmetries
RUNGS = (2.0, 1.2, 0.7)  # the errors on a menu, in equal shares of the tolerance
COSINE_RUNGS = tuple(2 ** (j / 4) for j in range(8, -8, -1))  # all cosines share their fits
POLISHED = 3  # the largest parts get a full search, with whatever tolerance is left
OCTAVE = 2**20  # steps in which the price of error is sought
PRICES = range(-8 * OCTAVE, 64 * OCTAVE)
MOST_DIRECTIONS = 20_000
RIPPLES = 16  # how many times too high an estimate of the pieces may be
EASY_PIECES = 10_000
MOST_SAMPLES = 2**16
HAIRLINE = 2.0**-46

# For each shape: the goal of its latest full search, and the method that is worth trying again.
Goals = dict[tuple[bytes, Fraction | None], tuple[Goal, str]]


@dataclass(frozen=True, eq=False)
class Fit:
    """A network on [0, 1]."""

    candidate: Candidate

    @cached_property
    def polyline(self) -> Polyline:
        network = self.candidate.network
        inner = break_points(network.hidden, 0, 1)
        apart = (np.diff(inner, prepend=-1) > HAIRLINE) & (inner < 1 - HAIRLINE)
        x = np.r_[inner[apart], 1]
        return Polyline(x, network(x[:, None])[:, 0])


@dataclass(frozen=True)
class Choice:
    """scale·fit stands for a part. Without a fit the part is dropped."""

    neurons: int
    error: float
    fit: Fit | None = None
    scale: float = 0.0


class Fitter:
    """Fits parts in one dtype. `goals` outlive it, as the search keeps its work with a goal."""

    def __init__(self, norm: str, options: Options, dtype: str, alone: bool, goals: Goals) -> None:
        self.norm, self.options, self.dtype, self.alone = norm, options, dtype, alone
        self._goals = goals
        may_be_flat = options.max_width is None and options.method not in ("conic", "cascade")
        # One layer, which leaves none for folds.
        self.flat = options.max_depth == 1 or (options.minimize == "depth" and may_be_flat)
        self._cosines: dict[tuple[float, bool, int | None], Fit] = {}

    def size(self, part: Part) -> float:
        return float(np.linalg.norm(sizes(part.shape.amplitudes, self.norm), power_of(self.norm)))

    def radices(self, part: Part) -> Radices:
        if part.phase is None or self.flat:
            return ()
        stages = self.options.max_depth and self.options.max_depth // 2
        return cheapest_radices(half_periods(part.k, part.phase), stages)

    def menu(self, part: Part, share: float) -> list[Choice]:
        size = self.size(part)
        errors = [rung * share for rung in RUNGS]
        if part.is_cosine:
            nearest = size * 2 ** (round(4 * math.log2(share / size)) / 4)
            errors = [rung * nearest for rung in COSINE_RUNGS]
        choices = [Choice(0, size)]
        with suppress(Shortfall):  # if one rung is out of reach, so are the lower ones
            for error in (error for error in errors if error < size):
                choices.append(self.choice(part, error, quick=True))
        return choices

    def choice(self, part: Part, error: float, quick: bool) -> Choice:
        scale = float(part.shape.cos[0] if part.is_cosine else part.shape.amplitudes.max())
        radices = self.radices(part)
        limit = 1 if self.flat else self.options.max_depth
        depth = limit and max(1, limit - len(radices))
        key = float(f"{error / abs(scale):.9g}"), quick, depth
        fit = self._cosines.get(key) if part.is_cosine else None
        if fit is None:
            fit = self._search(part, scale, *key)
            if part.is_cosine:
                self._cosines[key] = fit
        found = fit.candidate
        own = sum(layer.size for layer in found.tapped.hidden)
        neurons = sum(radices) + (own if found.network.depth or not radices else 0)
        if self.flat and part.phase is not None:
            neurons *= half_periods(part.k, part.phase)
        return Choice(neurons, abs(scale) * found.error, fit, scale)

    def _search(self, part: Part, scale: float, eps: float, quick: bool, depth: int | None) -> Fit:
        samples = np.linspace(0, 1, min(MOST_SAMPLES, 2 * int(part.shape.k.max()) + 1))
        goal = Goal(lambda u: part(u) / scale, 0.0, 1.0, eps, samples=samples, norm=self.norm)
        key = part.shape.digest, part.phase
        latest, method = self._goals.get(key, (goal, self.options.method))
        goal = latest if latest.eps == eps else goal
        options = replace(self.options, method=method, max_depth=depth)
        if options.max_width and not self.alone:  # the inputs and the sum travel beside a block
            options = replace(options, max_width=max(2, options.max_width - len(part.k) - 1))
        find = partial(search, goal, dtype=self.dtype, quick=quick, block=not self.alone)
        best = find(options)[0]
        # In L² a polyline can ignore ripples, and so take far fewer pieces than the search expects.
        may_ripple = self.norm == "l2" and method == "auto" and not part.is_cosine
        if may_ripple and shallow_pieces(goal) < RIPPLES * best.network.neurons:
            with suppress(Shortfall):
                polyline = find(replace(options, method="shallow"))[0]
                measure = Objective.from_options(options).of
                if measure(polyline.size()) < measure(best.size()):
                    best, method = polyline, "shallow"
        if not quick:
            self._goals[key] = goal, method
        return Fit(best)


@dataclass(frozen=True)
class Directions:
    f: FourierSum
    domain: Domain
    norm: str
    options: Options
    goals: Goals = field(default_factory=dict)

    def program(self, eps: float, dtype: str) -> Program:
        parts, left = _trimmed_parts(self.f, eps, self.norm)
        fitter = Fitter(self.norm, self.options, dtype, len(parts) == 1, self.goals)
        program = Program(self.domain, Fraction(self.f.mean))
        try:
            choices = _choices(parts, left, fitter)
        except Shortfall:
            raise self._shortfall(parts, eps, dtype) from None
        for part, choice in zip(parts, choices, strict=True):
            if fit := choice.fit:
                program.terms.append((choice.scale, _value(program, part, fit, fitter)))
                if self.norm == "l2":  # a part has mean 0, and the errors' means would add up
                    mean = float(np.trapezoid(fit.polyline.y, fit.polyline.x))
                    program.constant -= Fraction(choice.scale * mean)
        return program

    def _shortfall(self, parts: list[Part], eps: float, dtype: str) -> Shortfall:
        """Points to a tolerance that is clear of rounding and of many pieces."""
        size, slope, bend = abs(self.f.mean), 0.0, 0.0
        for part in parts:
            amplitudes, speeds = part.shape.amplitudes, 2 * np.pi * part.shape.k[:, 0]
            size += amplitudes.sum()
            slope += amplitudes @ speeds * np.abs(part.k).sum()
            bend += float(amplitudes @ speeds**2)
        rounding = 256 * UNIT_ROUNDOFF[dtype] * (size + slope)
        excess = max(rounding, bend / (4 * EASY_PIECES) ** 2) / eps
        return Shortfall(f"the directions cannot be fitted in {dtype}", excess=excess)


def _trimmed_parts(f: FourierSum, eps: float, norm: str) -> tuple[list[Part], float]:
    """The parts without the weakest terms, and the tolerance that is left."""
    errors = sizes(f.amplitudes, norm) * f.k.any(axis=1)
    # Along a single direction the fit deals with weak terms at no cost.
    weak = negligible(errors, eps * (TRIMMED if len(f.rays) > 1 else 1e-3), norm)
    spent = float(np.linalg.norm(np.r_[errors[weak], 0], power_of(norm)))
    strong = f.only(~weak)
    if len(strong.rays) > MOST_DIRECTIONS:
        rest = np.linalg.norm(np.sort(errors)[:-MOST_DIRECTIONS], power_of(norm))
        raise Shortfall(
            f"over {MOST_DIRECTIONS:,} directions matter at this tolerance",
            excess=rest / TRIMMED / eps,
        )
    return split_parts(strong), left_of(eps, spent, norm)


def _choices(parts: list[Part], eps: float, fitter: Fitter) -> list[Choice]:
    power = power_of(fitter.norm)
    whole = np.array([fitter.size(part) for part in parts])
    if np.sum(whole**power) <= eps**power:
        return [Choice(0, size) for size in whole]
    if len(parts) == 1:
        return [fitter.choice(parts[0], eps, quick=False)]
    # With the weak parts dropped and the others on the lowest rung, the tolerance is met.
    weak = negligible(whole, eps / 4, fitter.norm)
    share = eps / np.sum(~weak) ** (1 / power)
    menus = []
    for index, part in enumerate(parts):
        announce(f"fitting direction {index + 1} of {len(parts)}")
        menus.append([Choice(0, whole[index])] if weak[index] else fitter.menu(part, share))
    choices = _knapsack(menus, eps, power)
    for index in sorted(range(len(parts)), key=lambda i: -choices[i].neurons)[:POLISHED]:
        if choices[index].fit:
            others = math.fsum(c.error**power for i, c in enumerate(choices) if i != index)
            room = left_of(eps, others ** (1 / power), fitter.norm)
            with suppress(Shortfall):
                polished = fitter.choice(parts[index], room, quick=False)
                choices[index] = min(choices[index], polished, key=lambda c: (c.neurons, c.error))
    return choices


def _knapsack(menus: list[list[Choice]], eps: float, power: int) -> list[Choice]:
    """One choice from each menu: few neurons in all, and Σ error^power <= eps^power."""
    neurons, cost = np.full((2, len(menus), max(map(len, menus))), np.inf)
    for row, menu in enumerate(menus):
        neurons[row, : len(menu)] = [choice.neurons for choice in menu]
        cost[row, : len(menu)] = [(choice.error / eps) ** power for choice in menu]
    rows = np.arange(len(menus))

    uneven = cost * np.linspace(1, 1.05, len(menus))[:, None]  # so that equal parts switch in turn

    def picked(price: int) -> Ints:
        return np.argmin(neurons + 2 ** (price / OCTAVE) * uneven, axis=1)

    # Start at the lowest price of error, in neurons, at which the tolerance is met.
    price = bisect_left(PRICES, True, key=lambda each: cost[rows, picked(each)].sum() <= 1)
    if price == len(PRICES):
        raise Shortfall("no choice of fits meets the tolerance")
    offered = np.isfinite(cost)
    first = np.cumsum(offered.sum(axis=1)) - offered.sum(axis=1)
    flat = Menus(np.nonzero(offered)[0], neurons[offered], cost[offered], np.zeros(offered.sum()))
    summed = Wiring((), np.ones((1, len(menus))))
    best = cheapest(summed, flat, first + picked(PRICES[price]), np.ones(1))
    return [menu[column] for menu, column in zip(menus, best - first, strict=True)]


def _value(program: Program, part: Part, fit: Fit, fitter: Fitter) -> Expr:
    """Add the steps that compute the fit at the part's coordinate."""
    polyline = fit.polyline
    if part.phase is None:
        return program.step(apply(polyline, T), program.ridge(part.k), fit.candidate.tapped)
    if fitter.flat:
        return program.repeat(part.k, part.phase, polyline)
    u = program.fold(part.k, part.phase, fitter.radices(part))
    if fit.candidate.network.depth:
        return program.step(apply(polyline, T), u, fit.candidate.tapped)
    return u * float(polyline.y[-1] - polyline.y[0]) + float(polyline.y[0])
