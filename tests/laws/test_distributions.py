"""Laws from a distribution or a density, alone and as operands."""

import math
import pickle
from itertools import pairwise

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats

import rmtsym as rmt
from rmtsym import MarchenkoPastur, Semicircle, from_density, from_distribution

x, a, t, d, n = sp.symbols("x a t d n")
LEVELS = np.array([1e-4, 0.02, 0.31, 0.57, 0.9, 1 - 1e-4])
DISTRIBUTIONS = {
    "normal": stats.norm(1000, 2),
    "cauchy": stats.cauchy(),
    "pareto": stats.pareto(1.7, scale=1e-8),
    "lognormal": stats.lognorm(2),
    "beta": stats.beta(2.37, 0.713, loc=1, scale=3),
    "narrow beta": stats.beta(50, 60),
    "pole at 0": stats.gamma(0.1),
    "kink": stats.laplace(0.3),
    "pole inside": stats.dgamma(0.5),
    "cancelling": stats.cosine(),
    "gap and jumps": stats.rv_histogram(([1, 0, 3], [0, 0.7, 1.9, 2.2]), density=False),
    "newer class": stats.Normal(mu=1, sigma=3),
    "far peak": stats.Mixture([stats.Normal(), stats.Normal(mu=100, sigma=0.01)]),
}


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_a_distribution_is_reproduced(name):
    distribution = DISTRIBUTIONS[name]
    law = from_distribution(distribution)
    points = (getattr(distribution, "ppf", None) or distribution.icdf)(LEVELS)
    assert_allclose(law.pdf(points), distribution.pdf(points), rtol=1e-9)
    assert_allclose(law.cdf(points), distribution.cdf(points), atol=1e-11)
    assert_allclose(law.ppf([0, 1]), distribution.support())


@settings(max_examples=15)
@given(st.floats(0.3, 20), st.floats(0.5, 20), st.floats(-3, 3))
def test_beta_laws_have_their_moments(p, q, decades):
    distribution = stats.beta(p, q, scale=10**decades)
    law = from_distribution(distribution)
    assert_allclose(law.stats("mv"), distribution.stats("mv"), rtol=1e-10)


def test_transforms_on_and_off_the_axis():
    z = np.array([0.3, -6, 0.3 + 0.1j, 40 + 1e-9j, 1e6j])
    normal = 1j * np.sqrt(np.pi / 2) * special.wofz(z / np.sqrt(2))
    assert_allclose(from_distribution(stats.norm()).stieltjes(z), normal, rtol=1e-12)
    assert_allclose(from_distribution(stats.cauchy()).stieltjes(z), -1 / (z + 1j), rtol=1e-12)
    with pytest.raises(ValueError, match="blows up"):
        from_distribution(stats.expon()).stieltjes(0)


def on_the_axis(distribution, real, image):
    """The point of the axis that subordination maps a vertical line to, and m there.

    ``image`` gives z and G from the argument ω and the operand's G, which is taken by quadrature.
    """

    def solved(height):
        omega, cuts = complex(real, height), sorted([*distribution.support(), real])
        options = {"epsabs": 0, "epsrel": 1e-12, "complex_func": True, "limit": 200}
        pieces = pairwise(cuts)
        g = sum(
            integrate.quad(lambda s: distribution.pdf(s) / (omega - s), *p, **options)[0]
            for p in pieces
        )
        return image(omega, g)

    z, g = solved(optimize.brentq(lambda y: solved(y)[0].imag, 0.02, 5, xtol=1e-14))
    return z.real, -g


def plus_semicircle(omega, g):
    return omega + g, g


def times_wishart(omega, g):
    z = omega * (1 + 0.5 * (omega * g - 1))
    return z, omega * g / z


