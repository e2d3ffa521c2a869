"""The time to a first answer, in units of one eigvalsh at side 2000.

    python -m benchmarks.cold [spectra | slow | others | random FIRST_SEED COUNT]

Each job runs in a fresh fork, so that nothing is cached, and is timed in CPU seconds.
"""

import multiprocessing
import signal
import sys
import time

import numpy as np
import sympy as sp
from sklearn.datasets import load_iris

import rmtsym as rmt
from rmtsym import Atoms, MarchenkoPastur, Semicircle, derive, spectrum

PATIENCE = 30  # CPU seconds
d, n, k, t = sp.symbols("d n k t")
c, ridge = sp.symbols("c ridge", positive=True)
ONE = sp.Identity(d)
X, Y, Z = (rmt.GaussianMatrix(name, d, n) / sp.sqrt(n) for name in "XYZ")
G, F = (rmt.GaussianMatrix(name, d, d) / sp.sqrt(d) for name in "GF")
W, V, H, K = X @ X.T, Y @ Y.T, (G + G.T) / sp.sqrt(2), rmt.WignerMatrix("K", d) / sp.sqrt(d)
U = rmt.HaarMatrix("U", d)
C, D = rmt.InvariantMatrix("C", [1, 4], d), rmt.InvariantMatrix("D", [-1, 0, 2], d)
E = rmt.InvariantMatrix("E", rmt.Uniform(1, 2), d)
P, Q = (rmt.InvariantMatrix(s, Atoms([0, 1], [1 - p, p]), d) for s, p in (("P", 0.3), ("Q", 0.6)))
M = sp.sqrt(C) @ W @ sp.sqrt(C)


def projector(x):
    return x.T @ (x @ x.T).inv() @ x


def anticommutator(a, b):
    return a @ b + b @ a


def gram(a):
    return a @ a.T


def first_cdf(expression, ratio=0.5):
    return lambda: spectrum(expression, {d / n: ratio} if expression.has(n) else None).cdf(0.7)


SPECTRA = {
    "W": W,
    "W + H": W + H,
    "W - V": W - V,
    "M": M,
    "M + H": M + H,
    "HWH": H @ W @ H,
    "WVW": W @ V @ W,
    "HK + KH": anticommutator(H, K),
    "WH + HW": anticommutator(W, H),
    "WV + VW": anticommutator(W, V),
    "CH + HC": anticommutator(C, H),
    "DW + WD": anticommutator(D, W),
    "EH + HE": anticommutator(E, H),
    "H² + K": H @ H + K,
    "HKH + K": H @ K @ H + K,
    "HK + KH + H²": anticommutator(H, K) + H @ H,
    "XYᵀ + YXᵀ": X @ Y.T + Y @ X.T,
    "signal plus noise": gram(C + G),
    "G + 1": gram(G + ONE),
    "G²": gram(G @ G),
    "GF + F": gram(G @ F + F),
    "GF + G + F": gram(G @ F + G + F),
    "U + G": gram(U + G),
    "U + Uᵀ + H": U + U.T + H,
    "UC + CUᵀ": U @ C + C @ U.T,
    "a resolvent": (W + ONE).inv(),
    "a resolvent, plus H": (W + ONE).inv() + H,
    "ridge on new data": (W + ONE).inv() @ V @ (W + ONE).inv(),
    "ridge with a covariance": (M + ONE).inv() @ C @ (M + ONE).inv(),
    "an F matrix": Y.T @ W.inv() @ Y,
    "a hat matrix": X.T @ (W + C).inv() @ X,
    "W + W²": W + W @ W,
    "PWP + QVQ": P @ W @ P + Q @ V @ Q,
    "CWC - W": C @ W @ C - W,
    "blocks": sp.BlockMatrix([[H, G @ F], [F.T @ G.T, C]]),
    "a dilation": sp.BlockMatrix([[sp.ZeroMatrix(d, d), X], [X.T, sp.Identity(n)]]),
}


def cubic():
    a = Semicircle()
    return (a**3 - 2 * a).cdf(0.1)


def ridgeless():
    x = sp.sqrt(own := rmt.InvariantMatrix("C", [1, 3], d)) @ X
    rest = ONE - projector(x.T)
    return derive({t: sp.Trace(rest @ own @ rest) / d}, {d / n: 2}).solve()


def high_power():
    try:
        return derive({t: sp.Trace(W**15) / d}, {c: d / n}).equations
    except rmt.TooLargeError:
        return None


def curve(points):
    own = rmt.InvariantMatrix("C", [1, 3], d)
    q = (sp.sqrt(own) @ W @ sp.sqrt(own) + ridge * ONE).inv()
    system = derive({t: ridge**2 * sp.Trace(q @ own @ q) / d}, {c: d / n})
    return system.lambdify(t, [c, ridge])(np.linspace(0.1, 3, points), 0.1)


def residual():
    layers = [ONE + rmt.InvariantMatrix(f"D{j}", [0, 1], d) @ w / 2 for j, w in enumerate((G, F))]
    return spectrum(gram(layers[0] @ layers[1])).pdf(1)


