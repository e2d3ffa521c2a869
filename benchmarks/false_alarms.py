"""The false-alarm rates in docs/tracy-widom.md. Name a part to run."""

import sys
import warnings

import numpy as np

import rmtsym as rmt


def edges():
    for side, samples in (5, 20), (500, 1500):
        for beta in 1, 2, 4:
            edge = rmt.TracyWidom.wishart(side, samples, beta)
            plain = rmt.TracyWidom.wishart(side, samples, beta, second_order=False)
            values = edge.simulate(20_000, rng=0)["eigenvalues"]
            rates = (f"{np.mean(values > e.isf(0.05)):.1%}" for e in (plain, edge))
            print(f"{side} x {samples}, beta = {beta}", *rates)


def detection(noise, shapes, trials):
    for shape in shapes:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            found = [rmt.spikes.detect(noise(size=shape), 0.05) for _ in range(trials)]
        first = np.array([f.p_values[0] if f.count else 1 for f in found])
        doubted = np.mean([not f.trusted for f in found])
        rates = f"{np.mean(first < 0.05):.1%} {np.mean(first < 0.01):.2%} {doubted:.2%}"
        print(noise.__name__, shape, rates, flush=True)


def gaussian():
    detection(np.random.default_rng(0).normal, [(6, 3), (20, 5), (1000, 10), (10, 1000)], 5000)


def large():
    detection(np.random.default_rng(0).normal, [(110, 220)], 2000)


def others():
    rng = np.random.default_rng(0)
    for noise in rng.uniform, rng.laplace:
        detection(noise, [(200, 60)], 2000)


if __name__ == "__main__":
    {part.__name__: part for part in (edges, gaussian, large, others)}[sys.argv[1]]()
