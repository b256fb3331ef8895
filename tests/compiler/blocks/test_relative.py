"""A relative tolerance with several inputs holds at each input, and costs no more than that."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import relucli
from relucli.compiler.blocks import library
from relucli.core.network import Layer, Network
from relucli.errors import Unmet
from relucli.kernel import prove
from tests.reference import true_function

CASES = {
    "x/y": {"x": (1, 1000), "y": (1, 1000)},
    "-x*y-z^3": {"x": (1, 100), "y": (0.1, 10), "z": (1, 20)},
    "a*b*c*d/(f*g*h*k)": dict.fromkeys("abcdfghk", (1, 4)),
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    text, options = request.param, {"rel_eps": 0.05, "effort": "quick", "dtype": "float64"}
    return text, relucli.build(text, domain=CASES[text], **options)


def test_the_error_is_within_the_tolerance_and_grows_with_the_target(case):
    text, built = case
    lo, hi = built.model.claim.domain.inner
    shares = np.clip(np.random.default_rng(0).uniform(-0.3, 1.3, (300, len(lo))), 0, 1)
    rows, names = np.clip(lo * (hi / lo) ** shares, lo, hi), built.report["inputs"]
    truth = [float(true_function(text)(**dict(zip(names, row, strict=True)))) for row in rows]
    errors = np.abs(relucli.eval(built, rows)[:, 0] - truth)
    assert np.all(errors <= 0.05 * np.abs(truth))
    assert errors.max() > 20 * 0.05 * np.abs(truth).min()
    assert relucli.verify(built.data)["status"] == "proved"


def test_damage_where_the_target_is_small_is_not_proved(case):
    text, built = case
    network, claim = built.model.network, built.model.claim
    least = {"x/y": 1e-3, "-x*y-z^3": 1.1}.get(text, 4.0**-4)
    last = network.layers[-1]
    shifted = Network((*network.hidden, Layer(last.weight, last.bias + 0.11 * least)))
    scaled = Network((*network.hidden, Layer(last.weight * 1.11, last.bias * 1.11)))
    assert prove(network, claim).proved
    assert not prove(shifted, claim).proved and not prove(scaled, claim).proved
    assert not prove(network, replace(claim, rel_eps=Fraction(1, 200))).proved


def test_blocks_with_too_many_pieces_are_refused_before_any_search(monkeypatch):
    searched, search = [], library.search
    monkeypatch.setattr(
        library, "search", lambda goal, *a, **k: searched.append(goal.eps) or search(goal, *a, **k)
    )
    monkeypatch.setattr(library.Work.__init__, "__defaults__", (300,))
    monkeypatch.setattr(library, "MOST_PIECES", 300)
    monkeypatch.setattr(library, "PIECES_PER_LIBRARY", 0)
    with pytest.raises(Unmet, match="too many linear pieces") as refusal:
        relucli.build("exp(x)+tanh(y)", eps=1e-8, effort="quick")
    assert min(searched) > 1e-6
    assert relucli.build("exp(x)+tanh(y)", eps=refusal.value.facts["suggested_eps"], effort="quick")
