"""What a theorem promises, for the report beside what was built."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Theorem:
    """Upper bounds. The error is that of exact arithmetic. None: the theorem says nothing."""

    width: int
    depth: int
    max_weight: float | None = None
    error: float | None = None

    def facts(self) -> dict[str, Any]:
        return {"theorem": {key: value for key, value in asdict(self).items() if value is not None}}
