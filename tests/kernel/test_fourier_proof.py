from dataclasses import replace
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from flint import acb, arb

import relucli
from relucli import FourierSum
from relucli.core.arithmetic.arb_tools import precise, round_up
from relucli.core.claim.claim import Claim, Output
from relucli.core.claim.domain import Domain
from relucli.core.claim.hints import Block, Hints, T
from relucli.core.expression.interval import Interval
from relucli.core.expression.node import apply, call, var
from relucli.core.expression.polyline import Polyline
from relucli.core.network import Layer, Network
from relucli.kernel.check import prove
from relucli.kernel.fourier import distance as wave_distance
from relucli.kernel.fourier.distance import Ridge, root
from relucli.kernel.fourier.waves import Wave, wave_of
from tests.networks import nudged
from tests.programs import expr, program

X, Y, NAMES = var("x1"), var("x2"), ("x1", "x2")
F = FourierSum([[0, 0], [1, 1], [2, 2], [2, -1]], [0.5, 1, 0.3, 0], [0, 0, 0.4, 0.6])
CASES = [("barron", "l2"), ("auto", "l2"), ("auto", "max")]


@cache
def built(method, norm):
    return relucli.build("fourier", F, eps=0.03, method=method, norm=norm, dtype="float64")


def triangle(t):
    return np.arccos(np.cos(2 * np.pi * t)) / np.pi


def random_ridge(rng, riesz):
    """A ridge, and its values on a fine grid."""
    t, ridge = (np.arange(200_003) + 0.5) / 200_003, Ridge()
    values = np.zeros_like(t)
    for multiple in rng.choice([2, 4, 6, 18, 30], 4).tolist():
        weight = Fraction(rng.normal())
        phase = Fraction(int(rng.integers(4)), 4) if riesz else Fraction(rng.random())
        x, y = np.sort(rng.uniform(-0.2, 1.2, 5)), rng.normal(size=5)
        shape = None if riesz else apply(Polyline(x, y), T)
        ridge.waves.append((weight, Wave((1,), multiple, phase, shape)))
        u = triangle(multiple * t + float(phase))
        values += float(weight) * (u if riesz else np.interp(u, x, y))
    for n in (2, 3, 6, 18, 54, 90):
        cos, sin = rng.normal(size=2)
        ridge.harmonics[n] = acb(cos, -sin)
        values -= cos * np.cos(2 * np.pi * n * t) + sin * np.sin(2 * np.pi * n * t)
    return ridge, values


@pytest.mark.parametrize("riesz", [True, False])
@pytest.mark.parametrize("seed", range(3))
@precise()
def test_moments_and_extent_match_quadrature(seed, riesz):
    ridge, values = random_ridge(np.random.default_rng(seed), riesz)
    mean, variance = ridge.moments()
    assert (float(mean), float(variance)) == pytest.approx((values.mean(), values.var()), abs=1e-4)
    extent = ridge.extent(1e-4)
    # A term that lacks the waves' period counts with its whole amplitude.
    room = 0.02 + 2 * sum(float(abs(c)) for n, c in ridge.harmonics.items() if n % ridge.multiple)
    assert 0 <= values.min() - float(extent.lower()) < room
    assert 0 <= float(extent.upper()) - values.max() < room


@precise()
def test_waves_with_too_many_pieces_together_are_still_bounded(monkeypatch):
    monkeypatch.setattr(wave_distance, "MERGED_PIECES", 0)
    ridge, values = random_ridge(np.random.default_rng(5), riesz=False)
    assert ridge.moments()[1].contains(values.var())
    assert all(ridge.extent(1e-3).contains(end) for end in (values.min(), values.max()))


@precise()
def test_a_polyline_of_an_input_may_jump_between_periods():
    ridge = Ridge([(Fraction(1), wave_of(apply(Polyline([0, 1], [0, 1]), X), {"x1": 0}))])
    ridge.harmonics[1] = acb(0, 1)  # x + sin 2πx
    assert float(ridge.moments()[1]) == pytest.approx(1 / 12 + 1 / 2 - 1 / np.pi)


def test_only_functions_of_period_one_are_waves():
    def wave(t):
        return wave_of(call("triangle", t), {"x1": 0, "x2": 1})

    inner = call("triangle", (Y - 2 * X) / 4 + Fraction(1, 64))
    assert wave(4 * inner) == Wave((2, -1), 2, Fraction(7, 8), None)
    for t in (X / 2, X * Y, 3 * inner, 4 * inner + Fraction(1, 4), inner + X, X + call("abs", Y)):
        assert wave(t) is None
    assert wave(call("triangle", 4 * X) / 4) is None


