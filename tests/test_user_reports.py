"""What users of neighbouring tools have reported, or asked for.

Three more reports are guarded beside their code. The scaling of Tracy–Widom for β = 4
(RandomMatrices.jl 83) is in tracy_widom/test_distribution.py, and the centring of a Wishart edge
(RandomMatrices.jl 49) in tracy_widom/test_edges.py. That dense and tridiagonal ensembles have one
normalisation (RandomMatrices.jl 36) is in test_ensembles.py.
"""

import tomllib
from math import comb
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from scipy import special, stats
from scipy.integrate import quad

import rmtsym as rmt

MP = rmt.MarchenkoPastur
c, t, x, z = sp.symbols("c t x z")


def exported(law):
    names = {}
    exec(law.to_source(), names)
    return names


def edges(ratio):
    return (1 - ratio**0.5) ** 2, (1 + ratio**0.5) ** 2


def integral(ratio, f, top=np.inf):
    """∫ f over Marchenko and Pastur's law up to a point, in the angle that smooths its edges."""
    low, high = edges(ratio)

    def integrand(angle):
        point = low + (high - low) * np.sin(angle) ** 2
        return f(point) * ((high - low) * np.sin(2 * angle)) ** 2 / (4 * np.pi * ratio * point)

    end = np.arcsin(np.clip((top - low) / (high - low), 0, 1) ** 0.5)
    bulk = quad(integrand, 0, end, complex_func=True, epsabs=1e-13, epsrel=1e-13)[0]
    return bulk + max(1 - 1 / ratio, 0) * f(0)


@pytest.mark.parametrize("ratio", [0.25, 2])
def test_the_transform_has_its_branch_in_every_quadrant(ratio):
    """pyRMT 3: √((z − a)(z − b)) is not √(z − a)·√(z − b)."""
    points = np.array([2 + 1j, -2 + 1j, -2 - 1j, 2 - 1j, 0.1 + 1j, -3, 0.1, 10])
    expected = [integral(ratio, lambda t, point=point: 1 / (t - point)) for point in points]
    for found in (
        MP(ratio).stieltjes(points),
        MP(c).lambdify("stieltjes", (z, c))(points, ratio),
        exported(MP(ratio))["stieltjes"](points),
        exported(MP(c))["stieltjes"](points, ratio),
    ):
        assert_allclose(found, expected, rtol=1e-11)


@pytest.mark.parametrize("ratio", [0.25, 1, 2])
def test_the_cdf_and_the_quantiles_on_each_side_of_ratio_one(ratio):
    """Distributions.jl 1288: published forms of the cdf disagree, and the quantile is a hack."""
    law, levels = MP(ratio), np.array([0.01, 0.3, 0.55, 0.99])
    points, reached = law.ppf(levels), np.maximum(levels, 1 - 1 / ratio)
    assert_allclose([integral(ratio, lambda _: 1, top) for top in points], reached, rtol=1e-11)
    assert_allclose(law.cdf(points), reached, rtol=1e-12)


@pytest.mark.parametrize("ratio", [0.25, 1, 4])
def test_the_density_is_quietly_zero_off_the_support(ratio):
    """WeightWatcher 190: a grid through 0 gives warnings, which are errors in these tests."""
    points = np.array([-1, 0, *edges(ratio), 100])
    for found in (
        MP(ratio).pdf(points),
        MP(c).lambdify("pdf", (x, c))(points, ratio),
        exported(MP(ratio))["pdf"](points),
        exported(MP(c))["pdf"](points, ratio),
    ):
        assert found.tolist() == [0] * 5


def test_scipy_takes_tracy_widom_for_one_of_its_own():
    """scipy 24102, TracyWidom 1: users want it with the methods of scipy.stats."""
    law = rmt.TracyWidom(2)
    sample = law.rvs(size=2000, rng=0)
    assert stats.kstest(sample, law.cdf).pvalue > 1e-3
    assert stats.kstest(sample, rmt.TracyWidom(1).cdf).pvalue < 1e-9
    assert stats.probplot(sample, dist=law)[1][0] == pytest.approx(1, abs=0.07)
    assert quad(law.pdf, law.ppf(0.2), law.isf(0.3))[0] == pytest.approx(0.5, rel=1e-11)


def test_no_dependency_is_held_back():
    """TracyWidom 2: a newer scipy broke it. With no upper bound, CI meets the newest."""
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
    for requirement in project["project"]["dependencies"]:
        assert not set(requirement.replace(">=", "")) & set("<=~"), requirement


