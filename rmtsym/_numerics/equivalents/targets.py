"""The targets of a deterministic equivalent, to nearly full precision or not at all.

Their formulas may cancel: at a ridge λ, Q − λQ² is a difference of terms of size 1/λ. The traces in
them are all positive sums with no relation among them but a few constraints, such as the fixed
point itself. So where doubles do not suffice, the traces are moved by about a rounding error until
the constraints hold to many digits, and the formulas are evaluated in as many. What must cancel
then cancels exactly. Two more evaluations, from slightly different traces, measure the error.
"""

import decimal
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from rmtsym._core.errors import ConvergenceError, InvalidValueError, RmtsymError
from rmtsym._numerics.equivalents.branch import Loop, physical_root
from rmtsym._numerics.equivalents.inputs import Signature, checked_matrix, checked_parameters
from rmtsym._numerics.equivalents.operands import Matrices
from rmtsym._numerics.equivalents.scalars import Rounded, decimals

ERROR = 1e-6  # the most that a target's relative error may be
_JOLT = 2e-15  # the relative error of a trace, unless an inverse in it is ill-conditioned
_AMPLIFIED = 2000  # times that error, beyond which more digits are tried
_DIGITS = 60, 400
_ZERO = 1e-10  # the error within which a target that cannot be told from 0 is 0
# Ridges that stand for 0, in the units of `_ridge_units`. At an interpolation threshold the fixed
# point is a double root, and doubles resolve only the second three.
_LADDERS = (1e-24, 1e-32, 1e-40), (1e-8, 1e-12, 1e-16)


class Program(NamedTuple):
    """The generated code of one expression. Its functions take lists of rows of cases."""

    signature: Signature
    ridges: Sequence[int]  # the parameters inside inverses, for which 0 means the limit from above
    penalties: Sequence[str]  # the matrices that one of those multiplies there
    loops: Sequence[Loop]
    traces: Callable[..., Sequence[Any]]  # of the matrices, the parameters and the unknowns
    constraints: Callable[..., Sequence[Any]]  # of the parameters, the unknowns, the traces and 1
    targets: Callable[..., Sequence[Any]]  # of the same
    names: Sequence[str]


class Values(NamedTuple):
    """Each target in each case, with its absolute error. Both are NaN where a loop has failed."""

    values: np.ndarray
    errors: np.ndarray
    failed_loop: np.ndarray  # its index, or −1
    radius: np.ndarray  # of that loop, where its path ended
    parameters: np.ndarray  # at which the unknowns were found, with a tiny ridge for 0
    unknowns: np.ndarray

    @property
    def is_good(self) -> np.ndarray:
        return np.isfinite(self.errors) & (self.errors <= ERROR * np.abs(self.values))

    def taken(self, cases: np.ndarray) -> "Values":
        return Values(*(part[..., cases] for part in self))

    def put(self, cases: np.ndarray, other: "Values") -> None:
        for whole, part in zip(self, other, strict=True):
            whole[..., cases] = part


def solved(program: Program, values: Mapping[str, Any]) -> dict[str, Any]:
    """Each target by its name, from the matrices and the parameters by theirs."""
    declared = {matrix.name: matrix for matrix in program.signature.matrices}
    arrays = {
        name: checked_matrix(declared[name], values[name]) for name in declared.keys() & values
    }
    parameters, shape = checked_parameters(program.signature, arrays, values)
    found = required(program, parameters, evaluated(program, Matrices(arrays), parameters))
    return {name: row.reshape(shape)[()] for name, row in zip(program.names, found, strict=True)}


def required(program: Program, parameters: np.ndarray, found: Values) -> np.ndarray:
    """The targets, or else the reason why the first case that failed has none."""
    if not found.is_good.all():
        raise refusal(program, parameters, found, int(np.argmin(found.is_good.all(axis=0))))
    return found.values


def refusal(program: Program, parameters: np.ndarray, found: Values, case: int) -> RmtsymError:
    pairs = zip(program.signature.parameters, parameters[:, case], strict=True)
    place = ", ".join(f"{name} = {value:.6g}" for name, value in pairs)
    if (index := found.failed_loop[case]) >= 0:
        inverse = program.loops[index].description
        if found.radius[case] > 0.9:
            return InvalidValueError(
                f"{inverse} is singular at {place}: its spectrum reaches 0, or comes too close for "
                f"double precision. Add a ridge, or change the sizes."
            )
        return ConvergenceError(f"no physical solution was found for {inverse} at {place}.")
    k = int(np.argmin(found.is_good[:, case]))
    value, error = found.values[k, case], found.errors[k, case]
    if not np.isfinite(value):
        return InvalidValueError(
            f"the target {program.names[k]} is not a finite, real number at {place}. Check its "
            f"divisors, its inverses, and the signs under its roots."
        )
    return ConvergenceError(
        f"the target {program.names[k]} is lost to cancellation at {place}: it came to "
        f"{value:.6g}, with an error of up to {error:.1e}. Write it without a difference of nearly "
        f"equal terms, or use a larger ridge."
    )


