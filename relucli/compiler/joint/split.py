"""Which parts of the targets are fitted, and which are left to blocks of one input."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.blocks.decompose import Style, decompose
from relucli.compiler.blocks.estimate import Estimator
from relucli.compiler.joint.parts import (
    MOST_ARGUMENTS,
    JointPart,
    merge_parts,
    part_shares,
    parts_by_span,
)
from relucli.compiler.joint.terms import terms_in
from relucli.core.claim.claim import Claim
from relucli.core.expression.node import Expr, linear, walk
from relucli.errors import BadInput
from relucli.guess.ridges import is_affine

MOST_NODES, MOST_PARTS = 4000, 96  # a larger target is left to the blocks
FITTED_DEPTH, STAGE_DEPTH = 2, 2.5  # the usual layers of a fit, and of a stage of blocks
RESERVE = 1 / 128  # of each tolerance, that no fit takes: the rest needs some for rounding
STYLES = Style(), Style(wave_sums=True)


class BlocksForecast(NamedTuple):
    neurons: float  # without the wires
    stages: int


def forecast_blocks(claim: Claim) -> BlocksForecast:
    estimator, found = Estimator(claim, claim.targets), []
    for style in STYLES:
        try:
            program = decompose(claim.targets, claim.domain, style)
        except BadInput:
            return BlocksForecast(math.inf, 1)
        found.append(BlocksForecast(estimator.neurons(program), program.stages))
    return min(found, key=lambda each: each.neurons)


@dataclass(frozen=True, eq=False)
class Split:
    """The targets are the sum of the fitted parts and the rest. Tolerances are absolute."""

    claim: Claim
    affine: Sequence[Expr]  # each output's affine terms
    parts: Sequence[JointPart]
    fitted: dict[JointPart, Floats]  # with the tolerances of each

    def without(self, part: JointPart) -> "Split":
        return replace(self, fitted={p: own for p, own in self.fitted.items() if p is not part})

    @cached_property
    def rest(self) -> Claim:
        """An output of which nothing is fitted stays as it was written."""
        outputs = list(self.claim.outputs)
        for row in {row for part in self.fitted for row in part.sums}:
            left = (p.sums[row] for p in self.parts if row in p.sums and p not in self.fitted)
            target = linear((1, each) for each in (self.affine[row], *left))
            outputs[row] = replace(outputs[row], target=target)
        tolerances = _tolerances(self.claim) - sum(self.fitted.values(), np.zeros(len(outputs)))
        return replace(self.claim, outputs=tuple(outputs)).with_eps(tolerances.tolist())

    @cached_property
    def blocks(self) -> BlocksForecast:
        return forecast_blocks(self.rest)

    @property
    def wires(self) -> int:
        """About how many each layer has."""
        return sum(bool(each.variables) for each in self.affine)

    def neurons(self, known: dict[JointPart, float], scale: float) -> float:
        """A forecast, in which some fits have known sizes and that of the blocks is scaled."""
        fits = (known.get(part) or part.fitted_neurons(own) for part, own in self.fitted.items())
        depth = max(FITTED_DEPTH * bool(self.fitted), STAGE_DEPTH * self.blocks.stages)
        return sum(fits) + scale * self.blocks.neurons + self.wires * depth


def _tolerances(claim: Claim) -> Floats:
    return np.array([float(output.eps) for output in claim.outputs])


def splits(claim: Claim, most_boxes: float, most_fits: int) -> list[Split]:
    """Those that may win, each of which fits something.

    Multiplying out leaves the blocks more to do if some term then cannot be fitted. So the outputs
    that have such a term are also tried as they are written.
    """
    if len(walk(claim.targets)) > MOST_NODES:
        return []
    terms = [terms_in(target) for target in claim.targets]
    found, hard = _splits_of_terms(claim, terms, most_boxes, most_fits)
    written = [
        terms_in(target, multiply_out=row not in hard) for row, target in enumerate(claim.targets)
    ]
    if written != terms:
        found += _splits_of_terms(claim, written, most_boxes, most_fits)[0]
    return found


def _splits_of_terms(
    claim: Claim, terms: Sequence[Sequence[Expr]], most_boxes: float, most_fits: int
) -> tuple[list[Split], set[int]]:
    """Also the outputs with a part that is too hard to fit."""
    affine = [linear((1, term) for term in own if is_affine(term)) for own in terms]
    curved = ((row, term) for row, own in enumerate(terms) for term in own if not is_affine(term))
    parts, allowed = parts_by_span(curved, claim.domain), (1 - RESERVE) * _tolerances(claim)
    if len(parts) > MOST_PARTS or not any(1 < len(p.basis) <= MOST_ARGUMENTS for p in parts):
        return [], set(range(len(terms)))
    parts = merge_parts(parts, allowed, most_boxes)
    gains, staged, hard = dict[JointPart, float](), set[JointPart](), set[int]()
    for part, own in zip(parts, part_shares(parts, allowed, [True] * len(parts)), strict=True):
        if len(part.basis) > MOST_ARGUMENTS or not part.proof_boxes(own) <= most_boxes:
            hard.update(part.rows)
        elif len(part.basis) > 1:
            blocks = forecast_blocks(part.claim(own))
            gains[part] = blocks.neurons - part.fitted_neurons(own)
            staged |= {part} if blocks.stages > 1 else set()

    def split(chosen: Sequence[JointPart]) -> Split:
        given = zip(parts, part_shares(parts, allowed, [p in chosen for p in parts]), strict=True)
        return Split(claim, affine, parts, {part: own for part, own in given if part in chosen})

    # Fitting a part at a loss may still pay, if it spares all wires a stage of blocks.
    ranked = sorted(gains, key=lambda part: -gains[part])
    winners = tuple(part for part in ranked if gains[part] > 0)
    flattening = tuple(part for part in ranked if gains[part] > 0 or part in staged)
    choices = dict.fromkeys([winners[:most_fits], flattening[:most_fits]])
    return [split(chosen) for chosen in choices if chosen], hard
