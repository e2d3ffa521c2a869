"""Polynomials in laws that share a matrix."""

from functools import cache
from itertools import product

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import rmtsym as rmt
from rmtsym import Atoms, MarchenkoPastur, Semicircle, Uniform

m, z = sp.symbols("m z")
c = sp.Symbol("c", positive=True)
A, B = Semicircle(), Semicircle()


def anticommutator(a, b):
    return a @ b + b @ a


def sandwich(a, b):
    return a @ b @ a - b


def test_the_plain_calculus_is_used_where_it_suffices():
    assert A + A == 2 * A
    assert A @ A == A**2
    assert 2 * A + B == A + B + A
    assert (A - A).atoms() == {0: 1}
    wishart, uniform = MarchenkoPastur(0.5), Uniform(-1, 1)
    assert (uniform @ wishart @ uniform).cdf(0.3) == (uniform**2 @ wishart).cdf(0.3)


def test_the_anticommutator_of_two_semicircles():
    law = anticommutator(A, B)
    assert law.equation(m, z) == sp.Poly(z * m**3 - m**2 - z * m - 1, m, z)
    edge = ((11 + 5 * 5**0.5) / 2) ** 0.5  # Nica and Speicher (1998)
    assert_allclose(law.support(), [[-edge, edge]], rtol=1e-15)


@cache
def pairings(letters):
    """How many non-crossing pairings join equal letters only."""
    if not letters:
        return 1
    matches = (k for k in range(1, len(letters)) if letters[k] == letters[0])
    return sum(pairings(letters[1:k]) * pairings(letters[k + 1 :]) for k in matches)


def test_moments_count_non_crossing_pairings():
    for order in (2, 4, 6, 10):
        choices = product(["ABA", "B"], repeat=order)
        expected = sum((-1) ** words.count("B") * pairings("".join(words)) for words in choices)
        assert sandwich(A, B).moment(order) == expected
    assert anticommutator(MarchenkoPastur(c), B).var() == 4 + 2 * c


@pytest.mark.parametrize(
    "law",
    [
        anticommutator(A, B),
        sandwich(A, B),
        sandwich(MarchenkoPastur(0.5), B),
        pytest.param(
            anticommutator(Atoms([0, 1]), Atoms([1, 2], [0.3, 0.7])), marks=pytest.mark.slow
        ),
        anticommutator(Uniform(), B),
        sandwich(Atoms([1, 2, 6]), Uniform()),
        A @ A + A,
        A @ (B**2 + 1) ** -1 @ A + B,
    ],
    ids=str,
)
def test_each_is_a_law_and_that_of_its_matrices(law):
    report = rmt.testing.assert_verified(law, n=300, rng=0)
    assert not rmt.verify(law, against=1.1 * report.eigenvalues).passed
    assert law.expect(lambda x: x**4) == pytest.approx(float(law.moment(4)), rel=1e-8)


def test_the_cumulants_of_an_anticommutator_with_a_semicircle():
    """Read the even cumulants of U as all those of a law. Twice its moments are the even ones of
    US + SU (Nica and Speicher 1998).
    """
    law = anticommutator(Uniform(-1, 1), B)
    a1, a2, a3 = 1 / 3, -1 / 45, 2 / 945  # from the R-transform coth(w) − 1/w
    k2, k4, k6 = 2 * a1, 2 * (a2 + a1**2), 2 * (a3 + 3 * a1 * a2 + a1**3)
    sixth = law.expect(lambda x: x**6)
    assert sixth == pytest.approx(k6 + 6 * k4 * k2 + 5 * k2**3, rel=1e-8)
    assert sixth != pytest.approx(k6 - 2 * a3 + 6 * k4 * k2 + 5 * k2**3, rel=1e-4)


def test_a_reflection_makes_a_free_copy():
    uniform, x = Uniform(), np.array([-0.7, -0.1, 0.3, 0.5])
    law = sandwich(Atoms([-1, 1]), uniform)
    assert_allclose(law.cdf(x), (uniform - uniform.copy()).cdf(x), rtol=0, atol=1e-8)


