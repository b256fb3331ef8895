"""Whether a program of steps computes the targets: the algebraic half of the proof by blocks.

Both sides become polynomials in inputs, π and opaque calls. Besides the laws of a field, only these
rules are trusted:

- max(a, b) = (a + b + |a − b|)/2, and min and relu likewise;
- |c·a| = |c|·|a| for rational c, and |a|² = a²;
- exp(a + b) = exp a·exp b, exp(log a) = a, a^b = exp(b·log a), and √a = a^(1/2);
- cos a = (e^ia + e^−ia)/2 and sin a = cos(a − π/2), with e^(iπ/2) = i and i² = −1;
- cos(c·|a| + kπ) = cos(c·a + kπ) for constant c and whole k;
- triangle(−a) = triangle(a) = 1 − triangle(a + 1/2), and triangle(k·triangle(a)/2) = triangle(k·a).
"""

import math
from collections.abc import Collection, Hashable, Sequence
from contextlib import suppress
from fractions import Fraction

from relucli.core.arithmetic.balls import float_bounds
from relucli.core.claim.hints import Step, T, block_value
from relucli.core.expression.functions import FUNCTIONS
from relucli.core.expression.node import Expr, fold, terms_of, walk
from relucli.errors import BadInput
from relucli.kernel.blocks.polynomials import (
    Exponent,
    Monomial,
    Polynomial,
    Ring,
    Unprovable,
    combined,
)
from relucli.kernel.blocks.products import Products

HALF = Fraction(1, 2)


def same_function(
    steps: Sequence[Step],
    outputs: Sequence[Expr],
    targets: Sequence[Expr],
    checked: Collection[int] = (),
) -> bool:
    """True only if each target has a value, and equals its output, wherever all steps have values
    as they are written, with no limit taken and nothing clipped.

    The steps in `checked` must also have such values wherever the targets have theirs.

    >>> from relucli.core.expression.node import var
    >>> x, y = var("x"), var("y")
    >>> squares = [Step(T**2, x + y), Step(T**2, x - y)]
    >>> same_function(squares, [(block_value(0) - block_value(1)) / 4], [x * y])
    True
    """
    return constant_differences(steps, outputs, targets, checked) == [0] * len(targets)


def constant_differences(
    steps: Sequence[Step],
    outputs: Sequence[Expr],
    targets: Sequence[Expr],
    checked: Collection[int] = (),
) -> list[Fraction] | None:
    """output − target for each, if all are proved to be rational constants."""
    # Fingerprints only suggest which spellings to compare. Free ones for |a| never vanish by
    # chance; tied ones also suggest those that differ by |a|² = a², as a folded square does.
    folds = any(node.op == "abs" for node in walk(step.function for step in steps))
    for tied in (False, True) if folds else (False,):
        with suppress(Unprovable, BadInput):
            rests = _differences(steps, outputs, targets, set(checked), _Algebra(tied))
            if len(outputs) == len(targets) and not any(rest.keys() - {()} for rest in rests):
                return [rest.get((), Fraction(0)) for rest in rests]
    return None


def _differences(
    steps: Sequence[Step],
    outputs: Sequence[Expr],
    targets: Sequence[Expr],
    checked: set[int],
    algebra: "_Algebra",
) -> list[Polynomial]:
    # The targets go first, so that theirs are the spellings that the steps are brought to.
    products = Products(steps, only_unread=True)
    wanted = [algebra.value(target) for target in targets]
    needed, shown = algebra.take_conditions(), set()
    for index, (step, argument) in enumerate(zip(steps, products.arguments, strict=True)):
        algebra.offer(step.reading)
        [value] = fold([step.function], algebra.visit, {T: algebra.value(argument)})
        algebra.known[block_value(index)] = value
        conditions = algebra.take_conditions()
        if index in checked and not conditions <= needed:
            raise Unprovable
        shown |= conditions
    if not all(c in shown or (c[0] == "power" and ("log", c[1]) in shown) for c in needed):
        raise Unprovable
    found = (algebra.value(products.factored(output)) for output in outputs)
    pairs = zip(found, wanted, strict=False)
    return [algebra.ring.simplified(combined([(1, a), (-1, b)])) for a, b in pairs]


