"""Spectra and outliers of expressions with deterministic matrices."""

import numpy as np
import pytest
import sympy as sp

import rmtsym as rmt
from benchmarks.random_expressions import drawn
from tests.matrices.theorem_cases import ONE, Sigma, Sigma2, Test, W, X, case, d, n, rows

slow = pytest.mark.slow
k, theta = sp.symbols("k theta")
u, Z, G = sp.MatrixSymbol("u", d, 1), rmt.GaussianMatrix("Z", n, d), rmt.GaussianMatrix("G", d, d)
WHITE, WIGNER, AXES = Z.T @ Z / n, (G + G.T) / sp.sqrt(2 * d), np.eye(120)
Z_POINTS = np.array([-0.3, 1 + 0.1j, 20])


def close(value, rel=1e-8):
    return pytest.approx(value, rel=rel, abs=1e-12)


def test_the_spectrum_of_one_covariance():
    values = case(30)
    expected = rmt.covariance.sample_covariance(values[Sigma], 1.5).stieltjes(Z_POINTS)
    assert rmt.spectrum(W + u @ u.T, values=values | {u: np.ones(30)}).stieltjes(Z_POINTS) == close(
        expected
    )
    law = rmt.spectrum(W, values={Sigma: rmt.Uniform(1, 3), d: 30, n: 60})
    assert law.stieltjes(Z_POINTS) == close(
        (rmt.Uniform(1, 3) @ rmt.MarchenkoPastur(0.5)).stieltjes(Z_POINTS)
    )


@slow
def test_the_spectrum_of_covariances_that_do_not_commute():
    values, (other, _) = case(24, n=8), rows(2, covariance=Sigma2)
    law = rmt.spectrum((X.T @ X + other.T @ other) / (2 * n), values=values)
    expected = rmt.covariance.per_sample([values[Sigma], np.diag(values[Sigma2])], [8, 8])
    points = np.array([0.1, 1, 4])
    assert law.atoms() == {0: sp.Rational(1, 3)}
    assert law.cdf(points) == close(expected.cdf(points), 1e-7)
    assert law.pdf(points) == close(expected.pdf(points), 1e-6)
    assert float(law.mean()) == close(float(expected.mean()))
    assert rmt.verify(law, n=400, rng=0).passed
    assert not rmt.verify(1.1 * law, n=400, rng=0, against=law).passed


def test_laws_suffice_for_matrices_that_never_meet():
    time = rmt.CovarianceMatrix("T", n)
    laws = {Sigma: rmt.Atoms([1, 3]), time: rmt.Atoms([1, 2]), Test: rmt.Atoms([1, 2]), d: 4, n: 8}
    arrays = {Sigma: [1, 1, 3, 3], time: [1, 2] * 4}
    first, second = (rmt.spectrum(X.T @ time @ X / n, values=v) for v in (laws, arrays))
    assert first.stieltjes(Z_POINTS) == close(second.stieltjes(Z_POINTS))
    with pytest.raises(ValueError, match=r"a Law for .*Sigma.* does not suffice"):
        rmt.spectrum(W + Test, values=laws)


@pytest.mark.parametrize("strength", [-3, 0.5, 1.01, 4])
@pytest.mark.parametrize(
    ("bulk", "law"),
    [(WIGNER, rmt.Semicircle()), (WHITE, rmt.MarchenkoPastur(0.5))],
    ids=["wigner", "wishart"],
)
def test_a_sum_against_the_spikes_module(bulk, law, strength):
    found = rmt.outliers(bulk + theta * u @ u.T, {u: AXES[0], n: 240, theta: strength})
    spike = rmt.spikes.additive(law, strength)
    assert [*found.locations] == close([spike.location()] if spike.overlap() else [])
    assert [*found.overlaps(AXES[0])] == close([spike.overlap()] if spike.overlap() else [], 1e-6)


