"""The series and the curve of the Dyson equation of a sum of outer products.

    G = (z − Σ countₐ·tₐ·Sₐ)⁻¹,    1/tₐ = 1 − tr SₐG

Each Sₐ is a matrix, or a diagonal whose entries stand for ``widths`` equal ones.
"""

from math import prod

import numpy as np
import sympy as sp

from rmtsym._algebra.eliminate import WitnessSource, selected_curve
from rmtsym._algebra.systems import projected

_expand = np.frompyfunc(sp.expand, 1, 1)


def dyson_moments(s: np.ndarray, counts: np.ndarray, widths: np.ndarray, order: int) -> list:
    """From order 0, in doubles or in sympy's numbers, as the arrays are.

    In powers of 1/z, g = z·G and t solve g = 1 + h·g/z and t = 1 + d·t/z, where h is the sum in G
    and dₐ = tr Sₐg. Each order follows from those before it.
    """
    tidy = _expand if s.dtype == object else np.asarray
    dense = s.ndim == 3
    times, flat = np.matmul if dense else np.multiply, s.reshape(len(s), -1)
    one = np.eye(len(widths), dtype=int) if dense else np.ones_like(widths)
    g, t, h, d = [one], [np.ones_like(counts)], [], []
    for _ in range(order):
        h.append(tidy((counts * t[-1]) @ flat).reshape(one.shape))
        d.append(tidy(flat @ (g[-1] * widths).ravel()))
        g.append(tidy(sum(map(times, h, reversed(g)))))
        t.append(tidy(sum(map(np.multiply, d, reversed(t)))))
    return [(np.diag(term) if dense else term) @ widths / sp.Integer(sum(widths)) for term in g]


def dyson_curve(
    s: np.ndarray,
    counts: np.ndarray,
    widths: np.ndarray,
    variables: tuple[sp.Symbol, sp.Symbol],
    generic: dict[sp.Symbol, sp.Expr],
    witness: WitnessSource,
) -> sp.Expr:
    """The irreducible equation in (m, z).

    The traces are derivatives of log det G, and tr (z·G − 1) = Σ count·(t − 1).
    """
    m, z = variables
    t = sp.symbols(f"t:{len(s)}", cls=sp.Dummy)
    h = np.tensordot(counts * t, s, 1)
    if s.ndim == 3:
        factors = [((z * sp.eye(len(h)) - sp.Matrix(h)).det(method="berkowitz"), 1)]
    else:
        factors = [(z - own, int(width)) for own, width in zip(h, widths, strict=True)]
    equations = [
        count * (1 / ta - 1) - sum(k * f.diff(ta) / f for f, k in factors)
        for ta, count in zip(t, counts, strict=True)
    ]
    equations.append(int(sum(widths)) * (z * m + 1) + counts @ (np.array(t) - 1))
    return selected_curve(prod(projected(equations, t, variables, generic)), variables, witness)
