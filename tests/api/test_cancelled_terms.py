"""A term that cancels as the text is read must still have a value on the domain."""

import pytest

import relucli


@pytest.mark.parametrize(
    "text",
    [
        "sqrt(x) - sqrt(x)",
        "0*log(x)",
        "x + x^0.5*(2 - 2)",
        "x*y + 0*sqrt(x*y)",
        "x + 1/relu(x)*0",
        "sin(x + asin(2*x) - asin(2*x))",
        "np.subtract(sqrt(x), sqrt(x))",
        "sqrt(x) >= sqrt(x)",
        "where(sqrt(x) > 0.5, 1, 1)",
        "Piecewise((1, sqrt(x) > 0.5), (1, True))",
        "where(x < 0.5, 0*sqrt(x), 0)",
        "where(sqrt(x) > 0.5, 0*sqrt(x + 2), 0)",
        "x + 0*sqrt(-1)",
    ],
)
def test_it_is_refused_where_it_has_none(text):
    with pytest.raises(relucli.BadInput, match=r"real value|undefined|pole"):
        relucli.build(text, domain="-1:1", eps=0.1)


def test_verify_and_specs_refuse_it_too(tmp_path):
    with pytest.raises(relucli.BadInput, match="no real value"):
        relucli.verify(relucli.build("x"), against="x + 0*sqrt(x)", eps=0.1)
    spec = tmp_path / "spec.toml"
    spec.write_text(
        '[inputs]\nx = "-1:1"\n[values]\nk = 0\nv = "k*sqrt(x)"\n[outputs]\ny = "sin(x + v)"\n'
    )
    with pytest.raises(relucli.BadInput, match="no real value"):
        relucli.build("spec", str(spec))


@pytest.mark.parametrize("text", ["x % 0", "fmod(x, y - y)", "math.remainder(x, 0)"])
def test_a_remainder_modulo_zero_is_refused(text):
    with pytest.raises(relucli.BadInput, match="modulo 0"):
        relucli.build(text)


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("x^2 + 0*log(x + 2)", "x^2"),
        ("x*y + sqrt(x + 1) - sqrt(x + 1) + 0*(x/(y + 3))", "x*y"),
        ("x^(2 + 0*sqrt(2))", "x^2"),
    ],
)
def test_it_costs_nothing_where_it_has_one(text, plain):
    result, rival = (relucli.build(each, eps=0.1).report for each in (text, plain))
    assert (result["targets"], result["neurons"]) == (rival["targets"], rival["neurons"])


@pytest.mark.parametrize(
    "text",
    [
        "x + where(x > 0, log(x + 0.5) - log(x + 0.5), 0)",
        "x + Piecewise((0, x < 0), (0, sqrt(x) > 0.5), (0*sqrt(x), True))",
        "x + 1/x - 1/x",
    ],
)
def test_an_untaken_branch_needs_none_and_a_limit_counts(text):
    report = relucli.build(text, eps=0.1).report
    assert (report["status"], report["neurons"]) == ("proved", 0)


@pytest.mark.parametrize("text", ["sympy.cbrt(x)", "special.loggamma(x/4 - 0.5)"])
def test_a_library_function_has_only_the_real_values_that_it_has_there(text):
    with pytest.raises(relucli.BadInput, match="no real value"):
        relucli.build(text)
