"""The second pass of the proof by blocks, in which each error is charged where it occurs."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from relucli.errors import Undecided
from relucli.kernel.blocks.affine import Affine
from relucli.kernel.blocks.envelopes import Cells, envelope_of
from relucli.kernel.blocks.local import LocalWalk
from relucli.kernel.blocks.steps import bound_steps
from tests.kernel.test_blocks import (
    corners_and_samples,
    damaged_hints,
    damaged_weights,
    random_case,
    true_values,
)
from tests.networks import exact_run


def random_cells(rng):
    edges = np.sort(rng.normal(size=6) * 10.0 ** rng.integers(-3, 4, 6) + rng.choice([0, 1e6]))
    return Cells(edges[:-1], edges[1:], rng.random(5) * 10.0 ** rng.integers(-6, 1, 5))


@pytest.mark.parametrize("seed", range(20))
def test_an_envelope_holds_in_exact_arithmetic(seed):
    rng = np.random.default_rng(seed)
    values = [random_cells(rng) for _ in range(3)]
    line = Affine(dict(enumerate(rng.normal(size=3).tolist())), float(rng.normal()), 0.0)
    envelope = envelope_of(line, values)
    for _ in range(30):
        t, error = Fraction(line.constant), Fraction(0)
        for weight, cells in zip(map(Fraction, line.weights.values()), values, strict=True):
            i = rng.integers(5)
            t += weight * Fraction(rng.choice([cells.low[i], cells.high[i]]))
            error += abs(weight) * Fraction(cells.size[i])
        lines = zip(envelope.intercepts, envelope.slopes, strict=True)
        assert all(error <= Fraction(a) + Fraction(s) * t for a, s in lines)
        assert error <= envelope.on_cells(np.nextafter(float(t), [-np.inf, np.inf]))[0]


def test_positive_terms_within_one_percent_have_a_sum_within_one_percent():
    edges = np.geomspace(1e-3, 1e6, 4001)
    term = Cells(edges[:-1], edges[1:], 0.01 * edges[:-1])
    envelope = envelope_of(Affine(dict.fromkeys(range(8), 2.0), 0.0, 0.0), [term] * 8)
    sums = np.geomspace(16e-3, 16e6, 50)
    assert envelope.at(sums).min(0) == pytest.approx(0.01 * sums, rel=0.01)


@pytest.mark.parametrize("seed", range(10))
def test_bounds_hold_whatever_is_damaged(seed):
    network, claim, targets = random_case(seed)
    outputs = tuple(replace(each, eps=Fraction(1, 1000)) for each in claim.outputs)
    claim = replace(claim, outputs=outputs, rel_eps=Fraction(1, 20))
    rng, rows, bounded = np.random.default_rng(seed), corners_and_samples(claim.domain, 100), 0
    truth = np.array([true_values(text, claim.domain, rows) for text in targets], float).T
    program = bound_steps(tuple(block.step for block in claim.hints.blocks), claim.domain)
    for trial in range(6):
        changed = damaged_weights(rng, network) if trial % 3 else network
        hints = damaged_hints(rng, claim.hints) if trial > 2 else claim.hints
        try:
            walk = LocalWalk(changed, hints, program, 0)
            bounds = walk.run()
        except Undecided:
            continue
        bounded += 1
        for index, seen in enumerate((changed(rows) - truth).T):
            error = walk.relative(bounds.errors[index], index, claim, 0.0)
            assert error.low - 1e-12 <= seen.min() and seen.max() <= error.high + 1e-12
            assert (
                np.max(np.abs(seen) / (1e-3 + np.abs(truth[:, index]) / 20)) <= error.ratio + 1e-9
            )
        layers = exact_run(changed, rows[-1].tolist())
        for sums, low, high in zip(layers, bounds.ranges.low, bounds.ranges.high, strict=True):
            assert all(
                a <= z <= b for a, z, b in zip(low.tolist(), sums, high.tolist(), strict=True)
            )
    assert bounded
