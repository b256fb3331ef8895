"""Each rewrite keeps the value, by mpmath, and the kernel confirms it. Spelling does not matter."""

import random

import pytest

import relucli
from benchmarks.formulas import formula, sampled_values
from relucli.api.build import read_request
from relucli.compiler.blocks.method import BlocksMethod
from relucli.compiler.rewriting import search, table
from relucli.compiler.rewriting.terms import Algebra, TooLarge
from relucli.core.claim.parse import make_domain
from relucli.core.expression.node import walk
from relucli.core.expression.parse import parse
from relucli.core.expression.text import to_text
from relucli.kernel.blocks.algebra import constant_differences
from tests.networks import onnx_run
from tests.reference import largest_error, true_function

POSITIVE = "abpq"  # other inputs have both signs
EXAMPLES = [
    (table.collect_powers, "p*x*(a/p)^2", "a^2*x/p"),
    (table.collect_powers, "exp(x)/exp(2*y)", "exp(x-2*y)"),
    (table.collect_powers, "sqrt(4*x^2*p^4)", "2*(p^2*sqrt(x^2))"),
    (table.cancel_factors, "(x^2-y^2)/(x-y)", "x+y"),
    (table.cancel_factors, "(y/(x+2)+1)*(x+2)", "x+y+2"),
    (table.multiply_out, "(x+y*p)/p", "x/p+y"),
    (table.take_out_a_factor, "a*x+a*y+b", "a*(x+y)+b"),
    (table.divide_through, "a*b/(a+b)", "1/(1/a+1/b)"),
    (table.divide_with_remainder, "(x*(a+b)+y)/(a+b)", "x+y/(a+b)"),
    (table.shift_exponentials, "exp(x)/(exp(x)+exp(y))", "exp(-softplus(y-x))"),
    (table.shift_exponentials, "log(exp(x)+3*exp(y))", "x+softplus(y-x+log(3))"),
    (table.split_logarithm, "log(a^2*exp(x)/b)", "2*log(a)+x-log(b)"),
    (table.join_logarithms, "x+2*log(a)-2*log(b)", "x+2*log(a/b)"),
    (table.name_a_quantity, "sin(x*y)/x", "sin(x*y)/(x*y)*y"),
    (table.name_a_quantity, "(a-b)/log(a/b)", "(a/b-1)/log(a/b)*b"),
    (table.complete_squares, "x^2-2*x*y+y^2+1", "(x-y)^2+1"),
    (table.add_angles, "a*sin(x)*cos(y)+a*cos(x)*sin(y)", "a*sin(x+y)"),
    (table.add_angles, "cos(x)*cos(y)-sin(x)*sin(y)", "cos(x+y)"),
]


def test_every_rewrite_has_an_example():
    assert {each.replacements for each in table.REWRITES} == {row[0] for row in EXAMPLES}


@pytest.mark.parametrize(("replacements", "text", "expected"), EXAMPLES)
def test_a_rewrite_gives_its_example_and_the_kernel_confirms_it(replacements, text, expected):
    target = parse(text)
    [pattern] = [each.pattern for each in table.REWRITES if each.replacements is replacements]
    found = list(replacements(Algebra(POSITIVE), target))
    assert pattern(target) and parse(expected) in found, list(map(to_text, found))
    ends = {name: (0.5, 2) if name in POSITIVE else (-1, 1) for name in target.variables}
    domain = make_domain(ends, list(ends))
    for each in found:
        assert constant_differences([], [each], [target], (), domain, True) == [0]


@pytest.mark.parametrize("seed", range(30))
def test_every_replacement_in_a_random_formula_keeps_its_value(seed):
    case = formula(seed)
    algebra = Algebra(name for name, (lo, _) in case.domain.items() if lo >= 0)
    inside = {
        name: (lo + (hi - lo) / 9, hi - (hi - lo) / 7) for name, (lo, hi) in case.domain.items()
    }
    for node in walk([parse(case.text)]):
        [(point, value), *_] = sampled_values(to_text(node), inside, 3, random.Random(seed), 40)
        for pattern, replacements, _ in table.REWRITES:
            try:
                found = list(replacements(algebra, node)) if pattern(node) else []
            except TooLarge:
                continue
            for text in map(to_text, found):
                assert abs(true_function(text)(**point) - value) <= 1e-25 * (1 + abs(value)), text


