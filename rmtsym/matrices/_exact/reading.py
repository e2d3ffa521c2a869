"""From sympy's expressions to sums of products of words, with their sides kept exactly."""

from collections.abc import Iterable
from fractions import Fraction
from functools import reduce

import sympy as sp

from rmtsym._algebra.wick.alphabet import Alphabet
from rmtsym._algebra.wick.integration import Budget, Gaussian, Haar, State
from rmtsym._core.errors import InvalidTypeError, InvalidValueError, NoClosedFormError, shown
from rmtsym._core.exact import without_floats, without_randomness
from rmtsym.matrices._functions import EntrywiseFunction, MatrixFunction
from rmtsym.matrices._reading import require_equal, require_new_name
from rmtsym.matrices._scaling import with_real_parameters
from rmtsym.matrices._symbols import (
    CovarianceMatrix,
    HaarCorner,
    HaarMatrix,
    InvariantMatrix,
    RandomMatrix,
    WignerMatrix,
)

# Each term is some traces times a word, which is empty in a scalar, and has a coefficient.
Sum = dict[tuple[State, str], sp.Expr]

_LIMIT = "For its limit use derive, whose System has the first correction too, in mean and std."
_SYMPY_COST = 8  # the states that one product of sympy's coefficients is worth


class Reader:
    """Reads some expressions in one alphabet. ``random`` has the matrices to integrate over."""

    def __init__(self, expressions: sp.Basic, budget: Budget) -> None:
        self.alphabet, self._budget = Alphabet(), budget
        self.random: dict[str, Gaussian | Haar] = {}
        self.matrices: dict[str, sp.MatrixExpr] = {}  # the deterministic ones
        self._letters: dict[sp.MatrixExpr, str] = {}
        # A plain symbol under a root can only mean a covariance.
        powers = (p for p in expressions.atoms(sp.MatPow) if not without_floats(p.exp).is_Integer)
        self._rooted = {power.base for power in powers}
        for matrix in sorted(expressions.atoms(sp.MatrixSymbol), key=sp.default_sort_key):
            self.letter(matrix)

    def read(self, own: sp.Basic) -> Sum:
        return self._matrix(own) if own.is_Matrix else self._scalar(own)

    def product(self, left: Sum, right: Sum) -> Sum:
        self._budget.spend(_SYMPY_COST * len(left) * len(right))
        return _summed(
            {(tuple(sorted(s + t)), self.alphabet.reduced(v + w)): a * b}
            for (s, v), a in left.items()
            for (t, w), b in right.items()
        )

    def traced(self, terms: Sum) -> Sum:
        return _summed({((*s, word), ""): c} for (s, word), c in terms.items())

    def conjugated(self, terms: Sum) -> Sum:
        mirror = self.alphabet.conjugated
        return {
            (tuple(map(mirror, state)), mirror(word)): c.xreplace({sp.I: -sp.I})
            for (state, word), c in terms.items()
        }

    # ---- Scalars

    def _scalar(self, own: sp.Expr) -> Sum:
        if isinstance(own, sp.Trace):
            require_equal(own.arg.rows, own.arg.cols, own)
            return self.traced(self._matrix(own.arg))
        if not own.has(sp.MatrixExpr):
            return _number(own)
        if own.is_Add or own.is_Mul:
            parts = [*map(self._scalar, own.args)]
            return _summed(parts) if own.is_Add else reduce(self.product, parts)
        if isinstance(own, sp.conjugate | sp.adjoint):
            return self.conjugated(self._scalar(own.args[0]))
        if isinstance(own, sp.transpose):
            return self._scalar(own.args[0])
        if own.is_Pow and (power := without_floats(own.exp)).is_Integer and power > 0:
            if not (isinstance(own.base, sp.Abs) and power.is_even):
                return self._power(self._scalar(own.base), int(power))
            inner = self._scalar(own.base.args[0])
            return self._power(self.product(inner, self.conjugated(inner)), int(power) // 2)
        if not own.has(RandomMatrix):
            return _number(own)
        raise NoClosedFormError(
            f"{shown(own)} is not a polynomial in traces, so its expectation is no rational "
            f"function of the sides. {_LIMIT}"
        )

    def _power(self, base: Sum, exponent: int) -> Sum:
        self._budget.spend(exponent**2 / 30)
        return reduce(self.product, [base] * exponent)

    # ---- Matrices

    def _matrix(self, own: sp.MatrixExpr) -> Sum:
        if isinstance(own, sp.ZeroMatrix):
            return {}
        if isinstance(own, sp.Identity):
            return _word(self.alphabet.identity(sp.expand(own.rows)))
        if isinstance(own, sp.MatAdd):
            return _summed(map(self._matrix, own.args))
        if isinstance(own, sp.MatMul):
            return reduce(self.product, map(self.read, own.args))
        if isinstance(own, sp.Transpose | sp.Adjoint):
            inner = self._matrix(own.args[0])
            inner = self.conjugated(inner) if isinstance(own, sp.Adjoint) else inner
            return {(s, self.alphabet.transposed(word)): c for (s, word), c in inner.items()}
        if isinstance(own, sp.MatPow):
            return self._matrix_power(own)
        if isinstance(own, sp.MatrixSymbol) or not own.has(RandomMatrix):
            return _word(self.letter(own))
        if isinstance(own, EntrywiseFunction | MatrixFunction):
            raise NoClosedFormError(f"{shown(own)} is not a polynomial. For its limit use derive.")
        raise InvalidTypeError(
            f"{type(own).__name__} of a random matrix is not supported, got {shown(own)}. Write "
            f"it with sums, products and transposes. sympy.block_collapse multiplies blocks out."
        )

    def _matrix_power(self, own: sp.MatPow) -> Sum:
        power = without_floats(own.exp)
        if power.is_Integer and power >= 0:
            return (
                self._power(self._matrix(own.base), int(power))
                if power
                else self._matrix(sp.Identity(own.rows))
            )
        terms = self._matrix(own.base)
        ((state, word), scale), *others = terms.items() or [(((), ""), 0)]
        is_word = bool(word) and not (state or others)
        if is_word and power.is_Rational and word in self.alphabet.powers:
            return _word(self.alphabet.power(word, Fraction(power.p, power.q)), scale**power)
        if is_word and power.is_Integer and (inverse := self._inverse(word)):
            return self._power(_word(inverse, 1 / scale), -int(power))
        if not own.has(RandomMatrix):
            return _word(self.letter(own))
        raise NoClosedFormError(
            f"{shown(own)} has no exact moments here. Only the inverse of X.T @ X has, for a "
            f"Gaussian X with any covariance; a ridge, or any other sum, leaves no rational "
            f"formula. {_LIMIT}"
        )

    def _inverse(self, word: str) -> str | None:
        """Of a product of square matrices that are deterministic or Haar, and of pairs XᴴX."""
        alphabet, result, k = self.alphabet, "", 0
        while k < len(word):
            letter, pair = word[k], word[k : k + 2]
            owner = next(
                (m for own, m in self.random.items() if letter in alphabet.variants(own)), None
            )
            is_gram = isinstance(owner, Gaussian) and pair == letter + alphabet.adjoint(letter)
            if letter in alphabet.powers:
                inverse = alphabet.power(letter, Fraction(-1))
            elif (
                isinstance(owner, Haar)
                and alphabet.rows[letter] == alphabet.columns(letter) == owner.side
            ):
                inverse = alphabet.adjoint(letter)
            elif is_gram and len(set(pair)) == 2 and (found := self._inverted(pair[1])):
                inverse, k = found, k + 1
            elif found := self._known_inverse(letter):
                inverse = found
            else:
                return None
            result, k = inverse + result, k + 1
        return result

    def _inverted(self, letter: str) -> str | None:
        """The letter of (XᴴX)⁻¹, where X is this one. XXᴴ cannot be inverted beside it."""
        alphabet = self.alphabet
        key = next(own for own in self.random if letter in alphabet.variants(own))
        if self.random[key] != Gaussian(key):
            return None
        side, is_real = alphabet.columns(letter), alphabet.conjugated(letter) == letter
        gram, inverse = (alphabet.new(side, side, is_real=is_real, is_hermitian=True) for _ in "WQ")
        alphabet.define(alphabet.adjoint(letter) + letter, gram)
        for pair in gram + inverse, inverse + gram:
            alphabet.define(pair, alphabet.identity(side))
        self.random[key] = Gaussian(letter, gram, inverse)
        return inverse

    def _known_inverse(self, letter: str) -> str | None:
        pairs = (m.gram + m.inverse for m in self.random.values() if isinstance(m, Gaussian))
        both = (own for pair in pairs for own in (pair, self.alphabet.conjugated(pair)))
        return next((own.replace(letter, "") for own in both if letter in own), None)

    def letter(self, matrix: sp.MatrixExpr) -> str:
        """Any deterministic matrix that is no polynomial gets a letter of its own."""
        if matrix in self._letters:
            return self._letters[matrix]
        if isinstance(matrix, InvariantMatrix):
            raise InvalidValueError(
                f"the InvariantMatrix {matrix} has a spectrum only in the limit. At a finite size, "
                f"write it as U @ A @ U.T, with a HaarMatrix U and a CovarianceMatrix A."
            )
        if isinstance(matrix, sp.MatrixSymbol):
            require_new_name(matrix, [m for m in self._letters if isinstance(m, sp.MatrixSymbol)])
        alphabet, (rows, columns) = self.alphabet, map(sp.expand, matrix.shape)
        is_real = not (isinstance(matrix, RandomMatrix) and matrix.has_complex_entries)
        is_hermitian = isinstance(matrix, WignerMatrix | CovarianceMatrix) or (
            not isinstance(matrix, RandomMatrix)
            and (matrix in self._rooted or rows == columns == 1 or matrix.T.doit() == matrix.doit())
        )
        own = self._letters[matrix] = alphabet.new(
            rows, columns, is_real=is_real, is_hermitian=is_hermitian
        )
        if isinstance(matrix, HaarMatrix | HaarCorner):
            side = sp.expand(matrix.args[3]) if isinstance(matrix, HaarCorner) else rows
            self.random[own] = Haar(own, side)
            for letter in own, alphabet.adjoint(own):
                if alphabet.columns(letter) == side:
                    alphabet.define(
                        letter + alphabet.adjoint(letter), alphabet.identity(alphabet.rows[letter])
                    )
        elif isinstance(matrix, RandomMatrix):
            self.random[own] = Gaussian(own)
        else:
            self.matrices[own] = matrix
            if rows == columns:
                alphabet.power(own, Fraction(1))
        return own


def _number(own: sp.Expr) -> Sum:
    without_randomness(own, "a coefficient")
    if own.has(sp.nan, sp.zoo, sp.oo, -sp.oo):
        raise InvalidValueError(f"a coefficient must be finite, got {own}.")
    return {((), ""): without_floats(with_real_parameters(own))}


def _word(word: str, coefficient: sp.Expr = sp.S.One) -> Sum:
    return {((), word): coefficient}


def _summed(parts: Iterable[Sum]) -> Sum:
    total: dict[tuple[State, str], list[sp.Expr]] = {}
    for part in parts:
        for key, coefficient in part.items():
            total.setdefault(key, []).append(coefficient)
    return {key: value for key, own in total.items() if (value := sp.Add(*own)) != 0}
