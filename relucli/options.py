"""How to build: everything in a request that is not part of the claim."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from relucli.errors import BadInput

SEARCH_METHODS = ("auto", "conic", "cascade", "shallow")  # these take any target
METHODS = (*SEARCH_METHODS, "textbook", "adaptive", "riesz", "barron", "sample")
MEASURES = ("neurons", "unstable", "params", "depth")
DTYPES = ("auto", "float32", "float64")
SIDES = ("both", "above", "below")
NORMS = ("max", "l2")
LAYOUTS = ("stacked", "chained")

Item = TypeVar("Item")


def comma_list(given: str | Iterable[Item]) -> list[str | Item]:
    """An option's items: "a,b" as on the command line, or a list from Python."""
    return list(given.split(",") if isinstance(given, str) else given)


def require_choice(option: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise BadInput(f"{option} cannot be {value!r}; choose one of {', '.join(choices)}")


def require_count(option: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise BadInput(f"{option} must be a whole number of at least {least}, not {value!r}")


@dataclass(frozen=True)
class Options:
    method: str = "auto"
    minimize: str = "neurons"
    dtype: str = "auto"
    max_width: int | None = None
    max_depth: int | None = None
    max_weight: float | None = None
    neurons: int | None = None  # how many to draw, for the method "sample"
    seed: int = 0
    s: float | None = None  # smoothness, for the theorems on Fourier sums
    theorem: bool = False

    def __post_init__(self) -> None:
        require_choice("--method", self.method, METHODS)
        require_choice("--minimize", self.minimize, MEASURES)
        require_choice("--dtype", self.dtype, DTYPES)
        for option, count, least in (
            ("--max-width", self.max_width, 1),
            ("--max-depth", self.max_depth, 0),
            ("--neurons", self.neurons, 1),
            ("--seed", self.seed, 0),
        ):
            if count is not None:
                require_count(option, count, least)
        weight = self.max_weight
        if weight is not None and not (isinstance(weight, int | float) and 1 <= weight < math.inf):
            raise BadInput(f"--max-weight must be a number of at least 1, not {weight!r}")

    def admits(self, width: int, depth: int) -> bool:
        """Whether a network of this shape is within --max-width and --max-depth."""
        return (self.max_width is None or width <= self.max_width) and (
            self.max_depth is None or depth <= self.max_depth
        )
