"""The trusted rules of algebra: how an expression becomes a polynomial in opaque atoms.

Besides the laws of a field, only these rules are used:

- max(a, b) = (a + b + |a − b|)/2, and min and relu likewise;
- |c·a| = |c|·|a| for rational c, and |a|² = a²;
- exp(a + b) = exp a·exp b, exp(log a) = a, a^b = exp(b·log a), and √a = a^(1/2);
- cos a = (e^ia + e^−ia)/2 and sin a = cos(a − π/2), with e^(iπ/2) = i and i² = −1;
- cos(c·|a| + kπ) = cos(c·a + kπ) for constant c and whole k;
- triangle(−a) = triangle(a) = 1 − triangle(a + 1/2), and triangle(k·triangle(a)/2) = triangle(k·a).

A `step` or `floor` is an atom, unless it is a step of a rational or its level is assumed.

With `DomainFacts`, these join them:

- |a| = ±a where the domain decides the sign, and an input that is fixed is its value;
- log(p·a) = log p + log a for positive p, and log(exp a) = a for real a;
- the definitions in BY_EXPONENTIALS.
"""

import math
from collections.abc import Hashable
from fractions import Fraction

from flint import fmpz

from relucli.core.arithmetic.balls import float_bounds
from relucli.core.claim.hints import T
from relucli.core.expression.functions import FUNCTIONS
from relucli.core.expression.node import Expr, bottom_up, call, terms_of, walk
from relucli.kernel.blocks.facts import DomainFacts
from relucli.kernel.blocks.polynomials import (
    ONE,
    Exponent,
    Monomial,
    Polynomial,
    Ring,
    Unprovable,
    linear_sum,
)

HALF = Fraction(1, 2)
# Functions that have a value everywhere, as do all the terms of their definitions.
BY_EXPONENTIALS = {
    "sigmoid": 1 / (1 + call("exp", -T)),
    "softplus": call("log", 1 + call("exp", T)),
    "tanh": 2 / (1 + call("exp", -2 * T)) - 1,
    "sinh": (call("exp", T) - call("exp", -T)) / 2,
    "cosh": (call("exp", T) + call("exp", -T)) / 2,
    "expm1": call("exp", T) - 1,
}
Condition = tuple[Hashable, ...]  # for a value to exist, such as ("nonzero", atom)


