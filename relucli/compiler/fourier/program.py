"""Sums of waves as programs of one-input steps, and their layout."""

import math
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from relucli.arrays import Ints
from relucli.compiler.blocks.assemble import assemble
from relucli.compiler.blocks.program import Program
from relucli.compiler.derivation.formulas import sum_text
from relucli.compiler.derivation.hinted import block_node, from_hints
from relucli.compiler.derivation.node import Derivation
from relucli.compiler.derivation.roles import Role, Roles, polyline_role, radices_text
from relucli.compiler.derivation.rules import combine, filling
from relucli.compiler.layout.folds import TRIANGLE, Radices, zigzag
from relucli.compiler.layout.polyline import polyline_network
from relucli.compiler.size import MOST_STACKED_WEIGHTS, require_storable
from relucli.core.claim.domain import Domain
from relucli.core.claim.hints import Hints, Step, block_value
from relucli.core.expression.node import Expr, Rational, apply, linear, var
from relucli.core.expression.polyline import Polyline
from relucli.core.network import Network, Tapped, weights_between
from relucli.errors import Shortfall
from relucli.options import Options

BLOCK_HALVES = 1024  # the most pieces in one block; a longer fold is a chain of blocks
NARROWEST_GROUP = 64
MOST_HINGES = 20_000


def half_periods(k: Ints, phase: Fraction) -> int:
    """How many half periods a fold must cover for k·x + phase on the cube; 0 <= phase < ½."""
    return 2 * int(np.abs(k).sum()) + (phase > 0)


