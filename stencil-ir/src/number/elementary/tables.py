"""Derives the constants and polynomials of the elementary functions, and prints `tables.rs`.

    pip install mpmath && python3 tables.py > tables.rs

Each polynomial is a least-squares fit at Chebyshev nodes, which Lawson's iteration moves towards the minimax one. Its
coefficients are rounded from the lowest degree up, and the higher ones make up for each rounding.
"""

from collections.abc import Callable
from dataclasses import dataclass

from mpmath import mp, mpf

mp.prec = 400

Curve = Callable[[mpf], mpf]
Ends = tuple[mpf, mpf]
PRECISIONS = {"f32": 24, "f64": 53}
NODES, ROUNDS = 96, 8
DIGIT_BITS, DIGITS = 24, 52


def rounded(x: mpf, precision: int) -> mpf:
    with mp.workprec(precision):
        return +x


def parts(x: mpf, count: int, precision: int) -> list[mpf]:
    """Floats whose sum is ever closer to `x`."""
    first = rounded(x, precision)
    return [first] + (parts(x - first, count - 1, precision) if count > 1 else [])


@dataclass
class Fit:
    name: str
    meaning: str
    # The number of coefficients, for each type; and the ends of the interval.
    lengths: tuple[int, int]
    ends: Ends
    curve: Curve
    # What an error in the polynomial is multiplied by, to become a relative error of the function that uses it.
    weight: Curve
    # Those for `f64`, if they differ.
    wider_ends: Ends | None = None

    def nodes(self, kind: int, count: int) -> list[mpf]:
        low, high = (self.ends, self.wider_ends or self.ends)[kind]
        return [low + (high - low) * (1 - mp.cospi((n + mpf(0.5)) / count)) / 2 for n in range(count)]

    def coefficients(self, kind: int, precision: int) -> list[mpf]:
        nodes, length = self.nodes(kind, NODES), self.lengths[kind]
        values, weights = [self.curve(x) for x in nodes], [self.weight(x) for x in nodes]
        powers = [[x**n for x in nodes] for n in reversed(range(length))]
        emphasis = [weight**2 for weight in weights]
        for _ in range(ROUNDS):
            rows = triangular(powers, values, emphasis)
            exact = substituted(rows, mp.prec)
            errors = [abs(weight * (value_at(exact, x) - y)) for x, y, weight in zip(nodes, values, weights)]
            emphasis = [share * error for share, error in zip(emphasis, errors)]
        return substituted(rows, precision)

    def error(self, kind: int, coefficients: list[mpf]) -> mpf:
        return max(abs(self.weight(x) * (value_at(coefficients, x) - self.curve(x))) for x in self.nodes(kind, 400))


def value_at(coefficients: list[mpf], x: mpf) -> mpf:
    return coefficients[0] + x * value_at(coefficients[1:], x) if coefficients else mpf(0)


def triangular(powers: list[list[mpf]], values: list[mpf], emphasis: list[mpf]) -> list[list[mpf]]:
    """The normal equations after elimination. The last row has only the constant term."""
    weighted = [[share * x for share, x in zip(emphasis, power)] for power in powers]
    rows = [[mp.fdot(own, other) for other in [*powers, values]] for own in weighted]
    for n, pivot in enumerate(rows):
        for row in rows[n + 1 :]:
            factor = row[n] / pivot[n]
            row[:] = [a - factor * b for a, b in zip(row, pivot)]
    return rows


def substituted(rows: list[list[mpf]], precision: int) -> list[mpf]:
    """The solution, from the lowest degree up, each part rounded before the next is found."""
    found: list[mpf] = []
    for n in reversed(range(len(rows))):
        known = mp.fdot(rows[n][n + 1 : -1], found[::-1])
        found.append(rounded((rows[n][-1] - known) / rows[n][n], precision))
    return found


def of_root(curve: Curve) -> Curve:
    return lambda z: curve(mp.sqrt(z))


def odd_tail(function: Curve) -> tuple[Curve, Curve]:
    """The curve `p` and its weight, where the function is `x + x^3 p(x^2)`."""
    return of_root(lambda x: (function(x) - x) / x**3), of_root(lambda x: x**3 / function(x))


def scaled_erfc(t: mpf) -> mpf:
    x = 6 / (t + 1) - 3
    return (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x) - 1


def exp_tail(r: mpf) -> mpf:
    return (mp.expm1(r) - r) / r**2


# The rounded product that picks a multiple may be off by a little, so the remainder can pass half of the period.
EXP = (-mp.ln2 * 0.5001, mp.ln2 * 0.5001)
SQUARED_ANGLES = (mpf(0), (mp.pi * 0.2507) ** 2)
MANTISSAS = (mpf(0.70703125) - 1, mpf(1.4140625) - 1)

