"""What users pass, and what they are told."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from numpy.testing import assert_allclose

import rmtsym as rmt
from rmtsym import covariance as cov

C = np.array([[3, 1], [1, 1]])
CLASSES = [[[1, 0], [0, 3]], [[2, 1], [1, 1]]]
m, z, v = sp.symbols("m z v")


@pytest.mark.parametrize("form", [np.ndarray.tolist, np.float32, pd.DataFrame, sp.Matrix])
@pytest.mark.parametrize(
    "model",
    [
        lambda c: cov.sample_covariance(c, 0.5),
        lambda c: cov.information_plus_noise(c, 0.5, 1),
        cov.variance_profile,
        lambda c: cov.per_sample([c, np.diag([1, 2])], [1, 2]),
    ],
)
def test_containers(model, form):
    law, clean = model(form(C)), model(C.astype(float))
    assert law == clean
    assert hash(law) == hash(clean)
    for same in (law, law.copy(), pickle.loads(pickle.dumps(law))):
        assert_allclose(same.resolvent(1j), clean.resolvent(1j), rtol=1e-14)


def test_a_law_keeps_its_own_copy_of_an_array():
    values, profile = np.array([1.0, 4.0]), np.random.default_rng(0).random((30, 20))
    first, second = cov.sample_covariance(values, 0.5), cov.variance_profile(profile)
    mean, values[:], profile[:] = profile.mean(), 0, 0
    assert_allclose(first.resolvent(-1)[1, 1], 0.2601, atol=1e-4)
    assert_allclose(float(second.mean()), mean)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_round_off_in_a_singular_matrix_is_no_eigenvalue(dtype):
    y = np.random.default_rng(0).standard_normal((10, 40)).astype(dtype)
    assert cov.sample_covariance(y.T @ y, 0.1).atoms() == {0: sp.Rational(3, 4)}
    assert cov.per_sample([y.T @ y], [400]).atoms() == {0: sp.Rational(3, 4)}


def test_round_off_does_not_split_a_repeated_eigenvalue():
    law = cov.sample_covariance(np.pi * np.eye(200) + 0.1, 0.5)
    assert law.equation(m, z).degree(m) == 3


def test_models_without_noise():
    assert_allclose(cov.information_plus_noise(C, 1, 0).resolvent(0), np.linalg.inv(C))
    assert_allclose(cov.information_plus_noise(C, 1, 0).bilinear_form(np.square, [1, 0]), 10)
    for zero in (cov.variance_profile([[0, 0]]), cov.doubly_correlated([0], C, 1)):
        assert zero.atoms() == {0: 1}
        assert_allclose(zero.resolvent(-2), np.eye(2) / 2, atol=1e-15)


def test_shapes_and_print():
    law = cov.per_sample(CLASSES, [1, 3])
    assert law.resolvent([[1j, 2, 3]]).shape == (1, 3, 2, 2)
    assert law.resolvent([]).shape == (0, 2, 2)
    assert law.matrix(7, rng=0).shape == (7, 7)
    assert repr(law) == "per_sample([[[1, 0], [0, 3]], [[2, 1], [1, 1]]], [1, 3])"
    assert cov.per_sample([*CLASSES, C], [1, 3, 0]) == law


LARGE = np.add.outer(np.arange(30.0), np.arange(20.0)) + 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cov.sample_covariance([1, -1], 1), "population must have no negative"),
        (lambda: cov.sample_covariance([[1, 2], [2, 1]], 1), "no negative eigenvalues, got -1"),
        (lambda: cov.sample_covariance([[1, 2], [0, 1]], 1), "population must be a symmetric"),
        (lambda: cov.sample_covariance(np.ones((5, 2)), 1), r"pass Y.T @ Y / len\(Y\)"),
        (lambda: cov.sample_covariance([[v, 1], [1, 2]], 1), "Pass its eigenvalues"),
        (lambda: cov.sample_covariance([], 1), "population must be"),
        (lambda: cov.sample_covariance("12", 1), "population must"),
        (lambda: cov.doubly_correlated([1, np.nan], 1, 1), "rows must be finite"),
        (lambda: cov.doubly_correlated(1, 1, 0), "ratio must be positive"),
        (lambda: cov.information_plus_noise([1, 2], 2, 1), "1/2 of the eigenvalues of signal"),
        (lambda: cov.information_plus_noise([1, 2], 1, -1), "noise_variance must not be negative"),
        (lambda: cov.variance_profile([1, 2]), "one row for each sample"),
        (lambda: cov.variance_profile([[1, 2], [1]]), "unequal sizes"),
        (lambda: cov.variance_profile([[1, -2]]), r"variances .* -2.0 at index \[0, 1\]"),
        (lambda: cov.variance_profile([[1, v], [2, 1]]).subs({v: -1}), "no negative variance"),
        (lambda: cov.variance_profile([[1j, 1]]), "must be real"),
        (lambda: cov.variance_profile(LARGE * v), "limit with symbols"),
        (lambda: cov.per_sample(C, [10]), r"write per_sample\(\[C\]"),
        (lambda: cov.per_sample(np.ones((2, 2, 3)), [1, 1]), "square matrices"),
        (lambda: cov.per_sample([C, -C], [1, 1]), r"covariances\[1\] must have no negative"),
        (lambda: cov.per_sample(CLASSES, [1, -1]), r"counts\[1\] must not be negative"),
        (lambda: cov.per_sample(CLASSES, [0, 0]), "sum of the counts must be positive"),
        (lambda: cov.per_sample(CLASSES, [v, 1]).resolvent(1j), "still has the symbols v"),
        (lambda: cov.per_sample(CLASSES, [1e9, 1]).matrix(100, entries="uniform"), "the limit"),
        (lambda: cov.variance_profile(np.eye(40)).pdf(1), "40 independent blocks"),
        (lambda: cov.sample_covariance(rmt.Uniform(), 1).resolvent(1j), "has no eigenvectors"),
        (lambda: cov.sample_covariance(C, 2).resolvent(0), "is an atom"),
        (lambda: cov.sample_covariance(C, 2).bilinear_form(np.log, [1, 0]), "f must be finite"),
        (lambda: cov.sample_covariance(C, 2).bilinear_form(np.cos, [1]), "each of the 2 columns"),
        (lambda: cov.variance_profile(LARGE).equation(m, z), "past the limit for an equation"),
        (lambda: cov.variance_profile(LARGE).pdf(1, dps=30), "double precision only"),
        (lambda: cov.variance_profile(np.tri(7)).cdf(1), "does not grow like"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        call()
