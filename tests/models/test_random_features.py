from dataclasses import replace

import numpy as np
import pytest
import sympy as sp
from matplotlib.figure import Figure

import rmtsym as rmt
from rmtsym import activations as act
from rmtsym._core.errors import InvalidTypeError, InvalidValueError
from rmtsym.models import NeuralTangentKernel, RandomFeatures

t1, t2, m, z = sp.symbols("t1 t2 m z")
phi, psi, ridge, eta, zeta, noise = sp.symbols("phi psi lamda eta zeta sigma2", positive=True)
GENERAL = act.quadratic(sp.sqrt((eta - zeta) / 2), sp.sqrt(zeta), 0)


def failed(report):
    return {check.name for check in report.checks if not check.passed}


def replayed(simulate, n, trials=8):
    """The same simulations for a claim and for its wrong twin, and the verdict on each."""
    runs = [simulate(n, rng) for rng in np.random.default_rng(0).spawn(trials)]

    def verdict(model):
        remaining = iter(runs)
        return rmt.verify(model, n, trials, against=lambda n, rng: next(remaining))

    return verdict


def test_the_equations_are_the_published_ones():
    sides = [
        zeta * t1 * t2 * (1 - ridge * t1),
        phi / psi * (zeta * t1 * t2 + phi * (t2 - t1)),
        (t1 - t2) * phi * ((eta - zeta) * t1 + zeta * t2),
    ]
    first, second = RandomFeatures(GENERAL, phi, psi, ridge).equations(t1, t2)
    found = [first.lhs, first.rhs, second.lhs, second.rhs]
    assert [sp.expand(a - sides[k]) for a, k in zip(found, (0, 1, 0, 2), strict=True)] == [0] * 4


@pytest.mark.parametrize("f", [act.quadratic(0.5, 1, 0), act.identity, act.quadratic(1, 0, 0)])
def test_the_traces_are_the_only_positive_solution(f):
    model = RandomFeatures(f, 0.5, 0.75, 0.1)
    first, second = (e.lhs - e.rhs for e in model.equations(t1, t2))
    positive = []
    for tau1 in {r.n(40) for r in sp.real_roots(sp.resultant(first, second, t2)) if r > 0}:
        for tau2 in sp.Poly(first.subs(t1, tau1), t2).nroots(30):
            if tau2 > 0 and abs(second.subs({t1: tau1, t2: tau2})) < 1e-20:
                positive.append([float(tau1), float(tau2)])
    np.testing.assert_allclose(positive, [[model.tau1(), model.tau2()]], rtol=1e-13)


@pytest.mark.parametrize("f", [act.relu, act.tanh, act.abs, act.identity, np.sin])
def test_the_formulas_in_the_traces_give_the_numbers(f):
    model, values = RandomFeatures(f, phi, 0.75, ridge, noise, 2), {phi: 2, ridge: 0.1, noise: 0.3}
    numbers = model.subs(values)
    values |= {t1: numbers.tau1(), t2: numbers.tau2()}
    for name in ("train_error", "test_error"):
        formula = getattr(model, name)(t1, t2)
        assert float(formula.xreplace(values)) == pytest.approx(getattr(numbers, name)(), rel=1e-12)
    for equation in model.equations(t1, t2):
        assert float((equation.lhs / equation.rhs).xreplace(values)) == pytest.approx(1, rel=1e-12)


def test_the_formula_is_the_implicit_derivative_of_the_published_system():
    model = RandomFeatures(GENERAL, phi, psi, ridge, noise)
    system = sp.Matrix([e.lhs - e.rhs for e in model.equations(t1, t2)])
    point = {t1: 3, t2: 2, phi: sp.S.Half, eta: sp.S(1) / 3, zeta: sp.S(1) / 5}
    point |= sp.solve(system.subs(point), [ridge, psi], dict=True)[0]
    slopes = -system.jacobian([t1, t2]).subs(point).solve(system.diff(ridge).subs(point))
    assert (
        sp.expand(model.test_error(t1, t2).subs(point) + (noise * slopes[0] + slopes[1]) / 9) == 0
    )


