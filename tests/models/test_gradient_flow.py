import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import ndtr

import rmtsym as rmt
from rmtsym.models import GradientFlow

REFERENCE = json.loads((Path(__file__).parents[1] / "data/dynamics.json").read_text())
c, s, v, time = sp.symbols("c s v t", positive=True)


def of(case, **more):
    return GradientFlow(case["c"], case["mu_norm2"], case["sigma2"], **more)


def moments(model, t):
    """E, V, E* and V*: the mean and the second moments of the margins."""
    (flow,) = model._flows("moments")
    m = flow.moments(np.array([t], float))
    return np.ravel([*m[:3], m.train_variance + m.train_mean**2])


def errors(model, t):
    return model.test_error(t), model.train_error(t), model.train_loss(t)


def assert_matches(model, t, case):
    assert_allclose(moments(model, t), [case[k] for k in ("E", "V", "E_train", "V_train")], 1e-11)
    wanted = [case[key] for key in ("test_error", "train_error", "train_loss")]
    assert_allclose(errors(model, t), wanted, rtol=0, atol=1e-12)


@pytest.mark.parametrize("case", REFERENCE["trajectories"])
def test_reference_trajectories(case):
    assert_matches(of(case), case["alpha_t"], case)


def test_reference_steps_with_weight_decay():
    (case,) = REFERENCE["discrete_steps_with_weight_decay"]
    model = of(case, step=case["step"], weight_decay=case["weight_decay"])
    assert_matches(model, case["n_steps"] * case["step"], case)


@pytest.mark.parametrize("case", REFERENCE["infinite_time"])
def test_reference_limits(case):
    assert_allclose(moments(of(case), np.inf)[:2], [case["E"], case["V"]], rtol=1e-12)
    assert_allclose(of(case).test_error([1e5, np.inf]), case["test_error"], rtol=1e-12)
    assert_allclose(of(case).best_error(), case["lower_bound_any_time"], rtol=1e-12)


@pytest.mark.parametrize("case", REFERENCE["optimal_stopping"])
def test_reference_stopping_times(case):
    t = of(case).optimal_time()
    assert_allclose([t, of(case).test_error(t)], [case["alpha_t_opt"], case["test_error"]], 1e-11)


@pytest.mark.parametrize("ratio", [0.25, 1, 4])
@pytest.mark.parametrize("share", [0.5, 1 - 1e-7, 1, 1 + 1e-7, 3])
def test_real_integrals_against_contour_integrals(ratio, share):
    signal, variance = share * np.sqrt(ratio), 0.3
    centre = (1 + signal) * (1 + ratio / signal) / 2
    turn = (centre + 1) * np.exp(2j * np.pi * (np.arange(400) + 0.5) / 400)
    z = centre + turn
    m = rmt.MarchenkoPastur(ratio).stieltjes(z)

    def around(values):
        return (values * turn).mean().real

    step = 0.9 / centre  # near the largest, so that the top of the spectrum oscillates
    for options, t, f in [
        ({}, 2, np.exp(-2 * z)),
        ({"weight_decay": 0.4}, 1, np.exp(-(z + 0.4))),
        ({"step": step, "weight_decay": 0.1}, 7 * step, (1 - step * (z + 0.1)) ** 7),
    ]:
        h, d = (1 - f) / (z + options.get("weight_decay", 0)), (signal + ratio) * m + 1
        mean, square = -around(h * signal * m / d), h**2 / d - variance * f**2 * m
        wanted = [mean, around(square), mean * (1 + ratio / signal), around(z * square)]
        found = moments(GradientFlow(ratio, signal, variance, **options), t)
        assert_allclose(found, wanted, rtol=1e-11)


def test_closed_forms_against_the_integrals():
    family = GradientFlow(c, s, v)
    formulas = [*errors(family, sp.oo), family.best_error(), family.outlier()]
    for values in (0.5, 4, 0.1), (0.25, 0.25, 0), (1, 2, 1), (2, 4, 0.1), (3, 1, 2):
        model, exact = GradientFlow(*values), zip((c, s, v), map(sp.Rational, values), strict=True)
        wanted = [*errors(model, np.inf), model.best_error(), model.outlier()]
        assert_allclose(np.array(sp.Tuple(*formulas).subs(dict(exact)), float), wanted, atol=1e-15)
    assert GradientFlow(1, s).test_error(sp.oo) == sp.Rational(1, 2)


def test_the_limit_keeps_its_digits_beside_a_ratio_of_one():
    ratio = 1 - 2.0**-40
    assert_allclose(moments(GradientFlow([ratio], 3), np.inf)[1], (3 + ratio) * 2.0**36, 1e-12)


