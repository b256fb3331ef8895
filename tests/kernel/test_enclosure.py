"""Enclosures of functions of one variable, against mpmath: containment, tightness and refusals."""

import mpmath as mp
import numpy as np
import pytest

from relucli.core.expression.interval import Interval
from relucli.core.expression.node import apply, call, var
from relucli.core.expression.parse import constant, parse
from relucli.core.expression.polyline import Polyline
from relucli.errors import BadInput, Undecided
from relucli.guess.floats import function_of
from relucli.kernel.one_input.enclosure import enclose
from tests.reference import random_expression, true_function

X = var("x")


def span(lo, hi):
    return Interval(constant(lo), constant(hi))


@mp.workdps(60)
def assert_contains(enclosure, truth, x, y, rng, cells=25):
    """Checks some cells at their exact points; returns the gap."""
    low, high, least = enclosure.gap(x, y)
    for k in {0, len(low) - 1, *rng.integers(len(low), size=cells)}:
        for share in (1e-12, rng.random(), 0.49, 1 - 1e-12):
            true = truth(x=x[k] + (mp.mpf(x[k + 1]) - x[k]) * share)
            assert low[k] <= y[k] + (mp.mpf(y[k + 1]) - y[k]) * share - true <= high[k], x[k]
            assert least[k] <= abs(true) + mp.mpf(1e-50)
            assert enclosure.range[0] - mp.mpf(1e-50) <= true <= enclosure.range[1] + mp.mpf(1e-50)
    return low, high


def check(text, lo, hi, slack, seed=0):
    """On a polyline that follows the panels, the gap holds the truth and is at most slack wider."""
    f, rng = parse(text), np.random.default_rng(seed)
    enclosure, (first, last) = enclose(f, span(lo, hi), slack), span(lo, hi).inner
    x = np.union1d(np.linspace(first, last, 60), enclosure.edges.clip(first, last)[::3])
    y = function_of(f)(x) + rng.normal(size=len(x)) * 100 * slack
    low, high = assert_contains(enclosure, true_function(text), x, y, rng)
    return f, x, y, low, high


def assert_tight(f, x, y, low, high, slack):
    points = np.linspace(x[:-1], x[1:], 1001)
    errors = np.interp(points, x, y) - function_of(f)(points)
    between_samples = np.abs(np.diff(errors, 2, axis=0)).max(axis=0)
    assert (high - errors.max(axis=0) <= 2 * slack + between_samples).all()
    assert (errors.min(axis=0) - low <= 2 * slack + between_samples).all()


@pytest.mark.parametrize("seed", range(40))
def test_random_expressions(seed):
    slack = 10.0 ** -(4 + seed % 9)
    assert_tight(*check(random_expression(seed), -2, 2, slack, seed), slack)


HARD = """
    exp(-1e8*(x-0.6137)^2) 0 1; cos(256*pi*x) 0 1; 2e-7*x^3-1e-3*x^2+2*x+4000 0 6000; 3 0 1
    sin(x)/x -10 10; log(1+x)/x 0 1; (1-cos(x))/x^2 -1 2; (x^2-1)/(x-1) 0 3; x/x -1 1
    sin(x-0.1)/(x-0.1) 0 1; sin(pi*x)/(x-1) 0 3; sin(x)/(x-pi) 0 4; x*cot(x) -1 1
    1/x-1/sin(x)+3 -1 1; 1/(exp(x)-1)-1/x+0.5 -1 1; tan(x)*cos(x) 0 2; sin(sqrt(x))/sqrt(x) 0 4
    x*log(x) 0 1; x^x 0 1; -x*log2(x)-(1-x)*log2(1-x) 0 1; (x-0.1)*log(x-0.1) 0.1 1
    abs(x)/x 0 1; exp(-1/x^2) -1 1; 1/(x^5*(exp(1/x)-1)) 0 3; exp(-1/x)/x^2 0 1; x^2*log(x^2) -1 1
    coth(3*x)-1/(3*x) -5 5; (exp(0.3*x)-1-0.3*x)/x^2 -1 1; sqrt(x^2-0.2*x+0.01) 0 1
    (1+x)^(1/x) -0.5 1; triangle(x) -3.3 7.1
    sqrt(x) 0 1; cbrt(x) -1 1; sqrt(1-x^2) -1 1; asin(x/0.3) -0.3 0.3; sqrt(sin(x)) 0 pi
    sqrt(x-0.1) 0.1 1; sqrt(abs(x)) -1 2; cbrt(x^2) -1 2; sqrt(x^2) -1 2; x^0.3 0 1; x^pi 0 1
    sqrt(x-x^2) 0 1; sqrt(x^2-2*x+1) 0 3; asin(2*x-x^2) 0 2; acosh(x) 1 3; sqrt(2-x^2) 0 sqrt(2)
    abs(x-0.1) -1 1; max(sin(x)^2,1-cos(x)^2) 0 3; max(x,abs(x)) -1 1; abs(sin(20*x)) 0 3
    triangle(7.3*x) -1 1; softplus_cut(x,5) -9 9; elu(x^2-1) -2 2; min(exp(x),2,3-x) -1 3
    softplus(1000*x) -1 1; 1/(1+exp(-1000*x)) -1 1; mish(x) -1000 1000; exp(-x) 0 1e6
"""


