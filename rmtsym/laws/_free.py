"""Free sums and products of any number of laws."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from rmtsym._core.errors import InvalidTypeError, shown
from rmtsym._core.types import Scalar
from rmtsym._nodes import convolutions
from rmtsym._nodes.copies import ProductOfCopies, SumOfCopies
from rmtsym._nodes.node import Node
from rmtsym.laws._law import Law


def free_sum(*laws: Law, copies: Scalar | None = None) -> Law:
    """The free sum of some laws: the spectrum of a sum of independent, randomly rotated matrices.

    The R-transforms of the terms add (Voiculescu 1986). Unlike ``A + A``, ``free_sum(A, A)`` adds
    two independent copies of A.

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

    Raises
    ------
    TypeError
        If there is no term, or a term is not a law.
    TooLargeError
        If there are too many matrices or copies.

    Examples
    --------
    >>> import sympy as sp, rmtsym as rmt
    >>> rmt.free_sum(rmt.Semicircle(), rmt.Semicircle(2)).var()
    3
    >>> rmt.free_sum(rmt.Atoms([-1, 1]), copies=sp.Symbol("L")).moment(4)
    2*L**2 - L
    """
    total = _combined(convolutions.free_sum, laws, "free_sum")
    return Law._of(total if copies is None else SumOfCopies.checked(total, copies))


def free_product(*laws: Law, copies: Scalar | None = None) -> Law:
    """The free product of some laws: the spectrum of a product of independent, rotated matrices.

    For two factors it is the spectrum of √A·B·√A. The S-transforms of the factors multiply
    (Voiculescu 1987). Unlike ``A @ A``, ``free_product(A, A)`` takes two independent copies of A.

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

    Raises
    ------
    TypeError
        If there is no factor, or a factor is not a law.
    ValueError
        If two factors have negative eigenvalues, or there are too many matrices or copies.

    Examples
    --------
    >>> import sympy as sp, rmtsym as rmt
    >>> W = rmt.MarchenkoPastur(1)
    >>> rmt.free_product(W, W).support()
    ((0.0, 6.75),)
    >>> rmt.free_product(W, copies=sp.Symbol("L")).moment(3)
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
