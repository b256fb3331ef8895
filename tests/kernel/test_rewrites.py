"""Programs that compute a target by another formula: what is accepted, and what must not be."""

import random

import numpy as np
import pytest

import relucli
from relucli.core.claim.domain import Domain
from relucli.core.claim.parse import make_domain
from relucli.core.expression.interval import Interval
from relucli.errors import BadInput
from relucli.kernel import bound_steps, prove
from relucli.kernel.blocks.algebra import constant_differences
from tests.networks import onnx_run
from tests.programs import assembled, expr, program
from tests.reference import largest_error, true_function


def times(a, b):
    """Two steps. A quarter of the first less the second is a·b."""
    return [f"t^2 @ {a}+({b})", f"t^2 @ {a}-({b})"]


def y_times_function_of_ratio(function):
    return ["1/t @ y", *times("x", "v0"), f"{function} @ (v1-v2)/4", *times("y", "v3")]


def box(lo, hi, names="xy"):
    return dict.fromkeys(names, (lo, hi))


SINC = [*times("x", "y"), "sin(t)/t @ (v0-v1)/4", *times("y", "v2")]
SIGNED_BASE = {**box(2, 3, "yz"), "x": (-1, 1)}
FROM_ZERO = {"x": (0, 1), "y": (1, 2)}
POWERS = ["t^2 @ x", "1/t @ y", *times("v0", "v1"), *times("z", "(v2-v3)/4")]
LOG_SUM = ["softplus(t) @ y-x", "softplus(t) @ z-x-v0"]
PROGRAMS = [
    ("y*z*(x/y)^2", {**box(0.5, 1), "z": (-1, 1)}, "(v4-v5)/4", POWERS),
    ("exp(x)/(exp(x)+exp(y))", box(-30, 30), "v0", ["sigmoid(t) @ x-y"]),
    ("exp(x)/(exp(x)+exp(y))", box(-900, 900), "1-v0", ["sigmoid(t) @ y-x"]),
    ("log(exp(x)+exp(y))", box(-30, 30), "x+v0", ["softplus(t) @ y-x"]),
    ("log(exp(x)+exp(y)+exp(z))", box(-30, 30, "xyz"), "x+v0+v1", LOG_SUM),
    ("exp(x)/(exp(x)+exp(y)+exp(z))", box(-3, 3, "xyz"), "v2", [*LOG_SUM, "exp(t) @ -v0-v1"]),
    ("min(max(x,0.6),0.6)*y", box(0, 1), "0.6*y", []),
    ("max(x,0.1)+abs(y-x-1)", box("0.1", "1.1"), "2*x-y+1", []),
    ("x*y/y", box(-1, 1), "x", []),
    ("sin(x*y)/x", box(-1, 1), "(v3-v4)/4", SINC),
    ("(x-y)/log(x/y)", box(10, 30), "(v4-v5)/4", y_times_function_of_ratio("(t-1)/log(t)")),
    ("x*log(x/y)", FROM_ZERO, "(v4-v5)/4", y_times_function_of_ratio("t*log(t)")),
    ("x*log(x/y)", FROM_ZERO, "v0-(v2-v3)/4", ["t*log(t) @ x", "log(t) @ y", *times("x", "v1")]),
]  # fmt: skip


@pytest.mark.parametrize(("target", "domain", "output", "lines"), PROGRAMS)
def test_a_rewritten_program_is_proved_against_the_target_as_written(target, domain, output, lines):
    network, claim = assembled(program(*lines), [output], [target], domain, 1000, cells=24)
    verdict, rows = prove(network, claim), claim.domain.sample(30)
    assert verdict.proved, verdict.reason
    assert largest_error(target, domain, rows, network(rows)[:, 0]) <= verdict.error_bound
    found = bound_steps(tuple(program(*lines)), claim.domain)
    for wrong in (f"{target}+1e-30*x", f"1.000001*({target})", f"{target}+relu(x+y-1.5)"):
        assert found.differences([expr(output)], [expr(wrong)]) is None


def is_accepted(target, spelling, domain):
    domain = make_domain(domain, "xyz")
    return constant_differences([], [expr(spelling)], [expr(target)], (), domain, True) == [0]


