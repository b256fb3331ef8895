"""Targets with conditions and jumps: built, run in onnxruntime, and compared with mpmath."""

from itertools import pairwise

import mpmath as mp
import numpy as np
import pytest

import relucli
from relucli.core.claim.hints import Step, T, block_value
from relucli.core.claim.parse import make_domain, make_interval
from relucli.core.expression.node import var
from relucli.core.expression.parse import parse
from relucli.kernel import enclose
from relucli.kernel.blocks.algebra import constant_differences
from tests.reference import largest_error, true_function


def assert_meets(result, text, eps):
    """On a grid that has the usual places of jumps, and at random."""
    report, rng = result.report, np.random.default_rng(0)
    lo, hi = np.transpose(list(report["domain"].values()))
    rows = rng.uniform(lo, hi, (120, len(lo)))
    rows = np.r_[rows, np.clip(np.round(2 * rows[:40]) / 2, lo, hi)].astype(report["dtype"])
    assert report["status"] == "proved"
    assert (
        largest_error(text, report["inputs"], rows.tolist(), relucli.eval(result, rows).ravel())
        <= eps
    )


@pytest.mark.parametrize(
    ("text", "other", "domain"),
    [
        ("x^2*sign(x)", "x*abs(x)", "-1:1"),
        ("where(x<1, x^2, 2*x-1)", "min(x,1)^2 + 2*relu(x-1)", "-1:3"),
        ("abs(mod(x,2)-1)", "1 - triangle(x/2)", "-5:5"),
        ("where(mod(x,2)<1, mod(x,1), 1-mod(x,1))", "triangle(x/2)", "-5:5"),
        ("where(x==0, 1, sin(x)/x)", "sinc(x)", "-5:5"),
        ("where(x>0.1, (x-0.1)^0.7, 0)", "relu(x-0.1)^0.7", "-1:2"),
        ("where(x^2<2, sqrt(2-x^2), 0)", "sqrt(relu(2-x^2))", "-3:3"),
        ("where(sin(x)>0.3, sin(x), 0.3)", "max(sin(x), 0.3)", "-9:9"),
        ("x^2*sign(x) + y", "x*abs(x) + y", "-1:1"),
        ("where(x<1, x, 1/x)*y", "min(x, 1/max(x,1))*y", "-1:2"),
        ("where(x<y, x^2, y^2)", "min(x,y)^2", "-1:1"),
        ("sign(x-y)*(x^2-y^2)", "abs(x-y)*(x+y)", "-1:1"),
        ("where((x>0) & (y>0), x*y, 0)", "relu(x)*relu(y)", "-1:1"),
        ("where(x>1, y*log(x), y*(x-1))", "y*(log(max(x,1)) + min(x,1) - 1)", "-1:2"),
        ("where(x>=0.1, x*y, 7)", "x*y", "0.1:1"),
        ("atan2(y, x+2)", "atan(y/(x+2))", "-1:1"),
        ("atan2(y-2, x)", "atan(x/(y-2))", "-1:1"),
    ],
)
def test_a_continuous_target_is_as_small_as_its_other_spelling(text, other, domain):
    result, rival = (
        relucli.build(each, domain=domain, eps=0.01, effort="quick") for each in (text, other)
    )
    assert_meets(result, text, 0.01)
    assert result.report["neurons"] <= 1.1 * rival.report["neurons"] + 1


