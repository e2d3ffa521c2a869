"""Wigner, Haar and complex matrices, blocks, functions of a matrix, and singular values."""

import pickle

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from sympy import BlockMatrix, Identity, Trace, ZeroMatrix, sqrt

import rmtsym as rmt
from benchmarks.random_expressions import by_theorem, drawn, numeric
from tests.matrices.theorem_cases import (
    ONE,
    Sigma,
    Sigma2,
    Test,
    beta,
    case,
    d,
    error,
    fit,
    m,
    n,
    n1,
    n2,
    published,
    ridge,
    risk,
    rows,
)

slow = pytest.mark.slow
c, p, w, snr = sp.symbols("c p w snr", positive=True)
s, t, u, x = sp.symbols("s t u x")
A, U = rmt.WignerMatrix("A", d) / sqrt(d), rmt.HaarMatrix("U", d)
C, X = rmt.InvariantMatrix("C", [1, 3], d), rmt.GaussianMatrix("X", d, n) / sqrt(n)
HALF = sp.S.Half


def close(value, rel=1e-9):
    return pytest.approx(value, rel=rel, abs=0)


def means(*matrices, ratios=None):
    targets = {sp.Symbol(f"t{k}"): Trace(own) / d for k, own in enumerate(matrices)}
    return [*rmt.derive(targets, ratios).solve().values()]


def assert_verified(subject, twin, **options):
    report = rmt.verify(subject, rng=0, **options)
    assert (report.passed, report.conclusive) == (True, True), report
    assert not rmt.verify(twin, rng=0, against=subject, **options).passed


# ---- Wigner and Haar matrices


def test_a_wigner_matrix_is_a_symmetrised_gaussian_one():
    square = rmt.GaussianMatrix("G", d, d)

    def system(noise):
        q = (noise + Sigma + 3 * ONE).inv()
        return rmt.derive({t: Trace(q @ Test @ q @ noise), u: beta.T @ q @ beta})

    found, expected = system(A), system((square + square.T) / sqrt(2 * d))
    assert found.solve(case(30)) == close(expected.solve(case(30)))
    assert by_theorem(found, case(30))[0] == close(expected.solve(case(30)))
    assert rmt.spectrum(A + C).pdf([0, 2]) == close((rmt.Semicircle() + C.law).pdf([0, 2]))


def test_the_outlier_of_a_wigner_matrix():
    axis = np.eye(50)[0]
    found = rmt.outliers(A + 2 * beta @ beta.T, {beta: axis})
    assert (found.locations, found.overlaps(axis)) == (close([2.5]), close([0.75]))


def test_a_haar_matrix_by_two_routes():
    """With ratios it is two reflections. At the actual sizes it has a rule of its own."""

    def target(shift):
        return {t: Trace(((shift + U) @ (shift + U).T + ONE).inv()) / d}

    limit = rmt.derive(target(C)).solve()[t]
    assert limit == close(0.301807, 2e-6)
    assert rmt.derive(target(Sigma)).solve({Sigma: [1, 3]})[t] == close(limit)
    assert means(U @ U.T, U @ U, U.inv() @ C @ U @ C, (U + ONE / 2).inv() @ U) == [1, 0, 4, 1]


@pytest.mark.parametrize("is_complex", [False, True])
def test_samplers_draw_the_real_thing(is_complex):
    """Two reflections would have eigenvalues in conjugate pairs, and a real matrix too."""
    haar, wigner = rmt.HaarMatrix("U", d, is_complex), rmt.WignerMatrix("A", d, is_complex)
    targets = {
        s: Trace(haar @ haar.adjoint()) / d,
        t: Trace(haar @ haar.T) / d,
        u: Trace(wigner @ wigner.T) / d**2,
    }
    system, expected = rmt.derive(targets), [1, *[not is_complex] * 2]
    assert [*system.solve().values()] == expected
    draw = system.simulate(200, rng=0)
    assert draw["s"] == close(1, 1e-12)
    assert_allclose([*draw.values()], expected, atol=0.05)
    assert (abs(draw["t"] - 1) < 1e-12) != is_complex


