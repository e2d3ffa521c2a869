"""Matrices that need their pencil, and the ways in which it could fail without a word."""

from contextlib import suppress
from functools import cache

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import rmtsym as rmt
from tests.planar import cases
from tests.planar.cases import (
    GENERAL,
    ONE,
    SIGNS,
    ZERO,
    R,
    S,
    T,
    U,
    X,
    Y,
    Z,
    blocks,
    by_pencil,
    m,
    n,
)

x, y = sp.symbols("x y", real=True)
a = sp.Symbol("a", positive=True)


@cache
def law_of(name):
    return rmt.complex_spectrum(*GENERAL[name])


def turning(curve):
    """1 for an outer rim, and −1 for that of a hole."""
    return np.sign((curve[:-1].conj() * curve[1:]).imag.sum())


@pytest.mark.parametrize(
    ("name", "wide", "tall"),
    [("ellipse", 2.25 / 1.25**0.5, 0.25 / 1.25**0.5), ("complex", 2 / 1.25**0.5, 0.5 / 1.25**0.5)],
)
def test_the_elliptic_law(name, wide, tall):
    law, angles = law_of(name), np.arange(12.0)
    rim = wide * np.cos(angles) + 1j * tall * np.sin(angles)
    for depth, error in (0.5, 1e-12), (1e-2, 1e-11), (1e-4, 1e-10), (1e-7, 1e-5), (1e-11, 1e-5):
        assert_allclose(law.pdf((1 - depth) * rim), 1 / (np.pi * wide * tall), rtol=error)
        assert not law.pdf((1 + depth) * rim).any()
    (curve,) = law.boundary()
    assert_allclose(np.hypot(curve.real / wide, curve.imag / tall), 1, rtol=1e-12)
    assert (curve[0], turning(curve)) == (curve[-1], 1)
    assert law.spectral_radius() == pytest.approx(wide, rel=1e-12)
    assert law.spectral_abscissa() == pytest.approx(wide, rel=1e-12)


@pytest.mark.parametrize(
    ("name", "atoms", "parts"), [("two atoms", [1.2, -1.2], 2), ("three atoms", [1, -1, 1.5j], 3)]
)
def test_a_normal_matrix_plus_ginibre(name, atoms, parts):
    law, weights = law_of(name), np.full(len(atoms), 1 / len(atoms))
    rim = np.concatenate(law.boundary())
    assert_allclose(abs(rim[:, None] - atoms) ** -2 @ weights, 1, rtol=1e-12)
    assert sum(map(turning, law.boundary())) == parts
    z = np.random.default_rng(0).uniform(-2, 2, (300, 2)) @ [1, 1j]
    assert_allclose(law.pdf(z), [cases.deformed_density(w, atoms, weights) for w in z], rtol=1e-10)


@pytest.mark.parametrize(("gap", "parts"), [(0.5, 1), (0.999, 1), (1.001, 2), (3, 2), (1000, 2)])
def test_two_atoms_split_at_one(gap, parts):
    law = rmt.complex_spectrum(gap * SIGNS + X)
    assert (len(law.boundary()), law.atoms()) == (parts, {})
    expected = (gap**2 + 0.5 + (0.25 + 2 * gap**2) ** 0.5) ** 0.5
    assert law.spectral_abscissa() == pytest.approx(expected, rel=1e-12)


def test_a_variance_profile_has_the_radius_of_its_perron_root():
    law = law_of("profile")
    root = np.linalg.eigvals(np.array([[1, 4], [0.5, 2.5]]) * [0.3, 0.7]).max()
    assert law.spectral_radius() == pytest.approx(root**0.5, rel=1e-12)
    assert law.moduli().cdf(0.7) == pytest.approx(0.283, abs=5e-4)


def test_a_profile_by_columns_is_the_ring_of_a_product():
    law = rmt.complex_spectrum(cases.profile([[R(1, 4), 4]] * 2), {n / m: 4})
    ring = rmt.complex_spectrum(X @ cases.invariant("D", [R(1, 2), 2], [R(4, 5), R(1, 5)]))
    z = np.array([0, 0.3j, -0.9, 1.1])
    assert_allclose(law.pdf(z), ring.pdf(z), rtol=1e-10)


def test_a_second_order_system_is_the_image_of_a_disc():
    """Its eigenvalues solve λ² + λ + 2 = μ, for each eigenvalue μ of X."""
    law, z = law_of("oscillator"), np.array([-0.5 + 1.3j, -0.3 - 1.2j, 0.5])
    expected = abs(2 * z + 1) ** 2 * (abs(z**2 + z + 2) < 1) / (2 * np.pi)
    assert_allclose(law.pdf(z), expected, rtol=1e-11)
    assert [*map(turning, law.boundary())] == [1, 1]


def test_an_inverse_is_the_image_of_a_disc():
    law, z = rmt.complex_spectrum((X + 2 * ONE).inv()), np.array([0.5, 0.7 + 0.2j, 0.2])
    assert_allclose(law.pdf(z), (abs(1 / z - 2) < 1) / abs(z) ** 4 / np.pi, rtol=1e-11)
    assert law.spectral_radius() == pytest.approx(1, rel=1e-12)


