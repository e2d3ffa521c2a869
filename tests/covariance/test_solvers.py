"""The solver in doubles against the one in balls, and both against exact moments."""

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose
from scipy.linalg import block_diag, toeplitz

import rmtsym as rmt
from rmtsym import covariance as cov
from rmtsym._nodes.grouped import LargeGrouped
from rmtsym.testing import check_law


def in_doubles(law):
    node = law._node
    return rmt.Law._of(LargeGrouped(node.covariances, node.sizes, node.columns))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("diagonals", "counts"),
    [
        pytest.param([[1, 3, 7]], [30], id="three intervals"),
        pytest.param([[1, 2], [3, 1]], [1, 1], id="hard edge"),
        pytest.param([[1]], [1.001], id="almost square"),
        pytest.param([[1, 2], [40, 30]], [0.1, 0.05], id="wide, with a gap between the rows"),
        pytest.param([[1, 0], [0, 2]], [3, 1], id="an edge inside the support"),
        pytest.param([[1, 2, 0], [0, 1, 3]], [0.5, 9], id="an atom that the zeros force"),
        pytest.param([[1e-30, 2e-30], [3e-30, 1e-30]], [2, 3], id="tiny"),
        pytest.param([[1, 3]], [5.83], id="near a cusp"),
    ],
)
def test_doubles_match_balls(diagonals, counts):
    exact = cov.per_sample(diagonals, counts)
    law = in_doubles(exact)
    assert law.atoms() == exact.atoms()
    assert_allclose(law.support(), np.array(exact.support(), float), rtol=1e-12)
    x = exact.ppf(np.linspace(float(exact.atoms().get(0, 0)) + 0.003, 0.997, 60))
    assert_allclose(law.pdf(x), exact.pdf(x), rtol=1e-11)
    assert_allclose(law.cdf(x), exact.cdf(x), rtol=0, atol=1e-12)
    points = np.concatenate([x[::9], -x[::20], 3 * x[::9], x[::9] * (1 - 1e-9j), 1e7j * x[-1:]])
    assert_allclose(law.stieltjes(points), exact.stieltjes(points), rtol=1e-11)


@pytest.mark.parametrize("count", [1e-6, 1e6])
def test_extreme_ratios_in_doubles(count):
    exact = cov.per_sample([[1, 2], [3, 1]], [count, count])
    points = np.array([1e-6, 1.5, 2.001, 1.5e6, 2.001e6]) * (1 + 1e-5j)
    assert_allclose(in_doubles(exact).stieltjes(points), exact.stieltjes(points), rtol=1e-11)


@pytest.mark.slow
def test_a_gap_far_narrower_than_the_nodes_is_found():
    """With atoms at 1 and 3 the gap closes where c·(1 + 3^⅔)³ = 8."""
    ratio = 8 / (1 + 9 ** (1 / 3)) ** 3 * (1 - 1e-3)
    exact = cov.per_sample([[1, 3]], [2 / ratio])
    (_, low), (high, _) = exact.support()
    assert high - low < 1e-4
    assert_allclose(in_doubles(exact).support(), exact.support(), rtol=1e-12)


def test_the_transform_at_an_edge_has_half_the_digits():
    law = in_doubles(cov.per_sample([[1]], [4]))
    assert_allclose(law.stieltjes([0.25, 2.25]), [4, -4 / 3], rtol=1e-6)


def test_a_density_with_no_table_is_solved_at_each_point():
    exact = cov.variance_profile(np.tri(2))
    law, x = in_doubles(exact), [-1, 1e-10, 1e-6, 0.3, 1, 5, np.inf]
    with pytest.raises(rmt.ConvergenceError, match="does not grow like"):
        law.cdf(1)
    assert_allclose(law.pdf(x), exact.pdf(x), rtol=1e-11)


@pytest.mark.parametrize("variances", [np.tri(2), [[1, 2], [3, 1]]])
def test_a_hard_edge_costs_the_stated_digits_and_then_raises(variances):
    exact = cov.variance_profile(variances)
    law, top = in_doubles(exact), exact.ppf(1)
    for direction in 1, -1, 1j:
        for size in 10.0 ** -np.arange(6, 15, 4):  # Newton stops on steps of 1e-8, above the noise
            z = direction * size * top
            assert_allclose(law.stieltjes(z), exact.stieltjes(z), rtol=2.0**-52 / size**0.5)
        for size in 10.0 ** -np.arange(32, 45, 4):
            with pytest.raises(rmt.ConvergenceError, match="double precision"):
                law.stieltjes(direction * size)


@settings(max_examples=6, deadline=None, derandomize=True)
@given(
    arrays(
        int,
        array_shapes(min_dims=2, max_dims=2, max_side=3),
        elements=st.integers(0, 5),
        fill=st.nothing(),
    )
)
def test_any_small_profile(variances):
    """YᵀY and YYᵀ share their eigenvalues, and the atom is the nullity of a draw."""
    law, (rows, columns) = cov.variance_profile(variances), variances.shape
    y = np.sqrt(variances) * np.random.default_rng(0).standard_normal(variances.shape)
    assert law.atoms().get(0, 0) == 1 - sp.Rational(np.linalg.matrix_rank(y), columns)
    c, z = columns / rows, 1.5 + 0.1j
    transposed = cov.variance_profile(variances.T).stieltjes(z / c) / c
    assert_allclose(transposed, c * law.stieltjes(z) - (1 - c) / z, rtol=1e-12)
    assert_allclose(np.trace(law.resolvent(z)) / columns, law.stieltjes(z), rtol=1e-12)


