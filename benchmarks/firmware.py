"""One row at a time: the exported C function against onnxruntime."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

import relucli
from benchmarks.catalogue import microseconds
from benchmarks.harness import Table, geometric_mean, timed

CASES = [
    ("cos(3*x)", {"eps": 1e-4}),
    ("gelu(x)", {"domain": "-8:8", "eps": 1e-5}),
    ("x*sin(y)", {"eps": 1e-3}),
    ("exp(x)", {"eps": 1e-7, "method": "shallow"}),
]
# Each input depends on the last output, so this is the latency of a call, not its throughput.
CALLER = """
#include <stdio.h>
#include <time.h>
void relucli_net(const REAL *x, REAL *y);
int main(void) {
    REAL x[8] = {0}, y[8] = {0};
    long calls = 0;
    clock_t start = clock();
    do for (int i = 0; i < 1000; i++, calls++) {
        x[0] = (REAL)(i * 617 % 1000) / 500 - 1 + y[0] * (REAL)1e-9;
        x[1] = -x[0] * x[0];
        relucli_net(x, y);
    } while (clock() - start < CLOCKS_PER_SEC / 5);
    printf("%g", 1e6 * (clock() - start) / CLOCKS_PER_SEC / calls);
}
"""


def run():
    columns = ["target", "eps", "parameters", "export s", "C (µs)", "onnxruntime (µs)", "speed-up"]
    table = Table("One row in C", columns)
    for target, options in CASES:
        built = relucli.build(target, **options)
        real = "float" if built.report["dtype"] == "float32" else "double"
        with tempfile.TemporaryDirectory() as folder:
            _, seconds = timed(relucli.export, built, output=Path(folder, "net.c"))
            Path(folder, "main.c").write_text(CALLER)
            command = ["cc", "-O2", f"-DREAL={real}", "net.c", "main.c", "-o", "main"]
            subprocess.run(command, cwd=folder, check=True)
            ours = float(subprocess.check_output([Path(folder, "main")]))
        theirs = microseconds(built, np.zeros((1, len(built.report["inputs"]))))
        sizes = [options["eps"], built.report["params"]]
        table.rows.append([target, *sizes, seconds, ours, theirs, theirs / ours])
    mean = geometric_mean(row[-1] for row in table.rows)
    table.note = (
        "cc -O2, against onnxruntime called from Python on one thread. The last network has one "
        f"layer. The speed-up has a geometric mean of {mean:.0f}."
    )
    return [table]
