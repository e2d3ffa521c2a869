"""Derive random-matrix laws, solve them on the right branch, and prove them against simulation."""

import importlib as _importlib
from types import ModuleType as _ModuleType

from rmtsym import activations, covariance, ensembles, models, spikes, testing
from rmtsym._core.errors import ConvergenceError, NoClosedFormError, RmtsymError, TooLargeError
from rmtsym.activations import Activation, GaussianMixture
from rmtsym.laws import (
    Arcsine,
    Atoms,
    CompoundFreePoisson,
    FussCatalan,
    KestenMcKay,
    Law,
    MarchenkoPastur,
    Mixture,
    RankOne,
    Semicircle,
    Uniform,
    Wachter,
    free_product,
    free_sum,
    from_equation,
    from_r_transform,
    from_s_transform,
)
from rmtsym.matrices import GaussianMatrix, InvariantMatrix, derive, spectrum
from rmtsym.plotting import plot
from rmtsym.tracy_widom import TracyWidom
from rmtsym.verification import Report, verify

__all__ = [
    "Activation",
    "Arcsine",
    "Atoms",
    "CompoundFreePoisson",
    "ConvergenceError",
    "FussCatalan",
    "GaussianMatrix",
    "GaussianMixture",
    "InvariantMatrix",
    "KestenMcKay",
    "Law",
    "MarchenkoPastur",
    "Mixture",
    "NoClosedFormError",
    "RankOne",
    "Report",
    "RmtsymError",
    "Semicircle",
    "TooLargeError",
    "TracyWidom",
    "Uniform",
    "Wachter",
    "activations",
    "covariance",
    "derive",
    "ensembles",
    "free_product",
    "free_sum",
    "from_equation",
    "from_r_transform",
    "from_s_transform",
    "models",
    "plot",
    "spectrum",
    "spikes",
    "testing",
    "verify",
]


def __getattr__(name: str) -> _ModuleType:
    if name == "estimators":  # only they need scikit-learn
        return _importlib.import_module("rmtsym.estimators")
    raise AttributeError(f"module 'rmtsym' has no attribute {name!r}")
