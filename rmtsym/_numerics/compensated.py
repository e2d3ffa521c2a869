"""Σ w/(z − t) over many atoms to about 30 digits, at the speed of numpy.

A number is an unevaluated sum (high, low) of two doubles (Dekker 1971). With a thousand atoms
this is some forty times faster than FLINT's scalars, and it is all that a table of doubles needs.
"""

import numpy as np

DoubleDouble = tuple[np.ndarray, np.ndarray]

ROUNDOFF = 2.0**-102


def _two_sum(a: np.ndarray, b: np.ndarray) -> DoubleDouble:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _halves(a: np.ndarray) -> DoubleDouble:
    scaled = (2.0**27 + 1) * a
    high = scaled - (scaled - a)
    return high, a - high


def _add(a: DoubleDouble, b: DoubleDouble) -> DoubleDouble:
    total, error = _two_sum(a[0], b[0])
    return total, error + (a[1] + b[1])


def _two_product(a: np.ndarray, b: np.ndarray) -> DoubleDouble:
    product, (a1, a2), (b1, b2) = a * b, _halves(a), _halves(b)
    return product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2


def _multiply(a: DoubleDouble, b: DoubleDouble) -> DoubleDouble:
    product, error = _two_product(a[0], b[0])
    return product, error + (a[0] * b[1] + a[1] * b[0])


def _square(a: DoubleDouble) -> DoubleDouble:
    product, (a1, a2) = a[0] * a[0], _halves(a[0])
    return product, ((a1 * a1 - product) + 2 * a1 * a2) + a2 * a2 + 2 * a[0] * a[1]


def _divide(a: DoubleDouble, b: DoubleDouble) -> DoubleDouble:
    quotient = a[0] / b[0]
    high, low = _two_product(quotient, b[0])
    return quotient, ((a[0] - high) + (a[1] - low - quotient * b[1])) / b[0]


def _row_sums(a: DoubleDouble) -> DoubleDouble:
    """Cut each term at a common power of two, above which the parts add without error."""
    (high, low), ones = a, np.ones(a[0].shape[1])
    pivot = 2.0 ** np.ceil(np.log2(np.abs(high) @ ones + 1e-300) + 1)[:, None]
    first = (pivot + high) - pivot
    rest = high - first
    pivot = pivot * 2.0**-52 * 2.0 ** np.ceil(np.log2(len(ones)))
    second = (pivot + rest) - pivot
    total, error = _two_sum(first @ ones, second @ ones)
    return total, error + ((rest - second) + low).sum(axis=1)


def cauchy_sum(
    z: DoubleDouble, values: DoubleDouble, weights: DoubleDouble
) -> tuple[DoubleDouble, np.ndarray]:
    """The sum at each complex z, and each 1/(z − t) in doubles."""
    high, low = z[0][:, None], z[1][:, None]
    x = _two_sum(*_add((high.real, low.real), (-values[0], -values[1])))
    y = (high.imag, low.imag)
    square = _add(_square(x), _square(y))
    share = _divide(weights, square)
    real = _row_sums(_multiply(share, x))
    imaginary = _multiply(_row_sums(share), (z[0].imag, z[1].imag))
    inverse = np.empty(x[0].shape, complex)
    inverse.real, inverse.imag = x[0] / square[0], -y[0] / square[0]
    return (real[0] - 1j * imaginary[0], real[1] - 1j * imaginary[1]), inverse
