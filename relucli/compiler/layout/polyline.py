"""Networks that compute a given polyline, with a ReLU for each corner."""

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.layout.carry import CLEARANCE, power_of_two
from relucli.core.network import Layer, Network


def polyline_network(x: Floats, y: Floats) -> Network:
    """One hidden layer for the polyline through (x, y), or none if it is a line.

    The hinges face away from one piece, so the steep ones near the ends are mostly off. That
    piece's slope takes one more neuron, which is always on, unless the piece is flat.

    >>> hat = polyline_network(np.array([0, 1, 2, 3]), np.array([0, 0, 1, 0]))
    >>> hat.neurons, hat(np.array([[0.5], [2.0], [2.5]])).ravel().tolist()
    (2, [0.0, 1.0, 0.5])
    """
    slopes = np.diff(y) / np.diff(x)
    if len(slopes) == 1:
        return Network((Layer(slopes[None], y[:1] - slopes * x[0]),))
    base = int(np.argmin(np.abs(slopes)))
    knots, bends = x[1:-1], np.diff(slopes)
    facing = np.where(np.arange(len(knots)) < base, -1.0, 1.0)
    offset = y[base]
    if slopes[base]:
        start = x[0] - CLEARANCE * (x[-1] - x[0]) if x[0] else 0.0
        knots, bends = np.append(knots, start), np.append(bends, slopes[base])
        facing, offset = np.append(facing, 1.0), y[base] - slopes[base] * (x[base] - start)
    gain = facing / power_of_two(np.where(facing > 0, x[-1] - knots, knots - x[0]))
    last = Layer((bends / np.abs(gain))[None], np.array([offset]))
    return Network((Layer(gain[:, None], -gain * knots + 0.0), last))


def chained_network(x: Floats, y: Floats, width: int) -> Network:
    """The same polyline in layers of `width` >= 2: hinges, and one neuron for their sum so far.

    Every hinge faces right, so a layer's last hinge holds all that later ones need to know of x.

    >>> x, y = np.arange(6.0), np.array([0.0, 1, 0, 2, 0, 3])
    >>> chain = chained_network(x, y, 2)
    >>> chain.width, chain.depth, chain(x[:, None]).ravel().round(12).tolist() == y.tolist()
    (2, 4, True)
    """
    slopes = np.diff(y) / np.diff(x)
    knots = np.concatenate([[x[0] - CLEARANCE * (x[-1] - x[0])], x[1:-1]])
    bends, gain = np.diff(slopes, prepend=0), 1 / power_of_two(x[-1] - knots)
    layers = [Layer(gain[:width, None], -(gain * knots)[:width])]
    total, offset = (bends / gain)[:width], y[0] - slopes[0] * (x[0] - knots[0])
    lows, highs, latest = np.minimum.accumulate(y), np.maximum.accumulate(y), width - 1
    for start in range(width, len(knots), width - 1):
        own = slice(start, start + width - 1)
        end = y[start] + slopes[start - 1] * (x[-1] - x[start])  # of the sum so far, at x[-1]
        low, high = min(lows[start], end), max(highs[start], end)
        low -= CLEARANCE * (high - low)
        unit = float(power_of_two(np.array(high - low)))
        weight = np.zeros((len(gain[own]) + 1, len(total)))
        weight[0], weight[1:, latest] = total / unit, gain[own] / gain[start - 1]
        bias = np.concatenate(
            [[(offset - low) / unit], gain[own] * (knots[start - 1] - knots[own])]
        )
        layers.append(Layer(weight, bias))
        total, offset = np.concatenate([[unit], (bends / gain)[own]]), low
    return Network((*layers, Layer(total[None], np.array([offset]))))
