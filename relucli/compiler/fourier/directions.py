"""A Fourier sum by directions: each is folded, and then fitted by a one-input network.

Different directions are orthogonal, so squared L² errors add up; uniform errors simply add. Each
component is fitted at several tolerances, or dropped, and a knapsack spends the tolerance.
"""

import math
from bisect import bisect_left
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property, partial

import numpy as np

from relucli.arrays import Ints
from relucli.compiler.blocks.budget import Alternatives, ErrorGraph, cheapest
from relucli.compiler.curve.goal import Goal
from relucli.compiler.curve.search import Candidate, search, shallow_pieces
from relucli.compiler.fourier.components import Component, split_components
from relucli.compiler.fourier.program import WaveSumBuilder, half_periods
from relucli.compiler.fourier.series import left_of, negligible, power_of, sizes
from relucli.compiler.layout.folds import Radices, cheapest_radices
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
MULTIPLES = (2.0, 1.2, 0.7)  # the errors to fit at, in equal shares of the tolerance
COSINE_MULTIPLES = tuple(2 ** (j / 4) for j in range(8, -8, -1))  # all cosines share their fits
POLISHED = 3  # the largest components get a full search, with whatever tolerance is left
OCTAVE = 2**20  # the price of error, in neurons, is sought in so many steps for each doubling
PRICES = range(-8 * OCTAVE, 64 * OCTAVE)
MOST_DIRECTIONS = 20_000
RIPPLES = 16  # how many times too high an estimate of the pieces may be
EASY_PIECES = 10_000
MOST_SAMPLES = 2**16
LEAST_GAP = 2.0**-46  # between break points that are kept apart

# For each shape: the goal of its latest full search, and the method that is worth trying again.
Goals = dict[tuple[bytes, Fraction | None], tuple[Goal, str]]


@dataclass(frozen=True, eq=False)
class RidgeFit:
    """A network on [0, 1]."""

    candidate: Candidate

    @cached_property
    def polyline(self) -> Polyline:
        network = self.candidate.network
        inner = break_points(network.hidden, 0, 1)
        apart = (np.diff(inner, prepend=-1) > LEAST_GAP) & (inner < 1 - LEAST_GAP)
        x = np.r_[inner[apart], 1]
        return Polyline(x, network(x[:, None])[:, 0])


@dataclass(frozen=True)
class RidgeChoice:
    """scale·fit stands for a component. Without a fit the component is dropped."""

    neurons: int
    error: float
    fit: RidgeFit | None = None
    scale: float = 0.0


