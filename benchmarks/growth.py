"""Time and memory at the usual size and at ten times it, and how soon the limits refuse.

Prints the last two tables in docs/performance.md. Each job has a process of its own, capped at 3 GB
and two minutes. Times are CPU seconds, and memory is the process's peak.
"""

import multiprocessing
import resource
import time
from functools import reduce

import numpy as np
import sympy as sp

import rmtsym as rmt

c, m, z = sp.symbols("c m z")
W = rmt.MarchenkoPastur


def population(count):
    return rmt.Atoms(np.random.default_rng(0).uniform(1, 10, count)) @ W(0.1)


def three():
    return rmt.Atoms([1, 3, 7]) @ W(0.1)


def grid(count):
    return np.linspace(0.1, 16, count)


def nested(step):
    return reduce(lambda law, _: step(law), range(10**6), W(0.5))


GROWTH = {
    "`pdf` at 2000 points, of n population values": (1000, lambda n: population(n).pdf(grid(2000))),
    "the table of n population values": (1000, lambda n: population(n).cdf(5)),
    "`pdf` at n points": (10**6, lambda n: three().pdf(grid(n))),
    "`cdf` at n points, of 1000 population values": (
        10**6,
        lambda n: population(1000).cdf(grid(n)),
    ),
    "`stieltjes` at n points": (10**6, lambda n: three().stieltjes(grid(n) + 0.1j)),
    "n moments": (10, lambda n: [*map(three().moment, range(n + 1))]),
    "n moments in a symbolic ratio": (10, lambda n: [*map(W(c).moment, range(n + 1))]),
}
LIMITS = {
    "an equation of degree 1000": lambda: rmt.from_equation((m + z + 1) ** 1000 + m * z, m, z),
    "the equation of 1000 population values": lambda: population(1000).equation(m, z),
    "a sum of 10⁶ matrices": lambda: nested(lambda law: law + W(1)),
    "10⁶ nested inverses": lambda: nested(lambda law: (law + 1) ** -1),
    "10⁶ nested squares": lambda: nested(lambda law: (law + 1) ** 2),
    "moment 10⁶": lambda: three().moment(10**6),
    "moment 300 of a 24th power": lambda: (three() ** 24).moment(300),
    "a matrix of side 10⁶": lambda: three().matrix(10**6),
    "10¹² draws": lambda: three().rvs(10**12),
}


def measured(name, size=None):
    resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
    three().cdf(1)  # which loads the modules that wait for their first use
    start, refused = time.process_time(), False
    try:
        LIMITS[name]() if size is None else GROWTH[name][1](size)
    except rmt.TooLargeError:
        refused = True
    if refused != (size is None):
        raise AssertionError(f"{name} was {'' if refused else 'not '}refused")
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def cell(*job):
    with multiprocessing.Pool(1) as pool:
        return "{:.2g} s, {:.0f} MB".format(*pool.apply_async(measured, job).get(600))


if __name__ == "__main__":
    print("| Work | n | At n | At 10n |\n|---|---|---|---|")
    for name, (size, _) in GROWTH.items():
        print(f"| {name} | {size:,} | {cell(name, size)} | {cell(name, 10 * size)} |", flush=True)
    print("\n| Request | Refused after |\n|---|---|")
    for name in LIMITS:
        print(f"| {name} | {cell(name)} |", flush=True)
