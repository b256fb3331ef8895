"""Formulas and numbers in matplotlib's mathematics. Users' text never gets into that."""

import re
from decimal import Decimal
from fractions import Fraction

from relucli.compiler.derivation.formulas import hat_iterate
from relucli.compiler.derivation.roles import number_of
from relucli.core.claim.claim import Claim, Output
from relucli.core.expression.functions import FUNCTIONS
from relucli.core.expression.node import Expr, terms_of, walk
from relucli.core.expression.text import ATOM, POWER, PRODUCT, SUM, to_text
from relucli.core.network import Network
from relucli.formats.plots.picture import literal

LONGEST_FORMULA = 64
LONGEST_LINE = 76  # of a title, in characters that show
SEPARATOR = "    ·    "
LARGEST_DENOMINATOR = 64
_SYMBOL = re.compile(r"([A-Za-z]+)_?([0-9]*)")
_GREEK = (
    "alpha", "beta", "gamma", "delta", "theta", "lambda", "mu", "rho", "sigma", "tau",
    "phi", "omega",
)  # fmt: skip
_OPERATIONS = {"const", "var", "pi", "sum", "mul", "div", "pow", *FUNCTIONS}
_DATA = {"fourier": "a Fourier sum", "polyline": "a table"}


def title_of(first: str, *rest: str) -> str:
    """On one line, or else with the first piece on a line of its own."""
    whole = SEPARATOR.join([first, *rest])
    shown = re.sub(r"\\mathrm|\\,|[${}^_]|(?<=\\[a-zA-Z])[a-z]*|\\", "", whole)
    return whole if len(shown) <= LONGEST_LINE or not rest else f"{first}\n{SEPARATOR.join(rest)}"


def equation(output: Output) -> str:
    r"""Typeset if it is short and its names are plain; otherwise as text.

    >>> from relucli.core.expression.parse import parse
    >>> print(equation(Output("y", parse("2*cos(pi*x1)^2 - abs(x2)/3"), Fraction(1))))
    $y = 2\,\mathrm{cos}(\pi\,x_{1})^{2} - |x_{2}|/3$
    """
    target, text = output.target, to_text(output.target, LONGEST_FORMULA)
    if target.op in _DATA:
        return f"{name_text(output.name)}: {_DATA[target.op]}"
    hats, inner = hat_iterate(target)
    if hats and inner.op == "var":
        power = f"^{{{hats}}}" * (hats > 1)
        return f"{name_text(output.name)} $= H{power}(${name_text(inner.value)}$)$"
    is_plain = not text.endswith("...") and all(
        node.op in _OPERATIONS and (node.op != "var" or _SYMBOL.fullmatch(node.value))
        for node in walk([target])
    )
    if not is_plain:
        return f"{name_text(output.name)} = {literal(text, LONGEST_FORMULA)}"
    if _SYMBOL.fullmatch(output.name):
        return f"${_symbol(output.name[:24])} = {_formula(target)}$"
    return f"{literal(output.name)} $= {_formula(target)}$"


def name_text(name: str) -> str:
    """Of an input or output. Only one that reads as a symbol, such as x1, is typeset."""
    found = _SYMBOL.fullmatch(name)
    is_symbol = found and len(name) < 8 and (len(found[1]) == 1 or found[1] in _GREEK)
    return f"${_symbol(name)}$" if is_symbol else literal(name)


def network_class(network: Network) -> str:
    neurons = number_of(network.neurons, "neuron")
    return rf"$\Upsilon^{{{network.width},{network.depth}}}$, {neurons}"


def tolerance_text(claim: Claim, output: Output) -> str:
    terms = [number(output.eps)] if output.eps or not claim.rel_eps else []
    terms += [rf"{number(claim.rel_eps)}\,|\mathrm{{target}}|"] if claim.rel_eps else []
    norm = " in $L^2$" if claim.norm == "l2" else ""
    side = "" if claim.side == "both" else f", from {claim.side}"
    return rf"$\varepsilon = {' + '.join(terms)}${norm}{side}" + " (estimated)" * claim.estimated


