"""Branch and bound against mpmath, exact and shuffled runs, and damaged networks."""

from dataclasses import replace
from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from scipy.optimize import minimize

from relucli.core.arithmetic import ranges
from relucli.core.claim.parse import make_claim, make_domain
from relucli.core.expression.functions import FUNCTIONS
from relucli.core.expression.parse import parse
from relucli.core.network import Layer, Network
from relucli.kernel import prove, prove_or_refute
from relucli.kernel.boxes import prove as search
from relucli.kernel.boxes.dual import upper_lines
from relucli.kernel.boxes.quadratics import enclose_targets, pairs
from relucli.kernel.boxes.zonotopes import Runs, bound_boxes, middle_and_radius, rounding_bound
from tests.networks import exact_run, random_network, shuffled_run
from tests.reference import is_typical, random_expression, spelling, true_function


def claim_of(texts, eps, inputs=2, domain="-1:1", **options):
    names = [*"xy", *(f"z{k}" for k in range(inputs - 2))]
    claim = make_claim([*map(parse, texts)], make_domain(domain, names))
    return replace(claim.with_eps(eps), **options)


@pytest.fixture
def examined(monkeypatch):
    """The number of boxes in each batch."""
    counts, bound_rows = [], search.bound_rows
    monkeypatch.setattr(search, "bound_rows", lambda *a: counts.append(len(a[3])) or bound_rows(*a))
    return counts


@mp.workdps(60)
def assert_encloses(text, rng, least=-2.0, most=2.0):
    lo = rng.uniform(least, most, (16, 2))
    hi = np.minimum(lo + np.logspace(-9, 0, 16)[:, None] * rng.uniform(0.3, 1, (16, 2)), most)
    found = enclose_targets([parse(text)], "xy", lo, hi, np.zeros(1))
    (middle, radius), truth = middle_and_radius(lo, hi), true_function(text)
    for k in range(len(lo)):
        for share in [(0, 0), (1, 1), (0, 1), *rng.random((3, 2))]:
            x = np.clip(lo[k] + share * (hi[k] - lo[k]), lo[k], hi[k]).tolist()
            s = [(mp.mpf(x[i]) - middle[k, i]) / radius[k, i] for i in (0, 1)]
            terms = [1, *s, *(s[i] * s[j] for i, j in pairs(2).T)]
            factors = np.r_[found.value[k], found.slopes[:, k, 0], found.bends[:, k, 0]].tolist()
            error = abs(truth(x=x[0], y=x[1]) - mp.fdot(factors, terms))
            assert error <= found.remainder[k, 0], (text, x)


@pytest.mark.parametrize("seed", range(16))
def test_quadratics_hold_random_expressions(seed):
    assert_encloses(random_expression(seed, "xy"), np.random.default_rng(seed))


@pytest.mark.parametrize("name", [*filter(is_typical, FUNCTIONS)])
def test_quadratics_hold_every_function_and_shrink_with_the_cube(name):
    text = spelling(name, "x*y + 0.25" + ", 0.5" * (FUNCTIONS[name].arity - 1))
    text = text.replace("0.25", "1.5") if name == "acosh" else text
    assert_encloses(text, np.random.default_rng(0), 0.4, 0.8)
    middle, radii = np.array([[0.6, 0.7]]), np.array([[1e-2], [1e-3]])
    found = enclose_targets([parse(text)], "xy", middle - radii, middle + radii, np.zeros(1))
    assert found.remainder[1] < found.remainder[0] / 500 + 1e-13


@pytest.mark.parametrize("text", ["elu(x-y)", "abs(x*y)", "max(x^3, y)", "sqrt(x^2+y^2)", "3^x/pi"])
def test_quadratics_hold_across_kinks(text):
    for seed in range(3):
        assert_encloses(text, np.random.default_rng(seed), -(0.1**seed), 0.1**seed)


