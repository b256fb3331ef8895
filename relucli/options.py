"""The options of a build, each declared once.

A field of `ClaimOptions` or `Options` is a keyword of the API, an option of the command line and a
key of a spec's [build] table. Its `Setting` says which values it takes, and gives its help.
"""

import difflib
import math
import numbers
import sys
from collections.abc import Collection, Iterable, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from fractions import Fraction
from functools import cache
from typing import Any, Self, cast

from relucli.errors import BadInput

SEARCH_METHODS = ("auto", "conic", "cascade", "shallow")  # these take any target
METHODS = (*SEARCH_METHODS, "textbook", "adaptive", "riesz", "barron", "sample")
MEASURES = ("neurons", "unstable", "params", "depth")
EFFORTS = ("quick", "normal", "thorough")
DTYPES = ("auto", "float32", "float64")
SIDES = ("both", "above", "below")
NORMS = ("max", "l2")
LAYOUTS = ("stacked", "chained")
_SERIES = "sobolev, fourier"  # the kinds of target that have a Fourier series
_TEXTBOOK = "--method textbook"

Number = str | int | float | Fraction  # text may be any constant expression


def comma_list(given: object) -> list[Any]:
    """An option's items: "a,b" as on the command line, or a list or one item from Python."""
    if isinstance(given, str):
        return list(given.split(","))
    # Bytes, sets and dicts can be iterated, but not as the list that their author had in mind.
    is_list = isinstance(given, Iterable) and not isinstance(given, bytes | Set | Mapping)
    return list(cast(Iterable[Any], given)) if is_list else [given]


