"""One call that fits and proves, for other methods that need a network for part of their target."""

import math
from contextlib import suppress

import numpy as np

from relucli.compiler.draft import Built
from relucli.compiler.driver import FAILURES, prove_drafts
from relucli.compiler.method import Attempt
from relucli.compiler.request import Request
from relucli.compiler.whole.contest import Budget
from relucli.compiler.whole.method import WholeMethod
from relucli.core.claim.claim import Claim
from relucli.options import Options


def fit_whole(
    claim: Claim,
    options: Options | None = None,
    dtype: str = "float64",
    ceiling: float = math.inf,
    budget: Budget | None = None,
) -> Built | None:
    """A small network that is proved to meet a claim of a few inputs, or None.

    It is no larger than `ceiling`, by the options' measure. A low ceiling saves time, since a fit
    is given up as soon as it is forecast to pass it. Quick effort fits nothing, and a
    `budget` replaces that of any other.

    >>> from relucli.core.claim.parse import make_claim, make_domain
    >>> from relucli.core.expression.parse import parse
    >>> claim = make_claim([parse("a*b/(a+b)")], make_domain("1:2", {"a", "b"}), "0.01")
    >>> fit_whole(claim, ceiling=8).is_accepted
    True
    """
    request = Request(claim, options or Options())
    attempt = Attempt(dtype, np.ones(len(claim.outputs)), ceiling=ceiling)
    with suppress(*FAILURES):
        return prove_drafts(WholeMethod(request, budget=budget), request, attempt)
    return None
