"""The one type that users hold."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np
import sympy as sp

from rmtsym._core.arrays import complex_array, generator, probabilities, real_array
from rmtsym._core.errors import (
    InvalidTypeError,
    InvalidValueError,
    NoClosedFormError,
    TooLargeError,
    shown,
)
from rmtsym._core.exact import exact, integer, is_formula, listed, substitution, symbol
from rmtsym._core.lambdify import vectorised
from rmtsym._core.printing import latex
from rmtsym._core.sampling import checked_entries, checked_side
from rmtsym._core.sizes import checked_shape
from rmtsym._nodes import orthogonal
from rmtsym._nodes.expressions.shared_matrices import (
    added,
    multiplied,
    raised,
    solvable,
    transposed,
)
from rmtsym._nodes.functions import modulus, real_power
from rmtsym._nodes.inverse import InverseNode
from rmtsym._nodes.leaves import UniformNode
from rmtsym._nodes.maps import affine
from rmtsym._nodes.mixtures import companion
from rmtsym._nodes.named import compression
from rmtsym._nodes.node import M, Node, W, Z
from rmtsym._numerics.density.support import as_float
from rmtsym.laws import _digits, _edges, _evaluate
from rmtsym.laws._callables import mapped
from rmtsym.laws._derivation import Derivation, derivation
from rmtsym.laws._export import Exported
from rmtsym.laws._formulas.closed_form import ClosedForm, closed_form
from rmtsym.laws._source import source
from rmtsym.laws._statistics import Statistics

_MAX_DEPTH = 200  # well within Python's limit on recursion


class _NotAScalarError(InvalidTypeError, sp.SympifyError):
    """sympy's operators catch its own error, and so leave c*A to the law."""

    def __str__(self) -> str:
        return self.args[0]


