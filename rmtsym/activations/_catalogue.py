"""The named activations. Each is only its definition; everything else is derived on demand."""

from typing import Any

import sympy as sp

from rmtsym._core.exact import exact
from rmtsym.activations._activation import Activation
from rmtsym.activations._definition import fresh_variable

_t = fresh_variable()

identity = Activation(_t)
relu = Activation(sp.Max(_t, 0))
abs = Activation(sp.Abs(_t))
step = Activation(sp.Heaviside(_t, 0))
sign = Activation(sp.sign(_t))
cos = Activation(sp.cos(_t))
sin = Activation(sp.sin(_t))
erf = Activation(sp.erf(_t))
gaussian = Activation(sp.exp(-(_t**2) / 2))
tanh = Activation(sp.tanh(_t))
sigmoid = Activation(1 / (1 + sp.exp(-_t)))
softplus = Activation(sp.log(1 + sp.exp(_t)))
gelu = Activation(_t * (1 + sp.erf(_t / sp.sqrt(2))) / 2)
silu = Activation(_t / (1 + sp.exp(-_t)))
hard_tanh = Activation(sp.Max(-1, sp.Min(_t, 1)))


def leaky_relu(slope: Any) -> Activation:
    """t for t > 0, and slope × t below. A slope of −1 gives |t|, and 1 the identity.

    >>> leaky_relu(sp.Symbol("alpha")).coefficients().d1
    (alpha + 1)**2/4
    """
    slope = exact(slope, "slope")
    t = fresh_variable(slope)
    return Activation(sp.Max(t, 0) + slope * sp.Min(t, 0), t)


def elu(alpha: Any = 1) -> Activation:
    """t for t > 0, and α (eᵗ − 1) below (Clevert, Unterthiner and Hochreiter, 2016)."""
    alpha = exact(alpha, "alpha")
    t = fresh_variable(alpha)
    return Activation(sp.Piecewise((t, t > 0), (alpha * (sp.exp(t) - 1), True)), t)


def quadratic(q2: Any, q1: Any, q0: Any) -> Activation:
    """q₂t² + q₁t + q₀, which can take any d₁ = q₁² and d₂ = q₂²."""
    q2, q1, q0 = exact(q2, "q2"), exact(q1, "q1"), exact(q0, "q0")
    t = fresh_variable(q2, q1, q0)
    return Activation(q2 * t**2 + q1 * t + q0, t)
