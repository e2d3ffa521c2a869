"""Iterative refinement of a pencil's solution.

An entry of G may be a small difference of large terms, as tr QWQ = tr Q − λ·tr Q² is for a small
ridge λ. So the residual of the Dyson equation is computed in many digits, and the Jacobian that
doubles gave turns it into a correction. Each round gains about as many digits as doubles had.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from flint import acb, acb_mat, fmpq

from rmtsym._core.precision import precision
from rmtsym._numerics.pencil.equation import PencilEquation, Uses
from rmtsym._numerics.pencil.traces import Found

BITS = 400
_CHECK_BITS = 250  # of the iterate that the last one is compared with, so that round-off differs
_SETTLED = 1e-60  # a relative step that ends the rounds, well above the round-off of BITS
_MAX_ROUNDS = 30
_RULE_ERROR = 1e-14  # of a block T that only doubles can give, relative to 1 + |T|

Place = tuple[int, int]
ExactRule = Callable[[Uses, acb_mat, acb_mat, acb_mat], acb_mat]


class ExactData(NamedTuple):
    """The numbers of a `PencilEquation`, before they were rounded."""

    constant: Mapping[Place, acb]
    weights: Sequence[acb]  # of the Gaussian terms
    rules: Sequence[ExactRule | None]  # None for a law that is known in doubles only


class Refined(NamedTuple):
    """Some entries of G. A function of them is in error by its changes at all the ``rivals``."""

    entries: list[acb]
    rivals: list[list[acb]]


def atomic_rule(masses: Sequence[tuple[fmpq, fmpq]]) -> ExactRule:
    """The T of a `DiscreteRule`, from the old T, the corner (κ − T)⁻¹ of G, and g."""

    def rule(uses: Uses, t: acb_mat, corner: acb_mat, g: acb_mat) -> acb_mat:
        kappa, one = t + _inverse(corner), _identity(t.nrows())
        mean = 0 * one
        for value, mass in masses:
            tau = (acb(value) - acb(uses.rule.shift)) / uses.rule.unit
            mean += _inverse(one - tau * kappa) * (tau * mass)
        return kappa + _inverse(mean)

    return rule


def rational_rule(top: Sequence[fmpq], bottom: Sequence[fmpq]) -> ExactRule:
    """The T of a `RationalRule`, which is unit·(R(g) − shift)⁻¹."""

    def rule(uses: Uses, t: acb_mat, corner: acb_mat, g: acb_mat) -> acb_mat:
        p, q = _polynomial(top, g), _polynomial(bottom, g)
        return q * _inverse(p - q * acb(uses.rule.shift)) * acb(uses.rule.unit)

    return rule


def refined(
    equation: PencilEquation, exact: ExactData, found: Found, places: Sequence[Place]
) -> Refined:
    """The entries of G at some places, to as many digits as the rounds reach."""

    def entries(unknowns: Sequence[acb]) -> list[acb]:
        g = _bordered_inverse(equation, exact, unknowns)
        return [g[place] for place in places]

    with precision(BITS):
        unknowns, before = [*map(acb, found.unknowns)], np.inf
        for _ in range(_MAX_ROUNDS):
            step = found.gain @ _residual(equation, exact, unknowns)
            previous, unknowns = unknowns, _moved(unknowns, step)
            change = np.max(np.abs(step) / (np.abs(found.unknowns) + found.units), initial=0)
            if not _SETTLED < change < before / 2:
                break
            before = change
        with precision(_CHECK_BITS):
            rivals = [entries(previous)]
        for block, rule in zip(equation.blocks, exact.rules, strict=True):
            if rule is None:
                errors = _RULE_ERROR * (np.abs(found.unknowns[block]) + found.units[block])
                steps = (found.gain[:, block] * (errors + found.drift[block])).T[found.live[block]]
                rivals += [entries(_moved(unknowns, step)) for step in steps]
        return Refined(entries(unknowns), rivals)


def _bordered_inverse(
    equation: PencilEquation, exact: ExactData, unknowns: Sequence[acb]
) -> acb_mat:
    matrix = acb_mat(equation.frame.tolist())
    for place, value in exact.constant.items():
        matrix[place] += value
    terms = equation.terms
    for row, column, unknown in zip(terms.row, terms.column, unknowns, strict=True):
        matrix[row, column] -= unknown
    return _inverse(matrix)


def _residual(equation: PencilEquation, exact: ExactData, unknowns: Sequence[acb]) -> np.ndarray:
    """The residual. It is 0 for a block without an exact rule, which then follows its tangent."""
    g, terms, image = _bordered_inverse(equation, exact, unknowns), equation.terms, [*unknowns]
    for k, weight in enumerate(exact.weights):
        image[k] = weight * g[terms.left[k], terms.right[k]]
    for uses, block, border, rule in zip(
        equation.uses, equation.blocks, equation.borders, exact.rules, strict=True
    ):
        if rule is not None:
            t = acb_mat(len(border), len(border), unknowns[block])
            corner, between = _part(g, border, border), _part(g, uses.columns, uses.rows)
            image[block] = rule(uses, t, corner, between).entries()
    return np.array([complex(new - old) for new, old in zip(image, unknowns, strict=True)])


def _moved(unknowns: Sequence[acb], step: np.ndarray) -> list[acb]:
    return [(unknown + acb(move)).mid() for unknown, move in zip(unknowns, step, strict=True)]


def _part(matrix: acb_mat, rows: Collection[int], columns: Collection[int]) -> acb_mat:
    return acb_mat([[matrix[row, column] for column in columns] for row in rows])


def _identity(side: int) -> acb_mat:
    return acb_mat(side, side, 1)


def _inverse(matrix: acb_mat) -> acb_mat:
    """The inverse in floating point, with no error bounds. It is NaN for a singular matrix."""
    return matrix.solve(_identity(matrix.nrows()), nonstop=True, algorithm="approx")


def _polynomial(coefficients: Sequence[fmpq], matrix: acb_mat) -> acb_mat:
    """By Horner's rule, from the coefficients with the lowest first."""
    one = _identity(matrix.nrows())
    total = 0 * one
    for coefficient in coefficients[::-1]:
        total = total * matrix + one * coefficient
    return total
