"""A formula is right wherever `subs` accepts the values, or carries its condition."""

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import rmtsym as rmt
from rmtsym import Atoms, MarchenkoPastur, Semicircle
from rmtsym._algebra.cells import Decomposition
from rmtsym._algebra.conditions import Conditions, simplified
from rmtsym.testing import check_law
from rmtsym.verification._regimes import Comparison

R = sp.Rational
a, b, d, n, v, w, x, z, m = sp.symbols("a b d n v w x z m")
c, lam = sp.symbols("c lam", positive=True)
X = rmt.GaussianMatrix("X", d, n)
KERNEL = sp.Piecewise((1 - 1 / c, c > 1), (0, True))


def resolvent(shift):
    return rmt.spectrum((X @ X.T / n + shift * sp.Identity(d)).inv(), {c: d / n})


def test_an_inverse_wishart_matrix_has_no_atom():
    law = MarchenkoPastur(c) ** -1
    assert law.atoms() == {}
    assert "There are no atoms" in " ".join(law.derivation().text().split())
    assert (law.mean(), law.var()) == (1 / (1 - c), c / (1 - c) ** 3)


def test_a_resolvent_has_the_kernel_as_its_one_atom():
    assert resolvent(lam).atoms() == {1 / lam: KERNEL}
    assert resolvent(-lam).atoms() == {-1 / lam: KERNEL}
    assert ((MarchenkoPastur(c) + lam) ** -1).atoms() == {1 / lam: KERNEL}
    assert resolvent(lam).support() == (
        (1 / (lam + (sp.sqrt(c) + 1) ** 2), 1 / (lam + (sp.sqrt(c) - 1) ** 2)),
    )


def test_the_mean_of_a_resolvent_has_a_formula_on_each_side_of_the_spectrum():
    mean = resolvent(-lam).mean()
    assert [piece.cond for piece in mean.args] == [
        lam < (sp.sqrt(c) - 1) ** 2,
        lam > (sp.sqrt(c) + 1) ** 2,
    ]
    assert mean.subs({c: R(1, 4), lam: 1}) is sp.nan


@pytest.mark.parametrize(("ratio", "shift"), [(0.25, 0.1), (0.25, 3), (4, 0.5), (4, 10)])
def test_a_resolvent_against_matrices(ratio, shift):
    law, at = resolvent(-lam), {c: ratio, lam: shift}
    values = 1 / (MarchenkoPastur(ratio).eigenvalues(2000, rng=0) - shift)
    mean, variance = (float(formula.subs(at)) for formula in (law.mean(), law.var()))
    assert (mean, variance) == pytest.approx((values.mean(), values.var()), rel=0.02)
    transform = complex(law.stieltjes(z).subs(at).subs(z, 0.3 + 1j))
    assert transform == pytest.approx(np.mean(1 / (values - 0.3 - 1j)), rel=0.01)
    exec(law.to_source(), module := {})
    assert module["stieltjes"](0.3 + 1j, ratio, shift) == pytest.approx(transform, rel=1e-9)
    # The twin: the formula of the other regime, at the same values.
    others = [float(f.subs(at)) for f, condition in law.mean().args if not condition.subs(at)]
    assert others != [pytest.approx(values.mean(), rel=0.02)]


def test_a_transform_where_an_edge_is_at_infinity():
    point = R(3, 11) + sp.I / 5
    formula = (MarchenkoPastur(c) ** -1).stieltjes(z)
    value = complex(formula.subs({c: 1, z: point}))
    assert value == pytest.approx(0.935 + 0.950j, abs=1e-3)
    assert value == pytest.approx((MarchenkoPastur(1) ** -1).stieltjes(complex(point)), rel=1e-12)


@pytest.mark.parametrize(
    ("law", "at", "atoms"),
    [
        (Atoms([a, 1]) @ Atoms([0, 1]), {a: 1}, {0: R(1, 2), 1: R(1, 2)}),
        (Atoms([a, 1]) @ Atoms([0, 1]), {a: 2}, {0: R(1, 2)}),
        (Atoms([a, 1]) + Atoms([0, 3]), {a: 1}, {1: R(1, 2), 4: R(1, 2)}),
        (Semicircle(v) + 2, {v: 0}, {2: 1}),
        (a * MarchenkoPastur(2) + 1, {a: 0}, {1: 1}),
        (a * MarchenkoPastur(2) + 1, {a: -1}, {1: R(1, 2)}),
    ],
)
def test_atoms_at_special_values(law, at, atoms):
    found = {place.subs(at): mass.subs(at) for place, mass in law.atoms().items()}
    assert {place: mass for place, mass in found.items() if mass} == atoms


