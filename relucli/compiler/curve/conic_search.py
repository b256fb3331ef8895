"""The search among conic networks: which view, how large a squarer, and how many arcs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from relucli.compiler.curve import tuning
from relucli.compiler.curve.arcs import Spline, SplineRequest, fit_splines
from relucli.compiler.curve.candidates import Candidate, Pool
from relucli.compiler.curve.conic import conic
from relucli.compiler.curve.grouping import with_grouped_hinges
from relucli.compiler.curve.shapes import Family, Shape, squarers_to_try
from relucli.compiler.curve.symmetry import View
from relucli.compiler.layout.folds import Radices
from relucli.progress import announce

MOST_ARCS = 1200
ERRORS = np.geomspace(0.02, 40, 100)  # at which the number of arcs is tabulated, to invert it


class ConicSearch:
    """Errors are in half-widths of the corridor. See `SplineRequest` for `relaxation`."""

    def __init__(self, pool: Pool, views: Sequence[View]) -> None:
        self.pool, self.objective = pool, pool.objective
        self.squarers: dict[Family, list[Radices]] = {}  # that are worth trying
        self._splines: dict[tuple[View, SplineRequest], Spline] = {}
        self._ranks: dict[Shape, tuple[float, ...]] = {}
        for view in reversed(views):
            if self._is_promising(view):
                announce(f"fitting arcs behind {len(view.folds)} folds")
                self._probe(view)

    def rank(self, shape: Shape) -> tuple[float, ...]:
        if shape not in self._ranks:
            size = shape.size(self.objective)
            fits = self.objective.admits(size) and shape.arcs <= MOST_ARCS
            self._ranks[shape] = self.objective.rank(size) if fits else (math.inf, math.inf)
        return self._ranks[shape]

    def cost(self, shape: Shape) -> float:
        return self.rank(shape)[0]

    def shapes(self, error: float, relaxation: float = 1.0) -> list[Shape]:
        """For each squarer, the fewest arcs that should come within the error; best first."""
        ranked = []
        for family, plans in self.squarers.items():
            counts = family.arcs(
                np.array([math.prod(radices) for radices in plans]), error, relaxation
            )
            for radices, arcs in zip(plans, counts.tolist(), strict=True):
                shape = Shape(family, radices, max(1, math.ceil(arcs - 0.1)))
                if (rank := self.rank(shape))[0] < math.inf:
                    ranked.append((rank[:2], arcs - shape.arcs, shape))
        return [entry[-1] for entry in sorted(ranked, key=lambda entry: entry[:2])]

    def estimate(self, error: float, relaxation: float = 1.0) -> float:
        """Of the least size that comes within the error."""
        return min(map(self.cost, self.shapes(error, relaxation)[:1]), default=math.inf)

    def error_of(self, shape: Shape, relaxation: float) -> float:
        return float(
            np.interp(-shape.arcs, -shape.family.arcs(shape.pieces, ERRORS, relaxation), ERRORS)
        )

    def fit(self, wanted: Sequence[tuple[View, SplineRequest]]) -> list[Spline]:
        """A spline for each request. Those of one view are fitted together, which is faster."""
        fresh = [key for key in dict.fromkeys(wanted) if key not in self._splines]
        for view in dict.fromkeys(view for view, _ in fresh):
            keys = [key for key in fresh if key[0] is view]
            splines = fit_splines(view.corridor, [request for _, request in keys], view.end)
            self._splines.update(zip(keys, splines, strict=True))
        return [self._splines[key] for key in wanted]

    def build(self, error: float, count: int) -> list[Candidate]:
        """Adds the best of `count` shapes that come within the error without a refit."""
        shapes, block = self.shapes(error), self.objective.block
        chosen = [shape for shape in shapes[:count] if self.cost(shape) <= self.pool.best_size]
        if (
            chosen and chosen[0].arcs > tuning.MOST_PROBED_ARCS
        ):  # slow to fit, so it must be well worth it
            chosen = chosen[
                : int(self.cost(chosen[0]) < tuning.LONG_SPLINE_SHARE * self.pool.best_size)
            ]
        elif block and chosen:  # its caller pays for depth, so give it a choice
            by_depth = {shape.size(self.objective).depth: shape for shape in reversed(shapes)}
            least = min(shape.size(self.objective).depth for shape in chosen)
            chosen += [by_depth[depth] for depth in sorted(by_depth) if depth < least][-2:]
        fitted = self._fit_shapes(chosen, error)
        added: list[Candidate] = []
        depths = set()
        for shape in sorted(fitted, key=self.rank):
            view, depth = shape.family.view, shape.size(self.objective).depth
            if self.cost(shape) < self.pool.best_size + (not added) or (
                block and depth not in depths
            ):
                circuit = conic(view.corridor, fitted[shape], shape.radices, shape.family.twin)
                description = view.describe(shape.description)
                added.append(self.pool.add_circuit(view, circuit, "conic", description))
                depths.add(depth)
        return added

    def build_grouped(self, error: float) -> list[Candidate]:
        """Adds the best few shapes with grouped hinges. Arcs cost less, so squarers are smaller."""
        sizes = {}
        for family in self.squarers:
            plans = squarers_to_try(self.objective, 12 * family.view.corridor.lines + 4)
            counts = family.arcs(np.array([math.prod(radices) for radices in plans]), error, 1)
            for radices, arcs in zip(plans, counts.tolist(), strict=True):
                is_long = tuning.LEAST_GROUPED_ARCS <= arcs <= tuning.MOST_GROUPED_ARCS
                if is_long and (not family.twin or len(radices) == 1):
                    shape = Shape(family, radices, math.ceil(arcs))
                    sizes[shape] = (shape.grouped_size(self.objective), shape.arcs)
        chosen = sorted(sizes, key=sizes.__getitem__)[: tuning.GROUPED_SHAPES]
        chosen = [shape for shape in chosen if sizes[shape][0] <= self.pool.best_size]
        added = []
        for shape, spline in self._fit_shapes(chosen, error).items():
            if shape.grouped_size(self.objective) < self.pool.best_size:
                view = shape.family.view
                circuit = conic(view.corridor, spline, shape.radices, shape.family.twin)
                text = view.describe(f"{shape.description}, grouped")
                circuit = with_grouped_hinges(circuit)
                added += self.pool.add_grouped(view, circuit, "conic", text)
        return added

    def _fit_shapes(self, shapes: list[Shape], error: float) -> dict[Shape, Spline]:
        """Each shape with as many arcs as it turns out to need."""
        splines = self.fit(
            [
                (each.family.view, each.family.request(each.pieces, error, 2 * each.arcs + 2))
                for each in shapes
            ]
        )
        return {
            replace(shape, arcs=len(spline.signs)): spline
            for shape, spline in zip(shapes, splines, strict=True)
            if spline.is_complete
        }

    def _is_promising(self, view: View) -> bool:
        """Judged by a view with more folds, whose arcs this one needs on both sides."""
        if not (shapes := self.shapes(1.0)):
            return True
        best, deeper = shapes[0], shapes[0].family.view
        if not view.folds and sum(bool(fold.slope) for fold in deeper.folds) > 1:
            return True  # a parabola can be folded without end, but is one arc unfolded
        arcs = (
            (best.arcs - 1)
            * tuning.UNFOLDED_ARCS_SHARE
            * view.corridor.lines
            / max(deeper.corridor.lines, 1e-9)
        )
        family = replace(
            best.family, view=view, gated=best.family.gated or view.gates < deeper.gates
        )
        estimate = self.cost(Shape(family, best.radices, max(1, int(min(arcs, 1e6)))))
        return estimate <= self.cost(best) + (best.arcs == 1)

    def _probe(self, view: View) -> None:
        """Finds how many arcs the view needs, for a few sizes of squarer."""
        lines, best_size = view.corridor.lines, self.pool.best_size
        plans = squarers_to_try(self.objective, 12 * lines + 4)
        if not (
            self.objective.max_depth or self.objective.block or self.objective.measure == "depth"
        ):
            plans = [radices for radices in plans if math.prod(radices) >= min(lines / 100, 16)]
        pieces = np.array([math.prod(radices) for radices in plans])
        families, requests = [Family(view, rational) for rational in (False, True)], []
        for family in families:
            prices = np.array([self.price(Shape(family, each, 1)) for each in plans]).reshape(-1, 2)
            if not (usable := np.isfinite(prices[:, 0])).any():
                continue
            wanted = np.round(lines / np.array(tuning.LINES_PER_PIECE)).clip(
                2, pieces[usable].max()
            )
            for count in np.unique(wanted).astype(int).tolist():
                fixed, each = min(prices[usable & (pieces >= count)].tolist())
                most = min((best_size - fixed) / each * tuning.PROBE_MARGIN + 3, MOST_ARCS)
                if self.objective.measure == "depth":
                    most, fixed = MOST_ARCS, math.nan
                if most >= max(lines / count / 2, len(view.corridor.kinks) + 1):
                    requests.append(
                        SplineRequest(
                            count,
                            1.0,
                            family.rational,
                            int(min(most, tuning.MOST_PROBED_ARCS)),
                            price=fixed / each,
                        )
                    )
        for request, spline in zip(requests, self.fit([(view, r) for r in requests]), strict=True):
            families[request.rational].learn(request.pieces, spline)
        families[0].gated |= families[1].gated  # parabolas often give up before they reach a turn
        self.squarers |= {family: plans for family in families if family.known}
        for family in families:
            if family.gated and family.known and self.objective.measure != "unstable":
                twins = replace(family, gated=False, extra_knots=0, twin=True)
                self.squarers[twins] = [radices for radices in plans if len(radices) == 1]
        self._drop_poor_squarers()

    def price(self, shape: Shape) -> tuple[float, float]:
        """The cost of the shape without arcs, and of each arc."""
        few, more = (Shape(shape.family, shape.radices, n).size(self.objective) for n in (2, 102))
        each = max((self.objective.of(more) - self.objective.of(few)) / 100, 0.01)
        is_possible = self.objective.admits(few) or self.cost(shape) < math.inf
        return self.objective.of(few) - 2 * each if is_possible else math.inf, each

    def _drop_poor_squarers(self) -> None:
        """Keeps the squarers that are near the best at some error that may be asked for."""
        kept: dict[Family, dict[Radices, None]] = {}
        for error, relaxation in ((1.0, 1.0), (1.5, tuning.USUAL_RELAXATION), (0.3, 1.0)):
            shapes, depths = self.shapes(error, relaxation), set()
            for shape in shapes:
                depth = len(shape.radices)
                if (
                    self.cost(shape) <= tuning.NEAR_BEST * self.cost(shapes[0]) + 2
                    or depth not in depths
                ):
                    kept.setdefault(shape.family, {})[shape.radices] = None
                depths.add(depth)
        self.squarers = {family: list(plans) for family, plans in kept.items()}