@pytest.mark.parametrize(
    ("distribution", "image", "real"),
    [
        (stats.norm(), plus_semicircle, 0.7),
        (stats.pareto(3), times_wishart, 1.6),
        pytest.param(stats.lognorm(1), times_wishart, 2.5, marks=pytest.mark.slow),
        pytest.param(stats.beta(2, 5), plus_semicircle, 0.5, marks=pytest.mark.slow),
        pytest.param(stats.cauchy(), plus_semicircle, 1.0, marks=pytest.mark.slow),
    ],
    ids=["normal", "pareto", "lognormal", "beta", "cauchy"],
)
def test_sums_and_products_against_quadrature_and_matrices(distribution, image, real):
    def model(scale):
        own = scale * from_distribution(distribution)
        return (
            own + Semicircle(scale**2) if image is plus_semicircle else own @ MarchenkoPastur(0.5)
        )

    law, (point, m) = model(1), on_the_axis(distribution, real, image)
    assert law.stieltjes(point) == pytest.approx(m, rel=1e-10, abs=0)
    assert_allclose(law.pdf(np.full(2000, point))[0], m.imag / np.pi, rtol=1e-10)
    report = rmt.testing.assert_verified(law, n=400, rng=0)
    assert not rmt.verify(law, against=1.1 * report.eigenvalues).passed


def test_cauchy_laws_add_as_they_do_classically():
    cauchy, points = from_distribution(stats.cauchy()), np.array([-1e9, 0, 3, 1e4])
    law = cauchy + cauchy.copy()
    assert_allclose(law.pdf(points), stats.cauchy(scale=2).pdf(points), rtol=1e-10)
    assert_allclose(law.sf(points), stats.cauchy(scale=2).sf(points), rtol=1e-10)


def test_moments_follow_the_tail():
    pareto = from_distribution(stats.pareto(3)) @ MarchenkoPastur(0.5)
    assert float(pareto.moment(2)) == pytest.approx(3 + 0.5 * 1.5**2, rel=1e-12, abs=0)
    assert pareto.moment(3) is sp.oo
    lognormal = from_distribution(stats.lognorm(1))
    assert float(lognormal.moment(6)) == pytest.approx(np.exp(18), rel=1e-11)
    assert float((lognormal**-1).moment(2)) == pytest.approx(np.exp(2), rel=1e-11)
    with pytest.raises(rmt.ConvergenceError, match="fades out"):
        lognormal.moment(30)
    with pytest.raises(ValueError, match="both tails diverge"):
        from_distribution(stats.cauchy()).mean()
    assert from_distribution(stats.norm(1e6, 1)).stats("v") == pytest.approx(1, rel=1e-9)


def test_a_formula_has_exact_moments():
    assert from_density(3 * x**2, x, (0, 1)).moment(3) == sp.S.Half
    assert from_density(sp.exp(-x), support=(0, np.inf)).moment(4) == 24
    pareto = from_density(3 / x**4, x, (1, sp.oo))
    assert (pareto.var(), pareto.moment(3)) == (sp.Rational(3, 4), sp.oo)
    assert pareto.pdf(t) == sp.Piecewise((3 / t**4, t > 1), (0, True))


def test_a_formula_may_have_parameters():
    law = from_density(2 * x / a**2, x, (0, a)) + Semicircle()
    assert law.var() == a**2 / 18 + 1
    assert law.subs({a: 3}).expect(np.square) == pytest.approx(5.5, rel=1e-10)
    with pytest.raises(ValueError, match="low below high"):
        law.subs({a: -1})
    with pytest.raises(ValueError, match="integrate to 1"):
        from_density(a * x, x, (0, 1)).subs({a: 3})


@pytest.mark.parametrize(
    ("density", "twin"),
    [
        (lambda s: math.exp(-((s - 300) ** 2) / 2) / math.sqrt(2 * math.pi), stats.norm(300)),
        (lambda s: np.exp(s) / (1 + np.exp(s)) ** 2, stats.logistic()),
        (lambda s: 1.0 if 0.3 < s < 1.3 else 0.0, stats.uniform(0.3)),
        (sp.Piecewise((sp.exp(-x), x > 0), (0, True)), stats.expon()),
    ],
    ids=["scalars, far from 0", "overflowing", "with its own ends", "piecewise"],
)
def test_the_support_need_not_be_given(density, twin):
    law = from_density(density)
    assert_allclose(law.cdf(twin.ppf(LEVELS)), LEVELS, atol=1e-11)
    assert_allclose(law.edges(), [twin.support()], atol=1e-14)
    assert pickle.loads(pickle.dumps(law)) == law