@pytest.mark.parametrize(
    ("text", "domain"),
    [
        ("where(x>0, x*log(x), 0)", "-1:2"),
        ("x^2 + 0.007*sign(x-0.5)", "-1:1"),
        ("floor(60*x)/60", "0:1"),
        ("sin(floor(1e7*x)/1e7)", "0:1"),
        ("where(x<y, x^2, y^2) + a^2*sign(a) + b^2*sign(b) + c^2*sign(c)", "-1:1"),
        ("x*y + 0.007*sign(x-y)", "-1:1"),
        ("sign(x*y)*(x*y)*exp(x)", "-1:1"),
        ("0.002*where(x+y<=0.5, log(3+x*y), 1/(5+x))", "-1:1"),
        ("atan2(x, -1)", "0:2"),
        ("gamma(x)", "-1.9:-1.1"),
        ("lgamma(x) + besseli(1, x) + erfinv(x/4)", "0.1:3"),
        ("besselj(2, x*y) + gamma(x+y)", "1:2"),
        ("sinc(hypot(x, y))", "-4:4"),
    ],
)
@pytest.mark.usefixtures("brief_fits")
def test_other_targets_are_proved(text, domain):
    assert_meets(relucli.build(text, domain=domain, eps=0.01), text, 0.01)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sign(x-0.3)", "jumps by 2 at x = 0.3,"),
        ("floor(x/2+0.5)", "jumps by 1 at x = 1,"),
        ("where(x==0.1, 5, x)", "jumps by 4.9 at x = 0.1,"),
        ("where(x^2<0.5, 0, 1)", "jumps by 1 at x = -0.7071"),
        ("sign(x-2*y) + y", "jumps by 2 at x = .*, y = "),
        ("where(x==y, 5, x)", "jumps by"),
        ("step(x)*sqrt(x)", "no real value"),
        ("step(x+2)*log(x) - log(x)", "no real value|undefined"),
        ("where(x>0, 1/x, 0)", "pole"),
        ("x/floor(x+1)", "undefined"),
        ("gamma(x-0.5)", "pole"),
    ],
)
def test_refusals_name_the_place(text, message):
    with pytest.raises(relucli.BadInput, match=message):
        relucli.build(text, eps=0.01)


@pytest.mark.parametrize(
    "against",
    [
        "where(x==0.5, 1, x)",
        "where(x==1, 0, x)",
        "x + (abs(x-0.25) < 1e-40)",
        "x + (x^2==0.5)",
        "x + (x==0.1)",
        "x + step(-x^2)",
        "x + floor(cos(x-1/3))",
    ],
)
def test_one_wrong_point_is_never_proved(against):
    assert relucli.verify(relucli.build("x"), against=against, eps=0.1)["status"] != "proved"


@pytest.mark.parametrize(
    ("target", "is_same"),
    [
        ("where(x<y, x^2, y^2)", True),
        ("where(x>=y, y^2, x^2)", True),
        ("(x^2 + y^2 - sign(x-y)*(x^2-y^2))/2", True),
        ("where(x>y, x^2, y^2)", False),
        ("where(x<y, x^2, y^2 + 1)", False),
        ("where(x<y+0.01, x^2, y^2)", False),
        ("x^2*(x<y) + y^2*(x>y)", False),
        ("x^2*(x<=y) + y^2*(x>=y)", False),
        ("min(x,y)^2 + (x*y==0.25)", False),
        ("min(x,y)^2 + (x==1)", False),
        ("min(x,y)^2 + floor(x/2+0.5)", False),
        ("min(x,y)^2 + step(x-2)*sqrt(y)", False),
        ("min(x,y)^2 + step(x)*log(y) - step(x)*log(y)*step(x)", False),
        ("min(x,y)^2 + (x-y)*(x==y)/(x-y)", False),
    ],
)
def test_cases_prove_only_what_holds_at_every_input(target, is_same):
    steps = Step(parse("relu(t)", {"t": T}), parse("x-y")), Step(T**2, var("x") - block_value(0))
    domain = make_domain("-1:1", "xy")
    found = constant_differences(steps, [block_value(1)], [parse(target)], domain=domain)
    assert found == ([0] if is_same else None)


@pytest.mark.parametrize(
    ("built", "against", "status"),
    [
        ("1 - triangle((x+y)/2)", "abs(mod(x+y,2)-1) + 1e-6*x^3", "proved"),
        ("min(x,y)^2", "where(x<y, x^2, y^2) + 1e-6*x^3", "proved"),
        ("x*y", "x*y + 0.1*(abs(x-y) < 0.001)", "refuted"),
    ],
)
def test_boxes_go_case_by_case(built, against, status):
    result = relucli.build(built, eps=0.01)
    assert relucli.verify(result, against=against, eps=0.03)["status"] == status