def kernel(activation, points):
    return lambda: activation.kernel(points)


IRIS, BLOBS = load_iris().data / 2, np.random.default_rng(0).normal(1, 0.5, (200, 10))
PLANE = np.random.default_rng(0).uniform([0, 0.001], [12, 1], (10**6, 2)) @ [1, 1j]

# Each with its target.
SLOW = {
    "A³ − 2A": (2, cubic),
    "W⁴": (2, lambda: spectrum(W**4, {d / n: 0.5}).pdf(1)),
    "W⁸": (2, lambda: spectrum(W**8, {d / n: 0.5}).pdf(1)),
    "a 24th power": (2, lambda: (MarchenkoPastur(0.5) ** 24).pdf(1)),
    "P₁P₂P₁": (4, first_cdf(projector(X) @ projector(Y) @ projector(X), sp.Rational(1, 3))),
    "MH + HM": (4, first_cdf(anticommutator(M, H), 1)),
    "PQ + QP": (4, first_cdf(anticommutator(P, Q))),
    "64 semicircles": (4, lambda: rmt.Mixture([Semicircle() + 3 * j for j in range(64)]).cdf(5)),
    "a ridgeless projector": (4, ridgeless),
    "the equations of tr W¹⁵": (2, high_power),
    "8 projections": (4, lambda: rmt.free_product(*(Atoms([0, 2]) for _ in range(8))).support()),
    "a residual network": (4, residual),
}
OTHERS = {
    "derive, and 1000 points": (3, lambda: curve(1000)),
    "10⁵ atoms, to a cdf": (1, lambda: Atoms(np.arange(1, 100001.0) ** -1.5).cdf(0.01)),
    "stieltjes at 10⁶ points": (
        2,
        lambda: (Atoms([1, 3, 7]) @ MarchenkoPastur(0.1)).stieltjes(PLANE),
    ),
    "the same, of a sum": (2, lambda: (Semicircle() + MarchenkoPastur(0.5)).stieltjes(PLANE)),
    "the same, of Marchenko–Pastur": (2, lambda: MarchenkoPastur(0.5).stieltjes(PLANE)),
    "the tanh kernel of the irises": (2, kernel(rmt.activations.tanh, IRIS)),
    "the sigmoid kernel of 200 points": (2, kernel(rmt.activations.sigmoid, BLOBS)),
}


def random_spectrum(seed):
    """A symmetrised sum of one or two products, in two or three matrices."""
    rng = np.random.default_rng(seed)
    pool = [W, V, H, K, G, C, D, E, P, U, (V + ONE).inv()]
    letters = [pool[j] for j in rng.choice(len(pool), rng.integers(2, 4), replace=False)]
    a, b, other = letters[0], letters[1], letters[-1]
    term = [a @ b, a @ b @ a.T, gram(a + b), a @ b @ other, gram(a @ b)][rng.integers(5)]
    term = term + int(rng.integers(0, 3)) * other
    return first_cdf(
        term if rng.random() < 0.7 and term == term.T else term + term.T, rng.choice([0.25, 0.5, 2])
    )


def _timed(job):
    signal.setitimer(signal.ITIMER_PROF, PATIENCE)
    start = time.process_time()
    try:
        job()
    except rmt.RmtsymError as error:
        print(f"    refused: {error}"[:150], flush=True)
    return time.process_time() - start


def seconds(job):
    """Infinite if the job runs out of patience."""
    context = multiprocessing.get_context("fork")
    result = context.Value("d", np.inf)
    process = context.Process(target=lambda: setattr(result, "value", _timed(job)))
    process.start()
    process.join()
    return result.value


def main(part="all", first=1000, count=30):
    matrix = rmt.ensembles.goe(2000, 0)
    unit = min(seconds(lambda: np.linalg.eigvalsh(matrix)) for _ in range(3))
    print(f"The unit is {unit:.2f} s.\n\n| Work | Units | Target |\n|---|---|---|", flush=True)
    jobs = {name: first_cdf(own) for name, own in SPECTRA.items() if part in ("all", "spectra")}
    seeds = range(int(first), int(first) + int(count)) if part in ("all", "random") else ()
    times = []
    for name, job in (jobs | {f"seed {seed}": random_spectrum(seed) for seed in seeds}).items():
        times.append(seconds(job) / unit)
        if part != "all":
            print(f"| {name} | {times[-1]:.2f} | |", flush=True)
    if times:
        middle, most = np.median(times), np.quantile(times, 0.95, method="lower")
        found = f"{middle:.2f}, {most:.2f}, {max(times):.2f}"
        print(f"| {len(times)} spectra to a cdf: median, 95%, worst | {found} | 1, 4, 15 |")
    for group, jobs in ("slow", SLOW), ("others", OTHERS):
        for name, (target, job) in jobs.items() if part in ("all", group) else ():
            print(f"| {name} | {seconds(job) / unit:.2f} | {target} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
