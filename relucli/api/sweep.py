"""`sweep`: one target at several tolerances, by several methods."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from relucli.api.build import build_keywords, build_request, make_request
from relucli.api.describe import Report
from relucli.api.targets import read_target
from relucli.compiler.curve.method import floor_of
from relucli.core.claim.claim import Claim
from relucli.core.claim.parse import DomainLike, Number, tolerance
from relucli.errors import RelucliError, Undecided
from relucli.formats.files import Place, Source, writes
from relucli.options import METHODS, comma_list, require_choice
from relucli.progress import announce

DEFAULT_TOLERANCES = ("1e-1", "1e-2", "1e-3", "1e-4", "1e-5", "1e-6")
FROM_REPORT = (
    "dtype", "width", "depth", "neurons", "unstable", "floor", "params", "max_weight",
    "error_bound", "observed_error",
)  # fmt: skip
COLUMNS = ("method", "eps", "status", *FROM_REPORT, "seconds", "message")


@writes("png", "svg", "pdf", keyword="plot")
def sweep(
    *target: Source,
    domain: DomainLike = None,
    eps: str | Sequence[Number] | None = None,
    method: str | Sequence[str] | None = None,
    plot: Place | None = None,
    **options: Any,
) -> Report:
    """Build the target for each method and tolerance. The other arguments are those of `build`.

    A build that fails is a row with its status and message. If all fail, that is raised.

    >>> rows = sweep("x^2", domain="0:1", eps="1e-2,1e-3", method="textbook")["rows"]
    >>> [(row["depth"], row["floor"]) for row in rows]
    [(3, 2), (4, 4)]
    """
    tolerances = _items(eps) or list(DEFAULT_TOLERANCES)
    methods = [str(each).strip().lower() for each in _items(method)]
    for name in methods:
        require_choice("--method", name, METHODS)
    sizes = [float(tolerance(each)) for each in tolerances]
    if plot is not None:
        from relucli.formats.plots.picture import picture_format

        picture_format(plot)
    given = build_keywords(options)
    function = read_target(target, given, domain)

    rows: list[Report] = []
    failures: list[RelucliError] = []
    subject: Report = {}
    floors: dict[float, int | None] = {}
    for name in methods or [function.options.method]:
        for each, size in zip(tolerances, sizes, strict=True):
            announce(f"{name} at {size:g}")
            row: Report = dict.fromkeys(COLUMNS) | {"method": name, "eps": size}
            start = time.perf_counter()
            try:
                result = build_request(
                    make_request(function, domain, given | {"eps": each, "method": name})
                )
            except RelucliError as error:
                failures.append(error)
                rows.append(row | {"status": error.status, "message": str(error)})
                continue
            row["seconds"] = round(time.perf_counter() - start, 4)
            rows.append(row | {key: result.report.get(key) for key in ("status", *FROM_REPORT)})
            subject = _subject(result.report)
            if "floor" in result.report:
                floors[size] = result.report["floor"]
            elif size not in floors:
                floors[size] = _floor(result.model.claim)
    if len(failures) == len(rows):
        raise failures[0]
    report = subject | {"rows": [row | {"floor": floors.get(row["eps"])} for row in rows]}
    if plot is not None:
        from relucli.formats.plots.sizes import plot_sizes

        title = ", ".join(each["expression"] for each in subject["targets"])
        plot_sizes(report["rows"], plot, function.options.overridden_by(given).minimize, title)
    return report


def _items(given: Number | Sequence[Number] | None) -> list[Number]:
    """From "a,b", a list, or a list of such texts."""
    parts = [] if given is None else comma_list(given)
    return [
        item for part in parts for item in (part.split(",") if isinstance(part, str) else [part])
    ]


def _subject(report: Report) -> Report:
    targets = [
        {key: each[key] for key in ("name", "expression")} for each in report.get("targets", [])
    ]
    return {"targets": targets} | {
        k: report[k] for k in ("inputs", "domain", "norm") if k in report
    }


def _floor(claim: Claim | None) -> int | None:
    """It is known for one input and one output."""
    if claim and len(claim.outputs) == len(claim.domain.spans) == 1:
        with suppress(Undecided):
            return floor_of(claim)
    return None