def test_a_finite_discrete_distribution_becomes_atoms():
    assert from_distribution(stats.bernoulli(0.25, loc=2)) == rmt.Atoms([2, 3], [0.75, 0.25])
    listed = stats.rv_discrete(values=([1, 7], [0.4, 0.6]))
    assert from_distribution(listed) == rmt.Atoms([1, 7], [0.4, 0.6])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: from_density(x, x, (0, 1)), r"integrate to 1 over \(0, 1\), got 0.5"),
        (lambda: from_density(4 * x - 1, x, (0, 1)), "must not be negative"),
        (lambda: from_density(lambda s: 2 * np.sqrt(1 - s * s) / np.pi), "got nan at x"),
        (lambda: from_density(lambda s: np.nan, support=(0, 1)), "got nan at x"),
        (lambda: from_density(1 / x, x, (0, 1)), "diverges at x = 0"),
        (lambda: from_density(1 / x, x, (1, sp.oo)), "diverges at x = inf"),
        (lambda: from_density(lambda s: 0 * s), "is 0 at all"),
        (lambda: from_density(lambda s: np.float32(2 * s), support=(0, 1)), "float32"),
        (lambda: from_density(a * x), "Pass its variable as x"),
        (lambda: from_density(x, x, (1, 0)), "low below high"),
        (lambda: from_density(x, x, 1), "support must be a pair"),
        (lambda: from_density("x"), "sympy expression or a function"),
        (lambda: from_density(sp.DiracDelta(x)), "use Atoms and Mixture"),
        (lambda: from_distribution(stats.pareto), "lacks its parameters"),
        (lambda: from_distribution(stats.pareto(-1)), "one valid number for each parameter"),
        (lambda: from_distribution(stats.norm([0, 1])), "one valid number for each parameter"),
        (lambda: from_distribution(stats.poisson(3)), "Cut its tail off"),
        (lambda: from_distribution([1, 2]), "for eigenvalues Atoms"),
        (lambda: from_distribution(stats.norm()).pdf(0, dps=30), "Leave dps out"),
        (lambda: from_distribution(stats.norm()).equation(t, x), "no polynomial equation"),
    ],
)
def test_what_is_no_density_is_refused_with_the_cause(call, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        call()


# ---- As a population

PARETO = stats.pareto(3)


def effective_ridge(ratio, ridge):
    def excess(k):
        return k - ridge - ratio * k * PARETO.expect(lambda s: s / (s + k), epsabs=1e-13)

    return optimize.brentq(excess, ridge, 100, xtol=1e-14)


def test_an_unbounded_population_in_ridge_regression_and_in_derive():
    kappa = effective_ridge(2, 0.1)
    second = 2 * PARETO.expect(lambda s: (s / (s + kappa)) ** 2, epsabs=1e-13)
    model = rmt.models.LinearRidge(2, 0.1, 1, population=PARETO)
    assert model.variance() == pytest.approx(second / (1 - second), rel=1e-9)
    root, data = rmt.InvariantMatrix("C", PARETO, d) ** sp.S.Half, rmt.GaussianMatrix("X", d, n)
    resolvent = (root @ data @ data.T @ root / n + sp.Identity(d) / 10).inv()
    solved = rmt.derive({t: sp.Trace(resolvent) / d}, {2: d / n}).solve()[t]
    true = kappa / 0.1 * PARETO.expect(lambda s: 1 / (s + kappa), epsabs=1e-13)
    assert solved == pytest.approx(true, rel=1e-9)
    law = rmt.covariance.sample_covariance(PARETO, 2)
    assert law.stieltjes(-0.1) == pytest.approx(true, rel=1e-9)


def test_a_trace_that_an_unbounded_spectrum_lacks_is_refused():
    matrix = rmt.InvariantMatrix("C", PARETO, d)
    assert rmt.derive({t: sp.Trace(matrix**2) / d}).solve()[t] == pytest.approx(3, rel=1e-9)
    for lacking in matrix**3, (matrix - 2 * sp.Identity(d)).inv():
        with pytest.raises(rmt.RmtsymError, match=r"does not exist in the limit|singular"):
            rmt.derive({t: sp.Trace(lacking) / d}).solve()


def test_spikes_of_a_given_population():
    beta = stats.beta(2, 5, loc=1)
    location = 5 * (1 + 0.5 * beta.expect(lambda s: s / (5 - s), epsabs=1e-13))
    assert rmt.spikes.population(beta, 0.5, 5).location() == pytest.approx(location, rel=1e-10)
    below = 0.2 * (1 + 0.1 * PARETO.expect(lambda s: s / (0.2 - s), epsabs=1e-13))
    assert rmt.spikes.population(PARETO, 0.1, 0.2).location() == pytest.approx(below, rel=1e-10)
    # Its density vanishes fast enough at the top for a threshold to exist.
    threshold = 1 / beta.expect(lambda s: 1 / (2 - s), epsabs=1e-13)
    spike = rmt.spikes.additive(from_distribution(beta), 1)
    assert spike.threshold() == pytest.approx(threshold, rel=1e-10)
    assert rmt.spikes.additive(from_distribution(stats.norm()), 3).overlap() == 0


@pytest.mark.parametrize("centre", [0, 0.3, 5, 1e4])
def test_two_infinite_tails_do_not_cancel_in_a_trace(centre):
    with pytest.raises(ValueError, match="does not exist in the limit"):
        rmt.derive({t: sp.Trace(rmt.InvariantMatrix("C", stats.cauchy(centre), d)) / d}).solve()


def test_a_formula_that_would_cancel_in_doubles():
    planck = from_density(15 / sp.pi**4 * x**3 / (sp.exp(x) - 1), x, (0, sp.oo))
    mean = 360 * special.zeta(5) / np.pi**4
    assert planck.expect(lambda s: s) == pytest.approx(mean, rel=1e-12)


@pytest.mark.slow
def test_a_table_converges_beside_an_edge_whose_errors_are_overstated():
    jumps = rmt.free_product(from_distribution(stats.beta(1.25, 1.25)), copies=3)
    law = rmt.CompoundFreePoisson(2.3, jumps)
    point = law.ppf(0.001)
    assert law.pdf(np.full(2000, point))[0] == pytest.approx(law.pdf(point), rel=3e-10)


def test_a_light_tail_is_solved_where_it_sinks_below_round_off():
    """So far out ω is all but real, and the density is the normal one at ω, over dx/dω."""
    omega = np.linspace(7.5, 9, 200)
    g = np.sqrt(2) * special.dawsn(omega / np.sqrt(2))
    stretch = 1 + 2.9 * (1 - omega * g)
    law = from_distribution(stats.norm()) + Semicircle(2.9)
    assert_allclose(law.pdf(omega + 2.9 * g), stats.norm.pdf(omega) / stretch, rtol=1e-9)


def test_an_atom_inside_the_support_of_a_mixture():
    normal, points = stats.norm(0.7), np.array([-1, 0.2, 1.3, 3])
    law = from_distribution(normal)
    mixed = rmt.Mixture([law, rmt.Atoms([1])])
    assert_allclose(mixed.cdf(points), (normal.cdf(points) + (points > 1)) / 2, atol=1e-12)
    assert_allclose(
        law.companion(0.5).cdf(points), (normal.cdf(points) + (points > 0)) / 2, atol=1e-12
    )


@pytest.mark.parametrize(("shape", "power", "true"), [(1.2, 1, 6), (2.5, 2, 5)])
def test_a_trace_that_converges_slowly(shape, power, true):
    matrix = rmt.InvariantMatrix("C", stats.pareto(shape), d)
    solved = rmt.derive({t: sp.Trace(matrix**power) / d}).solve()[t]
    assert solved == pytest.approx(true, rel=1e-7)
