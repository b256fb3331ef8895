"""The kinds of target that `build` takes, each read into part of a request."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from relucli.compiler.request import Periodic, Sawtooth
from relucli.core.claim.parse import Number, domain_entries, exact
from relucli.core.expression.node import Expr, call, const, linear, substitute, var
from relucli.core.expression.parse import parse, typed_variables
from relucli.errors import BadInput
from relucli.formats.files import Source
from relucli.options import comma_list

# Keyword arguments of `build`, with "targets": a list of expressions or a dict of named ones.
Request = dict[str, Any]
MOST_COEFFICIENTS = 1000


def read_target(words: Sequence[Any], given: Request) -> Request:
    """What the target says, overridden by the options that were `given`."""
    if not words:
        raise BadInput("there is nothing to build; give a target, such as 'cos(3*x)'")
    is_kind = isinstance(words[0], str) and words[0] in _KINDS
    kind, operands = (words[0], words[1:]) if is_kind else ("expr", words)
    read, own, usage = _KINDS[kind]
    for other, (_, options, _) in _KINDS.items():
        if stray := [option for option in options if option in given and option not in own]:
            raise BadInput(f"--{stray[0]} goes with `build {other}`, not with `build {kind}`")
    takes_file = "FILE" in usage and "expr" not in given
    if len(operands) != takes_file if kind != "expr" else not operands:
        extra = "".join(f"unexpected {word!r:.40}; " for word in operands[takes_file:][:1])
        raise BadInput(f"{extra}`build {kind}` is used like this: relucli build {kind} {usage}")
    rest = {key: value for key, value in given.items() if key not in own}
    request = read(*operands, **{key: given[key] for key in own if key in given})
    if kind in _OF_X and "domain" in rest:
        request["targets"] = _renamed(request["targets"], rest["domain"])
    if kind == "spec" and "domain" in rest:
        rest["domain"] = _overridden(request["domain"], rest["domain"])
    return request | rest


def _renamed(targets: list[Expr], domain: Any) -> list[Expr]:
    """A kind that does not spell its variable takes the name that --domain gives it."""
    names = list(domain_entries(domain)[0])
    return substitute(targets, {var("x"): var(names[0])}) if len(names) == 1 else targets


def _overridden(domain: Any, changes: Any) -> dict[str, Any]:
    spans, (named, unnamed) = domain_entries(domain)[0], domain_entries(changes)
    if unknown := [name for name in named if name not in spans]:
        raise BadInput(f"--domain names {unknown[0]}, but the spec's inputs are {', '.join(spans)}")
    return {name: named.get(name) or unnamed or span for name, span in spans.items()}


def _expressions(*texts: str | Expr) -> Request:
    for text in texts:
        if not isinstance(text, str | Expr):
            raise BadInput(f"a target is text, such as 'cos(3*x)', not {type(text).__name__}")
        if isinstance(text, str) and (verb := _FILE_VERBS.get(os.path.splitext(text)[1].lower())):
            raise BadInput(f"{text} looks like a file; try: relucli {verb} {text}")
    return {
        "targets": [parse(text) if isinstance(text, str) else text for text in texts],
        "variables": set().union(*(typed_variables(t) for t in texts if isinstance(t, str))),
    }


def _wave(function: str) -> Callable[..., Request]:
    return lambda a=1: {"targets": [call(function, exact(a, "--a") * var("x"))]}


def _polynomial(coeffs: str | Sequence[Number] = ()) -> Request:
    numbers = comma_list(coeffs)
    if not 0 < len(numbers) <= MOST_COEFFICIENTS:
        raise BadInput(
            f"`build poly` needs 1 to {MOST_COEFFICIENTS} --coeffs, the constant first, "
            "as in --coeffs 1,-2,0,0.5"
        )
    powers = [const(1), *(var("x") ** k for k in range(1, len(numbers)))]
    terms = (exact(c, "--coeffs") * power for c, power in zip(numbers, powers, strict=True))
    return {"targets": [linear((1, term) for term in terms)]}


def _sawtooth(n: int = 1) -> Request:
    from relucli.compiler.papers.sawtooth import sawtooth_target

    return {"targets": [sawtooth_target(n)], "default_domain": "0:1", "target_kind": Sawtooth(n)}


def _spec(source: Source) -> Request:
    from relucli.formats.spec import read_spec

    return dict(read_spec(source))


def _table(source: Source, x: str | None = None, y: str | Sequence[str] = ()) -> Request:
    from relucli.api.table_target import table_targets

    targets, domain = table_targets(source, x, y)
    return {"targets": targets, "domain": domain, "extent": domain}


def _fourier(source: Source | None = None, expr: str | None = None) -> Request:
    from relucli.api.fourier import fourier_targets

    request: Request = {"default_domain": "0:1", "norm": "l2", "target_kind": Periodic()}
    if source is None:
        return request | {"targets": [parse(expr or "")], "variables": typed_variables(expr or "")}
    targets, domain = fourier_targets(source)
    return request | {"targets": targets, "domain": domain, "extent": domain}


def _riesz(kind: str = "C", k: str | Sequence[int] | None = None) -> Request:
    from relucli.api.fourier import riesz_targets

    if k is None:
        raise BadInput("`build riesz` needs a frequency vector, as in --k 3,-1,2")
    targets, domain = riesz_targets(kind, k)
    return {"targets": targets, "domain": domain, "extent": domain, "method": "riesz"}


# kind: (its reader, the options that belong to it, its usage)
_KINDS: dict[str, tuple[Callable[..., Request], tuple[str, ...], str]] = {
    "expr": (_expressions, (), "'cos(3*x)' ..."),
    "cos": (_wave("cos"), ("a",), "--a 3"),
    "sin": (_wave("sin"), ("a",), "--a 3"),
    "poly": (_polynomial, ("coeffs",), "--coeffs 1,-2,0,0.5"),
    "sawtooth": (_sawtooth, ("n",), "--n 5"),
    "riesz": (_riesz, ("kind", "k"), "--kind C --k 3,-1,2"),
    "spec": (_spec, (), "FILE"),
    "table": (_table, ("x", "y"), "FILE"),
    "fourier": (_fourier, ("expr",), "FILE (or --expr EXPR)"),
}
_OF_X = ("cos", "sin", "poly", "sawtooth")
_FILE_VERBS = {
    ".toml": "build spec",
    ".onnx": "convert",
    **dict.fromkeys((".csv", ".tsv", ".txt", ".dat"), "build table"),
}
