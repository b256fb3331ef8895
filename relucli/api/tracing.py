"""A Python function as a target. It is called once, on symbols that record what is done to them.

It is never sampled: what cannot be recorded is refused.
"""

from __future__ import annotations

import inspect
import numbers
from collections.abc import Callable, Collection, Mapping
from decimal import Decimal
from functools import partial
from typing import Any, NoReturn

import numpy as np

from relucli.core.claim.parse import input_names
from relucli.core.expression.names import apply_function, is_function
from relucli.core.expression.node import Expr, apply, const, linear, rational_factor, var
from relucli.core.expression.parse import constant
from relucli.core.expression.polyline import Polyline
from relucli.errors import BadInput

_CANNOT = "the function cannot be traced"


def _operator(name: str, reflected: bool = False) -> Callable[..., Any]:
    def method(*operands: Any) -> Any:
        return _elementwise(name, *(operands[::-1] if reflected else operands))

    return method


class Symbol:
    """An expression that numpy takes for a number."""

    def __init__(self, term: Expr, added_to: Symbol | None = None) -> None:
        self._term, self._added_to = term, added_to

    @property
    def expr(self) -> Expr:
        """A long sum is put together once, and not anew for each of its terms."""
        if self._added_to is not None:
            terms, symbol = [self._term], self
            while symbol._added_to is not None:
                symbol = symbol._added_to
                terms.append(symbol._term)
            self._term, self._added_to = linear((1, term) for term in reversed(terms)), None
        return self._term

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __floordiv__, __rfloordiv__ = _operator("floor_divide"), _operator("floor_divide", True)
    __mod__, __rmod__ = _operator("mod"), _operator("mod", True)
    __pow__, __rpow__ = _operator("power"), _operator("power", True)
    __neg__, __pos__, __abs__ = _operator("negative"), _operator("positive"), _operator("abs")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")
    __and__ = __rand__ = _operator("logical_and")
    __or__ = __ror__ = _operator("logical_or")
    __invert__, __round__ = _operator("logical_not"), _operator("round")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **keywords: Any) -> Any:
        if method != "__call__" or keywords:
            raise BadInput(f"{_CANNOT}: call {ufunc.__name__} plainly, with only its operands")
        return _elementwise(ufunc.__name__, *operands)

    def __array_function__(self, function: Any, types: Any, args: Any, keywords: Any) -> Any:
        name = function.__name__
        if name in ("where", "clip", "sinc", "round", "around", "i0") and not keywords:
            return _elementwise(name, *args)
        if name == "interp" and not keywords and args[0] is self and len(args) == 3:
            return Symbol(apply(Polyline(*(np.array(each, float) for each in args[1:])), self.expr))
        # Others, such as polyval and stack, come back here through the operators of object arrays.
        return function.__wrapped__(*args, **keywords)

    def __getattr__(self, name: str) -> Any:
        """On an array of objects, np.sin calls each one's method sin."""
        if name.startswith("_") or not is_function(f"numpy.{name}"):
            raise AttributeError(f"an input stands for one number, which has no {name!r}")
        return partial(_elementwise, name, self)

    def __bool__(self) -> NoReturn:
        raise BadInput(
            f"{_CANNOT}: it branches on an input. For `a if c else b` write np.where(c, a, b); for "
            "max and min, np.maximum and np.minimum; for `and` and `or`, & and |"
        )

    def __float__(self) -> NoReturn:
        raise BadInput(
            f"{_CANNOT}: it turns an input into a plain number. Write np.sin for math.sin, and so "
            "on, and leave out float(), int() and dtype=float"
        )

    __int__ = __complex__ = __float__


def _elementwise(name: str, *operands: Any) -> Any:
    """numpy's function of this name, on symbols, numbers and arrays of either."""
    if not is_function(f"numpy.{name}"):
        raise BadInput(f"{_CANNOT}: relucli has no function {name}")

    def one(*values: Any) -> Symbol:
        if name in ("add", "subtract") and isinstance(values[0], Symbol):
            return Symbol(_expression(values[1]) * (1 if name == "add" else -1), values[0])
        arguments = [_expression(each) for each in values]
        if name not in ("multiply", "divide"):
            return Symbol(apply_function(f"numpy.{name}", arguments))
        # Rational factors go in front, as the parser puts them, so both give the same file.
        (p, a), (q, b) = map(rational_factor, arguments)
        return Symbol((p * q if name == "multiply" else p / q) * apply_function(name, [a, b]))

    if not any(isinstance(each, np.ndarray | list | tuple) for each in operands):
        return one(*operands)
    return np.frompyfunc(one, len(operands), 1)(*(np.array(each, object) for each in operands))


def _expression(value: Any) -> Expr:
    if isinstance(value, Symbol):
        return value.expr
    if isinstance(value, bool | np.bool_):
        return const(int(value))
    if not isinstance(value, numbers.Real | Decimal):
        raise BadInput(f"{_CANNOT}: it has a {type(value).__name__} where a real number belongs")
    return constant(value)  # type: ignore[arg-type]


def trace_function(
    function: Callable[..., Any], declared: Collection[str]
) -> tuple[tuple[str, ...], list[Expr] | dict[str, Expr]]:
    """The inputs and the outputs. A parameter with a default is an input only if it is `declared`.

    >>> inputs, (output,) = trace_function(lambda y, x, k=2: k * x - y, ())
    >>> inputs, output == 2 * var("x") - var("y")
    (('y', 'x'), True)
    """
    by_position, by_name = _parameters(function, declared)
    try:
        with np.errstate(all="ignore"):
            value = function(
                *(Symbol(var(name)) for name in by_position),
                **{name: Symbol(var(name)) for name in by_name},
            )
    except BadInput:
        raise
    except Exception as error:  # the user's code may raise anything
        if isinstance(cause := error.__cause__ or error.__context__, BadInput):
            raise cause from None
        raise BadInput(
            f"{_CANNOT}: {type(error).__name__}: {error}. Give it a parameter for each input, and "
            "use arithmetic and numpy's functions on them, as in lambda x, y: x * np.sin(y)"
        ) from error
    inputs = (*by_position, *by_name)
    if isinstance(value, Mapping):
        return inputs, {name: _expression(_scalar(each)) for name, each in value.items()}
    parts = value if isinstance(value, tuple | list) else [value]
    return inputs, [_expression(each) for part in parts for each in np.array(part, object).flat]


def _scalar(value: Any) -> Any:
    return value.item() if isinstance(value, np.ndarray) and value.size == 1 else value


def _parameters(
    function: Callable[..., Any], declared: Collection[str]
) -> tuple[list[str], list[str]]:
    """The inputs that are passed by position, and those passed by name."""
    if isinstance(function, np.ufunc):
        return list(declared if len(declared) == function.nin else input_names(function.nin)), []
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        raise BadInput(f"{_CANNOT}: it does not name its parameters; wrap it in a lambda") from None
    by_position, by_name = list[str](), list[str]()
    for each in parameters:
        if each.kind == each.VAR_POSITIONAL:
            named = {other.name for other in parameters}
            by_position += [name for name in declared if name not in named]
        elif each.kind != each.VAR_KEYWORD and each.default is each.empty:
            (by_name if each.kind == each.KEYWORD_ONLY else by_position).append(each.name)
        elif each.name in declared:
            by_name.append(each.name)
    if not by_position and not by_name:
        raise BadInput(
            f"{_CANNOT}: it has no parameter to be an input. Write one for each, as in "
            "lambda x, y: ..., or for *args name the inputs in the domain"
        )
    return by_position, by_name
