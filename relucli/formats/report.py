"""A report in words, for people."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from relucli.decimals import count_text, rounded_down, rounded_up

Report = Mapping[str, Any]
MOST_ITEMS = 8  # of a list, in a report for people

# What a key means, where its name does not say.
MEANINGS = {
    "blocks": "parts that each compute one step of the formula",
    "duality_gap": "how far the loss may be above the least",
    "expected_error": "over all random draws",
    "expected_error_limit": "the theorem's bound on that",
    "fitted_norm": "the F1 norm, which `max norm` bounds",
    "layers": "neurons in each hidden layer",
    "observed_against_original": "the largest difference of the two files on samples",
    "rademacher_bound": "of the complexity of networks within that norm",
    "smallest_range": "of any neuron's values",
    "terms": "basis functions",
}
# What a method does, for a report that has no construction to show.
METHODS = {
    "adaptive": "Yarotsky's network for Lipschitz functions",
    "barron": "the largest terms in a basis of triangle waves",
    "blocks": "the formula split into functions of one variable",
    "cascade": "an even grid, halved again and again",
    "conic": "arcs cut from a piecewise linear parabola",
    "copy": "the model's own ReLUs",
    "directions": "one part for each direction of the frequencies",
    "folds": "straight pieces, folded at symmetries",
    "grouped": "straight pieces, in groups that share their hinges",
    "joint": "terms of a few inputs fitted one by one, and added",
    "ridges": "a sum of functions of one direction each, refitted at once",
    "riesz": "the low frequencies in a basis of triangle waves",
    "sample": "neurons drawn at random",
    "shallow": "straight pieces",
    "textbook": "the construction of the papers",
    "whole": "all weights fitted at once",
}
# Files and JSON reports hold a construction in short terms; people get these phrases for them.
PHRASES = (
    (r"\b1 fold\b", "folded at 1 symmetry"),
    (r"(\d+) folds\b", r"folded at \1 symmetries"),
    (r"(arcs?), squarer ([\d×]+)", r"\1 cut from a parabola of \2 pieces"),
    (r"(arcs?), two squarers of ([\d×]+)", r"\1 cut from two parabolas of \2 pieces"),
    (r"(\d+) line(s?)\b", r"\1 straight piece\2"),
    (r"\bchained\b", "spread over several layers"),
    (r"\bgrouped\b", "in groups that share hinges"),
    (r"\brefitted\b", "weights fine-tuned"),
)


def printable(text: str) -> str:
    """The text with control characters spelled out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def upper(bound: float, digits: int = 3) -> str:
    """A short decimal that is still an upper bound.

    >>> upper(9.9812e-05), lower(0.12399)
    ('9.99e-05', '0.123')
    """
    return _decimal(rounded_up(bound, digits), digits)


def lower(bound: float, digits: int = 3) -> str:
    return _decimal(rounded_down(bound, digits), digits)


def _decimal(number: float, digits: int) -> str:
    return f"{number:.{max(digits, 6)}g}"


def report_lines(report: Report) -> Iterator[str]:
    """The common keys in a few rows; any other key gets a row of its own."""
    rest = {key: value for key, value in report.items() if value is not None}
    status = rest.pop("status", None)
    rows = [*_claim_rows(rest), *_error_rows(rest), *_tail_rows(rest), *_size_rows(rest)]
    rows += [*_method_rows(rest), *_theorem_rows(rest)]
    written = [("wrote", rest.pop("output"))] if "output" in rest else []
    rows += [
        (key.replace("_", " "), _glossed(_plain(value), MEANINGS.get(key, "")))
        for key, value in rest.items()
        if value != ""
    ]
    return aligned_lines([*([("status", status)] if status else []), *rows, *written])


