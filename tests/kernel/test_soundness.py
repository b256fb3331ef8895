"""Where false proofs have been found: 0/0 and clipping under kinks, several outputs, magnitudes."""

import random
from dataclasses import FrozenInstanceError, replace
from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest

import relucli
from relucli.core.claim.claim import Claim, Model, Output
from relucli.core.claim.hints import Block, Hints
from relucli.core.claim.parse import make_domain
from relucli.core.expression.parse import parse
from relucli.core.network import Layer, Network
from relucli.errors import BadInput, Undecided
from relucli.formats.onnx.write import serialize
from relucli.guess import floats
from relucli.kernel import prove, rounding
from relucli.kernel.blocks.prove import bound_blocks
from relucli.kernel.blocks.steps import bound_steps
from tests.networks import exact_run, onnx_run
from tests.programs import assembled, expr, program
from tests.reference import exact, largest_error, true_function

ROWS = np.random.default_rng(0).random((40, 2))


def value_or_none(text, **point):
    try:
        value = true_function(text)(**point)
    except (ZeroDivisionError, TypeError):  # a complex number cannot be compared
        return None
    return value if isinstance(value, mp.mpf) and mp.isfinite(value) else None


@pytest.mark.parametrize(
    ("text", "domain"),
    [
        ("sqrt(max(x,y,0.9)-0.9-1e-30)", "0:1"),
        ("asin(min(x,y,0.3)+0.7+1e-30)", "0:1"),
        ("sqrt(x*y-0.01-1e-16)", "0.1:1"),
        ("sqrt(0.1*x+0.2*y-0.3-1e-30)", "1:2"),
        ("sin(max(x,y,0))/max(x,y,0)", "-1:1"),
        ("(relu(x)+relu(y))/abs(relu(x)+relu(y))", "-1:1"),
        ("(abs(x)+abs(y)+x+y)*log(abs(x)+abs(y)+x+y)", "-1:1"),
        ("sin(hypot(x,y)^2-x^2-y^2)/(hypot(x,y)^2-x^2-y^2)", "-1:1"),
        ("sin(sqrt(x^2)+sqrt(y^2)+x+y)/(sqrt(x^2)+sqrt(y^2)+x+y)", "-1:1"),
        ("sqrt(max(x,0.9)-0.9-1e-30)", "0:1"),
        ("sin(relu(x))/relu(x)", "-1:1"),
    ],
)
def test_a_target_with_no_value_on_part_of_its_domain_is_refused(text, domain):
    with pytest.raises(BadInput):
        relucli.build(text, domain=domain, eps=0.1)


@pytest.mark.parametrize(
    ("text", "lo", "hi"),
    [
        ("y*sin(x)/x", "-1", "1"),
        ("sin(3*hypot(x,y))/hypot(x,y)", "-1", "1"),
        ("sin(3*max(x,y))/max(x,y)", "-1", "1"),
        ("sin(3*max(x,y,0.5)-2)/(max(x,y,0.5)-2/3)", "0", "1"),
        ("sin(3*y*sin(x)/x)/(y*sin(x)/x)", "-1", "1"),
        ("sin(3*(sqrt(x)-y))/(sqrt(x)-y)", "0", "1"),
        ("sqrt(max(x,y,0.9)-0.9)", "0", "1"),
        ("sqrt(max(x,y,0)-max(x,y,0)^2)", "-1", "1"),
        ("sqrt(1-0.1*x^2-0.9*y^2)", "-1", "1"),
        ("sqrt(x*y-0.01)", "0.1", "1"),
        ("y*sqrt(2-x^2)", "0", "sqrt(2)"),
    ],
)
def test_limits_with_no_interior_and_roots_that_touch_zero_are_proved(text, lo, hi):
    built = relucli.build(text, domain=f"{lo}:{hi}", eps=0.1)
    assert relucli.verify(built.data)["status"] == "proved"
    rows = built.model.claim.domain.sample(40)
    assert largest_error(text, "xy", rows, onnx_run(built.data, rows)[:, 0]) <= 0.1


