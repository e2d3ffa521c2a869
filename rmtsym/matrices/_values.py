"""A user's dict of values, sorted into matrices and parameters."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.words import Letter, Word
from rmtsym._core.errors import InvalidTypeError, InvalidValueError, TooLargeError, shown
from rmtsym._core.exact import assignments, listed
from rmtsym._core.sampling import MAX_SIDE
from rmtsym._nodes.covariance_arrays import Frozen
from rmtsym._nodes.expressions.factors import CovarianceFactor, Factor
from rmtsym._nodes.node import Values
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


def sorted_values(
    values: Any, symbols: set[sp.Symbol], fixed: Mapping[sp.MatrixSymbol, Factor]
) -> tuple[dict[sp.Symbol, Any], Data]:
    """A value for each of some symbols, and a checked one for each of some matrices."""
    given = own_values({} if values is None else values, [*symbols, *fixed])
    data = {m: checked_data(m, factor, given.pop(m)) for m, factor in fixed.items() if m in given}
    given = {side: size for side, size in implied_sides(data).items() if side in symbols} | given
    if missing := (symbols - given.keys()) | (fixed.keys() - data.keys()):
        raise InvalidValueError(f"values has nothing for {listed(missing)}. Add each of them.")
    return given, data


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


def given_letters(
    own: Sequence[Word], matrices: Sequence[sp.MatrixSymbol], data: Data, values: Values
) -> dict[Letter, np.ndarray]:
    """A dense array for each deterministic letter. A law gives the diagonal of its quantiles."""
    given = {}
    for letter in {letter for word in own for letter in words.letters(word)}:
        if (value := data.get(matrix := matrices[letter.index])) is None:
            continue
        if (side := int(matrix.rows.xreplace(values))) > MAX_SIDE // 2:
            raise TooLargeError(
                f"{matrix} has {side} rows, and the limit for a draw is {MAX_SIDE // 2}."
            )
        array = (
            value.array if isinstance(value, Frozen) else value.ppf((np.arange(side) + 0.5) / side)
        )
        if array.ndim == 1:
            given[letter] = np.diag(words.applied(letter, array))
        else:
            given[letter] = words.evaluated(letter, [array] * len(matrices))
    return given


def require_shapes(data: Data, numbers: Values) -> None:
    for matrix, value in data.items():
        shape = [side.xreplace(numbers) for side in matrix.shape]
        if isinstance(value, Frozen) and [len(value.array), len(value.array.T)] != shape:
            raise InvalidValueError(
                f"{matrix} must have the shape {matrix.shape} = {tuple(shape)}, got "
                f"{value.array.shape}."
            )
