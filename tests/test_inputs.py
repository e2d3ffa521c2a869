"""A user's input is taken as it was meant, or refused. It is never changed in silence."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import scipy.stats
import sympy as sp
import sympy.stats
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq

import rmtsym as rmt
from rmtsym.covariance import sample_covariance
from rmtsym.models import LinearRidge

a, d, m, n, t, z = sp.symbols("a d m n t z")
K = np.arange(1, 201.0)


def rotated(values, seed=0):
    q = scipy.stats.ortho_group.rvs(len(values), random_state=seed)
    return (q * values) @ q.T


def ridgeless_variance(values, ratio):
    """From the fixed point of Hastie, Montanari, Rosset and Tibshirani (2019)."""
    log_kappa = brentq(lambda u: ratio * np.mean(values / (values + np.exp(u))) - 1, -99, 9)
    overlap = ratio * np.mean((values / (values + np.exp(log_kappa))) ** 2)
    return overlap / (1 - overlap)


@pytest.mark.parametrize(
    "values",
    [
        K**-8,
        K**-20,
        np.exp(-K),
        np.exp(-(K[:20] ** 2)),
        np.geomspace(np.pi, 1e-30, 5),
        (-1) ** K * K**-8,
        (K**-8).astype(np.float32),
        np.r_[K**-8, 0, 0],
        [1, 1e-20],
        [1, 1, 2.5e-17, 0.1**20, 0],
        [1.0, Fraction(1, 3 * 10**20)],
    ],
)
def test_small_values_are_kept(values):
    kept = [float(x) for x in rmt.Atoms(values).atoms()]
    assert kept == pytest.approx(sorted({float(x) for x in values}), rel=1e-7, abs=0)


@pytest.mark.parametrize("form", [np.asarray, np.diag, rmt.Atoms])
def test_the_risk_of_a_population_that_decays_past_round_off(form):
    values = np.arange(1, 1001.0) ** -6
    variance = LinearRidge(1000 / 300, 0, 1, population=form(values)).variance()
    assert variance == pytest.approx(ridgeless_variance(values, 1000 / 300), rel=1e-9)


@settings(max_examples=40, derandomize=True)
@given(st.integers(1, 30), st.integers(1, 30), st.integers(0, 10**6), st.floats(-20, 20))
def test_computed_eigenvalues_of_a_singular_matrix_have_their_atom(rank, nullity, seed, decades):
    y = 10**decades * np.random.default_rng(seed).standard_normal((rank, rank + nullity))
    for values in (np.linalg.eigvalsh(y.T @ y), np.linalg.svd(y.T @ y, compute_uv=False)):
        assert rmt.Atoms(values).atoms()[0] == sp.Rational(nullity, rank + nullity)


def test_a_spectrum_that_fades_into_round_off_is_a_covariance():
    values = np.linalg.eigvalsh(rotated(np.exp(-K)))
    assert values[0] < 0
    atoms = rmt.Atoms(values).atoms()
    assert min(atoms) == 0
    assert len(atoms) > 32  # e⁻³² is 1e-14


def test_close_eigenvalues_of_a_matrix_are_not_merged_in_a_chain():
    values = K**-5.5  # whose last 130 neighbours differ by less than the round-off
    variance = LinearRidge(1.25, 0, 1, population=rotated(values)).variance()
    assert variance == pytest.approx(ridgeless_variance(values, 1.25), rel=1e-4)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (sp.Float("1.00000000000000000001"), 1 + Fraction(1, 10**20)),
        (Decimal("1.00000000000000000001"), 1 + Fraction(1, 10**20)),
        (sp.Float("1e-400"), Fraction(1, 10**400)),
        (sp.Rational(2, 3).evalf(40), Fraction(2, 3)),
        (Decimal(1) / 7, Fraction(1, 7)),
        (sp.Float(1 / 3), Fraction(1, 3)),
    ],
)
def test_a_precise_number_keeps_its_digits(value, expected):
    assert rmt.Semicircle(value).var() == expected


X = rmt.GaussianMatrix("X", d, n)


@pytest.mark.parametrize(
    "call",
    [
        lambda p: sample_covariance(p, 0.5),
        lambda p: sample_covariance([1, 2 * p], 0.5),
        lambda p: LinearRidge(2, 1, population=p),
        lambda p: rmt.InvariantMatrix("C", p, d),
        lambda p: rmt.CompoundFreePoisson(1, p),
        lambda p: rmt.Semicircle() + p,
        lambda p: rmt.Semicircle(a).subs(a, p),
        lambda p: rmt.from_equation(m * (p - z) - 1, m, z),
        lambda p: rmt.spectrum(p * X @ X.T / n, {0.5: d / n}),
        lambda p: rmt.derive({t: p * sp.Trace(X @ X.T / n) / d}, {0.5: d / n}),
    ],
)
def test_a_random_variable_is_no_constant(call):
    with pytest.raises(TypeError, match=r"random variable of sympy\.stats, got P"):
        call(sympy.stats.Pareto("P", 1, 5))


def test_a_distribution_is_a_population_and_a_function_is_pointed_to_from_density():
    assert float(sample_covariance(scipy.stats.pareto(3), 0.5).mean()) == pytest.approx(1.5)
    with pytest.raises(TypeError, match=r"population must be a Law.* use from_density"):
        sample_covariance(np.exp, 0.5)


MATRIX = [[2, 1], [1, 2]]


@pytest.mark.parametrize(
    "population",
    [MATRIX, sp.Matrix(MATRIX), pd.DataFrame(MATRIX), np.float32(MATRIX), (3, 1), np.diag([1, 3])],
)
def test_a_population_takes_the_same_forms_everywhere(population):
    law = rmt.Atoms([1, 3])
    assert sample_covariance(population, 0.5) == sample_covariance(law, 0.5)
    assert LinearRidge(2, 0.1, population=population) == LinearRidge(2, 0.1, population=law)
    assert rmt.spikes.population(population, 0.5, 9) == rmt.spikes.population(law, 0.5, 9)


@pytest.mark.parametrize(
    "subject",
    [
        sample_covariance([1, a], 0.5),
        LinearRidge(2, 0.1, population=[1, a]),
        rmt.TracyWidom.wigner(a),
        rmt.activations.Activation(a * t, t),
    ],
)
def test_subs_takes_two_arguments(subject):
    assert subject.subs(a, 3) == subject.subs({a: 3}) != subject.subs(a, 4)
