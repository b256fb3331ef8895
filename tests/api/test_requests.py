"""A request means what its author meant, or is refused."""

import math
from dataclasses import replace

import pytest

import relucli
from relucli.api import kinds
from relucli.api.build import read_request
from relucli.cli import main
from relucli.compiler.target import Target
from relucli.core.expression.node import var
from relucli.core.expression.parse import parse


def claim_of(*words, domain=None, **keywords):
    return read_request(words, domain, keywords).claim


def test_a_declared_input_hides_the_constant():
    domain = ["a=1:2", "e=0:0.5"]
    built = relucli.build("a*(1-e^2)", domain=domain, eps=0.01, effort="quick")
    assert relucli.eval(built, [[2, 0.5]])[0, 0] == pytest.approx(1.5, abs=0.01)
    for asked in (None, "0:0.5", domain):
        assert relucli.verify(relucli.build("a-e", domain=["a=0:2", "e=0:1"]), against="a-e",
                              domain=asked, eps=1e-5)["status"] == "proved"  # fmt: skip
    assert claim_of("fourier", expr="sin(e)", domain="e=0:1").targets[0].variables == {"e"}
    assert claim_of("pi^2", domain="pi=0:1").targets == [var("pi") ** 2]
    assert relucli.norm("e^2", domain="e=-1:1")["f1_norm"] == 4
    both = relucli.build("e*exp(1) + pi*π", domain=["e=0:1", "pi=0:1"], eps=0.1).report["targets"][
        0
    ]
    assert both["expression"] == "e*exp(1) + pi*acos(-1)"
    assert claim_of("e^x").targets == [parse("exp(x)")]


@pytest.mark.parametrize(
    "call",
    [
        lambda: claim_of("x*e", domain=["e=0:1", "x=0:e"]),
        lambda: claim_of("cos", a="e", domain="e=0:1"),
        lambda: claim_of("poly", coeffs="1,e", domain="e=0:1"),
        lambda: relucli.sum(relucli.build("e", domain="e=0:1"), weights="e"),
        lambda: relucli.verify(relucli.build("e", domain="e=0:1"), domain="0:e"),
    ],
)
def test_a_number_cannot_use_a_hidden_constant(call):
    with pytest.raises(relucli.BadInput, match=r"write exp\(1\)"):
        call()


def test_a_functions_name_means_that_function():
    assert claim_of("gelu").targets == [parse("gelu(x)")]
    assert claim_of("Tanh", domain="t=0:1").targets == [parse("tanh(t)")]
    assert relucli.verify(relucli.build("abs"), against="abs", eps=1e-5)["status"] == "proved"


@pytest.mark.parametrize("verb", ["build", "sweep", "norm"])
@pytest.mark.parametrize(
    ("word", "advice"), [("product", "sawtooth"), ("sawtoth", "mean sawtooth")]
)
def test_an_unknown_word_is_refused(cli, tmp_path, verb, word, advice):
    result = cli(verb, word)
    assert result.exit_code == 2 and advice in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("words", "domain", "inputs"),
    [
        (["omega", "-sin(theta)"], None, ("omega", "theta")),
        (["speed"], "speed=0:1", ("speed",)),
        (["x1"], None, ("x1",)),
        (["pi"], None, ("x",)),
        (["y", "-x"], None, ("x", "y")),
        (["u*v", "-v"], None, ("u", "v")),
        (["x", "-q"], ["x=0:1", "q=0:1"], ("x", "q")),
        (["x^2"], ["x=0:1", "X=0:1"], ("x", "X")),
    ],
)
def test_words_that_are_inputs_stay_so(words, domain, inputs):
    assert claim_of(*words, domain=domain).domain.names == inputs


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["-v"], "no option -v"),
        (["-V"], "no option -V"),
        (["-q"], "no option -q"),
        (["--domain", "X=0:5"], "did you mean x for X"),
        (["--domain", "X=0:5", "--domain", "0:1"], "did you mean x for X"),
        (["--domain", "t=0:5"], "did you mean x for t"),
        (["--eps", "--clamp"], "requires a value"),
        (["--method", "sample", "--neurons", 9, "--eps", "1e-3"], "give one"),
    ],
)
def test_a_slip_is_named(cli, args, words):
    result = cli("build", "x^2", *args)
    assert result.exit_code == 2 and words in result.stderr


@pytest.mark.parametrize(
    "keywords",
    [
        {"clamp": "false"}, {"theorem": "no"}, {"max_weight": True}, {"max_weight": math.nan},
        {"max_width": 2.5}, {"max_depth": True}, {"s": "half"}, {"eps": True}, {"eps": 1j},
        {"domain": 5}, {"domain": b"01"}, {"domain": {1: "0:1"}}, {"side": ["above"]},
        {"max_widht": 3}, {"output": 1},
    ],
    ids=str,
)  # fmt: skip
def test_a_keyword_of_the_wrong_type_is_refused(samples, keywords):
    model = samples / "models" / "tanh_legacy_op17.onnx"
    for verb, subject in ((relucli.build, "x"), (relucli.sweep, "x"), (relucli.convert, model)):
        with pytest.raises(relucli.BadInput):
            verb(subject, **{"domain": "0:1"} | keywords)


@pytest.mark.parametrize(
    ("target", "domain", "eps"),
    [
        ("1e-9*sin(20*x)", None, 2e-11),
        ("x^2", "0:0.1", 1e-4),
        ("5 + x*y/1e4", None, 2e-6),
        ("sin(x)/x/1e6", "-pi:pi", 1e-8),
        ("exp(-1e8*(x-0.3)^2)", None, 1e-3),
        ("exp(-1e8*(x-0.3)^2)/1e5", None, 1e-7),
        ("tanh(x)", "15:30", 1e-12),
        ("cos(3*x)", None, 1e-3),
        ("1e-9", None, 1e-3),
        ("sin(x)^2 + cos(x)^2 - 1", None, 1e-3),
    ],
)
def test_the_default_tolerance_follows_the_range(target, domain, eps):
    assert float(claim_of(target, domain=domain).outputs[0].eps) == eps