def evaluated(program: Program, matrices: Matrices, parameters: np.ndarray) -> Values:
    """The targets in each case. A ridge of 0 is the limit from above, which may be infinite."""
    is_zero = np.zeros(parameters.shape, bool)
    is_zero[list(program.ridges)] = parameters[list(program.ridges)] == 0
    result, (k,) = blank(program, parameters), np.nonzero(~is_zero.any(axis=0))
    if k.size:
        result.put(k, _at(program, matrices, parameters[:, k]))
    if (k := np.flatnonzero(is_zero.any(axis=0))).size:
        _at(program, matrices, np.where(is_zero, 1.0, parameters)[:, k[:1]])  # which diagonalises
    for ladder in _LADDERS:
        j, rungs = k, list[Values]()
        for rung in ladder[::-1]:
            if j.size:
                ridge = rung * _ridge_units(program, matrices, parameters)
                rungs.insert(0, blank(program, parameters))
                rungs[0].put(j, _at(program, matrices, np.where(is_zero, ridge, parameters)[:, j]))
                result.put(j, rungs[0].taken(j))
                j = j[rungs[0].failed_loop[j] < 0]
        if j.size:
            result.put(j, _limit(*(values.taken(j) for values in rungs)))
        k = k[~result.is_good[:, k].all(axis=0)]
    return result


def _ridge_units(program: Program, matrices: Matrices, parameters: np.ndarray) -> np.ndarray:
    """In each case, a ridge that is not large beside any other term of an inverse.

    A huge ridge gives values that stand still too, so no test of convergence could replace this.
    """
    unit, sizes = matrices.least_eigenvalue(), np.abs(parameters[list(program.ridges)])
    if program.penalties:
        unit = min(unit, 1) / max(1, *map(matrices.largest_entry, program.penalties))
    # A parameter may multiply the ridge or the data, and the data enter squared.
    sizes = np.where(sizes == 0, 1, sizes)
    return unit * np.minimum(sizes, 1 / sizes).min(axis=0) ** 2


def _limit(first: Values, second: Values, last: Values) -> Values:
    """The limit of three terms whose steps are geometric, by Aitken's rule."""
    a, b, c = first.values, second.values, last.values
    with np.errstate(all="ignore"):
        ratio, noise = (c - b) / (b - a), 10 * (second.errors + last.errors) + 1e-14 * np.abs(c)
        is_still, is_clear = np.abs(c - b) <= noise, np.abs(c - b) > 100 * noise
        rest = np.where(is_still, 0, (c - b) * ratio / (1 - ratio))
        converges = is_still | (np.abs(ratio) < 0.2)
        vanishes = converges & (np.abs(c + rest) <= 1e-3 * np.abs(c)) | (c == 0) & (
            last.errors == 0
        )
        vanishes |= (np.abs(c) + last.errors <= 1e-12 * np.abs(b)) & (np.abs(b) < 1e-12 * np.abs(a))
        diverges = is_clear & (ratio > 0.9) & ~vanishes
        values = np.select(
            [vanishes, diverges, converges], [0, np.sign(c - b) * np.inf, c + rest], c
        )
        errors = np.select(
            [vanishes | diverges, converges], [0, last.errors + 1e-2 * np.abs(rest)], np.abs(c - b)
        )
    return last._replace(values=values, errors=errors)


def blank(program: Program, parameters: np.ndarray) -> Values:
    """Values that are still to be filled in."""
    count = parameters.shape[1]
    values, errors = np.full((2, len(program.names), count), np.nan, parameters.dtype)
    unknowns = np.zeros((sum(loop.unknowns for loop in program.loops), count), parameters.dtype)
    return Values(
        values, errors.real, np.full(count, -1), np.zeros(count), parameters.copy(), unknowns
    )


