"""The average case of least squares, against reference values, exact arithmetic and real runs."""

import json
import pickle
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import special
from scipy.sparse import linalg

import rmtsym as rmt
from rmtsym._core.errors import (
    ConvergenceError,
    InvalidTypeError,
    InvalidValueError,
    TooLargeError,
)
from rmtsym.models import LeastSquares

DATA = json.loads((Path(__file__).parents[1] / "data" / "optimisers.json").read_text())
METHODS = ["gd", "polyak", "nesterov", "nesterov_convex", "optimal", "cg", "minres"]
QUANTITIES = ["gradient_norm_squared", "loss", "distance_squared"]
r, x, s, g = sp.symbols("r x s g", positive=True)

wishart = cache(rmt.MarchenkoPastur)
HALF = LeastSquares(wishart(0.5), 0.5, noise_variance=0.5)
TWO_BULKS = LeastSquares(rmt.Atoms([1, 10]) @ rmt.MarchenkoPastur(0.1), 0.1, noise_variance=0.5)


def predicted(model, method, k):
    return np.array([getattr(model, name)(method, k) for name in QUANTITIES])


def gaussian_problem(n, samples, noise, rng):
    A, a = rng.standard_normal((samples, n)), rng.standard_normal(n)
    a /= np.linalg.norm(a)
    return A, a, A @ a + np.sqrt(noise) * rng.standard_normal(samples)


@pytest.mark.parametrize("row", DATA["least_squares"], ids=lambda row: str(row[:4]))
def test_reference_values(row):
    method, ratio, signal, noise, *expected = row
    model = LeastSquares(wishart(ratio), ratio, noise, signal)
    np.testing.assert_allclose(predicted(model, method, DATA["k"]), expected, rtol=1e-12)


@pytest.mark.parametrize("ratio", [0.6, 1, 1.5])
def test_closed_forms_hold_at_every_step_to_a_thousand(ratio):
    k = np.arange(1001)
    share = 1 / np.cumsum(ratio**k)  # (1 − r)/(1 − rᵏ⁺¹)
    clean, noisy = (LeastSquares(wishart(ratio), ratio, noise, 1 - noise) for noise in (0, 1))
    np.testing.assert_allclose(clean.distance_squared("optimal", k), ratio**k * share, rtol=1e-11)
    expected = ratio * (ratio**k * share) * share
    np.testing.assert_allclose(noisy.gradient_norm_squared("cg", k), expected, rtol=1e-11)


def test_gradient_descent_at_a_hard_edge_for_any_number_of_steps():
    k, model = np.array([0, 1, 7, 1000, 10**8, 10**14]), LeastSquares(wishart(1), 1, 0.5)
    expected = (32 * special.beta(2.5, 2 * k + 1.5) + 4 * special.beta(1.5, 2 * k + 1.5)) / np.pi
    np.testing.assert_allclose(model.gradient_norm_squared("gd", k), expected, rtol=1e-11)
    listed = model.gradient_norm_squared([0.25] * 1000, k[:4])
    np.testing.assert_allclose(listed, expected[:4], rtol=1e-11)
    time = model.halting_time("gd", 1e-6)
    before, after = model.gradient_norm_squared("gd", [time - 1, time])
    assert time > 10**7
    assert before >= 1e-12 > after


def test_an_atom_beside_a_bulk_costs_no_stability():
    """The optimal ∫P² is the Christoffel function at 0, whose recurrence is stable there."""
    law = rmt.Mixture([rmt.Uniform(0.02, 1), rmt.Atoms([3])], [0.9, 0.1])
    a, b = law.recurrence(1000)
    values = [0, 1]
    for j in range(1000):
        values.append(-(a[j] * values[-1] + b[j - 1] * values[-2]) / b[j])
    found = LeastSquares(law, 1).distance_squared("optimal", np.arange(1001))
    np.testing.assert_allclose(found, 1 / np.cumsum(np.square(values[1:])), rtol=1e-9)


