"""`embed` and the band, in the solvers themselves. These need the extra `solvers`."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import relucli
from relucli.core.claim.claim import Model
from relucli.core.network import Layer, Network
from relucli.formats.onnx.write import serialize
from tests.formats.graphs import Builder, reference
from tests.formats.solving import solutions

build = cache(relucli.build)


class Highs:
    def __init__(self):
        self.model = pytest.importorskip("highspy").Highs()
        self.model.silent()
        self.require, self.value = self.model.addConstr, self.model.val

    def variable(self, low, high):
        return self.model.addVariable(-np.inf if low is None else low, high)

    def least(self, objective):
        self.model.minimize(objective)
        assert self.model.getModelStatus().name == "kOptimal"
        return self.model.getObjectiveValue()

    def integers(self):
        return sum(map(int, self.model.getLp().integrality_))


class Pyomo:
    def __init__(self):
        self.pyo = pyo = pytest.importorskip("pyomo.environ")
        self.model = model = pyo.ConcreteModel()
        model.x, model.rows, model.cost = pyo.VarList(), pyo.ConstraintList(), pyo.Objective(expr=0)
        self.require, self.value = model.rows.add, pyo.value

    def variable(self, low, high):
        variable = self.model.x.add()
        variable.bounds = low, high
        return variable

    def least(self, objective):
        self.model.cost.expr = objective
        self.pyo.assert_optimal_termination(self.pyo.SolverFactory("highs").solve(self.model))
        return self.value(objective)

    def integers(self):
        return sum(each.is_integer() for each in self.model.component_data_objects(self.pyo.Var))


@pytest.fixture(params=[Highs, Pyomo])
def solver(request):
    return request.param()


def extremes(solver, output):
    return [solver.least(1.0 * output), -solver.least(-output)]


def test_copies_of_a_network_are_terms_on_the_callers_variables(solver):
    cosine, x = build("cos(3*x)"), [solver.variable(-1, 1) for _ in range(3)]
    y = [relucli.embed(cosine, solver.model, each)[0] for each in x]
    solver.require(x[0] + x[1] == 1.2)
    solver.require(x[2] - x[0] == -0.5)
    t = np.linspace(0.2, 1, 10_001)
    expected = (np.cos(3 * t) + np.cos(3 * (1.2 - t)) - np.cos(3 * (t - 0.5))).min()
    assert solver.least(y[0] + y[1] - y[2]) == pytest.approx(expected, abs=3.2e-3)


def test_inputs_go_in_order_or_by_name_and_may_be_numbers(solver):
    built, y = build("x*y", "x-y^2", eps=1e-2), solver.variable(-1, 1)
    product, _ = relucli.embed(built, solver.model, [0.5, y])
    _, other = relucli.embed(built, solver.model, {"y": y, "x": -1})
    square, _ = relucli.embed(built, solver.model, (y, y))
    solver.require(y == 0.6)
    solver.least(1.0 * y)
    found = [solver.value(each) for each in (product, other, square)]
    assert found == pytest.approx([0.3, -1.36, 0.36], abs=1e-2)


def test_narrow_bounds_save_binaries_and_outputs_carry_bounds_through_a_loop(solver):
    step, state = build("cos(x)", domain="-3:3"), solver.variable(0.1, 0.2)
    for _ in range(5):
        [state] = relucli.embed(step, solver.model, [state])
    ends = np.array([0.2, 0.1])
    for _ in range(5):
        ends = np.cos(ends)
    assert solver.integers() < 5 * step.report["unstable"] / 2
    assert extremes(solver, state) == pytest.approx(sorted(ends), abs=3e-3)


@pytest.mark.parametrize("has_claim", [True, False])
def test_a_loop_may_start_from_a_number(solver, has_claim):
    built, state, expected = build("cos(x)", domain="-3:3"), 0.3, np.array([[0.3]])
    step = built if has_claim else serialize(Model(built.model.network))
    for _ in range(3):
        [state], expected = relucli.embed(step, solver.model, state), built.model.network(expected)
    assert extremes(solver, state) == pytest.approx([expected.item()] * 2, abs=1e-6)


@pytest.mark.parametrize("target", ["x^2", "abs(x)", "cos(3000*x)"])
@pytest.mark.parametrize("x", [0, 1])
def test_a_number_on_a_kink_or_an_end_is_an_input(target, x):
    solver, built = Highs(), build(target, eps=1e-2)
    [y] = relucli.embed(built, solver.model, x)
    [[expected]] = built.model.network(np.array([[x]], float))
    assert extremes(solver, y) == pytest.approx([expected] * 2, abs=1e-6)


def test_widening_a_variable_afterwards_cannot_give_a_wrong_output():
    solver = Highs()
    x = solver.variable(0, 0.5)
    relucli.embed(build("cos(3*x)"), solver.model, x)
    solver.model.changeColBounds(x.index, -9, 9)
    assert extremes(solver, x) == pytest.approx([0, 0.5])


def test_a_foreign_file_is_embedded_and_read_again_when_it_changes(solver, tmp_path):
    for width in (5, 6):
        g = Builder()
        data = g.file(g.dense(g.Relu(g.dense(g.Div(g.x, 3.0), 2, width)), width, 1))
        (tmp_path / "m.onnx").write_bytes(data)
        x = [solver.variable(-2, 2) for _ in "12"]
        [y] = relucli.embed(tmp_path / "m.onnx", solver.model, x)
        solver.require(x[0] == 0.3)
        solver.require(x[1] == -1.1)
        [[expected]] = reference(data, np.array([[0.3, -1.1]]))
        assert extremes(solver, y) == pytest.approx([expected] * 2, abs=1e-5)


def test_mistakes_are_named_and_leave_the_model_as_it_was(solver):
    cosine, x = build("cos(3*x)"), solver.variable(-1, 1)
    for inputs, message in [
        (solver.variable(-1, 1.01), r"x in \[-1.0, 1.01\] reaches outside the domain"),
        (2, "outside the domain"),
        (solver.variable(None, 1), "finite ones"),
        (float("nan"), "finite ones"),
        ([x, x], r"1 input\(s\), x, but 2"),
        ({"t": x}, "the keys x"),
        ([2 * x], "for an expression"),
        (2 * x, "for an expression"),
        (Highs().variable(0, 1), "neither a variable of this model"),
    ]:
        with pytest.raises(relucli.BadInput, match=message):
            relucli.embed(cosine, solver.model, inputs)
    with pytest.raises(relucli.BadInput, match="takes for one point"):
        relucli.embed(build("cos(1e9*x)", domain="0:1e-9"), solver.model, solver.variable(0, 1e-9))
    with pytest.raises(relucli.BadInput, match="Highs or a Pyomo"):
        relucli.embed(cosine, "model", x)
    assert solver.integers() == 0


@pytest.mark.parametrize(
    ("target", "function", "options"),
    [
        ("sin(3*x)", lambda x: np.sin(3 * x), {"eps": 0.02}),
        ("sin(3*x)", lambda x: np.sin(3 * x), {"eps": 0.02, "side": "above"}),
        ("sin(3*x)", lambda x: np.sin(3 * x), {"eps": 0.02, "side": "below"}),
        ("sin(3*x)", lambda x: np.sin(3 * x), {"eps": 1e-3, "rel_eps": 0.05}),
        ("sin(3*x)", lambda x: np.sin(3 * x), {"eps": 2e-3, "method": "shallow"}),
        ("exp(6*x)", lambda x: np.exp(6 * x), {"rel_eps": 0.01}),
        ("-exp(6*x)", lambda x: -np.exp(6 * x), {"rel_eps": 0.01, "side": "below"}),
    ],
)
def test_the_band_holds_the_target_and_is_no_wider_than_the_claim(
    target, function, options, tmp_path
):
    built = build(target, **options)
    relucli.export(built, band=True, output=tmp_path / "m.lp")
    eps, rel = options.get("eps", 0), options.get("rel_eps", 0)
    below, above = {"above": (1, 0), "below": (0, 1), None: (1, 1)}[options.get("side")]
    for x in [-1, 0, 1, *np.random.default_rng(0).uniform(-1, 1, 5)]:
        low, high = solutions(tmp_path / "m.lp", ["in_x", "out_y"], [x])[:, 1]
        [[output]] = built.model.network(np.array([[x]], float))
        assert low - 1e-9 <= function(x) <= high + 1e-9
        assert output - low <= below * (eps + rel * abs(low)) + 1e-9
        assert high - output <= above * (eps + rel * abs(high)) + 1e-9


def test_with_the_band_a_dispatch_has_a_bound_below_its_true_optimum(solver):
    def cost(p):
        return 0.00284 * p**2 + 8.6 * p + 126 + abs(100 * np.sin(0.084 * (40 - p)))

    unit = build("0.00284*P^2+8.6*P+126+abs(100*sin(0.084*(40-P)))", domain="40:120", eps=0.5)
    power = [solver.variable(40, 120) for _ in "12"]
    solver.require(sum(power) == 170)
    bound = solver.least(sum(relucli.embed(unit, solver.model, p, band=True)[0] for p in power))
    t = np.linspace(50, 120, 700_001)
    optimum = (cost(t) + cost(170 - t)).min()
    assert optimum - 2 <= bound <= optimum <= sum(cost(solver.value(p)) for p in power) + 1e-3


def test_the_band_needs_a_claim_that_is_proved_again_at_every_input():
    solver, model = Highs(), build("cos(3*x)").model
    *hidden, last = model.network.layers
    damaged = Network((*hidden, Layer(last.weight, last.bias + 0.01)), model.network.dtype)
    for other, message in [
        (Model(damaged, model.claim), "refuted"),
        (Model(model.network), "stores no claim"),
        (Model(model.network, replace(model.claim, outputs=())), "stores no claim"),
        (Model(model.network, replace(model.claim, estimated=True)), "only estimated"),
        (Model(model.network, replace(model.claim, norm="l2")), "in L²"),
    ]:
        with pytest.raises(relucli.BadInput, match=message):
            relucli.embed(serialize(other), solver.model, solver.variable(-1, 1), band=True)
    with pytest.raises(relucli.BadInput, match="no band"):
        relucli.export(build("cos(3*x)"), format="lp", band=True, domain="0:2", extrapolate=True)
    with pytest.raises(relucli.BadInput, match="--band is for --format lp"):
        relucli.export(build("cos(3*x)"), format="json", band=True)
