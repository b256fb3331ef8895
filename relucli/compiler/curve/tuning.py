"""The search's step budgets and tuning constants, and what each one trades.

None of them bears on correctness: a bad value gives a larger network or a slower search. Errors are
in half-widths of the corridor. `python -m benchmarks fresh` measures the effect of a change.
"""

import math
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Effort:
    """Step budgets. They count arithmetic and never seconds, so the search is deterministic."""

    refit_steps: float  # in all, in units of one step on a small circuit; 0 turns refits off
    failed_rounds: int  # of refits in a row that find nothing smaller, before the search stops
    shapes_per_round: int  # that are refitted side by side
    unrefitted_shapes: int  # that are built as they are, in case the size estimates misrank them
    prune_steps: float = 0  # for pruning a whole network, in the units of `refit_steps`
    groups_hinges: bool = False  # after that pruning
    last_steps: float = 0  # for pruning again, after the grouping


@dataclass(frozen=True)
class Schedule:
    """How a refit proceeds. It lowers Σ|peak|^p, and p rises from FIRST_POWER."""

    damping: float  # of the first step
    power_growth: float  # in a step; a faster rise nears the maximum sooner, but more steps fail
    far_error: float  # above it, p is 2 and does not rise
    step_shares: tuple[float, ...]  # of a step, tried in turn until one lowers the sum


@dataclass(frozen=True)
class Starts:
    """Where the descents of the pruning search start."""

    new_share: float  # of them start from a new spline, and the others from an enlarged network
    excesses: tuple[int, ...]  # choices of a new spline's size, less the size to beat
    relaxations: tuple[float, float]  # the range of a new spline's relaxation
    most_added: int  # neurons, to enlarge a network; with fewer, a descent often just returns
    small_size: int  # a network below it gets fewer steps


EFFORTS = {
    "quick": Effort(refit_steps=0, failed_rounds=0, shapes_per_round=0, unrefitted_shapes=2),
    "normal": Effort(refit_steps=250, failed_rounds=3, shapes_per_round=4, unrefitted_shapes=3),
    "thorough": Effort(refit_steps=1500, failed_rounds=8, shapes_per_round=6, unrefitted_shapes=5),
}
# For a whole network under these measures, pruning pays better than further rounds of refits. A
# thorough search begins as a normal one, so that its result cannot be larger.
_NEURONS = Effort(250, 2, 4, 3, prune_steps=100, groups_hinges=True)
_UNSTABLE = replace(EFFORTS["normal"], groups_hinges=True)
PRUNING_EFFORTS = {
    ("normal", "neurons"): _NEURONS,
    ("normal", "unstable"): _UNSTABLE,
    ("thorough", "neurons"): replace(_NEURONS, last_steps=10_000),
    ("thorough", "unstable"): replace(_UNSTABLE, last_steps=10_000),
}
# Under --minimize unstable, a whole network gets this many times the steps and the failed rounds.
# That doubles the time, and saves about 3% of the unstable ReLUs.
UNSTABLE_EFFORT = 4

# Which constructions are tried. Each bound saves the time of one that would almost never win.
FEW_LINES = 40  # a polyline of up to so many pieces is tried before the deep constructions
LEAST_LINES_SHARE = 0.7  # of its estimated pieces; a polyline is built if so few would win
MOST_HINGES_BEHIND_FOLDS = 1500
MOST_CASCADE_KINKS = 4  # a cascade must resolve each kink by its even grid
LEAST_CASCADE_SIZE = {"neurons": 150, "params": 900}  # of the best network so far
MOST_VIEWS = 3  # of the folded forms of a target, the most folded are searched
MANY_LINES = 5000  # from here on, only one conic network is built, and its rounding is guessed
ONE_TRY_SHARE = 0.98  # of the aim, for that one network: slightly larger, but seldom a miss

# Rounding. The search aims lower by the rounding bounds of the networks that it has built so far.
USUAL_ROUNDINGS = 2000  # few networks have a bound above this many roundings of x and f
MOST_REBUILDS = 5  # of one construction, each at a lower aim
REBUILD_SHARE = 0.97  # of the last aim, at most: lower takes fewer rebuilds, and more neurons
ROUNDING_MARGIN = 1.05  # on the last rounding bound, since a finer network rounds a little more
LEAST_AIM = 0.15  # if rounding leaves less of the tolerance than this, refits stop
HOPELESS_ROUNDING = 3  # past the tolerance by this many times itself, the dtype is given up
PAIRING_ROUNDING = 0.2  # above this share, a fold takes one more unstable ReLU to round less

# The beam search for the fewest arcs. A wider or finer search saves arcs, and takes longer.
BEAM_WIDTH = 8  # partial splines that are kept for each request
C_RATIO = 1.35  # partial splines whose values of c are within this ratio compete for one place
START_RATIO = 2.2  # between the values of c that the beam starts with
LENGTH_RESOLUTION = 1.1  # an arc's greatest length is found to within this factor
LONG_SPLINE, LONG_RESOLUTION = 50, 1.02  # in a final spline of more arcs, to within this
SAMPLED_SHARE = 0.99  # of the error allowed; the rest covers what lies between an arc's samples
MOST_COST_RATIO = 1.1  # a probe is abandoned once it costs this many times the cheapest