def test_block_profiles_compose():
    law = cov.variance_profile(np.kron([[1, 2], [3, 0], [5, 7]], np.ones((40, 50))))
    check_law(law @ rmt.Atoms([-1, 2]))
    assert rmt.verify(law + rmt.Semicircle(), n=200, rng=0).passed


def test_commuting_matrices_are_a_profile():
    rotation = rmt.ensembles.haar(40, rng=0)
    diagonals = np.repeat([[1, np.pi], [2, 0]], 20, axis=1)
    law = cov.per_sample([(rotation * d) @ rotation.T for d in diagonals], [30, 50])
    plain = cov.per_sample(diagonals, [30, 50])
    assert_allclose(law.resolvent(1j), rotation @ plain.resolvent(1j) @ rotation.T, atol=1e-13)
    assert_allclose(*((x + rmt.Semicircle()).stieltjes(1j) for x in (law, plain)), rtol=1e-12)


@pytest.mark.parametrize(
    ("ranks", "counts"), [((3, 3), (1, 9)), ((6, 6), (2, 2)), ((6, 6), (2, 4)), ((2, 2), (9, 9))]
)
def test_singular_covariances(ranks, counts):
    rng = np.random.default_rng(0)
    roots = [np.linalg.qr(rng.standard_normal((6, r)))[0] * np.arange(2, r + 2) for r in ranks]
    law = cov.per_sample([root @ root.T for root in roots], counts)
    y = np.hstack(
        [r @ rng.standard_normal((r.shape[1], k)) for r, k in zip(roots, counts, strict=True)]
    )
    assert law.atoms().get(0, 0) == 1 - sp.Rational(np.linalg.matrix_rank(y), 6)
    assert_allclose(law.expect(np.square), float(law.moment(2)), rtol=1e-11)


def test_classes_in_orthogonal_subspaces_are_a_mixture():
    pair = [[[1, 0], [0, 3]], [[2, 1], [1, 1]]]
    covariances = [*(block_diag(c, 0) for c in pair), np.diag([0, 0, 5])]
    law = cov.per_sample(covariances, [1, 3, 4])
    first, second = cov.per_sample(np.array(pair) / 2, [1, 3]), rmt.MarchenkoPastur(0.25, 2.5)
    x = np.linspace(0.05, 6, 50)
    assert_allclose(law.pdf(x), (2 * first.pdf(x) + second.pdf(x)) / 3, rtol=1e-11)


@pytest.mark.slow
def test_a_profile_of_500_by_1000():
    i, j = np.ogrid[0:1:500j, 0:1:1000j]
    variances = (1 + np.cos(3 * (i - j)) ** 2) * np.random.default_rng(0).uniform(0, 2, (500, 1000))
    law = cov.variance_profile(variances)
    assert law.atoms() == {0: sp.S.Half}
    assert_allclose(law.expect(lambda x: x**5), float(law.moment(5)), rtol=1e-11)
    report = rmt.verify(law, trials=2, rng=0)
    assert report.passed
    assert not rmt.verify(law, against=1.03 * report.eigenvalues)


def test_three_covariances_that_do_not_commute():
    def classes(side):
        lags = np.arange(side)
        return [toeplitz(0.5**lags), np.diag(np.linspace(1, 3, side)), 2 * toeplitz((-0.3) ** lags)]

    law = cov.per_sample(classes(60), [40, 20, 60])
    check_law(law)
    assert rmt.verify(law, n=500, rng=0).passed  # which is no multiple of the side
    assert not rmt.verify(law, n=500, rng=0, against=cov.per_sample(classes(60), [50, 20, 50]))
    law = cov.per_sample(classes(300), [200, 100, 300])
    values = law.eigenvalues(300, rng=0)
    assert_allclose(np.mean(1 / (values + 1)), law.stieltjes(-1), rtol=3 / 300)


def test_eigenvalues_that_sink_into_round_off_leave_the_transform_usable():
    lags = np.arange(20)
    law = cov.per_sample([toeplitz(np.exp(-((lags / k) ** 2))) for k in (6, 9)], [30, 30])
    values = law.eigenvalues(400, rng=0)
    assert_allclose(law.stieltjes(-1), np.mean(1 / (values + 1)), rtol=1 / 400)


@pytest.mark.parametrize("counts", [[9, 15], [3, 5]])
def test_a_law_in_doubles_has_a_companion_and_affine_images(counts):
    factors = np.random.default_rng(0).standard_normal((2, 12, 40))
    ratio = 12 / sum(counts)
    law = 1 - 2 * cov.per_sample(factors @ factors.mT / 40, counts).companion(ratio)
    rmt.testing.check_law(law)
    report = rmt.testing.assert_verified(law, n=20 * sum(counts), rng=0)
    assert not rmt.verify(law, against=1.1 * report.eigenvalues).passed