def aligned_lines(rows: Collection[Sequence[str]], alignments: str = "<<") -> Iterator[str]:
    """A table's lines. `alignments` has a < or a > for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, alignments, widths, strict=True)
        yield "  ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip()


def _glossed(figure: str, meaning: str) -> str:
    return f"{figure}   ({meaning})" if meaning else figure


def _shorten_decimals(expression: str) -> str:
    """A model's weights are exact, and so have up to hundreds of digits.

    >>> _shorten_decimals("0.0500000007450580596923828125*x + 0.123456789")
    '0.050000000...*x + 0.123456789'
    """
    return re.sub(r"(\.0*[1-9]\d{7})\d{10,}", r"\1...", expression)


def _claim_rows(rest: dict[str, Any]) -> Iterator[tuple[str, str]]:
    targets = rest.pop("targets", [])
    for i, target in enumerate(targets[:MOST_ITEMS]):
        text = f"{target['name']} = {_shorten_decimals(target['expression'])}"
        if table := target.get("table"):
            lo, hi = table["range"]
            text = _glossed(
                text, f"{table['rows']:,} rows, with values from {lo:.10g} to {hi:.10g}"
            )
        if len(targets) > 1 and target.get("error_bound") is not None:
            eps = f", eps {target['eps']:.6g}" if "eps" in target else ""
            text += f"   (error <= {upper(target['error_bound'])}{eps})"
        yield "" if i else "target", text
    if len(targets) > MOST_ITEMS:
        yield "", f"and {len(targets) - MOST_ITEMS} more"
    if "domain" in rest:
        rest.pop("inputs", None)
        sharing: dict[str, list[str]] = {}
        for name, (lo, hi) in rest.pop("domain").items():
            sharing.setdefault(f"[{lo:.10g}, {hi:.10g}]", []).append(name)
        ranges = [f"{_join_some(names)} in {ends}" for ends, names in sharing.items()]
        clamp = "; clamped outside it" if rest.pop("clamp", False) else ""
        yield "domain", _join_some(ranges, "; ") + clamp


def _error_rows(rest: dict[str, Any]) -> Iterator[tuple[str, str]]:
    measure = "RMS error" if rest.pop("norm", "max") == "l2" else "error"
    side, rel = rest.pop("side", "both"), rest.pop("rel_eps", 0)
    if "eps" in rest:
        eps = rest.pop("eps")
        parts = [_glossed(f"{eps:.6g}", _in_units_of_norm(eps, rest))] if eps or not rel else []
        text = " + ".join(parts + ([f"{rel:.6g}*|target|"] if rel else []))
        yield "tolerance", text + ("" if side == "both" else f", {side} the target")
    found = []
    if "error_lower_bound" in rest:
        found.append(f"at least {lower(rest.pop('error_lower_bound'))}")
    if "error_bound" in rest:
        rounding = rest.pop("rounding_bound", None)
        share = "" if rounding is None else f" ({upper(rounding)} of it is float rounding)"
        found.append(f"at most {upper(rest.pop('error_bound'))} proved{share}")
    if "claimed_error" in rest:
        found.append(f"{upper(rest.pop('claimed_error'))} claimed by the file, not checked here")
    if "observed_error" in rest:
        found.append(f"{rest.pop('observed_error'):.3g} observed on samples")
    if found:
        yield measure, ", ".join(found)
    if "error_ratio" in rest:
        yield "error ratio", f"at most {upper(rest.pop('error_ratio'), 4)} of the tolerance"
    if "witness" in rest:
        witness = ", ".join(map(repr, rest.pop("witness")))
        yield "witness", _glossed(witness, "an input at which the claim fails")


def _in_units_of_norm(eps: float, report: Report) -> str:
    """With --theorem, the tolerance is --eps times the theorem's norm."""
    theorem = report.get("theorem", {})
    norm = theorem.get(f"{theorem.get('name')}_fourier")
    if not isinstance(norm, float) or not norm or theorem.get("for_comparison"):
        return ""
    return f"{eps / norm:.6g} × the norm {norm:.6g} of the truncated sum"


