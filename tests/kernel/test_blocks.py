"""The proof by blocks against real runs, and against hints and weights that are wrong."""

import random
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from relucli.core.claim.claim import Claim, Model, Output
from relucli.core.claim.codec import decode, encode
from relucli.core.claim.hints import Block, Hints
from relucli.core.claim.parse import make_domain
from relucli.core.network import Layer, Network
from relucli.errors import BadInput, Undecided
from relucli.formats.onnx.runtime import run
from relucli.formats.onnx.write import serialize
from relucli.kernel.blocks.prove import bound_blocks, prove_blocks
from relucli.kernel.blocks.steps import bound_steps
from relucli.options import Options
from tests.networks import exact_run, shuffled_run
from tests.programs import assembled, expr, program
from tests.reference import exact, true_function

SQUARE = {"x": (-1, 1), "y": (-1, 1)}
PRODUCT = ["t^2 @ x+y", "t^2 @ x-y"]
X_SIN_Y = ["sin(t) @ y", "t^2 @ x+v0", "t^2 @ x-v0"]
FUNCTIONS = ["sin(t)", "t^2", "abs(t-0.1)", "tanh(2*t)", "exp(t/3)", "relu(t)", "t*cos(t)"]


def random_case(seed):
    """(network, claim, targets as text)."""
    rng = random.Random(seed)
    names = ["x", "y", "z"][: rng.randint(1, 3)]
    meanings, lines = {name: name for name in names}, []

    def mix():
        chosen = rng.sample(sorted(meanings), rng.randint(1, min(3, len(meanings))))
        terms = [(rng.choice(["0.5", "-0.7", "1", "pi/4"]), value) for value in chosen]
        return ["+".join(f"{c}*({spell(v)})" for c, v in terms) for spell in (str, meanings.get)]

    for _ in range(rng.randint(1, 5)):
        argument, meaning = mix()
        if rng.random() < 0.3:
            other, its_meaning = mix()
            lines += [f"t^2 @ 2*({argument})+{other}", f"t^2 @ 2*({argument})-({other})"]
            meanings[f"(v{len(lines) - 2}-v{len(lines) - 1})/8"] = f"({meaning})*({its_meaning})"
        else:
            function = rng.choice(FUNCTIONS)
            lines.append(f"{function} @ {argument} @ {meaning}")
            spelled = function.replace("tanh", "H").replace("t", f"({meaning})")
            meanings[f"v{len(lines) - 1}"] = spelled.replace("H", "tanh")
    last = list(meanings)[-1]
    outputs, targets = zip((last, meanings[last]), mix(), strict=True)
    domain = {name: rng.choice([(-1, 1), (0, 1), ("0.1", "pi/2")]) for name in names}
    depths = [rng.randint(1, 3) for _ in lines]
    options = Options(max_width=rng.choice([None, 20]))
    built = assembled(program(*lines), outputs, targets, domain, 100, 12, depths, options)
    return *built, targets


