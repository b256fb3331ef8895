"""An input whose ends are equal keeps its column, and stands for that value in every command."""

from dataclasses import replace

import numpy as np
import pytest

import relucli
from relucli.core.claim.claim import Model
from relucli.core.claim.hints import Hints
from relucli.core.claim.parse import make_claim, make_domain
from relucli.core.expression.parse import parse
from relucli.core.network import Layer, Network
from relucli.formats.onnx.write import serialize
from tests.networks import onnx_run

pytestmark = pytest.mark.filterwarnings("error")
FIXED = {"x": "0.1:0.1", "y": "0:1"}  # 0.1 is no float
ROWS = np.c_[np.full(9, 0.1), np.linspace(0, 1, 9)]


@pytest.fixture(scope="module")
def square():
    return relucli.build("10*x*y^2", domain=FIXED, eps=0.01)


def test_a_fixed_factor_takes_no_neurons():
    built = relucli.build("x*y", domain={"x": "2:2", "y": "0:1"})
    assert built.report["neurons"] == 0
    assert onnx_run(built.data, np.array([[2, 0.25]])).tolist() == [[0.5]]


def test_it_is_the_exact_value():
    built = relucli.build("y+1e30*sin(x)", domain={"x": "pi:pi", "y": "0:1"}, eps=1e-3)
    assert built.report["observed_error"] < 1e-6


@pytest.mark.parametrize(
    "options", [{"clamp": True}, {"rel_eps": 0.01}, {"method": "textbook"}, {"side": "above"}]
)
def test_it_goes_with_other_options(options):
    built = relucli.build("10*x*y^2+1", domain=FIXED, eps=0.01, **options)
    assert np.abs(onnx_run(built.data, ROWS)[:, 0] - ROWS[:, 1] ** 2 - 1).max() <= 0.03
    assert relucli.verify(built.data)["status"] == "proved"


def test_a_clamped_network_ignores_a_fixed_input():
    built = relucli.build("10*x*y^2", domain=FIXED, eps=0.01, clamp=True)
    assert np.array_equal(onnx_run(built.data, ROWS * [1e30, 1]), onnx_run(built.data, ROWS))


def test_verify_tells_true_from_false(square):
    statuses = [
        relucli.verify(square.data, against=text, domain=FIXED, eps=0.02)["status"]
        for text in ("y^2+0*x", "y^2+x")
    ]
    assert statuses == ["proved", "refuted"]


def line(bias=0.0, claim=None):
    """A file of y + bias."""
    return serialize(Model(Network((Layer([[0, 1]], [bias]),)), claim))


@pytest.mark.parametrize("text", ["y+1e20*(x-0.1)", "y+step(x-0.1)-1", "y+sqrt(x-0.1)"])
def test_a_float_beside_the_value_is_no_witness(text, monkeypatch):
    monkeypatch.setattr("relucli.kernel.boxes.prove.MOST_BOXES", 2**8)
    assert relucli.verify(line(), against=text, domain=FIXED, eps=0.01)["status"] != "refuted"
    wrong = relucli.verify(line(bias=0.02), against=text, domain=FIXED, eps=0.01)
    assert wrong["status"] == "refuted" and wrong["witness"][0] == 0.1


def test_a_divisor_that_is_zero_at_the_value_is_not_cancelled(monkeypatch):
    monkeypatch.setattr("relucli.kernel.boxes.prove.MOST_BOXES", 2**8)
    statuses = []
    for text in ("y*(x-0.2)/(x-0.2)", "y*(x-0.1)/(x-0.1)"):
        claim = make_claim([parse(text)], make_domain(FIXED, "xy"))
        claim = replace(claim, hints=Hints((), (parse("y"),)))
        statuses.append(relucli.verify(line(claim=claim))["status"])
    assert statuses == ["proved", "undecided"]


def test_the_other_commands_take_it(square, tmp_path):
    total = relucli.sum(square.data, square.data)
    assert np.abs(onnx_run(total.data, ROWS)[:, 0] - 2 * ROWS[:, 1] ** 2).max() <= 0.02
    assert relucli.inspect(square.data)["neurons"] == square.report["neurons"]
    relucli.export(square.data, output=tmp_path / "m.lp")
    relucli.plot(square.data, output=tmp_path / "m.png")
    assert all(path.stat().st_size for path in (tmp_path / "m.lp", tmp_path / "m.png"))


@pytest.mark.parametrize(
    ("text", "domain", "message"),
    [("x*y", "2:2", "single point"), ("y/(10*x-1)", FIXED, "pole|no real value|no value")],
)
def test_what_has_no_range_or_no_value_is_refused(text, domain, message):
    with pytest.raises(relucli.BadInput, match=message):
        relucli.build(text, domain=domain)
