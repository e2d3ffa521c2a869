"""What `derive` prints for deterministic matrices is right, and as short as a paper has it."""

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Trace

import rmtsym as rmt
from benchmarks.random_expressions import by_theorem, check, drawn, numeric
from rmtsym.matrices._equivalents import loop, network
from tests.matrices.theorem_cases import (
    ONE,
    TARGETS,
    F,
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
    fit,
    m,
    n,
    published,
    ridge,
    risk,
    sigma,
    system,
    y,
)

slow = pytest.mark.slow
c, t, theta = sp.symbols("c t theta", positive=True)
LONG = "two sources", "distillation", "collapse"
NAMES = [pytest.param(name, marks=[slow] * (name in LONG)) for name in TARGETS]


def close(value, rel=1e-9):
    return pytest.approx(value, rel=rel, abs=0)


@pytest.mark.parametrize("name", NAMES)
def test_the_values_and_the_printed_theorem_equal_the_published_form(name):
    for values in case(60), case(60, n=30, ridge=2.0), case(60, n=90, m=70, n1=70, ridge=0.02):
        if name == "least norm" and values[n] > 60:
            continue
        expected, (printed, miss) = published(name, values), by_theorem(system(name), values)
        assert system(name).solve(values)[risk] == close(expected)
        assert printed[risk] == close(expected)
        assert miss < 1e-12


def test_the_standard_case():
    """The figures were computed independently, and checked against 60 simulations."""
    (kappa,) = system("ridge").unknowns
    assert system("ridge").solve_fixed_point(case())[kappa] == close(0.582704, 1e-6)
    risks = system("ridge").solve(case(sigma=[[0], [0.5]], ridge=[0.1, 0]))[risk]
    assert risks == pytest.approx(np.cumsum([[0.1622, 0.1063], [0.2477, 0.5736]], axis=0), abs=1e-4)


@slow
@pytest.mark.parametrize("name", TARGETS)
def test_each_theorem_is_verified_and_its_twin_is_not(name):
    report = rmt.verify(system(name).subs(case(120)), rng=0)
    assert (report.passed, report.conclusive) == (True, True), report
    twin = rmt.derive({risk: 1.25 * TARGETS[name]}).subs(case(120))
    assert not rmt.verify(twin, rng=0, against=report.subject).passed


@slow
@pytest.mark.parametrize("changes", [{}, {"sigma": 0}, {"ridge": 0}], ids=str)
def test_verify_is_conclusive_on_the_standard_case(changes):
    report = rmt.verify(system("ridge").subs(case(**changes)), rng=0)
    assert (report.passed, report.conclusive, report.n) == (True, True, 300), report


def test_a_draw_is_of_the_expression_itself():
    values, rng = case(30), np.random.default_rng(0)
    ours = [system("shift").subs(values).simulate(rng=rng)["risk"] for _ in range(150)]
    theirs = [drawn(TARGETS["shift"], values, rng) for _ in range(150)]
    assert abs(np.mean(ours) - np.mean(theirs)) < 4 * np.std(ours) * (2 / 150) ** 0.5
    assert np.std(ours) == pytest.approx(np.std(theirs), rel=0.3)


def test_matrices_that_do_not_commute():
    """As if they did, the bias would be 2.14."""
    i = np.arange(300)
    values = case(Sigma=np.resize([0.2, 3], 300), Sigma_t=0.8 ** abs(i[:, None] - i), sigma=0)
    assert system("shift").solve(values)[risk] == close(published("shift", values))
    assert published("shift", values) == close(1.549, 1e-3)


def test_power_laws():
    j = np.arange(1.0, 501)
    values = case(500, Sigma=j**-1.5, beta=j**-0.75, n=[100, 25], ridge=0, sigma=[[0], [0.5]])
    bias, total = system("ridge").solve(values)[risk]
    assert bias == close([4.39e-4, 0.00829], 2e-3)
    assert total - bias == close([0.2089, 0.1468], 5e-4)
    assert total[1] == close(published("ridge", values | {n: 25, sigma: 0.5}))


@slow
@pytest.mark.parametrize("samples", [25, 100])
def test_a_bias_that_scatters_widely_is_verified(samples):
    j = np.arange(1.0, 301)
    values = case(Sigma=j**-1.5, beta=j**-0.75, n=samples, sigma=0)
    assert rmt.verify(system("least norm").subs(values), rng=0).passed


