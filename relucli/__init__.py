"""Compile a function into a small ReLU network, with a proof of its error.

The verbs are those of the command line. Each is imported when it is first used, so that importing
this package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from relucli.errors import BadInput, RelucliError, Undecided, Unmet

if TYPE_CHECKING:
    from relucli.api.build import build as build
    from relucli.api.calculus import compose as compose
    from relucli.api.calculus import stack as stack
    from relucli.api.calculus import sum as sum
    from relucli.api.convert import convert as convert
    from relucli.api.embed import embed as embed
    from relucli.api.eval import eval as eval
    from relucli.api.eval import eval_stream as eval_stream
    from relucli.api.explain import explain as explain
    from relucli.api.export import export as export
    from relucli.api.fit import fit as fit
    from relucli.api.fourier import BasisFunction as BasisFunction
    from relucli.api.fourier import FourierSum as FourierSum
    from relucli.api.fourier import RieszSum as RieszSum
    from relucli.api.fourier import fourier_to_riesz as fourier_to_riesz
    from relucli.api.fourier import lattice_count as lattice_count
    from relucli.api.fourier import read_fourier as read_fourier
    from relucli.api.fourier import riesz_basis as riesz_basis
    from relucli.api.fourier import riesz_gram as riesz_gram
    from relucli.api.fourier import riesz_to_fourier as riesz_to_fourier
    from relucli.api.inspect import inspect as inspect
    from relucli.api.load import load as load
    from relucli.api.norm import norm as norm
    from relucli.api.plot import plot as plot
    from relucli.api.prune import prune as prune
    from relucli.api.result import Result as Result
    from relucli.api.sweep import sweep as sweep
    from relucli.api.template import template as template
    from relucli.api.template import templates as templates
    from relucli.api.verify import verify as verify

_HOMES = {
    "Result": "result",
    "build": "build",
    "compose": "calculus",
    "convert": "convert",
    "embed": "embed",
    "eval": "eval",
    "eval_stream": "eval",
    "explain": "explain",
    "export": "export",
    "inspect": "inspect",
    "plot": "plot",
    "stack": "calculus",
    "sum": "calculus",
    "sweep": "sweep",
    "template": "template",
    "templates": "template",
    "fit": "fit",
    "load": "load",
    "norm": "norm",
    "prune": "prune",
    "verify": "verify",
    "BasisFunction": "fourier",
    "FourierSum": "fourier",
    "RieszSum": "fourier",
    "fourier_to_riesz": "fourier",
    "lattice_count": "fourier",
    "read_fourier": "fourier",
    "riesz_basis": "fourier",
    "riesz_gram": "fourier",
    "riesz_to_fourier": "fourier",
}

__all__ = ["BadInput", "RelucliError", "Undecided", "Unmet"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'relucli' has no attribute {name!r}")
    return getattr(import_module(f"relucli.api.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
