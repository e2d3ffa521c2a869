import numpy as np
import pandas as pd
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import quad
from scipy.stats import norm
from sympy import acos, asin, exp, pi, sqrt

import rmtsym as rmt
from rmtsym import Activation
from rmtsym import activations as act
from rmtsym.activations._quadrature import Resolved

t, a, b, k = sp.symbols("t a b k")
r = k / sqrt(a * b)

# As in Louart, Liao and Couillet (2018), with the parameters of the reference values
TABLE = {
    "identity": k,
    "relu": sqrt(a * b) * (r * acos(-r) + sqrt(1 - r**2)) / (2 * pi),
    "abs": 2 / pi * sqrt(a * b) * (r * asin(r) + sqrt(1 - r**2)),
    "leaky_relu": 13 * k / 25 + 8 * sqrt(a * b) * (sqrt(1 - r**2) - r * acos(r)) / (25 * pi),
    "step": sp.S.Half - acos(r) / (2 * pi),
    "sign": 2 / pi * asin(r),
    "quadratic": (2 * k**2 + a * b) / 4 + 9 * k / 4 + 3 * (a + b) / 8 + sp.Rational(9, 16),
    "cos": exp(-(a + b) / 2) * sp.cosh(k),
    "sin": exp(-(a + b) / 2) * sp.sinh(k),
    "erf": 2 / pi * asin(2 * k / sqrt((1 + 2 * a) * (1 + 2 * b))),
    "gaussian": 1 / sqrt((1 + a) * (1 + b) - k**2),
}

# Zero, equal, parallel, opposite, nearly parallel, tiny and long vectors
AWKWARD = np.array(
    [[0, 0], [1, 0], [1, 0], [2, 0], [-0.5, 0], [1, 1e-9], [-1, 0.02], [1e-9, 1e-9], [3, 4]]
)


def by_quadrature(f):
    return Activation(lambda x: f(x))


def assert_close_kernels(found, expected):
    size = np.sqrt(np.diag(expected))
    assert (np.abs(found - expected) <= 1e-12 * np.outer(size, size)).all()


@pytest.mark.parametrize("name", TABLE)
def test_published_formulas(name, named):
    formula = named(name).kernel_formula(a, b, k)
    assert not formula.has(sp.Integral)
    for point in (3, 7, 4), (11, 2, -1):
        values = dict(zip((a, b, k), map(sp.Rational, point, [5] * 3), strict=True))
        assert abs(formula.evalf(50, values) - TABLE[name].evalf(50, values)) < 1e-40


@pytest.mark.parametrize("route", [lambda f: f, by_quadrature], ids=["closed", "quadrature"])
@pytest.mark.parametrize("name", TABLE)
def test_reference_values(name, route, named, reference):
    cases = reference["kernels"]
    found = route(named(name)).kernel_formula(*([case[key] for case in cases] for key in "abk"))
    assert_allclose(found, [case["kernel"][name] for case in cases], rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize("name", [*TABLE, "gelu"])
def test_two_routes_agree_on_awkward_vectors(name, named):
    f = named(name)
    assert_close_kernels(by_quadrature(f).kernel(AWKWARD), f.kernel(AWKWARD))


@pytest.mark.parametrize("cosine", [-1 + 1e-6, -0.6, 0.3, 0.97, 0.9999])
def test_kinks_off_the_origin(cosine):
    """Against one adaptive integral, with the mean over the other direction in closed form."""
    x, y = 1.3, 0.8
    across = y * np.sqrt(1 - cosine**2)

    def ramp(mean):
        return mean * norm.cdf(mean / across) + across * norm.pdf(mean / across)

    def integrand(g):
        inner = ramp(y * cosine * g + 1) - ramp(y * cosine * g - 1) - 1
        return 2 * np.clip(x * g, -1, 1) * inner * norm.pdf(g)

    points = [1 / x, *((1 + across * np.array([-8, 0, 8])) / abs(y * cosine))]
    expected, _ = quad(integrand, 0, 12, points=[p for p in points if 0 < p < 12], epsabs=1e-13)
    found = act.hard_tanh.kernel_formula(x**2, y**2, x * y * cosine)
    assert found == pytest.approx(expected, abs=1e-12)


def test_smoothness_is_probed_once_for_all_the_orders(monkeypatch):
    orders, on_one_rule = [], Resolved._on_one_rule

    def recorded(resolved, scales, order):
        orders.append(order)
        return on_one_rule(resolved, scales, order)

    monkeypatch.setattr(Resolved, "_on_one_rule", recorded)
    act.tanh.kernel(np.random.default_rng(0).normal(2.5, 0.05, (16, 4)))
    assert len(orders) == len(set(orders)) > 2


def test_zero_vectors_see_the_value_at_zero():
    X = [[0, 0], [3, 4]]
    assert_allclose(act.step.kernel(X), [[0, 0], [0, 0.5]], atol=1e-15)
    assert_allclose(Activation(sp.Heaviside(t)).kernel(X), [[0.25, 0.25], [0.25, 0.5]])
    assert_allclose(act.sigmoid.kernel(X)[0], 0.25)
    assert_array_equal(act.sigmoid.kernel(np.zeros((2, 3))), np.full((2, 2), 0.25))
    assert act.cos.kernel_formula(0, b, 0) == exp(-b / 2)
    assert act.sign.kernel_formula(a, 0, 0) == 0


def test_small_angles_keep_their_digits():
    """The arccosine of a rounded cosine would be off by 1e-8."""
    x = np.random.default_rng(0).standard_normal(50)
    assert_allclose(
        act.sign.kernel([x, 3 * x, -x / 7]), np.outer([1, 1, -1], [1, 1, -1]), rtol=1e-15
    )
    assert act.sign.kernel([[1, 0]], [[1, 1e-10]]) == pytest.approx(1 - 2e-10 / np.pi, abs=1e-15)
    assert act.relu.kernel_formula(a, a, a) == a / 2


def test_long_and_short_vectors():
    expected = 0.5 * np.exp(-0.5 * np.array([0, 1]))
    assert_allclose(act.cos.kernel([[1e6, 0]], [[1e6, 0], [1e6, 1]])[0], expected, rtol=1e-12)
    assert_allclose(act.sin.kernel([[1e-9, 0], [1e-9, 1e-9]]), [[1e-18, 1e-18], [1e-18, 2e-18]])
    X = np.array([[1, 0], [1, 2]])
    assert_allclose(act.tanh.kernel(1e14 * X), act.sign.kernel(X), rtol=1e-12)


@pytest.mark.parametrize("name", ["relu", "tanh", "elu"])
def test_a_data_set(name, named):
    f, X = named(name), np.random.default_rng(1).standard_normal((40, 20)) / 4
    whole, squares = f.kernel(X), np.sum(X**2, axis=1)
    assert_array_equal(whole, whole.T)
    assert_allclose(f.kernel(X[:7], X[7:]), whole[:7, 7:], atol=1e-13)
    assert_allclose(f.kernel_formula(squares[:, None], squares, X @ X.T), whole, atol=1e-13)
    assert_allclose(np.diag(whole)[:3], f.coefficients(squares[:3]).second_moment, rtol=1e-12)


@given(arrays(np.int8, (4, 3), elements=st.integers(-3, 3)), st.sampled_from(["step", "softplus"]))
@settings(max_examples=20)
def test_a_kernel_is_positive_and_invariant_under_rotation(X, name):
    f = getattr(act, name)
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((3, 3)))[0]
    kernel = f.kernel(X)
    assert_close_kernels(f.kernel(X @ rotation), kernel)
    assert np.linalg.eigvalsh(kernel)[0] >= -1e-12 * kernel.max()


