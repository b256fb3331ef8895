"""The last stage of every verb that makes a network: store it, run it, report on it."""

from dataclasses import dataclass, field, replace
from functools import partial
from os import fspath
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from relucli.api.derivation import root_for
from relucli.api.describe import Report, describe_certificate, describe_claim, describe_network
from relucli.api.observe import observe, rows_to_run
from relucli.arrays import Floats
from relucli.compiler.derivation.node import Derivation
from relucli.compiler.draft import Built
from relucli.core.claim.claim import Model
from relucli.errors import Undecided
from relucli.formats.derivation import encode_derivation
from relucli.formats.files import STANDARD, Place, require_ending, write_atomic
from relucli.formats.onnx.runtime import run
from relucli.formats.onnx.strict import require_certified
from relucli.formats.onnx.write import serialize
from relucli.kernel import neuron_ranges
from relucli.progress import announce


@dataclass(frozen=True)
class Result:
    """A network that a verb made, or that was loaded. Any verb that takes a file takes this too."""

    report: Report  # what --json prints
    model: Model = field(repr=False)
    data: bytes = field(repr=False)  # the ONNX file
    derivation: Derivation = field(repr=False)  # as the file stores it

    def __bytes__(self) -> bytes:
        return self.data

    def save(self, path: Place) -> None:
        require_ending(path, ("onnx",))
        write_atomic(path, self.data)

    def __call__(self, *inputs: ArrayLike, extrapolate: bool = False) -> Floats:
        """Run the file in onnxruntime, on rows [N, inputs] or on an array for each input.

        Rows give [N, outputs]. Arrays are broadcast and keep their shape, with one more axis if
        there are several outputs. One outside the domain raises BadInput, unless `extrapolate`.
        """
        from relucli.api.call import call_model

        return call_model(self.data, inputs, extrapolate)

    @property
    def layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Copies of (weight, bias) in the file's dtype, with a row of `weight` for each neuron."""
        network = self.model.network
        dtype = network.dtype
        return [(each.weight.astype(dtype), each.bias.astype(dtype)) for each in network.layers]

    def to_torch(self) -> Any:
        """A torch.nn.Sequential of Linear and ReLU modules, in the file's dtype."""
        from relucli.formats.exports.pytorch import to_sequential

        return to_sequential(self.layers)

    def _repr_html_(self) -> str:
        from relucli.api.notebook import as_html

        return as_html(self.report, self.model, self.data)


def store(built: Built, output: Place | None = None) -> Result:
    """What is written as proved is the certificate's own network and claim."""
    network, claim = built.network, built.claim
    certificate = built.verdict.certificate if built.verdict else None
    if certificate:
        model = Model(
            certificate.network, replace(certificate.claim, error_bound=certificate.error_bound)
        )
        report = describe_certificate(certificate)
    else:
        model = Model(network, replace(claim, error_bound=None))
        report = {"status": "estimated" if claim.estimated else "unclaimed"} | describe_claim(claim)
    root = root_for(model, built.derivation)
    data = serialize(model, encode_derivation(root, built.facts))
    if certificate:
        require_certified(data, certificate)
    report |= describe_network(network)
    report["unstable"] = ((certificate and certificate.ranges) or neuron_ranges(model)).unstable

    announce("running in onnxruntime")
    if claim.outputs:
        report["observed_error"] = observe(partial(run, data), network, claim, certificate)
    elif not np.isfinite(run(data, rows_to_run(network, claim))).all():
        raise Undecided(f"the network overflows in {network.dtype} on its domain")
    report |= built.facts
    if output is not None:
        write_atomic(output, data)
        if output != STANDARD:
            report["output"] = fspath(output)
    return Result(report, model, data, root)
