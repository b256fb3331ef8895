"""From text to an expression, by recursive descent. Nothing is ever executed.

formula = chain {(& | "|") chain}, where & binds first
chain   = sum {(< | <= | > | >= | == | !=) sum}
sum     = product {(+ | -) product}
product = signed {(* | / | %) signed}
signed  = {+ | -} [~] atom [superscript | ^ signed]
atom    = number | name | name list | model list [[ number ]] | Piecewise ( list {, list} ) | list
list    = ( formula {, formula} )
"""

import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from typing import Protocol

from flint import arb

from relucli.core.arithmetic.arb_tools import precise
from relucli.core.arithmetic.balls import float_bounds
from relucli.core.arithmetic.bounds import Bounds, Undefined, node_bounds
from relucli.core.expression.names import (
    LIBRARY_CONSTANTS,
    RESERVED,
    apply_function,
    has_branches,
    intended_function,
    is_function,
)
from relucli.core.expression.node import (
    Expr,
    bottom_up,
    const,
    linear,
    rational_factor,
    terms_of,
    var,
)
from relucli.core.expression.piecewise import all_of, any_of, lost_terms, requiring, where
from relucli.core.expression.shorthand import CONSTANTS, power
from relucli.core.expression.text import to_text
from relucli.core.expression.tokens import Token, fault, tokens
from relucli.errors import BadInput

DEEPEST_NESTING = 120
MOST_DIGITS = 1200  # of a typed number, and its largest decimal exponent: any float fits
MOST_BITS = 16_384  # of an exact constant worked out from the text
LARGEST_EXPONENT = 10**18
COMPARISONS = {
    "<": "less",
    "<=": "less_equal",
    ">": "greater",
    ">=": "greater_equal",
    "==": "equal",
    "!=": "not_equal",
}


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
        bottom_up([expr], _check_constant)
    return expr


def typed_variables(text: str) -> set[str]:
    """The variables of a text that parses, those that cancel included.

    >>> sorted(typed_variables("0*x + sin(pi*y)"))
    ['x', 'y']
    """
    pairs = pairwise(tokens(text))
    names = {token.text for token, after in pairs if token.kind == "name" and after.kind != "("}
    return names - {*CONSTANTS, *LIBRARY_CONSTANTS, *["True"] * ("Piecewise" in text)}


def constant(given: str | float | Fraction | Expr) -> Expr:
    """A constant expression. A float means its shortest decimal, so 0.1 is 1/10.

    The floats that Python gives for e, and for simple multiples of π such as 2*pi/3, are exact.

    >>> constant(2 * math.pi / 3) == parse("2*pi/3"), constant(3.14) == parse("3.14")
    (True, True)
    """
    if isinstance(given, float) and (named := _named_constant(given)):
        return named
    if isinstance(given, numbers.Rational) and not isinstance(given, bool):
        return const(Fraction(int(given.numerator), int(given.denominator)))
    if isinstance(given, bool) or not isinstance(given, str | Expr | numbers.Real | Decimal):
        raise BadInput(f"{given!r:.60} is not a number")
    expr = given if isinstance(given, Expr) else parse(str(given))
    float_bounds(expr)  # refuses variables
    return expr


def _named_constant(number: float) -> Expr | None:
    if abs(number) == math.e:
        return CONSTANTS["e"] * (1 if number > 0 else -1)
    if not 0.01 < abs(number) < 1e4:
        return None
    ratio = Fraction(number / math.pi).limit_denominator(180)
    p, q = ratio.as_integer_ratio()
    is_multiple = number in (p * math.pi / q, p / q * math.pi) and (q <= 12 or 180 % q == 0)
    return CONSTANTS["pi"] * ratio if is_multiple else None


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


def _with_lost_terms(expr: Expr, operands: Sequence[Expr]) -> Expr:
    """Terms that have cancelled must still have values: 0*log(x) is not 0 where x < 0."""
    lost = lost_terms(expr, operands)
    with precise():
        bottom_up(lost, _check_constant)
    return requiring(expr, (term for term in lost if term.variables))


def _condition(sums: Sequence[Expr], signs: Sequence[str]) -> Expr:
    """The sums with the signs between them, as in 0 < x < 1 & y > 0 | x == 2."""
    alternatives: list[list[Expr]] = [[]]
    for k, sign in enumerate([*signs, "&"]):
        if sign in COMPARISONS:
            alternatives[-1].append(apply_function(COMPARISONS[sign], sums[k : k + 2]))
        elif k == 0 or signs[k - 1] not in COMPARISONS:
            alternatives[-1].append(sums[k])
        if sign == "|":
            alternatives.append([])
    return any_of(*(all_of(*tests) for tests in alternatives))


