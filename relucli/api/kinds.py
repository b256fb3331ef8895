"""The kinds of target: the one table from which `build`, `sweep` and `norm` take them.

The command line builds its options and its help from this table, so it imports no numerics.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from relucli.options import BUILD_SETTINGS, Choice, Count, Real, Setting


@dataclass(frozen=True)
class KindOfTarget:
    """The reader is called with the file, if there is one, and the parameters that were given.

    It returns a `Target`. If it has a parameter `inputs`, that gets the names in --domain;
    one called `keywords` gets all that were given, and must check them itself.
    """

    reader: str  # module:function, in relucli
    usage: str  # what follows the kind's name on a command line
    parameters: Mapping[str, Setting] = field(default_factory=dict)
    takes_file: bool = False
    instead_of_file: str = ""  # a parameter that can take the file's place
    needs_file: bool = True  # if it takes one: the file, or that parameter, must be given


_FREQUENCY = {"a": Setting("the frequency.  [default: 1]", metavar="A")}
_SERIES = {
    "expr": Setting("get the coefficients of this by FFT.", metavar="EXPR"),
    "radius": Real("keep the frequencies k of norm at most R.", 1, metavar="R"),
}

KINDS = {
    "cos": KindOfTarget("api.targets:read_cosine", "--a 3", _FREQUENCY),
    "sin": KindOfTarget("api.targets:read_sine", "--a 3", _FREQUENCY),
    "poly": KindOfTarget(
        "api.targets:read_polynomial",
        "--coeffs 1,-2,0,0.5",
        {"coeffs": Setting("the coefficients, constant first.", metavar="C0,C1,...")},
    ),
    "sobolev": KindOfTarget(
        "api.fourier:read_sobolev_target",
        "--s 0.75 --d 2 (with at most one of FILE, --expr and --decay)",
        {
            "s": BUILD_SETTINGS["s"],
            "d": Count("the number of inputs.  [default: 1]", 1, metavar="D"),
            "decay": Setting(
                "each cosine's coefficient, in k (the norm) and k1..kd.", metavar="EXPR"
            ),
            **_SERIES,
            "seed": BUILD_SETTINGS["seed"],
        },
        takes_file=True,
        instead_of_file="expr",
        needs_file=False,
    ),
    "hat": KindOfTarget("api.targets:read_sawtooth", "--domain 0:1"),
    "sawtooth": KindOfTarget(
        "api.targets:read_sawtooth",
        "--n 5",
        {"n": Count("how often the hat is applied.", 1, metavar="N")},
    ),
    "riesz": KindOfTarget(
        "api.fourier:read_riesz_target",
        "--kind C --k 3,-1,2",
        {
            "kind": Choice("which family.  [default: C]", ("C", "S")),
            "k": Setting("the frequency vector.", metavar="K1,K2,..."),
        },
    ),
    "spec": KindOfTarget("api.spec_target:read_spec_target", "FILE", takes_file=True),
    "table": KindOfTarget(
        "api.table_target:read_table_target",
        "FILE",
        {
            "x": Setting("the input column.  [default: the first]", metavar="COLUMN"),
            "y": Setting("an output column.", metavar="COLUMN", repeats=True),
        },
        takes_file=True,
    ),
    "fourier": KindOfTarget(
        "api.fourier:read_fourier_target",
        "FILE (or --expr EXPR)",
        _SERIES,
        takes_file=True,
        instead_of_file="expr",
    ),
}


def kind_parameters() -> dict[str, dict[str, Setting]]:
    """For each parameter, the kinds that take it, with what it means for each."""
    found: dict[str, dict[str, Setting]] = {}
    for name, kind in KINDS.items():
        for parameter, setting in kind.parameters.items():
            found.setdefault(parameter, {})[name] = setting
    return found
