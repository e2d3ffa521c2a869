"""Spectra in the complex plane."""

from rmtsym.planar._law import PlaneLaw
from rmtsym.planar._spectrum import complex_spectrum, single_ring

__all__ = ["PlaneLaw", "complex_spectrum", "single_ring"]
