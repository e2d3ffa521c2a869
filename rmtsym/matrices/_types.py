"""The types of this package's public signatures."""

from collections.abc import Mapping
from typing import TypeAlias

import sympy as sp

from rmtsym._core.types import Scalar, Values
from rmtsym.laws import Law

# Numbers for each side and parameter, and an array or a law for each deterministic matrix.
Inputs: TypeAlias = Mapping[sp.Basic, Scalar | Values | Law]
