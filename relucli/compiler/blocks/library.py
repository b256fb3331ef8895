"""The networks found for each block. Blocks that differ only by affine maps share one library."""

import math
from bisect import bisect_left, insort
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from operator import attrgetter

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.blocks.known_blocks import (
    MOST_CELLS,
    hinges_for,
    is_polyline,
    squarer_for,
    squarer_plans,
)
from relucli.compiler.blocks.ramps import FLAT, BlockRamps
from relucli.compiler.curve.candidates import Candidate
from relucli.compiler.curve.goal import Goal
from relucli.compiler.curve.jumps import LARGEST_JUMP
from relucli.compiler.curve.search import search, shallow_pieces
from relucli.compiler.curve.targets import goal_for
from relucli.compiler.curve.tuning import LEAST_CASCADE_SIZE
from relucli.compiler.size import Objective
from relucli.core.arithmetic.balls import float_bounds
from relucli.core.claim.hints import T
from relucli.core.expression.functions import FUNCTIONS
from relucli.core.expression.interval import Interval
from relucli.core.expression.node import Expr, const, rebuild, terms_of
from relucli.core.network import Layer, Tapped
from relucli.errors import Shortfall
from relucli.guess.grading import nodes_to_the_ends
from relucli.guess.ridges import atoms_of, offset_of
from relucli.kernel import UNIT_ROUNDOFF
from relucli.options import Options

SAME_TOLERANCE = 1.06  # a search at a tolerance tighter by at most this is not repeated
FEW_HINGES = 3  # of an exact block, which no search is likely to beat
FEW_PIECES = 6  # a search for fewer is nearly free, and the quick one finds the best
USUAL_PIECES = 50  # with more, a search takes about the root of their number times as long
# A search lists its networks' pieces. These are for all searches of a request, and each library.
MOST_PIECES, PIECES_PER_LIBRARY = 500_000, 5000
# Times the root of its pieces: the cost of fitting arcs in a further search, and in one that fails.
SEARCH_OVERHEAD, FAILURE_OVERHEAD = 200, 1600
MOST_NARROWED_PIECES = 100  # with more, a second search for float32 is slow and seldom succeeds
MOST_LENDERS = 32  # libraries of the next longer intervals, whose fits a block may use
NEARLY_CENTRED = 0.97  # a square's range this close to symmetric is widened, to share a library


@dataclass(frozen=True, eq=False)
class BlockFit:
    """A network for a block's function, with the size, error and slope that the budget needs."""

    candidate: Candidate
    ramps: BlockRamps
    _errors: dict[str, float] = field(default_factory=dict)

    @property
    def depth(self) -> int:
        return len(self.candidate.tapped.hidden)

    @cached_property
    def width(self) -> int:
        return max((layer.size for layer in self.candidate.tapped.hidden), default=0)

    @cached_property
    def sizes(self) -> dict[str, float]:
        """By each measure, with the others to break ties."""
        tapped = self.candidate.tapped
        neurons = sum(layer.size for layer in tapped.hidden) + self.depth / 100
        if self.depth == 1:  # wires carry the linear term, and most of them are there anyway
            neurons -= 0.7 * max(self.width - self.candidate.unstable, 0)
        numbers = tapped.arrays
        return {
            "neurons": neurons + self.candidate.unstable / 1e4,
            "unstable": self.candidate.unstable + neurons / 1e3,
            "params": sum(map(np.count_nonzero, numbers)) + neurons / 1e3,
            "depth": neurons,
        }

    @cached_property
    def gain(self) -> float:
        """The largest slope."""
        return self.ramps.steepest(*self.candidate.outline)

    @cached_property
    def is_better_summed(self) -> bool:
        """Whether its own accumulator neurons are fewer than the wires that its taps need."""
        tapped = self.candidate.tapped
        wires = sum(accumulate((bool(taps.any()) for taps in tapped.taps[:-1]), max))
        return 0 < self.candidate.network.neurons < wires + sum(each.size for each in tapped.hidden)

    def error(self, dtype: str) -> float:
        """With the rounding in this dtype, once that is measured."""
        return self._errors.get(dtype, self.candidate.error)

    def measure(self, dtype: str) -> bool:
        """Bound the rounding, which is too slow to do for every fit. True if the error changed."""
        before = self.error(dtype)
        self._errors[dtype] = min(self.candidate.share_in(dtype) * self.candidate.goal.eps, 1e100)
        return self._errors[dtype] != before


@dataclass
class Work:
    """The linear pieces that the searches of one request may still list."""

    left: float = MOST_PIECES

    def require(self, pieces: float) -> None:
        if pieces > self.left:
            raise Shortfall(
                "at this tolerance the blocks have too many linear pieces to search",
                excess=max(pieces / MOST_PIECES, 1) ** 2,  # pieces grow as eps^−1/2
            )


