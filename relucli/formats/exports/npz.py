"""A network and its proved bounds as numpy arrays."""

import io
from typing import Any

import numpy as np

from relucli.core.claim.domain import Domain
from relucli.core.network import Network
from relucli.formats.exports.caption import Caption
from relucli.kernel import Ranges

VERSION = 1


def to_npz(network: Network, caption: Caption, box: Domain | None, ranges: Ranges | None) -> bytes:
    """Names are arrays of text, so nothing is pickled."""
    arrays: dict[str, Any] = {
        "version": VERSION,
        "inputs": caption.inputs,
        "outputs": caption.outputs,
        "about": caption.lines(),
    }
    if box:
        arrays["domain"] = box.nearest.T
    for k, layer in enumerate(network.layers):
        arrays[f"weight{k}"] = layer.weight.astype(network.dtype)
        arrays[f"bias{k}"] = layer.bias.astype(network.dtype)
        if ranges:
            arrays[f"low{k}"], arrays[f"high{k}"] = ranges.low[k], ranges.high[k]
    data = io.BytesIO()
    np.savez_compressed(data, **arrays)
    return data.getvalue()
