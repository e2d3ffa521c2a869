"""Clustering, semi-supervised classification and covariances of your data, for scikit-learn."""

from importlib.util import find_spec as _find_spec

if _find_spec("sklearn") is None:
    raise ModuleNotFoundError(
        'rmtsym.estimators needs scikit-learn. Install it with: pip install "rmtsym[sklearn]"',
        name="sklearn",
    )

from rmtsym.estimators._classifiers import (
    CenteredKernelClassifier,
    LaplacianClassifier,
    ManifoldClassifier,
)
from rmtsym.estimators._clustering import (
    AlphaBetaClustering,
    KernelSpectralClustering,
    RandomFeatureClustering,
)
from rmtsym.estimators._shrinkage import NonlinearShrinkage

__all__ = [
    "AlphaBetaClustering",
    "CenteredKernelClassifier",
    "KernelSpectralClustering",
    "LaplacianClassifier",
    "ManifoldClassifier",
    "NonlinearShrinkage",
    "RandomFeatureClustering",
]