FITS = [
    Fit("EXP", "`exp(r) = 1 + r + r^2 p(r)`", (5, 10), EXP, exp_tail, lambda r: r * r / mp.exp(r)),
    Fit("EXP_M1", "`exp(r) - 1 = r + r^2 p(r)`", (6, 11), EXP, exp_tail, lambda r: r * r / mp.expm1(r)),
    Fit("EXP2", "`2^r = 1 + r p(r)`", (6, 11), (mpf(-0.5), mpf(0.5)), lambda r: (2**r - 1) / r, lambda r: r / 2**r),
    Fit("SINH", "`sinh(r) = r + r^3 p(r^2)`", (3, 5), (mpf(0), EXP[1] ** 2), *odd_tail(mp.sinh)),
    Fit(
        "COSH",
        "`cosh(r) = 1 + r^2 p(r^2)`",
        (3, 6),
        (mpf(0), EXP[1] ** 2),
        of_root(lambda r: (mp.cosh(r) - 1) / r**2),
        lambda z: z,
    ),
    Fit("TANH", "`tanh(x) = x + x^3 p(x^2)`", (5, 11), (mpf(0), mpf(0.625) ** 2), *odd_tail(mp.tanh)),
    Fit(
        "LN",
        "`ln(1 + f) = f + f^2 p(f)`",
        (9, 21),
        MANTISSAS,
        lambda f: (mp.log1p(f) - f) / f**2,
        lambda f: f * f / mp.log1p(f),
    ),
    Fit(
        "ATANH",
        "`2 atanh(s) = 2 s + 2 s^3 / 3 + s^5 p(s^2)`",
        (3, 7),
        (mpf(0), mpf(0.1717) ** 2),
        of_root(lambda s: 2 * (mp.atanh(s) - s - s**3 / 3) / s**5),
        lambda z: z * z / 2,
    ),
    Fit("SIN", "`sin(r) = r + r^3 p(r^2)`", (3, 6), SQUARED_ANGLES, *odd_tail(mp.sin)),
    Fit(
        "COS",
        "`cos(r) = 1 + r^2 p(r^2)`",
        (4, 7),
        SQUARED_ANGLES,
        of_root(lambda r: (mp.cos(r) - 1) / r**2),
        of_root(lambda r: r * r / mp.cos(r)),
    ),
    Fit("ASIN", "`asin(x) = x + x^3 p(x^2)`", (5, 13), (mpf(0), mpf(0.25)), *odd_tail(mp.asin)),
    Fit("ATAN", "`atan(x) = x + x^3 p(x^2)`", (9, 20), (mpf(0), mpf(1)), *odd_tail(mp.atan)),
    Fit("CBRT", "`1 / cbrt(m) = p(m)`", (6, 6), (mpf(0.35), mpf(2.83)), lambda m: 1 / mp.cbrt(m), mp.cbrt),
    Fit(
        "ERF",
        "`erf(x) = x + x p(x^2)`",
        (6, 12),
        (mpf(0), mpf(0.875) ** 2),
        of_root(lambda x: mp.erf(x) / x - 1),
        of_root(lambda x: x / mp.erf(x)),
    ),
    Fit(
        "LN_ERFC",
        "`erf(x) = 1 - exp(p(x))`",
        (7, 19),
        (mpf(0.875), mpf(4)),
        lambda x: mp.ln(mp.erfc(x)),
        lambda x: mp.erfc(x) / mp.erf(x),
        wider_ends=(mpf(0.875), mpf(6)),
    ),
    Fit(
        "ERFC",
        "`(1 + 2 x) exp(x^2) erfc(x) = 1 + p(6 / (x + 3) - 1)`",
        (11, 22),
        (6 / mpf(13.5) - 1, mpf(5) / 7),
        scaled_erfc,
        lambda t: 1 / (1 + scaled_erfc(t)),
        wider_ends=(6 / mpf(30.5) - 1, mpf(5) / 7),
    ),
]

CONSTANTS = [
    ("LN_2", "ln(2)", mp.ln2, 2),
    ("LOG2_E", "1 / ln(2)", 1 / mp.ln2, 2),
    ("LOG10_2", "ln(2) / ln(10)", mp.ln2 / mp.ln10, 2),
    ("LOG10_E", "1 / ln(10)", 1 / mp.ln10, 2),
    ("TWO_THIRDS", "2 / 3", mpf(2) / 3, 2),
    ("HALF_PI", "pi / 2", mp.pi / 2, 3),
]


def print_table(name: str, comment: str, rows: list[list[mpf]]) -> None:
    print(f"\n/// {comment}\npub(super) const {name}: Table = Table {{")
    for ty, row in zip(PRECISIONS, rows):
        print(f"    {ty}: &[")
        print_rows([mp.nstr(x, 9) if ty == "f32" else repr(float(x)) for x in row], 4, " " * 8)
        print("    ],")
    print("};")


def print_rows(items: list[str], width: int, indent: str) -> None:
    for first in range(0, len(items), width):
        print(indent + " ".join(f"{item}," for item in items[first : first + width]))


def main() -> None:
    print("//! Made by `tables.py`. A constant is the sum of its parts, and a polynomial starts at its lowest degree.")
    print("//!\n//! The errors are relative ones of the function, in units of 2^-24 for `f32` and of 2^-53 for `f64`.")
    print("\n#![allow(clippy::approx_constant, clippy::excessive_precision)]\n\nuse crate::number::term::Table;")
    for name, meaning, value, count in CONSTANTS:
        print_table(name, f"`{meaning}`.", [parts(value, count, precision) for precision in PRECISIONS.values()])
    for fit in FITS:
        rows = [fit.coefficients(kind, precision) for kind, precision in enumerate(PRECISIONS.values())]
        errors = [fit.error(kind, rows[kind]) * 2**precision for kind, precision in enumerate(PRECISIONS.values())]
        print_table(fit.name, f"{fit.meaning}, within {float(errors[0]):.2g} and {float(errors[1]):.2g}.", rows)
    with mp.workprec(DIGIT_BITS * (DIGITS + 4)):
        digits = [int(mp.ldexp(2 / mp.pi, DIGIT_BITS * n)) % 2**DIGIT_BITS for n in range(1, DIGITS + 1)]
    print(f"\n/// The digits of `2 / pi` after the point, in base 2^{DIGIT_BITS}.")
    print(f"pub(super) const TWO_OVER_PI: [i32; {DIGITS}] = [")
    print_rows([f"{digit:#08x}" for digit in digits], 10, " " * 4)
    print("];")


if __name__ == "__main__":
    main()
