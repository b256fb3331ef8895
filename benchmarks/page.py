"""docs/benchmarks.md: the tables that a user would decide by, from one run."""

import os
import platform
from importlib.metadata import version

from benchmarks import (
    catalogue,
    commands,
    convert,
    fourier,
    fresh,
    learning,
    milp,
    plants,
    several_inputs,
    soundness,
    whole,
)
from benchmarks.harness import import_seconds

SECTIONS = {
    "One input": [catalogue.sizes, fresh.against_release, catalogue.times],
    "Several inputs": [
        whole.efforts,
        whole.fresh_formulas,
        convert.models,
        plants.plants,
        several_inputs.published,
    ],
    "Using a network": [commands.commands, milp.solving, soundness.verdicts],
    "Fourier sums and data": [fourier.sizes, learning.fitting],
}
OPENING = """# Benchmarks

```text
pip install -e '.[test,solvers,baselines]'
python -m benchmarks > docs/benchmarks.md    # this page, in about an hour on two cores
python -m benchmarks tables                  # one topic; a wrong name lists them
```

The figures are from {machine}, with Python {python}, numpy {numpy}, onnxruntime {runtime} and
one BLAS thread to a process. *The import* is `python -c "import numpy, onnx, onnxruntime"`, which
took {seconds:.2f} s. Seconds vary by tens of percent, so compare ratios. Sizes repeat on one
machine, and can differ by a neuron or two on another. Means are geometric.
"""


def parts():
    yield OPENING.format(
        machine=f"{os.cpu_count()} {platform.machine()} cores",
        python=platform.python_version(),
        numpy=version("numpy"),
        runtime=version("onnxruntime"),
        seconds=import_seconds(),
    )
    for heading, tables in SECTIONS.items():
        yield f"## {heading}\n"
        yield from (table() for table in tables)
