"""The central limit theorem for linear statistics, and the tests that follow from it."""

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import rmtsym as rmt
from rmtsym import MarchenkoPastur, Semicircle
from rmtsym.covariance import sample_covariance
from rmtsym.inference import sphericity

c, k, v, x = sp.symbols("c k v x")
THREE = np.repeat([1, 3, 10], [8, 16, 16])
ENTRIES = {  # with beta and the kurtosis
    "real": (lambda rng, shape: rng.standard_normal(shape), 1, 0),
    "complex": (lambda rng, shape: rng.standard_normal((*shape, 2)) @ [1, 1j] / 2**0.5, 2, 0),
    "uniform": (lambda rng, shape: rng.uniform(-(3**0.5), 3**0.5, shape), 1, -1.2),
}


def close(value, tolerance=1e-9):
    return pytest.approx(value, rel=tolerance, abs=tolerance)


def on_a_circle(f, atoms, ratio, beta, kurtosis, centre, radius):
    """Bai and Silverstein's integrals as they are printed, with f at complex points."""
    step = radius * np.exp(2j * np.pi * np.arange(4096) / 4096)
    u, t = centre + step, np.array(atoms)[:, None]
    values = f(u + ratio * u * np.mean(t / (u - t), axis=0))
    first, second = (
        1 - ratio * np.mean(t**2 / (u - t) ** 2, 0),
        2 * ratio * np.mean(t**2 / (u - t) ** 3, 0),
    )
    series, orders = np.fft.fft(values) / 4096, np.arange(1, 2000)
    mean = np.mean(values * second * ((2 / beta - 1) / first + kurtosis) * step) / 2
    fourth = ratio * np.mean((t[:, 0] * np.mean(values * step / (u - t) ** 2, axis=1)) ** 2)
    variance = 2 / beta * orders @ (series[orders] * series[-orders]) + kurtosis * fourth
    return mean.real, variance.real


@pytest.mark.parametrize(("beta", "kurtosis"), [(1, 0), (2, 0), (1, -1.2), (2, 3)])
@pytest.mark.parametrize("ratio", [0.02, 1 / 3, 0.39, 0.5, 1, 2])
def test_numbers_against_the_contour(ratio, beta, kurtosis):
    def f(z):
        return np.exp(-z / 10)

    found = sample_covariance(THREE, ratio).linear_statistic(f, beta, kurtosis)
    assert found == close(on_a_circle(f, THREE, ratio, beta, kurtosis, 5, 22))


def test_a_function_with_poles_beside_the_spectrum():
    """For a Wigner matrix the Chebyshev coefficients of f tell (Lytova & Pastur 2009)."""

    def f(z):
        return 1 / (0.1 + (z - 0.5) ** 2)

    a = np.polynomial.chebyshev.chebinterpolate(lambda t: f(2 * t), 400) / 2
    mean = (f(2) + f(-2)) / 4 - a[0] - 1.2 * a[4]
    variance = 2 * np.arange(401) @ a**2 - 2.4 * a[2] ** 2
    assert Semicircle().linear_statistic(f, kurtosis=-1.2) == close((mean, variance))


def test_published_formulas():
    law, gap = MarchenkoPastur(c), sp.log(1 - c)
    for beta in 1, 2:
        factor = sp.Rational(2, beta)
        mean, variance = law.linear_statistic(x - sp.log(x) - 1, beta, k)
        assert sp.expand(mean + (factor - 1) * gap / 2 - k * c / 2) == 0
        assert sp.expand(variance + factor * (gap + c)) == 0
        john = sp.Lambda(x, (x**2 - 2 * (1 + c) * x) / c)
        assert law.linear_statistic(john, beta, k) == (factor - 1 + k, 2 * factor)
    h = [(1 + v**j) / 2 for j in range(5)]
    mean, variance = (rmt.Atoms([1, v]) @ law).linear_statistic(x**2)
    expected = 8 * c * h[4] + 4 * c**2 * (h[2] ** 2 + 4 * h[1] * h[3] + 2 * c * h[1] ** 2 * h[2])
    assert (sp.expand(mean - c * h[2]), sp.expand(variance - expected)) == (0, 0)
    assert Semicircle(v).linear_statistic(x**2, 1, k) == (v, sp.expand((4 + 2 * k) * v**2))


LAWS = [
    3 - 2 * Semicircle(0.25),
    2 * MarchenkoPastur(0.4, 3),
    MarchenkoPastur(0.1) @ rmt.Atoms([1, 3, 7]),
    sample_covariance(rmt.Uniform(1, 2), 0.5),
    sample_covariance([0, 1, 4], 3) + 1,
]


@settings(max_examples=25)
@given(
    st.sampled_from(LAWS),
    st.lists(st.integers(-3, 3), min_size=1, max_size=5),
    st.integers(-2, 2),
    st.sampled_from([(1, 0), (2, 1), (1, -2)]),
)
def test_formulas_equal_numbers(law, coefficients, weight, entries):
    f = sp.Poly(coefficients, x).as_expr().subs(x, x / 4) + weight * sp.log(x)
    numbers = law.linear_statistic(sp.lambdify(x, f), *entries)
    assert [*map(float, law.linear_statistic(f, *entries))] == close([*numbers])


