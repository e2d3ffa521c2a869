"""Exact moments: their speed, and a sweep against plain enumeration. And the verifier's power.

python -m benchmarks.finite_size speed | sweep FIRST_SEED COUNT | verifier FIRST_SEED COUNT
"""

import sys
from functools import reduce
from itertools import product
from math import prod

import numpy as np
import sympy as sp
from scipy.sparse.csgraph import connected_components

import rmtsym as rmt
from benchmarks.random_expressions import numeric
from benchmarks.timing import seconds

d, n, t = sp.symbols("d n t", positive=True)
SIDE = 4
A, B = sp.MatrixSymbol("A", d, d), sp.MatrixSymbol("B", d, d)
KINDS = [
    kind(f"{kind.__name__[0]}{'c' * is_complex}", *sides, complex=is_complex)
    for kind, sides in (
        (rmt.GaussianMatrix, (d, d)),
        (rmt.WignerMatrix, (d,)),
        (rmt.HaarMatrix, (d,)),
    )
    for is_complex in (False, True)
]


def random_traces(rng):
    """Up to three traces of letters, each a matrix, and whether it is transposed and conjugated."""
    letters = []
    for k in rng.choice(len(KINDS), 2, replace=False):
        flags = [0, 1] * rng.integers(1, 3 if letters else 4)
        letters += [(KINDS[k], rng.integers(2), flag) for flag in flags]
        if len(letters) == 6:
            break
    letters += [((A, B)[rng.integers(2)], rng.integers(2), 0) for _ in range(rng.integers(4))]
    order, cuts = rng.permutation(len(letters)), {*rng.integers(1, len(letters), rng.integers(3))}
    return [[letters[k] for k in part] for part in np.split(order, sorted(cuts))]


def as_sympy(traces):
    def matrix(own, transposed, conjugated):
        own = own.adjoint().T if conjugated else own
        return own.T if transposed else own

    return prod(sp.Trace(sp.MatMul(*(matrix(*letter) for letter in word))) for word in traces)


def pairings(places):
    if not places:
        yield []
    for k in range(1, len(places)):
        for rest in pairings(places[1:k] + places[k + 1 :]):
            yield [(places[0], places[k]), *rest]


def classes(links, size):
    graph = np.zeros((size, size))
    graph[tuple(np.reshape(links, (-1, 2)).astype(int).T)] = 1
    return connected_components(graph, directed=False)


def deltas(matrix, uses):
    """The moment of entries (row, column, conjugated), as weights and pairs of equal indices."""
    is_wigner, found = isinstance(matrix, rmt.WignerMatrix), [*pairings([*range(len(uses))])]
    is_complex = matrix.has_complex_entries
    if is_wigner:
        ends = [(j, i) if conjugated else (i, j) for i, j, conjugated in uses]
        for pairs, turns in product(found, product(range(2 - is_complex), repeat=len(uses) // 2)):
            both = zip(pairs, turns, strict=True)
            yield 1, [(ends[a][k], ends[b][k ^ turn ^ 1]) for (a, b), turn in both for k in (0, 1)]
        return
    found = [p for p in found if not is_complex or all(uses[a][2] != uses[b][2] for a, b in p)]
    weights = np.eye(len(found))
    if isinstance(matrix, rmt.HaarMatrix):  # Weingarten's matrix is the inverse of Gram's
        weights = np.linalg.inv(
            [[SIDE ** classes(p + q, len(uses))[0] for p in found] for q in found]
        )
    for j, k in np.argwhere(weights):
        both = enumerate((found[j], found[k]))
        yield weights[j, k], [(uses[a][end], uses[b][end]) for end, p in both for a, b in p]


def enumerated(traces, arrays):
    """The expectation as a sum over pairings, with none of the toolkit's shortcuts."""
    uses, size = {}, 0
    for word in traces:
        for k, (matrix, transposed, conjugated) in enumerate(word):
            ends = size + k, size + (k + 1) % len(word)
            uses.setdefault(matrix, []).append((*ends[:: -1 if transposed else 1], conjugated))
        size += len(word)
    total, fixed = 0, [(arrays[m], i, j) for m in arrays for i, j, _ in uses.get(m, ())]
    for choice in product(*([*deltas(m, own)] for m, own in uses.items() if m not in arrays)):
        count, label = classes([link for _, links in choice for link in links], size)
        operands = [x for array, i, j in fixed for x in (array, [label[i], label[j]])]
        operands += [x for k in range(count) for x in (np.ones(SIDE), [k])]
        total += prod(weight for weight, _ in choice) * np.einsum(*operands, [])
    return total


def at(formula, values):
    if isinstance(formula, sp.Piecewise):
        ((formula, condition),) = formula.args
        assert condition.xreplace({s: v for s, v in values.items() if s.is_Symbol})
    return numeric(formula, values)


def error(seed):
    rng = np.random.default_rng(seed)
    traces, arrays = random_traces(rng), {m: rng.standard_normal((SIDE, SIDE)) for m in (A, B)}
    truth = enumerated(traces, arrays)
    return abs(at(rmt.expectation(as_sympy(traces)), {**arrays, d: SIDE}) - truth) / (
        1 + abs(truth)
    )


def sweep(first, count):
    print("largest error:", max(map(error, range(first, first + count))))


def verifier(first, count):
    X, ridge = rmt.GaussianMatrix("X", n, d), sp.Rational(1, 2)
    trace = sp.Trace((X.T @ X / n + ridge * sp.Identity(d)).inv()) / d
    for ratio in 0.5, 1, 2:
        right, wrong = (rmt.derive({t: k * trace}, {d / n: ratio}) for k in (1, 1.01))
        seeds = range(first, first + count)
        alarms = (
            sum(not rmt.verify(own, 100, rng=k, against=right) for k in seeds)
            for own in (right, wrong)
        )
        print(f"d/n = {ratio}: {next(alarms)} false alarms, and {next(alarms)} errors of 1% caught")


def speed():
    from haarpy import weingarten_orthogonal

    from rmtsym._algebra.wick.weingarten import denominator, numerators

    def ours():
        below = sp.factor(sp.Poly([*map(int, denominator(5, True).coeffs())][::-1], n).as_expr())
        tops = ([*map(int, own.coeffs())][::-1] for own in numerators(5, True).values())
        return [sp.Poly(top, n).as_expr() / below for top in tops]

    unit = seconds(np.linalg.eigvalsh, rmt.ensembles.goe(2000, 0))
    fast = seconds(ours)
    slow = seconds(lambda: [weingarten_orthogonal(own, n) for own in numerators(5, True)])
    print(f"Weingarten: {fast:.4f} s, and haarpy {slow:.1f} s. The unit is {unit:.2f} s.")
    X, G, U = rmt.GaussianMatrix("X", n, d), KINDS[0], KINDS[4]
    S, T = rmt.CovarianceMatrix("S", d), rmt.CovarianceMatrix("T", d)
    cases = {
        "W**20": (X.T @ X) ** 20,
        "16 letters": reduce(sp.MatMul, [G.T if k == "1" else G for k in "0010110001011101"]),
        "(S U T U.T)**6": (S @ U @ T @ U.T) ** 6,
        "the same, not symmetric": (A @ U @ B @ U.T) ** 6,
    }
    for name, matrix in cases.items():
        print(f"{name}: {seconds(rmt.expectation, sp.Trace(matrix)) / unit:.2f} units")


if __name__ == "__main__":
    {own.__name__: own for own in (speed, sweep, verifier)}[sys.argv[1]](*map(int, sys.argv[2:]))
