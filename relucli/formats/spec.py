"""Spec files: named inputs and formulas, or a kind of target, and build options, in TOML."""

import difflib
import json
import os
import re
import tomllib
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

from relucli.compiler.target import Target
from relucli.core.claim.domain import Domain
from relucli.core.claim.parse import exact, make_interval, tolerance
from relucli.core.expression.interval import Interval
from relucli.core.expression.node import Expr, var
from relucli.core.expression.parse import CallableModel, constant, parse
from relucli.core.expression.shorthand import CONSTANTS
from relucli.errors import BadInput, about
from relucli.formats.files import Source, is_path, name_of, read_bytes
from relucli.options import BUILD_SETTINGS, ClaimOptions, Options

FORMAT = 1
MOST_BYTES = 4 << 20
NAME = re.compile(r"[^\W\d]\w*")
FORMULA_TABLES = ("models", "values", "outputs")

Models = Mapping[str, CallableModel]


@dataclass(frozen=True)
class NamedTarget:
    """A spec's [target.KIND] table. The kinds, and what each takes, are the API's to check."""

    kind: str
    file: str | None
    parameters: dict[str, Any]
    domain: Domain | None  # from [inputs]
    options: dict[str, Any]  # from [build]


def read_spec(source: Source | Mapping[str, Any]) -> Target | NamedTarget:
    """The outputs of a spec on its inputs' ranges, with the options of its [build] table.

    >>> spec = read_spec(b'inputs = {x = [0, 1]}\\noutputs = {y = "x^2"}\\nbuild = {eps = 0.1}')
    >>> spec.names, spec.claim_options.eps
    (('y',), Fraction(1, 10))
    """
    data = source if isinstance(source, Mapping) else read_bytes(source, MOST_BYTES)
    with about(name_of(source)):
        document = _as_toml(data) if isinstance(data, Mapping) else _document(data)
        if (version := str(document.get("format", FORMAT))) != str(FORMAT):
            raise BadInput(f"format: this relucli reads format {FORMAT}, not {version:.40}")
        _require_known(document, ("format", "inputs", *FORMULA_TABLES, "target", "build"))
        if "target" in document:
            return _named_target(document, source)
        values = _table(document, "values")
        ranges = _inputs(_table(document, "inputs", 'x = "-1:1"'), values)
        known = {name: var(name) for name in ranges}
        domain = Domain(tuple(ranges), tuple(ranges.values()))
        models = _models(_table(document, "models"), source, domain, values)
        _add_values(known, values, ranges, models)
        given = _options(_table(document, "build"), known)
        outputs = _table(document, "outputs", 'y = "sin(x)"')
        targets, own_eps = _outputs(outputs, known, ranges, models, relative="rel_eps" in given)
    if own_eps:
        given["eps"] = dict.fromkeys(targets, given.get("eps")) | own_eps
    return Target(
        tuple(targets.values()),
        tuple(targets),
        domain=domain,
        claim_options=ClaimOptions().overridden_by(given),
        options=Options().overridden_by(given),
    )


def _named_target(document: Mapping[str, Any], spec: object) -> NamedTarget:
    for key in FORMULA_TABLES:
        if key in document:
            raise BadInput(f"[target] gives the whole function, so [{key}] has no use; keep one")
    kinds = list(_table(document, "target").items())
    if len(kinds) != 1 or not isinstance(kinds[0][1], dict):
        raise BadInput("target: name one kind in the table's header, as in [target.sobolev]")
    ((kind, table),), parameters = kinds, dict[str, Any]()
    for key, value in table.items():
        with _at("target", kind, key):
            if key == "file":
                parameters[key] = _path(value, spec, 'a file, such as "coefficients.csv"')
            else:
                is_list = isinstance(value, list)
                parameters[key] = list(map(_number, value)) if is_list else _number(value)
    ranges = _inputs(_table(document, "inputs"), ())
    domain = Domain(tuple(ranges), tuple(ranges.values())) if ranges else None
    options = _options(_table(document, "build"), ranges)
    return NamedTarget(kind, parameters.pop("file", None), parameters, domain, options)


def _path(given: Any, spec: object, example: str) -> str:
    """It starts at the spec's folder, or at the current one if the spec is not a file."""
    if not isinstance(given, str) or not given or "\0" in given:
        raise BadInput(f"give the path of {example}")
    return os.path.join((os.path.dirname(spec) if is_path(spec) else "") or os.curdir, given)


def _at(*place: str) -> AbstractContextManager[None]:
    """Put a dotted key in front of a mistake's message."""
    *table, key = place
    return about(".".join([*table, key if NAME.fullmatch(key) else json.dumps(key[:60])]))


def _document(data: bytes) -> dict[str, Any]:
    try:
        text = data.decode("utf-8-sig")
        return tomllib.loads(text, parse_float=Decimal)
    except UnicodeDecodeError as error:
        raise BadInput(f"byte {error.start} is not UTF-8 text; save the spec as UTF-8") from None
    except RecursionError:
        raise BadInput("it is nested too deeply to be a spec") from None
    except (ValueError, ArithmeticError) as error:
        # repr shows what cannot be seen, such as a no-break space.
        number = re.search(r"at line (\d+)", str(error))
        line = ", in " + repr(text.split("\n")[int(number[1]) - 1][:80]) if number else ""
        raise BadInput(
            f"this is not TOML: {error}{line}; put expressions and ranges in straight quotes, "
            'as in y = "sin(x)"'
        ) from None


