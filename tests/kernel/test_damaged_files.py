"""A few of the damaged files of benchmarks/soundness.py, and that its referee can object."""

from benchmarks.soundness import ORIGINALS, trial
from relucli.kernel import verdict


def test_no_verdict_on_a_damaged_file_is_false():
    found = [trial(seed) for seed in range(2 * len(ORIGINALS))]
    assert {"proved", "refuted"} <= {status for _, status, _ in found}
    assert not any(is_false for *_, is_false in found)


def test_a_kernel_that_proves_everything_is_caught(monkeypatch):
    trial(0)  # its original is built, and kept, by the true kernel
    monkeypatch.setattr(verdict, "_holds", lambda *_: True)
    assert any(trial(seed * len(ORIGINALS))[2] for seed in range(8))
