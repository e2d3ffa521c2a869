import json
import pickle
from dataclasses import replace
from pathlib import Path

import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy.linalg import toeplitz

import rmtsym as rmt
from rmtsym._numerics.density.rules import resolvent_rule
from rmtsym.models import LinearRidge

REFERENCE = json.loads((Path(__file__).parents[1] / "data/ridge.json").read_text())["linear"]
POPULATIONS = {
    "identity": rmt.Atoms([1]),
    "atoms": rmt.Atoms([1, 3, 7]),
    "singular": rmt.MarchenkoPastur(2),
    "hard edge": rmt.MarchenkoPastur(1),
    "soft edge at 0": rmt.Semicircle() + 2,
}
each_population = pytest.mark.parametrize("population", POPULATIONS.values(), ids=POPULATIONS)
c, ridge, noise, signal, size = sp.symbols("c ridge noise signal size", positive=True)


def close(expected, rel=1e-10):
    return pytest.approx(expected, rel=rel, abs=0)


@pytest.mark.parametrize("case", REFERENCE)
def test_reference(case):
    names = "gamma", "lambda", "noise_variance", "signal_norm_squared"
    model = LinearRidge(*(case[name] for name in names))
    expected = [case["bias"], case["variance"], case["excess_risk"]]
    assert [model.bias(), model.variance(), model.risk()] == close(expected)


def test_formulas_are_the_published_ones():
    model, x = LinearRidge(c, ridge, noise, signal), ridge + 1 - c
    m = (sp.sqrt(x**2 + 4 * c * ridge) - x) / (2 * c * ridge)
    assert sp.simplify(model.bias() + signal * ridge**2 * m.diff(ridge)) == 0
    assert sp.simplify(model.variance() - noise * c * (m + ridge * m.diff(ridge))) == 0
    assert sp.simplify(model.risk().diff(ridge).subs(ridge, model.optimal_ridge())) == 0


@pytest.mark.parametrize("ridge_value", [0, sp.Rational(1, 7)])
@pytest.mark.parametrize("ratio", [sp.S.Half, 3])
def test_formula_for_a_scaled_projection(ratio, ridge_value):
    model = LinearRidge(c, ridge_value, noise, 2, rmt.Atoms([0, size]))
    values = {c: ratio, noise: 3, size: 5}
    assert float(model.risk().subs(values)) == close(model.subs(values).risk())


@each_population
def test_against_the_sample_covariance_law(population):
    """With κ from the companion transform of Σ ⊠ MP, and a complex step for its derivative."""
    for ratio in (0.4, 2.5):
        z = -np.array([0.05, 1, 8]) + 1e-7j
        kappa = 1 / (
            ratio * (population @ rmt.MarchenkoPastur(ratio)).stieltjes(z) - (1 - ratio) / z
        )
        slope = -kappa.imag / 1e-7
        model = LinearRidge(ratio, -z.real, 1, 1, population)
        assert model.bias() == close((kappa.real + z.real * slope) / ratio, rel=1e-8)
        assert model.variance() == close(slope - 1, rel=1e-8)


@pytest.mark.parametrize("ridge_value", [1e-30, 1e-8, 1, 1e12])
@pytest.mark.parametrize("ratio", [1e-9, 1 - 2**-30, 1, 1 + 2**-30, 1e9])
def test_extremes_against_high_precision(ratio, ridge_value):
    t = [1e-6, 1, 1e6]
    with mpmath.workdps(90):
        low, high = mpmath.mpf(ridge_value), mpmath.mpf(1e17)
        for _ in range(200):
            k = mpmath.sqrt(low * high)
            above = k - ridge_value > ratio * k * sum(s / (s + k) for s in t) / 3
            low, high = (low, k) if above else (k, high)
        slope = 1 - ratio * sum((s / (s + k)) ** 2 for s in t) / 3
        expected = k**2 * sum(s / (s + k) ** 2 for s in t) / 3 / slope, 1 / slope - 1
    model = LinearRidge([ratio], ridge_value, 1, 1, rmt.Atoms(t))
    assert [*model.bias(), *model.variance()] == close(list(map(float, expected)), rel=1e-12)


