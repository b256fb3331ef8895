"""Our files in the tools that read them. These need the extra `solvers`."""

import json

import numpy as np
import onnx
import pytest

import relucli
from tests.formats.graphs import Builder, reference
from tests.formats.solving import highs_for, random_request, solutions, solver_errors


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


@pytest.mark.parametrize("method", ["auto", "cascade"])
def test_highs_finds_the_minimum_with_a_binary_for_each_unstable_neuron(method, tmp_path):
    built = relucli.build("cos(3*x) + x", eps=1e-3, method=method)
    relucli.export(built, output=tmp_path / "m.lp")
    highs = highs_for(tmp_path / "m.lp")
    assert sum(map(int, highs.getLp().integrality_)) == built.report["unstable"]
    highs.run()
    assert highs.getObjectiveValue() == pytest.approx(np.cos(3) - 1, abs=1e-3)
    for x in (-0.83, 0.1, 0.77):
        assert extremes_at(highs, {"in_x": x}) == pytest.approx([np.cos(3 * x) + x] * 2, abs=1e-3)


@pytest.mark.parametrize(("a", "eps", "digits"), [(3, 3e-3, 5), (3, 3e-6, 10), (55, 1e-4, 12)])
def test_a_shallow_network_takes_a_binary_for_each_digit_of_its_pieces(a, eps, digits, tmp_path):
    built = relucli.build(f"cos({a}*x) + x", eps=eps, method="shallow")
    relucli.export(built, output=tmp_path / "m.lp")
    found = solutions(tmp_path / "m.lp", ["in_x", "out_y"], [0.3])[:, 1]
    assert found == pytest.approx([np.cos(a * 0.3) + 0.3] * 2, abs=eps)
    names = highs_for(tmp_path / "m.lp").getLp().col_names_
    assert sum(name.startswith(("digit", "off")) for name in names) == digits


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


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.usefixtures("brief_fits")
def test_highs_follows_random_builds_at_all_scales(seed, tmp_path):
    random = np.random.default_rng(seed)
    target, options = random_request(random)
    built = relucli.build(target, **options)
    assert solver_errors(built, tmp_path / "m.lp", random).max() <= 1


@pytest.mark.parametrize(
    ("target", "domain", "options", "points"),
    [
        ("cos(x/1e9)", "0:6e9", {}, [3e9]),
        ("-log(x)", "1:1e9", {}, [1, 2, 3e8]),
        ("log(x)", "1:1e6", {"eps": 3e-4}, [1, 7e5]),
        ("sin(x^2)", "0:7", {}, [6.5]),  # grouped
        ("cos(x*1e16)", "0:6e-16", {}, [3e-16]),
        ("cbrt(x)", "-1:1", {"eps": 1e-3}, [0.75, 0, 1e-7]),
        ("exp(x)", "0:10", {"eps": 1e-2}, [0, 3e-6]),
        ("x^2", "0:1", {"eps": 1e-5, "method": "textbook"}, [0.3]),
        ("exp(x)", "-1:1", {"max_weight": 1}, [0.3]),
    ],
)
def test_highs_follows_steep_and_badly_scaled_networks(target, domain, options, points, tmp_path):
    built, path = relucli.build(target, domain=domain, **options), tmp_path / "m.lp"
    assert solver_errors(built, path, np.random.default_rng(0)).max() <= 1
    for x in points:
        found = solutions(path, ["in_x", "out_y"], [x])[:, 1]
        expected = built.model.network(np.array([[x]], float))[0, 0]
        assert found == pytest.approx([expected] * 2, abs=built.report["eps"])


@pytest.mark.parametrize("x", [0, 3e-6, -8e-7])
def test_a_binary_within_the_solvers_tolerance_does_not_move_a_steep_output(x, tmp_path):
    """Dense rows hold the input, so that presolve cannot settle the binaries."""
    built, random = relucli.build("cbrt(x)", eps=1e-3), np.random.default_rng(1)
    relucli.export(built, output=tmp_path / "m.lp")
    highs = highs_for(tmp_path / "m.lp")
    columns = [highs.getColByName("in_x")[1], *(highs.addVariable(-1e3, 1e3).index for _ in "1234")]
    rows = 1e3 * random.normal(size=(5, 5))
    for row in [*rows, -random.uniform(0.5, 1.5, 5) @ rows]:
        highs.addRow(-np.inf, row[0] * x, 5, columns, row)
    assert extremes_at(highs, {}) == pytest.approx([np.cbrt(x)] * 2, abs=1.1e-3)


@pytest.mark.parametrize(
    ("target", "domain"), [("1e-30*x^2", "0:1"), ("1e30*x^2", "0:1"), ("(1e30*x)^2", "0:1e-30")]
)
def test_a_size_that_no_row_can_hold_is_refused(target, domain):
    built = relucli.build(target, domain=domain, eps=1e28 if target[2] == "3" else None)
    with pytest.raises(relucli.Unmet, match="another unit"):
        relucli.export(built, format="lp")


def test_an_export_that_no_solver_could_follow_names_a_tolerance_that_works(tmp_path):
    built = relucli.build("exp(x)", domain="0:4", eps=1e-2)
    with pytest.raises(relucli.Unmet, match="--eps") as refusal:
        relucli.export(built, format="lp", eps=1e-15)
    eps = refusal.value.facts["eps"]
    relucli.export(built, eps=eps, output=tmp_path / "m.lp")
    expected = built.model.network(np.array([[1.5]]))[0, 0]
    assert eps < 1e-9
    assert solutions(tmp_path / "m.lp", ["in_x", "out_y"], [1.5])[:, 1] == pytest.approx(
        [expected] * 2, abs=eps, rel=0
    )


@pytest.mark.parametrize("format", ["lp", "json"])
def test_a_domain_wider_than_the_claim_is_refused_unless_clamped_or_asked_for(format):
    built = relucli.build("x^2", domain="0:pi", eps=0.1)
    with pytest.raises(relucli.BadInput, match=r"outside the domain.*--extrapolate"):
        relucli.export(built, format=format, domain="0:3.2")
    assert relucli.export(built, format=format, domain="0:pi") == relucli.export(
        built, format=format
    )
    assert "3.2" in relucli.export(built, format=format, domain="0:3.2", extrapolate=True)
    clamped = relucli.build("x^2", domain="0:pi", eps=0.1, clamp=True)
    assert "3.2" in relucli.export(clamped, format=format, domain="0:3.2")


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
