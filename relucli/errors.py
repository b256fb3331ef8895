"""The ways in which a request can fail, each with its exit code."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any


class RelucliError(Exception):
    """A failure with one message for the user; `facts` join the JSON report."""

    status: str
    exit_code: int

    def __init__(self, message: str, **facts: Any) -> None:
        super().__init__(message)
        self.facts = facts


class BadInput(RelucliError, ValueError):
    """The request cannot be understood. The message says what, where, and what to try."""

    status = "bad input"
    exit_code = 2


class Unmet(RelucliError):
    """No network fits the size limits or the dtype. The message names a request that works."""

    status = "unmet"
    exit_code = 1


class Shortfall(Unmet):
    """Why a method has no network, as data. From it the driver finds a request that works."""

    def __init__(
        self,
        cause: str,
        *,
        excess: float = 1.0,
        shape: tuple[int, int] | None = None,
        too_wide: bool = False,
        ways: Sequence[dict[str, Any]] = (),
        aside: str = "",
        **facts: Any,
    ) -> None:
        super().__init__(cause, **facts)
        self.excess = excess  # about the least multiple of the tolerance that could be met
        self.shape = shape  # the width and depth of a network that is past the size limits
        self.too_wide = too_wide  # its layers could not be stored
        self.ways = ways  # changed options, to try in turn
        self.aside = aside  # advice in words, for a remedy that no option gives

    @classmethod
    def of_rounding(cls, dtype: str, excess: float = 1.0) -> "Shortfall":
        return cls(f"rounding in {dtype} leaves no room for this tolerance", excess=excess)


class Undecided(RelucliError):
    """The work budget ran out before the claim was proved or refuted."""

    status = "undecided"
    exit_code = 3


@contextmanager
def about(place: str) -> Iterator[None]:
    """Put a place, such as a file's name, in front of any complaint about it."""
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{place}: {error}", **error.facts) from None
