"""Squares, products, polynomials and cosines from sawtooth functions. Put η = 4^−(m+1).

Source: Elbrächter, Perekrestenko, Grohs, Bölcskei (2021). We depart from it in three ways, each of
which saves neurons: values are carried by one shifted neuron instead of two, a product of a value
with itself is one squarer, and the cosine is interpolated at Chebyshev points in x² unless its
Taylor sum is asked for.
"""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from numpy.polynomial import chebyshev

from relucli.compiler.derivation.roles import Role, number_of
from relucli.compiler.layout.carry import CLEARANCE
from relucli.compiler.layout.folds import HAT_KNOTS, HAT_SLOPE_CHANGES, hat
from relucli.compiler.papers.tape import OpenBlock, Tape, Value
from relucli.core.claim.hints import T
from relucli.core.expression.node import Expr, call, const, linear


def squaring_error(steps: int) -> float:
    return 4.0 ** -(steps + 1)


def _squarer_role(function: str, steps: int, gain: float) -> Role:
    """The whole network's error is `gain` times this part's."""
    error = squaring_error(steps)
    return Role(
        "squarer", function, number_of(steps, "step"), error=error, contribution=gain * error
    )


def square(
    tape: Tape, x: Value, steps: int, signed: bool, gain: float = 1, label: str = "u^2"
) -> Value:
    """Q(x) = x − Σ_{k<=m} Hᵏ(x)/4ᵏ on [0, 1], or Q(|x|) on [−1, 1] if signed.

    Q interpolates x² at j/2ᵐ, so 0 <= Q − x² <= η. From s = A = x, step k sets
    s ← σ(s)/2 − σ(s − 2^(−2k−1)) and A ← σ(A) − s. Width 3, depth m (+1), weights <= 1.

    >>> tape = Tape(["x"])
    >>> network, *_ = tape.finish(square(tape, tape.inputs[0], steps=1, signed=False))
    >>> network(np.array([[0.25], [0.5]])).ravel()
    array([0.125, 0.25 ])
    """
    block = OpenBlock(T**2, x, tape.role(_squarer_role(label, steps, gain)))
    tooth = total = x
    if signed:
        tooth = total = sum_of(tape.layer([(block, [x, -x])])[0])
    for step in range(steps):
        carried = [total] if step else []  # at first, σ(s) is σ(A) as well
        neurons = tape.layer([(block, [*_tooth_neurons(tooth, step), *carried])])[0]
        tooth = _next_tooth(neurons)
        total = neurons[2 if step else 0] - tooth
    block.tap(total)
    return total.meaning(tape.close(block))


def sum_of_hats(tape: Tape, x: Value, steps: int) -> Value:
    """Σ_{k<=m} Hᵏ(x)/4ᵏ on [0, 1], which is at most η below x − x². Width 3, depth m.

    Each hat reads the one before it, and one neuron beside them carries the partial sum.

    >>> tape = Tape(["x"])
    >>> network, *_ = tape.finish(sum_of_hats(tape, tape.inputs[0], steps=2))
    >>> [layer.size for layer in network.hidden], network(np.array([[0.25]]))
    ([2, 3], array([[0.1875]]))
    """
    block, tooth, total = OpenBlock(T - T**2, x), x, list[Value]()
    with tape.part(Role("compose", "u - u^2", "chained sum", error=squaring_error(steps))):
        for k in range(1, steps + 1):
            block.role = tape.role(Role("hat", "H(u)", f"adds H^{k}/{4**k} to the sum"))
            neurons, total = tape.layer([(block, _hat_neurons(tooth)), (None, total)])
            tooth = _hat_value(neurons)
            block.tap(tooth * 4.0**-k)
            total = [sum_of([*total, tooth * 4.0**-k])]
    return total[0].meaning(tape.close(block))


def _hat_neurons(x: Value) -> list[Value]:
    return [x - knot for knot in HAT_KNOTS[:2]]


def _hat_value(neurons: Sequence[Value]) -> Value:
    return sum_of([n * change for n, change in zip(neurons, HAT_SLOPE_CHANGES, strict=False)])


