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
    values = {
        **{f"mean {k}": own for k, own in enumerate(means)},
        **{f"variance {k}": own for k, own in enumerate(variances)},
        "label bias": model.label_bias(),
        "trace bias": model.trace_bias(),
    }
    return "\n".join(f"{name} = {sp.expand(own).evalf(4)}" for name, own in values.items())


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
        title="Learning from few labels on a graph",
        words=(
            "The graph with the weights exp(−‖x − y‖²/(width·p)), on two Gaussian classes in p "
            "dimensions, with c_l·p labelled samples and c_u·p unlabelled ones. Its degrees are "
            "raised to the power −1 + beta/√p. The means and the variances are those of each "
            "class's scores, and the biases are what other normalisations would add."
        ),
    ),
    "centered-kernel": Formula(
        lambda: CenteredKernelRegularization(S, c_l, c_u),
        {S: 1.5, c_l: 0.5, c_u: 2},
        lambda model: f"optimal g = {model.optimal_g()}",
        n=120,
        title="Learning from few labels with a centred kernel",
        words=(
            "The centred kernel of two classes N(±μ, I) in p dimensions, with S = ‖μ‖². There "
            "are c_l·p labelled samples and c_u·p unlabelled ones. The setting g runs from "
            "Laplacian regularisation, at 0, towards spectral clustering."
        ),
    ),
    "centered-kernel-mixture": Formula(
        lambda: CenteredMixtureRegularization(
            GaussianMixture(_MEANS, [[0.5, 1.5] * 50] * 2, [3, 7]), 0.5, c_u
        ),
        {c_u: 2},
        lambda model: f"optimal g = {model.subs({c_u: 2}).optimal_g():.6f} at c_u = 2",
        n=100,
        title="A centred kernel on unequal classes",
        words=(
            "The centred kernel of two Gaussian classes in p dimensions, with the shares 0.3 "
            "and 0.7 and the variances 0.5 and 1.5. There are p/2 labelled samples and c_u·p "
            "unlabelled ones. The setting g runs from Laplacian regularisation, at 0, towards "
            "spectral clustering."
        ),
    ),
}
