"""Time the derivation of traces from their expressions. Prints the table in docs/matrices.md."""

import numpy as np
import sympy as sp

import rmtsym as rmt
from benchmarks.timing import seconds

d, n, m, phi, psi, ridge, eta, zeta, t1, t2 = sp.symbols("d n m phi psi ridge eta zeta t1 t2")
X, W, Theta = map(rmt.GaussianMatrix, ("X", "W", "Theta"), (d, m, m), (n, d, n))
F = sp.sqrt(zeta / d) * W @ X + sp.sqrt(eta - zeta) * Theta
Q, S = (F.T @ F / m + ridge * sp.Identity(n)).inv(), X.T @ X / d
CASES = {
    "τ₁ and τ₂": {t1: sp.Trace(Q) / n, t2: sp.Trace(S @ Q) / n},
    "tr QSQ, with two resolvents": {t1: sp.Trace(Q @ S @ Q) / n},
    "tr QSQS": {t1: sp.Trace(Q @ S @ Q @ S) / n},
}


def derive(traces):
    return rmt.derive(traces, ratios={phi: d / n, psi: d / m}).equations


unit = seconds(np.linalg.eigvalsh, rmt.ensembles.goe(2000, rng=0))
print("| Traces of random features | CPU seconds | In units of eigvalsh |\n|---|---|---|")
for name, traces in CASES.items():
    taken = seconds(derive, traces)
    print(f"| {name} | {taken:.2f} | {taken / unit:.1f} |")
