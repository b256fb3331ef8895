"""Examples that only the manuals of earlier releases show still work."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import relucli

SESSIONS = {
    "expressions": """
        build cos --a 100 --eps 1e-3
        build 'sqrt(sin(x))' --domain 0:pi
        build gelu --domain -8:8
        build 'a*(1-e^2)' --domain a=1:2 --domain e=0:0.5
        build '1e-9*sin(20*x)'
        build 'Piecewise((x**2, x < 1), (2*x - 1, True))' --domain 0:2
        build 'sign(sin(2*pi*x))' --domain 0:1 --norm l2 --eps 0.02
    """,
    "one input": """
        build 'gelu(x)' --domain -8:8 --eps 1e-4 --minimize unstable
        build 'exp(x)' --eps 1e-4 --max-width 4
        build 'exp(x)' --max-weight 1
        export model.onnx --band -o relaxed.lp
    """,
    "several inputs": """
        build 'x*sin(y)' --eps 1e-4
        explain model.onnx
        export model.onnx -o product.lp
        build 'exp(a)/(exp(a)+exp(b))' --domain -10:10 --effort quick
        build 'sigmoid(a-b)' --domain -10:10 --effort quick
        convert samples/models/pendulum_dynamo_op20.onnx --domain theta=-pi:pi \
            --domain omega=-8:8 --eps 0.01 -o relu.onnx
        verify relu.onnx
        build spec samples/closed_loop.toml
    """,
    "calculus": """
        build sawtooth --n 2 -o h2.onnx
        compose h2.onnx h2.onnx -o h4.onnx
        sum h2.onnx h4.onnx --layout chained -o chain.onnx
        sum h2.onnx h4.onnx --weights 1,-2 -o sum.onnx
        build 'y^2' --domain 0:1 -o square.onnx
        compose h2.onnx square.onnx -o teeth.onnx
        verify teeth.onnx
        sum h2.onnx square.onnx --domain x=0:1 --domain y=0:1 -o plane.onnx
    """,
    "files": """
        build table samples/thermistor.csv --x kilohms --y celsius --eps 0.1 --clamp
        export model.onnx --format json -o thermistor.json
        export model.onnx -o thermistor.c --name celsius
        plot model.onnx -o thermistor.svg
        build hat
        export model.onnx -o hat.tex
    """,
    "textbook": """
        build cos --a 3 --eps 1e-4 --method textbook
        plot model.onnx -o textbook.png
        build 'x*y' --method textbook
        build 'x^2 + x*y - cos(3*y)' --method textbook
        explain model.onnx
        build 'x - x^2' --domain 0:1 --steps 3
        build cos --a 3 --degree 10 --steps 6
        sweep 'x^2' --domain 0:1 --steps 1,2,3,4 --plot steps.svg
        sweep 'x^2' --eps 1e-2,1e-4 --format csv
    """,
    "fourier": """
        build sobolev --expr 'sign(sin(2*pi*x))' --s 0.4 --radius 64 --eps 0.1 --method riesz
        build fourier samples/fourier_rough.csv --eps 0.01
        verify model.onnx
        build fourier samples/fourier_sparse_100d.csv --eps 0.03 --method barron
        build riesz --kind S --k 3,-1 --domain -2:5
        build fourier samples/fourier_smooth.csv --method riesz --s 0.75 --theorem --eps 0.3
        build fourier samples/fourier_sparse_100d.csv --method barron --s 0.5 --theorem --eps 0.05
        sweep sobolev --s 0.75 --radius 8,16,32 --eps 0.1 --plot rate.png
    """,
    "two layers": """
        norm 'tanh(x1 + x2 - x3) + x3*x4' --eps 0.1
        norm fourier samples/fourier_smooth.csv
        norm samples/models/relu_4_512_1_legacy_op17.onnx --radius 2
        build fourier samples/fourier_sparse_100d.csv --method sample --neurons 500
        prune samples/models/relu_4_512_1_legacy_op17.onnx --neurons 8 --domain -1:1 -o small.onnx
        prune small.onnx --eps 0.2 -o smaller.onnx
        prune small.onnx --method sample --neurons 4 -o few.onnx
        fit samples/fit_yield.csv -o fitted.onnx
        eval fitted.onnx samples/fit_yield.csv
    """,
}


@pytest.mark.parametrize("topic", SESSIONS)
def test_commands(cli, samples, topic):
    shutil.copytree(samples, "samples")
    for line in SESSIONS[topic].strip().splitlines():
        done = cli(*shlex.split(line))
        assert done.exit_code == 0, f"{line}\n{done.output}"


def test_specs_from_templates(cli):
    Path("sobolev.toml").write_text(cli("template", "sobolev").stdout, "utf-8")
    report = cli("build", "spec", "sobolev.toml", "--radius", 4, "--json").report
    assert (report["status"], report["truncation_radius"]) == ("proved", 4)
    assert relucli.build("spec", relucli.template("polynomial").encode(), eps=0.01).report[
        "neurons"
    ]


def test_python():
    def step(theta, omega, dt=0.05):
        return theta + dt * omega, omega - dt * 9.81 * np.sin(theta)

    pendulum = relucli.build(step, domain={"theta": (-np.pi, np.pi), "omega": (-8, 8)}, eps=0.01)
    assert pendulum(1.0, 2.0) == pytest.approx(step(1.0, 2.0), abs=0.01)
    square = relucli.build("x^2")
    total = relucli.sum(square, square, weights=["pi", 1], layout="chained")
    assert abs(total(0.5) - (np.pi + 1) / 4) <= total.report["error_bound"]
    root = relucli.explain(total)["derivation"]
    assert (root["rule"], root["depth"]) == ("sum", total.report["theorem"]["depth"])
    with pytest.raises(relucli.Unmet):
        relucli.build("exp(x)", max_depth=1, max_width=4)
