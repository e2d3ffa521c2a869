"""Traces, derived from the expression alone, against models that were written by hand."""

import pickle
from functools import cache

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from sympy import Identity, Trace

import rmtsym as rmt
from rmtsym import activations

d, n, m = sp.symbols("d n m")
c, phi, psi, ridge, eta, zeta, t1, t2, t3, t4 = sp.symbols("c phi psi ridge eta zeta t1:5")
X = rmt.GaussianMatrix("X", d, n)
Q = (X @ X.T / n + ridge * Identity(d)).inv()
HALF = sp.Rational(1, 2)
RATIOS = {phi: d / n, psi: d / m}
K = activations.erf.coefficients()
POINT = {phi: 0.5, psi: 0.25, ridge: 0.1, eta: float(K.variance), zeta: float(K.zeta)}


def features(names=("X", "W", "Theta")):
    x, w, noise = map(rmt.GaussianMatrix, names, (d, m, m), (n, d, n))
    f = sp.sqrt(zeta / d) * w @ x + sp.sqrt(eta - zeta) * noise
    return x, (f.T @ f / m + ridge * Identity(n)).inv()


@cache
def tau_system(names=("X", "W", "Theta")):
    x, q = features(names)
    return rmt.derive({t1: Trace(q) / n, t2: Trace(x.T @ x @ q) / (n * d)}, ratios=RATIOS)


def assert_solves(system, point):
    values = {**point, **system.solve(point)}
    for equation in system.equations:
        terms = [complex(term.subs(values)) for term in sp.Add.make_args(equation)]
        assert abs(sum(terms)) < 1e-12 * sum(map(abs, terms))


def test_the_tau_system_is_the_published_one():
    left = zeta * t1 * t2 * (1 - ridge * t1)
    published = [
        sp.expand(psi * left - phi * (zeta * t1 * t2 + phi * (t2 - t1))),
        sp.expand(left - phi * (t1 - t2) * ((eta - zeta) * t1 + zeta * t2)),
    ]
    system = tau_system()
    assert system.auxiliary == []
    assert [sp.cancel(a / b) ** 2 for a, b in zip(system.equations, published, strict=True)] == [
        1,
        1,
    ]
    assert_solves(system, POINT)


@pytest.mark.parametrize(
    ("ratio", "penalty"), [(0.25, 0.1), (0.5, 1e-6), (0.5, 1e-9), (2, 1e-4), (1, 1e4)]
)
def test_its_solutions_are_the_physical_ones(ratio, penalty):
    found = tau_system().solve({**POINT, psi: ratio, ridge: penalty})
    model = rmt.models.RandomFeatures(activations.erf, 0.5, ratio, penalty)
    assert_allclose([found[t1], found[t2]], [model.tau1(), model.tau2()], rtol=1e-10)


def test_names_change_nothing():
    assert tau_system(("z", "Z_1", "A")).equations == tau_system().equations


def test_it_verifies_and_a_twin_does_not():
    system = tau_system().subs(POINT)
    assert rmt.verify(system, n=300, rng=0).passed
    twin = tau_system().subs({**POINT, ridge: 0.115})
    assert not rmt.verify(twin, n=300, rng=0, against=system).passed


def test_against_matrices_that_were_built_by_hand():
    rng = np.random.default_rng(0)
    x, w, noise = (rng.standard_normal(shape) for shape in ((200, 400), (800, 200), (800, 400)))
    f = (POINT[zeta] / 200) ** 0.5 * w @ x + (POINT[eta] - POINT[zeta]) ** 0.5 * noise
    q = np.linalg.inv(f.T @ f / 800 + 0.1 * np.eye(400))
    expected = [np.trace(q) / 400, np.trace(x.T @ x @ q) / (400 * 200)]
    assert_allclose([*tau_system().solve(POINT).values()], expected, rtol=0.01)