@pytest.mark.parametrize("name", ENTRIES)
def test_against_simulated_covariances(name):
    (draw, beta, kurtosis), rng = ENTRIES[name], np.random.default_rng(0)
    law, data = sample_covariance(THREE, sp.Rational(1, 3)), draw(rng, (2000, 120, 40)) * THREE**0.5
    values = np.linalg.eigvalsh(data.conj().transpose(0, 2, 1) @ data / 120)
    sums = np.log(values).sum(axis=1) - 40 * law.expect(np.log)

    def pvalue(mean, variance):
        return stats.kstest(sums, stats.norm(mean, variance**0.5).cdf).pvalue

    mean, variance = law.linear_statistic(np.log, beta, kurtosis)
    assert pvalue(mean, variance) > 0.001 > pvalue(mean + 0.15, variance)
    assert sums.var() == pytest.approx(variance, rel=0.12)


def test_against_simulated_wigner_matrices():
    rng = np.random.default_rng(0)
    upper = np.triu(rng.choice([-1, 1], (2000, 50, 50)), 1)
    diagonal = np.eye(50) * rng.standard_normal((2000, 50, 1)) * 2**0.5
    values = np.linalg.eigvalsh((upper + upper.transpose(0, 2, 1) + diagonal) / 50**0.5)
    sums = np.cos(1.5 * values).sum(axis=1) - 50 * Semicircle().expect(sp.cos(1.5 * x))
    for kurtosis, is_right in (-2, True), (0, False):
        mean, variance = Semicircle().linear_statistic(sp.cos(1.5 * x), kurtosis=kurtosis)
        assert (abs(sums.mean() - mean) < 0.04 and abs(sums.var() - variance) < 0.04) == is_right


@pytest.mark.parametrize(
    ("law", "arguments", "message"),
    [
        (Semicircle() + MarchenkoPastur(1), [x], "no theorem"),
        (MarchenkoPastur(0.5) @ MarchenkoPastur(0.5), [x], "no theorem"),
        (rmt.Atoms([-1, 2]) @ MarchenkoPastur(0.5), [x], "no theorem"),
        (MarchenkoPastur(2), [sp.log], "ratio below 1"),
        (MarchenkoPastur(2), [np.log], "must be finite"),
        (-MarchenkoPastur(0.5), [sp.log], "must be finite|must be real"),
        (Semicircle(), [sp.log], "not finite"),
        (Semicircle(), [np.abs], "must be smooth"),
        (Semicircle(v), [np.cos], "needs numbers for v"),
        (Semicircle(), [c * x], "several symbols"),
        (Semicircle(), [x, 4], "beta must be 1 or 2"),
        (Semicircle(), [x, 1, -3], "at least -2"),
    ],
)
def test_refusals(law, arguments, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        law.linear_statistic(*arguments)


# ---- Sphericity


@pytest.mark.parametrize(
    ("method", "shape", "name"),
    [
        ("john", (120, 40), "real"),
        ("john", (40, 120), "uniform"),
        ("likelihood", (120, 40), "real"),
        ("likelihood", (60, 50), "uniform"),
    ],
)
def test_the_size_and_the_power_of_sphericity(method, shape, name):
    data = ENTRIES[name][0](np.random.default_rng(0), (600, *shape)) * 3 + 7
    pvalues = np.array([sphericity(own, method).pvalue for own in data])
    assert stats.binomtest(int((pvalues < 0.05).sum()), 600, 0.05).pvalue > 0.001
    assert abs(pvalues.mean() - 0.5) < 0.06
    uneven = data[:20] * np.linspace(0.5, 1.5, shape[1])
    assert np.median([sphericity(own, method).pvalue for own in uneven]) < 1e-3


def test_sphericity_takes_data_as_people_hold_them():
    data = np.random.default_rng(0).integers(0, 9, (50, 20))
    for own in pd.DataFrame(data), data.tolist(), data.astype("f4"), data * 1e200, data + 1e12:
        assert sphericity(own) == close(sphericity(data))
    assert sphericity(data, center=False).pvalue < 1e-9
    for arguments, message in [
        ((data.T, "likelihood"), "more samples than columns"),
        ((data, "t"), "method must be"),
        ((data[:, :2],), "at least 4"),
        ((np.ones((9, 9)),), "does not vary"),
        ((np.where(data, data, np.nan),), "must be finite"),
    ]:
        with pytest.raises(ValueError, match=message):
            sphericity(*arguments)


def test_a_formula_is_not_taken_for_its_positive_half():
    x, law = sp.Symbol("x"), rmt.Semicircle()
    found = law.linear_statistic(sp.Abs(x) ** 3)
    assert found == pytest.approx(law.linear_statistic(lambda t: np.abs(t) ** 3))
    assert found == pytest.approx((2.3023, 17.292), abs=1e-3)
    with pytest.raises(rmt.ConvergenceError, match="must be smooth"):
        law.linear_statistic(sp.sign)


def test_sphericity_warns_of_tails_that_are_too_heavy():
    with pytest.warns(UserWarning, match="excess kurtosis"):
        sphericity(np.random.default_rng(0).random((100, 50)) < 0.05)
