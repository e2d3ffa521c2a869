"""Spectra in the complex plane."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from rmtsym._core.arrays import complex_array
from rmtsym._core.errors import InvalidValueError
from rmtsym._core.exact import is_formula, positive
from rmtsym._core.model import Measurements, Model, Parameter, Rule
from rmtsym._core.sampling import checked_entries
from rmtsym._core.types import Argument, Result
from rmtsym.ensembles import ginibre, haar
from rmtsym.laws import Law, Uniform

_QUARTILES = {"lower quartile of |λ|²": 0.25, "median of |λ|²": 0.5, "upper quartile of |λ|²": 0.75}
_SECTORS = {"share to the right": 1, "share nearer the real axis": 2}  # where Re λᵏ > 0


@dataclass(frozen=True, eq=False, repr=False)
class Planar(Model):
    """A matrix with no symmetry, whose limiting spectrum is the same in every direction."""

    _size = 300

    def angles(self) -> Law:
        """The law of the arguments of the eigenvalues.

        Returns
        -------
        Law
            The uniform law from −π to π.

        Examples
        --------
        >>> from rmtsym.models import CircularLaw
        >>> CircularLaw().angles().support()
        ((-pi, pi),)
        """
        return Uniform(-sp.pi, sp.pi)

    @abstractmethod
    def spectral_radius(self) -> Result:
        """The limit of the largest modulus."""

    def measure(self, matrix: ArrayLike) -> Measurements:
        """Measure on a matrix of your own what `simulate` measures on a random one.

        Parameters
        ----------
        matrix : array_like
            A square matrix, real or complex, or the vector of its eigenvalues.

        Returns
        -------
        dict
            "eigenvalues" and "spectral_radius". `CircularLaw` adds the quartiles of the squared
            moduli, and the fractions of the eigenvalues with Re λ > 0 and with Re λ² > 0.
            `UnitCircleLaw` adds the sorted "angles" and the "least modulus".

        Raises
        ------
        ValueError
            If ``matrix`` is empty, not finite, or neither square nor a vector.

        Examples
        --------
        >>> from rmtsym.models import CircularLaw
        >>> print(CircularLaw().measure([[0, -2], [2, 0]])["spectral_radius"].round(12))
        2.0
        """
        array = complex_array(matrix, "matrix")
        if not array.size or array.ndim not in (1, 2) or len(array) != array.shape[-1]:
            raise InvalidValueError(
                f"matrix must be square, or a list of eigenvalues, got the shape {array.shape}."
            )
        if array.ndim == 2:
            array = np.linalg.eigvals(array if array.imag.any() else array.real).astype(complex)
        return {"spectral_radius": abs(array).max(), **self._measure(array), "eigenvalues": array}

    @abstractmethod
    def _measure(self, eigenvalues: np.ndarray) -> dict[str, Any]: ...


@dataclass(frozen=True, eq=False, repr=False)
class CircularLaw(Planar):
    r"""The eigenvalues of a matrix with independent entries, which fill a disc evenly.

    The matrix is ``radius`` times `rmtsym.ensembles.ginibre`: at the side n, its entries have mean
    0 and variance radius²/n. In ``simulate(n)``, n is that side.

    Parameters
    ----------
    radius : float, array_like or sympy.Expr, default 1
        The radius r of the disc, above 0.
    complex : bool, default False
        Whether the simulated entries are complex.
    entries : {"gaussian", "rademacher", "uniform"}, default "gaussian"
        The distribution of the simulated entries.

    Raises
    ------
    ValueError
        If ``radius`` is not positive, or ``entries`` is unknown.

    Notes
    -----
    The limiting density with respect to area is (Ginibre 1965; Girko 1984)

    .. math:: \rho(z) = \frac{1}{\pi r^2} \quad \text{for } |z| \le r.

    It does not depend on the distribution of the entries (Tao & Vu 2010).

    Examples
    --------
    >>> from rmtsym.models import CircularLaw
    >>> disc = CircularLaw(radius=2)
    >>> disc.pdf([0, 1 + 1j, 3]).round(4)
    array([0.0796, 0.0796, 0.    ])
    >>> float(disc.squared_moduli().cdf(1).round(12))
    0.25
    """

    radius: Parameter = 1
    _: KW_ONLY
    complex: bool = False
    entries: str = "gaussian"

    _notation: ClassVar = {"radius": "r"}
    _rules: ClassVar[Mapping[str, Rule]] = {"radius": positive}
    _predictions = _plotted = ("spectral_radius",)
    _bias = 4.0  # a real matrix has some √n real eigenvalues

    def __post_init__(self) -> None:
        checked_entries(self.entries)
        super().__post_init__()

    def pdf(self, z: Argument) -> Result:
        """The density with respect to area: 1/(π·radius²) on the disc, and 0 outside it.

        Parameters
        ----------
        z : complex, array_like or sympy.Expr
            Points of the complex plane. An array broadcasts with ``radius``.

        Returns
        -------
        float, ndarray or sympy.Expr
            The density. It is a ``Piecewise`` formula if z is a sympy expression, and it or the
            radius has symbols.

        Raises
        ------
        ValueError
            If z does not broadcast with ``radius``, or numbers meet a symbolic radius.

        Examples
        --------
        >>> import sympy as sp
        >>> from rmtsym.models import CircularLaw
        >>> CircularLaw(radius=2).pdf([1j, 3]).round(4)
        array([0.0796, 0.    ])
        >>> CircularLaw(radius=2).pdf(sp.Symbol("z"))
        Piecewise((1/(4*pi), Abs(z) <= 2), (0, True))
        """
        if not self.shape and (is_formula(z) or (isinstance(z, sp.Expr) and self.free_symbols)):
            inside = sp.Abs(z) <= self.radius
            return sp.Piecewise((1 / (sp.pi * self.radius**2), inside), (0, True))
        (radius,), moduli = self._doubles("pdf", "radius"), abs(complex_array(z, "z", finite=False))
        with np.errstate(over="ignore"):
            return np.where(self._broadcast(moduli, "z") <= radius, radius**-2 / np.pi, 0)[()]

    def squared_moduli(self) -> Law:
        """The law of the squared moduli of the eigenvalues.

        Returns
        -------
        Law
            The uniform law from 0 to radius², since the eigenvalues are uniform in area.

        Raises
        ------
        ValueError
            If ``radius`` is an array.

        Examples
        --------
        >>> from rmtsym.models import CircularLaw
        >>> CircularLaw(radius=2).squared_moduli().mean()
        2
        """
        self._require_scalars("a law")
        return Uniform(0, self.radius**2)

    def spectral_radius(self) -> Result:
        """The limit of the largest modulus of an eigenvalue.

        At the side n, the largest modulus is larger by a relative amount of about 1/√n.

        Returns
        -------
        float, ndarray or sympy.Expr
            The model's ``radius``.

        Examples
        --------
        >>> from rmtsym.models import CircularLaw
        >>> CircularLaw(radius=[1, 2]).spectral_radius()
        array([1., 2.])
        """
        return self.radius if self.free_symbols else self._doubles("radius", "radius")[0][()]

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        matrix = ginibre(n, rng, entries=self.entries, complex=self.complex)
        return self.measure(float(self.radius) * matrix)

    # The count of these eigenvalues in a region varies with its perimeter, as n^(1/4). That is too
    # loose for the test of ranks, so a few quantiles and sectors are compared as numbers.
    def _measure(self, eigenvalues: np.ndarray) -> dict[str, Any]:
        squares = abs(eigenvalues) ** 2
        return {
            **{name: np.quantile(squares, p, method="hazen") for name, p in _QUARTILES.items()},
            **{name: np.mean((eigenvalues**k).real > 0) for name, k in _SECTORS.items()},
        }

    def _theory(self) -> dict[str, Any]:
        squares = self.squared_moduli()
        quartiles = {name: squares.ppf(p) for name, p in _QUARTILES.items()}
        return super()._theory() | quartiles | dict.fromkeys(_SECTORS, 0.5)

    def _allowance(self, name: str, theory: float, n: int) -> float:
        return theory / n**0.5 if name == "spectral_radius" else super()._allowance(name, theory, n)


@dataclass(frozen=True, eq=False, repr=False)
class UnitCircleLaw(Planar):
    """The eigenvalues of a Haar matrix, which cover the unit circle evenly.

    The matrix is `rmtsym.ensembles.haar`. Each eigenvalue has modulus 1, and the arguments tend to
    the uniform law (Diaconis & Shahshahani 1994). In ``simulate(n)``, n is the side of the matrix.

    Parameters
    ----------
    unitary : bool, default False
        Whether the simulated matrix is unitary, and not orthogonal.

    Examples
    --------
    >>> from rmtsym.models import UnitCircleLaw
    >>> UnitCircleLaw().angles().var()
    pi**2/3
    """

    _: KW_ONLY
    unitary: bool = False

    _rules: ClassVar[Mapping[str, Rule]] = {}
    _predictions = _plotted = ("angles", "spectral_radius")
    _size = 200

    def spectral_radius(self) -> float:
        """The largest modulus of an eigenvalue.

        Returns
        -------
        float
            1, as is every modulus at every size.

        Examples
        --------
        >>> from rmtsym.models import UnitCircleLaw
        >>> UnitCircleLaw().spectral_radius()
        1.0
        """
        return 1.0

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        return self.measure(haar(n, rng, unitary=self.unitary))

    def _measure(self, eigenvalues: np.ndarray) -> dict[str, Any]:
        return {"angles": np.sort(np.angle(eigenvalues)), "least modulus": abs(eigenvalues).min()}

    def _theory(self) -> dict[str, Any]:
        return super()._theory() | {"least modulus": 1.0}

    def _allowance(self, name: str, theory: float, n: int) -> float:
        return 1e-6  # the moduli are exact, to the round-off of single precision