def test_the_haar_sketch():
    """LeJeune, Patil, Javadi, Baraniuk & Tibshirani 2024."""
    sketch, values = U[:m, :], case(m=100)
    own = rmt.equivalent(
        sketch.T @ (sketch @ Sigma @ sketch.T + ridge * Identity(m)).inv() @ sketch
    )
    spectrum = np.linalg.eigvalsh(values[Sigma])
    gamma = brentq(lambda g: (g - 0.1) * (1 / (spectrum + g)).sum() - 200, 0.1, 99, xtol=1e-14)
    assert gamma == close(1.95260, 1e-5)
    expected = np.linalg.inv(values[Sigma] + gamma * np.eye(300))
    assert_allclose(own.solve(values), expected, atol=1e-12)
    (kappa,) = own.unknowns
    assert own.formula == (Sigma + kappa * ONE).inv()


def test_a_corner_of_a_haar_matrix():
    corner, shares = U[:m, :n], {m / d: p, n / d: c}
    inverse = (corner.T @ corner).inv()
    found = rmt.derive({s: Trace(inverse) / n, t: Trace(inverse**2) / n}, shares)
    assert found.solve({p: 0.5, c: 0.2}) == close({s: 0.8 / 0.3, t: 0.8 * 0.34 / 0.3**3})
    with pytest.raises(ValueError, match="must fit inside"):
        found.solve({p: 1.5, c: 0.2})
    with pytest.raises(ValueError, match="Only one slice"):
        rmt.derive({t: Trace(corner @ corner.T @ U[:m, :] @ U[:m, :].T) / m}, shares)


def test_a_mask_is_not_free_from_a_covariance():
    """A deterministic mask keeps its axes, and so differs from a Haar sketch of its rank."""
    i, mask = np.arange(300), rmt.CovarianceMatrix("D", d)
    values = {Sigma: 0.8 ** abs(i[:, None] - i), mask: i % 2, m: 150}
    sketch = U[:m, :]
    masked = Trace(mask @ (mask @ Sigma @ mask + ONE / 10).inv()) / d
    sketched = Trace((sketch @ Sigma @ sketch.T + Identity(m) / 10).inv()) / d
    found = rmt.derive({s: masked, t: sketched}).solve(values)
    assert found[s] == close(numeric(masked, values | {d: 300}))
    assert found[t] == close(1.069, 1e-3)
    assert abs(found[s] - found[t]) > 0.1


# ---- Jacobians


def jacobian(depth, weights, rate=HALF, gain=2, skip=0):
    result = ONE
    for k in range(depth):
        mask = rmt.InvariantMatrix(f"D{k}", rmt.Atoms([0, 1], [1 - rate, rate]), d)
        own = {
            "gaussian": rmt.GaussianMatrix(f"W{k}", d, d) / sqrt(d),
            "haar": rmt.HaarMatrix(f"U{k}", d),
        }[weights]
        result = (skip * ONE + sqrt(gain) * mask @ own) @ result
    return result


@pytest.mark.parametrize(("weights", "moments"), [("gaussian", [1, 7, 67]), ("haar", [1, 4, 19])])
def test_the_jacobian_of_a_deep_network(weights, moments):
    """Pennington, Schoenholz & Ganguli 2017."""
    j = jacobian(3, weights)
    assert [*map(rmt.spectrum(j @ j.T).moment, (1, 2, 3))] == moments


@pytest.mark.parametrize(("weights", "spread"), [("gaussian", 1 / p), ("haar", 1 / p - 1)])
def test_the_spread_of_a_jacobian_is_a_formula(weights, spread):
    j = jacobian(4, weights, p, w)
    law = rmt.spectrum(j @ j.T)
    assert sp.simplify(law.mean() - (w * p) ** 4) == 0
    assert sp.simplify(law.var() / law.mean() ** 2 - 4 * spread) == 0


def test_the_resolvent_of_an_orthogonal_network():
    j = jacobian(2, "haar")
    found = means((j @ j.T + ONE).inv())
    assert found == close([0.72361], 1e-5)
    assert found == close([rmt.spectrum(j @ j.T).stieltjes(-1).real])