# ---- Readability


def symbols_in(expression):
    return sum(part.is_Symbol for part in sp.preorder_traversal(expression))


@pytest.mark.parametrize(
    ("name", "equations", "traces", "printed"),
    [  # with the number of symbols in the published formulas
        ("ridge", 1, 3, 7),
        ("dual", 1, 3, 7),
        ("least norm", 1, 3, 7),
        ("shift", 1, 5, 10),
        ("bagging", 2, 4, 10),
        ("projections", 1, 4, 25),
        pytest.param("two sources", 2, 10, 45, marks=slow),
        pytest.param("distillation", 1, 7, 70, marks=slow),
    ],
)
def test_a_theorem_is_short(name, equations, traces, printed):
    own = system(name)
    helpers = [f for f in own.definitions.values() if not f.has(Trace)]
    assert len(own.fixed_point) == len(own.unknowns) == equations
    assert (
        len(own.definitions) - len(helpers)
        == len({*own.definitions.values()} - {*helpers})
        == traces
    )
    assert sum(map(symbols_in, [own.formulas[risk], *helpers])) <= printed + 1


def test_the_theorem_of_ridge_regression_symbol_for_symbol():
    kappa, df1, df2, b = sp.symbols("kappa df1 df2 b")
    own = system("ridge")
    assert own.fixed_point == [sp.Eq(kappa - ridge, kappa * df1 / n)]
    assert own.formulas == {risk: (kappa**2 * b + sigma**2 * df2 / n) / (1 - df2 / n)}
    assert system("projections").fixed_point == [
        sp.Eq(ridge, kappa * (1 - df1 / n) * (1 - df1 / m))
    ]
    for part in (
        r"{1 - \frac{\mathrm{df}_{2}}{n}}",
        r"\Sigma + \kappa I",
        r"\beta^{\top} \Sigma R^{2} \beta",
    ):
        assert own.latex().count(part) == 1
    assert own._repr_latex_() == f"$${own.latex()}$$"
    assert "Z^{T}" in sp.latex(own.pencil)


def test_a_primal_and_a_dual_share_their_effective_ridge():
    dual = (X @ X.T / n + ridge * sp.Identity(n)).inv()
    own = rmt.derive({t: Trace(Q) - Trace(dual)})
    assert own.formulas == {t: (d - n) / ridge}
    assert len(rmt.derive({t: Trace(Q) * Trace(dual)}).fixed_point) == 1


@slow
def test_three_linear_equations_are_shown_and_not_solved():
    covariances = [Sigma, Test, rmt.CovarianceMatrix("Other", d)]
    parts = [rmt.GaussianMatrix(f"Z{k}", n, d) @ sp.sqrt(s) for k, s in enumerate(covariances)]
    q = sum((x.T @ x / n for x in parts), ridge * ONE).inv()
    own, values = rmt.derive({t: Trace(q @ q)}), case(30) | {covariances[2]: np.arange(30) % 3}
    assert [u.name for u in own.unknowns] == ["a1", "a2", "a3", "u1", "u2", "u3"]
    assert len(own.fixed_point) == 6
    assert by_theorem(own, values)[0][t] == close(own.solve(values)[t])


def test_new_symbols_keep_clear_of_the_users_and_names_stay_text():
    kappa, df1, hostile = sp.Symbol("kappa"), sp.Symbol("df1"), sp.Symbol('5%"""\\\n')
    own = rmt.derive({df1: hostile * Trace((W + kappa * ONE).inv())})
    assert not {kappa, df1} & {*own.unknowns, *own.definitions}
    assert r"\text{5\%" in own.latex()
    module, values = {}, {Sigma: [1, 2], n: 3, kappa: 1, hostile: 2}
    exec(own.to_source(), module)
    assert (
        module["solve"](**{s.name: v for s, v in values.items()})["df1"] == own.solve(values)[df1]
    )


# ---- Other expressions


