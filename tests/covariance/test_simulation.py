"""Against data that are drawn here, from the models' definitions."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import sqrtm, toeplitz

import rmtsym as rmt
from rmtsym import covariance as cov

C = np.array([[3.0, 1.0], [1.0, 1.0]])
D = np.diag([1.0, 4.0])
S = np.array([[1.0, 2.0], [2.0, 4.0]])  # of rank one


def white(rows, n, rng):
    return rng.standard_normal((rows, n))


def coloured(matrix, rows, n, rng):
    return white(rows, n, rng) @ np.kron(sqrtm(matrix), np.eye(n // 2))


def noisy(rows, n, rng):
    signal = np.kron([[1, 2]], np.eye(rows, n // 2)) * np.sqrt(rows)
    return signal + np.sqrt(0.5) * white(rows, n, rng)


# Each model with a knob that is right at 1, and its data.
MODELS = {
    "sample_covariance": (
        lambda k: cov.sample_covariance(C * [[1, k], [k, 1]], 0.5),
        lambda n, rng: coloured(C, 2 * n, n, rng),
    ),
    "unsorted diagonal": (
        lambda k: cov.sample_covariance([4, k], 2),
        lambda n, rng: coloured(np.diag([4, 1]), n // 2, n, rng),
    ),
    "doubly_correlated": (
        lambda k: cov.doubly_correlated([0.5, 2 * k], C, 0.5),
        lambda n, rng: np.sqrt(np.repeat([[0.5], [2]], n, axis=0)) * coloured(C, 2 * n, n, rng),
    ),
    "information_plus_noise": (
        lambda k: cov.information_plus_noise(S, 0.5, 0.5 * k),
        lambda n, rng: noisy(2 * n, n, rng),
    ),
    "wide information_plus_noise": (
        lambda k: cov.information_plus_noise(S * k, 2, 0.5),
        lambda n, rng: noisy(n // 2, n, rng),
    ),
    "variance_profile": (
        lambda k: cov.variance_profile([[k, 0.25], [4, 2], [0, 3]]),
        lambda n, rng: (
            np.sqrt(np.kron([[1, 0.25], [4, 2], [0, 3]], np.ones((n // 2, n // 2))))
            * white(3 * n // 2, n, rng)
        ),
    ),
    "per_sample": (
        lambda k: cov.per_sample([D * k, C], [1, 3]),
        lambda n, rng: np.vstack([coloured(D, n // 2, n, rng), coloured(C, 3 * n // 2, n, rng)]),
    ),
}


@cache
def true_law(name):
    return MODELS[name][0](1)


def gram(data):
    def draw(n, rng):
        y = data(n, rng)
        return y.T @ y / len(y)

    return draw


def blocks(matrix):
    """The mean diagonal of each of the four blocks."""
    half = len(matrix) // 2
    return np.einsum("ikjk->ij", matrix.reshape(2, half, 2, half)) / half


def function_of(matrix, f):
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * f(values)) @ vectors.T


def agrees(theory, draws, n):
    """Within four standard errors, and a bias of order 1/n."""
    error = np.std(draws, axis=0, ddof=1) / np.sqrt(len(draws))
    allowed = 4 * error + np.abs(theory).max() / n
    return (np.abs(np.mean(draws, axis=0) - theory) < allowed).all()


@pytest.mark.parametrize("name", MODELS)
def test_spectrum_resolvent_and_functions(name):
    (family, data), n, rng = MODELS[name], 300, np.random.default_rng(0)
    right, wrong = true_law(name), family(1.2)
    assert rmt.verify(right, n=200, rng=0).passed
    matrices = [gram(data)(n, rng) for _ in range(8)]
    spectra = np.linalg.eigvalsh(matrices)
    assert rmt.verify(right, against=spectra).passed
    assert not rmt.verify(wrong, against=spectra).passed

    def f(x):
        return np.log(0.2 + x)

    z = 0.5 + 0.5j
    resolvents = [blocks(np.linalg.inv(w - z * np.eye(n))) for w in matrices]
    logarithms = [blocks(function_of(w, f)) for w in matrices]
    for law in (right, wrong):
        forms = [[law.bilinear_form(f, a, b) for a in np.eye(2)] for b in np.eye(2)]
        assert agrees(law.resolvent(z), resolvents, n) == (law is right)
        assert agrees(np.array(forms), logarithms, n) == (law is right)


@pytest.mark.parametrize("name", MODELS)
def test_the_two_routes_to_a_form(name):
    law, a, b = true_law(name), np.array([1, -2]), np.array([0.5, 3])
    for z in (-0.3, 2 + 1j):
        form = law.bilinear_form(lambda x, z=z: 1 / (x - z), a, b)
        assert_allclose(form, a @ law.resolvent(z) @ b, rtol=1e-10)
    total = sum(law.bilinear_form(lambda x: x > 1.5, axis) for axis in np.eye(2))
    assert_allclose(total / 2, law.sf(1.5), rtol=1e-10)


@pytest.mark.parametrize("name", list(MODELS)[3:])
def test_consistency(name):
    rmt.testing.check_law(true_law(name))


def test_the_isotropic_form_fails_for_a_general_covariance():
    law, rng = cov.sample_covariance(D, 0.5), np.random.default_rng(0)
    draws = [gram(lambda n, rng: coloured(D, 2 * n, n, rng))(200, rng) for _ in range(6)]
    measured = [blocks(np.linalg.inv(w + np.eye(200))) for w in draws]
    assert agrees(law.resolvent(-1), measured, 200)
    assert not agrees(law.stieltjes(-1) * np.eye(2), measured, 200)


SIDE = 60
AR = toeplitz(0.7 ** np.arange(SIDE))
RAMP = np.linspace(3, 1, SIDE)


@pytest.mark.slow
@pytest.mark.parametrize(
    "build",
    [
        lambda: cov.sample_covariance(AR, 0.5),
        lambda: cov.sample_covariance(np.roll(RAMP**3, 20), 2),
        lambda: cov.doubly_correlated(toeplitz(0.5 ** np.arange(90)), AR, SIDE / 90),
        lambda: cov.information_plus_noise(3 * AR, 0.5, 0.5),
        lambda: cov.information_plus_noise(AR[:20].T @ AR[:20], 3, 0.5),
        lambda: cov.variance_profile(np.add.outer(np.linspace(0, 1, 90), RAMP**3)),
        lambda: cov.per_sample([AR, np.diag(RAMP)], [200, 70]),
    ],
)
def test_the_sampler_draws_in_the_basis_of_the_arguments(build):
    law, rng = build(), np.random.default_rng(0)
    vectors = np.array([np.ones(SIDE), np.arange(SIDE) < 15, (-1.0) ** np.arange(SIDE)])
    draws = [np.linalg.inv(law.matrix(SIDE, rng) + np.eye(SIDE)) for _ in range(100)]
    measured = [np.diag(vectors @ q @ vectors.T) for q in draws]
    assert agrees(np.diag(vectors @ law.resolvent(-1) @ vectors.T), measured, SIDE)
    assert not agrees(law.stieltjes(-1) * (vectors**2).sum(axis=1), measured, SIDE)
