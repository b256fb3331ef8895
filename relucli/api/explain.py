"""`explain`: how a network was put together."""

from itertools import pairwise

from relucli.api.derivation import root_for, stored_derivation
from relucli.api.describe import Report
from relucli.api.subject import without_damaged_claim
from relucli.compiler.derivation.node import Derivation
from relucli.formats.files import Source
from relucli.formats.onnx.read import read_file


def explain(model: Source) -> Report:
    """{"derivation": node}. Each node has the `rule` by which it is made from its `parts`.

    For a file that stores no derivation it is what the hints give, and a `note` says so.

    >>> from relucli import build
    >>> root = explain(build("sawtooth", n=8))["derivation"]
    >>> root["rule"], root["width"], root["depth"], {part["rule"] for part in root["parts"]}
    ('compose', 2, 8, {'hat'})
    """
    notes: list[str] = []
    file = without_damaged_claim(read_file(model), notes)
    relu_model = file.exact_model()
    if stored := stored_derivation(file, notes):
        root = stored.root
    else:
        root = root_for(relu_model, None)
        shown = "what its hints give" if root.parts else "the network as one part"
        notes.append(f"the file has no derivation to read, so this is {shown}")
    has_shares = root.error is not None or any(part.contribution for part in root.parts)
    report = {"derivation": _describe(root, 1.0 if has_shares else None)}
    return report | ({"note": "; ".join(notes)} if notes else {})


def _describe(node: Derivation, share: float | None) -> Report:
    total = sum(part.contribution or 0 for part in node.parts)

    def share_of(part: Derivation) -> float | None:
        if share is None or part.contribution is None or not total:
            return None
        return share * (part.contribution / total)

    optional = {
        "detail": node.detail or None,
        "layout": _layout(node) if node.rule in ("sum", "stack") else None,
        "wires": [len(each) for each in node.own] if node.parts else None,
        "error": node.error,
        "share": share,
    }
    return {
        "rule": node.rule,
        "function": node.function,
        "width": node.width,
        "depth": node.depth,
        "neurons": node.neurons,
        "first_layer": node.first + 1,
        "layers": list(node.sizes),
        **{key: value for key, value in optional.items() if value is not None},
        "parts": [_describe(part, share_of(part)) for part in node.parts],
    }


def _layout(node: Derivation) -> str:
    depths = [part.depth for part in node.parts]
    if node.depth == max(depths):
        return "stacked"
    deep = sorted((part for part in node.parts if part.depth), key=lambda part: part.first)
    is_chain = all(before.end == after.first for before, after in pairwise(deep))
    return "chained" if is_chain else "grouped"