def product(
    tape: Tape,
    x: Value,
    y: Value,
    steps: int,
    shift: float = 1,
    gain: float = 1,
    label: str = "u*v",
) -> Value:
    """P = Q(|x + y|/2) − Q(|x − y|/2) on [−1, 1]². The squarers share one accumulator, P + shift.

    Width 5, depth m + 1, |P| <= 1, and the error is η, since both squarers err upwards.

    >>> tape = Tape(["x", "y"])
    >>> network, *_ = tape.finish(product(tape, *tape.inputs, steps=4))
    >>> network.width, network.depth, network(np.array([[0.5, -0.75]]))
    (5, 5, array([[-0.375]]))
    """
    error = squaring_error(steps)
    with tape.part(Role("sum", label, "product", error=error, contribution=gain * error)):
        return _difference_of_squares(tape, x, y, steps, shift)


def _difference_of_squares(tape: Tape, x: Value, y: Value, steps: int, shift: float) -> Value:
    halves = [(x + y) * 0.5, (x - y) * 0.5]
    roles = [tape.role(_squarer_role(f"((u {sign} v)/2)^2", steps, 1)) for sign in "+-"]
    blocks = [OpenBlock(T**2, half, role) for half, role in zip(halves, roles, strict=True)]
    sizes = tape.layer([(block, [half, -half]) for block, half in zip(blocks, halves, strict=True)])
    teeth = [sum_of(pair) for pair in sizes]
    total = teeth[0] - teeth[1] + shift
    for block, tooth in zip(blocks, teeth, strict=True):
        block.tap(tooth)
    for step in range(steps):
        own = [(block, _tooth_neurons(s, step)) for block, s in zip(blocks, teeth, strict=True)]
        *pairs, (total,) = tape.layer([*own, (None, [total])])
        teeth = [_next_tooth(pair) for pair in pairs]
        total = total - teeth[0] + teeth[1]
        for block, tooth in zip(blocks, teeth, strict=True):
            block.tap(-tooth)
    return (total - shift).meaning(tape.close(blocks[0]) - tape.close(blocks[1]))


def _tooth_neurons(tooth: Value, step: int) -> list[Value]:
    return [tooth, tooth - 2.0 ** (-2 * step - 1)]


def _next_tooth(neurons: Sequence[Value]) -> Value:
    return neurons[0] * 0.5 - neurons[1]


def sum_of(values: Sequence[Value]) -> Value:
    return sum(values[1:], values[0])


def running_products(
    tape: Tape,
    factors: Sequence[Value],
    coefficients: Sequence[Expr],
    steps: int,
    signed: bool = True,
    names: Sequence[str] = (),
) -> Value:
    """c₀ + Σ c_k·p_k for factors x_k in [−1, 1], where p₁ = x₁ and p_k = P(x_k, p_{k−1}).

    With all factors equal this is a polynomial, and with one coefficient a monomial. For n factors
    of one variable: width 7, depth (n − 1)(m + 1), error <= η·Σ (k − 1)|c_k|. If not `signed`,
    x₁ is in [0, 1], which saves a layer. The derivation calls the factors by their `names`.

    >>> tape = Tape(["x"])
    >>> cubic = running_products(tape, tape.inputs * 3, [const(c) for c in (1, -2, 0, 4)], steps=6)
    >>> network, *_ = tape.finish(cubic)
    >>> network.width, network.depth, network(np.array([[0.5]]))
    (6, 14, array([[0.5]]))
    """
    power, total, reach = factors[0], None, 0.0
    names = names or ["u"] * len(factors)
    last_use = {factor: k for k, factor in enumerate(factors)}
    held = {factor: tape.hold(factor, 1.0) for factor, k in last_use.items() if k}
    for k in range(1, len(factors)):
        if coefficients[k] != const(0):
            term = power * coefficients[k]
            reach += abs(Value.number(coefficients[k]))
            total = tape.hold(term if total is None else tape.release(total) + term, reach)
        wire = held[factors[k]]
        factor = tape.release(wire) if last_use[factors[k]] == k else wire.value
        gain = sum(abs(Value.number(c)) for c in coefficients[k + 1 :])
        if k == 1 and factors[1] is factors[0]:
            power = square(tape, factor, steps, signed, gain, f"p2 = {names[0]}^2")
        else:
            # A lone product keeps its weights within 1; a chain keeps its sums clear of 0.
            shift = 1 if len(factors) == 2 else 1 + CLEARANCE
            label = f"p{k + 1} = {f'p{k}' if k > 1 else names[0]}*{names[k]}"
            power = product(tape, factor, power, steps, shift, gain, label)
    result = power * coefficients[-1] + coefficients[0]
    return result if total is None else result + tape.release(total)


