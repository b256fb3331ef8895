"""The table of rewrites. Each entry is a pattern, and a function that yields replacements.

The function yields nothing where its side condition fails. A replacement need not be smaller:
`search.py` judges that. The kernel proves the result equal to the target as it was written, by the
rules in docs/proof-by-blocks.md, so an entry may use only what those can confirm.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import combinations
from typing import NamedTuple

from relucli.compiler.rewriting.factoring import divide, factor
from relucli.compiler.rewriting.terms import (
    HALF,
    MOST_TERMS,
    ONE,
    Algebra,
    Term,
    common_factor,
    is_product,
    merge,
    product,
    total,
)
from relucli.core.expression.node import (
    Expr,
    bottom_up,
    call,
    const,
    linear,
    rebuild,
    substitute,
    var,
    walk,
)
from relucli.core.expression.shorthand import SHORTHAND

MOST_CHOICES = 3  # of a factor to take out of a sum, or of a variable to start with
QUANTITY = var("@quantity")


class Rewrite(NamedTuple):
    pattern: Callable[[Expr], bool]
    replacements: Callable[[Algebra, Expr], Iterator[Expr]]
    suits_long_targets: bool = False  # such as converted models, where most rewrites only cost time


def _is_sum(node: Expr) -> bool:
    return node.op == "sum" and len(node.args) <= MOST_TERMS and not _is_multiple(node)


def _is_multiple(node: Expr) -> bool:
    return len(node.args) == 1 and not node.value[0]


def _is_sum_or_product(node: Expr) -> bool:
    return _is_sum(node) or is_product(node)


def collect_powers(algebra: Algebra, node: Expr) -> Iterator[Expr]:
    """w·m·(a/w)² → a²·m/w;  exp(a)/exp(b) → exp(a − b);  √(p·a) → √p·√a for positive p."""
    yield total(algebra.terms(node))


def cancel_factors(algebra: Algebra, node: Expr) -> Iterator[Expr]:
    """1/a + 1/b → (a + b)/(a·b);  (x² − y²)/(x − y) → x + y. Also with brackets rejoined."""
    term = factor(algebra, algebra.term(node))
    yield term.expr
    for (a, own), (b, other) in combinations(term.brackets, 2):
        is_whole = own == other and own.denominator == 1
        if is_whole and a.variables == b.variables and {a, b} <= term.exponents.keys():
            alike = [c for c, power in term.brackets if power == own and c.variables == a.variables]
            joined = algebra.bracket(algebra.expand(Term.of(dict.fromkeys(alike, 1))))
            term = term.without(*alike) * joined ** int(own)
    yield term.expr


def multiply_out(algebra: Algebra, node: Expr) -> Iterator[Expr]:
    """a·(b + c)/d → a·b/d + a·c/d: each bracket by itself, and all of them."""
    term = algebra.term(node)
    for bracket, own in term.brackets if is_product(node) else ():
        if own == 1:
            yield total(merge(term.without(bracket) * each for each in algebra.terms(bracket)))
    yield total(merge(algebra.expand(term)))


def take_out_a_factor(algebra: Algebra, node: Expr) -> Iterator[Expr]:
    """a·b + a·c + d → a·(b + c) + d, for the factors that most terms share."""
    terms = algebra.terms(node)
    for shared in _shared_bases(terms)[:MOST_CHOICES]:
        yield total(_nest(algebra, terms, shared))


def _shared_bases(terms: list[Term]) -> list[tuple[Expr, bool]]:
    """Bases, each as a factor or as a divisor, that several terms have. The commonest first."""
    counts = Counter((base, own > 0) for t in terms for base, own in t.powers if base.variables)
    shared = [key for key, count in counts.items() if count > 1]
    return sorted(shared, key=lambda key: (-counts[key], key[0].digest))


def _nest(algebra: Algebra, terms: list[Term], first: tuple[Expr, bool] | None) -> list[Term]:
    """Horner's scheme in several variables."""
    if not (shared := first or next(iter(_shared_bases(terms)), None)):
        return terms
    group = [t for t in terms if shared in ((base, own > 0) for base, own in t.powers)]
    columns = {base: [t.exponents.get(base, 0) for t in group] for base, _ in group[0].powers}
    common = Term.of({b: max(min(c), 0) + min(max(c), 0) for b, c in columns.items()})
    inside = algebra.bracket(_nest(algebra, [term / common for term in group], None))
    return _nest(algebra, merge([common * inside, *(t for t in terms if t not in group)]), None)


def divide_through(algebra: Algebra, node: Expr) -> Iterator[Expr]:
    """v·s/(k + s) → v/(1 + k/s);  a·b/(a + b) → 1/(1/a + 1/b). The divisor must be positive."""
    term = algebra.term(node)
    for bracket, own in term.brackets:
        terms = algebra.terms(bracket)
        inside = {base for each in terms for base, _ in each.powers if algebra.is_positive(base)}
        outside = {base: -power / own for base, power in term.powers if base in inside}
        divisors = [Term.of({b: p for b, p in t.powers if b in inside}) for t in terms]
        divisors = [each for each in divisors if outside.keys() & each.exponents.keys()]
        for divisor in [Term.of(outside), *divisors[:MOST_CHOICES]] if outside else ():
            quotient = divisor * algebra.bracket([each / divisor for each in terms])
            yield (term.without(bracket) * algebra.power(quotient, own)).expr


