"""The hat H(x) = 2σ(x) − 4σ(x − ½) + 2σ(x − 1) and its iterates, exactly.

Hⁿ has 2ⁿ⁻¹ teeth on [0, 1] and is 0 elsewhere. It lies in Υ^{2,n} on [0, 1], where the third neuron
is never on, and in Υ^{3,n} on R. Since H maps R into [0, 1], only our first layer has that neuron.

Source: Elbrächter, Perekrestenko, Grohs, Bölcskei (2021).
"""

import numpy as np

from relucli.compiler.layout.rules import fuse
from relucli.core.network import Layer, Network

KNOTS = np.array([0, 0.5, 1])
SLOPE_CHANGES = np.array([2.0, -4.0, 2.0])


def sawtooth(n: int, whole_line: bool = False) -> Network:
    """Hⁿ on [0, 1], or on R.

    >>> sawtooth(2)(np.array([[0], [0.125], [0.25], [0.5], [0.75], [1]])).ravel()
    array([0. , 0.5, 1. , 0. , 1. , 0. ])
    >>> sawtooth(1, whole_line=True)(np.array([[-1.0], [0.5], [2.0]])).ravel()
    array([0., 1., 0.])
    """
    value = Layer(np.ones((1, 1)), np.zeros(1))
    hidden = []
    for size in [3 if whole_line else 2] + [2] * (n - 1):
        hidden.append(fuse(value, Layer(np.ones((size, 1)), -KNOTS[:size])))
        value = Layer(SLOPE_CHANGES[None, :size], np.zeros(1))
    return Network((*hidden, value))
