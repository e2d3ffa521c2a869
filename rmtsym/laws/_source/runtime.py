"""The parts of an exported module that are the same for every law. They are copied as text."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebval


def _numbers(value: Any, name: str, kind: type = float) -> np.ndarray:
    array = np.asarray(value)
    if array.dtype.kind not in "biufO" + "c" * (kind is complex):
        raise TypeError(f"{name} must hold {kind.__name__} numbers, got {value!r}.")
    array = array.astype(kind)
    if np.isnan(array).any():
        raise ValueError(f"{name} must not be NaN, got {value!r}.")
    return array


def _require(condition: Any, text: str) -> None:
    if not np.all(condition):
        raise ValueError(f"this law needs {text}.")


def _tabulated(cells: Sequence[dict[str, Any]], x: np.ndarray, cumulative: bool) -> np.ndarray:
    """Each cell runs from its start to the next one's, and is a gap unless it has series.

    In it x = anchor + length * u**q, the density is u**k times a Chebyshev series in u, and the
    mass from u = low is (u - low)**power times another.
    """
    result = np.zeros(x.shape)
    index = np.searchsorted([cell["start"] for cell in cells], x, side="right") - 1
    for j in np.unique(index):
        cell, here = cells[j], index == j
        if "density" not in cell:
            result[here] = cell["below"] * cumulative
            continue
        (anchor, remainder), length, q = cell["anchor"], cell["length"], cell["q"]
        low, high = cell["range"]
        offset = np.where(x[here] == anchor, 0, x[here] - anchor - remainder)
        u = np.clip(np.maximum(offset / length, 0) ** (1 / q), low, high)
        t = (2 * u - low - high) / (high - low)
        if cumulative:
            mass = (u - low) ** cell["power"] * chebval(t, cell["mass"])
            result[here] = np.clip(cell["below"] + np.copysign(mass, length * q), 0, 1)
        else:
            _require(~(cell["blind"] & (u > 0)), "x further from the end of its interval")
            density = u ** cell["k"] * chebval(t, cell["density"])
            result[here] = np.where((u == 0) & cell["outer"], 0, density)
    return result


class _Dual:
    """Values with their derivatives in each unknown, which give Newton's method its Jacobian."""

    __array_ufunc__ = None

    def __init__(self, value: Any, slope: Any) -> None:
        self.value, self.slope = value, slope

    def __add__(self, other: Any) -> "_Dual":
        other = other if isinstance(other, _Dual) else _Dual(other, 0)
        return _Dual(self.value + other.value, self.slope + other.slope)

    def __mul__(self, other: Any) -> "_Dual":
        other = other if isinstance(other, _Dual) else _Dual(other, 0)
        return _Dual(self.value * other.value, self.slope * other.value + self.value * other.slope)

    def __pow__(self, k: float) -> "_Dual":
        return _Dual(self.value**k, k * self.value ** (k - 1) * self.slope)

    def __neg__(self) -> "_Dual":
        return self * -1

    def __sub__(self, other: Any) -> "_Dual":
        return self + -other

    def __rsub__(self, other: Any) -> "_Dual":
        return -self + other

    def __truediv__(self, other: Any) -> "_Dual":
        return self * (1 / other)

    def __rtruediv__(self, other: Any) -> "_Dual":
        return self**-1 * other

    __radd__, __rmul__ = __add__, __mul__


def _atoms(z: _Dual, values: Any, weights: Any) -> _Dual:
    """h of a list of atoms."""
    t, w = (
        v[:, None] if isinstance(v, np.ndarray) else np.array([x + 0 * z.value for x in v])
        for v in (values, weights)
    )
    inverse = 1 / (z.value - t)
    h = (w * t * inverse).sum(axis=0) / (w * inverse).sum(axis=0)
    return _Dual(h, -(w * ((h - t) * inverse) ** 2).sum(axis=0) * z.slope)


def _uniform(z: _Dual) -> _Dual:
    """h of the uniform law on [-1, 1]. Far from it, a continued fraction avoids cancellation."""
    v, far = z.value, 0
    for k in range(8, 0, -1):
        far = k * k / (4 * k * k - 1) / (v - far)
    h = np.where(abs(v) > 10, far, v - 2 / np.log((v + 1) / (v - 1)))
    return _Dual(h, (h * (2 * v - h) - 1) / (v * v - 1) * z.slope)


def _average(terms: Sequence[tuple[Any, Any, _Dual, Any]]) -> _Dual:
    """h from the sums G = c/(z - h) and zG - 1 = w h/(z - h), over some terms (c, w, z, h)."""
    return sum(w * h / (z - h) for _, w, z, h in terms) / sum(c / (z - h) for c, _, z, h in terms)  # type: ignore[return-value]


