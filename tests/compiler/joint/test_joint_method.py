"""Targets of many inputs, built as fitted parts and blocks, against mpmath and onnxruntime."""

from functools import cache

import numpy as np
import pytest

import relucli
from relucli.compiler.joint import method
from relucli.compiler.joint.split import splits
from relucli.compiler.joint.terms import directions_of, in_directions, terms_in
from relucli.core.claim.parse import make_claim, make_domain
from relucli.core.expression.parse import parse
from relucli.formats.onnx.write import serialize
from relucli.guess.floats import evaluate
from tests.networks import onnx_run
from tests.reference import true_function

# Two parts, of which one reads a difference and serves two outputs, and a rest.
TEXTS = (
    "z + (u*cos(a-b) + sin(a-b))/(2+u^2) + p*exp(q)/(2+p*q)",
    "w + u*sin(a-b)/(2+u^2) + abs(z)/4",
)
EPS = 0.06


@cache
def built(**options):
    return relucli.build(*TEXTS, domain="-1:1", eps=EPS, **options)


def errors_of(result):
    domain = result.model.claim.domain
    rows = np.r_[domain.sample(150), np.sign(domain.sample(50, seed=1))].astype("float32")
    points = [dict(zip(domain.names, row, strict=True)) for row in rows.tolist()]
    truth = np.array([[f(**point) for point in points] for f in map(true_function, TEXTS)], float)
    return onnx_run(serialize(result.model), rows) - truth.T


def test_fitted_parts_beat_the_blocks_and_are_proved_again():
    report = built().report
    assert (report["status"], report["method"]) == ("proved", "joint")
    assert report["neurons"] <= 0.7 * built(effort="quick").report["neurons"]
    assert np.abs(errors_of(built())).max() <= report["error_bound"] <= EPS
    assert relucli.verify(serialize(built().model))["status"] == "proved"
    assert "fitted in a - b, u" in str(relucli.explain(built()))


def test_the_driver_adds_a_side_and_a_clamp():
    result = built(side="below", clamp=True)
    errors = errors_of(result)
    assert result.report["method"] == "joint" and errors.min() >= -EPS and errors.max() <= 0


def test_nothing_is_fitted_where_no_win_is_forecast(monkeypatch):
    monkeypatch.setattr(method, "fit_whole", lambda *_: pytest.fail("a hopeless fit was run"))
    for text, eps in ("a*b + c*d + u*v + w", 1e-2), ("a*sin(b) + c*exp(d) + u + v + w", 1e-4):
        assert relucli.build(text, domain="-1:1", eps=eps).report["method"] == "blocks"


def test_the_blocks_stay_if_every_fit_fails(monkeypatch):
    monkeypatch.setattr(method, "fit_whole", lambda *_: None)
    report = relucli.build(*TEXTS, domain="-1:1", eps=4 * EPS).report
    assert (report["status"], report["method"]) == ("proved", "blocks")


@pytest.mark.parametrize(
    ("text", "rank"),
    [
        ("(a - b + sin(c))*(2 + d*cos(2*b - 2*a))/(3 + c^2)", 3),
        ("sin(pi*(a + 2*b))*exp(c - a/3)*(a + 2*b - 1)", 2),
        ("max(a - b, b - c)*(a - c + 1) - 3*a*(b + c^2)*d", 4),
    ],
)
def test_terms_add_up_and_read_only_their_directions(text, rank):
    target, domain = parse(text), make_domain("-1:2", "abcd")
    columns, total = domain.columns(domain.sample(20)), 0
    assert len(directions_of(target)) == rank
    for term in terms_in(target):
        basis = directions_of(term)
        names = [f"t{k}" for k in range(len(basis))]
        arguments = dict(zip(names, evaluate(basis, columns), strict=True))
        total += evaluate(in_directions([term], basis, names), arguments)[0]
    assert total == pytest.approx(evaluate([target], columns)[0])


def test_a_split_adds_up_to_the_targets_and_their_tolerances():
    claim = make_claim(list(map(parse, TEXTS)), make_domain("-1:1", "abpquwz")).with_eps([0.1, 0.2])
    columns, found = claim.domain.columns(claim.domain.sample(20)), splits(claim, 1e6, 12)
    assert found
    for split in found:
        for row, (whole, rest) in enumerate(zip(claim.outputs, split.rest.outputs, strict=True)):
            total = sum((part.sums.get(row, 0) for part in split.fitted), rest.target)
            assert np.allclose(*evaluate([total, whole.target], columns))
            given = sum(own[row] for own in split.fitted.values())
            assert rest.eps > 0 and rest.eps + given == pytest.approx(float(whole.eps))
