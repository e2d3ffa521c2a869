from dataclasses import replace

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar

import rmtsym as rmt
from rmtsym.models import AlphaBetaKernel
from tests.models.clustering_cases import DATA, DIGITS, alpha_beta, assert_matches, two, u


@pytest.mark.parametrize("row", DATA["C_alpha_beta_identity_covariance_balanced"])
def test_alpha_beta(row):
    mixture, ratio = two(4 * row["S"], contrast=row["theta"]), row["c0_p_over_n"]
    model = AlphaBetaKernel(alpha_beta(row["alpha"], row["beta"]), mixture, ratio)
    assert_matches(model, row["spikes"])
    # The edge is the least place that an outlier can have.
    spiked, pole = model._spiked(row["alpha"], row["beta"], ratio), row["alpha"] / ratio
    edge = minimize_scalar(lambda s: spiked.outlier_map(np.r_[s])[0][0], bounds=(pole, 100))
    assert_allclose(edge.fun, row["right_edge"], **DIGITS)


@pytest.mark.parametrize("row", DATA["C_alpha_beta_identity_covariance_balanced"][::4])
def test_alpha_beta_bulk(row):
    law = AlphaBetaKernel(alpha_beta(row["alpha"], row["beta"]), two(), row["c0_p_over_n"]).bulk()
    assert (law.mean(), float(law.var())) == (row["bulk_mean"], row["bulk_variance"])
    m = law.stieltjes(row["alpha"] + 1j)
    assert_allclose([m.real, m.imag], row["m_at_alpha_plus_i"], **DIGITS)
    assert_allclose(law.support()[-1][1], row["right_edge"], **DIGITS)


@pytest.mark.slow
def test_the_outlier_map_is_the_additive_spike_of_the_bulk():
    mixture = two(12, contrast=2, base=np.resize([0.5, 0.5, 1.5, 1.5], 100))
    model = AlphaBetaKernel(alpha_beta(2, 1), mixture, 2)
    strengths = np.array([9, 4, -3.0])
    spike = rmt.spikes.additive(model.bulk(), strengths)
    found = model._spiked(2, 1, 2).outlier_map(strengths)
    assert_allclose(found, [spike.location(), spike.overlap()], rtol=1e-10)
    assert_allclose([model.outliers()[0].location, model.alignment()], [7.90, 0.580], atol=5e-3)


def test_a_shifted_square_has_half_the_beta():
    kernel = 3 * (u + sp.Rational(2, 3 * 10)) ** 2 / 2
    assert AlphaBetaKernel(kernel, two(), 1).coefficients() == (2, 1.5)


def published_alignment(alpha, S, theta, ratio):
    """At β = 1, from the smaller root of αSh/(1 − αh) + θh = 1."""
    b = alpha * (S + 1) + theta
    h = 2 / (b + np.sqrt(b * b - 4 * alpha * theta))
    r = alpha * h / (1 - alpha * h)
    return (1 - ratio * (r**2 + 2 * h**2)) / (1 + S * r**2)


@pytest.mark.parametrize(
    ("S", "theta", "ratio"), [(2, 2, 2), (3, 0.5, 1), (0.3, 3, 1), (1, 1, 1.49)]
)
def test_best_alpha_over_beta(S, theta, ratio):
    """In the last case only a narrow range of kernels has any outlier."""
    model = AlphaBetaKernel(u, two(4 * S, contrast=theta), ratio)
    grid = np.geomspace(0.01, 100, 200_001)
    alignments = published_alignment(grid, S, theta, ratio)
    best = model.optimal_alpha_over_beta()
    assert_allclose(best, grid[alignments.argmax()], rtol=5e-5)
    assert_allclose(replace(model, kernel=alpha_beta(best, 1)).alignment(), alignments.max(), 1e-6)


@pytest.mark.parametrize("beta", [1e-11, 1e-16])
def test_an_outlier_far_below_the_others_keeps_its_digits(beta):
    """As β → 0 it lies in the kernel of XXᵀ, with the strength βθ/(1 + S) over the ratio."""
    S, theta, ratio = 0.2, 2, 0.1
    model = AlphaBetaKernel(alpha_beta(1, beta), two(4 * S, contrast=theta), ratio)
    expected = (1 - ratio - 2 * ratio * ((1 + S) / theta) ** 2) / (1 + S)
    assert_allclose(model.alignment(), expected, rtol=1e-10)


def test_a_best_alpha_far_below_beta():
    S, theta, ratio = 0.14, 6e-4, 1e-9
    grid = np.geomspace(1e-8, 1e-4, 100_001)
    expected = grid[published_alignment(grid, S, theta, ratio).argmax()]
    model = AlphaBetaKernel(u, two(4 * S, contrast=theta), ratio)
    assert_allclose(model.optimal_alpha_over_beta(), expected, rtol=1e-3)


def test_best_alpha_over_beta_at_the_ends():
    assert AlphaBetaKernel(u, two(12), 1).optimal_alpha_over_beta() == np.inf
    assert_array_equal(AlphaBetaKernel(u, two(contrast=3), [1, 2]).optimal_alpha_over_beta(), 0)


def test_the_best_kernel_wins_in_simulation():
    model = AlphaBetaKernel(u, two(8, contrast=2), 1)
    best = model.optimal_alpha_over_beta()
    models = [replace(model, kernel=alpha_beta(best * k, 1)) for k in (1 / 8, 1, 8)]
    runs = [[m.simulate(200, rng=seed)["alignment"] for seed in range(6)] for m in models]
    assert np.mean(runs, axis=1).argmax() == 1
