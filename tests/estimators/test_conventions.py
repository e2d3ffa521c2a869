"""What the estimators of labels share: scikit-learn's conventions, and how they take input."""

import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import estimator_checks_generator
from sklearn.utils.validation import check_is_fitted

import rmtsym as rmt
from rmtsym import estimators
from rmtsym.estimators import (
    CenteredKernelClassifier,
    KernelSpectralClustering,
    LaplacianClassifier,
)

u, width = sp.symbols("u width")
ALL = [getattr(estimators, name)() for name in estimators.__all__ if "Shrinkage" not in name] + [
    LaplacianClassifier(sp.exp(-u / 2), power=4),
    CenteredKernelClassifier(sp.exp(-u / 2), power=2),
]
each_estimator = pytest.mark.parametrize("estimator", ALL, ids=repr)
X = np.random.default_rng(0).integers(-3, 4, (30, 8)) + np.repeat([0, 3], 15)[:, None]
Y = np.r_[0, 0, [-1] * 26, 1, 1]


def cannot_apply(estimator):
    reason = "it uses -1 as a class, which here marks an unlabelled sample"
    return {"check_classifiers_classes": reason} if is_classifier(estimator) else {}


@pytest.mark.parametrize(
    ("estimator", "check"),
    [
        pair
        for e in ALL
        for pair in estimator_checks_generator(
            e, expected_failed_checks=cannot_apply(e), mark="skip"
        )
    ],
    ids=lambda part: getattr(getattr(part, "func", part), "__name__", repr(part)),
)
def test_scikit_learn(estimator, check):
    check(estimator)


def fresh(estimator):
    estimator = clone(estimator)
    return estimator if is_classifier(estimator) else estimator.set_params(random_state=0)


def outcome(estimator):
    return estimator.scores_ if is_classifier(estimator) else estimator.eigenvalues_


@each_estimator
def test_containers_agree(estimator):
    expected = outcome(fresh(estimator).fit(X.astype(float), Y))
    for data in X, X.tolist(), X.astype(np.float32), X.astype(np.int8), pd.DataFrame(X):
        assert outcome(fresh(estimator).fit(data, pd.Series(Y))) == pytest.approx(expected)


@each_estimator
@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.where(X == 0, np.nan, X), "NaN"),
        (np.ma.masked_equal(X, 0), "masked"),
        (np.ones((30, 4)), "rows that differ"),
        (X * 1e200, "Change the units"),
        (X[:, 0], "2D array"),
        (np.zeros((20_001, 1)), "limit .* is 20000"),
    ],
    ids=["nan", "masked", "constant", "huge", "flat", "long"],
)
def test_bad_data_leave_the_estimator_as_it_was(estimator, data, message):
    estimator = fresh(estimator)
    with pytest.raises(rmt.RmtsymError, match=message):
        estimator.fit(data, Y)
    with pytest.raises(NotFittedError):
        check_is_fitted(estimator)


def test_a_failed_refit_keeps_the_last_fit():
    estimator = LaplacianClassifier().fit(X, Y)
    before = estimator.predict(X)
    with pytest.raises(rmt.RmtsymError, match="two classes"):
        estimator.fit(X[:, :3], np.minimum(Y, 0))
    assert np.array_equal(pickle.loads(pickle.dumps(estimator)).predict(X), before)


@pytest.mark.parametrize("method", [KernelSpectralClustering, LaplacianClassifier])
@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        ("exp(-u)", "sympy expression"),
        (np.exp, "sympy expression"),
        (sp.exp(-u / width), "one symbol"),
        (sp.Lambda(u, sp.exp(-u / width)), "Give width a value"),
        (1 - u, "positive at the mean squared distance"),
        (sp.exp(-1000 * u), "underflows"),
        (1 / u, "finite"),
        (sp.sqrt(14 - u), "finite"),
        (sp.Function("f")(u), "cannot be evaluated"),
    ],
    ids=str,
)
def test_bad_kernels(method, kernel, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        method(kernel=kernel).fit(X, Y)


@pytest.mark.parametrize("estimator", [KernelSpectralClustering(), LaplacianClassifier()], ids=repr)
def test_the_default_kernel_has_no_units_and_no_origin(estimator):
    expected = outcome(fresh(estimator).fit(X, Y))
    for data in X * 1e-30, X * 1e30, X + 1e9:
        assert outcome(fresh(estimator).fit(data, Y)) == pytest.approx(expected, rel=1e-6)


@each_estimator
def test_memory_is_a_few_kernel_matrices(estimator):
    """At 8 matrices, 5000 samples take 1.6 GB."""
    n = 700
    data, y = np.random.default_rng(0).normal(size=(n, 20)), np.r_[0, 1, [-1] * (n - 2)]
    fresh(estimator).fit(X, Y)
    tracemalloc.start()
    try:
        fresh(estimator).fit(data, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 8 * n**2


def test_numpys_global_seed_is_left_alone():
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    estimators.RandomFeatureClustering(n_features=20).fit(X)
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002


def test_scikit_learn_is_an_extra():
    code = (
        "import sys, rmtsym; assert 'sklearn' not in sys.modules;"
        "sys.modules['sklearn'] = None; rmtsym.estimators"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install "rmtsym[sklearn]"' in result.stderr
