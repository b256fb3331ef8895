"""From text to an expression, by recursive descent. Nothing is ever executed.

sum     = product {(+ | -) product}
product = signed {(* | /) signed}
signed  = {+ | -} atom [superscript | ^ signed]
atom    = number | name | name ( sum {, sum} ) | model ( sum {, sum} ) [[ number ]] | ( sum )
"""

import difflib
import math
import numbers
from collections.abc import Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import partial
from itertools import pairwise
from typing import Protocol

from flint import arb

from relucli.core.arithmetic.arb_tools import precise
from relucli.core.arithmetic.balls import float_bounds
from relucli.core.arithmetic.bounds import Bounds, Undefined, node_bounds
from relucli.core.expression.functions import FUNCTIONS
from relucli.core.expression.node import Expr, call, const, fold, linear, terms_of, var
from relucli.core.expression.shorthand import ALIASES, CONSTANTS, SHORTHAND, power
from relucli.core.expression.text import to_text
from relucli.core.expression.tokens import Token, fault, tokens
from relucli.errors import BadInput

DEEPEST_NESTING = 120
MOST_DIGITS = 1200  # of a typed number, and its largest decimal exponent: any float fits
MOST_BITS = 16_384  # of an exact constant worked out from the text
LARGEST_EXPONENT = 10**18


class CallableModel(Protocol):
    """A function that the user has named, with any number of inputs and outputs."""

    @property
    def inputs(self) -> int: ...

    def __call__(self, *args: Expr) -> Sequence[Expr]: ...


def parse(
    text: str,
    values: Mapping[str, Expr] | None = None,
    models: Mapping[str, CallableModel] | None = None,
) -> Expr:
    """The expression that a text means. A name in `values` stands for that expression.

    One in `models` may be called, and hides any function of that name.

    >>> parse("−π*x²") == parse("-(pi * x**2)")
    True
    """
    expr = _Parser(text, values or {}, models or {}).whole()
    with precise():
        fold([expr], _check_constant)
    return expr


def typed_variables(text: str) -> set[str]:
    """The variables of a text that parses, those that cancel included.

    >>> sorted(typed_variables("0*x + sin(pi*y)"))
    ['x', 'y']
    """
    pairs = pairwise(tokens(text))
    names = {token.text for token, after in pairs if token.kind == "name" and after.kind != "("}
    return names - set(CONSTANTS)


def constant(given: str | float | Fraction | Expr) -> Expr:
    """A constant expression. A float means its shortest decimal, so 0.1 is 1/10."""
    if isinstance(given, numbers.Rational) and not isinstance(given, bool):
        return const(Fraction(int(given.numerator), int(given.denominator)))
    if isinstance(given, bool) or not isinstance(given, str | Expr | numbers.Real | Decimal):
        raise BadInput(f"{given!r:.60} is not a number")
    expr = given if isinstance(given, Expr) else parse(str(given))
    float_bounds(expr)  # refuses variables
    return expr


def _check_constant(node: Expr, args: list[Bounds | None]) -> Bounds | None:
    """Refuse constant terms that have no value, or are too large to work with."""
    if node.op == "pow" and args[1] and abs(args[1].ball) > LARGEST_EXPONENT:
        raise BadInput(f"the exponent of {to_text(node, 60)} is past the limit of 1e18")
    if node.op == "div" and node.args[1] == const(0):
        raise BadInput(f"{to_text(node, 60)} divides by zero")
    if node.variables or None in args:
        return None
    try:
        bounds = node_bounds(node, [arg for arg in args if arg])
    except Undefined:
        float_bounds(node)  # tries harder, and raises if that fails too
        return None
    if not abs(bounds.ball) < arb(2) ** MOST_BITS:
        raise BadInput(f"{to_text(node, 60)} is too large; the limit is 2^{MOST_BITS}")
    return bounds