def test_matrix_valued_equivalents():
    values, own = case(60), Published(case(60))
    kappa, full = own.kappa(0.1), own.full
    r = np.linalg.inv(full[Sigma] + kappa * np.eye(60))
    g = np.trace(full[Test] @ full[Sigma] @ r @ r) / (40 - own.df(kappa, 2))
    q, expected = (
        rmt.equivalent(ridge**2 * Q @ Test @ Q),
        kappa**2 * r @ (full[Test] + g * full[Sigma]) @ r,
    )
    assert q.solve(values) == pytest.approx(expected, abs=1e-12)
    known = values | {d: 60, q.unknowns[0]: kappa}
    known |= {name: numeric(meaning, known) for name, meaning in q.definitions.items()}
    assert numeric(q.formula, known) == pytest.approx(expected, abs=1e-12)
    mean = rmt.equivalent(fit((X, y))).solve(values | {ridge: [0.1, 0]})
    assert mean.shape == (2, 60, 1)
    assert mean[0, :, 0] == pytest.approx(full[Sigma] @ r @ values[beta], abs=1e-12)
    assert rmt.equivalent(X @ F).formula == sp.ZeroMatrix(n, m)
    assert not rmt.equivalent(X @ F).solve(values).any()
    with pytest.raises(ValueError, match="diverges"):
        rmt.equivalent(Q).solve(values | {ridge: 0})


def test_a_trace_is_the_same_however_it_is_rotated():
    gap = fit((X, y)) - beta
    rotated = rmt.derive({risk: Trace(Sigma @ gap @ gap.T), t: gap.T @ Sigma @ gap})
    assert [*rotated.solve(case(60)).values()] == close([published("ridge", case(60))] * 2)


def test_a_term_of_finite_rank_inside_an_inverse():
    """By Sherman and Morrison."""
    spiked = W + theta * beta @ beta.T + ridge * ONE
    targets = {
        "form": Trace(beta.T @ spiked.inv() @ beta),
        "trace": Trace(spiked.inv()) - Trace(Q),
        "determinant": sp.log(sp.Determinant(spiked)) - TARGETS["determinant"],
        "first": Trace(beta.T @ Q @ beta),
        "second": Trace(beta.T @ Q @ Q @ beta),
    }
    found = rmt.derive({sp.Symbol(k): f for k, f in targets.items()}).solve(case(60) | {theta: 3})
    *results, first, second = found.values()
    assert results == close(
        [first / (1 + 3 * first), -3 * second / (1 + 3 * first), np.log1p(3 * first)]
    )


def test_a_few_columns_are_as_good_as_each_alone():
    block, columns = sp.MatrixSymbol("B", d, 2), [sp.MatrixSymbol(f"b{k}", d, 1) for k in "12"]
    array = np.random.default_rng(0).standard_normal((60, 2)) / 8
    values = case(60) | {block: array} | dict(zip(columns, array.T, strict=True))
    terms = block @ block.T, columns[0] @ columns[0].T + columns[1] @ columns[1].T
    first, second = (
        rmt.derive({t: Trace(beta.T @ (W + u + ridge * ONE).inv() @ beta)}) for u in terms
    )
    assert first.solve(values)[t] == close(second.solve(values)[t])
    assert by_theorem(first, values)[0][t] == close(second.solve(values)[t])


def test_a_plain_symbol_under_a_root_is_a_covariance():
    plain = sp.MatrixSymbol("Sigma", d, d)
    own = rmt.derive({risk: TARGETS["ridge"].xreplace({Sigma: plain})})
    assert own.formulas == system("ridge").formulas
    with pytest.raises(ValueError, match="Sigma must be a symmetric matrix"):
        own.solve(case(2) | {plain: [[1, 1], [0, 1]]} | {Sigma: [1, 1]})


def test_invariant_matrices_beside_deterministic_ones():
    """With Σ a diagonal, the limit with ratios is an independent route."""
    a, b = rmt.InvariantMatrix("A", [1, 2, 4], d), rmt.InvariantMatrix("B", [0.5, 3], d)

    def target(covariance):
        q = (covariance + a @ a + ridge * ONE).inv()
        return {t: Trace(q @ a @ q @ covariance) / d}

    limit = rmt.derive(target(b)).solve({ridge: 0.3})[t]
    assert rmt.derive(target(Sigma)).solve({Sigma: [0.5, 3], ridge: 0.3})[t] == close(limit)