def test_an_inverse_whose_support_has_no_end():
    law, z = rmt.complex_spectrum((X + ONE / 2).inv()), np.array([3, 40j, -3, 0.1])
    assert_allclose(law.pdf(z), (abs(1 / z - 0.5) < 1) / abs(z) ** 4 / np.pi, rtol=1e-10)
    assert (law.spectral_radius(), [*map(turning, law.boundary())]) == (np.inf, [-1])


@settings(max_examples=6, derandomize=True, deadline=None)
@given(st.floats(-0.8, 0.8), st.integers(-12, 12), st.floats(-50, 50))
def test_scale_and_shift_change_nothing(mix, decade, shift):
    scale = R(10) ** decade
    law = rmt.complex_spectrum(scale * (X + mix * X.T + shift * ONE))
    wide = (1 + mix) ** 2 / np.hypot(1, mix)
    assert law.spectral_abscissa() / float(scale) == pytest.approx(shift + wide, abs=1e-11)


# ---- Traps


@pytest.mark.parametrize("noise", [0.6, 0.999])
def test_the_hole_of_a_ring(noise):
    law = by_pencil(rmt.complex_spectrum(U + noise * X))
    rims = {turning(curve): abs(curve) ** 2 for curve in law.boundary()}
    assert_allclose(rims[1], 1 + noise**2, rtol=1e-12)
    assert_allclose(rims[-1], 1 - noise**2, rtol=1e-10)
    assert not law.pdf(np.array([0, 0.99j]) * (1 - noise**2) ** 0.5).any()


def test_a_hole_that_is_not_round():
    law = law_of("hole")
    assert sorted(map(turning, law.boundary())) == [-1, 1]
    assert (law.pdf(0.3j), law.pdf(1) > 0) == (0, True)
    with pytest.raises(ValueError, match="same in every direction"):
        law.moduli()


def test_the_outside_solution_is_never_taken_inside():
    """1/z solves the equation of X everywhere, and each start here is a point outside."""
    solver = by_pencil(rmt.complex_spectrum(X))._measure.solver
    known = solver.equation.solve(np.array([1.001, 1.5j]))
    found = solver.equation.solve(np.array([0.999, 0.5j, 1 - 1e-6]), known)
    assert_allclose(found.across, 1, rtol=1e-7)


@pytest.mark.parametrize("decade", [2, 3, 4, 5, 7, 12])
def test_near_a_pole_the_pencil_is_right_or_refuses(decade):
    law, r = by_pencil(rmt.complex_spectrum(X @ Y @ Z)), 10.0**-decade
    try:
        value = law.pdf(r)
    except rmt.ConvergenceError:
        assert decade > 4
    else:
        assert value == pytest.approx(r ** (-4 / 3) / 3 / np.pi, rel=1e-10)


def test_a_grid_may_pass_through_a_pole():
    law = by_pencil(rmt.complex_spectrum(X @ Y))
    assert_allclose(law.pdf([-0.5, 0, 0.5]), [1 / np.pi, np.inf, 1 / np.pi], rtol=1e-10)
    with pytest.raises(rmt.ConvergenceError, match="pole"):
        law.pdf(1e-13)


@pytest.mark.parametrize(
    "expression",
    [
        cases.invariant("C", [1, 2]) @ S,
        blocks([U / 2, ZERO], [ZERO, X]),
        pytest.param((T + ONE) @ S, marks=pytest.mark.slow),
    ],
    ids=["similar to a symmetric matrix", "a circle in a disc", "partly real"],
)
def test_mass_on_a_curve(expression):
    with pytest.raises(rmt.ConvergenceError, match="lies on a curve"):
        rmt.complex_spectrum(expression).pdf(0.3j)


def test_the_blocks_of_a_triangle_add_their_measures():
    law = rmt.complex_spectrum(blocks([X, 50 * Y], [ZERO, X + ONE]))
    assert_allclose(law.pdf([-0.5, 0.5, 1.5, 3]) * np.pi, [0.5, 1, 0.5, 0], rtol=1e-12)
    assert len(law.boundary()) == 1


def test_an_atom_is_the_kernel_of_a_high_power():
    law = rmt.complex_spectrum(blocks([ZERO, X], [ZERO, ZERO]))
    assert (law.atoms(), law.boundary(), law.spectral_radius(), law.pdf(0.1)) == ({0: 1}, [], 0, 0)


def test_atoms_in_the_bulk():
    """A term of rank n/4 leaves n/4 of each eigenspace of n/2."""
    assert law_of("atoms in the bulk").atoms() == {-1: R(1, 4), 1: R(1, 4)}


def test_atoms_off_the_axis():
    law = rmt.complex_spectrum(
        blocks([ZERO, ONE], [cases.WIDE @ cases.gaussian("B", m, n) / 4 - ONE, ZERO]), {m / n: 0.5}
    )
    assert law.atoms() == {sp.I: R(1, 4), -sp.I: R(1, 4)}