def _at(program: Program, matrices: Matrices, parameters: np.ndarray) -> Values:
    """The targets at parameters that are taken as they are. Complex ones get doubles only."""
    result, start = blank(program, parameters), 0
    k, doubt = np.arange(parameters.shape[1]), np.zeros(parameters.shape[1])
    for index, loop in enumerate(program.loops):
        root = physical_root(loop, matrices, parameters[:, k])
        result.unknowns[start : (start := start + loop.unknowns), k] = root.unknowns
        doubt[k], result.radius[k] = np.maximum(doubt[k], root.error), root.radius
        result.failed_loop[k[~root.is_found]] = index
        if not (k := k[root.is_found]).size:
            return result

    rows = matrices.run(program.traces, parameters[:, k], result.unknowns[:, k], careful=True)
    noise = np.maximum(_JOLT, 2.0**-52 * rows[0].real)  # from the condition of dense inverses
    data = np.vstack([result.unknowns[:, k], rows[1::2]])
    exponents = np.vstack([np.zeros((start, k.size)), rows[2::2].real]).astype(int)
    for digits in (0, *_DIGITS):
        arguments = program, parameters[:, k], data, exponents, noise
        with np.errstate(all="ignore"):
            values, errors = _in_decimals(*arguments, digits) if digits else _in_doubles(*arguments)
            result.values[:, k], result.errors[:, k] = values, errors + doubt[k] * np.abs(values)
            is_open = ~(errors < _AMPLIFIED * noise * np.abs(values)).all(axis=0)
        k, data, exponents, noise = (part[..., is_open] for part in (k, data, exponents, noise))
        if not k.size or np.iscomplexobj(parameters):
            return result
    is_zero = (np.abs(result.values) <= result.errors) & (result.errors <= _ZERO)
    result.values[is_zero] = result.errors[is_zero] = 0
    return result


def _in_doubles(
    program: Program,
    parameters: np.ndarray,
    data: np.ndarray,
    exponents: np.ndarray,
    noise: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The targets and their errors, from the unknowns and the traces."""
    rows = [Rounded(row, noise * np.abs(row)) for row in data * 2.0**exponents]
    split, one = sum(loop.unknowns for loop in program.loops), Rounded(np.ones(len(noise)))
    results = program.targets([*map(Rounded, parameters)], rows[:split], rows[split:], one)
    shape = len(results), len(noise)
    return np.reshape([r.value for r in results], shape), np.reshape(
        [r.error for r in results], shape
    )


def _in_decimals(
    program: Program,
    parameters: np.ndarray,
    data: np.ndarray,
    exponents: np.ndarray,
    noise: np.ndarray,
    digits: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The same from consistent data. Other data and fewer digits show the errors.

    Those round up and down, so that a term which is too small for a sum still leaves a trace.
    """
    split, jolts = sum(loop.unknowns for loop in program.loops), np.random.default_rng(0)
    given, powers = decimals(parameters), exponents.astype(object)

    def call(function: Callable[..., Sequence[Any]], at: np.ndarray) -> np.ndarray:
        results = function(given, at[:split], at[split:], Decimal(1))
        return np.reshape([np.broadcast_to(r, len(noise)) for r in results], (-1, len(noise)))

    def targets(own: np.ndarray, precision: int, rounding: str) -> np.ndarray:
        with decimal.localcontext(decimal.Context(precision, rounding, traps=[])):
            start = decimals(own) * Decimal(2) ** powers
            consistent = _constrained(lambda at: call(program.constraints, at), start, precision)
            return call(program.targets, consistent).astype(float)

    shares = jolts.choice([-1, 1], (2, len(data), 1)) * jolts.uniform(0.5, 1.5, (2, len(data), 1))
    values = targets(data, digits, decimal.ROUND_HALF_EVEN)
    others = (
        targets(data * (1 + share * noise), digits - 10, rounding)
        for share, rounding in zip(
            shares, (decimal.ROUND_CEILING, decimal.ROUND_FLOOR), strict=True
        )
    )
    return values, np.maximum(*(np.abs(other - values) for other in others))


def _constrained(
    constraints: Callable[[np.ndarray], np.ndarray], data: np.ndarray, digits: int
) -> np.ndarray:
    """The data that meet the constraints with the least relative change."""
    residuals, step = constraints(data), Decimal("1e-20")
    if not len(residuals):
        return data
    nudges = 1 + step * np.eye(len(data), dtype=int).astype(object)[:, :, None]
    slopes = np.array([(constraints(data * nudge) - residuals) / step for nudge in nudges])
    units = np.abs(slopes).sum(axis=0)
    units[units == 0] = Decimal(1)
    jacobian = np.nan_to_num((slopes / units).astype(float).T)
    gain = decimals(np.linalg.pinv(jacobian, 1e-13)).transpose(1, 2, 0)
    for _ in range(digits // 8):
        residuals = residuals / units
        if not (np.abs(residuals) > Decimal(10) ** (5 - digits)).any():
            break
        data = data * (1 - (gain * residuals).sum(axis=1))
        residuals = constraints(data)
    return data
