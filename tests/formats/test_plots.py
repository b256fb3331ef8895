"""What a picture says. Its looks are judged by eye."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from matplotlib.mathtext import MathTextParser

import relucli
from relucli.core.claim.claim import Output
from relucli.core.expression.functions import FUNCTIONS
from relucli.core.expression.node import call, var
from relucli.core.expression.parse import parse
from relucli.formats.onnx.write import serialize
from relucli.formats.plots.colouring import by_part
from relucli.formats.plots.parts import _labels
from relucli.formats.plots.typeset import equation
from tests.formats.test_file_verbs import NASTY, texts_in


def texts_of(model, **options):
    return texts_in(relucli.plot(model, format="svg", **options))


def test_a_small_network_has_its_title_weights_and_parts():
    teeth = relucli.build("sawtooth", n=2, eps=1e-4)
    texts = texts_of(teeth)
    (title,) = [text for text in texts if "Upsilon" in text]
    assert all(each in title for each in ("H^{2}", r"\Upsilon^{2,2}", r"\varepsilon = 10^{-4}"))
    counts = {text: texts.count(text) for text in ("−1/2", "−4", "hat", "hat (4)")}
    assert counts == {"−1/2": 2, "−4": 3, "hat": 2, "hat (4)": 1}
    texts = texts_of(teeth, colour="stability")
    assert f"unstable ({teeth.report['unstable']})" in texts and "hat (4)" not in texts
    with pytest.raises(relucli.BadInput, match="part, stability"):
        relucli.plot(teeth, colour="red")


def test_a_deep_network_has_its_parts_named():
    result = relucli.build("cos", a=100, eps=1e-3, method="textbook")
    assert {"5 × hat", "squarer", "product: 2 × squarer", "hat (10)"} <= set(texts_of(result))
    colouring = by_part(result.derivation)
    labels = [colouring.looks[group].label for group in np.concatenate(colouring.groups)]
    assert labels[:14] == ["fold"] * 2 + ["hat"] * 10 + ["squarer"] * 2


def test_a_narrow_bar_over_like_parts_counts_them():
    root = relucli.build("x*y", steps=2).derivation
    pair = next(node for node in root.walk() if [p.rule for p in node.parts] == ["squarer"] * 2)
    labels = _labels([replace(pair, detail="convex and concave arcs")])
    assert labels[1] == "2 × squarer" and labels[-1] == "2×"


def test_a_bound_on_the_mean_is_no_band_and_says_nothing_of_a_smaller_domain():
    result = relucli.build("exp(x)", eps=1e-2, norm="l2", method="shallow")
    texts = " ".join(texts_of(result))
    assert "in $L^2$" in texts and "$, proved" in texts and "band" not in texts
    assert "proved" not in " ".join(texts_of(result, domain="0:1"))
    false = serialize(replace(result.model, claim=result.model.claim.with_eps(1e-3)))
    assert "RMS tolerance $10^{-3}$, NOT proved" in texts_of(false)


@pytest.mark.parametrize(
    ("formula", "typeset"),
    [
        ("(x + 1)^2/3", "(x + 1)^{2}/3"),
        ("x/(t*sin(x))", r"x/(t\,\mathrm{sin}(x))"),
        ("2*3^x", r"2\cdot 3^{x}"),
        ("2^(-x)", "2^{{-}x}"),
        ("(x/t)^2", "(x/t)^{2}"),
        ("sqrt(theta) - 1e-9*x2", r"\sqrt{\theta} - 10^{-9}\,x_{2}"),
        ("1e-9^x", "(10^{-9})^{x}"),
    ],
)
def test_a_typeset_formula_keeps_its_brackets(formula, typeset):
    assert equation(Output("y", parse(formula), Fraction(1))) == f"$y = {typeset}$"


def test_every_function_and_any_name_can_be_drawn():
    targets = [call(name, *[var("x"), var("t")][: each.arity]) for name, each in FUNCTIONS.items()]
    outputs = [Output("y", target, Fraction(1)) for target in targets]
    outputs += [Output(NASTY, target, Fraction(1)) for target in (var("x"), var("a_b__"))]
    for output in outputs:
        MathTextParser("path").parse(equation(output))
    assert "$" not in equation(outputs[-1]).replace(r"\$", "")
