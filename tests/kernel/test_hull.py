"""Half-spaces round a network's graph."""

from fractions import Fraction

import numpy as np
import pytest

import relucli
from relucli.core.claim.parse import make_domain
from relucli.core.network import Layer, Network
from relucli.formats.milp.hull import hull_faces
from relucli.formats.milp.program import ObjectiveScale, Writer
from relucli.kernel import largest_sums


def exact_sum(network, point, weights):
    values = inputs = list(map(Fraction, point))
    for layer in network.layers:
        sums = [
            sum(Fraction(w) * a for w, a in zip(row, values, strict=True)) + Fraction(bias)
            for row, bias in zip(layer.weight, layer.bias, strict=True)
        ]
        values = [max(each, 0) for each in sums]
    return sum(Fraction(w) * a for w, a in zip(weights, inputs + sums, strict=True))


@pytest.mark.parametrize("seed", range(12))
def test_largest_sums_hold_in_exact_arithmetic_and_are_tight(seed):
    random, inputs = np.random.default_rng(seed), 1 + seed % 3
    sizes = [inputs, *random.integers(2, 7, seed % 4), 2]
    shapes = zip(sizes[1:], sizes, strict=False)
    network = Network(tuple(Layer(random.normal(size=s), random.normal(size=s[0])) for s in shapes))
    domain = make_domain("-1:2", [f"x{i}" for i in range(inputs)])
    weights = random.normal(size=(5, inputs + 2))
    points = np.clip(random.uniform(-2, 3, (20_000, inputs)), -1, 2)
    sums = np.c_[points, network(points)] @ weights.T
    bounds = largest_sums(network, domain, weights)
    for row, bound, best in zip(weights, bounds, points[sums.argmax(0)], strict=True):
        assert exact_sum(network, best, row) <= bound
    assert np.all(bounds - sums.max(0) <= (1e-3 if inputs == 1 else 0.05) * np.ptp(sums, axis=0))


def test_the_faces_of_a_product_are_mccormicks():
    model = relucli.build("x*y", domain="0:1").model
    weights, bounds = hull_faces(model.network, model.claim.domain)
    faces = np.c_[weights, bounds]
    for expected in ([-1, 0, 1, 0], [0, -1, 1, 0], [1, 1, -1, 1]):  # z >= 0 is the output's bound
        assert np.abs(faces - expected).max(axis=1).min() < 0.02


@pytest.mark.parametrize(("relation", "sign"), [("<=", 1), (">=", -1)])
def test_a_row_still_holds_when_a_small_term_is_left_out(relation, sign):
    writer = Writer(1, 1, ObjectiveScale(1, 0))
    columns = [writer.column(name, 0, 1, 1) for name in "zy"]
    writer.row("face", columns, [sign, -sign * 3e-10], relation, 0, np.inf)  # z <= 3e-10·y
    [row] = writer.milp.rows
    assert row.columns.tolist() == [0]
    assert sign * row.weights[0] * 3e-10 <= sign * row.bound < 1e-9


def test_an_equality_keeps_its_largest_term_and_not_a_negligible_one():
    writer = Writer(1, 1, ObjectiveScale(1, 0))
    columns = [writer.column(name, 0, 1, 1) for name in "zab"]
    writer.row("wire", columns, [1, -1e-18, -1], "=", 0, 1)
    assert writer.milp.rows[0].columns.tolist() == [0, 2] and writer.is_steady