def test_the_kernel_law_has_the_quartic_of_the_system():
    model = RandomFeatures(act.quadratic(0.5, 1, 0), phi, psi, ridge)
    first, second = (sp.numer(sp.together(e.lhs - e.rhs)) for e in model.equations(t1, t2))
    quartic = model.kernel_law().equation(m, z).as_expr().subs({m: t1, z: -ridge})
    assert sp.degree(quartic, t1) == 4
    assert sp.prem(sp.resultant(first, second, t2), quartic, t1) == 0


@pytest.mark.parametrize("f", [act.relu, act.tanh, act.abs])
def test_the_kernel_law_gives_tau1(f):
    ridges = np.array([1e-3, 0.1, 10])
    model = RandomFeatures(f, 0.5, 0.75, ridges)
    np.testing.assert_allclose(model.kernel_law().stieltjes(-ridges), model.tau1(), rtol=1e-12)


def test_the_kernel_law_against_gaussian_and_true_features():
    model = RandomFeatures(act.relu, 0.5, 0.25, 0)
    law = model.kernel_law()
    assert rmt.verify(law, n=200, rng=0)

    def equivalent(n, rng):
        return model.simulate_equivalent(n, rng)["kernel_law"]

    assert rmt.verify(law, n=200, rng=0, against=equivalent)
    assert not rmt.verify(replace(model, psi=0.3).kernel_law(), n=200, rng=0, against=equivalent)
    for n in (150, 600):  # the true kernel is a few ranks off at every size
        values = model.simulate(n, rng=0)["kernel_law"]
        assert np.abs(n * law.cdf(values) - np.arange(n) - 0.5).max() < 6
        assert values[-1] > 0.9 * n / (2 * np.pi)  # the outlier that the mean of f makes


@pytest.mark.parametrize(
    ("model", "change"),
    [
        (RandomFeatures(act.tanh, 1, 0.5, 0.1, 0.25), {"noise_variance": 0.32}),
        (RandomFeatures(act.relu, 1, 2, 0, 0.25), {"psi": 1.7}),
        (RandomFeatures(act.relu, 1, 0.5, 0, 0, 2), {"signal": 2.4}),
        (RandomFeatures(act.relu, 1, 1, 0.01, 0.25), {"ridge": 0.015}),
        (RandomFeatures(act.abs, 1, 0.5, 0.1), {"signal": 1.15}),
        (RandomFeatures(act.identity, 0.5, 0.25, 0, 0.25), {"phi": 0.58}),
        (NeuralTangentKernel(act.relu, 1, 0.5, 0.01, 0.25), {"weight_variance": 0.3}),
        (NeuralTangentKernel(act.tanh, 1, 1, 0, 0.25, 1, 0.05), {"weight_variance": 0.1}),
    ],
)
def test_simulation(model, change):
    verdict = replayed(model.simulate, 200, trials=12)
    assert failed(verdict(model)) == set()
    assert "test_error" in failed(verdict(replace(model, **change)))


def test_gaussian_features_behave_as_the_true_ones():
    model = RandomFeatures(act.relu, 1, 0.5, 0.1, 0.25)
    verdict = replayed(model.simulate_equivalent, 200)
    assert verdict(model)
    second_moment_for_eta = act.quadratic(sp.sqrt(2) / 4, 0.5, 0)
    assert {"tau1", "test_error"} <= failed(
        verdict(replace(model, activation=second_moment_for_eta))
    )


def test_the_simulation_finds_the_optimal_ridge():
    model = RandomFeatures(act.tanh, 1, 1, 0, 0.5)
    ridges = model.optimal_ridge() * np.array([0.5, 1, 2])
    errors = [replace(model, ridge=r).simulate(300, rng=0)["test_error"] for r in ridges]
    assert np.argmin(errors) == 1


def test_triple_descent():
    n, d, widths = 200, 19, np.array([3, 10, 45, 200, 1000])  # peaks at m(d + 1) = n and m = n
    model = NeuralTangentKernel(act.tanh, d / n, d / widths, 1e-9, 0.25, weight_variance=1e-3)
    errors = np.median([model.simulate(n, rng)["test_error"] for rng in range(3)], axis=0)
    assert errors[1] > 2 * max(errors[0], errors[2])
    assert errors[3] > 2 * max(errors[2], errors[4])
    predicted = model.test_error()  # which has the second peak and not the first
    assert predicted[1] < predicted[2] < predicted[3] > predicted[4]


