"""Exact moments, against enumeration, published recursions, simulation and the limit."""

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Identity, Trace

import rmtsym as rmt
from benchmarks.finite_size import KINDS, at, error
from rmtsym import expectation, variance
from rmtsym._algebra.wick.weingarten import denominator, numerators

d, n, m, c, t, sigma = sp.symbols("d n m c t sigma", positive=True)
Z, C = rmt.GaussianMatrix("Z", n, d), rmt.GaussianMatrix("C", n, d, complex=True)
W, V, A = Z.T @ Z, C.adjoint() @ C, sp.MatrixSymbol("A", d, d)
Q, Sigma, beta = W.inv(), rmt.CovarianceMatrix("Sigma", d), sp.MatrixSymbol("beta", d, 1)
G, _, GOE, GUE, ORTHOGONAL, UNITARY = KINDS
q = n - d


def formula(result):
    return result.args[0].expr if isinstance(result, sp.Piecewise) else result


def same(result, expected):
    return sp.cancel(formula(result) - expected) == 0


@pytest.mark.parametrize("first", range(0, 60, 20))
def test_against_plain_enumeration(first):
    assert max(map(error, range(first, first + 20))) < 1e-10


def test_the_forms_that_a_paper_would_print():
    assert expectation(Trace(W @ W)) == d * n * (d + n + 1)
    assert expectation(W @ A @ W) == n**2 * A + n * A.T + n * Trace(A) * Identity(d)
    assert expectation(Trace(Q)) == sp.Piecewise((d / (n - d - 1), n > d + 1))
    assert variance(Trace(W @ W)) == 4 * d * n * (
        2 * d**2 + 5 * d * n + 2 * n**2 + 5 * d + 5 * n + 5
    )
    assert expectation(Trace(W) * W) == n * (d * n + 2) * Identity(d)
    assert expectation(Z) == sp.ZeroMatrix(n, d)
    assert expectation(1 + Trace(W / n - Identity(d)) + Trace(A)) == 1 + Trace(A)


# ---- Published recursions


def test_harer_and_zagier():
    b = [expectation(Trace(GUE ** (2 * k))) for k in range(9)]
    for k in range(2, 9):
        right = (4 * k - 2) * d * b[k - 1] + (k - 1) * (2 * k - 1) * (2 * k - 3) * b[k - 2]
        assert same((k + 1) * b[k], right)


def test_ledoux():
    b = [expectation(Trace(GOE ** (2 * k))) for k in range(9)]
    assert same(b[3], 5 * d**4 + 22 * d**3 + 52 * d**2 + 41 * d)
    for k in range(4, 9):
        f = (2 * k - 3) * (2 * k - 4) * (2 * k - 5)
        right = (4 * k - 1) * (2 * d - 1) * b[k - 1] - 5 * f * (2 * d - 1) * b[k - 3]
        right += (2 * k - 3) * (10 * k**2 - 9 * k - 8 * d**2 + 8 * d) * b[k - 2]
        assert same((k + 1) * b[k], right - 2 * f * (2 * k - 6) * (2 * k - 7) * b[k - 4])


def test_haagerup_and_thorbjornsen_and_their_reciprocity():
    b = [expectation(Trace(V**k)) for k in range(9)]
    for k in range(1, 8):
        right = (2 * k + 1) * (d + n) * b[k] + (k - 1) * (k**2 - q**2) * b[k - 1]
        assert same((k + 2) * b[k + 1], right)
    for k in range(1, 6):  # Cunden, Mezzadri, O'Connell & Simm 2019
        found = expectation(Trace(V**-k))
        assert same(found, b[k - 1] / sp.prod(q + j for j in range(1 - k, k)))
        assert found.args[0].cond.canonical == (n > d + k - 1).canonical


def test_weingarten_functions_of_degree_three():
    """Collins & Śniady 2006; Collins & Matsumoto 2009."""
    published = {
        False: ([n**2 - 2, -n, 2], n * (n**2 - 1) * (n**2 - 4)),
        True: ([n**2 + 3 * n - 2, -n - 2, 2], n * (n - 1) * (n - 2) * (n + 2) * (n + 4)),
    }
    for is_real, (tops, bottom) in published.items():
        for own, top in zip([(1, 1, 1), (2, 1), (3,)], tops, strict=True):
            found = int(numerators(3, is_real)[own](7)), int(denominator(3, is_real)(7))
            assert sp.Rational(*found) == (top / bottom).subs(n, 7)


