"""The population's spectrum from a sample, and the covariance that follows from it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from sklearn.covariance import LedoitWolf, log_likelihood
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils.estimator_checks import parametrize_with_checks

import rmtsym as rmt
from benchmarks.shrinkage import POPULATIONS, prials
from rmtsym.estimators import NonlinearShrinkage
from rmtsym.inference import population
from rmtsym.inference._forward import Population

slow = pytest.mark.slow
VALUES, COUNTS = np.array([10.0, 3, 1]), np.array([16, 16, 8])
THREE = np.repeat(VALUES, COUNTS)


def rows(count, variances=THREE, seed=0):
    return np.random.default_rng(seed).standard_normal((count, len(variances))) * variances**0.5


# ---- The forward map


@pytest.mark.parametrize("samples", [20, 40, 400])
def test_expected_eigenvalues_are_quantiles_of_the_law(samples):
    """The correction for real entries is at most a quarter of a rank."""
    ranks, law = np.arange(min(samples, 40)), rmt.covariance.sample_covariance(THREE, 40 / samples)
    points = Population(VALUES, COUNTS, samples).at_ranks(ranks)
    assert_allclose(40 * law.sf(points.eigenvalues), ranks + 0.5, atol=0.26)
    density = 40 * law.pdf(points.eigenvalues) * points.eigenvalues
    assert_allclose(points.spacings * density, 1, rtol=1e-7)
    assert_allclose(points.overlaps.sum(axis=1), 1, rtol=1e-7)


@pytest.mark.parametrize("samples", [24, 120])
def test_the_forward_map_against_matrices(samples):
    data = rows(samples * 400).reshape(400, samples, 40)
    _, roots, vectors = np.linalg.svd(data)
    own, count = Population(VALUES, COUNTS, samples), min(samples, 40)
    points, variances = own.at_ranks(np.arange(count)), (vectors**2 @ THREE).mean(axis=0)
    logs = np.log(roots**2 / samples)

    def misfit(points):
        return np.mean(((logs - np.log(points.eigenvalues)) @ points.whitening().T) ** 2)

    assert misfit(points) == pytest.approx(1, abs=0.15)
    assert (
        misfit(Population(VALUES * [1.5, 1, 0.7], COUNTS, samples).at_ranks(np.arange(count)))
        > 1.15
    )
    assert np.abs(points.variances / variances[:count] - 1).mean() < 0.03
    if samples < 40:
        assert own.in_null_space() == pytest.approx(variances[count:].mean(), rel=0.02)


# ---- The estimate


@pytest.mark.parametrize(("samples", "error"), [(1200, 0.03), (400, 0.12), (200, 0.25)])
def test_three_atoms_are_recovered(samples, error):
    """The sample's own eigenvalues are off by 0.31, 0.53 and 0.78."""
    truth = np.repeat(THREE, 10)
    found = population(rows(samples, truth), center=False)
    assert found.trusted
    assert np.abs(found.eigenvalues - truth[::-1]).mean() / truth.mean() < error
    assert float(found.law().mean()) == pytest.approx(truth.mean(), rel=0.02)
    assert_allclose(found.covariance() @ found.precision(), np.eye(400), atol=1e-9)


@slow
@pytest.mark.parametrize("ratio", [1 / 3, 1, 2])
@pytest.mark.parametrize("name", ["three atoms", "six decades"])
def test_the_covariance_beats_the_kernel_estimators(name, ratio):
    ours, kernel, linear = prials(POPULATIONS[name], ratio, range(6))
    assert ours > max(kernel, linear)
    assert ours > (98.5 if name == "three atoms" else kernel + 5)


def test_eigenvalues_serve_in_place_of_data():
    for data in rows(100), rows(25):
        values = np.linalg.eigvalsh(np.cov(data.T))
        found = population(eigenvalues=values, samples=len(data) - 1)
        assert_allclose(found.eigenvalues, population(data).eigenvalues, rtol=1e-6)
    with pytest.raises(ValueError, match="Pass X in place of eigenvalues"):
        found.covariance()
    with pytest.raises(ValueError, match="samples=24"):
        population(eigenvalues=values, samples=25)


def test_data_as_people_hold_them():
    data = np.round(10 * rows(60, THREE[::4])).astype(int)
    expected = population(data.astype(float))
    for own in pd.DataFrame(data), data.tolist(), data.astype("f4"), data + 1e12:
        assert_allclose(population(own).covariance(), expected.covariance(), atol=1e-6)
    assert_allclose(population(data * 1e-60).eigenvalues, 1e-120 * expected.eigenvalues, 1e-6)
    assert pickle.loads(pickle.dumps(expected)).doubts == ()
    padded = population(np.c_[data, np.full(60, 7)])
    assert_allclose(padded.covariance(), np.pad(expected.covariance(), (0, 1)), atol=1e-6)
    for found in padded, population(np.c_[data, data[:, 0]]):
        assert (found.eigenvalues == 0).sum() == 1
        with pytest.raises(ValueError, match="constant or are combinations"):
            found.precision()


