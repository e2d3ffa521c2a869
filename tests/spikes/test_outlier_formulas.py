"""The general rule, applied to formulas, gives the published ones."""

import re

import numpy as np
import pytest
import sympy as sp

import rmtsym as rmt
from rmtsym.spikes import additive, multiplicative, population, signal_plus_noise

c, v, s, alpha = sp.symbols("c v s alpha", positive=True)
theta = sp.Symbol("theta", real=True)
root, half = sp.sqrt(c), sp.Rational(1, 2)
MP = rmt.MarchenkoPastur


def outlier(formula):
    return formula.args[0].expr if formula.is_Piecewise else formula


def same(a, b):
    return sp.simplify(a - b) == 0


def test_wigner():
    spike = additive(rmt.Semicircle(), theta)
    apart = (theta > 1) | (theta < -1)
    assert spike.location() == sp.Piecewise((theta + 1 / theta, apart), (2, theta >= 0), (-2, True))
    assert spike.overlap() == sp.Piecewise((1 - 1 / theta**2, apart), (0, True))
    assert spike.threshold() == sp.Piecewise((1, theta >= 0), (-1, True))
    assert same(outlier(spike.fluctuation()) ** 2, 2 * (1 - 1 / theta**2))


def test_baik_silverstein_and_paul():
    spike, k = multiplicative(MP(c), theta), 1 - c / theta**2
    assert same(outlier(spike.location()), (1 + theta) * (1 + c / theta))
    assert spike.location().args[0].cond == (theta > root) | (theta < -root)
    assert [piece.expr for piece in spike.location().args[1:]] == [(root + 1) ** 2, (root - 1) ** 2]
    assert same(outlier(spike.overlap()), k / (1 + c / theta))
    assert same(outlier(spike.sample_overlap()), k)
    assert not same(outlier(spike.product_overlap()), outlier(spike.overlap()))
    for beta in 1, 2:  # the published variance is for √samples, and the side is ratio × samples
        assert same(outlier(spike.fluctuation(beta)) ** 2, c * 2 * (1 + theta) ** 2 * k / beta)


def test_wishart_plus_rank_one():
    spike = additive(MP(c), theta)
    assert same(outlier(spike.location()), theta + theta / (theta - c))
    assert same(outlier(spike.overlap()), 1 - c / (theta - c) ** 2)
    for ratio in half, 1, 4:
        for strength in range(-2, 9):
            apart = (strength - ratio) ** 2 > ratio and strength != 0
            assert (spike.overlap().subs({c: ratio, theta: strength}) > 0) == apart


def test_signal_plus_noise():
    spike = signal_plus_noise(c, s)
    assert spike.threshold() == root
    assert same(outlier(spike.location()), (1 + s) * (c + s) / s)
    assert spike.location().args[1].expr == (root + 1) ** 2
    assert same(outlier(spike.overlap()), (s**2 - c) / (s**2 + c * s))
    assert same(outlier(spike.sample_overlap()), (s**2 - c) / (s**2 + s))
    # The spiked covariance has the same location and overlap, but not the same samples' overlap.
    covariance = multiplicative(MP(c), s)
    assert same(outlier(spike.overlap()), outlier(covariance.overlap()))
    assert not same(outlier(spike.sample_overlap()), outlier(covariance.sample_overlap()))
    assert signal_plus_noise(c, s, noise=MP(c, v)).threshold() == v * root


def test_a_white_population_is_the_spiked_covariance():
    white, spiked = population(rmt.Atoms([v]), c, alpha), multiplicative(MP(c, v), alpha / v - 1)
    for name in "location", "overlap", "sample_overlap":
        assert same(outlier(getattr(white, name)()), outlier(getattr(spiked, name)()))
    assert same(outlier(white.threshold()), v * (1 + root))


def test_a_general_population_goes_through_the_s_transform_of_the_noise():
    spike = population(rmt.Atoms([1, s]), c, alpha)
    t = (1 / (alpha - 1) + s / (alpha - s)) / 2
    psi = alpha / MP(c).s_transform(t)
    assert same(spike.location().args[1].expr, psi)
    assert same(spike.overlap().args[1].expr, alpha * psi.diff(alpha) / psi)
    assert same(spike.fluctuation().args[1].expr ** 2, 2 * c * alpha**2 * psi.diff(alpha))


