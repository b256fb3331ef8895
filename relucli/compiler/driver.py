"""Choosing the method and the dtype for a request."""

from contextlib import suppress
from dataclasses import replace
from importlib import import_module

import numpy as np

from relucli.compiler.built import Attempt, Built
from relucli.compiler.request import Kind, Periodic, Request, Sawtooth
from relucli.compiler.waviness import is_too_wavy
from relucli.core.claim.claim import Claim
from relucli.core.network import Network
from relucli.errors import BadInput, NoRoom, Undecided, Unmet
from relucli.kernel.rounding import UNIT_ROUNDOFF
from relucli.options import Options

# The module that holds compile_<name>. Only the one that a request needs is imported.
_HOMES = {
    "one_input": "curve.method",
    "multi": "blocks.method",
    "fourier": "fourier.method",
    "textbook": "papers.textbook",
    "adaptive": "papers.adaptive",
    "sawtooth": "papers.sawtooth",
}
FLOAT32_ALLOWANCE = 1.25  # how much larger than in float64 a float32 network may be
WIDENINGS = 5  # of --max-width, in search of one that works
SPARE_LAYERS = 2  # a search for few neurons may miss the very least depth


def compile_request(request: Request) -> Built:
    """The smallest network found that is proved to meet the claim. Raises Unmet or Undecided."""
    claim, options, kind = request.claim, request.options, request.kind
    try:
        built = _within_limits(kind, claim, options)
    except NoRoom as error:
        raise _with_limits_that_work(kind, error, claim, options) from None
    if options.max_weight is not None or options.method == "textbook":
        built = replace(built, facts=built.facts | {"smallest_range": _smallest_range(built)})
    return built


def _within_limits(kind: Kind, claim: Claim, options: Options) -> Built:
    try:
        return _compile(kind, claim, options)
    except Unmet:
        # The search may have used up --max-depth before --max-weight added its layers.
        if options.max_weight and options.max_depth and options.minimize != "depth":
            with suppress(Unmet, Undecided):
                return _compile(kind, claim, replace(options, minimize="depth"))
        raise


def _compile(kind: Kind, claim: Claim, options: Options) -> Built:
    name = _method(kind, claim, options)
    method = getattr(import_module(f"relucli.compiler.{_HOMES[name]}"), f"compile_{name}")
    built = _choose_dtype(method(claim, options), options)
    if not options.admits(built.network.width, built.network.depth):
        raise NoRoom("the size limits leave no room", width=built.network.width)
    return built


def _with_limits_that_work(kind: Kind, error: NoRoom, claim: Claim, options: Options) -> Unmet:
    """Names limits near the given ones, under which the same request has just been built."""
    network = _nearest(kind, claim, options, error.facts.get("width", 0))
    for spare in range(SPARE_LAYERS + 1 if options.max_depth is not None else 1):
        shape = {"width": network.width, "depth": network.depth + spare}
        given = {"width": options.max_width, "depth": options.max_depth}
        limits = {key: max(shape[key], most) for key, most in given.items() if most is not None}
        asked = replace(options, max_width=limits.get("width"), max_depth=limits.get("depth"))
        with suppress(Unmet, Undecided):
            _within_limits(kind, claim, asked)
            words = " ".join(f"--max-{key} {most}" for key, most in limits.items())
            return Unmet(f"{error}; try {words}", **shape)
    return Unmet(f"{error}; leave out the size limits")


def _nearest(kind: Kind, claim: Claim, options: Options, least_width: int) -> Network:
    """A network of about the least width that works, and shallow if the depth is limited."""
    if options.max_depth is not None:
        options = replace(options, max_depth=None, minimize="depth")
    width = max(options.max_width or 0, least_width)
    for _ in range(WIDENINGS if options.max_width else 0):
        try:
            return _compile(kind, claim, replace(options, max_width=width)).network
        except Unmet as error:
            needed = error.facts.get("width", 0)
            width = needed if needed > width else 2 * width
    return _compile(kind, claim, replace(options, max_width=None)).network


def _method(kind: Kind, claim: Claim, options: Options) -> str:
    """The name of the method that takes the request."""
    is_fourier = isinstance(kind, Periodic) or options.method in ("riesz", "barron")
    if (options.s is not None or options.theorem) and not is_fourier:
        raise BadInput("--s and --theorem go with `build fourier`")
    if options.method in ("textbook", "adaptive") and not isinstance(kind, Sawtooth):
        return options.method
    if isinstance(kind, Sawtooth) and options.method in ("auto", "textbook"):
        return "sawtooth"
    if is_fourier:
        return "fourier"
    if len(claim.domain.names) > 1 or len(claim.outputs) > 1 or is_too_wavy(claim):
        return "multi"
    return "one_input"


def _choose_dtype(attempt: Attempt, options: Options) -> Built:
    if options.dtype != "auto":
        return attempt(options.dtype)
    wide = attempt("float64")
    if _is_beyond_float32(wide):
        return wide
    try:
        narrow = attempt("float32")
    except (Unmet, Undecided):
        return wide
    is_small = _size(narrow, options.minimize) <= FLOAT32_ALLOWANCE * _size(wide, options.minimize)
    return narrow if is_small else wide


def _is_beyond_float32(built: Built) -> bool:
    """Whether rounding the output alone would use up the tolerance."""
    if built.claim.rel_eps:
        return built.claim.rel_eps < 1e-7
    ranges = built.verdict.ranges
    sizes = np.maximum(-ranges.low[-1], ranges.high[-1]) if ranges else np.zeros(1)
    tolerances = np.array([float(output.eps) for output in built.claim.outputs])
    return built.claim.norm == "max" and bool(np.any(sizes * UNIT_ROUNDOFF["float32"] > tolerances))


def _size(built: Built, measure: str) -> int:
    if measure == "unstable" and built.verdict.ranges:
        return built.verdict.ranges.unstable
    return getattr(built.network, measure, built.network.neurons)


def _smallest_range(built: Built) -> float | None:
    """Of the values that a neuron takes. Solvers go wrong where it is below their tolerances."""
    if not (ranges := built.verdict.ranges) or not built.network.neurons:
        return None
    low, high = (np.concatenate(ends[:-1]) for ends in (ranges.low, ranges.high))
    spans = high - np.maximum(low, 0)
    spans = spans[(high > 0) & (spans > 1e-9 * high)]  # not the neurons that are constant
    return float(spans.min()) if len(spans) else None
