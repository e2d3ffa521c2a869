"""R-diagonal matrices, against the published formulas."""

import pickle

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import rmtsym as rmt
from rmtsym.planar._ring import Ring
from tests.planar import cases
from tests.planar.cases import ONE, RINGS, R, S, U, V, W, X, Y, Z, by_pencil, invariant, m, n, t

a, b, c, r = sp.symbols("a b c r", positive=True)
x, y = sp.symbols("x y", real=True)


def law_of(name):
    return rmt.complex_spectrum(*RINGS[name][:2])


def test_a_density_names_each_rim_once():
    (_, inside), _ = rmt.single_ring(rmt.MarchenkoPastur(c)).pdf(r).args
    assert inside == (r**2 <= 1) & ((1 / c < 1) | (r**2 >= 1 - c))


@pytest.mark.parametrize("name", RINGS)
def test_published_rings(name):
    law, (*_, square, atom) = law_of(name), RINGS[name]
    radii, densities = cases.ring_oracle(name, [1e-4, 0.1, 0.5, 0.9, 1 - 1e-6])
    assert isinstance(law._measure, Ring)
    assert_allclose(law.pdf(radii * np.exp(1j * np.arange(5))), densities, rtol=1e-11)
    assert law.atoms() == ({0: atom} if atom else {})
    inner, outer = (float(sp.sqrt(sp.limit(square, t, end, "-"))) for end in (atom, 1))
    assert law.spectral_radius() == law.spectral_abscissa() == pytest.approx(outer, rel=1e-13)
    rims = [abs(curve).mean() for curve in law.boundary()]
    assert rims == pytest.approx([end for end in (outer, inner) if 0 < end < np.inf], rel=1e-13)
    assert law.moduli().cdf(radii[2]) == pytest.approx(float(1 + atom) / 2, rel=1e-9)


@pytest.mark.parametrize("name", sorted({*RINGS} - {"truncated"}))
def test_the_pencil_gives_the_same_rings(name):
    ring, pencil = law_of(name), by_pencil(law_of(name))
    radii, densities = cases.ring_oracle(name, [0.1, 0.5, 0.9, 0.999])
    assert_allclose(pencil.pdf(radii * np.exp(1j * np.arange(4))), densities, rtol=1e-10)
    assert pencil.atoms() == ring.atoms()
    assert pencil.spectral_radius() == pytest.approx(ring.spectral_radius(), rel=1e-12)
    rims = (sorted(abs(curve).mean() for curve in law.boundary()) for law in (pencil, ring))
    assert_allclose(*rims, rtol=1e-12)


@pytest.mark.parametrize(
    "expression",
    [
        U + 0.6 * X,
        U + 2 * X,
        X @ Y + Z,
        X @ Y + U,
        U @ (S + ONE),
        X @ (U + 3 * ONE).inv(),
        (U + X / 2).inv(),
        X @ rmt.InvariantMatrix("C", rmt.Uniform(1, 2), n),
        (1 + 2 * sp.I) * X + sp.I * U,
    ],
    ids=str,
)
def test_rings_without_a_published_formula_agree_with_the_pencil(expression):
    ring = rmt.complex_spectrum(expression)
    assert isinstance(ring._measure, Ring)
    z = ring.spectral_radius() * np.array([0.2, 0.5j, -0.8, 0.97j, 1.01])
    assert_allclose(ring.pdf(z), by_pencil(ring).pdf(z), rtol=1e-10)


def test_a_pole_is_followed_all_the_way():
    radii = 10.0 ** -np.array([3, 5, 20, 100])
    assert_allclose(law_of("three factors").pdf(radii), radii ** (-4 / 3) / 3 / np.pi, rtol=1e-12)
    assert law_of("three factors").pdf(0) == np.inf
    assert law_of("circular").pdf(0) == pytest.approx(1 / np.pi, rel=1e-12)
    assert law_of("long lag").pdf(0) == 0


def test_a_pole_by_quadrature():
    """The S-transform of a Fuss–Catalan law from its density alone is not known as a formula."""
    law = rmt.single_ring(rmt.from_density(lambda x: x**-0.75 / 4, support=(0, 1)))
    # Near 0, E[y/(x + y)] = t is (π/√8)·y^(1/4), and r² = y/t.
    radii, scale = np.array([1e-18, 1e-20]), (8**0.5 / np.pi) ** 4
    expected = (radii**2 / scale) ** (-2 / 3) / (3 * np.pi * scale)
    assert_allclose(law.pdf(radii), expected, rtol=1e-9)
    assert law.pdf(1e-80) == pytest.approx(expected[1] * 1e80, rel=1e-9)


