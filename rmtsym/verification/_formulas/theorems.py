"""Estimators with a general covariance and signal, at their actual sizes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp

from rmtsym.matrices import CovarianceMatrix, GaussianMatrix, Outliers, System, derive, outliers
from rmtsym.verification._formulas.formula import Formula

d, m, n, shared, ridge, sigma, xi = sp.symbols("d m n n0 lambda sigma xi", positive=True)
Sigma, other, beta = (
    CovarianceMatrix("Sigma", d),
    CovarianceMatrix("T", d),
    sp.MatrixSymbol("beta", d, 1),
)

Rows = tuple[sp.MatrixExpr, sp.MatrixExpr]  # of features, and of targets

_SIDE = 120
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
    return outliers(x.T @ x / n + 10 * beta @ beta.T, _VALUES)


def stated(system: System) -> str:
    lines = [f"{target} = {formula}" for target, formula in system.formulas.items()]
    return "; ".join([*lines, *(f"{e.lhs} = {e.rhs}" for e in system.fixed_point)])


_SYSTEMS: dict[str, Callable[[], Any]] = {
    "ridge": lambda: _risk(_fit(_rows(""))),
    "shift": lambda: _risk(_fit(_rows("")), other),
    "two-sources": lambda: _risk(_fit(_rows("1", shared), _rows("2", n - shared, other))),
    "bagging": _bagging,
    "distillation": _distillation,
    "projections": _projections,
    "determinant": _determinant,
}
FORMULAS = {f"theorem-{k}": Formula(f, _VALUES, stated, n=_SIDE) for k, f in _SYSTEMS.items()} | {
    "theorem-outlier": Formula(_outlier, {}, lambda found: f"at {found.locations[0]:.6g}", n=_SIDE)
}
