from dataclasses import replace

import numpy as np
import pytest

import relucli
from relucli.api.observe import observed_error
from relucli.core.claim.claim import Model
from relucli.core.claim.parse import make_claim, make_domain
from relucli.core.expression.parse import parse
from relucli.core.network import Layer, Network
from relucli.errors import BadInput, Undecided
from relucli.formats.onnx.runtime import run
from relucli.formats.onnx.write import serialize
from relucli.kernel.verdict import ErrorBound, Verdict
from tests.networks import nudged, random_network


@pytest.fixture(scope="module")
def cosine():
    return relucli.build("cos", a=3, eps=1e-4)


def foreign(network):
    return serialize(Model(network))


def test_a_changed_weight_that_breaks_the_tolerance_is_refuted(cosine):
    rng, network = np.random.default_rng(0), cosine.model.network
    x, broken = np.linspace(-1, 1, 20_001)[:, None], 0
    for _ in range(25):
        layers = list(network.layers)
        depth = rng.integers(len(layers))
        weight = layers[depth].weight.copy()
        weight.flat[rng.integers(weight.size)] += rng.choice([-1, 1]) * 10 ** rng.uniform(-6, -1)
        layers[depth] = Layer(weight, layers[depth].bias)
        data = serialize(replace(cosine.model, network=Network(tuple(layers), network.dtype)))
        report = relucli.verify(data)
        error = np.abs(run(data, x) - np.cos(3 * x)).max()
        assert error <= report["error_bound"]
        if error > 1.01e-4:
            broken += 1
            assert report["status"] == "refuted"
            witness = np.array([report["witness"]])
            assert abs(run(data, witness) - np.cos(3 * witness)).max() > 0.99e-4
    assert broken >= 8


def test_the_stored_bound_is_not_believed(cosine):
    claim = cosine.model.claim
    output = replace(claim.outputs[0], target=parse("cos(3.001*x)"))
    lie = replace(claim, outputs=(output,), error_bound=0.0)
    assert relucli.verify(serialize(Model(cosine.model.network, lie)))["status"] == "refuted"


def test_the_claim_can_be_narrowed_or_widened(cosine):
    assert relucli.verify(cosine, eps=1e-5)["status"] == "refuted"
    assert relucli.verify(cosine, domain="0:0.5")["status"] == "proved"
    assert relucli.verify(cosine, domain="-3:3")["status"] == "refuted"


def test_a_spike_between_all_samples_is_the_witness(cosine):
    report = relucli.verify(cosine, against="cos(3*x) + exp(-1e14*(x-0.6137)^2)", eps=0.01)
    assert report["status"] == "refuted"
    assert report["witness"][0] == pytest.approx(0.6137, abs=1e-6)


def test_rounding_that_leaves_no_room_is_undecided(cli):
    # Exact in practice, as the large terms cancel first; another order of summation is not.
    network = Network(
        (Layer([[0.0], [0.0], [1.0]], [2.0**20, 2.0**20, 0]), Layer([[1.0, -1, 1]], [0.0])),
        "float32",
    )
    result = cli(
        "verify", "-", "--against", "x", "--domain", "0:1", "--eps", 0.1, stdin=foreign(network)
    )
    assert result.exit_code == 3 and "undecided" in result.stdout


def test_the_wrong_side_is_refuted():
    built = relucli.build("exp(x)", side="below", eps=0.01)
    network = built.model.network
    raised = replace(built.model, network=nudged(network, network.depth, 0.002))
    assert relucli.verify(built)["status"] == "proved"
    assert relucli.verify(serialize(raised))["status"] == "refuted"