def divide_with_remainder(algebra: Algebra, node: Expr) -> Iterator[Expr]:
    """(m·x + n·y)/(m + n) → x + n·(y − x)/(m + n);  (f·q − g·p)/(p·q) → f/p − g/q."""
    term = algebra.term(node)
    for bracket, own in term.brackets:
        bottom = algebra.terms(bracket)
        if own != -1 or any(power < 0 for each in bottom for _, power in each.powers):
            continue
        above = Term.of({b: p for b, p in term.brackets if p > 0 and p.denominator == 1})
        top = algebra.expand(above)
        if len(top) < 2:
            continue
        common = common_factor(top)
        top, rest = [each / common for each in top], term / above * common
        leads = {max(each.exponents, key=lambda b: b.digest) for each in bottom if each.powers}
        for first in sorted(leads, key=lambda base: base.digest)[:MOST_CHOICES]:
            quotient, remainder = divide(top, bottom, first)
            if quotient:
                whole = factor(algebra, algebra.bracket(quotient)) * rest.without(bracket)
                yield whole.expr + (factor(algebra, algebra.bracket(remainder)) * rest).expr


def shift_exponentials(algebra: Algebra, node: Expr) -> Iterator[Expr]:
    """exp(a) + exp(b) → exp(a + softplus(b − a)), as a factor or under a logarithm.

    The term that is taken out is the one that cancels most. So a softmax becomes the exponential of
    a sum of terms −softplus(...), which intervals show never to pass 1.
    """
    term = algebra.term(node.args[0] if node.op == "log" else node)
    for bracket, own in term.brackets:
        terms, rest = algebra.terms(bracket), term.without(bracket)
        bases = [base for each in terms for base, _ in each.powers if base.variables]
        if algebra.is_positive(bracket) and all(base.op == "exp" for base in bases):
            left = [rest * algebra.power(each, own) for each in terms]
            k = min(range(len(terms)), key=lambda k: len(left[k].powers))
            excess = _excess([_logarithm(algebra, each) for each in terms], k)
            shifted = left[k] * algebra.term(call("exp", own * excess))
            yield _logarithm(algebra, shifted) if node.op == "log" else shifted.expr


