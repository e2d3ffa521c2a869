"""Outliers: where a perturbation of low rank puts them, and which of them in data are signal."""

from rmtsym.spikes._detection import Detection, detect
from rmtsym.spikes._perturbations import additive, multiplicative
from rmtsym.spikes._population import population
from rmtsym.spikes._signal import signal_plus_noise
from rmtsym.spikes._spike import Spike

__all__ = [
    "Detection",
    "Spike",
    "additive",
    "detect",
    "multiplicative",
    "population",
    "signal_plus_noise",
]
