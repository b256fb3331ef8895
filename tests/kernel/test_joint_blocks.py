"""Joint blocks, proved with their hints alone, against mpmath and onnxruntime."""

import json
from dataclasses import replace
from fractions import Fraction
from functools import cache

import numpy as np
import pytest

import relucli
from benchmarks.soundness import ORIGINALS, damage_hints, damage_weights, errors_seen, original
from relucli.compiler.calculus.joint_hints import one_joint_block
from relucli.core.claim.claim import Model
from relucli.core.claim.codec import decode, encode
from relucli.core.claim.hints import Step, T, block_value
from relucli.core.claim.parse import make_claim, make_domain
from relucli.core.expression.node import call, var
from relucli.core.expression.parse import parse
from relucli.core.network import Layer, Network
from relucli.formats.onnx.write import serialize
from relucli.kernel import prove
from tests.networks import exact_run, nudged, onnx_run, random_network

JOINT = [index for index, each in enumerate(ORIGINALS) if each[0] == "joint blocks"]


def as_joint(network, texts, eps, domain="-1:1"):
    claim = make_claim(list(map(parse, texts)), make_domain(domain, ["x", "y"])).with_eps(eps)
    return replace(claim, hints=one_joint_block(network, claim, [0.9 * eps] * len(texts)))


def with_block(claim, k, **changes):
    blocks = list(claim.hints.blocks)
    blocks[k] = replace(blocks[k], **changes)
    return replace(claim, hints=replace(claim.hints, blocks=tuple(blocks)))


@cache
def hinges():
    """Three outputs from two neurons, so that they depend on each other."""
    first = Layer([[1, -1], [1, 1]], [0, 0])
    network = Network((first, Layer([[1, 0], [0, 1], [1, -2]], [0, 0, 0.5])), "float32")
    texts = ["relu(x-y)+x*y/200", "relu(x+y)", "relu(x-y)-2*relu(x+y)+0.5"]
    return network, as_joint(network, texts, 0.01)


def test_outputs_that_depend_on_each_other_are_proved():
    verdict = prove(*hinges())
    assert verdict.proved and 0.005 <= verdict.errors[0].size <= 0.01


@pytest.mark.parametrize("index", JOINT)
def test_the_bound_holds_and_is_near_the_error(index):
    case = original(index)
    verdict, seen = prove(case.network, case.claim), np.abs(errors_seen(case)[0]).max()
    assert verdict.proved and seen <= verdict.error_bound <= 3 * seen
    for row in case.claim.domain.sample(20).tolist():
        ends = zip(verdict.ranges.low, verdict.ranges.high, strict=True)
        for sums, (low, high) in zip(exact_run(case.network, row), ends, strict=True):
            assert all(map(lambda lo, z, hi: lo <= z <= hi, low.tolist(), sums, high.tolist()))


@pytest.mark.parametrize("index", JOINT)
@np.errstate(all="ignore")
def test_every_bound_on_a_damaged_file_holds(index, monkeypatch):
    monkeypatch.setattr("relucli.kernel.boxes.prove.MOST_BOXES", 2**10)
    rng, bounded = np.random.default_rng(index), 0
    for damage in [damage_weights, damage_hints] * 8:
        case = damage(rng, original(index))
        errors = errors_seen(case)[0]
        verdict = prove(case.network, case.claim)
        for bound, seen in zip(verdict.errors, errors.T, strict=False):
            bounded += bound.size < np.inf
            assert not (seen.min() < bound.low or seen.max() > bound.high)
    assert bounded >= 4


@pytest.mark.parametrize("seed", range(4))
def test_any_network_gets_a_true_bound_whatever_its_hints_say(seed):
    """The block sits behind wires that mix the inputs, and a stray weight reads its first layer."""
    rng = np.random.default_rng(seed)
    inner = random_network(rng, [2, 5, 4, 2], "float32")
    claim = as_joint(inner, ["x*y", "sin(x+y)"], 50)
    mix = rng.normal(size=(2, 2))
    unmix = inner.layers[0].weight @ np.linalg.inv(mix) + rng.normal(size=(5, 2)) / 100
    second, last = inner.layers[1:]
    layers = (
        Layer(mix, [8, 8]),
        Layer(unmix, inner.layers[0].bias - 8 * unmix.sum(1)),
        Layer(np.r_[second.weight, np.eye(1, 5)], np.r_[second.bias, 0]),
        Layer(np.c_[last.weight + rng.normal(size=(2, 4)) / 10, [1, -1]], last.bias),
    )
    network, rows = Network(layers, "float32"), claim.domain.sample(2000)
    verdict = prove(network, replace(claim, hints=claim.hints.shifted(1)))
    errors = onnx_run(serialize(Model(network)), rows) - np.c_[rows.prod(1), np.sin(rows.sum(1))]
    assert verdict.proved
    for bound, seen in zip(verdict.errors, errors.T, strict=True):
        assert bound.low <= seen.min() and seen.max() <= bound.high


