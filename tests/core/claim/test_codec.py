import json
from dataclasses import replace

import pytest

from relucli import BadInput
from relucli.core.claim.codec import decode, encode
from relucli.core.claim.hints import Block, Hints, Step, T, block_value
from relucli.core.claim.parse import make_claim, make_domain
from relucli.core.expression.fourier import FourierSum
from relucli.core.expression.node import apply, var
from relucli.core.expression.parse import parse
from relucli.core.expression.polyline import Polyline


@pytest.fixture
def claim():
    targets = [
        parse("0.1*x*sin(pi*y) - max(x, y)^1.5/y"),
        apply(Polyline([0, 0.1, 1], [1, 2, 0.3]), var("x")),
        FourierSum([[1, -2]], [0.5], [0.25]).node(["x", "y"]),
    ]
    domain = make_domain(["y=1:e", "x=0:1/3"], "xy")
    made = make_claim(targets, domain, "1e-4", side="below", rel_eps=0.01, clamp=True)
    block = Block(Step(T**2, parse("x+y")), 1, ((0, 2), (1,)), ((0.0, 0.1), (1.0,)), -0.5)
    return replace(made, hints=Hints((block,), (block_value(0),) * 3), error_bound=9e-5)


def test_a_claim_survives_storage(claim):
    assert decode(encode(claim)) == claim


def test_a_newer_format_asks_for_an_upgrade(claim):
    with pytest.raises(BadInput, match="upgrade relucli"):
        decode(json.dumps(json.loads(encode(claim)) | {"format": 3}))


@pytest.mark.parametrize(
    ("text", "version"),
    [("relu6(x) + logit(x)", 1), ("besselj(2, x)", 2), ("where(x < 1, x, gamma(x))", 2)],
)
def test_format_2_is_written_only_when_it_is_needed(claim, text, version):
    claim = replace(claim, outputs=(replace(claim.outputs[0], target=parse(text)),), hints=None)
    assert json.loads(encode(claim))["format"] == version
    assert decode(encode(claim)) == claim


@pytest.mark.parametrize(
    "change",
    [{"nodes": []}, {"nodes": [["system", [], None]]}, {"nodes": [["sin", [0], None]]},
     {"inputs": []}, {"norm": "l7"}, {"norm": "l2"}, {"rel_eps": "1e999999999"}, {"rel_eps": "1/0"},
     {"clamp": "no"}, {"outputs": [{"name": "y", "target": -1, "eps": "1"}]}, {"hints": 3}],
)  # fmt: skip
def test_a_damaged_claim_is_bad_input(claim, change):
    with pytest.raises(BadInput, match="damaged"):
        decode(json.dumps(json.loads(encode(claim)) | change))


@pytest.mark.parametrize("text", ["", "[]", "{", "[" * 100_000], ids=len)
def test_text_that_is_no_claim_is_bad_input(text):
    with pytest.raises(BadInput, match="damaged"):
        decode(text)