class Library:
    """The fits found so far for one function on one interval.

    `eps` is about the tolerance that will be asked for.
    """

    def __init__(
        self,
        function: Expr,
        span: Interval,
        eps: float,
        paired: bool,
        ramps: BlockRamps,
        work: Work,
    ) -> None:
        self.ramps, self._work = ramps, work
        self._exact = (
            BlockFit(hinges_for(function, span, paired), ramps) if is_polyline(function) else None
        )
        self.fits = [self._exact] if self._exact else []
        self.goal = self._exact.candidate.goal if self._exact else _goal(function, span, eps, ramps)
        goal, self.corners = self.goal, self._exact.candidate.unstable if self._exact else 0
        # The pieces that it takes at a tolerance of 1; their number goes as 1/√eps.
        self.hardness = 0.0 if self._exact else shallow_pieces(goal) * math.sqrt(goal.eps)
        x = np.linspace(goal.lo, goal.hi, 257)
        y = goal.f(x)
        self.slope, self._swing = BlockRamps().steepest(x, y), float(np.ptp(y))
        if ramps != BlockRamps():
            self.slope = BlockRamps().steepest(*self._climb)
        # What rounding the argument and the value costs, in units of the roundoff.
        self.unit_rounding = float(
            np.max(
                np.abs(y[1:]) + np.abs(np.gradient(y) * x / ramps.value(y))[1:] / np.ptp(x) * 256
            )
        )
        self._is_square = function == T**2
        self.relatives: list[Library] = []  # of the same function, the shortest interval first
        self._squarers: set[tuple[int, ...]] = set()
        self._covered: dict[tuple[Options, str, bool], list[tuple[float, float]]] = {}

    @property
    def length(self) -> float:
        return self.goal.hi - self.goal.lo

    @property
    def usable_fits(self) -> list[BlockFit]:
        """Its own, and those for the same function on slightly wider intervals."""
        return [fit for library in (self, *self._lenders) for fit in library.fits]

    @cached_property
    def _lenders(self) -> list["Library"]:
        start = bisect_left(self.relatives, self.length, key=attrgetter("length"))
        longer = (each for each in self.relatives[start : start + MOST_LENDERS] if each is not self)
        return [
            each for each in longer if each.goal.lo <= self.goal.lo and self.goal.hi <= each.goal.hi
        ]

    def listed_pieces(self, pieces: float) -> float:
        """Of those in a fit, how many a search lists. Squarers need no search."""
        return (
            0 if self._is_square and self.ramps.value == FLAT and pieces <= MOST_CELLS else pieces
        )

    def search_cost(self, pieces: float) -> float:
        """In usual searches."""
        if pieces <= FEW_PIECES:
            return 0.25 * (pieces > 0)
        return max(math.sqrt(self.listed_pieces(pieces) / USUAL_PIECES), 1)

    def slope_within(self, eps: float) -> float:
        """About the largest slope of a network with this error. At a cusp it grows as 1/eps."""
        x, climb = self._climb
        start = climb <= climb[-1] - 8 * eps
        run = np.interp(climb[start] + 8 * eps, climb, x) - x[start]
        return float(8 * eps / run[run > 0].min(initial=np.inf)) or self.slope

    @cached_property
    def _climb(self) -> tuple[Floats, Floats]:
        """Places, and the function's total variation up to each, both in units of their ramps."""
        x = np.unique(self.goal.from_unit(self.goal.corridor.grid))
        if self.ramps != BlockRamps():
            x = np.union1d(x, nodes_to_the_ends(x[0], x[-1], 512))
        places, climb = (
            np.r_[0, np.cumsum(np.abs(np.diff(v)) / ramp(v[1:] / 2 + v[:-1] / 2))]
            for v, ramp in zip((x, self.goal.f(x)), self.ramps[:2], strict=True)
        )
        return places, climb

    def extend(
        self, eps: float, options: Options, dtype: str, quick: bool = True, near: float = 1.0
    ) -> None:
        """Search at this tolerance, unless an earlier search was within a factor `near` of it."""
        exact = self._exact
        is_best = self.corners <= FEW_HINGES or eps < self._swing / 1000
        if exact and is_best and exact.width <= (options.max_width or math.inf):
            return
        eps = max(
            eps, self.goal.eps if self._exact else 8 * UNIT_ROUNDOFF[dtype] * self.unit_rounding
        )
        eps = max(eps, self.goal.largest_jump[1] / LARGEST_JUMP)
        if self._is_square and self._add_squarers(eps, options) and self.ramps.value == FLAT:
            return
        pieces = self.hardness / math.sqrt(eps)
        is_optional = options.dtype == "auto" and any("float64" in key for key in self._covered)
        if dtype == "float32" and is_optional and pieces > MOST_NARROWED_PIECES:
            return
        covered = self._covered.setdefault((options, dtype, quick), [])
        if any(least / near <= eps <= most * near for least, most in covered):
            return
        cost = pieces + SEARCH_OVERHEAD * math.sqrt(pieces) * bool(self.fits)
        if self.fits and cost > self._work.left:  # the fits that there are must do
            return
        self._work.require(cost)
        self._work.left -= cost
        goal, ceiling = replace(self.goal, eps=eps), math.inf
        # A far larger block would lose to float64, and a cascade is slow to find that out.
        if dtype == "float32" and is_optional and self.fits:
            measure = Objective.from_options(options).of
            least = min(measure(fit.candidate.size(block=True)) for fit in self.fits)
            ceiling = max(2 * least, LEAST_CASCADE_SIZE.get(options.minimize, 0), FEW_HINGES)
        try:
            found = search(goal, options, dtype, quick=quick, block=True, ceiling=ceiling)
        except Shortfall:
            covered.append((0, eps * SAME_TOLERANCE))
            self._work.left -= FAILURE_OVERHEAD * math.sqrt(pieces)
        else:
            covered.append((min(found[0].share_in(dtype), 1) * eps, eps * SAME_TOLERANCE))
            self.fits += [BlockFit(each, self.ramps) for each in found]

    def _add_squarers(self, eps: float, options: Options) -> bool:
        """Add the least squarer of each depth, and say whether any is within the limits."""
        plans, uniform = squarer_plans(self.goal, eps, options), replace(self.goal, widening=None)
        self.fits += [
            BlockFit(squarer_for(uniform, p), self.ramps) for p in plans if p not in self._squarers
        ]
        self._squarers.update(plans)
        return bool(plans)


