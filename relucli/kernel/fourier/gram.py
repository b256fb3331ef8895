"""The exact L² distance between a Riesz sum and a Fourier sum, along one direction.

C(t) = 4|{t} − ½| − 1 = (8/π²) Σ cos(2πnt)/n² and S(t) = C(t − ¼) = (8/π²) Σ χ(n) sin(2πnt)/n², over
odd n, with χ(n) = (−1)^((n−1)/2). So C(mt) and S(mt) meet only frequencies of the same power of 2,
and once a sine coefficient is multiplied by χ(odd part of m), S behaves exactly as C does. We call
the terms that meet a *chain*, and index them by the odd part of m. Within a chain

    ⟨C(pt), C(qt)⟩ = gcd(p, q)⁴ / (3p²q²)   and   ⟨C(pt), cos 2πqt⟩ = (4/π²)·p²/q² if p | q.

As gcd(p, q)⁴ = Σ J₄(d) over the common divisors d, where J₄ is Jordan's totient, the quadratic form
is cᵀGc = Σ_d J₄(d)·(Σ_{d|p} c_p/p²)² / 3, which takes time nearly linear in the number of terms.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from flint import arb, fmpz

Harmonic = tuple[int, bool, arb]  # multiple m, whether it is a sine, coefficient


class Divisor(NamedTuple):
    value: int
    moebius: int
    totient: int  # J₄


@lru_cache(maxsize=2**16)
def divisors(number: int) -> tuple[Divisor, ...]:
    """
    >>> divisors(9)
    (Divisor(value=1, moebius=1, totient=1), Divisor(value=3, moebius=-1, totient=80), \
Divisor(value=9, moebius=0, totient=6480))
    """
    found = [Divisor(1, 1, 1)]
    for factor, count in fmpz(number).factor():
        p = int(factor)
        found += [
            Divisor(d * p**e, -mu if e == 1 else 0, totient * (p**4 - 1) * p ** (4 * e - 4))
            for e in range(1, count + 1)
            for d, mu, totient in found
        ]
    return tuple(found)


def chain_place(multiple: int, sine: bool) -> tuple[int, int, int]:
    """(power of 2, odd part, the sign that makes a sine coefficient behave as a cosine's)."""
    power = multiple & -multiple
    odd = multiple // power
    return power, odd, -1 if sine and odd % 4 == 3 else 1


def _by_chain_place(terms: Iterable[Harmonic]) -> dict[tuple[int, bool, int], arb]:
    coefficients: dict[tuple[int, bool, int], arb] = defaultdict(arb)
    for multiple, sine, value in terms:
        power, odd, sign = chain_place(multiple, sine)
        coefficients[power, sine, odd] += sign * value
    return coefficients


def squared_distance(riesz: Iterable[Harmonic], fourier: Iterable[Harmonic]) -> arb:
    """∫ (Σ riesz − Σ fourier)² over a period: ½Σa² − 2cᵀr + cᵀGc. Every multiple is positive."""
    c, a = _by_chain_place(riesz), _by_chain_place(fourier)
    pooled: dict[tuple[int, bool, Divisor], arb] = defaultdict(arb)
    for (power, sine, p), value in c.items():
        for d in divisors(p):
            pooled[power, sine, d] += value / (p * p)
    own = sum((d.totient * value * value for (_, _, d), value in pooled.items()), arb(0)) / 3
    energy = sum((value * value for value in a.values()), arb(0)) / 2
    shared = arb(0)
    for (power, sine, q), value in a.items():
        for p, _, _ in divisors(q):
            if (power, sine, p) in c:
                shared += c[power, sine, p] * value / (q // p) ** 2
    return energy - 8 / arb.pi() ** 2 * shared + own