def true_error(network, claim):
    x = np.random.default_rng(0).random((40_000, 2))
    errors = network(x)[:, 0] - claim.targets[0].value(*x.T)
    return np.abs(errors).max() if claim.norm == "max" else 0.97 * np.sqrt(np.mean(errors**2))


def with_target(claim, f):
    return replace(claim, outputs=(replace(claim.outputs[0], target=f.node(NAMES)),))


@pytest.mark.parametrize("method, norm", CASES)
def test_a_changed_coefficient_is_not_proved(method, norm):
    network, claim = built(method, norm).model.network, built(method, norm).model.claim
    assert prove(network, claim).proved
    for k in ([0, 0], [1, 1], [3, 3], [4, -2], [0, 1], [999_999, 999_999]):
        f = FourierSum([*F.k, k], [*F.cos, 0.08], [*F.sin, 0])
        verdict = prove(network, with_target(claim, f))
        assert verdict.status == ("refuted" if norm == "l2" else "undecided")
        assert verdict.error_bound >= true_error(network, with_target(claim, f))


@pytest.mark.parametrize("method, norm", CASES)
def test_a_changed_weight_is_covered_by_the_bound(method, norm):
    network, claim = built(method, norm).model.network, built(method, norm).model.claim
    assert not prove(nudged(network, -1, 0.1), claim).proved
    rng = np.random.default_rng(1)
    for depth, layer in enumerate(network.layers):
        for change in (0.01, 0.5):
            weight = layer.weight.copy()
            weight.flat[rng.choice(np.flatnonzero(weight))] += change
            layers = [*network.layers[:depth], Layer(weight, layer.bias)]
            damaged = Network((*layers, *network.layers[depth + 1 :]))
            bound = prove(damaged, claim).error_bound
            assert bound is None or bound >= true_error(damaged, claim)


@pytest.mark.parametrize("method, norm", CASES)
def test_hints_from_another_function_prove_nothing(method, norm):
    ours = built(method, norm).model
    other = FourierSum(F.k[:, ::-1], F.cos, F.sin)
    theirs = relucli.build("fourier", other, eps=0.03, method=method, norm=norm).model
    assert not prove(ours.network, theirs.claim).proved
    assert not prove(ours.network, replace(theirs.claim, hints=ours.claim.hints)).proved


@pytest.mark.parametrize(
    ("output", "target"),
    [("v0", "x/1000"), ("v0", "1 + x/1000"), ("v1", "triangle(x/1000 + 0.01)")],
)
def test_a_value_that_is_only_a_limit_is_not_read_as_zero(output, target):
    steps = program("t*(1/sin(t)) @ 0", "triangle(t) @ v0/2")  # both are 1
    hints = Hints(tuple(Block(step, 0, (), (), 1.0) for step in steps), (expr(output),))
    outputs = (Output("y", expr(target), Fraction(1, 10)),)
    claim = Claim(Domain(("x",), (Interval.between(0, 1),)), outputs, norm="l2", hints=hints)
    assert prove(Network((Layer([[0]], [1]),)), claim).status == "undecided"


def test_orthogonality_is_not_used_off_the_unit_cube():
    model = built("barron", "l2").model
    corner = Domain(NAMES, (Interval.between(0, Fraction(1, 100)),) * 2)
    assert not prove(model.network, replace(model.claim, domain=corner)).proved


def test_sums_and_stacks_of_files_are_proved():
    terms, fitted = built("barron", "l2"), built("auto", "l2")
    product = relucli.build(
        "x1*sin(x2) + 2", domain="0:1", eps=0.01, dtype="float64", effort="quick"
    )
    for result in (
        relucli.sum(terms, fitted, weights=[1, -2]),
        relucli.sum(fitted, product),
        relucli.sum(built("auto", "max"), product),
        relucli.stack(terms, fitted, product),
    ):
        report = relucli.verify(result)
        assert report["status"] == "proved"
        assert report["observed_error"] < 1.05 * report["error_bound"]


@precise()
def test_a_nan_stays_unbounded():
    assert round_up(root(arb.nan())) == np.inf
    steep = apply(Polyline([0, 5e-324, 1], [0, 1e300, 0]), T)
    with np.errstate(all="ignore"):
        _, variance = Ridge([(Fraction(1), Wave((1,), 1, Fraction(0), steep))]).moments()
    assert round_up(root(variance)) == np.inf
