"""Ridge functions: finding the parts of an expression that depend on one linear combination.

A *form* is a sum of constants and rational multiples of atoms. An *atom* is an input or a *piece*:
a function of T at T = a *ridge*. A ridge is a form without a constant, and stands for all of its
multiples, so that sin(x + y) and (2x + 2y)² are pieces on the same ridge.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from relucli.core.claim.hints import T
from relucli.core.expression.node import Expr, bottom_up, const, linear, rebuild, terms_of, var


@dataclass(frozen=True)
class RidgePiece:
    function: Expr
    ridge: Expr
    sealed: bool = False  # functions of this piece are not composed with it


def atoms_of(form: Expr) -> dict[Expr, Fraction]:
    return {part: weight for weight, part in terms_of(form)[1] if part.variables}


def offset_of(form: Expr) -> Expr:
    constant, terms = terms_of(form)
    return linear([term for term in terms if not term[1].variables], constant)


def as_multiple(node: Expr) -> tuple[Expr, Expr] | None:
    """(c, a) if the node is a product or quotient c·a, with c constant."""
    if node.op == "div" and not node.args[1].variables:
        return 1 / node.args[1], node.args[0]
    if node.op == "mul" and not all(arg.variables for arg in node.args):
        factor, inner = sorted(node.args, key=lambda arg: bool(arg.variables))
        return factor, inner
    return None


def is_affine(expr: Expr) -> bool:
    """Whether the expression is written as an affine one, such as pi·(t + 1)/sqrt(2)."""

    def affine(node: Expr, args: list[bool]) -> bool:
        if not any(arg.variables for arg in node.args):
            return True
        return all(args) and (node.op == "sum" or as_multiple(node) is not None)

    return bottom_up([expr], affine)[0]


def is_squared_line(term: Expr) -> bool:
    """Whether it is (a·T + b)²."""
    return term.op == "pow" and term.args[1] == const(2) and list(atoms_of(term.args[0])) == [T]


class Ridges:
    """The ridges and pieces met so far. Each depends only on earlier ones.

    >>> from relucli.core.claim.hints import T
    >>> from relucli.core.expression.node import call
    >>> x, y, ridges = var("x"), var("y"), Ridges()
    >>> wave = ridges.join_on_ridge(call("sin", x + y), [x + y])
    >>> ridges.over(wave + 2 * x + 2 * y, x + y) == call("sin", T) + 2 * T
    True
    >>> ridges.join_on_ridge(x * y, [x, y]) is None
    True
    """

    def __init__(self) -> None:
        self.pieces: dict[Expr, RidgePiece] = {}  # by the atom that stands for each
        self._atoms: dict[RidgePiece, Expr] = {}
        self._ridges: dict[Expr, Expr] = {}  # by the multiple whose leading weight is 1
        self._directions: dict[Expr, tuple[Expr, Fraction]] = {}

    @property
    def in_order(self) -> list[Expr]:
        return list(self._ridges.values())

    def direction(self, form: Expr) -> tuple[Expr, Fraction]:
        """(ridge, scale) with form = scale·ridge + a constant. The form must not be constant."""
        if form not in self._directions:
            weights = atoms_of(form)
            lead = min(weights, key=lambda atom: atom.digest)
            unit = linear((weight / weights[lead], atom) for atom, weight in weights.items())
            first = unit if len(weights) == 1 else form - offset_of(form)
            ridge = self._ridges.setdefault(unit, first)
            self._directions[form] = ridge, weights[lead] / atoms_of(ridge)[lead]
        return self._directions[form]

    def over(self, form: Expr, ridge: Expr) -> Expr | None:
        """The form as a function of T at T = ridge, if it is one."""
        terms, rest = [(Fraction(1), offset_of(form))], {}
        for atom, weight in atoms_of(form).items():
            piece = self.pieces.get(atom)
            if piece and piece.ridge == ridge and not piece.sealed:
                terms.append((weight, piece.function))
            else:
                rest[atom] = weight
        if rest:
            along = atoms_of(ridge)
            if rest.keys() != along.keys():
                return None
            scale, *others = {rest[atom] / along[atom] for atom in rest}
            if others:
                return None
            terms.append((scale, T))
        return linear(terms)

    def split(self, form: Expr) -> tuple[Expr, Expr]:
        """(function, ridge) for a form that is not constant, with the most in the function."""
        if pieces := [atom for atom in atoms_of(form) if atom in self.pieces]:
            ridge = self.pieces[max(pieces, key=lambda atom: atom.value)].ridge
            if (function := self.over(form, ridge)) is not None:
                return function, ridge
        ridge, scale = self.direction(form)
        return scale * T + offset_of(form), ridge

    def join_on_ridge(self, node: Expr, forms: Sequence[Expr]) -> Expr | None:
        """The node's operation on these forms, if they are all functions of one ridge."""
        ridges = [self.split(form)[1] for form in forms if form.variables]
        if not ridges:
            return rebuild(node, forms)
        for ridge in dict.fromkeys(ridges):
            functions = [each for form in forms if (each := self.over(form, ridge)) is not None]
            if len(functions) == len(forms):
                return self.apply(rebuild(node, functions), ridge)
        return None

    def apply(self, function: Expr, ridge: Expr, sealed: bool = False) -> Expr:
        """The form of function(T) at T = ridge: a piece for each of its terms."""

        def atom(part: Expr) -> Expr:
            if part == T or not part.variables:
                return ridge if part == T else part
            piece = RidgePiece(part, ridge, sealed)
            if piece not in self._atoms:
                self._atoms[piece] = var(f"@{len(self.pieces):09}")
                self.pieces[self._atoms[piece]] = piece
            return self._atoms[piece]

        constant, terms = terms_of(function)
        return linear([(weight, atom(part)) for weight, part in terms], constant)
