import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from hypothesis import example, given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy.special import ndtr

import rmtsym as rmt
from rmtsym.models import (
    CenteredKernelRegularization,
    CenteredMixtureRegularization,
    LaplacianRegularization,
)

REFERENCE = json.loads((Path(__file__).parents[1] / "data/semi_supervised.json").read_text())
S, c_l, c_u, g = sp.symbols("S c_l c_u g", positive=True)
FAMILY = CenteredKernelRegularization(S, c_l, c_u)
MODEL = CenteredKernelRegularization(1.5, 0.5, 2)


def decades(count):
    return st.floats(-count, count).map(lambda x: 10**x)


def mixture(distance, variances=(1, 1), shares=None, direction=(1, 1)):
    step = np.resize(direction, 40) * distance / np.linalg.norm(np.resize(direction, 40))
    return rmt.GaussianMixture([0 * step, step], [np.resize(variances, 40)] * 2, shares)


UNEVEN = CenteredMixtureRegularization(mixture(3, (0.5, 1.5), [3, 7]), 0.5, 2)


@pytest.mark.parametrize("case", REFERENCE["centred"])
def test_reference(case):
    model = CenteredKernelRegularization(case["norm_mu_sq"], case["c_l"], case["c_u"])
    for at, expected in (None, case["optimal"]), (0.1, case["at_g_0_1"]):
        (_, mean), (variance, _) = model.scores(at)
        found = at or model.optimal_g(), model.multiplier(at), mean, variance / mean**2
        assert [*found, model.accuracy(at)] == pytest.approx(list(expected.values()), rel=5e-9)
    assert model.laplacian_accuracy() == pytest.approx(case["laplacian_accuracy"], rel=5e-9)
    for endless in {"labelled": 1e30}, {"unlabelled": 1e30}:
        assert replace(model, **endless).accuracy() == pytest.approx(case["known_mu_accuracy"])
    assert model.accuracy(case["g_max"] * (1 - 1e-8)) < model.accuracy()
    with pytest.raises(ValueError, match="g must be above 0"):
        model.accuracy(case["g_max"] * (1 + 1e-8))


def test_the_derived_optimum():
    w = 1 + S**2 * c_u + c_l * S * (S + 1)
    assert sp.expand(FAMILY.optimal_g() - (w - sp.sqrt(w**2 - 4 * S**2 * c_u)) / 2) == 0
    assert FAMILY.accuracy(g).subs(g, 0) == FAMILY.laplacian_accuracy()
    assert float(MODEL.accuracy(g).subs(g, 0.4)) == pytest.approx(MODEL.accuracy(0.4))


@settings(max_examples=20)
@given(decades(15), decades(15), decades(15))
def test_numbers_keep_their_digits(signal, labelled, unlabelled):
    model = CenteredKernelRegularization(signal, labelled, unlabelled)
    values = {S: model.signal, c_l: model.labelled, c_u: model.unlabelled}
    values = {key: sp.Float(value, 300) for key, value in values.items()}

    def results(model):
        return model.optimal_g(), model.multiplier(), *np.ravel(model.scores())

    expected = [float(formula.xreplace(values)) for formula in results(FAMILY)]
    assert list(results(model)) == pytest.approx(expected, rel=1e-12, abs=0)


@settings(max_examples=40)
@given(decades(1), decades(2), decades(2), st.floats(0.001, 0.999))
def test_unlabelled_data_always_help(signal, labelled, unlabelled, share):
    model = CenteredKernelRegularization(signal, labelled, [unlabelled, 2 * unlabelled])
    fewer, more = model.accuracy()
    assert model.laplacian_accuracy()[0] < fewer < more < ndtr(signal**0.5)
    assert model.accuracy(share * min(1, signal * unlabelled**0.5))[0] <= fewer + 1e-15


@pytest.mark.parametrize(
    "model", [MODEL, CenteredKernelRegularization(0.8, 0.5, 1), UNEVEN], ids=str
)
def test_simulation(model):
    assert rmt.verify(model, n=160, rng=0)


@pytest.mark.parametrize(
    ("model", "change"),
    [
        (MODEL, {"signal": 1.2}),
        (MODEL, {"unlabelled": 2.5}),
        (UNEVEN, {"mixture": mixture(3, (1, 1), [3, 7])}),
    ],
    ids=["signal", "unlabelled", "covariance"],
)
def test_wrong_twins(model, change):
    assert not rmt.verify(replace(model, **change), n=160, rng=0, against=model)


def test_other_values_of_g_are_worse_on_the_same_data():
    tried = 0.1, MODEL.optimal_g()
    runs = [[MODEL.simulate(120, seed, g=g) for seed in range(12)] for g in tried]
    low, best = (np.mean([run["accuracy"] for run in row]) for row in runs)
    assert best - low == pytest.approx(MODEL.accuracy() - MODEL.accuracy(0.1), rel=0.4)
    multiplier = np.mean([run["multiplier"] for run in runs[0]])
    assert multiplier == pytest.approx(MODEL.multiplier(0.1), rel=0.1)