@pytest.mark.parametrize("population", [rmt.Atoms([1, 4]), rmt.Uniform(1, 3)], ids=str)
def test_the_bias_and_variance_of_ridge_regression(population):
    covariance = rmt.InvariantMatrix("C", population, d)
    sample = covariance**HALF @ X @ X.T @ covariance**HALF / n
    q = (sample + ridge * Identity(d)).inv()
    traces = {
        t1: ridge**2 * Trace(q @ covariance @ q) / d,
        t2: Trace(covariance @ q @ sample @ q) / n,
    }
    system = rmt.derive(traces, ratios={c: d / n})
    for ratio in (0.5, 2):
        model = rmt.models.LinearRidge(ratio, 0.3, noise_variance=1, population=population)
        found = system.solve({c: ratio, ridge: 0.3})
        assert_allclose([found[t1], found[t2]], [model.bias(), model.variance()], rtol=1e-10)
    assert rmt.verify(system.subs({c: 2, ridge: 0.3}), n=200, rng=0).passed


def test_two_resolvents_eliminate_completely_when_that_is_short():
    system = rmt.derive(
        {t1: ridge**2 * Trace(Q @ Q) / d, t2: Trace(Q @ Q @ X @ X.T) / n**2}, {c: d / n}
    )
    assert system.auxiliary == []
    assert_solves(system, {c: 2, ridge: 0.3})


def test_the_test_error_of_random_features_keeps_a_core():
    x, q = features()
    noise = sp.Rational(1, 4)
    error = (noise * Trace(q @ q) / n + Trace(q @ x.T @ x @ q) / (n * d)) / (Trace(q) / n) ** 2
    system = rmt.derive({t1: error}, ratios=RATIOS)
    model = rmt.models.RandomFeatures(activations.erf, 0.5, 0.25, 0.1, noise_variance=0.25)
    value = system.solve(POINT)[t1]
    assert value == pytest.approx(model.test_error(), rel=1e-10)
    assert len(system.equations) == 1 + len(system.auxiliary) > 1
    assert not any(p.exp.q > 1 for e in system.equations for p in e.atoms(sp.Pow))


def test_nested_inverses_and_no_ridge():
    nested = (Q + Identity(d)).inv()
    system = rmt.derive({t1: Trace(nested) / d, t2: Trace(X @ X.T) / (d * (n - 1))}, {d / n: 0.5})
    expected = rmt.MarchenkoPastur(0.5).expect(lambda x: 1 / (1 + 1 / x))
    assert_allclose([*system.solve({ridge: 0}).values()], [expected, 1], rtol=1e-12)


def test_the_inverse_of_an_invariant_matrix():
    root = sp.sqrt(rmt.InvariantMatrix("C", [1, 4], d))
    system = rmt.derive({t1: Trace(root.inv() @ X @ X.T @ root.inv()) / (d * n)}, {c: d / n})
    assert system.solve({c: 2})[t1] == pytest.approx(5 / 8, rel=1e-12)


def test_an_inverse_whose_trace_is_zero():
    inverse = rmt.InvariantMatrix("C", [-2, 2], d).inv()
    traces = {t1: Trace(inverse @ X @ X.T @ inverse) / (d * n), t2: Trace(inverse) / d}
    assert rmt.derive(traces, {c: d / n}).solve({c: 2}) == pytest.approx({t1: 1 / 4, t2: 0})


def test_substitution_reaches_the_law_of_an_invariant_matrix():
    matrix = rmt.InvariantMatrix("C", rmt.MarchenkoPastur(c), d)
    system = rmt.derive({t1: (Trace(matrix @ matrix) / d).subs(c, HALF)})
    assert system.solve({})[t1] == pytest.approx(1.5, rel=1e-12)


def test_a_small_target_is_not_taken_for_zero():
    small = sp.Rational(1, 10**14)
    system = rmt.derive({t1: small * Trace(X @ X.T) / (d * n)}, {c: d / n})
    assert sp.solve(system.equations[0], t1) == [small]


def test_subs_lambdify_display_and_pickle():
    system = rmt.derive({t1: Trace(Q) / d}, ratios={c: d / n})
    assert system.subs({c: 1}).equations == [ridge * t1**2 + ridge * t1 - 1]
    found = pickle.loads(pickle.dumps(system.lambdify(t1, (c, ridge))))([[0.5], [2]], [1, 3])
    assert_allclose(
        found, [rmt.MarchenkoPastur(r).stieltjes([-1, -3]).real for r in (0.5, 2)], 1e-12
    )
    assert system.pencil.shape == (3, 3)
    assert all(part in system._repr_latex_() for part in ("where", "t_{1}^{2}"))
    assert "matrix" not in system._repr_latex_()
    assert "X^{T}" in sp.latex(system.pencil)