def test_a_pole_that_follows_no_power_is_refused_past_the_quadrature():
    with pytest.raises(rmt.ConvergenceError, match="beyond doubles"):
        rmt.complex_spectrum(X @ sp.sqrt(rmt.InvariantMatrix("C", rmt.Uniform(), n))).pdf(1e-80)


def test_columns_with_two_variances():
    """Rajan & Abbott 2006: the radius² is Σ f·s, and π·ρ(0) is Σ f/s."""
    law = rmt.complex_spectrum(X @ invariant("D", [R(1, 2), 2], [R(4, 5), R(1, 5)]))
    assert law.spectral_radius() == pytest.approx(1, rel=1e-13)
    assert_allclose(law.pdf([0, 1e-9]), 3.25 / np.pi, rtol=1e-12)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.floats(1e-3, 1e3), min_size=2, max_size=6, unique=True))
def test_a_single_ring_runs_from_the_harmonic_mean_to_the_mean(values):
    law = rmt.single_ring(rmt.Atoms(values))
    rims = [abs(curve[0]) ** 2 for curve in law.boundary()]
    assert rims[0] == pytest.approx(np.mean(values), rel=1e-12)
    assert rims[-1] == pytest.approx(1 / np.mean(np.reciprocal(values)), rel=1e-12)


SYMBOLIC = {
    "scaled": (a * X @ Y @ Z, None, [{a: 0.5}, {a: 3}]),
    "rectangles": (cases.WIDE @ cases.gaussian("B", m, n), {n / m: c}, [{c: 0.5}, {c: 1}, {c: 3}]),
    "truncated": (cases.CORNER, {n / m: c}, [{c: 0.2}, {c: 0.8}]),
    "noisy rotation": (U + a * X, None, [{a: 0.3}, {a: 1}, {a: 2}]),
    "columns": (
        X @ invariant("D", [a, b], [R(1, 4), R(3, 4)]),
        None,
        [{a: 1, b: 3}, {a: 2, b: 0.1}],
    ),
    "two singular values": (invariant("D", [a, b]) @ U, None, [{a: 1, b: 9}, {a: 2, b: 0.1}]),
    "an inverse": ((U + a * X).inv(), None, [{a: 0.8}, {a: 1}, {a: 2.25}]),
    "spherical": (a * X @ Y.inv(), None, [{a: 2}]),
    "rotations": (a * (U + V + W), None, [{a: 2}]),
    "shifted": (a * X - b * ONE, None, [{a: 2, b: 1}]),
}


@pytest.mark.parametrize("name", SYMBOLIC)
def test_formulas_agree_with_the_numbers_in_every_regime(name):
    expression, ratios, regimes = SYMBOLIC[name]
    law = rmt.complex_spectrum(expression, ratios)
    density = law.pdf(x + sp.I * y)
    for values in regimes:
        own, exact = law.subs(values), {s: R(str(v)) for s, v in values.items()}
        for z in min(own.spectral_radius(), 3) * np.exp(0.4j) * np.array([0.1, 0.5, 0.95, 1.1]):
            formula = density.subs(exact | {x: R(z.real), y: R(z.imag)})
            assert float(formula) == pytest.approx(own.pdf(z), rel=1e-10)
        for method in ("spectral_radius", "spectral_abscissa"):
            formula = getattr(law, method)().subs(exact)
            assert float(formula) == pytest.approx(getattr(own, method)(), rel=1e-12)
        atoms = {z: mass.subs(exact) for z, mass in law.atoms().items()}
        assert {z: mass for z, mass in atoms.items() if mass} == own.atoms()


def test_the_formulas_are_the_published_ones():
    corner = rmt.complex_spectrum(cases.CORNER, {n / m: c}).pdf(r).args[0].expr
    assert sp.simplify(corner - (1 - c) / (sp.pi * c * (1 - r**2) ** 2)) == 0
    assert sp.simplify(law_of("spherical").pdf(r) - 1 / (sp.pi * (1 + r**2) ** 2)) == 0
    lagged = rmt.complex_spectrum(cases.LAGGED, {n / m: c})
    assert lagged.spectral_radius() ** 2 == c * (1 + c)
    assert lagged._measure.inner.subs(c, 3) == R(8, 3)
    assert lagged._measure.inner.subs(c, R(1, 3)) == 0
    with pytest.raises(rmt.NoClosedFormError, match=r"r\*\*2 = "):
        lagged.pdf(r)


def test_moduli_with_symbols():
    moduli = rmt.complex_spectrum(a * X @ Y).moduli()
    assert moduli.mean() == a / 2
    assert moduli.subs(a, 2).cdf(0.5) == pytest.approx(0.25)


def test_the_polynomial_of_a_ring_has_both_rims():
    found = law_of("long lag").boundary_polynomial(x, y).as_expr()
    assert sp.expand(found - (x**2 + y**2 - 6) * (2 * x**2 + 2 * y**2 - 1)) == 0


