"""Estimators as expressions, their published theorems in numpy, and one case to try them on."""

from functools import cache

import numpy as np
import sympy as sp
from scipy.optimize import brentq

import rmtsym as rmt

d, m, n, n0, n1, n2 = sp.symbols("d m n n0 n1 n2", positive=True)
ridge, ridge2, sigma, xi, risk = sp.symbols("ridge ridge2 sigma xi risk")
Sigma, Sigma2, Test = (rmt.CovarianceMatrix(name, d) for name in ("Sigma", "Sigma2", "Sigma_t"))
beta, ONE = sp.MatrixSymbol("beta", d, 1), sp.Identity(d)


def rows(name, count=n, covariance=Sigma, signal=beta):
    x = rmt.GaussianMatrix(f"Z{name}", count, d) @ sp.sqrt(covariance)
    return x, x @ signal + sigma * rmt.GaussianMatrix(f"e{name}", count, 1)


def fit(*parts, count=n, penalty=ridge):
    scatter = sum((x.T @ x / count for x, _ in parts), penalty * sp.Identity(parts[0][0].cols))
    first, *others = (x.T @ y for x, y in parts)
    return scatter.inv() @ sum(others, first) / count


def error(estimate, test=Sigma, other=None):
    return sp.Trace((estimate - beta).T @ test @ ((estimate if other is None else other) - beta))


def retrained(generations):
    estimate = beta
    for k in range(generations):
        estimate = fit(rows(k, signal=estimate))
    return estimate


X, y = rows("")
W = X.T @ X / n
Q, F = (W + ridge * ONE).inv(), rmt.GaussianMatrix("F", d, m) / sp.sqrt(m)
TARGETS = {
    "ridge": error(fit((X, y))),
    "dual": error(X.T @ (X @ X.T / n + ridge * sp.Identity(n)).inv() @ y / n),
    "least norm": error(X.T @ (X @ X.T).inv() @ y),
    "shift": error(fit((X, y)), Test),
    "two sources": error(fit(rows(1, n1), rows(2, n2, Sigma2), count=n1 + n2), Test),
    "bagging": error(
        fit(rows(0, n0), rows(1, n - n0)), other=fit(rows(0, n0), rows(2, n - n0), penalty=ridge2)
    ),
    "distillation": error(fit((X, xi * X @ fit((X, y)) + (1 - xi) * y))),
    "projections": error(F @ fit((X @ F, y))),
    "collapse": error(retrained(4)),
    "determinant": sp.log(sp.Determinant(W + ridge * ONE)),
    "derivative": sp.Derivative(sp.Trace(Q), ridge),
}


@cache
def system(name):
    return rmt.derive({risk: TARGETS[name]})


