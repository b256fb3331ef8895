"""`sweep`: a build for each value of one option, by several methods."""

import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from relucli.api.build import build_keywords, build_request, make_request
from relucli.api.describe import Report
from relucli.api.kinds import kind_parameters
from relucli.api.result import Result
from relucli.api.targets import read_target
from relucli.compiler.curve.method import floor_of
from relucli.compiler.target import Target
from relucli.core.arithmetic.balls import nearest_float
from relucli.core.claim.parse import DomainLike, exact, tolerance
from relucli.errors import BadInput, RelucliError, Undecided
from relucli.formats.files import OpenFile, Place, is_standard, read_bytes, writes
from relucli.formats.plots.curves import curves, measures_for
from relucli.options import METHODS, Number, comma_list, option_name, require_choice
from relucli.progress import announce

DEFAULT_TOLERANCES = ("1e-1", "1e-2", "1e-3", "1e-4", "1e-5", "1e-6")
FIXED_SIZES = ("steps", "degree", "neurons")  # with these, the tolerance follows from the network
SWEEPABLE = ("eps", "a", "n", "d", "s", "radius", *FIXED_SIZES)
FROM_REPORT = (
    "dtype", "width", "depth", "neurons", "unstable", "floor", "params", "max_weight",
    "error_bound", "observed_error",
)  # fmt: skip
FROM_THEOREM = ("width", "depth", "params", "radius", "error")
COLUMNS = (
    "method", "eps", "status", *FROM_REPORT, "seconds", "message",
    *(f"theorem_{key}" for key in FROM_THEOREM), "tail", "theorem_tail",
)  # fmt: skip


@writes("png", "svg", "pdf", keyword="plot")
def sweep(
    *target: Any,
    domain: DomainLike = None,
    eps: Number | Sequence[Number] | None = None,
    method: str | Sequence[str] | None = None,
    plot: Place | None = None,
    **options: Any,
) -> Report:
    """Build the target by each method, for each value of the one option that is a list.

    The arguments are those of `build`. A build that fails is a row with its status and message.
    If all fail, that is raised.

    >>> rows = sweep("x^2", domain="0:1", eps="1e-2,1e-3", method="textbook")["rows"]
    >>> [(row["depth"], row["floor"]) for row in rows]
    [(3, 2), (4, 4)]
    """
    methods = [str(each).strip().lower() for each in _items(method)]
    for name in methods:
        require_choice("--method", name, METHODS)
    swept, values, fixed = _swept_option(build_keywords(options | {"eps": eps}))
    numbers = [_number(swept, value) for value in values]
    column = "drawn" if swept == "neurons" else swept  # repeated draws are merged into one neuron
    if plot is not None:
        from relucli.formats.plots.picture import picture_format

        picture_format(plot)
    changes_target = swept in kind_parameters()
    words = [read_bytes(word) if changes_target and _is_stream(word) else word for word in target]

    @cache
    def target_at(index: int) -> Target:
        return read_target(words, fixed | {swept: values[index]}, domain)

    usual = target_at(0).options.overridden_by(fixed | {swept: values[0]})
    rows: list[Report] = []
    failures: list[RelucliError] = []
    reports: list[Report] = []
    floors: dict[float, int | None] = {}
    for name in methods or [usual.method]:
        for index, (value, number) in enumerate(zip(values, numbers, strict=True)):
            announce(f"{name} at {swept} = {number:g}")
            row: Report = dict.fromkeys(COLUMNS) | {"method": name, column: number}
            if "eps" in fixed:
                row["eps"] = _number("eps", fixed["eps"])
            start = time.perf_counter()
            try:
                function = target_at(index if changes_target else 0)
                given = fixed | {swept: value, "method": name}
                result = build_request(make_request(function, domain, given))
            except RelucliError as error:
                failures.append(error)
                failed = {"status": error.status, "message": str(error)}
                rows.append(row | _theorem_columns(error.facts) | failed)
                continue
            row["seconds"] = round(time.perf_counter() - start, 4)
            rows.append(row | _measured_columns(result.report, row["eps"]))
            reports.append(result.report)
            if swept in FIXED_SIZES or floors.get(number) is None:
                floors[number] = _floor(result)
            rows[-1]["floor"] = floors[number]
    if not reports:
        raise failures[0]
    rows = [row | {"floor": row["floor"] or floors.get(row[column])} for row in rows]
    if plot is not None:
        from relucli.formats.plots.sizes import plot_sizes

        plot_sizes(rows, plot, usual.minimize, _title(words, fixed, reports), column)
    slopes = _slopes(rows, column, usual.minimize)
    return _subject(reports[-1]) | {"swept": column, "rows": rows, "slopes": slopes}


