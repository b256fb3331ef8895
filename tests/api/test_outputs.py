"""No command loses a file."""

import os
import shutil
import subprocess
import sys

import onnx
import pytest
from click.testing import CliRunner

import relucli
from relucli.cli.main import relucli as commands

TABLE = "x,y\n" + "".join(f"{i / 40},{abs(i - 9) / 40}\n" for i in range(41))
posix = pytest.mark.skipif(os.name != "posix", reason="needs links and /dev/stdout")


@pytest.fixture(scope="module")
def model():
    return bytes(relucli.build("abs(x)", method="shallow"))


@pytest.fixture
def files(cli, tmp_path, model):
    """Their names have no ending, so that only being an input can protect them."""
    contents = {
        "model": model,
        "other": model,
        "table": TABLE.encode(),
        "spec": b'inputs.x = [0, 1]\noutputs.y = "x"',
        "waves": b"k1,cos,sin\n1,1,0\n",
    }
    for name, data in contents.items():
        (tmp_path / name).write_bytes(data)
    return contents


def run(*args, **streams):
    return subprocess.run([sys.executable, "-m", "relucli", *args], **streams).returncode


@posix
@pytest.mark.parametrize("link", [None, os.link, os.symlink])
@pytest.mark.parametrize(
    ("command", "victim"),
    [
        ("build table table", "table"),
        ("build spec spec", "spec"),
        ("build fourier waves", "waves"),
        ("eval model table", "model"),
        ("eval model table", "table"),
        ("convert model", "model"),
        ("prune model --neurons 1", "model"),
        ("prune model --neurons 1 --data table", "table"),
        ("fit table", "table"),
        ("export model --format lp", "model"),
        ("plot model --format png", "model"),
        ("compose other model", "model"),
        ("sum other model", "model"),
        ("stack model other", "model"),
    ],
)
def test_an_input_is_never_the_output(cli, tmp_path, files, command, victim, link):
    if link:
        link(victim, "alias")
    result = cli(*command.split(), "-o", "alias" if link else f"./{victim}")
    assert result.exit_code == 2 and "is also an input" in result.stderr
    assert (tmp_path / victim).read_bytes() == files[victim]
    assert not list(tmp_path.glob(".relucli*"))


def test_a_plot_does_not_replace_the_table_that_it_sweeps(tmp_path):
    (table := tmp_path / "table.svg").write_text(TABLE)
    with pytest.raises(relucli.BadInput, match="is also an input"):
        relucli.sweep("table", table, eps=0.1, plot=table)
    assert table.read_text() == TABLE
    assert relucli.build("table", table).report["status"] == "proved"  # the guard has ended


def test_a_result_is_not_saved_as_another_format(tmp_path):
    with pytest.raises(relucli.BadInput, match="end the name in \\.onnx"):
        relucli.build("x").save(tmp_path / "data.csv")


def test_external_weights_are_an_input(cli, tmp_path, model):
    proto = onnx.load_from_string(model)
    onnx.save(proto, "m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)
    shutil.copy("m.data", "kept")
    result = cli("convert", "m.onnx", "-o", "m.data")
    assert result.exit_code == 2 and "is also an input" in result.stderr
    assert (tmp_path / "m.data").read_bytes() == (tmp_path / "kept").read_bytes()


@posix
def test_redirections_lose_nothing(tmp_path, files):
    (log := tmp_path / "log").write_text("kept\n")
    with log.open("a") as stream:
        assert run("eval", "model", "-o", "/dev/stdout", input=b"-1\n", stdout=stream) == 0
        relucli.eval_stream("model", b"0\n", output=f"/dev/fd/{stream.fileno()}")
    assert log.read_text().split() == ["kept", "1", "0"]
    with open("table") as stream:
        assert run("build", "table", "-", "-o", "table", stdin=stream) == 2
    with open("table", "a") as stream:  # it would read its own answers without end
        assert run("eval", "model", "table", stdout=stream) == 2
    assert (tmp_path / "table").read_text() == TABLE


@pytest.mark.parametrize(
    "command",
    [
        "build x -o out.lp",
        "build x -o data.CSV",
        "build x -o --json",
        "build x -o --jsn",
        "build x -o=m.onnx",
        "convert model -o out.json",
        "sum model -o out.png",
        "eval model table -o out.onnx",
        "export model --format lp -o out.json",
        "plot model --format png -o out.svg",
        "sweep x --plot --json",
    ],
)
def test_a_name_that_means_something_else_is_refused(tmp_path, files, command):
    assert CliRunner().invoke(commands, command.split()).exit_code == 2
    assert {path.name for path in tmp_path.iterdir()} == set(files)


@pytest.mark.parametrize(
    "command", ["build x -o eps0.01", "build x -o ./--json", "export model --format lp -o m.txt"]
)
def test_other_names_will_do(cli, tmp_path, files, command):
    assert cli(*command.split()).exit_code == 0
    assert (tmp_path / command.split()[-1]).stat().st_size
