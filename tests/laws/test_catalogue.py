"""The named laws, which are compositions, against their published densities."""

from math import comb

import mpmath
import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from scipy.optimize import brentq

import rmtsym as rmt
from rmtsym import Atoms, MarchenkoPastur, Semicircle, Uniform

m, z, w, x = sp.symbols("m z w x")
c, d = sp.symbols("c d", positive=True)


def root(values):
    return np.sqrt(np.maximum(values, 0))


def wachter(ratio1, ratio2):
    a, b = 1 / ratio1, 1 / ratio2
    low, high = (((root(a * (a + b - 1)) + s * root(b)) / (a + b)) ** 2 for s in (-1, 1))
    return lambda t: (a + b) * root((t - low) * (high - t)) / (2 * np.pi * t * (1 - t))


def two_wisharts(t):
    """Penson and Życzkowski (2011)."""
    s = (27 + 3 * np.sqrt(81 - 12 * t)) ** (1 / 3)
    return (
        2 ** (1 / 3)
        * 3**0.5
        / (12 * np.pi)
        * (2 ** (1 / 3) * s**2 - 6 * t ** (1 / 3))
        / (t ** (2 / 3) * s)
    )


CASES = [
    (Uniform(-1, 3), lambda t: 0.25 + 0 * t, {}),
    (rmt.Arcsine(1, 4), lambda t: 1 / (np.pi * root((t - 1) * (4 - t))), {}),
    (rmt.KestenMcKay(3), lambda t: 3 * root(8 - t**2) / (2 * np.pi * (9 - t**2)), {}),
    (rmt.Wachter(0.5, 0.25), wachter(0.5, 0.25), {}),
    (rmt.Wachter(2, 1.25), wachter(2, 1.25), {0: sp.Rational(1, 2), 1: sp.Rational(1, 5)}),
    (rmt.FussCatalan(2), two_wisharts, {}),
    (
        rmt.CompoundFreePoisson(0.25, 2),
        lambda t: root(4 - (t - 2.5) ** 2) / (4 * np.pi * t),
        {0: sp.Rational(3, 4)},
    ),
]


@pytest.mark.parametrize(("law", "density", "atoms"), CASES, ids=[str(case[0]) for case in CASES])
def test_against_the_known_density_and_simulation(law, density, atoms):
    ((low, high),) = np.array(law.support(), dtype=float)
    t = low + (high - low) * np.linspace(0.01, 0.99, 50)
    assert_allclose(law.pdf(t), density(t), rtol=1e-12)
    assert law.atoms() == atoms
    rmt.testing.check_law(law)
    report = rmt.testing.assert_verified(law, n=1000, trials=2, rng=0)
    for scale in (0.95, 1.05):
        assert not rmt.verify(law, against=scale * report.eigenvalues).passed


def test_symbolic_parameters():
    tree = rmt.KestenMcKay(d)
    assert [tree.moment(k) for k in (2, 4)] == [d, 2 * d**2 - d]
    assert sp.simplify(tree.support()[0][1] ** 2 - 4 * (d - 1)) == 0
    assert sp.simplify(rmt.Wachter(c, d).mean() - d / (c + d)) == 0
    density = rmt.Wachter(c, d).lambdify("pdf", (x, c, d))
    assert density(0.3, 0.5, 0.25) == pytest.approx(wachter(0.5, 0.25)(0.3), rel=1e-13, abs=0)
    assert Uniform(0, c).var() == c**2 / 12
    assert Uniform(0, c).pdf(x) == sp.Piecewise((1 / c, (x > 0) & (x < c)), (0, True))
    assert complex(Uniform(0, c).stieltjes(z).subs({c: 2, z: 1})) == pytest.approx(0.5j * np.pi)
    assert sp.series(Uniform(-1, 1).r_transform(w), w, 0, 4).removeO() == w / 3 - w**3 / 45


