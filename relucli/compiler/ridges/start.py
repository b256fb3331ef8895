"""The network from which a refit starts: a network of one input for each ridge of the stand-ins."""

from dataclasses import replace
from fractions import Fraction
from itertools import product

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.blocks.assemble import assemble
from relucli.compiler.blocks.budget import shares
from relucli.compiler.blocks.program import Program
from relucli.compiler.curve.goal import Goal
from relucli.compiler.curve.search import search
from relucli.compiler.ridges.standin import StandIn, fit_stand_in
from relucli.compiler.whole.samples import SamplePoints, Samples, spread_points
from relucli.core.claim.hints import Step, T, block_value
from relucli.core.expression.node import Expr, linear, var
from relucli.core.network import Layer, Network, Tapped
from relucli.errors import Shortfall
from relucli.options import Options

# Errors are in tolerances. The stand-in takes one, and a refit lowers the total to a quarter or so.
RIDGES_ERROR = 2.8
# The ridges and their degree, tried in turn, by the number of directions in which the target varies
SHAPES = {2: ((14, 18), (20, 30)), 3: ((24, 12), (40, 16))}
# For each try, the error at which its stand-in is taken. Past HOPELESS there is no further try.
TAKEN, HOPELESS = (1.3, 3.0), 15.0
POINTS_PER_COEFFICIENT = 5


def ridge_network(samples: Samples, options: Options, share: float, seed: int) -> Network:
    """A network whose error is a few times this share of the tolerance.

    Raises Shortfall if no sum of ridges is near the target, or none fits the size limits.
    """
    domain, rng = samples.claim.domain, np.random.default_rng(seed)
    steps: list[Step] = []
    parts: list[Tapped] = []
    outputs = []

    def form(weight: Floats, bias: float = 0.0) -> Expr:
        """weight·(the projected inputs) + bias, over the claim's inputs."""
        terms = zip(weight @ samples.project.weight, domain.names, strict=True)
        offset = Fraction(float(weight @ samples.project.bias) + bias)
        return linear([(Fraction(each), var(name)) for each, name in terms], offset)

    for output in range(len(samples.claim.outputs)):
        stand_in = _stand_in(samples, output, share, rng)
        terms = [(1, block_value(len(steps) + k)) for k in range(len(stand_in.ridges))]
        outputs.append(linear([(1, form(stand_in.slopes, stand_in.offset)), *terms]))
        # The layout reads only a step's argument, and no proof will see these steps.
        steps += [Step(T, form(ridge.direction)) for ridge in stand_in.ridges]
        parts += _ridge_networks(stand_in, options)
    network, _ = assemble(Program(tuple(steps), tuple(outputs)), parts, domain, options)
    last, restore = network.layers[-1], samples.restore
    return Network((*network.hidden, Layer(restore.weight @ last.weight, restore(last.bias))))


def _stand_in(samples: Samples, output: int, share: float, rng: np.random.Generator) -> StandIn:
    rank = samples.project.size
    for (count, degree), taken in zip(SHAPES[rank], TAKEN, strict=True):
        points = _points(samples, POINTS_PER_COEFFICIENT * count * degree)
        rows, values, gains = (
            each.astype(float)
            for each in (points.inputs.T, points.centre[output], points.gain[output])
        )
        try:
            found = fit_stand_in(rows, values, gains / share, _directions(count, rank, rng), degree)
        except (np.linalg.LinAlgError, ValueError):  # the tolerance spans too many decades
            break
        if found.error <= taken:
            return found
        if found.error > HOPELESS:
            break
    raise Shortfall("no short sum of ridges is near the target")


def _points(samples: Samples, count: int) -> SamplePoints:
    """The corners, and points that crowd towards the faces as a polynomial's nodes should."""
    inputs = len(samples.claim.domain.names)
    corners = np.array(list(product((-1, 1), repeat=inputs)))
    return samples.at(np.r_[corners, np.sin(np.pi / 2 * spread_points(count, inputs))])


def _directions(count: int, rank: int, rng: np.random.Generator) -> Floats:
    """Evenly spread over half a circle or half a sphere, and turned at random."""
    index = np.arange(count) + 0.5
    angle = np.pi * (index / count if rank == 2 else index * (1 + 5**0.5))
    height = index / count * (rank - 2)
    radius = np.sqrt(1 - height**2)
    directions = np.c_[radius * np.cos(angle), radius * np.sin(angle), height][:, :rank]
    return directions @ np.linalg.qr(rng.normal(size=(rank, rank)))[0]


def _ridge_networks(stand_in: StandIn, options: Options) -> list[Tapped]:
    if not stand_in.ridges:
        return []
    pieces = np.array([ridge.pieces for ridge in stand_in.ridges])
    is_deep = options.max_depth != 1 and options.minimize != "depth"
    errors = shares(np.ones((1, len(pieces))), np.array([RIDGES_ERROR]), pieces, is_deep)
    # Under a limit on the width, wires must carry the inputs and the sums past each ridge.
    wires = len(stand_in.slopes) + 1
    limits = replace(options, max_width=options.max_width and max(options.max_width - wires, 2))
    goals = (
        Goal(ridge.function, -1.0, 1.0, error * stand_in.tolerance)
        for ridge, error in zip(stand_in.ridges, errors.tolist(), strict=True)
    )
    return [search(goal, limits, quick=True, block=True)[0].tapped for goal in goals]
