"""Targets as straight-line programs of one-input blocks.

Whatever depends on one ridge stays whole. The rest is rewritten until it does:

    a·b         squares (see squares.py), or exp(log a + log b) where the signs are known
    a/b         a·(1/b)
    cos a·cos b (cos(a + b) + cos(a − b))/2, and likewise with sines
    a^b         exp(b·log a)
    max(a, b)   b + relu(a − b);  min(a, b) = a − relu(a − b)
    softplus a  a + softplus(−a), if that has a block already
    cos a       exact folds (see folds.py), where a spans many periods

Nothing trusts this: the checker substitutes the steps and compares the result with the target.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from relucli.compiler.blocks.folds import folded_cosine
from relucli.compiler.blocks.forms import SampledRidges
from relucli.compiler.blocks.program import Program, merge_pieces
from relucli.compiler.blocks.squares import Product, Squares
from relucli.compiler.rewriting.signs import margin_of, with_clear_sign
from relucli.core.arithmetic.ranges import box_range
from relucli.core.claim.domain import Domain
from relucli.core.claim.hints import T
from relucli.core.expression.node import (
    PI,
    Expr,
    bottom_up,
    call,
    const,
    linear,
    rebuild,
    terms_of,
    var,
)
from relucli.core.expression.text import to_text
from relucli.errors import BadInput
from relucli.guess.ridges import atoms_of, is_affine

ONE = const(1)
NEAR_ZERO = 1e-4  # of its largest size: intervals must show that so small a factor is never 0
PHASES = {"cos": const(0), "sin": PI / 2}  # each is cos(a − phase)


@dataclass(frozen=True)
class Style:
    """The choices of a decomposition. Which is smallest depends on the tolerance."""

    fewest_squares: bool = True  # otherwise two for each product
    logarithms: bool = False
    wave_sums: bool = False
    fold_above: float = math.inf  # periods
    radix: int = 3


@dataclass(frozen=True)
class Factor:
    form: Expr
    meaning: Expr  # the same, over the inputs
    power: int = 1  # 1 or −1


@dataclass(frozen=True)
class Subterm:
    source: Expr | Callable[[], Expr]  # of the form: part of a longer product never needs its own
    meaning: Expr
    factors: tuple[Factor, ...] = ()  # if it is a product of functions of several ridges

    @cached_property
    def form(self) -> Expr:
        """It may hold products that are not yet squares."""
        return self.source if isinstance(self.source, Expr) else self.source()


def decompose(targets: Sequence[Expr], domain: Domain, style: Style) -> Program:
    """Steps, and each target as an affine expression of their values and the inputs.

    >>> from relucli.core.claim.parse import make_domain
    >>> from relucli.core.expression.parse import parse
    >>> def blocks(*texts):
    ...     return len(decompose(list(map(parse, texts)), make_domain(None, "xyz"), Style()).steps)
    >>> blocks("sin(x+y) + (2*x+2*y)^2"), blocks("x*y"), blocks("x*y + y*z + z*x", "max(x, y)")
    (1, 2, 4)
    """
    splitter = _Splitter(SampledRidges(domain), style)
    outputs = [splitter.expand_products(value) for value in bottom_up(targets, splitter.visit)]
    return merge_pieces(splitter.forms, outputs, bool(splitter.products))


def _are_apart(a: Expr, b: Expr) -> bool:
    """Whether they cannot be functions of one ridge, since they read different inputs."""
    return bool(a.variables and b.variables and a.variables != b.variables)


class _Splitter:
    def __init__(self, forms: SampledRidges, style: Style) -> None:
        self.forms, self.style = forms, style
        self.squares = Squares(forms, style.fewest_squares)
        self.products: dict[Expr, tuple[Expr, Expr]] = {}  # by the atom that stands for each
        self._expanded: dict[Expr, Expr] = {}
        self._softplus: dict[Expr, Expr] = {}  # forms, by their arguments

    def expand_products(self, value: Subterm) -> Expr:
        """The value's form, with squares for its products. Done late, so that a sum shares them."""
        if value.form not in self._expanded:
            weights = {a: c for a, c in atoms_of(value.form).items() if a in self.products}
            rest = linear([(1, value.form), *((-c, atom) for atom, c in weights.items())])
            products = [Product(c, *self.products[atom]) for atom, c in weights.items()]
            self._expanded[value.form] = self.squares.form_of_sum(rest, products)
        return self.forms.note(self._expanded[value.form], value.meaning)

    def visit(self, node: Expr, args: list[Subterm]) -> Subterm:
        if not node.variables or node.op == "var":
            return Subterm(node, node)
        if node.op == "sum":
            if len(args) == 1 and args[0].factors and not node.value[0]:
                scale = const(node.value[1])
                factors = Factor(scale, scale), *args[0].factors
                return Subterm(lambda: self._product(factors), node, factors)
            return Subterm(rebuild(node, [arg.form for arg in args]), node)
        if (margin := margin_of(node)) and len(margin.variables) > 1:
            reading = with_clear_sign(margin, self.forms.domain)
            if reading != margin:
                args = [Subterm(a.form, reading) if a.meaning == margin else a for a in args]
        if node.op in ("mul", "div") and _are_apart(*node.args):
            return self._join_factors(node, args)
        operands = [self.expand_products(arg) for arg in args]
        if node.op in PHASES and self._periods(operands[0]) > self.style.fold_above:
            return Subterm(
                folded_cosine(self.forms, operands[0] - PHASES[node.op], self.style.radix), node
            )
        if node.op == "softplus" and (mirror := self._softplus.get(-operands[0])):
            return Subterm(mirror + operands[0], node)
        scaled = node.op in ("mul", "div") and not all(form.variables for form in operands)
        regroup = scaled and any(arg.factors for arg in args)
        if not regroup and (whole := self.forms.join_on_ridge(node, operands)) is not None:
            if node.op == "softplus":
                self._softplus[operands[0]] = whole
            return Subterm(whole, node)
        return self._split(node, args, operands)

    def _split(self, node: Expr, args: list[Subterm], operands: list[Expr]) -> Subterm:
        """An operation on functions of different ridges."""
        if node.op in ("mul", "div"):
            return self._join_factors(node, args)
        if node.op not in ("pow", "max", "min"):
            raise BadInput(
                f"{node.op} of several variables cannot be split into blocks; try --method riesz"
            )
        if node.op == "pow" and (least := self.forms.span(operands[0])[0]) <= 0:
            raise BadInput(
                f"{to_text(node, 80)} has an exponent with other variables, so its base "
                f"must stay above 0, but it reaches {least:.6g}; narrow the --domain"
            )
        a, b = node.args
        gap = call("relu", a - b)
        spelling = {"pow": call("exp", b * call("log", a)), "max": b + gap, "min": a - gap}[node.op]
        known = dict(zip(node.args, args, strict=True))
        return Subterm(bottom_up([spelling], self.visit, known)[0].form, node)

    def _join_factors(self, node: Expr, args: list[Subterm]) -> Subterm:
        left, right = (a.factors or (Factor(self.expand_products(a), a.meaning),) for a in args)
        sign = -1 if node.op == "div" else 1
        factors = (*left, *(Factor(f.form, f.meaning, sign * f.power) for f in right))
        return Subterm(lambda: self._product(factors), node, factors)

    def _periods(self, angle: Expr) -> float:
        if self.style.fold_above == math.inf or not angle.variables:
            return 0.0
        lo, hi = self.forms.span(angle)
        return (hi - lo) / (2 * math.pi)

    def _call(self, function: str, *args: Subterm) -> Subterm:
        return self.visit(call(function, *(arg.meaning for arg in args)), list(args))

    def _product(self, factors: Sequence[Factor]) -> Expr:
        scale = math.prod(
            f.form.value**f.power for f in factors if f.form.op == "const" and f.form.value
        )
        groups = self._by_ridge([f for f in factors if f.form.op != "const" or not f.form.value])
        if self.style.wave_sums:
            groups = self._join_waves(groups)
        if self.style.logarithms:
            groups = self._join_logarithms(groups)
        while len(groups) > 1:  # a balanced tree is the least deep
            pairs = [self._times(a, b) for a, b in zip(groups[::2], groups[1::2], strict=False)]
            groups = pairs + groups[2 * len(pairs) :]
        return Fraction(scale) * groups[0].form

    def _by_ridge(self, factors: Sequence[Factor]) -> list[Subterm]:
        """The factors of each ridge as one function, so that y·sin(x)/x has no pole."""
        groups: list[list[Factor]] = []
        for factor in sorted(factors, key=lambda each: not each.form.variables):
            near = (g for g in groups if not _are_apart(g[0].meaning, factor.meaning))
            fits = (g for g in near if self._quotient([*g, factor]) is not None)
            if home := next(fits, None):
                home.append(factor)
            else:
                groups.append([factor])
        return [value for group in groups if (value := self._quotient(group))]

    def _quotient(self, factors: list[Factor]) -> Subterm | None:
        form: Expr | None = ONE
        meaning = ONE
        for factor in sorted(factors, key=lambda each: -each.power):
            meaning = meaning * factor.meaning if factor.power > 0 else meaning / factor.meaning
            operation = Expr("mul" if factor.power > 0 else "div", (T, T))
            if form is not None:
                form = self.forms.join_on_ridge(operation, [form, factor.form])
        return None if form is None else Subterm(form, meaning)

    def _times(self, a: Subterm, b: Subterm) -> Subterm:
        meaning, sides = a.meaning * b.meaning, (self.expand_products(a), self.expand_products(b))
        if (whole := self.forms.join_on_ridge(Expr("mul", sides), sides)) is not None:
            return Subterm(whole, meaning)
        atom = var("*" + Expr("mul", sides).digest.hex())
        self.products[atom] = sides
        return Subterm(atom, meaning)

    def _match_call(
        self, value: Subterm, ops: Sequence[str]
    ) -> tuple[Fraction, str, Subterm] | None:
        """(scale, op, argument), if the value is a multiple of one of these functions."""
        constant, terms = terms_of(value.form)
        piece = self.forms.pieces.get(terms[0][1]) if len(terms) == 1 and not constant else None
        outer = terms_of(value.meaning)[1]
        if (
            not piece
            or piece.function.op not in ops
            or [part.op for _, part in outer] != [piece.function.op]
        ):
            return None
        inner = self.forms.apply(piece.function.args[0], piece.ridge)
        same = outer[0][0] == terms[0][0] and self.forms.over(inner, piece.ridge) is not None
        return (
            (terms[0][0], piece.function.op, Subterm(inner, outer[0][1].args[0])) if same else None
        )

    def _join_waves(self, groups: list[Subterm]) -> list[Subterm]:
        """Each two plain waves as a sum of two."""
        rest, waves = [], []
        for group in groups:
            wave = self._match_call(group, list(PHASES))
            if wave and is_affine(wave[2].meaning):
                waves.append((group, *wave))
            else:
                rest.append(group)
        while len(waves) > 1:
            (a, scale_a, op_a, angle_a), (b, scale_b, op_b, angle_b) = waves.pop(), waves.pop()
            form = const(0)
            for sign in (1, -1):
                shift = PHASES[op_a] + sign * PHASES[op_b]
                angle = Subterm(
                    angle_a.form + sign * angle_b.form - shift,
                    angle_a.meaning + sign * angle_b.meaning - shift,
                )
                form += scale_a * scale_b / 2 * self._call("cos", angle).form
            rest.append(Subterm(form, a.meaning * b.meaning))
        return rest + [wave[0] for wave in waves]

    def _join_logarithms(self, groups: list[Subterm]) -> list[Subterm]:
        """The factors that keep their sign, as the exponential of a sum."""
        signs = [1 if self._match_call(each, ["exp"]) else self._sign(each) for each in groups]
        signed = [(sign, group) for sign, group in zip(signs, groups, strict=True) if sign]
        if len(signed) < 2:
            return groups
        scales, logs = zip(*(self._logarithm(*each) for each in signed), strict=True)
        total = Subterm(
            linear((1, log.form) for log in logs), linear((1, log.meaning) for log in logs)
        )
        meaning = math.prod((group.meaning for _, group in signed), start=ONE)
        product = Subterm(math.prod(scales) * self._call("exp", total).form, meaning)
        return [product, *(group for sign, group in zip(signs, groups, strict=True) if not sign)]

    def _sign(self, value: Subterm) -> int:
        lo, hi = self.forms.span(self.expand_products(value))
        sign = 1 if lo > 0 else -1 if hi < 0 else 0
        if sign and min(lo / hi, hi / lo) <= NEAR_ZERO:
            domain = self.forms.domain
            box = domain.columns(domain.outer)
            [(least, _)] = box_range([sign * value.meaning], box)
            return sign if least > 0 else 0
        return sign

    def _logarithm(self, sign: int, value: Subterm) -> tuple[Fraction, Subterm]:
        """(scale, log(value/scale))."""
        if power := self._match_call(value, ["exp"]):
            return power[0], power[2]
        return Fraction(sign), self._call("log", Subterm(sign * value.form, sign * value.meaning))