def _excess(logs: list[Expr], k: int) -> Expr:
    """logsumexp(logs) − logs[k], along a balanced tree whose nodes are the same for every k."""
    if not (half := len(logs) // 2):
        return const(0)
    own, other = (logs[:half], logs[half:]) if k < half else (logs[half:], logs[:half])
    gap = SHORTHAND["logsumexp"](*other) - SHORTHAND["logsumexp"](*own)
    return call("softplus", gap) + _excess(own, k if k < half else k - half)


def _logarithm(algebra: Algebra, term: Term) -> Expr:
    apart = [(own, base) for base, own in term.powers if algebra.is_positive(base)]
    rest = term.without(*(base for _, base in apart))
    logs = [(own, base.args[0] if base.op == "exp" else call("log", base)) for own, base in apart]
    return linear(logs + [(Fraction(1), call("log", rest.expr))] * (rest != ONE))


def split_logarithm(algebra: Algebra, node: Expr) -> Iterator[Expr]:
    """log(p·a) → log p + log a, for positive p."""
    yield _logarithm(algebra, algebra.term(node.args[0]))


def join_logarithms(algebra: Algebra, node: Expr) -> Iterator[Expr]:
    """c·log p − c·log q → c·log(p/q), for positive p and q."""
    logs = [
        (term.coefficient, base.args[0], term)
        for term in algebra.terms(node)
        for base, own in term.powers
        if (len(term.powers), base.op, own) == (1, "log", 1) and algebra.is_positive(base.args[0])
    ]
    if len(logs) > 1:
        scale = min((c for c, _, _ in logs), key=abs)
        inside = product(algebra.power(algebra.term(p), c / scale) for c, p, _ in logs)
        rest = [term for term in algebra.terms(node) if term not in (each[2] for each in logs)]
        yield total(rest) + scale * call("log", inside.expr)


def name_a_quantity(algebra: Algebra, node: Expr) -> Iterator[Expr]:
    """sin(x·y)/x → y·(sin(u)/u) at u = x·y;  (a − b)/log(a/b) → b·((u − 1)/log u) at u = a/b.

    The factors that depend on u alone become one block, in which a 0/0 is a limit.
    """
    for quantity in _quantities(algebra, node):
        for name, own in quantity.powers:
            if abs(own) == 1:
                solved = (Term.of({QUANTITY: 1}) / quantity.without(name)) ** int(own)
                [respelled] = substitute([node], {name: solved.expr})
                term = _take_out_of_brackets(algebra, algebra.term(_collect(algebra, respelled)))
                others = [base for base, _ in term.powers if base.variables != QUANTITY.variables]
                inner = Term(Fraction(1), term.without(*others).powers)
                if any(base != QUANTITY for base, _ in inner.powers):
                    [within] = substitute([inner.expr], {QUANTITY: quantity.expr})
                    [outer] = substitute([(term / inner).expr], {QUANTITY: quantity.expr})
                    yield within * _collect(algebra, outer)


def _quantities(algebra: Algebra, node: Expr) -> list[Term]:
    """Products of powers of several inputs, that are arguments or ratios of terms in a factor."""
    found: list[Term] = []
    for base, _ in algebra.term(node).powers:
        for each in walk([base], is_product):
            if is_product(each):
                found.append(algebra.term(each))
        if base.op == "sum" and len(terms := algebra.terms(base)) == 2:
            found.append(terms[0] / terms[1])
    units = []
    for term in found:
        powers = {base: own for base, own in term.powers if base.variables}
        is_plain = all(base.op == "var" and own.denominator == 1 for base, own in powers.items())
        if is_plain and len(powers) > 1:
            degree = math.gcd(*(own.numerator for own in powers.values()))
            units.append(Term.of({base: own / degree for base, own in powers.items()}))
    return list(dict.fromkeys(units))[:MOST_CHOICES]


def _collect(algebra: Algebra, expr: Expr) -> Expr:
    def visit(node: Expr, args: list[Expr]) -> Expr:
        node = rebuild(node, args)
        return algebra.term(node).expr if is_product(node) else node

    return bottom_up([expr], visit)[0]


def _take_out_of_brackets(algebra: Algebra, term: Term) -> Term:
    result = term.without(*(bracket for bracket, _ in term.brackets))
    for bracket, own in term.brackets:
        terms = algebra.terms(bracket)
        common = common_factor(terms).without(QUANTITY)
        result *= algebra.power(common * algebra.bracket([each / common for each in terms]), own)
    return result


def complete_squares(algebra: Algebra, node: Expr) -> Iterator[Expr]:
    """a² + b² − 2·a·b·c → (a − b·c)² + b²·(1 − c²), whose sign intervals can tell."""
    terms = merge(algebra.expand(algebra.term(node)))
    for first in _squared_bases(terms)[:MOST_CHOICES]:
        rest, squares = terms, []
        while bases := _squared_bases(rest):
            base = first if first in bases else bases[0]
            [lead] = [term.without(base) for term in rest if term.exponents.get(base) == 2]
            cross = [t.without(base) * Term(HALF) / lead for t in rest if (base, 1) in t.powers]
            side = algebra.bracket([Term.of({base: 1}), *cross])
            squares.append(lead * side**2)
            rest = merge([*rest, *algebra.expand(Term(Fraction(-1)) * squares[-1])])
        if any(square.brackets for square in squares):
            yield total([*squares, *_nest(algebra, rest, None)])


def _squared_bases(terms: list[Term]) -> list[Expr]:
    """Those in which the sum is quadratic, with a rational in front of the square."""
    return [
        base
        for term in terms
        for base, own in term.powers
        if (len(term.powers), own) == (1, 2)
        and base.op != "sum"
        and all(each == term or each.exponents.get(base, 0) in (0, 1) for each in terms)
    ]


def add_angles(algebra: Algebra, node: Expr) -> Iterator[Expr]:
    """sin a·cos b + cos a·sin b → sin(a + b), and likewise for cosines."""
    terms = merge(algebra.expand(algebra.term(node)))
    joined = merge(each for term in terms for each in _as_sum_of_waves(term))
    if len(joined) < len(terms):
        yield total(_nest(algebra, joined, None))


def _as_sum_of_waves(term: Term) -> list[Term]:
    waves = [base for base, own in term.powers if base.op in ("sin", "cos") and own == 1]
    if len(waves) != 2:
        return [term]
    a, b = sorted(waves, key=lambda wave: wave.args[0].digest)
    op = "cos" if a.op == b.op else "sin"
    signs = {"coscos": (1, 1), "sinsin": (-1, 1), "sincos": (1, 1), "cossin": (1, -1)}[a.op + b.op]
    angles = a.args[0] + b.args[0], a.args[0] - b.args[0]
    return [
        term.without(a, b) * Term.of({call(op, angle): 1}, sign * HALF)
        for sign, angle in zip(signs, angles, strict=True)
        if angle != const(0) or op == "cos"
    ]


REWRITES = (
    Rewrite(lambda node: _is_sum_or_product(node) or node.op == "exp", collect_powers),
    Rewrite(_is_sum_or_product, cancel_factors),
    Rewrite(_is_sum_or_product, multiply_out),
    Rewrite(_is_sum, take_out_a_factor),
    Rewrite(is_product, divide_through),
    Rewrite(is_product, divide_with_remainder),
    Rewrite(lambda node: is_product(node) or node.op == "log", shift_exponentials, True),
    Rewrite(lambda node: node.op == "log", split_logarithm),
    Rewrite(_is_sum, join_logarithms),
    Rewrite(is_product, name_a_quantity),
    Rewrite(_is_sum, complete_squares),
    Rewrite(_is_sum, add_angles),
)
