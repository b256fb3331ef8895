import mpmath
import numpy as np
import pytest
from flint import acb, arb

from relucli.core.arithmetic.arb_tools import precise
from relucli.core.expression.harmonics import Harmonics
from relucli.errors import Undecided
from relucli.kernel.fourier.values import values_at


@pytest.mark.parametrize(("count", "stride"), [(20, 1), (1500, 1), (1500, 3), (600, 1001)])
def test_the_balls_are_tight_and_hold_the_values(count, stride):
    rng = np.random.default_rng(count + stride)
    terms = list(enumerate(rng.normal(size=(count, 2)).tolist(), 1))
    x = np.r_[0, 1, rng.random(3)]
    with precise(), mpmath.workdps(100):
        balls = values_at(Harmonics((stride * n, acb(*c) / 3) for n, c in terms), x)
        for t, ball in zip(map(mpmath.mpf, x), balls, strict=True):
            true = sum(mpmath.mpc(*c) * mpmath.expjpi(2 * stride * n * t) for n, c in terms) / 3
            assert ball.contains(arb(str(true.real))) and ball.rad() < 1e-9


def test_too_many_products_are_refused_at_once():
    g = Harmonics((1000 * n, acb(1)) for n in range(1, 2000))
    with pytest.raises(Undecided, match="too many to integrate"):
        values_at(g, np.zeros(10**6))
