"""The kernel E f(wᵀx) f(wᵀy) in numbers, for many pairs of vectors at once."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import sympy as sp

from rmtsym._core.errors import TooLargeError
from rmtsym._core.lambdify import vectorised
from rmtsym._core.sizes import slices
from rmtsym.activations._formulas import PAIR, closed_kernel
from rmtsym.activations._numeric import Numeric
from rmtsym.activations._quadrature import DEGREE, EPS, TOLERANCE, Resolved, resolve

_ORDERS = (24, 96, 384, 1536)
_SMOOTH_ORDER = 4096  # which is cheap where all vectors share one rule
_NEARLY_PARALLEL = 0.999
_BLOCK = 2**16
_MOST_COEFFICIENTS = 2**24  # of Hermite's, held at once
_MOST_VALUES = 5e9  # of f, in all the double integrals of one call: a few minutes


class Pairs(NamedTuple):
    """Pairs of vectors: two indices into a list of lengths, and the angle between the two."""

    i: np.ndarray
    j: np.ndarray
    cosine: np.ndarray
    sine: np.ndarray

    def only(self, chosen: np.ndarray | slice) -> "Pairs":
        return Pairs(*(column[chosen] for column in self))


def pairs_of_rows(X: np.ndarray, wanted: np.ndarray, offset: int) -> tuple[np.ndarray, Pairs]:
    """The lengths of the rows of X, and the pairs (i, offset + j) for which wanted[i, j] holds."""
    lengths = np.hypot.reduce(X, axis=1, initial=0.0)
    units = X / np.where(lengths > 0, lengths, 1)[:, None]
    i, j = np.nonzero(wanted)
    j += offset
    cosine = np.clip((units[: len(wanted)] @ units[offset:].T)[wanted], -1, 1)
    sine = np.sqrt(1 - cosine**2)
    # Near ±1 the cosine fixes the angle to only eight digits. The two chords fix all of them.
    near = np.flatnonzero(np.abs(cosine) > _NEARLY_PARALLEL)
    for block in np.array_split(near, 1 + near.size * X.shape[1] // (16 * _BLOCK)):
        u, v = units[i[block]], units[j[block]]
        minus, plus = np.linalg.norm(u - v, axis=1), np.linalg.norm(u + v, axis=1)
        sine[block] = minus * plus / 2
        cosine[block] = np.sign(cosine[block]) * (1 - np.minimum(minus, plus) ** 2 / 2)
    return lengths, Pairs(i, j, cosine, sine)


def pairs_of_products(a: np.ndarray, b: np.ndarray, k: np.ndarray) -> tuple[np.ndarray, Pairs]:
    """The same from flat arrays of squared lengths and inner products."""
    lengths, index = np.unique(np.sqrt(np.append(a, b)), return_inverse=True)
    i, j = index.reshape(2, -1)
    bound = lengths[i] * lengths[j]
    cosine = np.divide(k, bound, out=np.zeros_like(k), where=bound > 0)
    # k = ±√(ab) cannot be said more exactly than this in doubles, so it means parallel.
    cosine = np.where(np.abs(cosine) >= 1 - 2 * EPS, np.sign(cosine), cosine)
    return lengths, Pairs(i, j, cosine, np.sqrt((1 - cosine) * (1 + cosine)))


def kernel_values(f: Numeric, formula: sp.Expr, lengths: np.ndarray, pairs: Pairs) -> np.ndarray:
    """The kernel of each pair, in closed form where that keeps its digits, else by quadrature."""
    values = np.full(pairs.i.size, np.nan)
    if closed_kernel(formula) is not None:
        values = _closed(formula, lengths, pairs)
        # A closed form is the limit as a vector shrinks, and f(0) may differ from that limit.
        if f.kinks:
            values[(lengths[pairs.i] == 0) | (lengths[pairs.j] == 0)] = np.nan
    if (left := np.isnan(values)).any():
        values[left] = _by_quadrature(f, lengths, pairs if left.all() else pairs.only(left))
    return values


def _closed(formula: sp.Expr, lengths: np.ndarray, pairs: Pairs) -> np.ndarray:
    """The closed form, with NaN where it overflows or its terms cancel."""
    kernel, magnitude = _compiled(formula)
    with np.errstate(all="ignore"):
        size = np.sqrt(np.abs(kernel(lengths, lengths, 1.0, 0.0)))
        values = np.empty(pairs.i.size)
        for block in slices(values.size, _BLOCK):
            i, j, cosine, sine = pairs.only(block)
            arguments = lengths[i], lengths[j], cosine, sine
            value = kernel(*arguments)
            kept = np.isfinite(value) & (
                4 * EPS * magnitude(*arguments) <= TOLERANCE * size[i] * size[j]
            )
            values[block] = np.where(kept, value, np.nan)
    return values


@lru_cache(maxsize=256)
def _compiled(formula: sp.Expr) -> tuple[Callable[..., np.ndarray], Callable[..., np.ndarray]]:
    """The closed kernel, and the sum of the sizes of its terms."""
    sine = PAIR[-1]

    # For long and nearly parallel vectors, x² + y² − 2xy cos θ has to be summed as squares.
    def as_squares(exponent: sp.Expr) -> sp.Expr:
        rest, across = sp.expand(exponent).as_independent(sine, as_Add=True)
        return sp.exp(sp.factor(rest) + across)

    kernel = sp.sympify(closed_kernel(formula)).replace(sp.exp, as_squares)
    magnitude = sp.Add(*(sp.Abs(term, evaluate=False) for term in sp.Add.make_args(kernel)))
    return vectorised(PAIR, kernel), vectorised(PAIR, magnitude)


def _by_quadrature(f: Numeric, lengths: np.ndarray, pairs: Pairs) -> np.ndarray:
    """Mehler's series Σ hₙ(x) hₙ(y) cosⁿθ, and a double integral where that is too slow.

    By Cauchy–Schwarz the terms beyond order N sum to at most |cos θ|^(N+1) times the norms of the
    two remainders. The coefficients cost one integral for each vector, not for each pair.
    """
    used = lengths[_rows(pairs, np.arange(pairs.i.size))]
    if not used.any():
        return np.full(pairs.i.size, f(np.zeros(1))[0] ** 2)
    typical = np.median(used[used > 0])
    resolved = resolve(f, used.max(), typical)
    _check_work(resolved, typical, pairs)
    values, waiting = np.empty(pairs.i.size), np.arange(pairs.i.size)
    is_smooth = resolved.is_smooth(used.max())
    for order in (*_ORDERS, _SMOOTH_ORDER) if is_smooth else _ORDERS:
        vectors = _rows(pairs, waiting).size
        # A double integral costs about what 1000 more orders cost for one vector with its own rule.
        work = order * (min(vectors, 8) if is_smooth else vectors)
        if order > _ORDERS[0] and 1000 * np.count_nonzero(pairs.sine[waiting]) <= work:
            break
        for group in np.array_split(waiting, 1 + order * vectors // _MOST_COEFFICIENTS):
            values[group] = _mehler(resolved, lengths, pairs, group, order)
        waiting = np.flatnonzero(np.isnan(values))
    for index, i, j, cosine, sine in zip(waiting, *pairs.only(waiting), strict=True):
        values[index] = _double_integral(resolved, lengths[i], lengths[j], cosine, sine)
    return values


def _expansion(resolved: Resolved, scales: np.ndarray, order: int) -> tuple[np.ndarray, np.ndarray]:
    """The Hermite coefficients at each scale, and the remainder's share of the norm of f."""
    h, left = resolved.expansion(scales, order)
    total = left + np.sum(h**2, axis=0)
    # The remainder is a difference of sums, and known no better than they are.
    return h, np.sqrt(np.divide(left, total, out=np.zeros_like(left), where=total > 0) + 4 * EPS)


