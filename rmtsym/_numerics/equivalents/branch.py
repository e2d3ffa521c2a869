"""The physical solution of the fixed point that belongs to one inverse.

A spectral radius tells that solution from all others, so any route to it will do. The route here
adds η to the inverted matrix. It starts where η is so large that the randomness hardly matters,
and lowers η to 0.
"""

from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from rmtsym._numerics.equivalents.operands import Matrices, inverted

_MAX_NEWTON, _MAX_STEPS = 10, 120
_EXACT, _ROUGH = 1e-14, 1e-4  # relative steps at which Newton's method ends, and on a path
_STALLED = 1e-4  # a relative step below which one that has stopped shrinking is round-off
_NOISIEST = 1e-3  # the relative error past which a root is no root, but one of a continuum
_MARGIN = 1e-12  # by which the spectral radius must be below 1
_RANGE = 1e90  # of η on either side of 1, and the root of that of a response's entries
_FAR = 0.3  # a spectral radius below which only the physical solution is near the start
_LONGEST, _SHORTEST = 14.0, 0.02  # strides in log η


class Loop(NamedTuple):
    """The fixed point of one inverse and those inside it.

    Its functions take the matrices, the parameters, the unknowns, and an η for each inverse.
    """

    description: str
    unknowns: int
    inverses: int
    matrices: Sequence[str]
    equations: Callable[..., Sequence[np.ndarray]]  # each residual, and then the Jacobian by rows
    response: Callable[..., Sequence[np.ndarray]]  # the square matrix whose radius must be below 1


class Root(NamedTuple):
    """The unknowns in each case."""

    unknowns: np.ndarray
    error: np.ndarray  # relatively; infinite where no physical solution was found
    radius: np.ndarray

    @property
    def is_found(self) -> np.ndarray:
        return np.isfinite(self.error)

    def put(self, cases: np.ndarray, other: "Root") -> None:
        for whole, part in zip(self, other, strict=True):
            whole[..., cases] = part


def physical_root(loop: Loop, matrices: Matrices, parameters: np.ndarray) -> Root:
    """The solution in each case. Where it is missing, a radius near 1 means a singular inverse."""
    count, kind = parameters.shape[1], parameters.dtype
    root = Root(np.zeros((loop.unknowns, count), kind), np.full(count, np.inf), np.ones(count))
    at_rest = np.zeros((loop.inverses, count), kind)
    if not loop.unknowns:
        return _newton(loop, matrices, parameters, root.unknowns, at_rest)
    # One evaluation diagonalises what can be, and the coarse matrices are made from that.
    matrices.run(loop.equations, parameters[:, :1], root.unknowns[:, :1] + 1, at_rest[:, :1] + 1)
    if coarse := matrices.coarse(loop.matrices):
        guess = physical_root(loop, coarse, parameters)
        if (k := np.flatnonzero(guess.is_found)).size:
            root.put(
                k, _newton(loop, matrices, parameters[:, k], guess.unknowns[:, k], at_rest[:, k])
            )
    # With one inverse in another, the sign of η that keeps both away from 0 is not known.
    signs = [(1, *rest) for rest in product((1, -1), repeat=min(loop.inverses, 4) - 1)]
    (k,) = np.nonzero(~root.is_found)
    for direction in [*(1j * np.resize(s, loop.inverses) for s in signs), np.ones(loop.inverses)]:
        if k.size:
            root.put(k, _descend(loop, matrices, parameters[:, k], direction))
            k = k[~root.is_found[k] & ((root.radius[k] < 1 - 1e-6) | (loop.inverses > 1))]
    return root


