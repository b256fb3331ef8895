"""Terms gathered into parts of a few directions, and what each part would cost."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import combinations

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.joint.terms import Directions, basis_of, directions_of, in_directions
from relucli.compiler.whole.forecast import boxes_to_resolve, neurons_to_resolve
from relucli.compiler.whole.samples import Samples
from relucli.core.claim.claim import Claim, Output
from relucli.core.claim.domain import Domain
from relucli.core.expression.interval import Interval
from relucli.core.expression.node import Expr, linear, terms_of
from relucli.errors import BadInput

MOST_ARGUMENTS = 4
CLEAR_GAIN = 0.2  # that a further argument must promise, as it slows the fit and the proof
SHARE_ROUNDS = 8
DEEP_ELASTICITY = 0.4  # blocks grow this much slower with their accuracy than a fit does


@dataclass(frozen=True, eq=False)
class JointPart:
    """Terms of the targets that read the inputs only through `basis`."""

    sums: Mapping[int, Expr]  # by the output to which each is added
    basis: Directions
    domain: Domain

    @property
    def rows(self) -> list[int]:
        return sorted(self.sums)

    def claim(self, tolerances: Floats) -> Claim:
        """On the box of its arguments. There is a tolerance for each of the whole's outputs."""
        sums = [self.sums[row] for row in self.rows]
        return _claim_on_box(sums, self.basis, self.domain, tolerances[self.rows].tolist())

    @cached_property
    def hardness(self) -> Floats:
        """For each of its rows, as `Samples.pieces` at a tolerance of 1."""
        return np.array([_hardness(self.sums[row], self.domain) for row in self.rows])

    def pieces(self, tolerances: Floats) -> Floats:
        return self.hardness / np.sqrt(tolerances[self.rows])

    def fitted_neurons(self, tolerances: Floats) -> float:
        """About what a fit reaches. The constants are fitted to measured sizes."""
        pieces = self.pieces(tolerances) + 1e-9
        most, rank = float(pieces.max()), len(self.basis)
        outputs, growth = float(pieces.sum()) / most, 1.25 + most / 50
        return 2 + 0.85 * neurons_to_resolve(most) * outputs**0.4 * growth ** (rank - 2)

    def proof_boxes(self, tolerances: Floats) -> float:
        return boxes_to_resolve(float(self.pieces(tolerances).max()), len(self.basis))


def _claim_on_box(
    exprs: Sequence[Expr], basis: Directions, domain: Domain, tolerances: Sequence[float]
) -> Claim:
    names = tuple(f"t{k + 1}" for k in range(len(basis)))
    box = Domain(names, tuple(_span(form, domain) for form in basis))
    pairs = zip(in_directions(exprs, basis, names), tolerances, strict=True)
    return Claim(box, tuple(Output(f"y{k}", f, Fraction(e)) for k, (f, e) in enumerate(pairs)))


def _span(form: Expr, domain: Domain) -> Interval:
    ends = dict(zip(domain.names, domain.outer.T.tolist(), strict=True))
    parts = [sorted(c * Fraction(end) for end in ends[x.value]) for c, x in terms_of(form)[1]]
    return Interval.between(*map(sum, zip(*parts, strict=True)))


@lru_cache(maxsize=1024)
def _hardness(expr: Expr, domain: Domain) -> float:
    basis = directions_of(expr)
    if len(basis) > 2 * MOST_ARGUMENTS:  # it is never fitted, so only its share depends on this
        return 1.0
    with suppress(BadInput, np.linalg.LinAlgError):
        return Samples(_claim_on_box([expr], basis, domain, [1])).pieces if basis else 0.0
    return 1.0


def parts_by_span(terms: Iterable[tuple[int, Expr]], domain: Domain) -> list[JointPart]:
    """From (output, term): a part for each span that occurs."""
    found: dict[Directions, dict[int, list[Expr]]] = defaultdict(lambda: defaultdict(list))
    for row, term in terms:
        found[directions_of(term)][row].append(term)
    return [
        JointPart(
            {row: linear((1, each) for each in own) for row, own in rows.items()}, basis, domain
        )
        for basis, rows in found.items()
    ]


def part_shares(
    parts: Sequence[JointPart], allowed: Floats, is_fitted: Sequence[bool]
) -> list[Floats]:
    """Each part's tolerances. Sizes are least where they go with −d size / d log tolerance."""
    weights = np.zeros((len(parts), len(allowed)))
    for own, part in zip(weights, parts, strict=True):
        own[part.rows] = 1
    for _ in range(SHARE_ROUNDS):
        tolerances = allowed * weights / np.maximum(weights.sum(0), 1e-300)
        for own, part, given, fitted in zip(weights, parts, tolerances, is_fitted, strict=True):
            pieces = part.pieces(given) + 0.5
            size = part.fitted_neurons(given) if fitted else DEEP_ELASTICITY * pieces.max()
            own[part.rows] = np.sqrt(own[part.rows] * size * pieces**2 / (pieces**2).sum())
    return list(allowed * weights / np.maximum(weights.sum(0), 1e-300))


def merge_parts(parts: Sequence[JointPart], allowed: Floats, most_boxes: float) -> list[JointPart]:
    """Join two parts at a time, while one fit is forecast to be smaller than two."""
    given = dict(zip(parts, part_shares(parts, allowed, [True] * len(parts)), strict=True))
    gains: dict[tuple[JointPart, JointPart], tuple[float, JointPart]] = {}

    def consider(a: JointPart, b: JointPart) -> None:
        if not _inputs(a) & _inputs(b) or max(len(a.basis), len(b.basis)) > MOST_ARGUMENTS:
            return
        basis = basis_of([*a.basis, *b.basis])
        if not 1 < len(basis) <= MOST_ARGUMENTS:
            return
        rows = sorted(a.sums.keys() | b.sums.keys())
        sums = {row: linear((1, p.sums[row]) for p in (a, b) if row in p.sums) for row in rows}
        both, tolerances = JointPart(sums, basis, a.domain), given[a] + given[b]
        apart = a.fitted_neurons(given[a]) + b.fitted_neurons(given[b])
        gain = apart - both.fitted_neurons(tolerances)
        is_wider = len(basis) > max(len(a.basis), len(b.basis))
        if gain > is_wider * CLEAR_GAIN * apart and both.proof_boxes(tolerances) <= most_boxes:
            gains[a, b] = gain / apart, both

    for pair in combinations(parts, 2):
        consider(*pair)
    while gains:
        (a, b), (_, both) = max(gains.items(), key=lambda item: item[1][0])
        given[both] = given.pop(a) + given.pop(b)
        gains = {pair: each for pair, each in gains.items() if a not in pair and b not in pair}
        for other in list(given)[:-1]:
            consider(other, both)
    return list(given)


def _inputs(part: JointPart) -> frozenset[str]:
    return frozenset().union(*(form.variables for form in part.basis))