@pytest.mark.parametrize(
    "activation", [rmt.activations.tanh, rmt.Activation(np.tanh)], ids=["named", "callable"]
)
def test_tanh_has_a_kernel(activation):
    """neural-tangents 15: there is none, for want of a closed form."""
    g = np.arange(-9, 9, 1 / 16)
    weights, h = stats.norm.pdf(g) / 16, g[:, None]
    expected = weights @ (np.tanh(2 * g) * np.tanh(0.6 * g + 0.8 * h)) @ weights
    assert activation.kernel([[2, 0]], [[0.6, 0.8]]).item() == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("expression", "function"),
    [(sp.erf(t + 1), lambda t: special.erf(t + 1)), (sp.cos(3 * t), lambda t: np.cos(3 * t))],
    ids=["shifted erf", "cosine"],
)
def test_gaussian_integrals_that_stall_sympy(expression, function, monkeypatch):
    """sympy 19846, 15486: integrate is slow on one and hangs on the other, so it is not asked."""
    monkeypatch.setattr(sp.Integral, "doit", lambda *_, **__: pytest.fail("sympy was asked"))
    activation = rmt.Activation(expression)
    mean, square = (
        quad(lambda g, k=k: function(g) ** k * stats.norm.pdf(g), -9, 9)[0] for k in (1, 2)
    )
    formula = activation.hermite(0, x)
    assert not formula.has(sp.Integral)
    assert float(formula.subs(x, 1)) == pytest.approx(mean, rel=1e-10)
    assert activation.coefficients().second_moment == pytest.approx(square, rel=1e-10)


def test_an_exported_cubic_keeps_its_branch():
    """sympy 21751, 24981: lambdify takes principal roots, and those cut across the plane."""
    law, points = rmt.FussCatalan(2), 20 * np.exp(2j * np.pi * np.arange(12) / 12)
    expected = -sum(comb(3 * k, k) / (2 * k + 1) / points ** (k + 1) for k in range(40))
    assert_allclose(law.lambdify("stieltjes", [z])(points), expected, rtol=1e-12)
    assert_allclose(exported(law)["stieltjes"](points), expected, rtol=1e-12)


@pytest.mark.parametrize("columns", [59, 60, 61, 200])
def test_as_many_columns_as_samples_or_more(columns):
    """CovarianceEstimation.jl 38, cvCovEst 26: centring leaves a zero eigenvalue, and then Inf."""
    X = np.random.default_rng(0).standard_normal((60, columns))
    X[:, 0] *= 10
    found = rmt.spikes.detect(X + 100)
    assert (found.count, found.trusted, len(found.eigenvalues)) == (1, True, 59)
    assert found.noise_variance == pytest.approx(1, rel=0.1)
    assert found.bulk().atoms().get(0, 0) == sp.Rational(columns - 59, columns - 1)


def test_one_variable_in_other_units():
    """precise 77: a variable that is rescaled by 1e-4 collapses the estimate."""
    X = np.random.default_rng(0).standard_normal((400, 100))
    X[:, :10] += X[:, [10]]  # one loud column alone would be noise of its own size
    plain, rescaled = (rmt.spikes.detect(X * np.r_[np.ones(99), unit]) for unit in (1, 1e-4))
    assert plain.count == rescaled.count == 1
    assert rescaled.noise_variance == pytest.approx(plain.noise_variance, rel=0.02)


def test_a_spectrum_over_eight_decades():
    """precise 77 again. The small half feels only the samples that the large half leaves over."""
    law, ratio = rmt.covariance.sample_covariance([1e-8, 1], 0.5), 0.25
    small = 1e-8 * (1 - ratio) * np.array(edges(ratio / (1 - ratio)))
    assert_allclose(law.support(), [small, edges(ratio)], rtol=1e-7)
    assert law.cdf(1e-4) == pytest.approx(0.5, rel=1e-13, abs=0)


def test_pure_noise_is_the_null_case():
    """pyRMT 3: with the identity for a covariance, the estimate looks wrong."""
    law = rmt.covariance.sample_covariance(np.eye(3), 0.5)
    expected = integral(0.5, lambda t: 1 / (t + 1))
    assert_allclose(law.resolvent(-1), expected * np.eye(3), rtol=1e-12)
    assert law.bilinear_form(np.square, [1, 0, 0]) == pytest.approx(1.5, rel=1e-12)
    assert rmt.spikes.detect(np.random.default_rng(0).standard_normal((200, 100))).count == 0
