"""The limit of the eigenvalues of a matrix that is not symmetric."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.words import Plus, Times, Word
from rmtsym._core.arrays import complex_array, generator
from rmtsym._core.errors import InvalidTypeError, InvalidValueError, NoClosedFormError
from rmtsym._core.exact import is_formula, listed, substitution, symbol
from rmtsym._core.printing import latex, plain
from rmtsym._core.sampling import checked_entries, checked_side
from rmtsym._core.types import Argument, Double, Numbers, Scalar, Seed, Substitution
from rmtsym._nodes.expressions.finite_rank import widths_of, without_finite_rank
from rmtsym._nodes.expressions.modelled import InProportion
from rmtsym._nodes.expressions.node import Written
from rmtsym._nodes.expressions.traces import Traces
from rmtsym._nodes.node import Printer, call
from rmtsym._numerics.plane.field import potential
from rmtsym._numerics.plane.ring import RingSolver
from rmtsym._numerics.plane.solver import PlaneSolver
from rmtsym.laws import Atoms, Law, Mixture, Uniform, from_density
from rmtsym.planar._general import General
from rmtsym.planar._recognising import conjugated, grams, squared_modulus
from rmtsym.planar._ring import Ring


class PlaneLaw:
    """The Brown measure of a random matrix: the limit of its eigenvalues in the complex plane.

    It is made by `complex_spectrum` or `single_ring`, and is immutable. Its numbers need values for
    all symbols. An R-diagonal matrix also gives formulas.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> n = sp.Symbol("n")
    >>> G = rmt.GaussianMatrix("G", n, n) / sp.sqrt(n)
    >>> ellipse = rmt.complex_spectrum(G + G.T / 2)
    >>> round(ellipse.spectral_abscissa() ** 2, 10), len(ellipse.boundary())
    (4.05, 1)
    """

    _traces: Traces
    _name: str
    _source: sp.Tuple  # for display: the argument, and any ratios

    def __init__(self) -> None:
        raise InvalidTypeError("a PlaneLaw is made by complex_spectrum or single_ring.")

    @classmethod
    def _of(cls, traces: Traces, name: str, source: sp.Tuple) -> Self:
        law = object.__new__(cls)
        traces = replace(traces, words=(words.rewritten(traces.words[0], number=_cartesian),))
        law.__dict__.update(_traces=traces, _name=name, _source=source)
        word = law._bulk
        is_real = not any(c.has(sp.I) for c in words.coefficients(word))
        if is_real and Written(word, traces.factors, source).is_self_adjoint():
            raise InvalidValueError(
                f"the matrix of {law} is symmetric, apart from any term of finite rank, so its "
                f"limit lies on the real line. Use spectrum."
            )
        return law

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"a PlaneLaw is immutable, so {name} cannot be set. Use subs.")

    def __getstate__(self) -> dict[str, Any]:
        return {name: self.__dict__[name] for name in ("_traces", "_name", "_source")}

    def _text(self, show: Printer) -> str:
        first, *ratios = self._source.args
        return call(
            self._name, [show(first), *(" = ".join(map(show, r[::-1])) for r in ratios)], show
        )

    def __repr__(self) -> str:
        return self._text(plain)

    def _repr_latex_(self) -> str:
        return f"${self._text(latex)}$".replace(self._name, self._name.replace("_", r"\_"), 1)

    # ---- Structure

    @cached_property
    def _bulk(self) -> Word:
        rest, _ = without_finite_rank(self._traces.words[0], self._traces.factors)
        return Times(sp.S.Zero) if rest is None else rest

    @cached_property
    def _centre(self) -> sp.Expr:
        """The constant term, which only moves the measure."""
        return sp.Add(*(c for c, parts in words.summands(self._bulk) if not parts))

    @cached_property
    def _measure(self) -> Ring | General:
        terms = (Times(c, tuple(own)) for c, own in words.summands(self._bulk) if own and c != 0)
        word, kept = words.renumbered(Plus(tuple(terms)))
        factors = tuple(self._traces.factors[k] for k in kept)
        if found := grams(word, factors):
            ring = Ring(tuple(found))
            if ring.atoms != {0: 1}:
                return ring
        return General(word, factors)

    def _require_numbers(self, method: str) -> None:
        if self.free_symbols:
            raise InvalidValueError(
                f"{method} needs numbers, but the law still has the symbols "
                f"{listed(self.free_symbols)}. Give them values with subs."
            )

    def _solver(self, method: str) -> RingSolver | PlaneSolver:
        self._require_numbers(method)
        return self._measure.solver

    def _ring(self, method: str) -> Ring:
        if not isinstance(self._measure, Ring):
            raise NoClosedFormError(
                f"{method} has a formula only for an R-diagonal matrix, and {self} is not known to "
                f"be one. Use numbers, with subs for any symbols, or see boundary_polynomial."
            )
        return self._measure

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        """The symbols among the parameters."""
        return set(self._traces.free_symbols)

    def subs(self, values: Substitution | sp.Symbol, new: Scalar | None = None) -> Self:
        """The same law with values for its symbols.

        Parameters
        ----------
        values : dict or sympy.Symbol
            A value for each of some symbols, or one symbol whose value is ``new``.
        new : number or sympy.Expr, optional
            The value of that one symbol.

        Returns
        -------
        PlaneLaw

        Raises
        ------
        ValueError
            If the law has no such symbol, or its matrix is symmetric at these values.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> c = sp.Symbol("c", positive=True)
        >>> rmt.single_ring(rmt.MarchenkoPastur(c)).subs(c, 2).atoms()
        {0: 1/2}
        """
        own = substitution(values, self.free_symbols, new)
        return self._of(self._traces.rebuilt(own), self._name, self._source.xreplace(own))

    # ---- The measure

    def pdf(self, z: Argument) -> Numbers | sp.Expr:
        """The density with respect to area, without the atoms.

        Its relative error is below 1e-10 at 1e-4 or more from the boundary, and at most 1e-5 nearer
        in. An R-diagonal matrix keeps the first figure everywhere, and gives inf at a pole.

        Parameters
        ----------
        z : array_like or sympy.Expr
            Complex points. A symbol, or an expression such as ``x + sp.I * y``, asks for a formula.

        Returns
        -------
        float, ndarray or sympy.Expr
            The density in the shape of ``z``, or its formula.

        Raises
        ------
        ConvergenceError
            If some of the mass lies on a curve, or a point is too near a pole.
        NoClosedFormError
            If a formula is asked for, and there is none.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> disc = rmt.single_ring(rmt.MarchenkoPastur(1))
        >>> disc.pdf([0.5j, 2]).round(6)
        array([0.31831, 0.     ])
        >>> disc.pdf(sp.Symbol("z"))
        Piecewise((1/pi, Abs(z)**2 <= 1), (0, True))
        """
        if is_formula(z) or (isinstance(z, sp.Expr) and self.free_symbols):
            return self._ring("pdf").density(sp.Abs(z - self._centre) ** 2)
        points, solver = complex_array(z, "z", finite=False), self._solver("pdf")
        values, is_finite = np.zeros(points.shape), np.isfinite(points)
        values[is_finite] = solver.density(points[is_finite] - complex(self._centre))
        return values[()]

    def atoms(self) -> dict[sp.Expr, sp.Expr]:
        """Each point that has mass, with that mass.

        Returns
        -------
        dict
            Exact numbers, unless the ratios have so many digits that a mass is known only as a
            float. With symbols, a mass is 0 where there is no such atom.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> rmt.single_ring(rmt.MarchenkoPastur(4)).atoms()
        {0: 3/4}
        """
        measure = self._ring("atoms") if self.free_symbols else self._measure
        return {z + self._centre: mass for z, mass in measure.atoms.items()}

    def spectral_radius(self) -> Double | sp.Expr:
        """The largest modulus on the support. A term of finite rank may put eigenvalues beyond it.

        Returns
        -------
        float or sympy.Expr
            A formula if there are symbols, and inf if the support has no end.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> a = sp.Symbol("a", positive=True)
        >>> rmt.single_ring(rmt.Atoms([1, a])).spectral_radius() ** 2
        a/2 + 1/2
        """
        if self.free_symbols:
            outer = self._ring("spectral_radius").outer
            return sp.sqrt(squared_modulus(self._centre)) + sp.sqrt(outer)
        return self._solver("spectral_radius").radius(complex(self._centre))

    def spectral_abscissa(self) -> Double | sp.Expr:
        """The largest real part on the support. The flow x′ = Ax is stable if it is below 0.

        Returns
        -------
        float or sympy.Expr
            A formula if there are symbols, and inf if the support has no end.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> n, g = sp.symbols("n g", positive=True)
        >>> J = g * rmt.GaussianMatrix("J", n, n) / sp.sqrt(n)
        >>> rmt.complex_spectrum(J - sp.Identity(n)).spectral_abscissa()
        g - 1
        """
        real_part = sp.expand((self._centre + conjugated(self._centre)) / 2)
        if self.free_symbols:
            return real_part + sp.sqrt(self._ring("spectral_abscissa").outer)
        return float(real_part) + self._solver("spectral_abscissa").abscissa()

    def boundary(self) -> list[np.ndarray]:
        """The curves that bound the support, with each of their points right to about 1e-12.

        Returns
        -------
        list of numpy.ndarray
            Complex points, of which the last is the first again. The support is on the left, so
            the rim of a hole runs clockwise.

        Raises
        ------
        ConvergenceError
            If the curves and the atoms do not account for all the mass.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> ring = rmt.single_ring(rmt.Atoms([1, 7]))
        >>> [float(abs(curve[0]).round(6)) for curve in ring.boundary()]
        [2.0, 1.322876]
        """
        return [curve + complex(self._centre) for curve in self._solver("boundary").boundary()]

    def boundary_polynomial(self, x: sp.Symbol, y: sp.Symbol) -> sp.Poly:
        """An exact polynomial that is 0 on the boundary. It may have other zeros too.

        Parameters
        ----------
        x, y : sympy.Symbol
            For the real and the imaginary part.

        Returns
        -------
        sympy.Poly

        Raises
        ------
        TooLargeError
            If the elimination is too large.
        NoClosedFormError
            If there is no boundary, or a law in the expression has no polynomial equation.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> n, x, y = sp.symbols("n x y")
        >>> G = rmt.GaussianMatrix("G", n, n) / sp.sqrt(n)
        >>> rmt.complex_spectrum(4 * G / 5 + 3 * G.T / 5).boundary_polynomial(x, y).as_expr()
        625*x**2 + 1500625*y**2 - 2401
        """
        x, y = symbol(x, "x"), symbol(y, "y")
        if len({x, y} - self.free_symbols) < 2:
            raise InvalidValueError(
                f"x and y must be two symbols that the law does not have, got {x} and {y}."
            )
        mirror = conjugated(self._centre)
        shift = (self._centre + mirror) / 2, (self._centre - mirror) / (2 * sp.I)
        found = self._measure.boundary_polynomial(x - shift[0], y - shift[1])
        polynomial = sp.Poly(found, x, y).clear_denoms(convert=True)[1].primitive()[1]
        return -polynomial if polynomial.LC().could_extract_minus_sign() else polynomial

    def moduli(self) -> Law:
        """The law of the eigenvalues' moduli, for a measure that is the same in every direction.

        Returns
        -------
        Law

        Raises
        ------
        ValueError
            If a rotation changes the measure.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> float(rmt.single_ring(rmt.MarchenkoPastur(1)).moduli().cdf(0.7).round(10))
        0.49
        """
        annulus = None if self.free_symbols else self._solver("moduli").annulus()
        if self._centre != 0 or not (annulus or self.free_symbols):
            raise InvalidValueError(
                f"moduli needs a measure that is the same in every direction, and {self} is not. "
                f"Use pdf, or the moduli of its eigenvalues."
            )
        kernel = self.atoms().get(sp.S.Zero, sp.S.Zero)
        if annulus is None:
            t = sp.Dummy("t", positive=True)
            ring = Uniform(0, 1).map(sp.Lambda(t, self._ring("moduli").quantile(t)))
        elif annulus.inner == annulus.outer:
            ring = Atoms([annulus.inner])
        else:
            weight, density = 2 * np.pi / float(1 - kernel), annulus.density
            ring = from_density(lambda r: weight * r * density(r), support=annulus[:2])
        return ring if kernel in (0, 1) else Mixture([Atoms([0]), ring], [kernel, 1 - kernel])

    # ---- For verify and plot

    def _potential(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """∫ log|z − λ| μ(dλ) up to a constant, and its derivative in the scale of the matrix."""
        solver = self._solver("verify")
        ends = solver.field(z - complex(self._centre))
        return potential(solver.field, solver.atoms, ends), 1 - (z * ends.g).real

    @property
    def _spectra(self) -> int:
        """How many sets of eigenvalues may lie on top of each other, each with its own noise."""
        return max(len(widths_of(self._bulk, self._traces.factors)), 1)

    @property
    def _has_density(self) -> bool:
        return not isinstance(self._measure, Ring) or len({*self._measure.solver.radii}) > 1

    @property
    def _can_draw(self) -> bool:
        return all(factor.law.can_draw for factor in self._traces.factors if factor.law)

    def _box(self) -> tuple[complex, complex]:
        """Two corners of a rectangle that holds the support, or most of one that has no end."""
        points = self._solver("the extent").extent() + complex(self._centre)
        low, high = (complex(f(points.real), f(points.imag)) for f in (np.min, np.max))
        room = max((high - low).real, (high - low).imag) or 1.0
        least = 0.1 * room * complex((high - low).real < 0.2 * room, (high - low).imag < 0.2 * room)
        return low - least, high + least

    # ---- Samples

    def eigenvalues(self, n: int, rng: Seed = None, *, entries: str = "gaussian") -> np.ndarray:
        """The eigenvalues of one matrix of the expression, as it was written.

        Parameters
        ----------
        n : int
            The side. If blocks do not divide it, a few eigenvalues of a larger matrix are left out.
        rng : int or numpy.random.Generator, optional
            The source of randomness.
        entries : {"gaussian", "rademacher", "uniform"}
            The distribution of the independent entries.

        Returns
        -------
        numpy.ndarray
            n complex numbers, in the order of their real parts.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> bool(abs(rmt.single_ring(rmt.Atoms([1, 7])).eigenvalues(200, rng=0)).max() < 2.1)
        True
        """
        n, rng = checked_side(n), generator(rng)
        return np.sort(rng.choice(self._spectrum(n, rng, entries), n, replace=False))

    def _spectrum(self, n: int, rng: np.random.Generator, entries: str = "gaussian") -> np.ndarray:
        """All eigenvalues of a matrix whose side is n or a little more."""
        self._require_numbers("eigenvalues")
        matrix = InProportion(self._traces).sample(n, rng, checked_entries(entries))
        return np.linalg.eigvals(matrix).astype(complex)


def _cartesian(number: sp.Expr) -> sp.Expr:
    """A complex number such as exp(I) as a + I·b, so that its conjugate is plain to see."""
    return sp.expand_complex(number) if number.is_number and not number.is_real else number
