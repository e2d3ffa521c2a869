"""Random expressions in random and deterministic matrices, each checked in two ways.

The printed theorem, read back with numpy, must give what `solve` gives. And both must agree with
the expression itself, which this script draws without the toolkit's reader.

    python benchmarks/random_expressions.py FIRST_SEED COUNT
"""

import sys
from collections import Counter
from functools import reduce

import numpy as np
import sympy as sp
from scipy import stats

import rmtsym as rmt
from rmtsym.matrices._functions import EntrywiseFunction, MatrixFunction
from rmtsym.matrices._symbols import HaarCorner

d, n, ridge, weight, target = sp.symbols("d n ridge weight target", positive=True)
SIDES = {d: 96, n: 144}


def numeric(expression, values):
    """A sympy expression in matrices, at arrays and numbers."""
    if expression in values:
        value = values[expression]
        if expression.is_Matrix and np.ndim(value) == 1:
            return np.diag(value) if expression.cols != 1 else value[:, None]
        return value
    if isinstance(expression, sp.Identity | sp.ZeroMatrix):
        shape = [int(numeric(sp.S(side), values)) for side in expression.shape]
        return np.eye(*shape) * expression.is_Identity
    if expression.is_Atom:
        return float(expression)
    if isinstance(expression, sp.BlockMatrix):
        return np.block([[numeric(b, values) for b in row] for row in expression.blocks.tolist()])
    if isinstance(expression, EntrywiseFunction):
        return expression.args[1](numeric(expression.args[0], values))
    numbers = {s: v for s, v in values.items() if s.is_Symbol}
    if isinstance(expression, MatrixFunction):
        spectrum, vectors = np.linalg.eigh(numeric(expression.args[0], values))
        own = expression.args[1].xreplace(numbers)
        function = sp.lambdify(own.variables, own.expr)
        return (vectors * function(spectrum)) @ vectors.T
    if expression.has(sp.Integral, sp.I):  # a coefficient of an activation
        inner = {part: numeric(part, values) for part in expression.atoms(sp.Trace)}
        return complex(expression.xreplace(inner).xreplace(numbers).evalf(20)).real
    if isinstance(expression, sp.log) and expression.has(sp.Determinant):
        (determinant,) = expression.atoms(sp.Determinant)
        sign, value = np.linalg.slogdet(numeric(determinant.arg, values))
        return value + np.pi * 1j if sign.real < 0 and not expression.has(sp.Abs) else value
    parts = [numeric(part, values) for part in expression.args]
    if isinstance(expression, sp.MatPow):
        if expression.exp.is_Integer:
            return np.linalg.matrix_power(parts[0], int(parts[1]))
        spectrum, vectors = np.linalg.eigh(parts[0])
        return (vectors * spectrum.clip(0) ** parts[1]) @ vectors.T
    rules = {
        sp.Add: lambda: sum(parts),
        sp.Mul: lambda: reduce(np.dot, parts),
        sp.Pow: lambda: parts[0] ** parts[1],
        sp.Transpose: lambda: parts[0].T,
        sp.Adjoint: lambda: parts[0].conj().T,
        sp.Trace: lambda: np.trace(parts[0]).real,
        sp.Function: lambda: np.real_if_close(complex(expression.func(*parts)), 1e6)[()],
    }
    return next(rule for kind, rule in rules.items() if isinstance(expression, kind))()


def with_sides(values):
    """The values, with the sides that their arrays show."""
    arrays = {m: np.shape(v) for m, v in values.items() if m.is_Matrix}
    return {m.rows: shape[0] for m, shape in arrays.items() if m.rows.is_Symbol} | values


def by_theorem(system, values):
    """The targets from the printed theorem, and the largest relative miss of its fixed point."""
    known = with_sides(values) | system.solve_fixed_point(values)
    linear = [unknown for unknown in system.unknowns if unknown not in known]
    invariants = sp.Tuple(*system.definitions.values()).atoms(rmt.InvariantMatrix)
    known |= {m: quantiles(m.law, known[m.rows]) for m in invariants}

    def completed(guess):
        own = known | dict(zip(linear, guess, strict=True))
        for name, meaning in system.definitions.items():
            own[name] = numeric(meaning, own)
        return own

    def misses(own):
        sums = (sp.Add.make_args(_opened(e.lhs - e.rhs)) for e in system.fixed_point)
        terms = [[numeric(term, own) for term in total] for total in sums]
        return np.array([*map(sum, terms)]), np.array([np.abs(row).sum() for row in terms])

    guess = np.ones(len(linear))  # an equation may divide by an earlier unknown
    for _ in range(6 * bool(linear)):  # Newton's method, which ends on a triangular system
        start, *moved = (
            misses(completed(guess + step))[0][-len(linear) :] for step in (0, *np.eye(len(linear)))
        )
        guess = guess - np.linalg.solve(np.transpose(moved) - start[:, None], start)
    miss, size = misses(known := completed(guess))
    results = {name: numeric(formula, known) for name, formula in system.formulas.items()}
    return results, (np.abs(miss) / np.maximum(size, 1)).max(initial=0)


