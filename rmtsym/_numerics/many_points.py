"""A transform at very many points, from its values at a few.

It is analytic above the real axis. So where points crowd, a polynomial stands in for it: Taylor's
series in a square that is small beside its height, or Chebyshev's along a level line.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

MANY = 20_000  # points, from which this pays
_CROWD = 80  # points that share one polynomial, at the least
# The corners of a square are at 0.28 of its height from its centre, and the samples at 0.36. So the
# terms that are left out, and those that alias, are about 1e-16.
_ROWS, _RADIUS, _TERMS, _SAMPLES = 2, 0.36, 29, 36
_NODES = chebyshev.chebpts1(24)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1)).T

Transform = Callable[[np.ndarray], np.ndarray]


def interpolated(transform: Transform, z: np.ndarray, tolerance: float) -> np.ndarray:
    """The transform at finite points with Im z ≥ 0, or NaN at those that must be solved alone."""
    values = np.full(len(z), np.nan + 0j)
    heights, counts = np.unique(z.imag[:: len(z) // 4000 + 1], return_counts=True)
    for y in heights[counts >= 40]:
        i = np.flatnonzero(z.imag == y)
        values[i] = _along_a_line(transform, z.real[i], y, tolerance)
    i = np.flatnonzero(np.isnan(values) & (z.imag > 1e-7 * np.abs(z.real)) & (z.imag > 1e-200))
    values[i] = _in_squares(transform, z[i])
    return values


def _in_squares(transform: Transform, z: np.ndarray) -> np.ndarray:
    """Each octave of heights has a few rows of squares."""
    octave = np.frexp(z.imag)[1]
    side = np.ldexp(0.5 / _ROWS, octave)
    column, row = np.floor(z.real / side), np.floor(z.imag / side)
    keys = (column.astype(np.int64) * 4096 + octave) * 16 + row.astype(np.int64)
    order = np.argsort(keys)
    starts = np.flatnonzero(np.diff(keys[order], prepend=keys[order[:1]] - 1))
    counts = np.diff(starts, append=len(z))
    starts, counts = starts[counts >= _CROWD], counts[counts >= _CROWD]
    first, values = order[starts], np.full(len(z), np.nan + 0j)
    centres = side[first] * (column[first] + 0.5 + 1j * (row[first] + 0.5))
    radii, circle = _RADIUS * centres.imag, np.exp(2j * np.pi * np.arange(_SAMPLES) / _SAMPLES)
    samples = transform((centres[:, None] + radii[:, None] * circle).ravel())
    series = np.fft.fft(samples.reshape(-1, _SAMPLES))[:, _TERMS - 1 :: -1] / _SAMPLES
    for start, count, centre, radius, own in zip(
        starts, counts, centres, radii, series, strict=True
    ):
        i = order[start : start + count]
        u, total = (z[i] - centre) / radius, np.full(count, own[0])
        for coefficient in own[1:]:  # Horner's rule, in place
            total *= u
            total += coefficient
        values[i] = total
    return values


def _along_a_line(transform: Transform, x: np.ndarray, y: float, tolerance: float) -> np.ndarray:
    """Halve each run of points until both the real and the imaginary part have a short series."""
    values, runs = np.full(len(x), np.nan + 0j), [np.argsort(x)]
    while runs := [i for i in runs if len(i) >= _CROWD and x[i[0]] < x[i[-1]]]:
        low, high = (x[[i[end] for i in runs]] for end in (0, -1))
        middle, half = (low + high) / 2, (high - low) / 2
        nodes = middle[:, None] + half[:, None] * _NODES
        samples = transform(nodes.ravel() + 1j * y).reshape(nodes.shape)
        with np.errstate(invalid="ignore"):
            series = samples @ _TO_SERIES
        fits = np.abs(series[:, -3:]).max(axis=1) <= tolerance * np.abs(samples).min(axis=1)
        fits &= np.abs(series[:, -3:].imag).max(axis=1) <= tolerance * np.abs(samples.imag).min(
            axis=1
        )
        fits &= np.isfinite(samples).all(axis=1)
        for k in np.flatnonzero(fits):
            values[runs[k]] = chebyshev.chebval((x[runs[k]] - middle[k]) / half[k], series[k])
        runs = [part for k in np.flatnonzero(~fits) for part in np.array_split(runs[k], 2)]
    return values