@pytest.mark.parametrize("case", [c.strip() for c in HARD.strip().replace("\n", ";").split(";")])
def test_hard_targets(case):
    result = check(*case.split(), slack=1e-7)
    if "softplus_cut" not in case:  # its jump is part of the gap
        assert_tight(*result, slack=1e-7)


@pytest.mark.parametrize("text", ["cos(3*x)", "gelu(4*x)", "1e6+x^2", "1e-9*tanh(1e9*x)"])
@pytest.mark.parametrize("slack", [1e-15, 1e-300])
def test_slack_at_the_end_of_floats(text, slack):
    check(text, -1, 1, slack)


def test_a_spike_between_all_nodes_is_seen():
    enclosure = enclose(parse("exp(-1e8*(x-0.6137)^2)"), span(0, 1), 1e-5)
    low, _, _ = enclosure.gap(np.array([0.0, 1.0]), np.zeros(2))
    assert -1.0001 < low[0] <= -1
    assert abs(enclosure.edges - 0.6137).min() < 2e-4


@pytest.mark.parametrize(
    ("text", "lo", "hi", "message"),
    [
        ("log(x)", 0, 1, r"log\(x\) is undefined at x = 0, .* pole"),
        ("1 + tan(x)", 0, 2, r"^tan\(x\) is undefined at x = 1.5707963"),
        ("tan(x)", 0, "pi/2", "pole"),
        ("log(x-0.1)", 0.1, 1, "x = 0.1, .* pole"),
        ("1/(x^2-2)", 0, 2, "x = 1.41421356, .* pole"),
        ("sin(x)/x^2", -1, 1, "pole"),
        ("(sin(x)+1e-40)/x", -1, 1, "pole"),
        ("sin(x)/(x-3.141592653589793)", 3, 4, "pole"),
        ("1/x-1/sin(1.000001*x)", 0, 1, "pole"),
        ("(exp(0.3*x)-1-(0.3+1e-90)*x)/x^2", -1, 1, "pole"),
        ("exp(-1/x)", -1, 1, "x = 0"),
        ("sqrt(x)", -1, 1, r"sqrt\(x\) has no real value at x = -0.5"),
        ("sqrt(x)", -1e-30, 1, "no real value"),
        ("sqrt(x-0.1)", "0.09999999", 1, "real"),
        ("sqrt((x-0.3)^2-1e-20)", 0, 1, "real"),
        ("x^(1/3)", -1, 1, "cbrt"),
        ("abs(x)/x", -1, 1, "jumps"),
        ("abs(x-0.1)/(x-0.1)", -1, 1, "x = 0.1, .* jumps"),
        ("atan(1/x)", -1, 1, "jumps"),
        ("sin(1/x)", 0, 1, "no limit"),
        ("exp(-0.3*x^(-1e-75))", 0, 1, "no limit"),  # near 0.74 at every positive float
        ("exp(exp(x))", 0, 100, "larger than"),
    ],
)
def test_faults_are_refused_with_term_and_place(text, lo, hi, message):
    with pytest.raises(BadInput, match=message):
        enclose(parse(text), span(lo, hi), 1e-6)


