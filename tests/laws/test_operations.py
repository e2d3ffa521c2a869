"""Powers, inverses, mixtures, corners and companions, against changes of variable."""

from functools import cache

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import rmtsym as rmt
from rmtsym import Atoms, MarchenkoPastur, Mixture, Semicircle, Uniform

c, v = sp.symbols("c v", positive=True)
m, z, w, x, e, f = sp.symbols("m z w x e f")

BUILDERS = {
    "square": lambda: (Semicircle() + 1) ** 2,
    "cube": lambda: (MarchenkoPastur(2) - 1) ** 3,
    "inverse": lambda: MarchenkoPastur(0.5) ** -1,
    "inverse square": lambda: (Atoms([1, 7]) @ MarchenkoPastur(0.1)) ** -2,
    "one tail": lambda: MarchenkoPastur(1) ** -1,
    "two tails": lambda: (Semicircle() + 0.5) ** -1,
    "tail in a sum": lambda: MarchenkoPastur(1) ** -1 + Semicircle(),
    "tail in a product": lambda: MarchenkoPastur(1) ** -1 @ MarchenkoPastur(0.5),
    "Möbius": lambda: MarchenkoPastur(2).mobius(1, -1, 2, 3),
    "mixture": lambda: Mixture([Semicircle(), MarchenkoPastur(2), Uniform(1, 9)], [0.2, 0.5, 0.3]),
    "mixture in a sum": lambda: Mixture([Semicircle(), Atoms([4])]) + Semicircle(0.1),
    "square in a sum": lambda: MarchenkoPastur(0.5) ** 2 - Semicircle(),
    "corner": lambda: Atoms([-1, 0, 3], [0.7, 0.1, 0.2]).compress(0.6),
    "companion": lambda: (Atoms([1, 3]) @ MarchenkoPastur(0.5)).companion(0.5),
    "small companion": lambda: (Atoms([1, 3]) @ MarchenkoPastur(2)).companion(2),
}


@cache
def built(name):
    return BUILDERS[name]()


def dense(law):
    return lambda n, rng: law.matrix(n, rng)


SLOW = ("tail in a product", "square in a sum", "inverse square")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW)) for name in BUILDERS]
)
def test_each_is_a_law_and_that_of_its_matrices(name):
    law = built(name)
    rmt.testing.check_law(law)
    report = rmt.testing.assert_verified(law, n=600, rng=0)
    assert not rmt.verify(law, against=1.1 * report.eigenvalues).passed
    rmt.testing.assert_verified(law, n=200, rng=0, against=dense(law))


@pytest.mark.parametrize(
    "name", ["square", "cube", "inverse square", "Möbius", "corner", "companion"]
)
def test_the_transform_solves_the_derived_equation(name):
    law = built(name)
    terms = sp.Add.make_args(sp.expand(law.equation(m, z).as_expr()))
    values = [complex(t.subs({m: complex(law.stieltjes(1 + 1j)), z: 1 + 1j})) for t in terms]
    assert abs(sum(values)) < 1e-13 * sum(map(abs, values))


def test_densities_change_variable():
    t, inner = np.linspace(0.01, 9.5, 97), Semicircle() + 1
    both_roots = (inner.pdf(t**0.5) + inner.pdf(-(t**0.5))) / (2 * t**0.5)
    assert_allclose(built("square").pdf(t), both_roots, rtol=1e-12)
    assert_allclose(built("inverse").pdf(t), MarchenkoPastur(0.5).pdf(1 / t) / t**2, rtol=1e-12)
    assert_allclose(
        built("Möbius").cdf((t - 1) / (2 * t + 3)), MarchenkoPastur(2).cdf(t), atol=1e-14
    )
    parts = (
        0.2 * Semicircle().pdf(t) + 0.5 * MarchenkoPastur(2).pdf(t) + 0.3 * ((t > 1) & (t < 9)) / 8
    )
    assert_allclose(built("mixture").pdf(t), parts, rtol=1e-12)
    assert built("mixture").atoms() == {0: sp.Rational(1, 4)}