def _opened(total):
    """Multiplied out, unless it is so long that this would take minutes."""
    return sp.expand_mul(total, deep=sp.count_ops(total) < 200)


def quantiles(law, side):
    return law.ppf((np.arange(side) + 0.5) / side)


def drawn(expression, values, rng):
    """The expression at one draw of its random matrices."""
    known = with_sides(values)
    for matrix in sorted(expression.atoms(sp.MatrixSymbol) - known.keys(), key=str):
        shape = [int(numeric(sp.S(side), known)) for side in matrix.shape]
        is_complex = matrix.has_complex_entries
        own = rng.standard_normal(shape)
        own = (own + 1j * rng.standard_normal(shape)) / 2**0.5 if is_complex else own
        if isinstance(matrix, rmt.InvariantMatrix):
            vectors = np.linalg.qr(own)[0]
            own = (vectors * quantiles(matrix.law, shape[0])) @ vectors.T
        elif isinstance(matrix, rmt.WignerMatrix):
            own = (own + own.conj().T) / 2**0.5
        elif isinstance(matrix, rmt.HaarMatrix | HaarCorner):
            side = int(numeric(matrix.args[3], known)) if type(matrix) is HaarCorner else shape[0]
            group = stats.unitary_group if is_complex else stats.ortho_group
            own = group.rvs(side, random_state=rng)[: shape[0], : shape[1]]
        known[matrix] = own
    return numeric(expression, known)


class Writer:
    """Random expressions of bounded norm, with a value for each deterministic matrix in them."""

    def __init__(self, seed):
        self.rng, self.values, self.inverses = np.random.default_rng(seed), dict(SIDES), 0
        self.values |= {ridge: self.rng.uniform(0.3, 1.5), weight: self.rng.uniform(0.3, 1)}

    def choice(self, *options):
        return options[self.rng.integers(len(options))]

    def given(self, matrix, value):
        self.values.setdefault(matrix, value)
        return matrix

    def mirrored(self, matrix):
        return matrix.T

    def letter(self, rows, columns):
        name, shape = self.choice("1", "1", "2") + f"{rows}{columns}", (SIDES[rows], SIDES[columns])
        kind = self.choice(
            *["gaussian"] * 3,
            "plain",
            *["covariance", "covariance", "invariant"] * (rows == columns),
        )
        if kind == "gaussian":
            if str(rows) > str(columns) or (rows == columns and self.choice(0, 1)):
                return rmt.GaussianMatrix(f"Z{name[0]}{columns}{rows}", columns, rows).T / sp.sqrt(
                    n
                )
            return rmt.GaussianMatrix(f"Z{name}", rows, columns) / sp.sqrt(n)
        noise = self.rng.standard_normal(shape) / 24
        if kind == "plain":
            return self.given(
                sp.MatrixSymbol(f"A{name}", rows, columns), np.eye(*shape) / 2 + noise
            )
        if kind == "invariant":
            return rmt.InvariantMatrix(f"C{name}", [0.5, 1, 1.5][: int(name[0]) + 1], rows)
        ramp = np.linspace(0.2, 1.5, shape[0])
        value = self.choice(ramp, np.diag(ramp[::-1]) / 2 + 2 * noise @ noise.T)
        return self.given(rmt.CovarianceMatrix(f"S{name}", rows), value) ** self.choice(
            1, sp.S.Half
        )

    def vector(self, side):
        if self.choice(0, 0, 1):
            return rmt.GaussianMatrix(f"e{side}", side, 1) / sp.sqrt(side)
        value = 1 + self.rng.standard_normal(SIDES[side])
        return self.given(sp.MatrixSymbol(f"v{side}", side, 1), value / np.linalg.norm(value))

    def positive(self, side, depth):
        """A matrix that is safe to invert. Not all are symmetric."""
        root = self.matrix(side, self.choice(d, n), depth)
        extra = self.choice(0, 0, 0, "sum", "skew", "spike")
        result = root @ self.mirrored(root) + ridge * sp.Identity(side)
        if extra == "sum":
            other = self.letter(side, self.choice(d, n))
            return result + weight * other @ self.mirrored(other)
        if extra == "skew":
            other = self.letter(side, side)
            return result + (other - self.mirrored(other)) / 4
        vector = self.vector(side) if extra else None
        return result + 2 * vector @ vector.T if extra else result

    def matrix(self, rows, columns, depth):
        may_invert = rows == columns and self.inverses < 2
        kind = (
            self.choice("product", "product", "sum", *["inverse"] * 3 * may_invert)
            if depth
            else "letter"
        )
        if kind == "inverse":
            self.inverses += 1
            return self.positive(rows, self.choice(0, 1, depth - 1)).inv()
        if kind == "product":
            middle = self.choice(d, n)
            return self.matrix(rows, middle, depth - 1) @ self.matrix(
                middle, columns, self.choice(0, depth - 1)
            )
        if kind == "sum":
            return self.matrix(rows, columns, depth - 1) + weight * self.letter(rows, columns)
        return self.letter(rows, columns)

    def target(self):
        kind, side = self.choice("trace", "trace", "form", "form", "determinant"), self.choice(d, n)
        if kind == "determinant":
            self.inverses += 1
            return sp.log(sp.Determinant(self.positive(side, 2))) / side
        root = self.matrix(side, other := self.choice(d, n), 2)
        whole = root @ self.matrix(other, other, self.choice(0, 0, 1)) @ self.mirrored(root)
        if kind == "trace":
            return sp.Trace(whole) / side
        vector = self.vector(side)
        return sp.Trace(vector.T @ whole @ vector)


