"""The algebra accepts the identities that the compiler uses, and nothing false."""

import random
from itertools import pairwise

import pytest

from relucli.core.claim.hints import Step, T, block_value
from relucli.core.expression.node import call, linear, substitute, var
from relucli.guess.fingerprints import PRIME
from relucli.kernel.blocks import polynomials
from relucli.kernel.blocks.algebra import constant_differences, same_function
from tests.programs import expr, program
from tests.reference import true_function

FOLDS = ["abs(t) @ 1000*x", "abs(t-4) @ v0/pi", "1-abs(2*t-1) @ v1/4"]
TRUE = [
    ("x*y", "(v0-v1)/4", ["t^2 @ x+y", "t^2 @ x-y"]),
    ("x*y", "(v0-v1-v2)/2", ["t^2 @ x+y", "t^2 @ x", "t^2 @ y"]),
    ("x*y", "v2-v3", ["abs(t) @ (x+y)/2", "abs(t) @ (x-y)/2", "t^2 @ v0", "t^2 @ v1"]),
    ("pi*x/sqrt(2)", "sqrt(2)*(x*pi)/2", []),
    ("x/(1+pi)*y", "(v0-v1)/4", ["t^2 @ x/(1+pi)+y", "t^2 @ x/(1+pi)-y"]),
    ("x/y", "(v1-v2)/4", ["1/t @ y", "t^2 @ x+v0", "t^2 @ x-v0"]),
    ("y*sin(x)/x", "(v1-v2)/4", ["sin(t)/t @ x", "t^2 @ y+v0", "t^2 @ y-v0"]),
    ("1/(x*(y+1))", "(v2-v3)/4", ["1/t @ x", "1/(t+1) @ y", "t^2 @ v0+v1", "t^2 @ v0-v1"]),
    ("max(x,y)", "y+v0", ["relu(t) @ x-y"]),
    ("min(x,y)", "(x+y)/2-v0/6", ["abs(t) @ 3*y-3*x"]),
    ("x^y", "v3", ["log(t) @ x", "t^2 @ y+v0", "t^2 @ y-v0", "exp(t) @ (v1-v2)/4"]),
    ("sqrt(x)*y^1.5", "v2", ["log(t) @ x", "log(t) @ y", "exp(t) @ v0/2+1.5*v1"]),
    ("exp(x)/(exp(x)+exp(y))", "v3", ["exp(t)@x", "exp(t)@y", "log(t)@v0+v1", "exp(t)@x-v2"]),
    ("sin(x)*cos(y)", "(v0+v1)/2", ["sin(t) @ x+y", "cos(t) @ x-y-pi/2"]),
    ("cos(1000*x)", "v3", [*FOLDS, "cos(2*pi*t) @ v2"]),
    ("tanh((x+1)*(y-2))", "v2", ["t^2 @ x+y-1", "t^2 @ x-y+3", "tanh(t) @ (v0-v1)/4"]),
    ("tanh((x+1)*(y-2))", "v2", ["t^2 @ x+y", "t^2 @ x-y", "tanh(t-2) @ (v0-v1)/4-2*x+y"]),
    ("triangle(3*x-y-0.25)", "v0", ["triangle(t) @ y-3*x+2.25"]),
    ("triangle(6*x+1.5)", "v1", ["triangle(t) @ 2*x+0.5", "triangle(t) @ 1.5*v0"]),
]
FALSE = [
    ("triangle(x+0.25)", "v0", ["triangle(t) @ 0.25-x"]),
    ("triangle(x)", "v0", ["triangle(t) @ x+0.5"]),
    ("triangle(x/2)", "v1", ["triangle(t) @ x", "triangle(t) @ v0/4"]),
    ("triangle(x+0.25)", "v1", ["triangle(t) @ x", "triangle(t) @ v0/2+0.25"]),
    ("x*y", "(v0-v1)/4+1e-300", ["t^2 @ x+y", "t^2 @ x-y"]),
    ("x", "v0", ["abs(t) @ x"]),
    ("x", "v0", ["sqrt(t^2) @ x"]),
    ("x^3", "v1", ["abs(t) @ x", "t^3 @ v0"]),
    ("sin(x)", "v1", ["abs(t) @ x", "sin(t) @ v0"]),
    ("cos(x+1)", "v1", ["abs(t) @ x", "cos(t+1) @ v0"]),
    ("cos(x+y)", "v1", ["abs(t) @ x", "cos(t) @ v0+y"]),
    ("cos(1000*x)", "v3", [*FOLDS, "cos(pi*t) @ v2"]),
    ("cos(x)", "v0", ["cos(t+pi) @ x"]),
    ("cos(x)", "v0", ["cos(t+6.283185307179586) @ x"]),
    ("max(x,y)", "x+v0", ["relu(t) @ x-y"]),
    (f"x*{PRIME + 1}", "x", []),
    (f"tanh(x*{PRIME + 1})", "v0", ["tanh(t) @ x"]),
    # These are equal where the target is defined, but nothing shows that it is.
    ("sqrt(x)^2", "x", []),
    ("exp(log(x))", "x", []),
    ("x*y/y", "x", []),
    ("tan(x)*(y+1)-tan(x)*y-tan(x)", "0", []),
    ("x*exp(log(-2*y))", "-2*x*y", []),
    ("x^y*x^(1-y)", "x", []),
    ("exp(log(x))", "v0", ["sqrt(t)^2 @ x"]),
]


