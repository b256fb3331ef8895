"""Every command and snippet in the manual runs, and every link leads somewhere."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from docs.write_commands import PAGE, reference
from relucli.cli.main import COMMANDS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PLAIN_COMMAND = re.compile(r"relucli( +([\w.,:=/+-]+|'[^']*'))+( +#.*)?")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def shell(script):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = ["bash", "-e", "-o", "pipefail", "-c", script]
    done = subprocess.run(command, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, f"{script}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def run_lines(script, cli):
    """A command that needs nothing of the shell runs in this process, which saves starting one."""
    for line in script.replace("\\\n", " ").splitlines():
        if PLAIN_COMMAND.fullmatch(line):
            done = cli(*shlex.split(line, comments=True)[1:])
            assert done.exit_code == 0, f"{line}\n{done.output}"
        else:
            shell(line)


@pytest.fixture
def scratch(tmp_path, monkeypatch, samples):
    shutil.copytree(samples, tmp_path / "samples")
    monkeypatch.chdir(tmp_path)


@each_page
def test_snippets_run(page, scratch, cli):
    if page.stem == "solvers":
        for module in ("highspy", "omlt", "maraboupy"):
            pytest.importorskip(module)
    names = {}
    blocks = re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text("utf-8"), re.M | re.S)
    for language, code in blocks:
        if language == "python":
            exec(code, names)
        elif language == "sh" and "-m venv" not in code:  # .ci/run has those that install
            run_lines(code, cli)


@each_page
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text("utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_command_reference_is_current():
    assert PAGE.read_text("utf-8") == reference(), "run: python docs/write_commands.py"


@pytest.mark.parametrize("command", COMMANDS)
def test_every_help_has_an_example(cli, command):
    assert re.search(rf"Example.*relucli {command}\b", cli(command, "--help").stdout, re.S)


def test_shell_completion():
    asked = "COMP_WORDS='relucli build --method cas' COMP_CWORD=3 _RELUCLI_COMPLETE=bash_complete"
    assert shell(f"{asked} relucli").split() == ["plain,cascade"]


def test_the_samples_script_builds_every_kind(scratch):
    statuses = shell("sh samples/build_all.sh").count("status")
    assert statuses == len(list(Path().glob("*.onnx"))) == 10
