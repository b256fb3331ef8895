"""Targets as sums of terms, and the few affine combinations of the inputs that a term reads."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import lru_cache

from flint import fmpq, fmpq_mat

from relucli.core.expression.node import Expr, const, linear, substitute, terms_of, var, walk

Directions = tuple[Expr, ...]  # a basis of linear forms of the inputs, in reduced echelon form
WHOLE_RANK = 2  # a product of no more directions is not multiplied out
MOST_TERMS = 64  # nor is one that would give more terms


def _linear_part(expr: Expr) -> Expr:
    return linear((weight, term) for weight, term in terms_of(expr)[1] if term.op == "var")


@lru_cache(maxsize=4096)
def directions_of(expr: Expr) -> Directions:
    """The expression reads the inputs only through these.

    >>> from relucli.core.expression.parse import parse
    >>> from relucli.core.expression.text import to_text
    >>> [to_text(each) for each in directions_of(parse("w^2*sin(a-b)/(2+cos(2*b-2*a+1))"))]
    ['a - b', 'w']
    """
    arguments = (arg for node in walk([expr]) if node.op != "sum" for arg in node.args)
    return basis_of(map(_linear_part, [expr, *arguments]))


def basis_of(forms: Iterable[Expr]) -> Directions:
    """Equal spans have equal bases, and an input that lies in the span is a member."""
    rows = [{x.value: c for c, x in terms_of(form)[1]} for form in set(forms) if form.variables]
    names = sorted({name for row in rows for name in row})
    entries = [fmpq(*row.get(name, 0).as_integer_ratio()) for row in rows for name in names]
    reduced, rank = fmpq_mat(len(rows), len(names), entries).rref()
    return tuple(
        linear((Fraction(int(c.p), int(c.q)), var(n)) for c, n in zip(row, names, strict=True) if c)
        for row in reduced.tolist()[:rank]
    )


def in_directions(exprs: Sequence[Expr], basis: Directions, names: Sequence[str]) -> list[Expr]:
    """The expressions, with a variable of each name standing for a member of their basis.

    A form in the span is Σ (its weight on a member's first input)·member.
    """
    inputs = {var(name): const(0) for expr in exprs for name in expr.variables}
    firsts = {var(min(form.variables)): var(n) for form, n in zip(basis, names, strict=True)}
    return substitute(exprs, inputs | firsts)


def terms_in(target: Expr, multiply_out: bool = True) -> list[Expr]:
    """Terms that add up to the target. Only products of many directions are multiplied out.

    >>> from relucli.core.expression.parse import parse
    >>> from relucli.core.expression.text import to_text
    >>> [to_text(each) for each in terms_in(parse("x + (sin(y) - z^2)/cos(w)"))]
    ['x', 'sin(y)/cos(w)', '(-z^2)/cos(w)']
    """
    known: dict[Expr, list[Expr]] = {}
    opened = ("sum", "mul", "div") if multiply_out else ("sum",)
    for node in walk([target], lambda each: each.op not in opened):
        known[node] = _terms(node, known) if node.op in opened else [node]
    return known[target]


def _terms(node: Expr, known: dict[Expr, list[Expr]]) -> list[Expr]:
    if node.op == "sum":  # its affine part stays one factor, which is one direction
        affine = _linear_part(node) + node.value[0]
        others = ((weight, arg) for weight, arg in terms_of(node)[1] if arg.op != "var")
        terms = [weight * term for weight, arg in others for term in known[arg]]
        return [affine] * (affine != const(0)) + terms
    if len(directions_of(node)) <= WHOLE_RANK:
        return [node]
    left, right = node.args
    if node.op == "div":
        return [term / right for term in known[left]]
    if len(known[left]) * len(known[right]) > MOST_TERMS:
        return [node]
    return [a * b for a in known[left] for b in known[right]]
