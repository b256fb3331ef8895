import gc
import json
import os
from dataclasses import replace
from pathlib import Path

# As in the command itself, and before numpy or onnxruntime is imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import pytest
from click.testing import CliRunner

from relucli.cli.main import relucli

gc.set_threshold(20_000)  # as in the command itself


@pytest.fixture(scope="session")
def samples():
    return Path(__file__).parent.parent / "samples"


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run a command in a scratch folder. With --json, the result has its `report`."""
    monkeypatch.chdir(tmp_path)

    def run(*args, stdin=None):
        result = CliRunner().invoke(relucli, list(map(str, args)), stdin, catch_exceptions=False)
        if "--json" in args and "-" not in args:
            result.report = json.loads(result.stdout)
        return result

    return run


@pytest.fixture
def brief_fits(monkeypatch):
    """A fit that meets its tolerance is hardly shrunk, for tests that are not about its size."""
    from relucli.compiler.whole.contest import BUDGETS

    usual = BUDGETS["normal"]
    monkeypatch.setitem(BUDGETS, "normal", replace(usual, reduce_work=usual.reduce_work / 30))
