"""Derive random-matrix laws, solve them on the right branch, and prove them against simulation."""

import importlib as _importlib
import typing as _typing

from rmtsym import ensembles
from rmtsym._core.errors import ConvergenceError, NoClosedFormError, RmtsymError, TooLargeError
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
    from_density,
    from_distribution,
    from_equation,
    from_r_transform,
    from_s_transform,
)

if _typing.TYPE_CHECKING:
    from rmtsym import activations, covariance, inference, models, spikes, testing
    from rmtsym.activations import Activation, GaussianMixture
    from rmtsym.matrices import (
        CovarianceMatrix,
        GaussianMatrix,
        HaarMatrix,
        InvariantMatrix,
        WignerMatrix,
        derive,
        equivalent,
        expectation,
        outliers,
        singular_values,
        spectrum,
        variance,
    )
    from rmtsym.planar import PlaneLaw, complex_spectrum, single_ring
    from rmtsym.plotting import plot
    from rmtsym.tracy_widom import TracyWidom
    from rmtsym.verification import Report, verify

__version__ = "0.1.0"  # the build reads it from here

__all__ = [
    "Activation",
    "Arcsine",
    "Atoms",
    "CompoundFreePoisson",
    "ConvergenceError",
    "CovarianceMatrix",
    "FussCatalan",
    "GaussianMatrix",
    "GaussianMixture",
    "HaarMatrix",
    "InvariantMatrix",
    "KestenMcKay",
    "Law",
    "MarchenkoPastur",
    "Mixture",
    "NoClosedFormError",
    "PlaneLaw",
    "RankOne",
    "Report",
    "RmtsymError",
    "Semicircle",
    "TooLargeError",
    "TracyWidom",
    "Uniform",
    "Wachter",
    "WignerMatrix",
    "activations",
    "complex_spectrum",
    "covariance",
    "derive",
    "ensembles",
    "equivalent",
    "expectation",
    "free_product",
    "free_sum",
    "from_density",
    "from_distribution",
    "from_equation",
    "from_r_transform",
    "from_s_transform",
    "inference",
    "models",
    "outliers",
    "plot",
    "single_ring",
    "singular_values",
    "spectrum",
    "spikes",
    "testing",
    "variance",
    "verify",
]

# What laws do not need is loaded on first use: each subpackage, with the names that come from it.
_LAZY = {
    "activations": ("Activation", "GaussianMixture"),
    "covariance": (),
    "estimators": (),
    "inference": (),
    "matrices": (
        "CovarianceMatrix",
        "GaussianMatrix",
        "HaarMatrix",
        "WignerMatrix",
        "singular_values",
        "InvariantMatrix",
        "derive",
        "equivalent",
        "expectation",
        "variance",
        "outliers",
        "spectrum",
    ),
    "models": (),
    "planar": ("PlaneLaw", "complex_spectrum", "single_ring"),
    "plotting": ("plot",),
    "spikes": (),
    "testing": (),
    "tracy_widom": ("TracyWidom",),
    "verification": ("Report", "verify"),
}


def __getattr__(name: str) -> _typing.Any:
    for package, names in _LAZY.items():
        if name == package or name in names:
            module = _importlib.import_module(f"rmtsym.{package}")
            return getattr(module, name) if name in names else module
    raise AttributeError(f"module 'rmtsym' has no attribute {name!r}")


def __dir__() -> list[str]:
    # help() gets each of these, so the estimators, which need scikit-learn, are left out.
    return sorted({*globals(), *__all__, *_LAZY.keys() - {"estimators"}})
