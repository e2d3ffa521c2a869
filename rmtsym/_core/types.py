"""The types of public signatures."""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

Scalar: TypeAlias = float | Fraction | sp.Expr  # one real number, or a formula in symbols
Argument: TypeAlias = ArrayLike | sp.Expr  # numbers, or a formula
Result: TypeAlias = np.ndarray | float | sp.Expr  # numbers for numbers, and a formula for symbols
Seed: TypeAlias = int | np.random.Generator | np.random.SeedSequence | None
Substitution: TypeAlias = Mapping[sp.Basic, Argument]  # a value for each of some symbols
Function: TypeAlias = Callable[..., ArrayLike] | sp.Expr  # of one variable: code, or a formula
Values: TypeAlias = ArrayLike | Sequence[Scalar] | sp.MatrixBase  # numbers and formulas, in a list
Double: TypeAlias = np.float64  # one real result

# One number for one point, and an array for several. That follows from the arguments, which a type
# checker cannot see. It checks callers against the array alone, or each would need an isinstance.
if TYPE_CHECKING:
    Numbers: TypeAlias = np.ndarray | Any
else:
    Numbers = np.ndarray | np.float64 | np.complex128


class ScipyDistribution(Protocol):
    """A distribution of scipy.stats with its parameters: a frozen one, or of the newer classes."""

    def support(self) -> tuple[float, float]: ...

    def __getattr__(self, name: str) -> Callable[..., np.ndarray]:
        """The other methods, such as ``pdf`` or ``pmf`` and ``ppf`` or ``icdf``, vary by class."""
