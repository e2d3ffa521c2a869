"""The transform and the distribution function to any number of digits.

`Solutions` finds the branch and certifies a few digits. From there Newton's method doubles them,
in balls whose radii say when more working precision is needed.
"""

from collections.abc import Sequence

import numpy as np
from flint import acb, arb, fmpq

from rmtsym._core.errors import ConvergenceError
from rmtsym._numerics.arithmetic import Arithmetic, centre, rational
from rmtsym._numerics.newton.certify import Solutions
from rmtsym._numerics.system import LawSystem

_GUARD = 192  # bits
_DEEPEST = 900  # z comes no nearer to a singular point than 2 to the minus this
_MAX_PANELS = 600


def _polished(
    system: LawSystem, x: fmpq, y: Sequence[fmpq], state: np.ndarray, bits: int, work: int
) -> tuple[np.ndarray, np.ndarray]:
    """G at the points x + iy to a relative error of 2^-bits, and the states that give it."""
    for _ in range(4):
        arithmetic = Arithmetic(work)
        with arithmetic.active():
            z = np.array([acb(x, height) for height in y])
            trial = arithmetic.adopt(state)
            g = 1 / (z - system.value(arithmetic, list(trial)))
            for _ in range(14):
                tangent = system.linearise(arithmetic, z, list(trial), 1)
                moved = trial + np.array(tangent.shifts)
                before, g = g, 1 / (z - system.value(arithmetic, list(moved)))
                trial = centre(moved)
                if all(abs(a - b) * 2**bits <= abs(a) for a, b in zip(g, before, strict=True)):
                    if np.all(tangent.physical(arithmetic)):
                        return g, trial
                    break
        work *= 2
    raise ConvergenceError(
        f"the transform near z = {complex(float(x), float(y[0]))} did not settle to {bits} bits. "
        f"Move the point away from the edge that it is next to, or ask for fewer digits."
    )


def _ahead(a: acb, b: acb, c: acb) -> tuple[acb, acb]:
    """The next term of a sequence with geometric increments, and its limit (Aitken 1926)."""
    ratio = (c - b) / (b - a) if b != a else acb(0)
    return c + (c - b) * ratio, c + (c - b) * ratio / (1 - ratio)


def cauchy(solved: Solutions, y: fmpq, bits: int) -> tuple[fmpq, fmpq]:
    """The two parts of G at the one certified point of ``solved``, whose exact height is y."""
    system, x = solved.system, solved.x[0]
    if not solved.stopped_above[0]:
        (g,), _ = _polished(system, x, [y], solved.state, bits, bits + _GUARD + int(solved.bits[0]))
        return rational(g.real), rational(g.imag)
    # The equations are singular at x itself. Each unknown moves like a power of the height, so
    # along a geometric sequence of heights its increments are geometric too.
    work, scale = bits + 3 * _DEEPEST, rational(system.width)
    heights = [scale / 2**depth for depth in range(320, _DEEPEST, 16)]
    seeds = Solutions(system, np.full(3, x), np.array(heights[:3], dtype=float), np.full(3, x))
    seeds.certify(value=2.0**-360)
    values, states = _polished(system, x, heights[:3], seeds.state, bits + 420, work)
    limit = values[-1]
    with Arithmetic(work).active():
        for height in heights[3:]:
            guess = centre(np.array([_ahead(*row)[0] for row in states]))[:, None]
            g, state = _polished(system, x, [height], guess, bits + 420, work)
            values, states = np.append(values[1:], g), np.hstack([states[:, 1:], state])
            before, limit = limit, _ahead(*values)[1]
            if abs(limit - before) * 2**bits < abs(limit):
                return rational(limit.real), rational(limit.imag)
    raise ConvergenceError(
        f"z = {float(x)} is an edge, where about 250 digits can be had. Ask for fewer."
    )


def mass_below(
    system: LawSystem, x: fmpq, reach: float, powers: tuple[int, int], bits: int
) -> fmpq:
    """½ + (1/π)∫₀^∞ Re G(x + iy) dy, to an absolute error of 2^-bits. It counts half of an atom.

    Below the height ``reach`` y is a positive power of u, and above it a negative one. These
    ``powers`` make the integrand analytic at u = 0, and then Gauss's rule converges geometrically.
    """
    order, work = bits // 5 + 8, bits + _GUARD
    with Arithmetic(work).active():
        rule = [arb.legendre_p_root(order, k, weight=True) for k in range(order)]

        def integrals(panels: Sequence[tuple[int, fmpq, fmpq]]) -> np.ndarray:
            heights, weights = [], []
            for q, low, high in panels:
                for node, weight in rule:
                    u = (node + 1) * (high - low) / 2 + low
                    heights.append(rational(u**q * reach))
                    weights.append(weight * (high - low) / 2 * abs(q) * heights[-1] / u)
            seeds = Solutions(system, np.full(len(heights), x), np.array(heights, dtype=float))
            # Beside an edge the next branch is near, and the seeds must be nearer still.
            seeds.certify(value=2.0**-30, density=2.0**-30)
            g, _ = _polished(system, x, heights, seeds.state, bits + 8, work)
            terms = np.array([value.real * w for value, w in zip(g, weights, strict=True)])
            return terms.reshape(-1, order).sum(axis=1)

        panels, total, count = [(q, fmpq(0), fmpq(1)) for q in powers], arb(0), 0
        wholes = list(integrals(panels))
        while panels and (count := count + len(panels)) < _MAX_PANELS:
            halves = [
                (q, *ends) for q, a, b in panels for ends in ((a, (a + b) / 2), ((a + b) / 2, b))
            ]
            values, panels, later = integrals(halves), [], []
            for k, whole in enumerate(wholes):
                pair = slice(2 * k, 2 * k + 2)
                if abs(values[pair].sum() - whole) * 2**bits < 1:
                    total += values[pair].sum()
                else:
                    panels += halves[pair]
                    later += list(values[pair])
            wholes = later
        if not panels:
            return rational(total / arb.pi() + 0.5)
    raise ConvergenceError(
        f"the mass below x = {float(x)} did not settle to {bits} bits. Ask for fewer digits."
    )
