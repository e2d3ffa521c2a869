import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import kstest, sem

import rmtsym as rmt
from rmtsym.estimators import LaplacianClassifier
from rmtsym.models import CenteredKernelRegularization, LaplacianRegularization

REFERENCE = json.loads((Path(__file__).parents[1] / "data/semi_supervised.json").read_text())
u, beta = sp.symbols("u beta", real=True)
width, c_l, c_u = sp.symbols("width c_l c_u", positive=True)
GAUSSIAN = sp.exp(-u / 2)


def classes(p, distance=3, trace=0, shape=0, shares=None):
    means = np.zeros((2, p))
    means[1, :2] = distance / 2**0.5
    second = 1 + trace / p**0.5 + np.resize([shape, -shape], p)
    return rmt.GaussianMixture(means, [1, second], shares)


def quadratic(tau, f=1, slope=-0.5, curvature=1):
    return f + slope * (u - tau) + curvature * (u - tau) ** 2 / 2


@pytest.mark.parametrize("case", REFERENCE["laplacian"])
def test_reference(case):
    p, labelled, unlabelled = case["p"], case["labelled"], case["unlabelled"]
    mixture = classes(p, case["distance"], case["trace"], case["shape"], unlabelled)
    second = (labelled[1] + unlabelled[1]) / sum(labelled + unlabelled)
    kernel = quadratic(2 + 2 * second * case["trace"] / p**0.5, *case["taylor"])
    counts = sum(labelled) / p, sum(unlabelled) / p
    model = LaplacianRegularization(kernel, mixture, *counts, case["beta"], labelled)
    expected = [*case["means"], *case["variances"], case["accuracy"]]
    assert [*np.ravel(model.scores()), model.accuracy()] == pytest.approx(expected, rel=5e-9)


MODELS = {
    "means": LaplacianRegularization(GAUSSIAN, classes(150), 0.8, 1),
    "unequal shares": LaplacianRegularization(
        1 / (1 + u), classes(150, shares=[2, 1]), 0.8, 1, label_shares=[1, 3]
    ),
    "traces": LaplacianRegularization(quadratic(2.16), classes(150, 2, trace=2), 0.8, 1, beta=-1),
    "shapes": LaplacianRegularization(quadratic(2), classes(150, 0, shape=0.9), 2, 1),
}


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_simulation(model):
    assert rmt.verify(model, rng=0)


@pytest.mark.parametrize(
    ("name", "change", "check"),
    [
        ("means", {"mixture": classes(150, 3.4)}, "separation"),
        ("means", {"labelled": 0.45}, "variance 0"),
        ("unequal shares", {"label_shares": [1, 2.7]}, "label_bias"),
        ("traces", {"beta": 1}, "midpoint"),
        ("traces", {"mixture": classes(150, 2, trace=0)}, "trace_bias"),
        ("shapes", {"kernel": quadratic(2, curvature=0.5)}, "separation"),
    ],
)
def test_wrong_twins(name, change, check):
    report = rmt.verify(replace(MODELS[name], **change), trials=24, rng=0, against=MODELS[name])
    assert check in [c.name for c in report.checks if not c.passed]


def test_the_offset_of_the_means_falls_like_one_over_root_p():
    rng, offsets = np.random.default_rng(0), []
    for p in 36, 324:
        model = LaplacianRegularization(GAUSSIAN, classes(p, trace=2), 0.5, 0.5)
        offsets.append([model.simulate(p, rng)["midpoint"] for _ in range(60)])
    small, large = np.array(offsets)
    assert abs(small.mean() - 3 * large.mean()) < 3.5 * np.hypot(sem(small), 3 * sem(large))
    assert small.mean() < 2 * large.mean() < 0


def test_the_estimators_scores_have_this_gaussian_law():
    model = LaplacianRegularization(GAUSSIAN, classes(400), 1, 2)
    X, truth = model.mixture.sample(1200, rng=0)
    y = np.where(np.arange(1200) % 3, -1, truth)
    scores = 1200 * 400 * LaplacianClassifier(GAUSSIAN).fit(X, y).scores_
    means, variances = np.array(model.scores())[:, truth]
    standard = ((scores - means) / variances**0.5)[y < 0]
    assert kstest(standard, "norm").statistic < 0.1 < kstest(2 * standard, "norm").statistic


def test_a_gaussian_kernel_cannot_use_traces():
    family = LaplacianRegularization(sp.Lambda(u, sp.exp(-u / width)), classes(100, 0, 2), 1, 1)
    first, second = family.scores().means
    assert sp.simplify(second - first) == sp.Rational(2, 25) / width**2  # 2(f″/f)Δt²/p
    assert replace(family, kernel=quadratic(2.2)).accuracy() > 0.65


def test_formulas_agree_with_numbers():
    kernel, mixture = sp.Lambda(u, 1 / (width + u)), classes(25, 2, 1, 0.5, [1, 2])
    family = LaplacianRegularization(kernel, mixture, c_l, c_u, beta, [3, 2])
    values = {width: 3, c_l: 0.5, c_u: 2, beta: -1}
    model = pickle.loads(pickle.dumps(family)).subs(values)
    for name in "accuracy", "label_bias", "trace_bias":
        expected = pytest.approx(getattr(model, name)(), rel=1e-12)
        assert float(getattr(family, name)().subs(values)) == expected
        assert family.lambdify(name, list(values))(*values.values()) == expected


@settings(max_examples=15)
@given(st.floats(0.1, 5), st.floats(0.01, 100), st.floats(0.01, 100))
def test_unlabelled_data_do_not_help(distance, labelled, unlabelled):
    model = LaplacianRegularization(GAUSSIAN, classes(50, distance), labelled, [unlabelled, 1])
    other = CenteredKernelRegularization(distance**2 / 4, labelled, 1)
    assert model.accuracy() == pytest.approx([other.laplacian_accuracy()] * 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kernel": 1 - u}, "must be positive"),
        ({"kernel": 1 - u, "beta": beta}, "must be positive"),
        ({"kernel": sp.exp(-((u - 2) ** 2))}, "sloping"),
        ({"kernel": sp.exp(-((u - 2.001) ** 2))}, "sloping"),
        ({"kernel": 4 - u + abs(u - 2) / 2}, "smooth"),
        ({"kernel": "exp(-u)"}, "sympy expression"),
        ({"mixture": np.eye(2)}, "must be a GaussianMixture"),
        ({"mixture": rmt.GaussianMixture(np.eye(3, 50), [1, 1, 1])}, "two classes"),
        ({"mixture": classes(2, 0.1)}, "dimensions"),
        ({"label_shares": [0, 1]}, "without labels"),
        ({"labelled": 0}, "labelled must be positive"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        replace(MODELS["means"], **change)


@pytest.mark.parametrize(
    ("name", "n", "message"),
    [("means", 200, "multiple"), ("traces", 300, "traces differ"), ("means", 15_000, "limit")],
)
def test_bad_dimensions(name, n, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        MODELS[name].simulate(n)
