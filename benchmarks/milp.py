"""How fast HiGHS solves problems with embedded networks, and what embedding costs.

The rival is the logarithmic formulation (Vielma and Nemhauser) of the polyline with the fewest
pieces within the same tolerance. It is written here, apart from relucli's encoder. Needs the extra
`solvers`.
"""

import json
import time
from functools import cache, partial

import highspy
import numpy as np

import relucli
from benchmarks.harness import Table, cpu_timed, geometric_mean, in_parallel

SEEDS = (10, 11, 12)
TIME_LIMIT = 15.0  # CPU seconds
MANY_PIECES = 300  # above it, docs/solvers.md recommends --minimize unstable
# The 13-unit system of the CEC 2011 competition on real-world optimisation problems. A unit's cost
# is a·P² + b·P + c + |e·sin(f·(least − P))|.
UNITS = [  # least, most, a, b, c, e, f
    (0, 680, 0.00028, 8.1, 550, 300, 0.035),
    (0, 360, 0.00056, 8.1, 309, 200, 0.042),
    (0, 360, 0.00056, 8.1, 307, 200, 0.042),
    *[(60, 180, 0.00324, 7.74, 240, 150, 0.063)] * 6,
    *[(40, 120, 0.00284, 8.6, 126, 100, 0.084)] * 2,
    *[(55, 120, 0.00284, 8.6, 126, 100, 0.084)] * 2,
]
build = cache(relucli.build)


def dispatch(highs, term, random):
    """Meet a random demand at the least cost."""
    power, cost = [highs.addVariable(least, most) for least, most, *_ in UNITS], 0
    highs.addConstr(sum(power) == round(random.uniform(1500, 2600)))
    for p, (least, most, a, b, c, e, f) in zip(power, UNITS, strict=True):
        cost += term(f"{a}*x^2+{b}*x+{c}+abs({e}*sin({f}*({least}-x)))", (least, most), p)
    return cost


def pipes(highs, term, random):
    """Supply a 3×3 grid from three sources, paying for water and for head. Losses are q^1.852."""
    head = {node: highs.addVariable(0, 1) for node in np.ndindex(3, 3)}
    inflow, cost = dict.fromkeys(head, 0), 0
    for start in head:
        for end in sorted(head.keys() & {(start[0] + 1, start[1]), (start[0], start[1] + 1)}):
            flow = highs.addVariable(-1, 1)
            loss = random.uniform(0.5, 2) * term("x*abs(x)^0.852", (-1, 1), flow)
            highs.addConstr(head[start] - head[end] == loss)
            inflow[start], inflow[end] = inflow[start] - flow, inflow[end] + flow
    for node in head:
        if node in ((0, 0), (0, 2), (2, 1)):
            supply = highs.addVariable(0, 2)
            highs.addConstr(inflow[node] + supply == 0)
            cost += random.uniform(1, 2) * supply + random.uniform(0.5, 1.5) * head[node]
        else:
            highs.addConstr(inflow[node] == random.uniform(0.1, 0.3))
    return cost


def cosines(highs, term, random):
    """Σ ±cos(3·x_i) over [−1, 1]^8, six plus and two minus, under three dense equalities."""
    x, rows = [highs.addVariable(-1, 1) for _ in range(8)], random.standard_normal((3, 8))
    for row, total in zip(rows, rows @ random.uniform(-1, 1, 8), strict=True):
        highs.addConstr(sum(weight * each for weight, each in zip(row, x, strict=True)) == total)
    return sum((1 if i < 6 else -1) * term("cos(3*x)", (-1, 1), each) for i, each in enumerate(x))


CASES = [(dispatch, 0.1), (dispatch, 1e-3), (pipes, 1e-3), (pipes, 1e-5)]
CASES += [(cosines, 1e-2), (cosines, 1e-4)]


@cache
def fewest_pieces(target, domain, eps):
    shallow = build(target, domain=domain, eps=eps, method="shallow")
    points = json.loads(relucli.export(shallow, format="json"))["break_points"]
    return np.array(points["x"]), np.ravel(points["y"])


def logarithmic(highs, eps, target, domain, x):
    xs, ys = fewest_pieces(target, domain, eps)
    y, shares = highs.addVariable(ys.min(), ys.max()), highs.addVariables(len(xs), lb=0, ub=1)
    highs.addConstr(highs.qsum(shares) == 1)
    highs.addConstr(highs.qsum(shares * xs) == x)
    highs.addConstr(highs.qsum(shares * ys) == y)
    piece = np.arange(len(xs) - 1)
    for place in range(int(piece[-1]).bit_length()):
        digits, binary = (piece ^ piece >> 1) >> place & 1, highs.addBinary()
        both = np.r_[digits[0], digits] + np.r_[digits, digits[-1]]
        highs.addConstr(highs.qsum(shares[both == 2]) <= binary)
        highs.addConstr(highs.qsum(shares[both == 0]) <= 1 - binary)
    return y


def embedded(highs, eps, target, domain, x, **options):
    return relucli.embed(build(target, domain=domain, eps=eps, **options), highs, x)[0]


NETWORKS = {
    "default": embedded,
    "--minimize unstable": partial(embedded, minimize="unstable"),
    "--method shallow": partial(embedded, method="shallow"),
}


