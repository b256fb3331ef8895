"""A second reading of expression text, in mpmath, which shares no code with relucli."""

import ast
import operator
import random
from fractions import Fraction
from functools import cache
from itertools import pairwise

import mpmath as mp

DIGITS = 60


def _sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def _softplus(x):
    return mp.log1p(mp.exp(x))


def _gelu_tanh(x):
    return x / 2 * (1 + mp.tanh(mp.sqrt(2 / mp.pi) * (x + mp.mpf("0.044715") * x**3)))


def _round(x, decimals=0):
    return mp.nint(x * 10**decimals) / 10**decimals


def _clip(x, lo, hi):
    return min(max(x, lo), hi)


def _selu(x):
    alpha = mp.mpf("1.6732632423543772848170429916717")
    return mp.mpf("1.0507009873554804934193349852946") * (x if x > 0 else alpha * mp.expm1(x))


_SAME_NAME = """sqrt exp expm1 log log1p log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh
    atanh erf erfc sec csc cot sech csch coth sign floor ceil frac sinc atan2 gamma factorial
    besselj erfinv power"""
FUNCTIONS = {
    **{name: getattr(mp, name) for name in _SAME_NAME.split()},
    "cbrt": lambda x: mp.sign(x) * mp.cbrt(abs(x)),
    "besseli": lambda n, x: mp.besseli(abs(n), x),  # a negative order gains an imaginary residue
    "log2": lambda x: mp.log(x, 2),
    "abs": abs,
    "min": min,
    "max": max,
    "hypot": lambda *xs: mp.sqrt(sum(x * x for x in xs)),
    "clip": _clip,
    "relu": lambda x: max(x, mp.mpf(0)),
    "elu": lambda x: x if x > 0 else mp.expm1(x),
    "sigmoid": _sigmoid,
    "softplus": _softplus,
    "softplus_cut": lambda x, threshold: x if x > threshold else _softplus(x),
    "silu": lambda x: x * _sigmoid(x),
    "gelu": lambda x: x * mp.ncdf(x),
    "gelu_tanh": _gelu_tanh,
    "mish": lambda x: x * mp.tanh(_softplus(x)),
    "triangle": lambda x: 2 * abs(x - mp.nint(x)),
    "step": lambda x: mp.mpf(x >= 0),
    "heaviside": lambda x, at_0=0.5: mp.mpf(x > 0 if x else at_0),
    "round": _round,
    "trunc": lambda x: mp.mpf(int(x)),
    "mod": operator.mod,
    "fmod": lambda a, b: a - b * int(a / b),
    "lgamma": lambda x: mp.log(abs(mp.gamma(x))),
    "normcdf": mp.ncdf,
    "erfcinv": lambda x: mp.erfinv(1 - x),
    "logit": lambda x: mp.log(x / (1 - x)),
    "expit": _sigmoid,
    "exp2": lambda x: 2**x,
    "square": lambda x: x * x,
    "leaky_relu": lambda x, slope=None: x if x > 0 else x / 100 if slope is None else slope * x,
    "relu6": lambda x: _clip(x, 0, 6),
    "selu": _selu,
    "softsign": lambda x: x / (1 + abs(x)),
    "hardsigmoid": lambda x: _clip(x / 6 + 0.5, 0, 1),
    "hardswish": lambda x: x * _clip(x + 3, 0, 6) / 6,
    "logsumexp": lambda *xs: mp.log(sum(map(mp.exp, xs))),
}
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Mod: operator.mod,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.Invert: operator.not_,
}


def spelling(op, argument="x"):
    """A call of an entry of relucli's table, in which a Bessel function is named with its order."""
    name, _, order = op.partition(":")
    return f"{name}({order}, {argument})" if order else f"{name}({argument})"


def is_typical(op):
    """All but most orders of the Bessel functions."""
    return op.partition(":")[2] in ("", "0", "1", "4")


def exact(number):
    """A float or Fraction as an mpf."""
    top, bottom = Fraction(number).as_integer_ratio()
    return mp.mpf(top) / bottom


def true_function(text, digits=DIGITS):
    """ASCII text as a function of keyword floats, to an mpf: `true_function("x*y")(x=1, y=2)`."""
    source = text.replace("^", "**").strip()
    tree = ast.parse(source, mode="eval").body

    @cache
    def number(node):
        return exact(source[node.col_offset : node.end_col_offset])

    def value(node, names):
        match node:
            case ast.Constant():
                return number(node)
            case ast.Name():
                return names[node.id]
            case ast.UnaryOp():
                return _OPERATORS[type(node.op)](value(node.operand, names))
            case ast.BinOp():
                return _OPERATORS[type(node.op)](value(node.left, names), value(node.right, names))
            case ast.Compare():
                sides = pairwise(value(side, names) for side in (node.left, *node.comparators))
                pairs = zip(node.ops, sides, strict=True)
                return all(_OPERATORS[type(sign)](*pair) for sign, pair in pairs)
            case ast.Call(func=ast.Name(id="where"), args=[test, if_true, if_false]):
                return value(if_true if value(test, names) else if_false, names)
        return FUNCTIONS[node.func.id](*(value(arg, names) for arg in node.args))

    @mp.workdps(digits)
    def function(**point):
        names = {name: x if isinstance(x, mp.mpf) else exact(float(x)) for name, x in point.items()}
        return value(tree, {"pi": +mp.pi, "e": +mp.e, **names})

    return function


_UNARY = """sin({}) cos({}) tanh({}) atan({}) erf({}) asinh({}) abs({}) relu({}) elu({}) sigmoid({})
    softplus({}) silu({}) gelu({}) gelu_tanh({}) mish({}) ({})^2 exp(sin({})) exp(-({})^2)
    log(1+({})^2) sqrt(0.5+abs({})) 1/(2+cos({})) asin(0.9*sin({})) tan(cos({})) cbrt(2+sin({}))
    (2+sin({}))^1.5 sinh(tanh({})) 2^cos({})"""
_BINARY = ["({})+({})", "({})-({})", "({})*({})", "({})/(1+({})^2)", "min({},{})", "max({},{})"]


def random_expression(seed, variables=("x",), depth=3):
    """Text for a function that is defined everywhere, and is moderate and Lipschitz on [-2, 2]."""
    rng = random.Random(seed)

    def grow(levels):
        if levels == 0:
            slope = rng.choice([-1, 1]) * rng.randint(3, 20) / 10
            return f"{slope}*{rng.choice(variables)}{rng.randint(-9, 9) / 10:+}"
        if rng.random() < 0.6:
            return rng.choice(_UNARY.split()).format(grow(levels - 1))
        return rng.choice(_BINARY).format(grow(levels - 1), grow(rng.randrange(levels)))

    return grow(depth)


def largest_error(text, names, rows, outputs):
    """The largest distance of the outputs from the expression, at the rows."""
    f = true_function(text)
    truth = (f(**dict(zip(names, map(mp.mpf, row), strict=True))) for row in rows)
    errors = [abs(float(y) - value) for y, value in zip(outputs, truth, strict=True)]
    assert not any(map(mp.isnan, errors))
    return max(errors)