def test_terms_that_nearly_cancel_keep_their_digits():
    """For A = 1 + εU, ABA − B is ε(UB + BU) + O(ε²)."""
    epsilon, x = sp.Rational(1, 10**10), np.array([-2, -0.4, 0.7, 1.5])
    law = sandwich(Uniform(1, 1 + epsilon), B)
    found = law.cdf(float(epsilon) * x)
    assert_allclose(found, anticommutator(Uniform(), B).cdf(x), rtol=0, atol=1e-8)
    assert abs(found - anticommutator(Uniform(0, 1.001), B).cdf(x)).max() > 1e-5
    assert rmt.verify(law, 200, rng=0).passed


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (lambda p, w: p @ w, rmt.free_product),
        (lambda p, w: w @ p, rmt.free_product),
        (lambda p, w: (p @ w) ** 2 + Semicircle(), lambda p, w: rmt.free_product(p, w) ** 2 + A),
    ],
)
def test_a_polynomial_is_free_from_a_matrix_that_it_lacks(found, expected):
    operands = anticommutator(A, B), MarchenkoPastur(0.5)
    assert found(*operands).moment(4) == expected(*operands).moment(4)


def test_a_sample_covariance_meets_its_own_population():
    """C^½·W·C^½ + f(C), for which the laws write C @ W + f(C)."""
    population = Atoms([1, 4])
    sample = rmt.covariance.sample_covariance(population, c)
    assert (sample - population).var() == c * population.mean() ** 2
    for law, f in (sample - population, np.negative), (sample + population**2, np.square):

        def sampler(n, rng, f=f):
            t = np.resize([1, 4], n)
            return np.outer(t, t) ** 0.5 * rmt.ensembles.wishart(n, 0.5, rng) + np.diag(f(t))

        assert rmt.verify(law.subs({c: 0.5}), 300, rng=0, against=sampler).passed
    wrong = (sample - population.copy()).subs({c: 0.5})
    assert not rmt.verify(wrong, 300, rng=0, against=(sample - population).subs({c: 0.5})).passed


@pytest.mark.parametrize(
    "function",
    [
        lambda law: 1 - 2 * (MarchenkoPastur(0.5) @ law),
        pytest.param(lambda law: law**2, marks=pytest.mark.slow),
        pytest.param(lambda law: rmt.free_sum(law, A), marks=pytest.mark.slow),
    ],
)
def test_a_law_in_doubles_may_be_a_part_of_another(function):
    law = function(anticommutator(Uniform(), B))
    assert law.expect(np.square) == pytest.approx(float(law.moment(2)), rel=1e-8)
    report = rmt.testing.assert_verified(law, n=300, rng=0)
    assert not rmt.verify(law, against=1.1 * report.eigenvalues).passed


@pytest.mark.slow
def test_the_inverse_of_a_law_in_doubles():
    law = anticommutator(Uniform(), B)
    inverse = (law + 4) ** -1
    assert float(inverse.mean()) == pytest.approx(law.stieltjes(-4).real, rel=1e-8)
    assert inverse.cdf(1 / 5) == pytest.approx(law.sf(1), abs=1e-8)


WORDS = st.recursive(
    st.sampled_from([A, MarchenkoPastur(0.5), Uniform(-1, 2), Atoms([1, 3])]),
    lambda parts: st.builds(anticommutator, parts, parts) | st.builds(sandwich, parts, parts),
    max_leaves=3,
)


@settings(max_examples=10)
@given(WORDS)
def test_random_polynomials_have_the_moments_of_their_matrices(law):
    spectra = np.array([law.eigenvalues(150, rng) for rng in range(4)])
    size = float(law.moment(2)) ** 0.5
    assert abs(spectra.mean() - float(law.mean())) < 0.05 * size
    assert np.mean(spectra**2) ** 0.5 == pytest.approx(size, rel=0.05)


