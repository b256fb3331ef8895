"""Programs compute their targets, by an evaluation that does not use the checker's algebra."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest

from relucli.compiler.blocks.budget import Alternatives, ErrorGraph, cheapest
from relucli.compiler.blocks.decompose import Style, decompose
from relucli.compiler.blocks.squares import diagonalise
from relucli.core.claim.parse import make_domain
from relucli.core.expression.node import var
from relucli.core.expression.parse import parse
from relucli.guess.floats import evaluate
from relucli.kernel.blocks.algebra import same_function
from tests.reference import random_expression, true_function

STYLES = [
    Style(),
    Style(fewest_squares=False, fold_above=0.2, radix=2),
    Style(wave_sums=True, logarithms=True, fold_above=3, radix=5),
]


def program_for(text, domain=None, style=STYLES[0]):
    targets = [parse(each) for each in text.split(";")]
    box = make_domain(domain, set().union(*(each.variables for each in targets)))
    return decompose(targets, box, style), targets, box


def check(text, domain, style):
    program, targets, box = program_for(text, domain, style)
    rows = box.sample(4)
    columns = box.columns(rows)
    for k, step in enumerate(program.steps):
        [argument] = evaluate([step.argument], columns)
        [columns[f"#{k}"]] = evaluate([step.function], {"t": argument})
    for each, found in zip(text.split(";"), evaluate(program.outputs, columns), strict=True):
        truth = [float(true_function(each.strip())(**box.columns(row))) for row in rows]
        assert found == pytest.approx(truth, rel=1e-7, abs=1e-7)
    assert same_function(program.steps, program.outputs, targets)


@pytest.mark.parametrize(
    ("text", "domain", "style", "blocks"),
    [
        ("3; 2*x+pi*y", None, Style(), 0),
        ("sin(x+y) + (2*x+2*y+1)^2 + exp(cos(x+y))*(x+y)", None, Style(), 1),
        ("sin(x)+y; 3*sin(x)-y; y-2", None, Style(), 1),
        ("sin(x)+x^2; sin(x)-x^2; 2*sin(x)+5*x^2", None, Style(), 2),
        ("x*y + x*z", None, Style(), 2),
        ("x*y + y*z + z*x", None, Style(), 3),
        ("x^2 + x*y + y^2", "0:3", Style(), 2),
        ("x*y + sin(x) + cos(y)", None, Style(), 3),
        ("x*y + exp(x*y); 2*x*y", None, Style(), 3),
        ("y*sin(x)/x", None, Style(), 3),
        ("max(x, y, z)", None, Style(), 2),
        ("t*x + sin(t)", None, Style(), 3),
        ("(x+pi)*(y-e) + sqrt(2)*x*y", None, Style(fewest_squares=False), 4),
        ("x^y", "1:2", Style(), 4),
        ("sin(x)*cos(2*y+1)", None, Style(wave_sums=True), 2),
        ("x^2*y^3/z", "-2:-1", Style(logarithms=True), 4),
        ("exp(x)/(exp(x)+exp(y)); 2*exp(y)/(exp(x)+exp(y))", None, Style(logarithms=True), 5),
        ("exp(sin(1000*x+1))", None, Style(fold_above=4, radix=2), 11),
    ],
)
def test_ridges_stay_whole_and_repeats_are_shared(text, domain, style, blocks):
    assert len(program_for(text, domain, style)[0].steps) == blocks
    check(text, domain, style)


@pytest.mark.parametrize("seed", range(24))
def test_random_expressions_keep_their_values(seed):
    text = random_expression(seed, ("x", "y", "z", "w")[: 2 + seed % 3])
    check(text, "-2:2" if seed % 2 else "0.5:2", STYLES[seed // 3 % 3])


@pytest.mark.parametrize("rank", [1, 2, 4])
def test_a_quadratic_form_takes_as_many_squares_as_its_rank(rank):
    rows = np.random.default_rng(rank).integers(-3, 4, (rank, 5))
    matrix = rows.T @ np.diag([1, -1, 2, -3][:rank]) @ rows
    names = [var(f"x{i}") for i in range(5)]
    given = {a: {b: Fraction(int(c)) for b, c in zip(names, row)} for a, row in zip(names, matrix)}  # noqa: B905
    squares = [(w, np.array([row.get(n, 0) for n in names])) for w, row in diagonalise(given)]
    assert len(squares) == rank
    assert np.all(sum(weight * np.outer(row, row) for weight, row in squares) == matrix)


@pytest.mark.parametrize("seed", range(10))
def test_the_knapsack_is_within_budget_and_near_the_best(seed):
    luck = np.random.default_rng(seed)
    wiring = ErrorGraph.of([{}, {}, {0: 1, 1: -0.5}, {0: 2}], [{2: 1, 3: 0.3}, {1: 4}])
    block = np.repeat(np.arange(4), 5)
    size = np.cumsum(luck.integers(1, 4, (4, 5)), axis=1).ravel().astype(float)
    error = np.cumprod(luck.uniform(0.2, 0.7, (4, 5)), axis=1).ravel()
    menus, finest = Alternatives(block, size, error, np.full(20, 1.5)), np.arange(4, 20, 5)
    allowed = 6 * wiring.errors(error[finest], menus.gain[finest])[1]

    def fits(choice):
        a, b, c, d = error[choice]
        return c + 1.5 * (a + b / 2) + 0.3 * (d + 3 * a) <= allowed[0] and 4 * b <= allowed[1]

    choices = (list(choice) for choice in product(*np.arange(20).reshape(4, 5)))
    found = cheapest(wiring, menus, finest, allowed)
    assert fits(found)
    assert size[found].sum() <= min(size[each].sum() for each in choices if fits(each)) + 1
