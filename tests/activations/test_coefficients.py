import math
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, astuple

import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import ndtr
from sympy import asin, erf, erfc, exp, pi, sqrt

import rmtsym as rmt
from rmtsym import Activation
from rmtsym import activations as act

t, p, q, alpha, q2, q1, q0 = sp.symbols("t p q alpha q2 q1 q0")
tau = sp.Symbol("tau", positive=True)
half, quarter = sp.S.Half, sp.Rational(1, 4)

NAMES = [name for name in act.__all__ if name.islower()]

# (d0, d1, d2) as in Liao and Couillet (2018)
TABLE = [
    (act.identity, 0, 1, 0),
    (act.relu, (quarter - 1 / (2 * pi)) * tau, quarter, 1 / (8 * pi * tau)),
    (act.abs, (1 - 2 / pi) * tau, 0, 1 / (2 * pi * tau)),
    (
        Activation(p * sp.Max(t, 0) + q * sp.Max(-t, 0), t),
        (pi - 2) * (p + q) ** 2 * tau / (4 * pi),
        (p - q) ** 2 / 4,
        (p + q) ** 2 / (8 * pi * tau),
    ),
    (act.step, quarter - 1 / (2 * pi), 1 / (2 * pi * tau), 0),
    (act.sign, 1 - 2 / pi, 2 / (pi * tau), 0),
    (act.quadratic(q2, q1, q0), 2 * tau**2 * q2**2, q1**2, q2**2),
    (act.cos, (1 - exp(-tau)) ** 2 / 2, 0, exp(-tau) / 4),
    (act.sin, (1 - exp(-2 * tau)) / 2 - tau * exp(-tau), exp(-tau), 0),
    (
        act.erf,
        2 / pi * (asin(2 * tau / (2 * tau + 1)) - 2 * tau / (2 * tau + 1)),
        4 / (pi * (2 * tau + 1)),
        0,
    ),
    (act.gaussian, 1 / sqrt(2 * tau + 1) - 1 / (tau + 1), 0, 1 / (4 * (tau + 1) ** 3)),
]


def assert_same(formula, published):
    """Equal to 40 digits at two arbitrary points, and not by way of an integral."""
    assert not formula.has(sp.Integral, sp.Float)
    symbols = sorted(formula.free_symbols | sp.S(published).free_symbols, key=str)
    for start in (3, 29):
        point = {s: sp.Rational(start + 7 * i, 13) for i, s in enumerate(symbols)}
        assert abs(formula.evalf(50, point) - sp.S(published).evalf(50, point)) < 1e-40


def by_quadrature(f):
    """The same function, with its form and its kinks hidden."""
    return Activation(lambda x: f(x))


@pytest.mark.parametrize(("f", "d0", "d1", "d2"), TABLE, ids=range(len(TABLE)))
def test_published_table(f, d0, d1, d2):
    k = f.coefficients(tau)
    for formula, published in (k.d0, d0), (k.d1, d1), (k.d2, d2):
        assert_same(formula, published)
        assert (formula == 0) == (published == 0)


def test_gelu_elu_and_hard_tanh():
    def check(f, mean, slope, curvature, square):
        k = f.coefficients(tau)
        assert_same(k.mean, mean)
        assert_same(k.d1, slope**2)
        assert_same(k.d2, curvature**2 / 4)
        assert_same(k.second_moment, square)
        assert_same(k.variance, square - mean**2)
        assert_same(k.zeta, tau * slope**2)

    square = tau / 4 + tau / (2 * pi) * asin(tau / (1 + tau))
    square += tau**2 / (pi * (1 + tau) * sqrt(1 + 2 * tau))
    curvature = (2 + tau) / sqrt(2 * pi * (1 + tau) ** 3)
    check(act.gelu, tau / sqrt(2 * pi * (1 + tau)), half, curvature, square)

    A1, A2 = (exp(k**2 * tau / 2) * erfc(k * sqrt(tau / 2)) / 2 for k in (1, 2))
    mean = sqrt(tau / (2 * pi)) + alpha * (A1 - half)
    curvature = alpha * A1 + (1 - alpha) / sqrt(2 * pi * tau)
    square = tau / 2 + alpha**2 * (A2 - 2 * A1 + half)
    check(act.elu(alpha), mean, half + alpha * A1, curvature, square)

    e = erf(1 / sqrt(2 * tau))
    square = 1 + (tau - 1) * e - sqrt(2 * tau / pi) * exp(-1 / (2 * tau))
    check(act.hard_tanh, sp.S.Zero, e, sp.S.Zero, square)


