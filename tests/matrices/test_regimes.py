"""What `derive` gives with symbols holds wherever values can be put in first."""

import random

import pytest
import sympy as sp
from sympy import Trace

import rmtsym as rmt

a, c, d, n, t = sp.symbols("a c d n t")
X, G = rmt.GaussianMatrix("X", d, n), rmt.GaussianMatrix("G", d, d)
ONE, W, H = sp.Identity(d), X @ X.T / n, (G + G.T) / sp.sqrt(2 * d)
J, K = (rmt.InvariantMatrix(name, [-1, 1], d) for name in "JK")

FAMILIES = {
    "a ridge of either sign": lambda a: (W + a * ONE).inv(),
    "two resolvents": lambda a: (W + a * ONE).inv() @ W @ (W + a * ONE).inv(),
    "a shifted Wigner matrix": lambda a: (H + a * ONE).inv(),
    "two sign matrices": lambda a: (J + a * K).inv() @ J,
    "inside and outside a ring": lambda a: (J @ K + a * ONE).inv(),
    "a Gaussian matrix and a sign": lambda a: (G / sp.sqrt(d) + a * J).inv() @ J,
    "a symbol in a law": lambda a: rmt.InvariantMatrix("C", [a, 1], d).inv() @ W,
}
SLOW = {"two sign matrices", "a Gaussian matrix and a sign", "inside and outside a ring"}


def is_root(equation, point):
    terms = [complex(term.subs(point)) for term in sp.Add.make_args(equation)]
    return abs(sum(terms)) <= 1e-10 * sum(map(abs, terms))


@pytest.mark.parametrize(
    "family",
    [
        pytest.param(family, id=name, marks=[pytest.mark.slow] * (name in SLOW))
        for name, family in FAMILIES.items()
    ],
)
def test_formulas_agree_with_numbers_that_were_put_in_first(family):
    system, draw = rmt.derive({t: Trace(family(a)) / d}, {d / n: c}), random.Random(0)
    symbols = sorted(system.free_symbols, key=str)
    function, compared = system.lambdify(t, symbols), 0
    for size, ratio in [(-20, 0.3), (-0.05, 0.2), (-0.05, 4), (0.3, 3), (5, 0.5), (5, 2)]:
        point = {a: sp.Rational(f"{size * draw.uniform(0.8, 1.2):.3g}"), c: sp.nsimplify(ratio)}
        values = {symbol: point[symbol] for symbol in symbols}
        try:
            first = rmt.derive({t: Trace(family(point[a])) / d}, {d / n: ratio}).solve()[t]
        except ValueError:
            with pytest.raises(ValueError, match="singular"):
                function(*values.values())
            continue
        assert function(*values.values()) == pytest.approx(first, rel=1e-12, abs=0)
        for (equation,) in (system.equations, system.subs(values).equations):
            assert is_root(equation, {**point, t: first})
            assert not is_root(equation, {**point, t: 1.01 * first + 1e-3})
        compared += 1
    assert compared >= 3


def test_values_choose_among_the_regimes():
    system = rmt.derive({t: Trace((J @ K + a * ONE).inv()) / d})
    assert system.equations == [a * t**2 - t]
    assert system.subs(a, 2).equations == [2 * t - 1]
    assert system.subs(a, 0.5).equations == [t]


@pytest.mark.parametrize("ridge", [0, a])
def test_values_at_which_an_inverse_is_singular_give_no_equations(ridge):
    system = rmt.derive({t: Trace((W + ridge * ONE).inv()) / d}, {d / n: c})
    system = system.subs(a, 0) if ridge else system
    assert system.subs(c, 0.5).equations[0].subs(t, 2) == 0
    with pytest.raises(ValueError, match="singular"):
        _ = system.subs(c, 2).equations
    with pytest.raises(ValueError, match="singular"):
        _ = system.subs(c, 2).formulas
    assert system.subs(c, 2)._repr_latex_() is None


def test_a_ridge_with_a_floor_has_values_but_no_equations():
    system = rmt.derive({t: Trace((W + sp.Max(a, 1) * ONE).inv()) / d}, {d / n: 2})
    assert system.solve({a: 0.5})[t] == pytest.approx(0.5**0.5)
    with pytest.raises(rmt.NoClosedFormError, match="Put a symbol in its place"):
        _ = system.equations


@pytest.mark.parametrize(
    "target", [Trace(H @ H) / d - 0.9, Trace(H @ H - 0.9 * ONE) / d, Trace(H**4) / d - 1.9]
)
def test_a_difference_is_allowed_the_bias_of_its_terms(target):
    """The mean of tr H²/d is 1 + 1/d, which at d = 50 is a fifth of the difference."""
    system = rmt.derive({t: target})
    report = rmt.verify(system, n=50, trials=800, rng=0)
    assert report.passed
    assert report.checks[0].simulated > 1.1 * report.checks[0].theory
    assert not rmt.verify(rmt.derive({t: target + 0.4}), n=50, trials=100, rng=0, against=system)
