"""Estimators with a general covariance and signal, at their actual sizes."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from rmtsym.matrices import CovarianceMatrix, GaussianMatrix, Outliers, System, derive, outliers
from rmtsym.verification._formulas.formula import Curve, Formula, Sweep

d, m, n, shared, ridge, sigma, xi = sp.symbols("d m n n0 lambda sigma xi", positive=True)
Sigma, other, beta = (
    CovarianceMatrix("Sigma", d),
    CovarianceMatrix("T", d),
    sp.MatrixSymbol("beta", d, 1),
)

Rows = tuple[sp.MatrixExpr, sp.MatrixExpr]  # of features, and of targets

_SIDE, _STRENGTH = 120, 10
_INDEX = np.arange(_SIDE)
_VALUES = {
    Sigma: 0.5 ** np.abs(_INDEX[:, None] - _INDEX),
    other: np.resize([0.2, 3], _SIDE),
    beta: np.cos(_INDEX / 7) / 8,
    **{n: 80, shared: 40, m: 60, ridge: 0.2, sigma: 0.5, xi: 0.7},
}


def _rows(name: str, count: sp.Expr = n, covariance: sp.MatrixExpr = Sigma) -> Rows:
    x = GaussianMatrix(f"Z{name}", count, d) @ sp.sqrt(covariance)
    return x, x @ beta + sigma * GaussianMatrix(f"e{name}", count, 1)


def _fit(*parts: Rows) -> sp.MatrixExpr:
    """Ridge regression on n rows in all."""
    scatter = sp.MatAdd(*(x.T @ x / n for x, _ in parts), ridge * sp.Identity(parts[0][0].cols))
    return scatter.inv() @ sp.MatAdd(*(x.T @ y / n for x, y in parts))


def _risk(estimate: sp.MatrixExpr, test: sp.MatrixExpr = Sigma) -> System:
    return derive({sp.Symbol("risk"): sp.Trace((estimate - beta).T @ test @ (estimate - beta))})


def _ridge() -> System:
    return _risk(_fit(_rows("")))


def _bagging() -> System:
    members = (_fit(_rows("0", shared), _rows(name, n - shared)) for name in "12")
    return _risk(sp.MatAdd(*members) / 2)


def _distillation() -> System:
    x, y = _rows("")
    return _risk(_fit((x, xi * x @ _fit((x, y)) + (1 - xi) * y)))


def _projections() -> System:
    (x, y), projection = _rows(""), GaussianMatrix("F", d, m) / sp.sqrt(m)
    return _risk(projection @ _fit((x @ projection, y)))


def _determinant() -> System:
    x, _ = _rows("")
    return derive({sp.Symbol("f"): sp.log(sp.Determinant(x.T @ x / (n * ridge) + sp.Identity(d)))})


def _outlier() -> Outliers:
    x, _ = _rows("")
    return outliers(x.T @ x / n + _STRENGTH * beta @ beta.T, _VALUES)


def stated(system: System) -> str:
    lines = [f"{target} = {formula}" for target, formula in system.formulas.items()]
    unknowns = " and ".join(map(str, system.unknowns))
    equations = ", and ".join(f"{e.lhs} = {e.rhs}" for e in system.fixed_point)
    lines.append(f"where {unknowns} solve{'s' * (len(system.unknowns) == 1)} {equations}, with")
    return "\n".join([*lines, *(f"{name} = {own}" for name, own in system.definitions.items())])


def _secular() -> System:
    """The form βᵀ(W − z)⁻¹β, which is −1/θ where θββᵀ puts an outlier."""
    x, _ = _rows("")
    resolvent = (x.T @ x / n - sp.Symbol("z") * sp.Identity(d)).inv()
    return derive({sp.Symbol("f"): sp.Trace(beta.T @ resolvent @ beta)})


def _outlier_equation(found: Outliers) -> str:
    root = f"The outlier z = {found.locations[0]:.6g} solves 1 + {_STRENGTH}*f = 0, for"
    return f"{root}\n{stated(_secular())}"


def _along(system: System, symbol: sp.Symbol) -> Curve:
    """The one target of a system, as a function of its one symbol that has no value yet."""
    (target,) = system.targets
    return Curve(
        lambda x: system.solve({symbol: x})[target],
        lambda x, rng: system.subs(symbol, x).simulate(rng=rng)[target.name],
    )


def around(
    build: Callable[[], System], values: Mapping[sp.Symbol, Any], symbol: sp.Symbol = ridge
) -> Sweep:
    """A theorem from a tenth to ten times the value of one symbol."""
    system = build().subs({own: value for own, value in values.items() if own != symbol})
    x, name = values[symbol] * np.geomspace(0.1, 10, 49), system.targets[0].name
    return Sweep(symbol.name, name, x, {"theory": _along(system, symbol)}, "log")


def _double_descent() -> Sweep:
    """The theorem against the estimator itself, on either side of n = d."""
    system = _ridge().subs({own: _VALUES[own] for own in (Sigma, beta, sigma)})
    curves = {f"lambda = {own:g}": _along(system.subs(ridge, own), n) for own in (0.002, 0.2)}
    return Sweep(f"samples n, for d = {_SIDE}", "risk", np.arange(20, 321, 5), curves, trials=16)


def _theorem(
    system: Callable[[], System], title: str, words: str, sweep: Callable[[], Sweep] | None = None
) -> Formula:
    data = (
        f"X has n Gaussian rows of d variables with any covariance Sigma, and y = X·beta plus "
        f"noise of variance sigma². Ridge regression estimates beta with the penalty lambda. "
        f"{words} The simulation has d = {_SIDE}, and Sigma has the entries 0.5^|i − j|."
    )
    sweep = sweep or partial(around, system, _VALUES)
    return Formula(system, _VALUES, stated, n=_SIDE, title=title, words=data, sweep=sweep)


FORMULAS = {
    "theorem-ridge": _theorem(
        _ridge,
        "The theorem for ridge regression",
        (
            "The estimate is (XᵀX/n + lambda·I)⁻¹Xᵀy/n. Its risk is the squared error of a new "
            "prediction, without the new noise."
        ),
        _double_descent,
    ),
    "theorem-shift": _theorem(
        lambda: _risk(_fit(_rows("")), other),
        "Ridge regression under a shift",
        "The test samples have another covariance T.",
    ),
    "theorem-two-sources": _theorem(
        lambda: _risk(_fit(_rows("1", shared), _rows("2", n - shared, other))),
        "Ridge regression on two sources",
        "Only n0 of the rows have that covariance, and the others have T.",
    ),
    "theorem-bagging": _theorem(
        _bagging,
        "Bagging two ridge regressions",
        "Two such fits share n0 of their rows, and their mean is the estimate.",
    ),
    "theorem-distillation": _theorem(
        _distillation,
        "Self-distillation",
        (
            "A second fit takes xi times the first one's predictions, plus 1 − xi times y, as its "
            "labels, and is the estimate."
        ),
    ),
    "theorem-projections": _theorem(
        _projections,
        "Ridge regression on random projections",
        "The rows are first projected onto m Gaussian directions.",
    ),
    "theorem-determinant": Formula(
        _determinant,
        _VALUES,
        stated,
        n=_SIDE,
        sweep=partial(around, _determinant, _VALUES),
        title="The log-determinant of a sample covariance",
        words=(
            "f = log det(I + XᵀX/(n·lambda)), where X has n Gaussian rows of d variables with "
            "the covariance Sigma."
        ),
    ),
    "theorem-outlier": Formula(
        _outlier,
        {},
        _outlier_equation,
        n=_SIDE,
        title="The outlier over a general covariance",
        words=(
            "XᵀX/n + 10·beta·betaᵀ, where X has n = 80 Gaussian rows of 120 variables with the "
            "covariance Sigma, whose entries are 0.5^|i − j|, and beta is a fixed vector."
        ),
    ),
}
