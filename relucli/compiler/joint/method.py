"""The method that fits parts of a few directions each, and adds them to blocks for the rest."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np

from relucli.compiler.blocks.method import BlocksMethod
from relucli.compiler.calculus.combine import sum_request
from relucli.compiler.calculus.joint_hints import one_joint_block
from relucli.compiler.calculus.operands import Operand, relabel_hints
from relucli.compiler.derivation.formulas import brief_text
from relucli.compiler.derivation.hinted import derivation_or_default
from relucli.compiler.derivation.node import Derivation, leaf_for, shorten
from relucli.compiler.draft import Built, Draft
from relucli.compiler.joint.parts import MOST_ARGUMENTS, JointPart
from relucli.compiler.joint.split import FITTED_DEPTH, Split, splits
from relucli.compiler.layout.rules import compose
from relucli.compiler.method import Attempt, Method
from relucli.compiler.request import Combination, Request
from relucli.compiler.rewriting.search import simplify
from relucli.compiler.whole.contest import BUDGETS
from relucli.compiler.whole.fit import fit_whole
from relucli.compiler.whole.forecast import MOST_INPUTS
from relucli.core.claim.claim import Claim
from relucli.core.claim.hints import Hints
from relucli.core.expression.node import const, terms_of, var
from relucli.core.network import Layer, Network
from relucli.errors import BadInput
from relucli.progress import announce

NAME = "joint"
OVERSHOOT = 3  # a fit is given up once it looks like passing this multiple of its forecast
STARTS = 2  # some are unlucky, and one failed part can cost the whole gain
LARGE_FIT = 20  # neurons; a fit that is forecast to be larger gets more work in proportion
LARGE_DEPTHS = (3,) * 12  # of its starts. Two layers look better at first, and then stall.


class JointEffort(NamedTuple):
    fits: int
    boxes: float  # the most that a fit's proof may be forecast to take
    promising: float  # of the size to beat; a split that is forecast to be larger is dropped


EFFORTS = {"normal": JointEffort(12, 6e5, 0.9), "thorough": JointEffort(48, 2e6, 1.05)}


class JointMethod(Method):
    """It only runs to beat the draft of another method."""

    gains_from_effort = True

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        # Under --max-width the parts run in groups, beside wires for all inputs and outputs.
        width, carried = (
            self.options.max_width,
            len(self.claim.domain.names) + len(self.claim.outputs),
        )
        self._width = width and width - carried
        self._has_searched = False
        self._split: Split | None = None
        self._fits: dict[JointPart, Built] = {}
        self._blocks: BlocksMethod | None = None
        self._fit = cache(fit_whole)  # the parts of a plant often repeat

    def forecast(self) -> float:
        """Both dtypes get the same fits, so float32 is tried first, and taken if it is proved."""
        return math.inf

    def drafts(self, attempt: Attempt) -> Iterator[Draft]:
        if not self._has_searched and attempt.rival and self._applies(attempt.rival):
            with np.errstate(all="ignore"), suppress(BadInput):
                self._split = self._fit_parts(attempt.rival)
        self._has_searched = True
        if not (split := self._split):
            return
        options = replace(self.options, max_width=self._width)
        self._blocks = self._blocks or BlocksMethod(Request(split.rest, options))
        # The fits stay as they are, so a smaller share comes out of the rest's tolerance.
        whole, own = (
            np.array([float(each.eps) for each in claim.outputs])
            for claim in (split.claim, split.rest)
        )
        left = np.maximum(1 - (1 - attempt.share) * whole / own, 1 / 16)
        with suppress(BadInput):
            for rest in self._blocks.drafts(replace(attempt, share=left, rival=None)):
                assert rest.used is not None
                yield replace(self._sum(split, rest), used=1 - (1 - rest.used) * own / whole)
                return

    def _applies(self, rival: Draft) -> bool:
        """Blocks that read only the inputs are seldom beaten, and need no wires to speak of."""
        steps = [block.step for block in rival.hints.blocks] if rival.hints else []
        is_flat = steps and all(s.argument.variables <= {*self.claim.domain.names} for s in steps)
        is_absolute = all(output.eps for output in self.claim.outputs)
        is_counted = self.objective.measure in ("neurons", "unstable")
        has_width = self._width is None or self._width > MOST_ARGUMENTS
        return is_absolute and is_counted and has_width and not is_flat

    def _fit_parts(self, rival: Draft) -> Split | None:
        """The most promising split, less the parts whose fits fail, while it may still win."""
        effort, claim = EFFORTS[self.options.effort], self.claim
        targets = simplify(tuple(claim.targets), claim.domain)
        outputs = (
            replace(output, target=target, eps=output.eps * Fraction(claim.reach))
            for output, target in zip(claim.outputs, targets, strict=True)
        )
        found = splits(Claim(claim.domain, tuple(outputs)), effort.boxes, effort.fits)
        if not found:
            return None
        scale, most = _scale_of_blocks(found[0], rival), effort.promising * rival.network.neurons
        split, sizes = (
            min(found, key=lambda each: each.neurons({}, scale)),
            dict[JointPart, float](),
        )
        if self._is_the_whole(split):
            return None
        given = split.fitted
        for part in sorted(given, key=lambda part: -part.fitted_neurons(given[part])):
            if not split.neurons(sizes, scale) < most:
                return None
            announce(f"fitting part {len(sizes) + 1} of {len(split.fitted)}")
            if built := self._fit_part(part, split):
                self._fits[part], sizes[part] = built, self.objective.of(built.size)
            else:
                split = split.without(part)
        return split if split.fitted and split.neurons(sizes, scale) < 1.1 * most else None

    def _is_the_whole(self, split: Split) -> bool:
        """Whether the fit of the whole network has tried the same."""
        return len(split.parts) == 1 and len(self.claim.domain.names) <= MOST_INPUTS

    def _fit_part(self, part: JointPart, split: Split) -> Built | None:
        tolerances, options = split.fitted[part], self.options
        if split.blocks.stages <= 1 and split.wires > 4:  # a further layer costs every wire
            most = FITTED_DEPTH if options.max_depth is None else options.max_depth
            options = replace(options, max_depth=min(most, FITTED_DEPTH))
        options = replace(options, dtype="float64", max_weight=None, max_width=self._width)
        size, budget = part.fitted_neurons(tolerances), BUDGETS[options.effort]
        budget = replace(budget, boxes=2 * EFFORTS[options.effort].boxes)
        if size > LARGE_FIT:
            starts = (LARGE_DEPTHS, *budget.starts[1:])
            budget = replace(budget, starts=starts, climb_work=budget.climb_work * size / LARGE_FIT)
        for seed in range(budget.seed, budget.seed + 10 * STARTS, 10):
            ceiling, seeded = OVERSHOOT * size + 8, replace(budget, seed=seed)
            if built := self._fit(part.claim(tolerances), options, "float64", ceiling, seeded):
                return built if built.network.depth else None
        return None

    def _sum(self, split: Split, rest: Draft) -> Draft:
        operands = [Operand("the blocks", rest.network, replace(split.rest, hints=rest.hints))]
        derivations = [derivation_or_default(rest.derivation, rest.network, rest.hints)]
        for part, tolerances in split.fitted.items():
            fit = self._fits[part].network
            operands.append(_operand(part, fit, part.claim(tolerances), split.claim))
            derivations.append(_derivation(part, operands[-1].network))
        total = sum_request(operands, derivations, [const(1)] * len(operands), "stacked").kind
        assert isinstance(total, Combination)
        [draft] = total.lay_out(self.options.max_width)
        fitted = sum(int(self._fits[part].size.unstable) for part in split.fitted)
        facts = {"blocks": rest.facts["blocks"] + len(split.fitted)}
        return replace(draft, method=NAME, facts=facts, unstable=fitted + int(rest.size.unstable))


def _scale_of_blocks(split: Split, rival: Draft) -> float:
    """The blocks' own draft shows how far off their forecast is for these targets."""
    plain = replace(split, fitted={})
    if rival.method != "blocks" or not 0 < plain.blocks.neurons < math.inf:
        return 1.0
    wires = plain.neurons({}, 0)
    return float(np.clip((rival.network.neurons - wires) / plain.blocks.neurons, 0.4, 1.25))