class WideWriter(Writer):
    """With Wigner, Haar and complex matrices too, and functions, blocks and activations."""

    def mirrored(self, matrix):
        return matrix.adjoint()

    def letter(self, rows, columns):
        name, is_complex = self.choice("1", "1", "2"), self.choice(False, True)
        squares = ["wigner", "haar", "function"] * (rows == columns)
        kind = self.choice("other", "other", "complex", "activation", *squares)
        if kind == "other":
            return super().letter(rows, columns)
        if kind == "activation":
            return self.features(name, rows, columns)
        if kind == "function":
            ramp, t = np.linspace(0.2, 1.5, SIDES[rows]), sp.Symbol("t")
            base = self.choice(
                self.given(rmt.CovarianceMatrix(f"R{rows}", rows), ramp),
                rmt.InvariantMatrix(f"D{rows}", [0.5, 1.5], rows),
            )
            return self.choice(base, base**0.3, base.apply(sp.Lambda(t, 1 / (weight + t))))
        name += f"{rows}{columns}" + "c" * is_complex
        if kind == "complex":
            own = rmt.GaussianMatrix(f"Y{name}", rows, columns, complex=True) / sp.sqrt(n)
        elif kind == "wigner":
            own = rmt.WignerMatrix(f"H{name}", rows, complex=is_complex) / sp.sqrt(2 * rows)
        else:
            own = rmt.HaarMatrix(f"U{name}", rows, complex=is_complex)
        return self.choice(own, own, own.adjoint().T, *[own.T, own.adjoint()] * (rows == columns))

    def features(self, name, rows, columns):
        """The second data set shares the weights of the first, and has a covariance."""
        data = rmt.GaussianMatrix(f"Z{name}{rows}d" if rows == d else f"Z{name}dn", d, rows).T
        if name == "2":
            data @= sp.sqrt(self.given(rmt.CovarianceMatrix("P", d), np.linspace(1, 2, SIDES[d])))
        argument = data @ rmt.GaussianMatrix(f"W{columns}", d, columns) / sp.sqrt(d)
        function = self.choice(rmt.activations.erf, rmt.activations.sign, rmt.activations.sin)
        return function(self.choice(1, 1, 2) * argument) / sp.sqrt(n)

    def matrix(self, rows, columns, depth):
        if not (depth and not self.inverses and self.choice(0, 0, 1)):
            return super().matrix(rows, columns, depth)
        self.inverses += 2
        left, right, root = (
            sp.BlockMatrix([[self.letter(part, side)] for part in (d, n)])
            for side in (rows, columns, self.choice(d, n))
        )
        middle = (root @ self.mirrored(root) + ridge * sp.Identity(d + n)).inv()
        return (
            self.mirrored(self.choice(left, root) if root.cols == rows else left) @ middle @ right
        )


def check(seed, draws=40):
    """The verdict on one expression, and what to print about it. Odd seeds have more kinds."""
    writer = (WideWriter if seed % 2 else Writer)(seed)
    formula = writer.target() * sp.Trace(rmt.CovarianceMatrix("One", d)) / d
    values = writer.values | {rmt.CovarianceMatrix("One", d): np.ones(SIDES[d])}
    try:
        system = rmt.derive({target: formula})
        value = system.solve(values)[target]
    except rmt.RmtsymError as error:
        return "too large" if type(error) is rmt.TooLargeError else "refused", f"{formula}: {error}"
    rng = np.random.default_rng(seed)
    simulated = [drawn(formula, values, rng) for _ in range(draws)]
    mean, spread = np.mean(simulated), np.std(simulated, ddof=1)
    # Finite size moves a mean by about its size over the side, or by the spread of a trace.
    bound = 4.5 * spread / draws**0.5 + (4 * abs(value) + 1) / SIDES[d] + spread / 2
    if not abs(value - mean) <= bound:
        return "wrong", f"{formula}: {value} against {mean} ± {spread / draws**0.5}"
    try:
        results, miss = by_theorem(system, values)
    except (rmt.TooLargeError, rmt.NoClosedFormError) as error:
        return "right, without a theorem", f"{formula}: {error}"
    if not np.max([abs(results[target] - value) / max(abs(value), 1), miss]) < 1e-8:
        return "wrong theorem", f"{formula}: {results[target]} against {value}, miss {miss}"
    return "right", ""


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:3])
    tally = Counter()
    for seed in range(first, first + count):
        verdict, detail = check(seed)
        tally[verdict] += 1
        if detail:
            print(seed, verdict, detail, flush=True)
    print(dict(tally))
