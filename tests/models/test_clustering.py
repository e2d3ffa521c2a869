import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import toeplitz
from scipy.optimize import minimize_scalar
from scipy.special import ndtr

import rmtsym as rmt
from rmtsym import GaussianMixture
from rmtsym.models import AlphaBetaKernel, LaplacianClustering, SubspaceClustering
from rmtsym.models._clustering_outliers import Spiked
from rmtsym.models._clustering_unequal import Unequal

DATA = json.loads((Path(__file__).parents[1] / "data" / "clustering.json").read_text("utf-8"))
DIGITS = {"rtol": 2e-8, "atol": 1e-14}
u = sp.Symbol("u")
GAUSSIAN, FLAT = sp.exp(-u / 2), sp.exp(-((u - 2) ** 2))


def quadratic(f, f1, f2):
    return f + f1 * (u - 2) + f2 * (u - 2) ** 2 / 2


def with_trace_weight(a):
    return quadratic(1, -0.5, a + 0.25)


def alpha_beta(alpha, beta, p=100):
    return alpha * u / sp.sqrt(p) + beta * u**2


def two(distance=0, traces=0, contrast=0, share=0.5, base=1, p=100):
    """‖Δμ‖² = distance, Δt = traces, and tr ΔC²/(4√p) = contrast."""
    means = np.outer([0, 1], np.full(p, (distance / p) ** 0.5))
    e, t = np.resize([1, -1], p) * (contrast / p**0.5) ** 0.5, traces / p**0.5
    return GaussianMixture(
        means, [base + e - (1 - share) * t, base - e + share * t], [share, 1 - share]
    )


def unequal(p=100, distance=18):
    means = np.zeros((2, p))
    means[1, :2] = (distance / 2) ** 0.5
    return GaussianMixture(means, [1, np.resize([1.8, 0.2], p)], [0.3, 0.7])


def rotated(mixture):
    p = mixture.means.shape[1]
    Q = np.linalg.qr(np.random.default_rng(0).standard_normal((p, p)))[0]
    return GaussianMixture(mixture.means @ Q, Q.T @ mixture.covariances @ Q, mixture.shares)


def table(outliers):
    return [[o.location, o.alignment, *np.abs(o.means), *o.spreads] for o in outliers]


def assert_matches(model, spikes, scale=1, shift=0):
    assert len(model.outliers()) == len(spikes)
    for found, spike in zip(model.outliers(), spikes, strict=True):
        assert_allclose((found.location - shift) / scale, spike["eigenvalue"], **DIGITS)
        assert_allclose(found.alignment, spike["align_total"], **DIGITS)
        per_class = model.mixture.shares * np.square(found.means)
        assert_allclose(per_class, spike["align_per_class"], **DIGITS)
        assert found.informative == (spike["align_total"] > 0)
    if len(model.mixture.shares) == 2:
        assert_allclose(model.error(), spikes[0]["error"] if spikes else 0.5, **DIGITS)


# ---- The normalised Laplacian


@pytest.mark.parametrize("row", DATA["A_kernel_coefficients"])
def test_coefficients(row):
    kernel = GAUSSIAN if "exp" in row["kernel"] else quadratic(row["f"], row["f1"], row["f2"])
    found = LaplacianClustering(kernel, two(), 2).coefficients()
    assert_allclose(found, [row[name] for name in ("tau", "kappa", "a", "b", "F")], **DIGITS)


def test_no_gaussian_kernel_sees_traces():
    s = sp.Symbol("s", positive=True)
    model = LaplacianClustering(sp.Lambda(u, sp.exp(-u / (2 * s))), two(traces=4), 2)
    assert model.coefficients()[1:4] == (1 / s, 0, 1 / (2 * s))
    assert model.subs({s: 2}).outliers() == ()


@pytest.mark.parametrize("row", DATA["A_spikes_two_classes_near_identity_covariance"])
def test_two_classes(row):
    mixture = two(row["norm_delta_mu_sq"], row["delta_t"], share=row["c1"])
    model = LaplacianClustering(with_trace_weight(row["a"]), mixture, row["c0_p_over_n"])
    _, scale, _, _, shift = model.coefficients()
    assert_matches(model, row["spikes"], scale, shift)
    if row["a"] == 2:
        edges = (np.array(model.bulk().support()[0], float) - shift) / scale
        assert_allclose(edges, row["bulk_edges"], **DIGITS)


def three_classes(p=100):
    sizes = 1 + np.array([-2.5, -0.5, 1.5]) / p**0.5
    return GaussianMixture(4 * np.eye(3, p), sizes, [1, 1, 2])


def test_three_classes():
    model = LaplacianClustering(GAUSSIAN, three_classes(), 4)
    assert_matches(model, DATA["A_spikes_three_classes"]["spikes"], shift=np.e - 2)


