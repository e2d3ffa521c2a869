"""The types of public signatures."""

from collections.abc import Mapping
from fractions import Fraction
from typing import TypeAlias

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

Scalar: TypeAlias = float | Fraction | sp.Expr  # one real number, or a formula in symbols
Argument: TypeAlias = ArrayLike | sp.Expr  # numbers, or a formula
Result: TypeAlias = np.ndarray | float | sp.Expr  # numbers for numbers, and a formula for symbols
Seed: TypeAlias = int | np.random.Generator | np.random.SeedSequence | None
Substitution: TypeAlias = Mapping[sp.Basic, Argument]  # a value for each of some symbols
