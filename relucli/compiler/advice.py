"""When a request fails: the nearest requests that work. Each is built before it is named."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from relucli.compiler.draft import Built
from relucli.compiler.request import Request
from relucli.compiler.retry import largest_size, largest_value, least_rounding
from relucli.core.claim.claim import Claim
from relucli.core.claim.parse import LARGEST, SMALLEST
from relucli.decimals import rounded_down
from relucli.errors import BadInput, RelucliError, Shortfall, Undecided, Unmet
from relucli.options import option_name
from relucli.progress import announce

NEAR = 9  # a tolerance is at most this times one that fails
MOST_TRIALS = 12  # in search of one tolerance, or one limit
FEW_NEURONS = 2000  # the least width is looked for only among networks as quick to build as this
OUTPUT_ROUNDINGS = 4  # of the output's own size, that nearly every network has
ABSOLUTE_PARTS = (1e-6, 1e-4, 1e-2)  # of the largest |f|, to try as --eps beside --rel-eps
GROUP_WIDTHS = (256, 1024)  # for a network that is too wide to store

Changes = dict[str, Any]  # keywords of `build`
QUICK = {"effort": "quick"}  # more effort only makes a network smaller, so a trial needs none


def with_advice(
    failure: RelucliError, request: Request, build: Callable[[Request], Built | None]
) -> RelucliError:
    """The failure as the user gets it. The size limits are blamed first, the tolerance last."""
    adviser = _Adviser(request, build)
    if not isinstance(failure, Shortfall):
        bound, eps = failure.facts.get("error_bound"), _tolerances(request.claim)["eps"]
        ways = list(adviser.tolerance(bound / eps if bound and eps else 1))
        return Undecided(
            _message(str(failure), ways, ""), **failure.facts | _suggested_tolerances(ways)
        )
    cause, options = str(failure), request.options
    if ways := list(adviser.limits(failure)):
        limits = {"max_width": options.max_width, "max_depth": options.max_depth}
        if not failure.too_wide and (given := {k: v for k, v in limits.items() if v is not None}):
            cause = f"no network within {_words(given)} meets the tolerance"
    elif ways := list(adviser.method()):
        cause = f"--method {options.method} cannot meet this tolerance"
    else:
        ways = [*adviser.first(failure.ways), *adviser.dtype()]
        if not request.finds_tolerance and not any("eps" in way for way in ways):
            ways += adviser.tolerance(failure.excess)
    return Unmet(
        _message(cause, ways, failure.aside), **failure.facts | _suggested_tolerances(ways)
    )


def _message(cause: str, ways: list[Changes], aside: str) -> str:
    """An aside is no option, so it cannot be tried. It comes last."""
    words = [*map(_words, ways), *([aside] if aside else [])]
    return f"{cause}; try {', or '.join(words)}" if words else cause


def _words(changes: Changes) -> str:
    values = (f"{v:g}" if isinstance(v, float) else v for v in changes.values())
    return " ".join(f"{option_name(k)} {v}" for k, v in zip(changes, values, strict=True))


def _suggested_tolerances(ways: list[Changes]) -> dict[str, float]:
    keys = ("eps", "rel_eps")
    return {f"suggested_{key}": way[key] for way in ways for key in keys if key in way}


def _tolerances(claim: Claim) -> dict[str, float]:
    """--eps on the command line replaces every output's own, so the largest stands for all."""
    eps = max((float(output.eps) for output in claim.outputs), default=0.0)
    return {"eps": eps, "rel_eps": float(claim.rel_eps)}


