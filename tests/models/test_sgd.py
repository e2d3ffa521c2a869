import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import expm
from scipy.special import ive

import rmtsym as rmt
from rmtsym._numerics.density.rules import edge_rule
from rmtsym.models import SGD

REFERENCE = json.loads((Path(__file__).parents[1] / "data/dynamics.json").read_text())["sgd"]
TWO_BULKS = rmt.Atoms([1, 6]) @ rmt.MarchenkoPastur(0.25)
LAWS = {ratio: rmt.MarchenkoPastur(ratio) for ratio in (0.25, 0.5, 1, 2)}
r, gamma, noise, time = sp.symbols("r gamma noise t", positive=True)


def white(ratio, step, noise_variance=0.5, **more):
    return SGD(LAWS[ratio], ratio, step, noise_variance, **more)


@pytest.mark.parametrize("case", REFERENCE)
def test_reference_values(case):
    model = white(case["r"], case["step"], case["noise_variance"])
    found = model.max_step(), model.critical_step(), model.limit_loss(), model.decay_rate()
    wanted = [case[key] for key in ("step_max", "step_critical", "limit_loss", "decay_rate")]
    assert_allclose(found, wanted, rtol=1e-12)
    assert_allclose(model.loss([1e3, np.inf]), case["limit_loss"], rtol=1e-12, atol=1e-70)


@pytest.mark.parametrize("t", [0.1, 30, 1e5, 1e8])
def test_the_edge_rule_integrates_every_exponential(t):
    edges, offsets, weights = edge_rule(rmt.Semicircle()._node.table)
    assert_allclose(weights @ np.exp(-t * (2 + edges + offsets)), ive(1, 2 * t) / t, rtol=1e-13)


@pytest.mark.parametrize(
    ("law", "ratio", "share"),
    [
        (LAWS[0.5], 0.5, 0.25),
        (LAWS[0.5], 0.5, 1.1),
        (LAWS[1], 1, 1),
        (LAWS[2], 2, 0.95),
        (TWO_BULKS, 0.25, 0.5),
        (rmt.Uniform(0, 2), 0.5, 2.1),
    ],
)
def test_the_loss_solves_the_volterra_equation(law, ratio, share):
    step, end = share * 2 / ratio / float(law.mean()), 1.5
    model = SGD(law, ratio, step, 0.5, 2)

    def h(power, t):
        return law.expect(lambda x: x**power * np.exp(-2 * step * t * x))

    nodes, weights = np.polynomial.legendre.leggauss(32)
    s = end * (nodes + 1) / 2
    memory = end / 2 * weights @ (model.loss(s) * [h(2, end - v) for v in s])
    forcing = h(1, end) + 0.25 * (ratio * h(0, end) + 1 - ratio)
    assert_allclose(model.loss(end), forcing + step**2 * ratio * memory, rtol=1e-11)


@pytest.mark.parametrize("step", [0.01, 0.3, 0.7])
def test_atoms_against_the_equivalent_differential_equation(step):
    x, w, ratio = np.array([0, 1, 5.0]), np.array([0.5, 0.25, 0.25]), 2
    model = SGD(rmt.Atoms(x, w), ratio, step, noise_variance=0.3)
    # Each positive eigenvalue's share of the loss decays, and is fed by the whole.
    generator = np.diag(-2 * step * x[1:]) + (step**2 * ratio * w * x**2)[1:, None]
    start, times = (w * (x + 0.3 * ratio) / 2)[1:], [0, 1e-9, 1, 20, 300]
    wanted = [(expm(generator * t) @ start).sum() for t in times]
    assert_allclose(model.loss(times), wanted, rtol=1e-11)
    assert_allclose(model.decay_rate(), -np.linalg.eigvals(generator).max(), rtol=1e-12)


def test_the_critical_step_separates_two_kinds_of_decay():
    law = rmt.Atoms([1, 6]) @ rmt.MarchenkoPastur(2)
    critical, edge = SGD(law, 2, 1).critical_step(), float(law.support()[0][0])
    below, above = (SGD(law, 2, share * critical) for share in (0.5, 1.03))
    assert_allclose(below.decay_rate(), critical * edge, rtol=1e-12)
    assert 0 < above.decay_rate() < 0.999 * 2.06 * critical * edge
    for model, power in (below, 1.5), (above, 0):
        t = np.array([300, 600]) / model.decay_rate()
        excess = np.log(model.loss(t)) + model.decay_rate() * t
        assert_allclose((excess[0] - excess[1]) / np.log(2), power, atol=0.05)
    near = SGD(law, 2, critical * np.array([0.999, 1.001])).decay_rate() / (2 * critical * edge)
    assert_allclose(near[0], 0.999, rtol=1e-12)
    assert near[1] < 1.001 - 1e-8


