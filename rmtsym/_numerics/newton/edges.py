"""Edges and cusps, as the critical points of z as a function of G.

At an edge G(z) has a square-root singularity, but its inverse z(G) is analytic and z′(G) = 0. At a
cusp that zero is double. The secant method finds it, and because z is stationary there, the edge
comes out with twice as many digits as the G that gives it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from flint import fmpq

from rmtsym._numerics.arithmetic import (
    Arithmetic,
    approximate,
    centre,
    magnitude,
    radius,
    rational,
)
from rmtsym._numerics.newton.certify import PRECISIONS, blocks
from rmtsym._numerics.system import LawSystem


class Start(NamedTuple):
    """A solved real point, from which to look for a critical point within ``span`` of it."""

    x: fmpq
    cauchy: complex
    state: np.ndarray
    bits: int
    span: float  # signed: the side on which to begin


class CriticalPoint(NamedTuple):
    """z ≈ x + i·height + curvature·(G − cauchy)²/2, on whichever sheet the search ended."""

    x: fmpq
    height: float
    error: float
    cauchy: complex
    curvature: complex
    double: bool


@dataclass
class _EdgeSearch:
    """The best iterate of each search so far."""

    z: np.ndarray
    state: np.ndarray
    critical: np.ndarray
    error: np.ndarray
    cauchy: np.ndarray
    curvature: np.ndarray


def critical_points(
    system: LawSystem, starts: Sequence[Start], accuracy: float
) -> list[CriticalPoint | None]:
    """The critical point near each start, or None where the search finds none.

    The error is below ``accuracy`` times the larger of |z| and the distance from the start.
    """
    found: list[CriticalPoint | None] = [None] * len(starts)
    for bits in {start.bits for start in starts}:
        group = np.array([k for k, start in enumerate(starts) if start.bits == bits])
        for block in blocks(group, system.cost):
            points = _climb(system, [starts[k] for k in block], accuracy)
            for k, point in points.items():
                found[block[k]] = point
    return found


def _climb(system: LawSystem, starts: Sequence[Start], accuracy: float) -> dict[int, CriticalPoint]:
    """Search in the precision of the starts, then in higher ones until the error is small."""
    found = {}
    i = np.arange(len(starts))
    x = np.array([start.x for start in starts])
    span = np.array([start.span for start in starts])
    cauchy = np.array([start.cauchy for start in starts])
    z, state = None, np.array([start.state for start in starts]).T
    for bits in [b for b in PRECISIONS if b >= starts[0].bits][:4]:
        arithmetic = Arithmetic(bits)
        with arithmetic.active():
            origin = arithmetic.points(x[i], np.zeros(len(i)))
            first = z is None
            z = centre(origin if z is None else arithmetic.adopt(z))
            nudge = span[i] / 256 if first else np.zeros(len(i))
            search = _secant(
                system, arithmetic, origin, z, arithmetic.adopt(state), nudge, span[i], accuracy
            )
            distance = magnitude(search.critical - origin)
            tolerance = _tolerance(search.critical, origin, accuracy)
            # On a cubic through the start, this is how far away the other critical point is.
            twin = (
                np.abs(search.curvature * (search.cauchy - cauchy[i]) ** 2 / distance) ** 3
                * distance
            )
        near = (search.error < 1e-3 * distance) & (distance < 2 * np.abs(span[i]))
        done = near & (search.error <= tolerance) & (not arithmetic.native)
        for k in np.flatnonzero(done):
            found[int(i[k])] = CriticalPoint(
                _snapped(rational(search.critical[k]), 8 * search.error[k]),
                float(search.critical[k].imag),
                search.error[k],
                search.cauchy[k],
                search.curvature[k],
                bool(twin[k] < 1e4 * search.error[k]),
            )
        again = near & ~done
        i, z, state = i[again], search.z[again], search.state[:, again]
        if not len(i):
            break
    return found


def _tolerance(critical: np.ndarray, origin: np.ndarray, accuracy: float) -> np.ndarray:
    distance = magnitude(critical - origin)
    return accuracy * np.clip(magnitude(critical), distance, 2.0**16 * distance)


def _snapped(x: fmpq, error: float) -> fmpq:
    """0, or the nearest double, if x cannot be told from it. Users do evaluate at such points."""
    return next(
        (near for near in (fmpq(0), rational(float(x))) if abs(float(x - near)) <= error), x
    )


def _secant(
    system: LawSystem,
    arithmetic: Arithmetic,
    origin: np.ndarray,
    z: np.ndarray,
    state: np.ndarray,
    nudge: np.ndarray,
    span: np.ndarray,
    accuracy: float,
) -> _EdgeSearch:
    """Seek z′(G) = 0. The first step moves z by ``nudge``, or G by a hair if that is zero."""
    count = len(z)
    best = _EdgeSearch(
        z.copy(),
        state.copy(),
        z.copy(),
        np.full(count, np.inf),
        np.zeros(count, complex),
        np.zeros(count, complex),
    )
    g = centre(1 / (z - system.value(arithmetic, list(state))))
    ceiling = 256 * magnitude(g)  # z′(G) also tends to 0 on the way up a pole
    z, state, rate, _ = _invert(system, arithmetic, z, state, g)
    hair = 2.0**-30 * magnitude(g) * np.minimum(1, magnitude(g) * np.abs(span)) ** 0.5
    step = arithmetic.adopt(np.where(nudge == 0, hair, nudge / approximate(rate)))
    i, stale = np.arange(count), np.zeros(count, dtype=int)
    for _ in range(30 if arithmetic.native else 120):
        reached = _invert(system, arithmetic, z, state, centre(g + step))
        for _ in range(3):  # a step too long for Newton's method is shortened
            (k,) = np.nonzero(~np.isfinite(reached[3]))
            if len(k):
                step[k] = centre(step[k] / 4)
                retried = _invert(system, arithmetic, z[k], state[:, k], centre(g + step)[k])
                for whole, part in zip(reached, retried, strict=True):
                    whole[..., k] = part
        g, (z, state, new_rate, noise) = centre(g + step), reached
        curvature = centre((new_rate - rate) / step)
        new_step = centre(-new_rate / curvature)
        critical = centre(z + new_rate * new_step / 2)
        error = magnitude(new_rate) * np.maximum(magnitude(step), magnitude(new_step)) + noise
        better = error < best.error[i]
        j = i[better]
        best.z[j], best.state[:, j], best.critical[j] = (
            z[better],
            state[:, better],
            critical[better],
        )
        best.error[j], best.cauchy[j] = error[better], approximate(g + new_step)[better]
        best.curvature[j] = approximate(curvature)[better]
        stale[i] = np.where(better, 0, stale[i] + 1)
        enough = max(accuracy, 2.0 ** (-1.1 * arithmetic.bits))
        go = (error > _tolerance(critical, origin[i], enough)) & (error > 2 * noise)
        go &= (stale[i] < 3) & (magnitude(z - origin[i]) < 8 * np.abs(span[i]))
        go &= magnitude(g) < ceiling[i]
        i, z, state, g = i[go], z[go], state[:, go], g[go]
        rate, step = new_rate[go], new_step[go]
        if not len(i):
            break
    return best


def _invert(
    system: LawSystem, arithmetic: Arithmetic, z: np.ndarray, state: np.ndarray, g: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Solve for z given G. Returns z, the state, z′(G), and the error of z: infinite on failure."""
    z, state, rate = z.copy(), state.copy(), z.copy()
    error, allowed = np.full(len(z), np.inf), np.zeros(len(z))
    i = np.arange(len(z))
    for count in range(8):
        tangent = system.linearise(arithmetic, z[i], list(state[:, i]), 1)
        f = z[i] - system.value(arithmetic, list(state[:, i])) - tangent.jump
        response = 1 / (1 - tangent.slope)
        move = (f * (1 - f * g[i]) + tangent.shift - tangent.jump) * response
        shifts = np.array(tangent.shifts) + np.array(tangent.slopes) * move
        z[i], state[:, i] = centre(z[i] + move), centre(state[:, i] + shifts)
        rate[i] = centre(-response * f * f)
        step = (magnitude(shifts) / magnitude(state[:, i])).max(axis=0)
        if count == 0:
            allowed = 2.0**-24 * step + 2.0 ** (-0.75 * arithmetic.bits)
        done = step <= allowed[i]
        error[i[done]] = radius(move)[done]
        i = i[~done & np.isfinite(step)]
        if not len(i):
            break
    return z, state, rate, error