class Translator:
    """Turns expressions into polynomials, noting the conditions for them to be defined."""

    def __init__(self, ties_abs: bool, facts: DomainFacts | None) -> None:
        """With `ties_abs`, the fingerprints also suggest spellings that differ by |a|² = a²."""
        self.ring = ring = Ring()
        self._ties_abs, self._facts = ties_abs, facts
        self.known: dict[Expr, Polynomial] = {}
        self._conditions: set[Condition] = set()
        self.sources: dict[Condition, Expr] = {}  # the first node that needs each
        self._pi = ring.atom("pi", True)
        [turn] = ring.multiply_out(ring.i, self._pi)
        ring.atom(("exp", turn), True, (HALF, ring.i))
        self._under_abs: dict[int, Polynomial] = {}
        self._under_triangle: dict[Monomial, Polynomial] = {}
        self._under_log: dict[Monomial, Polynomial] = {}
        self._signs: dict[Monomial, int] = {}  # of those under a kink that the domain decides
        self._levels: dict[Hashable, int] = {}  # of steps, by their arguments
        self._positive = {_index(self._pi)}  # atoms
        self._under_exp: dict[int, Monomial] = {}
        self._not_real = {_index(ring.i)}  # atoms that may be complex, or the logarithm of 0

    def value(self, expr: Expr) -> Polynomial:
        for node in walk([expr], self.known.__contains__):
            if node not in self.known:
                # Only here: a step's function is of T, which may also be the name of an input.
                sign = self._facts.signs.get(node, 0) if self._facts else 0
                self.known[node] = self.visit(node, [self.known[arg] for arg in node.args], sign)
        return self.known[expr]

    def assume(self, step: Expr, level: int) -> None:
        """Keep to the inputs at which a step has this level, and so its argument one sign."""
        argument = self.value(step.args[0])
        self._levels[self._key(argument)] = level
        self._abs(argument, 1 if level else -1)

    def offer(self, reading: Expr | None) -> None:
        """Let a sum of values that are known already be the spelling of whatever equals it."""
        if reading and all(term in self.known for _, term in terms_of(reading)[1]):
            self.ring.canonical(self.value(reading))

    def take_conditions(self) -> set[Condition]:
        conditions, self._conditions = self._conditions, set()
        return conditions

    def visit(self, node: Expr, args: list[Polynomial], sign: int = 0) -> Polynomial:
        """`sign` is that of a kink's argument, if the domain decides it."""
        earlier = self.take_conditions()
        at_risk = 1 / node.args[1] if node.op == "div" else node
        is_constant = not at_risk.variables and node.op not in ("const", "sum")
        if is_constant:
            float_bounds(at_risk)  # this shows that it has a value, or raises
        value = self._translate(node, args, sign)
        if not (is_constant or node.op in BY_EXPONENTIALS):
            for condition in self._conditions:
                self.sources.setdefault(condition, node)
            earlier |= self._conditions
        self._conditions = earlier
        return value

    def _translate(self, node: Expr, args: list[Polynomial], sign: int = 0) -> Polynomial:
        ring = self.ring
        match node.op, args:
            case "const", _:
                return _number(node.value)
            case "var", _:
                return self._input(node.value)
            case "pi", _:
                return self._pi
            case "sum", _:
                return linear_sum(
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
                return self._abs(a, sign)
            case "relu", [a]:
                return linear_sum([(HALF, a), (HALF, self._abs(a, sign))])
            case "max" | "min", [a, b]:
                gap = self._abs(linear_sum([(1, a), (-1, b)]), sign)
                return linear_sum(
                    [(HALF, a), (HALF, b), (HALF if node.op == "max" else -HALF, gap)]
                )
            case "exp", [a]:
                return self._exp(ring.canonical(a))
            case "log", [a]:
                self._require_nonzero(a)
                self._conditions |= {("log", self._key(a)), ("root", self._key(a))}
                return self._log(a)
            case "cos", [a]:
                return self._cos(a)
            case "sin", [a]:
                return self._cos(linear_sum([(1, a), (-HALF, self._pi)]))
            case "triangle", [a]:
                return self._triangle(a)
            case "step", [a] if not ring.canonical(a).keys() - {()}:
                return _number(int(ring.canonical(a).get((), 0) >= 0))
            case "step", [a] if self._key(a) in self._levels:
                return _number(self._levels[self._key(a)])
            case name, [a] if self._facts and name in BY_EXPONENTIALS:
                return bottom_up([BY_EXPONENTIALS[name]], self._translate, {T: a})[0]
        key = (node.op, node.value and node.value.digest, *map(self._key, args))
        function = FUNCTIONS.get(node.op)  # the rest are curves, which are defined everywhere
        if function and (function.poles or function.domain != (-math.inf, math.inf)):
            self._conditions.add(key)
        return ring.atom(key, not any(map(ring.varies, args)))

    def _input(self, name: str) -> Polynomial:
        if self._facts and name in self._facts.fixed:
            return self.value(self._facts.fixed[name])
        atom = self.ring.atom(("var", name), False)
        if self._facts and name in self._facts.positive:
            self._positive.add(_index(atom))
        return atom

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
            log = self._log(a)
            factor = self.ring.term(b) if self.ring.varies(log) and self.ring.varies(b) else b
            return self._exp(self.ring.canonical(self.ring.multiply_out(factor, log)), base=a)
        exponent = b.get((), Fraction(0))
        if exponent < 0:
            self._require_nonzero(a)
        if exponent.denominator == 1 or not a:  # a power of 0 depends only on the exponent's sign
            return self.ring.power(a, exponent.numerator)
        self._conditions.add(("root", self._key(a)))
        return self._exp(linear_sum([(exponent, self._log(a))]))

    def _abs(self, a: Polynomial, sign: int) -> Polynomial:
        for monomial, coefficient in self.ring.term(self.ring.canonical(a)).items():
            if not monomial:
                return _number(abs(coefficient))
            flip = 1 if coefficient > 0 else -1
            if sign:
                self._signs[monomial] = flip * sign
            if monomial in self._signs:
                return linear_sum([(flip * self._signs[monomial], a)])
            unit = {monomial: Fraction(1)}
            rule = 2, self.ring.power(unit, 2)
            size_of = unit if self._ties_abs else None
            [size] = self.ring.atom(("abs", monomial), not self.ring.varies(unit), rule, size_of)
            self._under_abs[size[0][0]] = linear_sum([(1 / coefficient, a)])
            return {size: abs(coefficient)}
        return {}

    def _log(self, a: Polynomial) -> Polynomial:
        if not a:
            raise Unprovable
        if not self._facts:
            return self._opaque_log(a)
        # Take out each positive atom to its least power, so that e^x + e^y and 1 + e^(y − x) agree.
        terms = [dict(monomial) for monomial in self.ring.canonical(a)]
        atoms = filter(self._is_positive_atom, sorted({atom for each in terms for atom in each}))
        powers = {atom: min(each.get(atom, 0) for each in terms) for atom in atoms}
        inverse = self.ring.reduce({atom: -power for atom, power in powers.items()})
        rest = self.ring.term(self.ring.multiply_out(self.ring.canonical(a), inverse))
        if not rest:
            raise Unprovable
        [coefficient] = rest.values()
        logs = [(power, self._log_of_atom(atom)) for atom, power in powers.items() if power]
        for sign, whole in zip((1, -1), abs(coefficient).as_integer_ratio(), strict=True):
            factors = fmpz(whole).factor() if whole < 2**32 else [(whole, 1)]
            logs += [(sign * n, self._opaque_log(_number(int(factor)))) for factor, n in factors]
        rest = linear_sum([(1 / abs(coefficient), rest)])
        return linear_sum(logs if rest == ONE else [*logs, (1, self._opaque_log(rest))])

    def _log_of_atom(self, atom: int) -> Polynomial:
        if atom in self._under_exp:
            return {self._under_exp[atom]: Fraction(1)}
        contents = self.ring.atoms[atom].contents
        return self._log(contents) if contents else self._opaque_log({((atom, 1),): Fraction(1)})

    def _opaque_log(self, a: Polynomial) -> Polynomial:
        logarithm = self.ring.atom(("log", self._key(a)), not self.ring.varies(a))
        self._under_log[next(iter(logarithm))] = self.ring.term(self.ring.canonical(a))
        if not self._is_positive(a):
            self._not_real.add(_index(logarithm))
        return logarithm

    def _is_positive(self, a: Polynomial) -> bool:
        """Whether it is a sum of positive terms."""
        atoms = (atom for monomial in a for atom, _ in monomial)
        return all(c > 0 for c in a.values()) and all(map(self._is_positive_atom, atoms))

    def _is_positive_atom(self, atom: int) -> bool:
        contents = self.ring.atoms[atom].contents
        if self._facts and contents and atom not in self._positive and self._is_positive(contents):
            self._positive.add(atom)
        return atom in self._positive

    def _exp(self, a: Polynomial, base: Polynomial = ONE) -> Polynomial:
        """exp(Σ c·m) = Π exp(m)^c, where that power just means exp(c·m).

        If this spells a power of `base`, the logarithm in it does not show that `base` is nonzero.
        """
        powers: dict[int, Exponent] = {}
        if self._facts:  # so that exp(x·(y + z)) meets exp(x·y)·exp(x·z)
            a = self.ring.simplify(a)
        # base^(b − 1) becomes base^b·base^−1, although the base may be 0 there.
        if any(c < 0 and m in self._under_log for m, c in a.items()):
            self.ring.inverses_exist &= self._is_positive(base)
        for monomial, coefficient in a.items():
            rule = (1, self._under_log[monomial]) if monomial in self._under_log else None
            [atom] = self.ring.atom(("exp", monomial), not self.ring.varies([monomial]), rule)
            index = atom[0][0]
            powers[index], self._under_exp[index] = coefficient, monomial
            is_real = self._not_real.isdisjoint(inner for inner, _ in monomial)
            (self._positive if is_real else self._not_real).add(index)
        return self.ring.reduce(powers)

    def _cos(self, a: Polynomial) -> Polynomial:
        while (unfolded := self._unfold(a)) is not None:
            a = unfolded
        angle = self.ring.multiply_out(self.ring.i, self.ring.canonical(a))
        return linear_sum([(HALF, self._exp(angle)), (HALF, self._exp(linear_sum([(-1, angle)])))])

    def _triangle(self, a: Polynomial) -> Polynomial:
        while (unwrapped := self._unwrap(a)) is not None:
            a = unwrapped
        a = self.ring.canonical(a)
        if a and a[max(a)] < 0:
            a = linear_sum([(-1, a)])
        halves = math.floor(2 * a.get((), 0))
        a = linear_sum([(1, a), (-halves, _number(HALF))])
        wave = self.ring.atom(("triangle", self._key(a)), not self.ring.varies(a))
        self._under_triangle[next(iter(wave))] = a
        return linear_sum([(1, _number(1)), (-1, wave)]) if halves % 2 else wave

    def _unwrap(self, turns: Polynomial) -> Polynomial | None:
        """k·a + n/2, if the turns are k·triangle(a)/2 + n/2 with k and n whole."""
        shift = turns.get((), Fraction(0))
        match [(monomial, 2 * weight) for monomial, weight in turns.items() if monomial]:
            case [(wave, k)] if wave in self._under_triangle:
                if k.denominator == (2 * shift).denominator == 1:
                    return linear_sum([(k, self._under_triangle[wave]), (shift, _number(1))])
        return None

    def _unfold(self, angle: Polynomial) -> Polynomial | None:
        """c·a + kπ, if the angle is c·|a| + kπ with c constant and k whole."""
        [half_turn] = self._pi
        turns = angle.get(half_turn, Fraction(0))
        rest = {monomial: c for monomial, c in angle.items() if monomial != half_turn}
        varying = {tuple(p for p in m if not self.ring.atoms[p[0]].constant) for m in rest}
        match list(varying):
            case [((size, 1),)] if size in self._under_abs and turns.denominator == 1:
                scale = {tuple(p for p in m if p[0] != size): c for m, c in rest.items()}
                inner = self.ring.multiply_out(scale, self._under_abs[size])
                return linear_sum([(1, inner), (turns, self._pi)])
        return None


def _index(atom: Polynomial) -> int:
    [((index, _),)] = atom
    return index


def _number(value: Fraction | int) -> Polynomial:
    return {(): Fraction(value)} if value else {}
