"""Long arrays, threads and Ctrl-C."""

import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count

import numpy as np
import pytest
import sympy as sp

import rmtsym as rmt
from rmtsym import models
from rmtsym.activations import relu

X = np.random.default_rng(0).normal(size=(2000, 10))
c, x, u = sp.symbols("c x u")


def peak_bytes(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_long_curve_is_solved_in_blocks():
    def curve(psi):
        return models.RandomFeatures(relu, 0.5, psi, psi > 1, 0.25).test_error()

    psi = np.geomspace(0.1, 10, 100_000)
    few = curve(psi[::997])
    errors, peak = peak_bytes(lambda: curve(psi))
    np.testing.assert_allclose(errors[::997], few, rtol=1e-13)
    assert peak < 200 * psi.size


def test_a_long_curve_of_ridge_regression_is_solved_in_blocks():
    ratios = np.geomspace(0.1, 10, 100_000).reshape(2, -1)
    few = models.LinearRidge(ratios[:, ::997], 0.1, 1).risk()
    risks, peak = peak_bytes(models.LinearRidge(ratios, 0.1, 1).risk)
    np.testing.assert_allclose(risks[:, ::997], few, rtol=1e-13)
    assert peak < 150 * ratios.size


def test_no_array_of_sizes_by_nodes_is_built():
    edge = rmt.TracyWidom.wishart(50, np.arange(100, 3100), smallest=True)
    few = rmt.TracyWidom.wishart(50, 100, smallest=True).var()
    variances, peak = peak_bytes(edge.var)
    assert variances[0] == pytest.approx(few, rel=1e-13, abs=0)
    assert peak < 200 * variances.size


def test_no_array_of_ridges_by_test_samples_is_built():
    model = models.FixedDataFeatures(relu, X[:20], X[:20, 0], 30, np.geomspace(0.01, 1, 2000))
    model.train_error()
    assert peak_bytes(lambda: model.test_error(X, X[:, 0]))[1] < 8 * 2000 * len(X) / 3


def test_an_exported_formula_works_in_blocks():
    transform = rmt.MarchenkoPastur(c).lambdify("stieltjes", (x, c))
    z, ratios = np.linspace(-1, 4, 200_000)[:, None] + 1j, [0.5, 2]
    few = transform(z[::997], ratios)
    values, peak = peak_bytes(lambda: transform(z, ratios))
    np.testing.assert_allclose(values[::997], few, rtol=1e-14)
    assert peak < 100 * values.size


ROW = np.arange(1.0, 10**5)
COLUMN = ROW[:, None]


@pytest.mark.parametrize(
    "call",
    [
        lambda: models.LinearRidge(ROW, COLUMN),
        lambda: models.GradientFlow(ROW, 1).test_error(COLUMN),
        lambda: models.LinearRidge(c, x).lambdify("risk", (c, x))(ROW, COLUMN),
        lambda: rmt.spikes.additive(rmt.Semicircle(c), x).lambdify("overlap", (c, x))(ROW, COLUMN),
        lambda: rmt.TracyWidom.wigner(ROW).cdf(COLUMN),
        lambda: rmt.TracyWidom().rvs((10**6, 10**6)),
        lambda: relu.kernel_formula(ROW, COLUMN, 0),
        lambda: rmt.GaussianMixture(np.zeros((10, 10**4)), [1] * 10),
    ],
)
def test_what_memory_cannot_hold_is_refused(call):
    with pytest.raises(rmt.TooLargeError, match="limit"):
        call()


def mixture(second):
    return rmt.GaussianMixture([[0] * 40, [0.5] * 40], [1, np.resize(second, 40)])


def spectrum():
    return rmt.Atoms([1, 2, 5])


# Each builds a new model, and gives one of its predictions.
FRESH = {
    "features": lambda: models.RandomFeatures(relu, 0.5, [1, 2], 0.1).test_error,
    "ridge": lambda: models.LinearRidge([0.5, 2], 0.1, 1, 1, spectrum()).risk,
    "fixed data": lambda: models.FixedDataFeatures(relu, X[:20], X[:20, 0], 30, 0.1).train_error,
    "least squares": lambda: partial(models.LeastSquares(spectrum(), 0.5).loss, "cg", 2),
    "sgd": lambda: models.SGD(spectrum(), 0.5, 0.2).loss,
    "flow": lambda: models.GradientFlow(0.5, 4, 0.1).test_error,
    "cg": lambda: models.ConjugateGradients(5, [9, 20]).halting_mean,
    "kaczmarz": lambda: models.Kaczmarz(X[:20], X[0], 5).mean_error,
    "centred": lambda: models.CenteredMixtureRegularization(mixture(1), 1, 2).accuracy,
    "clustering": lambda: models.LaplacianClustering(sp.exp(-u / 2), mixture([0.5, 1.5]), 1).error,
}


@pytest.mark.parametrize("name", FRESH)
def test_threads_may_share_a_model(name):
    predict = FRESH[name]()
    with ThreadPoolExecutor(3) as pool:
        results = [pool.submit(predict) for _ in range(3)]
    np.testing.assert_array_equal([result.result() for result in results], [FRESH[name]()()] * 3)


def interrupted(function, calls):
    """Whether Ctrl-C, at that many calls of the toolkit's functions, came before the end."""
    made = count()

    def interrupt(frame, event, _):
        ours = frame.f_globals.get("__name__", "").startswith("rmtsym")
        if event == "call" and ours and frame.f_code.co_name != "<genexpr>" and next(made) == calls:
            raise KeyboardInterrupt

    sys.setprofile(interrupt)
    try:
        function()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    return False


@pytest.mark.parametrize("name", FRESH)
def test_ctrl_c_leaves_a_model_usable(name):
    predict, calls = FRESH[name](), 1
    while interrupted(predict, calls):
        calls *= 2
    assert calls > 1
    np.testing.assert_array_equal(predict(), FRESH[name]()())