def most_pieces(problem, eps):
    counts, highs = [], highspy.Highs()
    highs.silent()

    def term(target, domain, x):
        counts.append(len(fewest_pieces(target, domain, eps)[0]) - 1)
        return highs.addVariable()

    problem(highs, term, np.random.default_rng(0))
    return max(counts)


def solve(problem, eps, formulation, seed):
    """(CPU seconds, the minimum or None)."""
    highs = highspy.Highs()
    highs.silent()
    highs.setOptionValue("threads", 1)
    cost = problem(highs, partial(formulation, highs, eps), np.random.default_rng(seed))
    began = time.process_time()
    highs.cbMipInterrupt += lambda event: event.interrupt(time.process_time() > began + TIME_LIMIT)
    highs.minimize(cost)
    seconds = time.process_time() - began
    if highs.getModelStatus() == highspy.HighsModelStatus.kInterrupt:
        return TIME_LIMIT, None
    assert highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return seconds, highs.getObjectiveValue()


def _runs(case):
    formulations = (logarithmic, *NETWORKS.values())
    return [[solve(*case, each, seed) for seed in SEEDS] for each in formulations]


def solving():
    table = Table(
        "Solving in HiGHS, against the logarithmic formulation",
        [
            "problem",
            "eps",
            "pieces",
            "logarithmic (s)",
            *NETWORKS,
            "recommended",
            "minima differ by",
        ],
    )
    speed_ups = []
    for (problem, eps), runs in zip(CASES, in_parallel(_runs, CASES), strict=True):
        rival, *ours = (geometric_mean(seconds for seconds, _ in each) for each in runs)
        pieces = most_pieces(problem, eps)
        speed_ups.append(rival / np.array([*ours, ours[1 if pieces > MANY_PIECES else 2]]))
        minima = np.array([[value for _, value in each] for each in runs], dtype=float)
        figures = zip([rival, *speed_ups[-1]], [*np.isnan(minima).sum(axis=1), 0], strict=True)
        cells = [f"{figure:.2f}" + (f" ({stops})" if stops else "") for figure, stops in figures]
        spread = np.nanmax(np.fmax.reduce(minima) - np.fmin.reduce(minima))
        table.rows.append([problem.__name__, f"{eps:g}", pieces, *cells, f"{spread:.1g}"])
    means = [f"{geometric_mean(column):.2f}" for column in np.transpose(speed_ups)]
    table.rows.append(["geometric mean", "", "", "", *means, ""])
    table.note = (
        "The rival's column is CPU seconds on one thread at default settings, a geometric mean of "
        f"{len(SEEDS)} seeds. The next four are speed-ups over it, with `embed` of a network built "
        f"with that option. In brackets are the runs that were stopped at {TIME_LIMIT:.0f} s, and "
        "count as that. `pieces` is the most in any term of the rival. Recommended is "
        f"`--method shallow` up to {MANY_PIECES} pieces, and `--minimize unstable` above. "
        "The rival is the polyline with the fewest pieces, which is also how `embed` writes a "
        "shallow network, so those two differ by chance. `dispatch` is the 13-unit valve-point "
        "system of the CEC 2011 competition, `pipes` a 3×3 water grid, and `cosines` a sum of 8 "
        "cosines under three dense equalities."
    )
    return table


def cpu_seconds(function, *args, **options):
    return cpu_timed(function, *args, **options)[1]


def embedding():
    import pyomo.environ as pyo

    def in_highs(network, count, band=False):
        highs = highspy.Highs()
        highs.silent()
        for _ in range(count):
            inputs = [highs.addVariable(*ends) for ends in network.report["domain"].values()]
            relucli.embed(network, highs, inputs, band)

    def in_pyomo(network, count):
        model, box = pyo.ConcreteModel(), network.report["domain"]
        model.x = pyo.Var(range(count), box, bounds=lambda _, copy, name: tuple(box[name]))
        for copy in range(count):
            relucli.embed(network, model, [model.x[copy, name] for name in box])

    table = Table(
        "Encoding a network",
        [
            "target",
            "neurons",
            "export",
            "first embed",
            "with band",
            "again: highspy",
            "again: Pyomo",
        ],
        note="CPU time in one process, as a percentage of the network's build. "
        "A repeated `embed` is the mean of 20.",
    )
    in_pyomo(build("x*y", eps=0.1), 1)  # the imports are not timed
    for targets, options in [
        (["cos(3*x)"], {"eps": 1e-4, "domain": "0:2"}),
        (["x*sin(y)"], {}),
        (["sin(40*x)*exp(x)"], {"eps": 1e-4, "method": "shallow"}),
        (["+".join(f"x{i}*tanh(x{i + 1})" for i in range(20))], {"eps": 1e-2}),
    ]:
        seconds, network = cpu_seconds(build, *targets, **options), build(*targets, **options)
        times = [
            cpu_seconds(relucli.export, network, format="lp"),
            cpu_seconds(in_highs, network, 1),
            cpu_seconds(in_highs, network, 1, band=True),
            cpu_seconds(in_highs, network, 20) / 20,
            cpu_seconds(in_pyomo, network, 20) / 20,
        ]
        shares = (
            f"{100 * each / seconds:.2g}%" if each < seconds else f"{100 * each / seconds:.0f}%"
            for each in times
        )
        table.rows.append([targets[0][:24], network.report["neurons"], *shares])
    return table


def run():
    return [solving(), embedding()]
