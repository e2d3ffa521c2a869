"""The named laws."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence, Set
from functools import cached_property
from numbers import Number
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._core.errors import InvalidTypeError, InvalidValueError, TooLargeError, shown
from rmtsym._core.exact import exact, exact_doubles
from rmtsym._core.types import Argument, Result, Scalar, Values
from rmtsym._nodes.convolutions import MAX_LEAVES
from rmtsym._nodes.leaves import Atomic, RankOneNode, UniformNode, Wigner, Wishart
from rmtsym._nodes.mixtures import mixture
from rmtsym._nodes.named import (
    ArcsineNode,
    CompoundPoisson,
    FussCatalanNode,
    KestenMcKayNode,
    WachterNode,
)
from rmtsym._nodes.node import Node
from rmtsym._numerics.roundoff import listed_zeros
from rmtsym.laws._distributions import from_distribution, is_distribution
from rmtsym.laws._law import Law
from rmtsym.laws._many_floats import ManyFloats

_FEW = 50  # floats, which are quicker to make exact one by one


class Semicircle(Law):
    r"""The semicircle law: the spectrum of a symmetric matrix of independent entries (Wigner 1955).

    The n × n matrix has entries of mean 0 and variance v/n, as √v times the Gaussian orthogonal
    ensemble does. The Stieltjes transform solves m = 1/(−z − v·m), and the density is

    .. math:: \rho(x) = \frac{\sqrt{4v - x^2}}{2 \pi v}, \qquad x^2 \le 4v.

    Parameters
    ----------
    variance : number or sympy.Expr, default 1
        The variance v of the eigenvalues. A variance of 0 gives the zero matrix.

    Raises
    ------
    ValueError
        If ``variance`` is negative.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> law = rmt.Semicircle(4)
    >>> law.support(), law.moment(4)
    (((-4, 4),), 32)
    """

    def __init__(self, variance: Scalar = 1) -> None:
        vars(self)["_node"] = Wigner.checked(variance)


class MarchenkoPastur(Law):
    r"""The spectrum of the sample covariance of white noise (Marchenko & Pastur 1967).

    The matrix is s·XᵀX/samples, where X has one row of independent entries of variance 1 for each
    sample. With the ratio c, the Stieltjes transform solves m = 1/(−z + s/(1 + c·s·m)), and the
    density is

    .. math::

        \rho(x) = \frac{\sqrt{(x_+ - x)(x - x_-)}}{2 \pi c s x},
        \qquad x_- < x < x_+, \qquad x_\pm = s (1 \pm \sqrt{c})^2.

    For c > 1 there is also an atom of mass 1 − 1/c at 0.

    Parameters
    ----------
    ratio : number or sympy.Expr
        c, the side of the matrix over the number of samples.
    scale : number or sympy.Expr, default 1
        s, the mean of the eigenvalues.

    Raises
    ------
    ValueError
        If ``ratio`` or ``scale`` is not positive.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> rmt.MarchenkoPastur(0.25).support()
    ((1/4, 9/4),)
    >>> rmt.MarchenkoPastur(2).atoms()
    {0: 1/2}
    """

    def __init__(self, ratio: Scalar, scale: Scalar = 1) -> None:
        vars(self)["_node"] = Wishart.checked(ratio, scale)


class Atoms(Law):
    """The spectrum Σ wₖ·δ(x − xₖ) of a matrix with given eigenvalues.

    Parameters
    ----------
    values : array_like
        The eigenvalues xₖ, as real numbers or sympy expressions. They may repeat.
    weights : array_like, optional
        The fraction wₖ of the eigenvalues at each value. They are equal by default.

    Raises
    ------
    ValueError
        If ``values`` is empty or a matrix, or the weights are negative, do not add up to 1, or
        differ from the values in number.

    Notes
    -----
    The computed eigenvalues of a singular matrix have round-off in place of 0. Among n values, the
    floats below 4·√n·2⁻⁵² times the largest count as 0 if a gap of a factor 1000 parts them from
    the rest. So do those that a negative one among them shows to be round-off. Small positive
    values are kept if they continue a decay, or have at most 6 digits. Exact values always are.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> rmt.Atoms([1, 3], [0.25, 0.75]).mean()
    5/2
    >>> rmt.Atoms([3, 1, -2e-17, 1]).atoms()
    {0: 1/4, 1: 1/2, 3: 1/4}
    >>> rmt.Atoms([1, 1e-20]).atoms()
    {1/100000000000000000000: 1/2, 1: 1/2}
    """

    def __init__(self, values: Values, weights: Values | None = None) -> None:
        given = _entries(values, "values")
        shares = None if weights is None else _entries(weights, "weights")
        if many := ManyFloats.of(_doubles(given), None if shares is None else _doubles(shares)):
            vars(self).update(_many=many, _given=(given, shares))
        else:
            vars(self)["_node"] = _atomic(given, shares)

    @cached_property
    def _node(self) -> Node:  # type: ignore[override]
        """A long list of floats is made exact only when a result needs that."""
        return _atomic(*vars(self)["_given"])

    def _distribution(self, method: str) -> Any:
        return vars(self).get("_many") or super()._distribution(method)


def _doubles(entries: list[Any]) -> np.ndarray:
    """The entries, or none unless all are doubles."""
    return np.array(entries if {*map(type, entries)} <= {float, np.float64} else [])


def _atomic(given: list[Any], weights: list[Any] | None) -> Node:
    if len(doubles := _doubles(given)) > _FEW and np.isfinite(doubles).all():
        points = exact_doubles(np.where(listed_zeros(doubles), 0.0, doubles))
    else:
        points = [exact(value, f"values[{k}]") for k, value in enumerate(given)]
        if (floats := np.array([isinstance(value, float | np.floating) for value in given])).any():
            rounded = np.array([x.p / x.q if x.is_Rational else 0.0 for x in points])
            for k in np.flatnonzero(floats & listed_zeros(rounded)):
                points[k] = sp.S.Zero
    return Atomic.checked(points, _weights(weights, len(points)))


def _entries(values: Any, name: str) -> list[Any]:
    """The items of a list or of an array with one row or column, each in its own type."""
    if isinstance(values, str | bytes | Mapping | Set) or not isinstance(values, Iterable):
        raise InvalidTypeError(
            f"{name} must be a list or an array of numbers, got {shown(values)}."
        )
    array = values if hasattr(values, "shape") else np.array(list(values), dtype=object)
    if np.ma.is_masked(array):
        raise InvalidValueError(f"{name} has masked entries. Pass its .compressed() values.")
    array = np.asarray(array)
    if array.size == 0 or array.size not in array.shape:
        raise InvalidValueError(
            f"{name} must be one list that is not empty, got the shape {array.shape}. "
            f"For a matrix, pass its eigenvalues."
        )
    return list(array.ravel())


def _weights(weights: Any, count: int) -> list[sp.Expr]:
    if weights is None:
        return [sp.Rational(1, count)] * count
    given = _entries(weights, "weights")
    if len(given) != count:
        raise InvalidValueError(
            f"weights must have one entry for each of the {count} values, got {len(given)}."
        )
    shares = [exact(weight, f"weights[{k}]") for k, weight in enumerate(given)]
    roundoff = max(
        (np.finfo(type(w)).eps for w in given if isinstance(w, float | np.floating)), default=0
    )
    total = sp.Add(*shares)
    # A float may also have moved by 1e-14 of itself, to a simple fraction.
    if total.is_number and abs(total - 1) <= roundoff * max(4 * count**0.5, 50):
        return [share / total for share in shares]
    return shares


class RankOne(Law):
    """The spectrum of strength·uuᵀ, for a unit vector u in n dimensions.

    It has mass 1/n at ``strength``, and the rest at 0. Its R-transform is exact in n.

    Parameters
    ----------
    strength : number or sympy.Expr
        The one eigenvalue that need not be 0, of either sign.
    n : int or sympy.Expr
        The side of the matrix.

    Raises
    ------
    ValueError
        If ``n`` is not a whole number of at least 1.

    See Also
    --------
    rmtsym.spikes.additive : The outlier that such a matrix makes when it is added to noise.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> rmt.RankOne(3, 10).atoms()
    {0: 9/10, 3: 1/10}
    """

    def __init__(self, strength: Scalar, n: Scalar) -> None:
        vars(self)["_node"] = RankOneNode.checked(strength, n)

    def leading_r_transform(self, w: Argument) -> Result:
        """The term of first order in 1/n of the R-transform, strength/(n·(1 − strength·w)).

        Parameters
        ----------
        w : array_like or sympy.Expr
            Real or complex points, or a symbol.

        Returns
        -------
        float, complex, ndarray or sympy.Expr
            The term in the shape of ``w``, or its formula.

        Raises
        ------
        ValueError
            If a point is the pole, or the points are numbers while the law has symbols.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> beta, n, w = sp.symbols("beta n w")
        >>> rmt.RankOne(beta, n).leading_r_transform(w)
        beta/(n*(-beta*w + 1))
        """
        assert isinstance(self._node, RankOneNode)
        return self._at(self._node.leading_r_transform(), w, "leading_r_transform")


class Uniform(Law):
    """Eigenvalues spread evenly over [a, b], with the density 1/(b − a).

    The Stieltjes transform is a logarithm, so the law has no polynomial `equation`. Densities,
    edges and exact moments need none, in sums and products too.

    Parameters
    ----------
    a : number or sympy.Expr, default 0
        The lower end.
    b : number or sympy.Expr, default 1
        The upper end.

    Raises
    ------
    ValueError
        If ``a`` is not below ``b``.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> rmt.Uniform(0, 2).moment(3)
    2
    """

    def __init__(self, a: Scalar = 0, b: Scalar = 1) -> None:
        vars(self)["_node"] = UniformNode.checked(a, b)


class Arcsine(Law):
    r"""The arcsine law: the free sum of two matrices with eigenvalues ±1, moved onto [a, b].

    .. math:: \rho(x) = \frac{1}{\pi \sqrt{(x - a)(b - x)}}, \qquad a < x < b

    Parameters
    ----------
    a : number or sympy.Expr, default -2
        The lower end.
    b : number or sympy.Expr, default 2
        The upper end.

    Raises
    ------
    ValueError
        If ``a`` is not below ``b``.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> rmt.Arcsine(-2, 2).moment(4)
    6
    """

    def __init__(self, a: Scalar = -2, b: Scalar = 2) -> None:
        vars(self)["_node"] = ArcsineNode.checked(a, b)


class KestenMcKay(Law):
    r"""The spectrum of a large random regular graph (Kesten 1959; McKay 1981), not rescaled.

    It is the free sum of d matrices with eigenvalues ±1, and has the density

    .. math::

        \rho(x) = \frac{d \sqrt{4(d - 1) - x^2}}{2 \pi (d^2 - x^2)}, \qquad x^2 < 4(d - 1).

    Parameters
    ----------
    degree : number or sympy.Expr
        d, the number of neighbours of each vertex. It need not be whole.

    Raises
    ------
    ValueError
        If ``degree`` is below 2.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> rmt.KestenMcKay(3).support()
    ((-2*sqrt(2), 2*sqrt(2)),)
    """

    def __init__(self, degree: Scalar) -> None:
        vars(self)["_node"] = KestenMcKayNode.checked(degree)


class Wachter(Law):
    """The spectrum of (W₁ + W₂)⁻¹W₁ (Wachter 1980), as in the analysis of variance.

    W₁ = X₁ᵀX₁ and W₂ = X₂ᵀX₂ are sums over two independent groups of samples of white noise, not
    means. The eigenvalues lie in [0, 1].

    Parameters
    ----------
    ratio1, ratio2 : number or sympy.Expr
        The side of the matrix over the number of samples, for each group.

    Raises
    ------
    ValueError
        If a ratio is not positive, or 1/ratio1 + 1/ratio2 < 1, which makes W₁ + W₂ singular.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> rmt.Wachter(0.5, 0.25).mean()
    1/3
    """

    def __init__(self, ratio1: Scalar, ratio2: Scalar) -> None:
        vars(self)["_node"] = WachterNode.checked(ratio1, ratio2)


class FussCatalan(Law):
    r"""The squared singular values of a product of square Gaussian matrices.

    Each n × n factor has entries of variance 1/n. For s factors the law is the free product of s
    copies of ``MarchenkoPastur(1)``, and its moments are the Fuss–Catalan numbers

    .. math:: \int x^k \, \mu(dx) = \frac{1}{sk + 1} \binom{sk + k}{k}.

    Parameters
    ----------
    order : int
        s, the number of factors, from 1 to 64.

    Raises
    ------
    ValueError
        If ``order`` is out of range. `free_product` with ``copies`` takes more factors.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> [rmt.FussCatalan(2).moment(k) for k in range(5)]
    [1, 1, 3, 12, 55]
    """

    def __init__(self, order: int) -> None:
        vars(self)["_node"] = FussCatalanNode.checked(order)


class CompoundFreePoisson(Law):
    """The spectrum of Σ tᵢxᵢxᵢᵀ, over rate·n random unit vectors xᵢ in n dimensions.

    Its free cumulants are κₖ = rate·E tᵏ (Marchenko & Pastur 1967; Speicher 1998).

    Parameters
    ----------
    rate : number or sympy.Expr
        The number of terms over the side of the matrix.
    jumps : Law, array_like or distribution of scipy.stats
        The law of the weights tᵢ, or a list of equally frequent values. They may be negative.

    Raises
    ------
    ValueError
        If ``rate`` is not positive.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> rmt.CompoundFreePoisson(3, [-1, 2]).var()
    15/2
    """

    def __init__(self, rate: Scalar, jumps: Law | Values) -> None:
        vars(self)["_node"] = CompoundPoisson.checked(rate, as_law(jumps, "jumps")._node)


class Mixture(Law):
    """The spectrum Σ wₖ·μₖ of a block-diagonal matrix, with one block for each law μₖ.

    Parameters
    ----------
    laws : sequence of Law
        The laws of the blocks, at most 64.
    weights : array_like, optional
        The fraction wₖ of the side that each block takes. They are equal by default.

    Raises
    ------
    TypeError
        If ``laws`` is not a list of one or more laws.
    ValueError
        If the weights are negative, do not add up to 1, or differ from the laws in number.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> rmt.Mixture([rmt.Semicircle(), rmt.Atoms([5])], [0.75, 0.25]).atoms()
    {5: 1/4}
    """

    def __init__(self, laws: Sequence[Law], weights: Values | None = None) -> None:
        parts = list(laws) if isinstance(laws, Iterable) else []
        if not parts or not all(isinstance(part, Law) for part in parts):
            raise InvalidTypeError(
                f"laws must be a list of one or more laws, got {shown(laws)}. For a number x, "
                f"write Atoms([x])."
            )
        if len(parts) > MAX_LEAVES:
            raise TooLargeError(f"laws has {len(parts)} entries, and the limit is {MAX_LEAVES}.")
        vars(self)["_node"] = mixture([p._node for p in parts], _weights(weights, len(parts)))


def as_law(value: Any, name: str) -> Law:
    """A law, from itself, from its eigenvalues, or from its one eigenvalue."""
    if isinstance(value, Law):
        return value
    if is_distribution(value):
        return from_distribution(value)
    if not np.iterable(value) and not isinstance(value, Number | sp.Expr | np.ndarray):
        raise InvalidTypeError(
            f"{name} must be a Law, a list of eigenvalues or a distribution of scipy.stats, got "
            f"{shown(value)}. For a formula or a function, use from_density."
        )
    values = _entries(value, name) if np.iterable(value) else [value]
    for k, entry in enumerate(values):
        exact(entry, f"{name}[{k}]" if len(values) > 1 else name)
    return Atoms(values)
