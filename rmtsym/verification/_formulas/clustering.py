"""Kernel spectral clustering."""

import numpy as np
import sympy as sp

from rmtsym.activations import GaussianMixture
from rmtsym.models import AlphaBetaKernel, LaplacianClustering, SubspaceClustering
from rmtsym.verification._formulas.formula import Formula
from rmtsym.verification._formulas.laws import r_transform

u = sp.Symbol("u")
c, s, alpha, beta = sp.symbols("c s alpha beta", positive=True)
_P = 144


def _two_classes(distance: float, contrast: float) -> GaussianMixture:
    """With ‖Δμ‖² = distance and tr ΔC²/(4√p) = contrast."""
    difference = np.resize([1, -1], _P) * (contrast / _P**0.5) ** 0.5
    means = np.outer([0, 1], np.full(_P, (distance / _P) ** 0.5))
    return GaussianMixture(means, [1 + difference, 1 - difference])


def _expansion(model: LaplacianClustering) -> str:
    return ", ".join(f"{k} = {v}" for k, v in model.coefficients()._asdict().items())


def _outlier(model: SubspaceClustering) -> str:
    (outlier,) = model.outliers()
    isolated = next(piece for piece in sp.sympify(outlier.alignment).args if piece.expr != 0)
    return f"bulk = {model.bulk()}\nalignment = {isolated.expr}, if {isolated.cond}"


# A bias of order 1/√p needs thousands of dimensions, and a large ratio keeps the samples few.
FORMULAS = {
    "laplacian-clustering": Formula(
        lambda: LaplacianClustering(sp.Lambda(u, sp.exp(-u / (2 * s))), _two_classes(14, 0), c),
        {s: 1, c: 2},
        _expansion,
        n=6 * _P,
        title="Spectral clustering by a Laplacian",
        words=(
            "The normalised Laplacian of the kernel exp(−‖x − y‖²/(2·s·p)), on two Gaussian "
            "classes with different means, in p = c·samples dimensions. The distance is the "
            "mean of ‖x − y‖²/p. The other numbers weigh the means, the traces, the covariances "
            "and the identity in the Laplacian's equivalent."
        ),
    ),
    "subspace-clustering": Formula(
        lambda: SubspaceClustering(2 + sp.cos(sp.pi * u), _two_classes(0, 5.9), c),
        {c: 8},
        _outlier,
        n=40 * _P,
        title="Clustering by covariances alone",
        words=(
            "The rescaled Laplacian of a kernel that is flat at the typical distance, on two "
            "Gaussian classes that differ only in covariance, with c dimensions for each "
            "sample. The alignment is the squared cosine between an eigenvector and the "
            "classes."
        ),
    ),
    "alpha-beta-kernel": Formula(
        lambda: AlphaBetaKernel(
            sp.Lambda(u, alpha * u / sp.sqrt(_P) + beta * u**2), _two_classes(12.5, 3), c
        ),
        {alpha: 1, beta: 0.125, c: 4},
        lambda model: r_transform(model.bulk()),
        n=25 * _P,
        title="The α-β kernel",
        words=(
            "The centred kernel f(xᵀy/p) with f(u) = alpha·u/√p + beta·u², on two Gaussian "
            "classes in p = c·samples dimensions. Their means are weighed by alpha, and their "
            "covariances by beta."
        ),
    ),
}