@pytest.mark.parametrize("depth", [0, 1])
def test_a_moved_bias_is_not_proved(depth):
    network, claim = hinges()
    assert not prove(nudged(network, depth, 0.02), claim).proved


U, V = block_value(0), block_value(1)


@pytest.mark.parametrize(
    "changes",
    [
        {
            "step": Step(T, call("relu", U - V), is_joint=True)
        },  # true of the neurons, not the target
        {"step": Step(2 * T, call("relu", U - V) / 2 + U * V / 400, is_joint=True)},
        {"step": Step(T, call("relu", U - V) + U * V / 200)},
        {"step": Step(T, call("relu", U - V) + block_value(3), is_joint=True)},
        {"step": Step(T, call("relu", U - V) + U * V / 200, var("x"), is_joint=True)},
        {"neurons": (), "taps": ()},
        {"neurons": ((1, 0),)},
        {"neurons": ((0, 0),)},
        {"first_layer": 1},
        {"taps": ((1.0,),)},
        {"taps": ((np.nan, 0.0),)},
        {"tolerance": np.nan},
        {"tolerance": -1.0},
    ],
)
def test_wrong_hints_are_undecided(changes):
    network, claim = hinges()
    assert prove(network, with_block(claim, 2, **changes)).status == "undecided"


def test_the_stated_tolerance_is_not_believed():
    network, claim = hinges()
    claim = with_block(claim, 2, tolerance=1e-4).with_eps([Fraction(1, 250), 1, 1])
    assert prove(network, claim).errors[0].size >= 0.005


@pytest.mark.parametrize(
    "text", ["sin(x)/x*y", "sin(max(x,y,0))/max(x,y,0)", "sqrt(x)*y", "y*x/x", "log(x*y+1)"]
)
def test_a_joint_step_takes_no_limit_and_clips_nothing(text):
    network = Network((Layer([[1, 1]], [0]), Layer([[0]], [0])))
    assert prove(network, as_joint(network, ["x*y"], 1000)).proved
    assert prove(network, as_joint(network, [text], 1000)).status == "undecided"


def test_only_a_claim_with_a_joint_block_has_format_2():
    claim = hinges()[1]
    assert decode(encode(claim)) == claim
    formats = [json.loads(encode(each))["format"] for each in (claim, replace(claim, hints=None))]
    assert formats == [2, 1]


@pytest.mark.usefixtures("brief_fits")
def test_fitted_networks_sum_over_more_inputs_than_boxes_could_take():
    names = ["ab", "cd", "pq", "gh"]
    part = relucli.build("exp(a*b)*cos(a+b)", domain="-1:1", eps=0.06).model
    assert part.claim.hints is None
    parts = []
    for u, v in names:
        claim = make_claim([parse(f"exp({u}*{v})*cos({u}+{v})")], make_domain("-1:1", [u, v]))
        claim = replace(claim.with_eps(0.06), error_bound=part.claim.error_bound)
        parts.append(serialize(Model(part.network, claim)))
    domain = dict.fromkeys("".join(names), (-1, 1))
    total = relucli.sum(*parts, domain=domain, layout="chained")
    assert total.report["status"] == "proved" and total.report["eps"] <= 0.241
    assert relucli.verify(serialize(total.model))["status"] == "proved"


def test_a_joint_block_is_bounded_in_the_second_pass_too():
    network, claim = hinges()
    claim = replace(claim.with_eps(0.001), rel_eps=Fraction(1, 1000))
    verdict = prove(network, claim)
    assert not verdict.proved and 0.005 <= verdict.errors[0].size <= 0.01
