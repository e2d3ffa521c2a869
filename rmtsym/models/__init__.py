"""Learning problems: each predicts some numbers or spectra, and simulates them."""

from rmtsym._core.exact import non_negative, positive, real
from rmtsym._core.model import Model, Parameter
from rmtsym.models._circular import CircularLaw, UnitCircleLaw
from rmtsym.models._clustering.alpha_beta_kernel import AlphaBetaKernel
from rmtsym.models._clustering.laplacian import LaplacianClustering
from rmtsym.models._clustering.subspace import SubspaceClustering
from rmtsym.models._hessian.relu_network import relu_network_hessian
from rmtsym.models._hessian.wigner_wishart import Hessian
from rmtsym.models._optimisers.conjugate_gradients import ConjugateGradients, cg_worst_case
from rmtsym.models._optimisers.error_bounds import Kaczmarz, PowerMethod
from rmtsym.models._optimisers.gradient_flow import GradientFlow
from rmtsym.models._optimisers.least_squares import LeastSquares
from rmtsym.models._optimisers.sgd import SGD
from rmtsym.models._regression.cross_validation import gcv, leave_one_out
from rmtsym.models._regression.fixed_data import FixedDataFeatures
from rmtsym.models._regression.linear_ridge import LinearRidge
from rmtsym.models._regression.random_features import RandomFeatures
from rmtsym.models._regression.tangent_kernel import NeuralTangentKernel
from rmtsym.models._semi_supervised.centered_kernel import CenteredKernelRegularization
from rmtsym.models._semi_supervised.centered_mixture import CenteredMixtureRegularization
from rmtsym.models._semi_supervised.laplacian import LaplacianRegularization

__all__ = [
    "SGD",
    "AlphaBetaKernel",
    "CenteredKernelRegularization",
    "CenteredMixtureRegularization",
    "CircularLaw",
    "ConjugateGradients",
    "FixedDataFeatures",
    "GradientFlow",
    "Hessian",
    "Kaczmarz",
    "LaplacianClustering",
    "LaplacianRegularization",
    "LeastSquares",
    "LinearRidge",
    "Model",
    "NeuralTangentKernel",
    "Parameter",
    "PowerMethod",
    "RandomFeatures",
    "SubspaceClustering",
    "UnitCircleLaw",
    "cg_worst_case",
    "gcv",
    "leave_one_out",
    "non_negative",
    "positive",
    "real",
    "relu_network_hessian",
]
