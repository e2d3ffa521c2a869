"""Fitted laws, and signals that are recovered from free noise."""

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import rmtsym as rmt
from benchmarks.fits import CASES, TWO, WHITE, a, b, c, covariance, rates
from rmtsym.inference import decompress, deconvolve, denoise, fit

slow = pytest.mark.slow
SIGNAL, LEVELS = np.repeat([1.0, 3, 10], [40, 80, 80]), (np.arange(200) + 0.5) / 200
WHITE_DATA = covariance(1)(np.random.default_rng(0))


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_the_error_of_a_scale_respects_rigidity(unit):
    """The mean of np squared entries has the error √(2/np), where independent draws have 0.07."""
    found = fit(rmt.MarchenkoPastur(c, a), pd.Series(unit * WHITE_DATA), rng=0)
    assert found.errors[a] == pytest.approx(unit * (2 / 20000) ** 0.5, rel=0.15)
    assert abs(found.values[a] - unit * WHITE_DATA.mean()) < found.errors[a] / 2
    assert abs(found.values[c] - 0.5) < 3 * found.errors[c] < 0.04
    assert found.law == rmt.MarchenkoPastur(c, a).subs(found.values)
    assert found.passed


def test_a_wrong_law_is_rejected():
    values = covariance([1, 3])(np.random.default_rng(0))
    assert fit(TWO, values, {a: 0.5, b: 2}, rng=0).passed
    assert "rejected" in rmt.plot(fit(WHITE, values, rng=0), ax=Figure().add_subplot()).get_title()


@slow
def test_outliers_take_dimensions_from_the_bulk():
    """Ten strong spikes leave the rest a share of 190/200 of the samples."""
    values = covariance([*[100] * 10, *[1] * 90])(np.random.default_rng(0))
    found = fit(WHITE, values, outliers=10, rng=0)
    assert abs(found.values[a] - 1) < 3 * found.errors[a] < 1 - values[:-10].mean()
    assert not fit(WHITE, values, rng=0).passed


@slow
def test_intervals_cover_and_false_alarms_are_rare():
    cover, rejected = rates(next(iter(CASES)), range(30))
    assert stats.binomtest(round(60 * cover), 60, 0.95).pvalue > 0.001
    assert stats.binomtest(round(30 * rejected), 30, 0.05).pvalue > 0.001


@pytest.mark.parametrize(
    ("law", "options", "message"),
    [
        (rmt.MarchenkoPastur(c, a * b), {}, "cannot identify a, b:"),
        (rmt.Uniform(0, a), {}, "not random"),
        (rmt.MarchenkoPastur(0.5), {}, "from 1 to 6 symbols"),
        (WHITE, {"start": {a: -1}}, "positive"),
        (WHITE, {"start": {sp.Symbol("z"): 1}}, "z"),
        (WHITE, {"outliers": 50}, "at most a fifth"),
    ],
)
def test_fits_that_are_refused(law, options, message):
    with pytest.raises(ValueError, match=message):
        fit(law, WHITE_DATA, rng=0, **options)


# ---- Free noise


def with_signs(rng):
    rotation = rmt.ensembles.haar(200, rng)
    return np.diag(SIGNAL) + (rotation * np.repeat([-2, 2], 100)) @ rotation.T


def sampled(rng, between):
    x = np.linalg.cholesky(between) @ rng.standard_normal((len(between), 200)) * SIGNAL**0.5
    return x.T @ x / len(between)


MEMORY = 0.6 ** abs(np.arange(400)[:, None] - np.arange(400))
NOISES = {  # the matrix, the noise, and a bound on the error: at most half the sample's own
    "wigner": lambda rng: (
        np.diag(SIGNAL) + rmt.Semicircle(4).matrix(200, rng),
        {"plus": rmt.Semicircle(4)},
        0.04,
    ),
    "signs": lambda rng: (with_signs(rng), {"plus": rmt.Atoms([-2, 2])}, 0.04),
    "few samples": lambda rng: (
        sampled(rng, np.eye(100)),
        {"times": rmt.MarchenkoPastur(2)},
        0.78 / 2,
    ),
    "dependent samples": lambda rng: (
        sampled(rng, MEMORY),
        {"times": rmt.covariance.doubly_correlated(np.linalg.eigvalsh(MEMORY), [1], 0.5)},
        0.2,
    ),
}


@pytest.mark.parametrize("name", [pytest.param(k, marks=[slow] * ("dep" in k)) for k in NOISES])
def test_the_signal_is_recovered(name):
    """The oracle knows vᵀAv for each eigenvector v, and its mean over a null space."""
    matrix, noise, error = NOISES[name](np.random.default_rng(10))
    values, vectors = np.linalg.eigh(matrix)
    oracle, is_null = SIGNAL @ vectors**2, np.abs(values) < 1e-10
    oracle[is_null] = oracle[is_null].sum() / max(is_null.sum(), 1)
    cleaned = np.diag(vectors.T @ denoise(matrix, **noise) @ vectors)
    assert ((cleaned - oracle) ** 2).sum() < 0.04 * ((values - oracle) ** 2).sum()
    found = deconvolve(values, **noise).ppf(LEVELS)
    assert np.abs(found - SIGNAL).mean() < error * SIGNAL.mean() < np.abs(values - SIGNAL).mean()