@pytest.mark.parametrize("inputs", [1, 2, 3])
def test_the_largest_error_is_bracketed(inputs):
    network = random_network(np.random.default_rng(inputs), [inputs, 8, 8, 1], "float32")
    text = "sin(x1)" + " + x2*x1" * (inputs > 1) + " - exp(x3)/4" * (inputs > 2)
    report = relucli.verify(foreign(network), against=text, domain="-1:1")
    grid = np.meshgrid(*[np.linspace(-1, 1, round(200_000 ** (1 / inputs)))] * inputs)
    rows = np.reshape(grid, (inputs, -1)).T
    x1, x2, x3 = np.c_[rows, np.zeros((len(rows), 3 - inputs))].T
    truth = np.sin(x1) + x2 * x1 - (inputs > 2) * np.exp(x3) / 4
    seen = np.abs(network(rows)[:, 0] - truth).max()
    assert report["status"] == "bounded"
    assert 0.99 * seen <= report["error_lower_bound"] <= report["error_bound"] <= 1.03 * seen
    assert seen <= report["error_bound"]
    for share, status in ((0.9, "refuted"), (1.1, "proved")):
        checked = relucli.verify(foreign(network), against=text, domain="-1:1", eps=share * seen)
        assert checked["status"] == status


@pytest.mark.parametrize("inputs", [1, 2])
def test_one_model_against_another(inputs):
    network = random_network(np.random.default_rng(5), [inputs, 6, 6, 2])
    other = foreign(nudged(network, 2, 0.01))
    for eps, status in ((0.009, "refuted"), (0.012, "proved")):
        report = relucli.verify(foreign(network), against=other, domain="-1:1", eps=eps)
        assert report["status"] == status


def test_named_ranges_give_the_order_of_the_inputs():
    difference = foreign(Network((Layer([[1.0, -1.0]], [0.0]),)))
    for domain, status in ((["b=0:1", "a=0:1"], "proved"), ("0:1", "refuted")):
        assert (
            relucli.verify(difference, against="b-a", domain=domain, eps=1e-9)["status"] == status
        )


def test_branch_and_bound_agrees_with_the_proof_by_blocks():
    built = relucli.build("x*sin(y)", domain=["x=-1:1", "y=0:2"], eps=0.05)
    report = relucli.verify(
        foreign(built.model.network), against="x*sin(y)", domain=["x=-1:1", "y=0:2"]
    )
    assert report["error_lower_bound"] <= built.report["error_bound"]
    assert report["error_bound"] <= 1.02 * built.report["error_bound"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "--against"),
        ({"against": "x"}, "--domain"),
        ({"against": ["x", "x"], "domain": "0:1"}, "1 output"),
        ({"against": "x*y", "domain": "0:1"}, "inputs are x"),
        ({"against": "missing.onnx", "domain": "0:1"}, "missing.onnx"),
        ({"against": "1/x", "domain": "-1:1", "eps": 1}, "1/x"),
    ],
)
def test_bad_requests(options, cause):
    with pytest.raises(relucli.BadInput, match=cause):
        relucli.verify(foreign(random_network(np.random.default_rng(0), [1, 2, 1])), **options)


@pytest.mark.parametrize("inputs", [1, 2])
def test_a_model_that_overflows_has_no_bound(inputs):
    network = Network((Layer([[1e30] * inputs], [0]), Layer([[1e30]], [0])), "float32")
    report = relucli.verify(foreign(network), against="1", domain="0:1")
    assert (report["status"], report["error_lower_bound"]) == ("undecided", np.inf)
    report = relucli.verify(foreign(network), against="1", domain="0:1", eps=1)
    assert (report["status"], report["error_bound"]) == ("refuted", np.inf)


def test_an_rms_claim_is_refuted_just_below_the_true_error():
    built = relucli.build("tanh(x)", norm="l2", eps=0.01)
    x = (np.arange(100_000)[:, None] + 0.5) / 50_000 - 1
    true = float(np.sqrt(np.mean((built.model.network(x) - np.tanh(x)) ** 2)))
    assert built.report["observed_error"] == pytest.approx(true, rel=1e-3)
    assert relucli.verify(built, eps=0.97 * true)["status"] == "refuted"
    assert relucli.verify(built, eps=1.0001 * true)["status"] != "refuted"