def test_an_edge_that_a_shift_moves_exactly_to_0():
    for variance in R(49, 100), 2:
        law = (Semicircle(variance) + 2 * sp.sqrt(variance)) ** -1
        assert law.support() == ((1 / (4 * sp.sqrt(variance)), sp.oo),)
        assert float(law.mean()) == pytest.approx(variance**-0.5, rel=1e-12)
        assert law.var() == sp.oo


@pytest.mark.slow
def test_an_equation_whose_law_changes_branch():
    law = rmt.from_equation(((Semicircle() + a) ** -1).equation(m, z).as_expr(), m, z)
    for shift in -3, 3:
        assert float(law.mean().subs(a, shift)) == pytest.approx(
            np.sign(shift) * (3 - 5**0.5) / 2, rel=1e-12
        )


def test_the_spike_of_a_bulk_with_regimes():
    spike = rmt.spikes.multiplicative((Semicircle() + a) ** -1, 5)
    expected = rmt.spikes.multiplicative((Semicircle() + 3) ** -1, 5).location()
    assert float(spike.location().subs(a, 3)) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize(
    "law",
    [
        MarchenkoPastur(a) ** -1,
        a * MarchenkoPastur(2) + 1,
        rmt.Uniform(a, 2) ** -1,
        Atoms([a, 1]) @ Atoms([0, 1]),
        pytest.param((Semicircle() + a) ** -1, marks=pytest.mark.slow),
        pytest.param(MarchenkoPastur(c).mobius(1, 0, 1, a), marks=pytest.mark.slow),
        pytest.param(resolvent(a), marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_check_law_accepts_right_formulas(law):
    check_law(law)


@pytest.mark.parametrize(
    ("method", "twin"),
    [
        ("atoms", lambda law: {sp.S.Zero: 1 - 1 / c}),  # right for c > 1 only
        ("var", lambda law: sp.Max(c, 1)),
        ("support", lambda law: (((1 - sp.sqrt(c)) * abs(1 - sp.sqrt(c)), (1 + sp.sqrt(c)) ** 2),)),
        ("r_transform", lambda law, w: 1 / (1 - c * w * 1.001)),
        ("moment", lambda law, k: sp.Piecewise((2, sp.Eq(c, 1)), (law._series.moment(k), True))),
    ],
)
def test_check_law_catches_a_formula_of_one_regime(monkeypatch, method, twin):
    monkeypatch.setattr(rmt.Law, method, twin)
    with pytest.raises(AssertionError, match=f"the formula for {method}"):
        check_law(MarchenkoPastur(c))


def test_check_law_takes_values():
    with pytest.raises(ValueError, match="ratio must be positive"):
        check_law(MarchenkoPastur(a), at=[{a: -1}])
    with pytest.raises(ValueError, match="needs numbers"):
        check_law(MarchenkoPastur(a, b), at={a: 1})


small = st.integers(-3, 3)
conics = st.builds(lambda p, q, r, s: p * a * b + q * a**2 + r * b + s, small, small, small, small)
points = st.fractions(-9, 9, max_denominator=7)


@settings(max_examples=25)
@given(conics, conics, points, points)
def test_cells_have_a_point_for_each_pattern_of_signs(first, second, p, q):
    def signs(point):
        return sp.sign(first.subs(point)), sp.sign(second.subs(point))

    own = signs({a: R(p), b: R(q)})
    assert 0 in own or own in map(signs, Decomposition([first, second], [], [a, b]).points)


@settings(max_examples=15)
@given(conics, small, points, points)
def test_a_simplified_formula_keeps_its_values(conic, k, p, q):
    real = dict(zip((a, b), sp.symbols("a b", real=True), strict=True))
    formula = sp.Max(0, conic.xreplace(real)) + abs(real[a] - k)
    point = {real[a]: R(p), real[b]: R(q)}
    assert simplified(formula, []).subs(point) == formula.subs(point)


def test_an_expression_keeps_its_atom_where_its_random_part_drops_out():
    G = rmt.GaussianMatrix("G", d, d)
    law = rmt.spectrum((b * (G + G.T) / sp.sqrt(2 * d) + sp.Identity(d) / 2).inv())
    assert {x: mass.subs(b, 0) for x, mass in law.atoms().items()} == {2: 1}
    assert law.s_transform(w).subs(b, 0) == R(1, 2)


def test_a_tail_from_a_soft_edge_at_zero_can_be_added_to():
    law = (Semicircle() + 2) ** -1 + Semicircle()
    ((low, high),) = law.support()
    assert high == np.inf
    assert law.pdf(low - 1e-6) == 0 < law.pdf(low + 1e-6)
    assert rmt.verify(law, n=400, rng=0)


def test_a_spike_is_solved_where_a_variance_is_zero():
    theta = sp.Symbol("theta")
    spike = rmt.spikes.population((Semicircle(a) + 2) ** -1, R(1, 4), theta)
    assert float(spike.threshold().subs({a: 0, theta: 3})) == pytest.approx(0.75)


def test_a_spike_leaves_out_the_wall_where_its_threshold_has_a_pole():
    theta = sp.Symbol("theta")
    location = rmt.spikes.additive(MarchenkoPastur(c) ** -1, theta).location()
    assert location.subs({c: 1, theta: -3}) is sp.nan
    true = rmt.spikes.additive(MarchenkoPastur(0.9) ** -1, -3).location()
    assert float(location.subs({c: R(9, 10), theta: -3})) == pytest.approx(true)


def test_a_shift_past_the_range_of_doubles_is_refused():
    with pytest.raises(rmt.TooLargeError, match="Change the units"):
        ((Semicircle() ** -1 + 10**400) ** -1).moment(1)


TWO_VALUES = rmt.InvariantMatrix("K", [-1, 2], d)


def test_the_sum_of_two_matrices_with_two_eigenvalues():
    law = rmt.spectrum(rmt.InvariantMatrix("J", [-1, 1], d) + a * TWO_VALUES)
    point = {a: 3, z: R(3, 11) + sp.I / 5}
    given = complex(law.stieltjes(z).subs(point))
    assert given == pytest.approx(law.subs(a, 3).stieltjes(3 / 11 + 0.2j))


def test_a_modulus_in_a_coefficient_keeps_the_atoms():
    masses = rmt.spectrum(abs(a) * TWO_VALUES).atoms()
    for value in (2, -2):
        assert {x.subs(a, value): mass for x, mass in masses.items()} == {-2: R(1, 2), 4: R(1, 2)}


@pytest.mark.parametrize("coefficient", [sp.Max(a, 1), sp.ceiling(a), abs(a) / a])
def test_a_coefficient_that_is_constant_in_a_range_gives_no_false_equation(coefficient):
    law = rmt.spectrum(coefficient * TWO_VALUES)
    with pytest.raises(rmt.NoClosedFormError, match="Put a symbol in its place"):
        law.equation(m, z)
    assert law.mean().subs(a, 3) == law.subs(a, 3).mean() == coefficient.subs(a, 3) / 2


@pytest.mark.parametrize("law", [Atoms([abs(a), a]) @ Atoms([0, 1]), sp.Max(a, 0) * Semicircle()])
def test_atoms_that_meet_in_a_whole_range_are_not_left_out(law):
    with pytest.raises(rmt.NoClosedFormError, match="whole range"):
        law.atoms()


def test_a_bulk_between_two_fractions_collapses_to_an_atom():
    W = X @ X.T / n
    law = rmt.spectrum(W @ (W + a * sp.Identity(d)).inv(), {d / n: 0.25})
    assert law.atoms() == {1: sp.Piecewise((1, sp.Eq(a, 0)), (0, True))}


def test_a_root_as_the_ratio_of_a_resolvent():
    (ends,) = ((MarchenkoPastur(sp.sqrt(c)) + 1) ** -1).support()
    assert [end.subs(c, 16) for end in ends] == [R(1, 10), R(1, 2)]


def test_a_condition_has_no_pole_where_a_weight_is_zero():
    atoms = (MarchenkoPastur(c) + Atoms([-1, 2], [a, 1 - a])).atoms()
    assert {x: mass.subs({a: 0, c: 4}) for x, mass in atoms.items()} == {
        -1: 0,
        2: sp.Rational(3, 4),
    }


def test_an_atom_at_zero_has_no_inverse_whatever_its_formula():
    for law in Atoms([0, 1], [a, 1 - a]), Atoms([1, (a + 1) / a - 1 / a - 1]):
        with pytest.raises(ValueError, match="has no inverse"):
            law**-1


def test_a_spiked_population_whose_formulas_leave_out_some_regimes():
    population = rmt.spectrum((X @ X.T / n + a * sp.Identity(d)).inv(), {2: d / n})
    overlap = rmt.spikes.population(population, 0.3, c).overlap()
    true = rmt.spikes.population(population.subs({a: 1}), 0.3, 5).overlap()
    assert float(overlap.subs({a: 1, c: 5})) == pytest.approx(true, rel=1e-12, abs=0)


@pytest.mark.slow
def test_a_tail_too_steep_to_be_seen_far_out():
    law = (MarchenkoPastur(0.25) - 0.25) ** -1 @ Semicircle()
    assert law.pdf(1e20) / law.pdf(2e20) == pytest.approx(16, rel=1e-9)
    assert law.expect(np.square) == pytest.approx(16, rel=1e-11)  # the inverse has mean 4


def test_a_factor_that_cancels_to_zero_leaves_an_atom():
    assert (((a + 1) / a - 1 / a - 1) * Semicircle() + b).atoms() == {b: 1}


def test_a_moment_is_infinite_at_its_pole():
    square = ((MarchenkoPastur(a) + MarchenkoPastur(b)) ** -1).moment(2)
    assert square.subs({a: 3, b: R(3, 2)}).is_infinite


def test_a_pole_that_cancels_to_zero():
    shift = a - (a * c + 1) / (c + 1 / a)
    assert ((MarchenkoPastur(0.5) ** -1 + shift) ** -1).mean() == 1


def test_a_wall_is_kept_though_some_of_its_values_are_refused():
    law, at = (Semicircle(a).companion(c) + 1) ** -1, {a: R(1, 4), c: R(3, 4)}
    formula = law.stieltjes(z).subs(at).subs(z, 2 + sp.I)
    assert complex(formula) == pytest.approx(law.subs(at).stieltjes(2 + 1j), rel=1e-12, abs=0)


@pytest.mark.slow
def test_a_support_whose_ends_have_no_value_on_a_border():
    check_law((rmt.KestenMcKay(a) + 2) ** -1)


@pytest.mark.slow
def test_a_wall_that_square_roots_do_not_give_is_left_out():
    ends = sp.Tuple(*((rmt.Wachter(a, 0.5) - a) ** -1).support())
    assert ends.subs(a, sp.CRootOf(4 * x**4 - 4 * x + 1, 1)).has(sp.nan)
    assert not ends.subs(a, R(1, 10)).has(sp.nan)


def test_a_transform_has_a_value_at_every_point_above_the_axis():
    """Here the equation's last coefficient is z² + 9a², and m is not 0 at z = 3ai."""
    law = Semicircle(1) @ Atoms([0, 3], [a, 1 - a])
    given = law.stieltjes(z).subs(a, R(1, 3)).subs(z, sp.I)
    assert complex(given) == pytest.approx(law.subs(a, R(1, 3)).stieltjes(1j), rel=1e-13)


def test_a_wall_is_solved_for_the_symbol_that_keeps_it_real():
    """With c = (√a − 1)²/a as a condition, sympy would not finish `subs` for a negative a."""
    law = (MarchenkoPastur(c) ** -1).mobius(6, 0, 1, -a)
    ends, values = sp.Tuple(*law.support()), {c: R(1, 4), a: R(-5, 4)}
    assert not any(wall.has(sp.sqrt(a)) for wall in ends.atoms(sp.Eq))
    given = np.array(ends.subs(values), float)
    assert given[0] == pytest.approx(law.subs(values).edges()[0], rel=1e-13)


@pytest.mark.parametrize("atom", [R(-5, 2), R(1, 5), R(2), R(9)])
@pytest.mark.parametrize("share", [R(1, 7), R(4, 5)])
def test_four_edges_in_nested_roots(atom, share):
    law, values = Atoms([1, a]) @ Atoms([1, 3], [b, 1 - b]), {a: atom, b: share}
    ends = sp.Tuple(*law.support())
    assert sp.count_ops(ends) < 700
    given = np.array(ends.subs(values), float)
    assert given == pytest.approx(law.subs(values).edges(), rel=1e-12)


def test_edges_that_are_too_long_are_refused():
    with pytest.raises(rmt.NoClosedFormError, match="nested roots"):
        ((Atoms([0, c], [b, 1 - b]) + Atoms([1, 6]) + 10) ** -1).support()


def test_a_formula_has_no_value_on_a_wall_where_the_law_has_none():
    """At a = 1 the inverse is unbounded, and sympy takes (a − 1)·√(1/(a − 1)²) for 0."""
    law = rmt.Wachter(a, R(3, 4)) ** -1
    assert law.r_transform(w).subs(a, 1) is sp.nan
    assert law.r_transform(w).subs({a: R(1, 2), w: 0}) == law.subs(a, R(1, 2)).mean()


def test_a_condition_has_no_pole_among_its_cells():
    wall = (a * c - 3 * a - 17) ** 2 - 8 * (a + 6) ** 2
    cells = Decomposition([wall], [], [a, c])
    for k in range(len(cells.points)):
        condition = Conditions(cells).separating({k}, set(range(len(cells.points))) - {k})
        for root in (3 - 2 * sp.sqrt(2), 3 + 2 * sp.sqrt(2)) if condition is not None else ():
            assert condition.subs({a: 11, c: root}) in (sp.true, sp.false)


def test_a_parameter_that_is_zero_without_looking_so():
    zero = 2 + 2 / (c - 1) - 2 * c / (c - 1)
    assert Semicircle(zero) == Atoms([0])
    with pytest.raises(ValueError, match="ratio1 must be positive"):
        rmt.Wachter(zero, c)


def test_an_atom_that_loses_its_mass_where_it_goes_to_infinity():
    law = (Atoms([0, 1], [b, 1 - b]) + b) ** -1
    assert [law.mean().subs(b, value) for value in (0, R(1, 2))] == [1, R(4, 3)]
    assert law.var().subs(b, 0) == 0


def test_a_density_whose_edges_are_not_real_for_every_value():
    law, values = (rmt.KestenMcKay(a) + c) ** -1, {a: 3, c: 4}
    given = law.pdf(x).subs({**values, x: R(1, 3)})
    assert float(given) == pytest.approx(law.subs(values).pdf(1 / 3), rel=1e-13)


def test_an_atom_at_zero_that_does_not_look_so():
    law = Atoms([0, -c], [b, 1 - b]).mobius(a, 1, 1, -1).compress(R(1, 2))
    values = {a: R(4, 3), b: R(1, 4), c: R(3, 4)}
    given = {place.subs(values): mass.subs(values) for place, mass in law.atoms().items()}
    assert (
        {x: mass for x, mass in given.items() if mass} == {0: R(1, 2)} == law.subs(values).atoms()
    )


@pytest.mark.slow
def test_a_support_that_leaves_out_a_wall_is_silent_there_and_not_wrong():
    law = (Atoms([-1, a], [0.75, 0.25]) + Atoms([-1, -3])) ** -1
    comparison, wall = Comparison(law), {a: 16 * sp.sqrt(3) / 33 + R(21, 11)}
    comparison.formulas = {"support": comparison.formulas["support"]}
    comparison.check(wall, law.subs(wall))
    assert comparison.tally["silent"] == 1
    with pytest.raises(AssertionError, match="formula for support"):
        comparison.check({a: 1}, law.subs(a, R(11, 10)))


def test_a_factor_whose_atom_loses_its_mass_at_a_pole():
    share = sp.Symbol("share")
    law = (rmt.Atoms([0, 1], [share, 1 - share]) - share) ** -1 @ rmt.MarchenkoPastur(0.5)
    # Just beside the wall, the light atom far out cancels the heavy one.
    assert [law.mean().subs(share, x) for x in (sp.Rational(99, 100), 1)] == [0, -1]