@pytest.mark.parametrize(
    ("target", "spelling", "domain"),
    [
        ("(x^2-y^2)/(x-y)", "x+y", "-1:1"),
        ("1/x+1/y", "(x+y)/(x*y)", "-1:1"),
        ("x*y/(x+y)", "1/(1/x+1/y)", "1:2"),
        ("erf(x/(x+y))", "erf(1-y/(y+x))", "1:2"),
        ("erf(3*(x^2-1)/(x^2+2*x+1)+2)", "erf(5-6/(x+1))", "1:2"),
        ("z*atan(exp(x)/(exp(x)+exp(y)))", "z*atan(sigmoid(x-y))", "-30:30"),
        ("(exp(x)-exp(y))/(exp(x)+exp(y))", "tanh((x-y)/2)", "-30:30"),
        ("log(exp(2*x)+3*exp(y))", "2*x+softplus(y-2*x+log(3))", "-30:30"),
        ("log(exp(x)+exp(y))", "max(x,y)+log(exp(x-max(x,y))+exp(y-max(x,y)))", "-30:30"),
        ("log(exp(x)/(exp(x)+exp(y)))", "-softplus(y-x)", "-30:30"),
        ("y*(x/y)^1.5", "x^1.5/sqrt(y)", {**box(1, 2, "yz"), "x": (0, 1)}),
        ("sqrt(4*x^2*y)", "2*x*sqrt(y)", "0:1"),
        ("(x*y)^z", "x^z*y^z", "1:2"),
        ("x*hypot(x,y)/hypot(x,y)", "x", "-1:1"),
        ("x*max(x,y)/max(x,y)", "x", "-1:1"),
        ("exp(x*y)*exp(-x/z)", "exp(x*(y-1/z))", "1:2"),
        ("erf(relu(x*y))", "erf(x*y)", "0:1"),
    ],
)
def test_equal_spellings_are_accepted(target, spelling, domain):
    assert is_accepted(target, spelling, domain)


@pytest.mark.parametrize(
    ("target", "spelling", "domain"),
    [
        # They differ.
        ("exp(x)/(exp(x)+exp(y))", "sigmoid(y-x)", "-1:1"),
        ("log(exp(x)+exp(y))", "y+softplus(y-x)", "-1:1"),
        ("min(max(x,0.6),0.6+1e-40)*y", "0.6*y", "0:1"),
        ("max(x,0.1+1e-40)", "x", "0.1:1"),
        ("abs(x-y)", "x-y", "0:1"),
        ("exp(x*y)*exp(x/z)", "exp(x*(y-1/z))", "1:2"),
        ("sqrt(x^2*y^2)", "x*y", "-1:1"),
        ("sqrt(x^2)", "x", "-1e-40:1"),
        ("erf(x/(x+y))", "erf(y/(x+y))", "1:2"),
        ("log(exp(sin(9*x)))", "sin(9*x)+2*pi", "0:1"),
        # They agree wherever the target has a value, but on part of the domain it has none.
        ("x*relu(y)/relu(y)", "x", "-1:1"),
        ("x*(abs(y)+y)^-1*(abs(y)+y)", "x", "-1:1"),
        ("x*(sqrt(y^2)+y)/(sqrt(y^2)+y)", "x", "-1:1"),
        ("x*(atan(y)+atan(1/y)-pi/2)/(atan(y)+atan(1/y)-pi/2)", "x", "-1:1"),
        ("x*(cosh(y)^2-sinh(y)^2-1)/(cosh(y)^2-sinh(y)^2-1)", "x", "-1:1"),
        ("x*(erf(y)+erf(-y))/(erf(y)+erf(-y))", "x", "-1:1"),
        ("exp(log(x))", "x", "-1e-40:1"),
        ("sqrt(x-y)^2", "x-y", "0:1"),
        ("min(1,2+sqrt(x))", "1", "-1:1"),
        ("exp(log(relu(x)))", "relu(x)", "-1:1"),
        # relu(x)^(b − 1) is no licence to divide by relu(x), which would make relu(−x) vanish.
        ("relu(-x)+relu(x)^(pi-1)*(y+1)*relu(x)", "relu(x)^(pi-1)*(y*relu(x)+relu(x))", "-1:1"),
        ("relu(-x)+relu(x)^(y-1)*(x+abs(x)+1)", "2*relu(x)^y+relu(x)^(y-1)", SIGNED_BASE),
        ("relu(-x)+relu(x)^(y-1)*x/2+relu(x)^(y-1)*abs(x)/2", "relu(x)^y", SIGNED_BASE),
    ],
)  # fmt: skip
def test_a_wrong_rewrite_is_not(target, spelling, domain):
    assert not is_accepted(target, spelling, domain)


