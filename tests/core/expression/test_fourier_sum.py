import mpmath
import numpy as np
import pytest
from flint import arb, arb_series

from relucli.core.arithmetic.arb_tools import precise
from relucli.core.expression.fourier import FourierSum
from relucli.errors import BadInput


def random_rows(inputs, terms, top):
    rng = np.random.default_rng(inputs + terms)
    return rng.integers(-top, top + 1, (terms, inputs)), *rng.normal(size=(2, terms))


def reference(rows, point):
    turns = [2 * mpmath.fdot(k.tolist(), point) for k in rows[0]]
    terms = zip(turns, rows[1], rows[2], strict=True)
    return mpmath.fsum(a * mpmath.cospi(t) + b * mpmath.sinpi(t) for t, a, b in terms)


SHAPES = [(1, 3, 1000), (1, 150, 100), (3, 20, 2)]  # sparse, dense, several inputs


@pytest.mark.parametrize("shape", SHAPES)
def test_values_are_those_of_the_rows_as_given(shape):
    rows = random_rows(*shape)
    points = np.random.default_rng(0).uniform(-2, 2, (5, shape[0]))
    expected = [float(reference(rows, point)) for point in points.tolist()]
    assert FourierSum(*rows)(*points.T) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("width", [1e-9, 1e-4, 1, np.inf])
def test_a_box_holds_the_values_inside_it(shape, width):
    rows, rng = random_rows(*shape), np.random.default_rng(1)
    lo = rng.random((shape[0], 4))
    low, high = FourierSum(*rows).box([(each, each + width) for each in lo])
    inside = lo + min(width, 1) * rng.random(lo.shape)
    for point, least, most in zip(inside.T.tolist(), low, high, strict=True):
        assert least <= reference(rows, point) <= most < least + 1e6 * width


@pytest.mark.parametrize("shape", SHAPES)
def test_a_series_holds_the_derivatives_anywhere_on_its_ball(shape):
    rows, slopes = random_rows(*shape), range(1, shape[0] + 1)
    with precise(), mpmath.workdps(40):
        series = FourierSum(*rows).series(
            *(arb_series([arb(0.25, 1e-9), slope], prec=4) for slope in slopes)
        )
        start = mpmath.mpf(0.25 + 9e-10)
        expected = mpmath.taylor(lambda t: reference(rows, [start + s * t for s in slopes]), 0, 3)
        for order, value in enumerate(expected):
            assert series[order].contains(arb(float(value)))
            assert series[order].rad() < 1e-3 * abs(float(value))


@pytest.mark.parametrize(
    "rows",
    [([0.5], [1], [0]), ([2.0**41], [1], [0]), ([1], [np.nan], [0]), ([1, 2], [1], [0])],
)
def test_bad_rows_are_refused(rows):
    with pytest.raises(BadInput):
        FourierSum(*rows)


@pytest.mark.parametrize("top", [10, 2047, 5000])
def test_a_dense_sum_is_accurate_up_to_its_fastest_term(top):
    rng = np.random.default_rng(top)
    k, (a, b) = np.arange(top + 1), rng.normal(size=(2, top + 1))
    whole = rng.integers(-(2**31), 2**31, 20)  # over 2³⁰, so that the phases below are exact
    angles = 2 * np.pi * (np.outer(whole, k) % 2**30) / 2**30
    expected = np.cos(angles) @ a + np.sin(angles) @ b
    assert FourierSum(k, a, b)(whole / 2**30) == pytest.approx(expected, abs=2e-15 * top)