class _Parser:
    def __init__(
        self, text: str, values: Mapping[str, Expr], models: Mapping[str, CallableModel]
    ) -> None:
        self.text, self.names, self.models = text, {**CONSTANTS, **values}, models
        self.names |= LIBRARY_CONSTANTS
        self.tokens = tokens(text)
        self.next = self.last = next(self.tokens)
        self.depth = 0
        self.operands: list[Expr] = []  # of the operations read so far, which may drop them

    def whole(self) -> Expr:
        if self.next.kind == "end":
            raise BadInput("the expression is empty: give one such as 'sin(x)/2'")
        expr = self.complete_formula()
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

    def complete_formula(self) -> Expr:
        """With its lost terms inside it, so that as a branch it needs them only where taken."""
        outer, self.operands = self.operands, []
        expr = _with_lost_terms(self.formula(), self.operands)
        self.operands = outer
        return expr

    def formula(self) -> Expr:
        sums, signs = [self.sum()], []
        while sign := self.take(*COMPARISONS, "&", "|"):
            signs.append(sign.kind)
            sums.append(self.sum())
        return _condition(sums, signs) if signs else sums[0]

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
            offset, factor = rational_factor(self.signed_term())
            scale = scale / offset if divide else scale * offset
            self.modest(scale)
            if factor.op != "const" or factor.value != 1:
                result = result / factor if divide else result * factor
                self.operands.append(result)
            while self.take("%"):
                scale, result = (
                    Fraction(1),
                    apply_function("mod", [scale * result, self.signed_term()]),
                )
            if self.next.kind in ("number", "name", "("):
                raise self.missing_operator()
            if not (sign := self.take("*", "/")):
                return result if scale == 1 else scale * result
            divide = sign.kind == "/"

    def missing_operator(self) -> BadInput:
        before, after = self.last.text[:20], self.next.text[:20]
        advice = f"write {before}*{after} for a product"
        if after in ("and", "or", "if"):
            advice = "write conditions as in where((x > 0) & (x < 1) | (y > 2), a, b)"
        elif after == "(" and is_function(before):
            advice = f"{before} is declared, which hides the function; rename it, or {advice}"
        return self.fault("an operator is missing", advice)

    def signed_term(self) -> Expr:
        self.depth += 1
        if self.depth > DEEPEST_NESTING + 1:
            raise self.fault("nested too deeply", f"the limit is {DEEPEST_NESTING} levels")
        negative = False
        while sign := self.take("+", "-"):
            negative ^= sign.kind == "-"
        is_negated = self.take("~")
        result = self.atom()
        if raised := self.take("superscript"):
            result = power(result, self.number(raised))
        elif self.take("^"):
            result = power(result, self.signed_term())
        self.depth -= 1
        self.operands.append(result)
        result = apply_function("not", [result]) if is_negated else result
        return -result if negative else result

    def atom(self) -> Expr:
        if token := self.take("number"):
            return self.number(token)
        if token := self.take("name"):
            if token.text in self.models:
                return self.model_output(token)
            is_hidden = token.text in self.names and token.text.lower() not in RESERVED
            is_call = self.next.kind == "(" and not is_hidden
            return self.function_call(token) if is_call else self.name_or_call(token)
        if opening := self.take("("):
            inside = self.formula()
            self.close(opening)
            return inside
        if self.next.kind == "|":
            raise self.fault("unexpected '|'", "write abs(x) for |x|")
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

    def name_or_call(self, token: Token) -> Expr:
        word = token.text
        name = word.lower()
        if word in self.names:
            return self.names[word]
        if name in RESERVED or ("." in word and is_function(word)):
            raised = self.next.kind in ("^", "superscript")
            advice = f"write {word}(x)^2" if raised else f"write {word}(x)"
            raise self.fault(f"{word} needs brackets around its argument", advice, token)
        if "." in word:
            raise self.fault(f"unknown name {word!r:.40}", "a variable has no '.' in it", token)
        if name in ("nan", "inf", "infinity"):
            raise self.fault(f"{word} is not a real number", "give a finite number", token)
        return var(word)

    def arguments(self, opening: Token, read: Callable[[], Expr]) -> list[Expr]:
        args = [read()]
        while self.take(","):
            args.append(read())
        self.close(opening)
        return args

    def model_output(self, token: Token) -> Expr:
        name, model = token.text, self.models[token.text]
        if not (opening := self.take("(")):
            raise self.fault(f"{name} is a model", f"call it, as in {name}(x)", token)
        if len(args := self.arguments(opening, self.formula)) != model.inputs:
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

    def function_call(self, token: Token) -> Expr:
        word, opening = token.text, self.next
        is_piecewise = word.removeprefix("sympy.") == "Piecewise"
        if not (is_piecewise or is_function(word)):
            raise self.fault(f"unknown function {word!r:.40}", self.advice_on(word), token)
        self.take("(")
        if is_piecewise:
            return self.piecewise(opening)
        args = self.arguments(
            opening, self.complete_formula if has_branches(word) else self.formula
        )
        self.operands.append(args[0])  # the test of a `where` is needed everywhere
        try:
            return apply_function(word, args)
        except BadInput as error:
            raise self.fault(f"{word} has wrong arguments", str(error), token) from None

    def advice_on(self, word: str) -> str:
        prefix, _, name = word.rpartition(".")
        if prefix and is_function(name):
            return f"write {name}(...) without its module, if that is what it means"
        if intended := intended_function(name, self.models):
            return f"did you mean {intended}?"
        product = "a product needs *, as in x*(y + 1)"
        return product if len(word) < 3 else f"the manual lists the functions, and {product}"

    def piecewise(self, opening: Token) -> Expr:
        """sympy's (value, condition) pairs, of which the first that holds is taken."""
        advice = "write Piecewise((a, x < 1), (b, True))"
        pairs: list[tuple[Expr, Expr]] = []
        while inner := self.take("("):
            value = self.complete_formula()
            if not self.take(","):
                break
            if self.next.text == "True" and self.take("name"):
                self.close(inner)
                self.close(opening)
                for test, earlier in reversed(pairs):
                    value = _with_lost_terms(where(test, earlier, value), [test])
                return value
            pairs.append((self.complete_formula(), value))
            self.close(inner)
            if len(pairs) >= DEEPEST_NESTING:
                raise self.fault("too many pieces", f"the limit is {DEEPEST_NESTING}")
            self.take(",")
        raise self.fault("Piecewise takes pairs, and the last condition must be True", advice)
