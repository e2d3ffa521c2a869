"""Recurrences and Gauss rules, against classical families, exact moments and matrices."""

import json
from pathlib import Path

import flint
import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import roots_legendre

import rmtsym as rmt
from rmtsym._core.errors import InvalidTypeError, InvalidValueError, TooLargeError
from rmtsym._core.precision import precision

DATA = Path(__file__).parents[1] / "data" / "optimisers.json"
K = np.arange(1.0, 1201)
TWO_BULKS = rmt.Atoms([1, 10]) @ rmt.MarchenkoPastur(0.1)


def from_moments(moments, count):
    """Chebyshev's algorithm in ball arithmetic, with bits enough for its instability."""
    with precision(16 * count + 200):
        row = [flint.arb(flint.fmpq(m.p, m.q)) for m in moments]
        before, a, squares = [0] * len(row), [row[1]], [0]
        for _ in range(count):
            terms = zip(row[2:], row[1:], before[2:], strict=False)
            before, row = row, [u - a[-1] * v - squares[-1] * w for u, v, w in terms]
            a.append(row[1] / row[0] - before[1] / before[0])
            squares.append(row[0] / before[0])
        assert float(squares[-1].rad()) < 1e-30
    return np.array(a[:-1], float), np.sqrt(np.array(squares[1:], float))


@pytest.mark.parametrize(
    ("law", "a", "b"),
    [
        (rmt.Semicircle(), 0, 1),
        (rmt.Uniform(-1, 1), 0, K / np.sqrt(4 * K**2 - 1)),
        (rmt.Arcsine(-2, 2), 0, np.where(K == 1, np.sqrt(2), 1)),
        (rmt.KestenMcKay(3), 0, np.sqrt(np.where(K == 1, 3, 2))),
        *[(rmt.MarchenkoPastur(c), 1 + c * (K > 1), np.sqrt(c)) for c in (0.25, 0.999, 1, 4)],
    ],
    ids=lambda value: repr(value) if isinstance(value, rmt.Law) else "",
)
def test_classical_families_keep_their_digits_past_a_thousand_terms(law, a, b):
    found = law.recurrence(len(K))
    np.testing.assert_allclose(found[0], a, rtol=0, atol=1e-12)
    np.testing.assert_allclose(found[1], b, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    "law",
    [TWO_BULKS, rmt.FussCatalan(3), rmt.Uniform(0, 1) ** 4, rmt.Semicircle() ** 2 - 1],
    ids=repr,
)
def test_against_exact_moments(law):
    moments = law._node.moments(61)
    scale = law.support()[-1][1]
    np.testing.assert_allclose(
        law.recurrence(30), from_moments(moments, 30), rtol=0, atol=1e-13 * float(scale)
    )


def test_a_thousand_terms_with_two_bulks_and_atoms_in_and_outside_the_gap():
    parts = [rmt.Uniform(0, 1), rmt.Uniform(3, 5), rmt.Atoms([2, 7])]
    k, *expected = zip(*json.loads(DATA.read_text())["recurrence"], strict=True)
    found = np.array(rmt.Mixture(parts, [1 / 3] * 3).recurrence(1000))
    np.testing.assert_allclose(found[:, k], expected, rtol=0, atol=1e-11)


def test_equally_spaced_atoms_where_the_procedure_of_stieltjes_fails():
    a, b = rmt.Atoms(range(300)).recurrence(300)
    k = K[:300]
    np.testing.assert_allclose(a, 149.5, rtol=1e-12)
    np.testing.assert_allclose(b, k / 2 * np.sqrt((300**2 - k**2) / (4 * k**2 - 1)), rtol=1e-11)


def test_place_and_scale_cost_no_digits():
    np.testing.assert_allclose((rmt.Semicircle() + 10**12).recurrence(50)[1], 1, rtol=1e-13)
    np.testing.assert_allclose((1e-80 * rmt.Semicircle()).recurrence(50)[1], 1e-80, rtol=1e-13)


def test_gauss_legendre():
    nodes, weights = rmt.Uniform(-1, 1).gauss_quadrature(100)
    np.testing.assert_allclose([nodes, 2 * weights], roots_legendre(100), rtol=0, atol=1e-13)


def test_a_rule_finds_an_atom_and_stays_in_the_spectrum():
    nodes, weights = rmt.MarchenkoPastur(4).gauss_quadrature(200)
    assert 0 <= nodes[0] < 1e-13
    assert weights[0] == pytest.approx(0.75, rel=1e-13, abs=0)


def test_a_rule_is_exact_below_twice_its_count_and_no_further():
    nodes, weights = TWO_BULKS.gauss_quadrature(3)
    ratios = [weights @ nodes**j / float(TWO_BULKS.moment(j)) for j in range(7)]
    np.testing.assert_allclose(ratios[:6], 1, rtol=1e-13)
    assert ratios[6] < 0.999


def test_against_simulated_matrices():
    values = np.concatenate([TWO_BULKS.eigenvalues(300, rng=seed) for seed in range(3)])
    measured = np.array(rmt.Atoms(values).recurrence(3))
    twin = rmt.Atoms([1, 10]) @ rmt.MarchenkoPastur(0.12)
    assert np.abs(measured / TWO_BULKS.recurrence(3) - 1).max() < 0.02
    assert np.abs(measured / twin.recurrence(3) - 1).max() > 0.02


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.dictionaries(st.integers(-20, 20), st.integers(1, 1000), min_size=1, max_size=12))
def test_the_whole_matrix_of_a_finite_law_gives_the_law_back(masses):
    total = sum(masses.values())
    law = rmt.Atoms(list(masses), [sp.Rational(m, total) for m in masses.values()])
    a, b = law.recurrence(len(masses))
    values, vectors = np.linalg.eigh(np.diag(a) + np.diag(b[:-1], -1))
    assert b[-1] == 0
    np.testing.assert_allclose([values, vectors[0] ** 2], law.gauss_quadrature(50), atol=1e-12)


@pytest.mark.parametrize(
    ("law", "count", "error", "message"),
    [
        (rmt.Atoms([1, 2]), 3, InvalidValueError, "only 2 points"),
        (rmt.MarchenkoPastur(1) ** -1, 3, InvalidValueError, "bounded spectrum"),
        (rmt.Semicircle(sp.Symbol("v")), 3, InvalidValueError, "symbols v"),
        (rmt.Semicircle(), 0, InvalidValueError, "count must be at least 1"),
        (rmt.Semicircle(), 2.5, InvalidTypeError, "count must be an integer"),
        (rmt.Semicircle(), 10**6, TooLargeError, "limit is 5000"),
    ],
)
def test_refusals(law, count, error, message):
    with pytest.raises(error, match=message):
        law.recurrence(count)
