"""Interval and affine enclosures over boxes, against mpmath and exact fractions."""

from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest

from relucli.core.arithmetic import directed
from relucli.core.arithmetic.lines import box_lines
from relucli.core.arithmetic.ranges import box_range
from relucli.core.expression.functions import FUNCTIONS
from relucli.core.expression.node import apply, call, linear, var
from relucli.core.expression.parse import parse
from relucli.core.expression.polyline import Polyline
from relucli.guess.floats import evaluate
from tests.reference import is_typical, random_expression, spelling, true_function

BATCHES = [1, 20, 300]  # in Arb, in numpy with Arb's end points, and from tables


def random_boxes(rng, count, lo=-2.0, hi=2.0):
    first = rng.uniform(lo, hi, count)
    return first, np.minimum(first + 10 ** rng.uniform(-9, 0.5, count), hi)


def points_in(rng, box, k):
    for shares in [(0, 0), (1, 1), (0, 1), *rng.random((3, 2))]:
        yield {
            name: min(lo[k] + share * (hi[k] - lo[k]), hi[k]) if share < 1 else hi[k]
            for (name, (lo, hi)), share in zip(box.items(), shares, strict=False)
        }


@mp.workdps(60)
def assert_encloses(text, box, rng):
    truth = true_function(text)
    [(low, high)] = box_range([parse(text)], box)
    [(value, gradient, remainder)] = box_lines([parse(text)], box)
    for k in range(0, len(low), 1 + len(low) // 12):
        centre = [lo[k] / 2 + hi[k] / 2 for lo, hi in box.values()]
        for point in points_in(rng, box, k):
            true = truth(**point)
            assert low[k] - mp.mpf(1e-50) <= true <= high[k] + mp.mpf(1e-50), (text, point)
            steps = [mp.mpf(x) - c for x, c in zip(point.values(), centre, strict=True)]
            line = value[k] + mp.fdot(gradient[k].tolist(), steps)
            assert abs(true - line) <= remainder[k] + 1e-50, (text, point)


@pytest.mark.parametrize("seed", range(45))
def test_random_expressions_stay_inside(seed):
    rng = np.random.default_rng(seed)
    box = {name: random_boxes(rng, BATCHES[seed % 3]) for name in "xy"}
    assert_encloses(random_expression(seed, "xy"), box, rng)


@pytest.mark.parametrize("name", [*filter(is_typical, FUNCTIONS)])
def test_every_function_stays_inside_and_is_sharp(name):
    rng, function = np.random.default_rng(1), FUNCTIONS[name]
    text = spelling(name) if function.arity == 1 else f"{name}(x, 0.5)"
    lo, hi = np.clip((-1.5, 1.5) if function.poles else (-5, 5), *function.domain)
    lo = 0 if function.wavy_until == 0 else lo
    for count in BATCHES:
        box = {"x": random_boxes(rng, count, lo + 1e-3, hi - 1e-3)}
        assert_encloses(text, box, rng)
        [(low, high)] = box_range([parse(text)], box)
        [samples] = evaluate([parse(text)], {"x": np.linspace(*box["x"], 2001)})
        sag = (function.wavy_until == np.inf) * (box["x"][1] - box["x"][0]) ** 2 / 3
        assert (high - low <= 1.01 * np.ptp(samples, axis=0) + sag + 1e-10).all() or function.jumps


@pytest.mark.parametrize("count", BATCHES)
@pytest.mark.parametrize(
    ("text", "lo", "hi", "expected"),
    [
        ("x^2", -1, 2, (0, 4)),
        ("x^3", -1, 2, (-1, 8)),
        ("x^-2", -2, -0.5, (0.25, 4)),
        ("x*y", 0, 1, (0, 1)),
        ("1 - cos(x)", -4, 4, (0, 2)),
        ("sqrt(x)", 0, 4, (0, 2)),
        ("sqrt(1 - x^2)", -1, 1, (0, 1)),
        ("x^0.3", 0, 1, (0, 1)),
        ("1/(1 + exp(x))", 0, 1000, (0, 0.5)),
        ("relu(x) + abs(y)", -1, 3, (0, 6)),
    ],
)
def test_exact_cases_are_exact(text, lo, hi, expected, count):
    ends = np.full(count, lo), np.full(count, hi)
    [(low, high)] = box_range([parse(text)], {"x": ends, "y": ends})
    assert (low[-1], high[-1]) == pytest.approx(expected, rel=0, abs=1e-300)


@pytest.mark.parametrize("count", BATCHES)
@pytest.mark.parametrize(
    "text",
    ["1/x", "log(x)", "sqrt(x-1e-300)", "tan(x)", "asin(x)", "x^-1", "x^x", "sin(1/x)", "(1/x)^0"],
)
def test_undefined_is_nan(text, count):
    box = {"x": (np.zeros(count), np.full(count, 2.0))}
    assert np.isnan(box_range([parse(text)], box)).all()
    assert np.isnan(box_lines([parse(text)], box)[0][2]).all()


def test_a_long_sum_of_squares_has_a_root():
    box = {f"x{k}": (np.full(20, -1.0), np.ones(20)) for k in range(9)}
    [(low, high)] = box_range([parse(f"hypot({', '.join(box)})")], box)
    assert (low == 0).all()
    assert (high >= 3).all() and high == pytest.approx(3)


@np.errstate(all="ignore")
def test_directed_rounding_against_fractions():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 2000)) * 10.0 ** rng.choice([0, 0, -160, -310, 150, 300], (2, 2000))
    first, second = directed.Span(a, a), directed.Span(b, b)
    for (low, high), operation in [
        (directed.product(first, second), lambda x, y: x * y),
        (directed.quotient(first, second), lambda x, y: x / y),
        (directed.whole_power(first, 3), lambda x, y: x**3),
        (directed.weighted_sum([Fraction(1)] * 3, [first, second]), lambda x, y: 1 + x + y),
    ]:
        for x, y, below, above in zip(*np.array([a, b, low, high]).tolist(), strict=True):
            assert below <= operation(Fraction(x), Fraction(y)) <= above


