"""Recognise the targets that the textbook covers, however they are written."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from relucli.core.expression.node import PI, Expr, bottom_up, const, linear, substitute, walk
from relucli.core.expression.text import to_text
from relucli.errors import BadInput

MAX_DEGREE = 64
MOST_TERMS = 500  # monomials and waves, once the brackets are opened
MOST_PAIRS = 50 * MOST_TERMS  # of terms that are multiplied to open one pair of brackets

Monomial = tuple[str, ...]  # its variables with repeats, sorted
Polynomial = dict[Monomial, Expr]  # the coefficients are constant expressions


def _past_the_limit(limit: str) -> BadInput:
    return BadInput(f"--method textbook takes {limit}, and this target has more; try --method auto")


def _not_covered(part: Expr) -> BadInput:
    return BadInput(
        "--method textbook covers polynomials, and sums of them and of terms c*cos(a*x + b) or the "
        f"same with sin. {to_text(part, 60)} is none of these; try --method auto"
    )


def expand(expr: Expr, symbols: Mapping[Expr, str] | None = None) -> Polynomial:
    """Each node in `symbols` counts as a variable of that name. Raises BadInput."""
    constants = [node for node in walk([expr], lambda n: not n.variables) if not node.variables]
    known: dict[Expr, Polynomial] = {node: {(): node} for node in constants}
    known |= {node: {(name,): const(1)} for node, name in (symbols or {}).items()}
    return bottom_up([expr], _expand_node, known)[0]


def _expand_node(node: Expr, parts: list[Polynomial]) -> Polynomial:
    one: Polynomial = {(): const(1)}
    if node.op == "var":
        return {(node.value,): const(1)}
    if node.op == "sum":
        scaled = zip(node.value, [one, *parts], strict=True)
        return _collect([(m, c * weight) for weight, part in scaled for m, c in part.items()])
    if node.op == "mul":
        return _multiply(*parts)
    if node.op == "div" and not node.args[1].variables:
        return {monomial: c / node.args[1] for monomial, c in parts[0].items()}
    if node.op == "pow" and node.args[1].op == "const":
        exponent = node.args[1].value
        if exponent.denominator == 1 and exponent >= 0:
            _require_degree(exponent)
            power = one
            for _ in range(int(exponent)):
                power = _multiply(power, parts[0])
            return power
    raise _not_covered(node)


def _require_degree(degree: int) -> None:
    if degree > MAX_DEGREE:
        raise _past_the_limit(f"a degree of at most {MAX_DEGREE}")


def _multiply(left: Polynomial, right: Polynomial) -> Polynomial:
    if len(left) * len(right) > MOST_PAIRS:
        raise _past_the_limit(f"at most {MOST_PAIRS:,} pairs of terms in a product of two sums")
    return _collect(
        [(tuple(sorted(m + n)), c * d) for m, c in left.items() for n, d in right.items()]
    )


def _collect(terms: Sequence[tuple[Monomial, Expr]]) -> Polynomial:
    alike: dict[Monomial, list[tuple[int, Expr]]] = {}
    for monomial, coefficient in terms:
        alike.setdefault(monomial, []).append((1, coefficient))
    sums = {monomial: linear(each) for monomial, each in alike.items()}
    result = {monomial: c for monomial, c in sums.items() if c != const(0)}
    if len(result) > MOST_TERMS:
        raise _past_the_limit(f"at most {MOST_TERMS} terms, once the brackets are opened")
    _require_degree(max(map(len, result), default=0))
    return result


@dataclass(frozen=True)
class Chain:
    """c₀ + c₁x₁ + c₂x₁x₂ + ...: monomials of which each divides the next."""

    factors: tuple[str, ...]
    coefficients: tuple[Expr, ...]

    @property
    def products(self) -> int:
        return max(0, len(self.factors) - 1)


def chains_of(polynomial: Polynomial) -> list[Chain]:
    """From the highest degree down, each monomial joins the first chain that it can.

    >>> from relucli.core.expression.parse import parse
    >>> for chain in chains_of(expand(parse("2*(x + 1)*(x - 1) + y^2 + x^2*z"))):
    ...     print(chain.factors, [int(c.value) for c in chain.coefficients])
    ('x', 'x', 'z') [-2, 0, 2, 1]
    ('y', 'y') [0, 0, 1]
    """
    groups: list[dict[Monomial, Counter[str]]] = []
    for monomial in sorted(polynomial, key=lambda each: (-len(each), each)):
        powers = Counter(monomial)
        group = next((g for g in groups if powers <= next(reversed(g.values()))), None)
        if group is None:
            groups.append(group := {})
        group[monomial] = powers
    return [_chain({monomial: polynomial[monomial] for monomial in group}) for group in groups]


def _chain(polynomial: Polynomial) -> Chain:
    factors: list[str] = []
    for smaller, larger in pairwise(sorted({(), *polynomial}, key=len)):
        factors += sorted((Counter(larger) - Counter(smaller)).elements())
    prefixes = (tuple(sorted(factors[:k])) for k in range(len(factors) + 1))
    return Chain(tuple(factors), tuple(polynomial.get(each, const(0)) for each in prefixes))


@dataclass(frozen=True)
class Sinusoid:
    """height·cos(Σ rate·variable + phase)."""

    rates: dict[str, Expr]
    phase: Expr
    height: Expr
    written: Expr  # as the target has it


def split_off_waves(target: Expr) -> tuple[Expr, list[Sinusoid]]:
    """The target as a polynomial and sinusoids. Raises BadInput if it is no such sum."""
    calls = [node for node in walk([target]) if node.op in ("cos", "sin") and node.variables]
    symbols = {call: f"#{k}" for k, call in enumerate(calls)}
    terms, names = expand(target, symbols), set(symbols.values())
    if any(len(monomial) > 1 and names.intersection(monomial) for monomial in terms):
        raise _not_covered(target)
    waves = [_sinusoid(call, terms[name,]) for call, name in symbols.items() if (name,) in terms]
    return substitute([target], dict.fromkeys(calls, const(0)))[0], waves


def _sinusoid(call: Expr, height: Expr) -> Sinusoid:
    angle = expand(call.args[0])
    if max(map(len, angle), default=0) != 1:
        raise _not_covered(call)
    phase = angle.pop((), const(0))
    phase = phase - PI / 2 if call.op == "sin" else phase
    return Sinusoid({name: rate for (name,), rate in angle.items()}, phase, height, height * call)
