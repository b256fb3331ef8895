import numpy as np
import pytest

import relucli
from relucli.core.claim.claim import Model
from relucli.core.network import Layer, Network
from relucli.errors import BadInput, Unmet
from relucli.formats.onnx.write import serialize
from relucli.formats.tables.read import format_rows
from relucli.learning.points import Points
from relucli.learning.selection import add_greedily, drop_greedily
from tests.networks import onnx_run


def wide(inputs, neurons, outputs=1, shift=0.0):
    rng = np.random.default_rng(0)
    hidden = Layer(rng.normal(size=(neurons, inputs)), rng.normal(size=neurons) + shift)
    output = Layer(rng.normal(size=(outputs, neurons)) / np.sqrt(neurons), np.ones(outputs))
    return serialize(Model(Network((hidden, output), "float32")))


def distance(one, other, rows):
    """The RMS difference of each output, straight from onnxruntime."""
    return np.sqrt(np.mean((onnx_run(one, rows) - onnx_run(other, rows)) ** 2, axis=0))


def cube(count, inputs):
    return np.random.default_rng(123).uniform(-1, 1, (count, inputs))


def test_the_trained_sample_shrinks_to_32_neurons(samples):
    path = samples / "models/relu_4_512_1_legacy_op17.onnx"
    result = relucli.prune(path, neurons=32, domain="-1:1")
    (error,) = distance(path.read_bytes(), result.data, cube(20000, 4))
    assert result.report["neurons"] <= 32 and error <= 0.02
    assert result.report["observed_error"] == pytest.approx(error, rel=0.05)
    assert result.report["status"] == "estimated" and "error_bound" not in result.report


def test_eps_holds_for_every_output():
    model = wide(2, 40, outputs=3)
    result = relucli.prune(model, eps=0.05, domain="-1:1")
    errors = distance(model, result.data, cube(20000, 2))
    assert errors.max() <= 0.05 and result.report["neurons"] < 12
    np.testing.assert_allclose(result.report["output_errors"], errors, rtol=0.05)


def test_neurons_that_are_dead_or_linear_collapse():
    assert relucli.prune(wide(2, 30, shift=-99), neurons=5, domain="-1:1").report["neurons"] == 0
    report = relucli.prune(wide(2, 30, shift=99), eps=1e-3, domain="-1:1").report
    assert report["neurons"] == 1


def test_data_with_a_constant_column_and_a_label():
    model, rows = wide(3, 40), cube(5300, 3) * [1, 0, 1] + [0, 4, 0]
    table = format_rows(np.column_stack([rows[:300], np.full(300, 1e9)]))
    result = relucli.prune(model, neurons=8, data=table)
    assert result.report["test_points"] == 60
    assert distance(model, result.data, rows[300:])[0] < 0.02


def test_columns_are_matched_by_name():
    rows = cube(100, 2) * [1, 5]
    table = b"note,X2,x1\n" + format_rows(np.column_stack([rows[:, 0] * 0, rows[:, ::-1]]))
    domain = relucli.prune(wide(2, 5), neurons=5, data=table).report["domain"]
    assert domain["x1"][1] < 1.5 < 4 < domain["x2"][1]


def test_no_test_row_or_copy_of_one_is_trained_on():
    points = Points.among(np.tile(cube(100, 2), (3, 1)), 4, np.random.default_rng(0))
    training, validation, test = (
        set(map(tuple, rows)) for rows in (points.training, points.validation, points.test)
    )
    assert len(test) == 20 and not test & (training | validation)


def test_selection_agrees_with_trying_every_feature():
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(60, 9)) @ rng.normal(size=(9, 9))

    def error(chosen):
        return np.linalg.lstsq(columns[:, chosen], columns[:, 7:])[1].sum()

    added, left = [], list(range(7))
    for _ in range(4):
        added.append(min(set(range(7)) - set(added), key=lambda j: error([*added, j])))
        left.remove(min(left, key=lambda j: error([k for k in left if k != j])))
    assert add_greedily(columns.T @ columns, 7, 4).tolist() == added
    assert drop_greedily(columns.T @ columns, 7, 3).tolist() == left


def test_results_repeat_and_work_with_the_other_commands(cli, tmp_path):
    (tmp_path / "wide.onnx").write_bytes(wide(1, 30))
    for name, method in (("a", "auto"), ("b", "auto"), ("c", "sample")):
        words = ("--neurons", 4, "--domain", "0:2", "--method", method, "-o", f"{name}.onnx")
        assert cli("prune", "wide.onnx", *words).exit_code == 0
    assert (tmp_path / "a.onnx").read_bytes() == (tmp_path / "b.onnx").read_bytes()
    assert cli("inspect", "a.onnx", "--json").report["domain"] == {"x": [0, 2]}
    total = cli("sum", "a.onnx", "c.onnx", "-o", "sum.onnx", "--json")
    assert total.exit_code == 0 and total.report["status"] != "proved"
    a, c, both = (relucli.eval(f"{name}.onnx", [0.5, 2]) for name in ("a", "c", "sum"))
    np.testing.assert_allclose(both, a + c, atol=1e-4)
    assert cli("verify", "a.onnx").exit_code == 2


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"neurons": 3}, BadInput, "--domain"),
        ({"domain": "-1:1"}, BadInput, "--neurons"),
        ({"domain": "-1:1", "neurons": 0}, BadInput, "--neurons"),
        ({"neurons": 3, "data": b"1,2,3,4\n" * 9}, BadInput, "4 column"),
        ({"neurons": 3, "data": b"x2,z\n" + b"1,2\n" * 9}, BadInput, "x2"),
        ({"neurons": 3, "data": b"1,2\n"}, BadInput, "1 row"),
        ({"domain": "-1:1", "eps": 1e-12}, Unmet, "float64"),
    ],
)
def test_refusals(options, error, words):
    with pytest.raises(error, match=words):
        relucli.prune(wide(2, 10), **options)


def test_a_deep_model_is_refused():
    deep = Network((Layer(np.ones((1, 1)), np.zeros(1)),) * 3)
    with pytest.raises(BadInput, match="2 hidden layers"):
        relucli.prune(serialize(Model(deep)), neurons=1, domain="0:1")