@pytest.mark.parametrize(
    ("law", "wanted"),
    [
        (rmt.Atoms([1, 2]), 0),
        (rmt.Uniform(1, 2), 0),
        (rmt.Arcsine(1, 2), 0),
        (rmt.Uniform(0, 1), 4),
        (LAWS[1], 2),
        (rmt.Semicircle() + 3, 0.4),
    ],
)
def test_the_critical_step_at_each_kind_of_edge(law, wanted):
    assert_allclose(SGD(law, 1, 1).critical_step(), wanted, rtol=1e-13)


def test_the_largest_step_and_beyond():
    assert_allclose(white(2, 1, [0, 1]).loss([[1e8], [np.inf]]), [[0.5, 1.5]] * 2, rtol=1e-12)
    assert_allclose(white(1, 2, [0, 1]).limit_loss(), [0.5, np.inf])
    assert white(0.5, white(0.5, 1).max_step()).limit_loss() == np.inf
    divergent = white(0.5, [4.4, 1e20])
    assert (divergent.decay_rate() < 0).all()
    assert np.isposinf(divergent.loss([[1e4], [np.inf]])).all()
    assert np.isposinf(replace(divergent, step=1e20).simulate(20, rng=0)["loss"])
    assert not white(0.5, 9, 0, signal=0).loss([1, np.inf]).any()


def test_formulas():
    model = SGD(rmt.MarchenkoPastur(r), r, gamma, noise)
    assert model.max_step() == 2 / r
    assert sp.simplify(model.critical_step() - 2 / (sp.sqrt(r) * (r - sp.sqrt(r) + 1))) == 0
    assert SGD(rmt.Arcsine(1, 2), r, 1).critical_step() == 0
    assert SGD(rmt.Arcsine(0, 2), r, 1).critical_step() == 2 / r
    limit = model.loss(sp.oo)
    for ratio, step in (0.5, 1), (0.5, 4), (0.5, 5), (2, 0.5), (2, 2):
        found = limit.subs({r: sp.Rational(ratio), gamma: sp.Rational(step), noise: 1})
        assert_allclose(float(found), white(ratio, step, 1).limit_loss())
    with pytest.raises(rmt.NoClosedFormError, match="lambdify"):
        SGD(TWO_BULKS, r, 1).critical_step()
    loss = white(0.5, gamma, t=time).lambdify("loss", (time, gamma))
    assert_allclose(loss([[1], [2]], [1, 3]), white(0.5, [1, 3]).loss([[1], [2]]))


@pytest.mark.parametrize(
    ("model", "wrong"),
    [
        (white(0.5, 1, t=[0, 0.3, 5]), {"signal": 1.25}),
        (white(0.5, 2, t=[20]), {"step": 2.4}),
        (white(1, 0.5, t=[1, 4]), {"noise_variance": 0.65}),
        (white(2, 0.2, t=[1, 3]), {"step": 0.3}),
        (SGD(TWO_BULKS, 0.25, 0.5, 0.5, t=[0.3, 3]), {"noise_variance": 0.6}),
    ],
)
def test_against_real_runs(model, wrong):
    n, rng = int(300 * model.ratio), np.random.default_rng(0)
    runs = [model.simulate(n, rng) for _ in range(16)]

    def passes(claim):
        replay = iter(runs)
        return rmt.verify(claim, n, 16, against=lambda n, rng: next(replay)).passed

    assert passes(model)
    assert not passes(replace(model, **wrong))


