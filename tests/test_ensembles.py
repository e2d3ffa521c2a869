import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ks_2samp

import rmtsym as rmt
from rmtsym.ensembles import (
    ginibre,
    goe,
    gue,
    haar,
    hermite_eigenvalues,
    laguerre_eigenvalues,
    wishart,
)

ENTRIES = ["gaussian", "rademacher", "uniform"]
SAMPLERS = [
    goe,
    gue,
    ginibre,
    haar,
    hermite_eigenvalues,
    lambda n, rng: wishart(n, 0.5, rng),
    lambda n, rng: laguerre_eigenvalues(n, 0.5, rng=rng),
]


def draws(sampler, count=1500, seed=0):
    rng = np.random.default_rng(seed)
    return np.array([sampler(rng) for _ in range(count)])


def same_law(first, second):
    """Draws of one order statistic are independent, so Kolmogorov and Smirnov's test applies."""
    return ks_2samp(first, second, method="asymp").pvalue.min() > 1e-4


def near(values, expected):
    return abs(values.mean() - expected) <= 4 * values.std() / np.sqrt(values.size) + 1e-12


@pytest.mark.parametrize("entries", ENTRIES)
def test_goe_has_its_variances(entries):
    a = goe(300, 0, entries=entries)
    assert np.array_equal(a, a.T)
    assert near(300 * a[np.triu_indices(300, 1)] ** 2, 1)
    assert near(300 * np.diag(a) ** 2, 2)


def test_gue_has_its_variances():
    a = gue(300, 0)
    upper = np.sqrt(300) * a[np.triu_indices(300, 1)]
    assert np.array_equal(a, a.conj().T)
    assert near(abs(upper) ** 2, 1)
    assert near(upper**2, 0)
    assert near(300 * np.diag(a).real ** 2, 1)


@pytest.mark.parametrize("entries", ENTRIES)
@pytest.mark.parametrize("complex_", [False, True])
def test_ginibre_has_independent_entries_of_variance_one_over_n(entries, complex_):
    a = np.sqrt(200) * ginibre(200, 0, entries=entries, complex=complex_)
    assert np.iscomplexobj(a) == complex_
    assert near(abs(a) ** 2, 1)
    assert near(a**2, 0 if complex_ else 1)
    assert near((a * a.T.conj())[np.triu_indices(200, 1)], 0)


@pytest.mark.parametrize("unitary", [False, True])
def test_haar_is_uniform(unitary):
    q = draws(lambda rng: haar(4, rng, unitary=unitary), 600)
    assert np.allclose(q @ q.conj().mT, np.eye(4))
    # A bare QR factor is orthogonal too, but its trace is far from centred.
    traces = np.trace(q, axis1=1, axis2=2)
    assert near(traces, 0)
    assert near(abs(traces) ** 2, 1)


@pytest.mark.parametrize(("beta", "dense"), [(1, goe), (2, gue)])
def test_the_tridiagonal_model_is_exact(beta, dense):
    expected = np.linalg.eigvalsh(draws(lambda rng: dense(3, rng)))
    assert same_law(draws(lambda rng: hermite_eigenvalues(3, beta, rng), seed=1), expected)
    assert not same_law(draws(lambda rng: hermite_eigenvalues(3, 3 - beta, rng)), expected)


@pytest.mark.parametrize(("n", "ratio", "samples"), [(3, 0.55, 5), (3, 1, 3), (4, 1.7, 2)])
def test_both_wishart_samplers_are_exact(n, ratio, samples):
    x = np.random.default_rng(0).standard_normal((1500, samples + 1, n))
    rank = min(n, samples)
    expected = np.linalg.eigvalsh(x[:, 1:].mT @ x[:, 1:] * ratio / n)[:, -rank:]
    one_more_sample = np.linalg.eigvalsh(x.mT @ x * ratio / n)[:, -rank:]
    dense = np.linalg.eigvalsh(draws(lambda rng: wishart(n, ratio, rng), seed=1))
    bidiagonal = draws(lambda rng: laguerre_eigenvalues(n, ratio, rng=rng), seed=2)
    assert not bidiagonal[:, :-rank].any()
    for values in dense, bidiagonal:
        assert same_law(values[:, -rank:], expected)
        assert not same_law(values[:, -rank:], one_more_sample)
        assert near(values.mean(axis=1), samples * ratio / n)


@pytest.mark.parametrize("beta", [0.3, 2, 4])
def test_second_moments_at_any_beta(beta):
    hermite = draws(lambda rng: np.mean(hermite_eigenvalues(3, beta, rng) ** 2), 600)
    laguerre = draws(lambda rng: np.mean(laguerre_eigenvalues(3, 0.5, beta, rng) ** 2), 600)
    assert near(hermite, 1 + (2 / beta - 1) / 3)
    assert near(laguerre, 1.5 + (2 / beta - 1) / 6)
    assert not near(hermite, 4 / 3)  # the value at beta = 1


@pytest.mark.parametrize(
    ("law", "sampler"),
    [
        (rmt.Semicircle(), goe),
        (rmt.Semicircle(), gue),
        (rmt.Semicircle(), lambda n, rng: hermite_eigenvalues(n, 4, rng)),
        (rmt.MarchenkoPastur(0.3), lambda n, rng: wishart(n, 0.3, rng)),
        (rmt.MarchenkoPastur(0.3), lambda n, rng: wishart(n, 0.3, rng, entries="uniform")),
        (rmt.MarchenkoPastur(2), lambda n, rng: laguerre_eigenvalues(n, 2, 2.5, rng)),
    ],
)
def test_limits(law, sampler):
    assert rmt.verify(law, n=400, rng=0, against=sampler)
    assert not rmt.verify(1.06 * law, n=400, rng=0, against=sampler)


@settings(max_examples=40)
@given(st.integers(1, 30), st.floats(1e-12, 1e3), st.floats(1e-3, 1e3), st.integers(0, 99))
def test_eigenvalues_are_sorted_and_finite(n, ratio, beta, seed):
    laguerre = laguerre_eigenvalues(n, ratio, beta, seed)
    for values in laguerre, hermite_eigenvalues(n, beta, seed):
        assert values.shape == (n,)
        assert np.isfinite(values).all()
        assert (np.diff(values) >= 0).all()
    assert laguerre[0] >= 0


def test_no_samples_give_the_zero_matrix():
    assert not wishart(3, 10, 0).any()
    assert not laguerre_eigenvalues(3, 10, rng=0).any()


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_seeds_and_sides(sampler):
    assert np.array_equal(sampler(5, rng=3), sampler(5, rng=np.random.default_rng(3)))
    assert not np.array_equal(sampler(5, rng=3), sampler(5, rng=4))
    assert sampler(1, rng=0).size == 1
    for n, message in (0, "at least 1"), (2.5, "integer"), (10**6, "limit"):
        with pytest.raises(rmt.RmtsymError, match=message):
            sampler(n, rng=0)
    with pytest.raises(TypeError, match="rng"):
        sampler(5, rng="seed")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hermite_eigenvalues(5, 0), "beta must be positive"),
        (lambda: hermite_eigenvalues(5, np.random.default_rng(0)), "beta must be a number"),
        (lambda: laguerre_eigenvalues(5, sp.Symbol("c")), "ratio must be a number"),
        (lambda: laguerre_eigenvalues(5, 1e-320), "limits"),
        (lambda: wishart(5, -1), "ratio must be positive"),
        (lambda: wishart(100, 1e-9, entries="uniform"), "limit"),
        (lambda: ginibre(5, entries="cauchy"), "entries must be one of"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        call()
