"""Programs of blocks for the tests, each block a polyline through its function."""

from fractions import Fraction

import numpy as np

from relucli.compiler.blocks.assemble import assemble
from relucli.compiler.blocks.program import Program
from relucli.core.claim.claim import Claim, Output
from relucli.core.claim.hints import Step, T, block_value
from relucli.core.claim.parse import make_domain
from relucli.core.expression.parse import parse
from relucli.core.network import Layer, Tapped
from relucli.guess.floats import function_of
from relucli.kernel.blocks.steps import bound_steps
from relucli.options import Options

VALUES = {f"v{k}": block_value(k) for k in range(64)} | {"t": T}


def expr(text):
    """v0, v1, ... are the values of the steps."""
    return parse(text, VALUES)


def program(*lines):
    """Each line is "function @ argument", with an optional "@ reading"."""
    return [Step(*map(expr, line.split("@"))) for line in lines]


def polyline(step, span, cells, depth=1):
    """The interpolant on equal cells, with its hinges dealt out over `depth` tapped layers."""
    x = np.linspace(*span.inner, cells + 1)
    y = function_of(step.function)(x)
    bends = np.diff(np.diff(y) / np.diff(x), prepend=0)
    origin = x[0] - (x[-1] - x[0]) / 4
    hidden, taps = [], []
    for layer, knots in enumerate(np.array_split(np.arange(1, cells), depth)):
        carries = int(layer == 0 or layer < depth - 1)
        bias = np.r_[[0.0] * carries, origin - x[knots]] - (0 if layer else origin)
        weight = np.zeros((len(bias), hidden[-1].size if layer else 1))
        weight[:, 0] = 1
        hidden.append(Layer(weight, bias))
        taps.append(np.r_[[0 if layer else bends[0]] * carries, bends[knots]])
    return Tapped(tuple(hidden), tuple(taps), y[0] - bends[0] * (x[0] - origin))


def assembled(steps, outputs, targets, domain, eps, cells=16, depth=1, options=None):
    """(network, claim), where `domain` maps each input to its ends."""
    box = make_domain(domain, list(domain))
    spans = bound_steps(tuple(steps), box).spans
    depths = np.broadcast_to(depth, len(steps))
    parts = [polyline(s, span, cells, d) for s, span, d in zip(steps, spans, depths, strict=True)]
    network, hints = assemble(
        Program(tuple(steps), tuple(map(expr, outputs))), parts, box, options or Options()
    )
    claimed = (Output(f"y{k}", expr(each), Fraction(eps)) for k, each in enumerate(targets))
    return network, Claim(box, tuple(claimed), hints=hints)