def test_one_output_cannot_lend_its_divisor_to_another():
    # Formally relu(u)·relu(−u) = 0, so with 1/relu(u) in the ring, relu(−u) is 0 too.
    lines = ["relu(t) @ x-0.5", "(t+t^2)/t @ v0", "relu(t) @ 0.5-x"]
    lines += ["t^2 @ v1+v2", "t^2 @ v1-v2"]
    targets = ["(relu(x-0.5)+relu(x-0.5)^2)/relu(x-0.5)", "0"]
    with pytest.raises(BadInput, match="no real value at and around"):
        assembled(program(*lines), ["v1", "(v3-v4)/4"], targets, {"x": (0, 1)}, 0.1)


def test_a_small_hole_in_one_target_is_found_whatever_the_network():
    a = "((1+y)*relu(max(abs(x-3/8),abs(y-5/8))-2^-9))"
    targets = [f"({a}+{a}^2)/{a}", "0"]
    file = serialize(Model(Network((Layer(np.zeros((2, 2)), [1, 0]),))))
    with pytest.raises(BadInput, match=r"around x = 0\.37\d*, y = 0\.62"):
        relucli.verify(file, against=targets, domain="0:1", eps=5)
    with pytest.raises(BadInput):
        relucli.build(*targets, domain="0:1", eps=0.1)


def test_a_clipped_root_serves_only_an_output_whose_target_has_that_root():
    # The second target is -1 at x = 0.1, where the first has no value and its root is clipped.
    dip = "min(1e40*(x-0.1)-1, 0)"
    found = bound_steps(
        tuple(program(f"sqrt({dip.replace('x', 't')})^2 @ x")), make_domain("0.1:1", "x")
    )
    root, value = expr(f"sqrt({dip})^2"), expr("v0")
    assert found.differences([value], [root]) == [0]
    assert found.differences([value, value], [root, expr(dip)]) is None


@pytest.mark.parametrize("seed", range(12))
def test_zero_over_zero_under_random_kinks(seed):
    """Whatever is proved has a value at random inputs, and is within eps there."""
    rng = random.Random(seed)

    def kinks(depth):
        if not depth:
            return rng.choice(["x", "y", "(x-y)", "(x+0.3)", "0", "0.3"])
        shape = rng.choice(["max({},{})", "min({},{})", "(relu({})+{})", "(abs({})-{})"])
        return shape.format(kinks(depth - 1), kinks(rng.randrange(depth)))

    shapes = ["sin(2*A)/A", "(exp(A)-1)/A", "abs(A)*log(abs(A))", "sqrt(abs(A)-1e-30)"]
    inner = kinks(2)
    texts = [shapes[seed % 4].replace("A", inner), f"{inner}+x+y"]
    rows = 2 * ROWS - 1
    truth = [[value_or_none(text, x=x, y=y) for text in texts] for x, y in rows]
    if any(None in row for row in truth) or seed % 4 == 3:
        has_hole = any(None in row for row in truth)
        try:
            built = relucli.build(*texts, eps=0.1)
        except BadInput:
            return
        assert not has_hole
    else:
        built = relucli.build(*texts, eps=0.1)
    assert np.abs(onnx_run(built.data, rows) - np.array(truth, float)).max() <= 0.1


def test_rows_of_a_block_that_differ_by_the_whole_range_of_floats():
    # The hints say that the second neuron reads 1.49·Σx. It does, but for its weight of 1 on
    # every x but the first, which is what 1.49·2^-1074 rounds to.
    count, names = 30, [f"x{k}" for k in range(30)]
    first = Layer([[2.0**500] * count, np.r_[1.49, [1] * (count - 1)] * 2.0**-574], [0, 0])
    network = Network((first, Layer([[0, 2.0**287]], [0]), Layer([[2.0**287]], [0])))
    [step] = program(f"1.49*t @ {'+'.join(names)}")
    block = Block(step, 0, ((0, 1), (0,)), ((0.0, 0.0), (2.0**287,)), 0.0)
    domain, hints = make_domain("0:1", names), Hints((block,), (expr("v0"),))
    error = exact_run(network, [1] * count)[-1][0] - Fraction("1.49") * count
    assert bound_blocks(network, domain, hints).errors[0].low <= error < -14