@pytest.mark.parametrize(("weights", "second"), [("gaussian", 3 / 16), ("haar", 1 / 8)])
def test_the_jacobian_of_a_residual_network(weights, second):
    """Over layers, means multiply and relative variances add (Tarnowski et al. 2019)."""
    j = jacobian(3, weights, gain=HALF, skip=1)
    law = rmt.spectrum(j @ j.T)
    assert float(law.mean()) == close(1.25**3)
    assert float(law.var() / law.mean() ** 2) == close(3 * ((2 + second) / 1.25**2 - 1))


@slow
@pytest.mark.parametrize("weights", ["gaussian", "haar"])
@pytest.mark.parametrize("skip", [0, 1])
def test_jacobians_are_verified(weights, skip):
    def law(gain):
        return rmt.singular_values(jacobian(2, weights, gain=gain, skip=skip))

    assert_verified(law(HALF), law(sp.Rational(3, 4)), n=400)


# ---- Complex entries


def test_transposes_and_adjoints_are_told_apart():
    z = rmt.GaussianMatrix("Z", d, d, complex=True) / sqrt(d)
    words = z @ z.adjoint(), z @ z.T, z.T @ z.conjugate(), z @ z.adjoint() @ z.conjugate() @ z.T
    assert means(*words) == [1, 0, 1, 1]
    with pytest.raises(ValueError, match="adjoint"):
        rmt.spectrum(z @ z.T)
    with pytest.raises(ValueError, match="complex=True"):
        rmt.spectrum(sp.I * (U - U.T))
    with pytest.raises(TypeError, match="complex must be True or False"):
        rmt.GaussianMatrix("Z", d, d, complex="yes")


def test_complex_entries_have_half_the_fluctuations():
    def spread(is_complex):
        z = rmt.GaussianMatrix("Z", d, n, complex=is_complex)
        law, rng = rmt.spectrum(z @ z.adjoint() / n, {d / n: 1}), np.random.default_rng(0)
        return np.var([law.eigenvalues(12, rng=rng).sum() for _ in range(600)])

    assert [spread(False), spread(True)] == close([2, 1], 0.2)


def capacity():
    receive, transmit = rmt.CovarianceMatrix("R", d), rmt.CovarianceMatrix("T", n)
    h = sqrt(receive) @ rmt.GaussianMatrix("G", d, n, complex=True) @ sqrt(transmit)
    i = np.arange(24)
    values = {receive: 0.7 ** abs(i[:, None] - i), transmit: np.linspace(0.1, 2, 16), snr: 10}
    return sp.log(sp.Determinant(ONE + snr * h @ h.adjoint() / n)), values


def test_mimo_capacity_with_correlation_at_both_ends():
    """Hachem, Loubaton & Najim 2007."""
    target, values = capacity()
    receive, transmit, _ = values.values()
    first, e = np.linalg.eigvalsh(receive), 1.0
    for _ in range(500):
        f = (first / (1 + 10 * e * first)).sum() / 16
        e = (transmit / (1 + 10 * f * transmit)).sum() / 16
    expected = np.log1p(10 * e * first).sum() + np.log1p(10 * f * transmit).sum() - 160 * e * f
    system = rmt.derive({t: target})
    assert system.solve(values)[t] == close(expected)
    assert by_theorem(system, values)[0][t] == close(expected)
    assert len(system.fixed_point) == 2
    assert len(str(system.formulas[t])) < 120


@slow
def test_mimo_capacity_is_verified():
    target, values = capacity()
    values = {
        k: np.kron(np.eye(4), np.diag(v) if np.ndim(v) == 1 else v) for k, v in values.items()
    }
    system = rmt.derive({t: target})
    assert_verified(system.subs(values | {snr: 10}), system.subs(values | {snr: 12}))


# ---- Blocks


def hermitised(matrix):
    height, width = matrix.shape
    return BlockMatrix([[ZeroMatrix(height, height), matrix], [matrix.T, ZeroMatrix(width, width)]])


