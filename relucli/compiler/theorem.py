"""What a theorem promises, for the report beside what was built."""

from dataclasses import asdict, dataclass
from typing import Any

from relucli.core.network import Network
from relucli.errors import Shortfall
from relucli.options import Options

SIZES = ("width", "depth", "params", "max_weight")  # that a theorem may bound


@dataclass(frozen=True)
class Theorem:
    """Upper bounds. The error is that of exact arithmetic. None: the theorem says nothing."""

    width: int
    depth: int
    max_weight: float | None = None
    error: float | None = None

    def facts(self) -> dict[str, Any]:
        return {"theorem": {key: value for key, value in asdict(self).items() if value is not None}}


def check_theorem(facts: dict[str, Any], network: Network, options: Options) -> dict[str, Any]:
    """A draft's facts, which keep a theorem only if the finished network is within its sizes.

    Size limits can call for another layout than the theorem's. With --theorem that is refused.
    """
    theorem = facts.get("theorem", {})
    past = [
        f"{size.replace('_', ' ')} {theorem[size]:g}"
        for size in SIZES
        if theorem.get(size) is not None and getattr(network, size) > theorem[size]
    ]
    if not past:
        return facts
    cause = f"this network is past the theorem's {' and '.join(past)}"
    if options.theorem:
        raise Shortfall(cause, aside="leave out --theorem", theorem=theorem)
    notes = filter(None, (facts.get("note"), f"{cause}, so the theorem is left out"))
    return {key: facts[key] for key in facts if key != "theorem"} | {"note": "; ".join(notes)}
