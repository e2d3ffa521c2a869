import pickle

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

import rmtsym as rmt
from rmtsym.ensembles import ginibre, goe, haar
from rmtsym.models import CircularLaw, UnitCircleLaw


@pytest.mark.parametrize(
    "model",
    [
        CircularLaw(),
        CircularLaw(2, complex=True),
        CircularLaw(entries="rademacher"),
        UnitCircleLaw(),
        UnitCircleLaw(unitary=True),
    ],
    ids=str,
)
def test_the_laws_verify(model):
    assert rmt.verify(model, n=120, rng=0)


def test_a_density_beyond_the_range_of_doubles_does_not_warn():
    assert CircularLaw([1e-200, 1e200]).pdf(0).tolist() == [np.inf, 0]


def test_a_wider_disc_fails():
    assert not rmt.verify(CircularLaw(1.05), n=150, rng=0, against=CircularLaw())


@pytest.mark.parametrize(
    ("model", "matrix"),
    [
        (CircularLaw(), lambda n, rng: 0.92 * ginibre(n, rng) + 0.39 * goe(n, rng)),  # an ellipse
        (CircularLaw(), haar),
        (UnitCircleLaw(), lambda n, rng: np.linalg.qr(ginibre(n, rng)).Q),  # its signs are biased
        (UnitCircleLaw(), lambda n, rng: haar(n, rng) * np.append(0.9, np.ones(n - 1))),
    ],
)
def test_other_matrices_fail(model, matrix):
    assert not rmt.verify(model, 150, rng=0, against=lambda n, rng: model.measure(matrix(n, rng)))


def test_the_density_has_mass_one_and_gives_the_moduli():
    r, t = sp.symbols("r t", positive=True)
    density = CircularLaw(r).pdf(t)
    assert sp.integrate(2 * sp.pi * t * density.subs(r, 2), (t, 0, 3)) == 1
    assert CircularLaw(r).squared_moduli().mean() == r**2 / 2
    assert CircularLaw(r).spectral_radius() == r


@settings(max_examples=20)
@given(st.floats(1e-3, 1e3), st.floats(0, 7))
def test_the_density_is_flat_on_the_disc(radius, angle):
    z = radius * np.exp(1j * angle) * np.array([0, 0.99, 1.01])
    assert CircularLaw(radius).pdf(z) * np.pi * radius**2 == pytest.approx([1, 1, 0])


def test_arrays_and_pickling():
    model = CircularLaw([1, 2])
    assert model.pdf(1.5).tolist() == [0, 1 / (4 * np.pi)]
    assert model.simulate(5, rng=0)["eigenvalues"].shape == (2, 5)
    assert pickle.loads(pickle.dumps(model)) == model


@pytest.mark.parametrize("model", [CircularLaw(2), UnitCircleLaw()], ids=str)
def test_plot(model):
    ax = rmt.plot(model, n=50, rng=0, ax=Figure().add_subplot())
    points, circle = (line.get_xydata() @ [1, 1j] for line in ax.lines)
    assert np.array_equal(points, model.simulate(50, rng=0)["eigenvalues"])
    assert abs(circle) == pytest.approx(model.spectral_radius())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: CircularLaw(0), "radius must be positive"),
        (lambda: CircularLaw(entries="cauchy"), "entries"),
        (lambda: CircularLaw().pdf(np.nan), "NaN"),
        (lambda: CircularLaw([1, 2]).pdf([1, 2, 3]), "broadcast"),
        (lambda: CircularLaw([1, 2]).squared_moduli(), "one value of radius"),
        (lambda: CircularLaw().measure(np.ones((2, 3))), "square"),
        (lambda: CircularLaw().measure(1), "square"),
        (lambda: rmt.plot(UnitCircleLaw(), log=True), "log"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        call()
