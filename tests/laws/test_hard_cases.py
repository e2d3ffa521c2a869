"""Laws on which the simple rules for a branch, a support or an atom go wrong."""

import mpmath
import numpy as np
import pandas as pd
import pytest
import sympy as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq

import rmtsym as rmt
from rmtsym import Atoms, MarchenkoPastur, Mixture, Semicircle


@pytest.mark.parametrize("k", [2, 3, 4, 5])
def test_square_wisharts_have_the_parametric_density(k):
    """Haagerup and Möller (2013) give x and the density as functions of an angle."""
    law = rmt.free_product(*[MarchenkoPastur(1)] * k)
    t = np.linspace(0.05, 0.95, 40) * np.pi / (k + 1)
    x = np.sin((k + 1) * t) ** (k + 1) / (np.sin(t) * np.sin(k * t) ** k)
    density = np.sin(t) ** 2 * np.sin(k * t) ** (k - 1) / (np.pi * np.sin((k + 1) * t) ** k)
    assert_allclose(law.pdf(x), density, rtol=1e-12)
    top = (k + 1) ** (k + 1) / k**k
    assert_allclose(np.array(law.support(), float), [[0, top]], rtol=1e-15)
    assert not law.pdf([*np.linspace(-5, 0, 50), *np.linspace(1.0001 * top, 100, 50)]).any()
    assert law.atoms() == {}


@pytest.mark.parametrize("k", [2, 3, 4, 5])
def test_unequal_wisharts(k):
    law = rmt.free_product(*(MarchenkoPastur(sp.Rational(1, j + 2)) for j in range(k)))
    ((low, high),) = law.support()
    x = np.linspace(-1, 12, 2000)
    assert_array_equal(law.pdf(x) > 0, (low < x) & (x < high))
    rmt.testing.check_law(law)
    report = rmt.testing.assert_verified(law, n=360, rng=0)
    assert not rmt.verify(1.05 * law, against=report.eigenvalues).passed


def edges_of(values, ratio):
    """Silverstein and Choi (1995): x(a) = a + ratio·a·mean(t/(a − t)) is stationary at an edge."""

    def slope(a):
        return 1 - ratio * np.mean((values / (a - values)) ** 2)

    roots = [brentq(slope, 0, values[0] * (1 - 1e-9), xtol=1e-15)]
    for low, high in zip(values[:-1] + 1e-9, values[1:] - 1e-9, strict=True):
        peak = brentq(lambda a: np.sum(values**2 / (a - values) ** 3), low, high)
        if slope(peak) > 0:
            roots += [brentq(slope, low, peak, xtol=1e-15), brentq(slope, peak, high, xtol=1e-15)]
    roots.append(brentq(slope, values[-1] * (1 + 1e-9), 4 * values[-1], xtol=1e-15))
    return [a + ratio * a * np.mean(values / (a - values)) for a in roots]


def density_of(values, ratio, x, guess):
    """Silverstein's equation has one root above the axis, so any start that finds it will do."""
    with mpmath.workdps(30):
        terms = [mpmath.mpf(t) for t in values]

        def residual(u):
            return -1 / u + ratio * mpmath.fsum(t / (1 + t * u) for t in terms) / len(terms) - x

        u = mpmath.findroot(residual, (guess * 1.001, guess * 1.0005))
    assert u.imag > 0
    return float(u.imag / (mpmath.pi * ratio))