def test_blocks_do_not_change_a_kernel(monkeypatch):
    f, size = Activation(lambda x: np.maximum(x, 0)), np.linspace(1, 2, 30)
    arguments = size[:, None], size[:3], np.linspace(-0.9, 0.9, 30)[:, None]
    expected = act.relu.kernel_formula(*arguments)
    monkeypatch.setattr("rmtsym.activations._activation._PRODUCTS", 50)
    monkeypatch.setattr("rmtsym.activations._kernel._MOST_COEFFICIENTS", 400)
    assert_allclose(f.kernel_formula(*arguments), expected, rtol=0, atol=1e-12)


def test_containers_agree():
    X = np.array([[1.0, 2, 0], [0, -1, 3]])
    for same in X.tolist(), X.astype(int), X.astype(np.float32), pd.DataFrame(X):
        assert_array_equal(act.tanh.kernel(same), act.tanh.kernel(X))
    assert act.tanh.kernel(X, X[:0]).shape == (2, 0)


def test_without_a_closed_form_the_integral_is_left():
    integral = act.tanh.kernel_formula(a, b, k).subs({a: 0.5, b: 0.3, k: -0.2})
    grid = np.arange(-9, 9, 0.125)
    values = sp.lambdify(integral.variables, integral.function)(grid[:, None], grid)
    assert values.sum() / 64 == pytest.approx(act.tanh.kernel_formula(0.5, 0.3, -0.2), rel=1e-12)


def test_a_long_derivation_is_given_up():
    f = Activation(t**3 * sp.erf(t) + exp(-(t**2)))
    assert isinstance(f.kernel_formula(a, b, k), sp.Integral)
    assert f.kernel([[1]])[0, 0] == pytest.approx(f.coefficients().second_moment, rel=1e-12)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: act.relu.kernel([1, 2]), ValueError, "X must be a matrix"),
        (lambda: act.relu.kernel([[1, np.nan]]), ValueError, r"X must be finite.*\[0, 1\]"),
        (lambda: act.relu.kernel([[1]], [[1j]]), ValueError, "Y must be real"),
        (lambda: act.relu.kernel([[1, 2]], [[1]]), ValueError, "equally many columns"),
        (lambda: act.relu.kernel([[1e200]]), ValueError, "entries below 1e"),
        (lambda: act.relu.kernel(np.ones((10_001, 1))), rmt.TooLargeError, "in blocks"),
        (lambda: act.leaky_relu(a).kernel([[1]]), ValueError, "has the symbols a"),
        (lambda: act.relu.kernel_formula(1, 1, 1.1), ValueError, "k² ≤ ab"),
        (lambda: act.relu.kernel_formula(-1, -1, 0), ValueError, "a ≥ 0"),
        (lambda: act.relu.kernel_formula(sp.S(1), 1, 2), ValueError, "k² ≤ ab"),
        (lambda: act.relu.kernel_formula([1, 2], [1, 2, 3], 0), ValueError, "must broadcast"),
        (lambda: Activation(exp(t**2)).kernel([[1]]), ValueError, "diverges"),
        (lambda: Activation(exp(t**2)).kernel_formula(a, b, k), ValueError, "in a .* diverges"),
        (
            lambda: Activation(np.floor).kernel([[3, 0]], [[3, 0.01]] * 500),
            rmt.TooLargeError,
            "500 pairs of rows are so nearly parallel",
        ),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message) as caught:
        call()
    assert isinstance(caught.value, rmt.RmtsymError)
