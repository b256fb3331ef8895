"""Targets that are Python objects: functions, sympy's expressions, and dicts of named targets."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from relucli.compiler.target import Target
from relucli.core.expression.node import Expr, var
from relucli.core.expression.parse import parse, typed_variables
from relucli.errors import BadInput


def read_objects(objects: Sequence[Any], declared: Sequence[str]) -> Target:
    """Each gives one output or several. Inputs come in the order of the functions' parameters."""
    inputs: dict[str, None] = {}
    typed: set[str] = set()

    def outputs_of(given: Any, name: Any = None) -> list[tuple[Any, Expr]]:
        if isinstance(given, Mapping):
            return [pair for key, each in given.items() for pair in outputs_of(each, key)]
        if isinstance(given, list | tuple):
            found = [pair for each in given for pair in outputs_of(each)]
        elif isinstance(given, Expr):
            found = [(None, given)]
        elif isinstance(given, str):
            typed.update(typed_variables(given))
            found = [(None, parse(given, {each: var(each) for each in declared}))]
        else:
            own, value = _read_object(given, declared)
            inputs.update(dict.fromkeys(own or ()))
            found = outputs_of(value)
        if name is not None and len(found) != 1:
            raise BadInput(f"the target {name!r} has {len(found)} outputs; give each its own name")
        return found if name is None else [(name, found[0][1])]

    outputs = outputs_of(list(objects))
    if not outputs:
        raise BadInput("there is nothing to build: the target has no output")
    names, expressions = zip(*outputs, strict=True)
    return Target(expressions, _names(names), frozenset(typed | set(inputs)), tuple(inputs))


def _read_object(given: Any, declared: Sequence[str]) -> tuple[Sequence[str] | None, Any]:
    sympy = sys.modules.get("sympy")
    if sympy and isinstance(given, sympy.Basic | sympy.MatrixBase):
        from relucli.api.symbolic import read_sympy

        return read_sympy(given)
    is_model = any(hasattr(given, each) for each in ("SerializeToString", "state_dict", "to_torch"))
    if is_model:
        raise BadInput("the target is a model; pass its ONNX form to relucli.convert")
    if not callable(given):
        raise BadInput(
            "a target is text, such as 'cos(3*x)', a function or a sympy expression, not "
            f"{type(given).__name__}; for data, write build('table', data)"
        )
    from relucli.api.tracing import trace_function

    return trace_function(given, declared)


def _names(names: Sequence[Any]) -> tuple[str, ...] | None:
    if all(name is None for name in names):
        return None
    for index, name in enumerate(names):
        if not (isinstance(name, str) and name.isidentifier()) or name in names[:index]:
            found = "an output has no name" if name is None else f"{name!r:.40} cannot name one"
            raise BadInput(f"each output needs a name of its own, such as 'y1', but {found}")
    return tuple(names)