@pytest.mark.parametrize("shape", [(300, 100), (60, 120)])
def test_rows_with_a_common_random_scale_are_flagged(shape):
    rng = np.random.default_rng(0)
    data = rng.standard_normal(shape) / np.sqrt(rng.chisquare(5, (shape[0], 1)) / 5)
    with pytest.warns(UserWarning, match="heavy tails or uneven scales"):
        assert not population(data).trusted
    assert population(data / np.linalg.norm(data, axis=1, keepdims=True)).trusted


def test_wide_data_with_rows_that_depend_on_others():
    data = rows(60, np.ones(120))
    centred = NonlinearShrinkage(assume_centered=True).fit(data - data.mean(axis=0)).covariance_
    for found in centred, NonlinearShrinkage().fit(np.r_[data, data[:1]]).covariance_:
        assert_allclose(found, np.eye(120), atol=0.2)


def test_other_departures_are_named():
    data = rows(50, np.ones(100))
    with pytest.warns(UserWarning, match="30 of the columns repeat others"):
        population(np.c_[data, data[:, :30]])
    with pytest.warns(UserWarning, match=r"correlation of 0\.\d+ with the next"):
        population(lfilter([1], [1, -0.7], rows(200, np.ones(100)), axis=0))
    with pytest.raises(ValueError, match=r"column 40 of X .* lost in its round-off"):
        population(np.c_[rows(200), 1.7e9 + 2.6e6 * np.arange(200)])


def test_rare_columns_leave_the_others_alone_and_one_row_is_taken():
    data = np.c_[rows(200, np.r_[1e6, np.ones(49)]), np.eye(200)[:, :4]]
    assert NonlinearShrinkage().fit(data).covariance_[1, 1] == pytest.approx(1, abs=0.1)
    with pytest.warns(UserWarning, match="only one row"):
        assert not NonlinearShrinkage().fit(data[:1]).covariance_.any()


@settings(max_examples=40)
@given(st.integers(2, 14), st.integers(1, 14), st.floats(0, 8), st.integers(0, 99))
def test_any_small_sample_gives_a_covariance(count, side, decades, seed):
    data = rows(count, np.logspace(0, decades, side), seed)
    model = NonlinearShrinkage().fit(data)
    assert np.linalg.eigvalsh(model.covariance_).min() > 0
    assert 0.2 < np.trace(model.covariance_) / data.var(axis=0, ddof=1).sum() < 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either X"),
        ({"eigenvalues": [1, 2]}, "either X"),
        ({"X": [1, 2, 3]}, "must be a matrix"),
        ({"X": [[1, np.nan], [2, 3]]}, "must be finite"),
        ({"X": np.ones((5, 3))}, "does not vary"),
        ({"eigenvalues": [1, -1], "samples": 9}, "none is negative"),
        ({"eigenvalues": [1, 2, 3], "samples": 2}, "at most 2 are positive"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        population(**arguments)


# ---- scikit-learn


@parametrize_with_checks([NonlinearShrinkage()])
def test_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


def test_it_stands_in_for_ledoit_wolf():
    scales, labels = np.logspace(-2, 1, 60), np.arange(2160) % 2
    data = rows(2160, scales) + np.outer(labels, 0.3 * scales**0.5)
    ours, linear = (
        LinearDiscriminantAnalysis("lsqr", covariance_estimator=own)
        .fit(data[:160], labels[:160])
        .score(data[160:], labels[160:])
        for own in (NonlinearShrinkage(), LedoitWolf())
    )
    assert ours > linear
    model = NonlinearShrinkage().fit(np.c_[data[:160], np.zeros(160)])
    assert_allclose(model.covariance_ @ model.precision_, np.eye(61), atol=1e-9)
    fits = (own().fit(data[:160]) for own in (NonlinearShrinkage, LedoitWolf))
    ours, linear = (own.score(data[160:]) for own in fits)
    assert ours > linear


def test_columns_that_seldom_vary_are_flagged_and_kept_from_zero():
    rng = np.random.default_rng(0)
    rare = (rng.random((1400, 40)) < 0.003) * rng.random((1400, 40)) ** 2
    data = np.c_[rng.standard_normal((1400, 20)) * np.logspace(0, 1, 20) / 10, rare]
    with pytest.warns(UserWarning, match="rest on a few rows"):
        precision = np.linalg.pinv(population(data[:400]).covariance())
    unfloored = log_likelihood(np.cov(data[400:].T), precision)
    assert unfloored < 0 < NonlinearShrinkage().fit(data[:400]).score(data[400:])


def test_the_plot_has_the_sample_the_cleaned_values_and_the_population():
    found = population(rows(25))
    sample, cleaned, truth = rmt.plot(found, ax=Figure().add_subplot()).lines
    assert len(sample.get_ydata()) == 24
    assert_allclose(np.sort(cleaned.get_ydata()), np.linalg.eigvalsh(found.covariance()))
    assert_allclose(truth.get_ydata(), found.eigenvalues[::-1])
