"""An expression as a sum of terms g(Vᵀx), each with as few directions as we can find.

If VᵀV = I, then (w, b) ↦ (Vw, b) maps g's neurons to f's, and ‖f‖ = ‖g‖ in any dimension.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from relucli.arrays import Floats
from relucli.core.expression.node import (
    PI,
    Expr,
    bottom_up,
    call,
    linear,
    substitute,
    terms_of,
    var,
)
from relucli.core.expression.text import to_text
from relucli.errors import about
from relucli.guess.floats import evaluate
from relucli.guess.ridges import as_multiple

PARALLEL = 1e-12  # directions closer than this are one


@dataclass(frozen=True)
class Summand:
    expr: Expr
    names: Sequence[str]
    basis: Floats  # orthonormal rows; the summand depends on x only through basis·x

    def along(self, origin: Floats, steps: Floats) -> Expr:
        """The summand at x = origin + Σ t_k·steps[k], over variables t (or t1, t2, ...)."""
        ts = [var(name) for name in coordinates(len(steps))]
        places = zip(self.names, origin.tolist(), steps.T.tolist(), strict=True)
        moved = {
            var(name): linear(zip(map(_decimal, step), ts, strict=True), _decimal(start))
            for name, start, step in places
            if name in self.expr.variables
        }
        return substitute([self.expr], moved)[0]

    def naming_in_errors(self) -> AbstractContextManager[None]:
        """Complaints about `along` speak of t, so say which of the user's terms that is."""
        return about(f"in {to_text(self.expr, 60)}, with t measured along its direction")


def _decimal(number: float) -> Fraction:
    """The shortest decimal that rounds to the number, which reads better in a message."""
    return Fraction(repr(number))


def coordinates(count: int) -> list[str]:
    return ["t"] if count == 1 else [f"t{k + 1}" for k in range(count)]


def split_summands(f: Expr, names: Sequence[str]) -> list[Summand]:
    """Summands that add up to f. Those with one direction are ridges, and no two share it.

    >>> from relucli.core.expression.parse import parse
    >>> f = parse("sin(x + pi*y) + (x/pi + y)^2 + x*exp(z)")
    >>> [len(each.basis) for each in split_summands(f, "xyz")]
    [1, 2]
    """
    finder = _GradientFinder(names)
    if len(whole := finder.basis(f)) <= 1:
        return [Summand(f, names, whole if len(whole) else np.eye(1, len(names)))]
    affine: list[Expr] = []
    groups: dict[bytes, list[Expr]] = {}
    for term in finder.terms(f):
        if finder.gradient(term) is None:
            groups.setdefault(_subspace_key(finder.basis(term)), []).append(term)
        else:
            affine.append(term)
    # The affine terms have the least norm when added up, and a constant may join any summand.
    rest = linear((1, term) for term in affine)
    basis = finder.basis(rest)
    groups.setdefault(_subspace_key(basis) if len(basis) or not groups else min(groups), []).append(
        rest
    )
    sums = [linear((1, term) for term in terms) for terms in groups.values()]
    bases = [finder.basis(each) for each in sums]
    return [
        Summand(each, names, basis if len(basis) else np.eye(1, len(names)))
        for each, basis in zip(sums, bases, strict=True)
    ]


def _subspace_key(basis: Floats) -> bytes:
    """The same for two bases of one subspace: the projection of a fixed vector onto it."""
    probe = np.sin(np.arange(1, basis.shape[1] + 1) ** 2)
    return (np.round(basis.T @ (basis @ probe), 10) + 0.0).tobytes()


class _GradientFinder:
    def __init__(self, names: Sequence[str]) -> None:
        self.index = {name: i for i, name in enumerate(names)}
        self.known: dict[Expr, Floats | None] = {}

    def gradient(self, expr: Expr) -> Floats | None:
        """The gradient of an affine expression; None for any other."""
        return bottom_up([expr], self._gradient, self.known)[0]

    def _gradient(self, node: Expr, args: list[Floats | None]) -> Floats | None:
        result: Floats | None = None
        if not node.variables or node.op == "var":
            result = np.zeros(len(self.index))
            result[[self.index[name] for name in node.variables]] = 1
        elif (scaled := as_multiple(node)) is not None:
            factor, inner = scaled
            if (slope := args[node.args.index(inner)]) is not None:
                result = float(evaluate([factor], {})[0]) * slope
        elif node.op == "sum" and all(arg is not None for arg in args):
            result = np.array(node.value[1:], dtype=float) @ np.array(args)
        self.known[node] = result
        return result

    def basis(self, expr: Expr) -> Floats:
        """Orthonormal rows that span the gradients of the expression's largest affine parts."""
        self.gradient(expr)
        slopes: list[Floats] = [np.zeros(len(self.index))]
        stack, seen = [expr], {expr}
        while stack:
            node = stack.pop()
            if (slope := self.known[node]) is not None:
                slopes.append(slope)
                continue
            inner = list(node.args)
            if node.op == "sum":
                pairs = [(float(w), self.known[term]) for w, term in terms_of(node)[1]]
                slopes.append(sum((w * s for w, s in pairs if s is not None), slopes[0]))
                inner = [term for term in inner if self.known[term] is None]
            stack += [term for term in inner if term not in seen]
            seen.update(inner)
        return _orthonormal_basis(np.array(slopes))

    def terms(self, f: Expr) -> Iterator[Expr]:
        """Terms that add up to f, with products and maxima rewritten as ridges if possible."""
        stack = [(linear([], 1), f)]
        while stack:
            factor, node = stack.pop()
            if self.gradient(node) is not None or len(self.basis(node)) <= 1:
                yield factor * node
            elif node.op == "sum":
                constant, terms = terms_of(node)
                yield factor * constant
                stack += [(factor * weight, term) for weight, term in reversed(terms)]
            elif (scaled := as_multiple(node)) is not None:
                stack.append((factor * scaled[0], scaled[1]))
            elif (rewritten := self._rewrite_as_ridges(node)) is not None:
                stack.append((factor, rewritten))
            else:
                yield factor * node

    def _rewrite_as_ridges(self, node: Expr) -> Expr | None:
        if node.op not in ("mul", "max", "min"):
            return None
        a, b = node.args
        if node.op != "mul":
            return (a + b + (1 if node.op == "max" else -1) * call("abs", a - b)) / 2
        if {a.op, b.op} <= {"sin", "cos"}:
            u, v = (each.args[0] - (each.op == "sin") * PI / 2 for each in (a, b))
            return (call("cos", u + v) + call("cos", u - v)) / 2
        slope_a, slope_b = self.gradient(a), self.gradient(b)
        if slope_a is None or slope_b is None:
            return None
        # This ratio makes the two squares' directions orthogonal.
        ratio = Fraction(float(np.linalg.norm(slope_a) / np.linalg.norm(slope_b)))
        return ((a + ratio * b) ** 2 - (a - ratio * b) ** 2) / (4 * ratio)


def _orthonormal_basis(vectors: Floats) -> Floats:
    size = np.abs(vectors).max(axis=1, keepdims=True)
    vectors = vectors[size[:, 0] > 0] / size[size[:, 0] > 0]
    if not len(vectors):
        return vectors
    _, singular, basis = np.linalg.svd(vectors, full_matrices=False)
    rank = int((singular > PARALLEL * singular[0]).sum())
    # One direction is kept as written, so that an axis stays exactly an axis.
    return (
        basis[:rank] if rank > 1 else _with_positive_lead(vectors[:1] / np.linalg.norm(vectors[0]))
    )


def _with_positive_lead(row: Floats) -> Floats:
    return row * np.sign(row[row != 0][0])
