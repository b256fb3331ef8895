"""Plants of 6 and 16 inputs: the two templates, and harder versions of them."""

import relucli
from benchmarks.harness import Table, cpu_timed, in_parallel
from relucli.formats.onnx.write import serialize

LONGER_STEP = ("dt = 0.02", "dt = 0.05")
# (template, a change to its text, the neurons of relucli 0.1.0)
CASES = [
    ("double_pendulum", None, 266),
    ("quadrotor", None, 180),
    ("double_pendulum", LONGER_STEP, 308),
    ("quadrotor", LONGER_STEP, 284),
    ("quadrotor", ("yaw = [-0.6, 0.6]", 'yaw = "-pi:pi"'), 289),
]


def _row(case):
    name, change, before = case
    text = relucli.template(name)
    assert change is None or change[0] in text
    spec = (text.replace(*change) if change else text).encode()
    result, seconds = cpu_timed(relucli.build, "spec", spec)
    assert relucli.verify(serialize(result.model))["status"] == "proved"
    neurons = result.report["neurons"]
    return [name, change and change[1], neurons, neurons / before, seconds]


def plants():
    return Table(
        "Plants",
        ["template", "changed to", "neurons", "÷ 0.1.0", "CPU (s)"],
        in_parallel(_row, CASES),
        "One Euler step of 6 and of 16 inputs, to 0.01 in every state, at the default effort. "
        "The templates' short step and small angles are where fits gain; the changed rows show "
        "harder ones.",
    )


def run():
    return [plants()]
