import numpy as np
import pandas as pd
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import load_digits

import rmtsym as rmt
from rmtsym.estimators import CenteredKernelClassifier, LaplacianClassifier, ManifoldClassifier
from rmtsym.models import CenteredKernelRegularization

u = sp.Symbol("u")
GAUSSIAN = sp.exp(-u / 2)
ALL = [
    LaplacianClassifier(GAUSSIAN),
    LaplacianClassifier(GAUSSIAN, exponent=-0.9, power=3),
    LaplacianClassifier(GAUSSIAN, power=4096),
    CenteredKernelClassifier(GAUSSIAN),
    CenteredKernelClassifier(GAUSSIAN, power=4),
    ManifoldClassifier(GAUSSIAN),
]
each_classifier = pytest.mark.parametrize("classifier", ALL, ids=repr)


def problem(labelled, unlabelled, p, distance, seed=0, variances=None):
    """Classes whose means are equally far apart, with the labelled rows first."""
    k = len(labelled)
    truth = np.r_[np.repeat(range(k), labelled), np.repeat(range(k), unlabelled)]
    noise = np.random.default_rng(seed).normal(size=(len(truth), p))
    X = noise * np.sqrt(variances or [1] * k)[truth, None] + distance / 2**0.5 * np.eye(p)[truth]
    return X, np.where(np.arange(len(truth)) < sum(labelled), truth, -1), truth


def accuracy(classifier, X, y, truth):
    return np.mean((classifier.fit(X, y).transduction_ == truth)[y < 0])


X, Y, TRUTH = problem([3, 5], [10, 10], 6, 3)
K = np.exp(-cdist(X, X, "sqeuclidean") / 12)
D, P = K.sum(axis=1), np.eye(28) - 1 / 28
LABELS = np.repeat([-1 / 3, 1 / 5], [3, 5])


def energy(free, weights, factors=1):
    scores = factors * np.r_[LABELS, free]
    return np.sum(weights * np.subtract.outer(scores, scores) ** 2)


def solution(L):
    return -np.linalg.solve(L[8:, 8:], L[8:, :8] @ LABELS)


@pytest.mark.parametrize("exponent", [0, -0.5, -1])
def test_the_laplacian_minimises_its_energy(exponent):
    least = minimize(energy, np.zeros(20), (K, (D / D.mean()) ** exponent), tol=1e-10).x
    scores = LaplacianClassifier(GAUSSIAN, exponent=exponent).fit(X, Y).scores_
    assert scores == pytest.approx(np.r_[LABELS, least], abs=1e-6)


def test_the_centred_kernel_minimises_its_energy_on_a_sphere():
    scores = CenteredKernelClassifier(GAUSSIAN, epsilon=0.2).fit(X, Y).scores_[8:]
    sphere = {"type": "eq", "fun": lambda free: free @ free - scores @ scores}
    least = minimize(energy, 0 * scores + 0.1, (P @ K @ P,), constraints=sphere, tol=1e-13).x
    assert scores == pytest.approx(least, abs=1e-5)
    alpha = 1.2 * np.linalg.eigvalsh((P @ K @ P)[8:, 8:])[-1]
    assert scores == pytest.approx(solution(alpha * np.eye(28) - P @ K @ P))


@pytest.mark.parametrize("power", [2, 5])
def test_iterated_forms_are_matrix_powers(power):
    scores = LaplacianClassifier(GAUSSIAN, power=power).fit(X, Y).scores_[8:]
    expected = solution(np.linalg.matrix_power(np.eye(28) - K / D, power))
    assert scores == pytest.approx(expected, abs=1e-6)  # the null eigenvalue is clipped
    scores = CenteredKernelClassifier(GAUSSIAN, epsilon=0.2, power=power).fit(X, Y).scores_[8:]
    L = 1.2 * np.linalg.eigvalsh(P @ K @ P)[-1] * np.eye(28) - P @ K @ P
    assert scores == pytest.approx(solution(np.linalg.matrix_power(L, power)))


def test_the_manifold_method_is_least_squares():
    basis = np.linalg.eigh(np.eye(28) - K / np.sqrt(np.outer(D, D)))[1][:, :3]
    expected = basis @ np.linalg.lstsq(basis[:8], np.sign(LABELS))[0]
    assert ManifoldClassifier(GAUSSIAN, n_components=3).fit(X, Y).scores_ == pytest.approx(expected)


