"""A network as a PyTorch module. relucli does not depend on torch: the caller has it."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def to_sequential(layers: Sequence[tuple[np.ndarray, np.ndarray]]) -> Any:
    import torch

    modules: list[torch.nn.Module] = []
    for weight, bias in layers:
        # On "meta" no random weights are drawn, so the caller's seed is left as it was.
        linear = torch.nn.Linear(weight.shape[1], weight.shape[0], device="meta")
        linear.weight = torch.nn.Parameter(torch.from_numpy(weight))
        linear.bias = torch.nn.Parameter(torch.from_numpy(bias))
        modules += [linear, torch.nn.ReLU()]
    return torch.nn.Sequential(*modules[:-1])
