"""The corridor round a target, at the points to which a network is fitted."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from relucli.arrays import Floats, Ints
from relucli.compiler.whole.trainable import Singles, Trainable
from relucli.core.claim.claim import Claim
from relucli.core.network import Layer, Network
from relucli.guess.floats import target_values

# Errors peak on faces, edges and corners. So points are spread over cubes this much larger than
# the domain, in turn, and are then clipped to it.
OVERHANGS = 1.5, 1.05, 1.05
NEGLIGIBLE_SLOPE = 1e-3  # in tolerances, over half the domain
HELD_VALUES = 2**19  # of a network's nodes at once, so that they stay in the processor's cache
STENCILS, STENCIL_STEP = 128, 0.1  # for differences, in the cube [-1, 1]^inputs


@dataclass(frozen=True, eq=False)
class SamplePoints:
    """A column for each point. The error of a network, in tolerances, is (output − centre)·gain."""

    table: Singles  # the rows of `cube`, `inputs`, `centre` and `gain`
    cuts: tuple[int, int, int]

    @property
    def cube(self) -> Singles:
        """Where the points are, with the domain scaled to [-1, 1] in each input."""
        return self.table[: self.cuts[0]]

    @property
    def inputs(self) -> Singles:
        return self.table[self.cuts[0] : self.cuts[1]]

    @property
    def centre(self) -> Singles:
        return self.table[self.cuts[1] : self.cuts[2]]

    @property
    def gain(self) -> Singles:
        return self.table[self.cuts[2] :]

    def __len__(self) -> int:
        return self.table.shape[1]

    def __getitem__(self, columns: slice | Ints) -> SamplePoints:
        if isinstance(columns, slice):
            return SamplePoints(self.table[:, columns], self.cuts)
        return SamplePoints(self.table.take(columns, 1), self.cuts)

    def __add__(self, other: SamplePoints) -> SamplePoints:
        return SamplePoints(np.concatenate([self.table, other.table], axis=1), self.cuts)

    def errors(self, net: Trainable) -> Singles:
        """The largest error of any output, at each point."""
        if len(self) > (step := max(HELD_VALUES // len(net.weights), 1)):
            return np.hstack([self[at : at + step].errors(net) for at in range(0, len(self), step)])
        return np.abs((net.values(self.inputs)[net.outputs] - self.centre) * self.gain).max(0)


def spread_points(count: int, inputs: int) -> Floats:
    """Rows in [-1, 1]^inputs, of which every run covers the cube evenly (a Kronecker sequence)."""
    root = 2.0
    for _ in range(40):
        root = (1 + root) ** (1 / (inputs + 1))
    steps = root ** -np.arange(1.0, inputs + 1)
    return (0.5 + np.arange(count)[:, None] * steps) % 1 * 2 - 1


class Samples:
    """Fitted networks read `project`(x) and give outputs that `restore` turns into the claim's.

    Both have a spread near 1, and the projection keeps only directions that the target depends on.
    """

    @np.errstate(all="ignore")
    def __init__(self, claim: Claim, in_span: bool = True) -> None:
        self.claim = claim
        lo, hi = claim.domain.inner
        self._middle, self._radius = lo / 2 + hi / 2, hi / 2 - lo / 2
        centre, slopes, hessians = self._differences()
        # Σ √(|curvature| / tolerance) over the Hessian's axes, for the worst output, on average.
        # Polylines along those axes would have half as many pieces in all.
        curvatures = np.abs(np.linalg.eigvalsh(hessians.clip(-1e30, 1e30)))
        self.pieces = float(np.sqrt(np.sort(curvatures).max(1)).sum(1).mean())
        self.relevant_inputs = int(np.count_nonzero(slopes.any(0)))
        _, strengths, directions = np.linalg.svd(slopes, full_matrices=False)
        rank = max(int(np.sum(strengths / np.sqrt(STENCILS) > NEGLIGIBLE_SLOPE)), 1)
        self._basis = 1.6 * (directions[:rank] if in_span and rank < len(lo) else np.eye(len(lo)))
        self._to_cube = 1 / np.where(self._radius > 0, self._radius, np.inf)
        weight = self._basis * self._to_cube
        self.project = Layer(weight, -weight @ self._middle)
        spread = centre.std(0)
        self.restore = Layer(np.diag(np.where(spread > 0, spread, 1)), centre.mean(0))

    def _corridor(self, cube: Floats) -> tuple[Floats, Floats]:
        """The middle of the band and half its width, with a row for each point."""
        claim = self.claim
        rows = np.clip(self._middle + self._radius * cube, *claim.domain.inner)
        target = target_values(claim, rows)
        eps = np.array([float(output.eps) for output in claim.outputs])
        allowed = eps + float(claim.rel_eps) * np.abs(target)
        return target + allowed * sum(claim.band) / 2, allowed * claim.reach

    def _differences(self) -> tuple[Floats, Floats, Floats]:
        """Values, gradients and Hessians at some points; the latter two in tolerances."""
        inputs = len(self._middle)
        axes = np.eye(inputs)
        pairs = (axes[:, None] + axes).reshape(-1, inputs) * STENCIL_STEP / 2
        offsets = np.r_[0 * axes[:1], 1e-5 * axes, -1e-5 * axes, pairs, -pairs]
        cube = spread_points(STENCILS, inputs) * (1 - STENCIL_STEP)
        centre, reach = (
            each.reshape(len(offsets), STENCILS, -1)
            for each in self._corridor((offsets[:, None] + cube).reshape(-1, inputs))
        )
        rises = np.nan_to_num((centre - centre[0]) / reach[0], posinf=0, neginf=0)
        ahead, behind, plus, minus = np.split(rises[1:], np.cumsum([inputs, inputs, inputs**2]))
        # The second difference along a + b is H_aa + 2·H_ab + H_bb.
        bends = np.moveaxis(plus + minus, 0, -1).reshape(STENCILS, -1, inputs, inputs)
        bends /= (STENCIL_STEP / 2) ** 2
        own = np.diagonal(bends, axis1=2, axis2=3) / 4
        hessians = (bends - own[..., None] - own[..., None, :]) / 2
        return np.nan_to_num(centre[0]), (ahead - behind).reshape(inputs, -1).T / 2e-5, hessians

    @np.errstate(all="ignore")
    def at(self, cube: Floats) -> SamplePoints:
        """Points at these rows of the cube. Those with no target value count for nothing."""
        centre, reach = self._corridor(cube)
        spread = self.restore.weight.diagonal()
        centre, gain = (centre - self.restore.bias) / spread, spread / reach
        known = np.isfinite(centre) & np.isfinite(gain)
        parts = [cube, cube @ self._basis.T, np.where(known, centre, 0), np.where(known, gain, 0)]
        a, b, c, _ = np.cumsum([part.shape[1] for part in parts]).tolist()
        return SamplePoints(
            np.concatenate([part.T for part in parts]).astype(np.float32, "C"), (a, b, c)
        )

    def at_inputs(self, rows: Floats) -> SamplePoints:
        return self.at((rows - self._middle) * self._to_cube)

    def spread(self, count: int) -> SamplePoints:
        cube = spread_points(count, len(self._middle)) * np.resize(OVERHANGS, (count, 1))
        return self.at(cube.clip(-1, 1))

    def trainable(self, network: Network) -> Trainable:
        """A network of the claim's inputs and outputs, as one of the points'. Needs all inputs."""
        first, *inner, last = network.layers
        first = Layer(first.weight * self._radius / self._basis.diagonal(), first(self._middle))
        spread = self.restore.weight.diagonal()
        last = Layer(last.weight / spread[:, None], (last.bias - self.restore.bias) / spread)
        return Trainable.of(Network((first, *inner, last)))

    def climb_to_peaks(
        self, net: Trainable, points: SamplePoints, stride: float, rng: np.random.Generator
    ) -> tuple[SamplePoints, Singles]:
        """Each point moved to the worst of itself and a few random neighbours; and its error."""
        count, inputs = len(points), len(points.cube)
        lengths = stride * np.array([1, 0.4, 0.15])[:, None, None]
        moved = points.cube.T + lengths * rng.standard_normal((3, count, inputs), np.float32)
        every = points + self.at(moved.reshape(-1, inputs).clip(-1, 1))
        errors = every.errors(net)
        worst = errors.reshape(-1, count).argmax(0) * count + np.arange(count)
        return every[worst], errors[worst]