@pytest.mark.parametrize("name", ["singular", "hard edge", "soft edge at 0"])
def test_one_rule_serves_every_resolvent(name):
    law = POPULATIONS[name]
    rule = resolvent_rule(law._node.table, 1e-20, np.inf)
    t, weights = rule.nodes, rule.weights
    assert weights.min() > 0
    for k in (1e-20, 1e-5, 1, 1e9):
        expected = law.expect(lambda x, k=k: x / (x + k) ** 2)
        assert weights @ (t / (t + k) ** 2) == close(expected, rel=1e-12)


def test_no_ridge():
    ratios = np.array([0.1, 0.999, 1, 1.001, 10])
    model = LinearRidge(ratios, 0, 0.25, 3)
    assert model.bias() == close(3 * np.maximum(1 - 1 / ratios, 0))
    assert model.variance() == close([0.25 / 9, 249.75, np.inf, 250, 0.25 / 9])
    assert LinearRidge(1, 0).risk() == 0
    assert LinearRidge(1, 0, noise).risk() == sp.oo
    assert LinearRidge(1, 0, 0, signal).risk() == 0
    assert LinearRidge(2, 0, noise, signal).risk() == noise + signal / 2


def test_the_threshold_counts_the_rank_of_the_population():
    model = LinearRidge([1, 10 / 7], 0, 1, 1, rmt.Atoms([0, 2, 5], [0.3, 0.3, 0.4]))
    assert model.risk() == close([0.7 / 0.3, np.inf])


@each_population
def test_no_ridge_is_the_limit(population):
    risk = LinearRidge([[0.5], [3]], [0, 1e-30, 1e-300], 1, 1, population).risk()
    assert risk == close(risk[:, [0, 0, 0]])
    with pytest.raises(rmt.ConvergenceError, match="range of doubles"):
        LinearRidge(0.5, 5e-324, 1, 1, population).risk()


@settings(max_examples=30)
@given(
    st.lists(st.floats(0.01, 100), min_size=1, max_size=5),
    st.floats(0.05, 20),
    st.floats(0.01, 10),
)
def test_the_optimal_ridge_is_best_and_units_do_not_matter(values, ratio, noise_value):
    model = LinearRidge(ratio, 1, noise_value, 2, rmt.Atoms(values))
    model = replace(model, ridge=model.optimal_ridge() * np.array([0.9, 1, 1.1]))
    assert np.argmin(model.risk()) == 1
    assert (np.diff(model.bias()) > 0).all()
    assert (np.diff(model.variance()) < 0).all()
    scaled = LinearRidge(ratio, 1e6 * model.ridge, noise_value, 2e-6, 10**6 * model.population)
    assert scaled.risk() == close(model.risk())


def test_optimal_ridge_without_signal_or_noise():
    assert LinearRidge(2, 1, [0, 0, 3, 3], [0, 1, 0, 2]).optimal_ridge() == close([0, 0, np.inf, 3])
    assert LinearRidge(c, 1, 1, 0).optimal_ridge() == sp.oo


@each_population
def test_simulation_and_its_wrong_twin(population):
    model = LinearRidge([0.5, 3, 3], [0, 0, 0.3], 0.25, 2, population)
    assert rmt.verify(model, n=120, trials=6, rng=0)
    twin = replace(model, ratio=1.1 * model.ratio)
    assert not rmt.verify(twin, n=120, trials=6, rng=0, against=model)


@pytest.mark.parametrize(("ratio", "ridge_value"), [(1, 0.001), (23, 0)])
def test_few_samples_or_a_near_threshold_raise_no_false_alarm(ratio, ridge_value):
    assert rmt.verify(LinearRidge(ratio, ridge_value, 1), n=151, trials=30, rng=1)