def _newton(equations: Callable[..., Any], unknowns: np.ndarray, z: np.ndarray) -> tuple[Any, ...]:
    """The solution near some unknowns, its h, and whether it is settled with the right signs."""
    identity, sizes = np.eye(len(unknowns)), []
    for _ in range(6):
        duals = [_Dual(u, row[:, None] + 0 * u) for u, row in zip(unknowns, identity, strict=True)]
        h, images, arguments = equations(duals, _Dual(z, 0), False)
        residual = np.array([image.value for image in images]) - unknowns
        slopes = np.array([image.slope + 0 * unknowns for image in images]).transpose(2, 0, 1)
        step = np.linalg.solve(np.nan_to_num(identity - slopes), residual.T[..., None])[..., 0].T
        sizes.append(np.max(abs(step) / (abs(unknowns) + abs(step) + 1e-300), axis=0))
        unknowns = unknowns + step
        if len(sizes) > 1 and not (sizes[-1] > 1e-8).any():
            break
    # Each matrix's h lies across the real axis from its argument.
    sides = np.sign([(argument.value + 0 * z).imag for argument in arguments])
    signs = (unknowns.imag * sides <= 1e-12 * abs(unknowns)).all(axis=0)
    settled = (sizes[-1] <= 1e-8) & (sizes[1] <= sizes[0] / 3 + 1e-8)
    return unknowns, h.value + (h.slope * step).sum(axis=0), settled & signs


def _follow(
    equations: Callable[..., Any], start: Callable[..., Any], z: Any, *parameters: Any
) -> Any:
    """m = 1/(h - z) at points in the upper half plane, and also at least twice as high.

    The equations are solved by iteration at a point high above the spectrum. Newton's method then
    follows that solution to each z, in steps that are short beside their distance from the axis.
    """

    def at(i: Any) -> Callable[..., Any]:
        return lambda *arguments: equations(*arguments, *(p[i] for p in parameters))

    size, guesses = start(*parameters)
    here, unknowns = 1j * size + 0 * z, np.array([guess + 0 * z for guess in guesses])
    for _ in range(5000):
        images = at(...)([_Dual(u, 0) for u in unknowns], _Dual(here, 0), True)[1]
        change = np.array([image.value for image in images]) - unknowns
        unknowns = unknowns + change / 2
        if (abs(change) <= 1e-4 * abs(unknowns)).all():
            break
    unknowns, h, good = _newton(at(...), unknowns, here)
    _require(good, "parameters for which its equations describe a probability law")
    top = np.maximum(size, abs(z))
    bottom = np.maximum(z.imag, 2.0**-53 * np.where(z.real == 0, 2.0**-30 * size, abs(z.real)))
    m = 1 / (h - here)
    above, mark, mark_height = m.copy(), m.copy(), here.imag.copy()
    for goal in (1j * top, z.real + 1j * top, z.real + 1j * bottom):
        stride = np.full(z.shape, 0.75)
        while (i := np.flatnonzero((here != goal) & (stride > 1e-3))).size:
            length = stride[i] * here[i].imag / abs(goal[i] - here[i])
            there = np.where(length < 1, here[i] + length * (goal[i] - here[i]), goal[i])
            solved, h, good = _newton(at(i), unknowns[:, i], there)
            stride[i] = np.where(good, np.minimum(1.5 * stride[i], 0.75), stride[i] / 3)
            here[i[good]], unknowns[:, i[good]] = there[good], solved[:, good]
            m[i[good]] = 1 / (h - there)[good]
            j = here.imag < mark_height / 2
            above[j], mark[j], mark_height[j] = mark[j], m[j], here.imag[j]
    # Round-off may stop a path just short of a singular point, but nowhere else.
    if (lost := abs(here - goal) > 1e-9 * size).any():
        raise ArithmeticError(f"the solution could not be followed to z = {z[lost][0]}.")
    return m, np.where(here == z, m, above), size


def _solved(
    density: bool, equations: Any, start: Any, z: np.ndarray, *parameters: Any
) -> np.ndarray:
    """The transform or the density. On the axis, the last step of the path tells what z is."""
    z, *arrays = np.broadcast_arrays(z, *parameters)
    result = np.zeros(z.size, dtype=complex)
    finite, flat = np.flatnonzero(np.isfinite(z)), z.ravel()
    for i in np.split(finite, range(2048, len(finite), 2048)) if len(finite) else ():
        upper = flat[i].real + 1j * abs(flat[i].imag)
        m, above, size = _follow(equations, start, upper, *(a.flat[i] for a in arrays))
        singular = abs(m - above) > 1e-6 * (abs(m) + 1 / size)
        in_gap = (upper.imag == 0) & ((m.imag < 0.9 * above.imag) | (m.imag < 1e-14 * abs(m)))
        _require(density or not singular.any(), "z off its atoms and hard edges")
        m = np.where(in_gap | singular, m.real, m)
        if density and (j := np.flatnonzero(singular & ~in_gap)).size:
            # m is infinite. If that is inside the support, the density there cannot be had.
            beside = flat[i][j] + np.array([[-1e-6], [1e-6]]) * (size + 0 * m.real)[j]
            around = _solved(True, equations, start, beside, *(a.flat[i[j]] for a in arrays))
            _require(~around.all(axis=0), "x off the atoms and singular points inside its support")
        result[i] = np.where(flat[i].imag < 0, m.conj(), m)
    return (result.imag / np.pi if density else result).reshape(z.shape)


def _quadratic_root(z: np.ndarray, root: Any, a: Any, b: Any, c: Any) -> np.ndarray:
    """The solution (root - b)/(2a) of a m**2 + b m + c = 0, in the form that does not cancel."""
    m = np.where(abs(root + b) >= abs(root - b), -2 * c / (root + b), (root - b) / (2 * a))
    m = np.where(np.isinf(z), 0, m)
    _require(np.isfinite(m), "z off its atoms and hard edges")
    return np.where(z.imag < 0, m.conj(), m)
