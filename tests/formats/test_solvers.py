"""Our files in the tools that read them. These need the extra `solvers`."""

import json

import numpy as np
import onnx
import pytest

import relucli
from tests.formats.graphs import Builder, reference


def highs_for(path):
    highspy = pytest.importorskip("highspy")
    highs = highspy.Highs()
    highs.silent()
    highs.setOptionValue("mip_rel_gap", 0)
    assert highs.readModel(str(path)) == highspy.HighsStatus.kOk
    return highs


def extremes_at(highs, point):
    """The least and the largest output that the program allows at a fixed input."""
    for name, value in point.items():
        highs.changeColBounds(highs.getColByName(name)[1], value, value)
    found = []
    for sign in (1, -1):
        highs.changeColCost(highs.getColByName("out_y")[1], sign)
        highs.run()
        assert highs.modelStatusToString(highs.getModelStatus()) == "Optimal"
        found.append(sign * highs.getObjectiveValue())
    return found


@pytest.mark.parametrize("method", ["auto", "cascade", "shallow"])
def test_highs_finds_the_minimum_with_a_binary_for_each_unstable_neuron(method, tmp_path):
    built = relucli.build("cos(3*x) + x", eps=1e-3, method=method)
    relucli.export(built, output=tmp_path / "m.lp")
    highs = highs_for(tmp_path / "m.lp")
    assert sum(map(int, highs.getLp().integrality_)) == built.report["unstable"]
    highs.run()
    assert highs.getObjectiveValue() == pytest.approx(np.cos(3) - 1, abs=1e-3)
    for x in (-0.83, 0.1, 0.77):
        assert extremes_at(highs, {"in_x": x}) == pytest.approx([np.cos(3 * x) + x] * 2, abs=1e-3)


def test_the_program_of_a_foreign_model_allows_only_its_output(tmp_path):
    g = Builder()
    hidden = g.Relu(g.dense(g.Relu(g.dense(g.Div(g.x, 3.0), 2, 8)), 8, 8))
    data = g.file(g.dense(hidden, 8, 1))
    relucli.export(data, domain="-2:2", output=tmp_path / "m.lp")
    highs, rows = highs_for(tmp_path / "m.lp"), g.random.uniform(-2, 2, (8, 2))
    assert 0 < sum(map(int, highs.getLp().integrality_)) < 16
    for (first, second), [expected] in zip(rows, reference(data, rows), strict=True):
        found = extremes_at(highs, {"in_x1": first, "in_x2": second})
        assert found == pytest.approx([expected] * 2, abs=1e-4)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_omlt_solves_the_file_with_our_bounds(dtype):
    pytest.importorskip("omlt")
    import pyomo.environ as pyo
    from omlt import OmltBlock
    from omlt.io import load_onnx_neural_network
    from omlt.neuralnet import ReluBigMFormulation

    built = relucli.build("cos(3*x)", domain="0:2", eps=1e-3, dtype=dtype)
    layers = json.loads(relucli.export(built, format="json"))["layers"]
    network = load_onnx_neural_network(onnx.load_from_string(built.data), None, {0: (0, 2)})
    model = pyo.ConcreteModel()
    model.net = OmltBlock()
    model.net.build_formulation(ReluBigMFormulation(network))
    free = 0
    for key, ours in zip(list(model.net.layers)[1:-1], layers[:-1], strict=True):
        block = model.net.layer[key]
        for j, (low, high) in enumerate(zip(ours["low"], ours["high"], strict=True)):
            block.zhat[j].bounds = block._big_m_lb_relu[j], block._big_m_ub_relu[j] = low, high
            if low >= 0 or high <= 0:
                block.q_relu[j].fix(int(low >= 0))
            free += not block.q_relu[j].fixed
    model.objective = pyo.Objective(expr=model.net.outputs[0])
    pyo.SolverFactory("appsi_highs").solve(model)
    assert free == built.report["unstable"]
    assert pyo.value(model.objective) == pytest.approx(-1, abs=1.2e-3)
    assert pyo.value(model.net.inputs[0]) == pytest.approx(np.pi / 3, abs=0.03)


def marabou_answer(path, lo, hi, least):
    """Whether some x in [lo, hi] gives an output of at least `least`."""
    marabou = pytest.importorskip("maraboupy.Marabou")
    network = marabou.read_onnx(str(path))
    x, y = network.inputVars[0].item(), network.outputVars[0].item()
    network.setLowerBound(x, lo)
    network.setUpperBound(x, hi)
    network.setLowerBound(y, least)
    return network.solve(verbose=False, options=marabou.createOptions(verbosity=0))[0]


@pytest.mark.filterwarnings("ignore:Tensorflow parser")
@pytest.mark.parametrize("dtype", ["auto", "float64"])
def test_marabou_sees_neurons_that_serve_a_tight_tolerance(dtype, tmp_path):
    relucli.build("x^2", domain="0:1", eps=1e-6, dtype=dtype, output=tmp_path / "m.onnx")
    assert marabou_answer(tmp_path / "m.onnx", 0.49, 0.51, least=0.25) == "sat"
    assert marabou_answer(tmp_path / "m.onnx", 0.49, 0.51, least=0.2602) == "unsat"
