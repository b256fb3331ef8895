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


def _costs(target, eps, folder):
    model, picture, program = (Path(folder, name) for name in ("a.onnx", "a.png", "a.lp"))
    for verb, operand, options in (
        ("build", target, {"eps": eps, "output": model}),
        ("verify", model, {}),
        ("inspect", model, {}),
        ("explain", model, {}),
        ("export", model, {"output": program, "eps": max(eps, 1e-6)}),
        ("plot", model, {"output": picture}),
    ):
        flags = [word for key, value in options.items() for word in (f"--{key}", value)]
        done = cli(verb, os.fspath(operand), *flags)
        seconds = timed(getattr(relucli, verb), operand, **options)[1]
        ratio = done.seconds / import_seconds()
        yield verb, f"{done.seconds:.2f} ({ratio:.1f}×) / {seconds:.2f} / {done.megabytes:.0f}"


def commands():
    relucli.plot(relucli.build("x^2"), format="png")  # the imports
    with tempfile.TemporaryDirectory() as folder:
        costs = [dict(_costs(*each, folder)) for each in NETWORKS.values()]
    return Table(
        "Commands",
        ["command", *NETWORKS],
        [[verb, *(each[verb] for each in costs)] for verb in costs[0]],
        "Seconds on the command line (and over the import) / seconds in the API, without imports "
        f"/ peak MB. `export` writes an LP file, to 1e-6 at the finest. "
        f"`relucli --help` takes {min(cli('--help').seconds for _ in range(3)):.2f} s.",
    )


def run():
    return [commands()]