class _Parser:
    def __init__(
        self, text: str, values: Mapping[str, Expr], models: Mapping[str, CallableModel]
    ) -> None:
        self.text, self.names, self.models = text, {**CONSTANTS, **values}, models
        self.tokens = tokens(text)
        self.next = self.last = next(self.tokens)
        self.depth = 0

    def whole(self) -> Expr:
        if self.next.kind == "end":
            raise BadInput("the expression is empty: give one such as 'sin(x)/2'")
        expr = self.sum()
        if self.next.kind == ",":
            raise self.fault("unexpected ','", "write decimals with a point, as in 0.5")
        if self.next.kind != "end":
            raise self.fault(f"unexpected {self.next.text!r}", "no bracket is open here")
        return expr

    def take(self, *kinds: str) -> Token | None:
        if self.next.kind not in kinds:
            return None
        self.last, self.next = self.next, next(self.tokens)
        return self.last

    def fault(self, problem: str, advice: str, token: Token | None = None) -> BadInput:
        return fault(self.text, (token or self.next).start, problem, advice)

    def modest(self, number: int | Fraction) -> None:
        if max(number.numerator.bit_length(), number.denominator.bit_length()) > MOST_BITS:
            raise self.fault("a constant grows too long", f"the limit is {MOST_BITS} bits")

    def sum(self) -> Expr:
        terms = [(1, self.product())]
        while sign := self.take("+", "-"):
            terms.append((1 if sign.kind == "+" else -1, self.product()))
        common: dict[Expr | None, int] = {}  # like terms add up over a common denominator
        for _, term in terms:
            offset, parts = terms_of(term)
            for weight, part in [(offset, None), *parts]:
                self.modest(weight)
                common[part] = math.lcm(common.get(part, 1), weight.denominator)
                self.modest(common[part])
        return linear(terms) if len(terms) > 1 else terms[0][1]

    def product(self) -> Expr:
        """Rational factors are gathered in front, so 2*x*y and x*y*2 are the same node."""
        scale, result, divide = Fraction(1), const(1), False
        while True:
            factor = self.signed()
            offset, parts = terms_of(factor)
            if len(parts) == 1 and not offset:
                offset, factor = parts[0]
            elif not parts and offset:
                factor = const(1)
            else:
                offset = Fraction(1)
            scale = scale / offset if divide else scale * offset
            self.modest(scale)
            if factor.op != "const" or factor.value != 1:
                result = result / factor if divide else result * factor
            if self.next.kind in ("number", "name", "("):
                before, after = self.last.text[:20], self.next.text[:20]
                raise self.fault("an operator is missing", f"write {before}*{after} for a product")
            if not (sign := self.take("*", "/")):
                return result if scale == 1 else scale * result
            divide = sign.kind == "/"

    def signed(self) -> Expr:
        self.depth += 1
        if self.depth > DEEPEST_NESTING + 1:
            raise self.fault("nested too deeply", f"the limit is {DEEPEST_NESTING} levels")
        negative = False
        while sign := self.take("+", "-"):
            negative ^= sign.kind == "-"
        result = self.atom()
        if raised := self.take("superscript"):
            result = power(result, self.number(raised))
        elif self.take("^"):
            result = power(result, self.signed())
        self.depth -= 1
        return -result if negative else result

    def atom(self) -> Expr:
        if token := self.take("number"):
            return self.number(token)
        if token := self.take("name"):
            return self.named(token)
        if opening := self.take("("):
            inside = self.sum()
            self.close(opening)
            return inside
        found = "the text ends" if self.next.kind == "end" else f"unexpected {self.next.text!r:.20}"
        raise self.fault(found, "a number, a name or a bracket belongs here")

    def close(self, opening: Token) -> None:
        if self.next.kind == "end":
            raise self.fault("a bracket is never closed", "add ')'", opening)
        if not self.take(")"):
            raise self.fault(f"unexpected {self.next.text!r:.20}", "')' belongs here")

    def number(self, token: Token) -> Expr:
        digits, _, exponent = token.text.lower().partition("e")
        if len(digits) > MOST_DIGITS or abs(float(exponent or 0)) > MOST_DIGITS:
            advice = f"the limits are {MOST_DIGITS} digits and 1e±{MOST_DIGITS}"
            raise self.fault("a number is out of range", advice, token)
        return const(Fraction(Decimal(token.text)))

    def named(self, token: Token) -> Expr:
        word = token.text
        if word in self.models:
            return self.model_output(token)
        name = ALIASES.get(word.lower(), word.lower())
        is_function = name in FUNCTIONS or name in SHORTHAND
        if is_function and (opening := self.take("(")):
            return self.called(name, token, opening)
        if word in self.names:
            return self.names[word]
        if is_function:
            raised = self.next.kind in ("^", "superscript")
            advice = f"write {name}(x)^2" if raised else f"write {name}(x)"
            raise self.fault(f"{word} needs brackets around its argument", advice, token)
        if self.next.kind == "(":
            close = difflib.get_close_matches(
                name[:40], [*self.models, *FUNCTIONS, *SHORTHAND], 1, 0.7
            )
            advice = f"did you mean {close[0]}?" if close else "a product needs *, as in x*(y + 1)"
            raise self.fault(f"unknown function {word!r:.40}", advice, token)
        if name in ("nan", "inf", "infinity"):
            raise self.fault(f"{word} is not a real number", "give a finite number", token)
        return var(word)

    def arguments(self, opening: Token) -> list[Expr]:
        args = [self.sum()]
        while self.take(","):
            args.append(self.sum())
        self.close(opening)
        return args

    def model_output(self, token: Token) -> Expr:
        name, model = token.text, self.models[token.text]
        if not (opening := self.take("(")):
            raise self.fault(f"{name} is a model", f"call it, as in {name}(x)", token)
        if len(args := self.arguments(opening)) != model.inputs:
            advice = f"it takes {model.inputs}"
            raise self.fault(f"{name} is given {len(args)} argument(s)", advice, token)
        outputs = model(*args)
        advice = f"write {name}(...)[k], with k from 1 to {len(outputs)}"
        if not self.text.startswith("[", self.next.start):  # as a token it is any other bracket
            if len(outputs) > 1:
                raise self.fault(f"{name} has {len(outputs)} outputs", advice, token)
            return outputs[0]
        opening = self.next
        self.take("(")
        numbered = {str(number): output for number, output in enumerate(outputs, 1)}
        if self.next.text not in numbered:
            raise self.fault(f"{name} has no output {self.next.text!r:.20}", advice)
        output = numbered[self.next.text]
        self.take("number")
        self.close(opening)
        return output

    def called(self, name: str, token: Token, opening: Token) -> Expr:
        args = self.arguments(opening)
        arity, expand = SHORTHAND.get(name) or (FUNCTIONS[name].arity, partial(call, name))
        if arity not in (None, len(args)):
            advice = "write log(x)/log(b) for base b" if name == "log" else f"it takes {arity}"
            raise self.fault(f"{name} is given {len(args)} argument(s)", advice, token)
        return expand(*args)
