"""What people fit today, without a proof. pwlf is in the extra `baselines`."""

import itertools
from importlib.util import find_spec

import numpy as np

from relucli.guess.floats import target_values

MLP_STEPS, BATCH = 40_000, 256


def mlp_error(claim, widths):
    """The largest sampled error of an MLP trained by Adam with a cosine schedule, over eps."""
    luck, rows = np.random.default_rng(0), claim.domain.sample(2**16)
    truth = target_values(claim, rows)
    x = ((rows - rows.mean(0)) / rows.std(0)).astype(np.float32)
    y = ((truth - truth.mean(0)) / truth.std(0)).astype(np.float32)
    sizes = [x.shape[1], *widths, y.shape[1]]
    shapes = [(before + 1, after) for before, after in itertools.pairwise(sizes)]
    layers = [luck.uniform(-1, 1, s).astype(np.float32) / s[0] ** 0.5 for s in shapes]
    means, squares = ([np.zeros_like(w) for w in layers] for _ in range(2))

    def forward(batch):
        values = [batch]
        for w in layers[:-1]:
            values.append(np.maximum(values[-1] @ w[:-1] + w[-1], 0))
        return values, values[-1] @ layers[-1][:-1] + layers[-1][-1]

    for step in range(1, MLP_STEPS + 1):
        batch = luck.integers(len(x), size=BATCH)
        values, outputs = forward(x[batch])
        pull = (outputs - y[batch]) / BATCH
        rate = 0.005 * (1 + float(np.cos(np.pi * step / MLP_STEPS)))
        rate *= (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
        for w, a, mean, square in reversed(list(zip(layers, values, means, squares, strict=True))):
            gradient = np.vstack([a.T @ pull, pull.sum(0)]) + 1e-15  # never subnormal
            pull = pull @ w[:-1].T * (a > 0)
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            w -= rate * mean / (np.sqrt(square) + 1e-8)
    errors = np.abs(forward(x)[1] - y) * truth.std(0)
    return float(errors.max()) / float(claim.outputs[0].eps)


def pwlf_error(claim, segments):
    """The largest sampled error of pwlf's `fitfast` on 1,001 points, over eps."""
    if not find_spec("pwlf"):
        return None
    import pwlf

    x = np.linspace(*claim.domain.inner[:, 0], 100_001)
    y = target_values(claim, x[:, None])[:, 0]
    fit = pwlf.PiecewiseLinFit(x[::100], y[::100], seed=0)
    fit.fitfast(segments, pop=2)
    return float(np.abs(fit.predict(x) - y).max()) / float(claim.outputs[0].eps)
