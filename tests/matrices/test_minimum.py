"""`minimize` finds the bottom of the valley that it starts in, in any units."""

import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

import rmtsym as rmt
from rmtsym.matrices._minimum import minimum
from tests.matrices.theorem_cases import (
    ONE,
    Sigma,
    beta,
    case,
    d,
    m,
    n,
    published,
    ridge,
    risk,
    system,
)


def by_scipy(name, values, symbol, bounds):
    found = minimize_scalar(
        lambda x: published(name, values | {symbol: x}), bounds=bounds, options={"xatol": 1e-10}
    )
    return pytest.approx({symbol: found.x, risk: found.fun}, rel=1e-6)


@pytest.mark.parametrize("start", [0.01, 5, 20, 35, 39.5])
@pytest.mark.slow
def test_the_walk_does_not_jump_the_peak_of_double_descent(start):
    values = case(60, ridge=0, m=start)
    best = system("projections").minimize(risk, m, values)
    assert best == by_scipy("projections", values, m, (1, 39))


@pytest.mark.slow
def test_beyond_the_peak_more_features_always_help():
    with pytest.raises(ValueError, match="keeps falling as m tends to inf"):
        system("projections").minimize(risk, m, case(60, ridge=0, m=41))


@pytest.mark.slow
def test_the_best_ratio_on_each_side_of_the_threshold():
    """Above it the risk is 1 − 1/c + σ²/(c − 1). Below it more samples always help."""
    c, x = sp.Symbol("c", positive=True), rmt.GaussianMatrix("X", n, d)
    q = (x.T @ x / n + ridge * ONE).inv()
    error = ridge**2 * sp.Trace(q**2) / d + sp.Trace(q @ x.T @ x @ q) / (4 * n**2)
    own = rmt.derive({risk: error}, {d / n: c})
    for start in 1.01, 1.2, 50:
        assert own.minimize(risk, c, {ridge: 0, c: start}) == pytest.approx({c: 2, risk: 0.75})
    with pytest.raises(ValueError, match="keeps falling as c tends to 0"):
        own.minimize(risk, c, {ridge: 0, c: 0.9})


@pytest.mark.parametrize("start", [None, 0, 1e-14, 1, 1e14])
@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_the_best_ridge_in_any_units_and_from_any_start(unit, start):
    values = case(60, n=90)
    scaled = values | {Sigma: unit * values[Sigma], beta: values[beta] / unit**0.5, ridge: start}
    best = system("ridge").minimize(risk, ridge, {s: v for s, v in scaled.items() if v is not None})
    assert best | {ridge: best[ridge] / unit} == by_scipy("ridge", values, ridge, (0.01, 5))


@given(st.floats(-25, 25), st.none() | st.floats(-25, 25), st.sampled_from([-1, 1]))
def test_a_valley_between_two_plateaus(decades, start, sign):
    def function(points):
        x = sign * points / 10**decades
        return (1 + 2 * x**2) / (1 + x) ** 2 + np.where(x > -0.5, 0, np.nan)

    start = None if start is None and sign > 0 else sign * 10 ** (start or 0.0)
    with np.errstate(divide="ignore"):
        found = minimum(function, start, may_be_negative=sign < 0)
    assert found == pytest.approx(sign * 10**decades / 2, rel=1e-8, abs=0)
