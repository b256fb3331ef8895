"""The seeded formulas of `formulas.py`: how many are proved, and how much their spelling matters.

python -m benchmarks.engineering proved FIRST LAST prints a line for each seed as it goes, and so
does `spelling` in place of `proved`.
"""

import json
import random
import signal
import statistics
import sys
import time
import traceback
from collections import Counter

import numpy as np

import relucli
from benchmarks.formulas import formula, sampled_values
from benchmarks.harness import Table, geometric_mean
from relucli.errors import RelucliError
from tests.networks import onnx_run

PROVED_SEEDS, SPELLING_SEEDS = range(1000, 1500), range(2000, 2040)
CHECKED_INPUTS = 100
MOST_SECONDS = 30  # of CPU time for one build
ADVICE = {"suggested_eps": "eps", "suggested_rel_eps": "rel_eps"}


class Stalled(BaseException):
    """No handler in the compiler catches it."""


def _stall(*_):
    raise Stalled


def outcome(case, text, **changes):
    """The status of a quick build. A network is checked by mpmath, and any advice is followed."""
    start, request = time.process_time(), case.request | changes
    signal.signal(signal.SIGPROF, _stall)
    signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
    try:
        built = relucli.build(text, **request, effort="quick")
        found = {"status": "proved", "neurons": built.report["neurons"]}
        if _is_broken(built, text, request):
            found["status"] = "broken bound"
    except RelucliError as error:
        found = {"status": error.status, "message": str(error)}
        advice = {ADVICE[key]: value for key, value in error.facts.items() if key in ADVICE}
        if advice and not changes:
            found["advice"] = outcome(case, text, **advice)["status"]
    except Stalled:
        found = {"status": "stalled"}
    except Exception:
        found = {"status": "traceback", "message": traceback.format_exc(-3)}
    signal.setitimer(signal.ITIMER_PROF, 0)
    return found | {"seconds": round(time.process_time() - start, 2)}


def _is_broken(built, text, request):
    names = built.model.claim.domain.names
    # Just inside the ends, since the float nearest to a decimal end may lie past it.
    inside = dict(zip(names, built.model.claim.domain.inner.T.tolist(), strict=True))
    points, values = zip(
        *sampled_values(text, inside, CHECKED_INPUTS, random.Random(0), digits=40), strict=True
    )
    rows = np.array([[point[name] for name in names] for point in points])
    eps, relative = request.get("eps", 0), request.get("rel_eps", 0)
    return any(
        value is None
        or abs(y - value) > min(built.report["error_bound"], eps + relative * abs(value))
        for y, value in zip(onnx_run(built.data, rows)[:, 0].tolist(), values, strict=True)
    )


def proved(seed):
    case = formula(seed)
    return {"seed": seed, "family": case.family, **outcome(case, case.text)}


def spelling(seed):
    case = formula(seed)
    return {
        "seed": seed,
        "neurons": [outcome(case, each).get("neurons") for each in case.spellings],
    }


def run():
    results = list(map(proved, PROVED_SEEDS))
    statuses = Counter(each["status"] for each in results)
    advice = Counter(each["advice"] for each in results if "advice" in each)
    sizes = [each["neurons"] for each in map(spelling, SPELLING_SEEDS)]
    ratios = [max(*each, 1) / max(min(each), 1) for each in sizes if None not in each]
    table = Table(
        "Engineering formulas",
        ["family", "formulas", "proved", "neurons", "median CPU (s)"],
        note=f"With --effort quick: {dict(statuses)}. Advice, followed: {dict(advice)}. Of "
        f"{len(sizes)} other formulas, {len(ratios)} are proved in every spelling, and the worst "
        f"spelling has {geometric_mean(ratios):.2f} times the neurons of the best. Sizes and that "
        "ratio are geometric means.",
    )
    for family in sorted({each["family"] for each in results}):
        own = [each for each in results if each["family"] == family]
        neurons = [max(each["neurons"], 1) for each in own if each["status"] == "proved"]
        seconds = statistics.median(each["seconds"] for each in own)
        table.rows.append([family, len(own), len(neurons), geometric_mean(neurons), seconds])
    return [table]


if __name__ == "__main__":
    measure, first, last = {"proved": proved, "spelling": spelling}[sys.argv[1]], *sys.argv[2:]
    for each in range(int(first), int(last) + 1):
        print(json.dumps(measure(each)), flush=True)