def test_the_hermitisation():
    law, points = rmt.spectrum(hermitised(X), {d / n: 0.25}), np.array([-1.2, 0.7, 1.4])
    assert_allclose(law.pdf(points), 0.4 * abs(points) * rmt.MarchenkoPastur(0.25).pdf(points**2))
    assert law.atoms() == {0: sp.Rational(3, 5)}
    assert_allclose(law.edges(), [[-1.5, -0.5], [0.5, 1.5]])
    assert rmt.spectrum(hermitised(X), {d / n: c}).var().equals(2 * c / (1 + c))


def profile(variances):
    cells = [
        [sqrt(v) * rmt.GaussianMatrix(f"G{i}{j}", d, n) for j, v in enumerate(row)]
        for i, row in enumerate(variances)
    ]
    return rmt.spectrum(BlockMatrix(cells) @ BlockMatrix(cells).T / (2 * n), {d / n: 0.5})


def test_a_profile_of_variances_by_blocks():
    variances, points = [[1, 2], [3, 1]], np.array([0.3, 1, 3])
    expected = rmt.covariance.variance_profile(np.kron(np.transpose(variances), [[1], [1]]))
    assert profile(variances).pdf(points) == close(expected.pdf(points))
    assert profile(variances).moment(3) == expected.moment(3)


def test_stacked_rows_are_two_sources():
    (x1, y1), (x2, y2) = rows(1, n1), rows(2, n2, Sigma2)
    stacked = fit((BlockMatrix([[x1], [x2]]), BlockMatrix([[y1], [y2]])), count=n1 + n2)
    found = rmt.derive({risk: error(stacked, Test)}).solve(case(30))[risk]
    assert found == close(published("two sources", case(30)))


def test_the_equivalent_and_the_outliers_of_a_block_matrix():
    """A rectangle's singular value 2 moves to √((1 + θ²)(c + θ²))/θ (Benaych-Georges 2012)."""
    right = sp.MatrixSymbol("v", n, 1)
    values = {beta: np.eye(20)[0], right: np.ones(40) / 40**0.5}
    found = rmt.outliers(hermitised(X + 2 * beta @ right.T), values)
    assert found.locations == close(np.array([1, -1]) * (5 * 4.5) ** 0.5 / 2)
    q = rmt.equivalent((3 * Identity(d + n) - hermitised(sqrt(Sigma) @ X)).inv())
    gram = rmt.equivalent(3 * (9 * ONE - sqrt(Sigma) @ X @ X.T @ sqrt(Sigma)).inv())
    whole = q.solve(case(12, n=24))
    assert whole.shape == (36, 36)
    assert_allclose(whole[:12], np.pad(gram.solve(case(12, n=24)), [(0, 0), (0, 24)]), atol=1e-12)


def test_blocks_that_do_not_fit_are_refused():
    other = BlockMatrix([[ZeroMatrix(n, n), X.T], [X, ZeroMatrix(d, d)]])
    with pytest.raises(ValueError, match="parted into blocks in one way"):
        rmt.spectrum(hermitised(X) + other, {d / n: 2})


# ---- Functions of a matrix


def test_any_power_or_function_of_an_invariant_matrix():
    bounded = C.apply(sp.Lambda(x, 1 / (1 + x)))
    assert means(C**0.3 @ C**0.7, C**-0.3, bounded @ C) == close([2, (1 + 3**-0.3) / 2, 5 / 8])
    power = rmt.InvariantMatrix("P", [1, 3**0.3], d)
    assert rmt.spectrum(C**0.3 + A).pdf([0, 1]) == close(rmt.spectrum(power + A).pdf([0, 1]))
    law = rmt.spectrum(bounded @ A @ bounded + C)
    assert float(law.moment(2)) == close(5 + (5 / 32) ** 2)
    with pytest.raises(ValueError, match="no negative eigenvalues"):
        rmt.spectrum(rmt.InvariantMatrix("J", [-1, 1], d) ** 0.3)
    with pytest.raises(TypeError, match="function must take one sympy expression"):
        C.apply(np.tanh)


def test_the_moments_of_a_power_of_many_eigenvalues():
    spectrum = np.linspace(0.5, 2, 100)
    law = rmt.spectrum(Sigma**0.3 + A, values={Sigma: spectrum})
    assert float(law.var()) == close(1 + np.var(spectrum**0.3))