def _swept_option(given: Mapping[str, Any]) -> tuple[str, list[Number], dict[str, Any]]:
    """The option that is a list, its values, and the other options."""
    lists = {name: _items(given[name]) for name in SWEEPABLE if name in given}
    several = [name for name, values in lists.items() if len(values) > 1]
    if len(several) > 1:
        raise BadInput(
            f"{' and '.join(map(option_name, several))} are lists, but a sweep varies one option "
            "beside --method; give the others one value each"
        )
    swept = next(iter(several or [name for name in FIXED_SIZES if lists.get(name)]), "eps")
    fixed = {name: value for name, value in given.items() if name not in lists}
    fixed |= {name: values[0] for name, values in lists.items() if values and name != swept}
    return swept, lists.get(swept) or list(DEFAULT_TOLERANCES), fixed


def _items(given: Number | Sequence[Number] | None) -> list[Number]:
    """From "a,b", a list, or a list of such texts. A comma inside brackets separates nothing."""
    parts = [] if given is None else [given] if isinstance(given, str) else comma_list(given)
    return [
        item
        for part in parts
        for item in (re.split(r",(?![^()]*\))", part) if isinstance(part, str) else [part])
    ]


def _number(option: str, value: Number) -> float:
    if option == "eps":
        return float(tolerance(value))
    number = nearest_float(exact(value, option_name(option)))
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _measured_columns(report: Report, asked_eps: float | None) -> Report:
    columns = {key: report.get(key) for key in ("status", *FROM_REPORT, "tail")}
    eps = report.get("eps") if asked_eps is None else asked_eps
    return columns | _theorem_columns(report) | {"eps": eps}


def _theorem_columns(facts: Mapping[str, Any]) -> Report:
    theorem = {"error": facts.get("expected_error_limit"), **facts.get("theorem", {})}
    columns = {f"theorem_{key}": theorem.get(key) for key in FROM_THEOREM}
    return columns | {"theorem_tail": facts.get("tail_limit")}


def _floor(result: Result) -> int | None:
    """It is known for one input and one output, where the claim is not an estimate."""
    if "floor" in result.report:
        return int(result.report["floor"])
    claim = result.model.claim
    if claim and not claim.estimated and len(claim.outputs) == len(claim.domain.spans) == 1:
        with suppress(Undecided):
            return floor_of(claim)
    return None


def _slopes(rows: Sequence[Report], column: str, size: str) -> list[Report]:
    """Of the measure's logarithm, against that of the option or against the option itself."""
    return [
        {"method": method, "of": measure, "slope": curve.line[0], "log_log": curve.is_log_log}
        | {"log_power": curve.log_power}
        for measure in measures_for(column, size)
        for method, curve in curves(rows, column, measure).items()
        if curve.line
    ]


def _title(words: Sequence[Any], fixed: Mapping[str, Any], reports: Sequence[Report]) -> str:
    """The formula, if all rows share one that can be read; then the options that were fixed."""
    formulas = {", ".join(each["expression"] for each in report["targets"]) for report in reports}
    is_series = reports[0]["norm"] == "l2" and words[0] in ("sobolev", "fourier")
    name = str(words[0]) if len(formulas) > 1 or is_series else formulas.pop()
    shown = ("expr", "decay", *SWEEPABLE) if name == words[0] else ("eps", *FIXED_SIZES)
    return ", ".join([name, *(f"{key} = {fixed[key]}" for key in shown if key in fixed)])


def _subject(report: Report) -> Report:
    targets = [
        {key: each[key] for key in ("name", "expression")} for each in report.get("targets", [])
    ]
    return {"targets": targets} | {
        k: report[k] for k in ("inputs", "domain", "norm") if k in report
    }


def _is_stream(word: Any) -> bool:
    """Such a source can be read only once."""
    return is_standard(word) or isinstance(word, OpenFile)
