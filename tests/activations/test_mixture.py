import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import rmtsym as rmt
from rmtsym import activations as act
from rmtsym.activations import GaussianMixture

SMALL = GaussianMixture([[0, 0], [1, 0]], [1, 2])


def two_classes(p):
    """Unequal classes that differ in mean, trace and shape, each at its critical scale."""
    variances = 1 + 2 / np.sqrt(p) + np.linspace(-0.8, 0.8, p)
    mixture = GaussianMixture(np.eye(2, p) / np.sqrt(p), [1 / p, variances / p], [1, 2])
    return *mixture.sample(p, rng=0), mixture


def test_samples_have_the_means_and_covariances():
    singular = [[1, -2], [-2, 4]]
    mixture = GaussianMixture([[0, 5], [1, 0], [0, 0]], [singular, [1, 3], 2], [2, 1, 1])
    assert_array_equal(mixture.covariances, [singular, np.diag([1, 3]), 2 * np.eye(2)])
    X, labels = mixture.sample(160_000, rng=0)
    for label in range(3):
        # Five standard errors of the least certain entry
        assert_allclose(X[labels == label].mean(axis=0), mixture.means[label], atol=0.045)
        assert_allclose(np.cov(X[labels == label].T), mixture.covariances[label], atol=0.11)
    assert_array_equal(mixture.sample(5, rng=1)[0], mixture.sample(5, rng=1)[0])


@given(st.lists(st.floats(0.01, 100), min_size=1, max_size=5), st.integers(1, 200))
def test_class_sizes_follow_the_shares(shares, n):
    mixture = GaussianMixture(np.zeros((len(shares), 1)), np.ones(len(shares)), shares)
    X, labels = mixture.sample(n, rng=0)
    assert X.shape == (n, 1)
    assert_allclose(np.bincount(labels, minlength=len(shares)), n * mixture.shares, atol=1)


def test_a_mixture_is_immutable_even_after_pickling():
    means = np.zeros((1, 2))
    mixture = GaussianMixture(means, [1])
    means += 1
    for same in mixture, pickle.loads(pickle.dumps(mixture)):
        assert not same.means.any()
        with pytest.raises(ValueError, match="read-only"):
            same.means[0] = 1


def test_the_equivalent_is_the_published_matrix():
    """Liao and Couillet's d₁ ZᵀZ + d₂ U B Uᵀ + d₀ I, in their scaling."""
    p = 30
    X, labels, mixture = two_classes(p)
    J, C, P = np.eye(2)[labels], p * mixture.covariances, np.eye(p) - 1 / p
    traces = np.trace(C, axis1=1, axis2=2)
    average = J.mean(axis=0) @ traces
    t = (traces - average) / np.sqrt(p)
    S = np.einsum("aij,bji->ab", C, C) / p
    phi = np.sum((X - J @ mixture.means) ** 2, axis=1) - J @ traces / p
    U = np.column_stack([J / np.sqrt(p), phi])
    B = np.block([[np.outer(t, t) + 2 * S, t[:, None]], [t, 1]])
    k = act.relu.coefficients(average / p)
    expected = P @ (k.d1 * X @ X.T + k.d2 * U @ B @ U.T + k.d0 * np.eye(p)) @ P
    assert_allclose(act.relu.equivalent_kernel(X, labels, mixture), expected, atol=1e-14)
    assert_allclose(act.identity.equivalent_kernel(X, labels, mixture), P @ X @ X.T @ P, atol=1e-14)


@pytest.fixture(scope="module")
def samples():
    return {p: two_classes(p) for p in (40, 360)}


def operator_norm(matrix):
    return np.abs(np.linalg.eigvalsh(matrix)).max()


@pytest.mark.parametrize("name", [n for n in act.__all__ if n.islower() and n != "identity"])
def test_the_error_falls_with_size(name, named, samples):
    """Nine times the size should leave a third of the error."""
    f, errors = named(name), []
    for p, (X, labels, mixture) in samples.items():
        P = np.eye(p) - 1 / p
        errors.append(operator_norm(P @ f.kernel(X) @ P - f.equivalent_kernel(X, labels, mixture)))
    assert errors[1] < 0.6 * errors[0]


def test_without_centring_the_error_grows(samples):
    small, large = (
        operator_norm(act.relu.kernel(sample[0]) - act.relu.equivalent_kernel(*sample))
        for sample in samples.values()
    )
    assert large > 5 * small


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: GaussianMixture([0, 1], [1, 1]), "means must have one row for each class"),
        (lambda: GaussianMixture([[0], [np.nan]], [1, 1]), "means must be finite"),
        (lambda: GaussianMixture([[0], [1]], 1), "each of the 2 classes, got 1"),
        (lambda: GaussianMixture([[0, 0]], [np.eye(3)]), r"covariances\[0\] must fit"),
        (lambda: GaussianMixture([[0, 0]], [[[1, 1], [0, 1]]]), "must be symmetric"),
        (lambda: GaussianMixture([[0, 0]], [[[1, 2], [2, 1]]]), "eigenvalue -1"),
        (lambda: GaussianMixture([[0, 0]], [-1]), "positive semi-definite"),
        (lambda: GaussianMixture([[0], [1]], [1, 1], [1, 0]), "shares must be 2 positive"),
        (lambda: SMALL.sample(0), "n must be at least 1"),
        (lambda: SMALL.sample(10**11), "limit in this dimension"),
        (lambda: GaussianMixture(np.zeros((1, 10**5)), [1]), "means has 100000 columns"),
        (lambda: GaussianMixture.from_data(np.zeros((2, 10**5)), [0, 0]), "X has 100000 columns"),
        (lambda: act.relu.equivalent_kernel(np.ones((10**5, 2)), [0] * 10**5, SMALL), "limit"),
        (lambda: act.relu.equivalent_kernel(np.eye(3), [0, 1, 1], SMALL), "mixture's 2 columns"),
        (lambda: act.relu.equivalent_kernel(np.eye(2), [-1, 1], SMALL), "integers from 0 to 1"),
        (lambda: act.relu.equivalent_kernel(np.eye(2), [0], SMALL), "labels must be 2"),
        (lambda: act.relu.equivalent_kernel(np.eye(2), [0, 1], None), "must be a GaussianMixture"),
        (lambda: act.relu.equivalent_kernel([[1]], [0], GaussianMixture([[0]], [0])), "only zero"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        call()
