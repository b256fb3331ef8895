"""A clamped network gives, for every finite input, what it gives at the nearest point."""

from dataclasses import replace

import numpy as np
import pytest

import relucli
from relucli.compiler.layout.clamp import CLAMP_DEPTH, with_clamp
from relucli.core.claim.claim import Model
from relucli.core.claim.parse import make_domain
from relucli.core.network import Layer, Network
from relucli.errors import Unmet
from relucli.formats.onnx.runtime import run
from relucli.formats.onnx.write import serialize
from relucli.kernel.check import prove
from relucli.kernel.clamp import saturates
from tests.networks import nudged
from tests.programs import assembled, program

IDENTITY = Network((Layer([[1]], [0]),))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "ends",
    ["-1:1", "0:1", "-1:0", "0.1:pi", "-7.3:-7.2", "1e-20:3e-20", "-1e-9:1e30", "1e5:100001"],
)
def test_far_inputs_give_exactly_what_the_ends_give(ends, dtype):
    domain = make_domain(ends, "x")
    network = with_clamp(IDENTITY, domain.inner, dtype).astype(dtype)
    assert saturates(network, domain)
    (lo,), (hi,) = domain.outer
    largest, width = float(np.finfo(dtype).max), hi - lo
    rows = np.array([[lo, lo - width, -1e31, -largest], [hi, hi + width, 1e31, largest]])
    outputs = run(serialize(Model(network)), rows.reshape(-1, 1)).reshape(2, 4)
    assert np.all(outputs == outputs[:, :1])
    assert np.allclose(outputs[:, 0], [lo, hi], 0, 4 * np.finfo(dtype).eps * max(-lo, hi))


def test_layers_that_do_not_clamp_are_not_accepted():
    domain = make_domain("-1:1", "x")
    network = with_clamp(IDENTITY, domain.inner, "float32").astype("float32")
    first, second, last = network.layers
    overflowing = (Layer([[2]], [2]), Layer([[-1]], [4]), last)
    negated = (Layer(-first.weight, first.bias), second, last)
    for broken in (
        nudged(network, 0, 1e-6),
        nudged(network, 1, 1e-6),
        nudged(network, 1, np.nan),
        Network(overflowing, "float32"),
        Network(negated, "float32"),
        Network((first, last), "float32"),
    ):
        assert not saturates(broken, domain)
    assert not saturates(network, make_domain("-1:0.9", "x"))


def test_inputs_that_mix_before_the_clamp_are_not_accepted():
    domain = make_domain("-1:1", "xy")
    first, *rest = with_clamp(Network((Layer([[1, 1]], [0]),)), domain.inner, "float64").layers
    assert saturates(Network((first, *rest)), domain)
    mixed = Layer(first.weight + np.diag([1e-30], 1), first.bias)
    assert not saturates(Network((mixed, *rest)), domain)


def test_a_domain_that_the_dtype_cannot_resolve_is_unmet():
    with pytest.raises(Unmet, match="float64"):
        relucli.build("x", domain="1.00000001:1.00000002", clamp=True, dtype="float32")


def test_a_clamped_claim_needs_the_clamp():
    steps, box = program("t^2 @ x+y", "t^2 @ x-y"), {"x": (-1, 1), "y": ("0.1", "pi/3")}
    network, claim = assembled(steps, ["(v0-v1)/4"], ["x*y"], box, 0.01)
    assert prove(network, claim).proved
    assert not prove(network, replace(claim, clamp=True)).proved
    network = with_clamp(network, claim.domain.inner, "float32").astype("float32")
    verdict = prove(network, replace(claim, clamp=True, hints=claim.hints.shifted(CLAMP_DEPTH)))
    assert verdict.proved
    far = run(serialize(Model(network)), np.array([[3e38, -3e38], [-5, 0.5]]))
    assert np.abs(far.ravel() - [0.1, -0.5]).max() <= verdict.error_bound