@pytest.mark.parametrize("method", [*METHODS, 0.12, [0.05, 0.5, 0, 0.1]], ids=str)
def test_exact_moments_and_quadrature_agree_on_two_bulks(method):
    family = LeastSquares(TWO_BULKS.spectrum, 0.1, s)
    exact = [float(value.subs(s, 0.5)) for value in predicted(family, method, 3)]
    np.testing.assert_allclose(predicted(TWO_BULKS, method, 3), exact, rtol=1e-10)
    polynomial = TWO_BULKS.residual_polynomial(method, 3, x)
    values = [float(polynomial.subs(x, point)) for point in (0, 1, 9)]
    np.testing.assert_allclose(TWO_BULKS.residual_polynomial(method, 3, [0, 1, 9]), values)


def test_formulas_of_the_optimal_method():
    model, t = LeastSquares(rmt.MarchenkoPastur(r), r), (x - 1 - r) / (2 * sp.sqrt(r))
    chebyshev = sp.chebyshevu(4, t) / sp.chebyshevu(4, t.subs(x, 0))
    assert sp.cancel(model.residual_polynomial("optimal", 4, x) - chebyshev) == 0
    assert sp.cancel(model.distance_squared("optimal", 4) - r**4 * (1 - r) / (1 - r**5)) == 0
    assert sp.expand(HALF.residual_polynomial([g, s], 2, x) - (1 - g * x) * (1 - s * x)) == 0


@pytest.mark.parametrize("method", METHODS)
def test_one_formula_serves_both_sides_of_ratio_one(method):
    formula = LeastSquares(rmt.MarchenkoPastur(r), r, s).loss(method, 2)
    for ratio in (0.5, 2):
        number = LeastSquares(wishart(ratio), ratio, 0.5).loss(method, 2)
        assert float(formula.subs({r: ratio, s: 0.5})) == pytest.approx(number, rel=1e-11)


@pytest.mark.parametrize("method", ["optimal", "cg", "minres"])
def test_a_finite_spectrum_is_solved_in_as_many_steps_as_it_has_positive_points(method):
    law = rmt.Atoms([0, 1e-6, 1e-3, 1])
    exact = [predicted(LeastSquares(law, 1, s), method, k) for k in range(5)]
    exact = np.array([[value.subs(s, 1) for value in row] for row in exact], float)
    model = LeastSquares(law, 1, 1)
    np.testing.assert_allclose(predicted(model, method, range(5)).T, exact, rtol=1e-11)
    assert model.halting_time(method, 1e-100) == 3


def test_the_optimal_method_beats_polyak_on_two_bulks():
    model, k = LeastSquares(TWO_BULKS.spectrum, 0.1), np.arange(1, 301)
    assert len(model.spectrum.support()) == 2
    gains = model.distance_squared("polyak", k) / model.distance_squared("optimal", k)
    assert gains.min() > 1
    assert gains[-1] > 1e20
    assert model.halting_time("optimal", 1e-8) < model.halting_time("polyak", 1e-8)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 200), min_size=2, max_size=8), st.integers(0, 4))
def test_each_orthogonal_method_is_best_at_its_own_quantity(points, noise):
    law, k = rmt.Atoms([0, *points]), np.arange(7)
    for best, name, model in [
        ("minres", "gradient_norm_squared", LeastSquares(law, 0.5, noise)),
        ("cg", "loss", LeastSquares(law, 0.5, noise)),
        ("optimal", "distance_squared", LeastSquares(law, 0.5)),
    ]:
        values = {method: getattr(model, name)(method, k) for method in METHODS}
        assert (values[best] <= np.min(list(values.values()), axis=0) * (1 + 1e-10)).all()


def test_the_runs_are_the_textbook_methods():
    A, _, b = gaussian_problem(30, 60, 0.5, np.random.default_rng(0))
    W, c, top = A.T @ A / 60, A.T @ b / 60, (1 + 0.5**0.5) ** 2
    expected = {
        "cg": linalg.cg(W, c, maxiter=6, rtol=0)[0],
        "minres": linalg.minres(W, c, maxiter=6, rtol=0)[0],
    }
    for method in METHODS[:5]:
        point, before, h = 0 * c, 0 * c, 0
        for k in range(6):
            move, before, h = point - before, point, 1 / (1.5 - 0.5 * h)
            if method == "polyak":
                point = point - (W @ point - c) / (1 if k else 1.5) + 0.5 * move
            elif method == "optimal":
                point = point - h * (W @ point - c) + (1.5 * h - 1) * move
            else:
                beta = {"gd": 0, "nesterov": 0.5**0.5}.get(method, max(k - 1, 0) / (k + 2))
                point = (y := point + beta * move) - (W @ y - c) / top
        expected[method] = point
    for method, point in expected.items():
        np.testing.assert_allclose(HALF.iterates(method, 6, A, b)[-1], point, atol=1e-12)


