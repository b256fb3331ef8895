"""--method textbook: the least degree and the fewest squaring steps that can be proved."""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from relucli.compiler.built import Attempt, Built
from relucli.compiler.papers.limits import (
    LISTED_PIECES,
    failure,
    is_lost_in_rounding,
    settle_classical,
)
from relucli.compiler.papers.textbook_recipes import Recipe, recipes_for
from relucli.core.claim.claim import Claim
from relucli.core.claim.hints import Hints
from relucli.core.network import Network
from relucli.options import Options
from relucli.progress import announce

MOST_STEPS = 26  # 4^−27 is below the rounding of float64
SAMPLES = 2048
MOST_PROOFS = 12


@dataclass(frozen=True, eq=False)
class _Trial:
    recipe: Recipe
    steps: int
    network: Network
    hints: Hints
    missed_by: float  # the bound with one step fewer, in tolerances

    @classmethod
    def of(cls, recipe: Recipe, steps: int, missed_by: float = math.inf) -> "_Trial":
        return cls(recipe, steps, *recipe.build(steps), missed_by)


class _Samples:
    """The target at fixed points: a cheap way to pass over networks that no proof can accept."""

    def __init__(self, claim: Claim) -> None:
        self.claim = claim
        self.rows = np.vstack([claim.domain.sample(SAMPLES), claim.domain.inner])
        self.values = claim.target_values(self.rows)[:, 0]
        sizes = np.abs(np.nan_to_num(self.values))
        self.allowed = float(claim.outputs[0].eps) + float(claim.rel_eps) * sizes

    def admit(self, network: Network) -> bool:
        error = network(self.rows)[:, 0] - self.values
        if self.claim.norm == "l2":
            return bool(np.sqrt(np.mean(error**2)) <= 1.05 * self.allowed[0])
        if self.claim.side == "both":
            return bool(np.all(np.abs(error) <= self.allowed))
        half = self.allowed / 2  # some shift must bring the error between 0 and the tolerance
        return bool(np.ptp(error) <= 2 * half.min())

    def fewest_steps(self, recipe: Recipe) -> int:
        steps = range(1, MOST_STEPS)
        return 1 + bisect_left(steps, True, key=lambda m: self.admit(recipe.build(m)[0]))


def compile_textbook(claim: Claim, options: Options) -> Attempt:
    samples = _Samples(claim)
    eps = claim.reach * max(float(samples.allowed.min()), np.finfo(float).tiny)
    first = [_Trial.of(each, samples.fewest_steps(each)) for each in recipes_for(claim, eps)]
    proved_steps: list[int] = []

    def rank(trial: _Trial) -> tuple[bool, int, int]:
        network = trial.network
        size = getattr(network, options.minimize, network.neurons)
        return not options.admits(network.width, network.depth), size, network.params

    def attempt(dtype: str) -> Built:
        trials = list(first)
        # Left to choose, we give float32 one step more than float64 took, and no more.
        most = min(proved_steps, default=MOST_STEPS - 1) + 1
        for _ in range(MOST_PROOFS):
            trial = min(trials, key=rank)
            announce(f"proving the network with {trial.steps} squaring steps")
            recipe, steps = trial.recipe, trial.steps
            listed = trial.network.inputs == 1 and recipe.pieces(steps) <= LISTED_PIECES
            hints, theorem = None if listed else trial.hints, recipe.theorem(steps, eps)
            built = settle_classical(
                "textbook", trial.network, hints, theorem, claim, options, dtype
            )
            if built.verdict.proved:
                proved_steps.append(steps)
                return built
            if steps >= most or is_lost_in_rounding(built):
                break
            trials.remove(trial)
            bound = (built.verdict.error_bound or math.inf) / eps
            # A step takes 3/4 off the squarers' error, but nothing off the polynomial's own.
            if not (trials and (4 * bound - trial.missed_by) / 3 > 1):
                trials.append(_Trial.of(recipe, steps + 1, bound))
        raise failure(built)

    return attempt