def test_known_identities_are_derived():
    assert (Semicircle(v) ** 2).equation(m, z) == MarchenkoPastur(1, v).equation(m, z)
    assert Semicircle().compress(c).equation(m, z) == Semicircle(c).equation(m, z)
    assert MarchenkoPastur(c).companion(c).equation(m, z) == MarchenkoPastur(1 / c, c).equation(
        m, z
    )
    assert MarchenkoPastur(c).compress(v).r_transform(w) == 1 / (1 - c * v * w)
    assert (MarchenkoPastur(c) ** -1) ** -1 == MarchenkoPastur(c)
    assert 2 / MarchenkoPastur(0.5) == 2 * MarchenkoPastur(0.5) ** -1
    assert (Semicircle() ** 0).atoms() == {1: 1}
    assert (Atoms([-1, 1, 2]) ** -2).atoms() == {
        1: sp.Rational(2, 3),
        sp.Rational(1, 4): sp.Rational(1, 3),
    }


def test_exact_negative_moments():
    inverse = MarchenkoPastur(c) ** -1
    assert [sp.simplify(inverse.moment(k) * (1 - c) ** (2 * k - 1)) for k in (1, 2, 3)] == [
        1,
        1,
        1 + c,
    ]
    assert ((Semicircle() + 3) ** -1).mean() == (3 - sp.sqrt(5)) / 2
    assert (Uniform(1, 2) ** -1).mean() == sp.log(2)
    assert ((Atoms(range(1, 41)) @ MarchenkoPastur(0.5)) ** -1).mean() == sp.harmonic(40) / 20
    cubic = MarchenkoPastur(0.5) + Semicircle() + 2
    assert float((cubic**-1).mean()) == pytest.approx(cubic.stieltjes(0).real, rel=1e-14, abs=0)


def test_an_unbounded_law():
    law, t = built("one tail"), np.array([0.3, 1, 1e3, 1e30, 1e200])
    assert law.support() == ((sp.Rational(1, 4), sp.oo),)
    assert_allclose(law.pdf(t), np.sqrt(4 * t - 1) / (2 * np.pi * t) / t, rtol=1e-12)
    assert sp.simplify(law.pdf(x).args[0].expr - sp.sqrt(4 * x - 1) / (2 * sp.pi * x**2)) == 0
    assert law.sf(1e30) == pytest.approx(2e-15 / np.pi, rel=1e-12)
    assert_allclose(law.ppf([0.1, 0.9]), 1 / MarchenkoPastur(1).ppf([0.9, 0.1]), rtol=1e-12)
    assert list(law.ppf([0, 1])) == [0.25, np.inf]
    assert [law.pdf(np.inf), law.cdf(np.inf)] == [0, 1]
    assert law.mean() == law.var() == -(-law).mean() == sp.oo
    assert law.expect(np.log) == pytest.approx(1, rel=1e-12)
    with pytest.raises(rmt.ConvergenceError, match="infinite"):
        law.expect(lambda t: t)


@pytest.mark.slow
def test_the_inverse_wishart_is_stable():
    law, t = built("one tail"), np.array([1.5, 10, 1e6])
    assert_allclose(rmt.free_sum(law, law).cdf(t), law.cdf(t / 4), atol=1e-13)


def test_a_light_tail_has_a_mean_and_two_heavy_ones_have_none():
    light = (Semicircle() + 2) ** -1
    assert float(light.mean()) == pytest.approx(1, rel=1e-13, abs=0)
    assert light.var() == sp.oo
    with pytest.raises(ValueError, match="undefined"):
        built("two tails").mean()


@pytest.mark.parametrize("name", ["one tail", "two tails"])
def test_unbounded_closed_forms_hold_in_all_quadrants(name):
    points = np.array([3 + 1j, -3 + 1j, -3 - 1j, 3 - 1j, 0.1, 5, -5])
    transform = sp.lambdify(z, built(name).stieltjes(z))
    assert_allclose(transform(points), built(name).stieltjes(points), rtol=1e-12)


def test_unbounded_laws_from_their_equations():
    cauchy, t = rmt.from_equation((z * m + 1) ** 2 + m**2, m, z), np.array([-1e9, -1, 0, 3])
    assert_allclose(cauchy.pdf(t), 1 / (np.pi * (1 + t**2)), rtol=1e-12)
    assert complex(cauchy.stieltjes(z).subs(z, -sp.I)) == -0.5j
    for law in (built("one tail"), (Semicircle() + 2) ** -1):
        again = rmt.from_equation(law.equation(m, z), m, z)
        assert_allclose(again.cdf([1, 50]), law.cdf([1, 50]), atol=1e-13)


