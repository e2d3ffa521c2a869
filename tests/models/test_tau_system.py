"""The numbers of RandomFeatures and NeuralTangentKernel, against oracles that share no code."""

import json
from dataclasses import replace
from decimal import Decimal, localcontext
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from hypothesis import example, given, settings
from hypothesis import strategies as st

import rmtsym as rmt
from rmtsym import activations as act
from rmtsym.models import NeuralTangentKernel, RandomFeatures

REFERENCE = json.loads((Path(__file__).parents[1] / "data/random_features.json").read_text())
NAMES = "tau1", "tau2", "train_error", "test_error"
t = sp.Symbol("t")
CENTRED_RELU = rmt.Activation(sp.Max(t, 0) - 1 / sp.sqrt(2 * sp.pi), t)


@pytest.fixture(autouse=True, scope="module")
def _many_digits():
    with localcontext(prec=150):
        yield


def predictions(model):
    return np.array([getattr(model, name)() for name in NAMES])


@pytest.mark.parametrize(
    ("kind", "key"), [(RandomFeatures, "random_features"), (NeuralTangentKernel, "tangent_kernel")]
)
def test_reference_values(kind, key):
    for name in {case["activation"] for case in REFERENCE[key]}:
        cases = [case for case in REFERENCE[key] if case["activation"] == name]
        columns = {k: [np.inf if c[k] is None else c[k] for c in cases] for k in cases[0]}
        expected = [columns.pop(k) for k in NAMES]
        columns["activation"] = CENTRED_RELU if name == "relu_centred" else getattr(act, name)
        np.testing.assert_allclose(predictions(kind(**columns)), expected, rtol=1e-12)


def oracle(q2, q1, phi, psi, ridge, noise, omega=0):
    """The textbook formulas for f = q₂t² + q₁t, by bisection and a difference, at 150 digits."""
    q2, q1, phi, psi, ridge, noise, omega = map(Decimal, (q2, q1, phi, psi, ridge, noise, omega))
    delta, zeta, step = 2 * q2**2, q1**2, Decimal(10) ** -30

    def traces(ridge):
        low, high = Decimal(10) ** -70, Decimal(1)
        for _ in range(340):
            s = (low + high) / 2 if high < 2 * low else (low * high).sqrt()
            b, c = ridge + omega * 4 * q2**2 + s * delta, zeta * (omega + s)
            p = b + c * (1 - 1 / phi)
            tau1 = 2 / (p + (p**2 + 4 * b * c / phi).sqrt())
            tau2 = tau1 / (1 + c * tau1 / phi)
            over = s * (1 + psi / phi * (delta * tau1 + zeta * tau2)) > 1
            low, high = (low, s) if over else (s, high)
        return tau1, tau2

    (tau1, tau2), (next1, next2) = traces(ridge), traces(ridge + ridge * step)
    decay = (noise * (tau1 - next1) + tau2 - next2) / (ridge * step)
    return tau1, tau2, ridge**2 * decay, decay / tau1**2


SHAPES = st.sampled_from([(0.5, 1), (0, 1), (1, 0), (2**-20, 1), (1, 2**-20)])
RATIOS = st.sampled_from([1, 1 + 2**-30, 1 - 2**-30, 2]) | st.floats(-6, 6).map(lambda x: 10**x)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    SHAPES,
    RATIOS,
    RATIOS,
    st.floats(-20, 12).map(lambda x: 10**x),
    st.sampled_from([0, 0.25]),
    st.sampled_from([0, 0, 1e-6, 1]),
)
@example((0.5, 1), 2, 2, 1e-20, 0.25, 0)  # m = n
@example((0, 1), 0.5, 1, 1e-20, 0, 0)  # m = d
@example((0, 1), 1, 0.5, 1e-20, 0, 0)  # d = n
@example((0, 1), 1, 1, 1e-20, 0, 0)  # all three
@example((0.5, 1), 0.5, 0.25, 1e6, 0.25, 0)
def test_twelve_digits_everywhere(shape, phi, psi, ridge, noise, omega):
    model = NeuralTangentKernel(act.quadratic(*shape, 3), [phi], [psi], [ridge], noise, 1, omega)
    expected = np.array(oracle(*shape, phi, psi, ridge, noise, omega), float)
    np.testing.assert_allclose(predictions(model)[:, 0], expected, rtol=1e-12)


def test_no_first_layer_gradient_is_random_features():
    arguments = act.erf, [[0.5], [2]], [0.5, 1], [[[0]], [[0.1]]], 0.25
    expected = predictions(RandomFeatures(*arguments))
    assert np.array_equal(predictions(NeuralTangentKernel(*arguments, 1, 0)), expected)


def test_eta_is_the_variance_and_not_the_second_moment():
    arguments = 0.5, 1 / 3, 0.1, 0.25
    relu = predictions(RandomFeatures(act.relu, *arguments))
    np.testing.assert_allclose(predictions(RandomFeatures(CENTRED_RELU, *arguments)), relu)
    wrong = RandomFeatures(act.quadratic(sp.sqrt(2) / 4, 0.5, 0), *arguments)  # η = ½, ζ = ¼
    assert (relu[0].round(2), wrong.tau1().round(2)) == (4.49, 3.23)


def test_without_a_linear_part_both_traces_are_marchenko_pastur():
    ridges, model = np.geomspace(1e-6, 1e6, 7), RandomFeatures(act.abs, 0.5, 0.75, 1)
    expected = rmt.MarchenkoPastur(1.5, 1 - 2 / np.pi).stieltjes(-ridges).real
    np.testing.assert_allclose(predictions(replace(model, ridge=ridges))[:2], [expected] * 2, 1e-12)