# ---- Exact boundaries


def test_the_polynomial_of_the_ellipse():
    found = rmt.complex_spectrum(X + a * X.T).boundary_polynomial(x, y).as_expr()
    expected = (1 + a**2) * (x**2 / (1 + a) ** 4 + y**2 / (1 - a) ** 4) - 1
    assert not sp.factor(found / expected).has(x, y)


def test_the_polynomial_of_two_atoms():
    found = rmt.complex_spectrum(a * SIGNS + X).boundary_polynomial(x, y).as_expr()
    near, far = (x - a) ** 2 + y**2, (x + a) ** 2 + y**2
    assert sp.expand(found - (near * far - (near + far) / 2)) == 0


@pytest.mark.parametrize("name", ["complex", "inverse", "oscillator", "profile"])
def test_a_polynomial_is_zero_on_the_boundary_and_not_beside_it(name):
    law = law_of(name)
    terms, rim = law.boundary_polynomial(x, y).terms(), np.concatenate(law.boundary())

    def miss(z):
        parts = np.array([float(c) * z.real**i * z.imag**j for (i, j), c in terms])
        return abs(parts.sum(axis=0)) / abs(parts).sum(axis=0)

    assert miss(rim).max() < 1e-11 < np.median(miss(1.001 * rim))


# ---- Input


def test_points_as_people_hold_them():
    law, expected = law_of("ellipse"), law_of("ellipse").pdf(np.array([0.0, 1, 3]))
    for z in [0, 1, 3], np.array([0, 1, 3], "float32"), pd.Series([0, 1, 3]):
        assert_allclose(law.pdf(z), expected)
    assert law.pdf(np.zeros((2, 0))).shape == (2, 0)
    assert (law.pdf(np.inf), law.pdf(1e300), law.pdf(sp.I / 10)) == (
        0,
        0,
        pytest.approx(expected[0]),
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rmt.complex_spectrum(X + X.T), "Use spectrum"),
        (lambda: rmt.complex_spectrum(X + a * X.T).subs(a, 1), "Use spectrum"),
        (lambda: rmt.spectrum(X), "use complex_spectrum"),
        (lambda: rmt.complex_spectrum(n * X), "Divide"),
        (lambda: rmt.complex_spectrum(cases.WIDE, {n / m: 2}), "square"),
        (lambda: rmt.complex_spectrum(X + rmt.CovarianceMatrix("C", n)), "InvariantMatrix"),
        (lambda: rmt.complex_spectrum(X + a * X.T).pdf(0.5), "symbols a"),
        (lambda: rmt.complex_spectrum(X + a * X.T).spectral_radius(), "boundary_polynomial"),
        (lambda: rmt.complex_spectrum(cases.LAGGED.inv(), {n / m: 2}).pdf(1), "singular"),
        (lambda: rmt.complex_spectrum(cases.LAGGED.inv() + X, {n / m: 2}).pdf(1), "singular"),
        (lambda: rmt.single_ring(rmt.Semicircle()), "squared singular values"),
        (lambda: law_of("ellipse").pdf(np.nan), "z"),
        (lambda: law_of("ellipse").boundary_polynomial(x, x), "two symbols"),
        (lambda: rmt.PlaneLaw(), "made by complex_spectrum"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        call()


@pytest.mark.parametrize("shift", [1.001, 1.1])
def test_an_inverse_that_is_nearly_singular(shift):
    law = rmt.complex_spectrum((X + shift * ONE).inv())
    assert law.spectral_radius() == pytest.approx(1 / (shift - 1), rel=1e-10)


def test_the_inverse_of_two_islands():
    inner = cases.invariant("C", [1, 3]) + X
    rim = np.concatenate(rmt.complex_spectrum(inner.inv()).boundary())
    assert_allclose(abs(1 / rim[:, None] - [1, 3]) ** -2 @ [0.5, 0.5], 1, rtol=1e-11)


def test_equal_rows_of_blocks():
    law = rmt.complex_spectrum(blocks([X, -2 * Y], [X, -2 * Y]))
    assert (law.atoms(), law.spectral_radius()) == ({0: R(1, 2)}, pytest.approx(5**0.5, rel=1e-12))


@pytest.mark.parametrize("mix", [0.9, -0.9])
def test_the_tips_of_a_thin_ellipse(mix):
    law, scale = rmt.complex_spectrum(mix * X + X.T), np.hypot(1, mix)
    assert law.spectral_radius() == pytest.approx((1 + abs(mix)) ** 2 / scale, rel=1e-12)
    assert law.spectral_abscissa() == pytest.approx((1 + mix) ** 2 / scale, rel=1e-11)


def test_a_tip_that_is_too_sharp_is_right_or_refused():
    """The mesh ends 4e-4 short of it."""
    with suppress(rmt.ConvergenceError):
        radius = rmt.complex_spectrum(0.93 * X + X.T).spectral_radius()
        assert radius == pytest.approx(1.93**2 / np.hypot(1, 0.93), rel=1e-12)
