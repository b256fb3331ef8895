"""inspect, eval, export, plot and table targets."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

import relucli
from relucli import BadInput
from relucli.compiler.curve import tables
from relucli.core.claim.claim import Model
from relucli.core.claim.parse import make_claim, make_domain
from relucli.core.expression.parse import parse
from relucli.core.network import Layer, Network
from relucli.formats.onnx.write import serialize
from relucli.formats.plots.sizes import plot_sizes
from relucli.formats.tables.read import format_rows
from tests.formats.graphs import SAMPLES, Builder, reference

HAT = Layer([[1.0], [1.0]], [0, -0.5])
# The hat of the hat: four pieces of slope ±4 on [0, 1].
TEETH = Network((HAT, Layer([[2, -4], [2, -4]], HAT.bias), Layer([[2, -4]], [0])))
DIFFERENCE = Network((Layer([[1.0, -1.0]], [0]), Layer([[1.0]], [0])))
NASTY = "$\\frac$ \x1b[31m\nEnd"


def stored(network, target, domain, name="y", **changes):
    box = make_domain(domain, parse(target).variables)
    claim = make_claim([parse(target)], box, "1e-3", names=[name])
    return serialize(Model(network, replace(claim, **changes)))


def difference(**changes):
    return stored(DIFFERENCE, "relu(a-b)", {"a": "0:4", "b": "0:2"}, **changes)


def random_model(inputs):
    g = Builder(("N", inputs), "float64")
    return g.file(g.dense(g.Relu(g.dense(g.Relu(g.dense(g.x, inputs, 9)), 9, 9)), 9, 2))


def test_inspect_measures_the_network_and_only_quotes_the_claim(cli):
    data = stored(TEETH, "x", "0.1:0.9", NASTY, error_bound=1e-9)
    report = relucli.inspect(data)
    assert (report["linear_pieces"], report["lipschitz_bound"], report["unstable"]) == (4, 4, 2)
    assert report["output_range"][NASTY] == pytest.approx([0, 1])
    assert report["claimed_error"] == 1e-9 and not {"status", "error_bound"} & set(report)
    text = cli("inspect", "-", stdin=data).stdout
    assert "proved" not in text and "\x1b" not in text and "\nEnd" not in text
    part = relucli.inspect(data, domain="0.1:0.2")
    assert (part["linear_pieces"], part["unstable"]) == (1, 0)
    assert (part["domain"], part["claimed_domain"]) == ({"x": [0.1, 0.2]}, {"x": [0.1, 0.9]})


@pytest.mark.parametrize(("inputs", "slack"), [(1, 1.0001), (3, 20)])
def test_the_lipschitz_bound_holds_and_is_of_use(inputs, slack):
    data, random = random_model(inputs), np.random.default_rng(0)
    report = relucli.inspect(data, domain="-2:2")
    rows = random.uniform(-1.9, 1.9, (2000, inputs))
    moved = rows + 1e-4 * random.choice([-1, 1], rows.shape)
    values = reference(data, rows)
    steepest = np.abs(reference(data, moved) - values).max() / 1e-4
    assert steepest * (1 - 1e-9) <= report["lipschitz_bound"] <= steepest * slack
    low, high = np.transpose(list(report["output_range"].values()))
    assert (low <= values).all() and (values <= high).all()


def test_inspect_describes_other_models_and_damaged_claims():
    report = relucli.inspect(SAMPLES / "tanh_legacy_op17.onnx", domain="-1:1")
    assert (report["activations"], report["dense_layers"]) == (["Tanh"], [32, 32, 1])
    assert "convert" in report["note"]
    proto = onnx.load_from_string(difference())
    proto.metadata_props[0].value = "{"
    assert "claim is ignored" in relucli.inspect(proto.SerializeToString())["note"]


@pytest.mark.parametrize(
    "rows", ["3,1\n1,2\n", "B;A\n1;3\n2;1\n", "b a\n1 3\n2 1\n", "id,a,b\nu,3,1\nv,1,2\n"]
)
def test_eval_finds_its_columns(rows):
    assert relucli.eval(difference(), rows.encode()).tolist() == [[2], [0]]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (b"1\n", "1 column"),
        (b"b,c\n1,1\n", "out of its place"),
        (b"a,b\n1,1\n\n1,3\n", r"row 4: b = 3\.0 is outside"),
        ([[1, np.nan]], "column 2"),
        ([[1, 2, 3]], "3 column"),
    ],
)
def test_eval_refuses(rows, message):
    with pytest.raises(BadInput, match=message):
        relucli.eval(difference(), rows)


def test_eval_leaves_the_domain_only_when_allowed(cli, tmp_path):
    (tmp_path / "m.onnx").write_bytes(difference())
    stopped = cli("eval", "m.onnx", stdin="3,1\n9,1\n2,1\n")
    assert (stopped.exit_code, stopped.stdout) == (2, "2\n")
    assert cli("eval", "m.onnx", "-o", "out.csv", stdin="3,1\n9,1\n").exit_code == 2
    assert not (tmp_path / "out.csv").exists()
    assert cli("eval", "m.onnx", "--extrapolate", "--header", stdin="9,1\n").stdout == "y\n8\n"
    assert relucli.eval(difference(clamp=True), [9, 1]).shape == (1, 1)
    with pytest.raises(BadInput, match="no finite output"):
        relucli.eval(difference(), [1e308, -1e308], extrapolate=True)


def test_eval_answers_row_by_row_and_is_quiet_when_the_pipe_closes(tmp_path):
    (path := tmp_path / "m.onnx").write_bytes(difference())
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [sys.executable, "-m", "relucli", "eval", path], bufsize=0, **pipes
    ) as run:
        for a in (2, 3):
            run.stdin.write(b"%d,1\n" % a)
            assert run.stdout.readline() == b"%d\n" % (a - 1)
        run.stdout.close()
        run.stdin.write(b"4,1\n")
        assert (run.stderr.read(), run.wait()) == (b"", 141)


def test_json_has_the_exact_weights_with_bounds_that_hold():
    data = random_model(1)
    export = json.loads(relucli.export(data, format="json", domain="-2:2"))
    values = x = np.linspace(-2, 2, 1001)[:, None]
    for layer in export["layers"]:
        values = values @ np.transpose(layer["weight"]) + layer["bias"]
        assert (layer["low"] <= values).all() and (values <= layer["high"]).all()
        assert np.subtract(layer["high"], layer["low"]) == pytest.approx(np.ptp(values, 0), abs=0.1)
        values = np.maximum(values, 0) if layer["activation"] == "relu" else values
    assert values == pytest.approx(reference(data, x), abs=1e-12)
    points = export["break_points"]
    assert np.interp(x, points["x"], np.transpose(points["y"])[1])[:, 0] == pytest.approx(
        values[:, 1]
    )
    assert "low" not in json.loads(relucli.export(data, format="json"))["layers"][0]


def test_lp_has_binaries_only_where_needed_and_no_text_from_users():
    text = relucli.export(stored(TEETH, "x", "0.1:0.9", NASTY), format="lp")
    assert text.split("Binaries")[1].split() == ["off1_2", "off2_2", "End"]
    assert "out_1" in text and "frac" not in text
    with pytest.raises(BadInput, match="--domain"):
        relucli.export(random_model(1), format="lp")


def texts_in(svg):
    """matplotlib puts each piece of text in a comment before its outline."""
    parser = ElementTree.XMLParser(target=ElementTree.TreeBuilder(insert_comments=True))
    return [
        each.text.strip() for each in ElementTree.fromstring(svg, parser).iter(ElementTree.Comment)
    ]


def test_a_band_is_called_proved_only_if_it_is():
    relu = Network((Layer([[1.0]], [0]), Layer([[1.0]], [0])))
    true = relucli.plot(stored(relu, "relu(x)", "-1:1", NASTY), format="svg")
    assert {"proved band", "hinges (1)"} <= set(texts_in(true))
    assert true == relucli.plot(stored(relu, "relu(x)", "-1:1", NASTY), format="svg")
    false = texts_in(relucli.plot(stored(relu, "x", "-1:1", error_bound=0.0), format="svg"))
    assert "tolerance, NOT proved" in false and "proved band" not in false


def test_more_inputs_give_a_map_or_slices(tmp_path):
    relucli.plot(difference(), output=tmp_path / "map.png")
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")
    texts = texts_in(relucli.plot(random_model(6), domain="-1:1", y="y2", format="svg"))
    assert "$y_{2}$" in texts and "$y_{1}$" not in texts
    assert any("4 of 6 inputs" in each for each in texts)
    with pytest.raises(BadInput, match="svg"):
        relucli.plot(difference(), output=tmp_path / "map.bmp")


def test_sizes_are_drawn_for_the_methods_that_built(tmp_path):
    rows = [{"method": "conic", "eps": 10.0**-k, "neurons": 4**k} for k in (1, 2, 3)]
    plot_sizes([*rows, {"method": "textbook", "eps": 0.1, "neurons": None}], tmp_path / "s.svg")
    texts = texts_in((tmp_path / "s.svg").read_bytes())
    assert r"conic: $\propto \varepsilon^{-0.60}$" in texts and "textbook" not in str(texts)


def test_repeated_rows():
    hat = relucli.build("table", b"2,0\n1,1\n0,0\n1,1\n", eps=0.1)
    assert relucli.eval(hat, [0, 0.5, 1, 2])[:, 0] == pytest.approx([0, 0.5, 1, 0], abs=1e-6)
    with pytest.raises(BadInput, match="rows 2 and 4"):
        relucli.build("table", b"0,0\n1,1\n2,0\n1,2\n", eps=0.1)


def test_a_table_with_chosen_columns(samples):
    path = samples / "thermistor.csv"
    built = relucli.build("table", path, x="Kilohms", eps=0.05)
    celsius, kilohms = np.loadtxt(path, delimiter=",", skiprows=1).T
    assert relucli.eval(built, kilohms)[:, 0] == pytest.approx(celsius, abs=0.05)
    assert np.array_equal(relucli.eval(built, path), relucli.eval(built, kilohms))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (b"1\n2\n", {}, "one column"),
        (b"1,2\n1,2\n", {}, "two rows"),
        (b"t,v\n1,2\n", {"y": "w"}, "one of 't', 'v'"),
        (b"t,v\n1,2\n", {"x": "t", "y": "t,v"}, "is the input"),
        (b",t,v\n0,1,2\n1,3,4\n", {"y": "v"}, "no name"),
    ],
)
def test_tables_that_are_no_function(text, options, message):
    with pytest.raises(BadInput, match=message):
        relucli.build("table", text, **options)


def test_a_smooth_table_is_deep_in_spite_of_rounding_and_a_corner():
    x = np.random.default_rng(0).uniform(-1, 1, 30_000)
    y = np.round(np.exp(2 * x) + np.abs(x - 0.3), 5)
    built = relucli.build("table", format_rows(np.c_[x, y]), eps=1e-4)
    assert built.report["neurons"] < built.report["shallow_neurons"] / 3
    assert np.abs(relucli.eval(built, x)[:, 0] - y).max() <= built.report["error_bound"]


def test_thinning_keeps_a_spike_of_one_row():
    x = np.linspace(0, 1, 50_001)
    built = relucli.build("table", format_rows(np.c_[x, x == x[31_337]]), eps=0.01, dtype="float64")
    assert relucli.eval(built, x[31_336:31_339])[:, 0] == pytest.approx([0, 1, 0], abs=0.01)


def test_a_table_that_is_too_rough_names_a_tolerance_that_works(monkeypatch):
    monkeypatch.setattr(tables, "MOST_ROUGH_ROWS", 40)
    walk = np.cumsum(np.random.default_rng(0).standard_normal(2000))
    table = format_rows(np.c_[np.arange(2000), walk])
    with pytest.raises(relucli.Unmet, match="too rough") as refusal:
        relucli.build("table", table, eps=0.01)
    eps = re.search(r"--eps ([^,]+)", str(refusal.value))[1]
    assert relucli.build("table", table, eps=eps).report["neurons"] <= 40


@pytest.mark.parametrize("inputs", [1, 2])
def test_verify_counts_the_rounding_that_folding_hides(inputs):
    def shifted(by):
        g = Builder(("N", inputs))
        return g.file(g.Relu(g.MatMul(g.Sub(g.Add(g.x, by), by), np.eye(inputs, 1))))

    request = {"against": "x" if inputs == 1 else "x1", "domain": "0.5:1", "eps": 1e-4}
    assert relucli.verify(shifted(1.0), **request)["status"] == "proved"
    rows = np.full((1, inputs), 0.7)
    assert abs(reference(shifted(1e5), rows) - 0.7) > 1e-4
    assert relucli.verify(shifted(1e5), **request)["status"] != "proved"