@each_classifier
@settings(max_examples=8)
@given(st.lists(st.integers(1, 5), min_size=2, max_size=4), st.integers(0, 99))
def test_the_order_of_rows_is_nothing_and_predict_extends_the_fit(classifier, labelled, seed):
    X, y, _ = problem(labelled, [8] * len(labelled), 5, 3, seed)
    fitted, order = clone(classifier).fit(X, y), np.random.default_rng(seed).permutation(len(y))
    tolerance = 1e-6 * np.abs(fitted.scores_).max()
    assert fitted.decision_function(X[y < 0]) == pytest.approx(fitted.scores_[y < 0], abs=tolerance)
    shuffled = clone(classifier).fit(X[order], y[order])
    assert shuffled.scores_ == pytest.approx(fitted.scores_[order], abs=tolerance)
    assert np.array_equal(fitted.transduction_[y >= 0], y[y >= 0])


@each_classifier
def test_new_samples_with_unequal_numbers_of_labels(classifier):
    fitted = clone(classifier).fit(*problem([5, 15], [60, 60], 50, 6)[:2])
    new, _, truth = problem([0, 0], [600, 600], 50, 6, seed=1)
    assert fitted.score(new, truth) > 0.85


def test_the_exponent_removes_the_bias_of_traces():
    data = problem([40, 40], [80, 80], 400, 5, variances=[1, 1.2])
    assert accuracy(LaplacianClassifier(GAUSSIAN), *data) > 0.85
    assert accuracy(LaplacianClassifier(GAUSSIAN, exponent=0), *data) < 0.7


def test_only_the_centred_kernel_gains_from_unlabelled_data():
    theory = CenteredKernelRegularization(2.25, 0.1, 3)
    draws = [problem([5, 5], [150, 150], 100, 3, seed) for seed in range(12)]
    centred = np.mean([accuracy(CenteredKernelClassifier(), *data) for data in draws])
    laplacian = np.mean([accuracy(LaplacianClassifier(), *data) for data in draws])
    assert centred == pytest.approx(theory.accuracy(), abs=0.03)
    assert laplacian == pytest.approx(theory.laplacian_accuracy(), abs=0.05)
    assert centred > laplacian + 0.1


def test_the_default_epsilon_suits_many_classes():
    images, truth = (part[:400] for part in load_digits(return_X_y=True))
    data = images, np.where(np.arange(400) < 50, truth, -1), truth
    default = accuracy(CenteredKernelClassifier(), *data)
    assert default > accuracy(LaplacianClassifier(), *data) - 0.03 > 0.7
    assert default > accuracy(CenteredKernelClassifier(epsilon=0.03), *data) + 0.1


@each_classifier
@pytest.mark.parametrize("kind", [list, np.array])
def test_names_as_labels(classifier, kind):
    y = kind([["one", "two", -1][label] for label in Y])
    fitted, numbered = clone(classifier).fit(X, y), clone(classifier).fit(X, Y)
    assert fitted.classes_.tolist() == ["one", "two"]
    assert np.array_equal(fitted.predict(X) == "two", numbered.predict(X))


def test_numbers_as_objects_and_classes_as_a_set():
    fitted = LaplacianClassifier().fit(X, Y.astype(object), classes={0, 1})
    assert np.array_equal(fitted.scores_, LaplacianClassifier().fit(X, Y).scores_)


@pytest.mark.parametrize("names", [[0, 1, -1], ["one", "two", -1]])
def test_the_score_leaves_out_unlabelled_rows(names):
    fitted = LaplacianClassifier().fit(X, [names[label] for label in Y])
    y = [*fitted.predict(X[:3]).tolist(), *[-1] * 25]
    y[0] = names[y[0] == names[0]]  # the other class
    assert fitted.score(X, y) == pytest.approx(2 / 3)
    assert fitted.score(X, y, sample_weight=range(1, 29)) == pytest.approx(5 / 6)
    with pytest.raises(rmt.RmtsymError, match="only -1"):
        fitted.score(X, [-1] * 28)


