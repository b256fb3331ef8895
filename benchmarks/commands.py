"""The everyday verbs on a small and a large network, through the command line and the API."""

import os
import tempfile
from pathlib import Path

import relucli
from benchmarks.harness import Table, cli, import_seconds, timed

WAVES = "+".join(f"tanh({i}*x{i}-x{i + 1})*x{i + 2}" for i in range(1, 9))
NETWORKS = {
    "cos 3x, 1e-4": ("cos(3*x)", 1e-4),
    "cos 3x, 1e-10": ("cos(3*x)", 1e-10),
    "8 products in 10 inputs, 1e-3": (WAVES, 1e-3),
}


def run():
    table = Table(
        "Commands",
        ["network", "verb", "CLI ÷ import", "API ÷ import", "CLI MB"],
        note='Times are multiples of `python -c "import numpy, onnx, onnxruntime"`, which took '
        f"{import_seconds():.2f} s. The API's leave out imports. `relucli --help` takes "
        f"{min(cli('--help').seconds for _ in range(3)) / import_seconds():.2f} of it.",
    )
    relucli.plot(relucli.build("x^2"), format="png")  # the imports
    with tempfile.TemporaryDirectory() as folder:
        model, picture, program = (Path(folder, name) for name in ("a.onnx", "a.png", "a.lp"))
        for label, (target, eps) in NETWORKS.items():
            for verb, operand, options in (
                ("build", target, {"eps": eps, "output": model}),
                ("verify", model, {}),
                ("inspect", model, {}),
                ("export", model, {"output": program}),
                ("plot", model, {"output": picture}),
            ):
                flags = [word for key, value in options.items() for word in (f"--{key}", value)]
                done = cli(verb, os.fspath(operand), *flags)
                seconds = timed(getattr(relucli, verb), operand, **options)[1]
                ratios = [each / import_seconds() for each in (done.seconds, seconds)]
                table.rows.append([label, verb, *ratios, done.megabytes])
    return [table]
