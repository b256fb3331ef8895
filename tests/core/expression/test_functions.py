"""Shorthands, jumps and special functions against mpmath."""

import mpmath as mp
import numpy as np
import pytest
from flint import arb

from relucli.core.arithmetic.arb_tools import precise, to_fraction
from relucli.core.arithmetic.balls import ball_at
from relucli.core.arithmetic.lines import box_lines
from relucli.core.arithmetic.ranges import box_range
from relucli.core.expression.node import const, var
from relucli.core.expression.parse import parse, typed_variables
from relucli.core.expression.series import taylor_series
from relucli.core.expression.text import to_text
from relucli.errors import BadInput
from relucli.guess.floats import evaluate
from tests.reference import exact, true_function

FORMULAS = """sign(x); step(x); heaviside(x); heaviside(x, 0.25); floor(x); ceil(x); round(x)
    round(x/8, 1); trunc(x); frac(x); mod(x, 2); mod(x, -1.5); fmod(x, 2); x % (4 + y); sinc(3*x)
    atan2(y + 4, x); atan2(y, x + 4); gamma(x + 4); gamma(x/8 - 1.5); lgamma(40*x + 200)
    lgamma(x/8 - 2.5); factorial(x/4); besselj(0, 3*x); besselj(-3, x); besselj(50, x + 55)
    besseli(2, x); besseli(-1, x); erfinv(x/3.1); erfcinv(1 + x/4); normcdf(x); logit(0.5 + x/7)
    expit(x); exp2(x); square(x); power(x + 4, y); leaky_relu(x); leaky_relu(x, 0.2); relu6(3*x)
    selu(x); softsign(x); hardsigmoid(2*x); hardswish(2*x); logsumexp(x, y, 2*x); log(x + 4, 3)
    where(x < 1, x^2, y); where(x <= y, 1, 2); where(x > 0, log(x), 1/(x - 1)); where(x, 1/x, 5)
    where((x >= 1) | (y == 0.5), 1, y); where(~(x != y) & (y > 0), 1, 0); x*(-1 < x <= 1)
    where(x > 1, acosh(x), where(x < -1, sqrt(-x - 1), asin(x)))"""
TEXTS = [text.strip() for line in FORMULAS.split("\n") for text in line.split(";")]


@pytest.mark.parametrize("text", TEXTS)
@mp.workdps(60)
def test_values_agree_with_mpmath_at_jumps_too(text):
    f, truth, rng = parse(text), true_function(text), np.random.default_rng(0)
    x = np.r_[np.arange(-6, 7) / 2, rng.uniform(-3, 3, 4)]
    y = np.r_[x[:13:2], 0.5, -2, 0, 1, 2, 3, rng.uniform(-3, 3, 4)]
    x, y = np.r_[x, 1], np.r_[y, 1]
    again = evaluate([parse(to_text(f))], {"x": x, "y": y})[0]
    assert again == pytest.approx(evaluate([f], {"x": x, "y": y})[0], rel=1e-11, abs=1e-13)
    for a, b, value in zip(x, y, evaluate([f], {"x": x, "y": y})[0], strict=True):
        true, ball = truth(x=a, y=b), ball_at(f, {"x": a, "y": b})
        assert value == pytest.approx(float(true), rel=1e-11, abs=1e-13)
        assert abs(exact(to_fraction(ball.mid())) - true) < 1e-15 * abs(true) + 1e-50


@pytest.mark.parametrize("text", TEXTS)
@mp.workdps(60)
def test_enclosures_hold_the_values(text):
    f, truth, rng = parse(text), true_function(text), np.random.default_rng(1)
    for count in (3, 140):
        lo = np.where(rng.random((2, count)) < 0.3, rng.integers(-5, 5, (2, count)) / 2, np.nan)
        lo = np.where(np.isnan(lo), rng.uniform(-3, 2, (2, count)), lo)
        hi = np.minimum(lo + 10 ** rng.uniform(-6, 0.3, (2, count)), 3)
        box = {"x": (lo[0], hi[0]), "y": (lo[1], hi[1])}
        [(low, high)], [(value, gradient, remainder)] = box_range([f], box), box_lines([f], box)
        assert count == 3 or np.isfinite(high - low + remainder).mean() > 0.7
        for k in np.argsort(lo[0] - hi[0])[[0, 1, 2] if count == 3 else [0, 1, 5, 20, 50, 139]]:
            for share in (0, 0.37, 1):
                point = np.minimum(lo[:, k] + share * (hi[:, k] - lo[:, k]), hi[:, k])
                true = truth(x=point[0], y=point[1])
                steps = [mp.mpf(point[i]) - (lo[i, k] / 2 + hi[i, k] / 2) for i in (0, 1)]
                line = value[k] + mp.fdot(gradient[k].tolist(), steps)
                assert not (true < low[k] - mp.mpf(1e-50) or true > high[k] + mp.mpf(1e-50))
                assert not abs(true - line) > remainder[k] + 1e-50


@pytest.mark.parametrize(
    ("text", "middle", "radius"),
    [
        ("sinc(x)", 0.1, 0.8),
        ("sinc(x)", 1e-30, 1e-31),
        ("besselj(1, x)", 30, 0.2),
        ("besseli(2, x)", 0.5, 2),
        ("erfinv(x)", 0.7, 0.02),
        ("gamma(x)", -2.4, 0.05),
        ("lgamma(x)", 3, 0.5),
    ],
)
@precise()
@mp.workdps(30)
def test_a_series_on_a_ball_holds_those_at_its_points(text, middle, radius):
    over, truth = taylor_series(parse(text), arb(middle, radius), 5), true_function(text, 250)
    for x in (middle - 0.999 * radius, middle - radius / 4, middle + 0.999 * radius):
        for ball, true in zip(over, mp.taylor(lambda t: truth(x=t), x, 4), strict=True):
            assert ball.is_finite() and (ball + arb(0, 1e-15)).contains(float(true))


@pytest.mark.parametrize("count", [1, 300])
@pytest.mark.parametrize("text", ["gamma(x)", "lgamma(x - 0.5)", "gamma(x - 7.25)", "erfinv(x)"])
def test_a_pole_gives_no_enclosure(text, count):
    box = {"x": (np.zeros(count), np.ones(count))}
    assert np.isnan(box_range([parse(text)], box)).all()


def test_a_newer_name_is_a_function_only_before_a_bracket():
    assert parse("gamma*x + step + E*I").variables == {"gamma", "x", "step", "E", "I"}
    assert typed_variables("gamma(x)*np.pi + Piecewise((y, x < 1), (0, True))") == {"x", "y"}
    assert parse("gamma*x", {"gamma": const(2)}) == 2 * var("x")
    assert parse("np.e + math.gamma(x)", {"gamma": const(2), "e": var("e")}) == parse("e+gamma(x)")
    with pytest.raises(BadInput, match=r"hides the function.*gamma\*\("):
        parse("gamma(x + 1)", {"gamma": const(2)})
