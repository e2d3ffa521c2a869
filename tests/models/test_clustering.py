"""What all the models of clustering share."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import ndtr

import rmtsym as rmt
from rmtsym import GaussianMixture
from rmtsym.models import AlphaBetaKernel, LaplacianClustering, SubspaceClustering
from tests.models.clustering_cases import (
    FLAT,
    GAUSSIAN,
    alpha_beta,
    quadratic,
    table,
    three_classes,
    two,
    u,
    unequal,
    with_trace_weight,
)

# ---- Against simulation

GAPPED = np.resize([0.2] * 9 + [8], 100)
CASES = {
    "means": (LaplacianClustering, GAUSSIAN, two(16, share=0.25), 2),
    "traces": (LaplacianClustering, with_trace_weight(0.75), two(traces=4), 2),
    "left": (LaplacianClustering, quadratic(2, -1, -0.5), two(traces=4), 2),
    "uninformative": (LaplacianClustering, with_trace_weight(2), two(), 2),
    "blind": (LaplacianClustering, GAUSSIAN, two(traces=4), 2),
    "rising": (LaplacianClustering, quadratic(2, 0.5, 0.125), two(16), 2),
    "in a gap": (LaplacianClustering, GAUSSIAN, two(12, base=GAPPED), 2),
    "unequal": (LaplacianClustering, with_trace_weight(0.5), unequal(), 2),
    "three": (LaplacianClustering, GAUSSIAN, three_classes(), 2),
    "flat": (SubspaceClustering, FLAT, two(contrast=3.5), 2),
    "averaged": (SubspaceClustering, FLAT, two(contrast=3), 2, 2),
    "alpha-beta": (AlphaBetaKernel, alpha_beta(1, 1), two(8, contrast=2), 2),
    "negative": (AlphaBetaKernel, 1 + alpha_beta(2, -1), two(20, contrast=4), 2),
}


@pytest.mark.parametrize("name", CASES)
def test_simulation(name):
    kind, *arguments = CASES[name]
    assert rmt.verify(kind(*arguments), n=400, trials=6, rng=0).passed


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("means", {"mixture": two(24, share=0.25)}),
        ("means", {"ratio": 1.5}),
        ("traces", {"kernel": with_trace_weight(1)}),
        ("flat", {"mixture": two(contrast=4.7)}),
        ("alpha-beta", {"kernel": alpha_beta(1.25, 1)}),
    ],
)
def test_a_wrong_twin_fails(name, change):
    kind, *arguments = CASES[name]
    model = kind(*arguments)
    assert not rmt.verify(replace(model, **change), n=400, trials=12, rng=0, against=model).passed


def test_averaging_lowers_the_simulated_error():
    model = SubspaceClustering(FLAT, two(contrast=2.2), 1, observations=[1, 4])
    measured = np.mean([model.simulate(400, rng=seed)["error"] for seed in range(4)], axis=0)
    assert_allclose(measured, model.error(), atol=0.75 / 400**0.5)
    assert measured[1] < measured[0] / 3


def residual(kind, kernel, mixture, spoil=lambda X, labels: 0):
    """The mean norm of matrix − equivalent, at ratio 4."""
    model, norms = kind(kernel, mixture, 4), []
    for seed in range(3):
        X, labels = mixture.sample(mixture.means.shape[1] // 4, rng=seed)
        equivalent = model.equivalent(*[X, labels][: 1 + (kind is not SubspaceClustering)])
        norms.append(np.linalg.norm(model.matrix(X) - equivalent - spoil(X, labels), 2))
    return np.mean(norms)


@pytest.mark.parametrize(
    "case",
    [
        lambda p: (LaplacianClustering, GAUSSIAN, three_classes(p)),
        lambda p: (LaplacianClustering, with_trace_weight(0.5), unequal(p)),
        lambda p: (SubspaceClustering, FLAT, two(contrast=2, p=p)),
        lambda p: (AlphaBetaKernel, 3 + alpha_beta(2, 1, p) + u**3, two(8, contrast=2, p=p)),
    ],
)
def test_the_equivalent_improves_with_the_dimension(case):
    """Nine times the dimension should give a third of the residual."""
    assert residual(*case(720)) < residual(*case(80)) / 2


def test_the_printed_trace_weight_is_wrong():
    """5f′/(8f) in place of f′/(2f) adds κ·f′/(8f)·ssᵀ."""

    def printed(X, labels):
        s = np.sum((X - X.mean(axis=0)) ** 2, axis=1) / X.shape[1]
        return -np.outer(s - s.mean(), s - s.mean()) / 4

    case = LaplacianClustering, quadratic(1, -1, 1), two(traces=4, p=720)
    model = case[0](*case[1:], 4)
    X, labels = model.mixture.sample(180, rng=0)
    direction = printed(X, labels)
    fitted = np.vdot(model.matrix(X) - model.equivalent(X, labels), direction)
    assert abs(fitted / np.vdot(direction, direction)) < 0.5  # it would be 1


@pytest.mark.parametrize("name", ["means", "flat", "alpha-beta"])
def test_the_bulk_improves_with_the_dimension(name):
    """In the Wasserstein distance, over the width of the bulk."""
    kind, *arguments = CASES[name]
    model, distances = kind(*arguments), []
    law = model.bulk()
    for n, trials in (100, 12), (900, 2):
        bulk = np.mean([model.simulate(n, rng=seed)["bulk"] for seed in range(trials)], axis=0)
        quantiles = law.ppf((np.arange(len(bulk)) + 0.5) / len(bulk))
        distances.append(np.abs(bulk - quantiles).mean() / float(law.var()) ** 0.5)
    assert distances[1] < min(distances[0] / 2, 1.5 / 900**0.5)


@pytest.mark.parametrize("name", ["traces", "unequal", "flat", "alpha-beta"])
def test_a_repeated_mixture_has_the_same_predictions(name):
    kind, kernel, mixture, ratio = CASES[name]
    model = kind(kernel, mixture, ratio)
    block = model._classes.block(4)
    diagonals = np.tile(np.diagonal(block.covariances, axis1=1, axis2=2), 4)
    larger = GaussianMixture(np.tile(block.means, 4), diagonals, block.shares)
    kernel = alpha_beta(1, 1, 400) if kind is AlphaBetaKernel else kernel
    assert_allclose(table(kind(kernel, larger, ratio).outliers()), table(model.outliers()))


# ---- As a model


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_units_do_not_matter(unit):
    for mixture in two(9, traces=3), unequal():
        model = LaplacianClustering(with_trace_weight(0.75), mixture, 2)
        scaled = GaussianMixture(
            mixture.means * unit**0.5, mixture.covariances * unit, mixture.shares
        )
        other = LaplacianClustering(model.kernel(u / unit), scaled, 2)
        assert_allclose(table(other.outliers()), table(model.outliers()), rtol=1e-9)


def test_arrays_symbols_and_pickles():
    c, s = sp.symbols("c s", positive=True)
    family = LaplacianClustering(sp.Lambda(u, sp.exp(-s * u)), two(16), c)
    ratios = np.array([0.5, 2, 20])
    alignment = ((16 - ratios) / 20).clip(min=0)
    sweep = LaplacianClustering(GAUSSIAN, two(16), ratios)
    assert_allclose(sweep.alignment(), alignment)
    assert_allclose(sweep.error(), ndtr(-np.sqrt(alignment / (1 - alignment))))
    assert_allclose(family.lambdify("alignment", (c, s))(ratios, 0.25), alignment)
    assert sp.simplify(family.bulk().var() - 4 * s**2 / c) == 0
    model = family.subs({c: 2, s: 0.5})
    assert model == replace(sweep, ratio=2) == pickle.loads(pickle.dumps(model))
    assert model != replace(model, mixture=two(15))


def test_a_sweep_across_the_threshold_verifies():
    sweep = SubspaceClustering(FLAT, two(contrast=2), [0.8, 8])
    assert sweep.simulate(200, rng=0)["location 0"].mask.tolist() == [False, True]
    assert rmt.verify(sweep, n=200, trials=6, rng=0).passed


def test_plots():
    from matplotlib.figure import Figure

    model = SubspaceClustering(FLAT, two(contrast=3), 1)
    assert rmt.plot(model, rng=0, ax=Figure().add_subplot()).get_xlabel() == "eigenvalue"
    sweep = replace(model, ratio=[0.5, 1, 2])
    assert rmt.plot(sweep, rng=0, ax=Figure().add_subplot()).get_xlabel() == "ratio"


def test_a_mixture_from_data():
    mixture = GaussianMixture([[0, 1], [3, 0]], [[[2, 1], [1, 1]], 0.5], [1, 3])
    X, labels = mixture.sample(40_000, rng=0)
    fitted = GaussianMixture.from_data(X[::-1].tolist(), np.array(["a", "b"])[labels[::-1]])
    assert_allclose(fitted.means, mixture.means, atol=0.06)
    assert_allclose(fitted.covariances, mixture.covariances, atol=0.12)
    assert_array_equal(fitted.shares, mixture.shares)


SIMPLE = LaplacianClustering(GAUSSIAN, two(16), 2)
ONES = np.ones((4, 100))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: replace(SIMPLE, kernel="exp(-u)"), "kernel must be a sympy expression"),
        (lambda: replace(SIMPLE, kernel=np.exp), "kernel must be a sympy expression"),
        (lambda: replace(SIMPLE, kernel=u * sp.Symbol("s")), "one symbol, got s, u"),
        (lambda: replace(SIMPLE, kernel=1 + abs(u - 2)), "twice differentiable at 2"),
        (lambda: replace(SIMPLE, kernel=sp.Piecewise((3 - u, u <= 2), (1, True))), "twice diff"),
        (lambda: replace(SIMPLE, kernel=sp.sqrt(1 - u)), "real and twice"),
        (lambda: replace(SIMPLE, kernel=sp.Function("f")(u)), "real and twice"),
        (lambda: replace(SIMPLE, kernel=1 / u), "finite at 0"),
        (lambda: replace(SIMPLE, kernel=1 - u), "must be positive at"),
        (lambda: replace(SIMPLE, kernel=FLAT), "Use SubspaceClustering"),
        (lambda: replace(SIMPLE, kernel=quadratic(1, -0.01, 1)).error(), "too flat"),
        (lambda: replace(SIMPLE, kernel=sp.exp(-3 * u)).bulk(), "too narrow"),
        (lambda: replace(SIMPLE, mixture=ONES), "must be a GaussianMixture"),
        (lambda: replace(SIMPLE, mixture=two(400)), "means and traces differ"),
        (lambda: replace(SIMPLE, mixture=two(p=4)), "at least 10 dimensions"),
        (lambda: replace(SIMPLE, mixture=two(base=0)), "traces between"),
        (lambda: replace(SIMPLE, mixture=three_classes()).error(), "two classes, got 3"),
        (lambda: replace(SIMPLE, ratio=0), "ratio must be positive"),
        (lambda: replace(SIMPLE, ratio=[1, 2]).outliers(), "one value of ratio"),
        (lambda: replace(SIMPLE, ratio=sp.Symbol("c")).error(), "still has the symbols c"),
        (lambda: replace(SIMPLE, ratio=1e-3).simulate(100), "limit is 20000"),
        (lambda: replace(SIMPLE, ratio=50).simulate(100), "at least 4"),
        (lambda: SIMPLE.simulate(150), "multiple of the mixture's 100"),
        (lambda: SIMPLE.matrix(ONES.T), "100 columns"),
        (lambda: SIMPLE.matrix(ONES * 1e200), "Change the units"),
        (lambda: SIMPLE.matrix(ONES * np.nan), "X must be finite"),
        (lambda: SIMPLE.equivalent(ONES, [0, 1, 2, 0]), "integers from 0 to 1"),
        (lambda: replace(SIMPLE, kernel=3 - u).matrix(ONES * [[0], [9], [0], [9]]), "degree"),
        (lambda: SubspaceClustering(GAUSSIAN, two(), 1), "f′\\(2\\) = 0"),
        (lambda: SubspaceClustering(1 + (u - 2) ** 4, two(), 1), "f″\\(2\\) ≠ 0"),
        (lambda: SubspaceClustering(FLAT, two(), 1, 1.5), "whole numbers"),
        (lambda: SubspaceClustering(FLAT, two(), 1, [1, 2.5]), "whole numbers"),
        (lambda: SubspaceClustering(FLAT, two(contrast=9), 1), "close to their mean"),
        (lambda: SubspaceClustering(FLAT, two(), 1).matrix(0 * ONES), "zeros in row 0"),
        (lambda: AlphaBetaKernel(u**3, two(), 1), "other than 0"),
        (lambda: AlphaBetaKernel(u, two(1), 1).optimal_alpha_over_beta(), "none is best"),
        (lambda: AlphaBetaKernel(u, two(), 0.5).optimal_alpha_over_beta(), "none is best"),
        (lambda: GaussianMixture.from_data(ONES, [0, 1]), "one row for each of the labels"),
        (lambda: GaussianMixture.from_data(ONES, [0, 0, 0, 1]), "got 1 once"),
        (lambda: GaussianMixture.from_data(ONES, [0, 0, np.nan, np.nan]), "must not be missing"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        call()