@pytest.mark.parametrize(("samples", "strength"), [(240, 3), (60, 3), (480, -0.9), (240, 0.5)])
def test_a_spike_inside_a_product(samples, strength):
    """The second way draws the spike's own coordinate as a Gaussian vector."""
    root, g = ONE + (sp.sqrt(1 + theta) - 1) * u @ u.T, rmt.GaussianMatrix("g", n, 1)
    spike, data = (
        rmt.spikes.multiplicative(rmt.MarchenkoPastur(120 / samples), strength),
        Z + sp.sqrt(theta) * g @ u.T,
    )
    for matrix in [root @ WHITE @ root, data.T @ data / n][: 1 + (strength > 0)]:
        found = rmt.outliers(matrix, {u: AXES[0], n: samples, theta: strength})
        assert [*found.locations] == close([spike.location()] if spike.overlap() else [])
        assert [*found.overlaps(AXES[0])] == close(
            [spike.overlap()] if spike.overlap() else [], 1e-6
        )


@pytest.mark.parametrize("rank", [5, k])
def test_any_finite_rank(rank):
    vectors, strengths = sp.MatrixSymbol("U", d, rank), sp.MatrixSymbol("D", rank, rank)
    found = rmt.outliers(
        WIGNER + vectors @ strengths @ vectors.T,
        {vectors: AXES[:, :5], strengths: [3, 3, 2, 0.5, -4]},
    )
    assert found.locations == close([10 / 3, 10 / 3, 2.5, -4.25])
    assert found.overlaps(AXES[0] + 2 * AXES[4]) == close([4 / 9, 4 / 9, 0, 4 * 15 / 16])


def test_an_outlier_in_a_gap_between_two_bulks():
    plain = sp.MatrixSymbol("A", d, d)
    found = rmt.outliers(
        WIGNER / 2 + plain + u @ u.T, {plain: np.resize([-3, 3], 120), u: 3**0.5 * AXES[0]}
    )
    assert found.locations == pytest.approx([0], abs=1e-12)
    assert found.overlaps(AXES[0]) == close([1 - 1 / 36])
    assert len(found.bulk().edges()) == 2


@slow
@pytest.mark.parametrize(
    "matrix",
    [
        W + 8 * u @ u.T,
        (ONE + 2 * u @ u.T) @ W @ (ONE + 2 * u @ u.T),
        (W + 8 * u @ u.T + ONE).inv(),
        W + Test + 8 * u @ u.T,
    ],
    ids=["sum", "product", "inverse", "two matrices"],
)
def test_outliers_of_a_general_covariance_against_simulation(matrix):
    values, rng = case(80, n=160) | {u: np.eye(80)[40]}, np.random.default_rng(0)
    found = rmt.outliers(matrix, values)
    (location,), (overlap,), simulated = found.locations, found.overlaps(values[u]), []
    for _ in range(60):
        spectrum, vectors = np.linalg.eigh(drawn(matrix, values, rng))
        end = -1 if location > 1 else 0
        simulated.append([spectrum[end], vectors[40, end] ** 2])
    assert np.mean(simulated, axis=0) == pytest.approx([location, overlap], rel=0.05)
    report = rmt.verify(found, rng=0)
    assert (report.passed, report.conclusive) == (True, True), report
    assert not rmt.verify(rmt.outliers(1.2 * matrix, values), rng=0, against=found).passed


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rmt.outliers(W @ Test, case(30)), "not symmetric"),
        (
            lambda: rmt.outliers(W + u @ u.T, case(30) | {u: np.ones(3)}),
            "u must have the side d = 30",
        ),
        (lambda: rmt.outliers(W, case(30)).overlaps([1, 2]), "vector must have 30 entries"),
        (lambda: rmt.spectrum(W), "nothing for Sigma, d, n"),
        (lambda: rmt.spectrum(W, {d / n: 2}), r"deterministic matrix \(Sigma\)"),
        (lambda: rmt.spectrum(WHITE, {d / n: 2}, values={}), "cannot both"),
        (lambda: rmt.spectrum(W.inv() + Test, values=case(30)), "singular"),
        (
            lambda: rmt.outliers(W + u @ u.T, {Sigma: rmt.Atoms([1, 2]), u: AXES[0], n: 9}),
            "Sigma is a Law",
        ),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        call()