@pytest.mark.parametrize("expression", [X + S, X + X.T / 2, S @ (cases.T + ONE) + X / 9], ids=str)
def test_what_is_not_r_diagonal_is_not_taken_for_it(expression):
    assert not isinstance(rmt.complex_spectrum(expression)._measure, Ring)


def test_a_circle_has_no_density():
    law = rmt.complex_spectrum(2 * U @ V + ONE)
    assert (law.spectral_abscissa(), len(law.boundary())) == (pytest.approx(3), 1)
    with pytest.raises(ValueError, match="on a circle of radius 2"):
        law.pdf(1)
    assert rmt.complex_spectrum(U).moduli().atoms() == {1: 1}


def test_a_pickle_leaves_its_work_behind():
    law = rmt.single_ring(rmt.MarchenkoPastur(0.5))
    value, copy = law.pdf(0.9), pickle.loads(pickle.dumps(law))
    assert "_measure" not in vars(copy)
    assert (copy.pdf(0.9), repr(copy)) == (value, "single_ring(MarchenkoPastur(1/2))")


def test_the_inverse_of_a_product_of_rectangles():
    product = cases.WIDE @ cases.gaussian("B", m, n)
    law, inverse = (rmt.complex_spectrum(own, {n / m: 0.5}) for own in (product, product.inv()))
    radii = np.array([0.9, 2, 30])
    assert_allclose(inverse.pdf(radii), law.pdf(1 / radii) / radii**4, rtol=1e-12)
    radius = rmt.complex_spectrum(product.inv(), {n / m: c}).spectral_radius()
    assert radius.subs(c, R(1, 2)) == sp.oo


def test_a_formula_says_where_it_holds():
    q = sp.Symbol("q", real=True)
    density = rmt.complex_spectrum(invariant("D", [1, q]) @ U).pdf(r)
    assert (density.subs(q, 0), density.subs({q: 2, r: R(7, 5)}) > 0) == (sp.nan, True)
    assert rmt.complex_spectrum(sp.sqrt(q) * X).spectral_radius().subs(q, -4) == 2
    radius = rmt.complex_spectrum(
        X @ (cases.WIDE @ cases.WIDE.T).inv(), {n / m: c}
    ).spectral_radius()
    assert (radius.subs(c, R(1, 2)) ** 2, radius.subs(c, 2)) == (8, sp.nan)


def test_complex_constants_in_any_form():
    law = rmt.complex_spectrum((-8) ** R(1, 3) * X + sp.exp(sp.I) * ONE)
    assert (law.spectral_radius(), law.spectral_abscissa()) == pytest.approx((3, 2 + np.cos(1)))


def test_an_odd_alternating_word():
    """Its squared radius is the third moment of Marchenko and Pastur's law."""
    assert rmt.complex_spectrum(X @ X.T @ X).spectral_radius() == pytest.approx(5**0.5, rel=1e-12)


@pytest.mark.parametrize("law", [stats.gamma(1.2), stats.pareto(1.1)], ids=["gamma", "Pareto"])
def test_a_rim_that_slow_tails_decide(law):
    ring = rmt.single_ring(rmt.from_distribution(law))
    assert ring.spectral_radius() ** 2 == pytest.approx(law.mean(), rel=1e-8)


@pytest.mark.parametrize("noise", [R(2, 7), 1, R(9, 4)])
def test_the_polynomial_of_a_ring_that_may_have_no_end(noise):
    """The rims of U + aX have the squared radii 1 + a² and, if that is positive, 1 − a²."""
    found = rmt.complex_spectrum((U + a * X).inv()).boundary_polynomial(x, y).as_expr()
    squares = sp.solve(found.subs({a: noise, x: sp.sqrt(r), y: 0}), r)
    assert {*squares} == {1 / sp.S(s) for s in (1 + noise**2, 1 - noise**2) if s > 0}


@pytest.mark.parametrize("ratio", [R(1, 7), R(9, 2)])
def test_the_formula_of_a_ring_with_two_symbols(ratio):
    law, z = rmt.single_ring(rmt.MarchenkoPastur(c, a)), R(1, 2) + sp.I
    for scale in 1, R(13, 10), 9:
        values = {c: ratio, a: scale}
        formula = law.pdf(x + sp.I * y).subs(values).subs({x: sp.re(z), y: sp.im(z)})
        assert float(formula) == pytest.approx(law.subs(values).pdf(complex(z)), rel=1e-12)


def test_the_polynomial_of_a_truncation_with_symbols():
    law = rmt.complex_spectrum(U @ invariant("P", [0, a], [1 - b, b]))
    assert law.boundary_polynomial(x, y).as_expr() == x**2 + y**2 - a**2 * b
