"""Each route that is taken for speed gives what the slower one gives."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from flint import fmpq
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import rmtsym as rmt
from rmtsym import Atoms, MarchenkoPastur, Mixture, Semicircle
from rmtsym._algebra.extrema import greatest, least
from rmtsym._core.exact import exact, exact_doubles
from rmtsym._numerics.arithmetic import Arithmetic, Ball
from rmtsym._numerics.fractions import Fractions
from rmtsym._numerics.newton.find_support import _simplest

d, n, t = sp.symbols("d n t")
X, Y = (rmt.GaussianMatrix(name, d, n) for name in "XY")
W = X @ X.T / n


@pytest.mark.parametrize(
    "law",
    [
        MarchenkoPastur(0.5) ** 24,
        MarchenkoPastur(1) ** 3,
        (Semicircle() + 0.5) ** 4,
        (Semicircle() - 1) ** 5,
        Mixture([Semicircle() + 3 * k for k in range(5)]),
        Mixture([MarchenkoPastur(c) for c in (0.25, 1, 2, 9)]),
    ],
    ids=str,
)
def test_a_table_from_its_operands_has_all_its_digits(law):
    low, high = law.edges()[[0, -1], [0, 1]]
    x = np.append(law.ppf([0.6, 0.8, 0.95]), [high * (1 - 1e-10), low + 1e-10 * (abs(low) or 1)])
    assert_allclose(law.pdf(x), law.pdf([*map(sp.Rational, x)], dps=20).astype(float), rtol=1e-13)


@pytest.mark.parametrize("kind", ["scattered", "a line", "the axis"])
def test_a_transform_at_very_many_points(kind):
    law, rng = Atoms([0, 1, 3, 7]) @ MarchenkoPastur(0.1), np.random.default_rng(0)
    heights = {"scattered": rng.uniform(-2, 2, 60_000), "a line": 1e-6, "the axis": 0}[kind]
    z = rng.uniform(-1, 12, 60_000) + 1j * heights
    found, alone = law.stieltjes(z), law.stieltjes(z[1::30])
    assert_allclose(found[1::30], alone, rtol=1e-13)
    assert_allclose(found[1::30].imag, alone.imag, rtol=1e-11)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_many_floats_before_and_after_they_are_made_exact(is_weighted):
    rng = np.random.default_rng(0)
    values = np.r_[rng.standard_normal(2500), 0.1 + 0.2, 0.3, 1 / 3, 0, 0]
    weights = rng.dirichlet(np.ones(len(values))) if is_weighted else None
    law = Atoms(values, weights)
    x = np.r_[values[-20:], np.nextafter(values[-20:], -9), -np.inf, np.inf, 0.5]
    quick = law.cdf(x), law.sf(x)
    assert "_node" not in vars(law)
    assert_allclose(quick, (law._node.table.cdf(x), law._node.table.sf(x)), rtol=1e-13)
    assert pickle.loads(pickle.dumps(law)) == law


def test_a_polynomial_in_one_gram_matrix():
    law, base = rmt.spectrum(W**8, {d / n: 0.5}), MarchenkoPastur(0.5)
    x = np.array([0.2, 1, 2.5])
    assert_allclose(law.cdf(x**8), base.cdf(x), rtol=1e-12)
    other = rmt.spectrum((X.T @ X / n) ** 3 + 2 * X.T @ X / n, {d / n: 0.5})
    assert_allclose(other.cdf(x**3 + 2 * x), (1 + base.cdf(x)) / 2, rtol=1e-10)


C, D = rmt.InvariantMatrix("C", [1, 4], d), rmt.InvariantMatrix("D", [-1, 0, 2], d)
U, R = rmt.HaarMatrix("U", d), (W + sp.Identity(d)).inv()
FREE_PARTS = {
    "a square of a sum": (D + W) @ (D + W),
    "an inverse of a sum": (C + W).inv() + Y @ Y.T / n,
    "a resolvent": 2 * R @ R + D,
    "a rotation, plus a matrix": (U + D) @ (U.T + D),
    "common ends": C @ U @ C + C @ U.T @ C,
    "a curve that haste misses": C @ (P := rmt.InvariantMatrix("P", [0, 0, 1], d)) + P @ C,
}


@pytest.mark.parametrize("name", FREE_PARTS)
def test_an_expression_that_falls_into_free_parts_has_all_its_digits(name):
    """The traces come from the pencil of the whole expression, which knows of no parts."""
    matrix = FREE_PARTS[name]
    ratios = {d / n: 0.5} if matrix.has(n) else None
    law = rmt.spectrum(matrix, ratios)
    trace = sp.Trace((matrix + 40 * sp.Identity(d)).inv()) / d
    assert law._node.solver.accuracy == 1e-13
    assert law.expect(lambda x: 1 / (x + 40)) == pytest.approx(
        rmt.derive({t: trace}, ratios).solve({})[t], rel=1e-13
    )
    assert rmt.verify(law, n=200, rng=0).passed
    assert not rmt.verify(1.15 * law, n=200, rng=0, against=law).passed


def test_a_rotation_is_not_free_from_a_matrix_that_it_is_multiplied_by():
    root = C + C @ U
    assert rmt.verify(rmt.spectrum(root @ root.T), n=200, rng=0).passed


def test_projections_on_random_subspaces():
    """The squared cosines of their angles follow Wachter's law, with the edge 4c(1 − c)."""
    first, second = (x.T @ (x @ x.T).inv() @ x for x in (X, Y))
    law = rmt.spectrum(first @ second @ first, {d / n: sp.Rational(1, 3)})
    assert (law.atoms(), law.mean()) == ({0: sp.Rational(2, 3)}, sp.Rational(1, 9))
    assert_allclose(law.edges(), [[0, 8 / 9]], atol=1e-14)
    assert rmt.verify(law, n=150, rng=0)