def test_real_fits_on_correlated_signs():
    rng, covariance = np.random.default_rng(0), toeplitz(0.8 ** np.arange(300))
    X = rng.choice([-1.0, 1.0], (200, 300)) @ np.linalg.cholesky(covariance).T
    betas = rng.standard_normal((300, 400)) / 300**0.5
    y = X @ betas + 0.5 * rng.standard_normal((200, 400))
    errors = np.linalg.solve(X.T @ X / 200 + 0.1 * np.eye(300), X.T @ y / 200) - betas
    measured = np.sum(errors * (covariance @ errors)) / 400
    model = LinearRidge(1.5, 0.1, 0.25, population=rmt.Atoms(np.linalg.eigvalsh(covariance)))
    assert measured == close(model.risk(), rel=0.05)
    assert measured != close(replace(model, population=None).risk(), rel=0.05)


def test_a_population_known_only_by_its_equation():
    w = sp.Symbol("w")
    model = LinearRidge(2, 0.1, 1, population=rmt.from_r_transform(1 / (1 - 2 * w), w))
    assert model.risk() == close(replace(model, population=POPULATIONS["singular"]).risk())
    assert model.simulate(200, rng=0)["risk"] == close(model.risk(), rel=0.2)


def test_symbols_in_the_population():
    model = LinearRidge(c, 0.1, 1, population=rmt.Atoms([1, size]))
    with pytest.raises(rmt.NoClosedFormError, match="lambdify"):
        model.risk()
    expected = [LinearRidge(2, 0.1, 1).risk(), model.subs({c: 2, size: 4}).risk()]
    assert pickle.loads(pickle.dumps(model)).lambdify("risk", (c, size))(2, [1, 4]) == close(
        expected
    )
    with pytest.raises(ValueError, match="no negative eigenvalues"):
        replace(model, population=rmt.Atoms([1, 2 - size])).subs({size: 3})


def test_plot_sweeps_the_ratio():
    ax = rmt.plot(LinearRidge(1, 0.1, 1), n=40, rng=0, ax=Figure().add_subplot())
    ratios, bias = ax.lines[0].get_data()
    assert np.asarray(bias) == close(LinearRidge(ratios, 0.1).bias())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ratio": 0}, "ratio must be positive"),
        ({"ridge": -1}, "ridge must not be negative"),
        ({"noise_variance": [1, np.nan]}, "noise_variance must be finite"),
        ({"ratio": [1, 2], "signal": [1, 2, 3]}, "must broadcast"),
        ({"population": np.ones((3, 2))}, "population must be a law, a list of eigenvalues, or a"),
        ({"population": rmt.Semicircle() + 1}, "no negative eigenvalues"),
        ({"population": rmt.Atoms([0])}, "some positive eigenvalues"),
        ({"ratio": 100}, "leave no samples"),
    ],
)
def test_bad_arguments(change, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        LinearRidge(**{"ratio": 1, "ridge": 1} | change).simulate(10)


@pytest.mark.parametrize("population", [rmt.Uniform(0, 1) ** -2, rmt.MarchenkoPastur(1) ** -1])
def test_an_infinite_mean_is_named(population):
    with pytest.raises(ValueError, match=r"finite mean, but that of .* is infinite"):
        LinearRidge(2, 0.1, population=population).risk()


@pytest.mark.parametrize("ridge", [0, 0.1, 1e6])
def test_an_unbounded_population_with_a_finite_mean(ridge):
    """With t = 1/x for a semicircle on [0, 4], E[t/(t + κ)] = 2/(1 + 2κ + √(1 + 4κ))."""
    k = sp.Symbol("k")
    kept = 2 / (1 + 2 * k + sp.sqrt(1 + 4 * k))
    kappa = sp.nsolve(1 - ridge / k - 2 * kept, k, 1 + ridge, prec=40)
    slope = (k - 2 * k * kept).diff(k)
    bias, variance = (e.subs(k, kappa) for e in (-(k**2) * kept.diff(k) / slope, 1 / slope - 1))
    model = LinearRidge(2, ridge, 1, population=(rmt.Semicircle() + 2) ** -1)
    assert [model.bias(), model.variance()] == close([float(bias), float(variance)])