@pytest.mark.parametrize("order", [1, 2, 5])
def test_fuss_catalan_numbers(order):
    expected = [comb((order + 1) * k, k) // (order * k + 1) for k in range(9)]
    assert [rmt.FussCatalan(order).moment(k) for k in range(9)] == expected


def test_jumps_of_either_sign():
    law = rmt.CompoundFreePoisson(c, [-1, 2])
    assert [law.free_cumulant(k) for k in (1, 2, 3)] == [c / 2, 5 * c / 2, 7 * c / 2]
    report = rmt.testing.assert_verified(law.subs({c: 3}), n=400, rng=0)
    assert not rmt.verify(law.subs({c: 3.3}), against=report.eigenvalues).passed


def test_uniform_plus_semicircle():
    """With G = ½ log((ω + 1)/(ω − 1)) and z = ω + G, the edge is at ω = √2."""
    law, edge = Uniform(-1, 1) + Semicircle(), 2**0.5 + np.arcsinh(1)
    assert_allclose(law.support(), [[-edge, edge]], rtol=1e-15)
    assert law.pdf(0) == pytest.approx(
        brentq(lambda y: y * np.tan(y) - 1, 0, 1.5) / np.pi, rel=1e-12
    )
    assert law.moment(4) == sp.Rational(1, 5) + sp.Rational(4, 3) + 2
    with pytest.raises(rmt.NoClosedFormError, match="no polynomial equation"):
        law.equation(m, z)
    report = rmt.testing.assert_verified(law, n=400, rng=0)
    assert not rmt.verify(law, against=1.05 * report.eigenvalues).passed


@pytest.mark.parametrize(
    ("a", "ratio"), [(1, 0.5), (0, 0.5), pytest.param(0, 1, marks=pytest.mark.slow), (0, 2)]
)
def test_a_uniform_population(a, ratio):
    """At a = 0 the density has logarithms in it, and follows no power law."""
    law = Uniform(a, 2) @ MarchenkoPastur(ratio)

    def position(u):  # Silverstein's equation, integrated
        return -1 / u + ratio * (1 / u - mpmath.log((1 + 2 * u) / (1 + a * u)) / ((2 - a) * u**2))

    with mpmath.workdps(40):
        top = mpmath.findroot(lambda u: mpmath.diff(position, u), (-0.49, -0.1), solver="anderson")
        assert law.support()[-1][1] == pytest.approx(float(position(top)), rel=1e-14, abs=0)
        for t in law.ppf([0.501, 0.7, 0.99] if ratio > 1 else [1e-5, 0.3, 0.99]):
            guess = ratio * law.stieltjes(t) - (1 - ratio) / t
            u = mpmath.findroot(lambda u, t=t: position(u) - t, (guess, guess * (1 + 1e-9)))
            assert law.pdf(t) == pytest.approx(float(u.imag / (mpmath.pi * ratio)), rel=1e-12)
    rmt.testing.check_law(law)
    report = rmt.testing.assert_verified(law, n=500, rng=0)
    assert not rmt.verify(law, against=1.05 * report.eigenvalues).passed


def test_a_sum_of_five_laws_needs_no_discriminant(monkeypatch):
    monkeypatch.setattr("rmtsym.laws._edges.discriminant", None)
    law = Semicircle() + MarchenkoPastur(0.5) + Atoms([-1, 1])
    law = law + Atoms([0, 3], [2 / 3, 1 / 3]) + Atoms([-2, 0, 1], [0.25, 0.25, 0.5])
    rmt.testing.check_law(law)
    report = rmt.testing.assert_verified(law, n=360, rng=0)
    assert not rmt.verify(law, against=1.05 * report.eigenvalues).passed


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Uniform(1, 1), "a must be below b"),
        (lambda: Uniform(0, np.inf), "b must be finite"),
        (lambda: Uniform(0, 1).stieltjes(1), "infinite"),
        (lambda: rmt.Arcsine(2, 1), "a must be below b"),
        (lambda: rmt.KestenMcKay(1), "at least 2, got 1"),
        (lambda: rmt.Wachter(3, 3), "singular"),
        (lambda: rmt.FussCatalan(0), "order must be at least 1"),
        (lambda: rmt.FussCatalan(1.5), "order must be an integer"),
        (lambda: rmt.CompoundFreePoisson(-1, [1]), "rate must be positive"),
        (lambda: rmt.CompoundFreePoisson(1, [1, np.nan]), r"jumps\[1\] must be finite"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        call()