@pytest.mark.parametrize("text", ["cos(1e9*x)", "abs(triangle(1e9*x) - 2)"])
def test_too_much_work_is_undecided(text):
    with pytest.raises(Undecided, match="work budget"):
        enclose(parse(text), span(0, 1), 1e-6)


def test_relative_slack_follows_the_function():
    enclosure = enclose(parse("exp(x)"), span(-60, 60), 0, 1e-9)
    x = np.linspace(-60, 60, 12001)
    low, high = assert_contains(
        enclosure, true_function("exp(x)"), x, np.exp(x), np.random.default_rng(0)
    )
    least = enclosure.gap(x, np.exp(x))[2]
    assert (-low <= 2e-9 * least).all() and (high <= 1.26e-5 * least).all()


@pytest.mark.parametrize("text", ["sin(x)", "(x-0.1)^2", "relu(x)", "x+1"])
def test_relative_slack_needs_a_function_without_zeros(text):
    with pytest.raises(BadInput, match=r"is zero.*--eps"):
        enclose(parse(text), span(-1, 1), 0, 1e-6)


def test_a_polyline_that_is_not_finite_has_no_gap():
    enclosure = enclose(parse("sin(x)"), span(0, 1), 1e-6)
    for bad in (np.nan, np.inf):
        low, high, _ = enclosure.gap(np.array([0, 0.5, 1]), np.array([0, bad, 1]))
        assert not (high - low < np.inf).any()
    with pytest.raises(ValueError, match="within"):
        enclosure.gap(np.array([0, 1.5]), np.zeros(2))


def test_a_table_as_the_whole_target_has_an_exact_gap():
    rng = np.random.default_rng(0)
    nodes, values = np.sort(rng.random(50_000)), rng.normal(size=50_000)
    enclosure = enclose(apply(Polyline(nodes, values), X), span(-1, 2), 1e-3)
    x = np.concatenate([[-1], nodes, [2]])
    y = np.interp(x, nodes, values)
    y[1000] += 0.25
    low, high, _ = enclosure.gap(x, y)
    assert np.flatnonzero(high - low > 1e-13).tolist() == [999, 1000]
    assert 0.25 <= high.max() < 0.25 + 1e-13
    assert enclosure.range == (values.min(), values.max())


@pytest.mark.parametrize(("count", "waves", "slack"), [(20, 500, 1e-8), (200_000, 1, 1e-3)])
def test_a_table_inside_an_expression(count, waves, slack):
    rng = np.random.default_rng(0)
    nodes = np.sort(rng.uniform(-0.9, 0.9, count))
    values = np.sin(waves * nodes)
    f = call("tanh", apply(Polyline(nodes, values), call("sin", 3 * X))) + X

    def truth(x):
        inner = min(max(mp.sin(3 * x), mp.mpf(nodes[0])), mp.mpf(nodes[-1]))
        k = max(np.searchsorted(nodes, float(inner)), 1)
        share = (inner - nodes[k - 1]) / (mp.mpf(nodes[k]) - nodes[k - 1])
        return mp.tanh(values[k - 1] * (1 - share) + values[k] * share) + x

    x = np.linspace(-1, 1, 300)
    y = function_of(f)(x)
    gap = assert_contains(enclose(f, span(-1, 1), slack), truth, x, y, rng, cells=150)
    assert_tight(f, x, y, *gap, slack)


def test_an_end_that_is_only_roughly_known_leaves_no_room_for_clipping():
    blurred = "-0.001 + 2^8184*(sin(1)^2 + cos(1)^2 - 1)"
    assert -1 < span(blurred, 1).outer[0] < 0 < span(blurred, 1).inner[0] < 1
    with pytest.raises(BadInput, match="real"):
        enclose(parse("sqrt(x)"), span(blurred, 1), 1e-6)


@pytest.mark.parametrize(
    "text", ["step(sin(x)^2 + cos(x)^2 - 1)", "floor(sin(x)^2 + cos(x)^2 + relu(x - 0.5))"]
)
def test_a_stair_that_stays_at_its_edge_is_refused(text):
    with pytest.raises(BadInput, match="stay exactly where it switches"):
        enclose(parse(text), span(0, 1), 1e-6)
