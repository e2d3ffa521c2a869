"""Derived formulas against the published ones."""

from math import comb

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose

import rmtsym as rmt
from rmtsym import Atoms, MarchenkoPastur, RankOne, Semicircle

c, s, beta, eps = sp.symbols("c s beta epsilon", positive=True)
x, z, m, w, n = sp.symbols("x z m w n")
QUADRANTS = np.array([3 + 1j, -3 + 1j, -3 - 1j, 3 - 1j, 0.1 + 1e-3j, 1 - 1e-3j, -1, 30], complex)


def same(a, b):
    return sp.simplify(a - b) == 0


def test_marchenko_pastur():
    law = MarchenkoPastur(c)
    low, high = (1 - sp.sqrt(c)) ** 2, (1 + sp.sqrt(c)) ** 2
    assert law.equation(m, z) == sp.Poly(c * z * m**2 + (z + c - 1) * m + 1, m, z)
    ((a, b),) = law.support()
    assert same(a, low)
    assert same(b, high)
    inside, outside = law.pdf(x).args
    assert same(inside.expr, sp.sqrt((x - a) * (b - x)) / (2 * sp.pi * c * x))
    assert outside.expr == 0
    assert law.r_transform(w) == 1 / (1 - c * w)
    assert same(law.s_transform(w), 1 / (1 + c * w))
    for k in range(1, 13):
        narayana = sum(sp.Rational(comb(k, j) * comb(k - 1, j), j + 1) * c**j for j in range(k))
        assert law.moment(k) == narayana


@pytest.mark.parametrize(("ratio", "mass"), [(0.25, 0), (1, 0), (4, 0.75)])
def test_the_regimes_of_the_atom(ratio, mass):
    assert float(MarchenkoPastur(c).atoms()[0].subs(c, ratio)) == mass
    assert float(MarchenkoPastur(ratio).atoms().get(0, 0)) == mass


def test_semicircle():
    law = Semicircle(s)
    assert law.support() == ((-2 * sp.sqrt(s), 2 * sp.sqrt(s)),)
    assert same(law.pdf(x).args[0].expr ** 2, (4 * s - x**2) / (2 * sp.pi * s) ** 2)
    assert [law.moment(2 * k) for k in range(6)] == [sp.catalan(k) * s**k for k in range(6)]
    assert law.r_transform(w) == s * w
    assert law.atoms() == {}


@pytest.mark.parametrize("value", [0.25, 1, 2])
@pytest.mark.parametrize(
    "law",
    [
        MarchenkoPastur(c),
        Semicircle(c),
        1 - 2 * MarchenkoPastur(c, sp.sqrt(2)),
        Atoms([0, c]) + Atoms([0, 1]),
        Atoms([0, 1], [c / 4, 1 - c / 4]) @ Atoms([0, 1], [0.6, 0.4]),
        rmt.from_r_transform(1 / (1 - c * w) + 1, w),
    ],
    ids=str,
)
def test_closed_forms_survive_a_plain_lambdify(law, value):
    numeric = law.subs({c: value})
    points = QUADRANTS[numeric.pdf(QUADRANTS.real) * (QUADRANTS.imag == 0) == 0] + 0.01
    transform = sp.lambdify((z, c), law.stieltjes(z))
    assert_allclose(transform(points, value), numeric.stieltjes(points), rtol=1e-11)
    grid = np.linspace(-14.01, 8.02, 400)
    with np.errstate(invalid="ignore"):  # numpy evaluates every piece of a Piecewise
        density = sp.lambdify((x, c), law.pdf(x))(grid, value)
    assert_allclose(density, numeric.pdf(grid), rtol=1e-11)
    atoms = {t.subs(c, value): mass.subs(c, sp.Rational(value)) for t, mass in law.atoms().items()}
    found = {float(t): float(mass) for t, mass in atoms.items() if mass}
    assert found == {float(t): float(mass) for t, mass in numeric.atoms().items()}


