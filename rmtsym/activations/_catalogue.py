"""The named activations. Each is only its definition; everything else is derived on demand."""

from __future__ import annotations

import sympy as sp

from rmtsym._core.exact import exact
from rmtsym._core.types import Scalar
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

_DOCSTRING = """{meaning}.

It is an `Activation`, whose methods give its Gaussian integrals and its kernel.

Parameters
----------
t : array_like or sympy.Expr
    Real numbers, a formula, or a matrix expression.

Returns
-------
float, ndarray or sympy.Expr
    The function at each entry.

Examples
--------
>>> import rmtsym as rmt
>>> rmt.activations.{name}([-1, 2]).round(4).tolist()
{values}
"""
# What each activation is, and its values at −1 and 2.
_DESCRIPTIONS = {
    "identity": ("The identity, t", [-1.0, 2.0]),
    "relu": ("The rectifier, max(t, 0)", [0.0, 2.0]),
    "abs": ("The absolute value of t", [1.0, 2.0]),
    "step": ("The step: 1 for t > 0, and 0 otherwise", [0.0, 1.0]),
    "sign": ("The sign of t, which is 0 at 0", [-1.0, 1.0]),
    "cos": ("The cosine, cos t", [0.5403, -0.4161]),
    "sin": ("The sine, sin t", [-0.8415, 0.9093]),
    "erf": ("The error function, erf t", [-0.8427, 0.9953]),
    "gaussian": ("The bell curve, exp(−t²/2)", [0.6065, 0.1353]),
    "tanh": ("The hyperbolic tangent, tanh t", [-0.7616, 0.964]),
    "sigmoid": ("The logistic function, 1/(1 + exp(−t))", [0.2689, 0.8808]),
    "softplus": ("The smooth rectifier, log(1 + exp t)", [0.3133, 2.1269]),
    "gelu": ("The Gaussian error linear unit, t·(1 + erf(t/√2))/2", [-0.1587, 1.9545]),
    "silu": ("The sigmoid linear unit, t/(1 + exp(−t))", [-0.2689, 1.7616]),
    "hard_tanh": ("The identity clipped to [−1, 1]", [-1.0, 1.0]),
}
__test__ = {  # doctest reads the docstring of an instance only if it is listed here
    name: _DOCSTRING.format(name=name, meaning=meaning, values=values)
    for name, (meaning, values) in _DESCRIPTIONS.items()
}
for _name, _docstring in __test__.items():
    object.__setattr__(globals()[_name], "__doc__", _docstring)


def leaky_relu(slope: Scalar) -> Activation:
    """The leaky rectifier: t for t > 0, and slope·t below.

    Parameters
    ----------
    slope : number or sympy.Expr
        The slope for negative t. A slope of −1 gives the absolute value, and 1 the identity.

    Returns
    -------
    Activation

    Examples
    --------
    >>> import sympy as sp, rmtsym as rmt
    >>> rmt.activations.leaky_relu(sp.Symbol("alpha")).coefficients().d1
    (alpha + 1)**2/4
    """
    slope = exact(slope, "slope")
    t = fresh_variable(slope)
    return Activation(sp.Max(t, 0) + slope * sp.Min(t, 0), t)


def elu(alpha: Scalar = 1) -> Activation:
    """The exponential linear unit: t for t > 0, and α·(eᵗ − 1) below.

    It is that of Clevert, Unterthiner and Hochreiter (2016).

    Parameters
    ----------
    alpha : number or sympy.Expr, default 1
        α, so that the function tends to −α on the left.

    Returns
    -------
    Activation

    Examples
    --------
    >>> import rmtsym as rmt
    >>> rmt.activations.elu()([-1, 2]).round(4)
    array([-0.6321,  2.    ])
    """
    alpha = exact(alpha, "alpha")
    t = fresh_variable(alpha)
    return Activation(sp.Piecewise((t, t > 0), (alpha * (sp.exp(t) - 1), True)), t)


def quadratic(q2: Scalar, q1: Scalar, q0: Scalar) -> Activation:
    """The polynomial q₂t² + q₁t + q₀, which can take any d₁ = q₁² and d₂ = q₂².

    Parameters
    ----------
    q2, q1, q0 : number or sympy.Expr
        The coefficients, from the highest power down.

    Returns
    -------
    Activation

    Examples
    --------
    >>> import rmtsym as rmt
    >>> k = rmt.activations.quadratic(2, 3, 0).coefficients()
    >>> print(k.d1, k.d2)
    9.0 4.0
    """
    q2, q1, q0 = exact(q2, "q2"), exact(q1, "q1"), exact(q0, "q0")
    t = fresh_variable(q2, q1, q0)
    return Activation(q2 * t**2 + q1 * t + q0, t)
