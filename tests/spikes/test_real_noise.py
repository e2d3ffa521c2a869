"""`detect` on noise that is not white, and on what people hold in place of a clean array."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import sparse, stats
from scipy.optimize import minimize_scalar
from scipy.signal import lfilter
from sklearn import datasets
from sklearn.decomposition import FactorAnalysis

import rmtsym as rmt
from benchmarks import real_noise as cases
from benchmarks.real_noise import FAMILIES, SHAPES, quietly, standardised
from rmtsym.spikes import detect

rng = np.random.default_rng


def factor_data():
    r = rng(0)
    y = r.standard_normal((500, 1)) * r.uniform(0.5, 1.5, 20) + r.standard_normal((500, 20))
    return y / y.std(0)


def with_repeats():
    y = rng(1).standard_normal((60, 3000))
    y[:, :300] = y[:, -300:]
    return y


@pytest.mark.filterwarnings("ignore:the count of")
@pytest.mark.parametrize(
    ("make", "count", "model"),
    [
        (factor_data, 1, "columns"),
        (
            lambda: lfilter([1], [1, -0.5], rng(2).standard_normal((1000, 20)), axis=0),
            0,
            "correlated",
        ),
        (lambda: rng(0).standard_normal((300, 30)).cumsum(axis=0), 0, "correlated"),
        (with_repeats, 0, "correlated"),
        (lambda: cases.poisson_with_depths(rng(0), (200, 60), 3), 3, "counts"),
    ],
)
def test_the_model_is_named_and_white_noise_would_be_wrong(make, count, model):
    x = make()
    for found in detect(x), detect(x, noise=model):
        assert (found.count, found.noise, found.trusted) == (count, model, True)
    assert detect(x, noise="white").count > count
    assert repr(model) in repr(found)
    assert rmt.plot(found, ax=Figure().add_subplot()).get_title().startswith(f"{count} of")


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.__name__)
def test_each_family_once(family):
    rank = cases.ranks(family, (150, 40))[-1]
    assert cases.rates(family, (150, 40), rank, range(3))[0] == 1


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.__name__)
def test_each_family_is_seldom_wrong(family):
    rank = cases.ranks(family, SHAPES[0])[0]
    right, misled, _ = cases.rates(family, SHAPES[0], rank, range(60))
    assert right >= 0.9
    assert stats.binomtest(round(60 * misled), 60, 0.02, "greater").pvalue > 0.005


def test_many_equal_components_do_not_hide_each_other():
    r = rng(0)
    u, v = (np.linalg.qr(r.standard_normal((side, 25)))[0] for side in (125, 60))
    found = detect(r.standard_normal((125, 60)) + 10 * 125**0.5 * u @ v.T)
    assert (found.count, found.noise, found.trusted) == (25, "white", True)
    assert found.noise_variance == pytest.approx(1, abs=0.08)
    assert found.p_values.max() < 1e-10


@settings(max_examples=15)
@given(st.integers(30, 120), st.integers(12, 120), st.integers(0, 3), st.integers(0, 999))
def test_white_noise_keeps_the_answer_of_the_white_test(rows, columns, rank, seed):
    x = cases.white(rng(seed), (rows, columns), rank)
    auto, white = quietly(x), detect(x, noise="white")
    assert auto.count == white.count or white.count > rank


def test_weak_components_beside_many_strong_ones_are_not_taken_for_dependence():
    x = rng(0).standard_normal((1200, 500)) * np.sqrt(1 + 9 / np.arange(1, 501))
    assert repr(detect(x)) == repr(detect(x, noise="white"))


def test_columns_is_factor_analysis():
    x = factor_data()
    found, peer = detect(x), FactorAnalysis(1, tol=1e-8, svd_method="lapack").fit(x)
    loadings = peer.components_[0] / np.linalg.norm(peer.components_)
    assert abs(found.components[0] @ loadings) == pytest.approx(1, abs=1e-5)
    assert found.noise_variance == pytest.approx(peer.noise_variance_.mean() * 500 / 498, rel=0.01)
    assert found.strengths == pytest.approx(
        (peer.components_**2 / peer.noise_variance_).sum(), 0.01
    )


@pytest.mark.parametrize(
    ("load", "count"),
    [(datasets.load_wine, 3), (datasets.load_breast_cancer, 5), (datasets.load_digits, 12)],
)
def test_real_data_get_a_count_near_that_of_permutations(load, count):
    x = standardised(load().data)
    assert 0.7 <= quietly(x).count / cases.by_permutation(x, rng(0)) <= 1.3
    assert quietly(x).count == count


# ---- Other forms of the data


@pytest.mark.parametrize("shape", [(200, 30), (40, 90)])
def test_a_covariance_or_its_eigenvalues_serve_as_data(shape):
    x = cases.white(rng(0), shape, 2)
    found, matrix = detect(x), np.cov(x.T)
    for samples in len(x) - 1, len(x):
        by_matrix = detect(covariance=matrix, samples=samples)
        by_values = detect(eigenvalues=np.linalg.eigvalsh(matrix).astype("f4"), samples=samples)
        for own in by_matrix, by_values:
            assert own.strengths == pytest.approx(found.strengths, rel=1e-3)
            assert own.eigenvalues == pytest.approx(found.eigenvalues, rel=1e-5)
    assert np.abs(by_matrix.components @ found.components.T) == pytest.approx(np.eye(2), abs=1e-9)
    with pytest.raises(ValueError, match="needs the data themselves"):
        by_matrix.denoised()


def test_a_correlation_matrix_and_the_eigenvalues_of_dependent_columns():
    found = detect(covariance=np.corrcoef(factor_data().T), samples=499)
    assert (found.count, found.noise) == (1, "columns")
    values = np.linalg.eigvalsh(np.cov(cases.dependent_columns(rng(0), (200, 100), 3).T))
    found = detect(eigenvalues=values, samples=199)
    assert (found.count, found.noise) == (3, "correlated")


@pytest.mark.parametrize("options", [{}, {"noise_variance": 2}])
def test_false_alarms_on_complex_noise(options):
    data = rng(0).standard_normal((400, 40, 24)).view(complex)
    alarms = sum(quietly(x, alpha=0.1, noise="white", **options).count > 0 for x in data)
    assert stats.binomtest(alarms, 400, 0.1).pvalue > 0.001


def test_complex_sources_in_coloured_noise():
    r = rng(0)
    steering = np.exp(1j * np.outer([0.4, 1.3], np.arange(16)))
    clean = r.standard_normal((300, 4)).view(complex) @ steering
    noise = lfilter([1], [1, -0.5j], r.standard_normal((300, 32)).view(complex), axis=0)
    found = detect(clean + noise)
    assert (found.count, found.noise) == (2, "correlated")
    assert np.linalg.norm(steering @ found.components.conj().T) ** 2 == pytest.approx(32, rel=0.01)
    assert np.linalg.norm(found.denoised() - clean) < 0.45 * np.linalg.norm(noise)


def test_a_known_noise_level():
    x = cases.white(rng(0), (200, 40), 2)
    found = detect(x, noise_variance=1)
    assert (found.count, found.noise_variance) == (2, pytest.approx(1))
    for wrong in 0.01, 0.7, 2:
        with pytest.warns(UserWarning, match="noise_variance may be wrong"):
            detect(x, noise_variance=wrong)


def test_sparse_matrices_and_labels():
    counts = cases.poisson(rng(0), (120, 30), 2)
    found, frame = detect(counts), pd.DataFrame(counts, index=range(5, 125)).add_prefix("gene ")
    for own in sparse.csr_array(counts), sparse.coo_matrix(counts), frame.astype("Int64"):
        assert repr(detect(own)) == repr(found)
    labelled = pickle.loads(pickle.dumps(detect(frame)))
    assert labelled.columns.equals(frame.columns)
    assert labelled.loadings().loc["gene 3"].tolist() == pytest.approx(found.loadings()[3])
    pd.testing.assert_frame_equal(
        labelled.denoised(), pd.DataFrame(found.denoised(), frame.index, frame.columns)
    )


# ---- The estimate of the signal


@pytest.mark.parametrize(
    ("loss", "order"), [("frobenius", "fro"), ("nuclear", "nuc"), ("operator", 2)]
)
@pytest.mark.parametrize("shape", [(400, 100), (100, 400)])
def test_no_other_singular_value_has_much_less_loss(shape, loss, order):
    r = rng(0)
    clean = np.outer(np.resize([-1, 1], shape[0]), r.standard_normal(shape[1]))
    clean *= 1.5 * 20 / np.linalg.norm(clean)
    x = clean + r.standard_normal(shape) + 3
    estimate = detect(x).denoised(loss) - x.mean(axis=0)

    def error(factor):
        return np.linalg.norm(factor * estimate - clean, order)

    unshrunk = np.linalg.norm(x - x.mean(axis=0), 2) / np.linalg.norm(estimate, 2)
    assert error(1) < 1.015 * minimize_scalar(error, bounds=(0, 3)).fun < error(unshrunk)


def test_denoising_allows_for_uneven_noise():
    r = rng(0)
    scales = r.lognormal(size=50)
    clean = cases.signal(r, (300, 50), 2) * scales
    x = clean + r.standard_normal(clean.shape) * scales
    assert np.linalg.norm(detect(x).denoised() - clean) < 0.3 * np.linalg.norm(x - clean)


def test_a_bulk_without_its_zeros_is_told_so():
    found = detect(rng(0).standard_normal((100, 400)))
    assert "add 301 zeros" in repr(rmt.verify(found.bulk(), against=found.eigenvalues))
    assert rmt.verify(found.bulk(), against=np.pad(found.eigenvalues, (0, 301))).passed


NOISE = rng(0).standard_normal((30, 4))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            {"X": np.corrcoef(rng(0).standard_normal((20, 200)))},
            "looks like a covariance.*covariance=",
        ),
        ({"X": pd.DataFrame({"a": [1, pd.NA, 3], "b": [1, 2, 4]})}, r"missing .*\[1, 0\].* 'a'"),
        ({"X": pd.DataFrame(NOISE).assign(day=pd.date_range("2020", periods=30))}, "column 'day'"),
        ({"X": np.ma.masked_greater(NOISE, 1)}, r"missing at index \[1, 2\]"),
        ({"X": sparse.coo_array((10**5, 10**4))}, "makes it dense"),
        ({}, "either X alone"),
        ({"X": NOISE, "samples": 30}, "either X alone"),
        ({"covariance": np.eye(3)}, "either X alone"),
        ({"covariance": NOISE, "samples": 30}, "must be a symmetric matrix"),
        ({"covariance": [[1, 2], [2, 1]], "samples": 30}, "none is negative"),
        ({"eigenvalues": [1, 2, 3], "samples": 9, "noise": "columns"}, "needs the data"),
        ({"X": NOISE, "noise": "pink"}, "noise must be one of"),
        ({"X": NOISE, "noise": "counts"}, "negative values"),
        ({"X": NOISE, "noise_variance": -1}, "noise_variance must be a positive"),
        ({"X": NOISE, "noise_variance": 1, "noise": "columns"}, "cannot go with"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        detect(**arguments)


@settings(max_examples=60)
@given(
    st.integers(3, 40),
    st.integers(2, 40),
    st.sampled_from(FAMILIES[1:5] + FAMILIES[7:]),
    st.sampled_from(["auto", "columns", "correlated"]),
    st.integers(0, 999),
)
def test_small_data_give_finite_numbers_or_a_clear_error(rows, columns, family, noise, seed):
    try:
        found = quietly(family(rng(seed), (rows, columns), 1), noise=noise)
    except rmt.RmtsymError:
        return
    assert np.isfinite([found.noise_variance, *found.strengths, *found.overlaps]).all()
    assert np.isfinite(found.denoised()).all()
    assert found.threshold > 0


def test_a_group_of_noisier_lines_is_not_trusted_as_signal():
    X = np.random.default_rng(0).standard_normal((300, 40))
    louder = X * np.repeat([2, 1], [8, 32])
    with pytest.warns(UserWarning, match="8 of the components are single columns"):
        assert not detect(louder).trusted
    assert (detect(louder, noise="columns").count, detect(louder, noise="white").count) == (0, 8)
    with pytest.warns(UserWarning, match=r"rows \[0, 1\] are components"):
        detect(X * np.repeat([5, 1], [2, 298])[:, None])


def test_a_few_higher_rates_are_no_components():
    found = detect(np.random.default_rng(0).poisson(np.repeat([10, 3], [2, 18]), (500, 20)))
    assert (found.count, found.noise) == (0, "counts")


def test_rows_of_padding_are_left_out():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 2)) @ rng.standard_normal((2, 40)) + rng.standard_normal(
        (300, 40)
    )
    assert detect(np.r_[X, np.zeros((50, 40))]).count == 2


def test_complex_noise_with_one_phase():
    with pytest.warns(UserWarning, match="prefers one phase"):
        detect(np.random.default_rng(0).standard_normal((200, 50)) * np.exp(0.7j))
