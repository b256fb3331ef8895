from fractions import Fraction

import pytest

from relucli import BadInput
from relucli.core.claim.parse import domain_for_inputs, make_claim, make_domain, tolerance
from relucli.core.expression.parse import parse


def ends(domain):
    return dict(zip(domain.names, domain.nearest.T.tolist(), strict=True))


@pytest.mark.parametrize("spelling", ["0:2", ["0:2"], (0, 2), ("0", "1+1"), "x=0:2", {"x": (0, 2)}])
def test_spellings_of_a_domain(spelling):
    assert ends(make_domain(spelling, ["x"])) == {"x": [0, 2]}


def test_named_inputs_keep_their_order_and_the_rest_is_natural():
    domain = make_domain(["z=1:2", "0:1", "a=3:4"], ["x10", "x2", "a", "z"])
    assert list(ends(domain).items()) == [
        ("z", [1, 2]), ("a", [3, 4]), ("x2", [0, 1]), ("x10", [0, 1]),
    ]  # fmt: skip


def test_irrational_ends_are_enclosed():
    (span,) = make_domain("0.1:pi", ["x"]).spans
    assert span.outer[0] < Fraction(1, 10) < span.inner[0]
    assert span.inner[1] < Fraction("3.14159265358979323846") < span.outer[1]


@pytest.mark.parametrize(
    "domain",
    ["1:1", "2:1", "1", "0:1:2", "0:x", "0:nan", "0:log(0)", "y=0:1", "=0:1", ["0:1", "0:2"],
     ["x=0:1", "x=0:2"], "0:1e200", (0, float("inf"))],
)  # fmt: skip
def test_a_bad_domain_names_the_option(domain):
    with pytest.raises(BadInput, match="--domain"):
        make_domain(domain, ["x"])


@pytest.mark.parametrize("eps", [0, -1, "nan", float("nan"), "inf", "", "x", "1e-400"])
def test_a_bad_tolerance_names_the_option(eps):
    with pytest.raises(BadInput, match="--eps"):
        tolerance(eps)


def test_a_tolerance_is_the_decimal_as_typed():
    assert tolerance("0.1") == tolerance(0.1) == Fraction(1, 10)


def test_a_models_inputs_are_matched_by_name_or_renamed_in_order():
    assert ends(domain_for_inputs(["y=2:3", "x=0:1"], ["x", "y"])) == {"x": [0, 1], "y": [2, 3]}
    assert domain_for_inputs(["b=2:3", "a=0:1"], ["x1", "x2"]).names == ("b", "a")
    with pytest.raises(BadInput, match="2 input"):
        domain_for_inputs("x=0:1", ["x", "y"])


@pytest.mark.parametrize("option", [{"side": "below"}, {"rel_eps": 0.1}, {"clamp": True}])
def test_corridors_do_not_go_with_l2(option):
    with pytest.raises(BadInput, match="--norm max"):
        make_claim([parse("x")], make_domain(None, ["x"]), norm="l2", **option)


@pytest.mark.parametrize("limit", ["1e-100", "1e100"])
def test_a_tolerance_may_be_at_its_limit(limit):
    assert tolerance(limit) == Fraction(limit)
