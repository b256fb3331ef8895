"""The parser, the printer, and the table of functions."""

import threading
from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from flint import arb, arb_series

from relucli.core.arithmetic.arb_tools import precise, to_fraction
from relucli.core.arithmetic.balls import ball_at, float_bounds
from relucli.core.expression.functions import FUNCTIONS
from relucli.core.expression.node import apply, call, const, var
from relucli.core.expression.parse import constant, parse
from relucli.core.expression.polyline import Polyline
from relucli.core.expression.series import taylor_series
from relucli.core.expression.text import to_text
from relucli.errors import BadInput
from relucli.guess.floats import evaluate, function_of
from relucli.guess.kinks import kinks
from tests.reference import exact, is_typical, random_expression, spelling, true_function


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("-x^2", "-(x^2)"),
        ("2^-x", "2^(-x)"),
        ("2^-x^2", "2^(-(x^2))"),
        ("x^2^3", "x^8"),
        ("x**2", "x*x"),
        ("−π*x²", "-pi*x^2"),
        ("x⁻¹ × 3 ÷ 4", "0.75*x^(-1)"),
        ("1/2*x", "x/2"),
        ("x/2/y", "(x/y)/2"),
        ("x - -x - +1", "2*x - 1"),
        ("LN(x) + ArcSin(x) + Sqrt [x]", "log(x) + asin(x) + √(x)"),
        ("e^x", "exp(x)"),
        (".5e1 + 1_000. + 1E-1", "1005.1"),
        ("x₁\u00a0+\nθ", "x1 + θ"),
        ("max(a, b, c, d)", "max(max(a, b), max(c, d))"),
        ("norm(x, y)", "sqrt(x^2 + y^2)"),
        ("Abs(x) + Max(x, y) + Min(x, y)", "abs(x) + max(x, y) + min(x, y)"),
        ("ceiling(x) + loggamma(x) + Mod(x, 2)", "ceil(x) + lgamma(x) + x % 2"),
        ("log(x, 2) + log(x, 3)", "log2(x) + log(x)/log(3)"),
        ("Piecewise((a, x < 1), (b, Eq(x, 2)), (c, True))", "where(x<1, a, where(x==2, b, c))"),
        ("np.where(np.logical_and(x > 0, x ≤ 1), a, b)", "where(0 < x <= 1, a, b)"),
        ("x < 0 | x > 1 & y > 1", "(x < 0) | ((x > 1) & (y > 1))"),
        ("np.sin(np.pi*x) + numpy.maximum(x, math.e)", "sin(pi*x) + max(x, e)"),
        ("np.arctan2(y, x) + np.power(x, y)", "atan2(y, x) + x^y"),
        ("np.sinc(x) + sympy.sinc(y) + scipy.special.jv(2, x)", "sinc(pi*x)+sinc(y)+besselj(2,x)"),
        ("np.remainder(x, 2) + math.remainder(y, 2)", "mod(x, 2) + y - 2*round(y/2)"),
        ("special.factorial(x) + special.jn(1, x)", "where(x >= 0, gamma(x + 1), 0) + j1(x)"),
        ("where(1 < 2, x, log(x)) + where(0, sqrt(y), y) + (3 & ~0) + (x < x)", "x + y + 1"),
        ("3*x/2 % 2*y", "mod(1.5*x, 2)*y"),
    ],
)
def test_text_as_people_type_it(typed, plain):
    assert parse(typed) == parse(plain)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2x", r"character 2: write 2\*x"),
        ("sin x", r"write sin\(x\)"),
        ("sin^2(x)", r"write sin\(x\)\^2"),
        ("sinn(x)", "did you mean sin"),
        ("x(x+1)", r"product needs \*"),
        ("|x|", r"abs\(x\)"),
        ("y = x", "right-hand side"),
        ("torch.sin(x)", "without its module"),
        ("np.max(x, y)", "unknown function"),
        ("sympy.jn(1, x)", "unknown function"),
        ("np.log(x, 2)", "takes 1 argument"),
        ("np.sin x", r"write np.sin\(x\)"),
        ("a.b", "unknown name"),
        ("besselj(0.5, x)", "whole number"),
        ("besselj(x, 0)", "comes first"),
        ("gamma(-2)", "no real value"),
        ("where(x > 0 and x < 1, x, 0)", "&"),
        ("Piecewise((x, x < 1))", "must be True"),
        ("sigmod(x)", "did you mean sigmoid"),
        *[(f"{name}(x)", "the manual lists") for name in ("erfi", "acoth", "digamma", "besselk")],
        ("0,5*x", "decimals with a point"),
        ("log(x, 2, 3)", "takes 1 or 2"),
        ("(x + 1", "never closed at character 1"),
        ("x + 1)", "no bracket is open"),
        ("x +", "the text ends"),
        (" ", "empty"),
        ("nan", "not a real number"),
        ("x/0", "divides by zero"),
        ("x + log(-1)", r"log\(-1\) has no real value"),
        ("(-8)^(1/3)", "cbrt"),
        ("tan(pi/2)", "no real value"),
        ("__import__('os')", "unknown function"),
        ("9^9^9^9", "too large"),
        ("exp(exp(exp(9)))", "too large"),
        ("x^1e300", "exponent"),
        ("1e999999999", "out of range"),
        pytest.param("1" * 5000, "out of range", id="digits"),
        pytest.param("1e999*" * 5000 + "x", "grows too long", id="product"),
        pytest.param("+".join(f"1/{n}" for n in range(1, 20_000)), "grows too long", id="sum"),
        pytest.param("(" * 10_000 + "x" + ")" * 10_000, "nested too deeply", id="brackets"),
        pytest.param("x^" * 10_000 + "x", "nested too deeply", id="tower"),
        pytest.param("x+" * 300_000 + "x", "limit is 500,000", id="length"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(BadInput, match=message):
        parse(text)


def test_messages_hold_no_control_characters():
    with pytest.raises(BadInput) as caught:
        parse("x + \x1b[31m")
    assert all(line.isprintable() for line in str(caught.value).split("\n"))


def test_text_at_the_limits_is_taken():
    assert len(parse("+".join(f"sin({k}*x)/{k}" for k in range(1, 3001))).args) == 3000
    nested = parse("sin(" * 120 + "x" + ")" * 120)
    assert parse(to_text(nested)) == nested


def test_constants_are_exact():
    assert constant("0.1") == constant(0.1) == constant(np.float32(0.1)) == const(Fraction(1, 10))
    assert float_bounds(constant("0.1")) == (np.nextafter(0.1, 0), 0.1)
    assert float_bounds(constant("sin(pi) + sqrt(4)")) == (2, 2)
    lo, hi = float_bounds(constant("(exp(1e-100) - 1)*1e100"))
    assert (lo, hi) == (1, np.nextafter(1, 2))
    assert parse("a*x", {"a": const(3)}) == parse("3*x")
    for bad in ("x", True, None, float("inf")):
        with pytest.raises(BadInput):
            constant(bad)


@pytest.mark.parametrize("seed", range(40))
@mp.workdps(60)
def test_floats_balls_and_text_agree_with_mpmath(seed):
    text = random_expression(seed, "xy", depth=4)
    f, (x, y) = parse(text), np.random.default_rng(seed).uniform(-2, 2, 2)
    true = true_function(text)(x=x, y=y)
    assert evaluate([f], {"x": x, "y": y})[0] == pytest.approx(float(true), abs=1e-12)
    ball = ball_at(f, {"x": x, "y": y})
    assert abs(exact(to_fraction(ball.mid())) - true) < 1e-45 and ball.rad() < 1e-45
    assert abs(true_function(to_text(f))(x=x, y=y) - true) < 1e-50


def test_text_of_a_deep_shared_expression_is_cut():
    f = var("x")
    for _ in range(5000):
        f = call("sin", f) * call("cos", f)
    assert len(to_text(f, 80)) == 80


@pytest.mark.parametrize(
    "name", [n for n, f in FUNCTIONS.items() if f.arity == 1 and is_typical(n)]
)
@mp.workdps(60)
def test_each_series_is_the_taylor_series(name):
    truth = true_function(spelling(name), digits=400)
    for x in (-3.3, -0.6, 0.4, 2.3):
        if FUNCTIONS[name].domain[0] < x < FUNCTIONS[name].domain[1]:
            series = taylor_series(call(name, var("x")), arb(x), 5)
            expected = mp.taylor(lambda t: truth(x=t), x, 4)
            assert list(map(float, series)) == pytest.approx(list(map(float, expected)), abs=1e-14)


@pytest.mark.parametrize(
    "name", [n for n, f in FUNCTIONS.items() if f.turns and f.series and is_typical(n)]
)
@precise()
def test_each_bracket_holds_the_only_turn(name):
    f, [(before, after)] = call(name, var("x")), FUNCTIONS[name].turns
    wavy = -np.inf if FUNCTIONS[name].wavy_until is None else FUNCTIONS[name].wavy_until
    for offset in (0, *np.geomspace(1e-12, 30, 50)):
        assert before - offset <= wavy or taylor_series(f, arb(before - offset), 2)[1] <= 0
        assert taylor_series(f, arb(after + offset), 2)[1] >= 0


@pytest.mark.parametrize(
    ("text", "x", "expected"),
    [
        ("sin(x)/x", 0, 1),
        ("(1-cos(x))/x^2", 1e-9, 0.5),
        ("x*log(x)", 0, 0),
        ("sqrt(sin(x))", np.nextafter(np.pi, 4), 0),
        ("log(1+exp(1000*x))", 1, 1000),
        ("1/x", 0, np.nan),
        ("sqrt(x)", -1, np.nan),
    ],
)
def test_floats_where_numpy_fails(text, x, expected):
    values = function_of(parse(text))(np.full((2, 2), x))
    assert values == pytest.approx(np.full((2, 2), expected), abs=1e-14, nan_ok=True)


def test_kinks_come_from_the_expression():
    assert kinks(parse("max(x,-2*x)+abs(x)"), -1, 2).tolist() == [0]
    assert kinks(parse("gelu(x) + x^2"), -1, 1).size == 0
    assert kinks(parse("abs(sin(x)) + sqrt((x-1)^2)"), 0, 7) == pytest.approx([1, np.pi, 2 * np.pi])
    assert kinks(parse("max(sin(x)^2, 1 - cos(x)^2)"), 0.1, 3).size == 0
    narrow = kinks(parse("relu(1e-9 - abs(x - 0.3))"), 0, 1)
    assert narrow - 0.3 == pytest.approx([-1e-9, 0, 1e-9], abs=1e-15)
    assert kinks(parse("triangle(2*x)"), 0.1, 0.9) == pytest.approx([0.25, 0.5, 0.75])
    table = apply(Polyline([0, 1, 4], [0, 1, 0]), parse("x^2"))
    assert kinks(table, 0, 3) == pytest.approx([1, 2])


@pytest.mark.parametrize("x", [[0], [0, 0], [1, 0], [0, np.nan], [[0, 1]]])
def test_bad_polylines_are_refused(x):
    with pytest.raises(BadInput):
        Polyline(x, np.zeros_like(x))


def test_another_thread_cannot_cut_a_series_short():
    entered, may_leave = threading.Event(), threading.Event()

    @precise()
    def other():
        entered.set()
        may_leave.wait(0.1)

    thread = threading.Thread(target=other)
    thread.start()
    entered.wait()
    with precise():
        may_leave.set()
        thread.join()
        assert arb_series([0, 1], prec=18).exp()[17] > 0
