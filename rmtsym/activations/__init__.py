"""Activation functions, and what Gaussian data see of them: coefficients and kernels."""

from rmtsym.activations._activation import Activation
from rmtsym.activations._catalogue import (
    abs,
    cos,
    elu,
    erf,
    gaussian,
    gelu,
    hard_tanh,
    identity,
    leaky_relu,
    quadratic,
    relu,
    sigmoid,
    sign,
    silu,
    sin,
    softplus,
    step,
    tanh,
)
from rmtsym.activations._coefficients import Coefficients
from rmtsym.activations._mixture import GaussianMixture

__all__ = [
    "Activation",
    "Coefficients",
    "GaussianMixture",
    "abs",
    "cos",
    "elu",
    "erf",
    "gaussian",
    "gelu",
    "hard_tanh",
    "identity",
    "leaky_relu",
    "quadratic",
    "relu",
    "sigmoid",
    "sign",
    "silu",
    "sin",
    "softplus",
    "step",
    "tanh",
]
