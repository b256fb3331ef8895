"""From the name of a function, as people and libraries spell it, to an expression."""

import difflib
import inspect
import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial

from relucli.core.expression.functions import FUNCTIONS
from relucli.core.expression.node import PI, Expr, call, const
from relucli.core.expression.piecewise import requiring, step, where
from relucli.core.expression.shorthand import SHORTHAND, E, remainder
from relucli.errors import BadInput

_TRIGONOMETRIC = ("sin", "cos", "tan")
_ARC_NAMES = {
    **{f"arc{f}{h}": f"a{f}{h}" for f in _TRIGONOMETRIC for h in ("", "h")},
    **{f"ar{f}h": f"a{f}h" for f in _TRIGONOMETRIC},
}
_OTHER_NAMES = {
    "abs": "fabs absolute",
    "and": "logical_and bitwise_and",
    "atan2": "arctan2",
    "besseli": "iv",
    "besseli:0": "i0",
    "besseli:1": "i1",
    "besselj": "jv",
    "besselj:0": "j0",
    "besselj:1": "j1",
    "ceil": "ceiling",
    "clip": "clamp",
    "deg2rad": "radians",
    "divide": "true_divide",
    "equal": "eq",
    "hypot": "norm",
    "leaky_relu": "leakyrelu",
    "lgamma": "loggamma gammaln",
    "log": "ln",
    "logsumexp": "logaddexp",
    "max": "maximum fmax",
    "min": "minimum fmin",
    "normcdf": "ndtr",
    "not": "logical_not invert",
    "not_equal": "ne",
    "or": "logical_or bitwise_or",
    "pow": "power float_power",
    "rad2deg": "degrees",
    "round": "rint around",
    "sigmoid": "logistic expit",
    "sign": "sgn",
    "silu": "swish",
    "sqrt": "√",
    "where": "ite",
}
ALIASES = _ARC_NAMES | {
    alias: name for name, aliases in _OTHER_NAMES.items() for alias in aliases.split()
}
# These cannot be variables, so that `sin x` gets a message. Any other name can, as in `gamma*x`.
RESERVED = frozenset(
    """sqrt √ cbrt pow hypot norm exp expm1 log ln log1p log2 log10 sin cos tan sec csc cot asin
    acos atan sinh cosh tanh sech csch coth asinh acosh atanh erf erfc abs fabs min minimum max
    maximum clip clamp triangle relu elu sigmoid logistic softplus softplus_cut silu swish gelu
    gelu_tanh mish""".split()  # noqa: SIM905
).union(_ARC_NAMES)

_LIBRARIES = {
    **dict.fromkeys(("np", "numpy"), "numpy"),
    **dict.fromkeys(("special", "scipy.special"), "scipy"),
    "math": "math",
    "sympy": "sympy",
}
LIBRARY_CONSTANTS = {
    **{f"{prefix}.pi": PI for prefix in ("np", "numpy", "math", "sympy")},
    **dict.fromkeys(("np.e", "numpy.e", "math.e", "sympy.E"), E),
    "math.tau": 2 * PI,
}
# Where a library means something else by a name. None marks a reduction over an array.
_LIBRARY_MEANINGS: dict[str, Callable[..., Expr] | None] = {
    "numpy.sinc": lambda x: call("sinc", PI * x),
    "scipy.sinc": lambda x: call("sinc", PI * x),
    "numpy.log": lambda x: call("log", x),
    "numpy.remainder": SHORTHAND["mod"],
    "math.remainder": partial(remainder, SHORTHAND["round"]),
    "scipy.factorial": lambda x: where(step(x), call("gamma", x + 1), const(0)),
    "scipy.jn": SHORTHAND["besselj"],  # sympy's is the spherical one, so it needs this prefix
    "sympy.cbrt": lambda x: x ** (const(1) / 3),
    **dict.fromkeys(
        ("scipy.loggamma", "sympy.loggamma"),
        lambda x: requiring(call("lgamma", x), [call("sqrt", x)]),
    ),
    **dict.fromkeys(("numpy.max", "numpy.min", "scipy.logsumexp")),
}


def apply_function(name: str, args: Sequence[Expr]) -> Expr:
    """The function of that name, with or without a library's prefix, on these arguments.

    >>> from relucli.core.expression.node import var
    >>> apply_function("numpy.arcsin", [var("x")]) == call("asin", var("x"))
    True
    """
    if (function := _find(name)) is None:
        raise BadInput(f"relucli has no function {name!r:.40}")
    least, most = _argument_counts(function)
    if not least <= len(args) <= most:
        counts = least if least == most else f"{least} or {'more' if most == math.inf else most}"
        raise BadInput(f"it takes {counts} argument(s), not {len(args)}")
    return function(*args)


def is_function(name: str) -> bool:
    return _find(name) is not None


def has_branches(name: str) -> bool:
    return _find(name) is where


def takes_one_argument(name: str) -> bool:
    """Whether it needs exactly one."""
    function = _find(name)
    return function is not None and _argument_counts(function) in ((1, 1), (1, 2))


def _find(word: str) -> Callable[..., Expr] | None:
    prefix, _, name = word.lower().rpartition(".")
    if prefix and prefix not in _LIBRARIES:
        return None
    if prefix and (key := f"{_LIBRARIES[prefix]}.{name}") in _LIBRARY_MEANINGS:
        return _LIBRARY_MEANINGS[key]
    name = ALIASES.get(name, name)
    return SHORTHAND.get(name) or (_table_function(name) if name in FUNCTIONS else None)


@cache
def _table_function(name: str) -> Callable[..., Expr]:
    node = partial(call, name)
    return (lambda x: node(x)) if FUNCTIONS[name].arity == 1 else (lambda a, b: node(a, b))


@cache
def _argument_counts(function: Callable[..., Expr]) -> tuple[int, float]:
    parameters = inspect.signature(function).parameters.values()
    if any(each.kind == each.VAR_POSITIONAL for each in parameters):
        return 1, math.inf
    return sum(each.default is each.empty for each in parameters), len(parameters)


def intended_function(word: str, others: Iterable[str] = ()) -> str | None:
    """The function, or one of the other names, of which the word is probably a misspelling.

    A letter changed or added at either end usually makes the name of another function.

    >>> [intended_function(word) for word in ("sinn", "sqtr", "sigmod", "erfi", "besselk")]
    ['sin', 'sqrt', 'sigmoid', None, None]
    """
    typed = word.lower()[:40]
    for name in (*others, *FUNCTIONS, *SHORTHAND, *ALIASES):
        known = name.lower()
        likeness = difflib.SequenceMatcher(None, typed, known).ratio()
        has_swap = sorted(typed) == sorted(known) and likeness > 0.6
        has_same_ends = (typed[0], typed[-1]) == (known[0], known[-1])
        if has_swap or _skeleton(typed) == _skeleton(known) or (has_same_ends and likeness > 0.82):
            return name
    return None


def _skeleton(name: str) -> str:
    return re.sub(r"(.)\1+", r"\1", name.replace("_", ""))