def _descend(loop: Loop, matrices: Matrices, parameters: np.ndarray, direction: np.ndarray) -> Root:
    """Follow the solution down η = height·direction, and try η = 0 whenever it has slowed."""
    count, direction = parameters.shape[1], direction[:, None] + 0j
    path = Root(np.zeros((loop.unknowns, count), complex), np.full(count, np.inf), np.ones(count))
    root = Root(np.zeros(path.unknowns.shape, parameters.dtype), path.error.copy(), path.radius)
    heights, k = np.ones(count), np.arange(count)
    while k.size and heights.max() < _RANGE:
        start = np.zeros((loop.unknowns, k.size), complex)
        path.put(
            k, _newton(loop, matrices, parameters[:, k], start, direction * heights[k], _ROUGH)
        )
        k = k[~(path.is_found[k] & (path.radius[k] < _FAR))]
        heights[k] *= np.maximum(100, heights[k] ** 0.25)
    k = np.setdiff1d(np.arange(count), k)
    strides, powers = np.full(count, 1.5), np.zeros_like(path.unknowns)
    for step in range(1, _MAX_STEPS):
        if not k.size:
            break
        # Each unknown goes roughly like a power of the height.
        guess = path.unknowns[:, k] * np.exp(-powers[:, k] * strides[k])
        lower = heights[k] * np.exp(-strides[k])
        found = _newton(loop, matrices, parameters[:, k], guess, direction * lower, _ROUGH)
        good, j = found.is_found, k[found.is_found]
        with np.errstate(all="ignore"):
            slopes = np.log(path.unknowns[:, j] / found.unknowns[:, good]) / strides[j]
        powers[:, j], heights[j] = np.nan_to_num(slopes, posinf=0, neginf=0), lower[good]
        path.put(j, Root(*(part[..., good] for part in found)))
        strides[k] = np.where(good, np.minimum(1.8 * strides[k], _LONGEST), strides[k] / 3)
        j = j[(np.abs(powers[:, j]).max(axis=0) < 0.1) | (step % 4 == 0)]
        if j.size:
            start = path.unknowns[:, j] if np.iscomplexobj(parameters) else path.unknowns[:, j].real
            floor, at_rest = 1e-6 * np.abs(path.unknowns[:, j]), 0 * direction.real * heights[j]
            end = _newton(loop, matrices, parameters[:, j], start, at_rest, floor=floor)
            root.put(j[end.is_found], Root(*(part[..., end.is_found] for part in end)))
        is_open = (strides[k] > _SHORTEST) & (path.radius[k] < 1 - 100 * _MARGIN)
        k = k[~root.is_found[k] & is_open & (heights[k] * _RANGE > 1)]
    root.radius[~root.is_found & (heights * _RANGE <= 1)] = 1  # an inverse has grown like 1/η
    return root


def _newton(
    loop: Loop,
    matrices: Matrices,
    parameters: np.ndarray,
    start: np.ndarray,
    shifts: np.ndarray,
    tolerance: float = _EXACT,
    floor: np.ndarray | float = 0.0,
) -> Root:
    """Newton's method in relative steps. An unknown that is below the ``floor`` may be 0."""
    size, count = start.shape
    unknowns, floors = start.copy(), np.broadcast_to(floor, start.shape)
    error, before = np.full(count, np.inf if size else 0.0), np.full(count, np.inf)
    k = np.arange(count if size else 0)
    for iteration in range(_MAX_NEWTON):
        if not k.size:
            break
        found = matrices.run(loop.equations, parameters[:, k], unknowns[:, k], shifts[:, k])
        with np.errstate(all="ignore"):
            unknowns[:, k], change, noise = _step(unknowns[:, k], found, floors[:, k])
        is_stalled = ~(change < 0.7 * before[k])
        is_quadratic = (change**2 < 1e-4 * tolerance) & (change < 1e-2 * before[k])
        is_done = is_quadratic | (change < tolerance) | is_stalled & (change < _STALLED)
        error[k[is_done]] = np.maximum(noise, change * is_stalled)[is_done]
        before[k] = change
        k = k[~is_done & np.isfinite(change) & ~(is_stalled & (iteration > 3))]
    radius, (k,) = np.ones(count), np.nonzero(error < _NOISIEST)
    if k.size:
        entries = matrices.run(loop.response, parameters[:, k], unknowns[:, k], shifts[:, k])
        radius[k] = spectral_radius(entries)
    return Root(unknowns, np.where(radius < 1 - _MARGIN, error, np.inf), radius)


def _step(x: np.ndarray, found: np.ndarray, floor: np.ndarray) -> tuple[np.ndarray, ...]:
    """The next iterate, its largest relative change, and how much of that may be round-off."""
    size = len(x)
    residual, jacobian = found[:size], found[size:].reshape(size, size, -1)
    # An unknown that is 0 by cancellation is judged by the terms that cancel.
    terms = np.abs((jacobian - np.eye(size)[:, :, None]) * x).sum(axis=1)
    scale = np.abs(x) + np.abs(residual) * (x == 0) + 1e-4 * terms + floor
    scale[scale == 0] = 1
    gain = inverted((jacobian * scale / scale[:, None]).transpose(2, 0, 1))
    step = -np.einsum("kij,jk->ik", gain, residual / scale)
    ratio = step * scale / x  # a step in the logarithm suits a power law better
    moved = np.where(np.abs(ratio) < 0.9, x * np.exp(ratio), x + step * scale)
    # A singular Jacobian may give a short step that leaves a large residual.
    change = np.maximum(np.abs(step), 1e-3 * np.abs(residual) / scale).max(axis=0)
    return (
        moved,
        change,
        2.0**-52 * spectral_radius(gain.reshape(len(gain), -1).T),
    )


def spectral_radius(entries: np.ndarray) -> np.ndarray:
    """That of a square matrix in each case, from its entries by rows."""
    side = round(len(entries) ** 0.5)
    stack = entries.T.reshape(entries.shape[1], side, side)
    is_finite = (np.abs(stack) < (1e10 * _RANGE) ** 2).all(axis=(1, 2))
    values = np.linalg.eigvals(np.where(is_finite[:, None, None], stack, 0))
    return np.where(is_finite, np.abs(values).max(axis=1, initial=0), np.inf)
