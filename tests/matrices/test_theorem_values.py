"""A theorem's values: the branch, the digits, the limits, the export and the refusals."""

import pickle
import subprocess
import sys

import mpmath
import numpy as np
import pandas as pd
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sympy import Trace

import rmtsym as rmt
from benchmarks import random_expressions
from tests.matrices.theorem_cases import (
    ONE,
    TARGETS,
    Published,
    Q,
    Sigma,
    Test,
    W,
    X,
    beta,
    case,
    d,
    error,
    n,
    n0,
    published,
    retrained,
    ridge,
    risk,
    sigma,
    system,
    xi,
    y,
)

slow = pytest.mark.slow
c, t = sp.symbols("c t")
TWO = np.repeat([1, 3], 150)


def close(value, rel=1e-12):
    return pytest.approx(value, rel=rel, abs=0)


def solved(name, values):
    return system(name).solve(values)[risk]


# ---- The branch


def test_a_positive_root_need_not_be_physical():
    """The other positive roots are 0.00134 and 0.818."""
    (kappa,) = system("projections").unknowns
    found = system("projections").solve_fixed_point(case(Sigma=TWO, ridge=0.001))
    assert found[kappa] == close(2.684, 2e-4)


def test_negative_ridges():
    own, (kappa,) = system("ridge"), system("ridge").unknowns
    values = case(100, Sigma=np.repeat([1, 3], 50), n=400, ridge=-0.05)
    assert own.solve_fixed_point(values)[kappa] == close(-0.0677, 1e-3)
    trace, law = rmt.derive({t: Trace(Q) / d}), rmt.Atoms([1, 3]) @ rmt.MarchenkoPastur(4)
    ridges = np.array([-0.1, -50])  # in the gap above 0, and past the spectrum
    assert trace.solve({Sigma: TWO, n: 75, ridge: ridges})[t] == close(law.stieltjes(-ridges).real)
    with pytest.raises(ValueError, match=r"inverse of .*Sigma.* is singular at .*ridge = -5"):
        trace.solve({Sigma: TWO, n: 75, ridge: [1, -5]})


def test_an_inverse_without_a_ridge_exists_on_one_side_of_the_threshold():
    least_squares = rmt.derive({risk: error((X.T @ X).inv() @ X.T @ y)})
    assert least_squares.formulas == {risk: sigma**2 * d / (n - d)}
    assert least_squares.solve(case(60, n=80))[risk] == close(0.75)
    singular = case(60, n=80, Sigma=np.arange(60))
    for own, values in (
        (least_squares, case(60)),
        (least_squares, singular),
        (system("least norm"), case(60, n=80)),
    ):
        with pytest.raises(ValueError, match="singular"):
            own.solve(values)


# ---- The digits


@pytest.mark.parametrize("samples", [2, 3, 6])
@pytest.mark.parametrize("small", [1e-5, 1e-12, 1e12])
def test_tiny_and_huge_ridges(samples, small):
    """Against the closed forms in 80 digits. At n = d the fixed point is nearly a double root."""
    spectrum, signal = [0.5, 1, 4], [1, 2, -1]
    targets = (
        Trace(Q),
        Trace(Q - ridge * Q @ Q),
        Trace(Q @ W),
        TARGETS["ridge"].xreplace({sigma: 0}),
    )
    own = rmt.derive(dict(zip(sp.symbols("t:4"), targets, strict=True)))
    with mpmath.workdps(80):

        def df(k, order=1):
            return sum((x / (x + k)) ** order for x in spectrum)

        start = (
            Published(case(3, Sigma=spectrum, n=samples, beta=signal)).kappa(small)
            if small < 1
            else small
        )
        k = mpmath.findroot(
            lambda k: k - small - k * df(k) / samples, (start, start * 1.01), tol=1e-70
        )
        gap = 1 - df(k, 2) / samples
        bias = (
            k**2 * sum(x * b**2 / (x + k) ** 2 for x, b in zip(spectrum, signal, strict=True)) / gap
        )
        expected = [
            float(v) for v in ((3 - df(k)) / small, (df(k) - df(k, 2)) / k / gap, df(k), bias)
        ]
    found = own.solve({Sigma: spectrum, beta: signal, n: samples, ridge: small})
    assert [*found.values()] == close(expected, 2e-9 if samples == 3 else 1e-11)


