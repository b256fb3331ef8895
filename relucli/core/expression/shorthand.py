"""Other spellings of functions, and names that the parser expands into other nodes."""

from collections.abc import Callable

from relucli.core.expression.node import PI, Expr, call, const, linear

E = call("exp", const(1))
CONSTANTS = {"pi": PI, "Pi": PI, "PI": PI, "π": PI, "e": E}
ALIASES = {
    "ln": "log",
    "√": "sqrt",
    "fabs": "abs",
    "swish": "silu",
    "logistic": "sigmoid",
    "minimum": "min",
    "maximum": "max",
    "norm": "hypot",
    "clamp": "clip",
    **{f"arc{f}{h}": f"a{f}{h}" for f in ("sin", "cos", "tan") for h in ("", "h")},
    **{f"ar{f}h": f"a{f}h" for f in ("sin", "cos", "tan")},
}


def power(base: Expr, exponent: Expr) -> Expr:
    return call("exp", exponent) if base == E else base**exponent


def _tournament(name: str, args: tuple[Expr, ...]) -> Expr:
    """A balanced tree, so that a network for it is shallow."""
    half = len(args) // 2
    if not half:
        return args[0]
    return call(name, _tournament(name, args[:half]), _tournament(name, args[half:]))


# name: (number of arguments, or None for any number; the expansion)
SHORTHAND: dict[str, tuple[int | None, Callable[..., Expr]]] = {
    "sec": (1, lambda x: 1 / call("cos", x)),
    "csc": (1, lambda x: 1 / call("sin", x)),
    "cot": (1, lambda x: call("cos", x) / call("sin", x)),
    "sech": (1, lambda x: 1 / call("cosh", x)),
    "csch": (1, lambda x: 1 / call("sinh", x)),
    "coth": (1, lambda x: 1 / call("tanh", x)),
    "pow": (2, power),
    "clip": (3, lambda x, lo, hi: call("min", call("max", x, lo), hi)),
    "min": (None, lambda *args: _tournament("min", args)),
    "max": (None, lambda *args: _tournament("max", args)),
    "hypot": (None, lambda *args: call("sqrt", linear((1, arg**2) for arg in args))),
}