Y = rmt.GaussianMatrix("Y", d, m)
FLAT = rmt.InvariantMatrix("U", rmt.Uniform(), d)


def resolvent(ratio, penalty):
    return rmt.derive({t1: Trace(Q) / d}, {c: d / n}).subs({c: ratio, ridge: penalty})


def test_unequal_sides_get_a_simulation_that_can_fail():
    report = rmt.verify(resolvent(0.025, 1), rng=0)
    assert report.passed
    assert report.n == 1600
    assert not rmt.verify(resolvent(0.025, 1), rng=0, against=resolvent(0.025, 1.5)).passed


def test_a_pencil_past_the_limit_is_too_large():
    with pytest.raises(rmt.TooLargeError, match="limit of 32"):
        rmt.derive({t1: Trace(Q**20) / d}, {c: d / n})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rmt.derive({t1: Trace(Q) / d}), "does not say how n compares with d"),
        (lambda: rmt.derive({t1: Trace(Q)}, {c: d / n}), "diverges.*Divide it by d"),
        (lambda: rmt.derive({t1: Trace(Q) / d**2}, {c: d / n}), "vanishes"),
        (lambda: rmt.derive({t1: Trace((X @ X.T + Identity(d)).inv())}, {c: d / n}), "Normalise"),
        (lambda: rmt.derive({t1: Trace(X @ Y.T) / d}, {c: d / n, psi: d / m}), "a side n meets"),
        (lambda: rmt.derive({t1: Trace(Q) / d}, {c: d / n, phi: n / d}), "once and only once"),
        (lambda: rmt.derive({t1: Trace(Q) / d}, {c: d}), "must stay fixed"),
        (lambda: rmt.derive({ridge: Trace(Q) / d}, {c: d / n}), "new symbols"),
        (lambda: rmt.derive({t1: Q}, {c: d / n}), "formula in sympy.Trace"),
        (
            lambda: rmt.derive({t1: Trace(sp.MatrixSymbol("A", d, d) @ Q)}, {c: d / n}),
            r"matrix \(A\)",
        ),
        (
            lambda: rmt.derive({t1: Trace((X @ X.T / n).inv()) / d}, {1: d / n}),
            "inverse of .*X.*singular",
        ),
        (lambda: rmt.derive({t1: Trace(Q @ sp.OneMatrix(d, d)) / d}, {c: d / n}), "OneMatrix"),
        (lambda: rmt.derive({t1: Trace(Q) / d}, {c: sp.Symbol("d", odd=True) / n}), "named d"),
        (lambda: rmt.derive({t1: Trace(FLAT**2) / d}).equations, "use solve"),
        (lambda: rmt.plot(resolvent(0.5, 1)), r"plot\(verify"),
        (lambda: rmt.verify(resolvent(0.01, 1), n=100, trials=3), "n of at least 800"),
        (lambda: rmt.derive({t1: Trace(Q) / d}, {c: d / n}).solve({c: 2, ridge: 0}), "singular"),
        (lambda: rmt.derive({t1: Trace(Q) / d}, {c: d / n}).solve({c: 2, ridge: -1}), "singular"),
        (lambda: rmt.derive({t1: Trace(Q) / d}, {c: d / n}).solve({c: -1, ridge: 1}), "positive"),
        (lambda: rmt.derive({t1: Trace(Q) / d}, {c: d / n}).solve({c: 1}), "symbols ridge"),
        (lambda: rmt.derive({t1: Trace((X.T @ X / n).inv()) / n}, {0.5: d / n}), "singular"),
        (lambda: rmt.derive({t1: Trace(Q) / d}, {c: d / n}).subs({ridge: t1}), "an unknown"),
        (lambda: rmt.GaussianMatrix("X", 1.5, 200), "rows must be a sympy symbol"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        call()