@pytest.mark.parametrize("law", [MP(c) + rmt.Semicircle(v), MP(c) - MP(v), rmt.Atoms([-c, c])])
def test_the_overlap_is_the_slope_of_the_location(law):
    """The theorem of Hellmann and Feynman, which the rule does not use."""
    spike = additive(law, s)
    miss = outlier(spike.location()).diff(s) - outlier(spike.overlap())
    assert abs(miss.evalf(30, subs={c: half, v: 2, s: 17})) < 1e-25


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spike", "values", "strengths"),
    [
        (additive(MP(c) + rmt.Semicircle(v), theta), {c: half, v: 1}, [-3, -0.2, 0.5, 4]),
        (additive(2 - MP(c), theta), {c: 3}, [-9, -3, -1, 0, 1]),
        (additive(rmt.CompoundFreePoisson(c, [1, 2]), theta), {c: 0.1}, [-1, 0, 0.1, 1, 4]),
        (additive(rmt.KestenMcKay(3), theta), {}, [-2, -0.5, 0.5, 2]),
        (additive(rmt.Uniform(1, v), theta), {v: 2}, [-1, 0, 1]),
        (multiplicative(rmt.Semicircle() + 3, theta), {}, [-0.9, -0.3, 0.1, 2]),
        (multiplicative(rmt.Atoms([0, 1, v]), theta), {v: 2}, [-0.5, 0, 1]),
        (multiplicative(MP(c) @ MP(c), theta), {c: 0.1}, [-0.9, -0.1, 0.1, 2]),
        (population(rmt.Atoms([1, 9]), c, theta), {c: 0.1}, [0.3, 1, 4, 8, 20]),
        (population(MP(half), c, theta), {c: 0.1}, [0.01, 1, 2.92, 5]),
    ],
    ids=str,
)
def test_formulas_agree_with_numbers_in_every_regime(spike, values, strengths):
    for name in "location", "overlap", "threshold", "fluctuation":
        formula = getattr(spike, name)().subs({k: sp.nsimplify(x) for k, x in values.items()})
        numbers = spike.subs(values).lambdify(name, [theta])(strengths)
        evaluated = [float(formula.subs(theta, sp.nsimplify(x))) for x in strengths]
        np.testing.assert_allclose(evaluated, numbers, rtol=1e-12, atol=1e-13)


def test_an_edge_without_a_closed_form_is_a_function_that_evaluates():
    threshold = additive(MP(c) + rmt.Semicircle(v), s).threshold()
    assert "upper_threshold(c, v)" in str(threshold)
    value = float(threshold.subs({c: half, v: 1}))
    assert 0.5 / (value - 0.5) ** 2 + 1 / value**2 == pytest.approx(1, abs=1e-13)
    (function,) = threshold.atoms(sp.Function) - {threshold}
    assert sp.lambdify((c, v), function)([0.5], 1) == pytest.approx([value])


def test_symbols_need_no_assumptions_and_may_have_any_name():
    ratio, strength = sp.symbols("strength w")
    spike = multiplicative(MP(ratio), strength)
    assert spike.threshold().args[0].expr == sp.sqrt(ratio)
    assert spike.location().subs({ratio: sp.Rational(1, 4), strength: 1}) == sp.Rational(5, 2)
    assert additive(MP(c), 3 * c).location().subs(c, 1) == sp.Rational(9, 2)


@pytest.mark.parametrize(
    "spike",
    [
        additive(rmt.Atoms([1, 3, 7]) @ MP(c), theta),
        additive(rmt.Atoms([-1, 1]), theta, gap=0),
        additive(rmt.Wachter(2, half), theta),
        signal_plus_noise(half, s, noise=rmt.Atoms([1, 4])),
    ],
    ids=str,
)
def test_no_formula_is_better_than_a_wrong_one(spike):
    with pytest.raises(rmt.NoClosedFormError, match=r"lambdify.*equation\(\)") as caught:
        spike.location()
    assert not re.search(r"\b_\w", str(caught.value))  # as sympy would print a Dummy


def test_a_spike_at_the_place_of_an_atom_that_has_no_mass():
    a, p, ratio, value = sp.symbols("a p c theta", positive=True)
    spike = rmt.spikes.population(rmt.Atoms([1, a], [p, 1 - p]), ratio, value)
    point = {a: 9, p: 1, ratio: sp.Rational(1, 10), value: 9}
    assert float(spike.overlap().subs(point)) == pytest.approx((1 - 0.1 / 64) / (1 + 0.1 / 8))
    assert spike.overlap().subs(point | {p: sp.S.Half}) == 0
    with pytest.raises(ValueError, match="must not be negative"):
        spike.threshold().subs(point | {p: 2})


def test_a_spike_on_a_bulk_whose_variance_may_be_zero():
    variance, strength = sp.symbols("a theta")
    law = ((rmt.Semicircle(variance) + 3) ** -1).companion(0.25)
    location = rmt.spikes.multiplicative(law, strength).location()
    # A projection of rank n/4, over 3, meets a quarter of the spike.
    assert location.subs({variance: 0, strength: -sp.S.Half}) == (1 - sp.Rational(1, 8)) / 3
