"""The last stage of every verb that makes a network: store it, run it, report on it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from os import fspath
from typing import Any

import numpy as np

from relucli.api.derivation import root_for
from relucli.api.describe import Report, describe_certificate, describe_claim, describe_network
from relucli.api.observe import observe, rows_to_run
from relucli.compiler.derivation.node import Derivation
from relucli.core.claim.claim import Claim, Model
from relucli.core.network import Network
from relucli.errors import Undecided
from relucli.formats.derivation import encode_derivation
from relucli.formats.files import STANDARD, Place, require_ending, write_atomic
from relucli.formats.onnx.runtime import run
from relucli.formats.onnx.strict import require_certified
from relucli.formats.onnx.write import serialize
from relucli.kernel import Verdict, neuron_ranges
from relucli.progress import announce


@dataclass(frozen=True)
class Result:
    """A network that a verb made. Any verb that takes a file takes this too."""

    report: Report  # what --json prints
    model: Model = field(repr=False)
    data: bytes = field(repr=False)  # the ONNX file
    derivation: Derivation = field(repr=False)  # as the file stores it

    def __bytes__(self) -> bytes:
        return self.data

    def save(self, path: Place) -> None:
        require_ending(path, ("onnx",))
        write_atomic(path, self.data)


def finish(
    network: Network,
    claim: Claim,
    verdict: Verdict | None,
    facts: Mapping[str, Any] | None = None,
    output: Place | None = None,
    derivation: Derivation | None = None,
) -> Result:
    """`verdict` is None where nothing was proved. `facts` add to the report, or override it."""
    certificate = verdict.certificate if verdict else None
    if certificate:
        model = Model(
            certificate.network, replace(certificate.claim, error_bound=certificate.error_bound)
        )
        report = describe_certificate(certificate)
    else:
        model = Model(network, replace(claim, error_bound=None))
        report = {"status": "estimated" if claim.estimated else "unclaimed"} | describe_claim(claim)
    root = root_for(model, derivation)
    data = serialize(model, encode_derivation(root, facts or {}))
    if certificate:
        require_certified(data, certificate)
    report |= describe_network(network)
    report["unstable"] = ((certificate and certificate.ranges) or neuron_ranges(model)).unstable

    announce("running in onnxruntime")
    if claim.outputs:
        report["observed_error"] = observe(partial(run, data), network, claim, certificate)
    elif not np.isfinite(run(data, rows_to_run(network, claim))).all():
        raise Undecided(f"the network overflows in {network.dtype} on its domain")
    report |= facts or {}
    if output is not None:
        write_atomic(output, data)
        if output != STANDARD:
            report["output"] = fspath(output)
    return Result(report, model, data, root)