def test_the_threshold_is_a_pole_with_the_known_residue():
    model = RandomFeatures(act.relu, 0.5, 0.5, 0, [0, 0.25])
    assert predictions(model).tolist() == [[np.inf] * 2] * 2 + [[0, 0], [np.inf] * 2]
    assert replace(model, ridge=1e-40).test_error()[1] * 1e-20 == pytest.approx(0.091978, abs=1e-6)
    assert replace(model, signal=0).test_error().tolist() == [0, np.inf]
    beside = replace(model, psi=np.nextafter(0.5, [[0], [1]])).test_error()
    assert ((beside > 1e14) & (beside < 1e17)).all()


@pytest.mark.parametrize(
    ("phi", "psi", "expected"),
    [
        (0.25, 0.125, lambda v: v / (1 - 0.25)),  # least squares on all d inputs
        (0.25, 1, lambda v: v / (1 - 0.25)),  # and on d features that span them
        (0.5, 2, lambda v: (v + 0.5) / (1 - 0.25)),  # on half of them: the rest is noise
        (2, 1e-15, lambda v: v + 0.5 + v / (2 - 1)),  # the interpolator of least norm
        (1, 0.5, lambda v: np.inf if v else 0),
        (2, 2, lambda v: np.inf),
    ],
)
def test_a_linear_activation_with_no_ridge_is_least_squares(phi, psi, expected):
    model = RandomFeatures(act.identity, phi, psi, 0, [0, 0.3])
    np.testing.assert_allclose(model.test_error(), [expected(0), expected(0.3)], rtol=1e-12)


def test_a_linear_tangent_kernel_with_no_ridge_is_least_squares_at_any_width():
    model = NeuralTangentKernel(
        rmt.Activation(lambda x: 2 * x, derivative=lambda x: 0 * x + 2),
        0.25,
        [0.1, 0.25, 9],
        0,
        0.3,
    )
    np.testing.assert_allclose(predictions(model)[2:], [[0.225] * 3, [0.4] * 3], rtol=1e-12)


@pytest.mark.parametrize("f", [act.relu, act.identity, act.abs])
@pytest.mark.parametrize("omega", [0, 1e-15, 1e15])
def test_the_corners_of_the_limits_keep_the_inequalities(f, omega):
    phi, psi, ridge = np.ix_(*[[1e-15, 1, 1e15]] * 2, [0, 1e-99, 1, 1e99])
    tau1, tau2, train, test = predictions(NeuralTangentKernel(f, phi, psi, ridge, 0.5, 1, omega))
    slack = 1 + 1e-12
    assert ((tau2 > 0) & (tau2 <= tau1 * slack) & (train >= 0) & (train <= test * slack)).all()
    assert (test * slack >= 0.5).all()
    assert (np.diff(train * slack ** np.arange(4)) >= 0).all()
    np.testing.assert_allclose([train[..., -1], test[..., -1]], 1.5)


@pytest.mark.parametrize(
    ("shape", "phi", "psi", "noise"),
    [((0.25, 1), 0.5, 0.5, 0.25), ((0, 1), 2, 0.5, 0), ((1, 2**-20), 0.1, 3, 1)],
)
def test_the_optimal_ridge_is_stationary_to_ten_digits(shape, phi, psi, noise):
    best = Decimal(RandomFeatures(act.quadratic(*shape, 0), phi, psi, 1, noise).optimal_ridge())
    ridges = (best * (1 + k * Decimal("1e-10")) for k in (-1, 0, 1))
    below, at, above = (oracle(*shape, phi, psi, r, noise)[3] for r in ridges)
    assert at < min(below, above)


@pytest.mark.parametrize("f", [act.relu, act.tanh, act.identity])
def test_no_ridge_on_a_grid_beats_the_optimal_one(f):
    phi, psi, noise = np.ix_([0.01, 0.5, 1, 4], [0.01, 0.5, 1, 4], [0, 0.01, 3])
    model = RandomFeatures(f, phi, psi, 1, noise)
    least = replace(model, ridge=model.optimal_ridge()).test_error()
    grid = np.append(0, np.geomspace(1e-8, 1e4, 80)).reshape(-1, 1, 1, 1)
    assert (least <= replace(model, ridge=grid).test_error().min(axis=0) * (1 + 1e-12)).all()


def test_the_optimal_ridge_of_a_wide_layer_is_what_the_nonlinearity_leaves_to_do():
    k, noise = act.relu.coefficients(), np.array([0, 0.3, 0.4, 1, 1e9])
    model = RandomFeatures(act.relu, 0.5, 1e-14, 1, 2 * noise, signal=2)
    np.testing.assert_allclose(model.optimal_ridge(), np.maximum(k.zeta * noise - k.d0, 0), 1e-11)


def test_the_optimal_ridge_needs_no_value_for_the_ridge():
    model = RandomFeatures(act.relu, 0.5, 1, t)
    assert model.optimal_ridge() == model.subs({t: 3}).optimal_ridge()


def test_with_nothing_to_learn_the_optimal_ridge_is_infinite():
    assert RandomFeatures(act.abs, 0.5, 1, 0.1, 0.25).optimal_ridge() == np.inf
    best = RandomFeatures(act.relu, 0.5, 1, 0.1, 0.25, signal=[0, 1]).optimal_ridge()
    assert np.isinf(best).tolist() == [True, False]
