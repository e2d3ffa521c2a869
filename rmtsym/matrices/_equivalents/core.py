"""A loop's fixed point, reduced to one equation for each effective ridge."""

from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import NamedTuple

from rmtsym._algebra.rational_functions import RationalFunction, degrees
from rmtsym._algebra.ring import Polynomial
from rmtsym._core.errors import NoClosedFormError

_GROWTH = 60  # terms, past which an equation is worse than one more unknown


class Core(NamedTuple):
    """Polynomials that are 0 at the solution, and the unknowns that they no longer hold."""

    equations: list[RationalFunction]
    solved: dict[int, RationalFunction]


def reduced(
    equations: Sequence[RationalFunction],
    removable: Mapping[int, int],
    nonzero: Sequence[RationalFunction],
    is_parameter: Callable[[int], bool],
) -> Core:
    """Solve for each removable unknown that has degree 1, with a coefficient that cannot be 0.

    A factor cannot be 0 if it is one variable, holds only parameters, or is a factor of something
    ``nonzero``. Dividing by any other could lose the physical solution.

    The first equations are those of the ``removable`` unknowns, in order. An unknown is taken from
    its own equation if it can be, and those with a low rank in ``removable`` go first.
    """
    nonzero = [*nonzero, *(e.field.polynomial(e.bottom) for e in equations)]
    left, solved = list(removable), dict[int, RationalFunction]()
    owners = [*removable, *[None] * (len(equations) - len(removable))]

    def essential(value: RationalFunction, part: Polynomial) -> RationalFunction:
        factors = (factor for factor, _ in part.factor()[1] if len(factor) > 1)
        doubtful = [
            factor
            for factor in factors
            if not all(map(is_parameter, degrees(factor)))
            and all(known.top % factor and known.bottom % factor for known in nonzero)
        ]
        return value.field.polynomial(prod(doubtful, start=value.field.one.top))

    while True:
        if not all(equations):
            raise NoClosedFormError(
                "the fixed point of an inverse has more unknowns than equations. Add a ridge to it."
            )
        equations = [essential(equation, equation.top) for equation in equations]
        if any(equation.top.is_constant() for equation in equations):
            raise NoClosedFormError(
                "the fixed point of an inverse makes one of its own divisors 0, so there is no "
                "theorem to state. Use solve, which has the values unless the inverse is singular."
            )
        options = [
            ((owners[k] != unknown, removable[unknown], value.size), k, unknown, value)
            for k, equation in enumerate(equations)
            for unknown in left
            if (value := equation.solved_for(unknown)) and essential(value, value.bottom) == 1
        ]
        for _, k, unknown, value in sorted(options, key=lambda option: option[:3]):
            others = [e.substituted({unknown: value}) for e in equations[:k] + equations[k + 1 :]]
            if all(len(other.top) <= _GROWTH for other in others):
                break
        else:
            return Core([*equations], solved)
        nonzero = [known.substituted({unknown: value}) for known in nonzero]
        if not all(nonzero):
            raise ZeroDivisionError
        solved = {u: own.substituted({unknown: value}) for u, own in solved.items()} | {
            unknown: value
        }
        equations = others
        left.remove(unknown)
        del owners[k]
