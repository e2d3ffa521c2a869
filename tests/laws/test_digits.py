import mpmath
import pytest
import sympy as sp
from mpmath import mpf

import rmtsym as rmt
from rmtsym import Atoms, MarchenkoPastur, Semicircle, Uniform

THIRD = sp.Rational(1, 3)


def assert_digits(found, oracle, dps):
    with mpmath.workdps(dps + 80):
        expected = oracle()
        assert abs(found - expected) <= abs(expected) * mpf(10) ** -dps


def semicircle_cdf(x):
    return 0.5 + x * mpmath.sqrt(4 - x * x) / (4 * mpmath.pi) + mpmath.asin(x / 2) / mpmath.pi


@pytest.mark.parametrize("dps", [50, 200])
def test_closed_forms(dps):
    density = MarchenkoPastur(sp.sqrt(2)).pdf(THIRD, dps=dps)
    assert isinstance(density, mpf)

    def oracle():
        c, x = mpmath.sqrt(2), mpf(1) / 3
        return mpmath.sqrt(4 * c - (x - 1 - c) ** 2) / (2 * mpmath.pi * c * x)

    assert_digits(density, oracle, dps)
    assert_digits(Semicircle().cdf(THIRD, dps=dps), lambda: semicircle_cdf(mpf(1) / 3), dps)
    transform = Uniform(0, 1).stieltjes(sp.pi - sp.I / 7, dps=dps)
    assert_digits(transform, lambda: mpmath.log(1 - 1 / (mpmath.pi - 1j / mpf(7))), dps)
    with pytest.raises(AssertionError):
        assert_digits(density, oracle, dps + 5)


@pytest.mark.parametrize("dps", [50, 200])
def test_a_law_with_two_roots_above_the_axis(dps):
    """Three square Wisharts, at the angle π/6 of the parametric density."""
    law, x = rmt.FussCatalan(3), sp.Rational(9, 8)
    assert_digits(law.pdf(x, dps=dps), lambda: 2 / (3 * mpmath.sqrt(3) * mpmath.pi), dps)


def test_beside_an_edge_and_on_it():
    x = -2 + sp.Rational(1, 10**12)
    assert_digits(Semicircle().cdf(x, dps=50), lambda: semicircle_cdf(mpf(x.p) / x.q), 50)
    assert_digits(Semicircle().stieltjes(2, dps=50), lambda: -1, 50)
    assert_digits((Atoms([-1, 1]) + Semicircle()).cdf(0, dps=50), lambda: 0.5, 50)
    assert list(Semicircle().pdf([-2, 3], dps=50)) == [0, 0]


def test_atoms_gaps_and_tails():
    assert list(MarchenkoPastur(2).cdf([-1, 0, 0.1, 9], dps=30)) == [0, 0.5, 0.5, 1]
    assert_digits(Atoms([1, 2, 3]).cdf(1, dps=50), lambda: mpf(1) / 3, 50)
    tail = (MarchenkoPastur(1) ** -1).cdf(1, dps=50)
    assert_digits(tail, lambda: 2 * (1 - semicircle_cdf(mpf(1))), 50)


def test_a_long_argument_keeps_its_digits_and_the_global_precision_stays():
    with mpmath.workdps(60):
        x = mpmath.sqrt(2)
    found = Semicircle().pdf(x, dps=55)
    assert mpmath.mp.dps == 15
    assert_digits(found, lambda: 1 / (mpmath.sqrt(2) * mpmath.pi), 55)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda law: law.pdf(1, dps=0), "dps must be at least 1"),
        (lambda law: law.pdf(1, dps=10**6), "limit is 300"),
        (lambda law: law.pdf("1", dps=30), "x must hold numbers"),
        (lambda law: law.cdf(1j, dps=30), "x must be real"),
        (lambda law: law.stieltjes(0, dps=30), "an atom"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        call(MarchenkoPastur(2))