def _goal(function: Expr, span: Interval, eps: float, ramps: BlockRamps) -> Goal:
    if (ramp := ramps.value) == FLAT:
        goal = goal_for(function, span, eps)
    else:
        rel = eps / max(abs(ramp.start), 1 / abs(ramp.slope))  # only for the enclosure
        goal = replace(goal_for(function, span, eps, rel), rel=0.0, widening=ramp)
    if goal.largest_jump[1]:  # its bridges end with the span
        return goal
    return replace(goal, lo=goal.lo - ramps.margins[0], hi=goal.hi + ramps.margins[1])


@dataclass(frozen=True)
class BlockSource:
    """A block's function as height·g(slope·T + shift) + base. The library holds networks for g."""

    library: Library
    slope: float = 1.0
    shift: float = 0.0
    height: float = 1.0
    base: float = 0.0

    def rescale(self, fit: BlockFit, is_summed: bool) -> Tapped:
        """If `is_summed`, it sums its own terms, where that takes fewer neurons than wires."""
        is_summed = is_summed and fit.is_better_summed
        block = Tapped.of(fit.candidate.network) if is_summed else fit.candidate.tapped
        first = [
            Layer(layer.weight * self.slope, layer.bias + layer.weight[:, 0] * self.shift)
            for layer in block.hidden[:1]
        ]
        taps = tuple(self.height * tap for tap in block.taps)
        return Tapped((*first, *block.hidden[1:]), taps, self.height * block.offset + self.base)


class Libraries:
    """The libraries of one request."""

    def __init__(self) -> None:
        self._libraries: dict[tuple[Expr, Interval, bool, BlockRamps], Library] = {}
        self._relatives: dict[Expr, list[Library]] = {}
        self.work = Work()

    def source_for(
        self, function: Expr, span: Interval, eps: float, is_noisy: bool, ramps: BlockRamps
    ) -> BlockSource:
        """`eps` is about the tolerance that will be asked for. A noisy argument is a long sum."""
        base, terms = terms_of(function)
        height, core = terms[0] if len(terms) == 1 else (1, function - base)
        inner = T
        if _is_of_a_line(core):
            inner, core = core.args[0], rebuild(core, [T, *core.args[1:]])
        slope, shift = atoms_of(inner)[T], offset_of(inner)
        ends = [slope * span.lo + shift, slope * span.hi + shift]
        span = Interval(*(ends if slope > 0 else ends[::-1]))
        lo, hi = span.outer
        unit = 1.0
        if core == T**2 and min(-lo, hi) >= NEARLY_CENTRED * max(-lo, hi):
            unit, span = max(-lo, hi), Interval(const(-1), const(1))
        size = float(height) * unit**2
        paired = is_noisy and core.op == "abs"
        line = float(slope) / unit, float_bounds(shift)[0] / unit
        left, right = (abs(line[0]) * each for each in ramps.margins[:: 1 if slope > 0 else -1])
        value = ramps.value.map(1 / size, -float(base) / size)
        ramps = BlockRamps(ramps.argument.map(*line), value, (left, right))
        if (key := (core, span, paired, ramps)) not in self._libraries:
            library = Library(core, span, eps / abs(size), paired, ramps, self.work)
            self._libraries[key] = library
            self.work.left += PIECES_PER_LIBRARY
            is_searched = core != T**2 and not is_polyline(core)
            if is_searched and ramps == BlockRamps() and not library.goal.largest_jump[1]:
                library.relatives = self._relatives.setdefault(core, [])
                insort(library.relatives, library, key=attrgetter("length"))
        return BlockSource(self._libraries[key], *line, size, float(base))


def _is_of_a_line(term: Expr) -> bool:
    """Whether it is g(a·T + b), with a g that has no end of its own for rounding to move past."""
    if term.op == "pow":
        is_total = term.args[1] == const(2)
    else:
        is_total = term.op in FUNCTIONS and FUNCTIONS[term.op].domain == (-math.inf, math.inf)
    varying = [arg for arg in term.args if arg.variables]
    return is_total and varying == [term.args[0]] and list(atoms_of(term.args[0])) == [T]