def test_a_limit_of_one_quantity_needs_that_quantity_to_vary():
    lines = ["relu(t) @ y", *times("x", "v0"), "sin(t)/t @ (v1-v2)/4"]
    with pytest.raises(BadInput, match="no real value"):
        bound_steps(tuple(program(*lines)), make_domain("-1:1", "xy"))


def test_a_kink_decided_for_an_input_named_t_is_not_decided_in_a_step():
    found = bound_steps(
        tuple(program("abs(t) @ y")), make_domain({"t": (0, 1), "y": (-1, 1)}, "ty")
    )
    assert found.differences([expr("t+v0")], [expr("abs(t)+abs(y)")]) == [0]
    assert found.differences([expr("t+v0")], [expr("abs(t)+y")]) is None


def test_a_fixed_input_is_its_value():
    found = bound_steps((), Domain(("x", "y"), (Interval.between(2, 2), Interval.between(0, 1))))
    assert found.differences([expr("2*y")], [expr("x*y")]) == [0]
    assert found.differences([expr("x")], [expr("x*y")]) is None


@pytest.mark.parametrize(
    ("text", "domain"),
    [
        ("(y/(x+2)+1)*(x+2)", box(-1, 1)),
        ("q*E/(m*(a^2-b^2))", {**box(1, 2, "qEmb"), "a": (3, 5)}),
    ],
)
def test_the_compilers_own_programs_are_accepted(text, domain):
    built = relucli.build(text, domain=domain, eps=0.05, effort="quick")
    claim = built.model.claim
    assert claim.hints and relucli.verify(built.data)["status"] == "proved"
    rows = claim.domain.sample(30)
    assert largest_error(text, claim.domain.names, rows, onnx_run(built.data, rows)[:, 0]) <= 0.05


SHAPES = """abs(A) relu(A) exp(A) log(A) sqrt(A) (A)^2 (1/A) sigmoid(A) softplus(A) tanh(A) cos(A)
    (A+B) (A-B) (A*B) (A/B) (A*B/B) max(A,B) log(exp(A)+exp(B)) (abs(A))^(B)""".split()  # noqa: SIM905


def random_formula(rng, depth):
    if not depth:
        return rng.choice(["x", "x", "y", "(-x)", "(-y)", "1", "2"])
    a, b = random_formula(rng, depth - 1), random_formula(rng, rng.randrange(depth))
    return rng.choice(SHAPES).replace("A", a).replace("B", b)


def value_at(text, x, y):
    try:
        value = true_function(text)(x=x, y=y)
        return float(value) if np.isfinite(float(value)) else None
    except (ZeroDivisionError, TypeError, OverflowError):  # TypeError: it is complex
        return None


def test_whatever_is_accepted_has_a_value_and_is_equal():
    """Pairs that agree at one point: a wrong sign, branch or divisor shows at the others."""
    rng, by_value, accepted = random.Random(0), {}, 0
    for text in sorted({random_formula(rng, rng.randint(1, 2)) for _ in range(500)}):
        if (value := value_at(text, 0.3, 0.8)) is not None:
            by_value.setdefault(round(value, 9), []).append(text)
    domain = {"x": (0, 2), "y": (-1, 1), "z": (0, 1)}
    for group in by_value.values():
        spelling = min(group, key=len)
        for target in group:
            if target != spelling and is_accepted(target, spelling, domain):
                accepted += 1
                for x, y in [(0.3, -0.8), (1.7, 0.4), (1.1, -0.9), (0.2, 0.1)]:
                    if (value := value_at(spelling, x, y)) is not None:
                        assert value_at(target, x, y) == pytest.approx(value), (target, spelling)
    assert accepted > 60