@pytest.mark.parametrize("count", [10, 20, 100, 1000])
def test_large_populations(count):
    values = np.arange(1.0, count + 1) if count < 1000 else np.linspace(1, 10, count)
    law = Atoms(values) @ MarchenkoPastur(0.125)
    assert_allclose(np.ravel(law.support()), edges_of(values, 0.125), rtol=1e-13)
    x = law.ppf([0.013, 0.377, 0.941])
    guesses = 0.125 * law.stieltjes(x) - 0.875 / x
    expected = [density_of(values, 0.125, *pair) for pair in zip(x, guesses, strict=True)]
    assert_allclose(law.pdf(x), expected, rtol=1e-12)
    report = rmt.testing.assert_verified(law, n=max(count, 400), trials=2, rng=0)
    assert not rmt.verify(1.05 * law, against=report.eigenvalues).passed


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_scale_changes_nothing_else(scale):
    law, scaled = (Atoms(np.array([1, 3, 7]) * s) @ MarchenkoPastur(0.1) for s in (1, scale))
    x = np.linspace(0, 11, 200)
    assert_allclose(np.array(scaled.support()) / scale, law.support(), rtol=1e-15)
    assert_allclose(scaled.pdf(scale * x) * scale, law.pdf(x), rtol=1e-12)
    assert_allclose(scaled.stieltjes(scale * (x + 1j)) * scale, law.stieltjes(x + 1j), rtol=1e-13)


@pytest.mark.parametrize("method", ["pdf", "cdf", "sf", "stieltjes"])
def test_numbers_in_any_container(method):
    f = getattr(MarchenkoPastur(0.25), method)
    clean = f(np.array([1.0, 2.0]))
    for x in ([1, 2], (1, 2), np.array([1, 2]), np.float32([1, 2]), pd.Series([1, 2]), range(1, 3)):
        assert_array_equal(f(x), clean)
    for x in (1, 1.0, np.int8(1), sp.Integer(1), np.array(1)):
        assert np.ndim(f(x)) == 0
        assert f(x) == clean[0]
    assert f(np.ones((2, 0, 3))).shape == (2, 0, 3)
    assert f(pd.DataFrame([[1, 2], [1, 2]])).shape == (2, 2)


@pytest.mark.slow
def test_a_gap_that_no_grid_would_find():
    """For variance 1 − ε the gap is ±2(ε/3)^(3/2), to first order."""
    law = Atoms([-1, 1]) + Semicircle(1 - sp.Rational(3, 10**12))
    (_, left), (right, _) = law.support()
    assert_allclose([left, right], [-2e-18, 2e-18], rtol=1e-9)


def test_an_atom_is_a_pole_and_a_jump():
    law = MarchenkoPastur(2)
    assert_allclose(law.stieltjes(1e-9j), 0.5 + 5e8j, rtol=1e-15)
    assert_array_equal(law.cdf([-1e-300, 0, 0.1]), [0, 0.5, 0.5])
    assert_array_equal(law.ppf([0, 0.25, 0.5]), 0)
    assert law.expect(lambda x: x == 0) == 0.5
    with pytest.raises(ValueError, match="an atom"):
        law.stieltjes(0)


def test_the_tails_keep_their_relative_accuracy():
    law, d = Semicircle(), 2.0**-40
    tail = 2 / (3 * np.pi) * d**1.5
    assert_allclose([law.cdf(-2 + d), law.sf(2 - d)], tail, rtol=1e-12)
    assert_allclose(law.stieltjes([1e9, -1e300, np.inf]), [-1e-9, 1e-300, 0], rtol=1e-14)


def test_expectations_with_kinks_jumps_and_singularities():
    x = sp.Symbol("x")
    assert_allclose(Semicircle().expect(sp.Abs(x)), 8 / (3 * np.pi), rtol=1e-13)
    assert_allclose(Semicircle().expect(lambda t: t > 0.3), Semicircle().sf(0.3), rtol=1e-13)
    cube = rmt.free_product(*[MarchenkoPastur(1)] * 3)
    assert_allclose(cube.expect(np.log), -3, rtol=1e-13)  # log-determinants add
    with pytest.raises(rmt.ConvergenceError, match="infinite"):
        MarchenkoPastur(1).expect(lambda t: 1 / t)