def run_on_independent_rows(step, epochs, rng, n=200, samples=800):
    """Rows of random signs, scaled so that their covariance has the eigenvalues 1 and 6."""
    data = rng.choice([-1, 1], (samples, n)) * np.sqrt(np.repeat([1, 6], n // 2))
    targets = data @ rng.choice([-1, 1], n) / np.sqrt(n) + 0.5 * rng.standard_normal(samples)
    x, losses = np.zeros(n), []
    for _ in range(epochs):
        for i in rng.integers(samples, size=samples):
            x -= step / samples * (data[i] @ x - targets[i]) * data[i]
        losses.append(np.mean((data @ x - targets) ** 2) / 2)
    return {"loss": np.array(losses)}


def test_against_independent_rows_with_a_covariance():
    model = SGD(TWO_BULKS, 0.25, 0.4, 0.25, t=[1, 2])

    def run(n, rng):
        return run_on_independent_rows(0.4, 2, rng)

    assert rmt.verify(model, 200, rng=0, against=run).passed
    same_mean = replace(model, spectrum=3.5 * LAWS[0.25])
    assert not rmt.verify(same_mean, 200, rng=0, against=run).passed


def test_real_runs_diverge_past_the_largest_step():
    rng, largest = np.random.default_rng(0), SGD(TWO_BULKS, 0.25, 1).max_step()
    assert run_on_independent_rows(0.93 * largest, 10, rng)["loss"][-1] < 10
    assert run_on_independent_rows(1.07 * largest, 10, rng)["loss"][-1] > 1000


def test_real_runs_slow_down_past_the_critical_step():
    model, rng = white(2, 0.97, 0), np.random.default_rng(0)
    losses = [replace(model, t=[10, 40]).simulate(600, rng)["loss"] for _ in range(6)]
    rates = -np.diff(np.log(losses)) / 30
    edge_rate = 2 * 0.97 * (np.sqrt(2) - 1) ** 2
    assert abs(np.mean(rates) - model.decay_rate()) < (edge_rate - model.decay_rate()) / 3


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.sampled_from(list(LAWS)), st.floats(1e-3, 0.999), st.floats(0, 10), st.floats(0, 100))
def test_the_loss_is_linear_in_its_sources_and_above_gradient_flow(ratio, share, variance, t):
    step = share * 2 / ratio
    both, signal, noisy = white(ratio, step, [variance, 0, 1], signal=[3, 1, 0]).loss(t)
    assert_allclose(both, 3 * signal + variance * noisy, rtol=1e-10)
    assert signal >= (1 - 1e-12) * white(ratio, 1e-9 * step, 0).loss(1e9 * t) > 0


def test_a_spectrum_with_no_matrix_of_its_own_is_simulated():
    w = sp.Symbol("w")
    model = SGD(rmt.from_r_transform(1 / (1 - w / 2), w), 0.5, 1, 0.5)
    assert rmt.verify(model, n=100, rng=0).passed


def test_units_do_not_matter():
    scaled = SGD(1e30 * LAWS[0.5], 0.5, 3e-30, 0.5, signal=1e-30)
    assert_allclose(scaled.loss([0, 1, 9]), white(0.5, 3).loss([0, 1, 9]), rtol=1e-12)


def test_shapes_pickling_and_the_plot():
    model = white(0.5, [1, 2], t=[[1], [2], [3]])
    assert model.loss().shape == model.max_step().shape == model.decay_rate().shape == (3, 2)
    assert model.simulate(10, rng=0)["loss"].shape == (3, 2)
    assert model.loss(1).shape == (2,)
    assert white(0.5, 1).loss([]).shape == (0,)
    assert pickle.loads(pickle.dumps(model)) == model
    line = rmt.plot(white(0.5, 1), n=20, rng=0).lines[0]
    assert_allclose(line.get_ydata()[:3], white(0.5, 1).loss(line.get_xdata()[:3]))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: SGD([1, 2], 1, 1), TypeError, "Atoms"),
        (lambda: SGD(rmt.Semicircle(), 1, 1), ValueError, "negative"),
        (lambda: SGD(rmt.Atoms([0]), 1, 1), ValueError, "positive"),
        (lambda: SGD(LAWS[1] ** -1, 1, 1), ValueError, "bounded"),
        (lambda: SGD(LAWS[0.5], 2, 1), ValueError, "takes more samples"),
        (lambda: white(1, 0), ValueError, "step must be positive"),
        (lambda: white(1, 1).loss(-1), ValueError, "t must not be negative"),
        (lambda: white(1, 1).loss(np.nan), ValueError, "NaN"),
        (lambda: white(1, 1).loss("1"), TypeError, "numbers"),
        (lambda: white(1, [1, 2]).loss([1, 2, 3]), ValueError, "broadcast"),
        (lambda: white(1, gamma).loss(1), ValueError, "gamma"),
        (lambda: white(1, 1).loss(time), rmt.NoClosedFormError, "lambdify"),
        (lambda: white(1, 1).loss(1e31), rmt.TooLargeError, "limit"),
        (lambda: white(1, 1, 0).loss(1e12), rmt.ConvergenceError, "round-off"),
        (lambda: white(1, 1, t=1e9).simulate(10), rmt.TooLargeError, "steps"),
        (lambda: white(2, 1).simulate(1), ValueError, "no samples"),
        (lambda: white(0.25, 1).simulate(9000), rmt.TooLargeError, "entries"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message) as caught:
        call()
    assert isinstance(caught.value, rmt.RmtsymError)


def test_a_loss_keeps_its_digits_as_it_lands_on_a_tiny_floor():
    """With one eigenvalue, the equation is a linear differential equation."""
    t, variance = np.array([10, 30, 50]), 1e-20
    limit = variance / 3
    expected = limit + (0.5 + variance / 2 - limit) * np.exp(-1.5 * t)
    assert_allclose(SGD(rmt.Atoms([1]), 0.5, 1, variance).loss(t), expected, rtol=1e-11)