def test_inverse_wishart_matrices():
    assert same(
        expectation(Trace(Q**3)),
        d * (n - 1) * (n + d - 1) / ((q + 1) * q * (q - 1) * (q - 3) * (q - 5)),
    )
    assert same(variance(Trace(Q)), 2 * d * (n - 1) / (q * (q - 1) ** 2 * (q - 3)))
    assert expectation(Trace(Q**3)).args[0].cond == (n > d + 5)
    assert same(expectation(Trace(Q**12)).subs(d, 1), 1 / sp.prod(n - 2 * k for k in range(1, 13)))


def test_the_risk_of_least_squares():
    X = Z @ sp.sqrt(Sigma)
    miss = (X.T @ X).inv() @ X.T @ (X @ beta + sigma * rmt.GaussianMatrix("e", n, 1)) - beta
    assert expectation(miss.T @ Sigma @ miss) == sp.Piecewise((sigma**2 * d / (q - 1), n > d + 1))
    assert formula(expectation(miss @ miss.T)) == sigma**2 / (q - 1) * Sigma**-1


# ---- Simulation


def flipped(x):
    return x.mT.conj()


def traced(x):
    return np.trace(x, axis1=1, axis2=2)


D, B = sp.MatrixSymbol("D", n, n), sp.MatrixSymbol("B", n, d)
P = V.inv()
SIMULATED = {  # each also as a function of stacks of Z and Q, and of A, D and B
    "QAQ": (Q @ A @ Q, Z, lambda z, q, a, d, b: q @ a @ q),
    "QAW": (Q @ A @ W, Z, lambda z, q, a, d, b: q @ a @ z.mT @ z),
    "WAQAW": (W @ A @ Q @ A @ W, Z, lambda z, q, a, d, b: z.mT @ z @ a @ q @ a @ z.mT @ z),
    "sandwich": (Q @ Z.T @ D @ Z @ A @ Q, Z, lambda z, q, a, d, b: q @ z.mT @ d @ z @ a @ q),
    "crossed": (Q @ Z.T @ B @ Z.T @ B, Z, lambda z, q, a, d, b: q @ z.mT @ b @ z.mT @ b),
    "hat": (
        B.T @ Z @ Q @ Z.T @ D @ Z @ Q @ Z.T @ B,
        Z,
        lambda z, q, a, d, b: b.T @ z @ q @ z.mT @ d @ z @ q @ z.mT @ b,
    ),
    "complex": (P @ A @ V.T @ A @ P, C, lambda z, q, a, d, b: q @ a @ (flipped(z) @ z).mT @ a @ q),
    "complex, apart": (
        P.T @ C.T @ D @ C.adjoint().T @ A @ P,
        C,
        lambda z, q, a, d, b: q.mT @ z.mT @ d @ z.conj() @ a @ q,
    ),
}


@pytest.mark.parametrize("name", SIMULATED)
def test_words_in_an_inverse_against_simulation(name):
    """The twin has one sample more, which is the size of what is often dropped."""
    expression, matrix, function = SIMULATED[name]
    rng = np.random.default_rng(0)
    z = rng.standard_normal((40_000, 12, 3 if matrix is Z else 6))
    z = z if matrix is Z else z.view(complex) / 2**0.5
    arrays = [rng.standard_normal(shape) + np.eye(*shape) for shape in ((3, 3), (12, 12), (12, 3))]
    draws = function(z, np.linalg.inv(flipped(z) @ z), *arrays).real
    values = {**dict(zip((A, D, B), arrays, strict=True)), d: 3}
    right, wrong = (at(expectation(expression), {**values, n: size}) for size in (12, 13))
    errors = draws.std(axis=0) / 200
    assert (abs(draws.mean(axis=0) - right) < 4 * errors).all()
    assert (abs(draws.mean(axis=0) - wrong) > 4 * errors).any()