def test_the_norm_grows_as_a_square_root_at_a_ratio_of_one():
    wanted = 2 * (2 - np.sqrt(2)) * np.sqrt(1e24 / np.pi) / 3.25
    assert_allclose(moments(GradientFlow(1, 2.25, 0.1), 1e24)[1], wanted, rtol=1e-10)


def test_the_loss_keeps_its_digits_as_the_data_are_fitted():
    t, edge = np.array([800, 1600]), (np.sqrt(2) - 1) ** 2
    loss = GradientFlow(2, 4, 0.1).train_loss(t) * np.exp(2 * edge * t) * t**1.5
    assert_allclose(loss[0], loss[1], rtol=0.01)


def test_a_start_at_zero_meets_the_bound_only_at_first():
    model = GradientFlow(0.5, 4)
    assert model.optimal_time() == 0
    assert_allclose(model.test_error([0, 1e-300, 1e-9]), model.best_error(), rtol=1e-13)
    assert_allclose(model.test_error([1, 10]), [0.0375, 0.0802], atol=5e-5)
    stepped = replace(model, step=0.25)
    assert stepped.optimal_time() == 0.25
    assert_allclose(stepped.test_error([0, 0.25]), model.best_error(), rtol=1e-13)


def test_the_overfitting_factor_fails_for_a_random_start_with_few_samples():
    factor = ndtr(-4 / np.sqrt(6) * np.sqrt(1 - 1 / 2))
    zero, random = GradientFlow(2, 4, [0, 0.1]).test_error(np.inf)
    assert_allclose(zero, factor, rtol=1e-13)
    assert random > factor + 0.01


def test_the_stopping_time_of_a_tiny_start():
    assert_allclose(GradientFlow(0.5, 4, 1e-20).optimal_time(), (4e-20 / 2.25) ** 0.25, rtol=1e-4)


def test_the_stopping_time_becomes_infinite():
    switch = 2 * (1 / (np.sqrt(2) - 1) ** 2 - 1 / 3)  # where V(∞) = 1/λ₋
    times = GradientFlow(2, 4, [10, switch - 1e-6, switch + 1e-6, 12]).optimal_time()
    assert_allclose(times[0], 89.1, atol=0.05)
    assert 1e6 < times[1] < times[2] == times[3] == np.inf


@pytest.mark.parametrize(
    "model",
    [
        GradientFlow(0.5, 4, 0.1, step=0.001),
        GradientFlow(0.5, 4, 1, step=0.35),
        GradientFlow(0.5, 0.5, 30, step=0.68),
        GradientFlow(2, 4, 10, step=0.2),  # the first step overshoots, and is the best
        GradientFlow(2, 4, 5, step=0.05),
        GradientFlow(1, 1, 50, step=0.45, weight_decay=0.01),
    ],
)
def test_the_best_step_against_every_step(model):
    times = float(model.step) * np.arange(1200)
    assert_allclose(model.optimal_time(), times[model.test_error(times).argmin()], rtol=1e-12)


def test_steps_count_whole_and_tend_to_the_flow():
    model = GradientFlow(0.5, 4, 0.1, step=0.1)
    second, third, same = model.test_error([0.29, 0.3, 0.39])
    assert second != third
    assert_allclose(third, same, rtol=1e-14)
    assert_allclose(errors(replace(model, step=1e-11), 1), errors(replace(model, step=0), 1), 1e-9)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(*[st.floats(-3, 2)] * 3, st.sampled_from([0, 0.01, 1]), st.sampled_from([0, 0.3, 0.99]))
def test_no_time_beats_the_optimal_one(ratio, signal, variance, decay, share):
    model = GradientFlow(10**ratio, 10**signal, 10**variance, weight_decay=decay)
    model = replace(model, step=share * 2 / (decay + model.outlier()))
    times = np.r_[0, np.geomspace(1e-4, 1e6, 100), np.inf]
    least, curve = model.test_error(model.optimal_time()), model.test_error(times)
    assert model.best_error() <= least <= curve.min() * (1 + 1e-11)
    assert curve.max() <= 0.5
    if not decay:
        assert (np.diff(model.train_loss(times)) <= 1e-13).all()


@pytest.mark.parametrize(
    ("model", "wrong"),
    [
        (GradientFlow(0.5, 4, 0.1, t=[0.3, 1, 10, 1e6]), {"ratio": 0.56}),
        (GradientFlow(0.5, 0.5, t=[0, 1, 10]), {"signal": 0.62}),
        (GradientFlow(1, 2.25, 0.1, t=[1, 10]), {"signal": 2.6}),
        (GradientFlow(2, 1, 1, t=[0.1, 3, 1e6]), {"init_variance": 1.5}),
        (GradientFlow(2, 4, 1, weight_decay=0.5, t=[1, 1e6]), {"weight_decay": 0.6}),
        (GradientFlow(0.5, 4, 0.1, weight_decay=0.5, step=0.2, t=[0.6, 0.2, 4]), {"step": 0}),
    ],
)
def test_against_real_training(model, wrong):
    rng = np.random.default_rng(0)
    runs = [model.simulate(200, rng) for _ in range(20)]

    def passes(claim):
        replay = iter(runs)
        return rmt.verify(claim, 200, 20, against=lambda n, rng: next(replay)).passed

    assert passes(model)
    assert not passes(replace(model, **wrong))


