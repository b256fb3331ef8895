from fractions import Fraction

import pytest

import relucli
from relucli.core.expression.node import var
from relucli.core.expression.parse import parse
from relucli.formats.spec import read_spec

SPEC = """
[inputs]
v = [0, 0.1]
e = "-pi:pi"
[values]
k = 0.1
both = "k*v + e"
[outputs]
first = "sin(both)"
second = { expr = "first + 1", eps = 1e-4 }
[build]
eps = 0.01
max-width = 9
"""


@pytest.mark.parametrize("data", [SPEC.encode(), SPEC.replace("\n", "\r\n").encode("utf-8-sig")])
def test_names_order_and_decimals_are_kept(data):
    spec = read_spec(data)
    first = parse("sin(v/10 + e)", {"e": var("e")})
    assert (spec.names, spec.expressions) == (("first", "second"), (first, first + 1))
    assert spec.domain.names == ("v", "e")
    assert spec.domain.spans[0].hi.value == Fraction(1, 10)
    assert spec.claim_options.eps == {"first": Fraction(1, 100), "second": Fraction(1, 10_000)}
    assert spec.options.max_width == 9


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("[inputs]", "format = 2\n[inputs]", "format: .* not 2"),
        ("[inputs]", "eps = 1\n[inputs]", r"'eps'; put it under \[build\]"),
        ("[values]", "[value]", "'value'; did you mean values"),
        ("[0, 0.1]", "[1, 0]", "inputs.v: .*lower first"),
        ("[0, 0.1]", "3", "inputs.v: give a range"),
        ("k = 0.1", 'k = "both"', "values.k: both is not defined"),
        ("k = 0.1", 'k = "PI"\nPI = 3', "values.k: PI is not defined; define it above"),
        ("k = 0.1", "k =\xa00.1", r"not TOML.*line 6.*k =\\xa00.1"),
        ("k = 0.1", "k = true", "values.k: True is not a number"),
        ("k = 0.1", "k = nan", "values.k: .*not a real number"),
        ("k = 0.1", "v = 0.1", "values.v: an input has this name"),
        ('"sin(both)"', '"sin(bot)"', "outputs.first: .*did you mean both"),
        ('"sin(both)"', '"sin(both"', "outputs.first: .*bracket"),
        ('"sin(both)"', "sin(both)", "not TOML.*line 9"),
        ("first =", '"a\\u001bb" =', r'outputs."a\\u001bb": a name is'),
        ("eps = 1e-4", "esp = 1e-4", "outputs.second: unknown key 'esp'"),
        ("eps = 1e-4", "eps = 0", "outputs.second: eps must be positive"),
        ("eps = 0.01", "eps = 1979-05-27", "build.eps: 1979-05-27 is not a number"),
        ("eps = 1e-4", "eps = 1979-05-27", "outputs.second: 1979-05-27 is not a number"),
        ("eps = 0.01", "eps = [1]", "build.eps: .* is not a number"),
        ("[0, 0.1]", "[0, 1979-05-27]", "inputs.v: 1979-05-27 is not a number"),
        ("[0, 0.1]", '"0:e"', r"inputs.v: .*write exp\(1\)"),
        ("k = 0.1", "k = 0.1\npi = 3", "inputs.e: .*pi is declared"),
        ("max-width = 9", "max_weight = true", "build.max_weight: .*must be a number"),
        ("[build]\n", "", r"outputs.eps: .*under \[build\]"),
        ("max-width = 9", "max_width = 1.5", "build.max_width: .*whole number"),
        ("max-width = 9", "maxwidth = 9", "build: unknown key 'maxwidth'; did you mean max_width"),
        ("max-width = 9", 'clamp = "no"', "build.clamp: write true or false"),
        ("max-width = 9", 'side = "up"', "build.side: .*below"),
    ],
)
def test_a_mistake_names_its_key(old, new, words):
    with pytest.raises(relucli.BadInput, match=words):
        read_spec(SPEC.replace(old, new).encode())


@pytest.mark.parametrize("name", relucli.templates())
def test_every_template_builds_and_verifies(cli, tmp_path, name):
    (tmp_path / "spec.toml").write_text(cli("template", name).stdout)
    haste = ["--effort", "quick"] * (name in ("double_pendulum", "quadrotor", "softmax4"))
    haste += ["--eps", "0.2"] * (name in ("double_pendulum", "quadrotor"))
    assert cli("build", "spec", "spec.toml", *haste, "--json").report["status"] == "proved"
    targets = cli("verify", "model.onnx", "--json").report["targets"]
    assert [each["name"] for each in targets] == list(getattr(read_spec("spec.toml"), "names", "y"))
    assert all(each["error_bound"] <= each["eps"] for each in targets)


def test_templates_are_listed_and_a_wrong_name_gets_advice(cli):
    listed = cli("template", "--json").report["templates"]
    assert {"cosine", "polynomial", "gelu", "product", "softmax4", "pendulum"} < set(listed)
    wrong = cli("template", "pendulm")
    assert wrong.exit_code == 2 and "did you mean pendulum" in wrong.stderr
