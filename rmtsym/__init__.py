"""Derive random-matrix laws, solve them on the right branch, and prove them against simulation."""

from rmtsym import activations, ensembles, models, testing
from rmtsym._core.errors import ConvergenceError, NoClosedFormError, RmtsymError, TooLargeError
from rmtsym.activations import Activation
from rmtsym.laws import (
    Atoms,
    Law,
    MarchenkoPastur,
    RankOne,
    Semicircle,
    free_product,
    free_sum,
    from_equation,
    from_r_transform,
)
from rmtsym.plotting import plot
from rmtsym.verification import Report, verify

__all__ = [
    "Activation",
    "Atoms",
    "ConvergenceError",
    "Law",
    "MarchenkoPastur",
    "NoClosedFormError",
    "RankOne",
    "Report",
    "RmtsymError",
    "Semicircle",
    "TooLargeError",
    "activations",
    "ensembles",
    "free_product",
    "free_sum",
    "from_equation",
    "from_r_transform",
    "models",
    "plot",
    "testing",
    "verify",
]
