"""Real powers, the modulus, and any function of one matrix."""

import math

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import rmtsym as rmt
from rmtsym import Atoms, MarchenkoPastur, Semicircle, Uniform, from_distribution
from rmtsym._numerics.pencil.resolvent import Resolvent

x, c, p = sp.symbols("x c p")
LEVELS = np.array([1e-3, 0.13, 0.42, 0.77, 0.999])
CASES = {
    "root": (lambda: from_distribution(stats.chi2(3)) ** 0.5, stats.chi(3)),
    "heavier tail": (lambda: from_distribution(stats.pareto(3)) ** 2.5, stats.pareto(1.2)),
    "negative power": (lambda: Uniform() ** -0.5, stats.pareto(2)),
    "modulus": (lambda: abs(from_distribution(stats.norm(1))), stats.foldnorm(1)),
    "logarithm": (lambda: Uniform().map(sp.Lambda(x, -sp.log(x))), stats.expon()),
    "exponential": (lambda: from_distribution(stats.norm()).map(np.exp), stats.lognorm(1)),
    "bounded image": (
        lambda: from_distribution(stats.cauchy()).map(np.arctan),
        stats.uniform(-np.pi / 2, np.pi),
    ),
    "ten branches": (
        lambda: Uniform(0, 10).map(lambda t: math.cos(math.pi * t)),
        stats.arcsine(-1, 2),
    ),
    "pole": (lambda: Uniform(0, sp.pi).map(sp.tan), stats.cauchy()),
    "cancelling": (lambda: Uniform(0, 2).map(lambda t: t * t - 2 * t + 1), stats.beta(0.5, 1)),
    "jump": (lambda: Uniform(0.25, 2.25).map(lambda t: t % 1), stats.uniform()),
}


@pytest.mark.parametrize("name", CASES)
def test_against_the_classical_law(name):
    build, twin = CASES[name]
    law, points = build(), twin.ppf(LEVELS)
    assert_allclose(law.pdf(points), twin.pdf(points), rtol=1e-9)
    assert_allclose(law.cdf(points), LEVELS, atol=1e-10)
    assert_allclose(law.edges(), [twin.support()], atol=1e-14)


@pytest.mark.parametrize(
    "function",
    [
        abs,
        lambda a: (a + 2) ** 0.3,
        lambda a: a.map(np.cos),
        lambda a: a.map(lambda t: t.clip(-1, 1)),
    ],
)
def test_against_matrices(function):
    law = function(Semicircle())
    rmt.testing.check_law(law)
    report = rmt.testing.assert_verified(law, n=500, rng=0)
    assert not rmt.verify(law, against=1.05 * report.eigenvalues).passed


def test_a_function_is_free_from_other_matrices():
    law = Semicircle().map(np.tanh) + MarchenkoPastur(0.5)
    report = rmt.testing.assert_verified(law, n=400, rng=0)
    assert not rmt.verify(law, against=1.05 * report.eigenvalues).passed


@settings(max_examples=10)
@given(st.lists(st.integers(-3, 3), min_size=4, max_size=6).filter(lambda terms: terms[-1]))
def test_a_polynomial_needs_no_pencil(terms):
    law = (Semicircle() + 0.3).map(sum(k * x**j for j, k in enumerate(terms)))
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(Resolvent, "solve")
        assert law.expect(np.square) == pytest.approx(float(law.moment(2)), rel=1e-10)


def test_a_polynomial_keeps_its_equation_and_its_digits():
    a = Semicircle()
    assert (a @ a + a).edges().tolist() == [[-0.25, 6]]
    assert float((a @ a + a).pdf(1, dps=30)) == pytest.approx((a @ a + a).pdf(1), rel=1e-14, abs=0)
    assert sp.degree((a**3 - a).equation(x, p), x) > 2


def test_constant_stretches_become_atoms():
    law = Semicircle().map(np.sign)
    assert {k: float(v) for k, v in law.atoms().items()} == pytest.approx({-1: 0.5, 1: 0.5})
    assert (law + Semicircle(0.5)).pdf(1) == pytest.approx(
        (Atoms([-1, 1]) + Semicircle(0.5)).pdf(1), rel=1e-10
    )
    capped = MarchenkoPastur(2).map(lambda t: np.minimum(t, 1))
    assert capped.atoms()[0] == sp.S.Half
    assert float(capped.atoms()[1]) == pytest.approx(MarchenkoPastur(2).sf(1), rel=1e-12)


def test_what_is_exact_stays_exact():
    wishart = MarchenkoPastur(c)
    assert (wishart**0.5) ** 2 == wishart == abs(wishart) == (wishart**2) ** 0.5
    assert abs(Semicircle()) ** 2 == Semicircle() ** 2
    assert (wishart**0.5).moment(4) == c + 1
    assert (Atoms([1, 2]) ** 0.5).mean() == (1 + sp.sqrt(2)) / 2
    assert (Atoms([1, 2]) ** p).subs({p: -1}).mean() == sp.Rational(3, 4)
    assert abs(Atoms([-1, 1])) == Atoms([1])
    assert Atoms([1, 4]).map(np.sqrt).atoms() == Atoms([1, 2]).atoms()
    root = Atoms([1, 4]) ** 0.5
    assert (root @ wishart @ root).moment(3) == (Atoms([1, 4]) @ wishart).moment(3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Semicircle() ** 0.5, r"has negative eigenvalues.*abs\(law\)"),
        (lambda: MarchenkoPastur(2) ** -0.5, "has an atom at 0"),
        (lambda: MarchenkoPastur(2).map(np.log), "has an atom at 0"),
        (lambda: Semicircle().map(np.log), "f must be finite on the spectrum"),
        (lambda: Semicircle().map(lambda t: t + 1j), "f must be finite on the spectrum"),
        (lambda: Semicircle().map("tanh"), "f must be a function"),
        (lambda: Semicircle().map(c * x), "name its variable"),
        (lambda: from_distribution(stats.cauchy()).map(np.sin), "not resolved by"),
        (lambda: from_distribution(stats.cauchy()).map(np.tanh), "does not resolve"),
        (lambda: (MarchenkoPastur(c) ** 0.5).mean(), "has no formula"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        call()


@pytest.mark.slow
def test_a_polynomial_is_an_operand_in_any_precision():
    cubic = Semicircle().map(x**3 + x)
    law = rmt.Mixture([cubic, Atoms([1])])
    assert law.cdf(-0.2) == pytest.approx(cubic.cdf(-0.2) / 2, abs=1e-11)
    assert float(law.pdf(-0.2, dps=25)) == pytest.approx(cubic.pdf(-0.2) / 2, rel=1e-10)


def test_round_off_at_an_atom_is_not_magnified():
    wide = MarchenkoPastur(2) @ Atoms([1, 2])
    assert (wide**0.25).eigenvalues(200, rng=0)[:100].max() == 0
    assert wide.map(np.sign).eigenvalues(200, rng=0).mean() == 0.5
    assert all(rmt.verify(Semicircle().map(np.floor), n=200, rng=rng) for rng in range(6))


def test_formulas_in_one_matrix_combine():
    a = Semicircle()
    assert (abs(a) + a).cdf(1) == pytest.approx(a.cdf(0.5), rel=1e-11)
    assert (abs(a) @ a).cdf(-1) == pytest.approx(a.cdf(-1), rel=1e-11)
    with pytest.raises(ValueError, match="has negative eigenvalues"):
        (((a + c) ** 0.5) ** 2).subs({c: 0})