@pytest.mark.parametrize("route", [lambda f: f, by_quadrature], ids=["as named", "quadrature"])
@pytest.mark.parametrize("name", NAMES)
def test_reference_values(name, route, named, reference):
    for value, expected in reference["coefficients"][name].items():
        found = asdict(route(named(name)).coefficients(float(value)))
        assert found == pytest.approx(expected, rel=1e-12, abs=1e-25)


@pytest.mark.parametrize(
    "expression",
    [
        sp.Max(t - 1, 0),
        sp.Abs(sp.Abs(t) - 1),
        sp.Max(t, t**2),
        sp.Max(t, 0, -t - 1),
        sp.Max(exp(t), 2),
        t * sp.Min(sp.Max(t + 3, 0), 6) / 6,
        sp.sign(t - 1) * 2**t,
        sp.Piecewise((1, (t > 0) & (t < 1)), (0, True)),
        sp.Abs(t) * sp.sin(t),
        sp.Abs(t) * erfc(t),
        sp.cos(t + 1) + sp.cosh(t),
        exp(t**2 / 8),
    ],
    ids=str,
)
def test_rules_agree_with_quadrature(expression):
    f = Activation(expression, t)
    assert not f.hermite(3, sp.S.One).has(sp.Integral)
    expected = by_quadrature(f)
    assert_allclose(astuple(f.coefficients(0.7)), astuple(expected.coefficients(0.7)), rtol=1e-12)
    assert f.hermite(3, 0.7) == pytest.approx(expected.hermite(3, 0.7), rel=1e-11)


@pytest.mark.parametrize(
    "expression",
    [
        sp.Max(t - p, 0),
        sp.Max(t, p * t),
        sp.Max(-p, sp.Min(t, p)),
        sp.sign(p * t + q),
        sp.sin(p * t),
    ],
    ids=str,
)
def test_formulas_hold_for_either_sign_of_a_parameter(expression):
    f = Activation(expression, t)
    formulas = astuple(f.coefficients(tau))
    for value in 0.3, -1.5:
        values = {s: value if s == p else 0.4 for s in f.free_symbols}
        found = [float(formula.subs({**values, tau: 2})) for formula in formulas]
        assert_allclose(found, astuple(by_quadrature(f.subs(values)).coefficients(2)), atol=1e-13)


def test_a_formula_states_its_condition():
    mean = Activation(exp(p * t**2), t).coefficients(tau).mean
    assert mean.subs({p: quarter, tau: 1}) == sqrt(2)
    assert isinstance(mean.subs({p: 1, tau: 1}), sp.Integral)


def test_without_a_closed_form_the_integral_is_left():
    k = act.tanh.coefficients(tau)
    assert (k.mean, k.d2, k.zeta.free_symbols) == (0, 0, {tau})
    (integral,) = k.second_moment.atoms(sp.Integral)
    integrand = sp.lambdify(integral.variables, integral.function.subs(tau, 2), "mpmath")
    expected = act.tanh.coefficients(2).second_moment
    assert float(mpmath.quad(integrand, [-12, 0, 12])) == pytest.approx(expected, rel=1e-12)
    assert Activation(np.arctan).coefficients(tau).d1.has(sp.Integral)


def test_symmetry_gives_closed_forms():
    assert act.softplus.coefficients(tau).d1 == act.silu.coefficients(tau).d1 == quarter
    k = act.sigmoid.coefficients(tau)
    assert (k.mean, k.d2) == (half, 0)


@pytest.mark.parametrize(
    "expression", [(t + 1) ** 40, sp.Max(t**5 - t - 1, 0), erf(t) ** 3, sp.Abs(sp.sin(t))], ids=str
)
def test_what_is_too_long_or_outside_the_rules_goes_to_quadrature(expression):
    f = Activation(expression, t)
    assert f.coefficients(tau).variance.has(sp.Integral)
    assert f.coefficients().second_moment > f.coefficients().zeta


@given(st.floats(-3, 3), st.floats(-2, 2), st.floats(-2, 2))
@settings(max_examples=30)
def test_quadrature_finds_a_jump_anywhere(place, height, log_tau):
    scale = 10 ** (log_tau / 2)
    f = Activation(lambda x: np.where(x > place * scale, 1.0, height))
    k = f.coefficients(scale**2)
    above, density = ndtr(-place), math.exp(-(place**2) / 2) / math.sqrt(2 * math.pi)
    assert k.mean == pytest.approx(above + height * (1 - above), abs=1e-12)
    assert k.zeta == pytest.approx(((1 - height) * density) ** 2, abs=1e-12)