def test_one_principal_root_would_be_the_wrong_branch():
    trap = (1 - 0.5 + 1 + np.sqrt((1 - 0.5 + 1) ** 2 + 2)) / (2 * 0.5 * -1)
    assert_allclose(trap, -3.5616, atol=1e-4)
    assert_allclose(complex(MarchenkoPastur(0.5).stieltjes(z).subs(z, -1)), 0.5616, atol=1e-4)


def test_transforms_follow_the_operations():
    assert (MarchenkoPastur(c) + Semicircle(s)).r_transform(w) == 1 / (1 - c * w) + s * w
    assert same((2 * MarchenkoPastur(c) + 3).r_transform(w), 2 / (1 - 2 * c * w) + 3)
    difference = MarchenkoPastur(c) - MarchenkoPastur(c)
    assert same(difference.r_transform(w), 2 * c * w / (1 - c**2 * w**2))
    product = MarchenkoPastur(c) @ MarchenkoPastur(s)
    assert same(product.s_transform(w), 1 / ((1 + c * w) * (1 + s * w)))
    assert [product.mean(), product.var()] == [1, c + s]
    assert_allclose(MarchenkoPastur(0.5).r_transform([0, 1]), [1, 2])


def test_irrational_parameters():
    law = Semicircle(sp.sqrt(eps)) + MarchenkoPastur(sp.sqrt(2), sp.pi)
    assert law.free_cumulant(2) == sp.sqrt(eps) + sp.sqrt(2) * sp.pi**2
    numeric = law.subs({eps: 3})
    value = numeric.stieltjes(1 + 1j)
    assert abs(complex(law.equation(m, z).as_expr().subs({eps: 3, m: value, z: 1 + 1j}))) < 1e-13


def test_rank_one():
    law = RankOne(beta, n)
    assert same(law.leading_r_transform(w), beta / (n * (1 - beta * w)))
    series = sp.series(law.r_transform(w).subs({beta: 2, n: 5}), w, 0, 4).removeO()
    cumulants = [RankOne(2, 5).free_cumulant(k + 1) for k in range(4)]
    assert [series.coeff(w, k) for k in range(4)] == cumulants
    assert cumulants[1] == sp.Rational(16, 25)  # where the first order alone would give 4/5


def test_a_law_from_a_transform_with_a_root():
    coin = rmt.from_r_transform((sp.sqrt(1 + 4 * w**2) - 1) / (2 * w), w)
    assert coin.atoms() == Atoms([-1, 1]).atoms()
    arcsine = rmt.from_r_transform((sp.sqrt(1 + 4 * w**2) - 1) / w, w)
    assert_allclose(arcsine.pdf([0, 1]), 1 / (np.pi * np.sqrt([4, 3])), rtol=1e-14)


def test_a_law_from_an_equation_composes():
    law = rmt.from_equation(sp.Eq(m, 1 / (-z + 1 / (1 + c * m))), m, z) @ Atoms([1, 3, 7])
    direct, grid = MarchenkoPastur(0.1) @ Atoms([1, 3, 7]), np.linspace(0, 11, 50)
    assert_allclose(law.subs({c: 0.1}).pdf(grid), direct.pdf(grid), rtol=1e-12)


@pytest.mark.parametrize("name", ["m", "z", "g", "w", "r", "lambda", "omega"])
def test_a_users_symbol_is_never_captured(name):
    own, big_m, big_z = sp.Symbol(name), *sp.symbols("M Z")
    law = MarchenkoPastur(own) + own * Semicircle()
    assert law.var() == own + own**2
    assert law.equation(big_m, big_z).free_symbols == {own, big_m, big_z}


@pytest.mark.parametrize("method", ["pdf", "stieltjes", "cdf"])
def test_no_closed_form_points_to_the_equation(method):
    with pytest.raises(rmt.NoClosedFormError, match=r"equation\(\)"):
        getattr(MarchenkoPastur(c) + Semicircle(), method)(x)


def test_display():
    law = (Atoms([1, 3]) @ MarchenkoPastur(c)) - 2 * Semicircle(beta) + 1
    assert repr(law) == "Atoms([1, 3]) @ MarchenkoPastur(c) - 2*Semicircle(beta) + 1"
    assert all(part in law._repr_latex_() for part in (r"\boxtimes", r"\boxplus", r"\beta"))