def test_a_reference_that_overflows_is_not_bad_input(cosine):
    other = Network((Layer([[1e300]], [0]), Layer([[1e300]], [0])))
    assert "overflows" in relucli.verify(cosine, against=foreign(other), eps=2)["reason"]


def test_a_run_past_the_bound_is_noticed_behind_a_point_that_arb_cannot_judge():
    claim = make_claim([parse("sin(x)/x")], make_domain("0:1", ["x"]))
    false = Verdict("proved", (ErrorBound(-1e-3, 1e-3),))
    with pytest.raises(Undecided, match=r"off by 0.841 at \[1.0\]"):
        observed_error(np.zeros_like, np.array([[0.0], [1.0]]), claim, false)


def test_a_table_is_checked_by_its_column_names_and_a_changed_cell_is_refuted(cli, tmp_path):
    table = "Pressure (kPa),run,ADC counts\n20,1,0\n25,2,100\n45,3,200\n90,4,300\n"
    path = tmp_path / "cal.csv"

    def verify(text, *options):
        path.write_text(text)
        return cli("verify", "model.onnx", "--against", path, "--eps", "0.01", *options)

    path.write_text(table)
    cli("build", "table", path, "--x", "3", "--y", "1", "--eps", "0.01")
    assert "(4 rows, with values from 20 to 90)" in cli("verify", "model.onnx").stdout
    assert verify(table, "--json").report["status"] == "proved"
    changed = verify(table.replace("45,", "45.03,"), "--json").report
    assert changed["status"] == "refuted" and 100 < changed["witness"][0] < 300
    longer = table + "0,5,400\n"
    assert verify(longer, "--json").report["status"] == "refuted"
    assert verify(longer, "--json", "--domain", "0:300").report["status"] == "proved"
    assert "given only for" in verify(table, "--domain", "0:400").stderr
    renamed = table.replace("Pressure", "p").replace("ADC", "raw")
    assert "pick the columns with --x and --y" in verify(renamed).stderr
    assert verify(renamed, "--json", "--x", "3", "--y", "p").report["status"] == "proved"
    rows = np.array([[0, 20], [100, 25], [200, 47], [300, 90]])
    report = relucli.verify(tmp_path / "model.onnx", against=rows)
    assert report["error_lower_bound"] == pytest.approx(2, abs=0.02)


@pytest.mark.parametrize("picked", [{}, {"x": "u"}, {"y": ["a", "b"]}])
def test_the_columns_that_are_not_picked_still_go_by_name(picked, tmp_path):
    path, model = tmp_path / "table.csv", tmp_path / "model.onnx"
    path.write_text("u,a,b\n0,1,5\n1,2,3\n")
    relucli.build("table", path, eps=1e-3).save(model)
    for rows, status in (("5,7,0,1\n3,8,1,2", "proved"), ("1,7,0,5\n2,8,1,3", "refuted")):
        path.write_text(f"b,run,u,a\n{rows}\n")
        assert relucli.verify(model, against=path, eps=1e-3, **picked)["status"] == status


def test_a_table_is_not_inverted_or_shifted_to_suit_a_name(cli, tmp_path):
    path = tmp_path / "table.csv"

    def verify(text):
        path.write_text(text)
        return relucli.verify(tmp_path / "model.onnx", against=path, eps=0.01)["status"]

    cli("build", "2*x", "--domain", "0:2", "--eps", "0.001")
    for header in ("t (s),x (m)", "y,z"):
        assert verify(f"{header}\n0,0\n1,2\n") == "proved"
        assert verify(f"{header}\n0,0\n2,1\n") == "refuted"
    assert verify("y,run,x\n0,1,0\n2,2,1\n") == "proved"

    rows = "\n0,0,1\n1,2,0\n"
    path.write_text("t,a,b" + rows)
    cli("build", "table", path, "--eps", "0.001")
    assert verify("t,a,c" + rows) == "proved"
    for header in ("t,b,c", "a,u,v"):
        with pytest.raises(BadInput, match="in another place"):
            verify(header + rows)
