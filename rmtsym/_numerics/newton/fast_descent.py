"""A quick way down to the axis in doubles, with no guard on the way.

Where the sheet tests are decisive, a solution that passes them is the physical one however it was
found. So each Newton step also lowers the path, and only the landing is examined. The few points
that fail are left to `continuation`.
"""

import numpy as np

from rmtsym._numerics.arithmetic import DOUBLES
from rmtsym._numerics.newton.continuation import correct, starting_height
from rmtsym._numerics.system import LawSystem

_FALL = 4  # by which one step divides the height
# Corrections, as shares of the move that was predicted. Below the first, no singular point is near.
_STRAIGHT, _LANDED = 0.15, 1e-3
_MAX_STEPS, _MAX_LANDING = 40, 6
_STENCIL, _SURE = 12, 1e-10  # scouts that predict a point, and the relative error that is trusted
_SLACK = 50  # by which a landing may be rougher than that of a path
_WORTH_SCOUTING = 40_000  # points × terms, from which arithmetic costs more than numpy's calls


def fast_descent(
    system: LawSystem, x: np.ndarray, goal: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The states at the points x + i·goal, and which of them are the physical solution.

    They are within one Newton step of round-off.
    """
    state, arrived = np.zeros((system.size, len(x)), complex), np.zeros(len(x), bool)
    rest = np.argsort(x)
    if len(x) * system.cost > _WORTH_SCOUTING and len(x) > 64:
        scouts, rest = rest[::8], np.delete(rest, np.s_[::8])
        state[:, scouts], arrived[scouts] = fast_descent(system, x[scouts], goal[scouts])
        if len(known := scouts[arrived[scouts]]) >= _STENCIL:
            guess, doubt, rise, span = _between(x[known], state[:, known], x[rest])
            # A guess as good as this would only be confirmed, and the caller does that anyway.
            is_sure = (doubt <= _SURE * np.abs(guess)).all(axis=0) & (np.ptp(goal) == 0)
            state[:, rest], arrived[rest], i = guess, is_sure, np.flatnonzero(~is_sure)
            rest, guess, y = rest[i], guess[:, i], goal[rest[i]]
            scale, pace = y + _SLACK * span[i], 16 * _SLACK * np.abs(rise[:, i])
            arrived[rest] = correct(system, DOUBLES, x[rest], y, scale, guess, pace).done
            state[:, rest], rest = guess, rest[~arrived[rest]]
    if len(rest):
        state[:, rest], arrived[rest] = _fall(system, x[rest], goal[rest])
    return state, arrived


def _between(knots: np.ndarray, states: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, ...]:
    """A guess at each x, its likely error, and the rise and span between the nearest two knots.

    The guess is Newton's polynomial through a few knots, or a line where that does not settle.
    """
    right = np.searchsorted(knots, x).clip(1, len(knots) - 1)
    span, rise = np.diff(knots)[right - 1], np.diff(states).take(right - 1, axis=1)
    line = states.take(right - 1, axis=1) + rise * ((x - knots[right - 1]) / span)
    first = (right - _STENCIL // 2).clip(0, len(knots) - _STENCIL)
    differences = np.concatenate([states.real, states.imag])  # real rows multiply faster
    curve, product = differences.take(first, axis=1), np.ones(len(x))
    for k in range(1, _STENCIL):
        differences = np.diff(differences) / (knots[k:] - knots[:-k])
        product *= x - knots.take(first + (k - 1))
        curve += (last := differences.take(first, axis=1) * product)
    curve, last = (rows[: len(states)] + 1j * rows[len(states) :] for rows in (curve, last))
    settles = (3 * np.abs(last) <= np.abs(curve - line)).all(axis=0)
    return np.where(settles, curve, line), np.where(settles, np.abs(last), np.inf), rise, span


def _fall(system: LawSystem, x: np.ndarray, goal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    y, floor = starting_height(system, x, goal), goal
    h = state = np.array(system.guess(DOUBLES, x + 1j * y))
    # Of each path's last step down: the height that it began at, and how far it moved h.
    scale, motion = 2 * y, np.abs(h.imag)
    i, tries = np.arange(len(x)), np.zeros(len(x), int)
    landed, lowered = np.zeros((2, len(x)), bool)
    for _ in range(_MAX_STEPS):
        tangent = system.linearise(DOUBLES, x[i] + 1j * y, list(h), 1)
        shifts, slopes = np.array(tangent.shifts), np.array(tangent.slopes)
        h, step, speed, down = h + shifts, np.abs(shifts), np.abs(slopes), y == floor
        miss = np.fmax.reduce((step - 2.0**-45 * np.abs(h)) / motion[:, i])
        # A step well within Im h stays in the half plane, and ends near enough to go on from.
        steady = (2 * step <= np.maximum(np.abs(h.imag), y * speed)).all(axis=0)
        lower = np.where(steady, np.maximum(y / _FALL, floor), y)
        lower = np.where(lowered & (miss < _STRAIGHT), floor, lower)
        lowered = lower < y
        scale[i[lowered]], motion[:, i[lowered]] = y[lowered], (speed * (y - lower))[:, lowered]
        h, y = h + slopes * (1j * (lower - y)), lower
        if (over := down | ~np.isfinite(h).all(axis=0)).any():
            state[:, i], landed[i], tries[i] = h, down & (miss < _LANDED), tries[i] + down
            go = ~over | down & ~landed[i] & (tries[i] < _MAX_LANDING)
            i, h, y, floor, lowered = i[go], h[:, go], y[go], floor[go], lowered[go]
            if not len(i):
                break
    if (i := np.flatnonzero(landed)).size:
        h = state[:, i]
        landed[i] = correct(system, DOUBLES, x[i], goal[i], scale[i], h, 16 * motion[:, i]).done
        state[:, i] = h
    return state, landed