def test_derivatives_of_any_order_and_of_determinants():
    own = rmt.derive(
        {
            t: sp.Derivative(TARGETS["determinant"], ridge, 2),
            c: sp.Derivative(TARGETS["ridge"], ridge),
        }
    )
    found, step = own.solve(case(60)), 1e-5
    assert found[t] == close(published("derivative", case(60)))
    above, below = (published("ridge", case(60, ridge=0.1 + s)) for s in (step, -step))
    assert found[c] == close((above - below) / (2 * step), 1e-7)


# ---- Limits with ratios


def test_a_system_with_ratios_has_the_short_form_beside_its_equations():
    population = rmt.InvariantMatrix("C", [1, 3], d)
    q = Q.xreplace({Sigma: population})
    own = rmt.derive({t: ridge**2 * Trace(q @ population @ q) / d}, {d / n: c})
    kappa, df1, df2 = sp.symbols("kappa df1 df2")
    assert own.fixed_point == [sp.Eq(kappa - ridge, c * kappa * df1)]
    assert own.formulas == {t: kappa * (df1 - df2) / (1 - c * df2)}
    assert numeric(own.definitions[df1], {population: np.array([1, 3]), d: 2, kappa: 1}) == 5 / 8
    assert own.equations


@pytest.mark.parametrize("population", [rmt.Atoms([0, 1, 3]), rmt.Uniform(1, 3)], ids=str)
def test_linear_ridge_is_derived_from_its_expression(population):
    covariance, signal = (
        rmt.InvariantMatrix("C", population, d),
        rmt.GaussianMatrix("g", d, 1) / sp.sqrt(d),
    )
    own = rmt.derive(
        {risk: TARGETS["ridge"].xreplace({Sigma: covariance, beta: signal})}, {d / n: c}
    )
    ratios, ridges = np.array([[0.5], [4]]), np.array([0, 1e-9, 0.3])
    model = rmt.models.LinearRidge(ratios, ridges, 0.25, population=population)
    assert own.solve({c: ratios, ridge: ridges, sigma: 0.5})[risk] == close(model.risk())
    best = own.minimize(risk, ridge, {c: 4, sigma: 0.5})
    assert best[ridge] == close(model.optimal_ridge()[1, 0], 1e-7)


def test_the_closed_form_of_linear_ridge_solves_the_derived_theorem():
    kappa, df1, df2, b = sp.symbols("kappa df1 df2 b")
    isotropic = {df1: c * n / (1 + kappa), df2: c * n / (1 + kappa) ** 2, b: 1 / (1 + kappa) ** 2}
    (equation,), own = (
        system("ridge").fixed_point,
        system("ridge").formulas[risk].xreplace(isotropic),
    )
    penalty = sp.solve(equation.xreplace(isotropic), ridge)[0]
    closed = rmt.models.LinearRidge(c, t, theta).risk().xreplace({t: penalty, theta: sigma**2})
    for point in {kappa: 3, c: 2, sigma: 5}, {kappa: sp.S(1) / 7, c: sp.S(1) / 3, sigma: 1}:
        assert sp.simplify((closed - own).xreplace(point)) == 0


@slow
def test_vectors_and_determinants_in_the_limit_are_verified():
    data, signal = rmt.GaussianMatrix("Z", n, d), rmt.GaussianMatrix("g", d, 1) / sp.sqrt(d)
    targets = {
        risk: error(fit((X, y))).xreplace({X: data}).xreplace({Sigma: ONE, beta: signal}).doit(),
        t: sp.log(sp.Determinant(data.T @ data / n + ONE)) / d,
    }
    report = rmt.verify(
        rmt.derive(targets, {d / n: 2}).subs({ridge: 0.5, sigma: 0.5}), n=300, trials=30, rng=0
    )
    assert (report.passed, report.conclusive) == (True, True), report


@slow
@pytest.mark.parametrize("seed", [128, 144, 146, 194, 278])
def test_an_unknown_or_a_factor_that_is_always_zero_is_not_divided_by(seed):
    """In C·Z·Zᵀ·C, the rotation of an invariant C cancels. In (S + ZZᵀ)², an equation factors."""
    verdict, detail = check(seed, draws=16)
    assert verdict.startswith("right"), detail


@slow
@settings(max_examples=25)
@given(st.integers(0, 199))
def test_random_expressions_against_simulation(seed):
    verdict, detail = check(seed, draws=16)
    assert verdict.startswith("right"), detail


