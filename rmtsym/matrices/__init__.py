"""Matrix expressions: their spectra and their traces, through linear pencils."""

from rmtsym.matrices._derive import derive, spectrum
from rmtsym.matrices._symbols import GaussianMatrix, InvariantMatrix
from rmtsym.matrices._system import System

__all__ = ["GaussianMatrix", "InvariantMatrix", "System", "derive", "spectrum"]
