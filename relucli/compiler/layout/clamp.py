"""Two layers that move each input to the nearest point of a box."""

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.layout.rules import compose
from relucli.core.network import Layer, Network
from relucli.errors import Shortfall
from relucli.kernel import float_below

CLAMP_DEPTH = 2


def with_clamp(network: Network, box: Floats, dtype: str) -> Network:
    """The network behind clamp(x) = hi − ReLU((hi − lo) − ReLU(x − lo)); `box` has rows (lo, hi).

    The first layer holds a = ReLU(s·x − s·lo) for a power of two s <= 1/2, and the second
    ReLU(d − a), so neither can overflow. The ends are rounded inward to the dtype, so that past an
    end a neuron is exactly 0. In ReLU(x − lo) − ReLU(x − hi) a large x would swamp the ends.

    >>> identity = Network((Layer([[1]], [0]),))
    >>> with_clamp(identity, np.array([[-1.0], [3.0]]), "float32")(np.array([[-3e38], [2], [3e38]]))
    array([[-1.],
           [ 2.],
           [ 3.]])
    """
    lo, hi = -float_below(-box[0], dtype), float_below(box[1], dtype)
    scale = np.ldexp(1.0, -np.maximum(np.frexp(hi / 2 - lo / 2)[1] + 1, 1))
    tiny = float(np.finfo(dtype).tiny) / scale  # a smaller end might be flushed to 0
    lo = np.where(np.abs(lo) < tiny, tiny * (lo > 0), lo)
    hi = np.where(np.abs(hi) < tiny, -tiny * (hi < 0), hi)
    varies = box[0] < box[1]  # a fixed input is not read, but replaced by its value
    if not np.all(((lo < hi) | ~varies) & (np.abs([lo, hi]) < np.finfo(dtype).max / 8)):
        raise Shortfall(
            f"--clamp cannot hold the ends of this domain in {dtype}",
            aside="a shifted or rescaled variable",
        )
    width = _difference_rounded_down(scale * hi, scale * lo, dtype)
    layers = (
        Layer(np.diag(varies * scale), varies * -scale * lo),
        Layer(-np.eye(len(lo)), varies * width),
        Layer(np.diag(varies / -scale), np.where(varies, lo + width / scale, box[0])),
    )
    return compose(Network(layers), network.astype("float64"))


def _difference_rounded_down(a: Floats, b: Floats, dtype: str) -> Floats:
    near = a - b
    lost = (a - (near - (near - a))) - (b + (near - a))  # Knuth's exact remainder
    return float_below(np.where(lost < 0, np.nextafter(near, -np.inf), near), dtype)
