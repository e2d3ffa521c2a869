"""Time the derivation and the solution of theorems. Prints the table in docs/theorems.md.

Each row runs in a new process, so nothing is cached. Run it on one thread.
"""

import resource
import subprocess
import sys

import numpy as np
import sympy as sp

import rmtsym as rmt
from benchmarks.timing import seconds

d, m, n, n1, n2, ridge, sigma, xi, risk = sp.symbols(
    "d m n n1 n2 ridge sigma xi risk", positive=True
)
Sigma, Sigma2, Sigma_t = (rmt.CovarianceMatrix(name, d) for name in ("Sigma", "Sigma2", "Sigma_t"))
beta = sp.MatrixSymbol("beta", d, 1)


def data(name, rows, covariance=Sigma):
    X = rmt.GaussianMatrix(f"Z{name}", rows, d) @ sp.sqrt(covariance)
    return X, X @ beta + sigma * rmt.GaussianMatrix(f"e{name}", rows, 1)


def fit(X, y):
    return (X.T @ X / n + ridge * sp.Identity(X.cols)).inv() @ X.T @ y / n


def derived(estimate, covariance=Sigma):
    return rmt.derive({risk: sp.Trace((estimate - beta).T @ covariance @ (estimate - beta))})


def two_sources():
    (X1, y1), (X2, y2) = data("1", n1), data("2", n2, Sigma2)
    Q = ((X1.T @ X1 + X2.T @ X2) / (n1 + n2) + ridge * sp.Identity(d)).inv()
    return derived(Q @ (X1.T @ y1 + X2.T @ y2) / (n1 + n2), Sigma_t).latex()


def ridge_path():
    noise = np.random.default_rng(0).standard_normal((2000, 3000))
    values = {Sigma: noise @ noise.T / 3000, beta: noise[:, 0], n: 1500, sigma: 0.5}
    system = derived(fit(X, y))
    taken = seconds(lambda: system.solve({**values, ridge: np.geomspace(1e-3, 10, 1000)}))
    return taken, f"{taken / seconds(lambda: np.linalg.eigh(values[Sigma])):.1f} times its eigh"


def long_diagonal():
    j, system = np.arange(1.0, 10**6 + 1), derived(fit(X, y))
    values = {Sigma: j**-1.5, beta: j**-0.75, n: 1000, sigma: 0.5, ridge: 0}
    taken = seconds(lambda: system.solve(values))
    return taken, f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB"


X, y = data("", n)
F = rmt.GaussianMatrix("F", d, m) / sp.sqrt(m)
THEOREMS = {
    "ridge regression": lambda: derived(fit(X, y)).latex(),
    "covariate shift": lambda: derived(fit(X, y), Sigma_t).latex(),
    "random projections": lambda: derived(F @ fit(X @ F, y)).latex(),
    "two sources": two_sources,
    "self-distillation": lambda: derived(fit(X, xi * X @ fit(X, y) + (1 - xi) * y)).latex(),
}
ROWS = {f"Derive {name}": lambda f=f: (seconds(f), "") for name, f in THEOREMS.items()} | {
    "Solve 1000 ridges for a dense Σ of side 2000": ridge_path,
    "Solve the least-norm fit for a diagonal of 10⁶": long_diagonal,
}

if __name__ == "__main__" and sys.argv[1:]:
    taken, note = ROWS[sys.argv[1]]()
    matrix = rmt.ensembles.goe(2000, rng=0)
    unit = seconds(lambda: np.linalg.eigvalsh(matrix))
    print(f"| {sys.argv[1]} | {taken:.2f} | {taken / unit:.1f} | {note} |")
elif __name__ == "__main__":
    print("| Work | CPU seconds | In units of eigvalsh | |\n|---|---|---|---|", flush=True)
    for name in ROWS:
        subprocess.run([sys.executable, "-m", "benchmarks.theorems", name], check=True)