def number(value: float | Fraction, digits: int = 6) -> str:
    r"""
    >>> print(number(0.05), number(1e-4), number(2.5e-7))
    0.05 10^{-4} 2.5{\times}10^{-7}
    """
    top, bottom = value.as_integer_ratio()
    mantissa, exponent = f"{Decimal(top) / bottom:.{digits - 1}e}".split("e")
    mantissa = mantissa.rstrip("0").rstrip(".")
    if not value or -3 < int(exponent) < 5:
        return f"{Decimal(mantissa).scaleb(int(exponent)).normalize():f}"
    return ("" if mantissa == "1" else mantissa + r"{\times}") + f"10^{{{int(exponent)}}}"


def weight_text(weight: float) -> str:
    """A fraction if it is exactly a short one, and otherwise three digits.

    >>> weight_text(-0.5), weight_text(4.0), weight_text(0.1234)
    ('−1/2', '4', '0.123')
    """
    exact = Fraction(weight)
    is_short = exact.denominator <= LARGEST_DENOMINATOR and abs(exact.numerator) < 1000
    return (str(exact) if is_short else f"{weight:.3g}").replace("-", "−")


def _symbol(name: str) -> str:
    found = _SYMBOL.fullmatch(name)
    assert found
    word, index = found.groups()
    word = f"\\{word}" if word in _GREEK else word if len(word) == 1 else rf"\mathrm{{{word}}}"
    return f"{word}_{{{index}}}" if index else word


def _formula(node: Expr, needs: int = SUM) -> str:
    text, binding = _bare(node)
    return text if binding >= needs else f"({text})"


def _bare(node: Expr) -> tuple[str, int]:
    """The text, and how tightly it binds."""
    args = node.args
    match node.op:
        case "const" | "sum":
            return _sum(node)
        case "var":
            return _symbol(node.value), ATOM
        case "pi":
            return r"\pi", ATOM
        case "mul":
            return _product([_formula(arg, PRODUCT) for arg in args]), PRODUCT
        case "div":
            return f"{_formula(args[0], PRODUCT)}/{_formula(args[1], POWER)}", SUM
        case "pow":
            return f"{_formula(args[0], ATOM)}^{{{_formula(args[1])}}}", POWER
        case "sqrt":
            return rf"\sqrt{{{_formula(args[0])}}}", POWER
        case "abs":
            return f"|{_formula(args[0])}|", ATOM
    name = re.sub(r"[_:]", r"\\_", node.op)
    return rf"\mathrm{{{name}}}({', '.join(map(_formula, args))})", ATOM


def _product(factors: list[str]) -> str:
    """A space alone would run two numbers together."""
    return (r"\cdot " if factors[-1][0].isdigit() else r"\,").join(factors)


def _sum(node: Expr) -> tuple[str, int]:
    constant, weighted = terms_of(node)
    terms: list[tuple[Fraction, Expr | None]] = [*weighted]
    if constant or not terms:
        terms.insert(0 if terms and constant > 0 > terms[0][0] else len(terms), (constant, None))
    text = ""
    for weight, term in terms:
        size = abs(weight)
        is_ratio = 10**12 % size.denominator and size.denominator < 10**4
        top, bottom = (size.numerator, f"/{size.denominator}") if is_ratio else (size, "")
        factors = [number(top)] if top != 1 or term is None else []
        if term is not None:
            factors.append(_formula(term, SUM if term.op == "div" and not bottom else PRODUCT))
        text += (" - " if weight < 0 else " + ") if text else "{-}" * (weight < 0)
        text += _product(factors) + bottom
    if len(terms) > 1 or terms[0][0] < 0 or "/" in text:
        return text, SUM
    return text, ATOM if not weighted and "^" not in text else PRODUCT