def test_a_point_that_is_not_resolved_spares_the_density_elsewhere():
    """For B = 1 + εU, the cluster where A = 3 is 8 times a corner of B, up to ε²."""
    narrow, x = Uniform(1, 1.0001), 8 + 8e-4 * np.array([0.3, 0.5, 0.8])
    law = sandwich(Atoms([1, 3]), narrow)
    with pytest.raises(rmt.ConvergenceError, match="crowd around x = 0"):
        law.cdf(8)
    assert_allclose(law.pdf(x), (8 * narrow.compress(0.5)).pdf(x) / 2, rtol=1e-3)
    assert_allclose(law.pdf([4, np.inf]), 0)
    assert not np.allclose(law.pdf(x), (8 * narrow.compress(0.51)).pdf(x) / 2, rtol=1e-3)
    with pytest.raises(rmt.ConvergenceError, match="could not be solved"):
        law.pdf(0)


def test_a_projection_leaves_an_atom():
    """PBP − B vanishes on the v in the range of P that B keeps there: a share 0.7 − 0.3."""
    law = sandwich(Atoms([0, 1], [0.3, 0.7]), Uniform())
    assert law.atoms() == pytest.approx({0: 0.4}, abs=1e-12)
    assert np.sum(np.abs(np.linalg.eigvalsh(law.matrix(200, rng=0))) < 1e-10) == 80


@pytest.mark.parametrize(
    "population",
    [Atoms(range(50)), pytest.param(Atoms([1, 3]), marks=pytest.mark.slow)],
    ids=["50 atoms", "2 atoms"],
)
def test_a_pole_with_two_powers_keeps_its_mass(population):
    law = sandwich(population, MarchenkoPastur(2))
    found = [law.expect(lambda x, k=k: x**k) for k in range(3)]
    assert_allclose(found, [float(law.moment(k)) for k in range(3)], rtol=1e-8)


@pytest.mark.slow
def test_doubles_agree_with_the_curve(monkeypatch):
    x = np.array([-4, -1.1, 0.3, 2, 30])
    exact = anticommutator(Atoms([-1, 2]), MarchenkoPastur(0.5))
    expected = exact.pdf(x), exact.cdf(x), exact.stieltjes(x + 0.1j), np.array(exact.support())
    monkeypatch.setattr("rmtsym._nodes.expressions.curve._MAX_SIZE", 0)
    law = exact.copy()
    found = law.pdf(x), law.cdf(x), law.stieltjes(x + 0.1j), np.array(law.support())
    for value, oracle in zip(found, expected, strict=True):
        assert_allclose(value, oracle, rtol=0, atol=1e-8)
    rmt.testing.check_law(law)
    assert_allclose((1 - 2 * law).sf(1 - 2 * x), expected[1], rtol=0, atol=1e-8)
    assert (1 - 2 * law).stieltjes(-3) == pytest.approx((1 - 2 * exact).stieltjes(-3), rel=1e-8)
    with pytest.raises(rmt.TooLargeError, match="double precision only"):
        law.pdf(1, dps=30)


@pytest.mark.slow
def test_matrices_that_were_built_by_hand():
    def sampler(n, rng):
        a, b = rmt.ensembles.wishart(n, 0.5, rng), rmt.ensembles.goe(n, rng)
        return a @ b @ a - b

    assert rmt.verify(sandwich(MarchenkoPastur(0.5), B), 300, rng=0, against=sampler).passed
    wishart = MarchenkoPastur(0.5)
    assert not rmt.verify(wishart @ B @ wishart - B.copy(), 300, rng=0, against=sampler).passed


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: (A @ B).pdf(0), "need not be real"),
        (lambda: (A @ B - B @ A).mean(), "need not be real"),
        (lambda: (A @ B + A).matrix(5), "need not be real"),
        (lambda: (anticommutator(A, B) @ Semicircle()).mean(), "need not be real"),
        (lambda: ((U := Uniform()) @ A @ B + U).mean(), "need not be real"),
        (lambda: (2 * (A @ B)).support(), "need not be real"),
        (lambda: rmt.free_product(A, B), "no negative eigenvalues"),
        (lambda: A.compress(0.5) + A, r"share a random matrix.*\.copy\(\)"),
        (lambda: A**-1 + A, "singular"),
        (lambda: anticommutator(Uniform(), B).equation(m, z), "no polynomial equation"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        call()
