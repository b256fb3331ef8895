"""The one pipeline: route, draft, finish and prove, retry, and choose the dtype."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from relucli.compiler.draft import Built
from relucli.compiler.finish import finish_and_prove, options_after_clamp, with_smallest_range
from relucli.compiler.method import Attempt, Method
from relucli.compiler.request import Request
from relucli.compiler.retry import failure_of, is_beyond_float32, next_attempt
from relucli.compiler.routes import methods_for
from relucli.errors import Shortfall, Undecided
from relucli.options import Options

MOST_ATTEMPTS = 6  # of one method in one dtype, each with a smaller share of the tolerance
FAILURES = (Shortfall, Undecided)


def compile_request(request: Request) -> Built:
    """The smallest network found that is proved to meet the request.

    Raises BadInput, or Unmet or Undecided with a request that has been tried and works.
    """
    try:
        with threadpool_limits(1):  # the bytes must not depend on how BLAS divides its sums
            *_, smallest = _improvements(request)
    except FAILURES as failure:
        from relucli.compiler.advice import with_advice

        raise with_advice(failure, request, _any_network) from None
    return with_smallest_range(smallest, request.options)


def _any_network(request: Request) -> Built | None:
    """A trial for the advice. Later methods and float32 could only make its network smaller."""
    with suppress(*FAILURES):
        return next(_improvements(request, may_narrow=False))
    return None


def _improvements(request: Request, may_narrow: bool = True) -> Iterator[Built]:
    """Each method's network, if it beats the earlier ones. With none, raises the first failure."""
    best, failures = None, []
    for options in _options_to_try(options_after_clamp(request)):
        for method in _methods(replace(request, options=options)):
            try:
                built = _in_best_dtype(method, request, best, may_narrow)
            except FAILURES as failure:
                failures.append(failure)
                continue
            if built and (best is None or _beats(built, best, method)):
                best = built
                yield method.conclude(replace(built, facts={**built.facts, **method.facts}))
        if best:
            return
    raise failures[0] if failures else Shortfall("no method has a network for this request")


def _methods(request: Request) -> Iterator[Method]:
    """A thorough build goes on from the normal one, so it is never larger."""
    if request.options.effort != "thorough":
        yield from methods_for(request)
        return
    yield from methods_for(replace(request, options=replace(request.options, effort="normal")))
    yield from (method for method in methods_for(request) if method.gains_from_effort)


def _options_to_try(options: Options) -> Iterator[Options]:
    """A search for few neurons may use up --max-depth before --max-weight has added its layers."""
    yield options
    if options.max_weight and options.max_depth and options.minimize != "depth":
        yield replace(options, minimize="depth")


def _beats(built: Built, best: Built, method: Method) -> bool:
    objective = method.objective
    is_widened = (best.network.dtype, built.network.dtype) == ("float32", "float64")
    if is_widened and _is_small_enough(best, built, method):
        return False
    return objective.rank(built.size) < objective.rank(best.size)


def _is_small_enough(narrow: Built, wide: Built, method: Method) -> bool:
    measure = method.objective.of
    return measure(narrow.size) <= method.float32_allowance * measure(wide.size)


def _in_best_dtype(
    method: Method, request: Request, rival: Built | None, may_narrow: bool
) -> Built | None:
    """With --dtype auto: float32, unless that makes the network much larger than in float64."""
    draft = rival.draft if rival else None
    to_beat = method.objective.of(draft.size) if draft else math.inf

    def build_in(dtype: str, ceiling: float = math.inf) -> Built | None:
        share = np.ones(len(request.claim.outputs))
        first = Attempt(dtype, share, ceiling=min(ceiling, to_beat), rival=draft)
        return prove_drafts(method, request, first)

    def try_float32(wide_size: float) -> Built | None:
        with suppress(*FAILURES):
            return build_in("float32", method.float32_allowance * wide_size)
        return None

    if request.options.dtype != "auto":
        return build_in(request.options.dtype)
    if len(method.dtypes) == 1 or not may_narrow or is_beyond_float32(request.claim):
        return build_in(method.dtypes[0])
    narrow, forecast = None, method.forecast()
    if forecast is not None:
        narrow = try_float32(forecast)
        if narrow and narrow.draft and method.objective.of(narrow.draft.size) <= forecast:
            return narrow
    wide = build_in("float64")
    if wide and wide.draft and forecast is None:
        narrow = try_float32(method.objective.of(wide.draft.size))
    return narrow if narrow and (not wide or _is_small_enough(narrow, wide, method)) else wide


def prove_drafts(method: Method, request: Request, attempt: Attempt) -> Built | None:
    """The method's first draft that is proved, or None if it has no draft that could win."""
    unproved: list[Built] = []
    for _ in range(MOST_ATTEMPTS):
        for draft in method.drafts(attempt):
            if method.objective.of(draft.size) > attempt.ceiling:
                continue
            built = finish_and_prove(draft, request, attempt.dtype)
            if built.is_accepted:
                return built
            unproved.append(built)
            if retry := next_attempt(attempt, built, method.reads_suspects):
                attempt = retry
                break
        else:
            break
    if unproved:
        raise failure_of(unproved, method)
    return None