def corners_and_samples(domain, count):
    rows = domain.sample(count)
    lo, hi = domain.inner
    return np.r_[rows, np.where(rows[: count // 2] > (lo + hi) / 2, hi, lo)]


def true_values(text, domain, rows):
    return [true_function(text)(**dict(zip(domain.names, row, strict=True))) for row in rows]


@pytest.mark.parametrize("seed", range(16))
def test_no_run_beats_the_bounds(seed):
    network, claim, targets = random_case(seed)
    network, rng = network.astype(["float32", "float64"][seed % 2]), np.random.default_rng(seed)
    verdict = prove_blocks(network, decode(encode(claim)))
    assert verdict.proved, verdict.reason
    rows = corners_and_samples(claim.domain, 40)
    outputs = run(serialize(Model(network)), rows)
    for error, text, column in zip(verdict.errors, targets, outputs.T.tolist(), strict=True):
        seen = [y - f for y, f in zip(column, true_values(text, claim.domain, rows), strict=True)]
        assert error.low <= min(seen) and max(seen) <= error.high
    for row in rows[-3:].tolist():
        layers = exact_run(network, row)
        for sums, low, high in zip(layers, verdict.ranges.low, verdict.ranges.high, strict=True):
            assert all(
                a <= z <= b for a, z, b in zip(low.tolist(), sums, high.tolist(), strict=True)
            )
        [truth] = true_values(targets[0], claim.domain, [row])
        for value in (layers[-1][0], shuffled_run(rng, network, row)[0]):
            assert verdict.errors[0].low <= exact(value) - truth <= verdict.errors[0].high


def damaged_weights(rng, network):
    layers = list(network.layers)
    depth = rng.integers(len(layers))
    weight, bias = layers[depth].weight.copy(), layers[depth].bias.copy()
    place = bias if rng.random() < 0.4 else weight.ravel()
    nonzero = np.flatnonzero(place)
    at = rng.choice(nonzero) if nonzero.size and rng.random() < 0.7 else rng.integers(place.size)
    place[at] += rng.normal() * 10.0 ** rng.integers(-2, 1)
    layers[depth] = Layer(weight, bias)
    return Network(tuple(layers))


def damaged_hints(rng, hints):
    blocks = list(hints.blocks)
    k = rng.integers(len(blocks))
    block = blocks[k]
    changes = [
        {"first_layer": block.first_layer + int(rng.choice([-1, 1]))},
        {"neurons": tuple(layer[::-1] for layer in block.neurons)},
        {"neurons": tuple(tuple(i + 1 for i in layer) for layer in block.neurons)},
        {"neurons": block.neurons[:-1], "taps": block.taps[:-1]},
        {
            "neurons": block.neurons[1:],
            "taps": block.taps[1:],
            "first_layer": block.first_layer + 1,
        },
        {"neurons": (), "taps": ()},
        {"taps": tuple(tuple(t * rng.uniform(0.9, 1.1) for t in each) for each in block.taps)},
        {"taps": tuple(tuple(t * (j > 0) for t in each) for j, each in enumerate(block.taps))},
        {"offset": block.offset + 1},
        {"slope": block.slope + 0.3},
    ]
    blocks[k] = replace(block, **changes[rng.integers(len(changes))])
    return replace(hints, blocks=tuple(blocks))


@pytest.mark.parametrize("seed", range(8))
def test_bounds_hold_whatever_is_damaged(seed):
    network, claim, targets = random_case(seed)
    rng, rows, bounded = np.random.default_rng(seed), corners_and_samples(claim.domain, 100), 0
    truth = np.array([true_values(text, claim.domain, rows) for text in targets], float).T
    for trial in range(12):
        changed = damaged_weights(rng, network) if trial % 3 else network
        hints = damaged_hints(rng, claim.hints) if trial % 3 != 1 else claim.hints
        try:
            errors = bound_blocks(changed, claim.domain, hints).errors
        except Undecided:
            continue
        bounded += 1
        for error, seen in zip(errors, (changed(rows) - truth).T, strict=True):
            assert error.low - 1e-12 <= seen.min() and seen.max() <= error.high + 1e-12
    assert bounded


@pytest.fixture(scope="module")
def x_sin_y():
    return assembled(program(*X_SIN_Y), ["(v1-v2)/4"], ["x*sin(y)"], SQUARE, 0.01, 16, 2)


@pytest.mark.parametrize(
    "change",
    [
        {"first_layer": -1},
        {"first_layer": 0},
        {"first_layer": 10**30},
        {"neurons": ((-1,), (0,)), "taps": ((1.0,), (1.0,))},
        {"neurons": ((10**30,),), "taps": ((1.0,),)},
        {"neurons": ((0, 0),), "taps": ((1.0, 1.0),)},
        {"neurons": ((), (0,)), "taps": ((), (1.0,))},
        {"taps": ((1.0,),)},
        {"offset": float("nan")},
        {"offset": 1e308},
        {"slope": float("inf")},
        {"slope": 1e308},
        *(
            {"step": program(line)[0]}
            for line in [
                "t^2 @ x+v2",
                "t^2 @ x+v1",
                "t^2 @ x*v0",
                "t^2 @ w",
                "t^2 @ 1",
                "t^2 @ 0.1",
                "t^2 @ sin(pi)",
                "t*x @ x+v0",
                "1/t @ x+v0",
                "t^2 @ 1e300*x",
                "exp(t) @ 1e100*x",
                "t^2 @ x+v0 @ x/2",
                "t^2 @ x+v0 @ x+7",
            ]
        ),
    ],
)
def test_wrong_hints_are_undecided(x_sin_y, change):
    network, claim = x_sin_y
    assert prove_blocks(network, claim).proved
    first, second, third = claim.hints.blocks
    hints = replace(claim.hints, blocks=(first, replace(second, **change), third))
    assert prove_blocks(network, replace(claim, hints=hints)).status == "undecided"


@pytest.mark.parametrize("target", ["x*sin(y)+0.1", "x*cos(y)", "y*sin(x)", "(v1-v2)/4"])
def test_a_changed_target_is_undecided(x_sin_y, target):
    network, claim = x_sin_y
    outputs = (replace(claim.outputs[0], target=expr(target)),)
    assert prove_blocks(network, replace(claim, outputs=outputs)).status == "undecided"


def test_a_clipped_root_does_not_stand_for_its_argument():
    # The target is -1 at x = 0.1, where the root's argument is clipped to 0.
    target = "min(1e40*(x-0.1)-1, 0)"
    [step] = program(f"sqrt({target.replace('x', 't')})^2 @ x")
    hints = Hints((Block(step, 0, (), (), 0.0),), (expr("v0"),))
    outputs = (Output("y", expr(target), Fraction(1, 100)),)
    claim = Claim(make_domain("0.1:1", "x"), outputs, hints=hints)
    assert prove_blocks(Network((Layer([[0]], [0]),)), claim).status == "undecided"


def test_a_wider_domain_is_undecided(x_sin_y):
    network, claim = x_sin_y
    wider = make_domain({"x": (-1, 3), "y": (-1, 1)}, "xy")
    assert prove_blocks(network, replace(claim, domain=wider)).status == "undecided"


def test_an_overflow_that_nothing_reads_is_noticed():
    # 0·inf is NaN, so the unread second neuron spoils the block's next layer.
    layers = (Layer([[1], [3e38]], [0, 0]), Layer([[1, 0]], [0]), Layer([[1]], [0]))
    block = Block(program("relu(t) @ x")[0], 0, ((0,), (0,)), ((0.0,), (1.0,)), 0.0)
    domain, hints = make_domain("-2:2", "x"), Hints((block,), (expr("v0"),))
    assert bound_blocks(Network(layers), domain, hints).errors[0].size < 1e-12
    with pytest.raises(Undecided, match="overflow"):
        bound_blocks(Network(layers, "float32"), domain, hints)


def test_a_block_reads_only_itself_after_its_first_layer():
    layers = (Layer([[1], [1]], [0, 2]), Layer([[1, 0.5]], [0]), Layer([[1]], [0]))
    block = Block(program("relu(t) @ x")[0], 0, ((0,), (0,)), ((0.0,), (1.0,)), 0.0)
    with pytest.raises(Undecided, match="reads outside"):
        bound_blocks(Network(layers), make_domain("-1:1", "x"), Hints((block,), (expr("v0"),)))


@pytest.mark.parametrize(("shift", "lost"), [(0.75, 0.25), (0.125, 0.875), (-0.5, 1.5)])
def test_what_a_wire_cuts_off_is_counted(shift, lost):
    network = Network((Layer([[1]], [shift]), Layer([[1]], [-shift])))
    [error] = bound_blocks(network, make_domain("-1:1", "x"), Hints((), (expr("x"),))).errors
    assert error.low <= 0 and lost <= error.high <= 2 + 1e-6


def test_one_sided_errors_cancel_in_a_product():
    network, claim = assembled(program(*PRODUCT), ["(v0-v1)/4"], ["x*y"], SQUARE, 1e-3, 32)
    assert 1 / 1024 <= prove_blocks(network, claim).error_bound < 1.01 / 1024
    assert not prove_blocks(network, replace(claim, side="above")).proved


def test_relative_claims_use_a_lower_bound_of_the_target():
    box = {"x": (1, 2), "y": (1, 2)}
    network, claim = assembled(program(*PRODUCT), ["(v0-v1)/4"], ["x*y"], box, 0, 16)
    assert prove_blocks(network, replace(claim, rel_eps=Fraction(1, 1000))).proved
    assert not prove_blocks(network, replace(claim, rel_eps=Fraction(1, 1100))).proved
    network, claim = assembled(program(*PRODUCT), ["(v0-v1)/4-2"], ["x*y-2"], box, 0, 16)
    with pytest.raises(BadInput, match=r"zero.*near x = .*--eps"):
        prove_blocks(network, replace(claim, rel_eps=Fraction(1, 10)))


def last_span(lines, domain):
    return bound_steps(tuple(program(*lines)), make_domain(domain, "xy")).spans[-1].outer


def test_spans_are_exact_where_a_root_needs_it():
    lean = ["t^2 @ x+y", "t^2 @ x", "t^2 @ y", "sqrt(t) @ (v0-v1-v2)/2 @ x*y"]
    assert last_span(lean, "0:1") == (0, 1)
    assert last_span(["sqrt(t) @ x+y-0.2"], "0.1:1.1") == (0, 2)
    assert last_span(["t^2 @ x", "t^2 @ y", "sqrt(t) @ 2-v0-v1"], "-1:1") == (0, 2)


def test_a_difference_of_squares_may_equal_an_earlier_argument():
    lines = ["sin(t) @ 2*x+1", "t^2 @ x+1", "t^2 @ x", "sqrt(t) @ v1-v2-1"]
    assert last_span(lines, "0:1") == (0, 2)


def test_a_square_may_hold_a_constant_that_intervals_cannot_evaluate():
    lines = ["(t+sqrt(sin(pi)))^2 @ x", "t^2 @ y", "t^2 @ v0-v1"]
    assert last_span(lines, "0:1") == pytest.approx((-1, 1), abs=0.01)


def test_spans_are_subdivided_to_keep_clear_of_a_pole():
    lines = ["sin(t) @ x+y", "sin(t) @ x+y+0.01", "1/t @ v0-v1+0.02 @ sin(x+y)-sin(x+y+0.01)+0.02"]
    lo, hi = last_span(lines, "0:1")
    assert 0 < lo <= 0.02 - np.sin(0.01) and hi >= 0.0242


@pytest.mark.parametrize(
    ("function", "message"),
    [("1/t", r"1/\(x\*y - 0.3\).*pole near x = "), ("sqrt(t)", r"sqrt\(x\*y - 0.3\).*real value")],
)
def test_an_undefined_term_is_named_with_its_place(function, message):
    with pytest.raises(BadInput, match=message):
        last_span([*PRODUCT, f"{function} @ (v0-v1)/4-0.3 @ x*y-0.3"], "0:1")
