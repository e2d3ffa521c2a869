"""A user's dict of values, sorted into matrices and parameters."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._core.errors import InvalidTypeError, InvalidValueError, shown
from rmtsym._core.exact import assignments, listed
from rmtsym._nodes.covariance_arrays import Frozen
from rmtsym._nodes.expressions.factors import CovarianceFactor, Factor
from rmtsym._numerics.equivalents.inputs import Declared, checked_matrix
from rmtsym.laws import Law
from rmtsym.laws._catalogue import as_law
from rmtsym.laws._distributions import is_distribution

Data = Mapping[sp.MatrixSymbol, Frozen | Law]  # the checked value of each deterministic matrix


def own_values(values: Any, symbols: Iterable[sp.Basic], new: Any = None) -> dict[sp.Basic, Any]:
    """The entries for some symbols. Others are ignored, so one dict serves several expressions."""
    given = {values: new} if isinstance(values, sp.MatrixSymbol) else assignments(values, new)
    symbols = {*symbols}
    missing = {str(symbol) for symbol in symbols - given.keys()}
    for key in given.keys() - symbols:
        if not isinstance(key, sp.Symbol | sp.MatrixSymbol):
            raise InvalidTypeError(
                f"each key of values must be a symbol or a matrix, got {shown(key)}. Use the "
                f"objects themselves ({listed(symbols)})."
            )
        if str(key) in missing:
            raise InvalidValueError(
                f"the key {key} has the name of one of the symbols, but not its type, shape or "
                f"assumptions. Use the objects in the expression."
            )
    return {key: value for key, value in given.items() if key in symbols}


def checked_data(matrix: sp.MatrixSymbol, factor: Factor, value: Any) -> Frozen | Law:
    """An array with two axes, a diagonal with one, or a law."""
    name, is_covariance = matrix.name, isinstance(factor, CovarianceFactor)
    if not (isinstance(value, Law) or is_distribution(value)):
        array = checked_matrix(
            Declared(name, (str(matrix.rows), str(matrix.cols)), is_covariance), value
        )
        assert isinstance(array, np.ndarray)
        return Frozen(array)
    law = as_law(value, name)
    if matrix.rows != matrix.cols:
        raise InvalidValueError(
            f"{name} is {matrix.rows} × {matrix.cols}, so it needs an array, got a Law."
        )
    if law.free_symbols:
        raise InvalidValueError(
            f"the Law of {name} still has the symbols {listed(law.free_symbols)}. Give them values "
            f"with its subs."
        )
    if is_covariance and not law._node.is_non_negative():
        raise InvalidValueError(f"{name} must have no negative eigenvalues, got {law}.")
    return law


def implied_sides(data: Data) -> dict[sp.Symbol, sp.Integer]:
    """The sides that some arrays show."""
    shown_by: dict[sp.Symbol, tuple[sp.MatrixSymbol, int]] = {}
    for matrix, value in sorted(
        data.items(), key=lambda item: (item[0].rows != item[0].cols, item[0].name)
    ):
        sizes = (len(value.array), len(value.array.T)) if isinstance(value, Frozen) else ()
        for side, size in zip(matrix.shape, sizes, strict=False):
            if side.is_Symbol and (first := shown_by.setdefault(side, (matrix, size)))[1] != size:
                raise InvalidValueError(
                    f"{matrix} must have the side {side} = {first[1]}, as {first[0]} has, got "
                    f"{size}."
                )
    return {side: sp.Integer(size) for side, (_, size) in shown_by.items()}
