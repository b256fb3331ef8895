"""The assembler carries no more than later layers read, and keeps to the size limits."""

import numpy as np
import pytest

from relucli.compiler.blocks.assemble import assemble
from relucli.compiler.blocks.program import Program
from relucli.core.claim.parse import make_domain
from relucli.core.network import Layer, Tapped
from relucli.errors import Unmet
from relucli.kernel.blocks.prove import bound_blocks, prove_blocks
from relucli.options import Options
from tests.programs import assembled, expr, program

SQUARE = {"x": (-1, 1), "y": (-1, 1)}


def widths(network):
    return [layer.size for layer in network.hidden]


def waves(count, **keywords):
    steps = program(*(f"sin(t+1.1) @ x+{k + 1}*y/{count}" for k in range(count)))
    target = "+".join(f"sin(1.1+x+{k + 1}*y/{count})" for k in range(count))
    output = "+".join(f"v{k}" for k in range(count))
    network, claim = assembled(steps, [output], [target], SQUARE, count / 10, 8, **keywords)
    assert prove_blocks(network.astype("float32"), claim).proved
    return network


def test_no_steps_give_one_affine_map():
    network, claim = assembled([], ["pi*x-y", "2"], ["pi*x-y", "2"], SQUARE, 1e-12)
    assert network.depth == 0 and prove_blocks(network, claim).proved


def test_a_ridge_costs_the_same_in_any_dimension():
    def ridge(count):
        total = "+".join(f"x{k}" for k in range(count))
        steps, box = program(f"cos(t) @ ({total})/{count}"), {f"x{k}": (0, 1) for k in range(count)}
        return assembled(steps, ["v0"], [f"cos(({total})/{count})"], box, 0.01, 9, 3)[0]

    assert widths(ridge(50)) == widths(ridge(1))


def test_parallel_blocks_share_their_linear_parts_and_one_accumulator():
    assert widths(waves(6)) == [6 * 7 + 1]
    assert widths(waves(6, depth=2)) == [6 * 5, 6 * 3 + 1]


def test_later_readers_of_one_direction_share_one_wire():
    lines = ["abs(t) @ z", "sin(t) @ x+y+v0", "cos(t) @ 2*x+2*y-v0", "exp(t) @ -x-y+v0/2"]
    targets = ["sin(x+y+abs(z))", "cos(2*x+2*y-abs(z))", "exp(abs(z)/2-x-y)"]
    box = SQUARE | {"z": (-1, 1)}
    network, claim = assembled(program(*lines), ["v1", "v2", "v3"], targets, box, 9, 2)
    assert widths(network)[0] == 2 + 1 and prove_blocks(network, claim).proved


@pytest.mark.parametrize("limit", [8, 13, 30])
def test_blocks_are_grouped_under_a_width(limit):
    network = waves(12, depth=2, options=Options(max_width=limit))
    assert network.width <= limit
    assert network.depth <= 2 * np.ceil(12 / ((limit - 3) // 5))


@pytest.mark.parametrize(
    "limits", [{"max_width": 4}, {"max_depth": 1}, {"max_width": 20, "max_depth": 2}]
)
def test_a_refusal_names_limits_that_work(limits):
    with pytest.raises(Unmet, match="do not fit") as refusal:
        waves(12, depth=2, options=Options(**limits))
    works = {key: max(limit, refusal.value.facts[key[4:]]) for key, limit in limits.items()}
    waves(12, depth=2, options=Options(**works))


def test_wires_are_provably_on_and_near_one():
    steps = program("sin(t) @ y/1000", "t^2 @ 1000*x+v0", "t^2 @ 1000*x-v0")
    box = {"x": ("-1e-3", "1e-3"), "y": (0, 3000)}
    network, claim = assembled(steps, ["v1-v2"], ["4000*x*sin(y/1000)"], box, 1, 8, 2)
    ranges = prove_blocks(network.astype("float32"), claim).ranges
    wires = [dict.fromkeys(range(size)) for size in widths(network)]
    for block in claim.hints.blocks:
        for layer, neurons in enumerate(block.neurons, block.first_layer):
            for neuron in neurons:
                del wires[layer][neuron]
    ends = [(ranges.low[d][i], ranges.high[d][i]) for d, each in enumerate(wires) for i in each]
    assert len(ends) >= 3 and all(low >= 0 and 1 / 8 < high < 3 for low, high in ends)


def test_parts_that_are_constants_or_lines_take_no_neurons():
    line = Tapped((Layer([[1]], [1]),), (np.array([1.0]),), -1.0)
    steps = program("sin(t) @ x+y", "cos(t) @ x", "sin(t) @ v0+v1/100")
    domain = make_domain("-0.1:0.1", "xy")
    parts = [line, Tapped((), (), 1.0), line]
    network, hints = assemble(Program(tuple(steps), (expr("v2"),)), parts, domain, Options())
    assert network.depth == 0
    worst = abs(0.21 - np.sin(np.sin(0.2) + np.cos(0.1) / 100))
    assert worst <= bound_blocks(network, domain, hints).errors[0].size < 1.2 * worst
