"""The search among conic networks: which view, how large a squarer, and how many arcs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from relucli.compiler.curve.arcs import Request, Spline, fit_splines
from relucli.compiler.curve.candidates import Candidate, Pool
from relucli.compiler.curve.conic import conic
from relucli.compiler.curve.shapes import Family, Radices, Shape, squarers
from relucli.compiler.curve.symmetry import View
from relucli.progress import announce

MOST_ARCS = 1200
MOST_PROBED = 80  # arcs; the rest of a longer spline is estimated
LINES_PER_PIECE = 3.0 ** np.arange(4, -3, -1)  # a view is probed with squarers of these sizes
SLACKS = np.geomspace(0.02, 40, 100)


class ConicSearch:
    """A `slack` is an error in rooms; see `Request` for `trust`."""

    def __init__(self, pool: Pool, views: Sequence[View]) -> None:
        self.pool, self.objective = pool, pool.objective
        self.menu: dict[Family, list[Radices]] = {}
        self._splines: dict[tuple[View, Request], Spline] = {}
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

    def shapes(self, slack: float, trust: float = 1.0) -> list[Shape]:
        """For each squarer, the fewest arcs that should come within the slack; best first."""
        ranked = []
        for family, plans in self.menu.items():
            counts = family.arcs(np.array([math.prod(radices) for radices in plans]), slack, trust)
            for radices, arcs in zip(plans, counts.tolist(), strict=True):
                shape = Shape(family, radices, max(1, math.ceil(arcs - 0.1)))
                if (rank := self.rank(shape))[0] < math.inf:
                    ranked.append((rank[:2], arcs - shape.arcs, shape))
        return [entry[-1] for entry in sorted(ranked, key=lambda entry: entry[:2])]

    def estimate(self, slack: float, trust: float = 1.0) -> float:
        """Of the least size that comes within the slack."""
        return min(map(self.cost, self.shapes(slack, trust)[:1]), default=math.inf)

    def slack_for(self, shape: Shape, trust: float) -> float:
        return float(
            np.interp(-shape.arcs, -shape.family.arcs(shape.pieces, SLACKS, trust), SLACKS)
        )

    def fit(self, wanted: Sequence[tuple[View, Request]]) -> list[Spline]:
        """A spline for each request. Those of one view are fitted together, which is faster."""
        fresh = [key for key in dict.fromkeys(wanted) if key not in self._splines]
        for view in dict.fromkeys(view for view, _ in fresh):
            keys = [key for key in fresh if key[0] is view]
            splines = fit_splines(view.curve, [request for _, request in keys], view.end)
            self._splines.update(zip(keys, splines, strict=True))
        return [self._splines[key] for key in wanted]

    def build(self, slack: float, count: int) -> list[Candidate]:
        """Adds the best of `count` shapes that come within the slack without a refit."""
        shapes, block = self.shapes(slack), self.objective.block
        chosen = [shape for shape in shapes[:count] if self.cost(shape) <= self.pool.record]
        if chosen and chosen[0].arcs > MOST_PROBED:  # slow to fit, so it must be well worth it
            chosen = chosen[: int(self.cost(chosen[0]) < 0.9 * self.pool.record)]
        elif block and chosen:  # its caller pays for depth, so give it a choice
            by_depth = {shape.size(self.objective).depth: shape for shape in reversed(shapes)}
            least = min(shape.size(self.objective).depth for shape in chosen)
            chosen += [by_depth[depth] for depth in sorted(by_depth) if depth < least][-2:]
        splines = self.fit(
            [
                (each.family.view, each.family.request(each.pieces, slack, 2 * each.arcs + 2))
                for each in chosen
            ]
        )
        fitted = {
            replace(shape, arcs=len(spline.signs)): spline
            for shape, spline in zip(chosen, splines, strict=True)
            if spline.is_complete
        }
        added: list[Candidate] = []
        depths = set()
        for shape in sorted(fitted, key=self.rank):
            view, depth = shape.family.view, shape.size(self.objective).depth
            if self.cost(shape) < self.pool.record + (not added) or (block and depth not in depths):
                circuit = conic(view.curve, fitted[shape], shape.radices, shape.family.twin)
                added.append(self.pool.add_circuit(view, circuit, "conic", shape.description))
                depths.add(depth)
        return added

    def _is_promising(self, view: View) -> bool:
        """Judged by a view with more folds, whose arcs this one needs on both sides."""
        if not (shapes := self.shapes(1.0)):
            return True
        best, deeper = shapes[0], shapes[0].family.view
        if not view.folds and sum(bool(fold.slope) for fold in deeper.folds) > 1:
            return True  # a parabola folds for ever, and is one arc without
        arcs = (best.arcs - 1) * 0.8 * view.curve.lines / max(deeper.curve.lines, 1e-9)
        family = replace(
            best.family, view=view, gated=best.family.gated or view.gates < deeper.gates
        )
        hope = self.cost(Shape(family, best.radices, max(1, int(min(arcs, 1e6)))))
        return hope <= self.cost(best) + (best.arcs == 1)

    def _probe(self, view: View) -> None:
        """Finds how many arcs the view needs, for a few sizes of squarer."""
        lines, record = view.curve.lines, self.pool.record
        plans = squarers(self.objective, 12 * lines + 4)
        if not (
            self.objective.max_depth or self.objective.block or self.objective.measure == "depth"
        ):
            plans = [radices for radices in plans if math.prod(radices) >= min(lines / 100, 16)]
        pieces = np.array([math.prod(radices) for radices in plans])
        families, requests = [Family(view, leaning) for leaning in (False, True)], []
        for family in families:
            prices = np.array([self.price(Shape(family, each, 1)) for each in plans]).reshape(-1, 2)
            if not (usable := np.isfinite(prices[:, 0])).any():
                continue
            wanted = np.round(lines / LINES_PER_PIECE).clip(2, pieces[usable].max())
            for count in np.unique(wanted).astype(int).tolist():
                fixed, each = min(prices[usable & (pieces >= count)].tolist())
                most = min((record - fixed) / each * 1.3 + 3, MOST_ARCS)
                if self.objective.measure == "depth":
                    most, fixed = MOST_ARCS, math.nan
                if most >= max(lines / count / 2, len(view.curve.kinks) + 1):
                    requests.append(
                        Request(
                            count,
                            1.0,
                            family.leaning,
                            int(min(most, MOST_PROBED)),
                            price=fixed / each,
                        )
                    )
        for request, spline in zip(requests, self.fit([(view, r) for r in requests]), strict=True):
            families[request.leaning].learn(request.pieces, spline)
        families[0].gated |= families[1].gated  # parabolas often give up before they reach a turn
        self.menu |= {family: plans for family in families if family.known}
        for family in families:
            if family.gated and family.known and self.objective.measure != "unstable":
                twins = replace(family, gated=False, extra_knots=0, twin=True)
                self.menu[twins] = [radices for radices in plans if len(radices) == 1]
        self._thin_menu()

    def price(self, shape: Shape) -> tuple[float, float]:
        """The cost of the shape without arcs, and of each arc."""
        few, more = (Shape(shape.family, shape.radices, n).size(self.objective) for n in (2, 102))
        each = max((self.objective.of(more) - self.objective.of(few)) / 100, 0.01)
        is_possible = self.objective.admits(few) or self.cost(shape) < math.inf
        return self.objective.of(few) - 2 * each if is_possible else math.inf, each

    def _thin_menu(self) -> None:
        """Keeps the squarers that are near the best at some slack that may be asked for."""
        kept: dict[Family, dict[Radices, None]] = {}
        for slack, trust in ((1.0, 1.0), (1.5, 3.0), (0.3, 1.0)):
            shapes, depths = self.shapes(slack, trust), set()
            for shape in shapes:
                depth = len(shape.radices)
                if self.cost(shape) <= 1.06 * self.cost(shapes[0]) + 2 or depth not in depths:
                    kept.setdefault(shape.family, {})[shape.radices] = None
                depths.add(depth)
        self.menu = {family: list(plans) for family, plans in kept.items()}
