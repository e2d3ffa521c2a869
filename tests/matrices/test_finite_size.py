"""The bias and the spread of traces, against exact moments and simulation; and in verify."""

import pickle

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Identity, Trace

import rmtsym as rmt
from benchmarks.finite_size import KINDS, A, B, at
from rmtsym.matrices._problem import Problem

d, n, c, t, u, ridge, sigma = sp.symbols("d n c t u ridge sigma", positive=True)
Z, Sigma = rmt.GaussianMatrix("Z", n, d), rmt.CovarianceMatrix("Sigma", d)
W = Z.T @ Z / n
Q = (W + ridge * Identity(d)).inv()
RESOLVENT = rmt.derive({t: Trace(Q) / d}, {d / n: c})
SQUARES = [own / sp.sqrt(d) for own in KINDS[:4]]
RANDOM = [*SQUARES, SQUARES[0].T, SQUARES[1].T, SQUARES[1].adjoint(), SQUARES[3].T, W]


def polynomials(letters):
    term = st.tuples(
        st.sampled_from([1, -1, 2]), st.lists(st.sampled_from(letters), min_size=1, max_size=2)
    )
    return st.lists(term, min_size=1, max_size=3).map(
        lambda terms: sum(
            (k * sp.MatMul(*own).doit() for k, own in terms), Identity(d) + SQUARES[0]
        )
    )


def orders(trace, arrays):
    """From the exact moments, for ever more copies of some 2 × 2 arrays: two orders of the
    mean, and the limit of the variance. They are polynomials in 1/copies."""
    real = (trace + sp.conjugate(trace)) / 2
    moments, copies = (rmt.expectation(real), rmt.variance(real)), np.arange(1, 8)
    table = [
        [
            at(own, {m: np.kron(np.eye(k), a) for m, a in arrays.items()} | {d: 2 * k, n: 3 * k})
            for own in moments
        ]
        for k in copies
    ]
    means, variances = np.transpose(table)
    fit = np.polynomial.polynomial.polyfit
    return *fit(1 / copies, means / copies, 6)[:2], fit(1 / copies, variances, 6)[0]