@pytest.mark.parametrize("name", ["ridge", "dual", "shift", "distillation", "collapse"])
def test_a_ridge_of_zero_on_both_sides_of_the_threshold_and_on_it(name):
    below, at, above = solved(name, case(60, n=[40, 60, 80], ridge=0))
    twin = "ridge" if name == "distillation" else name  # a student that interpolates is its teacher
    assert [below, above] == close(
        [published(twin, case(60, n=k, ridge=0)) for k in (40, 80)], 1e-10
    )
    assert at == np.inf
    assert [*solved(name, case(60, n=[60, 80], ridge=0, sigma=0))] == [0, 0]


@pytest.mark.parametrize("width", [20, 80])
def test_random_projections_with_no_ridge(width):
    values = case(60, m=width, ridge=0)
    assert solved("projections", values) == close(published("projections", values), 1e-10)


def test_a_singular_covariance_counts_by_its_rank():
    root = np.random.default_rng(0).standard_normal((60, 20))
    for dtype, rel in (float, 1e-12), (np.float32, 1e-6):
        assert solved("ridge", case(60, Sigma=(root @ root.T).astype(dtype), ridge=0)) == close(
            0.25, rel
        )


def test_limits_with_ratios():
    data = rmt.GaussianMatrix("Z", n, d)
    q, positive = (data.T @ data / n + ridge * ONE).inv(), sp.Symbol("ridge", positive=True)
    own = rmt.derive({t: (ridge * Trace(q) / d).xreplace({ridge: positive})}, {d / n: c})
    assert own.solve({c: 4, positive: 0}) == {t: close(0.75)}
    assert own.solve({c: [0.5, 1, 4], positive: 0})[t] == pytest.approx([0, 0, 0.75], abs=1e-12)
    assert rmt.verify(own.subs({c: 4, positive: 0}), n=200, trials=4, rng=0).passed
    assert [*rmt.derive({t: Trace(q) / d}, {d / n: c}).solve({c: [0.5, 2], ridge: 0})[t]] == [
        close(2),
        np.inf,
    ]


@settings(max_examples=10)
@given(st.integers(-30, 30), st.sampled_from([20, 45]), st.sampled_from([0, 1e-9, 1]))
def test_scale_changes_nothing(digits, samples, penalty):
    scale, values = 10.0**digits, case(30, n=samples, ridge=penalty)
    scaled = values | {
        Sigma: scale * values[Sigma],
        ridge: scale * penalty,
        beta: values[beta] / scale**0.5,
    }
    assert solved("ridge", scaled) == close(solved("ridge", values), 1e-10)


def test_special_values_are_no_poles():
    values = case(60, ridge2=0.1)
    assert solved("bagging", values | {n0: 40}) == close(published("ridge", values))
    assert solved("bagging", values | {n0: 0}) == close(published("bagging", values | {n0: 0}))
    assert solved("distillation", values | {xi: 0}) == close(published("ridge", values))


# ---- Sweeps, laws and containers


def test_a_sweep_takes_one_eigendecomposition(monkeypatch):
    eigh, calls = np.linalg.eigh, []
    monkeypatch.setattr(np.linalg, "eigh", lambda a: calls.append(1) or eigh(a))
    ridges, samples = np.geomspace(1e-3, 10, 50), np.array([[100], [200], [400]])
    found = solved("shift", case(ridge=ridges, n=samples))
    assert (found.shape, len(calls)) == ((3, 50), 1)
    assert found[2, 7] == close(published("shift", case(ridge=ridges[7], n=400)))
    assert solved("shift", case(ridge=[])).shape == (0,)


@pytest.mark.parametrize(
    "law",
    [rmt.Atoms([1, 3]), rmt.MarchenkoPastur(2), stats.pareto(3)],
    ids=["atoms", "edges", "tail"],
)
def test_a_law_stands_for_a_matrix_that_is_alone_in_its_traces(law):
    own = law if isinstance(law, rmt.Law) else rmt.from_distribution(law)
    found = rmt.derive({t: Trace(Q) / d}).solve({Sigma: law, d: 300, n: 200, ridge: 0.1})[t]
    assert found == close((own @ rmt.MarchenkoPastur(1.5)).stieltjes(-0.1).real, 1e-9)