def _operand(part: JointPart, fit: Network, own: Claim, whole: Claim) -> Operand:
    """A part's fit as a network of all inputs and outputs, with the hints of a joint block."""
    names, count = whole.domain.names, len(whole.outputs)
    weights = [{x.value: float(c) for c, x in terms_of(form)[1]} for form in part.basis]
    gather = Layer(np.array([[w.get(n, 0) for n in names] for w in weights]), np.zeros(fit.inputs))
    scatter = Layer(np.eye(count)[:, part.rows], np.zeros(count))
    network = compose(compose(Network((gather,)), fit), Network((scatter,)))
    arguments = dict(zip(map(var, own.domain.names), part.basis, strict=True))
    hints = one_joint_block(fit, own, [float(output.eps) for output in own.outputs])
    hints = relabel_hints(hints, arguments, arguments)
    values = dict(zip(part.rows, hints.outputs, strict=True))
    outputs = (
        replace(output, target=part.sums.get(row, const(0)))
        for row, output in enumerate(whole.outputs)
    )
    hints = Hints(hints.blocks, tuple(values.get(row, const(0)) for row in range(count)))
    return Operand("a part", network, Claim(whole.domain, tuple(outputs), hints=hints))


def _derivation(part: JointPart, network: Network) -> Derivation:
    function = shorten("; ".join(brief_text(part.sums[row]) for row in part.rows))
    detail = f"fitted in {', '.join(map(brief_text, part.basis))}"
    return replace(leaf_for(network), function=function, detail=shorten(detail))
