"""Sums of products as sums of squares, which are functions of one ridge.

With a and b centred and scaled to [−1, 1], a product is written in one of three ways:

    pairs       ab = ((a + b)² − (a − b)²)/4
    lean        ab = ((a + b)² − a² − b²)/2      free where a and b have blocks that a², b² can join
    diagonal    Σ ab = yᵀQy, as rank(Q) squares   Lagrange's reduction, in exact arithmetic
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from relucli.compiler.blocks.forms import SampledRidges
from relucli.core.claim.hints import T
from relucli.core.expression.node import Expr, const, linear, terms_of
from relucli.guess.ridges import atoms_of

MOST_DIAGONAL = 64  # variables of a quadratic form; the reduction is cubic, on growing fractions

Vector = dict[Expr, Fraction]


@dataclass(frozen=True)
class Product:
    weight: Fraction
    left: Expr  # noted forms
    right: Expr
    piece: Expr | None = None  # the atom, if this is a square that is a piece already


class Squares:
    def __init__(self, forms: SampledRidges, fewest: bool) -> None:
        self.forms, self.fewest = forms, fewest
        self._existing: set[Expr] = set()  # pieces of earlier forms: to use them again is free

    def form_of_sum(self, rest: Expr, products: list[Product]) -> Expr:
        """The form of rest + Σ products."""
        if not self.fewest:
            return linear((1, form) for form in [rest, self._pairs(products)])
        squares = list(self._squares_in(rest))
        parts = [
            linear([(1, rest), *((-each.weight, each.piece) for each in squares if each.piece)])
        ]
        busy = self._new_ridges(parts[0])
        for group in self._connected_groups(products + squares):
            ways = [self._pairs(group), self._lean(group)]
            if len(group) > 1 and len(self._bases(group)) <= MOST_DIAGONAL:
                ways.append(self._diagonal(group))
            parts.append(min(ways, key=lambda way: len(self._new_ridges(way) - busy)))
            busy |= self._new_ridges(parts[-1])
        total = linear((1, part) for part in parts)
        self._existing.update(atoms_of(total))
        return total

    def _new_ridges(self, form: Expr) -> set[Expr]:
        pieces = self.forms.pieces
        return {pieces[a].ridge for a in atoms_of(form) if a in pieces and a not in self._existing}

    def _squares_in(self, form: Expr) -> Iterator[Product]:
        for atom, weight in atoms_of(form).items():
            piece = self.forms.pieces.get(atom)
            if piece and piece.function.op == "pow" and piece.function.args[1] == const(2):
                base = piece.function.args[0]
                if self.forms.of_inputs(piece.ridge) and [t for _, t in terms_of(base)[1]] == [T]:
                    side = self.forms.apply(base, piece.ridge)
                    yield Product(weight, side, side, atom)

    def _vector(self, form: Expr) -> Vector:
        """The form, less a rational, over the variables of a quadratic form."""
        constant, terms = terms_of(form)
        if self.forms.of_inputs(form) and all(part.variables for _, part in terms):
            return atoms_of(form)
        scale = self.forms.direction(form)[1]
        return {(form - constant) / scale: scale}

    def _bases(self, products: list[Product]) -> list[Expr]:
        sides = (side for each in products for side in (each.left, each.right))
        return list(dict.fromkeys(base for side in sides for base in self._vector(side)))

    def _connected_groups(self, products: list[Product]) -> list[list[Product]]:
        """Groups that have no variable in common."""
        groups: dict[int, list[Product]] = {}
        owner: dict[Expr, int] = {}
        for number, product in enumerate(products):
            met = sorted({owner[base] for base in self._bases([product]) if base in owner})
            home = max(met, key=lambda key: len(groups[key]), default=number)
            moved = [each for key in met if key != home for each in groups.pop(key)] + [product]
            groups.setdefault(home, []).extend(moved)
            owner.update(dict.fromkeys(self._bases(moved), home))
        return list(groups.values())

    def _square(self, terms: list[tuple[Fraction, Expr]], shift: Fraction) -> Expr:
        """(Σ weight·form − shift)², for noted forms."""
        form = linear(terms, -shift)
        if not form.variables:
            return form**2
        self.forms.note(form, linear([(c, self.forms.reading(each)) for c, each in terms], -shift))
        function, ridge = self.forms.split(form)
        lead = next(iter(atoms_of(function).values()))  # so that equal squares are one piece
        return lead**2 * self.forms.apply((function / lead) ** 2, ridge)

    def _pairs(self, products: list[Product]) -> Expr:
        return self._polarise(products, [(1, 1, Fraction(1, 4)), (1, -1, Fraction(-1, 4))])

    def _lean(self, products: list[Product]) -> Expr:
        half = Fraction(1, 2)
        return self._polarise(products, [(1, 1, half), (1, 0, -half), (0, 1, -half)])

    def _polarise(self, products: list[Product], rule: list[tuple[int, int, Fraction]]) -> Expr:
        """Each product by the rule ab = Σ share·(i·a + j·b)², after centring and scaling."""
        terms: list[tuple[Fraction, Expr]] = []
        for each in products:
            if each.piece:
                terms.append((each.weight, each.piece))
                continue
            a, b = each.left, each.right
            (mid_a, half_a), (mid_b, half_b) = (
                self.forms.centre_and_radius(a),
                self.forms.centre_and_radius(b),
            )
            terms.append((each.weight, mid_b * a + mid_a * b - mid_a * mid_b))
            unit = Fraction(2) ** (math.frexp(half_a * half_b)[1] - 1)
            for i, j, share in rule:
                p, q = i * half_b / unit, j * half_a / unit
                square = self._square([(p, a), (q, b)], p * mid_a + q * mid_b)
                terms.append((each.weight * share * unit**2 / (half_a * half_b), square))
        return linear(terms)

    def _diagonal(self, products: list[Product]) -> Expr:
        centres = {base: self.forms.centre_and_radius(base) for base in self._bases(products)}
        matrix: dict[Expr, Vector] = {base: defaultdict(Fraction) for base in centres}
        terms: list[tuple[Fraction, Expr]] = []
        for each in products:
            left, right = self._vector(each.left), self._vector(each.right)
            mid_a, mid_b = (
                terms_of(side)[0] + sum(c * centres[base][0] for base, c in vector.items())
                for side, vector in ((each.left, left), (each.right, right))
            )
            terms.append((each.weight, mid_b * each.left + mid_a * each.right - mid_a * mid_b))
            for i, a in left.items():
                for j, b in right.items():
                    entry = each.weight * a * b * centres[i][1] * centres[j][1] / 2
                    matrix[i][j] += entry
                    matrix[j][i] += entry
        for weight, row in diagonalise(matrix):
            sides = [(c / centres[base][1], base) for base, c in row.items()]
            shift = sum((c * centres[base][0] for c, base in sides), Fraction(0))
            terms.append((weight, self._square(sides, shift)))
        return linear(terms)


def diagonalise(matrix: dict[Expr, Vector]) -> Iterator[tuple[Fraction, Vector]]:
    """Weights and rows with yᵀQy = Σ weight·(row·y)², as many as the symmetric Q has rank.

    For any v with vᵀQv ≠ 0, taking (Qv·y)²/vᵀQv away lowers the rank by one (Wedderburn). Here v is
    eᵢ or eᵢ ± eⱼ at the largest entry, so that the squares cancel little.

    >>> from relucli.core.expression.node import var
    >>> x, y, one = var("x"), var("y"), Fraction(1)
    >>> squares = diagonalise({x: {y: one}, y: {x: one}})
    >>> [(str(weight), [int(c) for c in row.values()]) for weight, row in squares]
    [('1/2', [1, 1]), ('-1/2', [1, -1])]
    """
    rows = {i: defaultdict(Fraction, row) for i, row in matrix.items()}
    while entries := [(i, j) for i, row in rows.items() for j, entry in row.items() if entry]:
        i, j = max(entries, key=lambda at: abs(rows[at[0]][at[1]]) * (2 if at[0] == at[1] else 1))
        sign = 0 if i == j else 1 if rows[i][j] * (rows[i][i] + rows[j][j]) >= 0 else -1
        image = {k: c for k in rows if (c := rows[i].get(k, 0) + sign * rows[j].get(k, 0))}
        pivot = Fraction(image.get(i, 0) + sign * image.get(j, 0))
        for k, a in image.items():
            for m, b in image.items():
                rows[k][m] -= a * b / pivot
        top = max(map(Fraction, image.values()), key=Fraction.__abs__)
        yield top**2 / pivot, {k: c / top for k, c in image.items()}