def _tail_rows(rest: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if "tail" not in rest:
        return
    tail, is_proved = rest.pop("tail"), rest.pop("tail_proved")
    size = f"at most {upper(tail)} proved" if is_proved else f"about {tail:.3g}, not proved"
    if not math.isfinite(tail):
        size = "it does not seem to be finite"
    if "tail_limit" in rest:
        size += f" (any function of this norm has at most {upper(rest.pop('tail_limit'))})"
    radius, kept = rest.pop("truncation_radius"), rest.pop("frequencies")
    yield "series", f"cut at radius {radius:.6g}; frequencies kept: {kept:,}"
    yield "RMS tail", f"what was cut off: {size}"


def _size_rows(rest: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if "width" in rest and "depth" in rest:
        width, depth = rest.pop("width"), rest.pop("depth")
        dtype = f", {rest.pop('dtype')}" if "dtype" in rest else ""
        shape = {0: "no hidden layer", 1: f"1 hidden layer of width {width}"}.get(
            depth, f"{depth} hidden layers of width at most {width}"
        )
        yield "class", f"Υ^{{{width},{depth}}} ({shape}){dtype}"
    if "neurons" in rest:
        shallow = rest.pop("shallow_neurons", None)
        rival = shallow and f"the best shallow network, of one hidden layer, has {shallow:,}"
        yield "neurons", _glossed(f"{rest.pop('neurons'):,}", rival or "")
    if "unstable" in rest:
        floor = f"; any network needs at least {rest.pop('floor')}" if "floor" in rest else ""
        meaning = f"neurons that may switch on and off{floor}"
        yield "unstable", _glossed(f"{rest.pop('unstable'):,}", meaning)
    if "params" in rest:
        largest = f"; the largest is {rest.pop('max_weight'):.4g}" if "max_weight" in rest else ""
        meaning = f"nonzero weights and biases{largest}" if largest else ""
        yield "parameters", _glossed(f"{rest.pop('params'):,}", meaning)


def _method_rows(rest: dict[str, Any]) -> Iterator[tuple[str, str]]:
    method, words = rest.pop("method", ""), rest.pop("construction", "")
    for term, phrase in PHRASES:
        words = re.sub(term, phrase, words)
    if text := ": ".join(filter(None, (method, words or METHODS.get(method)))):
        yield "method", text


def _theorem_rows(rest: dict[str, Any]) -> Iterator[tuple[str, str]]:
    theorem = dict(rest.pop("theorem", {}))
    norms = {key: theorem.pop(key) for key in [*theorem] if key.endswith(("_fourier", "_riesz"))}
    title = " at s = ".join(_plain(theorem.pop(key, "")) for key in ("name", "s")) if norms else ""
    title += ", for comparison" if theorem.pop("for_comparison", False) else ""
    scope = "for this tolerance" if theorem.pop("for_tolerance", False) or norms else ""
    if steps := theorem.pop("steps", None):
        scope = "for a squarer of 1 step" if steps == 1 else f"for squarers of these {steps} steps"
    if theorem:
        yield "theorem", _glossed(": ".join(filter(None, (title, _plain(theorem)))), scope)
    if norms:
        yield "norms", _plain(norms)


def _join_some(items: list[str], separator: str = ", ") -> str:
    long = len(items) > MOST_ITEMS
    return separator.join([*items[: MOST_ITEMS - 2], "...", items[-1]] if long else items)


def _plain(value: Any) -> str:
    if isinstance(value, Mapping):
        given = ((key, item) for key, item in value.items() if item is not None)
        return ", ".join(f"{str(key).replace('_', ' ')} {_plain(item)}" for key, item in given)
    if isinstance(value, list | tuple):
        return f"[{_join_some([_plain(item) for item in value])}]"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return count_text(value)
    return f"{value:.6g}" if isinstance(value, float) else str(value)
