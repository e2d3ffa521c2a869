"""The finite-size results for conjugate gradients, against exact arithmetic and real runs."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats
from scipy.sparse import linalg

import rmtsym as rmt
from rmtsym._core.errors import ConvergenceError, InvalidValueError, TooLargeError
from rmtsym.models import ConjugateGradients, cg_worst_case

DATA = json.loads((Path(__file__).parents[1] / "data" / "optimisers.json").read_text())


def exact_residuals(T):
    residual = direction = sp.eye(T.rows)[:, 0]
    sizes = [sp.S.One]
    for _ in range(T.rows):
        image = T * direction
        residual = (residual - sizes[-1] / direction.dot(image) * image).applyfunc(sp.cancel)
        sizes.append(sp.cancel(residual.dot(residual)))
        direction = residual + sizes[-1] / sizes[-2] * direction
    return sizes


def test_the_worst_case_grows_until_the_last_step_and_one_entry_turns_it_round():
    r = sp.Symbol("r", positive=True)
    T = cg_worst_case(5, r)
    assert exact_residuals(T) == [*(r**-k for k in range(5)), 0]
    T[0, 0] = 1
    assert exact_residuals(T) == [*(r**k for k in range(5)), 0]


def test_the_worst_case_in_doubles():
    T, b, sizes = cg_worst_case(8, 0.25), np.eye(8)[0], []
    linalg.cg(T, b, callback=lambda x: sizes.append(np.sum((b - T @ x) ** 2)))
    assert sizes == [*4.0 ** np.arange(1, 8), 0]
    assert np.linalg.eigvalsh(T)[0] > 0


@pytest.mark.parametrize(("n", "d", "k", "value"), DATA["mean_residual_squared"])
def test_reference_values(n, d, k, value):
    assert ConjugateGradients(n, d).mean_residual_squared(k) == pytest.approx(
        value, rel=1e-13, abs=0
    )
    symbol = sp.Symbol("d")
    formula = ConjugateGradients(n, symbol).mean_residual_squared(k)
    assert float(formula.subs(symbol, d)) == pytest.approx(value, rel=1e-13, abs=0)


def test_the_end_of_the_run():
    model = ConjugateGradients(3, 3)
    assert model.mean_residual_squared(range(5)).tolist() == [1, 2, np.inf, 0, 0]
    assert (model.sample_residuals(4, 2, rng=0) > 0).tolist() == [[True] * 3 + [False] * 2] * 2
    assert ConjugateGradients(1, 1).halting_probabilities().tolist() == [0, 1]


def test_the_sampler_has_the_joint_law_of_real_residuals():
    rng, real = np.random.default_rng(0), []
    for A in rng.standard_normal((1500, 20, 10)):
        W, b, points = A.T @ A / 20, np.eye(10)[0], []
        linalg.cg(W, b, maxiter=4, callback=lambda x, points=points: points.append(x.copy()))
        real.append(np.linalg.norm(b - np.array(points) @ W, axis=1))
    real = np.array(real)
    drawn, twin = (ConjugateGradients(n, 20).sample_residuals(4, 20_000, rng) for n in (10, 11))
    assert stats.ks_2samp(real[:, 3], drawn[:, 4]).pvalue > 1e-3
    assert stats.ks_2samp(real[:, 3] / real[:, 1], drawn[:, 4] / drawn[:, 2]).pvalue > 1e-3
    assert stats.ks_2samp(real[:, 3], twin[:, 4]).pvalue < 1e-9
    miss = np.mean(drawn[:, 4] ** 2) - ConjugateGradients(10, 20).mean_residual_squared(4)
    assert abs(miss) < 4 * stats.sem(drawn[:, 4] ** 2)


def test_the_first_two_chances_against_quadrature():
    first, second = stats.betaprime(2.5, 4), stats.betaprime(2, 3.5)
    later = integrate.quad(lambda v: first.pdf(v) * second.cdf(0.25 / v), 0.25, np.inf)[0]
    chances = ConjugateGradients(6, 8, 0.5).halting_probabilities()
    np.testing.assert_allclose(chances[:3], [0, first.cdf(0.25), later], atol=1e-7)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(1, 120), st.integers(0, 300), st.floats(0.01, 12))
def test_the_law_of_the_halting_time_is_that_of_the_sampler(n, excess, depth):
    model = ConjugateGradients(n, n + excess, np.exp(-depth))
    chances = model.halting_probabilities()
    counts = np.bincount(model.sample_halting_times(4000, rng=0), minlength=len(chances))
    assert chances.min() >= 0
    assert chances.sum() == pytest.approx(1)
    assert np.abs(np.cumsum(counts / 4000 - chances)).max() < 2.2 / np.sqrt(4000)


@pytest.mark.parametrize("entries", ["gaussian", "rademacher", "uniform"])
def test_real_halting_times_are_universal(entries):
    model = ConjugateGradients(120, 150, 1e-2, entries)
    assert rmt.verify(model, rng=0)
    assert not rmt.verify(replace(model, samples=156), rng=0, against=model)


def test_the_leading_order_is_approached_and_the_spread_grows_at_its_rate():
    n = np.array([10**4, 10**6])
    model = ConjugateGradients(n, n + np.round(4 * n**0.55), 0.01)
    exact = np.array([model.halting_mean(), model.halting_std()])
    misses = np.abs(exact / model.asymptotic_halting() - 1)
    assert (misses[:, 1] < np.minimum(misses[:, 0], 0.01)).all()
    # The exponent is 1 − 3α/2 = 0.175, and not 3/2 − 2α = 0.4.
    assert np.log(exact[1, 1] / exact[1, 0]) / np.log(100) == pytest.approx(0.175, abs=0.02)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: cg_worst_case(5, 1), InvalidValueError, "ratio must be below 1"),
        (lambda: ConjugateGradients(5, 4), InvalidValueError, "samples must be at least unknowns"),
        (lambda: ConjugateGradients(5, 7.5), InvalidValueError, "samples must be a whole number"),
        (lambda: ConjugateGradients(5, 7, 2), InvalidValueError, "tolerance must be below 1"),
        (lambda: ConjugateGradients(5, 7, entries="cauchy"), InvalidValueError, "entries must"),
        (lambda: ConjugateGradients(5, 5).asymptotic_halting(), InvalidValueError, "more samples"),
        (lambda: ConjugateGradients(5, [7, 8]).sample_residuals(2), InvalidValueError, "one value"),
        (lambda: ConjugateGradients(10**8, 10**8).halting_mean(), TooLargeError, "asymptotic"),
        (lambda: ConjugateGradients(50, 60).sample_halting_times(10**8), TooLargeError, "fewer"),
        (
            lambda: ConjugateGradients(50, 100, 1e-200).simulate(1),
            InvalidValueError,
            "at least 2",
        ),
        (
            lambda: ConjugateGradients(3, 3, entries="rademacher").simulate(50, 0),
            ConvergenceError,
            "singular",
        ),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()