def holds(target, output, lines, checked=()):
    return constant_differences(program(*lines), [expr(output)], [expr(target)], checked) == [0]


@pytest.mark.parametrize("case", TRUE, ids=lambda case: case[0])
def test_identities(case):
    assert holds(*case)


@pytest.mark.parametrize("case", FALSE, ids=lambda case: case[0])
def test_what_is_false_or_undefined_is_refused(case):
    assert not holds(*case)


def test_a_limit_at_an_argument_that_is_always_zero_proves_nothing():
    # For x < 0 the second value is 1, by its limit. Formally the product with x - |x| is 0.
    lines = ["relu(t)@x", "(t+t^2)/t@v0", "abs(t)@x", "t^2@v1+x-v2", "t^2@v1-x+v2"]
    assert not holds("0", "v3-v4", lines, checked=[1])
    assert holds(*TRUE[5], checked=[0])


@pytest.mark.parametrize(
    ("inner", "depth", "outer"),
    [
        ("t*(t/3)", 60, T),
        ("abs(t)*t^(1/3)*x", 40, 1 / T),
        ("sqrt(t)", 600, T ** (2**600)),
        ("triangle(t/3)", 1100, call("triangle", 3**1100 * T)),
    ],
)
def test_deep_nests_take_neither_exponential_work_nor_recursion(inner, depth, outer):
    nest = var("x")
    for function in [expr(inner)] * depth + [outer]:
        [nest] = substitute([function], {T: nest})
    assert not same_function([], [var("x")], [nest])


def test_constant_differences():
    steps, outputs = program("(t+1)^2 @ x"), [expr("v0-2*x")]
    assert constant_differences(steps, outputs, [expr("x^2")]) == [1]
    assert constant_differences(steps, outputs, [expr("x^2+pi")]) is None


def random_formula(rng, depth):
    """Few ingredients, so that many formulas are equal or nearly so."""
    if not depth:
        return rng.choice(["x", "x", "y", "(-x)", "1", "2", "pi", "(pi/2)"])
    shapes = "abs(A) cos(A) sin(A) exp(A) relu(A) (A)^2 (A+B) (A-B) (A*B) max(A,B) sqrt((A)^2)"
    shape = rng.choice(shapes.split())
    return shape.replace("A", random_formula(rng, depth - 1)).replace(
        "B", random_formula(rng, rng.randrange(depth))
    )


def test_formulas_that_count_as_equal_are_equal():
    rng, equal = random.Random(0), 0
    texts = sorted({random_formula(rng, rng.randint(1, 3)) for _ in range(600)})
    by_value = {}
    for text in texts:  # a wrong sign or branch would still agree at one point
        size = abs(true_function(text)(x=0.3, y=0.8))
        by_value.setdefault(round(float(size), 9), []).append(text)
    for group in by_value.values():
        for a, b in pairwise(group):
            if holds(a, b, []):
                equal += expr(a) != expr(b)
                for x, y in [(0.3, 0.8), (-1.1, 0.4), (1.4, -0.9), (-0.2, -1.3)]:
                    assert abs(true_function(f"{a}-({b})")(x=x, y=y)) < 1e-12, (a, b)
    assert equal > 30


def test_deep_gated_layers_need_little_multiplying_out(monkeypatch):
    monkeypatch.setattr(polynomials, "MOST_PRODUCTS", 2000)
    rng, steps = random.Random(1), []
    targets = values = [var("x"), var("y")]
    for _ in range(12):
        rows = [[rng.uniform(-1, 1) for _ in values] for _ in range(4)]
        sums = [linear(zip(row, targets, strict=True), 0.5) for row in rows]
        targets = [z * (1 + call("erf", z / expr("sqrt(2)"))) / 2 for z in sums]
        gelu = expr("(t+0.5)*(1+erf((t+0.5)/sqrt(2)))/2")
        steps += [Step(gelu, linear(zip(row, values, strict=True))) for row in rows]
        values = [block_value(len(steps) - 4 + k) for k in range(4)]
    assert same_function(steps, values, targets)
    assert not same_function(steps, values[::-1], targets)


@pytest.mark.parametrize("lean", [False, True])
def test_iterated_products_need_little_multiplying_out(monkeypatch, lean):
    monkeypatch.setattr(polynomials, "MOST_PRODUCTS", 20000)
    steps = []

    def times(a, b, p, q):
        rule = [(1, 1, 2), (1, 0, -2), (0, 1, -2)] if lean else [(1, 1, 1), (1, -1, -1)]
        steps.extend(Step(T**2, i * a + j * b, i * p + j * q if lean else None) for i, j, _ in rule)
        first = len(steps) - len(rule)
        return linear((share / 4, block_value(first + k)) for k, (*_, share) in enumerate(rule))

    a, b = p, q = var("x"), var("y")
    for _ in range(30):
        a, b = times(a, b + 1, p, q + 1), times(a - b, b, p - q, q)
        p, q = p * (q + 1), (p - q) * q
    assert same_function(steps, [a, b], [p, q])