@pytest.mark.parametrize("ratio", [0.5, 2])
def test_against_runs_on_dense_gaussian_data(ratio):
    model = LeastSquares(wishart(ratio), ratio, 0.5)

    def run(n, rng):
        A, a, b = gaussian_problem(n, round(n / ratio), 0.5, rng)
        measured = {}
        for method in METHODS:
            point = model.iterates(method, 3, A, b)[-1]
            misfit = A @ point - b
            measured[f"{method} gradient_norm_squared"] = np.sum((A.T @ misfit / len(b)) ** 2)
            measured[f"{method} loss"] = np.mean(misfit**2) / 2
            measured[f"{method} distance_squared"] = np.sum((point - a) ** 2)
        return measured

    assert rmt.verify(model, n=300, rng=0, against=run)
    # The noise enters as ratio·noise_variance. This twin leaves the ratio out.
    twin = LeastSquares(model.spectrum, ratio, 0.5 / ratio)
    assert not rmt.verify(twin, n=300, rng=0, against=run)


@pytest.mark.parametrize(
    "model",
    [
        TWO_BULKS,
        LeastSquares(wishart(1), 1, 0.5),
        LeastSquares(rmt.Atoms([0, 1, 2, 5, 9]), 1.25, 1),
    ],
    ids=["two bulks", "hard edge", "atoms"],
)
def test_against_its_simulation(model):
    assert rmt.verify(model, n=300, rng=0)


def test_a_slightly_wrong_spectrum_fails():
    twin = LeastSquares(wishart(0.45), 0.5, 0.5)
    assert not rmt.verify(twin, n=1000, rng=0, against=HALF)


def test_halting_times_concentrate():
    assert HALF.halting_time("cg", 0.05) == 6
    assert LeastSquares(wishart(2), 2, 0.5).halting_time("cg", 0.05) == 8
    # The predicted norms at steps 5 and 6 are 0.069 and 0.049, and the tolerance is midway.
    runs = [HALF.simulate(1500, seed, method="cg", k=range(9)) for seed in range(10)]
    times = [np.argmax(run["gradient_norm_squared"] < 0.058**2) for run in runs]
    assert times == [HALF.halting_time("cg", 0.058)] * 10


@pytest.mark.parametrize("method", [*METHODS, 0.68, [0.1, 1.2] * 200], ids=lambda m: str(m)[:15])
def test_the_halting_time_is_the_first_step_below_the_tolerance(method):
    tolerances = np.array([10, 0.5, 1e-2, 1e-3])
    norms = np.sqrt(HALF.gradient_norm_squared(method, np.arange(401)))
    if norms.min() < tolerances.min():
        first = (norms < tolerances[:, None]).argmax(axis=1)
        np.testing.assert_array_equal(HALF.halting_time(method, tolerances), first)
    else:
        with pytest.raises(ConvergenceError, match="never reached"):
            HALF.halting_time(method, tolerances)


def test_a_divergent_step_is_reported_unless_the_tolerance_comes_first():
    assert HALF.halting_time(0.69, 0.5) == np.argmax(
        HALF.gradient_norm_squared(0.69, range(50)) < 0.25
    )
    with pytest.raises(ConvergenceError, match=r"divergent.*below 0\.686"):
        HALF.halting_time(0.69, 0.01)
    with pytest.raises(ConvergenceError, match="never reached"):  # it flips the top for ever
        LeastSquares(rmt.Atoms([1, 2]), 1).halting_time(1, 0.01)
    for method in (5, [5] * 1000):
        with pytest.raises(ConvergenceError, match=r"overflows at k = 1000.*divergent"):
            HALF.loss(method, [3, 1000])
    with pytest.raises(ConvergenceError, match="diverges"):
        HALF.simulate(20, 0, method=5, k=1000)