@pytest.mark.slow
@pytest.mark.parametrize(
    "build",
    [
        lambda: (
            (Semicircle(3) + Semicircle(0.3)) - (Atoms([1, -3], [5 / 6, 1 / 6]) - Semicircle(1.51))
        ),
        lambda: Atoms([0, 1]) @ Atoms([0, 1]),
        lambda: Atoms([0, 1], [0.7, 0.3]) + Atoms([0, 1], [0.3, 0.7]),
        lambda: MarchenkoPastur(sp.sqrt(2)) + Semicircle(1 / sp.pi),
        lambda: MarchenkoPastur(1e6) @ MarchenkoPastur(1e-6),
        lambda: MarchenkoPastur(2) @ MarchenkoPastur(2),
        lambda: Atoms([-1, 2]) @ MarchenkoPastur(2),
        lambda: MarchenkoPastur(2) - MarchenkoPastur(2),
        lambda: rmt.RankOne(3, 1000) + Semicircle(),
    ],
)
def test_awkward_laws_are_consistent(build):
    rmt.testing.check_law(build())


@pytest.mark.parametrize("side", [-1, 1])
def test_an_inverse_at_an_irrational_edge_beside_an_irrational_atom(side):
    edge, x = 3 + side * 2 * sp.sqrt(2), -side * np.array([0.2, 1, 50])
    law = (MarchenkoPastur(2) - edge) ** -1
    assert law.atoms() == {1 / -edge: sp.Rational(1, 2)}
    assert_allclose(law.pdf(x), MarchenkoPastur(2).pdf(float(edge) + 1 / x) / x**2, rtol=1e-12)


@pytest.mark.parametrize("degree", [2.5, 3, 3.51037696])
def test_an_inverse_across_an_atom_that_was_taken_away(degree):
    """The Kesten–McKay law is a larger one less its atom at 0, which lies inside the support."""
    base, x = rmt.KestenMcKay(degree), np.array([-9, -0.6, 0.7, 4])
    assert_allclose((base**-1).cdf(x), (0.5 - base.cdf(1 / x)) % 1, rtol=1e-12)
    assert all(piece.mass > 0 for piece in base._node.support.pieces)


@pytest.mark.parametrize("share", [0.9, 0.8553660196])
@pytest.mark.parametrize("atom", [0.5, 0.88585744])
def test_an_atom_inside_the_support_that_survives_a_compression(atom, share):
    law = Mixture([Semicircle(), Atoms([atom])], [0.75, 0.25]).compress(share)
    mass = (share - 0.75) / share
    assert law.cdf(atom + 1e-12) - law.cdf(atom - 1e-12) == pytest.approx(mass, abs=1e-11)
    assert law.expect(lambda x: x**2) == pytest.approx(float(law.moment(2)), rel=1e-12)


@pytest.mark.slow
def test_a_cusp_at_which_the_transform_is_zero():
    signs = Atoms([-1, 0.5], [1 / 3, 2 / 3])
    law = (MarchenkoPastur(0.5) @ signs).compress(0.75)
    near, far = law.pdf(np.tile([0.125 + 2.0**-45, 0.125 + 2.0**-42], 2))[:2]
    assert far / near == pytest.approx(2, rel=1e-3)  # a cube root
    assert law.expect(lambda x: x**3) == pytest.approx(float(law.moment(3)), rel=1e-12)


@pytest.mark.parametrize("side", [-1, 1])
def test_a_product_with_a_power_of_the_resolvent_at_an_edge(side):
    edge = (1 + side * sp.sqrt(sp.S.Half)) ** 2
    square = ((MarchenkoPastur(0.5) - edge) ** -1) ** 2
    # A corner keeps the tail P(A > x) ~ x^(−3/4), of which it has the share fraction^(−1/4).
    ratio = square.compress(0.75).sf(1e60) / square.sf(1e60)
    assert ratio == pytest.approx(0.75**-0.25, rel=1e-9)


def test_an_atom_that_an_irrational_pole_maps_to_zero():
    pole = sp.Rational(81263668242699041, 292990380070796164)
    pole += 614107322500 * sp.sqrt(836928787) / 73247595017699041  # the upper edge
    inner, a, b = rmt.Wachter(2.45642929, 0.25), *sp.symbols("a b")
    law = inner.mobius(a, 0, 1, b).subs({a: 1.03774969, b: -pole})
    x = inner.ppf(0.8)
    assert law.cdf(1.03774969 * x / (x - float(pole))) == pytest.approx(0.2, rel=1e-11)