def test_digits_take_the_time_that_doubles_do_not(monkeypatch):
    h, w = rmt.WignerMatrix("H", d) / sp.sqrt(d), W
    expected = rmt.spectrum(h @ w + w @ h, {d / n: 0.5}).pdf(0.7)
    monkeypatch.setattr("rmtsym._nodes.expressions.curve._PATIENCE", 0)
    law = rmt.spectrum(h @ w + w @ h, {d / n: 0.5})
    assert law.pdf(0.7) == pytest.approx(expected, rel=1e-8)
    assert float(law.pdf(0.7, dps=25)) == pytest.approx(expected, rel=1e-13)


def test_the_equation_of_a_high_moment():
    c = sp.Symbol("c", positive=True)
    (equation,) = rmt.derive({t: sp.Trace(W**15) / d}, {d / n: c}).equations
    assert sp.expand(sp.solve(equation, t)[0] - MarchenkoPastur(c).moment(15)) == 0


def test_a_smooth_kernel_on_one_rule(monkeypatch):
    points = np.random.default_rng(0).normal(2.5, 0.05, (16, 4))
    shared = rmt.activations.tanh.kernel(points)
    monkeypatch.setattr("rmtsym.activations._quadrature.Resolved.is_smooth", lambda *_: False)
    assert_allclose(shared, rmt.activations.tanh.kernel(points), rtol=1e-12)


@given(
    st.lists(
        st.floats(allow_nan=False, allow_infinity=False)
        | st.builds(
            lambda p, q, k: p / q * (1 + k * 2.0**-52),
            st.integers(-(10**9), 10**9),
            st.integers(1, 2 * 10**6),
            st.integers(-60, 60),
        ),
        max_size=30,
    )
)
def test_doubles_are_made_exact_together_as_they_are_one_by_one(values):
    assert exact_doubles(np.array(values)) == [exact(value, "x") for value in values]


@pytest.mark.parametrize("ratio", [0.1, 2])
def test_densities_that_are_predicted_from_their_neighbours(ratio):
    """There is a gap, and a narrow interval between two of the points that are solved first."""
    values = np.append(np.random.default_rng(0).uniform(1, 10, 200), [0.01, 70])
    law, x = Atoms(values) @ MarchenkoPastur(ratio), np.geomspace(0.005, 90, 3000)
    assert_allclose(law.pdf(x), law.pdf(np.tile(x, 4))[: len(x)], rtol=2e-12)


@pytest.mark.parametrize("ratio", [1e-9, 0.25, 1 - 1e-12, 1, 1 + sp.Rational(1, 10**30), 2, 1e6])
def test_the_table_of_a_law_whose_edges_are_known(ratio):
    law = MarchenkoPastur(ratio, 3)
    x = law.ppf(1 - np.array([0.999, 0.5, 1e-6]) * float(min(1, 1 / ratio)))
    assert_allclose(law.cdf(x), law.cdf([*map(sp.Rational, x)], dps=20).astype(float), rtol=1e-13)


