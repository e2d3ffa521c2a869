"""Formulas against simulated matrices, each with a slightly wrong twin that must fail."""

from dataclasses import replace

import pytest

import rmtsym as rmt
from rmtsym import activations as act
from rmtsym.verification._formulas.activations import (
    FORMULAS,
    _Coefficients,
    _Equivalent,
    _KernelCheck,
)

NAMES = [name for name in act.__all__ if name.islower()]


def louder(f):
    return rmt.Activation(lambda t: 1.02 * f(t))


@pytest.mark.parametrize("name", FORMULAS)
def test_catalogue(name):
    derived, report = FORMULAS[name].run(0)
    assert report.passed, report
    assert derived.startswith(("d1 = ", "Phi = "))


@pytest.mark.parametrize("name", NAMES)
def test_coefficients(name, named):
    model = _Coefficients(named(name), 1.5)
    rmt.testing.assert_verified(model, n=100, rng=0)
    twin = replace(model, activation=louder(model.activation))
    assert not rmt.verify(twin, n=100, rng=0, against=model)


@pytest.mark.parametrize("name", NAMES)
def test_kernel(name, named):
    model = _KernelCheck(named(name), 0.6, 1.4, -0.5)
    rmt.testing.assert_verified(model, n=150, rng=0)
    twin = replace(model, activation=louder(model.activation))
    assert not rmt.verify(twin, n=150, rng=0, against=model)


def test_a_wrong_angle_fails():
    model = _KernelCheck(act.relu, 1, 1, 0.5)
    assert not rmt.verify(replace(model, k=0.52), n=300, rng=0, against=model)


@pytest.mark.parametrize(("name", "factor"), [("d0", 0.6), ("d1", 0.95), ("d2", 0.5)])
def test_an_equivalent_with_a_wrong_weight_fails(name, factor, monkeypatch):
    true = rmt.Activation.coefficients

    def wrong(self, tau):
        k = true(self, tau)
        return replace(k, **{name: factor * getattr(k, name)})

    monkeypatch.setattr(rmt.Activation, "coefficients", wrong)
    assert not rmt.verify(_Equivalent(act.relu, 2), n=200, rng=0)
