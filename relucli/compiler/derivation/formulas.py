"""The steps of a program as short text for people. #k is the value of step k, counted from 1."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from relucli.compiler.derivation.node import FUNCTION_CHARACTERS, shorten
from relucli.core.claim.hints import Step
from relucli.core.expression.node import Expr, terms_of
from relucli.core.expression.text import to_text

_LONG_NUMBER = re.compile(r"(?<![\w.#])(?=[\d.]{7})\d+(\.\d+)?(e-?\d+)?(/\d+(?![\d.^]))?")
_VALUE = re.compile(r"#(\d+)")
_ATOM = re.compile(r"[\w#.]+|\w+\([^()]*\)")


@lru_cache(maxsize=4096)
def brief_text(expr: Expr) -> str:
    """With long numbers rounded.

    >>> from relucli.core.expression.parse import parse
    >>> brief_text(parse("0.123456789*x^2 + 1e-3"))
    '0.12346*x^2 + 0.001'
    """

    def round_number(number: re.Match[str]) -> str:
        top, _, bottom = number[0].partition("/")
        return f"{float(top) / float(bottom or 1):.5g}"

    text = _LONG_NUMBER.sub(round_number, to_text(expr, 8 * FUNCTION_CHARACTERS))
    return shorten(_VALUE.sub(lambda value: f"#{int(value[1]) + 1}", text))


def hat_iterate(expr: Expr) -> tuple[int, Expr]:
    """The largest n, and u, such that the expression is Hⁿ(u).

    >>> from relucli.core.expression.node import var
    >>> from relucli.compiler.layout.folds import hat
    >>> hat_iterate(hat(hat(var("x"), True), True)) == (2, var("x"))
    True
    """
    count = 0
    while expr.op == "relu" and (fold := 1 - expr.args[0]).op == "abs":
        count, expr = count + 1, (fold.args[0] + 1) / 2
    return count, expr


def target_text(target: Expr) -> str:
    count, inner = hat_iterate(target)
    if not count or inner.op != "var":
        return brief_text(target)
    return f"H{f'^{count}' * (count > 1)}({inner.value})"


def sum_text(terms: Iterable[tuple[float, str]], constant: float = 0.0) -> str:
    """It reads only as many terms as it shows.

    >>> sum_text([(1, "x"), (-0.25, "y - 1"), (2, "(x + y)^2")], 3)
    'x - 0.25*(y - 1) + 2*(x + y)^2 + 3'
    """
    text = ""
    for weight, term in terms:
        factor = "" if abs(weight) == 1 else f"{abs(weight):.5g}*"
        text += (" - " if weight < 0 else " + ") if text else "-" * (weight < 0)
        text += factor + (f"({term})" if weight != 1 and _is_sum(term) else term)
        if len(text) > FUNCTION_CHARACTERS:
            return shorten(text)
    if constant and text:
        text += f" {'-' if constant < 0 else '+'} {abs(constant):.5g}"
    return shorten(text or f"{constant:.5g}")


def step_text(step: Step) -> str:
    constant, terms = terms_of(step.argument)
    argument = sum_text(((float(c), brief_text(each)) for c, each in terms), float(constant))
    return shorten(re.sub(r"\bt\b", lambda t: _in_place_of(t, argument), brief_text(step.function)))


def spelled_out(text: str, values: Sequence[str]) -> str:
    """With the text of each step in place of its number, if that stays short.

    >>> spelled_out("exp(#1) + 2*#1", ["x + y"])
    'exp(x + y) + 2*(x + y)'
    """

    def value(number: re.Match[str]) -> str:
        is_known = 0 < int(number[1]) <= len(values)
        return _in_place_of(number, values[int(number[1]) - 1]) if is_known else number[0]

    whole = _VALUE.sub(value, text)
    return whole if len(whole) <= FUNCTION_CHARACTERS // 2 else text


def _in_place_of(name: re.Match[str], text: str) -> str:
    """The text, in brackets if what stands beside the name calls for them."""
    before, after = name.string[: name.start()][-1:], name.string[name.end() :][:1]
    if before in ("^", "/") or after == "^":
        is_safe = bool(_ATOM.fullmatch(text))
    else:
        is_safe = not _is_sum(text) or (before in ("", "(") and after in ("", ")", " ", ","))
    return text if is_safe else f"({text})"


def _is_sum(text: str) -> bool:
    while (shorter := re.sub(r"\([^()]*\)", "", text)) != text:
        text = shorter
    return " " in text or text.startswith("-")