def case(side=300, **changes):
    """At side 300 this is the standard case. Its two covariances do not commute."""
    i, unit = np.arange(side), side / 300
    signal = np.cos(i / 7) + (i < side / 3)
    values = {
        Sigma: 0.5 ** np.abs(i[:, None] - i),
        Sigma2: np.repeat([4, 0.25], side // 2),
        Test: np.linspace(0.2, 3, side),
        beta: signal / np.linalg.norm(signal),
        **{s: round(v * unit) for s, v in {n: 200, n0: 100, n1: 120, n2: 80, m: 120}.items()},
        **{ridge: 0.1, ridge2: 0.3, sigma: 0.5, xi: 0.7},
    }
    return {symbol: changes.get(symbol.name, value) for symbol, value in values.items()}


class Published:
    """The closed forms, written from the papers' statements and with none of the toolkit."""

    def __init__(self, values):
        self.v, self.n, self.noise = values, values[n], values[sigma] ** 2
        self.full = {s: np.diag(v) if np.ndim(v) == 1 else v for s, v in values.items()}
        self.t, vectors = np.linalg.eigh(self.full[Sigma])
        self.b, self.test = vectors.T @ values[beta], vectors.T @ self.full[Test] @ vectors

    def df(self, kappa, order=1):
        return ((self.t / (self.t + kappa)) ** order).sum()

    def kappa(self, penalty, *sides):
        """The root of λ = κ·Π(1 − df₁/side) at which each factor is positive."""
        sides, solve = (
            sides or (self.n,),
            lambda f, low: brentq(f, low, 1e6, xtol=1e-300, rtol=1e-15),
        )
        low = solve(lambda k: self.df(k) - min(sides), 1e-30) if min(sides) < len(self.t) else 0
        if not penalty:
            return low
        return solve(lambda k: k * np.prod([1 - self.df(k) / s for s in sides]) - penalty, low)

    def cross(self, first, second, shared):
        r = 1 / ((self.t + first) * (self.t + second))
        gamma = shared / self.n**2 * (self.t**2 @ r)
        return (first * second * (self.b**2 * self.t) @ r + self.noise * gamma) / (1 - gamma)

    def ridge(self):
        return self.cross(kappa := self.kappa(self.v[ridge]), kappa, self.n)

    dual = ridge

    def least_norm(self):
        return self.cross(self.kappa(0), self.kappa(0), self.n)

    def shift(self):
        r = 1 / (self.t + (kappa := self.kappa(self.v[ridge])))
        g = np.diag(self.test) @ (self.t * r**2) / (self.n - self.df(kappa, 2))
        return (
            kappa**2 * (self.b * r) @ (self.test + np.diag(g * self.t)) @ (self.b * r)
            + self.noise * g
        )

    def two_sources(self):
        counts, own = (
            np.array([self.v[n1], self.v[n2]]),
            np.array([self.full[Sigma], self.full[Sigma2]]),
        )
        a = np.ones(2)
        for _ in range(300):
            r = np.linalg.inv(np.tensordot(a, own, 1) + self.v[ridge] * np.eye(len(self.t)))
            a = counts / (counts.sum() + (own * r).sum(axis=(1, 2)))
        weighted = (a**2 / counts)[:, None, None] * (r @ own @ r)
        gain, source = (
            np.einsum("jab,kab->jk", weighted, own),
            (weighted * self.full[Test]).sum(axis=(1, 2)),
        )
        u, left = np.linalg.solve(np.eye(2) - gain, source), self.v[ridge] * r @ self.v[beta]
        return left @ (self.full[Test] + np.tensordot(u, own, 1)) @ left + self.noise * u.sum()

    def bagging(self):
        return self.cross(self.kappa(self.v[ridge]), self.kappa(self.v[ridge2]), self.v[n0])

    def distillation(self):
        """(1 + ξλ∂₁)(1 + ξλ∂₂) of the cross term, with the derivatives by Cauchy's formula."""
        kappa = self.kappa(self.v[ridge])
        circle = kappa / 50 * np.exp(2j * np.pi * np.arange(12) / 12)
        weights = (1 + self.v[xi] * self.v[ridge] / (1 - self.df(kappa, 2) / self.n) / circle) / 12
        terms = [[self.cross(kappa + a, kappa + b, self.n) for a in circle] for b in circle]
        return (weights @ terms @ weights).real

    def projections(self):
        width = self.v[m]
        kappa = self.kappa(self.v[ridge], self.n, width)
        df1, df2 = self.df(kappa), self.df(kappa, 2)
        gamma = (df1**2 + (width - df1) ** 2 * df2 / (width - df2)) / (self.n * width)
        chi = (df1 - df2) / (kappa * (width - df2))
        bias = kappa**2 * self.b**2 @ (self.t * (1 + chi * self.t) / (self.t + kappa) ** 2)
        return (bias + self.noise * gamma) / (1 - gamma)

    def collapse(self):
        """The error's second moment, from the last generation back to the first.

        With P = Σ(Σ + κ)⁻¹, one fit takes a weight A on its estimate to PAP + gκ²ΣR² on its signal.
        """
        r = 1 / (self.t + (kappa := self.kappa(self.v[ridge])))
        weight, variance = self.t, 0
        for _ in range(4):
            g = weight @ (self.t * r**2) / (self.n - self.df(kappa, 2))
            weight = weight * (self.t * r) ** 2 + g * kappa**2 * self.t * r**2
            variance += self.noise * g
        return self.b**2 @ (weight - 2 * self.t * (self.t * r) ** 4 + self.t) + variance

    def determinant(self):
        df1 = self.df(kappa := self.kappa(self.v[ridge]))
        spread = np.log(1 + self.t / kappa).sum() + len(self.t) * np.log(self.v[ridge])
        return spread - self.n * np.log(1 - df1 / self.n) - df1

    def derivative(self):
        kappa, penalty = self.kappa(self.v[ridge]), self.v[ridge]
        slope = (self.df(kappa) - self.df(kappa, 2)) / kappa / (1 - self.df(kappa, 2) / self.n)
        return slope / penalty - (len(self.t) - self.df(kappa)) / penalty**2


def published(name, values):
    return getattr(Published(values), name.replace(" ", "_"))()