class ComponentFitter:
    """Fits components in one dtype. `goals` outlive it, since the search caches by goal."""

    def __init__(self, norm: str, options: Options, dtype: str, alone: bool, goals: Goals) -> None:
        self.norm, self.options, self.dtype, self.alone = norm, options, dtype, alone
        self._goals = goals
        may_be_flat = options.max_width is None and options.method not in ("conic", "cascade")
        # One layer, which leaves none for folds.
        self.flat = options.max_depth == 1 or (options.minimize == "depth" and may_be_flat)
        self._cosines: dict[tuple[bool, float, bool, int | None], RidgeFit] = {}

    def size(self, component: Component) -> float:
        return float(
            np.linalg.norm(sizes(component.shape.amplitudes, self.norm), power_of(self.norm))
        )

    def radices(self, component: Component) -> Radices:
        if component.phase is None or self.flat:
            return ()
        stages = self.options.max_depth and self.options.max_depth // 2
        return cheapest_radices(half_periods(component.k, component.phase), stages)

    def alternatives(self, component: Component, share: float) -> list[RidgeChoice]:
        size = self.size(component)
        errors = [multiple * share for multiple in MULTIPLES]
        if component.is_cosine:
            nearest = size * 2 ** (round(4 * math.log2(share / size)) / 4)
            errors = [multiple * nearest for multiple in COSINE_MULTIPLES]
        choices = [RidgeChoice(0, size)]
        with suppress(Shortfall):  # if one error is out of reach, so are the smaller ones
            for error in (error for error in errors if error < size):
                choices.append(self.choice(component, error, quick=True))
        return choices

    def choice(self, component: Component, error: float, quick: bool) -> RidgeChoice:
        scale = float(
            component.shape.cos[0] if component.is_cosine else component.shape.amplitudes.max()
        )
        radices = self.radices(component)
        limit = 1 if self.flat else self.options.max_depth
        depth = limit and max(1, limit - len(radices))
        key = float(f"{error / abs(scale):.9g}"), quick, depth
        shared = component.phase is None, *key
        fit = self._cosines.get(shared) if component.is_cosine else None
        if fit is None:
            fit = self._search(component, scale, *key)
            if component.is_cosine:
                self._cosines[shared] = fit
        found = fit.candidate
        own = sum(layer.size for layer in found.tapped.hidden)
        neurons = sum(radices) + (own if found.network.depth or not radices else 0)
        if self.flat and component.phase is not None:
            neurons *= half_periods(component.k, component.phase)
        return RidgeChoice(neurons, abs(scale) * found.error, fit, scale)

    def _search(
        self, component: Component, scale: float, eps: float, quick: bool, depth: int | None
    ) -> RidgeFit:
        samples = np.linspace(0, 1, min(MOST_SAMPLES, 2 * int(component.shape.k.max()) + 1))
        goal = Goal(lambda u: component(u) / scale, 0.0, 1.0, eps, samples=samples, norm=self.norm)
        key = component.shape.digest, component.phase
        latest, method = self._goals.get(key, (goal, self.options.method))
        goal = latest if latest.eps == eps else goal
        options = replace(self.options, method=method, max_depth=depth)
        if options.max_width and not self.alone:  # the inputs and the sum travel beside a block
            options = replace(options, max_width=max(2, options.max_width - len(component.k) - 1))
        find = partial(search, goal, dtype=self.dtype, quick=quick, block=not self.alone)
        best = find(options)[0]
        # In L² a polyline can ignore ripples, and so take far fewer pieces than the search expects.
        may_ripple = self.norm == "l2" and method == "auto" and not component.is_cosine
        if may_ripple and shallow_pieces(goal) < RIPPLES * best.network.neurons:
            with suppress(Shortfall):
                polyline = find(replace(options, method="shallow"))[0]
                measure = Objective.from_options(options).of
                if measure(polyline.size()) < measure(best.size()):
                    best, method = polyline, "shallow"
        if not quick:
            self._goals[key] = goal, method
        return RidgeFit(best)


@dataclass(frozen=True)
class Directions:
    f: FourierSum
    domain: Domain
    norm: str
    options: Options
    goals: Goals = field(default_factory=dict)

    def program(self, eps: float, dtype: str) -> WaveSumBuilder:
        components, left = _strong_components(self.f, eps, self.norm)
        fitter = ComponentFitter(self.norm, self.options, dtype, len(components) == 1, self.goals)
        program = WaveSumBuilder(self.domain, Fraction(self.f.mean))
        try:
            choices = _choices(components, left, fitter)
        except Shortfall:
            raise self._shortfall(components, eps, dtype) from None
        for component, choice in zip(components, choices, strict=True):
            if fit := choice.fit:
                program.terms.append((choice.scale, _value(program, component, fit, fitter)))
                if self.norm == "l2":  # a component has mean 0, and the errors' means would add up
                    mean = float(np.trapezoid(fit.polyline.y, fit.polyline.x))
                    program.constant -= Fraction(choice.scale * mean)
        return program

    def _shortfall(self, components: list[Component], eps: float, dtype: str) -> Shortfall:
        """Points to a tolerance that is clear of rounding and of many pieces."""
        size, slope, bend = abs(self.f.mean), 0.0, 0.0
        for component in components:
            amplitudes, speeds = component.shape.amplitudes, 2 * np.pi * component.shape.k[:, 0]
            size += amplitudes.sum()
            slope += amplitudes @ speeds * np.abs(component.k).sum()
            bend += float(amplitudes @ speeds**2)
        rounding = 256 * UNIT_ROUNDOFF[dtype] * (size + slope)
        excess = max(rounding, bend / (4 * EASY_PIECES) ** 2) / eps
        return Shortfall(f"the directions cannot be fitted in {dtype}", excess=excess)


