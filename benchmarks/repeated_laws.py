"""Compare the densities of laws that repeat a matrix with their exact moments.

    python benchmarks/repeated_laws.py [hard]

The density comes from the pencil or its equation, and the moments from counting non-crossing
partitions, so the two share nothing but the expression.
"""

import sys
import time
import warnings
from collections import Counter
from itertools import combinations_with_replacement, product

import numpy as np

import rmtsym as rmt

TOLERANCE = 1e-8

PLAIN = {
    "semicircle": rmt.Semicircle(),
    "W(1/2)": rmt.MarchenkoPastur(0.5),
    "W(1)": rmt.MarchenkoPastur(1),
    "W(2)": rmt.MarchenkoPastur(2),
    "[0, 1]": rmt.Uniform(0, 1),
    "[-1, 1]": rmt.Uniform(-1, 1),
    "arcsine": rmt.Arcsine(),
    "projection": rmt.Atoms([0, 1], [0.3, 0.7]),
    "{1, 3}": rmt.Atoms([1, 3]),
    "{2, 3}": rmt.Atoms([2, 3]),
    "{1, 2, 6}": rmt.Atoms([1, 2, 6]),
    "{-1, 1}": rmt.Atoms([-1, 1]),
    "50 atoms": rmt.Atoms(range(50)),
    "mixture": rmt.Mixture([rmt.Uniform(0, 1), rmt.Atoms([2])]),
    "free sum": rmt.Semicircle() + rmt.Uniform(0, 1),
}
HARD = {
    "{1, 1000}": rmt.Atoms([1, 1000]),
    "[1, 1.0001]": rmt.Uniform(1, 1.0001),
    "W(1e-4)": rmt.MarchenkoPastur(1e-4),
    "thin semicircle": rmt.Semicircle(1e-6) + 3,
    "rare atom": rmt.Atoms([0, 1], [0.9999, 0.0001]),
    "W(1 + 1e-6)": rmt.MarchenkoPastur(1.000001),
    "inverse W": rmt.MarchenkoPastur(0.5) ** -1,
    "W @ W": rmt.MarchenkoPastur(0.5) @ rmt.MarchenkoPastur(0.2),
    "1000 floats": rmt.Atoms(np.random.default_rng(0).uniform(1, 3, 1000)),
}
FORMS = {"ABA - B": lambda a, b: a @ b @ a - b, "AB + BA": lambda a, b: a @ b + b @ a}


def cases(hard):
    """The anticommutator is symmetric in its two laws, so it takes each pair once."""
    if hard:
        pairs = list(product(HARD, ["semicircle", "[0, 1]", "{1, 3}"]))
        ordered = pairs + [pair[::-1] for pair in pairs]
    else:
        pairs, ordered = combinations_with_replacement(PLAIN, 2), product(PLAIN, repeat=2)
    return [("ABA - B", *pair) for pair in ordered] + [("AB + BA", *pair) for pair in pairs]


def worst_error(law):
    """Each moment's error is in units of the same power of the sixth moment's root."""
    unit = float(law.moment(6)) ** (1 / 6)
    return max(
        abs(law.expect(lambda x, k=k: x**k) - float(law.moment(k))) / unit**k
        for k in (0, 1, 2, 3, 6)
    )


def outcome(form, first, second):
    laws = PLAIN | HARD
    try:
        error = worst_error(FORMS[form](laws[first].copy(), laws[second].copy()))
    except rmt.RmtsymError as refusal:
        return "refused", repr(refusal)
    return ("right" if error < TOLERANCE else "WRONG"), error


if __name__ == "__main__":
    warnings.simplefilter("error")
    tally, worst = Counter(), 0.0
    for case in cases(hard="hard" in sys.argv):
        start = time.process_time()
        verdict, detail = outcome(*case)
        tally[verdict] += 1
        worst = max(worst, detail) if verdict == "right" else worst
        print(*case, verdict, f"{time.process_time() - start:.1f} s", detail, sep=" | ", flush=True)
    print(dict(tally), f"largest error {worst:.1e}")