@dataclass(frozen=True)
class _Adviser:
    request: Request
    build: Callable[[Request], Built | None]

    def trial(self, changes: Changes) -> Built | None:
        announce("looking for a request that works")
        claim, rest = self.request.claim, dict(changes)
        if "eps" in rest:
            claim = claim.with_eps(Fraction(f"{rest.pop('eps'):g}"))
        if "rel_eps" in rest:
            claim = replace(claim, rel_eps=Fraction(f"{rest.pop('rel_eps'):g}"))
        options = {key: rest.pop(key) for key in changes if hasattr(self.request.options, key)}
        request = replace(
            self.request, claim=claim, options=replace(self.request.options, **options)
        )
        try:
            return self.build(request.kind.with_parameters(request, **rest) if rest else request)
        except BadInput:
            return None

    def first(self, ways: Iterable[Changes]) -> Iterator[Changes]:
        """The first of these that works, if any does."""
        for way in ways:
            if self.trial(way):
                yield way
                return

    def method(self) -> Iterator[Changes]:
        if self.request.options.method in ("conic", "cascade", "riesz", "barron"):
            yield from self.first([] if self.request.options.theorem else [{"method": "auto"}])

    def dtype(self) -> Iterator[Changes]:
        if self.request.options.dtype == "float32":
            yield from self.first([{"dtype": "float64"}])

    def limits(self, failure: Shortfall) -> Iterator[Changes]:
        """The least width at the given depth, and the least depth at the given width; or both."""
        options = self.request.options
        if failure.too_wide:
            yield from self.first({"max_width": width} for width in GROUP_WIDTHS)
            return
        if failure.shape and self.trial(way := _shape(*failure.shape)):
            yield way
            return
        ways: list[Changes] = []
        if options.max_width and (wide := self.trial({"max_width": None})):
            ways += self._least_width(options.max_width, wide)
        shallowest = {"max_depth": None, "minimize": "depth"}
        if options.max_depth is not None and (deep := self.trial(shallowest)):
            ways += self.first({"max_depth": depth} for depth in _sizes_from(deep.network.depth))
        has_both = options.max_width and options.max_depth is not None
        if has_both and not ways and (free := self.trial({"max_width": None, "max_depth": None})):
            sizes = zip(
                _sizes_from(free.network.width), _sizes_from(free.network.depth), strict=True
            )
            ways += self.first(_shape(width, depth) for width, depth in sizes)
        yield from ways

    def _least_width(self, failed: int, free: Built) -> Iterator[Changes]:
        widths = (
            {"max_width": width} for width in _sizes_from(max(free.network.width, failed + 1))
        )
        for way in self.first(widths):
            works = way["max_width"]
            for _ in range(MOST_TRIALS if free.network.neurons <= FEW_NEURONS else 1):
                if works - failed <= 1:
                    break
                middle = max(math.isqrt(works * failed), failed + 1)
                failed, works = (
                    (failed, middle) if self.trial({"max_width": middle}) else (middle, works)
                )
            yield {"max_width": works}

    def tolerance(self, excess: float) -> Iterator[Changes]:
        """A looser tolerance; with float64 too, if no tolerance helps in float32."""
        if not self.request.claim.outputs:
            return
        way = self._least_tolerance(excess, {})
        if not way and self.request.options.dtype == "float32":
            way = self._least_tolerance(1, {"dtype": "float64"})
        if way := way or self._with_absolute_part():
            yield way

    def _with_absolute_part(self) -> Changes:
        """For a relative tolerance alone, where |f| spans more than the dtype's digits."""
        claim = self.request.claim
        if _tolerances(claim)["eps"] or not (size := largest_value(claim)):
            return {}
        ways = ({"eps": rounded_down(share * size, 1)} for share in ABSOLUTE_PARTS)
        return next(self.first(way for way in ways if SMALLEST < way["eps"] < LARGEST), {})

    def _least_tolerance(self, excess: float, other: Changes) -> Changes:
        """Less than the excess is taken to fail, since builds near their limits are the slowest.

        Factors rise until one works, and then close in on the last that failed. They stop at the
        size of the targets, past which a constant would do.
        """
        claim, dtype = self.request.claim, other.get("dtype", self.request.options.dtype)
        rounding = least_rounding(claim, "float32" if dtype == "float32" else "float64")
        failed = max(excess if excess < math.inf else 1, OUTPUT_ROUNDINGS * rounding, 1)
        useless = max(largest_size(claim), NEAR * failed)
        works, stride = math.inf, NEAR
        for trials in range(MOST_TRIALS):
            if works <= NEAR * failed or failed >= useless:
                break
            factor = math.sqrt(works * failed) if works < math.inf else failed * stride
            factor = min(factor, useless)
            if not (way := self._scaled_tolerances(factor)):
                break
            failed, works = (failed, factor) if self.trial(way | other | QUICK) else (factor, works)
            stride = stride**2 if trials else stride
        return self._scaled_tolerances(works) | other if works < math.inf else {}

    def _scaled_tolerances(self, factor: float) -> Changes:
        """The tolerances times a factor, to one digit. None of them if they pass their limits."""
        asked = _tolerances(self.request.claim)
        if not (asked["eps"] * factor < LARGEST / 2 and asked["rel_eps"] * factor <= 0.9):
            if not (asked["eps"] and asked["rel_eps"] and asked["eps"] * factor < LARGEST / 2):
                return {}
            del asked["rel_eps"]
        return {key: rounded_down(value * factor, 1) for key, value in asked.items() if value}


def _shape(width: int, depth: int) -> Changes:
    return {"max_width": max(width, 1), "max_depth": depth}


def _sizes_from(size: int) -> tuple[int, ...]:
    """A search under a limit may just miss a size that it reaches without one."""
    return (size, size + 1, size + 2, 2 * size + 2)
