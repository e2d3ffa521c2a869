"""Spectra in the complex plane."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
import sympy as sp

from rmtsym._core.arrays import complex_array
from rmtsym._core.errors import InvalidValueError
from rmtsym._core.exact import is_formula, positive
from rmtsym._core.model import Model, Parameter, Rule
from rmtsym._core.sampling import checked_entries
from rmtsym.ensembles import ginibre, haar
from rmtsym.laws import Law, Uniform

_QUARTILES = {"lower quartile of |λ|²": 0.25, "median of |λ|²": 0.5, "upper quartile of |λ|²": 0.75}
_SECTORS = {"share to the right": 1, "share nearer the real axis": 2}  # where Re λᵏ > 0


@dataclass(frozen=True, eq=False, repr=False)
class Planar(Model):
    """A matrix with no symmetry, whose limiting spectrum is the same in every direction."""

    _size = 300

    def angles(self) -> Law:
        """The law of the arguments of the eigenvalues."""
        return Uniform(-sp.pi, sp.pi)

    @abstractmethod
    def spectral_radius(self) -> Any:
        """The limit of the largest modulus."""

    def measure(self, matrix: Any) -> dict[str, Any]:
        """What `simulate` gives, for a square matrix of your own or for its eigenvalues."""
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
    """The eigenvalues of radius · `ginibre`, which fill a disc evenly (Ginibre 1965; Girko 1984).

    The entries are independent, real or complex, with the variance radius²/n. Their distribution
    does not matter (Tao & Vu 2010).

    >>> disc = CircularLaw(radius=2)
    >>> disc.pdf(sp.Rational(1, 2) + sp.I * sp.Symbol("y", real=True)).args[0].expr
    1/(4*pi)
    >>> float(disc.squared_moduli().cdf(1).round(12))
    0.25
    """

    radius: Parameter = 1
    _: KW_ONLY
    complex: bool = False
    entries: str = "gaussian"

    _rules: ClassVar[Mapping[str, Rule]] = {"radius": positive}
    _predictions = _plotted = ("spectral_radius",)
    _bias = 4.0  # a real matrix has some √n real eigenvalues

    def __post_init__(self) -> None:
        checked_entries(self.entries)
        super().__post_init__()

    def pdf(self, z: Any) -> Any:
        """The density with respect to area."""
        if not self.shape and (is_formula(z) or (isinstance(z, sp.Expr) and self.free_symbols)):
            return sp.Piecewise((1 / (sp.pi * self.radius**2), abs(z) <= self.radius), (0, True))
        (radius,), moduli = self._doubles("pdf", "radius"), abs(complex_array(z, "z", finite=False))
        with np.errstate(over="ignore"):
            return np.where(self._broadcast(moduli, "z") <= radius, radius**-2 / np.pi, 0)[()]

    def squared_moduli(self) -> Law:
        """The law of |λ|², which is uniform since area is."""
        self._require_scalars("a law")
        return Uniform(0, self.radius**2)

    def spectral_radius(self) -> Any:
        """The limit of the largest modulus. At the side n it is about 1/√n larger, relatively."""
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
    """The eigenvalues of a `haar` matrix, orthogonal or unitary, which cover the unit circle evenly
    (Diaconis & Shahshahani 1994).

    >>> UnitCircleLaw().angles().var()
    pi**2/3
    """

    _: KW_ONLY
    unitary: bool = False

    _rules: ClassVar[Mapping[str, Rule]] = {}
    _predictions = _plotted = ("angles", "spectral_radius")
    _size = 200

    def spectral_radius(self) -> Any:
        """1, as is every modulus."""
        return 1.0

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        return self.measure(haar(n, rng, unitary=self.unitary))

    def _measure(self, eigenvalues: np.ndarray) -> dict[str, Any]:
        return {"angles": np.sort(np.angle(eigenvalues)), "least modulus": abs(eigenvalues).min()}

    def _theory(self) -> dict[str, Any]:
        return super()._theory() | {"least modulus": 1.0}

    def _allowance(self, name: str, theory: float, n: int) -> float:
        return 1e-6  # the moduli are exact, to the round-off of single precision
