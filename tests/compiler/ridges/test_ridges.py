"""Networks from sums of ridges: against mpmath and onnxruntime, and against the blocks."""

import numpy as np
import pytest

import relucli
from relucli.compiler.request import Request
from relucli.compiler.ridges.method import RidgesMethod
from relucli.compiler.ridges.standin import fit_stand_in
from relucli.compiler.ridges.start import ridge_network
from relucli.compiler.whole.forecast import float32_rounding
from relucli.compiler.whole.samples import Samples
from relucli.core.claim.parse import make_claim, make_domain
from relucli.core.expression.parse import parse
from relucli.core.network import Layer, Network
from relucli.errors import Shortfall
from relucli.guess.floats import target_values
from relucli.kernel import prove
from relucli.options import Options
from tests.compiler.whole.test_whole_fit import claim_for, errors

TEXT, DOMAIN, EPS = "x^y*log(x+y)/(1+x*y)", "1:2", 2e-4


@pytest.fixture(scope="module")
def fitted():
    return relucli.build(TEXT, domain=DOMAIN, eps=EPS)


def test_a_fine_tolerance_takes_far_fewer_neurons_than_the_blocks(fitted):
    blocks = relucli.build(TEXT, domain=DOMAIN, eps=EPS, effort="quick")
    assert fitted.report["method"] == "ridges"
    assert fitted.report["neurons"] <= 0.65 * blocks.report["neurons"]
    assert np.abs(errors(fitted, TEXT)[0]).max() <= fitted.report["error_bound"] <= EPS
    assert relucli.verify(fitted.data)["status"] == "proved"


def test_a_damaged_network_is_not_proved(fitted):
    *hidden, last = fitted.model.network.layers
    damaged = Network((*hidden, Layer(last.weight, last.bias + EPS)), fitted.model.network.dtype)
    assert prove(damaged, fitted.model.claim, thorough=True).status == "refuted"


def test_the_forecast_of_rounding_is_the_proofs(fitted):
    network, claim = fitted.model.network, fitted.model.claim
    proved = prove(network, claim).errors[0].rounding / EPS
    assert network.dtype == "float32"
    assert float32_rounding(network, Samples(claim)) == pytest.approx(proved, rel=0.3)


def test_the_stand_in_finds_the_ridges_of_a_product_of_waves():
    rows = np.random.default_rng(0).uniform(-1, 1, (600, 2))
    values = np.sin(2 * rows[:, 0]) * np.cos(rows[:, 1]) + rows[:, 1]
    angles = np.pi * np.arange(7) / 7
    found = fit_stand_in(rows, values, np.full(600, 1e3), np.c_[np.cos(angles), np.sin(angles)], 12)
    slopes = sorted(each.direction[1] / each.direction[0] for each in found.ridges)
    assert slopes == pytest.approx([-0.5, 0.5], abs=0.01)
    ridges = sum(each.function(rows @ each.direction) for each in found.ridges)
    assert np.abs(ridges + rows @ found.slopes + found.offset - values).max() < 1.2e-3


def test_the_start_serves_any_box_fixed_inputs_several_outputs_and_a_width():
    targets = [parse(text) for text in ("1000+50*sin(a/100)*b*c", "a-3*c", "exp(a*c/200)")]
    claim = make_claim(targets, make_domain(["a=100:300", "b=2:2", "c=-1:0"], set("abc")), "0.01")
    claim = claim.with_eps([0.1, 0.1, 0.001])
    network = ridge_network(Samples(claim), Options(max_width=12), 1.0, seed=0)
    rows = claim.domain.sample(2000)
    again = ridge_network(Samples(claim), Options(max_width=12), 1.0, seed=0)
    assert network.width <= 12 and np.array_equal(network(rows), again(rows))
    assert np.all(np.abs(network(rows) - target_values(claim, rows)) < [0.5, 0.5, 0.005])


def test_a_target_with_a_curved_crease_has_no_stand_in():
    samples = Samples(claim_for("abs(x^2+y^2-0.5)", "-1:1", 1e-4))
    with pytest.raises(Shortfall, match="no short sum"):
        ridge_network(samples, Options(), 1.0, seed=0)


def test_ridges_go_first_only_at_a_fine_tolerance_and_far_below_the_blocks():
    fine = claim_for(TEXT, DOMAIN, EPS)
    assert RidgesMethod(Request(fine)).is_far_below(lambda: 1000)
    assert not RidgesMethod(Request(fine)).is_far_below(lambda: 100)
    assert not RidgesMethod(Request(fine.with_eps(0.01))).is_far_below(lambda: 1000)