@given(st.floats(-2, 2), st.floats(-3, 3), st.floats(-2, 2))
@settings(max_examples=20)
def test_an_affine_map_of_f_keeps_the_shape_of_its_variance(factor, shift, log_tau):
    k = act.softplus.coefficients(10**log_tau)
    mapped = Activation(lambda x: factor * np.logaddexp(0, x) + shift).coefficients(10**log_tau)
    assert mapped.mean == pytest.approx(factor * k.mean + shift, abs=1e-12)
    assert mapped.variance == pytest.approx(factor**2 * k.variance, abs=1e-12, rel=1e-12)
    assert mapped.d0 == pytest.approx(factor**2 * k.d0, abs=1e-12, rel=1e-12)


@pytest.mark.parametrize(
    ("function", "mean"),
    [
        (lambda x: np.sin(x) / x, math.sqrt(math.pi / 2) * math.erf(0.5**0.5)),
        (lambda x: np.abs(x) ** 0.5, 2**0.25 * math.gamma(0.75) / math.sqrt(math.pi)),
        (np.floor, -0.5),
        (lambda x: x > 9, ndtr(-9)),
        (lambda x: np.cos(40 * x) ** 2, 0.5),
        (lambda x: np.tanh(x, out=x) + 1, 1),
    ],
    ids=["0/0", "cusp", "many jumps", "far tail", "oscillation", "in place"],
)
def test_awkward_callables(function, mean):
    assert Activation(function).coefficients().mean == pytest.approx(mean, rel=1e-12, abs=0)


def test_kinks_announce_a_narrow_spike():
    spike = Activation(lambda x: (x > 0.3) & (x < 0.30001), kinks=[0.3, 0.30001])
    assert spike.coefficients().mean == pytest.approx(ndtr(0.30001) - ndtr(0.3), rel=1e-10, abs=0)


def test_extreme_tau_suffers_no_cancellation():
    exactly = {"rel": 1e-12, "abs": 0}
    assert act.sin.coefficients(1e-30).d0 == pytest.approx(1e-90 / 6, **exactly)
    assert act.hard_tanh.coefficients(1e60).zeta == pytest.approx(2 / math.pi, **exactly)
    assert act.elu().coefficients(1e40).second_moment == pytest.approx(5e39, **exactly)
    assert act.tanh.coefficients(1e30).zeta == pytest.approx(2 / math.pi, **exactly)
    assert act.softplus.coefficients(1e290).zeta == pytest.approx(1e290 / 4, **exactly)
    assert act.tanh.coefficients(1e-8).d0 == pytest.approx(2e-24 / 3, rel=1e-6, abs=0)
    with pytest.raises(rmt.ConvergenceError, match="too small for quadrature"):
        act.softplus.coefficients(1e-20)
    with pytest.raises(ValueError, match="overflows a double"):
        Activation(exp(t)).coefficients(1000)


@pytest.mark.parametrize("f", [act.relu, act.tanh], ids=["closed", "quadrature"])
def test_tau_keeps_its_shape(f):
    d1 = f.coefficients(np.array([[1, 2, 4]], dtype=np.float32)).d1
    assert d1.tolist() == [[f.coefficients(value).d1 for value in (1, 2, 4)]]
    assert f.hermite(1, [[1], [4]]).shape == (2, 1)
    assert isinstance(f.coefficients().d1, float)


def test_threads_leave_the_global_precision_alone():
    before, interval = mpmath.mp.prec, sys.getswitchinterval()
    taus = np.linspace(0.51, 3.01, 16)
    act.hard_tanh.coefficients()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as threads:
            slopes = [k.d1 for k in threads.map(act.hard_tanh.coefficients, taus)]
    finally:
        sys.setswitchinterval(interval)
    assert mpmath.mp.prec == before
    assert slopes == pytest.approx([math.erf((2 * v) ** -0.5) ** 2 for v in taus], rel=1e-14, abs=0)


def test_hermite_coefficients():
    assert [act.relu.hermite(n, tau) / sqrt(tau / (2 * pi)) for n in (3, 4, 6)] == [0, -1, 3]
    assert act.sin.hermite(21) == pytest.approx(math.exp(-0.5), rel=1e-14, abs=0)
    f = by_quadrature(act.relu)
    assert f.hermite(100) == pytest.approx(act.relu.hermite(100), rel=1e-11)


