from dataclasses import replace

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import toeplitz

import rmtsym as rmt
from rmtsym import GaussianMixture
from rmtsym.models import LaplacianClustering
from rmtsym.models._clustering.outliers import Spiked
from rmtsym.models._clustering.unequal_covariances import Unequal
from tests.models.clustering_cases import (
    DATA,
    DIGITS,
    GAUSSIAN,
    assert_matches,
    quadratic,
    rotated,
    table,
    three_classes,
    two,
    u,
    unequal,
    with_trace_weight,
)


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


@pytest.mark.parametrize("ratio", [1e-6, 0.5, 30])
def test_an_outlier_beside_the_edge_with_unequal_covariances(ratio):
    """It is 1e-8 or less from the edge. So small a contrast does not move it."""
    spike = 1.0002 * ratio**0.5
    model = LaplacianClustering(sp.exp(-u / 200), two(4 * spike, contrast=1e-19), ratio)
    assert not model._classes.alike
    assert_allclose(model.alignment(), (spike**2 - ratio) / (spike**2 + spike), rtol=1e-4)


def test_a_small_class_far_from_the_mean_is_allowed_its_bias():
    """Its distance acts as a trace, and takes the error from 0.092 to 0.075 at dimension 400."""
    model = LaplacianClustering(GAUSSIAN, two(200, share=0.1, p=400), 4)
    report = rmt.verify(model, trials=100, rng=0)
    assert report.passed, report
    other = LaplacianClustering(GAUSSIAN, two(130, share=0.1, p=400), 4)
    wrong = rmt.verify(other, trials=30, rng=0, against=model)
    assert not next(check for check in wrong.checks if check.name == "error").passed