def test_a_cut_softplus_is_enclosed_in_batches(monkeypatch):
    calls, slow = [], ranges._bounds_or_none
    monkeypatch.setattr(ranges, "_bounds_or_none", lambda *a: calls.append(a) or slow(*a))
    x = np.linspace(18.5, 21.5, 2001)
    [(low, high)] = ranges.box_range([parse("softplus_cut(x, 20)")], {"x": (x[:-1], x[1:])})
    truth = np.where(x > 20, x, np.logaddexp(0, x))
    assert (low <= truth[:-1] + 1e-14).all() and (truth[1:] - 1e-14 <= high).all()
    assert (high - low < 0.00151).all() and len(calls) < 100


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("radius", [0, 1e-3, 0.5])
@pytest.mark.parametrize("box_by_box", [True, False])
def test_ranges_and_upper_lines_hold_in_every_run_for_any_slopes(dtype, radius, box_by_box):
    rng, box = np.random.default_rng(4), np.arange(25)
    network = random_network(rng, [3, 6, 5, 4, 2], dtype, scale=2)
    middle, weights = rng.normal(size=(25, 3)), rng.choice([-1.0, 0, 1], size=(25, 2))
    lo, hi = middle - radius, middle + radius
    found = bound_boxes(network, lo, hi, Runs(dtype, box_by_box=box_by_box))
    exact_only, rounding = bound_boxes(network, lo, hi), rounding_bound(network, lo, hi)
    chords = [layer.chord for layer in found.layers[:-1]]
    wild = [rng.uniform(-1, 2, each.shape) for each in chords]
    lines = [upper_lines(network, found, box, weights, slopes) for slopes in (chords, wild)]
    for k, share in enumerate(rng.choice([0, 0.3, 1], size=(25, 3))):
        point = np.clip(lo[k] + share * (hi[k] - lo[k]), lo[k], hi[k])
        exact, run = exact_run(network, point), shuffled_run(rng, network, point)
        assert (abs(np.array(run) - exact[-1]) <= rounding[k]).all()
        for sums, layer in zip(exact, exact_only.layers, strict=True):
            assert all(
                a <= v <= b for a, v, b in zip(layer.low[k], sums, layer.high[k], strict=True)
            )
        x, c, r, w = (
            [*map(Fraction, a)] for a in (point, found.middle[k], found.radius[k], weights[k])
        )
        s = (np.array(x) - c) / r
        for line in lines:
            top = Fraction(line.value[k]) + s @ [*map(Fraction, line.slopes[:, k])]
            assert max(np.dot(w, exact[-1]), np.dot(w, run)) <= top
    if not radius:
        assert lines[0].value - (weights * network(middle)).sum(1) == pytest.approx(0, abs=1e-3)


def fitted(seed, inputs):
    """A random network whose last layer is fitted to a positive target, and that target."""
    rng = np.random.default_rng(seed)
    network, rows = (
        random_network(rng, [inputs, 10, 10, 1], scale=2),
        rng.uniform(-1, 1, (999, inputs)),
    )

    def f(rows):
        return 2 + np.sin(rows[:, 0] + rows[:, -1]) * np.exp(rows[:, 1] / 2)

    features = np.maximum(Network(network.hidden)(rows), 0)
    *weight, bias = np.linalg.lstsq(np.c_[features, np.ones(len(rows))], f(rows), rcond=1e-4)[0]
    last = "y" if inputs == 2 else f"z{inputs - 3}"
    network = Network((*network.hidden, Layer([weight], [bias])), "float32")
    return network, f, f"2 + sin(x + {last})*exp(y/2)"


def largest(function, inputs):
    rows = np.clip(np.random.default_rng(0).uniform(-1.3, 1.3, (50_000, inputs)), -1, 1)
    start = rows[function(rows).argmax()]
    best = minimize(lambda x: -function(np.clip(x, -1, 1)[None])[0], start, method="Nelder-Mead")
    return -best.fun