def option_name(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


def require_choice(option: str, value: object, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise BadInput(f"{option} cannot be {value!r:.40}; choose one of {', '.join(choices)}")


def require_count(option: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise BadInput(f"{option} must be a whole number of at least {least}, not {value!r:.40}")


def require_flag(option: str, value: object) -> None:
    """Python takes the text "false" as true, so only truth values will do."""
    if str(value) not in ("True", "False", "0", "1") or isinstance(value, str):
        raise BadInput(f"write true or false for {option}, without quotes, not {value!r:.40}")


def given_keywords(keywords: Mapping[str, Any], known: Collection[str]) -> dict[str, Any]:
    """Without those that are None or (), which mean "not given". Refuses unknown ones."""
    for name in keywords:
        if name not in known:
            close = difflib.get_close_matches(name[:60].lower(), known, 1)
            advice = f"did you mean {close[0]}?" if close else f"the options are {', '.join(known)}"
            raise BadInput(f"there is no option {name[:60]!r} here; {advice}")
    return {
        name: value
        for name, value in keywords.items()
        if value is not None and not (isinstance(value, tuple) and not value)
    }


@dataclass(frozen=True)
class Setting:
    """An option whose value is checked where it is used, such as an expression or a column."""

    help: str
    metavar: str | None = field(default=None, kw_only=True)
    repeats: bool = field(default=False, kw_only=True)  # it may be given several times
    only_for: str = field(default="", kw_only=True)  # the method or the kind of target it serves

    def read(self, option: str, value: Any) -> Any:
        """The value as the program uses it. Raises BadInput."""
        return value


@dataclass(frozen=True)
class Flag(Setting):
    def read(self, option: str, value: Any) -> bool:
        require_flag(option, value)
        return bool(value)


@dataclass(frozen=True)
class Choice(Setting):
    choices: tuple[str, ...]

    def read(self, option: str, value: Any) -> str:
        if isinstance(value, str):  # letter case does not count, as on the command line
            value = {each.lower(): each for each in self.choices}.get(value.lower(), value)
        require_choice(option, value, self.choices)
        return str(value)


@dataclass(frozen=True)
class Count(Setting):
    least: int

    def read(self, option: str, value: Any) -> int:
        if isinstance(value, str):
            with suppress(ValueError):
                value = int(value)
        require_count(option, value, self.least)
        return int(value)


@dataclass(frozen=True)
class Real(Setting):
    least: float = -sys.float_info.max

    def read(self, option: str, value: Any) -> float:
        with suppress(TypeError, ValueError, OverflowError):
            if not isinstance(value, bool) and self.least <= float(value) < math.inf:
                return float(value)
        bound = f" of at least {self.least:g}" * (self.least != Real.least)
        raise BadInput(f"{option} must be a number{bound}, not {value!r:.40}")


def _option(default: Any, setting: Setting) -> Any:
    return field(default=default, metadata={"setting": setting})


@dataclass(frozen=True)
class _Declared:
    """A group of options that checks its own fields."""

    @classmethod
    @cache
    def settings(cls) -> Mapping[str, Setting]:
        return {each.name: each.metadata["setting"] for each in fields(cls)}

    def __post_init__(self) -> None:
        for name, setting in self.settings().items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, setting.read(option_name(name), value))

    def overridden_by(self, keywords: Mapping[str, Any]) -> Self:
        """With the values of those keywords that are its own."""
        return replace(self, **{k: v for k, v in keywords.items() if k in self.settings()})


@dataclass(frozen=True)
class ClaimOptions(_Declared):
    """What is to be promised about the error."""

    eps: Number | Mapping[str, Number] | None = _option(  # noqa: RUF009 - it is a field
        None,
        Setting(
            "The error allowed.  [default: 1e-3, or 1% of the output's range if that is less]",
            metavar="E",
        ),
    )
    rel_eps: Number | None = _option(  # noqa: RUF009
        None, Setting("Allow eps + R*|target|; eps then defaults to 0.", metavar="R")
    )
    side: str = _option("both", Choice("Keep the network on one side of the target.", SIDES))
    clamp: bool = _option(False, Flag("Outside the domain, hold the value at its edge."))
    norm: str = _option(
        "max",
        Choice("l2 bounds the root mean square.  [default: max; l2 for sobolev, fourier]", NORMS),
    )


@dataclass(frozen=True)
class Options(_Declared):
    """How to build: everything in a request that is not part of the claim."""

    method: str = _option("auto", Choice("How to build.  [default: auto]", METHODS))
    minimize: str = _option(
        "neurons",
        Choice(
            "What to keep small; unstable neurons switch on and off.  [default: neurons]", MEASURES
        ),
    )
    effort: str = _option(
        "normal", Choice("How long to search; more is never larger.  [default: normal]", EFFORTS)
    )
    dtype: str = _option(
        "auto",
        Choice("auto takes float32 if that costs at most 25% in size.  [default: auto]", DTYPES),
    )
    max_width: int | None = _option(None, Count("The most neurons in a layer.", 1, metavar="W"))
    max_depth: int | None = _option(None, Count("The most hidden layers.", 0, metavar="L"))
    max_weight: float | None = _option(None, Real("The largest weight or bias.", 1, metavar="B"))
    steps: int | None = _option(
        None, Count("the layers that compute each x^2.", 1, metavar="M", only_for=_TEXTBOOK)
    )
    degree: int | None = _option(
        None, Count("build cosines from this Taylor sum.", 2, metavar="N", only_for=_TEXTBOOK)
    )
    neurons: int | None = _option(
        None, Count("how many to draw.", 1, metavar="M", only_for="--method sample")
    )
    seed: int = _option(
        0, Count("the seed.  [default: 0]", 0, metavar="S", only_for="sobolev, --method sample")
    )
    s: float | None = _option(
        None,
        Real("the smoothness; it adds the theorem to the report.", metavar="S", only_for=_SERIES),
    )
    theorem: bool = _option(False, Flag("build as the theorem does.", only_for=_SERIES))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.fixes_network and self.method == "auto":
            object.__setattr__(self, "method", "textbook")

    @property
    def fixes_network(self) -> bool:
        """Whether --steps or --degree is given. The tolerance then defaults to what is proved."""
        return bool(self.steps or self.degree)

    def admits(self, width: int, depth: int) -> bool:
        """Whether a network of this shape is within --max-width and --max-depth."""
        return (self.max_width is None or width <= self.max_width) and (
            self.max_depth is None or depth <= self.max_depth
        )


BUILD_SETTINGS = {**ClaimOptions.settings(), **Options.settings()}
# A model is converted in the max norm, by the methods that take any target.
CONVERT_SETTINGS = {
    name: setting
    for name, setting in BUILD_SETTINGS.items()
    if not setting.only_for and name != "norm"
} | {"method": Choice(BUILD_SETTINGS["method"].help, SEARCH_METHODS)}