def test_many_jumps_are_proved_in_l2():
    report = relucli.build("sign(sin(40*pi*x))", domain="0:1", norm="l2", eps=0.01).report
    assert report["status"] == "proved" and report["neurons"] < 80


@pytest.mark.parametrize("seed", range(12))
@mp.workdps(60)
def test_an_enclosure_holds_the_values_round_each_jump(seed):
    rng = np.random.default_rng(seed)
    terms = [
        "floor({a}*x)",
        "ceil(x/{a})*x",
        "round({a}*x+{b})",
        "sign(x-{b})*sin(x)",
        "mod(x^2,{a})",
        "where(x<={b}, x, exp(x))",
        "trunc({a}*sin(3*x))",
        "heaviside({b}-x)",
        "(x=={b})",
    ]
    picks = rng.choice(terms, 3)
    numbers = [1.5, 2, 0.75], [0, 0.5, -1, 0.25]
    text = "+".join(t.format(a=rng.choice(numbers[0]), b=rng.choice(numbers[1])) for t in picks)
    enclosure, truth = enclose(parse(text), make_interval("-2:2", "x"), 1e-6), true_function(text)
    edges = enclosure.edges
    for k, (lo, hi) in enumerate(pairwise(edges)):
        for x in (mp.mpf(lo), (mp.mpf(lo) + hi) / 2, mp.mpf(hi)):
            s = (x - enclosure.centre[k]) / enclosure.radius[k]
            polynomial = sum(c * s**n for n, c in enumerate(enclosure.coefficients[:, k].tolist()))
            assert abs(polynomial - truth(x=x)) <= enclosure.error[k] + 1e-50, (text, x)
        assert enclosure.error[k] < 1e-6 or hi - lo < 1e-14


@pytest.mark.parametrize("method", ["auto", "riesz"])
def test_a_square_wave_is_proved_in_l2(method):
    result = relucli.build("fourier", expr="sign(sin(2*pi*x))", eps=0.1, method=method)
    x = (np.arange(20_000) + 0.5) / 20_000
    error = relucli.eval(result, x[:, None]).ravel() - np.where(x < 0.5, 1, -1)
    assert np.sqrt(np.mean(error**2)) <= result.report["error_bound"] <= 0.1
    shifted = relucli.verify(result, against="sign(sin(2*pi*x - 0.1))", eps=0.1)
    assert result.report["status"] == "proved" != shifted["status"]


def test_a_spec_calls_the_functions_unless_it_declares_their_names(tmp_path):
    spec = tmp_path / "drag.toml"
    head = '[inputs]\nv = "-1:1"\nstep = "1:2"\n[values]\ngamma = 1.4\n[outputs]\n'
    spec.write_text(head + 'f = "gamma*v^2*sign(v) + math.gamma(step)"\n')
    assert_meets(
        relucli.build("spec", spec, eps=0.01, effort="quick"), "1.4*v*abs(v) + gamma(step)", 0.01
    )
    spec.write_text(head + 'f = "gamma(v + 2)"\n')
    with pytest.raises(relucli.BadInput, match="hides the function"):
        relucli.build("spec", spec)


@pytest.mark.parametrize(
    "text",
    [
        "where(x>=0.1, sqrt(x-0.1-1e-30), 0)",
        "where(0.1 <= x <= 0.1+1e-30, sqrt(-1-x^2), 0)",
        "where(x<1/3, acos(3*x+1e-40), 0)",
    ],
)
def test_nothing_is_clipped_beside_a_jump_that_is_no_float(text):
    with pytest.raises(relucli.BadInput, match="real"):
        relucli.build(text, domain="0:1", eps=0.05)


@pytest.mark.parametrize(
    "text", ["where(abs(x)<0.3, sqrt(0.09-x^2), 0)", "where(abs(x)<pi/2, sqrt(cos(x)), 0)"]
)
def test_a_root_may_start_exactly_at_a_jump(text):
    assert_meets(relucli.build(text, domain="-2:2", eps=0.05), text, 0.05)
