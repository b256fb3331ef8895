"""Converting the sample models of 2-32-32-1, beside relucli 0.1.0."""

import tempfile
from pathlib import Path

from benchmarks.harness import Table, cli, in_parallel

MODELS = Path(__file__).parents[1] / "samples" / "models"
TOLERANCES = (1e-2, 1e-3)
NEURONS_BEFORE = {
    "gelu_legacy_op17": (667, 1061),
    "sigmoid_legacy_op17": (614, 1150),
    "silu_dynamo_op20": (617, 939),
    "softplus_dynamo_op20": (419, 716),
    "tanh_legacy_op17": (739, 1168),
}


def _row(name):
    row = [name.split("_")[0]]
    with tempfile.TemporaryDirectory() as folder:
        for eps, before in zip(TOLERANCES, NEURONS_BEFORE[name], strict=True):
            path, options = Path(folder, "relu.onnx"), ("--domain", "-1:1", "--eps", eps, "--json")
            done = cli("convert", MODELS / f"{name}.onnx", *options, "-o", path)
            cli("verify", path)
            row += [done.report["neurons"], done.report["neurons"] / before, done.seconds]
    return row


def models():
    return Table(
        "Converted models",
        ["activation", "at 1e-2", "÷ 0.1.0", "seconds", "at 1e-3", "÷ 0.1.0", "seconds"],
        in_parallel(_row, NEURONS_BEFORE),
        "The neurons of the trained 2-32-32-1 models of `samples/models` on [-1, 1]², at the "
        "default effort. Times are of the whole command. `verify` proves each file again.",
    )


def run():
    return [models()]
