"""The ways in which a request can fail, each with its exit code."""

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


class NoRoom(Unmet):
    """The size limits are too tight. The message is the cause; the driver adds limits that work."""


class Undecided(RelucliError):
    """The work budget ran out before the claim was proved or refuted."""

    status = "undecided"
    exit_code = 3