@pytest.mark.parametrize("inputs", [2, 3, 4])
@pytest.mark.parametrize("relative", [False, True])
def test_the_verdict_turns_within_a_percent_of_the_true_error(inputs, relative):
    network, f, text = fitted(inputs, inputs)
    worst = largest(lambda x: abs(network(x)[:, 0] - f(x)) / (0.1 + f(x)) ** relative, inputs)
    for share, status in ((1.01, "proved"), (0.999, "refuted")):
        size = Fraction(share * worst)
        claim = claim_of([text], size / 10**relative, inputs, rel_eps=size * relative)
        verdict = prove_or_refute(network, claim)
        assert verdict.status == status
        assert (verdict.errors[0].ratio * size if relative else verdict.error_bound) >= worst


@pytest.mark.parametrize(("side", "sign"), [("above", 1), ("below", -1)])
def test_one_side(side, sign):
    network, f, text = fitted(0, 2)
    wrong_side = largest(lambda x: sign * (f(x) - network(x)[:, 0]), 2)
    for share, status in ((1.01, "proved"), (0.999, "refuted")):
        last = Layer(network.layers[-1].weight, network.layers[-1].bias + sign * share * wrong_side)
        moved = Network((*network.hidden, last), "float32")
        assert prove_or_refute(moved, claim_of([text], 10, side=side)).status == status


@pytest.mark.parametrize("sign", [1, -1])
def test_a_spike_between_all_samples_is_found(sign, examined):
    """relu(w − |x − a| − |y − b|)/w, which is 0 but on a square of side 1e-6."""
    sides = Layer([[1, 0], [-1, 0], [0, 1], [0, -1]], [-0.3, 0.3, 0.7, -0.7])
    spike = Network((sides, Layer(-np.ones((1, 4)), [1e-6]), Layer([[0], [sign * 1e6]], [0, 0])))
    verdict = prove(spike, claim_of(["0*x", "0*y"], 0.9))
    assert not verdict.proved and verdict.suspects[0] == pytest.approx([0.3, -0.7], abs=1e-7)
    assert prove(spike, claim_of(["0*x", "0*y"], 1.01)).proved
    assert sum(examined) < 20_000


def test_a_ridge_of_the_error_is_not_paved_with_small_boxes(examined):
    ridge = Network((Layer([[0.6, 0.7, 0.3], [-0.6, -0.7, -0.3]], [0, 0]), Layer([[-1, -1]], [1])))
    assert prove(ridge, claim_of(["0*x"], 1.01, inputs=3)).proved
    assert sum(examined) < 5000


def test_a_pole_ends_the_search_early(examined):
    zero = Network((Layer([[0, 0]], [0]),))
    assert prove(zero, claim_of(["1/(x-y/3)"], 1e30)).error_bound == np.inf
    assert sum(examined) < 100_000


def test_effort_bounds_the_boxes(examined):
    network, f, text = fitted(4, 4)
    claim = claim_of([text], 1.001 * largest(lambda x: abs(network(x)[:, 0] - f(x)), 4), 4)
    assert not prove(network, claim, effort=1e-4).proved and examined == [256]


def test_many_inputs_need_no_quadratics():
    total = "x + y + " + " + ".join(f"z{k}" for k in range(10))
    network = Network((Layer(np.ones((1, 12)), [0.0]),))
    assert prove(network, claim_of([f"{total} + x*y/100"], 0.011, inputs=12)).proved
    assert not prove(network, claim_of([f"{total} + x*y/100"], 0.0099, inputs=12)).proved


def test_a_block_is_bounded_for_arguments_that_are_off():
    network = Network((Layer([[1, -2]], [5]), Layer([[3]], [0])))
    runs = Runs("float64", argument_error=np.array([0.01, 0.02]), first_noise=np.array([0.001]))
    [deviation] = search.largest_deviation(network, claim_of(["x"], 1).domain, runs, np.zeros(1))
    assert 0.153 <= deviation < 0.15301