def test_a_corner_of_a_haar_matrix_against_simulation():
    corner, rng = rmt.HaarMatrix("U", n)[:m, :d], np.random.default_rng(0)
    draws = np.array([rmt.ensembles.haar(5, rng)[:2, :3] for _ in range(4000)])
    draws, own = traced((draws.mT @ draws) @ (draws.mT @ draws)), Trace((corner.T @ corner) ** 2)
    mean, spread = (float(f(own).subs({n: 5, m: 2, d: 3})) for f in (expectation, variance))
    assert abs(draws.mean() - mean) < 4 * (spread / 4000) ** 0.5 < 0.05 * mean
    assert draws.var() == pytest.approx(spread, rel=0.08)


# ---- The limit


LETTERS = [
    *(own / sp.sqrt(d) for own in (G, G.T, GOE, GUE)),
    *(ORTHOGONAL, ORTHOGONAL.T, UNITARY, UNITARY.adjoint(), W / n, n * Q),
]


@settings(max_examples=25)
@given(st.lists(st.lists(st.sampled_from(LETTERS), min_size=1, max_size=2), min_size=1, max_size=2))
def test_the_leading_order_is_the_limit_of_derive(terms):
    own = sp.MatAdd(Identity(d), *(sp.MatMul(*term) for term in terms)).doit()
    trace = Trace(own @ own.adjoint() @ own) / d
    limit = sp.limit(formula(expectation(trace)).subs(n, 3 * d), d, sp.oo)
    system = rmt.derive({t: trace}, {d / n: sp.Rational(1, 3)} if trace.has(n) else None)
    assert system.solve()[t] == pytest.approx(float(limit), rel=1e-7)


# ---- Numbers for sides, and refusals


def test_whole_numbers_are_right_or_refused():
    X = rmt.GaussianMatrix("X", 100, 40)
    assert expectation(Trace((X.T @ X) ** 2)) == 100 * 40 * 141
    assert expectation(Trace((X.T @ X).inv())) == sp.Rational(40, 59)
    assert expectation(Trace(Q).subs({n: 7, d: 2})) == sp.Rational(1, 2)
    sixth = sp.Abs(Trace(UNITARY)) ** 6
    assert expectation(sixth) == sp.Piecewise((6, d >= 3))
    assert expectation(sixth.subs(d, 3)) == 6
    with pytest.raises(rmt.NoClosedFormError, match="holds from the side 3 on, got 2"):
        expectation(sixth.subs(d, 2))
    with pytest.raises(ValueError, match="at least 6 samples, got 5"):
        expectation(Trace(Q**2).subs({n: 5, d: 2}))
    with pytest.raises(ValueError, match="must be a sympy symbol here"):
        rmt.spectrum(X.T @ X / 100)


def test_a_variance_conjugates_its_second_argument():
    assert variance(Trace(UNITARY)) == variance(sp.I * Trace(UNITARY)) == 1
    assert variance(Trace(UNITARY), Trace(UNITARY.adjoint())) == 0
    assert variance(beta.T @ W @ beta) == 2 * n * Trace(beta.T @ beta) ** 2


X = Z @ sp.sqrt(Sigma)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        (Trace((W + Identity(d)).inv()), "a ridge.* use derive"),
        (X.T @ (X @ X.T).inv() @ X, "no exact moments"),
        (Trace(Q) * Trace((Z @ Z.T).inv()), "no exact moments"),
        (1 / Trace(W), "not a polynomial in traces"),
        (sp.log(sp.Determinant(W)), "not a polynomial in traces"),
        (Trace(rmt.InvariantMatrix("K", [1, 2], d)), "only in the limit"),
        (rmt.activations.tanh(Z), "not a polynomial"),
        (Trace(W) * Trace(rmt.GaussianMatrix("Z", d, d)), "two different matrices"),
        (Trace((G + GOE + ORTHOGONAL + A) ** 14), "limit of 500,000 states"),
        (Trace(Q**15), "degree 15"),
        (np.eye(2), "must be a sympy expression"),
    ],
    ids=lambda own: own if isinstance(own, str) else "",
)
def test_refusals(expression, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        expectation(expression)
