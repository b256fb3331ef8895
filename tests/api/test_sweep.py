"""`sweep` over options other than the tolerance, with its theorem columns and slopes."""

import csv
import io

import pytest

import relucli
from relucli import BadInput


def slope_of(report, measure):
    return next(each["slope"] for each in report["slopes"] if each["of"] == measure)


def test_each_row_is_the_build_with_that_value():
    report = relucli.sweep("cos", a="1,max(2,8),16*pi", eps=0.01, method="shallow")
    assert report["swept"] == "a"
    assert [row["a"] for row in report["rows"]] == [1, 8, pytest.approx(50.26548)]
    alone = relucli.build("cos", a=8, eps=0.01, method="shallow").report
    assert (report["rows"][1]["neurons"], report["rows"][1]["eps"]) == (alone["neurons"], 0.01)
    assert slope_of(report, "neurons") == pytest.approx(1, abs=0.15)


def test_the_radius_shows_the_rate_of_the_tail(cli, tmp_path):
    words = ["sweep", "sobolev", "--s", "0.5", "--radius", "8,16,32", "--eps", "0.1"]
    report = cli(*words, "--json", "--plot", "tail.svg").report
    assert slope_of(report, "tail") == pytest.approx(-0.6, abs=0.03)
    for row in report["rows"]:
        assert row["tail"] < row["theorem_tail"] == pytest.approx((2 * row["radius"]) ** -0.5)
    picture = (tmp_path / "tail.svg").read_text()
    assert "R^{-0.58}" in picture and "theorem: $\\propto R^{-0.50}" in picture


def test_the_table_has_the_theorems_columns(cli):
    words = [
        "sweep",
        "sobolev",
        "--s",
        "0.75",
        "--d",
        "1,2,40",
        "--radius",
        "1",
        "--theorem",
        "--eps",
        "0.9",
    ]
    rows = list(csv.DictReader(io.StringIO(cli(*words, "--format", "csv").stdout)))
    assert [(row["d"], row["width"]) for row in rows] == [("1", "12"), ("2", "56"), ("40", "")]
    assert [row["theorem_width"] for row in rows[:2]] == ["12", "56"]
    assert rows[2]["status"] == "unmet" and int(rows[2]["theorem_width"]) > 10**9
    header, *lines = cli(*words).stdout.splitlines()
    assert "theorem width" in header and "e+11" in lines[2]


def test_drawn_neurons_need_no_tolerance():
    report = relucli.sweep("x^2", method="sample", neurons=[10, 100, 1000], seed=1)
    assert [row["drawn"] for row in report["rows"]] == [10, 100, 1000]
    assert all(row["observed_error"] < row["theorem_error"] for row in report["rows"])
    assert -1 < slope_of(report, "error") < -0.2


def test_the_parameter_of_a_specs_target_is_swept():
    report = relucli.sweep("spec", b"[target.sawtooth]\nn = 1", n=[2, 5], eps=0.01)
    assert [(row["depth"], row["theorem_depth"]) for row in report["rows"]] == [(2, 2), (5, 5)]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"a": "1,2", "eps": "0.1,0.01"}, "--eps and --a are lists"),
        ({"a": "1,,2"}, "--a"),
        ({"radius": "1,2"}, "--radius goes with"),
    ],
)
def test_a_bad_sweep_is_named(keywords, message):
    with pytest.raises(BadInput, match=message):
        relucli.sweep("cos", **keywords)


def test_growth_is_fitted_as_a_power_of_the_logarithm_only_where_it_is_one(tmp_path):
    picture, methods = tmp_path / "sizes.svg", "shallow,textbook"
    report = relucli.sweep("x^2", domain="0:1", eps="1e-2,1e-3,1e-5", method=methods, plot=picture)
    shallow, textbook = report["slopes"]
    assert shallow["log_power"] is None and shallow["slope"] == pytest.approx(-0.5, abs=0.05)
    assert textbook["log_power"] == pytest.approx(1, abs=0.3) and -0.2 < textbook["slope"] < 0
    assert r"textbook: $\propto \log^{1." in picture.read_text()
    assert r"a power of $\log(1/\varepsilon)$" in picture.read_text()  # the theorem
