"""The keys that reports share."""

from typing import Any

from relucli.core.claim.claim import Claim, Output
from relucli.core.claim.domain import Domain
from relucli.core.expression.polyline import Polyline
from relucli.core.expression.text import to_text
from relucli.core.network import Network
from relucli.kernel import Certificate, Verdict

Report = dict[str, Any]
TARGET_CHARACTERS = 200


def describe_network(network: Network) -> Report:
    sizes = ("dtype", "width", "depth", "neurons", "params", "max_weight")
    return {size: getattr(network, size) for size in sizes}


def describe_domain(domain: Domain) -> Report:
    ends = dict(zip(domain.names, domain.nearest.T.tolist(), strict=True))
    return {"inputs": list(domain.names), "domain": ends}


def describe_claim(claim: Claim) -> Report:
    """What is claimed, without saying that it holds."""
    report = describe_domain(claim.domain) | ({"clamp": True} if claim.clamp else {})
    if claim.method:
        report["method"] = claim.method
    if not claim.outputs:
        return report
    report["targets"] = [_describe_output(output) for output in claim.outputs]
    report |= {"eps": max(float(o.eps) for o in claim.outputs), "norm": claim.norm}
    return report | {"side": claim.side, "rel_eps": float(claim.rel_eps)}


def _describe_output(output: Output) -> Report:
    text, data = to_text(output.target, TARGET_CHARACTERS), output.target.value
    report: Report = {"name": output.name, "expression": text, "eps": float(output.eps)}
    if isinstance(data, Polyline):  # its text does not say which table it is
        report["table"] = {"rows": len(data.y), "range": [float(data.y.min()), float(data.y.max())]}
    return report


def describe_certificate(certificate: Certificate) -> Report:
    """This is the only report whose status is "proved"."""
    return {"status": "proved"} | _describe_bounds(certificate.claim, certificate)


def describe_verdict(claim: Claim, verdict: Verdict) -> Report:
    if verdict.certificate:
        return describe_certificate(verdict.certificate)
    status = "refuted" if verdict.status == "refuted" else "undecided"
    report = {"status": status} | _describe_bounds(claim, verdict)
    if verdict.witness is not None:
        report["witness"] = list(verdict.witness)
    return report | ({"reason": verdict.reason} if verdict.reason else {})


def _describe_bounds(claim: Claim, found: Certificate | Verdict) -> Report:
    """The claim, and what the proof found. With several outputs the figures are the largest."""
    report = describe_claim(claim)
    if found.errors:
        report["error_bound"] = found.error_bound
        report["rounding_bound"] = max(float(error.rounding) for error in found.errors)
        for target, error in zip(report["targets"], found.errors, strict=True):
            target["error_bound"] = error.size
        if ratios := [float(error.ratio) for error in found.errors if error.ratio is not None]:
            report["error_ratio"] = max(ratios)
    return report | ({"unstable": found.ranges.unstable} if found.ranges else {})