def test_lambdify_over_the_activation_too():
    slope = sp.Symbol("slope")
    error = RandomFeatures(act.leaky_relu(slope), 0.5, psi, 0.1).lambdify(
        "test_error", (slope, psi)
    )
    expected = [RandomFeatures(f, 0.5, [0.25, 1], 0.1).test_error() for f in (act.relu, act.abs)]
    np.testing.assert_allclose(error([[0], [-1]], [0.25, 1]), expected, rtol=1e-13)


def test_one_model_is_drawn_across_the_threshold():
    ax = rmt.plot(RandomFeatures(act.relu, 0.5, 1, 1e-3), n=30, rng=0, ax=Figure().add_subplot())
    x, y = ax.lines[0].get_data()
    assert x[np.argmax(y)] == pytest.approx(0.5, rel=0.05)


def test_a_model_prints_its_activation_as_mathematics():
    assert r"\mapsto \max" in RandomFeatures(act.relu, 1, 1, 1)._repr_latex_()


MODEL = RandomFeatures(act.relu, 0.5, 0.25, 0.1)


@pytest.mark.parametrize("name", NeuralTangentKernel._rules)
def test_negative_parameters_are_named(name):
    with pytest.raises(InvalidValueError, match=f"^{name} must .* got -0.5"):
        replace(NeuralTangentKernel(act.relu, 1, 1, 1), **{name: [1, -0.5]})


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: rmt.verify(MODEL, n=10), ValueError, "would excuse any miss"),
        (lambda: replace(MODEL, activation="relu"), InvalidTypeError, "activation must be"),
        (lambda: replace(MODEL, activation=act.quadratic(0, 0, 1)).tau1(), ValueError, "constant"),
        (lambda: replace(MODEL, phi=1e-30).tau1(), rmt.TooLargeError, "phi is 1e-30"),
        (lambda: replace(MODEL, signal=1e308).tau1(), rmt.TooLargeError, "signal is"),
        (
            lambda: replace(MODEL, activation=rmt.Activation(sp.tanh(m * z), z)).kernel_law(),
            rmt.NoClosedFormError,
            "values with subs",
        ),
        (lambda: replace(MODEL, ridge=1e-300).tau1(), rmt.TooLargeError, "ridge over"),
        (lambda: replace(MODEL, phi=phi).test_error(), ValueError, r"phi.*test_error\(t1, t2\)"),
        (lambda: replace(MODEL, phi=phi).optimal_ridge(), ValueError, "symbols phi"),
        (lambda: replace(MODEL, phi=t1).equations(t1, t2), ValueError, "does not use"),
        (lambda: replace(MODEL, psi=[1, 2]).kernel_law(), ValueError, "one value of psi"),
        (lambda: replace(MODEL, ridge=[1, 2]).equations(t1, t2), ValueError, "one value of ridge"),
        (lambda: MODEL.test_error(t1), InvalidTypeError, "t2 must be a sympy.Symbol"),
        (lambda: replace(MODEL, psi=1e-4).simulate(100), rmt.TooLargeError, "5e.05 features"),
        (lambda: replace(MODEL, phi=1e-3).simulate(100), ValueError, "0.1 inputs"),
        (
            lambda: rmt.verify(replace(MODEL, psi=0.5, ridge=0), n=20),
            ValueError,
            "test_error is inf",
        ),
        (
            lambda: replace(MODEL, activation=act.quadratic(1, 1e-60, 0)).optimal_ridge(),
            rmt.ConvergenceError,
            "no root",
        ),
        (lambda: NeuralTangentKernel(act.sign, 1, 1, 1).tau1(), ValueError, "jump"),
        (lambda: NeuralTangentKernel(np.tanh, 1, 1, 1).tau1(), rmt.NoClosedFormError, "derivative"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()