@pytest.mark.parametrize("numbers", [b"1,2", {1, 2}, {0: 1, 2: 3}], ids=str)
def test_only_a_list_is_taken_as_a_list_of_numbers(numbers):
    with pytest.raises(relucli.BadInput, match="not a number"):
        relucli.build("poly", coeffs=numbers)
    with pytest.raises(relucli.BadInput, match="not a number"):
        relucli.sweep("x", eps=numbers)


def test_evals_switches_take_no_text():
    model = relucli.build("x")
    with pytest.raises(relucli.BadInput, match="true or false"):
        relucli.eval(model, [5], extrapolate="false")
    with pytest.raises(relucli.BadInput, match="true or false"):
        relucli.eval_stream(model, b"0\n", header="no")


def test_each_output_has_its_own_default():
    def tolerances(*words, **keywords):
        return [float(each.eps) for each in claim_of(*words, **keywords).outputs]

    assert tolerances("x", "x/1e4") == [1e-3, 2e-6]
    assert tolerances("x", "x/1e4", eps={"y1": 0.5}) == [0.5, 2e-6]
    assert tolerances("exp(x)/1e4", rel_eps=0.1) == [0]
    assert tolerances("spec", b'inputs.x = [0, 1]\noutputs.y = "x/1e4"') == [1e-6]
    assert tolerances("table", b"0,0\n0.5,0\n0.5000001,1e-4\n0.5000002,0\n1,1e-9\n") == [1e-6]
    small = relucli.build("1e-9*sin(20*x)")
    assert relucli.eval(small, [math.pi / 40])[0, 0] == pytest.approx(1e-9, rel=0.03, abs=0)
    assert relucli.build("x^2/1e4", method="sample", neurons=9).report["draws"] == 9


def test_inputs_with_different_names_are_not_merged(cli):
    relucli.build("x1 - 2*x2", output="a.onnx")
    relucli.build("x3 - 2*x4", output="b.onnx")
    for verb in ("sum", "stack"):
        refused = cli(verb, "a.onnx", "b.onnx", "-o", "c.onnx")
        assert refused.exit_code == 2
        assert "--domain" in refused.stderr and "--by-position" in refused.stderr
    assert cli("sum", "a.onnx", "b.onnx", "--by-position", "-o", "c.onnx").exit_code == 0
    assert relucli.eval("c.onnx", [[1, 0.25]]).tolist() == [[1]]
    apart = relucli.sum("a.onnx", "b.onnx", domain=[f"x{i}=-1:1" for i in (1, 2, 3, 4)])
    assert relucli.eval(apart, [[1, 0, 0, 1]]).tolist() == [[-1]]
    with pytest.raises(relucli.BadInput, match="true or false"):
        relucli.stack("a.onnx", "b.onnx", by_position="false")


def test_a_stored_name_does_not_pass_to_another_input():
    model = relucli.build("x - 2*y")
    with pytest.raises(relucli.BadInput, match="uses z"):
        relucli.verify(model, against="y - 2*z", eps=0.1)
    for verb in (relucli.sum, relucli.norm, relucli.convert):
        with pytest.raises(relucli.BadInput, match="must name"):
            verb(model, domain=["y=0:1", "z=0:1"])


def test_a_bracket_is_not_called_proved(cli):
    relucli.build("x^2", "x", output="m.onnx")
    against = ["--against", "x^3", "--against", "x"]
    result = cli("verify", "m.onnx", *against, "--json")
    assert (result.exit_code, result.report["status"]) == (0, "bounded")
    assert 1.99 < result.report["error_lower_bound"] <= result.report["error_bound"] < 2.03
    assert "eps" not in result.report and "eps" not in result.report["targets"][0]
    assert "tolerance" not in cli("verify", "m.onnx", *against).stdout


def test_sweep_keeps_the_method_that_the_target_asks_for():
    spec = b'inputs.x = [0, 1]\noutputs.y = "x^2"\nbuild.method = "shallow"'
    (row,) = relucli.sweep("spec", spec, eps=1e-3)["rows"]
    assert (row["method"], row["depth"]) == ("shallow", 1)


def test_a_new_kind_is_one_entry(monkeypatch):
    line = replace(kinds.KINDS["poly"], usage="--coeffs 1,2")
    monkeypatch.setitem(kinds.KINDS, "line", line)
    assert relucli.build("line", coeffs="1,2").report["targets"][0]["expression"] == "2*x + 1"
    assert relucli.sweep("line", coeffs="1,2", eps=0.1)["rows"][0]["status"] == "proved"
    assert relucli.norm("line", coeffs="0,2")["f1_norm"] == 2


def test_windows_does_not_expand_a_star(monkeypatch):
    seen = {}
    monkeypatch.setattr(main, "relucli", lambda **keywords: seen.update(keywords))
    monkeypatch.setattr(main.signal, "signal", lambda *_: None)
    main.main()
    assert seen["windows_expand_args"] is False


def test_a_bug_exits_70_with_its_traceback(cli, monkeypatch):
    monkeypatch.setattr(Target, "domain_for", lambda *_: 1 / 0)
    result = cli("build", "x", "--json")
    assert (result.exit_code, result.report["status"]) == (70, "internal error")
    first, second, *_, last = result.stderr.splitlines()
    assert "a fault in relucli" in first and second.startswith("Traceback")
    assert last.startswith("ZeroDivisionError")