@pytest.mark.parametrize("kind", ["flat", "centred", "decades", "cluster", "one heavy"])
def test_the_quick_bound_on_a_sum_over_atoms_covers_the_bound_term_by_term(kind):
    rng = np.random.default_rng(0)
    values = {
        "centred": rng.normal(size=200),
        "decades": 10 ** rng.uniform(-6, 6, 200),
        "cluster": 1e6 + rng.random(200),
    }.get(kind, rng.uniform(1, 10, 200))
    weights = np.append(1e6 if kind == "one heavy" else 1, np.ones(199))
    system = rmt.Atoms(values, weights / weights.sum())._node.system
    offsets = np.ptp(values) * 10 ** rng.uniform(-7, 14, 300) * np.exp(3.14j * rng.random(300))
    z = rng.choice(values, 300) + offsets
    arguments = Arithmetic(53, bounded=True), Ball(z, roundings=2)
    quick, slow = system._quick(*arguments)[0], system._bounded(*arguments)[0]
    assert_allclose(quick.centre, slow.centre, rtol=1e-9)
    assert 1 - 1e-6 < (quick.radius / slow.radius).min() < (quick.radius / slow.radius).max() < 10


@given(st.lists(st.tuples(st.fractions(-1e9, 1e9), st.fractions(0, 1)), min_size=1, max_size=12))
def test_long_lists_of_fractions_are_summed_and_rounded_exactly(pairs):
    rows = [*zip(*pairs, strict=True)]
    t, w = (Fractions(*zip(*map(Fraction.as_integer_ratio, row), strict=True)) for row in rows)
    assert t.dot(w) == fmpq(*sum(a * b for a, b in pairs).as_integer_ratio())
    assert [*np.broadcast_to(t.remainders, len(pairs))] == [
        float(x - Fraction(float(x))) for x in rows[0]
    ]


@given(st.fractions(-50, 50, max_denominator=10**4), st.fractions("0.001", 2, max_denominator=1000))
def test_the_simplest_fraction_near_a_point(x, radius):
    found = _simplest(*(fmpq(*v.as_integer_ratio()) for v in (x, radius)))
    lowest = next(q for q in range(1, 1001) if abs(Fraction(round(x * q), q) - x) <= radius)
    assert found.q == lowest
    assert abs(Fraction(int(found.p), lowest) - x) <= radius


def test_the_stability_of_a_pencil_is_that_of_its_complex_map():
    d, n = sp.symbols("d n")
    X, C = rmt.GaussianMatrix("X", d, n), rmt.InvariantMatrix("C", [-1, 0, 2], d)
    W, U = X @ X.T / n, rmt.HaarMatrix("U", d)
    resolvent = rmt.spectrum(W @ C @ U + U.T @ C @ W, {d / n: 0.5})._node.definition.resolvent
    z = np.array([0.3 + 0.2j, -4 + 1e-3j, 40])
    arguments = resolvent.constant + z[:, None, None] * resolvent.slope, resolvent.solve(z).unknowns
    slopes = resolvent.equation.linearised(*arguments, None, mirrored=True)[2]
    assert np.abs(slopes.imag).max() > 0.01
    radii = np.abs(np.linalg.eigvals(slopes)).max(axis=1)
    assert_allclose(resolvent.equation.spread(*arguments), radii, rtol=1e-10)


def test_a_long_extremum_behaves_as_that_of_sympy():
    a, b = sp.symbols("a b", positive=True)
    long = [sum(sp.sqrt(a + k * b) / (a - k) for k in own) for own in ((1, 2, 3), (4, 5, 6))]
    low, high = least(*long), greatest(*long)
    assert isinstance(low, sp.Min)
    assert isinstance(high, sp.Max)
    assert pickle.loads(pickle.dumps(low)) == low
    for values in {a: 7, b: 1}, {a: 3.5, b: 2}:
        numbers = sorted(float(formula.subs(values)) for formula in long)
        assert [float(low.subs(values)), float(high.subs(values))] == pytest.approx(numbers)
        assert sp.lambdify([a, b], [low, high])(*values.values()) == pytest.approx(numbers)
    assert sp.latex(low) == sp.latex(sp.Min(*long))


def test_atoms_are_equal_in_any_order():
    values = [(1 + sp.sqrt(2)) ** 2, 3 + 2 * sp.sqrt(2), 1, sp.Rational(10**30 + 1, 10**30)]
    assert Atoms(values) == Atoms(values[::-1])


def test_a_small_word_keeps_its_curve():
    W, V = MarchenkoPastur(0.5), MarchenkoPastur(2)
    law = W @ V + V @ W + W @ W
    assert law.pdf(10) == pytest.approx(float(law.pdf(10, dps=20)), rel=1e-13, abs=0)
