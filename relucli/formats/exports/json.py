"""A network and its proved bounds as JSON."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from relucli.arrays import Floats
from relucli.core.network import Network
from relucli.kernel import Ranges

FORMAT = "relucli-network"
VERSION = 1


def to_json(
    network: Network, ranges: Ranges | None, corners: Floats | None, about: Mapping[str, Any]
) -> str:
    """Numbers are written so that they read back, as float64, exactly as they are stored."""
    layers = []
    for index, layer in enumerate(network.layers):
        record: dict[str, Any] = {"activation": "relu" if index < network.depth else "linear"}
        record |= {"weight": layer.weight.tolist(), "bias": layer.bias.tolist()}
        if ranges:
            record |= {"low": ranges.low[index].tolist(), "high": ranges.high[index].tolist()}
        layers.append(record)
    document = {"format": FORMAT, "version": VERSION, "dtype": network.dtype, **about}
    document["layers"] = layers
    if corners is not None:
        runs = np.array_split(corners[:, None], 1 + len(corners) * network.width // 2**22)
        values = np.concatenate([network(run) for run in runs])
        document["break_points"] = {"x": corners.tolist(), "y": values.tolist()}
    return json.dumps(document, allow_nan=False) + "\n"
