"""Short decimals that stay on one side of a float, for bounds and for suggested tolerances."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

HUGE_COUNT = 10**9


def rounded_up(number: float, digits: int) -> float:
    """To this many significant digits. As a float, the result is at least the number.

    >>> rounded_up(9.9812e-05, 3), rounded_up(0.1, 3), rounded_down(0.12399, 3)
    (9.99e-05, 0.1, 0.123)
    """
    return _round(number, digits, ROUND_CEILING)


def rounded_down(number: float, digits: int) -> float:
    return _round(number, digits, ROUND_FLOOR)


def _round(number: float, digits: int, direction: str) -> float:
    # From the shortest decimal: the float 0.1 is a little above one tenth, and would give 0.101.
    return float(Context(digits, direction).create_decimal(repr(float(number))))


def count_text(count: int) -> str:
    """A whole number for people: in scientific notation from a billion on.

    >>> count_text(3368), count_text(123456789012), count_text(7 * 10**400)
    ('3368', '1.23e+11', '7.00e+400')
    """
    return str(count) if abs(count) < HUGE_COUNT else f"{Decimal(count):.2e}"