def test_the_transform_where_the_equations_are_singular_but_the_law_is_not():
    assert built("inverse").stieltjes(0) == pytest.approx(1, rel=1e-14, abs=0)
    assert ((Semicircle() + 3) ** 2).stieltjes(0) == pytest.approx(
        0.3 * 5**0.5 - 0.5, rel=1e-14, abs=0
    )
    assert Semicircle().compress(0.25).stieltjes(0) == pytest.approx(2j, rel=1e-14, abs=0)


def test_from_s_transform():
    law = rmt.from_s_transform(1 / ((1 + c * w) * (1 + w)), w)
    assert law.equation(m, z) == (MarchenkoPastur(c) @ MarchenkoPastur(1)).equation(m, z)
    model = MarchenkoPastur(0.5) @ MarchenkoPastur(1)
    assert rmt.verify(law.subs({c: 0.5}), 400, rng=0, against=model).passed
    assert not rmt.verify(law.subs({c: 0.8}), 400, rng=0, against=model).passed


def test_a_system_of_equations():
    """Doubly correlated data, with variances 1 and 3 on one side and ½ and 2 on the other."""
    system = [
        sp.Eq(e, (1 / (f - z) + 3 / (3 * f - z)) / 2),
        sp.Eq(f, (1 / (2 + c * e) + 2 / (1 + 2 * c * e)) / 2),
        sp.Eq(m, (1 / (f - z) + 1 / (3 * f - z)) / 2),
    ]
    law = rmt.from_equation(system, m, z, auxiliary=[e, f])
    model = Atoms([1, 3]) @ rmt.CompoundFreePoisson(1 / c, [c / 2, 2 * c])
    assert law.equation(m, z) == model.equation(m, z)
    assert rmt.verify(law.subs({c: 0.5}), 400, rng=0, against=model.subs({c: 0.5})).passed


def test_elimination_does_not_invent_a_law():
    """Clearing denominators adds the solution e = 0, m = −1/z, which is a point mass."""
    system = [m * z + 1 + e * m, (e - m) / e]
    assert rmt.from_equation(system, m, z, [e]).support() == ((-2, 2),)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MarchenkoPastur(2) ** -1, "atom of mass 1/2 at 0"),
        (lambda: (MarchenkoPastur(c) ** -1).subs({c: 2}), "atom of mass 1/2 at 0"),
        (lambda: Atoms([1, 2]).mobius(1, 0, 1, -1), "no inverse"),
        (lambda: Semicircle() ** 0.5, "whole number, since"),
        (lambda: Semicircle() ** 100, "limit is 24"),
        (lambda: Semicircle() / Semicircle(), r"A @ B\*\*-1"),
        (lambda: Semicircle().compress(1.5), "at most 1, got 3/2"),
        (lambda: Semicircle().compress(0), "fraction must be positive"),
        (lambda: Semicircle().compress(1e-6).matrix(100), "limit"),
        (lambda: MarchenkoPastur(0.5).companion(2), "atom of at least 1/2"),
        (lambda: Mixture([Semicircle(), 1]), "list of one or more laws"),
        (lambda: Mixture([Semicircle(), Uniform()], [1, 1]), "sum to 1"),
        (lambda: rmt.from_equation([m - e, m * z + 1], m, z), "one for each auxiliary"),
        (lambda: rmt.from_equation([m - e * z, 2 * m - 2 * e * z], m, z, [e]), "do not determine"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        call()


fractions = st.fractions("1/5", "4/5", max_denominator=5)
leaves = st.one_of(
    fractions.map(lambda r: MarchenkoPastur(3 * r)),
    fractions.map(lambda r: Semicircle(r) + 1),
    fractions.map(lambda r: Uniform(-r, 1)),
    fractions.map(lambda r: Atoms([-1, 2], [r, 1 - r])),
)
operations = st.sampled_from(
    [
        lambda a, b, r: a**2 + b,
        lambda a, b, r: (a + b) ** 3,
        lambda a, b, r: (a + 2) ** -1 @ b,
        lambda a, b, r: Mixture([a, b], [r, 1 - r]) ** 2,
        lambda a, b, r: a.compress(r) + b,
        lambda a, b, r: (a - b).companion(r),
    ]
)


@pytest.mark.slow
@settings(max_examples=6)
@given(operations, leaves, leaves, fractions)
def test_random_compositions(operation, a, b, share):
    rmt.testing.check_law(operation(a, b.copy(), share))