class _Algebra:
    """Turns expressions into polynomials, noting the conditions for them to be defined."""

    def __init__(self, tied: bool) -> None:
        self.ring = ring = Ring()
        self._tied = tied
        self.known: dict[Expr, Polynomial] = {}
        self._conditions: set[tuple[Hashable, ...]] = set()
        self._pi = ring.atom("pi", True)
        [turn] = ring.multiplied_out(ring.i, self._pi)
        ring.atom(("exp", turn), True, (HALF, ring.i))
        self._under_abs: dict[int, Polynomial] = {}
        self._under_triangle: dict[Monomial, Polynomial] = {}
        self._under_log: dict[Monomial, Polynomial] = {}

    def value(self, expr: Expr) -> Polynomial:
        for node in walk([expr], self.known.__contains__):
            if node not in self.known:
                self.known[node] = self.visit(node, [self.known[arg] for arg in node.args])
        return self.known[expr]

    def offer(self, reading: Expr | None) -> None:
        """Let a sum of values that are known already be the spelling of whatever equals it."""
        if reading and all(term in self.known for _, term in terms_of(reading)[1]):
            self.ring.canonical(self.value(reading))

    def take_conditions(self) -> set[tuple[Hashable, ...]]:
        conditions, self._conditions = self._conditions, set()
        return conditions

    def visit(self, node: Expr, args: list[Polynomial]) -> Polynomial:
        risky = 1 / node.args[1] if node.op == "div" else node
        if risky.variables or node.op in ("const", "sum"):
            return self._translate(node, args)
        float_bounds(risky)  # this shows that a constant is defined, or raises
        conditions = self.take_conditions()
        value = self._translate(node, args)
        self._conditions = conditions
        return value

    def _translate(self, node: Expr, args: list[Polynomial]) -> Polynomial:
        ring = self.ring
        match node.op, args:
            case "const", _:
                return _number(node.value)
            case "var", _:
                return ring.atom(("var", node.value), False)
            case "pi", _:
                return self._pi
            case "sum", _:
                return combined(
                    [(1, _number(node.value[0])), *zip(node.value[1:], args, strict=True)]
                )
            case "mul", [a, b]:
                return ring.product(a, b)
            case "div", [a, b]:
                return ring.product(a, self._power(b, _number(-1)))
            case "pow", [a, b]:
                return self._power(a, b)
            case "sqrt", [a]:
                return self._power(a, _number(HALF))
            case "abs", [a]:
                return self._abs(a)
            case "relu", [a]:
                return combined([(HALF, a), (HALF, self._abs(a))])
            case "max" | "min", [a, b]:
                gap = self._abs(combined([(1, a), (-1, b)]))
                return combined([(HALF, a), (HALF, b), (HALF if node.op == "max" else -HALF, gap)])
            case "exp", [a]:
                return self._exp(ring.canonical(a))
            case "log", [a]:
                self._require_nonzero(a)
                self._conditions |= {("log", self._key(a)), ("root", self._key(a))}
                return self._log(a)
            case "cos", [a]:
                return self._cos(a)
            case "sin", [a]:
                return self._cos(combined([(1, a), (-HALF, self._pi)]))
            case "triangle", [a]:
                return self._triangle(a)
        key = (node.op, node.value and node.value.digest, *map(self._key, args))
        function = FUNCTIONS.get(node.op)  # the rest are curves, which are defined everywhere
        if function and (function.poles or function.domain != (-math.inf, math.inf)):
            self._conditions.add(key)
        return ring.atom(key, not any(map(ring.varies, args)))

    def _key(self, a: Polynomial) -> Hashable:
        return frozenset(self.ring.canonical(a).items())

    def _require_nonzero(self, a: Polynomial) -> None:
        factors, seen = list(self.ring.term(a)), set[int]()
        while factors:
            for atom in {atom for atom, _ in factors.pop()} - seen:
                seen.add(atom)
                if rule := self.ring.atoms[atom].rule:  # |a| and a^c are 0 just where a is
                    factors.extend(rule[1])
                else:
                    self._conditions.add(("nonzero", atom))

    def _power(self, a: Polynomial, b: Polynomial) -> Polynomial:
        if b.keys() - {()}:
            self._conditions.add(("power", self._key(a), self._key(b)))
            return self._exp(self.ring.canonical(self.ring.product(b, self._log(a))))
        exponent = b.get((), Fraction(0))
        if exponent < 0:
            self._require_nonzero(a)
        if exponent.denominator == 1 or not a:  # a power of 0 depends only on the exponent's sign
            return self.ring.power(a, exponent.numerator)
        self._conditions.add(("root", self._key(a)))
        return self._exp(combined([(exponent, self._log(a))]))

    def _abs(self, a: Polynomial) -> Polynomial:
        for monomial, coefficient in self.ring.term(self.ring.canonical(a)).items():
            if not monomial:
                return _number(abs(coefficient))
            unit = {monomial: Fraction(1)}
            rule = 2, self.ring.power(unit, 2)
            like = unit if self._tied else None
            [size] = self.ring.atom(("abs", monomial), not self.ring.varies(unit), rule, like)
            self._under_abs[size[0][0]] = combined([(1 / coefficient, a)])
            return {size: abs(coefficient)}
        return {}

    def _log(self, a: Polynomial) -> Polynomial:
        if not a:
            raise Unprovable
        logarithm = self.ring.atom(("log", self._key(a)), not self.ring.varies(a))
        self._under_log[next(iter(logarithm))] = self.ring.term(self.ring.canonical(a))
        return logarithm

    def _exp(self, a: Polynomial) -> Polynomial:
        """exp(Σ c·m) = Π exp(m)^c, where that power just means exp(c·m)."""
        powers: dict[int, Exponent] = {}
        for monomial, coefficient in a.items():
            rule = (1, self._under_log[monomial]) if monomial in self._under_log else None
            [atom] = self.ring.atom(("exp", monomial), not self.ring.varies([monomial]), rule)
            powers[atom[0][0]] = coefficient
        return self.ring.reduced(powers)

    def _cos(self, a: Polynomial) -> Polynomial:
        while (unfolded := self._unfolded(a)) is not None:
            a = unfolded
        angle = self.ring.multiplied_out(self.ring.i, self.ring.canonical(a))
        return combined([(HALF, self._exp(angle)), (HALF, self._exp(combined([(-1, angle)])))])

    def _triangle(self, a: Polynomial) -> Polynomial:
        while (unwrapped := self._unwrapped(a)) is not None:
            a = unwrapped
        a = self.ring.canonical(a)
        if a and a[max(a)] < 0:
            a = combined([(-1, a)])
        halves = math.floor(2 * a.get((), 0))
        a = combined([(1, a), (-halves, _number(HALF))])
        wave = self.ring.atom(("triangle", self._key(a)), not self.ring.varies(a))
        self._under_triangle[next(iter(wave))] = a
        return combined([(1, _number(1)), (-1, wave)]) if halves % 2 else wave

    def _unwrapped(self, turns: Polynomial) -> Polynomial | None:
        """k·a + n/2, if the turns are k·triangle(a)/2 + n/2 with k and n whole."""
        shift = turns.get((), Fraction(0))
        match [(monomial, 2 * weight) for monomial, weight in turns.items() if monomial]:
            case [(wave, k)] if wave in self._under_triangle:
                if k.denominator == (2 * shift).denominator == 1:
                    return combined([(k, self._under_triangle[wave]), (shift, _number(1))])
        return None

    def _unfolded(self, angle: Polynomial) -> Polynomial | None:
        """c·a + kπ, if the angle is c·|a| + kπ with c constant and k whole."""
        [half_turn] = self._pi
        turns = angle.get(half_turn, Fraction(0))
        rest = {monomial: c for monomial, c in angle.items() if monomial != half_turn}
        varying = {tuple(p for p in m if not self.ring.atoms[p[0]].constant) for m in rest}
        match list(varying):
            case [((size, 1),)] if size in self._under_abs and turns.denominator == 1:
                scale = {tuple(p for p in m if p[0] != size): c for m, c in rest.items()}
                inner = self.ring.multiplied_out(scale, self._under_abs[size])
                return combined([(1, inner), (turns, self._pi)])
        return None


def _number(value: Fraction | int) -> Polynomial:
    return {(): Fraction(value)} if value else {}
