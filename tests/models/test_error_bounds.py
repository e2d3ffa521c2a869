"""The power method and randomised Kaczmarz: bounds, exact means and real runs."""

import pickle
from dataclasses import replace
from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import rmtsym as rmt
from rmtsym._core.errors import InvalidValueError, TooLargeError
from rmtsym.models import Kaczmarz, PowerMethod

A = np.random.default_rng(0).standard_normal((200, 20))
W = A.T @ A / 200


@pytest.mark.parametrize(
    ("top", "rest", "t", "k"), [(1, 7, 0.5, 2), (1, 99, 0.9, 20), (3, 9, 0.7, 4)]
)
def test_the_mean_on_two_levels_against_one_beta_variable(top, rest, t, k):
    weight = t ** (2 * k - 2)
    share = stats.beta(top / 2, rest / 2).expect(
        lambda v: weight * (1 - v) / (v + weight * (1 - v)), epsabs=1e-13, epsrel=1e-12
    )
    model = PowerMethod(5 * np.diag([1] * top + [t] * rest), k)
    assert model.mean_error() == pytest.approx((1 - t) * share, rel=1e-9)


def test_a_tiny_mean_keeps_its_digits():
    """With two eigenvalues it is (1 − t)·ρ/(1 + ρ), where ρ = tᵏ⁻¹."""
    model = PowerMethod(np.diag([1, 0.5] + [0] * 6), [2, 301])
    np.testing.assert_allclose(model.mean_error(), [1 / 6, 0.5**301], rtol=1e-11)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.floats(0, 1), min_size=7, max_size=60), st.integers(2, 40))
def test_the_power_bound_holds_for_any_spectrum(values, k):
    model = PowerMethod(np.diag([1, *values]), k)
    assert 0 <= model.mean_error() <= model.error_bound()


def test_the_power_bound_is_false_relative_to_the_width_of_the_spectrum():
    model = PowerMethod(np.diag([1] + [0.999] * 99), 100)
    error = model.simulate(200, rng=0)["mean_error"]
    assert error < model.error_bound() == pytest.approx(0.0405, abs=1e-4)
    assert error / 0.001 == pytest.approx(0.988, abs=0.005)


@pytest.mark.parametrize(
    "rows",
    [[[1, 0], [1, 2], [-3, 1]], [[1, 0], [2 * 10**7, 10**7], [-3, 1]]],
    ids=["even", "heavy"],
)
def test_the_kaczmarz_mean_against_every_path(rows):
    """A heavy row along the solution removes all but 1e-14 of the error at once."""
    rows, solution, total = np.array(rows) * Fraction(1), np.array([2, 1]), 0
    for path in product(rows, repeat=4):
        error, chance = solution, 1
        for row in path:
            error = error - row * (row @ error) / (row @ row)
            chance *= (row @ row) / np.sum(rows**2)
        total += chance * (error @ error) / 5
    model = Kaczmarz([*rows, [0, 0]], solution, 4)
    assert model.mean_error() == pytest.approx(total, rel=1e-13, abs=0)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(1, 6), st.integers(0, 10), st.integers(0, 1000))
def test_the_kaczmarz_bound_holds_and_is_met_at_the_first_step(columns, extra, seed):
    rng = np.random.default_rng(seed)
    rows = rng.standard_normal((columns + extra, columns)) * rng.lognormal(size=columns)
    model = Kaczmarz(rows, np.linalg.svd(rows)[2][-1], np.arange(30))
    assert (model.mean_error() <= model.error_bound() + 1e-13).all()
    assert model.mean_error()[1] == pytest.approx(model.error_bound()[1], abs=1e-13)


def test_the_kaczmarz_bound_is_false_with_the_ordinary_condition_number():
    model = Kaczmarz(A, np.ones(20), 100)
    error = model.simulate(200, rng=0)["mean_error"]
    assert 1e9 * (1 - 1 / np.linalg.cond(W)) ** 100 < error < model.error_bound()


@pytest.mark.parametrize(("model", "k"), [(PowerMethod(W, 8), 9), (Kaczmarz(A, A[0], 40), 42)])
def test_against_real_runs(model, k, monkeypatch):
    assert rmt.verify(model, rng=0)
    assert not rmt.verify(replace(model, k=k), rng=0, against=model)
    monkeypatch.setattr(type(model), "error_bound", lambda self: 0.85 * self.mean_error())
    assert not rmt.verify(model, rng=0)


def test_containers_scales_and_symbols():
    k, model = sp.Symbol("k"), Kaczmarz(A, A[0], 5)
    other = Kaczmarz(pd.DataFrame(1e200 * A), list(1e-200 * A[0]), k)
    assert other.subs({k: 5}).mean_error() == pytest.approx(model.mean_error(), rel=1e-12)
    assert float(other.error_bound().subs(k, 5)) == pytest.approx(model.error_bound())
    assert PowerMethod(W, k).lambdify("error_bound", k)(3) == PowerMethod(W, 3).error_bound()
    assert pickle.loads(pickle.dumps(model)) == model


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: PowerMethod(np.eye(7), 2), InvalidValueError, "at least 8"),
        (lambda: PowerMethod(A[:20], 2), InvalidValueError, "symmetric"),
        (lambda: PowerMethod(-W, 2), InvalidValueError, "semidefinite"),
        (lambda: PowerMethod(0 * W, 2), InvalidValueError, "not all 0"),
        (lambda: PowerMethod(W, 1), InvalidValueError, "at least 2"),
        (lambda: PowerMethod(W, [2, 2.5, 3]), InvalidValueError, "whole number"),
        (lambda: Kaczmarz(A.T, np.ones(200), 1), InvalidValueError, "full column rank"),
        (lambda: Kaczmarz(A, np.ones(200), 1), InvalidValueError, "each column"),
        (lambda: Kaczmarz(np.eye(200), np.ones(200), 10**5).mean_error(), TooLargeError, "limit"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()