def tanh_network(rng):
    layer = [var("x"), var("y")]
    for width in (32, 32, 1):
        weights = rng.normal(size=(width, len(layer))) / len(layer) ** 0.5
        sums = [linear(zip(row.tolist(), layer, strict=True), 0.25) for row in weights]
        layer = [call("tanh", total) for total in sums]
    return sums[0]


@pytest.mark.parametrize("text", [None, "x*sin(y)/(3+x)", "(x+3)^y", "sqrt(x^2+y^2+1)"])
def test_remainders_shrink_quadratically(text):
    rng = np.random.default_rng(0)
    f, centre = parse(text) if text else tanh_network(rng), rng.uniform(-1, 1, (2, 200))

    def worst(radius):
        box = {name: (c - radius, c + radius) for name, c in zip("xy", centre, strict=True)}
        [(value, gradient, remainder)] = box_lines([f], box)
        [corner] = evaluate([f], {"x": centre[0] + radius, "y": centre[1] - radius})
        assert (abs(corner - value - gradient @ [radius, -radius]) <= remainder + 1e-14).all()
        return remainder.max()

    assert worst(1e-3) < worst(1e-2) / 80


@pytest.mark.parametrize("count", BATCHES)
def test_polyline_ranges(count):
    f = apply(Polyline([0, 1, 2, 3], [0, 2, -1, 1]), var("x"))
    for lo, hi, expected in [(-5, 0.5, (0, 1)), (0.5, 2.5, (-1, 2)), (2.5, 9, (0, 1))]:
        [(low, high)] = box_range([f], {"x": (np.full(count, lo), np.full(count, hi))})
        assert low[0] <= expected[0] and high[0] >= expected[1]
        assert (low[0], high[0]) == pytest.approx(expected, abs=1e-14)
