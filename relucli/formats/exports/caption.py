"""What an export says about its network, in lines that are safe inside a comment."""

import shlex
from dataclasses import dataclass

from relucli.core.claim.claim import Claim
from relucli.core.expression.text import to_text
from relucli.formats.report import printable

TARGET_CHARACTERS = 400


@dataclass(frozen=True)
class Caption:
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    claim: Claim | None
    is_fused: bool  # the file takes several steps for an affine map, which here is one
    onnx_name: str  # of the file that was exported, without its folder

    def lines(self) -> list[str]:
        lines = [f"inputs: {', '.join(self.inputs)}", f"outputs: {', '.join(self.outputs)}"]
        if self.claim:
            lines += _claim_lines(self.claim, self.onnx_name)
        if self.is_fused:
            lines.append("The file's affine steps are multiplied out, in float64.")
        return [printable(line) for line in lines]


def _claim_lines(claim: Claim, onnx_name: str) -> list[str]:
    ends = zip(claim.domain.names, *claim.domain.nearest.tolist(), strict=True)
    lines = [f"domain: {name} in [{lo!r}, {hi!r}]" for name, lo, hi in ends]
    if claim.clamp:
        lines.append("Outside the domain, the nearest point of it is taken.")
    if not claim.outputs:
        return lines
    lines.append(
        "Estimated on samples, and not proved:"
        if claim.estimated
        else f"The ONNX file claims this, which `relucli verify {shlex.quote(onnx_name)}` checks:"
    )
    relative = f" + {float(claim.rel_eps)!r}*|target|" if claim.rel_eps else ""
    manner = " in root mean square" * (claim.norm == "l2")
    manner += f", and {claim.side} it" * (claim.side != "both")
    for each in claim.outputs:
        target = to_text(each.target, TARGET_CHARACTERS)
        lines.append(f"  {each.name} is within {float(each.eps)!r}{relative} of {target}{manner}")
    return lines
