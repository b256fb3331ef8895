"""Small models as scikit-learn (by skl2onnx) and PyTorch export them, converted as a user would.

Each has two inputs. The first are fitted to made-up data, and the second have random weights.
"""

from pathlib import Path

import numpy as np
import pytest

import relucli
from tests.networks import onnx_run, onnx_session

EXPORTS = sorted((Path(__file__).parent / "exported").glob("*.onnx"))


def run_original(path, rows):
    """The last output, which for a classifier holds its probabilities."""
    session = onnx_session(path)
    last = session.run(None, {session.get_inputs()[0].name: rows})[-1]
    if isinstance(last, list):
        last = [list(by_class.values()) for by_class in last]
    return np.reshape(last, (len(rows), -1))


@pytest.mark.parametrize("path", EXPORTS, ids=lambda path: path.stem)
def test_an_export_is_run_and_converted(path):
    domain = {"T": "280:360", "p": "1:5"} if "scaler" in path.stem else "-1:1"
    result = relucli.convert(path, domain=domain, eps=0.03)
    rows = result.model.claim.domain.sample(2000, seed=3).astype("float32")
    original = run_original(path, rows)
    assert np.allclose(relucli.eval(path, rows), original, atol=1e-5)
    assert np.abs(onnx_run(result.data, rows) - original).max() <= 0.03 + 1e-5
