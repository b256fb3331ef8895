"""The main path, as a user types it."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

RELUCLI = [sys.executable, "-m", "relucli"]
ENV = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}


def values(cli, *points):
    result = cli("eval", "model.onnx", stdin="".join(f"{x!r}\n" for x in points))
    assert result.exit_code == 0, result.stderr
    return np.array(result.stdout.split(), dtype=float)


def test_the_example(cli):
    built = cli("build", "cos", "--a", 3, "--eps", "1e-4", "--json").report
    assert (built["status"], built["dtype"]) == ("proved", "float32")
    assert built["neurons"] <= 26 and built["shallow_neurons"] >= 110
    assert built["observed_error"] <= built["error_bound"] <= 1e-4

    inspected = cli("inspect", "model.onnx", "--json").report
    assert inspected["claimed_error"] == built["error_bound"] and "error_bound" not in inspected
    verified = cli("verify", "model.onnx", "--json").report
    for key in ("status", "error_bound", "neurons", "unstable", "params", "width", "depth"):
        assert verified[key] == built[key]
    x = np.linspace(-1, 1, 21)
    assert np.abs(values(cli, *x.tolist()) - np.cos(3 * x)).max() <= 1e-4


def test_the_report_for_people(cli):
    text = cli("build", "exp(x)", "--domain", "-4:0").stdout
    for part in ("proved", "exp(x)", "[-4, 0]", "Υ^{", "observed", "best shallow", "model.onnx"):
        assert part in text


def test_the_same_command_gives_the_same_bytes(cli):
    def in_a_new_process(seed):
        command = [*RELUCLI, "build", "tanh(x)*x^2", "--domain", "-1:3", "-o", "-"]
        env = ENV | {"PYTHONHASHSEED": seed}
        return subprocess.run(command, env=env, capture_output=True, check=True).stdout

    assert in_a_new_process("1") == in_a_new_process("2")
    assert not os.listdir()


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (["-x^2"], -0.25),
        (["-x*cos(x)"], -0.5 * np.cos(0.5)),
        (["-omega"], -0.5),
        (["expr", "2^-x"], 2**-0.5),
        (["poly", "--coeffs", "-1,-2,0,0.5", "--domain", "t=0:2"], -1.9375),
        (["sin", "--a", "-pi/2"], -np.sin(np.pi / 4)),
    ],
)
def test_targets_as_people_type_them(cli, target, expected):
    assert cli("build", *target, "--eps", 0.01).exit_code == 0
    assert values(cli, 0.5)[0] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["x", "--eps", "0"], "--eps"),
        (["x", "--eps", "-1"], "--eps"),
        (["x", "--eps", "nan"], "--eps"),
        (["x", "--eps"], "--eps"),
        (["x", "--domain", "1:1"], "--domain"),
        (["x", "--domain", "2:1"], "--domain"),
        (["x*y", "--domain", "x=0:1"], "--domain y="),
        (["x", "--max-width", "0"], "--max-width"),
        (["x", "--max-weight", "0.5"], "--max-weight"),
        (["x", "--a", "3"], "build cos"),
        (["x", "--neurons", "3"], "--method sample"),
        (["x", "--theorem"], "build fourier"),
        (["cos", "x"], "--a 3"),
        (["poly"], "--coeffs"),
        (["spec"], "FILE"),
        (["samples.csv"], "build table"),
        (["x", "-o", "missing/a.onnx"], "missing"),
        (["log(x)", "--domain", "0:1"], "log(x)"),
        (["tan(x)", "--domain", "0:2"], "1.57"),
        (["sqrt(x)"], "sqrt(x)"),
        (["x", "--rel-eps", "0.01"], "--eps"),
        (["__import__('os')"], "'"),
        (["9^9^9^9"], "large"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(cli, args, cause):
    result = cli("build", *args)
    assert result.exit_code == 2 and cause in result.stderr
    assert not result.stdout and not os.listdir()


def test_an_unmet_limit_is_exit_1_and_json_says_so(cli):
    result = cli("build", "exp(x)", "--max-width", 3, "--max-depth", 1, "--json")
    assert (result.exit_code, result.report["status"]) == (1, "unmet")
    assert "--max-" in result.report["message"] and not os.listdir()


def test_the_default_output_replaces_only_our_own_file(cli):
    Path("model.onnx").write_bytes(b"somebody's work")
    assert cli("build", "x^2").exit_code == 2
    assert Path("model.onnx").read_bytes() == b"somebody's work"
    assert cli("build", "x^2", "-o", "model.onnx").exit_code == 0
    assert cli("build", "abs(x)").exit_code == 0
    assert values(cli, -0.5)[0] == pytest.approx(0.5, abs=1e-3)


def test_a_pipe_carries_the_file_and_the_report_goes_aside(cli):
    built = cli("build", "x^2", "-o", "-", "--json")
    assert json.loads(built.stderr)["status"] == "proved"
    assert cli("verify", "-", stdin=built.stdout_bytes).exit_code == 0


def test_a_closed_pipe_is_quiet(cli):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*RELUCLI, "build", "abs(x)", "-o", "-"]
    done = subprocess.run(command, env=ENV, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (128 + signal.SIGPIPE, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_report_to_a_full_disk_is_one_message(cli):
    with open("/dev/full", "wb") as full:
        done = subprocess.run([*RELUCLI, "template"], env=ENV, stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1) and b"space" in done.stderr


def test_an_interrupted_write_leaves_nothing(cli, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    result = cli("build", "abs(x)")
    assert (result.exit_code, result.output, os.listdir()) == (130, "", [])


def test_progress_shows_on_a_terminal_only(cli):
    script = "import relucli.cli.common as c, relucli.cli.main as m; c.QUIET_SECONDS = 0; m.main()"
    command = [sys.executable, "-c", script, "build", "x^2"]
    screen, terminal = os.openpty()
    subprocess.run(command, env=ENV, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    os.close(terminal)
    shown = os.read(screen, 1 << 16)
    os.close(screen)
    assert b" s)" in shown and shown.endswith(b"\r\x1b[K")
    assert subprocess.run(command, env=ENV, capture_output=True, check=True).stderr == b""


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from relucli.cli.main import relucli\n"
        "relucli(['--help'], standalone_mode=False)\n"
        "assert not {'numpy', 'onnx', 'flint'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], env=ENV, capture_output=True, check=True)


def test_a_build_of_one_input_imports_only_what_it_needs(tmp_path):
    """Each of these is a noticeable share of such a build's time."""
    heavy = {"onnx", "ml_dtypes", "scipy", "matplotlib", "sympy", "pandas", "relucli.learning"}
    heavy |= {"relucli.formats.onnx.foreign", "relucli.compiler.blocks", "relucli.kernel.blocks"}
    script = (
        "import sys; from relucli.cli.main import relucli\n"
        "for _ in 'new', 'replaced': relucli(['build', 'exp(x)'], standalone_mode=False)\n"
        f"assert not (found := {heavy} & set(sys.modules)), found\n"
        "import onnx; from relucli.formats.onnx.messages import messages\n"
        "assert messages.ModelProto is onnx.ModelProto\n"
        "onnx.checker.check_model('model.onnx', full_check=True)"
    )
    subprocess.run([sys.executable, "-c", script], env=ENV, cwd=tmp_path, check=True)
