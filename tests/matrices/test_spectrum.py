"""Spectra of matrix expressions, against the calculus of laws."""

import pickle

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import rmtsym as rmt
from rmtsym import Atoms, MarchenkoPastur

d, n, k, h = sp.symbols("d n k h")
m, z = sp.symbols("m z")
a, b, c, eps = sp.symbols("a b c epsilon", positive=True)
X, Y = rmt.GaussianMatrix("X", d, n), rmt.GaussianMatrix("Y", d, n)
ROOT = rmt.InvariantMatrix("C", [1, 3, 7], d) ** sp.Rational(1, 2)
SIGNAL = rmt.InvariantMatrix("S", [0, 4], d) ** sp.Rational(1, 2)
SQUARE = rmt.GaussianMatrix("G", d, d) / sp.sqrt(d)
LAYERS = (
    rmt.GaussianMatrix("U", d, k) @ rmt.GaussianMatrix("V", k, h) @ rmt.GaussianMatrix("W", h, n)
)
MIXED = (SIGNAL @ Y + X) / sp.sqrt(n)

CASES = {
    "Marchenko–Pastur": (X @ X.T / n, {c: d / n}, MarchenkoPastur(c)),
    "Silverstein": (ROOT @ X @ X.T @ ROOT / n, {c: d / n}, Atoms([1, 3, 7]) @ MarchenkoPastur(c)),
    "fixed signal plus noise": (
        (SIGNAL + SQUARE) @ (SIGNAL + SQUARE).T,
        None,
        rmt.covariance.information_plus_noise([0, 4], 1, 1),
    ),
    "random signal plus noise": (
        MIXED @ MIXED.T,
        {c: d / n},
        rmt.covariance.information_plus_noise(Atoms([0, 4]) @ MarchenkoPastur(c), c, 1),
    ),
    "Hessian": (
        sp.sqrt(eps / 8) * (X @ X.T - Y @ Y.T) / n,
        {2 * c: d / n},
        rmt.models.Hessian(eps, c).h1(),
    ),
    "three layers": (
        LAYERS @ LAYERS.T / (k * h * n),
        {a: d / k, b: d / h, c: d / n},
        MarchenkoPastur(a) @ MarchenkoPastur(b) @ MarchenkoPastur(c),
    ),
    "inverse": (
        (X @ X.T / n + a * sp.Identity(d)).inv(),
        {c: d / n},
        (MarchenkoPastur(c) + a) ** -1,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_equation_and_the_law_are_those_of_the_calculus(name):
    expression, ratios, expected = CASES[name]
    law = rmt.spectrum(expression, ratios)
    assert law.equation(m, z).monic() == expected.equation(m, z).monic()
    assert sp.simplify(law.moment(2) - expected.moment(2)) == 0
    values = {s: {a: 0.5, b: 2, c: 0.25, eps: 2}[s] for s in law.free_symbols}
    law, expected = law.subs(values), expected.subs(values)
    assert law.atoms() == expected.atoms()
    x = expected.ppf([0.6, 0.75, 0.9])
    assert_allclose(law.pdf(x), expected.pdf(x), rtol=1e-12)
    report = rmt.testing.assert_verified(law, n=240, rng=0)
    assert not rmt.verify(law, against=1.1 * report.eigenvalues).passed


@pytest.mark.slow
def test_it_does_what_any_law_does():
    law = pickle.loads(pickle.dumps(rmt.spectrum(X @ X.T / n, {c: d / n})))
    assert law.support() == MarchenkoPastur(c).support()
    assert law.moment(12) == MarchenkoPastur(c).moment(12)
    assert "spectrum" in str(law.derivation())
    module = {}
    exec((law + rmt.Semicircle()).to_source(), module)
    expected = (MarchenkoPastur(0.5) + rmt.Semicircle()).pdf(1)
    assert module["pdf"](1, 0.5) == pytest.approx(expected, rel=1e-10)
    assert (law.subs({c: 0.5}) + rmt.Semicircle()).pdf(1) == pytest.approx(
        expected, rel=1e-13, abs=0
    )
    assert law.subs({c: 0.5}).pdf(1, dps=30) == MarchenkoPastur(0.5).pdf(1, dps=30)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rmt.spectrum(X, {c: d / n}), "must be square"),
        (lambda: rmt.spectrum(X @ Y.T / n, {c: d / n}), "need not be real"),
        (lambda: rmt.spectrum(X @ X.T, {c: d / n}), "diverges"),
        (lambda: rmt.spectrum(X @ X.T / n), "ratios does not say"),
        (lambda: rmt.spectrum((X @ X.T / n).inv(), {2: d / n}), "singular"),
        (lambda: rmt.spectrum((X @ X.T / n).inv(), {c: d / n}).subs({c: 1}), "singular"),
        (lambda: rmt.spectrum((X @ X.T / n) ** sp.Rational(1, 2), {c: d / n}), "whole number"),
        (lambda: rmt.spectrum((X @ X.T / n) ** 30, {c: d / n}), "limit of 32"),
        (lambda: rmt.spectrum(np.eye(2)), "sympy matrix expression"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        call()


WIDE = X @ Y.T / n
squares = st.recursive(
    st.sampled_from([SQUARE, SQUARE.T, WIDE, X @ X.T / n, rmt.InvariantMatrix("C", [-1, 2], d)]),
    lambda parts: (
        st.builds(lambda p, q: p @ q, parts, parts)
        | st.builds(lambda p, q: p - 2 * q.T, parts, parts)
        | st.builds(lambda p: (p @ p.T + sp.Identity(d)).inv(), parts)
    ),
    max_leaves=3,
)


@settings(max_examples=10)
@given(squares, st.sampled_from([0.5, 1, 2]))
def test_random_expressions_agree_with_their_matrices(matrix, ratio):
    t = sp.Symbol("t")
    try:
        system = rmt.derive({t: sp.Trace(matrix @ matrix.T + matrix) / d}, {ratio: d / n})
    except rmt.TooLargeError:
        reject()
    rmt.testing.assert_verified(system, n=200, rng=0)


def test_a_path_between_close_branches_just_inside_an_edge():
    """For two projections of half rank, the eigenvalues are t ± √t, with t of the arcsine law."""
    P, Q = (rmt.InvariantMatrix(name, [0, 1], d) for name in "PQ")
    law, root = rmt.spectrum(P @ Q + Q @ P), (np.sqrt(1 + 4 * 0.8) - 1) / 2
    assert law.sf(0.8) == pytest.approx(np.arccos(root) / np.pi, rel=1e-14)
    assert float(law.cdf(0.8, dps=20)) == pytest.approx(law.cdf(0.8), rel=1e-14)


@pytest.mark.parametrize("top", [1, 2])
def test_an_unknown_that_is_round_off(top):
    """A reflection makes a free copy of a projection, and two such add up to an arcsine law."""
    E, P = rmt.InvariantMatrix("E", [-1, 1], d), rmt.InvariantMatrix("P", [0, top], d)
    x = np.array([1e-12, 1e-9, 0.8])
    expected = 1 / (np.pi * np.sqrt(x * (2 * top - x)))
    assert rmt.spectrum(E @ P @ E + P).pdf(x) == pytest.approx(expected, rel=1e-13)


def test_the_atoms_that_blocks_make_between_them():
    U, P = rmt.HaarMatrix("U", d), rmt.InvariantMatrix("P", [0, 1], d)
    one, half, quarter = sp.Identity(d), sp.Rational(1, 2), sp.Rational(1, 4)

    def atoms(diagonal, corner):
        return rmt.spectrum(sp.BlockMatrix([[diagonal, corner], [corner.T, diagonal]])).atoms()

    assert atoms(one, 2 * U) == {-1: half, 3: half}
    assert atoms(sp.ZeroMatrix(d, d), U @ P) == {-1: quarter, 0: half, 1: quarter}
