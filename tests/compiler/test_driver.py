"""The seam for methods, tried with one that knows nothing but how to interpolate."""

import math
import re

import numpy as np
import pytest

import relucli
from relucli.compiler import routes
from relucli.compiler.draft import Draft
from relucli.compiler.layout.polyline import polyline_network
from relucli.compiler.method import Method
from relucli.errors import Shortfall
from tests.networks import onnx_run


class Interpolation(Method):
    """Even knots for exp on [−1, 1]. It takes f″ for 1, not e, so its first draft always fails."""

    def drafts(self, attempt):
        ATTEMPTS.append(attempt)
        eps = attempt.share[0] * self.claim.reach * float(self.claim.outputs[0].eps)
        cells = math.ceil(2 / math.sqrt(8 * eps))
        if cells > 500:
            raise Shortfall("too many knots")
        knots = np.linspace(-1, 1, cells + 1)
        yield Draft(polyline_network(knots, np.exp(knots)), "interpolation", facts={"cells": cells})


ATTEMPTS = []
X = np.linspace(-1, 1, 1001)[:, None]


@pytest.fixture(autouse=True)
def route(monkeypatch):
    ATTEMPTS.clear()
    monkeypatch.setattr(routes, "ROUTES", (lambda request: [Interpolation(request)],))


def error(built, x=X):
    return onnx_run(built.data, x) - np.exp(np.clip(x, -1, 1))


def test_a_draft_that_fails_is_asked_for_again_with_a_smaller_share():
    built = relucli.build("exp(x)", eps=1e-2, dtype="float64")
    assert (built.report["status"], built.report["method"]) == ("proved", "interpolation")
    assert [each.failures for each in ATTEMPTS] == list(range(len(ATTEMPTS)))
    assert ATTEMPTS[0].share == 1 and ATTEMPTS[-1].share < 0.5
    assert ATTEMPTS[1].suspects.max() > 0.8  # where exp bends most
    assert 0.7e-2 < np.abs(error(built)).max() <= 1e-2
    assert built.report["cells"] == built.report["neurons"]


@pytest.mark.parametrize(("eps", "dtype"), [(1e-2, "float32"), (1e-5, "float64")])
def test_the_driver_chooses_the_dtype(eps, dtype):
    assert relucli.build("exp(x)", eps=eps).report["dtype"] == dtype


def test_the_driver_clamps():
    built = relucli.build("exp(x)", eps=1e-2, clamp=True)
    assert np.abs(error(built, 1e6 * X)).max() <= 1e-2


@pytest.mark.parametrize(("side", "sign"), [("above", 1), ("below", -1)])
def test_the_driver_moves_the_error_to_one_side(side, sign):
    signed = sign * error(relucli.build("exp(x)", eps=1e-2, side=side))
    assert signed.min() >= 0 and signed.max() <= 1e-2


def test_the_driver_limits_the_weights():
    built = relucli.build("exp(x)", eps=1e-2, max_weight=1)
    assert built.report["max_weight"] <= 1 and np.abs(error(built)).max() <= 1e-2


def test_a_tolerance_is_advised_that_works_and_is_near_the_best():
    with pytest.raises(relucli.Unmet, match="too many knots; try --eps") as refusal:
        relucli.build("exp(x)", eps=1e-30)
    eps = refusal.value.facts["suggested_eps"]
    assert relucli.build("exp(x)", eps=eps).report["status"] == "proved"
    with pytest.raises(relucli.Unmet):
        relucli.build("exp(x)", eps=eps / 10)


def test_limits_are_advised_that_work():
    with pytest.raises(relucli.Unmet, match="--max-width 3") as refusal:
        relucli.build("exp(x)", eps=1e-2, max_width=3)
    advice = re.findall(r"--(max-\w+) (\d+)", str(refusal.value).partition("try")[2])
    limits = {name.replace("-", "_"): int(value) for name, value in advice}
    assert relucli.build("exp(x)", eps=1e-2, **limits).report["width"] == limits["max_width"]


def test_a_later_method_is_given_the_rival_and_wins_only_if_it_is_smaller(monkeypatch):
    class Padded(Interpolation):
        def drafts(self, attempt):
            knots = np.linspace(-1, 1, 41)
            yield Draft(polyline_network(knots, np.exp(knots)), "padded")

    for order in ([Padded, Interpolation], [Interpolation, Padded]):
        both = (lambda request, order=order: [method(request) for method in order],)
        monkeypatch.setattr(routes, "ROUTES", both)
        assert relucli.build("exp(x)", eps=1e-2).report["method"] == "interpolation"
    assert ATTEMPTS[0].rival.method == "padded" and ATTEMPTS[0].ceiling == 40