def fold(tape: Tape, turns: Value, folds: int) -> Value:
    """u = Hˢ(|z|) in [0, 1] for z = turns in [−1, 1], so that cos(πu) = cos(2ˢπz). Depth s + 1."""
    block = OpenBlock(call("abs", T), turns, tape.role(Role("fold", "|u|")))
    value = sum_of(tape.layer([(block, [turns, -turns])])[0])
    for _ in range(folds):
        block.tap(value)
        value = value.meaning(tape.close(block))
        block = OpenBlock(hat(T), value, tape.role(Role("hat", "H(u)")))
        value = _hat_value(tape.layer([(block, _hat_neurons(value))])[0])
    block.tap(value)
    return value.meaning(tape.close(block))


def cosine(tape: Tape, u: Value, rate: Expr, degree: int, steps: int, signed: bool) -> Value:
    """cos(rate·u) for u in [0, 1], or in [−1, 1] if signed, and rate <= π.

    It is a polynomial of degree n in w = 2Q(|u|) − 1, which takes n products in all.

    >>> tape = Tape(["x"])
    >>> network, *_ = tape.finish(cosine(tape, tape.inputs[0], const(3), 4, 7, signed=True))
    >>> bool(abs(network(np.array([[0.7]])).item() - np.cos(2.1)) < 1e-4)
    True
    """
    coefficients = [const(c) for c in cosine_polynomial(Value.number(rate), degree)]
    gain = 2 * sum(k * abs(float(c.value)) for k, c in enumerate(coefficients))
    w = square(tape, u, steps, signed, gain) * 2 - 1
    function = f"a polynomial of degree {degree} in w = 2*u - 1"
    with tape.part(Role("compose", function, "Chebyshev interpolant")):
        value = running_products(tape, [w] * degree, coefficients, steps, names="w" * degree)
    return _as_cosine(tape, value, u, rate, coefficients, 2 * T**2 - 1)


def taylor_cosine(tape: Tape, u: Value, rate: Expr, degree: int, steps: int, signed: bool) -> Value:
    """As `cosine`, but as the paper has it: the Taylor sum of an even degree, with every power."""
    coefficients = [const(c) for c in taylor_polynomial(Value.number(rate), degree)]
    with tape.part(Role("compose", f"a polynomial of degree {degree} in u", "Taylor sum")):
        value = running_products(tape, [u] * degree, coefficients, steps, signed)
    return _as_cosine(tape, value, u, rate, coefficients, T)


def _as_cosine(
    tape: Tape, value: Value, u: Value, rate: Expr, coefficients: Sequence[Expr], base: Expr
) -> Value:
    """The value is a polynomial in base(u). The rest of the cosine is a block of no neurons."""
    powers = ((c.value, base**k) for k, c in enumerate(coefficients) if k)
    polynomial = linear(powers, coefficients[0].value)
    left_out = tape.close(OpenBlock(call("cos", rate * T) - polynomial, u))
    return value.meaning(value.exact + left_out)


def taylor_polynomial(rate: float, degree: int) -> list[Fraction]:
    """The coefficients in u of the Taylor sum of cos(rate·u)."""
    signs = (1, 0, -1, 0)
    return [Fraction(signs[k % 4] * rate**k / math.factorial(k)) for k in range(degree + 1)]


def cosine_polynomial(rate: float, degree: int) -> list[Fraction]:
    """The coefficients in w = 2u² − 1 of the interpolant of cos(rate·u) at Chebyshev points."""
    w = chebyshev.chebpts1(degree + 1)
    series = chebyshev.chebfit(w, np.cos(rate * np.sqrt((w + 1) / 2)), degree)
    coefficients = chebyshev.cheb2poly(series)
    return [Fraction(c) for c in np.pad(coefficients, (0, degree + 1 - len(coefficients)))]