def best_plan(texts, domain, eps):
    return BlocksMethod(read_request(texts.split(";"), domain, {"eps": eps})).plans[0]


def estimate(*args):
    plan = best_plan(*args)
    return plan.estimate(plan.allowed)


@pytest.mark.parametrize(
    ("awkward", "plain", "domain", "eps"),
    [
        ("exp(a)/(exp(a)+exp(b))", "sigmoid(a-b)", "-30:30", 1e-3),
        ("log(exp(x)+exp(y))", "x+softplus(y-x)", "-30:30", 1e-3),
        ("w*m*(a/w)^2", "m*a^2/w", {"m": (-1, 1), "w": (1e-5, 1), "a": (1e-5, 1)}, 100),
        ("sqrt(x^2-2*x*y+y^2+z^2+1)", "sqrt((x-y)^2+z^2+1)", "-3:3", 1e-2),
        ("(x*(1+y^2)+sin(z))/(1+y^2)", "x+sin(z)/(1+y^2)", "-3:3", 1e-2),
    ],
)
def test_an_awkward_spelling_costs_no_more(awkward, plain, domain, eps):
    assert estimate(awkward, domain, eps) <= 1.05 * estimate(plain, domain, eps)


def test_softmax_shares_its_blocks_and_no_exponential_passes_1():
    total = "+".join(f"exp({z})" for z in "abcd")
    plan = best_plan(";".join(f"exp({z})/({total})" for z in "abcd"), "-30:30", 1e-2)
    assert len(plan.program.steps) == 7
    assert all(high <= 1 for _, high in plan.proved.ranges[-4:])


@pytest.mark.parametrize(
    ("text", "domain", "eps"),
    [
        ("exp(a)/(exp(a)+exp(b)+exp(c))", "-30:30", 0.1),
        ("sqrt(a^2+b^2-2*a*b*cos(t))", {"a": (1, 2), "b": (1, 2), "t": (0.01, 3)}, 0.5),
        ("(a-(a+b+c)/3)/sqrt((a^2+b^2+c^2)/3-((a+b+c)/3)^2+1e-5)", "-1:1", 1),
        ("(a-b)/log(a/b)", "10:200", 20),
        ("sin(x*y)/x", "-1:1", 0.1),
        ("p*log(p/q)", {"p": (0, 1), "q": (0.1, 1)}, 0.2),
    ],
)
def test_targets_that_need_a_rewrite_are_proved(text, domain, eps):
    built = relucli.build(text, domain=domain, eps=eps, effort="quick", dtype="float64")
    box = built.model.claim.domain
    assert built.model.claim.targets == [parse(text)]
    rows = box.sample(30)
    assert largest_error(text, box.names, rows, onnx_run(built.data, rows)[:, 0]) <= eps


def test_a_kink_that_the_domain_decides_takes_no_neurons():
    assert relucli.build("min(max(x,0.6),0.6)*y", domain="0:1").report["neurons"] == 0


def test_a_wrong_rewrite_is_passed_over(monkeypatch):
    wrong = table.Rewrite(lambda node: node.op == "mul", lambda _, node: iter([parse("x+y")]))
    monkeypatch.setattr(search, "REWRITES", [wrong])
    assert not best_plan("x*y", "-1:1", 0.1).program.is_rewritten


@pytest.mark.parametrize("text", ["sqrt(x-y)^2", "x*relu(y)/relu(y)", "exp(log(x*y))"])
def test_no_rewrite_gives_a_value_to_a_target_that_has_none(text):
    with pytest.raises(relucli.BadInput, match=r"real value|pole"):
        relucli.build(text, domain="-1:1")


def test_the_advice_for_a_radicand_that_touches_zero_works():
    options = {"domain": "0:1", "eps": 0.3, "effort": "quick"}
    with pytest.raises(relucli.BadInput, match=r"write the radicand as max\(\.\.\., 0\)"):
        relucli.build("sqrt(x*y-sin(x)*sin(y))", **options)
    guarded = "sqrt(max(x*y-sin(x)*sin(y),0))"
    assert relucli.build(guarded, **options).report["status"] == "proved"