@pytest.mark.parametrize("seed", range(12))
def test_bounds_hold_when_each_neuron_has_an_extreme_scale(seed):
    rng = np.random.default_rng(seed)
    lines = ["sin(t) @ y", "t^2 @ x+v0", "t^2 @ x-v0"]
    box = {"x": (0, 1), "y": (0, 1)}
    network, claim = assembled(
        program(*lines), ["(v1-v2)/4", "v0"], ["x*sin(y)", "sin(y)"], box, 1, 6, 2
    )
    reach = [200, 245, 530][seed % 3]
    scales = [2.0 ** rng.integers(-reach, reach, layer.size) for layer in network.hidden]
    around = zip(network.layers, [np.ones(2), *scales], [*scales, np.ones(2)], strict=True)
    with np.errstate(all="ignore"):
        layers = [Layer(a.weight * out[:, None] / in_, a.bias * out) for a, in_, out in around]
    blocks = []
    for block in claim.hints.blocks:
        by_layer = enumerate(zip(block.taps, block.neurons, strict=True), block.first_layer)
        taps = (np.divide(taps, scales[depth][list(own)]) for depth, (taps, own) in by_layer)
        blocks.append(replace(block, taps=tuple(tuple(each.tolist()) for each in taps)))
    network, hints = Network(tuple(layers)), replace(claim.hints, blocks=tuple(blocks))
    if not network.max_weight <= 2.0**500:
        with pytest.raises(Undecided, match="no number above"):
            bound_blocks(network, claim.domain, hints)
        return
    errors = bound_blocks(network, claim.domain, hints).errors
    outputs = onnx_run(serialize(Model(network)), ROWS)
    for (x, y), row in zip(ROWS[:8], outputs, strict=False):
        for k, text in enumerate(["x*sin(y)", "sin(y)"]):
            for value in (row[k], exact_run(network, [x, y])[-1][k]):
                assert (
                    errors[k].low <= exact(value) - true_function(text)(x=x, y=y) <= errors[k].high
                )


@pytest.mark.parametrize("size", [1e-300, 1e-160, 1e160, 1e300])
@pytest.mark.parametrize("names", ["x", "xy"])
def test_a_narrow_spike_is_seen_at_any_inner_scale(size, names):
    weight = np.zeros((3, len(names)))
    weight[:, 0] = size
    hat = Layer(weight, -size * np.array([0.375 - 2**-20, 0.375, 0.375 + 2**-20]))
    network = Network((hat, Layer([[1, -2, 1]], [0]), Layer([[2**20 / size / 2]], [0])))
    claim = Claim(make_domain("0:1", names), (Output("f", expr("0"), Fraction(1, 4)),))
    assert exact_run(network, [0.375] * len(names))[-1][0] > 0.49
    assert not prove(network, claim).proved


def test_sums_longer_than_outward_rounding_covers_are_not_proved(monkeypatch):
    network = Network((Layer(np.ones((5, 1)), np.zeros(5)), Layer(np.ones((1, 5)), [0])))
    claim = Claim(make_domain("0:1", "x"), (Output("f", expr("5*x"), Fraction(1, 4)),))
    assert prove(network, claim).proved
    monkeypatch.setattr(rounding, "MOST_SUMMANDS", 4)
    assert "at most 4" in prove(network, claim).reason


def test_the_program_that_the_compiler_shares_cannot_be_changed():
    found = bound_steps(tuple(program("t^2 @ x+y")), make_domain("0:1", "xy"))
    with pytest.raises(FrozenInstanceError):
        found.spans = ()
    for part in (found.spans, found.ranges, found.arguments, found.arguments[0].weights):
        with pytest.raises(TypeError):
            part[0] = None


def test_a_whole_interval_of_zero_over_zero_is_not_redone_point_by_point():
    before = floats._repaired_value.cache_info().misses
    x = np.linspace(-1, 1, 10_001)
    values = floats.function_of(parse("exp(x)*relu(x)/relu(x)"))(x)
    assert np.isnan(values[x < 0]).all() and np.allclose(values[x > 0], np.exp(x[x > 0]))
    assert floats._repaired_value.cache_info().misses - before <= floats.MOST_MISSING_LIMITS