@settings(max_examples=20)
@given(polynomials(RANDOM) | polynomials([*RANDOM[:2], RANDOM[4], W, A, B, A.T]), st.integers(1, 3))
def test_polynomials_against_their_exact_moments(own, power):
    trace = Trace(own ** min(power, 2) @ SQUARES[0].T ** (power - 1))
    arrays = {m: np.random.default_rng(k).standard_normal((2, 2)) for k, m in enumerate((A, B))}
    limit, bias, variance = orders(trace, arrays)
    ratios = {d / n: c} if trace.has(n) and not trace.has(A, B) else None
    system = rmt.derive({t: trace / d}, ratios)
    values = {m: np.kron(np.eye(10), a) for m, a in arrays.items()} | {d: 20, n: 30}
    assert 20 * system.mean(values)[t] == pytest.approx(10 * limit + bias, rel=1e-6, abs=1e-6)
    assert (20 * system.std(values)[t]) ** 2 == pytest.approx(variance, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("power", [1, 2, 3])
def test_an_inverse_against_its_exact_moments(power):
    trace, sides = Trace(W**-power) / d, {d: 3000, n: 5000}
    system = rmt.derive({t: trace}, {d / n: c})
    limit, exact = system.solve({c: 0.6})[t], float(rmt.expectation(trace).subs(sides))
    assert system.mean(sides)[t] - limit == pytest.approx(exact - limit, rel=0.01)
    assert system.std(sides)[t] ** 2 == pytest.approx(float(rmt.variance(trace).subs(sides)), 0.02)


def test_a_log_determinant_against_the_central_limit_theorem():
    system = rmt.derive(
        {t: sp.log(sp.Determinant(W)) / d, u: sp.log(sp.Determinant(W.inv() + Identity(d))) / d},
        {d / n: c},
    )
    values, x = {d: 100, n: 250}, sp.Symbol("x")
    for target, f in (t, sp.log(x)), (u, lambda x: np.log(1 + 1 / x)):
        clt, limit = rmt.MarchenkoPastur(0.4).linear_statistic(f), system.solve({c: 0.4})[target]
        assert 100 * (system.mean(values)[target] - limit) == pytest.approx(float(clt.mean))
        assert (100 * system.std(values)[target]) ** 2 == pytest.approx(float(clt.variance))


def ridge_risk():
    X, beta = Z @ sp.sqrt(Sigma), sp.MatrixSymbol("beta", d, 1)
    y = X @ beta + sigma * rmt.GaussianMatrix("e", n, 1)
    miss = (X.T @ X / n + ridge * Identity(d)).inv() @ X.T @ y / n - beta
    values = {Sigma: np.linspace(0.5, 2, 20), beta: np.full(20, 0.2), n: 40, ridge: 0.02, sigma: 1}
    return rmt.derive({t: miss.T @ Sigma @ miss}), values, values


def with_an_invariant_matrix():
    root = sp.sqrt(rmt.InvariantMatrix("C", [1, 4], d))
    own = (root @ W @ root + Identity(d) / 4).inv()
    return rmt.derive({t: Trace(own @ own) / Trace(own)}, {d / n: c}), {d: 16, n: 16}, {c: 1}


def not_symmetric():
    own = (SQUARES[0] + SQUARES[0] @ SQUARES[2] / 2 + 2.5 * Identity(d)).inv()
    return rmt.derive({t: Trace(own @ SQUARES[0]) / d}), {d: 16}, {}


@pytest.mark.parametrize(
    "case",
    [pytest.param(ridge_risk, marks=pytest.mark.slow), with_an_invariant_matrix, not_symmetric],
)
def test_against_simulation_where_the_limit_fails(case):
    system, sides, values = case()
    rng, at_values, count = (
        np.random.default_rng(0),
        system.subs(values),
        12_000 if case is ridge_risk else 1500,
    )
    draws = np.array([at_values.simulate(sides.get(n, 16), rng)["t"] for _ in range(count)])
    errors = [
        abs(own[t] - draws.mean()) * count**0.5 / draws.std()
        for own in (system.mean(sides), at_values.solve())
    ]
    assert errors[0] < 3.5 < errors[1]
    assert system.std(sides)[t] == pytest.approx(draws.std(), rel=0.15)


def test_a_leading_order_that_cancels_has_a_mean():
    system = rmt.derive({t: Trace(W @ W) - d * (1 + d / n)}, {d / n: c})
    assert system.mean({d: 20, n: 40})[t] == pytest.approx(0.5)
    assert system.std({d: 20, c: 0.5})[t] ** 2 == pytest.approx(10)
    for ask in lambda: system.solve({c: 1}), lambda: system.equations, lambda: system.formulas:
        with pytest.raises(ValueError, match=r"cancels.* mean and std"):
            ask()


def test_values_as_solve_takes_them():
    means = RESOLVENT.mean({d: 20, n: [40, 10], ridge: [[0.5], [2]]})[t]
    own = pickle.loads(pickle.dumps(RESOLVENT.subs({c: 0.5, ridge: 0.5})))
    assert means.shape == (2, 2)
    assert means[0, 0] == pytest.approx(own.mean({n: 40})[t])
    assert 20 * (means[0, 0] - own.solve()[t]) == pytest.approx(0.146, abs=1e-3)
    assert RESOLVENT.mean({d: 20, n: 40, ridge: 0})[t] == pytest.approx(2.1)
    with pytest.warns(UserWarning, match="so near a threshold"):
        RESOLVENT.mean({d: 38, n: 40, ridge: 0})


K, U = rmt.InvariantMatrix("K", [1, 2], d), rmt.HaarMatrix("U", d)


@pytest.mark.parametrize(
    ("matrix", "values", "message"),
    [
        (Q, {ridge: 1}, "no values for d, n"),
        (Q, {d: 20, n: 40, c: 1, ridge: 1}, "these sides make it 1/2"),
        (Q, {d: 40, n: 20, ridge: 0}, "singular at these sides"),
        (Q, {d: -2, n: 20, ridge: 1}, "positive"),
        (W @ U, {d: 9, n: 9}, "HaarMatrix. For a polynomial, use expectation"),
        (W @ K @ rmt.InvariantMatrix("L", [1, 3], d), {d: 8, n: 9}, "beside another matrix"),
        (W @ rmt.InvariantMatrix("L", rmt.Semicircle(), d), {d: 8, n: 9}, "no list of eigenvalues"),
        (rmt.activations.tanh(Z).T @ Z / n, {d: 9, n: 9}, "an activation"),
    ],
    ids=lambda own: own if isinstance(own, str) else "",
)
def test_refusals(matrix, values, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        rmt.derive({t: Trace(matrix) / d}, {d / n: c}).mean(values)


# ---- The verifier


@pytest.mark.parametrize(("ratio", "side"), [(0.5, 100), (0.37, 101), (2, 100)])
def test_verify_catches_one_percent(ratio, side):
    right = RESOLVENT.subs({c: ratio, ridge: 0.5})
    report = rmt.verify(right, side, rng=0)
    assert report.passed
    assert report.checks[0].kind == "derived"
    assert "derived" in repr(report)
    for factor in 0.99, 1.01:
        wrong = rmt.derive({t: factor * Trace(Q) / d}, {d / n: ratio}).subs(ridge, 0.5)
        assert not rmt.verify(wrong, side, rng=0, against=right)
    assert rmt.verify(right, side, trials=1, rng=0)


def test_the_derived_mean_does_not_hide_a_wrong_limit(monkeypatch):
    solved = Problem.solved
    monkeypatch.setattr(Problem, "solved", lambda *own: {t: 1.01 * solved(*own)[t]})
    assert not rmt.verify(RESOLVENT.subs({c: 0.5, ridge: 0.5}), 100, rng=0)


def test_the_allowance_stays_near_a_threshold_and_for_other_matrices():
    near, haar = RESOLVENT.subs({c: 0.95, ridge: 1e-4}), rmt.derive({t: Trace(U @ K @ U.T @ K) / d})
    assert [rmt.verify(own, 60, rng=0).checks[0].kind for own in (near, haar)] == ["allowance"] * 2


@pytest.mark.slow
@pytest.mark.parametrize("side", [60, 90])
def test_many_trials_raise_no_alarm(side):
    """They leave the remainder of the series as nearly all of the threshold."""
    system = rmt.derive({t: Trace(Q) / d, u: Trace(Q @ W**3) / Trace(Q @ Q)}, {d / n: 0.7})
    report = rmt.verify(system.subs(ridge, 0.5), side, trials=4000, rng=0)
    assert report.passed
    assert report.checks[0].kind == "derived"


@pytest.mark.parametrize("function", [sp.Abs, lambda f: f**3, lambda f: f**4])
def test_a_target_that_is_not_quadratic_at_its_limit_is_refused(function):
    system = rmt.derive({t: function(Trace(W) / d - 1)}, {d / n: 0.5})
    with pytest.raises(rmt.RmtsymError, match=r"not smooth|far from quadratic"):
        system.std({d: 20, n: 40})


def test_a_modulus_away_from_its_kink():
    values = {d: 20, n: 40, ridge: 0.5}
    system = rmt.derive({t: sp.Abs(Trace(Q) / d - 1)}, {d / n: c})
    assert system.mean(values)[t] == pytest.approx(1 - RESOLVENT.mean(values)[t])
    with pytest.raises(ValueError, match="follows no power"):
        rmt.derive({t: sp.exp(Trace(W) - d)}, {d / n: c})


def test_a_pseudoinverse_has_no_mean_when_it_is_square():
    ((_, holds),) = rmt.expectation(W.inv() @ Z.T).args
    assert (holds.subs({d: 3, n: 3}), holds.subs({d: 3, n: 4})) == (False, True)


def test_a_deviation_that_would_be_far_off_comes_with_a_warning():
    """At these sides the exact one is 0.857, and the first order gives 0.653."""
    with pytest.warns(UserWarning, match="near a threshold"):
        rmt.derive({t: Trace(W.inv()) / d}, {d / n: 0.75}).std({d: 30, n: 40})
