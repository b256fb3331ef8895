"""Plants of 6 and 16 inputs: the two templates, and harder versions of them."""

import time

import relucli
from benchmarks.harness import Table
from relucli.formats.onnx.write import serialize

LONGER_STEP = ("dt = 0.02", "dt = 0.05")
# (template, a change to its text, the neurons of relucli 0.1.0)
CASES = [
    ("double_pendulum", None, 266),
    ("double_pendulum", ("[build]", '[build]\neffort = "thorough"'), 266),
    ("quadrotor", None, 180),
    ("double_pendulum", LONGER_STEP, 308),
    ("quadrotor", LONGER_STEP, 284),
    ("quadrotor", ("yaw = [-0.6, 0.6]", 'yaw = "-pi:pi"'), 289),
]


def run():
    table = Table(
        "Plants",
        ["template", "changed to", "0.1.0", "neurons", "ratio", "method", "build s"],
        note="One Euler step, to 0.01 in every state, by default at normal effort. Every result "
        "is proved, and verified again. Times are in CPU seconds.",
    )
    for name, change, before in CASES:
        text = relucli.template(name)
        assert change is None or change[0] in text
        spec = (text.replace(*change) if change else text).encode()
        start = time.process_time()
        result = relucli.build("spec", spec)
        seconds = time.process_time() - start
        assert relucli.verify(serialize(result.model))["status"] == "proved"
        neurons, method = result.report["neurons"], result.report["method"]
        row = [
            name,
            change and change[1].splitlines()[-1],
            before,
            neurons,
            neurons / before,
            method,
        ]
        table.rows.append([*row, seconds])
    return [table]