@pytest.mark.parametrize("turn", [lambda mixture: mixture, rotated])
def test_common_covariance(turn):
    row = DATA["A_spikes_common_covariance"]
    mixture = GaussianMixture(unequal().means, [np.resize([0.5, 1.5], 100)] * 2)
    model = LaplacianClustering(quadratic(1, -0.5, 0.25), turn(mixture), 2)
    assert_matches(model, row["spikes"], shift=0.5)
    if turn is rotated:
        assert_allclose(model.bulk().support()[-1][1] - 0.5, row["right_edge"], **DIGITS)


def test_unequal_covariances():
    row = DATA["A_general_covariances_rounded_3_digits"]
    model = LaplacianClustering(with_trace_weight(row["a"]), rotated(unequal(40)), 2)
    (found,), shift = model.outliers(), model.coefficients().shift
    assert round(found.location - shift, 3) == row["eigenvalue"]
    assert_array_equal(np.round(np.square(found.means) * row["c"], 3), row["align_per_class"])
    m = model.bulk().stieltjes(1 + shift + 0.5j)
    assert_allclose([m.real, m.imag], row["m_at_1_plus_half_i"], atol=5e-7)


def test_covariances_that_do_not_commute():
    """Against classes that commute and differ from them by a hair, and against simulation."""
    mixture = unequal(40)
    bent = [mixture.covariances[0] + 1e-9 * toeplitz(0.5 ** np.arange(40)), mixture.covariances[1]]
    models = [
        LaplacianClustering(with_trace_weight(-1), m, 1.5)
        for m in (mixture, GaussianMixture(mixture.means, bent, mixture.shares))
    ]
    assert len(models[0].outliers()) >= 2
    assert_allclose(*(table(model.outliers()) for model in models), rtol=1e-6, atol=1e-7)
    covariances = [toeplitz(0.5 ** np.arange(40)), mixture.covariances[1]]
    model = LaplacianClustering(GAUSSIAN, GaussianMixture(mixture.means, covariances), 2)
    assert rmt.verify(model, n=400, trials=6, rng=0).passed


def test_a_class_spike_below_an_uninformative_one():
    mixture = two(contrast=0.64 * 20, p=400)
    model = LaplacianClustering(quadratic(1, -0.5, 4), mixture, 2)
    norms, classes = model.outliers()
    assert (norms.informative, classes.informative) == (False, True)
    assert round(classes.location - model.coefficients().shift, 3) == 3.803
    assert round(model.alignment(), 2) == 0.88


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([0.3, 0.7, 1, 2.5]), st.integers(1, 4))
def test_the_arrowhead_and_the_determinant_agree(seed, ratio, count):
    """Two independent routes, on a common covariance, in every gap that both search."""
    rng, p = np.random.default_rng(seed), 40
    shares, covariance = rng.uniform(1, 3, count), rng.uniform(0.8, 1.2, p)
    mixture = GaussianMixture(rng.normal(0, 0.3, (count, p)), [covariance] * count, shares)
    classes = LaplacianClustering(GAUSSIAN, mixture, ratio)._classes
    vector = np.r_[(t := rng.normal(0, 2, count)) - mixture.shares @ t, 1.5]
    signal, root = rng.uniform(-2, 2) * np.outer(vector, vector), np.r_[mixture.shares, 1] ** 0.5
    one = Spiked(classes, ratio, 1, 0, signal * np.outer(root, root)).outliers()
    other = Unequal(classes, ratio, signal).outliers()
    one, other = (sorted(found, key=lambda o: o.location) for found in (one, other))
    assert_allclose(table(one), table(other), rtol=1e-6, atol=1e-7)
    samples = round(p / ratio)
    assert [o._rank(samples) for o in one] == [o._rank(samples) for o in other]
    for outlier in one:
        moments = np.square(outlier.means) + np.square(outlier.spreads)
        assert_allclose(
            mixture.shares @ [*zip(outlier.means, moments, strict=True)], [0, 1], atol=1e-9
        )


def test_an_outlier_between_the_atom_and_the_bulk():
    """With ℓ = 2a − 1 = −0.9 it is at (1 + ℓ)(1/ratio + 1/ℓ), just below the p largest."""
    model = LaplacianClustering(with_trace_weight(0.05), two(p=200), 0.25)
    (found,), shift = model.outliers(), model.coefficients().shift
    assert_allclose(found.location - shift, 0.1 * (4 - 1 / 0.9))
    values = np.linalg.eigvalsh(model.equivalent(*model.mixture.sample(800, rng=0)))[::-1]
    assert found._rank(800) == 200
    assert_allclose(values[200] - shift, found.location - shift, rtol=3 * (2 / 800) ** 0.5)