def test_hermite_coefficients_add_up_to_the_second_moment():
    squares = [act.tanh.hermite(n, 0.2) ** 2 / math.factorial(n) for n in range(40)]
    assert sum(squares) == pytest.approx(act.tanh.coefficients(0.2).second_moment, rel=1e-12)


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("mean", ["identity", "step", "sign", "sin", "erf", "tanh", "sigmoid", "hard_tanh"]),
        ("covariance", ["abs", "cos", "gaussian"]),
        ("balanced", ["relu", "leaky_relu", "quadratic", "softplus", "gelu", "silu", "elu"]),
    ],
)
def test_kind(kind, names, named):
    assert {named(name).kind() for name in names} == {kind}
    assert {by_quadrature(named(name)).kind(2) for name in names} == {kind}


def test_kind_with_symbols_and_without_an_answer():
    assert act.relu.kind(p) == "balanced"
    assert Activation(tau * sp.Abs(t), t).kind() == "covariance"
    with pytest.raises(ValueError, match="depend on the symbols alpha"):
        act.leaky_relu(alpha).kind()
    cubic = Activation(t**3 - 3 * t)
    assert cubic.kind(2) == "mean"
    with pytest.raises(ValueError, match="of no kind at tau = 1"):
        cubic.kind()
    with pytest.raises(rmt.ConvergenceError, match="too small"):
        act.softplus.kind(1e-20)


def test_the_sign_of_a_leaky_slope():
    assert act.leaky_relu(-1).coefficients(tau) == act.abs.coefficients(tau)
    assert act.leaky_relu(1).coefficients(tau) == act.identity.coefficients(tau)


@pytest.mark.parametrize("value", [1, tau], ids=["number", "symbol"])
@pytest.mark.parametrize(
    "function",
    [
        exp(t**2),
        exp(t**2 / 4),
        exp(t**2) / (1 + t**2),
        exp(exp(t)),
        1 + exp(-(t**3) / 10**6),
        sp.cosh(t**3 / 10**6),
        exp(sp.Abs(t) ** 2.5 / 1000),
        1 / t,
        sp.tan(t),
        lambda x: np.exp(x**2),
    ],
    ids=lambda f: str(f) if isinstance(f, sp.Expr) else "callable",
)
def test_divergent_integrals_raise(function, value):
    with pytest.raises(rmt.RmtsymError, match="diverge"):
        Activation(function).coefficients(value)


def test_divergence_names_the_range_of_tau():
    f = Activation(exp(t**2))
    with pytest.raises(ValueError, match="unless tau < 1/4, got tau = 1"):
        f.coefficients()
    with pytest.raises(ValueError, match="unless tau < 1/4, so no formula holds for every tau"):
        f.coefficients(tau)
    assert f.coefficients(0.2).second_moment == pytest.approx(math.sqrt(5), rel=1e-14, abs=0)


def test_noise_is_not_passed_off_as_twelve_digits():
    with pytest.raises(rmt.ConvergenceError, match="double precision"):
        Activation(lambda x: np.tanh(x.astype(np.float32))).coefficients()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: act.relu.coefficients(0), ValueError, "tau must be positive, got 0"),
        (lambda: act.relu.coefficients([1, -2]), ValueError, "tau must be positive, got -2"),
        (lambda: act.relu.coefficients(-tau), ValueError, "tau must be positive"),
        (lambda: act.relu.coefficients(np.nan), ValueError, "tau must be finite"),
        (lambda: act.relu.coefficients("1"), TypeError, "tau must hold numbers"),
        (lambda: act.relu.coefficients(np.arange(1, 2e5)), rmt.TooLargeError, "199999 distinct"),
        (lambda: act.relu.hermite(-1), ValueError, "order must be at least 0"),
        (lambda: act.relu.hermite(1.0), TypeError, "order must be an integer"),
        (lambda: act.relu.hermite(101), rmt.TooLargeError, "at most 100"),
        (lambda: act.elu(alpha).coefficients([1, 2]), ValueError, "has the symbols alpha"),
        (lambda: act.elu(alpha).hermite(1, [1, 2]), ValueError, "has the symbols alpha"),
        (lambda: Activation(np.log).coefficients(), ValueError, "finite and real, got nan"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message) as caught:
        call()
    assert isinstance(caught.value, rmt.RmtsymError)
