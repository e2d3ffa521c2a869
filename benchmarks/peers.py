"""rmtsym beside its peers, in one run. Prints the tables in docs/performance.md.

Times are CPU seconds on one thread: the best of a few rounds, in which the rivals take turns.
Before each cold call sympy's cache is emptied, and the law is built anew.
"""

import json
import os
import resource
import subprocess
import sys
import time
import warnings
from fractions import Fraction
from math import comb
from pathlib import Path

import numpy as np
import oracle
import rmtool
import sympy as sp
from freealg.distributions import DeformedMarchenkoPastur
from random_laws import built
from TracyWidom import TracyWidom

import rmtsym as rmt

ROUNDS = 3


def atoms(values, *weights):
    weights = weights or [1] * len(values)
    return "atoms", values, [Fraction(weight, sum(weights)) for weight in weights]


def wishart(p, q=1):
    return "wishart", Fraction(p, q)


_SUM = "sum", ("semicircle", 1), wishart(1, 2)
_THREE = "sum", _SUM, atoms([-1, 1])
# Laws whose density rmtool gets right, each with a range that holds its support.
LAWS = {
    "W(1/4)": (wishart(1, 4), 0.01, 2.5),
    "S + W(1/2)": (_SUM, -2, 4),
    "Atoms([1, 3, 7]) @ W(1/10)": (("product", atoms([1, 3, 7]), wishart(1, 10)), 0.1, 11),
    "Atoms([1, 3, 4]) @ W(1/10)": (("product", atoms([1, 3, 4]), wishart(1, 10)), 0.1, 7),
    "two coins": (("sum", atoms([-1, 1]), atoms([-1, 1])), -2.2, 2.1),
    "surviving atoms": (("sum", atoms([0, 1], 4, 1), atoms([0, 2])), -0.3, 3.4),
    "W(1/2) @ W(1/4)": (("product", wishart(1, 2), wishart(1, 4)), 0.01, 4.5),
    "W(1) @ W(1)": (("product", wishart(1), wishart(1)), 0.01, 7),
    "a sum of three": (_THREE, -3, 5),
    "a sum of four": (("sum", _THREE, atoms([0, 3], 2, 1)), -3, 8),
}


def race(*rivals, rounds=ROUNDS):
    """Each one's best time, and what each returned."""
    times, results = np.full(len(rivals), np.inf), [None] * len(rivals)
    for _ in range(rounds):
        for k, rival in enumerate(rivals):
            sp.core.cache.clear_cache()
            start = time.process_time()
            results[k] = rival()
            times[k] = min(times[k], time.process_time() - start)
    return times, results


def density_errors(model, x, results, samples=40):
    """The largest error of each at some of the points, as a share of the peak."""
    i = np.linspace(0, len(x) - 1, samples).astype(int)
    truth = np.array([oracle.stieltjes(model, point, 1e-30, 1e6).imag / np.pi for point in x[i]])
    return [np.abs(np.ravel(result)[i] - truth).max() / truth.max() for result in results]


def polynomial(model):
    match model:
        case "semicircle", 1:
            return rmtool.wignerpol()
        case "wishart", ratio:
            return rmtool.wishartpol(sp.S(ratio))
        case "atoms", values, weights:
            return rmtool.atomLmz(values, [*map(sp.S, weights)])
        case "product", first, ("wishart", ratio):
            return rmtool.AtimesWish(polynomial(first), sp.S(ratio))
        case "sum", first, second:
            return rmtool.AplusB(polynomial(first), polynomial(second))


def cold(model, low, high):
    x = np.linspace(low, high, 2000)
    times, results = race(
        lambda: built(model).pdf(x), lambda: rmtool.Lmz2pdf(polynomial(model), x).best_density()
    )
    return times, density_errors(model, x, results), race(lambda: built(model).cdf(x))[0][0]


def warm():
    model, low, high = LAWS["Atoms([1, 3, 7]) @ W(1/10)"]
    x, law, curve = np.linspace(low, high, 10**5), built(model), polynomial(model)
    law.pdf(x)
    times, results = race(lambda: law.pdf(x), lambda: rmtool.Lmz2pdf(curve, x).best_density())
    return times, density_errors(model, x, results)


def marchenko_pastur():
    x = np.linspace(0.01, 2.5, 10**6)

    def formula(c=0.25):
        low, high = (1 - np.sqrt(c)) ** 2, (1 + np.sqrt(c)) ** 2
        return np.sqrt(np.maximum((high - x) * (x - low), 0)) / (2 * np.pi * c * x)

    times, results = race(lambda: rmt.MarchenkoPastur(0.25).pdf(x), formula, rounds=20)
    return times, density_errors(wishart(1, 4), x, results)


def moments():
    c = sp.Symbol("c")

    def ours():
        law = rmt.MarchenkoPastur(own := sp.Dummy())  # a new symbol, which no cache has seen
        return [law.moment(k).xreplace({own: c}) for k in range(11)]

    times, results = race(ours, lambda: rmtool.Lmz2MomS(rmtool.wishartpol(c), 10))
    narayana = [sum(c**j * comb(k, j) * comb(k, j + 1) for j in range(k)) / k for k in range(1, 11)]
    misses = ([sp.expand(a - b) for a, b in zip(r[1:], narayana, strict=True)] for r in results)
    return times, [float(any(miss)) for miss in misses]


