"""A network as one C99 function, which needs no library.

Each neuron is a sum of products in the file's dtype, so the promise covers the function wherever
the compiler keeps to IEEE arithmetic. The file refuses to compile where it can tell otherwise.
"""

import math
import re
from collections.abc import Iterable, Iterator

import numpy as np

from relucli.arrays import Flags
from relucli.core.network import Layer, Network
from relucli.errors import BadInput
from relucli.formats.exports.caption import Caption

DEFAULT_NAME = "relucli_net"
MOST_UNROLLED = 5000  # nonzero weights; more go into tables, which compile far more quickly
_KEYWORDS = (
    "auto bool break case char const continue default do double else enum extern false float for "
    "goto if inline int long main register restrict return short signed sizeof static struct "
    "switch true typedef union unsigned void volatile while abs"
)
_GUARDS = """#include <float.h>

#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(_M_FP_FAST)
#error "the error bound does not hold under -ffast-math, -Ofast or /fp:fast"
#endif
#if {unusual}
#error "the error bound needs IEEE {dtype} with no excess precision; on x86, try -mfpmath=sse"
#endif
"""
_UNUSUAL = {
    "float32": "FLT_MANT_DIG != 24 || (FLT_EVAL_METHOD != 0 && FLT_EVAL_METHOD != 16)",
    "float64": "DBL_MANT_DIG != 53 || FLT_EVAL_METHOD == 2 || FLT_EVAL_METHOD < 0",
}
_LOOPS = """    {real} buffers[2][{width}];
    long neuron = 0, k = 0;
    for (long i = 0; i < {inputs}; i++) buffers[0][i] = x[i];
    for (long layer = 0; layer <= {depth}; layer++) {{
        const {real} *from = buffers[layer % 2];
        {real} *to = layer < {depth} ? buffers[1 - layer % 2] : y;
        for (long i = 0; i < sizes[layer]; i++, neuron++) {{
            {real} z = biases[neuron];
            for (; k < ends[neuron]; k++) z += weights[k] * from[columns[k]];
            to[i] = layer < {depth} && z < 0 ? 0 : z;
        }}
    }}"""


def to_c(network: Network, caption: Caption, name: str) -> str:
    _require_identifier(name)
    if not math.isfinite(network.max_weight):
        raise BadInput("the model has a weight that is not a finite number")
    real = "float" if network.dtype == "float32" else "double"
    # A backslash, or the trigraph for one, would join the next line to a comment.
    lines = ["// " + line.replace("\\", "/").replace("??", "? ?") for line in caption.lines()]
    signature = f"void {name}(const {real} *x, {real} *y)"
    lines += ["", _GUARDS.format(unusual=_UNUSUAL[network.dtype], dtype=network.dtype)]
    lines += [f"{signature};", "", signature, "{"]
    write = _unrolled_body if network.params <= MOST_UNROLLED else _with_tables
    return "\n".join([*lines, *write(network, real), "}"]) + "\n"


def _require_identifier(name: str) -> None:
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z]\w{0,62}", name, re.ASCII)):
        raise BadInput(f"--name must be a C identifier, such as {DEFAULT_NAME}, not {name!r:.40}")
    is_mathematical = any(hasattr(math, each) for each in (name, re.sub("[fl]$", "", name)))
    if name in _KEYWORDS.split() or is_mathematical:
        raise BadInput(f"--name {name} is taken by C or its maths library; try {name}_net")


def _constant(number: float, real: str) -> str:
    """
    >>> _constant(0.375, "float"), _constant(-1.0, "double")
    ('0x1.8p-2f', '-0x1p+0')
    """
    return re.sub(r"\.?0*p", "p", number.hex()) + "f" * (real == "float")


def _unrolled_body(network: Network, real: str) -> Iterator[str]:
    """A variable for each neuron that is read. All of x is read first, so y may be x."""
    is_read = _read_neurons(network)
    for i in np.flatnonzero(is_read[0]):
        yield f"    const {real} h0_{i} = x[{i}];"
    if not is_read[0].any():
        yield "    (void)x;"
    for k, layer in enumerate(network.layers, 1):
        for i in np.flatnonzero(is_read[k]):
            total = _sum(layer, int(i), f"h{k - 1}", real)
            if k > network.depth:
                yield f"    y[{i}] = {total};"
            else:
                yield f"    const {real} z{k}_{i} = {total};"
                yield f"    const {real} h{k}_{i} = z{k}_{i} < 0 ? 0 : z{k}_{i};"


def _read_neurons(network: Network) -> list[Flags]:
    """For the inputs and each layer, which of its values an output depends on."""
    is_read: list[Flags] = [np.ones(network.outputs, dtype=bool)]
    for layer in reversed(network.layers):
        is_read.insert(0, np.count_nonzero(layer.weight[is_read[0]], axis=0) > 0)
    return is_read


def _sum(layer: Layer, row: int, source: str, real: str) -> str:
    weights, bias = layer.weight[row], float(layer.bias[row])
    terms = [_constant(bias, real)] if bias or not weights.any() else []
    terms += [f"{_constant(float(weights[j]), real)}*{source}_{j}" for j in np.flatnonzero(weights)]
    return " + ".join(terms).replace("+ -", "- ")


def _with_tables(network: Network, real: str) -> Iterator[str]:
    """Compressed sparse rows, through all the layers."""
    layers, width = network.layers, max(network.width, network.inputs)
    counts = np.concatenate([np.count_nonzero(layer.weight, axis=1) for layer in layers])
    weights = (x for layer in layers for x in layer.weight[layer.weight != 0].tolist())
    columns = (j for layer in layers for j in np.nonzero(layer.weight)[1].tolist())
    biases = (x for layer in layers for x in layer.bias.tolist())
    yield from _table("long", "sizes", (layer.size for layer in layers))
    yield from _table("long", "ends", np.cumsum(counts).tolist())
    yield from _table("unsigned short" if width <= 2**16 else "long", "columns", columns)
    yield from _table(real, "weights", (_constant(x, real) for x in weights))
    yield from _table(real, "biases", (_constant(x, real) for x in biases))
    yield _LOOPS.format(real=real, width=width, inputs=network.inputs, depth=network.depth)


def _table(element: str, name: str, values: Iterable[object]) -> Iterator[str]:
    cells = [*map(str, values)] or ["0"]  # C has no empty arrays
    yield f"    static const {element} {name}[] = {{"
    for start in range(0, len(cells), 6):
        yield "        " + ", ".join(cells[start : start + 6]) + ","
    yield "    };"