def _as_toml(value: Any) -> Any:
    """A spec that was written in Python, with the types that a file would give."""
    if isinstance(value, Mapping):
        return {str(key): _as_toml(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_as_toml(each) for each in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return _as_toml(value.tolist()) if hasattr(value, "tolist") else value  # numpy's types


def _require_known(table: Mapping[str, Any], keys: Collection[str]) -> None:
    for key in table:
        if key not in keys:
            close = difflib.get_close_matches(key[:60].lower(), keys, 1)
            advice = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(keys)}"
            if key.replace("-", "_") in BUILD_SETTINGS and not close:
                advice = "put it under [build]"
            raise BadInput(f"unknown key {key[:60]!r}; {advice}")


def _table(document: Mapping[str, Any], key: str, required_like: str = "") -> dict[str, Any]:
    table = document.get(key, {})
    if not isinstance(table, dict):
        raise BadInput(f"{key} must be a table; start it with the line [{key}]")
    if required_like and not table:
        raise BadInput(f"{key} is missing or empty; add [{key}], and under it {required_like}")
    return table


def _require_name(name: str) -> None:
    if not (NAME.fullmatch(name) and name.isidentifier()):
        raise BadInput("a name is letters, digits and _, and does not start with a digit")


def _number(value: Any) -> Any:
    """A number or a constant expression. As text, the date 1979-05-27 would be a difference."""
    if isinstance(value, bool) or not isinstance(value, str | int | float | Fraction | Decimal):
        raise BadInput(f"{value!s:.40} is not a number; put an expression in quotes")
    return str(value) if isinstance(value, Decimal) else value


def _inputs(table: Mapping[str, Any], values: Collection[str]) -> dict[str, Interval]:
    domain, declared = {}, {*table, *values}
    for name, ends in table.items():
        with _at("inputs", name):
            _require_name(name)
            if not isinstance(ends, str | list):
                raise BadInput('give a range, such as "-pi:pi" or [0, 1]; constants go in [values]')
            pair = ends if isinstance(ends, str) else [_number(end) for end in ends]
            domain[name] = make_interval(pair, "the range", declared)
    return domain


def _models(
    table: Mapping[str, Any], spec: object, domain: Domain, values: Collection[str]
) -> Models:
    if not table:
        return {}
    from relucli.formats.onnx.called import CalledModel  # imports onnxruntime

    models = {}
    for name, path in table.items():
        with _at("models", name):
            _require_name(name)
            if name in domain.names or name in values:
                raise BadInput("an input or a value has this name; choose another")
            file = _path(path, spec, 'an ONNX file, such as "controller.onnx"')
            models[name] = CalledModel(file, domain)
    return models


def _expression(
    given: Any, known: Mapping[str, Expr], inputs: Collection[str], models: Models
) -> Expr:
    expr = parse(given, known, models) if isinstance(given, str) else constant(_number(given))
    if unknown := sorted(name for name in expr.variables if name not in inputs):
        close = difflib.get_close_matches(unknown[0][:60], set(known) - {unknown[0]}, 1)
        advice = (
            f"did you mean {close[0]}?" if close else "define it above, in [inputs] or [values]"
        )
        raise BadInput(f"{unknown[0][:60]} is not defined; {advice}")
    return expr


def _add_values(
    known: dict[str, Expr], table: Mapping[str, Any], inputs: Collection[str], models: Models
) -> None:
    # Above the line that defines it, a value called e must not be taken for the constant.
    pending = {name: var(name) for name in CONSTANTS if name in table}
    for name, given in table.items():
        pending.pop(name, None)
        with _at("values", name):
            _require_name(name)
            if name in inputs:
                raise BadInput("an input has this name; choose another")
            known[name] = _expression(given, known | pending if pending else known, inputs, models)


def _outputs(
    table: Mapping[str, Any],
    known: dict[str, Expr],
    inputs: Collection[str],
    models: Models,
    relative: bool,
) -> tuple[dict[str, Expr], dict[str, Any]]:
    targets, own_eps = {}, {}
    for name, given in table.items():
        entry = given if isinstance(given, dict) else {"expr": given}
        with _at("outputs", name):
            _require_name(name)
            if name in models:
                raise BadInput("a model has this name; choose another")
            _require_known(entry, ("expr", "eps"))
            if "expr" not in entry:
                raise BadInput('expr is missing; write { expr = "sin(x)", eps = 1e-4 }')
            if name == "eps" and name not in known and not isinstance(given, str | dict):
                raise BadInput("this would be a constant output; put the tolerance under [build]")
            targets[name] = _expression(entry["expr"], known, inputs, models)
            if "eps" in entry:
                own_eps[name] = _tolerance("eps", entry["eps"], known, relative)
        known.setdefault(name, targets[name])
    return targets, own_eps


def _options(table: Mapping[str, Any], declared: Collection[str]) -> dict[str, Any]:
    given = {key.replace("-", "_"): value for key, value in table.items()}
    with _at("build"):
        _require_known(given, BUILD_SETTINGS)
        if len(given) < len(table):
            raise BadInput("an option is given twice, with - and with _; keep one")
    for key, value in given.items():
        with _at("build", key):
            if key in ("eps", "rel_eps"):
                given[key] = _tolerance(key, value, declared, key == "eps" and "rel_eps" in given)
            else:
                plain = float(value) if isinstance(value, Decimal) else value
                given[key] = BUILD_SETTINGS[key].read(key, plain)
    return given


def _tolerance(key: str, value: Any, declared: Collection[str], may_be_zero: bool) -> Fraction:
    exact(_number(value), key, declared)
    return tolerance(_number(value), key, may_be_zero=may_be_zero)