def hand_loop(values, c, x):
    u, density = 1j, []
    for z in x + 1e-5j:
        before = np.inf
        while abs(u - before) >= 1e-6:
            before, u = u, 1 / (-z + c * np.mean(values / (1 + u * values)))
        density.append((u + (1 - c) / z).imag / (c * np.pi))
    return density


def population():
    values, x = np.random.default_rng(0).uniform(1, 10, 1000), np.linspace(0.1, 16, 2000)
    times, results = race(
        lambda: (rmt.Atoms(values) @ rmt.MarchenkoPastur(0.1)).pdf(x),
        lambda: hand_loop(values, 0.1, x),
    )
    return times, density_errors(("product", atoms([*values]), wishart(1, 10)), x, results, 12)


def three_values():
    model, low, high = LAWS["Atoms([1, 3, 7]) @ W(1/10)"]
    x = np.linspace(low, high, 2000)
    times, results = race(
        lambda: built(model).pdf(x),
        lambda: DeformedMarchenkoPastur([1, 3, 7], [1 / 3] * 3, 0.1).density(x),
    )
    return times, density_errors(model, x, results)


def tracy_widom():
    x, rivals = np.linspace(-8, 6, 10**5), (rmt.TracyWidom(2), TracyWidom(beta=2))
    times, _ = race(*(lambda rival=rival: rival.cdf(x) for rival in rivals), rounds=20)
    data = json.loads((Path(__file__).parents[1] / "tests/data/tracy_widom.json").read_text())
    s, truth = np.array(data["precise"]["2"]).T[:2]
    return times, [np.abs(rival.cdf(s) - truth).max() for rival in rivals]


def double_descent():
    def model(psi):
        return rmt.models.RandomFeatures(rmt.activations.tanh, 0.5, psi, 1e-3, noise_variance=0.25)

    psi = np.geomspace(0.05, 5, 1000)
    times, (curve, draw) = race(
        lambda: model(psi).test_error(), lambda: model(psi[350]).simulate(1000, rng=0)
    )
    return times, [None, abs(draw["test_error"] / curve[350] - 1)]


def eigenvalues(law):
    times, results = race(
        lambda: law.eigenvalues(2000, rng=0), lambda: np.linalg.eigvalsh(law.matrix(2000, rng=0))
    )
    return times, [np.abs(law.cdf(r) - (np.arange(2000) + 0.5) / 2000).max() for r in results]


def imports():
    def seconds(modules):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([sys.executable, "-c", f"import {modules}"], check=True, env=compiling)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])

    compiling = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    rivals = "rmtsym", "sympy, scipy.linalg, scipy.special"
    return np.min([[*map(seconds, rivals)] for _ in range(7)], axis=0), [None, None]


def cells(times, errors):
    shown = [f"{1000 * t:.3g} ms" if t < 1 else f"{t:.3g} s" for t in times]
    parts = [s if e is None else f"{s}, {e:.0e}" for s, e in zip(shown, errors, strict=True)]
    return " | ".join([*parts, f"{times[1] / times[0]:.3g}"]).replace("0e+00", "exact")


def main():
    warnings.filterwarnings("ignore", module="rmtool|freealg")
    print("| Law | rmtsym | rmtool | Speed-up | With the table |\n|---|---|---|---|---|")
    found = []
    for name, law in LAWS.items():
        found.append(cold(*law))
        print(f"| {name} | {cells(*found[-1][:2])} | {1000 * found[-1][2]:.0f} ms |", flush=True)
    times, errors, tables = zip(*found, strict=True)
    overall = np.exp(np.log(times).mean(axis=0)), np.max(errors, axis=0)
    with_table = [np.exp(np.log(tables).mean()), overall[0][1]], [None, None]
    rows = [
        ("Cold: a law and 2000 densities", "rmtool", 2, lambda: overall),
        ("Cold: a law and its cdf", "rmtool's densities", 3, lambda: with_table),
        ("Cold: a population of 3 values", "freealg", 1, three_values),
        ("Warm: 10⁵ densities", "rmtool", 100, warm),
        ("Marchenko–Pastur, 10⁶ densities", "its formula in numpy", 1 / 1.5, marchenko_pastur),
        ("Ten moments in a symbolic ratio", "rmtool", 50, moments),
        ("Cold: a population of 1000 values", "a fixed-point loop", 10, population),
        ("Tracy–Widom, 10⁵ values of the cdf", "tracywidom", 1 / 2, tracy_widom),
        ("Double descent at 1000 points", "simulating one point", 20, double_descent),
        ("GOE eigenvalues", "a dense matrix", 8, lambda: eigenvalues(rmt.Semicircle())),
        ("Wishart eigenvalues", "a dense matrix", 8, lambda: eigenvalues(rmt.MarchenkoPastur(0.5))),
        ("`import rmtsym`", "sympy and scipy", 1 / 1.3, imports),
    ]
    print("\n| Work | Rival | rmtsym | The rival | Speed-up | Aim |\n|---|---|---|---|---|---|")
    for work, rival, aim, measure in rows:
        times, errors = measure()
        verdict = "" if times[1] / times[0] >= aim else ", missed"
        print(f"| {work} | {rival} | {cells(times, errors)} | {aim:.3g}{verdict} |", flush=True)


if __name__ == "__main__":
    main()