def _converged(cosine: np.ndarray, shares: np.ndarray, order: int) -> np.ndarray:
    return np.abs(cosine) ** (order + 1) * shares <= TOLERANCE / 10


def _check_work(resolved: Resolved, typical: float, pairs: Pairs) -> None:
    """Refuse at the outset if vectors of typical length would need too many double integrals."""
    nodes = resolved.rule(np.zeros((1, 1)))[0].size + DEGREE * resolved.edges.size
    limit = _MOST_VALUES // (3 * nodes**2)
    if pairs.i.size > limit:
        _, share = _expansion(resolved, np.array([typical]), _ORDERS[-1])
        count = np.count_nonzero(pairs.sine[~_converged(pairs.cosine, share**2, _ORDERS[-1])])
        if count > limit:
            raise TooLargeError(
                f"{count} pairs of rows are so nearly parallel that each needs a double integral, "
                f"and the limit for this activation and these norms is {limit:.0f}. Pass fewer "
                f"rows at a time, or use an activation whose kernel has a closed form."
            )


def _rows(pairs: Pairs, chosen: np.ndarray) -> np.ndarray:
    """The indices that occur in some pairs."""
    return np.union1d(*(np.flatnonzero(np.bincount(k[chosen])) for k in (pairs.i, pairs.j)))


def _mehler(
    resolved: Resolved, lengths: np.ndarray, pairs: Pairs, chosen: np.ndarray, order: int
) -> np.ndarray:
    """The series of some pairs up to an order, with NaN where that is not enough."""
    rows, values = _rows(pairs, chosen), np.full(chosen.size, np.nan)
    h, share = _expansion(resolved, lengths[rows], order)
    for block in slices(chosen.size, _BLOCK):
        i, j, cosine, _ = pairs.only(chosen[block])
        i, j = rows.searchsorted(i), rows.searchsorted(j)
        done = _converged(cosine, share[i] * share[j], order)
        i, j, cosine, total = i[done], j[done], cosine[done], np.zeros(done.sum())
        for row in h[::-1]:
            total *= cosine
            total += row[i] * row[j]
        values[block][done] = total
    return values


def _double_integral(resolved: Resolved, x: float, y: float, cosine: float, sine: float) -> float:
    """E f(x g) f(y (g cos θ + h sin θ)), over h and then over g."""
    f, along, across = resolved.f, y * cosine, y * sine
    # The mean over h smears each edge of f over a width that shrinks with the angle.
    smear = across * np.array([-9, -4.5, 0, 4.5, 9] if sine else [0])
    cuts = np.append(resolved.cuts(np.array(x)), resolved.cuts(np.array(along), smear))
    (g,), (weights,) = resolved.rule(np.unique(cuts)[None])
    inner = f(along * g)
    if across > 0:
        for block in np.array_split(np.arange(g.size), 1 + g.size // 128):
            mean = along * g[block, None]
            h, inner_weights = resolved.rule(resolved.cuts(np.array(across), mean))
            inner[block] = np.vecdot(inner_weights, f(mean + across * h))
    return float(weights @ (f(x * g) * inner))
