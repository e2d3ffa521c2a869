"""Learning problems: each predicts some numbers or spectra, and simulates them."""

from rmtsym._core.model import Model
from rmtsym.models._alpha_beta_kernel import AlphaBetaKernel
from rmtsym.models._centered_kernel import CenteredKernelRegularization
from rmtsym.models._centered_mixture import CenteredMixtureRegularization
from rmtsym.models._circular import CircularLaw, UnitCircleLaw
from rmtsym.models._conjugate_gradients import ConjugateGradients, cg_worst_case
from rmtsym.models._cross_validation import gcv, leave_one_out
from rmtsym.models._error_bounds import Kaczmarz, PowerMethod
from rmtsym.models._fixed_data import FixedDataFeatures
from rmtsym.models._gradient_flow import GradientFlow
from rmtsym.models._hessian import Hessian
from rmtsym.models._laplacian_clustering import LaplacianClustering
from rmtsym.models._laplacian_regularization import LaplacianRegularization
from rmtsym.models._least_squares import LeastSquares
from rmtsym.models._linear_ridge import LinearRidge
from rmtsym.models._random_features import RandomFeatures
from rmtsym.models._relu_network import relu_network_hessian
from rmtsym.models._sgd import SGD
from rmtsym.models._subspace_clustering import SubspaceClustering
from rmtsym.models._tangent_kernel import NeuralTangentKernel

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
    "PowerMethod",
    "RandomFeatures",
    "SubspaceClustering",
    "UnitCircleLaw",
    "cg_worst_case",
    "gcv",
    "leave_one_out",
    "relu_network_hessian",
]