def _strong_components(f: FourierSum, eps: float, norm: str) -> tuple[list[Component], float]:
    """The components without the weakest terms, and the tolerance that is left."""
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
    return split_components(strong), left_of(eps, spent, norm)


def _choices(components: list[Component], eps: float, fitter: ComponentFitter) -> list[RidgeChoice]:
    power = power_of(fitter.norm)
    whole = np.array([fitter.size(component) for component in components])
    if np.sum(whole**power) <= eps**power:
        return [RidgeChoice(0, size) for size in whole]
    if len(components) == 1:
        return [fitter.choice(components[0], eps, quick=False)]
    # With the weak components dropped and the others at their least error, the tolerance is met.
    weak = negligible(whole, eps / 4, fitter.norm)
    share = eps / np.sum(~weak) ** (1 / power)
    lists = []
    for index, component in enumerate(components):
        announce(f"fitting direction {index + 1} of {len(components)}")
        lists.append(
            [RidgeChoice(0, whole[index])] if weak[index] else fitter.alternatives(component, share)
        )
    choices = _knapsack(lists, eps, power)
    for index in sorted(range(len(components)), key=lambda i: -choices[i].neurons)[:POLISHED]:
        if choices[index].fit:
            others = math.fsum(c.error**power for i, c in enumerate(choices) if i != index)
            left = left_of(eps, others ** (1 / power), fitter.norm)
            with suppress(Shortfall):
                polished = fitter.choice(components[index], left, quick=False)
                choices[index] = min(choices[index], polished, key=lambda c: (c.neurons, c.error))
    return choices


def _knapsack(lists: list[list[RidgeChoice]], eps: float, power: int) -> list[RidgeChoice]:
    """One choice from each list: few neurons in all, and Σ error^power <= eps^power."""
    neurons, cost = np.full((2, len(lists), max(map(len, lists))), np.inf)
    for row, choices in enumerate(lists):
        neurons[row, : len(choices)] = [choice.neurons for choice in choices]
        cost[row, : len(choices)] = [(choice.error / eps) ** power for choice in choices]
    rows = np.arange(len(lists))

    # Slightly uneven prices make equal components switch in turn.
    uneven = cost * np.linspace(1, 1.05, len(lists))[:, None]

    def choose_at(price: int) -> Ints:
        return np.argmin(neurons + 2 ** (price / OCTAVE) * uneven, axis=1)

    # Start at the lowest price of error, in neurons, at which the tolerance is met.
    price = bisect_left(PRICES, True, key=lambda each: cost[rows, choose_at(each)].sum() <= 1)
    if price == len(PRICES):
        raise Shortfall("no choice of fits meets the tolerance")
    offered = np.isfinite(cost)
    first = np.cumsum(offered.sum(axis=1)) - offered.sum(axis=1)
    flat = Alternatives(
        np.nonzero(offered)[0], neurons[offered], cost[offered], np.zeros(offered.sum())
    )
    summed = ErrorGraph((), np.ones((1, len(lists))))
    best = cheapest(summed, flat, first + choose_at(PRICES[price]), np.ones(1))
    return [choices[column] for choices, column in zip(lists, best - first, strict=True)]


def _value(
    program: WaveSumBuilder, component: Component, fit: RidgeFit, fitter: ComponentFitter
) -> Expr:
    """Add the steps that compute the fit at the component's coordinate."""
    polyline, block = fit.polyline, (fit.candidate.tapped, fit.candidate.tapped_roles)
    if component.phase is None:
        return program.step(apply(polyline, T), program.ridge(component.k), *block)
    if fitter.flat:
        return program.repeat(component.k, component.phase, polyline)
    u = program.fold(component.k, component.phase, fitter.radices(component))
    if fit.candidate.network.depth:
        return program.step(apply(polyline, T), u, *block)
    return u * float(polyline.y[-1] - polyline.y[0]) + float(polyline.y[0])
