"""Laplacian and centred-kernel regularisation."""

import numpy as np
import sympy as sp

from rmtsym.activations import GaussianMixture
from rmtsym.models import (
    CenteredKernelRegularization,
    CenteredMixtureRegularization,
    LaplacianRegularization,
)
from rmtsym.verification._formulas.formula import Formula

u, beta = sp.symbols("u beta", real=True)
S, c_l, c_u, width = sp.symbols("S c_l c_u width", positive=True)
_MEANS = np.outer([0, 0.3], np.ones(100))


def _laplacian(model: LaplacianRegularization) -> str:
    means, variances = model.scores()
    return (
        f"means = {tuple(map(sp.expand, means))}, variances = {tuple(map(sp.expand, variances))}, "
        f"label bias = {model.label_bias()}, trace bias = {model.trace_bias()}"
    )


FORMULAS = {
    "laplacian-regularization": Formula(
        lambda: LaplacianRegularization(
            sp.Lambda(u, sp.exp(-u / width)),
            GaussianMixture(np.outer([0, 0.05], np.ones(1200)), [1, 1.05], [2, 3]),
            c_l,
            c_u,
            beta,
        ),
        {width: 2, c_l: 0.5, c_u: 0.75, beta: -2},
        _laplacian,
        n=1200,
    ),
    "centered-kernel": Formula(
        lambda: CenteredKernelRegularization(S, c_l, c_u),
        {S: 1.5, c_l: 0.5, c_u: 2},
        lambda model: f"optimal g = {model.optimal_g()}",
        n=120,
    ),
    "centered-kernel-mixture": Formula(
        lambda: CenteredMixtureRegularization(
            GaussianMixture(_MEANS, [[0.5, 1.5] * 50] * 2, [3, 7]), 0.5, c_u
        ),
        {c_u: 2},
        lambda model: f"optimal g = {model.subs({c_u: 2}).optimal_g():.6f} at c_u = 2",
        n=100,
    ),
}
