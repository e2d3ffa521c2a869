"""Where there are two routes to a value, they agree."""

from fractions import Fraction
from math import comb

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import rmtsym as rmt

W, S, Atoms = rmt.MarchenkoPastur, rmt.Semicircle, rmt.Atoms


def in_small_requests(law, x):
    """These are read from the table."""
    return np.concatenate([law.pdf(part) for part in np.array_split(x, 10)])


@pytest.mark.parametrize(
    "law",
    [
        Atoms([1, 3, 7]) @ W(0.1),
        Atoms([0, 1], [0.8, 0.2]) + Atoms([0, 2]),
        Atoms([-1, 1]) + S(),
        W(1) @ W(1),
        S() @ W(2),
        Atoms([0, 1, 3], [0.6, 0.2, 0.2]) @ Atoms([1, 2, 3]),
    ],
    ids=str,
)
def test_many_densities_are_those_of_the_table(law):
    special = [*np.ravel(law.support()), *law.atoms(), 0, 3, np.inf, -np.inf]
    x = np.r_[np.linspace(-3.1, 11, 1500), np.array(special, dtype=float)]
    np.testing.assert_allclose(law.pdf(x), in_small_requests(law, x), rtol=1e-12, atol=0)


@pytest.mark.parametrize("law", [W(0.3), W(1 - 1e-9), W(5, 1e-7), W(1e-6), S(2)], ids=str)
def test_the_closed_densities_keep_their_digits_at_the_edges(law):
    low, high = map(float, *law.support())
    shares = np.geomspace(1e-12, 0.5, 12)
    x = np.r_[low + (high - low) * shares, high - (high - low) * shares, low - 1, high + 1]
    exact = [float(law.pdf(Fraction(point), dps=30)) for point in x]
    np.testing.assert_allclose(law.pdf(x), exact, rtol=1e-14, atol=0)


def test_the_transform_beside_an_atom_that_is_no_double():
    x = float(np.nextafter(0.1, 1))
    exact = (1 / (Fraction(1, 10) - Fraction(x)) + 1 / (3 - Fraction(x))) / 2
    assert Atoms([0.1, 3]).stieltjes(x).real == pytest.approx(float(exact), rel=1e-14, abs=0)


def test_a_long_run_of_moments_is_narayanas():
    c = sp.Symbol("c")
    law = W(c)
    for k in range(1, 31):
        assert law.moment(k) == sum(c**j * comb(k, j) * comb(k, j + 1) for j in range(k)) / k
        assert law.free_cumulant(k) == c ** (k - 1)


def test_moment_100_of_a_product_is_a_fuss_catalan_number():
    law = W(1) @ W(1)
    assert law.moment(100) == comb(300, 100) // 201
    assert law.free_cumulant(100) == comb(200, 100) // 101


def test_a_run_of_moments_stops_where_the_tail_says():
    """The density of this inverse falls like x to the power −3/2."""
    law = W(1) ** -1
    assert [law.moment(k) for k in range(3)] == [1, sp.oo, sp.oo]


populations = st.lists(st.integers(0, 5), min_size=2, max_size=3, unique=True).map(Atoms)


@settings(max_examples=20)
@given(populations, populations, st.integers(-5, 0))
def test_the_moments_of_a_product_do_not_depend_on_the_side_of_the_cumulants(a, b, shift):
    assert ((a + shift) @ b).moment(7) == (b @ (a + shift)).moment(7)
