"""Ranges by back-substitution hold, against onnxruntime and mpmath, and beat intervals."""

import mpmath as mp
import numpy as np
import pytest

import relucli
from relucli.core.arithmetic.ranges import box_range
from relucli.core.claim.hints import Step, T, block_value
from relucli.core.claim.parse import make_domain
from relucli.core.expression.node import PI, linear, var
from relucli.core.expression.parse import parse
from relucli.core.network import Layer
from relucli.formats.onnx.read import read_file
from relucli.kernel import Activation, Linear, bound_steps, value_ranges
from relucli.kernel.boxes import substitution
from tests.formats.graphs import Builder, reference
from tests.reference import DIGITS, exact, random_expression, true_function

WIDTH = 6
PLAIN = "Tanh Sigmoid Softplus Mish Erf Sin Atan Abs Softsign Gelu Elu LeakyRelu Selu HardSwish"
ACTIVATIONS = {
    **{name: lambda g, z, name=name: getattr(g, name)(z) for name in PLAIN.split()},
    "silu": lambda g, z: g.Mul(z, g.Sigmoid(z)),
    "clip": lambda g, z: g.Clip(z, -0.5, 1.0),
    "prelu": lambda g, z: g.PRelu(z, g.normal(WIDTH)),
    "powers": lambda g, z: g.Pow(g.Tanh(z), np.arange(1.0, WIDTH + 1)),
    "softmax": lambda g, z: g.Softmax(z),
    "layer norm": lambda g, z: g.LayerNormalization(z, g.normal(WIDTH), g.normal(WIDTH)),
    "gate": lambda g, z: g.Mul(z, g.Sigmoid(g.dense(z, WIDTH, WIDTH))),
    "skip": lambda g, z: g.Add(z, g.Tanh(g.dense(z, WIDTH, WIDTH))),
    "repeats": lambda g, z: g.Gather(g.Tanh(z), np.arange(WIDTH) // 2, axis=1),
}


@pytest.fixture
def few_boxes(monkeypatch):
    monkeypatch.setattr(substitution, "MOST_BOXES", 2)


def ranges_of(data, lo, hi):
    return np.transpose(list(relucli.inspect(data, domain=f"{lo}:{hi}")["output_range"].values()))


def intervals_of(data, lo, hi):
    graph = read_file(data).graph
    box = {f"x{k}": (lo, hi) for k in range(graph.inputs)}
    return np.transpose(box_range(graph.expressions(list(box)), box))


def values_of(data, lo, hi, inputs):
    shares = np.random.default_rng(0).uniform(-1, 2, (100, inputs)).clip(0, 1)
    return reference(data, lo + (hi - lo) * shares)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_ranges_hold_and_are_no_wider_than_intervals(name, few_boxes):
    g, activation = Builder(("N", 3)), ACTIVATIONS[name]
    hidden = activation(g, g.dense(activation(g, g.dense(g.x, 3, WIDTH)), WIDTH, WIDTH))
    data = g.file(g.dense(hidden, WIDTH, 2))
    for lo, hi in ((-0.5, 0.5), (0.25, 0.25 + 2**-9)):
        (low, high), values = ranges_of(data, lo, hi), values_of(data, lo, hi, 3)
        assert (low - 1e-5 <= values).all() and (values <= high + 1e-5).all()
        least, most = intervals_of(data, lo, hi)
        assert (low >= least - 1e-9).all() and (high <= most + 1e-9).all()
    assert (high - low <= 1.5 * np.ptp(values, axis=0) + 1e-5).all()


def test_a_deep_controller_has_a_range_close_to_its_values(few_boxes):
    g = Builder(("N", 12))
    value = g.x
    for inputs in (12, 64, 64):
        value = g.Sigmoid(g.Gemm(value, 4 * g.normal(inputs, 64) / inputs**0.5, g.normal(64)))
    data = g.file(g.dense(value, 64, 1))
    seen = np.ptp(values_of(data, 0, 0.02, 12))
    assert np.ptp(ranges_of(data, 0, 0.02)) < 2 * seen < np.ptp(intervals_of(data, 0, 0.02)) / 50


def test_an_output_without_a_value_or_a_bound_leaves_the_others_theirs(few_boxes):
    g = Builder(("N", 2), "float64")
    curved = g.Concat(g.Log(g.x), g.Exp(g.Mul(g.x, 1e3)), g.Mul(g.x, g.x), axis=1)
    sums = g.MatMul(curved, np.repeat(np.eye(3), 2, axis=0))
    low, high = ranges_of(g.file(g.Sqrt(sums)), -1, 1)
    assert np.isnan([low[0], high[0]]).all() and high[1] > 1e217
    assert (low[2], high[2]) == (0, pytest.approx(2**0.5))


def test_a_weight_that_was_rounded_to_0_still_needs_a_value(few_boxes):
    ids, box = np.arange(3)[:, None], np.array([[-2.0], [-1.0]])
    logarithm, zero = Activation(ids[1], parse("log(x)"), {"x": ids[0]}, {}), Layer([[0]], [1])
    for radius, is_defined in ((0, True), (1e-300, False)):
        ends = value_ranges([logarithm, Linear(ids[2], ids[1], zero, radius)], box, ids[2])
        assert (np.isnan(ends) != is_defined).all()


@pytest.mark.parametrize("nonsense", [0, -3, 1e300, np.inf, np.nan])
def test_any_guess_of_the_slopes_is_safe(nonsense, few_boxes, monkeypatch):
    monkeypatch.setattr(substitution, "middle_slopes", lambda x, y: np.full_like(x[0], nonsense))
    g = Builder(("N", 3))
    data = g.file(g.dense(g.Elu(g.dense(g.Tanh(g.dense(g.x, 3, WIDTH)), WIDTH, WIDTH)), WIDTH, 2))
    (low, high), values = ranges_of(data, 0, 0.125), values_of(data, 0, 0.125, 3)
    assert (low - 1e-5 <= values).all() and (values <= high + 1e-5).all()


@pytest.mark.parametrize("seed", range(12))
@mp.workdps(DIGITS)
def test_rounding_is_covered_where_large_terms_cancel(seed, few_boxes):
    """The boxes are so small that little but rounding is left in the bounds."""
    random, text = np.random.default_rng(seed), random_expression(seed, depth=1)
    f, inner, outer = true_function(text), random.normal(size=(3, 2)), random.normal(size=3)
    first = Layer(np.r_[inner, inner * (1 + 1e-9)], np.zeros(6))
    last = Layer(np.r_[outer, -outer][None] * 1e9, random.normal(size=1))
    ids = np.arange(15)
    stages = [
        Linear(ids[2:8], ids[:2], first),
        Activation(ids[8:14], parse(text), {"x": ids[2:8]}, {}),
        Linear(ids[14:], ids[8:14], last),
    ]
    if seed % 2:  # with no activation, whose own margin could hide a missing one
        f, stages[1] = true_function("x"), Linear(ids[8:14], ids[2:8], Layer(np.eye(6), first.bias))
    for width in (0, 1e-15, 1e-8):
        box = random.normal(size=2) + width * np.array([[0], [1]])
        [low], [high] = value_ranges(stages, box, ids[14:])
        for point in box.tolist():
            hidden = [f(x=mp.fdot(row, point)) for row in first.weight.tolist()]
            assert exact(low) <= mp.fdot(last.weight[0], hidden) + last.bias[0] <= exact(high)
        assert high - low < 0.1


@mp.workdps(DIGITS)
def test_the_blocks_of_a_layered_program_get_narrow_spans(few_boxes):
    random, steps = np.random.default_rng(0), []
    reads, domain = [var("x"), var("y")], make_domain("0:0.125", {"x", "y"})
    corners = [[mp.mpf(x), mp.mpf(y)] for x in (0, 0.125) for y in (0, 0.125)]
    arguments = []
    for _ in range(3):
        weight, scales = random.normal(size=(10, len(reads))).tolist(), range(1, 11)
        steps += [
            Step(parse(f"tanh({k}*t/17 + 1/3)/3 - t/9"), PI * linear(zip(row, reads, strict=True)))
            for k, row in zip(scales, weight, strict=True)
        ]
        reads = [block_value(len(steps) - k) for k in range(10, 0, -1)]
        sums = [[mp.pi * mp.fdot(row, values) for row in weight] for values in corners]
        corners = [
            [
                mp.tanh(k * t / 17 + mp.mpf(1) / 3) / 3 - t / 9
                for k, t in zip(scales, row, strict=True)
            ]
            for row in sums
        ]
        arguments += zip(*sums, strict=True)
    assert steps[0].function.variables == T.variables
    spans = [span.outer for span in bound_steps(tuple(steps), domain).spans]
    assert all(
        lo <= min(ts) and max(ts) <= hi for (lo, hi), ts in zip(spans, arguments, strict=True)
    )
    widths = sum(hi - lo for lo, hi in spans[20:])
    assert widths < 1.5 * sum(max(ts) - min(ts) for ts in arguments[20:])
