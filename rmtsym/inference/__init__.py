"""From data back to the model."""

from rmtsym.inference._deconvolution import decompress, deconvolve, denoise
from rmtsym.inference._fit import Fitted, fit
from rmtsym.inference._population import PopulationEstimate, population
from rmtsym.inference._sphericity import Sphericity, sphericity

__all__ = [
    "Fitted",
    "PopulationEstimate",
    "Sphericity",
    "decompress",
    "deconvolve",
    "denoise",
    "fit",
    "population",
    "sphericity",
]