@pytest.mark.parametrize(
    ("y", "classes", "message"),
    [
        (np.minimum(Y, 0), None, "at least two classes"),
        (np.full(28, -1), None, "at least two classes"),
        (2 * TRUTH - 1, None, "-1 marks an unlabelled sample"),
        (Y, [0, 1, 2], r"no labels of the classes \[2\]"),
        (Y, [0], "not in classes"),
        (np.where(Y < 0, np.nan, Y), None, "Mark an unlabelled sample with -1"),
        (np.where(Y < 0, None, Y), None, "Mark an unlabelled sample with -1"),
        (["one", "two"] + [np.nan] * 26, None, "Mark an unlabelled sample with -1"),
        (np.ma.masked_less(Y, 0), None, "y has masked entries"),
        (Y[1:], None, "each of the 28 rows"),
        (Y + 0.5, None, "continuous"),
    ],
)
def test_bad_labels(y, classes, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        LaplacianClassifier().fit(X, y, classes=classes)


@pytest.mark.parametrize(
    ("classifier", "message"),
    [
        (LaplacianClassifier(1 + u), "must be decreasing"),
        (CenteredKernelClassifier(sp.exp(-((u - 2.5) ** 2))), "must be decreasing"),
        (LaplacianClassifier(4 - u), "must not be negative"),
        (ManifoldClassifier(4 - u), "must not be negative"),
        (LaplacianClassifier(sp.exp(-200 * u)), "cut off from every label"),
        (LaplacianClassifier(sp.exp(-200 * u), power=2), "connected graph"),
        (ManifoldClassifier(sp.exp(-200 * u)), "do not determine"),
        (LaplacianClassifier(sp.exp(-u / 10**15)), "narrower kernel"),
        (CenteredKernelClassifier(sp.exp(-200 * u)), "0 between all the samples"),
        (LaplacianClassifier(exponent=1e5), "exponent near"),
        (LaplacianClassifier(exponent=u), "must be a number"),
        (LaplacianClassifier(power=10**7), "limit is 1000000"),
        (LaplacianClassifier(power=1.5), "power must be an integer"),
        (CenteredKernelClassifier(epsilon=0), "epsilon must be positive"),
        (CenteredKernelClassifier(epsilon=1e-30), "epsilon must be between"),
        (ManifoldClassifier(n_components=9), "at most the 8 labels"),
    ],
    ids=str,
)
def test_refusals(classifier, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        classifier.fit(X, Y)


def test_an_unlabelled_sample_that_the_centred_kernel_cannot_see():
    with pytest.raises(rmt.RmtsymError, match="away from the mean"):
        CenteredKernelClassifier(9 - u).fit([[-1], [0], [1]], [0, -1, 1])


def test_a_graph_in_pieces_needs_a_label_in_each():
    apart, classifier = X + 1000 * TRUTH[:, None], LaplacianClassifier(GAUSSIAN)
    with pytest.raises(rmt.RmtsymError, match="underflows"):
        classifier.fit(apart, Y)
    apart = X + 20 * TRUTH[:, None]
    assert np.array_equal(classifier.fit(apart, Y).transduction_, TRUTH)
    with pytest.raises(rmt.RmtsymError, match="so far from the fitted samples"):
        classifier.predict(X + 1000)
    with pytest.raises(rmt.ConvergenceError, match="cut off"):
        classifier.fit(apart, np.r_[0, 1, [-1] * 26])


@pytest.mark.parametrize(
    ("dtype", "label"), [("uint8", "255"), ("uint64", "18446744073709551615"), ("U1", "'-'")]
)
def test_a_mark_that_the_labels_cannot_hold_is_no_class(dtype, label):
    X, y, _ = problem([5, 5], [10, 10], 8, 4)
    classifier, message = LaplacianClassifier(GAUSSIAN), f"label {label}, which is what -1 becomes"
    with pytest.raises(rmt.RmtsymError, match=message):
        classifier.fit(X, y.astype(dtype))
    with pytest.raises(rmt.RmtsymError, match=message):
        classifier.fit(X, y).score(X, y.astype(dtype))
    assert len(classifier.fit(X[:10], y[:10].astype(dtype)).classes_) == 2


def test_boolean_labels_cannot_mark_a_sample():
    X, y, truth = problem([5, 5], [10, 10], 8, 4)
    with pytest.warns(UserWarning, match="every sample counts as labelled"):
        LaplacianClassifier(GAUSSIAN).fit(X, y.astype(bool))
    marked = np.array([-1 if label < 0 else bool(label) for label in y], object)
    fitted = LaplacianClassifier(GAUSSIAN).fit(X, marked)
    assert fitted.score(X, truth.astype(bool)) == clone(fitted).fit(X, y).score(X, truth)


def test_a_mark_that_was_a_float_before_it_was_text():
    X, y, _ = problem([5, 5], [10, 10], 8, 4)
    fitted = LaplacianClassifier(GAUSSIAN).fit(X, y.astype(float).astype(str))
    assert fitted.classes_.tolist() == ["0.0", "1.0"]
    cut = LaplacianClassifier(GAUSSIAN).fit(X, y.astype(float).astype("U3"))
    assert cut.classes_.tolist() == ["0.0", "1.0"]


def test_a_mark_that_a_nullable_column_cannot_hold_is_no_class():
    X, y, _ = problem([5, 5], [10, 10], 8, 4)
    with pytest.raises(rmt.RmtsymError, match="label 255, which is what -1 becomes"):
        LaplacianClassifier(GAUSSIAN).fit(X, pd.Series(y).astype("uint8").astype("UInt8"))
