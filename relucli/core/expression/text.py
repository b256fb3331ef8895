"""Expressions as text for people."""

from decimal import Decimal
from fractions import Fraction

from relucli.core.expression.node import Expr

LONGEST_TEXT = 1_000_000  # a DAG can be exponentially longer as text
SUM, PRODUCT, POWER, ATOM = range(4)  # how tightly a piece of text binds


def to_text(expr: Expr, limit: int | None = None) -> str:
    """Text that parses back to the same function, unless it holds data or is cut at `limit`.

    >>> from relucli.core.expression.parse import parse
    >>> to_text(parse("-(x-0.10)**2/3 + ln(2*x)"))
    '-(x - 0.1)^2/3 + log(2*x)'
    """
    most = LONGEST_TEXT if limit is None else limit
    text = ""
    pending: list[str | tuple[Expr, int]] = [(expr, SUM)]
    while pending and len(text) <= most:
        item = pending.pop()
        if isinstance(item, str):
            text += item
            continue
        parts, binding = _parts(item[0], expr.variables)
        pending.extend(reversed(parts if binding >= item[1] else ["(", *parts, ")"]))
    return text if len(text) <= most else text[: max(most - 3, 0)] + "..."


def _parts(node: Expr, variables: frozenset[str]) -> tuple[list[str | tuple[Expr, int]], int]:
    """Text and operands in order, each operand with the binding it needs; and the node's own."""
    match node.op:
        case "const":
            text = _number(node.value)
            return [text], SUM if node.value < 0 else PRODUCT if "/" in text else ATOM
        case "var":
            return [node.value], ATOM
        case "pi":
            return ["acos(-1)" if "pi" in variables else "pi"], ATOM
        case "sum":
            return _sum(node), PRODUCT if _is_multiple(node) else SUM
        case "mul":
            return [(node.args[0], PRODUCT), "*", (node.args[1], PRODUCT)], PRODUCT
        case "div":
            return [(node.args[0], PRODUCT), "/", (node.args[1], POWER)], PRODUCT
        case "pow":
            return [(node.args[0], ATOM), "^", (node.args[1], ATOM)], POWER
        case "exp" if node.args[0].op == "const" and node.args[0].value == 1:
            return ["exp(1)" if "e" in variables else "e"], ATOM
    listed: list[str | tuple[Expr, int]] = []
    for arg in node.args:
        listed += [", ", (arg, SUM)]
    if len(node.args) > 4:  # only data has so many
        listed[2:-2] = [", ..."]
    name, _, order = node.op.partition(":")
    return [f"{name}({order}", *listed[0 if order else 1 :], ")"], ATOM


def _is_multiple(node: Expr) -> bool:
    return len(node.args) == 1 and node.value[0] == 0 and node.value[1] > 0


def _sum(node: Expr) -> list[str | tuple[Expr, int]]:
    terms: list[tuple[Fraction, Expr | None]] = list(zip(node.value[1:], node.args, strict=True))
    if offset := node.value[0]:
        terms.insert(0 if offset > 0 > terms[0][0] else len(terms), (offset, None))
    parts: list[str | tuple[Expr, int]] = []
    for weight, term in terms:
        parts.append((" - " if weight < 0 else " + ") if parts else "-" * (weight < 0))
        size = _number(abs(weight))
        if term is None:
            parts.append(size)
        else:
            top, slash, bottom = size.partition("/")
            parts += ["" if top == "1" else top + "*", (term, PRODUCT), slash + bottom]
    return parts


def _number(number: Fraction) -> str:
    """A decimal if there is a finite one, else a ratio."""
    top, bottom = number.as_integer_ratio()
    places = bottom.bit_length()
    if pow(10, places, bottom):
        return f"{Decimal(top)}/{Decimal(bottom)}"  # str(int) refuses long numbers
    digits = str(Decimal(abs(top) * 10**places // bottom))
    short = digits.rstrip("0") or "0"
    value = Decimal(f"{'-' * (top < 0)}{short}e{len(digits) - len(short) - places if top else 0}")
    return format(value, "f" if -5 < value.adjusted() < 9 else "e").replace("e+", "e")
