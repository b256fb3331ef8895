"""sympy's expressions as targets. It is imported only once the user has passed one."""

from typing import Any

import sympy
from sympy.printing.str import StrPrinter

from relucli.core.expression.node import Expr, var
from relucli.core.expression.parse import parse
from relucli.errors import BadInput


class _Printer(StrPrinter):
    """As sympy prints, but with constants that no symbol can hide, and floats in full."""

    def _print_Pi(self, expr: Any) -> str:
        return "sympy.pi"

    def _print_Exp1(self, expr: Any) -> str:
        return "sympy.E"

    def _print_Float(self, expr: Any) -> str:
        return repr(float(expr)) if expr == sympy.Float(float(expr)) else super()._print_Float(expr)


def read_sympy(given: Any) -> tuple[tuple[str, ...] | None, list[Expr]]:
    """The inputs, if it orders them as a Lambda does, and an output for each entry."""
    inputs = None
    if isinstance(given, sympy.Lambda):
        inputs, given = tuple(each.name for each in given.variables), given.expr
    entries = list(given) if isinstance(given, sympy.MatrixBase | sympy.Tuple) else [given]
    return inputs, [_expression(each) for each in entries]


def _expression(expr: Any) -> Expr:
    names = {str(getattr(each, "name", each)) for each in expr.free_symbols}
    if odd := sorted(name for name in names if not name.isidentifier()):
        raise BadInput(f"the symbol {odd[0]!r} cannot name an input; use letters, digits and _")
    for atom in expr.atoms(sympy.AtomicExpr) - expr.free_symbols - {sympy.pi, sympy.E}:
        if not (atom.is_Number and atom.is_finite):
            raise BadInput(f"relucli has no constant {atom}; write it as a real number or formula")
    if unknown := expr.atoms(sympy.core.function.AppliedUndef):
        raise BadInput(f"{min(map(str, unknown))} has no definition; substitute its formula")
    return parse(_Printer().doprint(expr), {name: var(name) for name in names})