def test_data_as_people_hold_it():
    values = case(
        6, Sigma=np.eye(6, dtype=int) + 1, Sigma_t=[1, 2, 3, 4, 5, 6], beta=[1, 0, 2, 0, 1, 1]
    )
    held = {
        Sigma: pd.DataFrame(values[Sigma]),
        Test: np.diag(values[Test]).astype(np.float32),
        beta: pd.Series(values[beta]),
    }
    expected = published("shift", values | {beta: np.array(values[beta])})
    assert solved("shift", values) == close(expected)
    assert solved("shift", values | held) == close(expected)
    assert solved(
        "shift", values | {beta: np.c_[values[beta]], ridge: sp.Rational(1, 10)}
    ) == close(expected)


def test_subs_lambdify_and_pickle():
    values = case(30)
    partly = system("ridge").subs({s: values[s] for s in (Sigma, beta, sigma)}).subs(ridge, 2 * c)
    assert partly.free_symbols == {n, c}
    assert partly.lambdify(risk, [n, c])(20, [0.05])[0] == close(published("ridge", values))
    whole = partly.subs({n: 20, c: 0.05})
    assert pickle.loads(pickle.dumps(whole)) == whole
    assert whole.solve() == {risk: close(published("ridge", values))}
    assert "Sigma = [30 × 30 array]" in repr(whole)
    assert whole.formulas[risk].free_symbols.isdisjoint([sigma, ridge])


# ---- minimize and to_source


@slow
def test_the_best_ridge():
    """For a signal of equal weight on all eigenvectors it is d·σ²/(n·|β|²), whatever Σ is."""
    values = case(
        60, Sigma=np.geomspace(0.1, 10, 60), beta=np.full(60, 60**-0.5), sigma=[0, 0.5, 30]
    )
    for start in {}, {ridge: 1e-4}, {ridge: 1e4}:
        positive = {s: v for s, v in values.items() if s != ridge} | start
        best = system("ridge").minimize(risk, ridge, positive)
        assert best[ridge] == pytest.approx([0, 0.375, 1350], rel=1e-6, abs=1e-6)
    assert best[risk][1] == close(published("ridge", values | {sigma: 0.5, ridge: 0.375}))


def test_the_best_ridge_may_be_negative():
    """With the signal on a few large eigenvalues, the many small ones regularise too much."""
    spectrum = np.r_[np.full(10, 30.0), np.ones(390)]
    values = case(400, Sigma=spectrum, beta=spectrum > 1, n=100, sigma=0.1)
    best = system("ridge").minimize("risk", ridge, values)
    nearby = solved("ridge", values | {ridge: best[ridge] * np.array([0.999, 1, 1.001])})
    assert best[ridge] < 0
    assert (nearby.argmin(), nearby[1]) == (1, close(best[risk]))


def test_a_target_with_no_minimum():
    with pytest.raises(ValueError, match="keeps falling as ridge tends to inf"):
        rmt.derive({t: Trace(Q)}).minimize(t, ridge, case(30))


def test_the_exported_module_stands_alone(tmp_path):
    (tmp_path / "theorem.py").write_text(system("shift").subs(sigma, 0.5).to_source(), "utf-8")
    script = (
        "import sys, theorem\n"
        "values = dict(Sigma=[[2, 1], [1, 2]], Sigma_t=[1, 3], beta=[1, 2], n=1, ridge=[0, 0.1])\n"
        "print(*theorem.solve(**values)['risk'])\n"
        "assert not {'rmtsym', 'sympy', 'flint', 'mpmath'} & sys.modules.keys()\n"
        "theorem.solve(**values | {'Sigma': [1, -1]})"
    )
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    values = case(2, Sigma=np.array([[2, 1], [1, 2]]), Sigma_t=[1, 3], beta=np.array([1, 2]), n=1)
    expected = [published("shift", values | {ridge: penalty}) for penalty in (0, 0.1)]
    assert [*map(float, run.stdout.split())] == close(expected)
    assert "Sigma must have no negative eigenvalues" in run.stderr


