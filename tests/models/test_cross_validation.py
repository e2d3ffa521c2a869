import numpy as np
import pandas as pd
import pytest
from flint import fmpq, fmpq_mat
from hypothesis import given, settings
from hypothesis import strategies as st

import rmtsym as rmt
from rmtsym.models import RandomFeatures, gcv, leave_one_out

ESTIMATES = pytest.mark.parametrize("estimate", [gcv, leave_one_out])


def refitted(X, y, ridge):
    """In exact arithmetic, with a ridge of 1e-50 for none."""
    ridge, misses = fmpq(*(ridge or 1e-50).as_integer_ratio()), []
    for i in range(len(y)):
        rest, labels = (fmpq_mat(np.delete(a, i, axis=0).tolist()) for a in (X, y))
        gram = rest * rest.transpose() + fmpq_mat(np.eye(len(y) - 1, dtype=int).tolist()) * ridge
        fit = fmpq_mat([X[i].tolist()]) * rest.transpose() * gram.solve(labels)
        misses.append(y[i] - [float(entry) for entry in fit.entries()])
    return np.mean(np.square(misses))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(2, 9), st.integers(1, 12), st.sampled_from([0, 1e-9, 0.3, 1e9]), st.booleans())
def test_leave_one_out_is_refitting(n, p, ridge, repeated):
    rng = np.random.default_rng([n, p])
    X, y = rng.integers(-9, 10, (n, p)), rng.integers(-9, 10, (n, 2))
    if repeated:  # then some samples can be fitted exactly and others cannot
        X[0] = X[1]
    expected = refitted(X, y, ridge)
    assert leave_one_out(X, y, ridge) == pytest.approx(expected, rel=1e-9)
    assert leave_one_out(X @ X.T, y, ridge, kernel=True) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(("p", "ridge"), [(3, 0), (3, 0.5), (8, 0.5), (20, 0.01)])
def test_gcv_is_the_residual_over_the_degrees_of_freedom_left(p, ridge):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((8, p)), rng.standard_normal(8)
    hat = X @ np.linalg.solve(X.T @ X + ridge * np.eye(p), X.T)
    expected = np.mean((y - hat @ y) ** 2) / (1 - np.trace(hat) / 8) ** 2
    assert gcv(X, y, ridge) == pytest.approx(expected, rel=1e-10)


@ESTIMATES
@pytest.mark.parametrize("p", [3, 20])
def test_the_ends_of_the_path(estimate, p):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((8, p)), rng.standard_normal(8)
    (none, tiny), (huge, _) = estimate(X, y, [[0, 1e-12], [1e300, 1]])
    assert none == pytest.approx(tiny, rel=1e-10)
    assert huge == pytest.approx(np.mean(y**2)) == estimate(0 * X, y, 0)


@ESTIMATES
def test_the_estimates_tend_to_the_predicted_test_error(estimate):
    rng, (n, d, m), ridges = np.random.default_rng(0), (400, 200, 300), [0, 0.01, 1]
    X = rng.standard_normal((n, d)) / np.sqrt(d)
    F = np.tanh(X @ rng.standard_normal((d, m))) / np.sqrt(m)
    y = X @ rng.standard_normal((d, 200)) + 0.5 * rng.standard_normal((n, 200))
    model = RandomFeatures(rmt.activations.tanh, d / n, d / m, ridges, 0.25)
    measured, predicted = estimate(F, y, ridges), model.test_error()
    assert np.abs(measured / predicted - 1).max() < 0.05
    assert np.abs(measured / (predicted - 0.25) - 1).min() > 0.05  # the noise is included


@ESTIMATES
@pytest.mark.parametrize("kind", [np.ndarray.tolist, np.float32, pd.DataFrame, np.asfortranarray])
def test_containers_agree(estimate, kind):
    X, y = np.random.default_rng(0).integers(-9, 9, (2, 6, 3))
    assert estimate(kind(X), kind(y), 1) == estimate(X * 1.0, y * 1.0, 1.0)


@ESTIMATES
def test_a_singular_kernel_in_single_precision(estimate):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((40, 5)), rng.standard_normal(40)
    rounded = estimate(np.float32(X @ X.T), y, 0, kernel=True)
    assert rounded == pytest.approx(estimate(X, y, 0), rel=1e-5)


@ESTIMATES
@pytest.mark.parametrize(
    ("X", "y", "ridge", "kernel", "message"),
    [
        ([[1], [np.nan]], [1, 2], 1, False, r"X must be finite, got nan at index \[1, 0\]"),
        ([[1], [2]], [1, np.inf], 1, False, "y must be finite"),
        ([[1], [2]], [1, 2, 3], 1, False, r"shapes \(2, 1\) and \(3,\)"),
        ([1, 2], [1, 2], 1, False, "single feature"),
        (np.empty((0, 2)), [], 1, False, "one row for each label"),
        ([[1], [2]], [1, 2], [1, -1], False, "ridge must not be negative, got -1"),
        ([[1e200], [2]], [1, 2], 1, False, "Change the units"),
        ([[1], [2]], [1, 2], 1, True, "square and symmetric"),
        ([[1, 2], [0, 1]], [1, 2], 1, True, "square and symmetric"),
        ([[1, 2], [2, 1]], [1, 2], 1, True, "negative eigenvalues, got -1"),
        ([[1], [2]], [1, 2], 1, "rbf", "True or False"),
    ],
)
def test_errors(estimate, X, y, ridge, kernel, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        estimate(X, y, ridge, kernel=kernel)