@dataclass
class WaveSumBuilder:
    """Collects the program constant + Σ weight·value, and the network for each of its steps."""

    domain: Domain
    constant: Fraction
    steps: list[Step] = field(default_factory=list)
    parts: list[Tapped] = field(default_factory=list)
    terms: list[tuple[Rational, Expr]] = field(default_factory=list)
    # For the derivation: the roles in each step, and the steps of each Riesz basis function.
    roles: list[Roles] = field(default_factory=list)
    basis_functions: list[tuple[str, slice]] = field(default_factory=list)

    @property
    def neurons(self) -> int:
        """Without the wires that the layout adds."""
        return sum(layer.size for part in self.parts for layer in part.hidden)

    def step(self, function: Expr, argument: Expr, part: Tapped, roles: Roles) -> Expr:
        self.roles.append(roles)
        self.steps.append(Step(function, argument))
        self.parts.append(part)
        return block_value(len(self.steps) - 1)

    def ridge(self, k: Ints) -> Expr:
        return linear((int(k[i]), var(self.domain.names[i])) for i in np.flatnonzero(k))

    def _reach(self, k: Ints, phase: Fraction) -> tuple[int, Fraction]:
        """On the domain, k·x + phase lies between this whole number and this fraction."""
        ends = [sorted(int(k[i]) * end for end in self._ends[i]) for i in np.flatnonzero(k)]
        low, high = (phase + sum(each) for each in zip(*ends, strict=True))
        return math.floor(low), high

    @cached_property
    def _ends(self) -> list[list[Fraction]]:
        """Of each input: exactly, or else rounded outward."""
        return [
            [
                end.value if end.op == "const" else Fraction(outer)
                for end, outer in zip((span.lo, span.hi), span.outer, strict=True)
            ]
            for span in self.domain.spans
        ]

    def halves_to_fold(self, k: Ints, phase: Fraction) -> int:
        """How many half periods a fold must cover for k·x + phase on the domain; at least 2."""
        low, high = self._reach(k, phase)
        return max(math.ceil(2 * (high - low)), 2)

    def _turns(self, k: Ints, phase: Fraction) -> Expr:
        """k·x + phase, moved by whole periods so that it starts in [0, 1)."""
        return self.ridge(k) + (phase - self._reach(k, phase)[0])

    def repeat(self, k: Ints, phase: Fraction, shape: Polyline) -> Expr:
        """shape(triangle(k·x + phase)) on the cube, in one layer, with a neuron for each corner."""
        halves = half_periods(k, phase)
        if halves * len(shape.x) > MOST_HINGES:
            raise Shortfall(f"in one layer a direction takes over {MOST_HINGES:,} neurons")
        corners = np.arange(halves // 2 + 2)[:, None] + np.r_[-shape.x, shape.x] / 2
        t = np.unique(np.clip(corners, float(phase), float(halves // 2 + phase)))
        part = Tapped.of(polyline_network(t, shape.floats(2 * np.abs(t - np.rint(t)))))
        roles = [[polyline_role(len(t) - 1)] * layer.size for layer in part.hidden]
        return self.step(apply(shape, TRIANGLE), self._turns(k, phase), part, roles)

    def fold(self, k: Ints, phase: Fraction, radices: Radices) -> Expr:
        """triangle(k·x + phase), through triangle(n·triangle(t)/2) = triangle(n·t)."""
        links = _links(radices)
        argument = self._turns(k, phase) / (math.prod(radices) // math.prod(links[0]))
        value = self._zigzag(argument, links[0])
        for link in links[1:]:
            value = self._zigzag(value * Fraction(math.prod(link), 2), link)
        return value

    def _zigzag(self, argument: Expr, radices: Radices) -> Expr:
        role = Role("fold", detail=radices_text(radices))
        return self.step(TRIANGLE, argument, zigzag(radices), [[role] * r for r in radices])

    def basis_function(self, k: Ints, sine: bool, radices: Radices) -> Expr:
        """The fold that C(k·x) or S(k·x) is an affine function of."""
        start, value = len(self.steps), self.fold(k, Fraction(sine, 4), radices)
        ridge = sum_text((int(k[i]), self.domain.names[i]) for i in np.flatnonzero(k))
        self.basis_functions.append((f"{'CS'[sine]}({ridge})", slice(start, len(self.steps))))
        return value

    def derivation(self, network: Network, hints: Hints) -> Derivation:
        """Of what `lay_out` returned."""
        if not self.basis_functions:
            return from_hints(network, hints, [*map(block_node, hints.blocks, self.roles)])
        terms = []
        for function, steps in self.basis_functions:
            links = combine("compose", [block_node(block) for block in hints.blocks[steps]])
            terms.append(Derivation("basis", links.first, links.all_neurons(), function=function))
        return filling(network, combine("sum", terms))

    def lay_out(self, options: Options) -> tuple[Network, Hints, dict[str, Any]]:
        """The network, its hints, and what to report of the layout."""
        facts: dict[str, Any] = {}
        cap = self._group_width()
        if cap is not None and cap < (options.max_width or math.inf):
            options = replace(options, max_width=cap)
            facts["note"] = (
                f"stacked, the dense layers would hold over {MOST_STACKED_WEIGHTS:,} numbers, "
                f"so the terms run in groups of width {cap}"
            )
        stacked = options.admits(self.stacked_shape[0], 0)
        facts["layout"] = "stacked" if stacked else "grouped"
        program = Program(tuple(self.steps), (linear(self.terms, self.constant),))
        return *assemble(program, self.parts, self.domain, options), facts

    @property
    def stacked_shape(self) -> tuple[int, int]:
        """The width and depth with every term beside the others."""
        widths = self._widths()
        return max(widths, default=0), len(widths)

    @property
    def can_be_stacked(self) -> bool:
        carried = len(self.domain.names) + 1
        return weights_between([carried, *self._widths()]) <= MOST_STACKED_WEIGHTS

    def _widths(self) -> list[int]:
        """The layers' sizes when each step starts as soon as the one that it reads has ended."""
        widths: list[int] = []
        ends: dict[str, int] = {}
        for index, (step, part) in enumerate(zip(self.steps, self.parts, strict=True)):
            start = max(ends.get(name, 0) for name in step.argument.variables)
            ends[block_value(index).value] = start + len(part.hidden)
            widths += [0] * (start + len(part.hidden) - len(widths))
            for depth, layer in enumerate(part.hidden, start):
                widths[depth] += layer.size
        return widths

    def _group_width(self) -> int | None:
        """The widest groups whose matrices stay within MOST_STACKED_WEIGHTS; None if stacking does.

        Beside the c = d + 1 carried values, n neurons fill n/(W − c) layers of W² numbers each.
        That is least at W = 2c.
        """
        if self.can_be_stacked:
            return None
        carried = len(self.domain.names) + 1
        widest = max(layer.size for part in self.parts for layer in part.hidden)
        width = carried + max(carried, NARROWEST_GROUP, widest)
        require_storable([width] * (1 + self.neurons // (width - carried)))
        half = 0.8 * MOST_STACKED_WEIGHTS / self.neurons / 2  # the layers are not quite full
        return max(width, int(half + math.sqrt(max(half * (half - 2 * carried), 0))))


def _links(radices: Radices) -> list[Radices]:
    links = [radices[:1]]
    for radix in radices[1:]:
        if math.prod(links[-1]) * radix <= BLOCK_HALVES:
            links[-1] += (radix,)
        else:
            links.append((radix,))
    return links
