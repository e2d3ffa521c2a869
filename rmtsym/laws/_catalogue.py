"""The named laws."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from functools import reduce
from numbers import Number
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._core.errors import InvalidTypeError, InvalidValueError, TooLargeError, shown
from rmtsym._core.exact import exact
from rmtsym._nodes import convolutions
from rmtsym._nodes.convolutions import MAX_LEAVES
from rmtsym._nodes.copies import ProductOfCopies, SumOfCopies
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


class Semicircle(Law):
    """The spectrum of √variance · GOE (Wigner 1955), on [−2√variance, 2√variance].

    It is defined by m = 1/(−z − variance·m). A variance of 0 gives the zero matrix.

    >>> Semicircle(4).support()
    ((-4, 4),)
    """

    def __init__(self, variance: Any = 1) -> None:
        vars(self)["_node"] = Wigner.checked(variance)


class MarchenkoPastur(Law):
    """The spectrum of scale · XᵀX/samples (Marchenko & Pastur 1967).

    X has one row of unit-variance entries for each sample, and ``ratio`` is the side of the matrix
    over the number of samples. It is defined by m = 1/(−z + scale/(1 + ratio·scale·m)).

    >>> MarchenkoPastur(2).atoms()
    {0: 1/2}
    """

    def __init__(self, ratio: Any, scale: Any = 1) -> None:
        vars(self)["_node"] = Wishart.checked(ratio, scale)


class Atoms(Law):
    """The spectrum of a matrix with the given eigenvalues, in equal shares or with weights.

    The computed eigenvalues of a singular matrix have round-off in place of 0. Among n values, the
    floats below 4·√n·2⁻⁵² times the largest count as 0 if a gap of a factor 1000 parts them from
    the rest. So do those that a negative one among them shows to be round-off. Small positive
    values are kept if they continue a decay, or have at most 6 digits. Exact values always are.

    >>> Atoms([3, 1, -2e-17, 1]).atoms()
    {0: 1/4, 1: 1/2, 3: 1/4}
    >>> Atoms([1, 1e-20]).atoms()
    {1/100000000000000000000: 1/2, 1: 1/2}
    """

    def __init__(self, values: Any, weights: Any = None) -> None:
        given = _entries(values, "values")
        points = [exact(value, f"values[{k}]") for k, value in enumerate(given)]
        floats = np.array([isinstance(value, float | np.floating) for value in given])
        if floats.any():
            rounded = np.array([x.p / x.q if x.is_Rational else 0.0 for x in points])
            for k in np.flatnonzero(floats & listed_zeros(rounded)):
                points[k] = sp.S.Zero
        vars(self)["_node"] = Atomic.checked(points, _weights(weights, len(points)))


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
    """The spectrum of strength · uuᵀ, for a unit vector u in n dimensions.

    It has mass 1/n at ``strength``, and the rest at 0. Its R-transform is exact in n.

    >>> beta, n, w = sp.symbols("beta n w")
    >>> RankOne(beta, n).leading_r_transform(w)
    beta/(n*(-beta*w + 1))
    """

    def __init__(self, strength: Any, n: Any) -> None:
        vars(self)["_node"] = RankOneNode.checked(strength, n)

    def leading_r_transform(self, w: Any) -> Any:
        """The term of first order in 1/n of the R-transform."""
        assert isinstance(self._node, RankOneNode)
        return self._at(self._node.leading_r_transform(), w, "leading_r_transform")


class Uniform(Law):
    """Eigenvalues spread evenly over [a, b]. It has no polynomial equation, and needs none.

    >>> Uniform(0, 2).moment(3)
    2
    """

    def __init__(self, a: Any = 0, b: Any = 1) -> None:
        vars(self)["_node"] = UniformNode.checked(a, b)


class Arcsine(Law):
    """The density 1/(π√((x − a)(b − x))): the free sum of two symmetries, moved onto [a, b].

    >>> Arcsine(-2, 2).moment(4)
    6
    """

    def __init__(self, a: Any = -2, b: Any = 2) -> None:
        vars(self)["_node"] = ArcsineNode.checked(a, b)


class KestenMcKay(Law):
    """The spectrum of a large random regular graph (Kesten 1959; McKay 1981), not rescaled.

    It is the free sum of ``degree`` symmetries, where degree ≥ 2 need not be whole.

    >>> KestenMcKay(3).support()
    ((-2*sqrt(2), 2*sqrt(2)),)
    """

    def __init__(self, degree: Any) -> None:
        vars(self)["_node"] = KestenMcKayNode.checked(degree)


class Wachter(Law):
    """The spectrum of (W₁ + W₂)⁻¹W₁ (Wachter 1980), as in the analysis of variance.

    Wᵢ = XᵢᵀXᵢ is a sum over its samples, not their mean, and each ratio is side over samples.

    >>> Wachter(0.5, 0.25).mean()
    1/3
    """

    def __init__(self, ratio1: Any, ratio2: Any) -> None:
        vars(self)["_node"] = WachterNode.checked(ratio1, ratio2)


class FussCatalan(Law):
    """The squared singular values of a product of ``order`` square Gaussian matrices.

    >>> [FussCatalan(2).moment(k) for k in range(5)]
    [1, 1, 3, 12, 55]
    """

    def __init__(self, order: int) -> None:
        vars(self)["_node"] = FussCatalanNode.checked(order)


class CompoundFreePoisson(Law):
    """The spectrum of Σ tᵢxᵢxᵢᵀ, over rate·n random unit vectors in n dimensions.

    The tᵢ have the law ``jumps``, which may be a list of values, and may be negative. Free cumulant
    k is ``rate`` times moment k of the jumps (Marchenko & Pastur 1967; Speicher 1998).

    >>> CompoundFreePoisson(3, [-1, 2]).var()
    15/2
    """

    def __init__(self, rate: Any, jumps: Any) -> None:
        vars(self)["_node"] = CompoundPoisson.checked(rate, as_law(jumps, "jumps")._node)


class Mixture(Law):
    """The spectrum of a block-diagonal matrix, with one block for each law.

    The weights are the blocks' shares of the side, and are equal by default.

    >>> Mixture([Semicircle(), Atoms([5])], [0.75, 0.25]).atoms()
    {5: 1/4}
    """

    def __init__(self, laws: Sequence[Law], weights: Any = None) -> None:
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


def free_sum(*laws: Law, copies: Any = None) -> Law:
    """The sum of independent, freely placed copies of some laws.

    Parameters
    ----------
    *laws : Law
        The terms, which may repeat. There may be 64 matrices among them.
    copies : int or sympy.Expr, optional
        How many independent copies of that sum to add, up to a million. However many they are,
        they are solved as one unknown, and a symbol gives formulas: R(w) becomes copies·R(w).

    Returns
    -------
    Law
        A new matrix, which is free from all others.

    Examples
    --------
    >>> free_sum(Semicircle(), Semicircle(2)).var()
    3
    >>> free_sum(Atoms([-1, 1]), copies=sp.Symbol("L")).moment(4)
    2*L**2 - L
    """
    total = _combined(convolutions.free_sum, laws, "free_sum")
    return Law._of(total if copies is None else SumOfCopies.checked(total, copies))


def free_product(*laws: Law, copies: Any = None) -> Law:
    """The product of independent, freely placed copies of some laws.

    Parameters
    ----------
    *laws : Law
        The factors, which may repeat. All but one must have no negative eigenvalues.
    copies : int or sympy.Expr, optional
        How many independent copies of that product to multiply, up to a million. It must then have
        no negative eigenvalues. They are solved as one unknown, and a symbol gives exact moments:
        S(w) becomes S(w)**copies.

    Returns
    -------
    Law
        A new matrix, which is free from all others.

    Examples
    --------
    >>> free_product(MarchenkoPastur(1), MarchenkoPastur(1)).support()
    ((0.0, 6.75),)
    >>> free_product(MarchenkoPastur(1), copies=sp.Symbol("L")).moment(3)
    3*L**2/2 + 5*L/2 + 1
    """
    total = _combined(convolutions.free_product, laws, "free_product")
    return Law._of(total if copies is None else ProductOfCopies.checked(total, copies))


def _combined(operator: Callable[[Node, Node], Node], laws: Sequence[Any], name: str) -> Node:
    if not laws or not all(isinstance(law, Law) for law in laws):
        raise InvalidTypeError(
            f"{name} takes one or more laws, got {shown(laws)}. For a list, write {name}(*laws)."
        )
    return reduce(operator, (law.copy()._node for law in laws))