def test_a_system_with_ratios_is_exported_with_its_laws():
    population = rmt.InvariantMatrix("C", rmt.Uniform(1, xi), d)
    own, module = rmt.derive({t: Trace(Q.xreplace({Sigma: population})) / d}, {d / n: c}), {}
    with pytest.raises(rmt.NoClosedFormError, match="xi"):
        own.to_source()
    exec(own.subs(xi, 3).to_source(), module)
    expected = own.solve({c: 2, ridge: 0.1, xi: 3})[t]
    assert module["solve"](c=2, ridge=0.1)["t"] == close(expected)
    assert own.solve({c: 2, ridge: 0.1, xi: [2, 3]})[t][1] == close(expected)


# ---- Refusals

SKEW = np.eye(30) + np.eye(30, k=1) / 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({beta: np.ones(29)}, r"beta must have the side d = 30"),
        ({Test: np.ones((30, 2))}, r"Sigma_t must be a d × d array"),
        ({beta: np.ones((30, 2))}, r"beta must have the side 1"),
        ({Sigma: 2}, "Sigma must be a d × d array"),
        ({d: 31}, "must have the side d = 31"),
        ({beta: np.full(30, np.nan)}, "beta must be finite"),
        ({sigma: np.nan}, "sigma must be finite"),
        ({ridge: [1, np.nan]}, "ridge must be finite"),
        ({Sigma: SKEW}, "Sigma must be a symmetric matrix"),
        ({Sigma: SKEW + SKEW.T - 1.5 * np.eye(30)}, "Sigma must have no negative eigenvalues"),
        ({Test: np.arange(30) - 1}, "Sigma_t must have no negative eigenvalues"),
        ({Sigma: rmt.Semicircle()}, "Sigma must have no negative eigenvalues"),
        ({Sigma: rmt.Atoms([1, 3])}, "Sigma is a Law, but the result depends on its eigenvectors"),
        ({Test: rmt.Atoms([1, 3])}, "Sigma_t is a Law"),
        ({beta: rmt.Atoms([1, 3])}, "beta is d × 1, so it needs an array"),
        ({n: -3}, "value of n must be positive"),
        ({n: [3, -3]}, "value of n must not be negative"),
        ({n: [1, 2], ridge: [1, 2, 3]}, "must broadcast"),
        ({"n": 3}, "each key of values must be a symbol"),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_bad_values_are_named(changes, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        solved("shift", case(30) | changes)


@pytest.mark.parametrize("symbol", [Sigma, beta, n, ridge], ids=str)
def test_a_missing_value_is_named(symbol):
    values = {s: v for s, v in case(30).items() if s != symbol}
    for call in (
        system("ridge").solve,
        rmt.equivalent(Q @ beta).solve,
        lambda v: rmt.outliers(Q + beta @ beta.T, v),
    ):
        with pytest.raises(ValueError, match=f"(symbols|for) {symbol}\\."):
            call(values)


x = rmt.GaussianMatrix("x", d, 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rmt.derive({t: Trace(beta.T @ x @ x.T @ beta)}), "stays random"),
        (lambda: rmt.derive({t: Trace(x.T @ beta) ** 2}), "stays random"),
        (lambda: rmt.derive({t: sp.Determinant(W)}), r"log\(Determinant"),
        (lambda: rmt.derive({t: sp.Derivative(Trace(Q), n)}), "no Derivative in n"),
        (lambda: rmt.derive({t: Trace((beta @ beta.T).inv())}), "finite rank"),
        (lambda: rmt.derive({t: Trace(rmt.GaussianMatrix("G", d, d).inv() @ Sigma)}), "singular"),
        (lambda: rmt.derive({t: Trace(sp.sqrt(Sigma + Test))}), "one CovarianceMatrix"),
        (lambda: rmt.derive({t: Trace(Q) * sp.Symbol("n")}), "two different symbols .* named n"),
        (lambda: rmt.derive({t: Trace((b := sp.MatrixSymbol("B", d, 99)) @ b.T)}), "at most 32"),
        (lambda: rmt.derive({risk: error(retrained(30))}), "limit of 300"),
        (lambda: system("ridge").equations, "fixed_point"),
        (lambda: rmt.verify(system("ridge").subs(case(30)), n=100), "largest side 30"),
        (lambda: system("ridge").subs(case(30, n=20.5)).simulate(), "whole number for the side n"),
        (lambda: system("ridge").minimize(risk, Sigma, case(30)), "parameter must be one of"),
        (lambda: rmt.derive({t: Trace(Sigma**4)}).solve({Sigma: stats.pareto(3), d: 9}), "moments"),
        (
            lambda: rmt.derive({t: Trace(Q)}).solve(
                {Sigma: rmt.Uniform(1, 3), d: 3, n: 10**6, ridge: -2}
            ),
            "singular",
        ),
        (lambda: rmt.derive({t: Trace(Sigma.inv())}).solve({Sigma: [0, 1]}), "not a finite"),
    ],
)
def test_bad_requests(call, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        call()


@pytest.mark.parametrize(("scale", "unit"), [(1e-20, 1), (1e40, 1), (1e10, 1e-10)])
def test_the_fit_of_least_weighted_norm_ignores_the_scale_of_its_penalty(scale, unit):
    """In the coordinates √P·β it is the fit of least norm."""
    own = rmt.derive({risk: error((W + ridge * Test).inv() @ X.T @ y / n)})
    values, weights = case(60, ridge=0), np.linspace(2, 0.5, 60)
    covariance = values[Sigma] / np.sqrt(np.outer(weights, weights))
    expected = published("ridge", values | {Sigma: covariance, beta: values[beta] * weights**0.5})
    scaled = {Test: scale * weights, Sigma: unit * values[Sigma], beta: values[beta] / unit**0.5}
    assert own.solve(values | scaled)[risk] == close(expected, 1e-11)


@slow
def test_a_target_whose_limit_is_zero_at_a_ridge_of_zero_is_verified():
    residual = X @ Q @ X.T @ y / n - y
    exact_fit = system("ridge").subs(case(60, n=90, ridge=0, sigma=0))
    interpolation = rmt.derive({t: Trace(residual.T @ residual) / n}).subs(case(60, ridge=0))
    for own in exact_fit, interpolation:
        assert [*own.solve().values()] == [0]
        assert rmt.verify(own, rng=0).passed


def test_a_ridge_of_any_smallness_keeps_every_term():
    """At 1e-60 the variance is below the last of 60 digits, in a sum that later cancels."""
    spectrum = np.r_[np.full(10, 30.0), np.ones(390)]
    values = case(400, Sigma=spectrum, beta=spectrum > 1, n=100, sigma=0.1)
    tiny = solved("ridge", values | {ridge: np.geomspace(1e-70, 1e-20, 60)})
    assert tiny == pytest.approx(solved("ridge", values | {ridge: 1e-14}), rel=1e-11)


def test_an_invariant_matrix_inside_an_inverse_turns_the_given_ones_outside_it():
    d, n, risk = sp.symbols("d n risk")
    X, C = rmt.GaussianMatrix("X", d, n), rmt.InvariantMatrix("C", [0.5, 1, 1.5], d)
    S, T = rmt.CovarianceMatrix("S", d), rmt.CovarianceMatrix("T", d)
    Q = (C @ X @ X.T @ C / n + sp.Identity(d)).inv()
    formula = sp.Trace(Q @ S @ Q @ T) / d
    values = {d: 120, n: 180, S: np.linspace(0.1, 3, 120), T: np.linspace(0.1, 3, 120) ** 2}
    system = rmt.derive({risk: formula})
    value = system.solve(values)[risk]
    results, miss = random_expressions.by_theorem(system, values)
    assert max(abs(results[risk] - value), miss) < 1e-13
    rng = np.random.default_rng(0)
    simulated = np.mean([random_expressions.drawn(formula, values, rng) for _ in range(30)])
    assert value == pytest.approx(simulated, rel=0.01)
    # The two turn together, so it matters how their eigenvalues are paired.
    assert system.solve(values | {T: values[T][::-1]})[risk] != pytest.approx(simulated, rel=0.1)
