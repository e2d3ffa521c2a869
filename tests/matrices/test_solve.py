"""`solve` is right to the last digits or says why not, and only a singular inverse is called so."""

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Trace

import rmtsym as rmt

d, n, t, ridge = sp.symbols("d n t ridge")
X, G = rmt.GaussianMatrix("X", d, n), rmt.GaussianMatrix("G", d, d)
ONE, W, H = sp.Identity(d), X @ X.T / n, (G + G.T) / sp.sqrt(2 * d)
J, K = (rmt.InvariantMatrix(name, [-1, 1], d) for name in "JK")
Q = (W + ridge * ONE).inv()
HALF = sp.S.Half


def invariant(law, name="C"):
    return rmt.InvariantMatrix(name, law, d)


def system(matrix, ratio=HALF):
    return rmt.derive({t: Trace(matrix) / d}, {d / n: ratio})


def trace(matrix, ratio=HALF):
    return system(matrix, ratio).solve()[t]


def close(value, rel=1e-13):
    return pytest.approx(float(value), rel=rel, abs=0)


def wishart_resolvent(c):
    """The normalised trace of Q, by Marchenko and Pastur."""
    return (c - 1 - ridge + sp.sqrt((1 - c + ridge) ** 2 + 4 * c * ridge)) / (2 * c * ridge)


@pytest.mark.parametrize("ratio", [HALF, 1, 2])
@pytest.mark.parametrize("digits", [1, 7, 11])
def test_a_small_difference_of_large_traces(ratio, digits):
    small = sp.Rational(1, 10**digits)
    exact = (ridge * wishart_resolvent(ratio)).diff(ridge).subs(ridge, small).evalf(40)
    found = system(Q @ W @ Q, ratio)
    assert found.solve({ridge: small})[t] == close(exact)
    assert found.lambdify(t, [ridge])(float(small)) == close(exact)


@pytest.mark.parametrize("population", [rmt.Atoms([1, 3]), rmt.Uniform(1, 3)], ids=str)
def test_the_bias_of_ridge_regression_reaches_its_ridgeless_limit(population):
    covariance = invariant(population)
    q = (covariance**HALF @ W @ covariance**HALF + ridge * ONE).inv()
    bias = system(ridge**2 * q @ covariance @ q, 2).lambdify(t, [ridge])
    for small in (1e-8, 1e-20):
        assert bias(small) == close(
            rmt.models.LinearRidge(2, small, 0, population=population).bias(), 1e-11
        )


def test_a_difference_is_resolved_or_refused():
    def slope(matrix):
        return trace(1e15 * ((matrix + 1e-15 * ONE).inv() - matrix.inv()))

    assert slope(invariant([1, 3])) == close(-5 / 9)
    with pytest.raises(rmt.ConvergenceError, match="lost to cancellation"):
        slope(invariant(rmt.Uniform(1, 3)))


def test_products_past_double_precision_are_not_called_singular():
    with pytest.raises(rmt.ConvergenceError, match="each inverse exists"):
        system(Q**3, 3).solve({ridge: 1e-18})


def test_a_trace_of_zero_is_exactly_zero():
    flat = invariant(rmt.Uniform(-3, 3))
    assert trace(flat**5 + H) == trace(1e6 * flat) == trace(W - ONE) == 0
    with pytest.raises(ValueError, match="divides by 0"):
        rmt.derive({t: d / Trace(W - ONE)}, {d / n: 2})


def test_inverses_whose_traces_are_zero():
    """Each is a Neumann series, in which freeness makes the later terms vanish."""
    assert trace((J + H / 4).inv() @ J) == close(1)
    assert trace((J @ K + ONE / 2).inv()) == 0
    assert trace((J @ K + ONE / 2).inv() @ J @ K) == close(1)
    inverse = (J @ K + ONE / 2).inv()
    assert trace(inverse @ inverse.T) == close(4 / 3)
    assert rmt.verify(system((J + H / 4).inv() @ (J + H)), n=200, rng=0).passed


def test_the_spectrum_of_an_inverse_whose_trace_is_zero():
    law = rmt.spectrum((J + H / 4).inv())
    edges = np.array((rmt.Atoms([-1, 1]) + rmt.Semicircle() / 4).support(), dtype=float)
    assert np.ravel(law.support()).astype(float) == pytest.approx(np.sort(1 / edges.ravel()))


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(-40, 40), st.sampled_from([HALF, 1, 3]))
def test_scale_changes_nothing(digits, ratio):
    scale = sp.Integer(10) ** digits
    expected = wishart_resolvent(ratio).subs(ridge, 1) / scale
    assert trace((scale * W + scale * ONE).inv(), ratio) == close(expected)
    assert trace(invariant([scale, 3 * scale]).inv()) == close(2 / (3 * scale))
    with pytest.raises(ValueError, match="singular"):
        trace((scale * W - scale * ONE).inv(), ratio)


@pytest.mark.parametrize("scale", [1e-14, 1e14])
def test_scale_changes_no_spectrum(scale):
    law = rmt.spectrum((scale * W + scale * ONE).inv(), {d / n: HALF})
    assert float(law.mean()) == close(wishart_resolvent(HALF).subs(ridge, 1) / scale)


@pytest.mark.parametrize(
    "matrix",
    [H, H + 2 * ONE, J + H, J + K, J + ONE, W, invariant(rmt.Uniform(0, 3)), invariant([0, 1])],
    ids=str,
)
def test_a_spectrum_that_reaches_zero_is_refused(matrix):
    with pytest.raises(ValueError, match="singular"):
        trace(matrix.inv(), 1)
    with pytest.raises(ValueError, match="singular"):
        rmt.spectrum(matrix.inv(), {d / n: 1})


@pytest.mark.parametrize("matrix", [G / sp.sqrt(d) + ONE, J @ K + ONE], ids=str)
def test_a_singular_matrix_that_is_not_symmetric_is_named(matrix):
    with pytest.raises(ValueError, match=r"the inverse of I \+ .* is singular"):
        trace(sp.Transpose(matrix.inv()))


def test_a_singular_inverse_that_another_cancels():
    found = system((invariant([0, 1]).inv() + ONE).inv())
    assert found.solve()[t] == close(1 / 4)
    with pytest.raises(rmt.RmtsymError, match="limit but no matrices"):
        found.simulate(20, rng=0)


@pytest.mark.parametrize("formula", [Trace(W - ONE), Trace(G @ G) / d, Trace(W) - d], ids=str)
def test_a_leading_order_that_cancels(formula):
    with pytest.raises(ValueError, match=r"leading order .* cancels"):
        rmt.derive({t: formula}, {d / n: 2}).solve()
