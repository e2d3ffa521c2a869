"""Matrix expressions: their spectra, their traces and their deterministic equivalents."""

from rmtsym.matrices._derive import derive
from rmtsym.matrices._equivalent import Equivalent, equivalent
from rmtsym.matrices._exact.moments import expectation, variance
from rmtsym.matrices._outliers import Outliers, outliers
from rmtsym.matrices._spectrum import singular_values, spectrum
from rmtsym.matrices._symbols import (
    CovarianceMatrix,
    GaussianMatrix,
    HaarMatrix,
    InvariantMatrix,
    WignerMatrix,
)
from rmtsym.matrices._system import System

__all__ = [
    "CovarianceMatrix",
    "Equivalent",
    "GaussianMatrix",
    "HaarMatrix",
    "InvariantMatrix",
    "Outliers",
    "System",
    "WignerMatrix",
    "derive",
    "equivalent",
    "expectation",
    "outliers",
    "singular_values",
    "spectrum",
    "variance",
]