def test_outliers_beside_the_atom_must_clear_its_blur():
    """The equivalent has an informative eigenvector where the Laplacian has none."""
    weak = LaplacianClustering(quadratic(1, -0.5, 0.35), two(contrast=0.6), 0.25)
    X, labels = weak.mixture.sample(400, rng=0)
    in_the_limit, in_fact = (
        np.max(((2 * labels - 1) @ np.linalg.eigh(matrix)[1]) ** 2) / 400
        for matrix in (weak.equivalent(X, labels), weak.matrix(X))
    )
    assert weak.alignment() == 0 < in_fact < 0.1 < 0.5 < in_the_limit
    with pytest.raises(rmt.RmtsymError, match="blurs that atom"):
        replace(weak, mixture=two(contrast=3, p=200)).alignment()


def test_spreads_with_unequal_covariances():
    """The equivalent has errors of order 1/p, so it shows that the spreads differ as predicted."""
    model = LaplacianClustering(GAUSSIAN, unequal(400, 30), 2)
    rng, spreads = np.random.default_rng(0), []
    for _ in range(60):
        X, labels = model.mixture.sample(200, rng=rng)
        vector = np.linalg.eigh(model.equivalent(X, labels))[1][:, -1] * 200**0.5
        spreads.append([vector[labels == a].std(ddof=1) for a in (0, 1)])
    (found,) = model.outliers()
    bound = 4 * np.std(spreads, axis=0) / 60**0.5
    assert (np.abs(np.mean(spreads, axis=0) - found.spreads) < bound).all()
    assert (np.abs(np.mean(spreads, axis=0) - (1 - found.alignment) ** 0.5) > bound).any()


# ---- The flat kernel


@pytest.mark.parametrize("row", DATA["B_flat_kernel"])
def test_flat_kernel(row):
    p = 100
    base = 1 + np.resize([1, 1, -1, -1], p) * (0 if row["omega"] < 2 else (2**0.5 - 1) ** 0.5)
    e = np.resize([1, -1], p) * base * (row["nu"] / p**0.5 / np.mean(base**2)) ** 0.5
    mixture = GaussianMixture(np.zeros((2, p)), [base + e, base - e])
    model = SubspaceClustering(FLAT, mixture, 1 / row["c0_n_over_p"])
    assert_allclose(2 * float(model.bulk().var()) ** 0.5, row["radius"], **DIGITS)
    locations = [outlier.location for outlier in model.outliers()]
    assert_allclose(locations, [row["top_eigenvalue"]] * row["isolated"], **DIGITS)
    assert_allclose(model.alignment(), row["align_total"], **DIGITS)
    errors = replace(model, observations=[1, 2, 4, 10]).error()
    assert_allclose(errors, list(row["balanced_error_after_averaging"].values()), **DIGITS)


def test_flat_kernel_formulas():
    c, T = sp.symbols("c T", positive=True)
    model = SubspaceClustering(FLAT, two(contrast=2.5), c, T)
    assert model.bulk() == rmt.Semicircle(2 / c)
    (found,) = model.outliers()
    assert model.subs({c: 1}).error().free_symbols == {T}
    for ratio in 0.5, 4:
        values = {c: ratio, T: 3}
        assert_allclose(float(model.error().subs(values)), model.subs(values).error())
    assert_allclose(float(found.location.subs(c, 0.5)), 2 * 2.5 + 2 / 2.5)
    assert_allclose(model.lambdify("alignment", (c, T))([0.5, 4], 1), [1 - 1 / 2.5**2, 0])


def test_flat_kernel_normalises_each_sample():
    model = SubspaceClustering(FLAT, two(contrast=2), 1)
    X, _ = model.mixture.sample(30, rng=0)
    assert_allclose(model.matrix(X * np.geomspace(1e-200, 1e200, 30)[:, None]), model.matrix(X))
    scaled = GaussianMixture(model.mixture.means, model.mixture.covariances * [[[3]], [[0.1]]])
    assert_allclose(table(replace(model, mixture=scaled).outliers()), table(model.outliers()))


def test_flat_kernel_on_covariances_that_are_not_diagonal():
    mixture = GaussianMixture(np.zeros((2, 300)), [1, toeplitz(0.4 ** np.arange(300))])
    model = SubspaceClustering(quadratic(4, 0, 2), mixture, 0.3)
    assert_allclose(model.simulate(300, rng=0)["error"], model.error(), atol=1.5 / 300**0.5)


# ---- The α-β kernel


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


def test_best_alpha_over_beta_at_the_ends():
    assert AlphaBetaKernel(u, two(12), 1).optimal_alpha_over_beta() == np.inf
    assert_array_equal(AlphaBetaKernel(u, two(contrast=3), [1, 2]).optimal_alpha_over_beta(), 0)


def test_the_best_kernel_wins_in_simulation():
    model = AlphaBetaKernel(u, two(8, contrast=2), 1)
    best = model.optimal_alpha_over_beta()
    models = [replace(model, kernel=alpha_beta(best * k, 1)) for k in (1 / 8, 1, 8)]
    runs = [[m.simulate(200, rng=seed)["alignment"] for seed in range(6)] for m in models]
    assert np.mean(runs, axis=1).argmax() == 1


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
