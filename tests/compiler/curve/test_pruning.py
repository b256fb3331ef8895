from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtr

import relucli
from relucli.compiler.curve import tuning
from relucli.compiler.curve.goal import Goal
from relucli.compiler.curve.pruning import free_weights, larger_circuit, smaller_circuits
from relucli.compiler.curve.shallow import polyline_circuit
from relucli.compiler.curve.symmetry import views
from relucli.compiler.layout.layering import lay_out
from tests.networks import onnx_run

T = np.linspace(0, 1, 201)


def outputs(circuit):
    return np.interp(T, *circuit.trace()[:, [1, -1]].T)


def layered_polyline(slopes):
    knots = np.linspace(0, 1, len(slopes) + 1)
    return lay_out(polyline_circuit(knots, np.cumsum([0.0, *slopes]))).circuit()


def test_turning_hinges_round_replaces_a_wire():
    # No piece is flat, but the hinges at the first and the last knot give the slope if turned.
    circuit = layered_polyline([1, 3, 7, 4])
    smaller = list(smaller_circuits(circuit, True, np.random.default_rng(0)))
    assert {len(each.level) for each in smaller} == {len(circuit.level) - 1}
    exact = [each for each in smaller if np.allclose(outputs(each), outputs(circuit))]
    assert exact and all(each.relus == circuit.relus == 3 for each in exact)


def test_the_others_take_over_from_a_hinge_that_is_removed():
    circuit = polyline_circuit(np.array([0, 0.5, 0.501, 1]), np.array([0, 0.1, 0.101, 1]))
    smaller = list(smaller_circuits(circuit, False, np.random.default_rng(0)))
    assert [each.relus for each in smaller] == [1, 1]
    assert all(np.abs(outputs(each) - outputs(circuit)).max() < 2e-3 for each in smaller)


@pytest.mark.parametrize("layered", [True, False])
def test_a_larger_circuit_keeps_its_function_and_its_kind_of_wiring(layered):
    rng, knots = np.random.default_rng(0), np.linspace(0, 1, 6)
    circuit = polyline_circuit(knots, np.exp(knots))
    circuit = lay_out(circuit).circuit() if layered else circuit
    for _ in range(30):
        larger = larger_circuit(circuit, layered, rng)
        assert len(larger.level) == len(larger.roles) == len(circuit.level) + 1
        assert not larger.weights[~free_weights(larger, layered)].any()
        assert np.abs(outputs(larger) - outputs(circuit)).max() < 0.03


def test_only_folds_that_need_wires_are_unfolded():
    whole = Goal(np.cos, 0, 4 * np.pi, 1e-3).corridor
    view = views(whole)[-1]
    inner = polyline_circuit(T[::20], view.corridor(T[::20]))
    outer, circuit = view.unfold_carrying_folds(inner, whole)
    assert [fold.odd for fold in outer.folds] == [False, False]
    assert np.abs(outputs(circuit) - outer.corridor(T)).max() < 0.01
    assert np.allclose(outputs(outer.unfold(circuit)), outputs(view.unfold(inner)))


@pytest.mark.parametrize(
    ("measure", "text", "f", "domain", "eps", "steps"),
    [
        ("neurons", "1-2*x+0.5*x^3+x^5", lambda x: 1 - 2 * x + x**3 / 2 + x**5, (-1, 1), 1e-4, 200),
        ("unstable", "gelu(x)", lambda x: x * ndtr(x), (-8, 8), 1e-4, 400),
    ],
)
def test_pruning_beats_the_refit_alone(monkeypatch, measure, text, f, domain, eps, steps):
    def build(prune_steps):
        effort = replace(tuning.EFFORTS["normal"], refit_steps=10, prune_steps=prune_steps)
        monkeypatch.setitem(tuning.PRUNING_EFFORTS, ("normal", measure), effort)
        return relucli.build(text, domain=domain, eps=eps, minimize=measure, dtype="float64")

    refitted, pruned = build(0), build(steps)
    assert pruned.report[measure] < refitted.report[measure]
    assert pruned.report["construction"].endswith("refitted and pruned")
    x = np.linspace(*domain, 20_001)
    assert np.abs(onnx_run(pruned.data, x[:, None])[:, 0] - f(x)).max() <= eps