def test_stopping_against_small_steps_on_unequal_classes():
    n, samples, step, rng = 200, 400, 0.01, np.random.default_rng(0)
    y, mu, curves = np.repeat([1, -1], [300, 100]), np.full(n, 2 / np.sqrt(n)), []
    for _ in range(30):
        x = y[:, None] * mu + rng.standard_normal((samples, n))
        path = [np.sqrt(0.1 / n) * rng.choice([-1, 1], n)]
        for _ in range(200):
            path.append(path[-1] + step * (y - x @ path[-1]) @ x / samples)
        curves.append(ndtr(-(path @ mu) / np.linalg.norm(path, axis=1)))
    best = step * np.mean(curves, axis=0).argmin()
    right, wrong = GradientFlow(0.5, 4, [0.1, 0.15]).optimal_time()
    assert abs(best - right) < 0.08 < abs(best - wrong)
    assert_allclose(
        np.mean(curves, axis=0).min(), GradientFlow(0.5, 4, 0.1).test_error(right), 0.05
    )


def test_real_training_gains_for_ever_if_the_stopping_time_is_infinite():
    rng, times = np.random.default_rng(0), [1, 3, 10, 1e3]
    for variance, endless in (30, True), (0.1, False):
        model = GradientFlow(2, 4, variance, t=times)
        curve = np.mean([model.simulate(200, rng)["test_error"] for _ in range(20)], axis=0)
        assert np.isinf(model.optimal_time()[0]) == endless == (curve[-1] < curve[1])


def test_arrays_symbols_pickling_and_the_plot():
    grid = GradientFlow([0.5, 2], [[4], [1], [0.1]], 0.1)
    values = grid.test_error(np.array([1, 10], np.float32)[:, None, None])
    assert values.shape == (2, 3, 2)
    assert_allclose(values[1, 2, 0], GradientFlow(0.5, 0.1, 0.1).test_error(10), rtol=1e-13)
    assert_allclose(grid.test_error(pd.Series([1, 10]))[:, 1], values[1, :, 1], rtol=1e-13)
    assert GradientFlow(1, 1, [0, 1]).outlier().shape == (2,)
    assert GradientFlow(1, 1).test_error([]).shape == (0,)
    assert pickle.loads(pickle.dumps(grid)) == grid
    error = GradientFlow(c, 4, 0.1, t=time).lambdify("test_error", (time, c))
    assert_allclose(error([[1], [10]], [0.5, 2]), values[:, 0], rtol=1e-13)
    line = rmt.plot(GradientFlow(0.5, 4), n=20, rng=0).lines[0]
    assert_allclose(line.get_ydata(), GradientFlow(0.5, 4).test_error(line.get_xdata()))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: GradientFlow(0, 1), ValueError, "ratio must be positive"),
        (lambda: GradientFlow(1, 0), ValueError, "signal must be positive"),
        (lambda: GradientFlow(1, 1, -1), ValueError, "init_variance"),
        (lambda: GradientFlow(1, 1e13), rmt.TooLargeError, "signal is 1e"),
        (lambda: GradientFlow(0.5, 4, step=[0.1, 0.36]), ValueError, "0.355556, got 0.36"),
        (lambda: GradientFlow(0.5, 4, step=0.3, weight_decay=2), ValueError, "diverges"),
        (lambda: GradientFlow(1, 1).test_error([1, -1]), ValueError, "negative"),
        (lambda: GradientFlow(c, 1).test_error(1), ValueError, "symbols c"),
        (lambda: GradientFlow(c, 1).optimal_time(), ValueError, "symbols c"),
        (lambda: GradientFlow(1, 1).train_error(time), rmt.NoClosedFormError, "lambdify"),
        (lambda: GradientFlow(1, 1, step=v).test_error(sp.oo), rmt.NoClosedFormError, "subs"),
        (lambda: GradientFlow(1, 1, step=1e-9).simulate(9), rmt.TooLargeError, "steps"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message) as caught:
        call()
    assert isinstance(caught.value, rmt.RmtsymError)


def test_a_sample_that_diverges_is_reported():
    model = GradientFlow([0.5] * 30, 4, step=0.355, t=2000)
    with pytest.raises(ValueError, match="diverges on this sample"):
        model.simulate(10, rng=0)
