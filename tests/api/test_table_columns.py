"""Every verb that reads a table must find the same numbers in it."""

from functools import cache

import numpy as np
import pytest

import relucli
from relucli.api.table_target import read_table_target
from relucli.errors import BadInput
from relucli.formats.fourier_file import read_fourier


@cache
def weighted_sum():
    return bytes(relucli.build("x + 10*y", domain="0:5"))


@pytest.mark.parametrize(
    "text",
    [
        "2,1\n",
        "y (m),x (m)\n1,2\n",
        "Y [m];X [m]\n1;2\n",
        "y (m) x (m)\n1 2\n",
        "y x\nm m\n1 2\n",
        "y,x\n-,m/s\n1,2\n",
        "# y x\n# m m\n1 2\n",
        "# y,x\n1 2\n",
        "# some points\n2 1\n",
        "Some points\ny x\n1 2\n",
        "Second,First\ny,x\n1,2\n",
        "Operator,Bob\nGain,20\ny,x\n1,2\n",
        '"y\n(m)","x\n(m)"\n1,2\n',
        '"y" "x"\n"1" 1 2\n',
        '"","y","x"\n"1",1,2\n',
        "date,y,x\n2024-01-31,1,2\n",
    ],
)
def test_eval_matches_columns_by_name(text):
    assert relucli.eval(weighted_sum(), text.encode()).tolist() == [[12]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p,q\n1,2\n", "does not name the model's input x.*--x"),
        ("x,t\n1,2\n", "does not name the model's input y"),
        ("y pos x pos\n1 2\n", "out of their order"),
        ("y x\nfurlong fortnight\n1 2\n", "rows 1 and 2"),
        ("x,y\nmissing,missing\n1,2\n", "rows 1 and 2"),
        ("y,x\nsee below\n1,2\n", "row 2"),
        ("x (m),x (ft),y\n1,2,3\n", "both named 'x'"),
        ("name,x,y\nalice,oops,1\nbob,2,1\n", "row 2, column 2"),
    ],
)
def test_eval_does_not_guess(text, message):
    with pytest.raises(BadInput, match=message):
        relucli.eval(weighted_sum(), text.encode())


def test_x_picks_columns(cli, tmp_path):
    (tmp_path / "m.onnx").write_bytes(weighted_sum())
    assert cli("eval", "m.onnx", "--x", "q,p", stdin="p,q\n1,2\n").stdout == "12\n"
    assert cli("eval", "m.onnx", "--x", "3", "--x", "2", stdin="alice,1,2\n").stdout == "12\n"
    assert relucli.eval(weighted_sum(), [[1, 2]], x=[2, 1]).tolist() == [[12]]
    with pytest.raises(BadInput, match="--x gives 1 column"):
        relucli.eval(weighted_sum(), b"p,q\n1,2\n", x="p")


def test_one_input_among_text():
    double = relucli.build("2*x", domain="0:5")
    assert relucli.eval(double, b"name,x\nalice,1\nbob,2\n").tolist() == [[2], [4]]
    assert relucli.eval(double, b"name x\nalice 1\n").tolist() == [[2]]


def test_a_model_without_names_goes_by_position():
    rows = "".join(f"{x},{abs(x - 3)}\n" for x in range(10)).encode()
    fitted = relucli.fit(rows, max_norm=100)
    assert relucli.eval(fitted, b"t\n5\n")[0, 0] == pytest.approx(2, abs=1e-4)


def test_a_data_frame_has_a_header():
    class Frame:
        columns = ("name", "y", "x")

        def __array__(self, dtype=None, copy=None):
            return np.array([["alice", 1, 2.0]], dtype=object)

    assert relucli.eval(weighted_sum(), Frame()).tolist() == [[12]]


@pytest.mark.parametrize(
    "rows", [np.array([[2 + 1j, 1]]), np.ma.array([[2, 1]], mask=[[1, 0]]), [[1, 2], [3]], None]
)
def test_an_array_must_hold_real_numbers(rows):
    with pytest.raises(BadInput):
        relucli.eval(weighted_sum(), rows)


@pytest.mark.parametrize(
    ("text", "options", "name", "ends"),
    [
        ("T R\n–20 –3\n–10 –1\n1 2\n2 5\n", {}, "T", [-20, 2]),
        ('"T" "R"\n"1" 0.5 10\n"2" 1 12\n', {}, "T", [0.5, 1]),
        ('x,y,note\n0,0,ok\n1,1,"see\n5,7,also"\n2,4,ok\n', {"x": "x", "y": "y"}, "x", [0, 2]),
        ("y (m),x (m)\n5,0\n7,1\n", {}, "x_m", [0, 1]),
        ("y x\nm m\n5 0\n7 1\n", {}, "x", [0, 1]),
        ("t (s),x (m)\n5,0\n7,1\n", {}, "t_s", [5, 7]),
        ("R,Temp (°C)\n5,0\n7,1\n", {"x": "Temp_C"}, "Temp_C", [0, 1]),
    ],
)
def test_a_table_as_a_target(text, options, name, ends):
    domain = read_table_target(text.encode(), **options).domain
    assert (domain.names, domain.outer.ravel().tolist()) == ((name,), ends)


def test_a_fit_runs_on_its_own_table():
    rows = "".join(f"run {t},{t},{abs(t - 3)}\n" for t in range(10))
    text = f"name,time (s),height\n,s,m\n{rows}".encode()
    fitted = relucli.fit(text, inputs="time", target="height", max_norm=100)
    assert relucli.eval(fitted, text)[:, 0] == pytest.approx(abs(np.arange(10) - 3), abs=1e-4)


def test_prune_finds_its_columns_as_eval_does():
    rows = "".join(f"{t},{t / 4 + 0.1}\n" for t in range(8))
    model = relucli.build("x + 10*y", domain="0:9", dtype="float64")
    pruned = relucli.prune(model, neurons=4, data=f"y (m),x (m)\n{rows}".encode())
    assert pruned.report["columns"] == ["x (m)", "y (m)"]
    with pytest.raises(BadInput, match="--x"):
        relucli.prune(model, neurons=4, data=f"p,q\n{rows}".encode())
    pruned = relucli.prune(model, neurons=4, data=f"p,q\n{rows}".encode(), x="q,p")
    assert pruned.report["columns"] == ["q", "p"]


@pytest.mark.parametrize(
    "text",
    [
        "k1 cos sin\n–2 –1 –3\n1 1 0\n",
        "k1,cos,sin\n-,V,V\n-2,-1,-3\n1,1,0\n",
        '"k1" "cos" "sin"\n"1" -2 -1 -3\n"2" 1 1 0\n',
        'k1,cos,sin,note\n-2,-1,-3,"see\n5,7,1,also"\n1,1,0,ok\n',
    ],
)
def test_fourier_coefficients(text):
    plain = read_fourier(b"k1,cos,sin\n-2,-1,-3\n1,1,0\n")
    assert read_fourier(text.encode()).digest == plain.digest
