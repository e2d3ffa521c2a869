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
_WORTH_SCOUTING = 40_000  # points × terms, from which arithmetic costs more than numpy's calls


def fast_descent(
    system: LawSystem, x: np.ndarray, goal: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The states at the points x + i·goal, and which of them are the physical solution."""
    state, arrived = np.zeros((system.size, len(x)), complex), np.zeros(len(x), bool)
    rest = np.argsort(x)
    if len(x) * system.cost > _WORTH_SCOUTING and len(x) > 64:
        scouts, rest = rest[::8], np.delete(rest, np.s_[::8])
        state[:, scouts], arrived[scouts] = fast_descent(system, x[scouts], goal[scouts])
        if len(known := scouts[arrived[scouts]]) > 1:
            right = np.searchsorted(x[known], x[rest]).clip(1, len(known) - 1)
            a, b = known[right - 1], known[right]
            span, rise = x[b] - x[a], state[:, b] - state[:, a]
            guess = state[:, a] + rise * ((x[rest] - x[a]) / span)
            y, pace = goal[rest], 16 * np.abs(rise)
            arrived[rest] = correct(system, DOUBLES, x[rest], y, y + span, guess, pace).done
            state[:, rest], rest = guess, rest[~arrived[rest]]
    if len(rest):
        state[:, rest], arrived[rest] = _fall(system, x[rest], goal[rest])
    return state, arrived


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
