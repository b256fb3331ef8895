"""The observed RMS error of a network of one input."""

import numpy as np
import pytest

import relucli
from relucli.api import observe
from tests.networks import onnx_run


def test_a_narrow_feature_is_resolved():
    result = relucli.build("exp(-(3000*x)^2)", norm="l2", eps=2e-3)
    x = np.r_[-1, np.linspace(-0.01, 0.01, 100_001), 1]
    x = np.union1d(x, np.linspace(-1, 1, 2001))
    errors = onnx_run(result.data, x[:, None])[:, 0] - np.exp(-((3000 * x) ** 2))
    rms = np.sqrt(np.trapezoid(errors**2, x) / 2)
    assert result.report["observed_error"] == pytest.approx(rms, rel=2e-3)


@pytest.mark.parametrize("work", [observe.WORK, 1])
def test_a_wide_network_shows_its_exact_error_however_few_rows_it_can_afford(
    monkeypatch, samples, work
):
    monkeypatch.setattr(observe, "WORK", work)
    path = samples / "fourier_rough.csv"
    report = relucli.build("fourier", path, s=0.5, theorem=True, eps=0.3, dtype="float64").report
    assert report["observed_error"] == pytest.approx(report["error_bound"], rel=1e-3)


def test_a_periodic_error_with_too_many_pieces_does_not_alias():
    report = relucli.build("x^2", domain="0:1", eps=1e-11, norm="l2", method="textbook").report
    exact = 4.0 ** -report["depth"] / np.sqrt(30)  # of the interpolant on 2^depth cells
    assert report["observed_error"] == pytest.approx(exact, rel=1e-3)
