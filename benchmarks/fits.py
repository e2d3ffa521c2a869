"""How often the intervals of `inference.fit` cover the truth, and how often it rejects.

python benchmarks/fits.py FIRST_SEED COUNT
"""

import sys

import numpy as np
import sympy as sp

import rmtsym as rmt
from rmtsym.inference import fit

a, b, c = sp.symbols("a b c")
SIDE, SAMPLES = 100, 200


def covariance(variances):
    def draw(rng):
        x = rng.standard_normal((SAMPLES, SIDE)) * np.sqrt(np.resize(variances, SIDE))
        return np.linalg.eigvalsh(x.T @ x / SAMPLES)

    return draw


def wigner(rng):
    noise = rng.standard_normal((SIDE, SIDE))
    return np.linalg.eigvalsh(
        np.diag(np.resize([-1, 1], SIDE)) + (noise + noise.T) / (2 * SIDE) ** 0.5
    )


WHITE, TWO = rmt.MarchenkoPastur(0.5, a), rmt.Atoms([a, b]) @ rmt.MarchenkoPastur(0.5)
CASES = {  # a law, its true values, the data, and the number of outliers
    "white, with the ratio unknown": (rmt.MarchenkoPastur(c, a), {a: 1, c: 0.5}, covariance(1), 0),
    "atoms 1 and 3": (TWO, {a: 1, b: 3}, covariance([1, 3]), 0),
    "white, with 5, 10 and 20": (WHITE, {a: 1}, covariance([5, 10, 20, *[1] * 97]), 3),
    "±1 plus a Wigner matrix": (rmt.Atoms([-a, a]) + rmt.Semicircle(b), {a: 1, b: 1}, wigner, 0),
    "uniform on [0.6, 1.4], fitted as white": (
        WHITE,
        {a: 1},
        covariance(np.linspace(0.6, 1.4, SIDE)),
        0,
    ),
}


def rates(name, seeds):
    """The share of 95% intervals that cover, and that of fits that are rejected."""
    law, truth, draw, outliers = CASES[name]
    covers, rejections = [], []
    for rng in map(np.random.default_rng, seeds):
        found = fit(law, draw(rng), {s: 0.8 * v for s, v in truth.items()}, outliers, rng)
        covers += [abs(found.values[s] - v) < 1.96 * found.errors[s] for s, v in truth.items()]
        rejections.append(not found.passed)
    return np.mean(covers), np.mean(rejections)


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:3])
    print("| Matrix | Intervals that cover | Rejected |\n|---|---|---|")
    for name in CASES:
        cover, rejected = rates(name, range(first, first + count))
        print(f"| {name} | {cover:.1%} | {rejected:.1%} |", flush=True)
