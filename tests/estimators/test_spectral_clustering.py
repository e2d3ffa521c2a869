import numpy as np
import pytest
import sympy as sp
from scipy.spatial.distance import cdist
from scipy.special import ndtr
from sklearn.metrics import adjusted_rand_score

import rmtsym as rmt
from rmtsym import activations
from rmtsym.estimators import AlphaBetaClustering, KernelSpectralClustering, RandomFeatureClustering

u = sp.Symbol("u")
FLAT = sp.exp(-((u - 2) ** 2))
X = np.random.default_rng(0).normal(size=(30, 12))
P = np.eye(30) - 1 / 30


def two_classes(n, p, distance=0, shape=0, seed=0):
    """N(∓μ, I ∓ E), where E is diagonal with the entries ±shape."""
    sign = np.repeat([-1, 1], n // 2)[:, None]
    noise = np.random.default_rng(seed).normal(size=(n, p))
    return noise * np.sqrt(1 + sign * np.resize([shape, -shape], p)) + sign * distance / 2 / p**0.5


def error(estimator, data, **options):
    labels = estimator.set_params(random_state=0).fit_predict(data, **options)
    wrong = np.mean(labels != np.repeat([0, 1], len(data) // 2))
    return min(wrong, 1 - wrong)


def assert_eigenpairs(estimator, matrix, order):
    values, vectors = np.linalg.eigh(matrix)
    kept = np.flatnonzero(np.abs(values) > 1e-10)[::order][:3]
    fitted = estimator.set_params(n_components=3).fit(X)
    assert fitted.eigenvalues_ == pytest.approx(values[kept])
    assert np.abs(fitted.embedding_.T @ vectors[:, kept]) == pytest.approx(np.eye(3), abs=1e-8)


@pytest.mark.parametrize(("side", "order"), [("auto", -1), ("largest", -1), ("smallest", 1)])
def test_the_laplacian(side, order):
    K = np.exp(-cdist(X, X, "sqeuclidean") / 24)
    d = K.sum(axis=1)
    L = 30 * (K - np.outer(d, d) / d.sum()) / np.sqrt(np.outer(d, d))
    assert_eigenpairs(KernelSpectralClustering(2, sp.exp(-u / 2), side=side), L, order)


def test_the_alpha_beta_kernel():
    products = P @ X @ X.T @ P / 12
    K = (2 * products / 12**0.5 + 3 * products**2) * (1 - np.eye(30))
    matrix = 12**0.5 * P @ K @ P + 2 * products.diagonal().mean() * P
    assert_eigenpairs(AlphaBetaClustering(2, 2, 3), matrix, -1)


def test_random_features_tend_to_their_kernel():
    lengths = np.sum(X**2, axis=1)
    kernel = (
        np.arcsin(2 * X @ X.T / np.sqrt(np.outer(1 + 2 * lengths, 1 + 2 * lengths))) * 2 / np.pi
    )
    assert_eigenpairs(RandomFeatureClustering(2, activations.erf), P @ kernel @ P, -1)
    finite = RandomFeatureClustering(2, activations.erf, 20_250, random_state=0).fit(X)
    assert finite.eigenvalues_ == pytest.approx(np.linalg.eigvalsh(P @ kernel @ P)[-1:], rel=0.03)


@pytest.mark.parametrize("kernel", [None, 1 + u], ids=["falling", "rising"])
def test_the_error_on_means_is_the_predicted_one(kernel):
    """With the spike ℓ = ‖Δμ‖²/4 and p = n, the alignment is (ℓ² − 1)/(ℓ(ℓ + 1)) = 1 − 1/ℓ."""
    draws = [two_classes(200, 200, distance=3.5, seed=seed) for seed in range(6)]
    measured = np.mean([error(KernelSpectralClustering(2, kernel), data) for data in draws])
    assert measured == pytest.approx(ndtr(-((3.5**2 / 4 - 1) ** 0.5)), abs=0.4 / 200**0.5)


def test_covariances_need_a_flat_kernel_or_beta():
    data = two_classes(300, 100, shape=0.55)
    assert error(KernelSpectralClustering(2, FLAT, normalize=True), data) < 0.1
    assert error(KernelSpectralClustering(2, 4 + (u - 2) ** 2, normalize=True), data) < 0.1
    assert error(AlphaBetaClustering(2, 0, 1), data) < 0.1
    assert error(KernelSpectralClustering(2, FLAT, normalize=True, side="largest"), data) > 0.35
    assert error(KernelSpectralClustering(normalize=True), data) > 0.35
    assert error(AlphaBetaClustering(2, 1, 0), data) > 0.35


def test_an_even_activation_is_blind_to_means():
    data = two_classes(200, 100, distance=5) / 10
    assert error(RandomFeatureClustering(2, activations.sin), data) < 0.05
    assert error(RandomFeatureClustering(2, activations.cos), data) > 0.35


def test_averaging_by_source():
    data, estimator = two_classes(400, 100, distance=2), KernelSpectralClustering()
    alone, vector = error(estimator, data), estimator.embedding_
    sources = [f"phone {i // 5}" for i in range(400)]
    assert error(estimator, data, sources=sources) < alone / 2
    assert estimator.embedding_[:, 0] == pytest.approx(vector.reshape(80, 5).mean(axis=1).repeat(5))
    assert not np.ptp(estimator.labels_.reshape(80, 5), axis=1).any()


@pytest.mark.parametrize(
    "estimator",
    [KernelSpectralClustering(4), AlphaBetaClustering(4, 1, 0.1), RandomFeatureClustering(4)],
    ids=repr,
)
def test_four_classes(estimator):
    data, truth = rmt.GaussianMixture(6 * np.eye(4, 60), [1] * 4, [1, 2, 2, 3]).sample(200, rng=0)
    assert adjusted_rand_score(truth, estimator.set_params(random_state=0).fit_predict(data)) > 0.9


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (KernelSpectralClustering(2, FLAT), "normalize=True"),
        (KernelSpectralClustering(2, sp.Max(1 - u, 0) + 1), "slope or a curvature"),
        (KernelSpectralClustering(2, 2.2 - u), "positive degree"),
        (KernelSpectralClustering(2, sp.exp(-200 * u)), "not determined"),
        (KernelSpectralClustering(side="top"), "side must be one of"),
        (KernelSpectralClustering(normalize="no"), "True or False"),
        (KernelSpectralClustering(0), "n_clusters must be at least 1"),
        (KernelSpectralClustering(31), "below the 30 samples"),
        (KernelSpectralClustering(31, n_components=2), "at most the 30"),
        (AlphaBetaClustering(2, -1), "alpha must not be negative"),
        (AlphaBetaClustering(2, 1e300), "alpha must be at most"),
        (RandomFeatureClustering(2, n_features=10**12), "limit"),
        (RandomFeatureClustering(2, rmt.Activation(1e200 * u, u), 10), "too large to multiply"),
        (AlphaBetaClustering(2, 0, 0), "both 0"),
        (RandomFeatureClustering(2, np.tanh), "must be an Activation"),
        (RandomFeatureClustering(2, n_features=0), "n_features must be at least 1"),
        (RandomFeatureClustering(4, n_features=1), "not determined"),
    ],
    ids=str,
)
def test_refusals(estimator, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        estimator.fit(X)


@pytest.mark.parametrize("sources", [[0] * 29, [np.nan] * 30, [None] * 30, [[0, 1]] * 30, [0] * 30])
def test_bad_sources(sources):
    with pytest.raises(rmt.RmtsymError, match="sources"):
        KernelSpectralClustering().fit(X, sources=sources)


@pytest.mark.parametrize("data", [X * (np.arange(30) > 0)[:, None], np.outer([1, 2, 4], [1, 3])])
def test_rows_without_directions(data):
    with pytest.raises(rmt.RmtsymError, match="normalize needs rows"):
        KernelSpectralClustering(normalize=True).fit(data)
