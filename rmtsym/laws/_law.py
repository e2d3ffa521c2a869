"""The one type that users hold."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NoReturn, Self

import sympy as sp

from rmtsym._core.errors import (
    InvalidTypeError,
    InvalidValueError,
    TooLargeError,
    shown,
)
from rmtsym._core.exact import exact, substitution
from rmtsym._core.printing import latex
from rmtsym._core.types import Function, Numbers, Scalar, Substitution
from rmtsym._nodes.expressions.shared_matrices import (
    added,
    multiplied,
    raised,
    transposed,
)
from rmtsym._nodes.functions import modulus, real_power
from rmtsym._nodes.maps import affine
from rmtsym._nodes.mixtures import companion
from rmtsym._nodes.named import compression
from rmtsym._nodes.node import Node
from rmtsym.laws._callables import mapped
from rmtsym.laws._export import Exported
from rmtsym.laws._sampling import Sampling
from rmtsym.laws._source import source
from rmtsym.laws._statistics import Statistics

_MAX_DEPTH = 200  # well within Python's limit on recursion


class _NotAScalarError(InvalidTypeError, sp.SympifyError):
    """sympy's operators catch its own error, and so leave c*A to the law."""

    def __str__(self) -> str:
        return self.args[0]


class Law(Statistics, Sampling):
    r"""The limiting spectrum of a random symmetric matrix.

    A law is the probability measure μ that the histogram of the eigenvalues approaches as the side
    of the matrix grows. Its Stieltjes transform is

    .. math:: m(z) = \int \frac{\mu(dt)}{t - z}.

    Build one with a constructor such as `Semicircle`, `MarchenkoPastur`, `Atoms`, `RankOne`,
    `from_r_transform` or `from_equation`, and combine them: ``A + B`` and ``A - B`` are free sums,
    ``A @ B`` is the free product, ``a*A + b`` is an affine map, and ``A**k`` is a power. Symbols
    give formulas. At numbers, `pdf` and its kin give numpy arrays, and moments stay exact.

    Raises
    ------
    TypeError
        If ``Law`` is called directly, and not through a constructor.

    Notes
    -----
    Each constructor call is one new matrix, free from all others. A law that appears twice in an
    expression is the same matrix twice.

    ``==`` and ``hash`` compare laws, and ignore which matrix each is. So ``functools.cache`` cannot
    tell f(A, A) from f(A, B) if B is an independent matrix with A's law. `copy` gives such a
    matrix, while ``copy.deepcopy`` and pickling give the same one.

    Examples
    --------
    >>> import sympy as sp, rmtsym as rmt
    >>> c = sp.Symbol("c")
    >>> law = rmt.MarchenkoPastur(c) + rmt.Semicircle()
    >>> law.moment(3)
    c**2 + 3*c + 4
    >>> law.subs({c: 0.5}).pdf([0.22, 5]).round(6)
    array([0.262955, 0.      ])
    """

    __array_ufunc__ = None  # so that numpy's scalars leave a*A + b to us

    def __init__(self) -> None:
        raise InvalidTypeError(
            "Law is not called directly. Use a constructor, such as Semicircle or from_equation."
        )

    @classmethod
    def _of(cls, node: Node) -> Self:
        if node.depth > _MAX_DEPTH:
            raise TooLargeError(
                f"this law has depth {node.depth}, and the limit is {_MAX_DEPTH}. Nest fewer "
                f"operations: one Mixture, for instance, takes many parts."
            )
        law = object.__new__(cls)
        vars(law)["_node"] = node
        return law

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"a law is immutable, so {name} cannot be set. Use subs.")

    def __getstate__(self) -> dict[str, Node]:
        return {"_node": self._node}

    def __eq__(self, other: object) -> bool:
        return self._node == other._node if isinstance(other, Law) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._node)

    def __repr__(self) -> str:
        return str(self._node)

    def _latex(self, printer: Any) -> str:
        return self._node.text(latex)

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {self._node.text(latex)}$"

    # ---- Composition

    def subs(self, values: Substitution | sp.Symbol, new: Scalar | None = None) -> Self:
        """The same matrix with values for its symbols, put in simultaneously and checked anew.

        Parameters
        ----------
        values : dict or sympy.Symbol
            A value for each of some symbols, or one symbol whose value is ``new``.
        new : number or sympy.Expr, optional
            The value of that one symbol.

        Returns
        -------
        Law
            The law at these values. Symbols that got no value stay.

        Raises
        ------
        ValueError
            If the law has no such symbol, or is no law at these values.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> c = sp.Symbol("c")
        >>> rmt.MarchenkoPastur(c).subs({c: 0.5}), rmt.MarchenkoPastur(c).subs(c, 2)
        (MarchenkoPastur(1/2), MarchenkoPastur(2))
        """
        return self._of(self._node.rebuilt(substitution(values, self.free_symbols, new)))

    def copy(self) -> Self:
        """An independent matrix with the same law, free from this one and from all others.

        Returns
        -------
        Law
            A law that equals this one, and stands for another matrix.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> A = rmt.Semicircle()
        >>> (A + A).var(), (A + A.copy()).var()
        (4, 2)
        """
        return self._of(self._node.rebuilt({}, fresh=True))

    @property
    def T(self) -> Law:
        """The transposed matrix, which is the same one unless it is a product such as A @ B.

        Returns
        -------
        Law

        Examples
        --------
        >>> import rmtsym as rmt
        >>> A, B = rmt.Semicircle(), rmt.Semicircle()
        >>> (A @ B + (A @ B).T).var()
        2
        """
        return Law._of(transposed(self._node))

    def __float__(self) -> NoReturn:  # sympy's functions ask for it too
        raise _NotAScalarError(
            f"{self} is a law, and cannot stand for a number. Write a power of its matrix as "
            f"law**k, any other function of it as law.map(f), and the mean of one as "
            f"law.expect(f)."
        )

    def __add__(self, other: Law | Scalar) -> Law:
        if isinstance(other, Law):
            return Law._of(added(self._node, other._node))
        return Law._of(affine(self._node, sp.S.One, exact(other, "the offset")))

    def __mul__(self, other: Scalar) -> Law:
        if isinstance(other, Law):
            raise InvalidTypeError(
                f"* scales a law by a number, got the law {other}. The free product is A @ B."
            )
        return Law._of(affine(self._node, exact(other, "the factor"), sp.S.Zero))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Law:
        return self * -1

    def __pos__(self) -> Self:
        return self

    def __sub__(self, other: Law | Scalar) -> Law:
        return self + -(other if isinstance(other, Law) else exact(other, "the offset"))

    def __rsub__(self, other: Scalar) -> Law:
        return -self + other

    def __truediv__(self, other: Scalar) -> Law:
        if isinstance(other, Law):
            raise InvalidTypeError(
                f"/ divides a law by a number, got the law {other}. For free matrices write "
                f"A @ B**-1, and for a ratio in one matrix A.mobius(a, b, c, d)."
            )
        if (divisor := exact(other, "the divisor")).is_zero:
            raise InvalidValueError(f"the divisor must not be 0, got {other}.")
        return self * (1 / divisor)

    def __rtruediv__(self, other: Scalar) -> Law:
        return self**-1 * other

    def __pow__(self, exponent: Scalar) -> Law:
        power = exact(exponent, "the exponent")
        if power.is_Integer:
            return Law._of(raised(self._node, int(power)))
        return Law._of(real_power(self._node, power))

    def __abs__(self) -> Law:
        return Law._of(modulus(self._node))

    def map(self, f: Function) -> Law:
        """The law of f(A), the matrix with A's eigenvectors and the eigenvalues f(t).

        f need not be monotone, and may have kinks, jumps and poles. Where it is constant it makes
        an atom. A polynomial keeps exact moments and its `equation`. Any other function gives a
        law that is solved in double precision.

        Parameters
        ----------
        f : callable, sympy.Lambda or sympy.Expr
            A real function of a number or of an array, or an expression in one symbol. The other
            symbols of a Lambda are parameters.

        Returns
        -------
        Law
            A function of this same matrix, so it is not free from it.

        Raises
        ------
        ValueError
            If f is not real and finite on the spectrum.

        Examples
        --------
        >>> import numpy as np, rmtsym as rmt
        >>> print(f"{rmt.MarchenkoPastur(1).map(np.log).mean():.9f}")
        -1.000000000
        >>> rmt.Semicircle().map(lambda t: np.maximum(t, 0)).cdf(0).round(12)
        np.float64(0.5)
        """
        return Law._of(mapped(self._node, f))

    def mobius(self, a: Scalar, b: Scalar, c: Scalar, d: Scalar) -> Law:
        """The law of (a·A + b)(c·A + d)⁻¹, a Möbius map of this matrix A.

        Parameters
        ----------
        a, b, c, d : number or sympy.Expr
            The real coefficients. Each eigenvalue t becomes (a·t + b)/(c·t + d).

        Returns
        -------
        Law
            A function of this same matrix, so it is not free from it.

        Raises
        ------
        ValueError
            If the law has an atom at the pole −d/c, or c and d are both 0.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> rmt.MarchenkoPastur(1).mobius(1, 0, 1, 1).support()
        ((0, 4/5),)
        """
        a, b, c, d = map(exact, (a, b, c, d), "abcd")
        if c.is_zero:
            return (a * self + b) / d
        return (c * self + d) ** -1 * (b - a * d / c) + a / c

    def compress(self, fraction: Scalar) -> Law:
        """The law of a square corner of the randomly rotated matrix.

        The corner is not rescaled: the mean stays, and the R-transform R(w) becomes R(fraction·w)
        (Nica & Speicher 1996).

        Parameters
        ----------
        fraction : number or sympy.Expr
            The corner's side over the matrix's side, above 0 and at most 1.

        Returns
        -------
        Law
            The spectrum of the corner.

        Raises
        ------
        ValueError
            If ``fraction`` is not in (0, 1].

        Examples
        --------
        >>> import rmtsym as rmt
        >>> rmt.Semicircle().compress(0.25).support()
        ((-1, 1),)
        """
        return Law._of(compression(self._node, fraction))

    def companion(self, ratio: Scalar) -> Law:
        """The law of XᵀX, if this is the law μ of XXᵀ.

        The two matrices have the same eigenvalues apart from zeros, so it is ratio·μ + (1 −
        ratio)·δ₀.

        Parameters
        ----------
        ratio : number or sympy.Expr
            The side of XXᵀ over the side of XᵀX.

        Returns
        -------
        Law
            The spectrum of XᵀX.

        Raises
        ------
        ValueError
            If ``ratio`` is not positive, or is above 1 while μ has less mass at 0 than 1 − 1/ratio.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> rmt.MarchenkoPastur(0.25).companion(0.25).atoms()
        {0: 3/4}
        """
        return Law._of(companion(self._node, ratio))

    def __matmul__(self, other: Law) -> Law:
        if not isinstance(other, Law):
            raise InvalidTypeError(
                f"@ multiplies two laws, got {shown(other)}. Use * for a number, and "
                f"Atoms(eigenvalues) for a matrix."
            )
        return Law._of(multiplied(self._node, other._node))

    __rmatmul__ = __matmul__

    # ---- Export

    def lambdify(self, quantity: str, arguments: Sequence[sp.Symbol]) -> Callable[..., Numbers]:
        """A quantity of the law, as a numpy function of the point and of the law's symbols.

        The function uses a closed form where there is one. Otherwise it solves the law once for
        each distinct set of parameters.

        Parameters
        ----------
        quantity : {"pdf", "cdf", "sf", "stieltjes"}
            The method to export.
        arguments : sequence of sympy.Symbol
            The law's symbols and one more for the point, in the order that the function takes them.

        Returns
        -------
        callable
            A function that broadcasts over all its arguments, and can be pickled.

        Raises
        ------
        ValueError
            If ``quantity`` is unknown, or ``arguments`` are not the law's symbols and one more.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> x, v = sp.symbols("x v")
        >>> rmt.Semicircle(v).lambdify("cdf", (x, v))(1, [0.25, 1]).round(4)
        array([1.    , 0.8045])
        """
        return Exported(self._node, quantity, arguments)

    def to_source(self) -> str:
        """The text of a Python module for this law that needs only numpy and scipy.

        The module works in double precision, without the library's error bounds.

        Returns
        -------
        str
            Source code that defines ``pdf``, ``cdf`` and ``stieltjes``. With symbols it defines
            ``pdf`` and ``stieltjes``, which take them after the point, in the order of their names.
            For a law that is solved in double precision it defines ``pdf`` and ``cdf``.

        See Also
        --------
        lambdify : A function that keeps the library's accuracy.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> module = {}
        >>> exec(rmt.Semicircle(sp.Symbol("v")).to_source(), module)
        >>> complex(module["stieltjes"](5, v=4))
        (-0.25+0j)
        """
        return source(self._node)
