"""Real points that lie between two solved ones, and need no path of their own.

Beside a singular point each unknown goes as a + b·δᵖ, where δ is the distance to that point. The
two neighbours give a, b and p, and Newton's method starts from there. Like `fast_descent`, this
serves only where the sheet tests are decisive.
"""

import numpy as np

from rmtsym._numerics.arithmetic import Arithmetic, approximate, centre, magnitude
from rmtsym._numerics.newton.continuation import Paths, correct
from rmtsym._numerics.system import LawSystem


def land_between(
    system: LawSystem, arithmetic: Arithmetic, paths: Paths, i: np.ndarray, sides: np.ndarray
) -> None:
    """Try the points i, given as the two rows of ``sides`` a neighbour of each that has arrived."""
    known, where = np.unique(sides, return_inverse=True)
    states = arithmetic.adopt(paths.end[:, known])
    z = arithmetic.points(paths.x[known], paths.goal[known])
    slopes = approximate(np.array(system.linearise(arithmetic, z, list(states), 1).slopes))
    a, b = where.reshape(sides.shape)

    origin = paths.x[i] - paths.offset[i]
    here, left, right = ((paths.x[k] - origin).astype(float) for k in (i, *sides))
    part, whole = np.log(here / left), np.log(right / left)
    power = np.log(slopes[:, b] / slopes[:, a]) / whole + 1
    share = np.expm1(power * part) / np.expm1(power * whole)
    share = np.where(np.isfinite(share), share, (here - left) / (right - left))
    rise = states[:, b] - states[:, a]
    guess = centre(states[:, a] + rise * arithmetic.adopt(share))

    scale = np.minimum(here - left, right - here)
    expected = 1j * scale * slopes[:, a] * np.exp((power - 1) * part)
    x, y, pace = paths.x[i], paths.goal[i], 16 * magnitude(rise)
    done = correct(system, arithmetic, x, y, scale, guess, pace, expected).done
    paths.end[:, i[done]], paths.arrived[i[done]] = guess[:, done], True
