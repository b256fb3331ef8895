"""Random targets and options: no run of a built file, judged by mpmath, breaks its report."""

import random
from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest

import relucli
from relucli.guess.floats import function_of
from tests.networks import exact_run, onnx_run
from tests.reference import DIGITS, exact, random_expression, true_function

DOMAINS = [("-2", "2"), ("-0.1", "1.9"), ("-1.7", "0.001"), ("0.3", "0.7"), ("1.234", "1.3")]
PROMISES = [
    {},
    {"side": "above"},
    {"side": "below"},
    {"rel_eps": "0.003"},
    {"rel_eps": "0.01", "side": "below"},
    {"clamp": True},
    {"clamp": True, "side": "above"},
]


def random_request(seed):
    rng = random.Random(seed)
    dtype = rng.choice(["float32", "float64"])
    return random_expression(seed, depth=rng.choice([2, 3])), {
        "domain": rng.choice(DOMAINS),
        "eps": f"1e-{rng.randint(2, 3 if dtype == 'float32' else 5)}",
        "dtype": dtype,
        "method": rng.choice(["auto", "shallow"]),
        **PROMISES[seed % len(PROMISES)],
    }


def run(result, x):
    return onnx_run(result.data, x[:, None])[:, 0]


def telling_points(result, seed):
    """The ends, and the highest and lowest error in each of a few stretches of the domain."""
    claim = result.model.claim
    lo, hi = claim.domain.spans[0].inner
    x = np.sort(np.random.default_rng(seed).uniform(lo, hi, 12 * 4096))
    errors = (run(result, x) - function_of(claim.targets[0])(x)).reshape(12, -1)
    peaks = np.take_along_axis(x.reshape(12, -1), np.c_[errors.argmin(1), errors.argmax(1)], 1)
    outside = [-1e30, lo - 1e-3, hi + 1e-3, 1e30] if claim.clamp else []
    return np.r_[lo, hi, peaks.ravel(), outside]


@pytest.mark.parametrize("seed", range(14))
@mp.workdps(DIGITS)
def test_no_point_is_further_off_than_the_bound(seed):
    text, options = random_request(seed)
    result = relucli.build(text, **options)
    truth, (lo, hi) = true_function(text), map(exact, options["domain"])
    eps, rel = exact(options["eps"]), exact(options.get("rel_eps", 0))
    bound, side = result.report["error_bound"], options.get("side")
    assert result.report["status"] == "proved"
    points = telling_points(result, seed)
    for x, output in zip(points.tolist(), run(result, points).tolist(), strict=True):
        true = truth(x=min(max(mp.mpf(x), lo), hi))
        for value in (Fraction(output), exact_run(result.model.network, [x])[-1][0]):
            error = exact(value) - true
            assert abs(error) <= min(bound, eps + rel * abs(true)), (text, options, x)
            assert {"above": error >= 0, "below": error <= 0, None: True}[side], (text, options, x)
