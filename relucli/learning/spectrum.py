"""Plane waves in a residual: the peaks of its periodogram |Σ e·exp(iω·z)|², over vectors ω.

A ridge that oscillates correlates with no single neuron, so Frank–Wolfe has no slope to follow.
Its peak in the periodogram is about 2 wide, for standardised inputs, and an ascent from many starts
finds it unless |ω| and the number of inputs are both large.
"""

import numpy as np

from relucli.arrays import Floats
from relucli.learning.rows import batches

MOST_WAVES = 4
MOST_FAILURES = 12  # searches that find nothing, while the whole variance is unexplained
SEARCH_ROWS = 4096
STARTS, STEPS, MOMENTUM = 1024, 14, 0.6
SEARCH_WORK = 2**26  # rows × inputs × starts, at most
POLISHED = 8  # the highest starts climb on, at any frequency
LOWEST, HIGHEST = 1.5, 40.0  # |ω| of the starts; single neurons find a slower wave
LEAST_SHARE = 0.05  # of the residual's variance, that a wave must explain
KINKS_PER_PERIOD, MOST_KINKS = 5, 96


def wave_neurons(rows: Floats, residual: Floats, rng: np.random.Generator) -> Floats:
    """Hinges (w, b) along each wave that stands out from the noise; perhaps none.

    The residual is that of targets of variance 1. The more of it is left, the longer we search.
    """
    inputs, residual = rows[:SEARCH_ROWS, :-1], residual[:SEARCH_ROWS]
    variances, axes = np.linalg.eigh(inputs.T @ inputs / len(inputs))
    varies = variances > 1e-6 * variances[-1]
    whiten = axes[:, varies] / np.sqrt(variances[varies])
    white, hinges = inputs @ whiten, [rows[:0]]
    # A search explains up to about 4 rows' worth of pure noise for each input.
    least = max(LEAST_SHARE, (5 * white.shape[1] + 30) / len(white))
    residual, waves, failures = residual - residual.mean(), 0, 0
    while waves < MOST_WAVES and least < 1 and failures < MOST_FAILURES * min(residual.var(), 1):
        frequency = _highest_peak(white, residual / residual.std(), rng)
        phase = white @ frequency
        wave = np.column_stack([np.cos(phase), np.sin(phase), np.ones(len(phase))])
        rest = residual - wave @ np.linalg.lstsq(wave, residual)[0]
        if rest.var() > (1 - least) * residual.var():
            failures += 1
            continue
        residual, waves = rest, waves + 1
        if np.linalg.norm(frequency) > LOWEST:
            hinges.append(_hinges(whiten @ frequency, phase))
    return np.vstack(hinges)


def _highest_peak(inputs: Floats, residual: Floats, rng: np.random.Generator) -> Floats:
    count, dimension = inputs.shape
    starts = int(np.clip(SEARCH_WORK // (count * dimension), POLISHED, STARTS))
    # The number of peaks within a radius grows like its power, so more inputs get a smaller one.
    # From there a faster wave still shows as a peak on the boundary.
    radius = min(HIGHEST, 1.5 * (64 * starts) ** (1 / dimension))
    frequencies: Floats = rng.normal(size=(starts, dimension))
    lengths = np.geomspace(min(LOWEST, radius), radius, starts)
    frequencies *= (lengths / np.linalg.norm(frequencies, axis=1))[:, None]
    parts = batches(starts, count)
    climbs = [_climb(inputs, residual, frequencies[part], radius, MOMENTUM) for part in parts]
    frequencies, heights = map(np.concatenate, zip(*climbs, strict=True))
    highest = frequencies[np.argsort(-heights, kind="stable")[:POLISHED]]
    frequencies, heights = _climb(inputs, residual, highest, np.inf, 0)
    return frequencies[heights.argmax()].astype(float)


def _climb(
    inputs: Floats, residual: Floats, starts: Floats, radius: float, momentum: float
) -> tuple[Floats, Floats]:
    """The highest point that each start visits within the radius, and its height.

    For normal inputs the amplitude near a peak is exp(−|ω − peak|²/2), so the gradient of its
    logarithm is the step to the peak. Elsewhere that is noise, and it is cut to length 1.
    """
    inputs, residual, current = (each.astype("float32") for each in (inputs, residual, starts))
    weighted, tiny = residual[:, None] * inputs, np.finfo("float32").tiny
    best, heights, velocity = current.copy(), np.zeros(len(current)), np.zeros_like(current)
    for _ in range(STEPS):
        phase = current @ inputs.T
        cos, sin = np.cos(phase), np.sin(phase)
        real, imaginary = (cos @ residual)[:, None], (sin @ residual)[:, None]
        power = real**2 + imaginary**2
        is_higher = power[:, 0] > heights
        best[is_higher], heights[is_higher] = current[is_higher], power[is_higher, 0]
        slope = imaginary * (cos @ weighted) - real * (sin @ weighted)
        length = np.linalg.norm(slope, axis=1, keepdims=True)
        velocity = momentum * velocity + slope / (np.maximum(power, length) + tiny)
        current = current + velocity
        current /= np.maximum(1, np.linalg.norm(current, axis=1, keepdims=True) / radius)
    return best, heights


def _hinges(frequency: Floats, phase: Floats) -> Floats:
    """Evenly spaced kinks across all but the outermost rows, each facing outwards."""
    length, (first, last) = np.linalg.norm(frequency), np.quantile(phase, [0.002, 0.998])
    count = min(MOST_KINKS, int(KINKS_PER_PERIOD * (last - first) / (2 * np.pi)) + 2)
    kinks = np.r_[0, np.linspace(first, last, count)[1:-1], 0]
    facing = np.r_[-1, np.where(kinks[1:] < 0, -1, 1)][:, None]
    return facing * np.column_stack([np.tile(frequency, (count, 1)), -kinks]) / length