class Law(Statistics):
    """The limiting spectrum of a random symmetric matrix.

    Build one with `Semicircle`, `MarchenkoPastur`, `Atoms`, `RankOne`, `from_r_transform` or
    `from_equation`, and combine them: ``A + B`` and ``A - B`` are free sums, ``A @ B`` is the free
    product, and ``a*A + b`` is an affine map. Symbols in give formulas out, and numbers in give
    numpy out. The Stieltjes transform is m(z) = ∫ μ(dt)/(t − z).

    ``==`` and ``hash`` compare laws, and ignore which matrix each is. So `functools.cache` cannot
    tell f(A, A) from f(A, B) if B is an independent matrix with A's law. `copy` gives such a
    matrix, while ``copy.deepcopy`` and pickling give the same one.

    >>> import rmtsym as rmt
    >>> c = sp.Symbol("c")
    >>> law = rmt.MarchenkoPastur(c) + rmt.Semicircle()
    >>> law.moment(3)
    c**2 + 3*c + 4
    >>> law.subs({c: 0.5}).pdf([0.22, 5]).round(6)
    array([0.262955, 0.      ])
    """

    _node: Node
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

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        """The symbols among the parameters."""
        return set(self._node.free_symbols)

    def subs(self, values: Mapping[sp.Symbol, Any] | sp.Symbol, new: Any = None) -> Self:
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

        Raises
        ------
        ValueError
            If the law has no such symbol, or is no law at these values.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> c = sp.Symbol("c")
        >>> rmt.MarchenkoPastur(c).subs({c: 0.5}), rmt.MarchenkoPastur(c).subs(c, 2)
        (MarchenkoPastur(1/2), MarchenkoPastur(2))
        """
        return self._of(self._node.rebuilt(substitution(values, self.free_symbols, new)))

    def copy(self) -> Self:
        """An independent matrix with the same law, free from this one and from all others."""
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

    def __add__(self, other: Any) -> Law:
        if isinstance(other, Law):
            return Law._of(added(self._node, other._node))
        return Law._of(affine(self._node, sp.S.One, exact(other, "the offset")))

    def __mul__(self, other: Any) -> Law:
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

    def __sub__(self, other: Any) -> Law:
        return self + -(other if isinstance(other, Law) else exact(other, "the offset"))

    def __rsub__(self, other: Any) -> Law:
        return -self + other

    def __truediv__(self, other: Any) -> Law:
        if isinstance(other, Law):
            raise InvalidTypeError(
                f"/ divides a law by a number, got the law {other}. For free matrices write "
                f"A @ B**-1, and for a ratio in one matrix A.mobius(a, b, c, d)."
            )
        if (divisor := exact(other, "the divisor")).is_zero:
            raise InvalidValueError(f"the divisor must not be 0, got {other}.")
        return self * (1 / divisor)

    def __rtruediv__(self, other: Any) -> Law:
        return self**-1 * other

    def __pow__(self, exponent: Any) -> Law:
        power = exact(exponent, "the exponent")
        if power.is_Integer:
            return Law._of(raised(self._node, int(power)))
        return Law._of(real_power(self._node, power))

    def __abs__(self) -> Law:
        return Law._of(modulus(self._node))

    def map(self, f: Callable[..., Any] | sp.Expr) -> Law:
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
        >>> import rmtsym as rmt
        >>> print(f"{rmt.MarchenkoPastur(1).map(np.log).mean():.9f}")
        -1.000000000
        >>> rmt.Semicircle().map(lambda t: np.maximum(t, 0)).cdf(0).round(12)
        np.float64(0.5)
        """
        return Law._of(mapped(self._node, f))

    def mobius(self, a: Any, b: Any, c: Any, d: Any) -> Law:
        """The law of (a·A + b)(c·A + d)⁻¹.

        >>> import rmtsym as rmt
        >>> rmt.MarchenkoPastur(1).mobius(1, 0, 1, 1).support()
        ((0, 4/5),)
        """
        a, b, c, d = map(exact, (a, b, c, d), "abcd")
        if c.is_zero:
            return (a * self + b) / d
        return (c * self + d) ** -1 * (b - a * d / c) + a / c

    def compress(self, fraction: Any) -> Law:
        """The law of a corner of the randomly rotated matrix, with this fraction of its side.

        It is not rescaled: the mean stays, and R(w) becomes R(fraction·w).

        >>> import rmtsym as rmt
        >>> rmt.Semicircle().compress(0.25).support()
        ((-1, 1),)
        """
        return Law._of(compression(self._node, fraction))

    def companion(self, ratio: Any) -> Law:
        """The law of XᵀX, if this is that of XXᵀ, and ``ratio`` is this side over the other.

        It is ratio·μ + (1 − ratio)·δ₀.

        >>> import rmtsym as rmt
        >>> rmt.MarchenkoPastur(0.25).companion(0.25).atoms()
        {0: 3/4}
        """
        return Law._of(companion(self._node, ratio))

    def __matmul__(self, other: Any) -> Law:
        if not isinstance(other, Law):
            raise InvalidTypeError(
                f"@ multiplies two laws, got {shown(other)}. Use * for a number, and "
                f"Atoms(eigenvalues) for a matrix."
            )
        return Law._of(multiplied(self._node, other._node))

    __rmatmul__ = __matmul__

    # ---- Exact results

    def equation(self, m: sp.Symbol, z: sp.Symbol) -> sp.Poly:
        """The irreducible polynomial in (m, z) that the Stieltjes transform is a root of.

        With symbols it is irreducible at generic values. At special ones it may factor or vanish,
        so put those in with `subs` first.

        >>> import rmtsym as rmt
        >>> rmt.Semicircle().equation(*sp.symbols("m z")).as_expr()
        m**2 + m*z + 1
        """
        if len({symbol(m, "m"), symbol(z, "z")} - self.free_symbols) < 2:
            raise InvalidValueError(
                f"m and z must be two symbols that the law does not use "
                f"({listed(self.free_symbols)}), got {m} and {z}."
            )
        return sp.Poly(self._closed.curve().xreplace({M: m, Z: z}), m, z)

    def edge_polynomial(self, x: sp.Symbol) -> sp.Poly:
        """A polynomial in x that has all finite edges among its roots.

        >>> import rmtsym as rmt
        >>> rmt.Semicircle(sp.Symbol("v")).edge_polynomial(sp.Symbol("x")).as_expr()
        -4*v + x**2
        """
        if symbol(x, "x") in self.free_symbols:
            raise InvalidValueError(f"x must be a symbol that the law does not use, got {x}.")
        polynomial = sp.Poly(sp.Mul(*_edges.edge_factors(self._node)).xreplace({Z: x}), x)
        return -polynomial if polynomial.LC().could_extract_minus_sign() else polynomial

    def gap_transitions(self, parameter: sp.Symbol, *, at: Any = None) -> list[sp.Expr]:
        """The values of one symbol at which a gap in the support opens or closes, in order.

        They are formulas in any other symbols, and hold in the regime around the values ``at``.

        >>> import rmtsym as rmt
        >>> v = sp.Symbol("v")
        >>> (rmt.Atoms([-1, 1]) + rmt.Semicircle(v)).gap_transitions(v)
        [1]
        """
        return _edges.gap_transitions(self._node, parameter, at)

    def edge_crossings(
        self, parameter: sp.Symbol, point: Any = 0, *, at: Any = None
    ) -> list[sp.Expr]:
        """The values of one symbol at which an edge reaches a point. See `gap_transitions`.

        >>> import rmtsym as rmt
        >>> v = sp.Symbol("v")
        >>> (rmt.Semicircle(v) + 3).edge_crossings(v)
        [9/4]
        """
        return _edges.edge_crossings(self._node, parameter, exact(point, "point"), at)

    def derivation(self) -> Derivation:
        """The steps from the operands to the equation, the branch and the edges.

        It displays in a notebook, prints as plain text, and has ``latex()`` for a paper.
        """
        return derivation(self._node)

    @cached_property
    def _series(self) -> ClosedForm:
        # The moments of an inverse may need its density.
        inverted = any(isinstance(part, InverseNode) for part in self._node.walk())
        return closed_form(self._solvable) if inverted and not self.free_symbols else self._closed

    def moment(self, order: int) -> sp.Expr:
        """∫ xᵏ μ(dx), exactly. A heavy tail makes it ±oo."""
        return self._series.moment(order)

    def free_cumulant(self, order: int) -> sp.Expr:
        """κₖ, the coefficient of wᵏ⁻¹ in the R-transform, exactly."""
        return self._series.cumulant(order)

    def mean(self) -> sp.Expr:
        """The mean, exactly."""
        return self.moment(1)

    def var(self) -> sp.Expr:
        """The variance, exactly."""
        return self.free_cumulant(2)

    def r_transform(self, w: Any) -> Any:
        """R(w), where R(−m) − 1/m = z, on the branch that is analytic around w = 0."""
        return self._at(self._closed.r_transform(), w, "r_transform")

    def s_transform(self, w: Any) -> Any:
        """S(w), where S·R(w·S) = 1, on the branch with S(0) = 1/mean."""
        return self._at(self._closed.s_transform(), w, "s_transform")

    def _at(self, formula: sp.Expr, w: Any, method: str) -> Any:
        if self._wants_formula(w):
            return formula.xreplace({W: w})
        self._require_numbers(method)
        points = complex_array(w, "w")
        values = vectorised([W], formula)(points)
        if not np.isfinite(values).all():
            raise InvalidValueError(
                f"w = {points[~np.isfinite(values)][0]} is a singular point of the formula. "
                f"Pass a symbol to see it."
            )
        return (values if np.iscomplexobj(w) or values.imag.any() else values.real)[()]

    # ---- Formulas or numbers

    @cached_property
    def _closed(self) -> ClosedForm:
        return closed_form(self._node)

    def _wants_formula(self, argument: Any) -> bool:
        return is_formula(argument) or (isinstance(argument, sp.Expr) and bool(self.free_symbols))

    @cached_property
    def _solvable(self) -> Node:
        return solvable(self._node)

    def _numeric(self, method: str) -> Node:
        """The node that gives this law's numbers."""
        self._require_numbers(method)
        return self._solvable

    def _require_numbers(self, method: str) -> None:
        if self.free_symbols:
            raise InvalidValueError(
                f"{method} needs numbers, but the law still has the symbols "
                f"{listed(self.free_symbols)}. Give them values with subs, or use lambdify."
            )

    def stieltjes(self, z: Any, *, dps: int | None = None) -> Any:
        """m(z) = ∫ μ(dt)/(t − z). A real z means the limit from above.

        With ``dps``, as in `pdf` and `cdf`, the result is an mpmath number with so many digits.

        >>> import rmtsym as rmt
        >>> rmt.Semicircle().stieltjes([2.5, 0, 1.5j]).round(12)
        array([-0.5+0.j ,  0. +1.j ,  0. +0.5j])
        """
        if self._wants_formula(z):
            return self._closed.stieltjes(z)
        if dps is not None:
            return _digits.evaluate(self._numeric("stieltjes"), "stieltjes", z, dps)
        points = complex_array(z, "z", finite=False)
        return _evaluate.stieltjes(self._numeric("stieltjes"), points)[()]

    def pdf(self, x: Any, *, dps: int | None = None) -> Any:
        """The density of the continuous part. It is 0 at the ends of the support, hard ones too."""
        if self._wants_formula(x):
            return self._closed.pdf(x)
        if dps is not None:
            return _digits.evaluate(self._numeric("pdf"), "pdf", x, dps)
        points = real_array(x, "x", finite=False)
        return self._numeric("pdf").solver.density(points)[()]

    def cdf(self, x: Any, *, dps: int | None = None) -> Any:
        """The mass at or below x, atoms included."""
        points = _numbers_only(x, "x", "cdf")
        if dps is not None:
            return _digits.evaluate(self._numeric("cdf"), "cdf", x, dps)
        return self._numeric("cdf").table.cdf(points)[()]

    def sf(self, x: Any) -> Any:
        """The mass above x. It keeps its relative accuracy up to the top edge."""
        points = _numbers_only(x, "x", "sf")
        return self._numeric("sf").table.sf(points)[()]

    def ppf(self, p: Any) -> Any:
        """The least point of the spectrum with cdf(x) ≥ p."""
        levels = probabilities(_numbers_only(p, "p", "ppf"), "p")
        return self._numeric("ppf").table.ppf(levels)[()]

    def expect(self, f: Callable[..., Any] | sp.Expr) -> Any:
        """∫ f dμ, atoms included. f may have kinks, jumps, and integrable singularities at edges.

        >>> import rmtsym as rmt
        >>> round(float(rmt.MarchenkoPastur(1).expect(np.log)), 12)
        -1.0
        """
        return _evaluate.expect(self._numeric("expect"), f)

    def recurrence(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The first coefficients (a, b) of x·pₖ = bₖ·pₖ₊₁ + aₖ·pₖ + bₖ₋₁·pₖ₋₁, for the law's
        orthonormal polynomials. They are the two diagonals of its Jacobi matrix.
        """
        return orthogonal.recurrence(self._numeric("recurrence"), count)

    def gauss_quadrature(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Nodes and weights that integrate polynomials of degree below 2·count exactly."""
        return orthogonal.gauss_quadrature(self._numeric("gauss_quadrature"), count)

    def support(self) -> tuple[tuple[Any, Any], ...]:
        """The intervals of the continuous part, in order: exact if there is a closed form.

        With symbols, a regime that has fewer intervals than another ends with empty ones, (0, 0).
        See `edges` for floats.

        >>> import rmtsym as rmt
        >>> rmt.MarchenkoPastur(0.25).support()
        ((1/4, 9/4),)
        """
        if self.free_symbols:
            return self._closed.support()
        with suppress(NoClosedFormError, TooLargeError):
            if self._node.may_be_quadratic or isinstance(self._node, UniformNode):
                return self._closed.support()
        intervals = self._solvable.table.intervals
        return tuple((as_float(low), as_float(high)) for low, high in intervals)

    def atoms(self) -> dict[Any, Any]:
        """Each atom's location and its mass, exactly.

        With symbols, a mass is 0 in the regimes that have no such atom. Two locations may be equal
        at special values, and their masses then add up.

        Returns
        -------
        dict
            The mass at each location.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> rmt.MarchenkoPastur(sp.Symbol("c")).atoms()
        {0: Piecewise((1 - 1/c, c > 1), (0, True))}
        """
        return self._closed.atoms()

    def lambdify(self, quantity: str, arguments: Sequence[sp.Symbol]) -> Callable[..., Any]:
        """The "pdf", "cdf", "sf" or "stieltjes", as a function that broadcasts over its arguments.

        The arguments are the law's symbols and one more for the point, in any order.

        >>> import rmtsym as rmt
        >>> x, v = sp.symbols("x v")
        >>> rmt.Semicircle(v).lambdify("cdf", (x, v))(1, [0.25, 1]).round(4)
        array([1.    , 0.8045])
        """
        return Exported(self._node, quantity, arguments)

    def to_source(self) -> str:
        """A Python module for this law that needs only numpy and scipy.

        It has pdf, cdf and stieltjes. With symbols it has pdf and stieltjes, which take them after
        the point, in the order of their names. A law that is solved in double precision has pdf
        and cdf.

        >>> import rmtsym as rmt
        >>> module = {}
        >>> exec(rmt.Semicircle(sp.Symbol("v")).to_source(), module)
        >>> complex(module["stieltjes"](5, v=4))
        (-0.25+0j)
        """
        return source(self._node)

    # ---- Sampling

    def matrix(self, n: int, rng: Any = None, *, entries: str = "gaussian") -> np.ndarray:
        """One n × n symmetric matrix of the model.

        ``entries`` is "gaussian", "rademacher" or "uniform", for the Wigner and Wishart parts.
        """
        arguments = checked_side(n), generator(rng), checked_entries(entries)
        self._require_numbers("matrix")
        matrix = self._node.matrix(*arguments)
        return (matrix + matrix.conj().T) / 2

    def eigenvalues(self, n: int, rng: Any = None, *, entries: str = "gaussian") -> np.ndarray:
        """The eigenvalues of one n × n matrix of the model, in increasing order.

        A tridiagonal model is used where it is exact, so a seed need not give those of `matrix`.
        """
        arguments = checked_side(n), generator(rng), checked_entries(entries)
        self._require_numbers("eigenvalues")
        return np.sort(self._node.eigenvalues(*arguments))

    def rvs(self, size: int | tuple[int, ...] | None = None, rng: Any = None) -> Any:
        """Independent draws from the law, which lack the rigidity of one matrix's eigenvalues."""
        sizes = () if size is None else size if isinstance(size, tuple) else (size,)
        shape = checked_shape(tuple(integer(k, "size", least=0) for k in sizes), "size")
        return self._numeric("rvs").table.ppf(np.asarray(generator(rng).random(shape)))[()]


def _numbers_only(argument: Any, name: str, method: str) -> np.ndarray:
    if is_formula(argument):
        raise NoClosedFormError(
            f"{method} has no formula in {argument}. Pass numbers for {name}, or see equation()."
        )
    return real_array(argument, name, finite=False)