def test_isotropic_data_have_an_effective_ridge_too():
    kappa, b = sp.symbols("kappa b")
    plain, projected = (
        rmt.derive({risk: TARGETS[name].xreplace({sp.sqrt(Sigma): ONE, Sigma: ONE})})
        for name in ("ridge", "projections")
    )
    assert plain.formulas[risk].equals(
        (n * kappa**2 * b + d * sigma**2) / (n * (1 + kappa) ** 2 - d)
    )
    assert plain.unknowns == projected.unknowns == [kappa]
    assert symbols_in(projected.formulas[risk]) <= 25
    for values in case(60, Sigma=np.ones(60)), case(60, Sigma=np.ones(60), n=90, m=70):
        assert by_theorem(projected, values)[0][risk] == close(published("projections", values))


def test_a_value_reaches_the_law_in_a_definition():
    population = rmt.InvariantMatrix("C", [1, theta], d)
    own = rmt.derive({t: Trace(Q.xreplace({Sigma: population})) / d}, {d / n: c}).subs(theta, 5)
    matrices = sp.Tuple(*own.definitions.values()).atoms(rmt.InvariantMatrix)
    assert [matrix.law for matrix in matrices] == [rmt.Atoms([1, 5])]


@slow
def test_two_places_with_one_inverse_are_not_told_apart_by_a_divisor():
    """Each has its own self-energies s and s′, which are equal, so s − s′ is no divisor."""
    assert check(72188, draws=16) == ("right", "")


@pytest.mark.parametrize(
    "seed", [72088, 72149, 72240, *(pytest.param(k, marks=slow) for k in (72014, 75266, 75316))]
)
def test_an_inverse_with_too_many_unknowns_for_a_theorem_has_its_values(seed):
    verdict, detail = check(seed, draws=16)
    assert verdict == "right, without a theorem"
    assert "too long to state" in detail or "limit of 3000" in detail


@pytest.mark.parametrize("name", ["ridge", "projections"])
@pytest.mark.parametrize("penalty", [0, 1e-6, 0.3])
def test_values_need_no_formulas_for_the_inverse(name, penalty, monkeypatch):
    monkeypatch.setattr(network, "solved_loop", loop.Loop)
    monkeypatch.setattr(loop, "_MOST_SYMBOLS", -1)
    derived, values = rmt.derive({risk: TARGETS[name]}), case(60, ridge=penalty)
    own = {key: value for key, value in values.items() if TARGETS[name].has(key)}
    assert derived.solve(own)[risk] == pytest.approx(published(name, values), rel=1e-10)
    with pytest.raises(rmt.TooLargeError, match="too long to state"):
        _ = derived.formulas


@pytest.mark.parametrize("kind", ["wigner", "symmetrised", "cross term"])
def test_a_positive_matrix_whose_pivots_are_negative(kind):
    G, H = rmt.GaussianMatrix("G", d, d) / sp.sqrt(d), rmt.WignerMatrix("H", d) / sp.sqrt(4 * d)
    root = Test + {"wigner": H, "symmetrised": (G + G.T) / 4, "cross term": G - Sigma}[kind]
    formula = sp.log(sp.Determinant(root @ root.T + ONE)) / d
    values = {key: value for key, value in case(31).items() if formula.has(key)}
    derived = rmt.derive({risk: formula})
    assert by_theorem(derived, values)[0][risk] == pytest.approx(derived.solve(values)[risk])


def test_an_invariant_matrix_that_meets_no_deterministic_one_is_not_rotated():
    C, Z = rmt.InvariantMatrix("C", [0.5, 1], d), rmt.GaussianMatrix("Z", d, n)
    inverse = (C @ Z @ Z.T @ C / n + ridge * ONE).inv()
    derived = rmt.derive({risk: Trace(inverse @ C @ inverse) * Trace(Sigma) / d**2})
    values = {Sigma: np.ones(96), n: 144, ridge: 1.41076}
    assert len(derived.fixed_point) == 1
    assert by_theorem(derived, values)[0][risk] == pytest.approx(derived.solve(values)[risk], 1e-13)


def test_an_inverse_that_has_values_is_not_called_singular():
    """A skew part makes one self-energy 0, which the theorem would have to divide by."""
    verdict, detail = check(82318, draws=16)
    assert verdict == "right, without a theorem"
    assert "no theorem to state" in detail