def test_units_spikes_and_a_noise_that_is_too_large():
    noise = rmt.Semicircle().matrix(200, rng=0)
    matrix = np.diag(np.r_[np.zeros(199), 4]) + noise
    cleaned = denoise(matrix, plus=rmt.Semicircle())
    assert np.linalg.eigvalsh(cleaned)[-1] == pytest.approx(4 * (1 - 1 / 16), rel=0.1)
    assert np.abs(np.linalg.eigvalsh(cleaned)[:-1]).max() < 0.3
    assert_allclose(denoise(1e8 * matrix, plus=rmt.Semicircle(1e16)), 1e8 * cleaned, atol=1e4)
    with pytest.warns(UserWarning, match="no signal explains"):
        denoise(matrix, plus=rmt.Semicircle(1.5))


@pytest.mark.parametrize(
    "law",
    [rmt.MarchenkoPastur(0.5), rmt.Atoms(SIGNAL) @ rmt.MarchenkoPastur(1 / 3), rmt.Uniform(1, 10)],
    ids=["wishart", "three atoms", "uniform"],
)
def test_the_whole_from_a_corner(law):
    rng = np.random.default_rng(10)
    values, rows = law.eigenvalues(400, rng), rmt.ensembles.haar(400, rng)[:100]
    corner, levels = np.linalg.eigvalsh((rows * values) @ rows.T), (np.arange(400) + 0.5) / 400
    right, wrong = (np.abs(decompress(corner, x).ppf(levels) - values).mean() for x in (0.25, 0.4))
    assert right < 0.06 * values.mean() < wrong


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: deconvolve(SIGNAL), "one of plus= and times="),
        (lambda: deconvolve(SIGNAL, plus=[1, 2]), "must be a Law"),
        (lambda: deconvolve(SIGNAL, plus=rmt.Semicircle(a)), "needs numbers"),
        (lambda: deconvolve(SIGNAL, times=rmt.Semicircle()), "no negative eigenvalues"),
        (lambda: deconvolve(SIGNAL - 2, times=rmt.MarchenkoPastur(1)), "no negative eigenvalues"),
        (lambda: deconvolve([1, 2], plus=rmt.Semicircle()), "at least 10"),
        (lambda: denoise(np.triu(np.ones((20, 20))), plus=rmt.Semicircle()), "must be symmetric"),
        (lambda: denoise(np.ones((20, 30)), plus=rmt.Semicircle()), "must be square"),
        (lambda: decompress(np.ones(20), 0.5), "all be equal"),
        (lambda: decompress(SIGNAL, 2), "at most 1"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        call()


# ---- Far from the usual shapes


def spectrum(samples, variances, seed=0):
    x = np.random.default_rng(seed).standard_normal((samples, len(variances))) * np.sqrt(variances)
    return x.T @ x / samples


def test_a_wide_matrix_gives_its_ratio():
    found = fit(rmt.MarchenkoPastur(c, a), np.linalg.eigvalsh(spectrum(20, np.ones(1000))), rng=0)
    assert abs(found.values[c] - 50) < 3 * found.errors[c] < 1


@slow
def test_a_rare_atom_is_not_rejected():
    law = rmt.Atoms([1, a], [0.98, 0.02]) @ rmt.MarchenkoPastur(0.5)
    draws = (np.linalg.eigvalsh(spectrum(1000, np.repeat([1, 6], [490, 10]), k)) for k in range(4))
    assert min(fit(law, own, {a: 5}, rng=k).pvalue for k, own in enumerate(draws)) > 0.002


def test_the_start_finds_a_narrow_spectrum_and_a_distant_one():
    found = fit(rmt.MarchenkoPastur(c, a), np.linalg.eigvalsh(spectrum(5000, [2] * 50)), rng=0)
    assert found.values == pytest.approx({a: 2, c: 0.01}, rel=0.15)
    found = fit(rmt.Semicircle(b) + a, rmt.Semicircle(4).eigenvalues(200, rng=1) + 1000, rng=0)
    assert found.values == pytest.approx({a: 1000, b: 4}, abs=0.15)


def test_a_product_with_very_few_samples():
    matrix, noise = spectrum(30, np.ones(300)), rmt.MarchenkoPastur(10)
    assert np.linalg.norm(denoise(matrix, times=noise) - np.eye(300)) < np.linalg.norm(matrix) / 15
    assert deconvolve(np.linalg.eigvalsh(matrix), times=noise).ppf(0.5) == pytest.approx(1, abs=0.3)


def test_a_signal_keeps_its_null_space():
    matrix, noise = spectrum(400, np.repeat([0, 1], [10, 90])), rmt.MarchenkoPastur(0.25)
    assert np.abs(denoise(matrix, times=noise)[:10]).max() < 1e-12
    assert deconvolve(np.linalg.eigvalsh(matrix), times=noise).cdf(0.01) == pytest.approx(0.1, 0.1)


@pytest.mark.parametrize("variance", [1e-4, 0.03])
def test_weak_noise_is_cleaned_as_by_the_oracle(variance):
    signal, noise = np.diag(np.linspace(1, 5, 200)), rmt.Semicircle(variance)
    noisy = signal + noise.matrix(200, rng=3)
    vectors = np.linalg.eigh(noisy)[1]
    oracle = vectors * (np.diag(signal) @ vectors**2) @ vectors.T
    errors = [np.linalg.norm(own - signal) for own in (denoise(noisy, plus=noise), oracle)]
    assert errors[0] < 1.005 * errors[1]


def test_weights_that_move_to_a_simple_fraction_still_sum_to_one():
    whole = decompress(rmt.Semicircle().eigenvalues(100, rng=19), 0.25)
    assert whole.std() == pytest.approx(2, rel=0.05)
