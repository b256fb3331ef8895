"""The search among conic networks: which view, how large a squarer, and how many arcs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from relucli.compiler.candidates import Candidate, Pool
from relucli.compiler.search_shapes import Family, Radices, Shape, squarers
from relucli.constructions.arcs import Request, Spline, fit_splines
from relucli.constructions.conic import conic
from relucli.constructions.symmetry import View

MOST_ARCS = 1500
LINES_PER_PIECE = 3.0 ** np.arange(
    4, -3, -1
)  # the squarers that are probed, against the view's need
SLACKS = np.geomspace(0.02, 40, 160)


class ConicSearch:
    def __init__(self, pool: Pool, views: Sequence[View]) -> None:
        self.pool, self.objective = pool, pool.objective
        self._splines: dict[tuple[View, Request], Spline] = {}
        self._menu: list[tuple[Family, Radices]] = []
        for view in reversed(views):
            if self._is_promising(view):
                self._probe(view)

    def _is_promising(self, view: View) -> bool:
        """Judged by the view with one fold more, whose arcs this one needs on both sides."""
        shapes = self.shapes(1.0)
        if not shapes:
            return True
        best, deeper = shapes[0], shapes[0].family.view
        ratio = view.curve.lines / deeper.curve.lines
        gated = best.family.gated or view.gates < deeper.gates
        arcs = max(1, math.floor((best.arcs - 1) * ratio * 0.8))
        family = replace(best.family, view=view, gated=gated)
        return self.cost(Shape(family, best.radices, arcs)) <= self.cost(best)

    def _probe(self, view: View) -> None:
        """Finds how many arcs the view needs, for a few sizes of squarer."""
        lines, objective = view.curve.lines, self.objective
        plans = squarers(objective, 12 * lines + 4)
        pieces = np.array([math.prod(radices) for radices in plans])
        families = [Family(view, leaning) for leaning in (True, False)]
        requests, record = [], self.pool.record
        for family in families:
            prices = np.array([self._price(family, radices) for radices in plans]).reshape(-1, 2)
            if not (usable := np.isfinite(prices[:, 0])).any():
                continue
            wanted = np.round(lines / LINES_PER_PIECE).clip(2, pieces[usable].max())
            for count in np.unique(wanted).astype(int).tolist():
                fixed, each = min(prices[usable & (pieces >= count)].tolist())
                most = min((record - fixed) / each * 1.3 + 3, MOST_ARCS)
                if most >= lines / count / 2:
                    requests.append(Request(count, 1.0, family.leaning, int(most), fixed / each))
        for request, spline in zip(requests, self.splines(view, requests), strict=True):
            families[not request.leaning].learn(request.pieces, spline)
        if not families[1].gated:  # parabolas often give up before they reach the end
            families[1].gated = families[0].gated
        self._menu += [(family, plan) for family in families if family.known for plan in plans]

    def _price(self, family: Family, radices: Radices) -> tuple[float, float]:
        """The cost of a squarer, and of each arc in front of it."""
        if not self.objective.admits(Shape(family, radices, 1).size(self.objective)):
            return math.inf, 1.0
        few, more = (Shape(family, radices, arcs).size(self.objective) for arcs in (2, 102))
        measure = "neurons" if self.objective.measure == "depth" else self.objective.measure
        each = max((getattr(more, measure) - getattr(few, measure)) / 100, 0.1)
        return getattr(few, measure) - 2 * each, each

    def cost(self, shape: Shape) -> float:
        size = shape.size(self.objective)
        return self.objective.of(size) if self.objective.admits(size) else math.inf

    def shapes(self, slack: float) -> list[Shape]:
        """For each squarer, the fewest arcs that should come within `slack` rooms; best first."""
        ranked = []
        for family, radices in self._menu:
            arcs = float(family.arcs(math.prod(radices), np.array(slack)))
            shape = Shape(family, radices, max(1, math.ceil(arcs - 0.15)))
            if arcs < MOST_ARCS and (cost := self.cost(shape)) < math.inf:
                ranked.append((cost, arcs - shape.arcs, shape))
        return [entry[-1] for entry in sorted(ranked, key=lambda entry: entry[:2])]

    def slack_for(self, shape: Shape) -> float:
        """About how many rooms of error the shape has, before it is refitted."""
        arcs = shape.family.arcs(shape.pieces, SLACKS)
        return float(np.interp(-shape.arcs, -arcs, SLACKS))

    def splines(self, view: View, requests: Sequence[Request]) -> list[Spline]:
        fresh = list(dict.fromkeys(r for r in requests if (view, r) not in self._splines))
        if fresh:
            fitted = fit_splines(view.curve, fresh, view.end)
            self._splines.update(zip([(view, request) for request in fresh], fitted, strict=True))
        return [self._splines[view, request] for request in requests]

    def fit(self, wanted: Sequence[tuple[Shape, Request]]) -> list[Spline]:
        """A spline for each request, fitted together where they share a view."""
        for view in dict.fromkeys(shape.family.view for shape, _ in wanted):
            self.splines(view, [request for shape, request in wanted if shape.family.view is view])
        return [self._splines[shape.family.view, request] for shape, request in wanted]

    def build(self, slack: float, count: int) -> list[Candidate]:
        """Adds the few best shapes that come within `slack` rooms as they are."""
        shapes = self.shapes(slack)
        chosen = [shape for shape in shapes[:count] if self.cost(shape) <= self.pool.record * 1.1]
        if self.objective.block:  # its caller pays for depth, so give it a choice
            depths = {shape.size(self.objective).depth: shape for shape in reversed(shapes)}
            least = min((shape.size(self.objective).depth for shape in chosen), default=0)
            chosen += [depths[depth] for depth in sorted(depths) if depth < least][-3:]
        wanted = [(s, Request(s.pieces, slack, s.family.leaning, s.arcs * 2 + 2)) for s in chosen]
        fitted = [
            (replace(shape, arcs=len(spline.signs)), spline)
            for shape, spline in zip(chosen, self.fit(wanted), strict=True)
            if spline.is_complete
        ]
        added = []
        for shape, spline in sorted(fitted, key=lambda entry: self.cost(entry[0])):
            if self.objective.block or self.cost(shape) < self.pool.record + 0.5 * (not added):
                view = shape.family.view
                circuit = conic(view.curve, spline, shape.radices)
                added.append(self.pool.add_circuit(view, circuit, "conic", describe(shape)))
        return added


def describe(shape: Shape) -> str:
    squarer = "×".join(map(str, shape.radices))
    return f"{shape.arcs} arc{'s' * (shape.arcs > 1)}, squarer {squarer}"
