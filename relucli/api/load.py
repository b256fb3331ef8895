"""`load`: a file as the object that `build` returns."""

from relucli.api.derivation import derivation_of
from relucli.api.describe import describe_claim, describe_network
from relucli.api.result import Result
from relucli.errors import about
from relucli.formats.files import Source, name_of
from relucli.formats.onnx.load import load as load_proto
from relucli.formats.onnx.load import read_source
from relucli.formats.onnx.read import read_file


def load(model: Source) -> Result:
    """Any ReLU model. Its status is "unverified", whatever it claims: `verify` proves it.

    >>> from relucli import build
    >>> loaded = load(bytes(build("abs(x)")))
    >>> loaded.report["status"], float(loaded(-0.5))
    ('unverified', 0.5)
    """
    stored = read_source(model)
    with about(name_of(model)):  # with any weights that are kept beside the file
        data = load_proto(stored, model).SerializeToString(deterministic=True)
    file = read_file(data, name_of(model))
    exact, claim = file.exact_model(), file.claim
    report = {"status": "unverified"} | (describe_claim(claim) if claim else {})
    if claim and claim.error_bound is not None:
        report["claimed_error"] = claim.error_bound
    return Result(report | describe_network(exact.network), exact, data, derivation_of(file, exact))
