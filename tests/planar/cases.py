"""Matrices in the plane, and the published formulas for their measures."""

import numpy as np
import sympy as sp
from scipy.optimize import brentq

import rmtsym as rmt
from rmtsym.planar._general import General

n, m, k = sp.symbols("n m k")
R, ONE = sp.Rational, sp.Identity(n)


def gaussian(name, rows=n, columns=n):
    return rmt.GaussianMatrix(name, rows, columns) / sp.sqrt(columns)


def invariant(name, *atoms):
    return rmt.InvariantMatrix(name, rmt.Atoms(*atoms), n)


X, Y, Z = map(gaussian, "XYZ")
U, V, W = (rmt.HaarMatrix(name, n) for name in "UVW")
S, T = (rmt.WignerMatrix(name, n) / sp.sqrt(n) for name in "ST")
SIGNS, WIDE, SHIFT = invariant("D", [-1, 1]), gaussian("A", n, m), rmt.HaarMatrix("K", m)
ZERO = sp.ZeroMatrix(n, n)
LAGGED = WIDE @ SHIFT @ WIDE.T
CHAIN = gaussian("A", n, m) @ gaussian("B", m, k) @ gaussian("C", k, n)
CORNER = rmt.HaarMatrix("H", m)[:n, :n]
t = sp.Symbol("t")

# The expression, its ratios, the squared radius of the disc with the mass t, and the atom at 0.
RINGS = {
    "circular": (X, None, t, 0),
    "three factors": (X @ Y @ Z, None, t**3, 0),
    "square": (X @ X, None, t**2, 0),
    "two Wigner matrices": (S @ T, None, t**2, 0),
    "rectangles": (CHAIN, {n / m: R(1, 2), n / k: 2}, (1 + t) / 2 * (2 * t - 1) * t, R(1, 2)),
    "truncated": (CORNER, {n / m: R(1, 2)}, t / (1 + t), 0),
    "three rotations": (U + V + W, None, 9 * t / (t + 2), 0),
    "short lag": (LAGGED, {n / m: R(1, 2)}, t / 2 * (R(1, 2) + t) ** 2 / (1 + t / 2), 0),
    "long lag": (LAGGED, {n / m: 2}, 2 * t * (4 * t - 1) ** 2 / (1 + 2 * t), R(1, 2)),
    "spherical": (X @ Y.inv(), None, t / (1 - t), 0),
}


def ring_oracle(name, shares):
    """Radii within which these shares of the ring lie, and the densities there."""
    *_, square, atom = RINGS[name]
    masses = [atom + (1 - atom) * R(share) for share in shares]
    radii = [float(sp.sqrt(square.subs(t, mass))) for mass in masses]
    return np.array(radii), np.array([float(1 / square.diff(t).subs(t, s) / sp.pi) for s in masses])


def by_pencil(law):
    """The same law, but solved as if it were not known to be R-diagonal."""
    other = law.subs({})
    other.__dict__["_measure"] = General(other._bulk, other._traces.factors)
    return other


def deformed_density(z, atoms, weights):
    """That of a normal matrix plus X (Khoruzhenko 1996; Biane & Lehner 2001)."""
    gaps, weights = z - np.array(atoms), np.array(weights)
    if weights @ abs(gaps) ** -2 <= 1:
        return 0.0
    v = brentq(lambda v: weights @ (1 / (abs(gaps) ** 2 + v)) - 1, 0, 1, xtol=1e-18, rtol=1e-15)
    squares = weights / (abs(gaps) ** 2 + v) ** 2
    return (v * squares.sum() + abs(squares @ gaps) ** 2 / squares.sum()) / np.pi


def profile(variances):
    """Blocks of the sides n and m, whose entries have these variances over n + m."""
    sides = n, m
    return sp.BlockMatrix(
        [
            [
                sp.sqrt(s / (n + m)) * rmt.GaussianMatrix(f"G{i}{j}", sides[i], sides[j])
                for j, s in enumerate(row)
            ]
            for i, row in enumerate(variances)
        ]
    )


def blocks(*rows):
    return sp.BlockMatrix([*map(list, rows)])


THREE_ATOMS = blocks(
    *(
        [gaussian(f"G{i}{j}") / sp.sqrt(3) + int(i == j) * a * ONE for j in range(3)]
        for i, a in enumerate([1, -1, 3 * sp.I / 2])
    )
)

# Each with its ratios. None is known to be R-diagonal.
GENERAL = {
    "ellipse": (X + X.T / 2, None),
    "two atoms": (R(6, 5) * SIGNS + X, None),
    "three atoms": (THREE_ATOMS, None),
    "profile": (profile([[1, 4], [R(1, 2), R(5, 2)]]), {n / m: R(3, 7)}),
    "quadratic": (X @ Y + X.T + Y**2 / 2, None),
    "inverse": ((X + 2 * ONE).inv() + Y / 4, None),
    "oscillator": (blocks([ZERO, ONE], [X - 2 * ONE, -ONE]), None),
    "atoms in the bulk": (SIGNS + WIDE @ gaussian("B", m, n), {m / n: R(1, 4)}),
    "hole": (U + X / 3 + X.T / 10, None),
    "complex": (S + sp.I * T / 2, None),
}
