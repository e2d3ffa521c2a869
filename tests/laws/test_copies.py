"""Sums and products of many copies of one law."""

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import rmtsym as rmt
from rmtsym import Atoms, MarchenkoPastur, Uniform, free_product, free_sum

L, c, w, m, z = sp.symbols("L c w m z")


@pytest.mark.parametrize("copies", [2, 8, 9, 100])
def test_square_factors_against_the_parametric_density(copies):
    """Haagerup and Möller (2013) give x and the density as functions of an angle."""
    angle = np.pi / (copies + 1) * np.array([0.01, 0.2, 0.45])
    outer, inner = np.sin((copies + 1) * angle), np.sin(copies * angle)
    x = outer / np.sin(angle) * (outer / inner) ** copies
    density = np.sin(angle) ** 2 / (np.pi * outer) * (inner / outer) ** (copies - 1)
    law = free_product(MarchenkoPastur(1), copies=copies)
    assert_allclose(law.pdf(x), density, rtol=1e-9)
    assert_allclose(law.edges(), [[0, (copies + 1) * (1 + 1 / copies) ** copies]], rtol=1e-11)


def test_a_symbolic_count_has_exact_moments_and_transforms():
    deep = free_product(MarchenkoPastur(1), copies=L)
    for k in range(1, 6):
        assert sp.expand(deep.moment(k) - sp.expand_func(sp.binomial(k * L + k, k - 1)) / k) == 0
    scaled = free_product(MarchenkoPastur(c, 2), copies=L)
    assert sp.simplify(scaled.var() - L * c * 4**L) == 0
    assert scaled.s_transform(w).subs({L: 3, c: 1, w: 1}) == sp.Rational(1, 64)
    total = free_sum(MarchenkoPastur(c), copies=L)
    assert total.r_transform(w) == L / (1 - c * w)
    assert total.subs({c: 4, L: 2}).atoms() == {0: sp.S.Half}


@settings(max_examples=8)
@given(st.lists(st.integers(0, 6), min_size=2, max_size=4), st.integers(2, 3), st.booleans())
def test_copies_are_the_same_as_a_list(values, copies, adds):
    combine = free_sum if adds else free_product
    short, long = combine(Atoms(values), copies=copies), combine(*[Atoms(values)] * copies)
    points = long.ppf([0.2, 0.6, 0.95]) + 0.013
    assert (short.atoms(), short.moment(4)) == (long.atoms(), long.moment(4))
    assert_allclose(short.cdf(points), long.cdf(points), atol=1e-13)


def test_the_equation_is_that_of_the_list():
    law = MarchenkoPastur(c)
    assert free_product(law, copies=3).equation(m, z) == free_product(law, law, law).equation(m, z)


@pytest.mark.parametrize(
    ("combine", "law"), [(free_sum, Uniform(-1, 1)), (free_product, Atoms([0.8, 1.2]))]
)
def test_against_matrices(combine, law):
    report = rmt.testing.assert_verified(combine(law, copies=20), n=200, rng=0)
    assert not rmt.verify(combine(law, copies=26), against=report.eigenvalues).passed


def test_an_atom_survives_a_hundred_layers():
    law = free_product(Atoms([1, 2], [0.995, 0.005]), copies=100)
    assert law.atoms() == {1: sp.S.Half}
    assert law.expect(np.square) == pytest.approx(float(law.moment(2)), rel=1e-10)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: free_sum(Uniform(), copies=0), "whole number of at least 1, got 0"),
        (lambda: free_sum(Uniform(), copies=L).subs({L: 2.5}), "whole number"),
        (lambda: free_sum(Uniform(), copies=10**7), "the limit is"),
        (lambda: free_product(rmt.Semicircle(), copies=2), "no negative eigenvalues"),
        (lambda: free_product(Atoms([1, 9]), copies=1000).pdf(1), "Divide the law by its mean"),
        (lambda: free_product(Atoms([0, 2]), copies=L).equation(m, z), "in an exponent"),
        (lambda: free_sum(Uniform(), copies=10**6).matrix(1000), "Use a smaller n"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        call()


def test_a_count_need_not_be_declared_whole():
    assert (
        "R-transforms of free copies add"
        in free_sum(MarchenkoPastur(c), copies=L).derivation().text()
    )


@pytest.mark.parametrize("combine", [free_sum, free_product])
def test_the_atoms_of_a_symbolic_count_are_right_in_every_regime(combine):
    law = combine(Atoms([1, 3], [1 - c, c]), copies=L)
    atoms = law.atoms()
    for copies in 1, 2, 7:
        for share in sp.Rational(1, 20), sp.Rational(2, 5), sp.Rational(19, 20):
            at = {L: copies, c: share}
            masses = {x.subs(at): mass.subs(at) for x, mass in atoms.items()}
            assert {x: mass for x, mass in masses.items() if mass} == law.subs(at).atoms()