def test_the_error_falls_like_one_over_root_p():
    model, rng = CenteredKernelRegularization(2, 0.5, 1), np.random.default_rng(0)
    runs = [[model.simulate(p, rng) for _ in range(30)] for p in (32, 288)]
    for name in "accuracy", "laplacian_accuracy", "multiplier":
        misses = np.array([[run[name] for run in row] for row in runs]) - getattr(model, name)()
        small, large = np.linalg.norm(misses, axis=1)
        assert 1.8 < small / large < 6


@settings(max_examples=15)
@given(decades(0.5), decades(9), decades(9))
@example(1, 1e-9, 1e9)
def test_a_mixture_with_the_identity_is_the_plain_model(signal, labelled, unlabelled):
    plain = CenteredKernelRegularization(signal, labelled, unlabelled)
    model = CenteredMixtureRegularization(mixture(2 * signal**0.5), labelled, unlabelled)
    assert model.accuracy() == pytest.approx(plain.accuracy(), rel=1e-12)
    assert model.optimal_g() == pytest.approx(plain.optimal_g(), rel=1e-11, abs=0)
    assert np.ravel(model.scores()) == pytest.approx(np.ravel(plain.scores()), rel=1e-10, abs=0)
    g = plain.optimal_g() / 2
    assert np.ravel(model.scores(g)) == pytest.approx(np.ravel(plain.scores(g)), rel=1e-9)
    assert model.multiplier(g) == pytest.approx(plain.multiplier(g), rel=1e-9)


def test_a_mixture_against_dense_matrices():
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(40, 40)))[0]
    C, step = (
        rotation @ UNEVEN.mixture.covariances[0] @ rotation.T,
        rotation @ UNEVEN.mixture.means[1],
    )
    model = replace(UNEVEN, mixture=rmt.GaussianMixture([0 * step, step], [C, C], [3, 7]))
    R = np.linalg.inv(np.eye(40) / 0.15 - C)  # ξR, at ξ = 0.15
    g, zeta = 0.21 * step @ R @ step, 0.21 * step @ R @ C @ R @ step
    eta, E = np.trace(C @ R @ C @ R) / 40, g / (2 * (1 - g))
    variance = 0.21 * E**2 * (zeta / g**2 + eta / 2 + 2 * eta * (1 / g - 1) ** 2) / (1 - eta / 2)
    assert np.ravel(model.scores(g)) == pytest.approx([-0.7 * E, 0.3 * E, variance, variance])
    assert model.multiplier(g) == pytest.approx((2 + np.trace(C @ R) / 40) / 0.15)
    laplacian = LaplacianRegularization(sp.exp(-sp.Symbol("u")), model.mixture, 0.5, 2).accuracy()
    assert [model.laplacian_accuracy(), model.accuracy(1e-12)] == pytest.approx([laplacian] * 2)


def test_the_best_g_of_a_mixture_is_a_maximum():
    before, at, after = UNEVEN.accuracy(UNEVEN.optimal_g() * (1 + np.array([-1e-5, 0, 1e-5])))
    assert abs(after - before) < 1e-3 * (2 * at - before - after)


def test_unlabelled_data_can_mislead():
    """The means differ only where the variance is small, and labels are many."""
    model = CenteredMixtureRegularization(mixture(1, (0.1, 1.9), direction=(1, 0)), 20, 0.5)
    assert model.optimal_g() == 0
    assert model.accuracy() == model.laplacian_accuracy() > model.accuracy(0.01)
    with pytest.raises(ValueError, match="Pass a small g"):
        model.simulate(40)


@pytest.mark.parametrize("model", [MODEL, UNEVEN], ids=["plain", "mixture"])
def test_arrays_symbols_and_plots(model):
    grid = replace(model, unlabelled=[1, 2]).accuracy([[0.1], [0.3], [0.2]])
    assert grid[1, 1] == pytest.approx(model.accuracy(0.3))
    curve = replace(model, unlabelled=c_u).lambdify("accuracy", [c_u])([1, 2])
    assert curve[1] == pytest.approx(model.accuracy())
    ax = rmt.plot(model, n=40, rng=0, ax=Figure().subplots())
    assert ax.get_xlabel() == "unlabelled"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: replace(MODEL, signal=0), "signal must be positive"),
        (lambda: replace(MODEL, unlabelled=1e60), "between 1e-50 and 1e50"),
        (lambda: MODEL.accuracy(0), "g must be above 0"),
        (lambda: MODEL.accuracy(np.nan), "g must be finite"),
        (lambda: FAMILY.accuracy(1), "g must be below 1"),
        (lambda: replace(MODEL, signal=[1, 2]).accuracy(g), "one value of signal"),
        (lambda: replace(MODEL, signal=[1, 2]).accuracy([0.1] * 3), "must broadcast"),
        (lambda: MODEL.simulate(2), "2 labelled"),
        (lambda: MODEL.simulate(50, g=[0.1, 0.2]), "one g"),
        (lambda: UNEVEN.accuracy(1), "g must be above 0"),
        (lambda: replace(UNEVEN, labelled=c_l).accuracy(), "needs numbers"),
        (lambda: replace(UNEVEN, mixture=mixture(0)), "different means"),
        (lambda: replace(UNEVEN, mixture=rmt.GaussianMixture(np.eye(2, 40), [1, 1.1])), "equal"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        call()
