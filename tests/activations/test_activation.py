import math
import pickle
from dataclasses import FrozenInstanceError

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose, assert_array_equal

import rmtsym as rmt
from rmtsym import Activation
from rmtsym import activations as act

t, x, alpha = sp.symbols("t x alpha")


def test_values():
    assert_array_equal(act.relu([[-1, 2]]), [[0, 2]])
    assert (act.step(0), act.sign(0), act.hard_tanh(-3), act.leaky_relu(0.5)(-4)) == (0, 0, -1, -2)
    assert_array_equal(Activation(3, t)([1, 2]), [3, 3])
    assert act.relu(x - 1) == sp.Max(x - 1, 0)


def test_values_keep_their_digits_and_never_overflow():
    far = [-1000, 1000]
    assert_array_equal(act.softplus(far), [0, 1000])
    assert_array_equal(act.silu(far), [0, 1000])
    assert_array_equal(act.elu()(far), [-1, 1000])
    for f, slope in (act.softplus, 1), (act.silu, 1), (act.sigmoid, 0):
        assert_array_equal(f.derivative()(far), [0, slope])
        assert_array_equal(f.derivative().derivative()(far), [0, 0])
    assert_allclose([act.softplus(-50), act.elu()(-1e-20)], [math.exp(-50), -1e-20], rtol=1e-15)


@pytest.mark.parametrize("name", ["abs", "elu", "gelu", "hard_tanh", "sigmoid", "silu", "softplus"])
def test_derivative(name, named):
    f, points = named(name), np.array([-2.1, -0.4, 0.6, 1.7])
    difference = (f(points + 1e-6) - f(points - 1e-6)) / 2e-6
    assert_allclose(f.derivative()(points), difference, atol=1e-9)
    # Stein's identity
    assert f.derivative().hermite(0) == pytest.approx(f.hermite(1), rel=1e-12)


def test_derivative_at_a_kink_of_a_callable_and_of_a_jump():
    assert act.relu.derivative()(0) == 0
    assert act.leaky_relu(alpha).derivative().coefficients().second_moment == (alpha**2 + 1) / 2
    assert Activation(np.sin, derivative=np.cos).derivative() == Activation(np.cos)
    with pytest.raises(rmt.NoClosedFormError, match="derivative=slope"):
        Activation(np.sin).derivative()
    with pytest.raises(ValueError, match="jumps by 2 at 0"):
        act.sign.derivative()
    with pytest.raises(rmt.NoClosedFormError, match="may jump"):
        Activation(sp.floor(t)).derivative()


def test_subs():
    f = act.leaky_relu(alpha)
    assert f.free_symbols == {alpha}
    assert f.subs({alpha: 0.2}) == act.leaky_relu(sp.Rational(1, 5))
    with pytest.raises(ValueError, match="not among the symbols"):
        f.subs({x: 1})


@pytest.mark.parametrize("name", ["t", "g", "sigma", "tau", "lambda", "x y"])
def test_a_parameter_may_have_any_name(name):
    slope = sp.Symbol(name, real=True)
    for f in act.leaky_relu(slope), act.leaky_relu(alpha).subs({alpha: slope}):
        assert f.coefficients().d1 == (slope + 1) ** 2 / 4
        assert f.subs({slope: 3})(-1) == -3


def test_equality_ignores_the_variable():
    assert Activation(sp.Max(x, 0)) == act.relu != act.abs
    assert hash(Activation(sp.Max(x, 0))) == hash(act.relu)
    assert Activation(sp.tanh) == Activation(sp.Lambda(x, sp.tanh(x))) == act.tanh


@pytest.mark.parametrize("f", [act.gelu, act.elu(alpha), Activation(np.abs, kinks=[0])], ids=str)
def test_immutable_and_picklable_after_use(f):
    coefficients = f.coefficients()
    assert pickle.loads(pickle.dumps((f, coefficients))) == (f, coefficients)
    with pytest.raises(FrozenInstanceError):
        f._definition = None


def test_printing():
    assert repr(Activation(sp.tanh)) == "Activation(tanh(t), t)"
    assert repr(Activation(np.abs, kinks=0)) == "Activation(absolute, kinks=[0.0])"
    assert r"t \mapsto \max\left(0, t\right)" in act.relu._repr_latex_()
    assert repr(act.identity.coefficients()).startswith("Coefficients(d0=0.0, d1=1.0, ")
    assert r"d_1 &= \frac{1}{4}" in act.relu.coefficients(x)._repr_latex_()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Activation("tanh(t)"), TypeError, "must be a numpy callable"),
        (lambda: Activation("tanh(t)", t), TypeError, "or a sympy expression"),
        (lambda: Activation(math.tanh), TypeError, "numpy.vectorize"),
        (lambda: Activation(np.sum), TypeError, "one number for each entry"),
        (lambda: Activation(lambda v: v - v.mean()), ValueError, "each entry alone"),
        (lambda: Activation(np.tanh, t), ValueError, "variable belongs to a sympy expression"),
        (lambda: Activation(np.tanh, kinks=[np.nan]), ValueError, "kinks must be finite"),
        (lambda: Activation(np.tanh, derivative=1), TypeError, "derivative must be"),
        (lambda: Activation(t, kinks=[0]), ValueError, "belong to a numpy callable"),
        (lambda: Activation(alpha * t), ValueError, "variable must be given"),
        (lambda: Activation(t, "t"), TypeError, "must be a sympy.Symbol"),
        (lambda: Activation(t, sp.Symbol("t", real=True)), ValueError, "other assumptions"),
        (lambda: Activation(sp.Symbol("t", positive=True)), ValueError, "whole line"),
        (lambda: Activation(sp.exp(sp.I * t)), ValueError, "real function"),
        (lambda: Activation(sp.atan2), ValueError, "one argument"),
        (lambda: Activation(sp.Piecewise((t, t > 0)))(1), ValueError, "no value between"),
        (lambda: act.leaky_relu(np.inf), ValueError, "slope must be finite"),
        (lambda: act.relu([0, np.nan]), ValueError, "t must be finite"),
        (lambda: act.elu(alpha)(1), ValueError, "has the symbols alpha"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message) as caught:
        call()
    assert isinstance(caught.value, rmt.RmtsymError)
