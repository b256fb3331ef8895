"""From pieces to steps: the pieces of a ridge become the fewest blocks that serve their readers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from relucli.compiler.blocks.forms import SampledRidges
from relucli.core.claim.hints import Step, T, block_value
from relucli.core.expression.node import Expr, linear, substitute
from relucli.guess.ridges import atoms_of, is_affine

Row = dict[Expr, Fraction]


@dataclass(frozen=True)
class Program:
    """A straight-line program of steps. It holds no networks, and nothing about it is proved."""

    steps: tuple[Step, ...]
    outputs: tuple[Expr, ...]  # affine in the inputs and the steps' values
    has_products: bool = field(default=False, compare=False)
    is_rewritten: bool = field(default=False, compare=False)  # it spells the targets another way

    @property
    def stages(self) -> int:
        """The most steps in a row of which each reads the one before."""
        stages: dict[str, int] = {}
        for k, step in enumerate(self.steps):
            read = (stages.get(name, 0) for name in step.argument.variables)
            stages[block_value(k).value] = 1 + max(read, default=0)
        return max(stages.values(), default=0)


def merge_pieces(forms: SampledRidges, outputs: Sequence[Expr], has_products: bool) -> Program:
    """The steps that these forms need, each after those that it reads."""
    readers = _readers(forms, outputs)
    terms: dict[Expr, list[tuple[Fraction, Expr]]] = defaultdict(list)  # to add to each reader
    steps: list[Step] = []

    def over_steps(form: Expr) -> Expr:
        pieces = [(-c, atom) for atom, c in atoms_of(form).items() if atom in forms.pieces]
        return linear([(1, form), *pieces, *terms[form]])

    for ridge in filter(readers.__contains__, forms.in_order):
        argument, rows = over_steps(ridge), readers[ridge]
        for atom in dict.fromkeys(atom for row in rows.values() for atom in row):
            if is_affine(function := forms.pieces[atom].function):  # such as pi·x: no block
                [value] = substitute([function], {T: argument})
                for reader, row in rows.items():
                    terms[reader].append((row.pop(atom, Fraction(0)), value))
        basis, mixes = _basis(rows)
        for reader, mix in mixes.items():
            terms[reader] += [(c, block_value(len(steps) + k)) for k, c in mix.items()]
        for row in basis:
            function = linear((c, forms.pieces[atom].function) for atom, c in row.items())
            steps.append(Step(function, argument, forms.readings.get(ridge)))
    return Program(tuple(steps), tuple(map(over_steps, outputs)), has_products)


def _readers(forms: SampledRidges, outputs: Sequence[Expr]) -> dict[Expr, dict[Expr, Row]]:
    """For each ridge in use, the forms that read its pieces, and with what weights."""
    readers: dict[Expr, dict[Expr, Row]] = {}
    waiting = list(dict.fromkeys(outputs))
    seen = set(waiting)
    for form in waiting:
        for atom, weight in atoms_of(form).items():
            if piece := forms.pieces.get(atom):
                readers.setdefault(piece.ridge, {}).setdefault(form, {})[atom] = weight
                if piece.ridge not in seen:
                    seen.add(piece.ridge)
                    waiting.append(piece.ridge)
    return readers


def _basis(rows: dict[Expr, Row]) -> tuple[list[Row], dict[Expr, dict[int, Fraction]]]:
    """Independent rows, the shortest first, and every row as a mix of them."""
    basis: list[Row] = []
    echelon: list[tuple[Expr, Row, dict[int, Fraction]]] = []  # pivot, reduced row, its mix
    mixes = {}
    for reader, row in sorted(rows.items(), key=lambda item: len(item[1])):
        rest, mix = defaultdict(Fraction, row), defaultdict[int, Fraction](Fraction)
        for pivot, reduced, made_of in echelon:
            if share := rest[pivot] / reduced[pivot]:
                for atom, c in reduced.items():
                    rest[atom] -= share * c
                for k, c in made_of.items():
                    mix[k] += share * c
        if left := {atom: c for atom, c in rest.items() if c}:
            lead = next(iter(row.values()))
            made_of = {**{k: -c for k, c in mix.items()}, len(basis): lead}
            echelon.append((next(iter(left)), left, made_of))
            mixes[reader] = {len(basis): lead}
            basis.append({atom: c / lead for atom, c in row.items()})
        else:
            mixes[reader] = dict(mix)
    return basis, mixes
