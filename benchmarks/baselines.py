"""The catalogue against what people use today. pwlf and PyTorch are in the extra `baselines`."""

import csv
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import relucli
from benchmarks.harness import Table, geometric_mean, timed
from relucli.core.expression.parse import parse
from relucli.guess.floats import function_of

TRAINING_SECONDS = 25
WIDTH, DEPTH = 32, 3
GRID = np.linspace(-1, 1, 100_001)  # the domain, scaled


def trained_mlp(f):
    """Adam on fresh batches, with a cosine schedule over the CPU time."""
    import torch

    torch.set_num_threads(1)
    torch.manual_seed(0)
    layers = [torch.nn.Linear(1, WIDTH), torch.nn.ReLU()]
    for _ in range(DEPTH - 1):
        layers += [torch.nn.Linear(WIDTH, WIDTH), torch.nn.ReLU()]
    net = torch.nn.Sequential(*layers, torch.nn.Linear(WIDTH, 1))
    values = f(GRID)
    mean, spread = values.mean(), values.std()
    x, y = (torch.tensor(v[:, None], dtype=torch.float32) for v in (GRID, (values - mean) / spread))
    optimiser, start = torch.optim.Adam(net.parameters(), fused=True), time.process_time()
    while (used := (time.process_time() - start) / TRAINING_SECONDS) < 1:
        optimiser.param_groups[0]["lr"] = 0.005 * (1 + np.cos(np.pi * used))
        batch = torch.randint(len(x), (256,))
        optimiser.zero_grad()
        torch.nn.functional.mse_loss(net(x[batch]), y[batch]).backward()
        optimiser.step()
    return mean + spread * net(x).detach().numpy()[:, 0].astype(float)


def fitted_segments(f, count):
    import pwlf

    fit = pwlf.PiecewiseLinFit(GRID[::100], f(GRID[::100]), seed=0)
    fit.fitfast(count, pop=2)
    return fit.predict(GRID)


def _neurons(request, method):
    try:
        return relucli.build(request["text"], **request["claim"], method=method).report["neurons"]
    except relucli.BadInput:  # the textbook has only polynomials, sines and cosines
        return None


def _row(text, lo, hi, eps):
    request = {"text": text, "claim": {"domain": (lo, hi), "eps": eps, "dtype": "float64"}}
    sizes = [_neurons(request, method) for method in ("auto", "shallow", "textbook")]
    target = function_of(parse(text))

    def f(t):
        return target(float(lo) + (float(hi) - float(lo)) * (t + 1) / 2)

    def miss(values):
        return float(np.abs(values - f(GRID)).max() / float(eps))

    segments, seconds = timed(fitted_segments, f, sizes[0]) if find_spec("pwlf") else (None, None)
    return [
        f"{text} on [{lo}, {hi}]",
        float(eps),
        *sizes,
        None if segments is None else miss(segments),
        seconds,
        miss(trained_mlp(f)) if find_spec("torch") else None,
    ]


def run():
    with Path(__file__).with_name("catalogue.csv").open() as file:
        rows = [_row(*row[:4]) for row in list(csv.reader(file))[1:]]
    gain = geometric_mean(min(filter(None, row[3:5])) / row[2] for row in rows)
    columns = ["target", "eps", "ours", "shallow", "textbook"]
    return [
        Table(
            "Neurons beside other methods",
            [*columns, "pwlf error ÷ eps", "pwlf s", "MLP error ÷ eps"],
            rows,
            f"The three sizes are proved, in float64. The better of shallow and textbook has "
            f"{gain:.1f} times our neurons (geometric mean). pwlf (`fitfast`, 1,001 points) gets "
            f"as many segments as we have neurons. The MLP has {WIDTH * DEPTH} neurons in {DEPTH} "
            f"layers and is trained by Adam for {TRAINING_SECONDS} CPU-seconds. Their largest "
            "errors are sampled.",
        )
    ]