def test_a_tolerance_past_the_limit_of_steps(monkeypatch):
    model = LeastSquares(wishart(1), 1, 1)
    with pytest.raises(TooLargeError, match=r"limit of 1e\+15 steps"):
        model.halting_time("gd", 1e-30)
    monkeypatch.setattr("rmtsym.models._optimisers.limits.MAX_STEPS", 100)
    with pytest.raises(TooLargeError, match=r"limit of 100 steps.*still 0\.0"):
        model.halting_time("cg", 1e-8)


def test_arrays_broadcast_and_containers_agree():
    grid = LeastSquares(wishart(0.5), 0.5, noise_variance=[0, 0.5])
    assert grid.loss("cg", [[1], [4], [9]])[1, 1] == pytest.approx(
        HALF.loss("cg", 4), rel=1e-13, abs=0
    )
    assert grid.halting_time("minres", 1e-3)[1] == HALF.halting_time("minres", 1e-3)
    assert grid.simulate(10, 0, method="gd", k=[1, 2, 3])["loss"].shape == (2, 3)
    rates = [0.5, 0.25]
    for method in (np.float32(rates), pd.Series(rates), (sp.S.Half, 0.25)):
        assert HALF.loss(method, np.float32(2)) == HALF.loss(rates, 2)
    assert HALF.loss("cg", []).shape == (0,)
    assert pickle.loads(pickle.dumps(HALF)) == HALF


def test_lambdify():
    family = LeastSquares(rmt.MarchenkoPastur(r), r, s)
    times = family.lambdify("halting_time", (r, s), "cg", 0.05)
    assert times([0.5, 2], 0.5).tolist() == [6, 8]
    loss = LeastSquares(HALF.spectrum, 0.5, s).lambdify("loss", s, "polyak", 30)
    assert loss([2, 0.5])[1] == HALF.loss("polyak", 30)
    with pytest.raises(InvalidValueError, match="a method, and one k"):
        family.lambdify("loss", (r, s))


def test_the_plot_has_a_curve_for_each_method():
    ax = rmt.plot(HALF, n=50, rng=0, ax=Figure().add_subplot())
    curves = {line.get_label(): line.get_ydata() for line in ax.lines}
    for method in METHODS:
        np.testing.assert_array_equal(curves[method], HALF.gradient_norm_squared(method, range(21)))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: LeastSquares(np.eye(2), 1), InvalidTypeError, "spectrum must be a Law"),
        (lambda: LeastSquares(rmt.Semicircle(), 1), InvalidValueError, "no negative ones"),
        (lambda: LeastSquares(rmt.Atoms([0]), 1), InvalidValueError, "some positive"),
        (lambda: LeastSquares(wishart(1) ** -1, 1), InvalidValueError, "must be bounded"),
        (lambda: LeastSquares(wishart(0.5), 2), InvalidValueError, "takes more samples"),
        (lambda: LeastSquares(wishart(1), 1).loss("polyak", 1), InvalidValueError, "needs a gap"),
        (lambda: LeastSquares(rmt.Atoms([1, 10**17]), 1).loss("cg", 1), ConvergenceError, "to 0"),
        (lambda: HALF.loss("adam", 1), InvalidValueError, "method must be one of"),
        (lambda: HALF.loss(None, 1), InvalidTypeError, "method"),
        (lambda: HALF.loss([0.1, -0.1], 1), InvalidValueError, "none of them negative"),
        (lambda: HALF.loss([0.1], 2), InvalidValueError, "only 1 step sizes"),
        (lambda: HALF.loss("cg", 2.5), InvalidValueError, "k must be a whole number"),
        (lambda: HALF.loss("cg", 5001), TooLargeError, "limit here is 5000"),
        (lambda: HALF.residual_polynomial("cg", 9, x), TooLargeError, "limit here is 8"),
        (lambda: HALF.loss(sp.symbols("g:8"), 8), TooLargeError, "terms"),
        (lambda: HALF.halting_time("cg", 0), InvalidValueError, "tolerance must be at least"),
        (lambda: HALF.halting_time(g, 0.1), InvalidValueError, "needs numbers"),
        (lambda: HALF.iterates("cg", 2, np.eye(3), [1, 2]), InvalidValueError, "one row for each"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()