# Choosing a squarer. More probes and more squarers find better shapes, and take longer.
MOST_PROBED_ARCS = 80  # the rest of a longer spline is estimated
PROBE_MARGIN = 1.3  # a probe stops at this many times the arcs that could beat the best network
LONG_SPLINE_SHARE = 0.9  # a longer spline is fitted only if it promises this share of the best size
UNFOLDED_ARCS_SHARE = 0.8  # a view with fewer folds is probed if this share of its arcs could win
LINES_PER_PIECE = (81, 27, 9, 3, 1, 1 / 3, 1 / 9)  # polyline pieces to one of a probe's squarer
NEAR_BEST = 1.06  # squarers are kept whose estimated size is within this factor of the least
LARGEST_RADIX = {"unstable": 2, "params": 4, "neurons": 8}  # beyond it, two stages are smaller

# Refits. One starts from a spline that misses the tolerance, and moves all weights to meet it.
MOST_REFIT_LINES, MOST_REFIT_ARCS = 1200, 60  # beyond these, a refit is slow and gains little
FEW_ARCS = 16  # with more, steps cost more and gain less, so fewer shapes are tried
# The factor by which a refit usually lowers the error of a spline of USUAL_RELAXATION. It sets the
# size of the first round: too high wastes rounds on failures, too low on needless successes.
REFIT_GAIN = {"neurons": 1.35, "unstable": 1.7, "params": 1.2}
USUAL_RELAXATION = 3.0
# A refit ends in a local minimum, so successive starts take these relaxations in turn. One value
# for all costs about 2% more unstable ReLUs.
RELAXATIONS = (3.0, 4.5, 2.0, 3.4, 8.0, 2.6, 1.4)
# (steps, factor): after so many steps, a refit whose error is above factor·aim is dropped. Larger
# factors rescue a few slow starts, and spend the budget on many that fail.
CHECKPOINTS = ((7, 1.7), (13, 1.2), (20, 1.07), (28, 1.02), (36, 0.0))
FIRST_POWER = 3
FROM_SPLINE = Schedule(damping=0.1, power_growth=1.16, far_error=math.inf, step_shares=(1,))
STEP_LENGTH = 1.5  # in Newton steps, which are too short on a high power
# What the rest of a round costs, in refit steps; and by how many the last round may overrun.
ARC_COST, LAYOUT_COST, OVERRUN = 0.3, 4, 30
# A refit within this factor of its aim goes on when the steps are spent. Costly steps
# last for hardly two rounds, so to stop it could lose all that refits gain.
NEAR_AIM = 1.2

# Pruning. An unstable ReLU can seldom be removed, so most starts for that measure are small enough.
STARTS = {
    "neurons": Starts(0.25, (-1, 0, 1, 2, 3, 4), (1.7, 12), most_added=6, small_size=15),
    "unstable": Starts(0.7, (-1, -1, -1, 0), (1, 30), most_added=3, small_size=8),
}
START_SHAPES, START_PARENTS = 4, 0.6  # the mean rank of a new shape, and of a network to enlarge
MOST_IDLE_STARTS = 20  # in a row that find nothing to start from, before the search stops
LEAST_DESCENT_STEPS = 100  # with fewer left, no new descent starts
MOST_LAST_LINES = 2400  # in place of MOST_REFIT_LINES, when pruning starts again
MOST_PRUNED_WEIGHTS = 900  # beyond this, the budget would not last for one descent
SPLIT_DISTANCE = 0.15  # of a hinge's range: how far each of its halves moves
# Of the ways to turn a layer's hinges, so many are compared, and so many of the best are kept.
ORIENTATIONS_TRIED, ORIENTATIONS_KEPT = 2048, 6
AFTER_PRUNING = Schedule(damping=0.01, power_growth=1.1, far_error=4, step_shares=(1, 0.4))
# (count, steps, factor): so many of the best circuits are refitted up to so many steps, if their
# error is within factor·aim. Longer races choose better, and leave steps for fewer descents.
Race = tuple[tuple[int, int, float], ...]
START_RACE: Race = ((1, 16, math.inf),)
LAST_RACE: Race = ((1, 10, math.inf), (1, 20, 3), (1, 40, 1.7))  # for a start that is small enough
PRUNING_RACE: Race = ((8, 3, math.inf), (4, 7, math.inf), (2, 14, 8), (1, 30, 1.7))
# A descent ends if its error would pass the first, even if each removal raised it by the second.
MOST_PRUNED_ERROR, LEAST_GROWTH = 1.8, 1.15
NEAR_MISS, LAST_STEPS = 1.08, 50  # a network within this factor of the aim gets a longer refit
# In refit steps: an arc of a new spline, and measuring a circuit's error.
START_ARC_COST, CANDIDATE_COST = 2.5, 0.4

# Grouped hinges. More shapes make up for poor estimates of their arcs, and take longer to fit.
GROUPED_SHAPES = 4
LEAST_GROUPED_ARCS, MOST_GROUPED_ARCS = 12, 600  # fewer gain nothing, and more are slow to fit
# A weight between hidden layers. Past about one over their tolerance, MILP solvers lose optima.
STEEPEST_GATE = 2e6

# The fold cascade. More grids and more truncations find smaller cascades, and take longer.
CASCADE_GRIDS = 2.0  # that are tried; one that proves too coarse counts for a fifth
TRUNCATION_SHARES = (1.0, 0.6, 0.35, 0.1)  # of the unused tolerance, for one truncated SVD