@pytest.mark.parametrize("exponent", [0.3, p], ids=str)
def test_a_source_condition(exponent):
    data, _ = rows("")
    signal, values = Sigma**exponent @ beta, case(30, sigma=0) | {p: 0.3}
    gap = fit((data, data @ signal)) - signal
    system = rmt.derive({risk: Trace(gap.T @ Sigma @ gap)})
    expected = published("ridge", values | {beta: numeric(Sigma**0.3 @ beta, values)[:, 0]})
    assert system.solve(values)[risk] == close(expected)
    assert by_theorem(system, values)[0][risk] == close(expected)


# ---- Singular values


def test_singular_values_are_those_of_the_shorter_side():
    points = np.array([0.6, 1, 1.4])
    expected = 2 * points * rmt.MarchenkoPastur(0.25).pdf(points**2)
    for matrix in X, X.T:
        law = rmt.singular_values(matrix, {d / n: 0.25})
        assert (law.pdf(points), law.atoms()) == (close(expected), {})
        assert law.eigenvalues(30, rng=0).shape == (30,)
    square = rmt.singular_values(X, {d / n: 1})
    assert [float(square.mean()), square.moment(2)] == close([8 / (3 * np.pi), 1])
    assert pickle.loads(pickle.dumps(square)) == square
    with pytest.raises(ValueError, match="which of the sides"):
        rmt.singular_values(X, {d / n: c})


def test_singular_values_at_the_actual_sizes():
    values = case(30, n=20)
    law = rmt.singular_values(rows("")[0] / sqrt(n), values=values)
    squares = rmt.covariance.sample_covariance(np.linalg.eigvalsh(values[Sigma]), 1.5)
    assert law.cdf([1, 2]) == close((squares.cdf([1, 4]) - 1 / 3) * 1.5, 1e-8)


def test_small_singular_values_are_drawn_with_their_digits():
    scales = rmt.InvariantMatrix("D", [1e-12, 1], d)
    assert_allclose(
        rmt.singular_values(U @ scales).eigenvalues(4, rng=0), [1e-12, 1e-12, 1, 1], 1e-3
    )


# ---- Simulation

Z = rmt.GaussianMatrix("Z", d, n, complex=True) / sqrt(n)
LAWS = {
    "wigner": lambda k: rmt.spectrum(A @ C @ A + k * A),
    "hermitian": lambda k: rmt.spectrum(rmt.WignerMatrix("H", d, True) / sqrt(d) + k * C),
    "haar": lambda k: rmt.spectrum(k * (U + U.T) + C),
    "complex": lambda k: rmt.spectrum(Z @ Z.adjoint() + k * Z.conjugate() @ Z.T, {d / n: 2}),
    "sketch": lambda k: rmt.spectrum(k * U[:m, :] @ C @ U[:m, :].T, {m / d: 0.3}),
    "hermitisation": lambda k: rmt.spectrum(hermitised(k * X), {d / n: 0.5}),
    "blocks": lambda k: rmt.spectrum(BlockMatrix([[A, X], [X.T, k * Identity(n)]]), {d / n: 2}),
    "profile": lambda k: profile([[1, 2 * k**2], [3 * k, 1]]),
    "power": lambda k: rmt.spectrum(C ** (k / 2) @ X @ X.T @ C ** (k / 2), {d / n: 0.5}),
    "singular": lambda k: rmt.singular_values(k * U @ X + C @ X, {d / n: 0.5}),
}


@slow
@pytest.mark.parametrize("name", LAWS)
def test_each_law_is_verified_and_its_twin_is_not(name):
    assert_verified(LAWS[name](sp.S.One), LAWS[name](sp.Rational(13, 10)), n=400)


@slow
def test_the_sketch_is_verified_by_the_toolkit_and_without_it():
    sketch = U[:m, :]
    target, values = Trace((sketch @ Sigma @ sketch.T + ridge * Identity(m)).inv()), case(120)
    system, rng = rmt.derive({t: target}), np.random.default_rng(0)
    assert_verified(system.subs(values), system.subs(values | {ridge: 0.25}))
    mean = np.mean([drawn(target, values, rng) for _ in range(20)])
    assert system.solve(values)[t] == close(mean, 0.01)
